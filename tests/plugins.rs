//! The plugin interface and the sandbox, through `probe/`, a plugin on the Rust SDK.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{Gate, Hit, Reply, Site, Trial, assert_has, html, own_fields, select, wait_until};

fn probing(site: &Site, mut changes: Value) -> Trial {
    changes["plugin"] =
        json!([{ "path": "probe.wasm", "timeout": "1s", "memory": "32MB" }, select(json!({ "heading": "title" }))]);
    let trial = Trial::new(&site.url("/"), changes);
    trial.write("probe.wasm", include_bytes!("probe/probe.wasm"));
    trial
}

fn ordering(order: &str, title: &str, links: &[&str]) -> Reply {
    format!("{}<meta name=do content='{order}'>", html(title, links)).into()
}

#[test]
fn a_misbehaving_plugin_costs_its_own_records_on_one_page() {
    let misdeeds = [
        ("fail", "no price here"),
        ("panic", "out of cheese"),
        ("loop", "`timeout` of 1s"),
        ("sleep", "`timeout` of 1s"),
        ("busy the host", "`timeout` of 1s"),
        ("recurse", "stack"),
        ("hoard", "`memory` of 32MB"),
        ("forge", "`_url`"),
        ("emit a list", "not a JSON object"),
        ("split a header", "`x-a`"),
    ];
    let site = Site::new(move |hit| match hit.path[1..].parse::<usize>() {
        Ok(number) if number < misdeeds.len() => ordering(misdeeds[number].0, "bad", &[&format!("/{}", number + 1)]),
        _ => ordering("nap", "good", &["/0"]),
    });
    let trial = probing(&site, json!({}));
    assert_has(&trial.run().stderr, &["10  plugin probe"]);
    assert_eq!(trial.titles(), ["good", "good"]);
    assert_eq!(trial.records().iter().filter(|record| record["heading"] == "bad").count(), misdeeds.len());
    assert!(
        trial.records().iter().all(|record| record["calls"].is_null() || record["calls"] == 1),
        "state leaked between pages"
    );
    for (number, (_, cause)) in misdeeds.iter().enumerate() {
        let entry = trial.page(&site.url(&format!("/{number}")));
        assert_eq!(entry["error"], "plugin");
        assert_has(entry["detail"].as_str().unwrap(), &["plugin `probe`", cause]);
    }
}

#[test]
fn what_a_plugin_emits_and_logs_is_bounded_and_stays_text() {
    let site = Site::new(|hit| ordering(if hit.path == "/" { "log" } else { "flood" }, "x", &["/flood"]));
    let trial = probing(&site, json!({}));
    let stderr = trial.engine("run job.toml --quiet --set plugin.0.timeout=1h", 0).stderr;
    assert_has(
        &stderr,
        &[&format!("plugin `probe` at {}: odd \u{fffd}[2Jpage", site.url("/")), "passed the limit of 64MB"],
    );
}

#[test]
fn a_plugin_reads_the_response_and_its_dom_and_no_environment() {
    let site = Site::new(|hit| match hit.path.as_str() {
        "/" => Reply::redirect("/a/b/c"),
        _ => {
            let body = b"<meta name=do content=describe><ul><li>one<li class=b> caf\xe9 <i>2</i><li>three</ul>";
            Reply::new(200, "text/html; charset=latin1", &body[..]).header("X-Note", "hi")
        }
    });
    let trial = probing(&site, json!({}));
    trial.run();
    let found = own_fields(&trial.records()[1]);
    let wanted = json!({
        "response": [site.url("/a/b/c"), site.url("/"), 0, 200, "text/html", "hi"],
        "has": [true, true, 1],
        "link": site.url("/a/up"),
        "item": ["café 2", " café 2", "<li class=\"b\"> café <i>2</i></li>", " café <i>2</i>", [["class", "b"]], "2"],
        "family": ["one", "three", 3],
        "nodes": [" café ", "<i>"],
        "tests": [true, true, true, true],
        "environment": 0,
    });
    assert_eq!(found, wanted);
}

#[test]
fn a_plugins_requests_are_queued_by_priority_deduplicated_and_kept_across_a_kill() {
    let gate = Gate::default();
    let held = gate.clone();
    let site = Site::new(move |hit| match hit.path.as_str() {
        "/" => ordering("follow", "list", &["/detail", "/link"]),
        "/api" if hit.body.contains('2') => Reply::status(303).header("Location", "/result"),
        path => {
            held.wait();
            html(path, &[]).into()
        }
    });
    let trial = probing(&site, json!({ "rate": { "host_concurrency": 1 }, "crawl": { "robots": false } }));
    let process = trial.start();
    wait_until("the first request is made", || gate.arrivals() == 1);
    drop(process);
    gate.open();
    assert_has(&trial.run().stderr, &["outside allowed_domains"]);

    let line = |hit: &Hit| format!("{} {} {}{}", hit.method, hit.path, hit.header("x-token").unwrap_or(""), hit.body);
    let mut requests: Vec<String> = site.hits()[2..].iter().map(line).collect();
    requests.remove(requests.iter().position(|request| request == "GET /result t").unwrap());
    assert_eq!(
        requests,
        ["GET /detail ", r#"POST /api t{"page":1}"#, r#"POST /api t{"page":2}"#, "GET /link ", "GET /last "]
    );
    assert!(trial.records().iter().any(|record| record["title"] == "/detail" && record["context"] == "from the list"));
}

#[test]
fn retrying_a_page_repeats_no_record_of_the_plugins_that_had_succeeded() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = Arc::clone(&mended);
    let site = Site::new(move |hit| match hit.path.as_str() {
        "/" => Reply::redirect("/page"),
        _ => ordering(if is_mended.load(Ordering::SeqCst) { "" } else { "fail" }, "x", &[]),
    });
    let trial = probing(&site, json!({}));
    trial.run();
    mended.store(true, Ordering::SeqCst);
    trial.engine("run job.toml --retry-failed", 0);
    assert_eq!(trial.records().iter().map(|record| record["_plugin"].clone()).collect::<Vec<_>>(), ["select", "probe"]);
}

#[test]
fn plugins_run_with_little_address_space_and_with_a_damaged_or_missing_cache() {
    let site = Site::of(&[("/", &[])]);
    let trial = Trial::new(&site.url("/"), json!({}));
    let own_cache = "export XDG_CACHE_HOME=$PWD/cache";
    for shell in [
        own_cache,
        &format!("{own_cache}; for file in cache/*/*; do echo >>$file || exit 9; done"),
        "export XDG_CACHE_HOME=/dev/null",
        "ulimit -v 4000000",
    ] {
        trial.start_after(shell, "run job.toml").expect(0);
        assert_eq!(trial.titles(), ["/"], "{shell}");
    }
}

#[test]
fn a_site_that_a_plugin_keeps_failing_on_is_set_aside_while_the_others_go_on() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = Arc::clone(&mended);
    let bad =
        Site::new(move |hit| ordering(if is_mended.load(Ordering::SeqCst) { "" } else { "fail" }, &hit.path, &[]));
    let good = Site::new(|hit| html(&hit.path, &[]).into());
    let trial = Trial::new("", json!({ "crawl": { "seeds_file": "seeds" }, "plugin": [{ "path": "probe.wasm" }] }));
    trial.write("probe.wasm", include_bytes!("probe/probe.wasm"));
    let seeds = (0..2000).map(|n| bad.url(&format!("/bad{n}"))).chain((0..50).map(|n| good.url(&format!("/good{n}"))));
    trial.write("seeds", seeds.collect::<Vec<_>>().join("\n"));

    assert_has(&trial.run().stderr, &[&format!("20 pages of {} in a row", bad.host), "set aside", "--retry-failed"]);
    assert_eq!(trial.status("fetched failed records"), json!([50, 2000, 50]));
    // Pages that were already waiting for the plugin add to the 20, and how many may wait depends on the cores.
    assert!(bad.fetched().len() < 40 + 32 * std::thread::available_parallelism().unwrap().get());
    mended.store(true, Ordering::SeqCst);
    trial.engine("run job.toml --retry-failed", 0);
    assert_eq!(trial.status("run fetched failed records"), json!([1, 2050, 0, 2050]));
}
