//! Tests crawls that are run repeatedly: conditional requests, `keep_runs` and `--every`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Hit, Reply, Site, Trial, assert_has, html, numbered_tree, select, wait_until};

/// Serves two pages that never change. One has an `ETag`, and the other has a `Last-Modified` date.
fn unchanging_pages(hit: &Hit) -> Reply {
    const ETAG: &str = "\"v1\"";
    const DATE: &str = "Tue, 01 Sep 2026 10:00:00 GMT";

    if hit.header("if-none-match") == Some(ETAG) || hit.header("if-modified-since") == Some(DATE) {
        return Reply::status(304);
    }
    match hit.path.as_str() {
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

fn is_conditional(hit: &Hit) -> bool {
    hit.headers.keys().any(|name| name.starts_with("if-"))
}

#[test]
fn an_unchanged_page_is_read_from_the_archive_by_the_current_plugins_long_after_its_run_is_gone() {
    let site = Site::new(unchanging_pages);
    let trial = Trial::new(&site.url("/"), archiving_config("title"));
    for _ in 0..5 {
        trial.run();
    }
    assert_eq!(trial.titles(), ["dated", "front"]);

    // A new selector gives new records, though only the first run has downloaded the two pages.
    trial.configure(&site.url("/"), archiving_config("h1"));
    trial.run();
    assert_eq!(trial.titles(), ["one", "two"]);
    assert_eq!(site.hit_count(), 12);
    assert_eq!(site.hits().iter().filter(|hit| !is_conditional(hit)).count(), 2);

    // The only run that is kept can be replayed by itself.
    assert_eq!(trial.shell("ls .engine/job/runs"), "6\n");
    trial.engine("replay job.toml", 0);
    assert_eq!(trial.titles(), ["one", "two"]);

    // Losing the archive loses no records.
    trial.shell("rm .engine/job/runs/*/archive/*");
    trial.run();
    assert_eq!(trial.titles(), ["one", "two"]);
}

#[test]
fn changes_are_known_even_if_only_one_run_is_kept() {
    // The page is titled 0 in the first run, 1 in the second and 2 in the third.
    let site = Site::new(|hit| html(&hit.turn.to_string(), &[]).into());
    let trial = Trial::new(&site.url("/"), json!({ "keep_runs": 1 }));

    for _ in 0..3 {
        trial.run();
    }

    assert_has(&trial.engine("changes job.toml", 0).stdout, &["title: 1 → 2"]);
    assert_has(&trial.engine("export job.toml --run 2", 1).stderr, &["run 2 is no longer kept"]);
}

#[test]
fn every_goes_on_through_failed_runs_and_a_broken_config_until_it_is_stopped() {
    let site = Site::new(|hit| match hit.path.as_str() {
        // The second run fails.
        "/" if hit.turn == 1 => Reply::status(403),
        _ => html("up", &[]).into(),
    });
    let trial = Trial::new(&site.url("/"), json!({}));
    let mut process = trial.start_after("", "run job.toml --every 50ms");
    process.wait_to_say("Starting run 4", 1);
    assert_has(&process.stderr(), &["not one page was fetched"]);

    trial.write("job.toml", "nonsense = 1");
    process.wait_to_say("nonsense", 1);

    let other_site = Site::of(&[("/", &[])]);
    trial.configure(&other_site.url("/"), json!({}));
    wait_until("the fixed config is used", || !other_site.fetched().is_empty());

    process.signal(Signal::TERM);
    process.expect(143);

    assert_has(&trial.engine("run job.toml --every 5", 2).stderr, &["with its unit"]);
}

#[test]
fn under_every_a_plugin_is_swapped_in_a_later_run_and_stays() {
    let site = Site::new(|hit| numbered_tree(hit, 60));
    let script = |version| format!("function extract(page, out) {{ out.emit('x', {{ version: {version} }}) }}");
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 20 }, "plugin": [{ "path": "p.js" }] }));
    trial.write("p.js", script(1));
    let mut process = trial.start_after("", "run job.toml --every 50ms");

    process.wait_to_say("Starting run 2", 1);
    trial.write("p.js", script(2));
    process.wait_to_say("Starting run 4", 1);
    process.signal(Signal::TERM);
    process.expect(143);

    let export = |run: u32| trial.engine(&format!("export job.toml --run {run}"), 0).stdout;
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
