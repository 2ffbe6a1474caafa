//! Tests `failed`, and how `builtin:select` keeps a row with it.

use serde_json::{Value, json};

use super::{hooked, page, sorted_fields, sorted_json};
use crate::harness::{Postgres, Reply, Site, Workspace, html, json_lines, wait_until};

/// The rows of [`listing`]. Only the first has a detail page that can be read.
const ROWS: [&str; 8] = ["ok", "gone", "broken", "pdf", "barred", "excluded", "away", "off"];

/// Starts a site whose first page lists rows, each of which is lost in another way.
fn listing() -> Site {
    Site::new(|request| match request.path.as_str() {
        "/robots.txt" => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /barred"),
        "/" => {
            let href = |row| if row == "off" { "http://off.localhost/".to_owned() } else { format!("/{row}") };
            page(ROWS.map(|row| format!("<li><a href={}>{row}</a>", href(row))).concat())
        }
        "/ok" => page(html("detail", &[])),
        "/broken" if request.earlier_requests < 4 => Reply::status(500),
        "/broken" => page(html("detail", &[])),
        "/pdf" => Reply::new(200, "application/pdf", "%PDF"),
        "/away" => Reply::redirect("http://off.localhost/"),
        _ => Reply::new(404, "text/html", html("missing", &[])),
    })
}

fn rows_plugin(field: &str) -> Value {
    let detail = json!({ "link": "a", "fields": { "title": { "css": "title", "default": "none" } } });
    json!({ "path": "builtin:select", "config": { "each": "li", "fields": { field: "a" }, "detail": detail } })
}

fn crawl_table() -> Value {
    json!({ "follow_links": false, "exclude": ["excluded"], "archive": true })
}

/// Returns the rows of a run in which the page `/broken` has recovered, or has not.
fn expected_rows(field: &str, has_recovered: bool) -> Vec<String> {
    let rows = ROWS.into_iter().filter(|&row| has_recovered || row != "broken");
    sorted_json(
        rows.map(|row| json!({ field: row, "title": if matches!(row, "ok" | "broken") { "detail" } else { "none" } })),
    )
}

/// Checks that a crawl, a retry of its failures and a replay each leave every row in the output once.
fn assert_keeps_every_row(state: &str) {
    let site = listing();
    let config = |field| json!({ "state": state, "crawl": crawl_table(), "plugin": [rows_plugin(field)] });
    let workspace = Workspace::new(&site.url("/"), config("name"));

    // A row whose page may come back is left for a retry, so that it spoils no earlier run's values.
    workspace.run();
    assert_eq!(sorted_fields(&workspace), expected_rows("name", false));

    workspace.run_command("run job.toml --retry-failed", 0);
    assert_eq!(sorted_fields(&workspace), expected_rows("name", true));

    // The rows that the replay keeps are those that today's config reads.
    workspace.configure(&site.url("/"), config("renamed"));
    workspace.run_command("replay job.toml", 0);
    assert_eq!(sorted_fields(&workspace), expected_rows("renamed", true));
}

#[test]
fn select_keeps_each_row_once_however_its_page_is_lost() {
    assert_keeps_every_row("state");
}

#[test]
fn select_keeps_each_row_once_with_state_in_postgres() {
    let Some(server) = Postgres::new() else { return };
    assert_keeps_every_row(&server.url());
}

#[test]
fn failed_is_told_the_cause_and_is_not_told_of_a_page_that_the_plugin_has_read() {
    let site = listing();
    let plugins = json!([rows_plugin("name"), { "path": "hook.js", "statuses": [404], "match": "/(gone|b|pdf|excluded|away)|off" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl_table(), "plugin": plugins }));
    workspace.write(
        "hook.js",
        "function extract() {}
         export function failed({ error, status, context }, out) {
           out.emit('lost', { all: [context.record.name, error, status] })
         }",
    );

    workspace.run();

    let reports = workspace.records().into_iter().filter(|record| record["_kind"] == "lost");
    let expected = [
        json!(["away", "redirect", 302]),
        json!(["barred", "robots", null]),
        json!(["broken", "http", 500]),
        json!(["pdf", "unread_type", 200]),
        json!(["excluded", "exclude", null]),
        json!(["off", "off_site", null]),
    ];
    assert_eq!(sorted_json(reports.map(|record| record["all"].clone())), sorted_json(expected));
}

#[test]
fn what_failed_gives_is_followed_and_transformed() {
    let site = Site::from_pages(&[("/", &["/old/a"]), ("/old/b", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "a.js" }, { "path": "b.js" }] }));
    workspace.write("a.js", "export function failed(_, out) { out.follow('b'); out.emit('lost', {}) }");
    workspace.write("b.js", "export const transform = (record) => ({ path: new URL(record._url).pathname })");

    workspace.run();

    assert_eq!(site.fetched(), ["/", "/old/a", "/old/b"]);
    assert_eq!(sorted_fields(&workspace), [r#"{"path":"/old/a"}"#]);
}

#[test]
fn a_queued_request_that_an_edited_config_leaves_out_is_reported() {
    let site = listing();
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl_table(), "plugin": [rows_plugin("name")] }));
    let mut process = workspace.start_with_setup("", "run job.toml --set rate.per_host=0.5 --set rate.burst=2");
    wait_until("the listing is committed", || {
        let exported = workspace.start_with_setup("", "export job.toml").wait().stdout;
        !json_lines(&exported).is_empty() || process.has_ended()
    });
    process.kill();
    process.wait();

    workspace.run_command("run job.toml --set crawl.exclude=['excluded','away']", 0);

    assert_eq!(sorted_fields(&workspace), expected_rows("name", false));
    assert!(!site.fetched().contains(&"/away".to_owned()));
}

#[test]
fn each_distinct_request_is_reported_once_in_a_crawl_and_in_its_replay() {
    let site = Site::new(
        |request| if request.path == "/away" { Reply::redirect("http://off.localhost/") } else { page("<p>") },
    );
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl_table(), "plugin": [{ "path": "s.js" }] }));
    workspace.write(
        "s.js",
        "function extract(_, out) {
           for (const url of ['/away', '/excluded']) {
             for (const context of [null, 1, 1]) out.follow(url, { context, method: 'PUT' })
           }
         }
         export function failed({ error, context }, out) { out.emit('lost', { error, context }) }",
    );
    let expected = ["redirect", "exclude"]
        .map(|error| [json!({ "error": error, "context": null }), json!({ "error": error, "context": 1 })]);

    for command in ["run job.toml", "replay job.toml"] {
        workspace.run_command(command, 0);
        assert_eq!(sorted_fields(&workspace), sorted_json(expected.concat()), "{command}");
    }
}

#[test]
fn a_failed_hook_that_throws_does_not_suspend_a_healthy_host() {
    let site = Site::from_pages(&[("/", &["/x", "/y", "/a"]), ("/a", &["/b"]), ("/b", &[])]);
    let workspace = hooked(&site.url("/"), "export function failed() { throw 'no' }");

    workspace.run_command("run job.toml --set plugin.1.max_failures=1", 0);

    assert_eq!(workspace.titles(), ["/", "/a", "/b"]);
}
