//! `init`, `check`, `status` and `export`, and what `run` prints.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Gate, Site, Trial, assert_has, html, json_lines, numbered_tree, select, wait_until};

#[test]
fn init_writes_a_config_that_runs_and_never_overwrites_one() {
    let (site, trial) = (Site::of(&[("/a?b=\\${c}", &[])]), Trial::empty());
    let init = format!("init {}", site.url("/a?b=\\${c}"));
    let name = format!("site{}-localhost", site.port);
    assert_has(&trial.engine(&init, 0).stderr, &[&format!("engine run {name}.toml")]);
    assert_has(&trial.engine(&format!("check {name}.toml"), 0).stderr, &["is valid"]);
    assert_eq!(site.hit_count(), 0);
    trial.engine(&format!("run {name}.toml"), 0);
    assert_eq!(json_lines(&trial.read(&format!("{name}.jsonl")))[0]["title"], "/a?b=\\${c}");
    assert_has(&trial.engine(&init, 2).stderr, &["already exists"]);
    assert_has(&trial.engine("init ftp://a.example/", 2).stderr, &["only http and https"]);
}

#[test]
fn a_record_has_its_fields_in_order_and_then_says_where_it_came_from() {
    let site = Site::of(&[("/", &[])]);
    let plugin = |kind: &str| json!([{ "name": "mine", "path": "builtin:select", "config": { "kind": kind, "fields": { "z": "title", "a": "p" } } }]);
    let trial = Trial::new(&site.url("/"), json!({ "plugin": plugin("thing") }));
    trial.run();
    let record = trial.records().remove(0);
    let names: Vec<_> = record.as_object().unwrap().keys().collect();
    assert_eq!(names, ["z", "a", "_url", "_kind", "_plugin", "_plugin_hash", "_fetched_at"]);
    assert_eq!([&record["_url"], &record["_kind"], &record["_plugin"]], [&site.url("/"), "thing", "mine"]);
    humantime::parse_rfc3339(record["_fetched_at"].as_str().unwrap()).unwrap();

    trial.run();
    assert_eq!(trial.records()[0]["_plugin_hash"], record["_plugin_hash"]);
    trial.configure(&site.url("/"), json!({ "plugin": plugin("other") }));
    trial.run();
    assert_ne!(trial.records()[0]["_plugin_hash"], record["_plugin_hash"]);
}

#[test]
fn outputs_and_export_can_keep_to_one_kind() {
    let site = Site::of(&[("/", &[])]);
    let mut other = select(json!({ "name": "title" }));
    other["config"]["kind"] = "other".into();
    let outputs = json!([{ "path": "deep/out.jsonl", "kind": "record" }, { "path": "-", "kind": "other" }, { "path": "none.jsonl", "kind": "x" }]);
    let trial = Trial::new(
        &site.url("/"),
        json!({ "plugin": [select(json!({ "title": "title" })), other], "output": outputs }),
    );
    let finished = trial.run();
    assert_has(&finished.stderr, &["none.jsonl got nothing: no record is of kind x, only of other, record"]);
    let printed = finished.stdout;
    assert_eq!(json_lines(&printed)[0]["_plugin"], "select-2");
    assert_eq!(trial.engine("export job.toml --kind other", 0).stdout, printed);
    assert_eq!(trial.engine("export job.toml", 0).stdout, trial.read("deep/out.jsonl") + &printed);
    assert_eq!(trial.read("none.jsonl"), "");

    trial.write("copy.jsonl", "mine");
    trial.engine("export job.toml --kind other --to copy.jsonl", 0);
    assert_eq!([trial.read("copy.jsonl"), trial.read("copy.jsonl.kept")], [&printed, "mine"]);
    assert_has(&trial.engine("export job.toml --run 7", 1).stderr, &["no run 7", "last is run 1"]);
    assert_has(&trial.engine("export job.toml --to x.doc", 2).stderr, &["x.doc", ".jsonl"]);
}

#[test]
fn records_go_to_stdout_by_default_and_quiet_says_nothing_else() {
    let site = Site::of(&[("/", &[])]);
    let finished = Trial::new(&site.url("/"), json!({ "output": [] })).engine("run job.toml --quiet", 0);
    assert_eq!((json_lines(&finished.stdout).len(), finished.stderr.as_str()), (1, ""));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let site = Site::new(|hit| numbered_tree(hit, 2000));
    let trial = Trial::new(&site.url("/"), json!({ "output": [] }));
    for arguments in ["run job.toml --quiet", "export job.toml", "export job.toml --pages"] {
        let mut child = trial.command("", arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let mut stderr = String::new();
        child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert_eq!((child.wait().unwrap().code(), stderr.as_str()), (Some(0), ""), "{arguments}");
        trial.engine("run job.toml", 0);
    }
}

#[test]
fn a_running_crawl_can_be_watched_and_read_but_not_run_twice() {
    let gate = Gate::default();
    let held = gate.clone();
    let site = Site::new(move |hit| {
        if hit.path == "/slow" {
            held.wait();
        }
        html(&hit.path, &["/slow"]).into()
    });
    let trial = Trial::new(&site.url("/"), json!({ "http": { "timeout": "1h" } }));
    assert_has(&trial.engine("status job.toml", 1).stderr, &["no run", "engine run"]);
    let process = trial.start();
    wait_until("the slow page is asked for", || gate.arrivals() == 1);
    assert_eq!(trial.status("run state fetched failed queued records"), json!([1, "running", 1, 0, 1, 1]));
    assert_eq!(json_lines(&trial.engine("export job.toml", 0).stdout).len(), 1);
    assert_has(&trial.engine("run job.toml", 1).stderr, &["already running"]);
    wait_until("a progress line is printed", || {
        process.stderr().contains("1 fetched, 0 failed, 1 queued, 1 records; ")
    });
    assert_has(&process.stderr(), &["pages/s, 100.0% ok", "mean response"]);
    gate.open();
    process.expect(0);
    assert_has(&trial.engine("status job.toml", 0).stdout, &["Run 1 of job is finished: 2 pages fetched"]);
}

#[test]
fn progress_names_the_setting_that_limits_the_crawl() {
    let site = Site::new(|hit| numbered_tree(hit, 100));
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 0.01 } }));
    let process = trial.start();
    wait_until("a progress line is printed", || process.stderr().contains("queued"));
    assert_has(
        &process.stderr(),
        &[&format!("8m 20s left for what is queued, limited by rate.per_host (0.01/s for {})", site.host)],
    );
}

#[test]
fn text_from_a_site_cannot_drive_the_terminal() {
    let site = Site::new(|_| html("a\u{1b}]0;b\u{7}\u{9b}2J", &[]).into());
    let summary = Trial::new(&site.url("/"), json!({})).run().stderr;
    assert!(summary.contains("2J") && !summary.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{summary:?}");
}
