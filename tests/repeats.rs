//! Tests crawls that are run repeatedly: conditional requests, `keep_runs` and `--every`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, numbered_tree, select, wait_until,
};

/// Serves two pages that never change. One has an `ETag`, and the other has a `Last-Modified` date.
fn unchanging_pages(request: &ReceivedRequest) -> Reply {
    const ETAG: &str = "\"v1\"";
    const DATE: &str = "Tue, 01 Sep 2026 10:00:00 GMT";

    if request.header("if-none-match") == Some(ETAG) || request.header("if-modified-since") == Some(DATE) {
        return Reply::status(304);
    }
    match request.path.as_str() {
        "/" => Reply::from(html("front", &["/dated"]) + "<h1>one</h1>").header("ETag", ETAG),
        _ => Reply::from(html("dated", &[]) + "<h1>two</h1>").header("Last-Modified", DATE),
    }
}

/// Returns a config that archives pages, keeps only one run, and takes each record's title from `css`.
fn archiving_config(css: &str) -> Value {
    json!({
        "keep_runs": 1,
        "crawl": { "archive": true, "robots": false },
        "plugin": [select(json!({ "title": css }))],
    })
}

fn is_conditional(request: &ReceivedRequest) -> bool {
    request.headers.keys().any(|name| name.starts_with("if-"))
}

#[test]
fn an_unchanged_page_is_read_from_the_archive_by_the_current_plugins_long_after_its_run_is_gone() {
    let site = Site::new(unchanging_pages);
    let workspace = Workspace::new(&site.url("/"), archiving_config("title"));
    for _ in 0..5 {
        workspace.run();
    }
    assert_eq!(workspace.titles(), ["dated", "front"]);

    // A new selector gives new records, though only the first run has downloaded the two pages.
    workspace.configure(&site.url("/"), archiving_config("h1"));
    workspace.run();
    assert_eq!(workspace.titles(), ["one", "two"]);
    assert_eq!(site.request_count(), 12);
    assert_eq!(site.requests().iter().filter(|request| !is_conditional(request)).count(), 2);

    // The only run that is kept can be replayed by itself.
    assert_eq!(workspace.shell("ls .engine/job/runs"), "6\n");
    workspace.run_command("replay job.toml", 0);
    assert_eq!(workspace.titles(), ["one", "two"]);

    // Losing the archive loses no records.
    workspace.shell("rm .engine/job/runs/*/archive/*");
    workspace.run();
    assert_eq!(workspace.titles(), ["one", "two"]);
}

#[test]
fn changes_are_known_even_if_only_one_run_is_kept() {
    // The page is titled 0 in the first run, 1 in the second and 2 in the third.
    let site = Site::new(|request| html(&request.earlier_requests.to_string(), &[]).into());
    let workspace = Workspace::new(&site.url("/"), json!({ "keep_runs": 1 }));

    for _ in 0..3 {
        workspace.run();
    }

    assert_contains_all(&workspace.run_command("changes job.toml", 0).stdout, &["title: 1 → 2"]);
    assert_contains_all(&workspace.run_command("export job.toml --run 2", 1).stderr, &["run 2 is no longer kept"]);
}

#[test]
fn every_goes_on_through_failed_runs_and_a_broken_config_until_it_is_stopped() {
    let site = Site::new(|request| match request.path.as_str() {
        // The second run fails.
        "/" if request.earlier_requests == 1 => Reply::status(403),
        _ => html("up", &[]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let mut process = workspace.start_with_setup("", "run job.toml --every 50ms");
    process.wait_for_stderr("Starting run 4", 1);
    assert_contains_all(&process.stderr(), &["not one page was fetched"]);

    workspace.write("job.toml", "nonsense = 1");
    process.wait_for_stderr("nonsense", 1);

    let other_site = Site::from_pages(&[("/", &[])]);
    workspace.configure(&other_site.url("/"), json!({}));
    wait_until("the fixed config is used", || !other_site.fetched().is_empty());

    process.signal(Signal::TERM);
    process.expect(143);

    assert_contains_all(&workspace.run_command("run job.toml --every 5", 2).stderr, &["with its unit"]);
}

#[test]
fn under_every_a_plugin_is_swapped_in_a_later_run_and_stays() {
    let site = Site::new(|request| numbered_tree(request, 60));
    let script = |version| format!("function extract(page, out) {{ out.emit('x', {{ version: {version} }}) }}");
    let workspace =
        Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 20 }, "plugin": [{ "path": "p.js" }] }));
    workspace.write("p.js", script(1));
    let mut process = workspace.start_with_setup("", "run job.toml --every 50ms");

    process.wait_for_stderr("Starting run 2", 1);
    workspace.write("p.js", script(2));
    process.wait_for_stderr("Starting run 4", 1);
    process.signal(Signal::TERM);
    process.expect(143);

    let export = |run: u32| workspace.run_command(&format!("export job.toml --run {run}"), 0).stdout;
    let before_swap = export(1);
    assert_eq!(before_swap.lines().count(), 60);
    assert_eq!(before_swap.matches("\"version\":2").count(), 0);

    // How this run is divided between the versions depends on timing.
    let during_swap = export(2);
    assert_eq!(during_swap.lines().count(), 60);

    let after_swap = export(3);
    assert_eq!(after_swap.lines().count(), 60);
    assert_eq!(after_swap.matches("\"version\":2").count(), 60);
}
