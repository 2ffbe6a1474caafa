//! Tests `transform`, and calling a built-in from a plugin.

use serde_json::json;

use super::{hooked, page, sorted_fields, sorted_json};
use crate::harness::{Reply, Site, Workspace, assert_contains_all, json_lines, select};

#[test]
fn transform_sees_only_the_plugins_above_it_and_cannot_change_the_engines_fields() {
    let site = Site::from_pages(&[("/", &[])]);
    let titles = select(json!({ "title": "title" }));
    let plugins = json!([titles, titles, { "path": "a.js" }, { "path": "b.js" }, titles]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": plugins }));
    workspace.write(
        "a.js",
        "let calls = 0
         export function extract(page, out) { out.emit('own', { title: 'own' }) }
         export function transform(r) { return { ...r, a: ++calls, _url: 'forged', _kind: 'forged', _more: 1 } }",
    );
    workspace.write("b.js", "export function transform(r) { r.b = r._plugin }");

    workspace.run();

    let records = workspace.records();
    let seen: Vec<_> = records.iter().map(|record| json!([record["_plugin"], record["a"], record["b"]])).collect();
    // `calls` goes on counting, since all of a page's records are in one call.
    let expected =
        json!([["select", 1, "select"], ["select-2", 2, "select-2"], ["a", null, "a"], ["select-3", null, null]]);
    assert_eq!(json!(seen), expected);
    let names: Vec<&String> = records[0].as_object().unwrap().keys().collect();
    assert_eq!(names, ["title", "a", "b", "_url", "_kind", "_plugin", "_plugin_hash", "_fetched_at"]);
    assert_eq!([&records[0]["_url"], &records[0]["_kind"]], [&json!(site.url("/")), &json!("record")]);
}

#[test]
fn a_transform_with_no_plugin_above_it_gets_a_warning() {
    let plugins = json!([{ "path": "hook.js" }, select(json!({ "title": "title" }))]);
    let workspace = Workspace::new("http://demo.localhost/", json!({ "plugin": plugins }));
    workspace.write("hook.js", "export function transform() {}");

    assert_contains_all(&workspace.run_command("check job.toml", 0).stderr, &["its `transform` gets no records"]);
}

#[test]
fn a_throw_costs_only_the_records_plugin_and_a_retry_repeats_nothing() {
    let site = Site::from_pages(&[("/", &[])]);
    let plugins = json!([select(json!({ "good": "title" })), select(json!({ "bad": "title" })), { "path": "hook.js" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": plugins }));
    workspace.write("hook.js", "export function transform(r) { if (r.bad) throw new Error('no'); return r }");

    workspace.run();
    assert_eq!(sorted_fields(&workspace), [r#"{"good":"/"}"#]);
    assert_eq!(workspace.page(&site.url("/"))["error"], "plugin");

    workspace.write("hook.js", "export const transform = (r) => r");
    workspace.run_command("run job.toml --retry-failed", 0);
    assert_eq!(sorted_fields(&workspace), [r#"{"bad":"/"}"#, r#"{"good":"/"}"#]);
}

#[test]
fn a_key_is_read_after_transform_and_long_integers_keep_their_digits() {
    let body = r#"[{"parent":9007199254740992,"id":9007199254740993,"sku":" a "},
        {"id":12345678901234567891,"sku":" b ","all":[9007199254740993,9007199254740992]}]"#;
    let site = Site::new(move |_| Reply::new(200, "application/json", body));
    let plugins =
        json!([{ "path": "builtin:json", "key": ["sku"], "config": { "each": "$[*]" } }, { "path": "hook.js" }]);
    let outputs = json!([{ "path": "out.jsonl" }, { "path": "out.db", "upsert": true }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": plugins, "output": outputs }));
    workspace.write("hook.js", "export default { transform: ({ parent, ...r }) => ({ ...r, sku: r.sku.trim() }) }");

    workspace.run();

    let digits = ["\"id\":9007199254740993", "12345678901234567891", "[9007199254740993,9007199254740992]"];
    assert_contains_all(&workspace.read("out.jsonl"), &digits);
    assert_eq!(workspace.sqlite("out.db", "SELECT _key FROM record ORDER BY 1"), [json!(["a"]), json!(["b"])]);
}

#[test]
fn a_replay_judges_and_transforms_with_todays_hooks() {
    let site = Site::from_pages(&[("/", &["/a", "/b"]), ("/a", &[]), ("/b", &[])]);
    let workspace = hooked(&site.url("/"), "export const judge = (page) => page.url.endsWith('/a') && 'reject'");
    workspace.run_command("run job.toml --set crawl.archive=true", 0);
    assert_eq!(workspace.titles(), ["/", "/b"]);

    workspace.write(
        "hook.js",
        "export const judge = (page) => page.url.endsWith('/b') && 'reject'
         export const transform = (r) => ({ title: r.title + '!' })",
    );
    workspace.run_command("replay job.toml", 0);

    assert_eq!(workspace.titles(), ["/!", "/a!"]);
    assert_eq!(workspace.page(&site.url("/b"))["error"], "rejected");
}

#[test]
fn a_called_built_in_gives_plain_records_and_its_mistakes_can_be_caught() {
    let site = Site::new(|_| page("<li>a<li>b<a class=next href=/next></a>"));
    let workspace =
        Workspace::new(&site.url("/"), json!({ "crawl": { "follow_links": false }, "plugin": [{ "path": "s.js" }] }));
    workspace.write(
        "s.js",
        "function extract(page, out) {
           const rules = { each: 'li', next: '.next', fields: { t: {} } }
           for (const record of page.extract('builtin:select', rules)) out.emit('x', record)
           const wrong = [{ fields: { t: '[[' } }, { feilds: {} }].map((config) => ['builtin:select', config])
           for (const [name, config] of [['builtin:prodcut'], ...wrong]) {
             try { page.extract(name, config) } catch (error) { console.warn(error.message) }
           }
         }",
    );

    let stderr = workspace.run().stderr;

    assert_eq!(sorted_fields(&workspace), sorted_json([json!({ "t": "a" }), json!({ "t": "b" })]));
    assert_contains_all(
        &stderr,
        &["did you mean \"builtin:product\"", "builtin:select cannot use this config", "`[[`", "`feilds`"],
    );
    assert_eq!(site.fetched(), ["/"]);
}

#[test]
fn a_called_built_in_uses_up_the_callers_time() {
    let workspace = Workspace::empty();
    workspace.write("s.js", "function extract(page) { for (;;) try { page.extract('builtin:seo') } catch {} }");

    let stderr = workspace.run_command("try s.js demo.localhost --set timeout=200ms", 1).stderr;

    assert_contains_all(&stderr, &["`timeout` of 200ms"]);
}

#[test]
fn a_relative_date_counts_from_the_time_of_the_page() {
    let workspace = Workspace::empty();
    workspace.write(
        "s.js",
        "function extract(_, out) {
           out.emit('x', { all: [parseDate('2 days ago'), parseDate('no'), parsePrice(null)] })
         }",
    );
    workspace.write("page.html", "");
    workspace.write("page.expected.json", r#"{ "fetched_at": "2024-03-01T12:00:00Z" }"#);

    let records = json_lines(&workspace.run_command("try s.js page.html", 0).stdout);

    assert_eq!(records[0]["all"], json!(["2024-02-28", null, null]));
}
