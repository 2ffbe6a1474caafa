//! Tests of the commands `init`, `check`, `status` and `export`, and of what `run` prints.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Gate, Site, Workspace, assert_contains_all, html, json_lines, numbered_tree, select, wait_until};

#[test]
fn init_writes_a_config_that_runs_and_never_overwrites_one() {
    // `init` must escape this path, because a backslash and `${c}` have a meaning in a config.
    let path = "/a?b=\\${c}";
    let site = Site::from_pages(&[(path, &[])]);
    let workspace = Workspace::empty();
    let init = format!("init {}", site.url(path));
    let name = format!("site{}-localhost", site.port);

    assert_contains_all(&workspace.run_command(&init, 0).stderr, &[&format!("engine run {name}.toml")]);
    assert_contains_all(&workspace.run_command(&format!("check {name}.toml"), 0).stderr, &["is valid"]);
    assert_eq!(site.request_count(), 0);

    workspace.run_command(&format!("run {name}.toml"), 0);
    let records = json_lines(&workspace.read(&format!("{name}.jsonl")));
    assert_eq!(records[0]["title"], path);

    assert_contains_all(&workspace.run_command(&init, 2).stderr, &["already exists"]);
    assert_contains_all(&workspace.run_command("init ftp://a.example/", 2).stderr, &["only http and https"]);
}

#[test]
fn a_record_has_its_fields_in_order_and_then_says_where_it_came_from() {
    let site = Site::from_pages(&[("/", &[])]);
    let config_with_kind = |kind: &str| {
        let plugin_config = json!({ "kind": kind, "fields": { "z": "title", "a": "p" } });
        json!({ "plugin": [{ "name": "mine", "path": "builtin:select", "config": plugin_config }] })
    };
    let workspace = Workspace::new(&site.url("/"), config_with_kind("thing"));

    workspace.run();

    let record = workspace.records().remove(0);
    let names: Vec<_> = record.as_object().unwrap().keys().collect();
    assert_eq!(names, ["z", "a", "_url", "_kind", "_plugin", "_plugin_hash", "_fetched_at"]);
    assert_eq!(record["_url"], site.url("/"));
    assert_eq!(record["_kind"], "thing");
    assert_eq!(record["_plugin"], "mine");
    humantime::parse_rfc3339(record["_fetched_at"].as_str().unwrap()).unwrap();

    // The plugin's hash stays the same from run to run, until its config changes.
    workspace.run();
    assert_eq!(workspace.records()[0]["_plugin_hash"], record["_plugin_hash"]);
    workspace.configure(&site.url("/"), config_with_kind("other"));
    workspace.run();
    assert_ne!(workspace.records()[0]["_plugin_hash"], record["_plugin_hash"]);
}

#[test]
fn outputs_and_export_can_be_limited_to_one_kind() {
    let site = Site::from_pages(&[("/", &[])]);
    let first_plugin = select(json!({ "title": "title" }));
    let mut second_plugin = select(json!({ "name": "title" }));
    second_plugin["config"]["kind"] = "other".into();
    let outputs = json!([
        { "path": "deep/out.jsonl", "kind": "record" },
        { "path": "-", "kind": "other" },
        { "path": "none.jsonl", "kind": "x" },
    ]);
    let workspace =
        Workspace::new(&site.url("/"), json!({ "plugin": [first_plugin, second_plugin], "output": outputs }));

    let finished = workspace.run();

    assert_contains_all(&finished.stderr, &["none.jsonl got nothing: no record is of kind x, only of other, record"]);
    let other_records = finished.stdout;
    assert_eq!(json_lines(&other_records)[0]["_plugin"], "select-2");
    assert_eq!(workspace.run_command("export job.toml --kind other", 0).stdout, other_records);
    assert_eq!(workspace.run_command("export job.toml", 0).stdout, workspace.read("deep/out.jsonl") + &other_records);
    assert_eq!(workspace.read("none.jsonl"), "");

    // An export to a file of the user's keeps that file under another name.
    workspace.write("copy.jsonl", "mine");
    workspace.run_command("export job.toml --kind other --to copy.jsonl", 0);
    assert_eq!(workspace.read("copy.jsonl"), other_records);
    assert_eq!(workspace.read("copy.jsonl.kept"), "mine");

    assert_contains_all(&workspace.run_command("export job.toml --run 7", 1).stderr, &["no run 7", "last is run 1"]);
    assert_contains_all(&workspace.run_command("export job.toml --to x.doc", 2).stderr, &["x.doc", ".jsonl"]);
}

#[test]
fn records_go_to_stdout_by_default_and_quiet_prints_nothing_else() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "output": [] }));

    let finished = workspace.run_command("run job.toml --quiet", 0);

    assert_eq!(json_lines(&finished.stdout).len(), 1);
    assert_eq!(finished.stderr, "");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    // The output is larger than a pipe's buffer, so the engine is still writing when the pipe closes.
    let site = Site::new(|request| numbered_tree(request, 2000));
    let workspace = Workspace::new(&site.url("/"), json!({ "output": [] }));

    for arguments in ["run job.toml --quiet", "export job.toml", "export job.toml --pages"] {
        let mut child = workspace.command("", arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

        // Read one line and close the pipe, as `head -1` does.
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        stdout.read_line(&mut String::new()).unwrap();
        drop(stdout);

        let mut stderr = String::new();
        child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(0), "{arguments}: {stderr}");
        assert_eq!(stderr, "", "{arguments}");

        // This leaves a complete run for the next command to export.
        workspace.run();
    }
}

#[test]
fn a_running_crawl_can_be_watched_and_read_but_not_run_twice() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        if request.path == "/slow" {
            site_gate.wait();
        }
        html(&request.path, &["/slow"]).into()
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "http": { "timeout": "1h" } }));
    assert_contains_all(&workspace.run_command("status job.toml", 1).stderr, &["no run", "engine run"]);

    let process = workspace.start();
    wait_until("the slow page is requested", || gate.arrivals() == 1);

    assert_eq!(workspace.status("run state fetched failed queued records"), json!([1, "running", 1, 0, 1, 1]));
    assert_eq!(json_lines(&workspace.run_command("export job.toml", 0).stdout).len(), 1);
    assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["already running"]);
    wait_until("a progress line is printed", || process.stderr().contains("1 fetched, 0 failed, 1 queued, 1 record; "));
    assert_contains_all(&process.stderr(), &["pages/s, 100.0% ok", "mean response"]);

    gate.open();
    process.expect(0);
    assert_contains_all(
        &workspace.run_command("status job.toml", 0).stdout,
        &["Run 1 of job is finished: 2 pages fetched"],
    );
}

#[test]
fn progress_names_the_setting_that_limits_the_crawl() {
    let site = Site::new(|request| numbered_tree(request, 100));
    let workspace = Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 0.01 } }));

    let process = workspace.start();
    wait_until("a progress line is printed", || process.stderr().contains("queued"));

    // The five links of the first page take 100 seconds each.
    let expected = format!("8m 20s left for what is queued, limited by rate.per_host (0.01/s for {})", site.host);
    assert_contains_all(&process.stderr(), &[&expected]);
}

#[test]
fn text_from_a_site_cannot_control_the_terminal() {
    // The title has the escape sequences that rename the window and clear the screen.
    let site = Site::new(|_| html("a\u{1b}]0;b\u{7}\u{9b}2J", &[]).into());
    let workspace = Workspace::new(&site.url("/"), json!({}));

    let summary = workspace.run().stderr;

    // The summary shows the title in a sample record, without its control characters.
    assert!(summary.contains("2J"), "{summary:?}");
    assert!(!summary.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{summary:?}");
}
