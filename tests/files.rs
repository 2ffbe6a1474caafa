//! File outputs, as other programs read them.

use serde_json::{Value, json};

use crate::harness::{Shop, Trial, assert_has, json_lines, own_fields, tools};

const FILES: [&str; 5] = ["out.jsonl", "out.jsonl.gz", "out.json", "out.csv", "out.parquet"];

pub fn every_file() -> Vec<Value> {
    FILES.map(|path| json!({ "path": path })).to_vec()
}

pub fn duckdb(trial: &Trial, tools: &str, sql: &str) -> Vec<Value> {
    trial.write("query.sql", sql);
    json_lines(&trial.shell(&format!("{tools}; duckdb -jsonlines -bail <query.sql")))
}

#[test]
fn each_format_holds_the_current_run_and_an_export_gives_the_same_bytes() {
    let Some(tools) = tools("duckdb") else { return };
    let shop = Shop::new();
    let trial = shop.trial(json!({}), json!({ "output": every_file() }));
    for price in [1.5, 2.5] {
        let records = json!([{ "name": "Café \"Ω\",\nsmall", "price": price }, { "name": "b", "price": 3.5 }]);
        shop.put("/", &[], records.clone());
        trial.run();
        for file in FILES {
            assert_eq!(json!(duckdb(&trial, &tools, &format!("SELECT name, price FROM '{file}'"))), records, "{file}");
        }
    }
    for file in FILES {
        trial.engine(&format!("export job.toml --to copy.{file}"), 0);
        trial.shell(&format!("cmp {file} copy.{file}"));
    }
    assert!(!trial.shell("ls").contains("kept"));
}

#[test]
fn parquet_columns_have_real_types_and_mixed_ones_become_text() {
    let Some(tools) = tools("duckdb") else { return };
    let shop = Shop::new();
    let records = json!([
        { "n": 1, "x": 1, "ok": true, "tags": ["a"], "mixed": 5, "none": null },
        { "n": null, "x": 2.5, "ok": false, "tags": [], "mixed": "five", "late": "here" },
    ]);
    shop.put("/", &[], records);
    let trial = shop.trial(json!({}), json!({ "output": [{ "path": "out.parquet" }] }));
    trial.run();
    let columns = duckdb(&trial, &tools, "DESCRIBE SELECT n, x, ok, tags, mixed, late, _fetched_at FROM 'out.parquet'");
    let types: Vec<&Value> = columns.iter().map(|column| &column["column_type"]).collect();
    assert_eq!(types, ["BIGINT", "DOUBLE", "BOOLEAN", "JSON", "VARCHAR", "VARCHAR", "TIMESTAMP WITH TIME ZONE"]);
    assert_eq!(
        duckdb(&trial, &tools, "SELECT n, x, mixed, late FROM 'out.parquet'"),
        [
            json!({ "n": 1, "x": 1.0, "mixed": "5", "late": null }),
            json!({ "n": null, "x": 2.5, "mixed": "five", "late": "here" })
        ]
    );
}

#[test]
fn csv_keeps_a_late_column_and_gives_a_spreadsheet_nothing_to_run() {
    let shop = Shop::new();
    shop.put("/", &["/2"], json!([{ "a": "=1+1", "b": -5 }, { "a": " @cmd", "b": "-5" }]));
    shop.put("/2", &[], json!([{ "a": "x;=2", "+late": ["y"] }]));
    let trial = shop.trial(json!({}), json!({ "output": [{ "path": "out.csv" }] }));
    trial.run();
    let text = trial.read("out.csv");
    let starts: Vec<&str> = text.split_terminator("\r\n").collect();
    let wanted =
        ["\u{feff}\"a\",\"b\",\"'+late\",", "\"'=1+1\",-5,,", "\"' @cmd\",\"'-5\",,", "\"x;=2\",,\"[\"\"y\"\"]\","];
    assert!(starts.len() == 4 && starts.iter().zip(wanted).all(|(line, start)| line.starts_with(start)), "{text}");
}

#[test]
fn an_empty_run_leaves_empty_files_and_a_users_file_is_moved_aside() {
    let shop = Shop::new();
    shop.put("/", &[], json!([]));
    let trial = shop.trial(json!({}), json!({ "output": every_file() }));
    trial.write("out.csv", "my notes");
    assert_has(&trial.run().stderr, &["out.csv.kept"]);
    assert_eq!(["out.csv.kept", "out.csv", "out.json"].map(|name| trial.read(name)), ["my notes", "", "[\n]\n"]);
    assert_eq!(trial.shell("gzip -dc out.jsonl.gz; head -c 4 out.parquet"), "PAR1");
}

#[test]
fn an_output_takes_only_its_kind() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "a": 1 }, { "kind": "note", "b": 2 }]));
    let trial = shop.trial(json!({}), json!({ "output": [{ "path": "notes.json", "kind": "note" }] }));
    trial.run();
    let notes: Vec<Value> = serde_json::from_str(&trial.read("notes.json")).unwrap();
    assert_eq!(notes.iter().map(own_fields).collect::<Vec<_>>(), [json!({ "b": 2 })]);
}
