//! What a failing run does to the outputs: nothing with `publish = "passed"`, and no lasting harm without it.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::{Value, json};

use crate::harness::{
    Gate, Postgres, Reply, Shop, Site, Workspace, assert_contains_all, json_lines, numbered_tree, numbers, select,
    wait_until,
};
use crate::health::{list_prices, price_check, with_each_state};

const FILES: [&str; 5] = ["out.jsonl", "out.jsonl.gz", "out.json", "out.csv", "out.parquet"];

/// Returns an output for each of [`FILES`], and one that upserts into `out.db`.
fn every_output(publish: &str) -> Value {
    let mut outputs: Vec<Value> = FILES.iter().map(|path| json!({ "path": path, "publish": publish })).collect();
    outputs.push(json!({ "path": "out.db", "upsert": true, "publish": publish }));
    outputs.into()
}

fn file_contents(workspace: &Workspace) -> Vec<Vec<u8>> {
    FILES.iter().map(|name| fs::read(workspace.path(name)).unwrap()).collect()
}

/// Asserts that the engine has left no draft or backup, and has moved no file aside.
#[track_caller]
fn assert_no_stray_files(workspace: &Workspace) {
    assert_eq!(workspace.shell("find . -maxdepth 1 -name '*.engine-*' -o -maxdepth 1 -name '*.kept*'"), "");
}

/// Asserts that the JSON Lines file, the JSON file and the database each hold records with exactly these prices.
#[track_caller]
fn assert_published(workspace: &Workspace, prices: &[Value]) {
    let prices_of = |records: &[Value]| records.iter().map(|record| record["price"].clone()).collect::<Vec<_>>();
    let json_array: Vec<Value> = serde_json::from_str(&workspace.read("out.json")).unwrap();
    let rows = workspace.sqlite("out.db", "SELECT price FROM item ORDER BY sku");

    assert_eq!(prices_of(&workspace.records()), prices);
    assert_eq!(prices_of(&json_array), prices);
    assert_eq!(
        rows.iter().map(|row| row[0].as_f64()).collect::<Vec<_>>(),
        Vec::from_iter(prices.iter().map(Value::as_f64))
    );
    assert_no_stray_files(workspace);
}

#[test]
fn a_failing_run_is_held_back_until_it_is_published_by_hand() {
    with_each_state(|state| {
        let shop = Shop::new();
        let config = json!({ "state": state, "check": price_check(), "output": every_output("passed") });
        let workspace = shop.workspace(json!({ "key": "sku" }), config);
        assert_contains_all(&workspace.run_command("publish job.toml", 1).stderr, &["there is no run"]);
        list_prices(&shop, &[json!(1), json!(2)]);
        workspace.run();
        let good_files = file_contents(&workspace);

        list_prices(&shop, &[json!(3), Value::Null]);
        let summary = workspace.run_command("run job.toml", 3).stderr;
        assert_contains_all(&summary, &["out.csv is unchanged, because the run is failing", "engine publish job.toml"]);
        shop.fail("/", 403);
        workspace.run_command("run job.toml", 1);
        assert_eq!(file_contents(&workspace), good_files);
        assert_published(&workspace, &[json!(1), json!(2)]);

        assert_contains_all(&workspace.run_command("publish job.toml --run 3", 1).stderr, &["fetched no page"]);
        for _ in 0..2 {
            assert_contains_all(&workspace.run_command("publish job.toml", 0).stderr, &["Published run 2"]);
            assert_published(&workspace, &[json!(3), Value::Null]);
        }
        assert_contains_all(&workspace.run_command("publish job.toml --run 1", 1).stderr, &["already has run 2"]);

        list_prices(&shop, &[json!(5), json!(6)]);
        workspace.run();
        assert_contains_all(&workspace.run_command("publish job.toml --run 2", 1).stderr, &["run 4 has passed"]);
        assert_published(&workspace, &[json!(5), json!(6)]);
        assert_eq!(
            workspace.sqlite("out.db", "SELECT number FROM runs ORDER BY run"),
            [json!([1]), json!([2]), json!([4])]
        );
    });
}

#[test]
fn stdout_and_postgresql_get_only_runs_that_pass() {
    let Some(server) = Postgres::new() else { return };
    let shop = Shop::new();
    let output = json!([{ "path": "-", "publish": "passed" }, { "path": server.url(), "publish": "passed" }]);
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "check": price_check(), "output": output }));

    list_prices(&shop, &[json!(1), Value::Null]);
    assert_eq!(workspace.run_command("run job.toml", 3).stdout, "");
    list_prices(&shop, &[json!(2)]);
    assert_eq!(json_lines(&workspace.run().stdout).len(), 1);

    // Reopening the run gives neither output anything twice.
    assert_eq!(workspace.run_command("run job.toml --retry-failed", 0).stdout, "");
    assert_eq!(server.execute("SELECT _run, price FROM item"), "2|2\n");
}

#[test]
fn a_database_that_is_added_later_gets_the_earlier_runs_that_passed() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "check": price_check() }));
    for (price, code) in [(json!(1), 0), (Value::Null, 3), (json!(3), 0)] {
        list_prices(&shop, &[price]);
        workspace.run_command("run job.toml", code);
    }

    let run_with_database = "run job.toml --set output.0.path=out.db --set output.0.publish=passed";
    let runs_in_database = || workspace.sqlite("out.db", "SELECT group_concat(_run) FROM item");
    workspace.run_command(run_with_database, 0);
    workspace.run_command(run_with_database, 0);
    assert_eq!(runs_in_database(), [json!(["1,3,4,5"])]);

    // Runs that the database is known to have are not read again.
    let manifest = ".engine/job/runs/1/manifest.json";
    workspace.shell(&format!("mv {manifest} manifest; echo damaged > {manifest}"));
    workspace.run_command(run_with_database, 0);

    // A database that has been removed is filled again.
    workspace.shell(&format!("mv manifest {manifest}; rm out.db*"));
    workspace.run_command(run_with_database, 0);
    assert_eq!(runs_in_database(), [json!(["1,3,4,5,6,7"])]);
}

#[test]
fn a_run_that_fetches_nothing_leaves_every_output_as_it_was() {
    with_each_state(|state| {
        let shop = Shop::new();
        let workspace =
            shop.workspace(json!({ "key": "sku" }), json!({ "state": state, "output": every_output("always") }));
        list_prices(&shop, &[json!(1)]);
        workspace.run();
        let good_files = file_contents(&workspace);

        shop.fail("/", 403);
        workspace.run_command("run job.toml", 1);
        assert_eq!(file_contents(&workspace), good_files);
        assert_published(&workspace, &[json!(1)]);

        list_prices(&shop, &[json!(2)]);
        workspace.run();
        assert_published(&workspace, &[json!(2)]);
    });
}

#[test]
fn the_outputs_are_restored_when_a_login_is_refused_in_the_middle_of_a_run() {
    with_each_state(|state| {
        let is_revoked = Arc::new(AtomicBool::new(false));
        let gate = Gate::default();
        let (site_is_revoked, site_gate) = (Arc::clone(&is_revoked), gate.clone());
        let public = Site::new(|request| numbered_tree(request, 3));
        let members = Site::new(move |request| {
            if !site_is_revoked.load(Ordering::SeqCst) {
                return numbered_tree(request, 1);
            }
            site_gate.wait();
            Reply::status(401)
        });
        let config = json!({
            "state": state,
            "crawl": { "seeds": [public.url("/"), members.url("/")] },
            "login": [{ "host": members.host, "bearer": "token" }],
            "output": every_output("always"),
        });
        let workspace = Workspace::new("", config);
        let rows = || workspace.sqlite("out.db", "SELECT * FROM record ORDER BY _url");
        workspace.run();
        let good_files = file_contents(&workspace);
        let good_rows = rows();

        is_revoked.store(true, Ordering::SeqCst);
        let engine = workspace.start();
        wait_until("the outputs have the public pages", || {
            let new_rows = workspace.sqlite("out.db", "SELECT 1 FROM record WHERE _run = 2");
            workspace.read("out.jsonl").matches('\n').count() == 3 && new_rows.len() == 3
        });
        gate.open();
        engine.expect(1);
        for _ in 0..2 {
            assert_eq!(file_contents(&workspace), good_files);
            assert_eq!(rows(), good_rows);
            assert_no_stray_files(&workspace);
            workspace.run_command("run job.toml", 1);
        }

        is_revoked.store(false, Ordering::SeqCst);
        workspace.run();
        assert_eq!(workspace.titles(), ["0", "0", "1", "2"]);
        assert_eq!(workspace.sqlite("out.db", "SELECT _run, count(*) FROM record GROUP BY 1"), [json!([2, 4])]);
        assert_no_stray_files(&workspace);
    });
}

#[test]
fn a_file_is_restored_each_time_that_the_disk_fills() {
    let text_length = Arc::new(AtomicUsize::new(10));
    let site_text_length = Arc::clone(&text_length);
    let site = Site::new(move |request| {
        let mut page = numbered_tree(request, 100);
        page.body.extend(format!("<p>{}", "x".repeat(site_text_length.load(Ordering::SeqCst))).bytes());
        page
    });
    let config = json!({
        "plugin": [select(json!({ "title": "title", "text": "p" }))],
        "output": [{ "path": "out.jsonl" }, { "path": "out.csv" }],
    });
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.run();
    let good_files = [workspace.read("out.jsonl"), workspace.read("out.csv")];

    text_length.store(60_000, Ordering::SeqCst);
    for max_blocks in [4000, 5500] {
        workspace.start_with_setup(&format!("ulimit -f {max_blocks}"), "run job.toml").expect(1);
        assert_eq!(workspace.status("problems")[0][0]["cause"], "disk_full");
        assert!([workspace.read("out.jsonl"), workspace.read("out.csv")] == good_files);
    }

    workspace.run();
    assert_eq!(workspace.titles(), numbers(100));
    assert_no_stray_files(&workspace);
}

#[test]
fn a_file_stays_the_engines_when_publish_changes_and_a_users_file_is_kept() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({}));
    let plugin = json!([{ "path": "items.js", "key": "sku" }]);
    for (price, publish) in ["always", "passed", "passed", "always", "passed"].into_iter().enumerate() {
        workspace.configure(&shop.site.url("/"), json!({ "plugin": plugin, "output": every_output(publish) }));
        list_prices(&shop, &[json!(price)]);
        workspace.run();
        assert_published(&workspace, &[json!(price)]);
    }

    workspace.write("out.csv", "my notes");
    workspace.run();
    assert_eq!(workspace.read("out.csv.kept"), "my notes");
}

#[test]
fn a_file_that_cannot_be_published_fails_before_the_crawl() {
    let site = Site::new(|request| numbered_tree(request, 1));
    let workspace =
        Workspace::new(&site.url("/"), json!({ "output": [{ "path": "job.toml/a.csv", "publish": "passed" }] }));

    assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["cannot write", "a.csv"]);
    assert_eq!(site.request_count(), 0);

    let mistake = workspace.run_command("check job.toml --set output.0.publish=pass", 2).stderr;
    assert_contains_all(&mistake, &["`publish` cannot be `pass`", "\"passed\""]);
    workspace.run_command("publish job.toml --set output.0.publish=always", 2);
}

#[test]
fn a_run_is_published_whole_and_exactly_once_wherever_the_process_is_killed() {
    // The records are several chunks long, so that an output which was written in steps would be seen half done.
    const RECORD_COUNT: usize = 3000;
    let shop = Shop::new();
    let config = json!({ "check": price_check(), "output": every_output("passed") });
    let workspace = shop.workspace(json!({ "key": "sku" }), config);
    let set_price = |price: Value| {
        let links: Vec<String> = (0..30).map(|page| format!("/{page}")).collect();
        shop.put("/", &links.iter().map(String::as_str).collect::<Vec<_>>(), json!([]));
        for (page, link) in links.iter().enumerate() {
            let skus = (page..RECORD_COUNT).step_by(links.len());
            shop.put(
                link,
                &[],
                skus.map(|sku| json!({ "sku": sku, "price": price, "text": "x".repeat(500) })).collect(),
            );
        }
    };
    // Each reader must find one whole run, which passed.
    let published_prices = || {
        let records = workspace.records();
        assert_eq!(records.len(), RECORD_COUNT);
        assert!(records.iter().all(|record| record["price"] == records[0]["price"]));
        let rows = workspace.sqlite("out.db", "SELECT price, count(*) FROM item GROUP BY price");
        assert_eq!((rows.len(), &rows[0][1]), (1, &json!(RECORD_COUNT)));
        [records[0]["price"].as_f64().unwrap(), rows[0][0].as_f64().unwrap()]
    };
    set_price(json!(0));
    workspace.run();

    // The time that finishing takes only spreads the kills over it. Nothing is asserted about it.
    let run_until_crawled = || {
        let engine = workspace.start();
        let request_count = shop.site.request_count();
        wait_until("every page has been requested", || shop.site.request_count() >= request_count + 32);
        engine
    };
    let engine = run_until_crawled();
    let crawled_at = Instant::now();
    engine.expect(0);
    let time_to_finish = crawled_at.elapsed();

    let mut rng = fastrand::Rng::with_seed(16);
    let mut good_price = 0.0;
    for round in 1..=12 {
        let is_failing = round % 4 == 0;
        let new_price = if is_failing { good_price } else { f64::from(round) };
        set_price(if is_failing { Value::Null } else { json!(round) });

        let engine = run_until_crawled();
        std::thread::sleep(time_to_finish.mul_f64(rng.f64()));
        drop(engine);
        assert!(published_prices().iter().all(|price| [good_price, new_price].contains(price)));

        if workspace.status("state") != json!(["finished"]) {
            workspace.run_command("run job.toml", if is_failing { 3 } else { 0 });
        }
        assert_eq!(published_prices(), [new_price; 2]);
        assert_no_stray_files(&workspace);
        good_price = new_price;
    }
    assert_eq!(workspace.sqlite("out.db", "SELECT count(*), count(ending) FROM runs"), [json!([11, 11])]);
}
