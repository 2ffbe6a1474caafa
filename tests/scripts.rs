//! Plain `.js` plugins, which need no toolchain.

use serde_json::{Value, json};

use crate::harness::{Reply, Site, Trial, assert_has, json_lines, own_fields};

const PAGE: &str = "<title>Tea</title><base href=/shop/><ul><li class=a>one<li><a href='2?x=1'>two <b>2</b></a></ul>";
const TRY: &str = "try s.js page.html --url https://a.example/";

fn with_script(script: impl AsRef<[u8]>) -> Trial {
    let trial = Trial::empty();
    trial.write("s.js", script);
    trial.write("page.html", PAGE);
    trial
}

fn value_of(expression: &str) -> Value {
    let trial = with_script(format!("function extract(page, out) {{ out.emit('x', {{ value: {expression} }}) }}"));
    json_lines(&trial.engine(TRY, 0).stdout)[0]["value"].clone()
}

#[test]
fn a_script_reads_the_page_and_its_elements() {
    let found = value_of(
        "(link => [page.url, page.status, page.header('Content-Type'), page.header('no'), page.context, page.body.length,
            page.textOf('title'), page.selectFirst('table'), page.resolve(link.attr('href')), link.attr('no'), link.text,
            link.html, link.parent.previousSibling.attributes, link.childNodes.map(String), link.matches('li > a'),
            link.equals(page.select('a')[0]), page.select('li'), link.xpath('../preceding::*[1] | @href'), '\\ud800é😀'])(page.selectFirst('a'))",
    );
    let wanted = json!([
        "https://a.example/", 200, "text/html", null, null, PAGE.len(), "Tea", null, "https://a.example/shop/2?x=1", null,
        "two 2", "<a href=\"2?x=1\">two <b>2</b></a>", { "class": "a" }, ["two ", "2"], true, true, ["one", "two 2"], ["one", "2?x=1"],
        "\u{fffd}é😀"
    ]);
    assert_eq!(found, wanted);
}

#[test]
fn urls_behave_as_in_a_browser() {
    let found = value_of(
        "(url => [url.origin, url.pathname, url.searchParams.get('q'), url.hash,
            (url.searchParams.set('page', 'a b&é'), url.href), (url.pathname = '/x y', url.search = '', String(url)),
            URL.canParse('nope'), [...new URLSearchParams({ a: 1, b: '+' })], String(new URLSearchParams('?a=%2B+%zz'))
        ])(new URL('../b?q=1+2#top', 'HTTP://Bücher.example:80/a/c/'))",
    );
    let origin = "http://xn--bcher-kva.example";
    let [with_page, moved] = ["/a/b?q=1+2&page=a+b%26%C3%A9#top", "/x%20y#top"].map(|rest| format!("{origin}{rest}"));
    let wanted =
        json!([origin, "/a/b", "1 2", "#top", with_page, moved, false, [["a", "1"], ["b", "+"]], "a=%2B+%25zz"]);
    assert_eq!(found, wanted);
}

#[test]
fn a_scripts_mistakes_are_given_with_its_own_line() {
    for (body, code, parts) in [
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
        let failed =
            with_script(format!("// Über\r\nfunction extract(page, out) {{\r\n  {body}\r\n}}")).engine(TRY, code);
        assert_has(&failed.stderr, parts);
        assert_eq!(failed.stdout, "");
    }
    for (script, cause) in [
        ("function parse() {}", "no function named `extract`"),
        ("async function extract() {}", "not async"),
        ("import fs from 'fs'\nfunction extract() {}", "A script is one file"),
    ] {
        assert_has(&with_script(script).engine(TRY, 2).stderr, &[cause]);
    }
}

#[test]
fn a_script_may_be_saved_and_exported_in_any_usual_way() {
    let function = "function extract(page, out) { console.log('saw', { é: 1 }); out.emit('x', { a: 'é' }) }";
    let utf_16 = "\u{feff}".encode_utf16().chain(function.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{function} // the end"),
        format!("#!/usr/bin/env node\n'use strict';\nexport {function}"),
        format!("export default {function}"),
        format!("{function}\nexport {{ extract }};"),
        format!("module.exports = {{ extract: {function} }}"),
    ];
    for script in texts.map(String::into_bytes).into_iter().chain([utf_16]) {
        let done = with_script(script).engine(TRY, 0);
        assert_eq!(own_fields(&json_lines(&done.stdout)[0]), json!({ "a": "é" }));
        assert_has(&done.stderr, &["plugin `s`: saw {\"é\":1}"]);
    }
}

#[test]
fn a_script_checks_its_config_before_any_request() {
    let site = Site::of(&[("/", &[])]);
    let trial = Trial::new(&site.url("/"), json!({ "plugin": [{ "path": "s.js", "config": { "rate": "high" } }] }));
    trial.write(
        "s.js",
        "const check = ({ rate }) => typeof rate === 'number' ? [] : [{ path: ['rate'], message: 'no number', help: 'try 2' }]
         const extract = (page, out, config) => out.emit('x', config)",
    );
    assert_has(&trial.engine("run job.toml", 2).stderr, &["job.toml:4", "no number", "try 2"]);
    assert_eq!(site.hit_count(), 0);
    trial.engine("run job.toml --set plugin.0.config.rate=2", 0);
    assert_eq!(trial.records()[0]["rate"], 2);
}

#[test]
fn a_script_pages_through_a_graphql_api_and_keeps_nothing_between_pages() {
    let site = Site::new(|hit| {
        let after = serde_json::from_str::<Value>(&hit.body).map_or(0, |query| query["after"].as_u64().unwrap());
        let is_proper = after == 0 || hit.header("content-type") == Some("application/json");
        let body = json!({ "item": after, "next": (after < 4 && is_proper).then_some(after + 1) });
        Reply::new(200, "application/json", body.to_string())
    });
    let trial = Trial::new(&site.url("/api"), json!({ "plugin": [{ "path": "s.js" }] }));
    trial.write(
        "s.js",
        "let calls = 0
         function extract(page, out) {
           const { item, next } = page.json()
           out.emit('item', { item, calls: ++calls, from: page.context?.item ?? null })
           if (next) out.follow('', { body: { after: next }, context: { item } })
         }",
    );
    trial.run();
    let wanted: Vec<Value> = (0..5_u64).map(|n| json!({ "item": n, "calls": 1, "from": n.checked_sub(1) })).collect();
    assert_eq!(trial.records().iter().map(own_fields).collect::<Vec<_>>(), wanted);
}
