//! SQLite and PostgreSQL outputs. Each behaviour is tested on both.

use std::time::Duration;

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::files::{duckdb, every_file};
use crate::harness::{Gate, Postgres, Shop, Site, Trial, assert_has, numbered_tree, numbers, tools, wait_until};

/// The rows that both databases give, each as a list.
#[track_caller]
fn both(trial: &Trial, server: &Postgres, sql: &str) -> Value {
    let cells = |row: Value| row.as_object().unwrap().values().cloned().collect();
    let rows: Vec<Value> = server.rows(sql).into_iter().map(cells).collect();
    assert_eq!(trial.sqlite("out.db", sql), rows, "{sql}");
    rows.into()
}

fn outputs(server: &Postgres, upsert: bool) -> Vec<Value> {
    ["out.db".to_owned(), server.url()].map(|path| json!({ "path": path, "upsert": upsert })).to_vec()
}

#[test]
fn a_database_keeps_every_run_with_its_pages_and_gains_columns() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    let trial = shop.trial(json!({}), json!({ "output": outputs(&server, false) }));
    shop.put("/", &["/gone"], json!([{ "sku": "a", "price": 2, "stock": null }]));
    trial.run();
    shop.put("/", &[], json!([{ "sku": "a", "price": 2.5, "stock": 7, "tags": ["x"], "new": true }]));
    assert!(!(trial.run().stderr + &trial.state_as_text()).contains(Postgres::PASSWORD));
    let rows = |sql| both(&trial, &server, sql);
    assert_eq!(rows("SELECT _run, price, stock FROM item ORDER BY 1"), json!([[1, 2, null], [2, 2.5, 7]]));
    assert_eq!(rows("SELECT tags ->> 0 FROM item WHERE new"), json!([["x"]]));
    assert_eq!(
        rows("SELECT run, ending, fetched, failed FROM runs ORDER BY 1"),
        json!([[1, "complete", 1, 1], [2, "complete", 1, 0]])
    );
    assert_eq!(rows("SELECT run, status, error FROM failures"), json!([[1, 404, "http"]]));
    assert_eq!(rows("SELECT count(*) FROM pages"), json!([[3]]));
    assert_eq!(trial.sqlite("out.db", "PRAGMA journal_mode"), [json!(["wal"])]);
    let types = "SELECT pg_typeof(stock), pg_typeof(tags), pg_typeof(new), pg_typeof(_fetched_at) FROM item LIMIT 1";
    assert_eq!(server.execute(types), "numeric|jsonb|boolean|timestamp with time zone\n");
}

#[test]
fn awkward_names_and_values_lose_no_record() {
    let Some(server) = Postgres::new() else { return };
    let (shop, long) = (Shop::new(), "é".repeat(60));
    let wide: serde_json::Map<_, _> = (0..450).map(|number| (format!("f{number}"), json!(number))).collect();
    let records = json!([
        { "price": 1.5, "Price": 2, "xmin": 3, "OID": 8, "rowid": 9, "": 4, "a\"); DROP TABLE runs; --": 5, format!("{long}1"): 6, format!("{long}2"): 7 },
        { "price": "ask'", "deep": { "nul": "a\u{0}b" }, "text": "a\u{0}b\n\\.\n" },
        { "kind": "pages", "url": 1 },
        { "kind": "Item", "url": 2 },
        { "kind": "sqlite_master", "url": 3 },
        wide,
    ]);
    shop.put("/", &[], records);
    server.execute("CREATE TABLE runs (mine text)");
    let trial = shop.trial(json!({}), json!({ "output": outputs(&server, false) }));
    trial.run();
    let rows = |sql: &str| both(&trial, &server, sql);
    assert_eq!(
        rows("SELECT price, price_text FROM item WHERE f0 IS NULL ORDER BY _key"),
        json!([[1.5, null], [null, "ask'"]])
    );
    assert_eq!(
        rows(r#"SELECT "Price_2", field_xmin, x, "a""); DROP TABLE runs; --" FROM item WHERE x > 0"#),
        json!([[2, 3, 4, 5]])
    );
    assert_eq!(rows("SELECT CAST(_extra ->> 'f449' AS integer) FROM item WHERE f0 = 0"), json!([[449]]));
    for (kind, url) in [("pages", 1), ("Item", 2), ("sqlite_master", 3)] {
        let table = rows(&format!("SELECT DISTINCT table_name FROM _columns WHERE kind = '\"{kind}\"'"));
        let found = rows(&format!("SELECT url FROM {} WHERE _kind = '{kind}'", table[0][0]));
        assert_eq!(found, json!([[url]]));
    }
    assert_eq!(server.execute("SELECT count(*) FROM runs UNION ALL SELECT count(*) FROM runs_2"), "0\n1\n");
}

#[test]
fn upsert_keeps_the_latest_of_each_key_on_each_site_and_overwrites_nothing_of_its_own_run() {
    let Some(server) = Postgres::new() else { return };
    let (shop, other) = (Shop::new(), Shop::new());
    let seeds = [shop.site.url("/"), other.site.url("/")];
    let trial =
        shop.trial(json!({ "key": "sku" }), json!({ "output": outputs(&server, true), "crawl": { "seeds": seeds } }));
    shop.stock(&[("a", 1.5), ("b", 2.5)]);
    other.stock(&[("a", 3.5)]);
    trial.run();
    shop.put(
        "/",
        &[],
        json!([{ "sku": "a", "price": 4.5 }, { "sku": "a", "price": 5.5 }, { "price": 6.5 }, { "price": 7.5 }]),
    );
    other.fail("/a", 500);
    assert_has(
        &trial.run().stderr,
        &["2 item records had no value in the field that `key` names", "1 item key came with different records"],
    );
    let prices = both(&trial, &server, "SELECT price FROM item ORDER BY 1");
    assert_eq!(prices, json!([[2.5], [3.5], [4.5], [5.5], [6.5], [7.5]]));
}

#[test]
fn a_database_added_later_is_filled_and_an_export_repeats_nothing() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    shop.stock(&[("a", 1.5)]);
    let trial = shop.trial(json!({}), json!({}));
    trial.run();
    trial.run();
    for target in ["out.db", &server.url()] {
        trial.engine(&format!("export job.toml --run 2 --to {target}"), 0);
        trial.engine(&format!("export job.toml --run 2 --to {target}"), 0);
    }
    assert_eq!(both(&trial, &server, "SELECT _run FROM item"), json!([[2]]));
    trial.engine("run job.toml --set output.0.path=out.db", 0);
    trial.engine(&format!("run job.toml --set output.0.path={}", server.url()), 0);
    assert_eq!(both(&trial, &server, "SELECT _run FROM item WHERE _run < 4 ORDER BY 1"), json!([[1], [2], [3]]));
}

#[test]
fn kills_at_any_moment_leave_each_record_once_in_every_output() {
    const PAGES: usize = 1500;
    let (Some(server), Some(tools)) = (Postgres::new(), tools("duckdb")) else { return };
    let site = Site::new(|hit| numbered_tree(hit, PAGES));
    let output = [outputs(&server, false), every_file()].concat();
    let trial = Trial::new(&site.url("/"), json!({ "output": output, "rate": { "per_host": 400 } }));
    let mut rng = fastrand::Rng::with_seed(7);
    // The last kills fall around the end of the run.
    while site.hit_count() == 0 || trial.status("state") != json!(["finished"]) {
        let (mut process, goal) = (trial.start(), site.hit_count() + rng.usize(1..250));
        wait_until("the crawl moves on", || site.hit_count() >= goal || process.has_ended());
        std::thread::sleep(Duration::from_millis(rng.u64(..40)));
    }
    let all: Vec<Value> = numbers(PAGES).into_iter().map(|title| json!([title])).collect();
    assert_eq!(both(&trial, &server, "SELECT title FROM record ORDER BY 1"), json!(all));
    assert_eq!(both(&trial, &server, "SELECT count(*) FROM pages"), json!([[PAGES]]));
    for file in every_file() {
        let sql = format!("SELECT count(*) AS n, count(DISTINCT title) AS apart FROM {}", file["path"]);
        assert_eq!(duckdb(&trial, &tools, &sql), [json!({ "n": PAGES, "apart": PAGES })], "{file}");
    }
    assert!(!trial.shell("ls").contains("kept"));
}

/// A tree of 300 pages, in which each gate holds up one page that leads to others.
fn gated_tree(gates: &[Gate; 2]) -> Site {
    let gates = gates.clone();
    Site::new(move |hit| {
        ["/1", "/6"].iter().zip(&gates).filter(|(path, _)| **path == hit.path).for_each(|(_, gate)| gate.wait());
        numbered_tree(hit, 300)
    })
}

#[test]
fn a_database_that_is_down_or_locked_in_mid_crawl_catches_up() {
    let Some(server) = Postgres::new() else { return };
    let gates = [Gate::default(), Gate::default()];
    let site = gated_tree(&gates);
    let trial = Trial::new(&site.url("/"), json!({ "output": outputs(&server, false) }));
    let mut process = trial.start();
    wait_until("rows arrive", || server.execute("SELECT to_regclass('record')") != "\n" && gates[0].arrivals() > 0);
    server.stop();
    let reader = Connection::open(trial.path("out.db")).unwrap();
    reader.execute_batch("BEGIN IMMEDIATE").unwrap();
    gates[0].open();
    process.wait_to_say("falls behind", 2);
    server.start();
    drop(reader);
    process.wait_to_say("has caught up", 2);
    gates[1].open();
    process.expect(0);
    assert_eq!(both(&trial, &server, "SELECT count(*) AS n, count(DISTINCT title) FROM record"), json!([[300, 300]]));
}

#[test]
fn a_database_still_down_at_the_end_gets_the_rest_from_the_next_invocation() {
    let Some(server) = Postgres::new() else { return };
    let site = Site::new(|hit| numbered_tree(hit, 30));
    let trial = Trial::new(&site.url("/"), json!({ "output": outputs(&server, false) }));
    server.stop();
    let said = trial.engine("run job.toml", 1).stderr;
    assert_has(&said, &["is behind", "nothing is lost"]);
    assert!(!said.contains(Postgres::PASSWORD));
    server.start();
    trial.run();
    assert_eq!(site.fetched().len(), 30);
    assert_eq!(both(&trial, &server, "SELECT _run, count(*) FROM record GROUP BY 1"), json!([[1, 30]]));
}

#[test]
fn a_stop_does_not_wait_for_a_database_that_is_down() {
    let gates = [Gate::default(), Gate::default()];
    let site = gated_tree(&gates);
    let closed = format!("postgres://nobody@localhost:{}/x", Site::of(&[]).port);
    let trial = Trial::new(&site.url("/"), json!({ "output": [{ "path": closed + "?connect_timeout=1" }] }));
    let mut process = trial.start();
    process.wait_to_say("falls behind", 1);
    process.ask_to_stop(Signal::INT);
    gates.iter().for_each(Gate::open);
    assert_has(&process.expect(130).stderr, &["is behind"]);
}

#[test]
fn postgres_is_reached_over_tls_and_verified_when_the_url_asks() {
    let Some(server) = Postgres::new() else { return };
    let trial = Trial::new(&Site::of(&[("/", &[])]).url("/"), json!({}));
    trial.run();
    let export = |url: String, code| trial.engine(&format!("export job.toml --to {url}"), code).stderr;
    let (url, authority) = (server.url(), server.authority());
    assert_has(&export(format!("{url}?sslmode=verify-full"), 1), &["certificate"]);
    let by_address = url.replace("localhost", "127.0.0.1");
    assert_has(
        &export(format!("{by_address}?sslmode=verify-full&sslrootcert={authority}"), 1),
        &["not valid for name"],
    );
    assert_has(&export(url.replace(Postgres::PASSWORD, "wrong"), 1), &["password authentication failed"]);
    export(format!("{url}?sslmode=verify-full&sslrootcert={authority}"), 0);
    export(format!("{by_address}?sslmode=verify-ca&sslrootcert={authority}"), 0);
    export(format!("{by_address}?sslmode=require"), 0);
    assert_eq!(server.execute("SELECT title FROM record"), "/\n");
}

#[test]
fn a_database_that_was_given_one_kind_can_be_given_the_others() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "kind": "a", "n": 1 }, { "kind": "b", "n": 2 }, { "kind": "c", "n": 3 }]));
    let trial = shop.trial(json!({}), json!({}));
    trial.run();
    for (flag, tables) in [(" --kind a", "a"), (" --kind b", "a b"), ("", "a b c"), (" --kind a", "a b c")] {
        trial.engine(&format!("export job.toml --to out.db{flag}"), 0);
        for table in tables.split(' ').chain(["pages"]) {
            assert_eq!(trial.sqlite("out.db", &format!("SELECT count(*) FROM {table}")), [json!([1])], "{table}{flag}");
        }
    }
}
