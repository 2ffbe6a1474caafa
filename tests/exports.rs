//! Tests of `engine export` with `--where`, `--sort`, `--limit` and `--fields`, and of Excel workbooks.

use serde_json::{Value, json};

use crate::harness::{Shop, Workspace, assert_contains_all, json_lines};

fn crawled(records: Value, overrides: Value) -> Workspace {
    let shop = Shop::new();
    shop.put("/", &["/gone"], records);
    let workspace = shop.workspace(json!({}), overrides);
    workspace.run();
    workspace
}

fn small_shop() -> Workspace {
    let records = json!([
        { "sku": "a", "price": 12, "brand": { "name": "Acme" } },
        { "sku": "b", "price": null, "brand": { "name": "Bolt" } },
        { "sku": "c", "price": 9.5, "brand": { "name": "Acme" } },
        { "sku": "d", "price": 100, "brand": { "name": "Bolt" }, "note": "new" },
    ]);
    crawled(records, json!({}))
}

#[test]
fn rows_are_filtered_then_sorted_then_limited() {
    let workspace = small_shop();
    let skus = |flags: &str| {
        let rows = json_lines(&workspace.run_command(&format!("export job.toml {flags}"), 0).stdout);
        rows.iter().map(|row| row["sku"].as_str().unwrap()).collect::<String>()
    };

    assert_eq!(skus("--where price<20"), "ac");
    assert_eq!(skus("--where price<20 --where sku!=a"), "c");
    assert_eq!(skus("--sort price"), "cadb");
    assert_eq!(skus("--sort -price --limit 2"), "da");
    assert_eq!(skus("--sort brand.name,-sku"), "cadb");
    assert_eq!(skus("--where brand.name=bolt --limit 1"), "b");
    assert_eq!(skus("--limit 0"), "");

    let failed = workspace.run_command("export job.toml --pages --where status>=400 --fields status", 0).stdout;
    assert_eq!(failed, "{\"status\":404}\n");
}

#[test]
fn chosen_fields_keep_their_order_even_with_no_row() {
    let workspace = small_shop();

    workspace.run_command("export job.toml --fields _kind,note,brand.name --where price>20 --to some.csv", 0);
    let header = "\u{feff}\"_kind\",\"note\",\"brand.name\"\r\n";
    assert_eq!(workspace.read("some.csv"), format!("{header}\"item\",\"new\",\"Bolt\"\r\n"));

    let none =
        workspace.run_command("export job.toml --fields _kind,note,brand.name --where price>999 --to none.csv", 0);
    assert_eq!(workspace.read("none.csv"), header);
    assert_contains_all(&none.stderr, &["no record of run 1 meets --where"]);
}

#[test]
fn a_table_with_no_matching_row_still_has_its_header() {
    let workspace = small_shop();

    workspace.run_command("export job.toml --to all.csv", 0);
    workspace.run_command("export job.toml --where price<0 --to none.csv", 0);

    assert_eq!(
        workspace.read("none.csv").lines().collect::<Vec<_>>(),
        [workspace.read("all.csv").lines().next().unwrap()]
    );
}

#[test]
fn a_mistake_is_named_and_nothing_is_written() {
    let workspace = small_shop();
    for (flags, message) in [
        ("--where prise<10 --to x.csv", "did you mean `price`?"),
        ("--sort colour --to x.csv", "there is no field `colour`"),
        ("--fields sku,zzz --to x.csv", "the fields are"),
        ("--where cheap --to x.csv", "`cheap` is no condition"),
        ("--limit 1 --to x.db", "a database takes the whole run"),
    ] {
        assert_contains_all(&workspace.run_command(&format!("export job.toml {flags}"), 2).stderr, &[message]);
        assert!(!workspace.path("x.csv").exists() && !workspace.path("x.db").exists());
    }
}

#[test]
fn a_workbook_has_typed_cells_and_no_formula() {
    let long_text = "x".repeat(40_000);
    let record = json!({
        "text": "=1+1",
        "code": "007",
        "id": 1_234_567_890_123_456_u64,
        "price": 9.5,
        "new": true,
        "tags": ["a"],
        "none": null,
        "long": long_text,
    });
    let workspace = crawled(json!([record]), json!({ "output": [{ "path": "live.xlsx" }] }));

    let stderr = workspace.run_command("export job.toml --to all.xlsx", 0).stderr;

    assert_contains_all(&stderr, &["just the start of 1 value in `long`"]);
    let Some(rows) = workspace.workbook("all.xlsx") else { return };
    let cells = rows[1].as_array().unwrap();
    assert_eq!(json!(cells[..7]), json!(["=1+1", "007", "1234567890123456", 9.5, true, "[\"a\"]", null]));
    assert_eq!(cells[7], long_text[..32_767]);
    let time_column = rows[0].as_array().unwrap().iter().position(|name| name == "_fetched_at").unwrap();
    assert!(cells[time_column]["year"].as_u64() > Some(2000));
    assert_eq!(workspace.workbook("live.xlsx"), Some(rows));
}
