//! Tests the hooks with which a plugin steers the crawl.

mod authoring;
mod failures;
mod records;
mod requests;
mod swaps;

use serde_json::{Value, json};

use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, plugin_fields, select};

/// Returns a workspace that crawls `seed` with `builtin:select` for the titles, and with `script` below it.
fn hooked(seed: &str, script: &str) -> Workspace {
    let workspace = Workspace::new(seed, json!({ "plugin": titles_and_hook() }));
    workspace.write("hook.js", script);
    workspace
}

fn titles_and_hook() -> Value {
    json!([select(json!({ "title": "title" })), { "path": "hook.js" }])
}

fn page(body: impl Into<Vec<u8>>) -> Reply {
    Reply::new(200, "text/html; charset=utf-8", body)
}

/// Returns the plugins' own fields of each record in the output, as sorted JSON.
fn sorted_fields(workspace: &Workspace) -> Vec<String> {
    sorted_json(workspace.records().iter().map(plugin_fields))
}

fn sorted_json(values: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut texts = Vec::new();
    for mut value in values {
        value.sort_all_objects();
        texts.push(value.to_string());
    }
    texts.sort();
    texts
}

/// A title that has a number, a price and a date, and characters that JSON escapes.
const TITLE_WITH_VALUES: &str = r#""é\😀" 1.234,5 for $9.50 on 03/04/2026"#;

fn site_for_every_hook(request: &ReceivedRequest) -> Reply {
    match request.path.as_str() {
        "/" => page(
            html("home", &["/busy", "/soft", "/drop", "/twice", "/throw", "/values"])
                + "<a href=/sold><b>Sold</b> out</a><a href=/old rel=old>Old</a>",
        ),
        "/busy" if request.earlier_requests == 0 => page(html("wait", &["/never"])),
        "/soft" => page(html("soft 404", &["/never"])),
        "/values" => page(html(TITLE_WITH_VALUES, &[])),
        "/lost" | "/robots.txt" => Reply::status(404),
        path => page(html(&path[1..], &[])),
    }
}

/// Crawls with a build of one of the plugins in `tests/every-hook`, and checks what each hook has done.
pub fn assert_every_hook_works(workspace: &Workspace, plugin: &str) {
    let site = Site::new(site_for_every_hook);
    let table = json!({ "path": plugin, "timeout": "1m", "config": { "url": site.url("/") } });
    let plugins = json!([select(json!({ "title": "title" })), table]);
    workspace.configure("", json!({ "crawl": { "allowed_domains": [site.host] }, "plugin": plugins }));

    workspace.run();

    assert_eq!(
        site.fetched(),
        ["/", "/busy", "/busy", "/drop", "/lost", "/new-1", "/soft", "/throw", "/twice", "/values"]
    );
    let mut expected = Vec::from(["home", "busy", "new-1", "twice", "twice"].map(|title| json!({ "title": title })));
    expected.extend([
        json!({ "title": "read", "was": TITLE_WITH_VALUES, "price": 9.5, "number": 1234.5, "date": "2026-03-04" }),
        json!({ "heading": "home" }),
        json!({ "error": "http", "status": 404, "context": { "rank": 7 } }),
        json!({ "error": "rejected", "status": 200, "context": null }),
    ]);
    assert_eq!(sorted_fields(workspace), sorted_json(expected));
    let detail = workspace.page(&site.url("/throw"))["detail"].to_string();
    assert_contains_all(&detail, &["failed in `transform`", "thrown on purpose"]);

    let requests = site.requests();
    let first = requests.iter().find(|request| request.path == "/").unwrap();
    let digest = |options: &str, text: &str, encoding: &str| {
        let script = format!("printf %s '{text}' | openssl dgst -sha256 {options} -binary | {encoding}");
        workspace.shell(&script).split_whitespace().collect::<String>()
    };
    assert_eq!(first.header("x-seen").unwrap(), format!("POST own {} 20", digest("", "é", "base64")));
    assert_eq!(first.header("x-signed").unwrap(), digest("-hmac Jefe", &site.url("/"), "od -An -v -tx1"));
}

#[test]
fn a_script_has_every_hook() {
    let workspace = Workspace::empty();
    workspace.write("every.js", include_str!("../every-hook/plugin.js"));

    assert_every_hook_works(&workspace, "every.js");
}

#[test]
fn a_function_that_a_script_does_not_export_is_no_hook() {
    let site = Site::from_pages(&[("/", &["/a"]), ("/a", &[])]);
    let functions = "function judge() { return 'reject' }\nconst transform = () => null, filterLink = () => false\n";
    for ending in ["export function extract() {}", "module.exports = { extract() {}, judge, transform, filterLink }"] {
        let workspace = hooked(&site.url("/"), &format!("{functions}// export function judge\n{ending}"));

        workspace.run();

        assert_eq!(workspace.titles(), ["/", "/a"]);
    }
}

#[test]
fn a_plugin_in_a_folder_is_shown_by_the_folders_name() {
    let site = Site::from_pages(&[("/", &["/a"]), ("/a", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "cards/plugin.js" }] }));
    workspace.shell("mkdir cards");
    workspace.write("cards/plugin.js", "function extract(page, out) { if (page.depth) throw 'no'; out.emit('x', {}) }");

    assert_contains_all(&workspace.run().stderr, &["plugin `cards` failed", "1  plugin cards"]);

    assert_contains_all(&workspace.run_command("status job.toml", 0).stdout, &["1  plugin cards"]);
    assert_eq!(workspace.records()[0]["_plugin"], "plugin");
}
