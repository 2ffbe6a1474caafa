//! Tests compiled plugins: each language from its scaffold to its example, a core module that uses no SDK, and plugins
//! that were built for an earlier release.

use serde_json::{Value, json};

use crate::harness::{Process, Workspace, assert_contains_all, json_lines, plugin_fields, repository, tools};

/// The text of a core module that was written by hand from the WIT file.
const CORE_MODULE: &str = include_str!("../plugins/examples/wat/plugin.wat");

/// A plugin's source folder, named `mine`, and the toolchain that builds it.
struct PluginProject {
    workspace: Workspace,
    /// The shell line that puts the toolchain on the PATH.
    toolchain_setup: String,
    /// The source file that an author edits, relative to the plugin's folder.
    main_file: &'static str,
}

impl PluginProject {
    /// Follows the plugin guide in an empty folder and checks each step, so that the project ends up holding the
    /// language's example. Returns `None` if the toolchain is unavailable.
    fn from_guide(language: &str, toolchain: &str, main_file: &'static str) -> Option<Self> {
        // With a shared target folder, Rust's dependencies are compiled once and not on every run.
        let toolchain_setup =
            format!("{}; export CARGO_TARGET_DIR={}/plugins", tools(toolchain)?, env!("CARGO_TARGET_TMPDIR"));
        let project = Self { workspace: Workspace::empty(), toolchain_setup, main_file };
        project.check_scaffold(language);
        project.check_example(language);
        Some(project)
    }

    /// Creates the scaffold, and then builds, tests, inspects and tries it.
    fn check_scaffold(&self, language: &str) {
        self.start(&format!("plugin new mine --lang {language}")).expect(0);
        self.start("plugin build mine").expect(0);

        let tested = self.start("plugin test mine").expect(0);
        assert_contains_all(&tested.stdout, &["ok      mine/fixtures/example.html"]);

        let inspected = self.start("plugin inspect mine/plugin.wasm").expect(0);
        let version = if matches!(language, "js" | "c") { "1.0.0" } else { "1.1.0" };
        assert_contains_all(
            &inspected.stdout,
            &[&format!("scrape:plugin@{version}"), &format!("scrape:plugin/host@{version}")],
        );

        let tried = self.start("try mine demo.localhost").expect(0);
        assert_eq!(json_lines(&tried.stdout)[0]["title"], "Demo Shop");
    }

    /// Replaces the scaffold's source and fixtures with the example's, and then tests it and crawls with it.
    fn check_example(&self, language: &str) {
        let examples = repository().join("plugins/examples");
        let examples = examples.display();
        let main_file = self.main_file;
        self.workspace.shell(&format!(
            "rm -r mine/fixtures; cp -R '{examples}/fixtures' mine; \
             cp '{examples}/{language}/{main_file}' mine/{main_file}"
        ));

        // The source has changed, so `plugin test` builds it first.
        assert_contains_all(
            &self.start("plugin test mine").expect(0).stderr,
            &["Building mine", "2 of 2 fixtures passed"],
        );
        assert_example_crawls_demo_shop(&self.workspace, "mine/plugin.wasm");
    }

    /// Starts the engine with the toolchain on its PATH.
    fn start(&self, arguments: &str) -> Process {
        self.workspace.start_with_setup(&self.toolchain_setup, arguments)
    }

    /// Breaks the plugin by replacing the first `old` in its source, and returns the stderr of `engine try`.
    fn try_with_bug(&self, old: &str, new: &str) -> String {
        let path = format!("mine/{}", self.main_file);
        let broken_source = self.workspace.read(&path).replacen(old, new, 1);
        self.workspace.write(&path, broken_source);
        self.start("try mine demo.localhost").expect(1).stderr
    }
}

/// Crawls one category of the demo shop with a build of the example plugin, and checks the records.
fn assert_example_crawls_demo_shop(workspace: &Workspace, plugin: &str) {
    let config = json!({ "crawl": { "follow_links": false }, "plugin": [{ "path": plugin, "timeout": "1m" }] });
    workspace.configure("http://demo.localhost/c/kitchen", config);

    workspace.run();

    let records = workspace.records();
    assert_eq!(records.len(), 40, "{plugin}");
    let kettle = records.iter().find(|record| record["_url"] == "http://demo.localhost/p/1").unwrap();
    let expected = json!({ "name": "Classic Kettle", "price": 42.99, "category": "kitchen", "position": 1 });
    assert_eq!(plugin_fields(kettle), expected, "{plugin}");
}

/// Returns a workspace whose `bare.wasm` is assembled from the WebAssembly text `source`.
fn workspace_with_module(source: &str) -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("bare.wasm", wat::parse_str(source).unwrap());
    workspace
}

#[test]
fn a_rust_plugin_is_built_from_its_scaffold_and_tested_with_cargo() {
    let Some(project) = PluginProject::from_guide("rust", "rust-wasm", "src/lib.rs") else { return };

    let cargo_output = project.workspace.shell(&format!("{}; cd mine; cargo test --quiet", project.toolchain_setup));
    assert_contains_all(&cargo_output, &["1 passed"]);

    let stderr = project.try_with_bug("    for (", "    assert!(page.status() == 1, \"odd status\");\n    for (");
    assert_contains_all(&stderr, &["odd status", "src/lib.rs:26"]);
}

#[test]
fn a_python_plugin_is_built_from_its_scaffold() {
    let Some(project) = PluginProject::from_guide("python", "componentize-py", "plugin.py") else { return };

    let stderr = project.try_with_bug("page.context", "{}['sku']");
    assert_contains_all(&stderr, &["KeyError: 'sku' (plugin.py:18)"]);
}

#[test]
fn a_javascript_plugin_is_built_from_its_scaffold_and_is_a_script_too() {
    let Some(project) = PluginProject::from_guide("js", "componentize-qjs", "plugin.js") else { return };

    let as_script = project.workspace.run_command("plugin test mine/plugin.js", 0);
    assert_contains_all(&as_script.stderr, &["2 of 2 fixtures passed"]);

    let stderr = project.try_with_bug("page.context", "page.context.sku");
    assert_contains_all(&stderr, &["TypeError", "plugin.js:8:"]);
}

#[test]
fn a_c_plugin_is_built_from_its_scaffold() {
    let Some(project) = PluginProject::from_guide("c", "clang-wasi", "plugin.c") else { return };

    let stderr = project.try_with_bug("\"h1\"", "\"[[\"");
    assert_contains_all(&stderr, &["plugin `plugin` failed", "`[[`"]);
}

#[test]
fn a_core_module_written_from_the_wit_alone_is_a_plugin() {
    let workspace = workspace_with_module(CORE_MODULE);

    assert_contains_all(&workspace.run_command("plugin inspect bare.wasm", 0).stdout, &["a core module"]);

    let records = json_lines(&workspace.run_command("try bare.wasm demo.localhost/p/1", 0).stdout);
    let fields: Vec<Value> = records.iter().map(plugin_fields).collect();
    assert_eq!(fields, [json!({ "status": 200 })]);

    assert_eq!(workspace.run_command("plugin wit", 0).stdout, include_str!("../wit/plugin.wit"));
}

#[test]
fn a_core_module_may_name_either_version_of_the_interface() {
    for version in ["1.0.0", "1.1.0"] {
        let workspace = workspace_with_module(&CORE_MODULE.replace("1.0.0", version));
        let records = json_lines(&workspace.run_command("try bare.wasm demo.localhost/p/1", 0).stdout);
        assert_eq!(records.len(), 1, "{version}");
    }
}

#[test]
fn a_plugin_for_another_interface_is_refused_with_both_versions() {
    for version in ["2.0.0", "0.9.0"] {
        let workspace = workspace_with_module(&CORE_MODULE.replace("1.0.0", version));
        let stderr = workspace.run_command("try bare.wasm demo.localhost", 2).stderr;
        assert_contains_all(
            &stderr,
            &[&format!("built for scrape:plugin@{version}"), "this engine has scrape:plugin@1.1.0"],
        );
    }

    let workspace = workspace_with_module("(module)");
    assert_contains_all(&workspace.run_command("plugin inspect bare.wasm", 2).stderr, &["exports no", "#extract"]);
}

#[test]
fn plugins_built_for_1_0_0_still_run() {
    for name in ["rust.wasm", "c.wasm", "js.wasm.gz"] {
        let workspace = Workspace::empty();
        let frozen = repository().join("tests/frozen/1.0.0").join(name);
        // With `-f`, gzip copies a file that is not compressed.
        workspace.shell(&format!("gzip -dcf '{}' > old.wasm", frozen.display()));

        assert_example_crawls_demo_shop(&workspace, "old.wasm");
    }
}
