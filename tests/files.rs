//! Tests the file outputs, by reading them with other programs wherever that is possible.

use serde_json::{Value, json};

use crate::harness::{Shop, Workspace, assert_contains_all, json_lines, plugin_fields, tools};

/// One file name for each output format.
const FILES: [&str; 5] = ["out.jsonl", "out.jsonl.gz", "out.json", "out.csv", "out.parquet"];

/// Returns an `[[output]]` table for each file format.
pub fn file_outputs() -> Vec<Value> {
    FILES.iter().map(|path| json!({ "path": path })).collect()
}

/// Runs `sql` with DuckDB in the workspace's folder and returns the rows. `tools` is the shell line that finds DuckDB.
pub fn duckdb(workspace: &Workspace, tools: &str, sql: &str) -> Vec<Value> {
    workspace.write("query.sql", sql);
    json_lines(&workspace.shell(&format!("{tools}; duckdb -jsonlines -bail <query.sql")))
}

#[test]
fn each_format_holds_the_current_run_and_an_export_gives_the_same_bytes() {
    let Some(tools) = tools("duckdb") else { return };
    let shop = Shop::new();
    let workspace = shop.workspace(json!({}), json!({ "output": file_outputs() }));

    for price in [1.5, 2.5] {
        let records = json!([{ "name": "Café \"Ω\",\nsmall", "price": price }, { "name": "b", "price": 3.5 }]);
        shop.put("/", &[], records.clone());

        workspace.run();

        for file in FILES {
            let rows = duckdb(&workspace, &tools, &format!("SELECT name, price FROM '{file}'"));
            assert_eq!(json!(rows), records, "{file}");
        }
    }

    for file in FILES {
        workspace.run_command(&format!("export job.toml --to copy.{file}"), 0);
        workspace.shell(&format!("cmp {file} copy.{file}"));
    }
    // The first run's files were replaced, not moved aside.
    assert!(!workspace.shell("ls").contains("kept"));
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
    let workspace = shop.workspace(json!({}), json!({ "output": [{ "path": "out.parquet" }] }));

    workspace.run();

    let columns =
        duckdb(&workspace, &tools, "DESCRIBE SELECT n, x, ok, tags, mixed, late, _fetched_at FROM 'out.parquet'");
    let types: Vec<&Value> = columns.iter().map(|column| &column["column_type"]).collect();
    assert_eq!(types, ["BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR[]", "VARCHAR", "VARCHAR", "TIMESTAMP WITH TIME ZONE"]);
    assert_eq!(
        duckdb(&workspace, &tools, "SELECT n, x, mixed, late FROM 'out.parquet'"),
        [
            json!({ "n": 1, "x": 1.0, "mixed": "5", "late": null }),
            json!({ "n": null, "x": 2.5, "mixed": "five", "late": "here" })
        ]
    );
}

#[test]
fn parquet_stores_lists_of_one_scalar_type_as_lists_and_any_other_as_json() {
    let Some(tools) = tools("duckdb") else { return };
    let shop = Shop::new();
    let records = json!([
        { "n": [1, null, 2], "x": [1], "ok": [true], "never": [], "mixed": [1], "deep": [[1]], "object": [] },
        { "n": [], "x": [2.5], "ok": null, "never": [], "mixed": ["a"], "deep": [], "object": { "a": 1 } },
    ]);
    shop.put("/", &[], records.clone());
    let workspace = shop.workspace(json!({}), json!({ "output": [{ "path": "out.parquet" }] }));

    workspace.run();

    let query = "SELECT n, x, ok, never, mixed, deep, object FROM 'out.parquet'";
    let columns = duckdb(&workspace, &tools, &format!("DESCRIBE {query}"));
    let types: Vec<&Value> = columns.iter().map(|column| &column["column_type"]).collect();
    assert_eq!(types, ["BIGINT[]", "DOUBLE[]", "BOOLEAN[]", "VARCHAR[]", "JSON", "JSON", "JSON"]);
    let mut expected = records;
    expected[0]["x"] = json!([1.0]);
    assert_eq!(json!(duckdb(&workspace, &tools, query)), expected);
}

#[test]
fn csv_keeps_a_late_column_and_escapes_spreadsheet_formulas() {
    let shop = Shop::new();
    shop.put("/", &["/2"], json!([{ "a": "=1+1", "b": -5 }, { "a": " @cmd", "b": "-5" }]));
    shop.put("/2", &[], json!([{ "a": "x;=2", "+late": ["y"] }]));
    let workspace = shop.workspace(json!({}), json!({ "output": [{ "path": "out.csv" }] }));

    workspace.run();

    let text = workspace.read("out.csv");
    let lines: Vec<&str> = text.split_terminator("\r\n").collect();
    // The engine's own columns follow these, so only the start of each line is compared.
    let expected_starts =
        ["\u{feff}\"a\",\"b\",\"'+late\",", "\"'=1+1\",-5,,", "\"' @cmd\",\"'-5\",,", "\"x;=2\",,\"[\"\"y\"\"]\","];
    assert_eq!(lines.len(), 4, "{text}");
    for (line, start) in lines.iter().zip(expected_starts) {
        assert!(line.starts_with(start), "{text}");
    }
}

#[test]
fn an_empty_run_leaves_empty_files_and_a_users_file_is_moved_aside() {
    let shop = Shop::new();
    shop.put("/", &[], json!([]));
    let workspace = shop.workspace(json!({}), json!({ "output": file_outputs() }));
    workspace.write("out.csv", "my notes");

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["out.csv.kept"]);
    assert_eq!(workspace.read("out.csv.kept"), "my notes");
    assert_eq!(workspace.read("out.csv"), "");
    assert_eq!(workspace.read("out.json"), "[\n]\n");
    // The gzip file is valid and prints nothing, and the Parquet file starts with its magic number.
    assert_eq!(workspace.shell("gzip -dc out.jsonl.gz; head -c 4 out.parquet"), "PAR1");
}

#[test]
fn an_output_takes_only_its_kind() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "a": 1 }, { "kind": "note", "b": 2 }]));
    let workspace = shop.workspace(json!({}), json!({ "output": [{ "path": "notes.json", "kind": "note" }] }));

    workspace.run();

    let notes: Vec<Value> = serde_json::from_str(&workspace.read("notes.json")).unwrap();
    let fields: Vec<Value> = notes.iter().map(plugin_fields).collect();
    assert_eq!(fields, [json!({ "b": 2 })]);
}
