//! Changing plugins while a crawl runs.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Process, Site, Trial, assert_has, html, json_lines, select, wait_until};

/// A crawl that is long enough for any test, which then stops it.
struct Running {
    site: Site,
    trial: Trial,
    process: Process,
}

fn script(version: u32, first: &str) -> String {
    format!(
        "function extract(page, out) {{ {first}; out.emit('page', {{ title: page.textOf('title'), v: {version} }}) }}"
    )
}

fn configure(trial: &Trial, plugins: Value) {
    trial.configure("", json!({ "crawl": { "seeds_file": "seeds" }, "rate": { "per_host": 100 }, "plugin": plugins }));
}

impl Running {
    fn start(plugins: Value) -> Self {
        let (site, trial) = (Site::new(|hit| html(&hit.path, &[]).into()), Trial::empty());
        configure(&trial, plugins);
        trial.write("seeds", (0..30_000).map(|n| site.url(&format!("/{n}\n"))).collect::<String>());
        trial.write("s.js", script(1, ""));
        trial.write("p.wasm", include_bytes!("../engine/assets/select.wasm"));
        let running = Self { process: trial.start(), site, trial };
        running.wait_for(|record| record["title"] == "/20");
        running
    }

    /// Returns once the newest record is as wanted.
    #[track_caller]
    fn wait_for(&self, is_wanted: impl Fn(&Value) -> bool) {
        let written = || std::fs::read_to_string(self.trial.path("out.jsonl")).unwrap_or_default();
        let before = written().rfind('\n').map_or(0, |end| end + 1);
        wait_until("such a record is written", || {
            let text = written();
            json_lines(&text[before..text.rfind('\n').map_or(0, |end| end + 1)]).iter().any(&is_wanted)
        });
    }

    /// Stops the crawl, checks that no page was lost or repeated, and returns the records.
    fn stop(self) -> Vec<Value> {
        self.process.signal(Signal::INT);
        self.process.expect(130);
        assert_eq!(self.trial.titles(), self.site.fetched());
        assert_eq!(self.trial.status("failed"), json!([0]));
        self.trial.records()
    }
}

fn distinct(records: &[Value], field: &str) -> usize {
    records.iter().map(|record| record[field].to_string()).collect::<BTreeSet<_>>().len()
}

#[test]
fn a_script_is_swapped_however_its_file_is_written() {
    let mut running = Running::start(json!([{ "path": "s.js" }]));
    for (version, way) in (2..).zip([
        "cat new > s.js",
        "mv new s.js",
        "mv s.js s.js~ && cp new s.js",
        "head -c 20 new > s.js && tail -c +21 new >> s.js",
        "touch -r s.js new && cp -p new s.js",
        "mv new real.js && ln -sf real.js s.js",
        "cat new > real.js",
    ]) {
        running.trial.write("new", script(version, ""));
        running.trial.shell(way);
        running.wait_for(|record| record["v"] == version);
    }
    running.process.wait_to_say("is swapped from", 7);
    assert_has(&running.process.stderr(), &["page.v differs in", "e.g. 7 -> 8"]);
    assert_eq!(distinct(&running.stop(), "_plugin_hash"), 8);
}

#[test]
fn a_bad_candidate_is_refused_with_its_reason_unless_it_is_forced() {
    let mut running = Running::start(json!([{ "path": "s.js" }]));
    let emptied = script(2, "").replace("v: 2", "v: null");
    for (candidate, reason) in [
        ("function extract( {".to_owned(), "SyntaxError"),
        (script(2, "throw new Error('out of cheese')"), "out of cheese"),
        (script(2, "for (;;);"), "`timeout`"),
        (script(2, "return"), "it gives no records"),
        (emptied.clone(), "it leaves page.v empty"),
    ] {
        running.trial.write("s.js", candidate);
        running.process.wait_to_say(reason, 1);
        running.wait_for(|record| record["v"] == 1);
    }
    running.trial.shell("rm s.js");
    running.process.wait_to_say("cannot read the plugin", 1);
    running.trial.write("job.toml", "[[plugin");
    running.process.wait_to_say("the edited config is refused", 1);
    assert!(!running.process.stderr().contains("swapped"));

    running.trial.write("s.js", emptied);
    configure(&running.trial, json!([{ "path": "s.js", "swap": "force" }]));
    running.wait_for(|record| record["v"].is_null());
    assert_eq!(distinct(&running.stop(), "_plugin_hash"), 2);
}

#[test]
fn a_version_that_starts_failing_is_rolled_back_and_its_pages_go_to_the_one_before() {
    let mut running = Running::start(json!([{ "path": "s.js" }]));
    // Its trial is on earlier pages.
    let first_bad = running.site.hit_count() + 500;
    running.trial.write("s.js", script(2, &format!("if (page.url.split('/').pop() >= {first_bad}) throw 'too late'")));
    running.process.wait_to_say("is rolled back", 1);
    assert_has(&running.process.stderr(), &["is swapped", "too late", "its previous version has read the page"]);
    running.wait_for(|record| record["v"] == 1);
    running.trial.write("s.js", script(3, ""));
    running.wait_for(|record| record["v"] == 3);
    running.stop();
}

#[test]
fn tables_and_compiled_files_are_swapped_added_and_removed() {
    let fields = |fields: Value| json!({ "path": "p.wasm", "config": { "fields": fields } });
    let mut running = Running::start(json!([fields(json!({ "title": "title" }))]));
    let edited = fields(json!({ "title": "title", "again": "title" }));
    configure(&running.trial, json!([edited]));
    running.wait_for(|record| record["again"].is_string());

    configure(&running.trial, json!([edited, select(json!({ "heading": "title" }))]));
    running.wait_for(|record| record["_plugin"] == "select");
    configure(&running.trial, json!([edited]));
    running.process.wait_to_say("Plugin `select` is removed", 1);

    let probe = include_bytes!("probe/probe.wasm");
    running.trial.write("p.wasm", &probe[..probe.len() / 2]);
    running.process.wait_to_say("p.wasm is not a plugin", 1);
    running.trial.write("p.wasm", probe);
    running.wait_for(|record| record["calls"] == 1);
    assert_has(&running.process.stderr(), &["record.again is new in", "Plugin `select` is added"]);
    assert!(
        running.stop().iter().rev().take_while(|record| record["again"].is_null()).all(|record| record["calls"] == 1)
    );
}

#[test]
fn a_plugin_that_may_never_be_swapped_is_left_as_it_was() {
    let mut running = Running::start(json!([{ "path": "s.js", "swap": "never" }]));
    running.trial.write("s.js", script(2, ""));
    running.process.wait_to_say("is left as it was", 1);
    running.wait_for(|_| true);
    assert_eq!(distinct(&running.stop(), "v"), 1);
}
