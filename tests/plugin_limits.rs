//! Tests each limit on plugins from both sides: a plugin that stays just inside it works, and one just past it fails
//! with a message that names the limit.

use std::fs::OpenOptions;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Reply, Site, Workspace, assert_contains_all, html, wait_until};

/// A plugin in WebAssembly text, which reaches a limit far sooner than a script can. It runs `STEPS`, and then emits an
/// empty record. A step is a call of one of its functions, each of which repeats one action `$count` times.
const MODULE: &str = r#"(module
  (import "scrape:plugin/host@1.0.0" "[method]page.select" (func $select (param i32 i32 i32 i32)))
  (import "scrape:plugin/host@1.0.0" "[method]output.emit" (func $emit (param i32 i32 i32 i32 i32)))
  (import "scrape:plugin/host@1.0.0" "[method]output.follow" (func $follow (param i32 i32)))
  (import "scrape:plugin/host@1.0.0" "[constructor]request" (func $request (param i32 i32) (result i32)))
  (import "scrape:plugin/host@1.0.0" "[method]page.root" (func $root (param i32) (result i32)))
  SLEEP_IMPORT
  ;; 16 MB. The upper 14 are for what the engine returns.
  (memory (export "memory") 256)
  (global $free (mut i32) (i32.const 0x200000))
  (data (i32.const 16) "td/{}")
  ;; A subscription to the monotonic clock, for 100 ms.
  (data (i32.const 80) "\01\00\00\00\00\00\00\00\00\e1\f5\05")
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $free)
    (global.set $free (i32.add (global.get $free) (i32.and (i32.add (local.get $size) (i32.const 15)) (i32.const -16)))))

  (func $hold_cells (param $page i32) (param $count i32)
    (loop (call $select (local.get $page) (i32.const 16) (i32.const 2) (i32.const 32)) REPEAT))
  (func $make_requests (param $out i32) (param $count i32)
    (loop (call $follow (local.get $out) (call $request (i32.const 18) (i32.const 1))) REPEAT))
  ;; Each record is an empty object, padded to 1,023 KB. That leaves room for the fields that the engine adds.
  (func $emit_megabytes (param $out i32) (param $count i32)
    (memory.fill (i32.const 1024) (i32.const 32) (i32.const 0xffc00))
    (memory.copy (i32.const 1024) (i32.const 19) (i32.const 2))
    (loop (call $emit (local.get $out) (i32.const 16) (i32.const 2) (i32.const 1024) (i32.const 0xffc00)) REPEAT))
  (func $take_naps (param $count i32)
    (loop SLEEP REPEAT))

  (func (export "scrape:plugin/extractor@1.0.0#extract") (param $page i32) (param $out i32) (result i32)
    STEPS
    (call $emit (local.get $out) (i32.const 16) (i32.const 2) (i32.const 19) (i32.const 2))
    (i32.const 0)))"#;

/// Assembles [`MODULE`]. Only a module that sleeps imports WASI, since that takes longer to compile.
fn module(steps: &str) -> Vec<u8> {
    let mut text = MODULE.replace("STEPS", steps);
    if steps.contains("$take_naps") {
        let import =
            r#"(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))"#;
        let sleep = "(drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 192)))";
        text = text.replace("SLEEP_IMPORT", import).replace("SLEEP", sleep);
    }
    let repeat = "(br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))";
    wat::parse_str(text.replace("SLEEP_IMPORT", "").replace("SLEEP", "").replace("REPEAT", repeat)).unwrap()
}

/// Returns a script that runs `statements`, and then emits an empty record.
fn script(statements: &str) -> String {
    format!("function extract(page, out) {{ {statements}; out.emit('x', {{}}) }}")
}

/// Starts a site whose every page is a table of 100,000 cells, with 10 characters in each.
fn table_site() -> Site {
    Site::new(|_| format!("<table>{}", "<td>0123456789".repeat(100_000)).into())
}

/// Runs two versions of each plugin on one page of [`table_site`]. The first must give a record, and the second must
/// fail with the given reason. Each case also has the keys to add to both `[[plugin]]` tables.
fn assert_limits(extension: &str, cases: Vec<(Vec<u8>, Vec<u8>, Value, &str)>) {
    let site = table_site();
    let workspace = Workspace::empty();
    let mut tables = Vec::new();
    for (index, (inside, past, keys, _)) in cases.iter().enumerate() {
        for (name, code) in [("inside", inside), ("past", past)] {
            let path = format!("{name}{index}.{extension}");
            workspace.write(&path, code);
            let mut table = json!({ "path": path, "timeout": "1h" });
            table.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
            tables.push(table);
        }
    }
    workspace.configure(&site.url("/"), json!({ "plugin": tables }));

    let stderr = workspace.run().stderr;

    let output = workspace.read("out.jsonl");
    for (index, (.., reason)) in cases.iter().enumerate() {
        assert!(output.contains(&format!("\"inside{index}\"")), "{reason}: {stderr}");
        assert_contains_all(&stderr, &[&format!("plugin `past{index}` failed: {reason}")]);
    }
}

#[test]
fn a_compiled_plugin_may_use_all_of_each_limit_and_no_more() {
    let cells = "(call $hold_cells (local.get $page) (i32.const 20))";
    let requests = |count| module(&format!("(call $make_requests (local.get $out) (i32.const {count}))"));
    let megabytes = |count| module(&format!("(call $emit_megabytes (local.get $out) (i32.const {count}))"));
    let naps = |count| module(&format!("(call $take_naps (i32.const {count}))"));
    // The module starts with 256 pages of 64 KB.
    let pages = |count: u32| module(&format!("(drop (memory.grow (i32.const {})))", count - 256));

    assert_limits(
        "wasm",
        vec![
            (
                module(cells),
                module(&format!("{cells} (drop (call $root (local.get $page)))")),
                json!({}),
                "it held more than the limit of 2,000,000 elements",
            ),
            (requests(100_000), requests(100_001), json!({}), "it made more than the limit of 100,000 requests"),
            (megabytes(64), megabytes(65), json!({}), "its records and requests for one page passed the limit of 64MB"),
            (pages(2047), pages(2049), json!({}), "it needed more than its `memory` of 128MB"),
            (naps(4), naps(5), json!({ "timeout": "500ms" }), "it ran past its `timeout` of 500ms"),
        ],
    );
}

#[test]
fn a_script_may_use_all_of_each_limit_and_no_more() {
    // The page has 1,000,000 bytes of text, and 256 MB is 268,435,456 bytes.
    let copies = |count| script(&format!("page.xpath('boolean(concat({}))')", vec!["."; count].join(","))).into_bytes();
    let headers = |count| {
        let entries = format!("Array.from({{ length: {count} }}, (_, index) => ['x-' + index, 1])");
        script(&format!("out.follow('/', {{ headers: Object.fromEntries({entries}) }})")).into_bytes()
    };
    let kind = |bytes| script(&format!("out.emit('k'.repeat({bytes}), {{}})")).into_bytes();

    assert_limits(
        "js",
        vec![
            (copies(268), copies(269), json!({}), "its XPath expression passed the limit of 256MB"),
            (headers(100), headers(101), json!({}), "it set more than the limit of 100 headers"),
            (kind(200), kind(201), json!({}), "it emitted a record whose kind is empty or longer than 200 bytes"),
            (
                script("page.xpath('count(//td[1])')").into_bytes(),
                script("page.xpath('count(//td[count(//td) = 1])')").into_bytes(),
                json!({ "timeout": "1s" }),
                "it ran past its `timeout` of 1s",
            ),
        ],
    );
}

#[test]
fn a_script_selects_100_000_cells() {
    let site = table_site();
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "s.js", "timeout": "1h" }] }));
    workspace.write("s.js", "function extract(page, out) { out.emit('x', { cells: page.select('td').length }) }");

    workspace.run();

    assert_eq!(workspace.records()[0]["cells"], 100_000);
}

#[test]
fn time_in_which_the_engine_cannot_run_does_not_count_against_the_timeout() {
    // Each script is busy for longer than its timeout, by the clock. The second is nearly always inside a search.
    let site = table_site();
    let mut stopped = Vec::new();
    for work in ["", "page.xpath('count(//td[position() < 3][count(//td) = 1])')"] {
        let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "s.js", "timeout": "2s" }] }));
        let busy_loop = format!("do {{ {work} }} while (Date.now() < start + 2500)");
        workspace
            .write("s.js", script(&format!("page.root; const start = Date.now(); console.log('busy'); {busy_loop}")));
        let mut process = workspace.start();
        process.wait_for_stderr("busy", 1);
        process.signal(Signal::STOP);
        stopped.push((workspace, process));
    }

    let stopped_at = Instant::now();
    wait_until("the timeout has passed by the clock", || stopped_at.elapsed() > Duration::from_secs(3));

    for (workspace, process) in stopped {
        process.signal(Signal::CONT);
        let stderr = process.expect(0).stderr;
        assert_eq!(workspace.records().len(), 1, "{stderr}");
    }
}

#[test]
fn a_plugin_may_log_1000_lines_of_2000_characters() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "a.js" }, { "path": "b.js" }] }));
    workspace.write("a.js", script("const line = 'å'.repeat(2000); for (let n = 0; n < 1000; n++) console.log(line)"));
    workspace.write("b.js", script("const line = 'ß'.repeat(2001); for (let n = 0; n < 1002; n++) console.log(line)"));

    let stderr = workspace.run_command("run job.toml --set plugin.0.timeout=1h --set plugin.1.timeout=1h", 0).stderr;

    assert_eq!(stderr.matches(&format!(" {}\n", "å".repeat(2000))).count(), 1000);
    assert_eq!(stderr.matches(&format!(" {}…\n", "ß".repeat(2000))).count(), 1000);
    assert_eq!(stderr.matches("has logged 1000 lines").count(), 1);
    assert!(stderr.contains("plugin `b` has logged 1000 lines"));
}

#[test]
fn a_plugins_file_may_be_as_large_as_its_limit() {
    // The script ends in a comment, and the module in a custom section. Zeros fill both up to the limit.
    let mut wasm = module("");
    let section_bytes = (256 << 20) - wasm.len() - 5;
    wasm.push(0);
    wasm.extend([0, 7, 14].map(|shift| (section_bytes >> shift) as u8 | 0x80));
    wasm.push((section_bytes >> 21) as u8);
    let js = format!("{} //{}", script(""), "x".repeat(4 << 20)).into_bytes();

    for (path, start, limit, message) in
        [("s.js", js, 4 << 20, "limit of 4MB"), ("p.wasm", wasm, 256 << 20, "of 256MB")]
    {
        let workspace =
            Workspace::new("http://demo.localhost/", json!({ "plugin": [{ "path": path, "timeout": "1h" }] }));
        workspace.write(path, start);
        let file = OpenOptions::new().write(true).open(workspace.path(path)).unwrap();

        file.set_len(limit).unwrap();
        workspace.run_command("check job.toml", 0);

        file.set_len(limit + 1).unwrap();
        assert_contains_all(&workspace.run_command("check job.toml", 2).stderr, &[message]);
    }
}

#[test]
fn a_host_is_suspended_by_the_twentieth_failure_in_a_row() {
    // The site is a chain, on which the plugin fails from page 1 to 19, and from page 21 on.
    let site = Site::new(|request| match request.path[1..].parse::<u32>() {
        Ok(number) if number < 60 => html(&number.to_string(), &[&format!("/{}", number + 1)]).into(),
        _ => Reply::status(404),
    });
    let workspace = Workspace::new(&site.url("/0"), json!({ "plugin": [{ "path": "s.js" }] }));
    workspace.write("s.js", script("if (!['0', '20'].includes(page.textOf('title'))) throw 'no'"));

    workspace.run();

    assert_eq!(workspace.records().len(), 2);
    assert_contains_all(workspace.page(&site.url("/40"))["detail"].as_str().unwrap(), &["failed: no"]);
    assert_contains_all(workspace.page(&site.url("/41"))["detail"].as_str().unwrap(), &["20 pages"]);
}
