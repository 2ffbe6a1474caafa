//! Tests `start`, `prepare`, `judge` and `filterLink`, and that none of them gets past the crawl's rules.

use serde_json::json;

use super::{hooked, page, titles_and_hook};
use crate::harness::{Gate, Postgres, Reply, Site, Workspace, assert_contains_all, html, numbered_tree, wait_until};

/// Returns a script whose `start` asks for 30 pages, under other URLs at each call.
fn script_with_changing_start(site: &Site) -> String {
    let url = site.url("/");
    format!(
        "export function start(out) {{
           const t = Date.now()
           for (let n = 0; n < 30; n++) out.follow(`{url}${{n}}?${{t}}`)
         }}"
    )
}

#[test]
fn start_is_called_once_for_each_run_even_if_that_is_killed() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        if request.path.starts_with("/20?") {
            site_gate.wait();
        }
        page(html("page", &[]))
    });
    let workspace =
        Workspace::new("", json!({ "crawl": { "allowed_domains": [site.host] }, "plugin": titles_and_hook() }));
    workspace.write("hook.js", script_with_changing_start(&site));

    let mut process = workspace.start();
    wait_until("the crawl is under way", || gate.arrivals() > 0);
    process.kill();
    process.wait();
    gate.open();
    workspace.run();
    assert_eq!(workspace.records().len(), 30);

    workspace.run();
    assert_eq!(workspace.status("run records"), json!([2, 30]));
}

#[test]
fn workers_that_start_together_queue_the_requests_of_one_call() {
    let Some(server) = Postgres::new() else { return };
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |_| {
        site_gate.wait();
        page(html("page", &[]))
    });
    let plugins = json!([titles_and_hook()[0], { "path": "hook.js", "timeout": "1m" }]);
    let config = json!({ "state": server.url(), "crawl": { "allowed_domains": [site.host] }, "plugin": plugins });
    let workspace = Workspace::new("", config);
    // The delay lets both workers find that the hook has not been called yet.
    let delay = "console.warn('called'); for (const end = Date.now() + 1500; Date.now() < end;); const t";
    workspace.write("hook.js", script_with_changing_start(&site).replace("const t", delay));

    let mut workers = [workspace.start(), workspace.start()];
    for worker in &mut workers {
        worker.wait_for_stderr("run 1", 1);
    }
    gate.open();
    for worker in workers {
        worker.expect(0);
    }

    assert_eq!(site.fetched().len(), 30);
}

#[test]
fn start_cannot_widen_the_scope() {
    let other = Site::from_pages(&[("/", &[])]);
    let target = other.url("/");
    let site = Site::new(move |request| if request.path == "/out" { Reply::redirect(&target) } else { page("<p>") });
    let urls = json!([other.url("/"), site.url("/out"), site.url("/private")]);
    let workspace =
        hooked(&site.url("/"), &format!("export function start(out) {{ for (const url of {urls}) out.follow(url) }}"));

    let stderr = workspace.run_command("run job.toml --set crawl.exclude=['private']", 0).stderr;

    assert_contains_all(&stderr, &["leaves out 2 requests that plugin `hook` starts with"]);
    assert_eq!(site.fetched(), ["/", "/out"]);
    assert_eq!(other.request_count(), 0);
}

#[test]
fn a_crawl_with_no_seed_needs_a_start_that_works() {
    let workspace =
        Workspace::new("", json!({ "crawl": { "allowed_domains": ["a.localhost"] }, "plugin": titles_and_hook() }));
    for (script, exit_code, message) in [
        ("export function judge() {}", 2, "nowhere to start"),
        ("export function start(out) { out.follow('/relative') }", 1, "`/relative`, which is not a whole URL"),
        ("export function start(out) { out.emit('x', {}) }", 1, "it can only make requests"),
    ] {
        workspace.write("hook.js", script);
        assert_contains_all(&workspace.run_command("run job.toml", exit_code).stderr, &[message]);
    }
}

#[test]
fn prepare_sees_no_credentials_and_its_headers_stay_with_their_origin() {
    let redirected_to = Site::from_pages(&[("/", &[])]);
    let checked = Site::from_pages(&[("/", &[])]);
    let target = redirected_to.url("/");
    let outside_link = checked.url("/");
    let site = Site::new(move |request| match request.path.as_str() {
        "/" => page(html("home", &["/out", "/in", &outside_link])).header("Set-Cookie", "session=hunter2"),
        "/out" => Reply::redirect(&target),
        "/in" => Reply::redirect("/here"),
        _ => page("<p>"),
    });
    let crawl = json!({ "allowed_domains": [site.host, redirected_to.host], "check_links": true, "archive": true });
    let http = json!({ "headers": { "X-Key": "hunter2" }, "allow_private": true });
    let workspace =
        Workspace::new(&site.url("/"), json!({ "crawl": crawl, "http": http, "plugin": titles_and_hook() }));
    workspace.write("hook.js", "export const prepare = (r) => ({ 'X-Saw': 'sig' + 'ned ' + JSON.stringify(r) })");

    workspace.run();

    for request in site.requests().iter().filter(|request| request.path != "/robots.txt") {
        let saw = request.header("x-saw").unwrap();
        assert!(saw.contains(&site.url(&request.path)) && !saw.contains("hunter2"), "{saw}");
    }
    for other in [redirected_to, checked] {
        assert_eq!(other.fetched(), ["/"]);
        assert!(other.requests().iter().all(|request| request.header("x-saw").is_none()));
    }
    assert!(!workspace.state_as_text().contains("signed "));
    assert!(!workspace.shell("gzip -dc .engine/*/runs/1/archive/*").contains("signed "));
}

#[test]
fn a_request_is_not_sent_if_prepare_fails_or_sets_a_reserved_header() {
    let site = Site::from_pages(&[("/", &["/host", "/line", "/throw"])]);
    let script = "export function prepare({ url }) {
        if (url.endsWith('/throw')) throw 'no key'
        return { host: { Host: 'internal' }, line: { A: 'b\\r\\nC: d' } }[url.split('/').pop()]
    }";
    let workspace = hooked(&site.url("/"), script);

    workspace.run();

    assert_eq!(site.fetched(), ["/"]);
    for (path, reason) in [("/host", "header `host`"), ("/line", "header `a`"), ("/throw", "no key")] {
        assert_contains_all(&workspace.page(&site.url(path))["detail"].to_string(), &["in `prepare`", reason]);
    }
}

#[test]
fn a_page_that_is_never_ready_is_given_up_and_an_error_page_can_be_retried() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => page(html("home", &["/stuck", "/challenge"])),
        "/stuck" => page(html("wait", &[])),
        "/challenge" if request.earlier_requests == 0 => Reply::new(403, "text/html", html("wait", &[])),
        _ => page(html("passed", &[])),
    });
    let workspace = hooked(&site.url("/"), "export const judge = (page) => page.textOf('title') === 'wait' && 'retry'");

    workspace.run_command("run job.toml --set plugin.1.statuses=[403] --set retry.max_retries=2", 0);

    assert_eq!(workspace.titles(), ["home", "passed"]);
    let stuck = workspace.page(&site.url("/stuck"));
    assert_eq!([&stuck["error"], &stuck["attempts"]], [&json!("not_ready"), &json!(3)]);
}

#[test]
fn a_page_that_was_refused_is_not_revalidated_by_the_next_run() {
    let site = Site::new(|request| match (request.earlier_requests, request.header("if-none-match")) {
        (0, _) => page(html("wait", &[])).header("ETag", "\"same\""),
        (_, Some(_)) => Reply::status(304),
        (_, None) => page(html("ready", &[])),
    });
    let workspace =
        hooked(&site.url("/"), "export const judge = (page) => page.textOf('title') === 'wait' && 'reject'");
    workspace.run_command("run job.toml --set crawl.archive=true", 1);

    workspace.run_command("run job.toml --set crawl.archive=true", 0);

    assert_eq!(workspace.titles(), ["ready"]);
}

#[test]
fn a_hook_that_keeps_failing_suspends_its_host_although_another_succeeds() {
    let site = Site::new(|request| numbered_tree(request, 200));
    let workspace = hooked(&site.url("/"), "export function prepare() {}\nexport function transform() { throw 'no' }");

    let stderr = workspace.run_command("run job.toml --set plugin.1.max_failures=3", 0).stderr;

    assert_contains_all(&stderr, &["plugin `hook` failed on 3 pages", "suspended"]);
}

#[test]
fn each_filter_sees_what_the_last_left_and_one_kept_link_is_enough() {
    let home = "<a href=/both>Sold out</a><a href='/both#top'><img alt=Pot></a><a href=/sold>Sold out</a>\
                <a href=/a>A</a><a href=/free>Sold out</a><a href=/private>B</a><a href=http://off.localhost/>Off</a>";
    let site = Site::new(move |request| page(if request.path == "/" { home } else { "<p>" }));
    let plugins = json!([{ "path": "first.js", "match": "/(both|sold|a|private)$" }, { "path": "second.js" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "exclude": ["private"] }, "plugin": plugins }));
    workspace
        .write("first.js", "export const filterLink = (link) => link.text === 'A' ? '/b' : link.text !== 'Sold out'");
    workspace.write(
        "second.js",
        "export function filterLink({ url, text }) {
           if (text === 'B' || text === 'Off') throw 'this link is out of scope'
           if (url.endsWith('/b')) return new URL('/c', url)
           if (url.endsWith('/free')) return '/private/too'
         }",
    );

    let stderr = workspace.run().stderr;

    assert_eq!(site.fetched(), ["/", "/both", "/c"]);
    assert_contains_all(&stderr, &["0 failed", "1  dropped by a plugin", "2  matching exclude"]);
}

#[test]
fn the_links_of_a_page_that_a_filter_fails_on_are_followed_after_a_retry() {
    let site = Site::from_pages(&[("/", &["/a"]), ("/a", &[])]);
    let workspace = hooked(&site.url("/"), "export function filterLink() { throw 'no' }");
    workspace.run();
    assert_eq!(workspace.titles(), ["/"]);

    workspace.write("hook.js", "export function filterLink() {}");
    workspace.run_command("run job.toml --retry-failed", 0);

    assert_eq!(workspace.titles(), ["/", "/a"]);
}
