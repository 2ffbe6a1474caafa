//! The Plugins view: the versions of each plugin, and the playground.

use serde_json::{Value, json};

use super::Dashboard;
use crate::harness::{Site, Workspace, assert_contains_all, numbered_tree, wait_until};

/// Returns a script that runs `statement`, and then emits a record.
fn script(statement: &str) -> String {
    format!("function extract(page, out) {{ {statement}; out.emit('x', {{ a: 1 }}) }}")
}

fn hashes(plugin: &Value) -> Vec<Value> {
    plugin["versions"].as_array().unwrap().iter().map(|version| version["hash"].clone()).collect()
}

#[test]
fn a_version_that_is_swapped_back_in_is_the_one_in_use_live_and_in_the_stored_run() {
    let site = Site::new(|request| numbered_tree(request, 100_000));
    let workspace =
        Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 20 }, "plugin": [{ "path": "p.js" }] }));
    workspace.write("p.js", script("console.log('first')"));
    let mut dashboard = Dashboard::start_run(&workspace);
    dashboard.engine.wait_for_stderr("first", 2);
    let plugin = || dashboard.get_json("/api/plugins")["plugins"][0].clone();
    wait_until("a page has been read", || plugin()["pages"].as_u64() > Some(0));
    let first = plugin()["versions"][0]["hash"].clone();

    workspace.write("p.js", script("console.log('second')"));
    wait_until("the second version has read a page", || {
        let in_use = &plugin()["versions"][0];
        in_use["hash"] != first && in_use["pages"].as_u64() > Some(0)
    });
    let second = plugin()["versions"][0]["hash"].clone();
    assert_contains_all(&plugin()["swaps"].to_string(), &["is swapped from"]);
    assert_contains_all(&plugin()["log"].to_string(), &["first", "second"]);

    let pages_at_first = plugin()["versions"][1]["pages"].as_u64().unwrap();
    workspace.write("p.js", script("console.log('first')"));
    wait_until("the first version reads pages again", || {
        let in_use = &plugin()["versions"][0];
        in_use["hash"] == first && in_use["is_in_use"] == true && in_use["pages"].as_u64() > Some(pages_at_first + 5)
    });

    drop(dashboard);
    let stored = Dashboard::start(&workspace, "ui job.toml 0").get_json("/api/plugins")["plugins"][0].clone();
    assert_eq!(hashes(&stored), [first, second]);
    assert_eq!(stored["versions"][0]["is_in_use"], true);
}

#[test]
fn in_a_browser_a_rollback_and_a_refusal_are_shown() {
    let site = Site::new(|request| numbered_tree(request, 100_000));
    let plugins = json!([{ "path": "p.js" }, { "path": "idle.js", "match": "never" }]);
    let rate = json!({ "per_host": 40, "host_concurrency": 1, "burst": 1 });
    let workspace = Workspace::new(&site.url("/"), json!({ "rate": rate, "plugin": plugins }));
    workspace.write("p.js", script("console.log('first')"));
    workspace.write("idle.js", script(""));
    let mut dashboard = Dashboard::start_run(&workspace);
    dashboard.engine.wait_for_stderr("first", 1);

    // The new version fails only on later pages, so it passes the dry run.
    let first_bad = site.request_count() + 150;
    let failure = format!("const n = page.url.split('/').pop(); if (n >= {first_bad} && n % 10 == 0) throw 'too late'");
    workspace.write("p.js", script(&failure));
    dashboard.engine.wait_for_stderr("is rolled back", 1);
    workspace.write("idle.js", "function extract( {");

    dashboard.run_in_browser(&workspace, "plugins.running_version_and_refusals_are_shown", &site);
}

#[test]
fn in_a_browser_the_playground_takes_any_spelling_of_a_page_and_shows_all_that_a_script_did() {
    let site = Site::new(|request| numbered_tree(request, 100));
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 2 } }));
    let dashboard = Dashboard::after_run(&workspace);

    dashboard.run_in_browser(&workspace, "plugins.playground_explains_itself", &site);
}
