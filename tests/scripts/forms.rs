//! Tests `out.submit`.

use serde_json::json;

use super::{TRY_SCRIPT, workspace_with_script};
use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all};

/// Returns a script whose `extract` runs `statement` for each `form` of the page.
fn for_each_form(statement: &str) -> String {
    format!("function extract(page, out) {{ for (const form of page.select('form')) {{ {statement} }} }}")
}

/// Crawls from `/c/?own=1` with a script, and returns the later requests that the site has had.
fn submissions(site: &Site, script: &str) -> Vec<ReceivedRequest> {
    let workspace = Workspace::new(&site.url("/c/?own=1"), json!({ "plugin": [{ "path": "s.js" }] }));
    workspace.write("s.js", script);
    workspace.run();
    let mut requests = site.requests();
    requests.retain(|request| !["/robots.txt", "/c/?own=1"].contains(&request.path.as_str()));
    requests
}

#[test]
fn each_kind_of_value_fills_in_its_field() {
    let site = Site::new(|_| {
        let form = "<form action=/find><input name=q><input name=n value=0><input name=gone value=1>\
            <input type=hidden name=keep value=0><input type=checkbox name=keep value=1>\
            <input type=checkbox name=spam checked><select name=in multiple><option selected>x</select>\
            <input name=same value=1><button name=do value=a></button><button name=all value=b></button>";
        Reply::new(200, "text/html; charset=windows-1252", form)
    });
    let values =
        "{ q: 'é', n: 1.5, gone: null, keep: true, spam: false, in: ['a', 2], same: undefined, all: true, x: false }";

    let requests = submissions(&site, &for_each_form(&format!("out.submit(form, {values})")));

    assert_eq!(requests.len(), 1);
    assert_eq!(requests[0].path, "/find?q=%E9&n=1.5&keep=0&keep=1&in=a&in=2&same=1&all=b&x=false");
    assert_eq!(requests[0].header("referer"), Some(site.url("/c/?own=1").as_str()));
    assert_eq!(requests[0].header("origin"), None);
}

#[test]
fn a_multipart_form_that_its_own_result_shows_again_is_submitted_once() {
    let form = "<form method=post action=find enctype=multipart/form-data><input name=q>";
    let site = Site::new(move |_| form.to_owned().into());
    let statement = "out.submit(form, { q: 'tea' }, { context: 1, priority: 'high', headers: { 'X-Own': 'a' } })";

    let requests = submissions(&site, &for_each_form(statement));

    assert_eq!(requests.len(), 1);
    assert_eq!((requests[0].method.as_str(), requests[0].path.as_str()), ("POST", "/c/find"));
    assert_contains_all(&requests[0].body, &["name=\"q\"\r\n\r\ntea\r\n"]);
    assert_eq!(requests[0].header("origin"), Some(site.url("").as_str()));
    assert_eq!(requests[0].header("x-own"), Some("a"));
}

#[test]
fn a_submission_that_cannot_be_made_is_explained_with_its_line() {
    for (html, statement, message) in [
        ("<form><p>", "out.submit(form.selectFirst('p'))", "this element is a <p>"),
        ("<form>", "out.submit(form.selectFirst('p'))", "takes a form element"),
        ("<form action='javascript:go()'>", "out.submit(form)", "`javascript:go()`, is not an HTTP or HTTPS URL"),
        ("<form action='http://['>", "out.submit(form)", "`http://[`, is not an HTTP or HTTPS URL"),
        ("<form method=dialog>", "out.submit(form)", "only closes a dialog"),
        ("<form>", "out.submit(form, { a: { b: 1 } })", "the value of `a` must be"),
        ("<form>", "out.submit(form, 'q=1')", "must be an object"),
        ("<form>", "out.submit(form, {}, { body: 1 })", "has no option `body`"),
        ("<form>", "out.submit(form, { ['n'.repeat(2000)]: Array(2000).fill(1) })", "limit of 1MB"),
    ] {
        let workspace = workspace_with_script(for_each_form(statement));
        workspace.write("page.html", html);

        assert_contains_all(&workspace.run_command(TRY_SCRIPT, 1).stderr, &[message, "s.js:1:"]);
    }
}

#[test]
fn submissions_count_against_the_limit_on_output() {
    let workspace = workspace_with_script(for_each_form("for (;;) out.submit(form)"));
    workspace.write(
        "page.html",
        format!("<form method=post enctype=text/plain><input name=a value={}>", "x".repeat(1 << 20)),
    );

    let stderr = workspace.run_command(&format!("{TRY_SCRIPT} --set timeout=1m"), 1).stderr;

    assert_contains_all(&stderr, &["passed the limit of 64MB"]);
}
