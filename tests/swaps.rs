//! Tests changes to plugins while a crawl runs. No swap, refusal or rollback may lose or repeat a page.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Process, Site, Workspace, assert_contains_all, html, json_lines, select, wait_until};

/// A crawl that is long enough to outlast any test, which then stops it.
struct RunningCrawl {
    site: Site,
    workspace: Workspace,
    process: Process,
}

impl RunningCrawl {
    /// Starts a crawl with these `[[plugin]]` tables, and returns once it is writing records. The tables may name
    /// `s.js`, which is version 1 of [`script`], or `p.wasm`, which is a copy of `builtin:select`.
    fn start(plugins: Value) -> Self {
        Self::start_with_config(json!({ "plugin": plugins }))
    }

    /// Does what [`Self::start`] does, with a config that has more than plugins.
    fn start_with_config(config: Value) -> Self {
        let site = Site::new(|request| html(&request.path, &[]).into());
        let workspace = Workspace::empty();
        configure(&workspace, config);
        let seeds: String = (0..30_000).map(|n| site.url(&format!("/{n}\n"))).collect();
        workspace.write("seeds", seeds);
        workspace.write("s.js", script(1, ""));
        workspace.write("p.wasm", include_bytes!("../engine/crates/sandbox/assets/select.wasm"));

        let process = workspace.start();
        let crawl = Self { site, workspace, process };
        crawl.wait_for_record(|record| record["title"] == "/20");
        crawl
    }

    /// Returns once a record that satisfies `is_wanted` is written. Records from before this call do not count.
    #[track_caller]
    fn wait_for_record(&self, is_wanted: impl Fn(&Value) -> bool) {
        let old_length = self.complete_output_lines().len();
        wait_until("such a record is written", || {
            let output = self.complete_output_lines();
            json_lines(&output[old_length..]).iter().any(&is_wanted)
        });
    }

    /// Reads the output file, which may not exist yet, without any last line that is still being written.
    fn complete_output_lines(&self) -> String {
        let mut text = fs::read_to_string(self.workspace.path("out.jsonl")).unwrap_or_default();
        let complete_length = text.rfind('\n').map_or(0, |newline| newline + 1);
        text.truncate(complete_length);
        text
    }

    /// Stops the crawl, checks that no page was lost or repeated, and returns the records.
    fn stop(self) -> Vec<Value> {
        self.process.signal(Signal::INT);
        self.process.expect(130);

        assert_eq!(self.workspace.titles(), self.site.fetched());
        assert_eq!(self.workspace.status("failed"), json!([0]));
        self.workspace.records()
    }
}

/// Returns a script that runs `first_statement`, and then emits the page's title with `version` as the field `v`.
fn script(version: u32, first_statement: &str) -> String {
    format!(
        "function extract(page, out) {{ {first_statement}; \
         out.emit('page', {{ title: page.textOf('title'), v: {version} }}) }}"
    )
}

/// Writes the crawl's config with these `[[plugin]]` tables.
fn configure_plugins(workspace: &Workspace, plugins: Value) {
    configure(workspace, json!({ "plugin": plugins }));
}

/// Writes the crawl's config, which is `config` with the seeds and a rate limit.
fn configure(workspace: &Workspace, mut config: Value) {
    config["crawl"] = json!({ "seeds_file": "seeds" });
    config["rate"] = json!({ "per_host": 100 });
    workspace.configure("", config);
}

/// Counts the different values that `field` has in the records.
fn count_distinct(records: &[Value], field: &str) -> usize {
    let values: BTreeSet<String> = records.iter().map(|record| record[field].to_string()).collect();
    values.len()
}

#[test]
fn a_script_is_swapped_however_its_file_is_written() {
    let mut crawl = RunningCrawl::start(json!([{ "path": "s.js" }]));

    for (version, save_command) in [
        (2, "cat new > s.js"),
        (3, "mv new s.js"),
        (4, "mv s.js s.js~ && cp new s.js"),
        (5, "head -c 20 new > s.js && tail -c +21 new >> s.js"),
        // Neither the size nor the modification time changes.
        (6, "touch -r s.js new && cp -p new s.js"),
        // The file becomes a symbolic link, and then only the link's target changes.
        (7, "mv new real.js && ln -sf real.js s.js"),
        (8, "cat new > real.js"),
    ] {
        crawl.workspace.write("new", script(version, ""));
        crawl.workspace.shell(save_command);
        crawl.wait_for_record(|record| record["v"] == version);
    }

    crawl.process.wait_for_stderr("is swapped from", 7);
    assert_contains_all(&crawl.process.stderr(), &["page.v differs in", "e.g. 7 -> 8"]);
    let records = crawl.stop();
    assert_eq!(count_distinct(&records, "_plugin_hash"), 8);
}

#[test]
fn a_bad_candidate_is_refused_with_its_reason_unless_it_is_forced() {
    let mut crawl = RunningCrawl::start(json!([{ "path": "s.js" }]));
    let with_empty_field = script(2, "").replace("v: 2", "v: null");

    for (candidate, reason) in [
        ("function extract( {".to_owned(), "SyntaxError"),
        (script(2, "throw new Error('out of cheese')"), "out of cheese"),
        (script(2, "for (;;);"), "`timeout`"),
        (script(2, "return"), "it gives no records"),
        (with_empty_field.clone(), "it leaves page.v empty"),
    ] {
        crawl.workspace.write("s.js", candidate);
        crawl.process.wait_for_stderr(reason, 1);
        crawl.wait_for_record(|record| record["v"] == 1);
    }

    crawl.workspace.shell("rm s.js");
    crawl.process.wait_for_stderr("cannot read the plugin", 1);
    crawl.workspace.write("job.toml", "[[plugin");
    crawl.process.wait_for_stderr("the edited config is refused", 1);
    assert!(!crawl.process.stderr().contains("swapped"));

    crawl.workspace.write("s.js", with_empty_field);
    configure_plugins(&crawl.workspace, json!([{ "path": "s.js", "swap": "force" }]));
    crawl.wait_for_record(|record| record["v"].is_null());

    let records = crawl.stop();
    assert_eq!(count_distinct(&records, "_plugin_hash"), 2);
}

#[test]
fn a_candidate_that_makes_a_varied_field_constant_is_refused_unless_it_is_forced() {
    let mut crawl = RunningCrawl::start(json!([{ "path": "s.js" }]));
    let with_price = |version, price: &str| script(version, "").replace("v:", &format!("price: {price}, v:"));
    crawl.workspace.write("s.js", with_price(2, "Number(page.textOf('title').slice(1))"));
    crawl.wait_for_record(|record| record["v"] == 2);

    crawl.workspace.write("s.js", with_price(3, "Number(page.textOf('.price'))"));
    crawl.process.wait_for_stderr("it makes page.price constant: the value is 0 in", 1);
    crawl.wait_for_record(|record| record["v"] == 2);
    assert!(!crawl.complete_output_lines().contains(r#""v":3"#));

    configure_plugins(&crawl.workspace, json!([{ "path": "s.js", "swap": "force" }]));
    crawl.wait_for_record(|record| record["v"] == 3);
    crawl.stop();
}

#[test]
fn a_candidate_that_would_fail_a_check_is_refused_and_one_that_passes_is_not() {
    let checks = json!([
        { "kind": "page", "required": ["v"], "min_records": 20_000 },
        // The other plugin's records have no `v`, and count too.
        { "fill_rate": { "v": 0.4 } },
        { "kind": "extra", "max_records": 5 },
    ]);
    let plugins = json!([{ "path": "s.js" }, select(json!({ "heading": "title" }))]);
    let mut crawl = RunningCrawl::start_with_config(json!({ "plugin": plugins, "check": checks }));
    let is_odd = "page.url.slice(-1) % 2";

    for (candidate, reason) in [
        (script(2, "").replace("v: 2", &format!("v: {is_odd} ? null : 2")), "page records, and it is required"),
        (script(2, "").replace("'page'", "'renamed'"), "0 page records, and min_records is 20,000"),
        (script(2, "out.emit('extra', { v: 2 })"), "extra records, and max_records is 5"),
        (script(2, "out.emit('other', {})"), "its fill_rate is 40%"),
    ] {
        crawl.workspace.write("s.js", candidate);
        crawl.process.wait_for_stderr(reason, 1);
    }
    assert_eq!(crawl.process.stderr().matches("it fails a [[check]] that the current version passes").count(), 4);

    // No sample has the 20,000 records that the run must have.
    crawl.workspace.write("s.js", script(3, ""));
    crawl.wait_for_record(|record| record["v"] == 3);
    assert!(crawl.stop().iter().all(|record| record["v"] != 2));
}

#[test]
fn a_version_that_starts_failing_is_rolled_back_and_its_pages_go_to_the_one_before() {
    let mut crawl = RunningCrawl::start(json!([{ "path": "s.js" }]));

    // Version 2 fails only on later pages, so it passes the dry run, which uses pages that are already fetched.
    let first_bad = crawl.site.request_count() + 500;
    let fail_later = format!("if (page.url.split('/').pop() >= {first_bad}) throw 'too late'");
    crawl.workspace.write("s.js", script(2, &fail_later));
    crawl.process.wait_for_stderr("is rolled back", 1);
    assert_contains_all(&crawl.process.stderr(), &["is swapped", "too late", "its previous version has read the page"]);
    // The third failure is the one that rolls back.
    crawl.process.wait_for_stderr("its previous version has read the page", 2);
    assert_eq!(crawl.process.stderr().matches("its previous version has read the page").count(), 2);
    crawl.wait_for_record(|record| record["v"] == 1);

    // The rollback does not prevent the next swap.
    crawl.workspace.write("s.js", script(3, ""));
    crawl.wait_for_record(|record| record["v"] == 3);
    crawl.stop();
}

#[test]
fn tables_and_compiled_files_are_swapped_added_and_removed() {
    let table_with_fields = |fields: Value| json!({ "path": "p.wasm", "config": { "fields": fields } });
    let mut crawl = RunningCrawl::start(json!([table_with_fields(json!({ "title": "title" }))]));

    // Edit the plugin's table.
    let edited_table = table_with_fields(json!({ "title": "title", "again": "title" }));
    configure_plugins(&crawl.workspace, json!([edited_table]));
    crawl.wait_for_record(|record| record["again"].is_string());

    // Add a second table, and remove it again.
    configure_plugins(&crawl.workspace, json!([edited_table, select(json!({ "heading": "title" }))]));
    crawl.wait_for_record(|record| record["_plugin"] == "select");
    configure_plugins(&crawl.workspace, json!([edited_table]));
    crawl.process.wait_for_stderr("Plugin `select` is removed", 1);

    // Replace the compiled file: first with half of the probe plugin, and then with all of it.
    let probe = include_bytes!("probe/probe.wasm");
    crawl.workspace.write("p.wasm", &probe[..probe.len() / 2]);
    crawl.process.wait_for_stderr("p.wasm is not a plugin", 1);
    crawl.workspace.write("p.wasm", probe);
    crawl.wait_for_record(|record| record["calls"] == 1);
    assert_contains_all(&crawl.process.stderr(), &["record.again is new in", "Plugin `select` is added"]);

    // Every record after the old plugin's last one comes from the probe.
    let records = crawl.stop();
    for record in records.iter().rev().take_while(|record| record["again"].is_null()) {
        assert_eq!(record["calls"], 1);
    }
}

#[test]
fn a_plugin_that_may_never_be_swapped_is_left_as_it_was() {
    let mut crawl = RunningCrawl::start(json!([{ "path": "s.js", "swap": "never" }]));

    crawl.workspace.write("s.js", script(2, ""));
    crawl.process.wait_for_stderr("is left as it was", 1);
    // At least one record must be written after the edit.
    crawl.wait_for_record(|_| true);

    let records = crawl.stop();
    assert_eq!(count_distinct(&records, "v"), 1);
}
