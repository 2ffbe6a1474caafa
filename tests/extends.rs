//! The key `extends`: what a config takes from another file, and the mistakes that are possible with it.

use serde_json::json;

use crate::harness::{Gate, Site, Workspace, assert_contains_all, html, numbered_tree, plugin_fields};

#[test]
fn a_configs_keys_go_over_those_of_the_files_that_it_extends() {
    let site = Site::new(|_| html("home", &[]).into());
    let workspace = Workspace::empty();
    workspace.shell("mkdir shared");
    workspace
        .write("shared/titles.js", "function extract(page, out) { out.emit('item', { title: page.textOf('title') }) }");
    workspace.write(
        "shared/base.toml",
        "name = 'base'
         http = { user_agent = 'base/1', headers = { X-Base = 'yes', X-Both = 'base' } }
         plugin = [{ path = 'titles.js' }]
         output = [{ path = 'base.jsonl' }]",
    );
    workspace.write("shared/middle.toml", "extends = 'base.toml'\nhttp.user_agent = 'middle/1'\nrate.per_host = 0");
    let seed = site.url("/");
    workspace.write(
        "job.toml",
        format!(
            "extends = 'shared/middle.toml'
             crawl.seeds = '{seed}'
             http.headers.X-Both = 'job'
             output = [{{ path = 'out.jsonl' }}]
             [rate]"
        ),
    );

    workspace.run();

    // The plugin's path starts from the file that it is written in, and a list replaces the one that it goes over.
    assert_eq!(plugin_fields(&workspace.records()[0]), json!({ "title": "home" }));
    assert!(!workspace.path("shared/base.jsonl").exists());
    let request = site.requests().pop().unwrap();
    let headers = ["user-agent", "x-base", "x-both"].map(|name| request.header(name));
    assert_eq!(headers, [Some("middle/1"), Some("yes"), Some("job")]);
    assert_eq!(workspace.status("name"), json!(["job"]));

    workspace.run_command("run job.toml --set http.headers={} --set http.user_agent=flag/1", 0);
    let request = site.requests().pop().unwrap();
    assert_eq!([request.header("user-agent"), request.header("x-base")], [Some("flag/1"), None]);
}

#[test]
fn a_mistake_in_an_extended_file_is_shown_in_that_file_without_its_secrets() {
    let workspace = Workspace::new("http://demo.localhost/", json!({ "extends": "base.toml" }));
    let check = || workspace.run_command("check job.toml", 2).stderr;

    assert_contains_all(&check(), &["cannot read base.toml", "job.toml:"]);

    workspace.write("base.toml", "\nhttp = { timout = '1s', headers = { Authorization = 'hunter2' } }");
    assert_contains_all(&check(), &["base.toml:2:", "did you mean `timeout`?"]);
    assert!(!check().contains("hunter2"));

    workspace.write("base.toml", "extends = './job.toml'");
    assert_contains_all(&check(), &["job.toml extends itself", "base.toml:1:"]);

    for number in 0..8 {
        workspace.write(&format!("{number}.toml"), format!("extends = '{}.toml'", number + 1));
    }
    workspace.write("base.toml", "extends = '0.toml'");
    assert_contains_all(&check(), &["at most 8 files"]);
    workspace.write("6.toml", "");
    workspace.run_command("check job.toml", 0);
}

#[test]
fn a_running_crawl_swaps_a_plugin_that_changes_in_an_extended_file() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        site_gate.wait();
        numbered_tree(request, 1)
    });
    let workspace = Workspace::empty();
    let base = |field| format!("plugin = [{{ path = 'builtin:select', config.fields.{field} = 'title' }}]");
    workspace.write("base.toml", base("old"));
    workspace.write("job.toml", format!("extends = 'base.toml'\ncrawl.seeds = '{}'", site.url("/")));

    let mut engine = workspace.start();
    engine.wait_for_stderr("Starting run 1", 1);
    workspace.write("base.toml", base("new"));
    engine.wait_for_stderr("no recent page", 1);
    gate.open();

    assert_contains_all(&engine.expect(0).stdout, &[r#""new":"0""#]);
}
