//! Tests hooks in `engine try` and in fixtures.

use serde_json::{Value, json};

use super::{page, site_for_every_hook};
use crate::harness::{Reply, Site, Workspace, assert_contains_all, json_lines, select};

/// Returns a workspace whose config has `builtin:select` for the titles, and then the script that has every hook.
fn workspace_for(site: &Site) -> Workspace {
    let plugins =
        json!([select(json!({ "title": "title" })), { "path": "every.js", "config": { "url": site.url("/") } }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": plugins }));
    workspace.write("every.js", include_str!("../every-hook/plugin.js"));
    workspace
}

#[test]
fn try_shows_what_each_hook_does() {
    let site = Site::new(site_for_every_hook);
    let workspace = workspace_for(&site);
    let try_path = |path, code| workspace.run_command(&format!("try job.toml {}", site.url(path)), code);

    assert_contains_all(&workspace.run_command("try job.toml", 0).stderr, &["It would request", "POST", "1 request"]);
    assert_contains_all(&try_path("/", 0).stderr, &["drop the link \"Sold out\"", "/new-1 in place of"]);
    assert!(site.requests().last().unwrap().header("x-signed").is_some());
    assert_contains_all(&try_path("/busy", 0).stderr, &["It would retry this page", "0 records"]);
    assert_eq!(json_lines(&try_path("/twice", 0).stdout).iter().filter(|record| record["title"] == "twice").count(), 2);
    assert_contains_all(&try_path("/throw", 1).stderr, &["failed in `transform`", "every.js:"]);
    assert_eq!(json_lines(&try_path("/lost", 0).stdout)[0]["status"], 404);
}

#[test]
fn try_gives_a_request_with_no_response_to_failed() {
    let site = Site::new(|request| match request.path.as_str() {
        "/robots.txt" => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /"),
        _ => page(""),
    });
    let workspace = workspace_for(&site);

    let finished = workspace.run_command(&format!("try job.toml {} --context 7 --save", site.url("/a")), 0);

    let record = &json_lines(&finished.stdout)[0];
    assert_eq!([&record["error"], &record["status"], &record["context"]], [&json!("robots"), &Value::Null, &json!(7)]);
    workspace.run_command("plugin test job.toml", 0);
}

#[test]
fn a_fixture_holds_every_hook_to_its_results() {
    const EXPECTED_FILE: &str = "fixtures/every/page.expected.json";
    let script = include_str!("../every-hook/plugin.js");
    let workspace = Workspace::empty();
    workspace.shell("mkdir -p fixtures/every");
    workspace.write("every.js", script);
    workspace.write("fixtures/every/page.html", "<title>home</title><a href=/sold>Sold out</a>");
    workspace.write("fixtures/every/wait.html", "<title>wait</title>");
    let inputs = json!({
        "url": "https://shop.example/",
        "config": { "url": "https://shop.example/first" },
        "given_records": [{ "title": "twice" }],
        "request_headers": {},
        "seeds": [],
    });
    workspace.write(EXPECTED_FILE, inputs.to_string());
    workspace.run_command("plugin test every.js --update", 0);
    workspace.run_command("plugin test every.js", 0);

    // Only a fixture that asks for the headers has them.
    assert_contains_all(&workspace.read(EXPECTED_FILE), &["x-signed"]);
    assert!(!workspace.read("fixtures/every/wait.expected.json").contains("x-signed"));

    for (old, new, difference) in [
        ("body: \"é\"", "body: \"e\"", "(seed)"),
        ("SmVmZQ", "SmVmYQ", "(request headers)"),
        ("wait: \"retry\"", "wait: \"reject\"", "(judge)"),
        ("\"Sold out\"", "\"Gone\"", "(link)"),
        ("[record, record]", "record", "twice"),
    ] {
        workspace.write("every.js", script.replace(old, new));
        assert_contains_all(&workspace.run_command("plugin test every.js", 1).stdout, &[difference]);
    }
}
