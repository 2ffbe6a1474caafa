//! Tests that flags may stand before, between or after a command's other arguments.

use serde_json::json;

use crate::harness::{Site, Workspace, assert_contains_all, html, json_lines};

#[test]
fn try_takes_flags_in_any_position() {
    let workspace = Workspace::empty();
    workspace.write("page.html", html("saved", &[]));

    for arguments in [
        "try --url http://shop.test/ builtin:seo page.html",
        "try builtin:seo --url http://shop.test/ page.html",
        "try builtin:seo page.html --url http://shop.test/",
        "try --url http://shop.test/ -- builtin:seo page.html",
    ] {
        let records = json_lines(&workspace.run_command(arguments, 0).stdout);
        assert_eq!(records[0]["title"], "saved", "{arguments}");
        assert_eq!(records[0]["_url"], "http://shop.test/", "{arguments}");
    }
    for arguments in ["try --css title page.html", "try page.html --css title", "try builtin:seo --css title page.html"]
    {
        assert_contains_all(&workspace.run_command(arguments, 0).stdout, &["saved"]);
    }

    assert_contains_all(&workspace.run_command("try page.html", 2).stderr, &["nothing to try"]);
    assert_contains_all(&workspace.run_command("try --css title", 2).stderr, &["no page"]);
}

#[test]
fn replay_takes_flags_between_its_archives() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "archive": true } }));
    workspace.run();
    workspace.shell("cat .engine/job/runs/1/archive/*.warc.gz > a.warc.gz; cp a.warc.gz b.warc.gz");

    workspace.run_command(
        "replay --quiet job.toml --set output.0.path=again.jsonl a.warc.gz --set keep_runs=5 b.warc.gz",
        0,
    );

    assert_eq!(json_lines(&workspace.read("again.jsonl"))[0]["title"], "/");
}
