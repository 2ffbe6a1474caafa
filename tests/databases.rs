//! Tests the SQLite and PostgreSQL outputs. Each behaviour that they share is tested on both.

mod altered;
mod extremes;
mod sharing;

use std::time::Duration;

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::{Map, Value, json};

use crate::files::{duckdb, file_outputs};
use crate::harness::{
    Gate, Postgres, Shop, Site, Workspace, assert_contains_all, numbered_tree, numbers, tools, wait_until,
};

/// Runs `sql` on `out.db` and on the server, asserts that they agree, and returns the rows, each as a list.
#[track_caller]
fn query_both(workspace: &Workspace, server: &Postgres, sql: &str) -> Value {
    let mut rows = Vec::new();
    for row in server.rows(sql) {
        let cells: Value = row.as_object().unwrap().values().cloned().collect();
        rows.push(cells);
    }
    assert_eq!(workspace.sqlite("out.db", sql), rows, "{sql}");
    rows.into()
}

/// Returns the `[[output]]` tables for `out.db` and for the server.
fn database_outputs(server: &Postgres, upsert: bool) -> Vec<Value> {
    vec![json!({ "path": "out.db", "upsert": upsert }), json!({ "path": server.url(), "upsert": upsert })]
}

/// A site of 300 pages that a test releases in two stages. Each gate holds one page that leads to others.
struct StagedSite {
    site: Site,
    /// Holds `/1`.
    first_gate: Gate,
    /// Holds `/6`, to which only `/1` links.
    second_gate: Gate,
}

impl StagedSite {
    fn new() -> Self {
        let first_gate = Gate::default();
        let second_gate = Gate::default();
        let site = Site::new({
            let first_gate = first_gate.clone();
            let second_gate = second_gate.clone();
            move |request| {
                match request.path.as_str() {
                    "/1" => first_gate.wait(),
                    "/6" => second_gate.wait(),
                    _ => {}
                }
                numbered_tree(request, 300)
            }
        });
        Self { site, first_gate, second_gate }
    }
}

#[test]
fn a_database_keeps_every_run_with_its_pages_and_gains_columns() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    let workspace = shop.workspace(json!({}), json!({ "output": database_outputs(&server, false) }));

    shop.put("/", &["/gone"], json!([{ "sku": "a", "price": 2, "stock": null }]));
    workspace.run();
    shop.put("/", &[], json!([{ "sku": "a", "price": 2.5, "stock": 7, "tags": ["x"], "new": true }]));
    let stderr = workspace.run().stderr;

    assert!(!stderr.contains(Postgres::PASSWORD));
    assert!(!workspace.state_as_text().contains(Postgres::PASSWORD));

    let rows = |sql| query_both(&workspace, &server, sql);
    assert_eq!(rows("SELECT _run, price, stock FROM item ORDER BY 1"), json!([[1, 2, null], [2, 2.5, 7]]));
    assert_eq!(rows("SELECT tags ->> 0 FROM item WHERE new"), json!([["x"]]));
    assert_eq!(
        rows("SELECT run, ending, fetched, failed FROM runs ORDER BY 1"),
        json!([[1, "complete", 1, 1], [2, "complete", 1, 0]])
    );
    assert_eq!(rows("SELECT run, status, error FROM failures"), json!([[1, 404, "http"]]));
    assert_eq!(rows("SELECT count(*) FROM pages"), json!([[3]]));

    assert_eq!(workspace.sqlite("out.db", "PRAGMA journal_mode"), [json!(["wal"])]);
    let types = "SELECT pg_typeof(stock), pg_typeof(tags), pg_typeof(new), pg_typeof(_fetched_at) FROM item LIMIT 1";
    assert_eq!(server.execute(types), "numeric|jsonb|boolean|timestamp with time zone\n");
}

#[test]
fn awkward_names_and_values_lose_no_record() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    let long_prefix = "é".repeat(60);
    let wide_record: Map<_, _> = (0..450).map(|number| (format!("f{number}"), json!(number))).collect();
    let records = json!([
        // Names that differ only in case, are reserved, are empty, hold SQL, or differ only past the length limit.
        {
            "price": 1.5,
            "Price": 2,
            "xmin": 3,
            "OID": 8,
            "rowid": 9,
            "": 4,
            "a\"); DROP TABLE runs; --": 5,
            format!("{long_prefix}1"): 6,
            format!("{long_prefix}2"): 7,
        },
        // Text in a numeric column, NUL characters, and the line that ends PostgreSQL's COPY.
        { "price": "ask'", "deep": { "nul": "a\u{0}b" }, "text": "a\u{0}b\n\\.\n" },
        // Kinds whose names other tables have taken.
        { "kind": "pages", "url": 1 },
        { "kind": "Item", "url": 2 },
        { "kind": "sqlite_master", "url": 3 },
        wide_record,
    ]);
    shop.put("/", &[], records);
    // The user already has a table with a name that the engine wants.
    server.execute("CREATE TABLE runs (mine text)");
    let workspace = shop.workspace(json!({}), json!({ "output": database_outputs(&server, false) }));

    workspace.run();

    let rows = |sql: &str| query_both(&workspace, &server, sql);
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
        let tables = rows(&format!("SELECT DISTINCT table_name FROM _columns WHERE kind = '\"{kind}\"'"));
        let urls = rows(&format!("SELECT url FROM {} WHERE _kind = '{kind}'", tables[0][0]));
        assert_eq!(urls, json!([[url]]));
    }
    assert_eq!(server.execute("SELECT count(*) FROM runs UNION ALL SELECT count(*) FROM runs_2"), "0\n1\n");
}

#[test]
fn upsert_keeps_the_latest_of_each_key_on_each_site_and_overwrites_nothing_of_its_own_run() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    let other_shop = Shop::new();
    let seeds = [shop.site.url("/"), other_shop.site.url("/")];
    let config = json!({ "output": database_outputs(&server, true), "crawl": { "seeds": seeds } });
    let workspace = shop.workspace(json!({ "key": "sku" }), config);
    shop.stock(&[("a", 1.5), ("b", 2.5)]);
    other_shop.stock(&[("a", 3.5)]);
    workspace.run();

    // In the second run one key occurs twice, two records have no key, and the other shop gives no record.
    let records =
        json!([{ "sku": "a", "price": 4.5 }, { "sku": "a", "price": 5.5 }, { "price": 6.5 }, { "price": 7.5 }]);
    shop.put("/", &[], records);
    other_shop.fail("/a", 500);
    let stderr = workspace.run().stderr;

    assert_contains_all(
        &stderr,
        &["2 item records had no value in the field that `key` names", "1 item key came with different records"],
    );
    // Only the first shop's old price of `a` has been replaced.
    let prices = query_both(&workspace, &server, "SELECT price FROM item ORDER BY 1");
    assert_eq!(prices, json!([[2.5], [3.5], [4.5], [5.5], [6.5], [7.5]]));
}

#[test]
fn a_database_added_later_is_filled_and_an_export_repeats_nothing() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    shop.stock(&[("a", 1.5)]);
    let workspace = shop.workspace(json!({}), json!({}));
    workspace.run();
    workspace.run();

    for target in ["out.db", &server.url()] {
        let export = format!("export job.toml --run 2 --to {target}");
        workspace.run_command(&export, 0);
        workspace.run_command(&export, 0);
    }
    assert_eq!(query_both(&workspace, &server, "SELECT _run FROM item"), json!([[2]]));

    // These are runs 3 and 4. Only the server receives run 4, so the comparison leaves it out.
    workspace.run_command("run job.toml --set output.0.path=out.db", 0);
    workspace.run_command(&format!("run job.toml --set output.0.path={}", server.url()), 0);
    let runs = query_both(&workspace, &server, "SELECT _run FROM item WHERE _run < 4 ORDER BY 1");
    assert_eq!(runs, json!([[1], [2], [3]]));
}

#[test]
fn kills_at_any_moment_leave_each_record_once_in_every_output() {
    const PAGES: usize = 1500;
    let Some(server) = Postgres::new() else { return };
    let Some(tools) = tools("duckdb") else { return };
    let site = Site::new(|request| numbered_tree(request, PAGES));
    let outputs = [database_outputs(&server, false), file_outputs()].concat();
    let workspace = Workspace::new(&site.url("/"), json!({ "output": outputs, "rate": { "per_host": 400 } }));
    let mut rng = fastrand::Rng::with_seed(7);

    // The last kills fall around the end of the run. Before the first request there may be no status to read.
    while site.request_count() == 0 || workspace.status("state") != json!(["finished"]) {
        let mut process = workspace.start();
        let target_requests = site.request_count() + rng.usize(1..250);
        wait_until("the crawl moves on", || site.request_count() >= target_requests || process.has_ended());
        std::thread::sleep(Duration::from_millis(rng.u64(..40)));
        // Dropping the process kills it.
        drop(process);
    }

    let all_titles: Vec<Value> = numbers(PAGES).into_iter().map(|title| json!([title])).collect();
    assert_eq!(query_both(&workspace, &server, "SELECT title FROM record ORDER BY 1"), json!(all_titles));
    assert_eq!(query_both(&workspace, &server, "SELECT count(*) FROM pages"), json!([[PAGES]]));
    for file in file_outputs() {
        let sql = format!("SELECT count(*) AS n, count(DISTINCT title) AS apart FROM {}", file["path"]);
        assert_eq!(duckdb(&workspace, &tools, &sql), [json!({ "n": PAGES, "apart": PAGES })], "{file}");
    }
    // No half-written output was mistaken for a user's file and moved aside.
    assert!(!workspace.shell("ls").contains("kept"));
}

#[test]
fn a_database_that_is_down_or_locked_in_mid_crawl_catches_up() {
    let Some(server) = Postgres::new() else { return };
    let StagedSite { site, first_gate, second_gate } = StagedSite::new();
    let workspace = Workspace::new(&site.url("/"), json!({ "output": database_outputs(&server, false) }));
    let mut process = workspace.start();
    wait_until("rows arrive", || {
        let has_table = server.execute("SELECT to_regclass('record')") != "\n";
        has_table && first_gate.arrivals() > 0
    });

    // More records arrive while PostgreSQL is down and SQLite is locked.
    server.stop();
    let lock_holder = Connection::open(workspace.path("out.db")).unwrap();
    lock_holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    first_gate.open();
    process.wait_for_stderr("falls behind", 2);

    // The second gate keeps the crawl from ending before both have recovered.
    server.start();
    drop(lock_holder);
    process.wait_for_stderr("has caught up", 2);
    second_gate.open();
    process.expect(0);

    let counts = query_both(&workspace, &server, "SELECT count(*) AS n, count(DISTINCT title) FROM record");
    assert_eq!(counts, json!([[300, 300]]));
}

#[test]
fn a_database_still_down_at_the_end_gets_the_rest_from_the_next_invocation() {
    let Some(server) = Postgres::new() else { return };
    let site = Site::new(|request| numbered_tree(request, 30));
    let workspace = Workspace::new(&site.url("/"), json!({ "output": database_outputs(&server, false) }));

    server.stop();
    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(&stderr, &["is behind", "nothing is lost"]);
    assert!(!stderr.contains(Postgres::PASSWORD));

    server.start();
    workspace.run();
    assert_eq!(site.fetched().len(), 30);
    assert_eq!(query_both(&workspace, &server, "SELECT _run, count(*) FROM record GROUP BY 1"), json!([[1, 30]]));
}

#[test]
fn a_stop_does_not_wait_for_a_database_that_is_down() {
    let StagedSite { site, first_gate, second_gate } = StagedSite::new();
    // An HTTP server's port stands in for a database that cannot be reached.
    let database_url = format!("postgres://nobody@localhost:{}/x", Site::from_pages(&[]).port) + "?connect_timeout=1";
    let workspace = Workspace::new(&site.url("/"), json!({ "output": [{ "path": database_url }] }));
    let mut process = workspace.start();
    process.wait_for_stderr("falls behind", 1);

    process.ask_to_stop(Signal::INT);
    first_gate.open();
    second_gate.open();

    assert_contains_all(&process.expect(130).stderr, &["is behind"]);
}

#[test]
fn postgres_is_reached_over_tls_and_verified_when_the_url_asks() {
    let Some(server) = Postgres::new() else { return };
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    workspace.run();
    let export =
        |url: String, exit_code| workspace.run_command(&format!("export job.toml --to {url}"), exit_code).stderr;
    let url = server.url();
    let by_address = url.replace("localhost", "127.0.0.1");
    let authority = server.authority();

    let untrusted = export(format!("{url}?sslmode=verify-full"), 1);
    assert_contains_all(&untrusted, &["certificate"]);

    let wrong_name = export(format!("{by_address}?sslmode=verify-full&sslrootcert={authority}"), 1);
    assert_contains_all(&wrong_name, &["not valid for name"]);

    let wrong_password = export(url.replace(Postgres::PASSWORD, "wrong"), 1);
    assert_contains_all(&wrong_password, &["password authentication failed"]);

    // `verify-ca` does not check the name, and `require` checks nothing.
    export(format!("{url}?sslmode=verify-full&sslrootcert={authority}"), 0);
    export(format!("{by_address}?sslmode=verify-ca&sslrootcert={authority}"), 0);
    export(format!("{by_address}?sslmode=require"), 0);
    assert_eq!(server.execute("SELECT title FROM record"), "/\n");
}

#[test]
fn a_database_that_was_given_one_kind_can_be_given_the_others() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "kind": "a", "n": 1 }, { "kind": "b", "n": 2 }, { "kind": "c", "n": 3 }]));
    let workspace = shop.workspace(json!({}), json!({}));
    workspace.run();

    // Each export adds to the same database, and no table ever gets its row twice.
    for (flag, tables) in [(" --kind a", "a"), (" --kind b", "a b"), ("", "a b c"), (" --kind a", "a b c")] {
        workspace.run_command(&format!("export job.toml --to out.db{flag}"), 0);

        for table in tables.split(' ').chain(["pages"]) {
            assert_eq!(
                workspace.sqlite("out.db", &format!("SELECT count(*) FROM {table}")),
                [json!([1])],
                "{table}{flag}"
            );
        }
    }
}

#[test]
fn an_export_that_fails_leaves_no_file_and_does_not_move_the_old_one() {
    let shop = Shop::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let links: Vec<String> = (0..400).map(|_| format!("http://elsewhere.test/{}", rng.u128(..))).collect();
    let records: Vec<Value> = links.iter().map(|link| json!({ "link": link })).collect();
    shop.put("/", &links.iter().map(String::as_str).collect::<Vec<_>>(), records.into());
    let workspace = shop.workspace(json!({}), json!({ "crawl": { "keep_links": true } }));
    workspace.run();
    workspace.shell("mkdir to; echo mine >to/old.csv");

    let files = ["a.jsonl", "a.jsonl.gz", "a.json", "a.csv", "a.parquet", "a.csv --links", "a.graphml", "old.csv"];
    for file in files {
        // A limit on file size stands in for a full disk.
        let export =
            workspace.start_with_setup("trap '' XFSZ; ulimit -f 4", &format!("export job.toml --to to/{file}"));

        assert_contains_all(&export.expect(1).stderr, &["cannot write", "File too large"]);
        assert_eq!(workspace.shell("ls to; cat to/old.csv"), "old.csv\nmine\n", "{file}");
    }

    workspace.run_command("export job.toml --to to/old.csv", 0);
    assert_eq!(workspace.shell("ls to; cat to/old.csv.kept"), "old.csv\nold.csv.kept\nmine\n");
}
