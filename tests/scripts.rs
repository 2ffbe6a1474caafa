//! Tests plain `.js` plugins, which need no toolchain.

mod forms;

use serde_json::{Value, json};

use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all, json_lines, plugin_fields};

/// The saved page that the scripts read.
const PAGE: &str = "<title>Tea</title><base href=/shop/><ul><li class=a>one<li><a href='2?x=1'>two <b>2</b></a></ul>";

/// The command that runs the script on the saved page, without any request.
const TRY_SCRIPT: &str = "try s.js page.html --url https://a.example/";

/// Returns a workspace that holds the two files that [`TRY_SCRIPT`] needs.
fn workspace_with_script(script: impl AsRef<[u8]>) -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("s.js", script);
    workspace.write("page.html", PAGE);
    workspace
}

/// Runs the statements in `setup` inside a script's `extract`, and then checks that each JavaScript expression gives
/// the value that it is paired with. The expressions are evaluated in order, so one may prepare for the next.
#[track_caller]
fn assert_evaluates(setup: &str, cases: &[(&str, Value)]) {
    let expressions: Vec<&str> = cases.iter().map(|(expression, _)| *expression).collect();
    let list = expressions.join(", ");
    let script = format!("function extract(page, out) {{ {setup}; out.emit('x', {{ values: [{list}] }}) }}");

    let records = json_lines(&workspace_with_script(script).run_command(TRY_SCRIPT, 0).stdout);

    let values = records[0]["values"].as_array().unwrap();
    assert_eq!(values.len(), cases.len());
    for (value, (expression, expected)) in values.iter().zip(cases) {
        assert_eq!(value, expected, "{expression}");
    }
}

#[test]
fn a_script_reads_the_page_and_its_elements() {
    assert_evaluates(
        "const link = page.selectFirst('a')",
        &[
            ("page.url", json!("https://a.example/")),
            ("page.status", json!(200)),
            ("page.header('Content-Type')", json!("text/html")),
            ("page.header('no')", json!(null)),
            ("page.context", json!(null)),
            ("page.body.length", json!(PAGE.len())),
            ("page.textOf('title')", json!("Tea")),
            ("page.selectFirst('table')", json!(null)),
            ("page.resolve(link.attr('href'))", json!("https://a.example/shop/2?x=1")),
            ("link.attr('no')", json!(null)),
            ("link.text", json!("two 2")),
            ("link.html", json!("<a href=\"2?x=1\">two <b>2</b></a>")),
            ("link.parent.previousSibling.attributes", json!({ "class": "a" })),
            ("link.childNodes.map(String)", json!(["two ", "2"])),
            ("link.matches('li > a')", json!(true)),
            ("link.equals(page.select('a')[0])", json!(true)),
            // An element is emitted as its text.
            ("page.select('li')", json!(["one", "two 2"])),
            ("link.xpath('../preceding::*[1] | @href')", json!(["one", "2?x=1"])),
            // A lone surrogate is not valid in UTF-8, so it is replaced.
            ("'\\ud800é😀'", json!("\u{fffd}é😀")),
        ],
    );
}

#[test]
fn urls_behave_as_in_a_browser() {
    let origin = "http://xn--bcher-kva.example";
    let with_page = format!("{origin}/a/b?q=1+2&page=a+b%26%C3%A9#top");
    let with_new_path = format!("{origin}/x%20y#top");

    assert_evaluates(
        "const url = new URL('../b?q=1+2#top', 'HTTP://Bücher.example:80/a/c/')",
        &[
            ("url.origin", json!(origin)),
            ("url.pathname", json!("/a/b")),
            ("url.searchParams.get('q')", json!("1 2")),
            ("url.hash", json!("#top")),
            ("(url.searchParams.set('page', 'a b&é'), url.href)", json!(with_page)),
            ("(url.pathname = '/x y', url.search = '', String(url))", json!(with_new_path)),
            ("URL.canParse('nope')", json!(false)),
            ("[...new URLSearchParams({ a: 1, b: '+' })]", json!([["a", "1"], ["b", "+"]])),
            ("String(new URLSearchParams('?a=%2B+%zz'))", json!("a=%2B+%25zz")),
        ],
    );
}

#[test]
fn a_scripts_mistakes_are_reported_with_its_own_line_numbers() {
    for (body, exit_code, message_parts) in [
        ("page.select('h9')[0].text", 1, &["TypeError", "s.js:3:"][..]),
        ("throw new Error('no price')", 1, &["plugin `s` failed", "no price", "s.js:3:"]),
        ("page.root.textContent", 1, &["no .textContent here; write .text", "s.js:3:"]),
        ("return [{ a: 1 }]", 0, &["returns is ignored"]),
        ("page.select('[[')", 1, &["`[[`", "s.js:3:"]),
        ("out.emit({ a: 1 })", 1, &["a kind and an object", "s.js:3:"]),
        ("out.follow('/x', { contxt: 1 })", 1, &["no option `contxt`", "s.js:3:"]),
        ("new URL('nope')", 1, &["nope", "s.js:3:"]),
        ("let = = 1", 2, &["SyntaxError", "s.js:3:"]),
        ("for (;;);", 1, &["`timeout` of 2s"]),
        ("extract(page, out)", 1, &["stack"]),
        ("for (const all = [];;) all.push(new Uint8Array(1 << 24))", 1, &["`memory` of 128MB"]),
    ] {
        // The body is on line 3. Neither the non-ASCII letter nor the CRLF line endings may upset the count.
        let workspace = workspace_with_script(format!("// Über\r\nfunction extract(page, out) {{\r\n  {body}\r\n}}"));

        let finished = workspace.run_command(TRY_SCRIPT, exit_code);

        assert_contains_all(&finished.stderr, message_parts);
        assert_eq!(finished.stdout, "");
    }

    // These scripts are refused when they are loaded.
    for (script, cause) in [
        ("function parse() {}", "no function named `extract`"),
        ("async function extract() {}", "not async"),
        ("import fs from 'fs'\nfunction extract() {}", "only files beside it"),
        ("require('fs')\nfunction extract() {}", "write: import"),
    ] {
        assert_contains_all(&workspace_with_script(script).run_command(TRY_SCRIPT, 2).stderr, &[cause]);
    }
}

#[test]
fn a_script_may_be_saved_and_exported_in_any_usual_way() {
    let function = "function extract(page, out) { console.log('saw', { é: 1 }); out.emit('x', { a: 'é' }) }";
    let utf_16: Vec<u8> = format!("\u{feff}{function}").encode_utf16().flat_map(u16::to_le_bytes).collect();

    for script in [
        format!("\u{feff}{function} // the end").into_bytes(),
        format!("#!/usr/bin/env node\n'use strict';\nexport {function}").into_bytes(),
        format!("export default {function}").into_bytes(),
        format!("{function}\nexport {{ extract }};").into_bytes(),
        format!("module.exports = {{ extract: {function} }}").into_bytes(),
        utf_16,
    ] {
        let finished = workspace_with_script(script).run_command(TRY_SCRIPT, 0);

        assert_eq!(plugin_fields(&json_lines(&finished.stdout)[0]), json!({ "a": "é" }));
        assert_contains_all(&finished.stderr, &["plugin `s`: saw {\"é\":1}"]);
    }
}

#[test]
fn a_script_checks_its_config_before_any_request() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace =
        Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "s.js", "config": { "rate": "high" } }] }));
    workspace.write(
        "s.js",
        "const check = ({ rate }) =>
           typeof rate === 'number' ? [] : [{ path: ['rate'], message: 'no number', help: 'try 2' }]
         const extract = (page, out, config) => out.emit('x', config)",
    );

    let stderr = workspace.run_command("run job.toml", 2).stderr;
    assert_contains_all(&stderr, &["job.toml:4", "no number", "try 2"]);
    assert_eq!(site.request_count(), 0);

    workspace.run_command("run job.toml --set plugin.0.config.rate=2", 0);
    assert_eq!(workspace.records()[0]["rate"], 2);
}

/// Serves the items 0 to 4, one for each request. A request's JSON body gives the cursor as `after`. The series ends
/// early if such a request does not declare its body to be JSON.
fn paged_api(request: &ReceivedRequest) -> Reply {
    let cursor = match serde_json::from_str::<Value>(&request.body) {
        Ok(query) => query["after"].as_u64().unwrap(),
        Err(_) => 0,
    };
    let is_valid_request = cursor == 0 || request.header("content-type") == Some("application/json");
    let next = if cursor < 4 && is_valid_request { Some(cursor + 1) } else { None };
    Reply::new(200, "application/json", json!({ "item": cursor, "next": next }).to_string())
}

#[test]
fn a_script_pages_through_a_graphql_api_and_keeps_nothing_between_pages() {
    let site = Site::new(paged_api);
    let workspace = Workspace::new(&site.url("/api"), json!({ "plugin": [{ "path": "s.js" }] }));
    workspace.write(
        "s.js",
        "let calls = 0
         function extract(page, out) {
           const { item, next } = page.json()
           out.emit('item', { item, calls: ++calls, from: page.context?.item ?? null })
           if (next) out.follow('', { body: { after: next }, context: { item } })
         }",
    );

    workspace.run();

    // The context reaches the next page, but the global `calls` starts again each time.
    let expected: Vec<Value> = (0..5_u64).map(|n| json!({ "item": n, "calls": 1, "from": n.checked_sub(1) })).collect();
    let fields: Vec<Value> = workspace.records().iter().map(plugin_fields).collect();
    assert_eq!(fields, expected);
}
