//! Running one crawl again and again: conditional requests, `keep_runs` and `--every`.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Reply, Site, Trial, assert_has, html, select};

#[test]
fn an_unchanged_page_is_read_from_the_archive_by_todays_plugins_long_after_its_run_is_gone() {
    const DATE: &str = "Tue, 01 Sep 2026 10:00:00 GMT";
    let site = Site::new(|hit| match (&*hit.path, hit.header("if-none-match"), hit.header("if-modified-since")) {
        (_, Some("\"v1\""), _) | (_, _, Some(DATE)) => Reply::status(304),
        ("/", ..) => Reply::from(html("front", &["/dated"]) + "<h1>one</h1>").header("ETag", "\"v1\""),
        _ => Reply::from(html("dated", &[]) + "<h1>two</h1>").header("Last-Modified", DATE),
    });
    let config = |css| json!({ "keep_runs": 1, "crawl": { "archive": true, "robots": false }, "plugin": [select(json!({ "title": css }))] });
    let trial = Trial::new(&site.url("/"), config("title"));
    (0..5).for_each(|_| _ = trial.run());
    assert_eq!(trial.titles(), ["dated", "front"]);
    trial.configure(&site.url("/"), config("h1"));
    trial.run();
    assert_eq!(trial.titles(), ["one", "two"]);
    let is_plain = |hit: &&crate::harness::Hit| !hit.headers.keys().any(|name| name.starts_with("if-"));
    assert_eq!((site.hit_count(), site.hits().iter().filter(is_plain).count()), (12, 2));
    assert_eq!(trial.shell("ls .engine/job/runs"), "6\n");
    trial.engine("replay job.toml", 0);
    assert_eq!(trial.titles(), ["one", "two"]);

    trial.shell("rm .engine/job/runs/*/archive/*");
    trial.run();
    assert_eq!(trial.titles(), ["one", "two"]);
}

#[test]
fn changes_are_known_even_if_only_one_run_is_kept() {
    let site = Site::new(|hit| html(&hit.turn.to_string(), &[]).into());
    let trial = Trial::new(&site.url("/"), json!({ "keep_runs": 1 }));
    (0..3).for_each(|_| _ = trial.run());
    assert_has(&trial.engine("changes job.toml", 0).stdout, &["title: 1 → 2"]);
    assert_has(&trial.engine("export job.toml --run 2", 1).stderr, &["run 2 is no longer kept"]);
}

#[test]
fn every_goes_on_through_failed_runs_and_a_broken_config_until_it_is_stopped() {
    let site =
        Site::new(|hit| if hit.path == "/" && hit.turn == 1 { Reply::status(403) } else { html("up", &[]).into() });
    let trial = Trial::new(&site.url("/"), json!({}));
    let mut process = trial.start_after("", "run job.toml --every 50ms");
    process.wait_to_say("Starting run 4", 1);
    assert_has(&process.stderr(), &["not one page was fetched"]);
    trial.write("job.toml", "nonsense = 1");
    process.wait_to_say("nonsense", 1);
    let other = Site::of(&[("/", &[])]);
    trial.configure(&other.url("/"), json!({}));
    crate::harness::wait_until("the mended config is used", || !other.fetched().is_empty());
    process.signal(Signal::TERM);
    process.expect(143);
    assert_has(&trial.engine("run job.toml --every 5", 2).stderr, &["with its unit"]);
}

#[test]
fn under_every_a_plugin_is_swapped_in_a_later_run_and_stays() {
    let site = Site::new(|hit| crate::harness::numbered_tree(hit, 60));
    let script = |version| format!("function extract(page, out) {{ out.emit('x', {{ version: {version} }}) }}");
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 20 }, "plugin": [{ "path": "p.js" }] }));
    trial.write("p.js", script(1));
    let mut process = trial.start_after("", "run job.toml --every 50ms");
    process.wait_to_say("Starting run 2", 1);
    trial.write("p.js", script(2));
    process.wait_to_say("Starting run 4", 1);
    process.signal(Signal::TERM);
    process.expect(143);
    let versions = [1, 2, 3].map(|run| {
        let records = trial.engine(&format!("export job.toml --run {run}"), 0).stdout;
        (records.lines().count(), records.matches("\"version\":2").count())
    });
    assert_eq!([versions[0], (versions[1].0, 0), versions[2]], [(60, 0), (60, 0), (60, 60)]);
}
