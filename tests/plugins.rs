//! Tests the plugin interface and the sandbox through `probe/`, a plugin that is built on the Rust SDK. The probe emits
//! each page's title, and then carries out the command in the page's `<meta name="do">`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{
    Gate, Postgres, ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, numbered_tree, numbers,
    plugin_fields, select, wait_until,
};

const PROBE_WASM: &[u8] = include_bytes!("probe/probe.wasm");

/// Returns a workspace with two plugins: the probe, under tight limits, and one that emits each title as `heading`.
fn workspace_with_probe(site: &Site, mut config: Value) -> Workspace {
    config["plugin"] =
        json!([{ "path": "probe.wasm", "timeout": "1s", "memory": "32MB" }, select(json!({ "heading": "title" }))]);
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.write("probe.wasm", PROBE_WASM);
    workspace
}

/// Returns a page that makes the probe carry out `command`.
fn page_with_command(command: &str, title: &str, links: &[&str]) -> Reply {
    format!("{}<meta name=do content='{command}'>", html(title, links)).into()
}

/// Returns a page on which the probe fails, unless `is_fixed` is set.
fn page_failing_until(is_fixed: &AtomicBool, title: &str) -> Reply {
    let command = if is_fixed.load(Ordering::SeqCst) { "" } else { "fail" };
    page_with_command(command, title, &[])
}

#[test]
fn a_misbehaving_plugin_loses_only_its_own_records_on_one_page() {
    // Each pair is a command for the probe, and the cause that its page must report.
    let failures = [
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
    // The site is a chain: a good page, a page for each failure, and another good page.
    let site = Site::new(move |request| match request.path[1..].parse::<usize>() {
        Ok(index) if index < failures.len() => {
            let (command, _) = failures[index];
            page_with_command(command, "bad", &[&format!("/{}", index + 1)])
        }
        _ => page_with_command("nap", "good", &["/0"]),
    });
    let workspace = workspace_with_probe(&site, json!({}));

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["10  plugin probe"]);
    assert_eq!(workspace.titles(), ["good", "good"]);

    // The other plugin's records are kept on every page.
    let records = workspace.records();
    assert_eq!(records.iter().filter(|record| record["heading"] == "bad").count(), failures.len());
    for record in &records {
        assert!(record["calls"].is_null() || record["calls"] == 1, "state leaked between pages");
    }

    for (index, (_, cause)) in failures.iter().enumerate() {
        let entry = workspace.page(&site.url(&format!("/{index}")));
        assert_eq!(entry["error"], "plugin");
        assert_contains_all(entry["detail"].as_str().unwrap(), &["plugin `probe`", cause]);
    }
}

/// A script that fails in one way on the pages `/1` to `/9`, and in another on `/rare`.
const FAILING_SCRIPT: &str = "function extract(page) {
    const title = page.textOf('title')
    if (title == '/rare') throw 'odd \\x1b[2J\\ntitle'
    if (title != '/') throw `no price in row ${title.slice(1)} of ${page.url}`
}";

/// Starts a site for [`FAILING_SCRIPT`]. Its last page, `/end`, answers with no content once `gate` is open.
fn failing_site(gate: Gate) -> Site {
    Site::new(move |request| match request.path.as_str() {
        "/" => html("/", &["/1", "/2", "/3", "/4", "/5", "/6", "/7", "/8", "/9", "/rare", "/end"]).into(),
        "/end" => {
            gate.wait();
            Reply::new(200, "image/png", "")
        }
        path => html(path, &[]).into(),
    })
}

/// Asserts that `stderr` shows the first three of the common failures, the rare one, and a line about the rest.
#[track_caller]
fn assert_shows_first_failures(stderr: &str, site: &Site) {
    let warnings: Vec<&str> = stderr.lines().filter(|line| line.starts_with("warning: ")).collect();
    let count = |text: &str| warnings.iter().filter(|line| line.contains(text)).count();
    assert_eq!(count("plugin `s` failed: no price in row"), 3, "{stderr}");
    assert_eq!(count("the rest are counted in the summary"), 1, "{stderr}");
    assert_eq!(count(&format!("{}: plugin `s` failed: odd \u{fffd}[2J title", site.url("/rare"))), 1, "{stderr}");
    assert!(!stderr.contains('\x1b'));
}

#[test]
fn the_first_failures_of_each_kind_are_shown_during_a_crawl_and_a_replay() {
    let gate = Gate::default();
    let site = failing_site(gate.clone());
    let config = json!({ "crawl": { "archive": true }, "plugin": [{ "path": "s.js" }] });
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.write("s.js", FAILING_SCRIPT);

    // The crawl cannot end while the gate is closed.
    let mut process = workspace.start();
    process.wait_for_stderr("the rest are counted", 1);
    process.wait_for_stderr("odd", 1);
    gate.open();

    let stderr = process.expect(0).stderr;
    assert_shows_first_failures(&stderr, &site);
    assert_contains_all(&stderr, &["10  plugin s"]);
    assert_shows_first_failures(&workspace.run_command("replay job.toml", 0).stderr, &site);
}

#[test]
fn a_worker_shows_the_first_failures_of_each_kind_on_stderr_and_in_its_dashboard() {
    let Some(postgres) = Postgres::new() else { return };
    let gate = Gate::default();
    gate.open();
    let site = failing_site(gate);
    let config = json!({ "state": postgres.url(), "plugin": [{ "path": "s.js" }] });
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.write("s.js", FAILING_SCRIPT);

    let mut process = workspace.start_with_setup("", "run job.toml --ui 0");
    process.wait_for_stderr("stays open", 1);

    let stderr = process.stderr();
    assert_shows_first_failures(&stderr, &site);
    let (before_token, _) = stderr.split_once("/?token=").unwrap();
    let (_, address) = before_token.rsplit_once("http://").unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET /api/log?kinds=warning HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    let mut log = String::new();
    stream.read_to_string(&mut log).unwrap();
    assert_contains_all(&log, &["no price in row", "the rest are counted in the summary"]);
}

#[test]
fn a_replay_shows_no_failure_that_is_only_for_lack_of_a_context() {
    let site = Site::from_pages(&[("/", &["/item"]), ("/item", &[])]);
    let workspace =
        Workspace::new(&site.url("/"), json!({ "crawl": { "archive": true }, "plugin": [{ "path": "s.js" }] }));
    workspace.write("s.js", "function extract() {}");
    workspace.run();
    workspace.write(
        "s.js",
        "function extract(page, out) {
           if (page.depth == 0) out.follow('/item', { context: { rank: 1 } })
           else out.emit('item', { rank: page.context.rank })
         }",
    );

    let stderr = workspace.run_command("replay job.toml", 0).stderr;

    assert_eq!(workspace.records()[0]["rank"], 1);
    assert!(!stderr.contains("TypeError"), "{stderr}");
}

#[test]
fn a_replay_reads_every_page_when_their_records_are_too_large_to_pass_on_together() {
    let site = Site::new(|request| numbered_tree(request, 12));
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "archive": true } }));
    workspace.run();
    workspace.configure(&site.url("/"), json!({ "plugin": [{ "path": "s.js", "timeout": "1h" }] }));
    workspace.write(
        "s.js",
        "const extract = (page, out) => out.emit('x', { title: page.textOf('title'), filler: 'x'.repeat(3 << 20) })",
    );

    workspace.run_command("replay job.toml", 0);

    assert_eq!(workspace.titles(), numbers(12));
}

#[test]
fn a_plugins_output_is_limited_and_its_log_cannot_control_the_terminal() {
    let site = Site::new(|request| {
        let command = if request.path == "/" { "log" } else { "flood" };
        page_with_command(command, "x", &["/flood"])
    });
    let workspace = workspace_with_probe(&site, json!({}));

    // The long timeout leaves only the size limit to end the flood.
    let stderr = workspace.run_command("run job.toml --quiet --set plugin.0.timeout=1h", 0).stderr;

    let sanitized_log_line = format!("plugin `probe` at {}: odd \u{fffd}[2Jpage", site.url("/"));
    assert_contains_all(&stderr, &[&sanitized_log_line, "passed the limit of 64MB"]);
}

#[test]
fn a_plugin_reads_the_response_and_its_dom_and_no_environment() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => Reply::redirect("/a/b/c"),
        _ => {
            let body = b"<meta name=do content=describe><ul><li>one<li class=b> caf\xe9 <i>2</i><li>three</ul>";
            Reply::new(200, "text/html; charset=latin1", &body[..]).header("X-Note", "hi")
        }
    });
    let workspace = workspace_with_probe(&site, json!({}));

    workspace.run();

    // The probe's function `describe` shows which call gives each value.
    let description = plugin_fields(&workspace.records()[1]);
    let expected = json!({
        "response": [site.url("/a/b/c"), site.url("/"), 0, 200, "text/html", "hi"],
        "has": [true, true, 1],
        "link": site.url("/a/up"),
        "item": ["café 2", " café 2", "<li class=\"b\"> café <i>2</i></li>", " café <i>2</i>", [["class", "b"]], "2"],
        "family": ["one", "three", 3],
        "nodes": [" café ", "<i>"],
        "tests": [true, true, true, true],
        "environment": 0,
    });
    assert_eq!(description, expected);
}

/// Formats a request as its method, its path, its `X-Token` header and its body.
fn describe_request(request: &ReceivedRequest) -> String {
    format!("{} {} {}{}", request.method, request.path, request.header("x-token").unwrap_or(""), request.body)
}

#[test]
fn a_plugins_requests_are_queued_by_priority_deduplicated_and_kept_across_a_kill() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| match request.path.as_str() {
        "/" => page_with_command("follow", "list", &["/detail", "/link"]),
        "/api" if request.body.contains('2') => Reply::status(303).header("Location", "/result"),
        path => {
            site_gate.wait();
            html(path, &[]).into()
        }
    });
    // With one request at a time, the site sees the order of the queue.
    let workspace =
        workspace_with_probe(&site, json!({ "rate": { "host_concurrency": 1 }, "crawl": { "robots": false } }));

    // Dropping the process kills it, while the plugin's other requests are still queued.
    let process = workspace.start();
    wait_until("the first request is made", || gate.arrivals() == 1);
    drop(process);
    gate.open();
    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["outside allowed_domains"]);

    // The first two requests came before the kill.
    let mut requests: Vec<String> = site.requests()[2..].iter().map(describe_request).collect();
    // The redirect must be followed with a GET that keeps the header, but its place in the order does not matter.
    let redirect_index = requests.iter().position(|request| request == "GET /result t").unwrap();
    requests.remove(redirect_index);
    assert_eq!(
        requests,
        ["GET /detail ", r#"POST /api t{"page":1}"#, r#"POST /api t{"page":2}"#, "GET /link ", "GET /last "]
    );
    assert!(
        workspace.records().iter().any(|record| record["title"] == "/detail" && record["context"] == "from the list")
    );
}

#[test]
fn retrying_a_page_repeats_no_record_of_the_plugins_that_had_succeeded() {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let site = Site::new({
        let is_fixed = Arc::clone(&is_fixed);
        move |request| match request.path.as_str() {
            "/" => Reply::redirect("/page"),
            _ => page_failing_until(&is_fixed, "x"),
        }
    });
    let workspace = workspace_with_probe(&site, json!({}));
    workspace.run();

    is_fixed.store(true, Ordering::SeqCst);
    workspace.run_command("run job.toml --retry-failed", 0);

    let plugins: Vec<Value> = workspace.records().iter().map(|record| record["_plugin"].clone()).collect();
    assert_eq!(plugins, ["select", "probe"]);
}

#[test]
fn plugins_run_with_little_address_space_and_with_a_damaged_or_missing_cache() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let new_cache = "export XDG_CACHE_HOME=$PWD/cache";
    // This appends a byte to each file that the first run has cached, and fails if there is none.
    let damaged_cache = format!("{new_cache}; for file in cache/*/*; do echo >>$file || exit 9; done");
    let no_cache = "export XDG_CACHE_HOME=/dev/null";
    let little_address_space = "ulimit -v 4000000";

    for shell in [new_cache, &damaged_cache, no_cache, little_address_space] {
        workspace.start_with_setup(shell, "run job.toml").expect(0);
        assert_eq!(workspace.titles(), ["/"], "{shell}");
    }
}

#[test]
fn a_site_that_a_plugin_keeps_failing_on_is_suspended_while_the_others_go_on() {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let bad_site = Site::new({
        let is_fixed = Arc::clone(&is_fixed);
        move |request| page_failing_until(&is_fixed, &request.path)
    });
    let good_site = Site::new(|request| html(&request.path, &[]).into());
    let workspace =
        Workspace::new("", json!({ "crawl": { "seeds_file": "seeds" }, "plugin": [{ "path": "probe.wasm" }] }));
    workspace.write("probe.wasm", PROBE_WASM);
    let mut seeds: Vec<String> = (0..2000).map(|n| bad_site.url(&format!("/bad{n}"))).collect();
    seeds.extend((0..50).map(|n| good_site.url(&format!("/good{n}"))));
    workspace.write("seeds", seeds.join("\n"));

    let stderr = workspace.run().stderr;
    assert_contains_all(&stderr, &[&format!("20 pages of {} in a row", bad_site.host), "suspended", "--retry-failed"]);
    assert_eq!(workspace.status("fetched failed records"), json!([50, 2000, 50]));
    // Pages that were already waiting for the plugin add to the 20, and how many may wait depends on the cores.
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(bad_site.fetched().len() < 40 + 32 * cores);

    is_fixed.store(true, Ordering::SeqCst);
    workspace.run_command("run job.toml --retry-failed", 0);
    assert_eq!(workspace.status("run fetched failed records"), json!([1, 2050, 0, 2050]));
}
