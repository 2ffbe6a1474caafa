//! Compiled plugins: each language from its scaffold to its example, a bare core module, and plugins built long ago.

use serde_json::{Value, json};

use crate::harness::{Trial, assert_has, json_lines, own_fields, repository, tools};

const BARE: &str = include_str!("../plugins/examples/wat/plugin.wat");

/// Follows the guide in an empty folder. Returns the folder, and the shell line that finds the toolchain.
fn follow_the_guide(language: &str, toolchain: &str, main_file: &str) -> Option<(Trial, String)> {
    let trial = Trial::empty();
    // Rust's dependencies are then compiled once, and not on every run.
    let shell = format!("{}; export CARGO_TARGET_DIR={}/plugins", tools(toolchain)?, env!("CARGO_TARGET_TMPDIR"));
    let engine = |arguments: &str| trial.start_after(&shell, arguments).expect(0);
    engine(&format!("plugin new mine --lang {language}"));
    engine("plugin build mine");
    assert_has(&engine("plugin test mine").stdout, &["ok      mine/fixtures/example.html"]);
    assert_has(&engine("plugin inspect mine/plugin.wasm").stdout, &["scrape:plugin@1.0.0", "scrape:plugin/host@1.0.0"]);
    assert_eq!(json_lines(&engine("try mine demo.localhost").stdout)[0]["title"], "Demo Shop");

    let examples = repository().join("plugins/examples");
    let examples = examples.display();
    trial.shell(&format!(
        "rm -r mine/fixtures; cp -R '{examples}/fixtures' mine; cp '{examples}/{language}/{main_file}' mine/{main_file}"
    ));
    assert_has(&engine("plugin test mine").stderr, &["Building mine", "2 of 2 fixtures passed"]);
    crawl_with_the_example(&trial, "mine/plugin.wasm");
    Some((trial, shell))
}

fn crawl_with_the_example(trial: &Trial, plugin: &str) {
    let changes = json!({ "crawl": { "follow_links": false }, "plugin": [{ "path": plugin, "timeout": "1m" }] });
    trial.configure("http://demo.localhost/c/kitchen", changes);
    trial.run();
    let records = trial.records();
    let kettle = records.iter().find(|record| record["_url"] == "http://demo.localhost/p/1").unwrap();
    let wanted = json!({ "name": "Classic Kettle", "price": 42.99, "category": "kitchen", "position": 1 });
    assert_eq!((records.len(), own_fields(kettle)), (40, wanted), "{plugin}");
}

/// Replaces part of the plugin's source, and returns what `engine try` then says.
fn spoil((trial, shell): &(Trial, String), main_file: &str, old: &str, new: &str) -> String {
    let name = format!("mine/{main_file}");
    trial.write(&name, trial.read(&name).replacen(old, new, 1));
    trial.start_after(shell, "try mine demo.localhost").expect(1).stderr
}

#[test]
fn a_rust_plugin_is_built_from_its_scaffold_and_tested_with_cargo() {
    let Some(plugin) = follow_the_guide("rust", "rust-wasm", "src/lib.rs") else { return };
    let (trial, shell) = &plugin;
    assert_has(&trial.shell(&format!("{shell}; cd mine; cargo test --quiet")), &["1 passed"]);
    let said = spoil(&plugin, "src/lib.rs", "    for (", "    assert!(page.status() == 1, \"odd status\");\n    for (");
    assert_has(&said, &["odd status", "src/lib.rs:26"]);
}

#[test]
fn a_python_plugin_is_built_from_its_scaffold() {
    let Some(plugin) = follow_the_guide("python", "componentize-py", "plugin.py") else { return };
    assert_has(&spoil(&plugin, "plugin.py", "page.context", "{}['sku']"), &["KeyError: 'sku' (plugin.py:18)"]);
}

#[test]
fn a_javascript_plugin_is_built_from_its_scaffold_and_is_a_script_too() {
    let Some(plugin) = follow_the_guide("js", "componentize-qjs", "plugin.js") else { return };
    assert_has(&plugin.0.engine("plugin test mine/plugin.js", 0).stderr, &["2 of 2 fixtures passed"]);
    assert_has(&spoil(&plugin, "plugin.js", "page.context", "page.context.sku"), &["TypeError", "plugin.js:8:"]);
}

#[test]
fn a_c_plugin_is_built_from_its_scaffold() {
    let Some(plugin) = follow_the_guide("c", "clang-wasi", "plugin.c") else { return };
    assert_has(&spoil(&plugin, "plugin.c", "\"h1\"", "\"[[\""), &["plugin `plugin` failed", "`[[`"]);
}

fn with_module(text: &str) -> Trial {
    let trial = Trial::empty();
    trial.write("bare.wasm", wat::parse_str(text).unwrap());
    trial
}

#[test]
fn a_core_module_written_from_the_wit_alone_is_a_plugin() {
    let trial = with_module(BARE);
    assert_has(&trial.engine("plugin inspect bare.wasm", 0).stdout, &["a core module"]);
    let records: Vec<Value> = json_lines(&trial.engine("try bare.wasm demo.localhost/p/1", 0).stdout);
    assert_eq!(records.iter().map(own_fields).collect::<Vec<_>>(), [json!({ "status": 200 })]);
    assert_eq!(trial.engine("plugin wit", 0).stdout, include_str!("../wit/plugin.wit"));
}

#[test]
fn a_plugin_for_another_interface_is_refused_with_both_versions() {
    for version in ["2.0.0", "0.9.0"] {
        let stderr = with_module(&BARE.replace("1.0.0", version)).engine("try bare.wasm demo.localhost", 2).stderr;
        assert_has(&stderr, &[&format!("built for scrape:plugin@{version}"), "this engine has scrape:plugin@1.0.0"]);
    }
    assert_has(&with_module("(module)").engine("plugin inspect bare.wasm", 2).stderr, &["exports no", "#extract"]);
}

#[test]
fn plugins_built_for_1_0_0_still_run() {
    for name in ["rust.wasm", "c.wasm", "js.wasm.gz"] {
        let (trial, frozen) = (Trial::empty(), repository().join("tests/frozen/1.0.0").join(name));
        trial.shell(&format!("gzip -dcf '{}' > old.wasm", frozen.display()));
        crawl_with_the_example(&trial, "old.wasm");
    }
}
