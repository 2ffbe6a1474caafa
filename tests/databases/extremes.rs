//! Tests records that are at or beyond the limits of a database.

use serde_json::{Map, Value, json};

use super::{database_outputs, query_both};
use crate::harness::{Postgres, Shop, Site, Workspace, assert_contains_all, json_lines};

/// Returns text that no database can compress.
fn random_text(rng: &mut fastrand::Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

#[test]
fn a_record_that_is_too_wide_for_a_row_keeps_every_field() {
    let Some(server) = Postgres::new() else { return };
    let mut rng = fastrand::Rng::with_seed(1);
    let mut records = Vec::new();
    for (field_count, length) in [(350, 22), (350, 3), (400, 23), (400, 100), (3000, 22)] {
        let fields: Map<_, _> =
            (0..field_count).map(|number| (format!("f{number}"), random_text(&mut rng, length).into())).collect();
        records.push(fields);
    }
    let shop = Shop::new();
    shop.put("/", &[], json!(records));
    let workspace = shop.workspace(json!({}), json!({ "output": [{ "path": server.url() }] }));

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["_extra", "row is too big"]);
    let rows = server.rows("SELECT * FROM item ORDER BY _key");
    assert_eq!(rows.len(), records.len());
    for (row, record) in rows.iter().zip(&records) {
        for (field, value) in record {
            assert!(row[field] == *value || row["_extra"][field] == *value, "{field} of {}", row["_key"]);
        }
    }
    // A record that fits has all its fields in their columns.
    assert_eq!(rows[1]["_extra"], Value::Null);
}

#[test]
fn extreme_numbers_keys_and_characters_reach_their_table() {
    let Some(server) = Postgres::new() else { return };
    let long_text = random_text(&mut fastrand::Rng::with_seed(1), 6000);
    let long_path = format!("/{}", &long_text[..1900]);
    let shop = Shop::new();
    let records = json!([
        { "sku": long_text, "n": 1 },
        { "sku": "\0".repeat(999), "n": 1.7e308, "a\0b": { "\0": 1 } },
        { "sku": "c", "n": 1e19, "x": 5e-324 },
        { "sku": "d", "n": -9e18, "x": 9_007_199_254_740_994_i64 },
    ]);
    shop.put("/", &[&long_path], records);
    shop.put(&long_path, &[], json!([{ "kind": "sqlite", "n": 1 }, { "kind": "SQLite", "n": 1 }]));
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "output": database_outputs(&server, true) }));

    let stderr = workspace.run().stderr + &workspace.run().stderr;

    assert!(!stderr.contains("refuses"), "{stderr}");
    let rows = |sql| query_both(&workspace, &server, sql);
    assert_eq!(rows("SELECT _run, count(*) FROM item GROUP BY 1"), json!([[2, 4]]));
    assert_eq!(rows("SELECT n_text FROM item WHERE x > 0"), json!([["10000000000000000000"]]));
    assert_eq!(rows("SELECT x_text FROM item WHERE n < 0"), json!([["9007199254740994"]]));
    assert_eq!(rows("SELECT count(*) FROM item WHERE n > 1e308 AND a_b IS NOT NULL"), json!([[1]]));
    assert_eq!(rows("SELECT count(DISTINCT table_name) FROM _columns WHERE field = '\"n\"'"), json!([[3]]));
}

#[test]
fn thousands_of_kinds_share_a_table_in_which_upsert_keeps_them_apart() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    let records: Vec<Value> = (0..2000).map(|number| json!({ "kind": format!("k{number:04}"), "sku": "a" })).collect();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "output": database_outputs(&server, true) }));
    shop.put("/", &[], json!(records));
    workspace.run();

    shop.put("/", &[], json!([records[1999]]));
    workspace.run();

    let counts = query_both(&workspace, &server, "SELECT _run, count(*) FROM other GROUP BY 1 ORDER BY 1");
    assert_eq!(counts, json!([[1, 1799], [2, 1]]));
}

#[test]
fn text_that_the_databases_encoding_lacks_is_kept_as_escaped_json() {
    let Some(server) = Postgres::new() else { return };
    server.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    let url = server.url().replace(&format!("{}/postgres", server.port), &format!("{}/latin", server.port));
    let site = Site::from_pages(&[("/", &[])]);
    let workspace =
        Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "p.js" }], "output": [{ "path": url }] }));
    let plugin = "function extract(page, out) {
        out.emit('item', { name: 'é' });
        out.emit('item', { name: '猫😺' });
        out.emit('item', { name: 'field', '猫': 1 });
        out.emit('猫', { name: 'kind' });
    }";
    workspace.write("p.js", plugin);

    workspace.run();

    let psql = |sql: &str| {
        workspace.write("query.sql", format!("\\connect latin\n\\encoding UTF8\n{sql};"));
        server.execute(&format!("\\include {}", workspace.path("query.sql").display()))
    };
    assert_eq!(psql("SELECT name FROM item"), "é\n");
    let rejected = json_lines(&psql("SELECT data FROM _rejected ORDER BY data"));
    let names: Vec<&Value> = rejected.iter().map(|record| &record["name"]).collect();
    assert_eq!(names, ["猫😺", "field", "kind"]);
}
