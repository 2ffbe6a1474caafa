//! Tests `when = "needed"`.

use serde_json::json;

use super::{scripted_page, workspace_with_rendering};
use crate::harness::{Reply, Site, Workspace, html};

/// Returns a short page that is complete, and whose title shows whether a browser has run its script.
fn complete_page(links: &[&str]) -> String {
    html("plain", links) + "<h1>Contact</h1><p>Call us.</p><script>document.title = 'ran ' + location.hash</script>"
}

#[test]
fn shells_and_routes_are_rendered_and_only_other_pages_are_asked_whether_they_have_changed() {
    let site = Site::new(|request| match request.path.as_str() {
        _ if request.header("if-none-match").is_some() => Reply::status(304),
        "/robots.txt" => Reply::status(404),
        "/shell" => {
            scripted_page(&format!("document.title = 'drawn {}'", request.earlier_requests)).header("ETag", "1")
        }
        _ => Reply::from(complete_page(&["/shell", "/app#/route"])).header("ETag", "1"),
    });
    let config = json!({ "crawl": { "archive": true } });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "when": "needed" }]), config) else { return };

    for drawn in ["drawn 0", "drawn 1"] {
        workspace.run();
        assert_eq!(workspace.titles(), [drawn, "plain", "ran #/route"]);
    }

    let mut conditional = site.requests();
    conditional.retain(|request| request.header("if-none-match").is_some());
    assert_eq!(conditional.iter().map(|request| &request.path).collect::<Vec<_>>(), ["/"]);
}

#[test]
fn steps_run_only_until_their_cookie_makes_the_plain_pages_complete() {
    let site = Site::new(|request| match request.header("cookie") {
        Some(cookie) => (html(cookie, &["/a", "/b"]) + "<p class=price><script src=/seen.js></script>").into(),
        None => "<button onclick=\"document.cookie = 'code=N1'; location.reload()\">Go</button>".to_owned().into(),
    });
    let render = json!([{ "when": "needed", "wait_for": ".price", "steps": [{ "click": "button" }] }]);
    let Some(workspace) = workspace_with_rendering(&site, render, json!({})) else { return };

    workspace.run();

    assert_eq!(workspace.titles(), ["code=N1"; 3]);
    assert_eq!(site.fetched(), ["/", "/", "/a", "/b", "/seen.js"]);
}

#[test]
fn the_browser_is_not_started_if_no_page_needs_it() {
    let site = Site::new(|_| complete_page(&[]).into());
    let config = json!({ "browser": { "path": "browser.sh" }, "render": [{ "when": "needed" }] });
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.write("browser.sh", format!("#!/bin/sh\ntouch '{}'", workspace.path("started").display()));
    workspace.shell("chmod +x browser.sh");

    workspace.run();

    assert_eq!(workspace.titles(), ["plain"]);
    assert!(!workspace.path("started").exists());

    workspace.run_command("run job.toml --set render.0.when=always", 1);
    assert!(workspace.path("started").exists());
}
