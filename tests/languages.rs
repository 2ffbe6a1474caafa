//! Tests compiled plugins: each language from its scaffold to its example, a core module that uses no SDK, and plugins
//! that were built for an earlier release.

use serde_json::{Value, json};

use crate::compatibility::unpack;
use crate::harness::{
    Process, Reply, Site, Workspace, assert_contains_all, json_lines, plugin_fields, repository, tools,
};
use crate::hooks::assert_every_hook_works;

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
        project.check_every_hook();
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
        assert_contains_all(&inspected.stdout, &["scrape:plugin@1.1.0", "scrape:plugin/host@1.1.0"]);

        let tried = self.start("try mine demo.localhost").expect(0);
        assert_eq!(json_lines(&tried.stdout)[0]["title"], "Demo Shop");
    }

    /// Replaces the scaffold's source with the plugin that has every hook, and crawls with that.
    fn check_every_hook(&self) {
        let source = match self.main_file {
            "src/lib.rs" => "rust/src/lib.rs",
            "plugin.ts" => "plugin.js",
            other => other,
        };
        let source = std::fs::read(repository().join("tests/every-hook").join(source)).unwrap();
        self.workspace.write(&format!("mine/{}", self.main_file), source);
        self.start("plugin build mine").expect(0);

        assert_every_hook_works(&self.workspace, "mine/plugin.wasm");
        self.workspace.shell("rm -r .engine out.jsonl");
        self.check_submission();
    }

    /// Crawls a page that has a form with the same plugin, from `start` and from a row, and checks what it submits.
    fn check_submission(&self) {
        const FORM: &str = "<title>home</title><form method=post action=/find><input type=hidden name=t value=1>\
            <input name=q><input name=n><input type=checkbox name=used value=yes><input name=in></form>";
        let site = Site::new(|_| Reply::new(200, "text/html; charset=utf-8", FORM));
        let plugin = json!({ "path": "mine/plugin.wasm", "timeout": "1m", "config": { "url": site.url("/") } });
        let input = json!({ "file": "in.csv", "url": site.url("/") });
        self.workspace.write("in.csv", "q\né\n");
        self.workspace.configure("", json!({ "input": [input], "plugin": [plugin] }));

        self.workspace.run();

        let mut submissions = site.requests();
        submissions.retain(|request| request.path == "/find");
        let mut bodies: Vec<&str> = submissions.iter().map(|request| request.body.as_str()).collect();
        bodies.sort_unstable();
        assert_eq!(bodies, ["t=1&q=%C3%A9&n=2&used=yes&in=a&in=b", "t=1&q=no+row&n=2&used=yes&in=a&in=b"]);
        assert_eq!(submissions[0].header("x-own"), Some("form"));
        self.workspace.shell("rm -r .engine out.jsonl");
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
            &["Building mine", "3 of 3 fixtures passed"],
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
    assert_contains_all(&stderr, &["odd status", "src/lib.rs:27"]);
}

#[test]
fn a_python_plugin_is_built_from_its_scaffold() {
    let Some(project) = PluginProject::from_guide("python", "componentize-py", "plugin.py") else { return };

    let stderr = project.try_with_bug("page.context", "{}['sku']");
    assert_contains_all(&stderr, &["KeyError: 'sku' (plugin.py:19)"]);
}

#[test]
fn a_javascript_plugin_is_built_from_its_scaffold_and_is_a_script_too() {
    let Some(project) = PluginProject::from_guide("js", "componentize-qjs", "plugin.js") else { return };

    let as_script = project.workspace.run_command("plugin test mine/plugin.js", 0);
    assert_contains_all(&as_script.stderr, &["3 of 3 fixtures passed"]);

    let stderr = project.try_with_bug("page.context", "page.context.sku");
    assert_contains_all(&stderr, &["TypeError", "plugin.js:8:"]);
}

#[test]
fn a_c_plugin_is_built_from_its_scaffold() {
    let Some(project) = PluginProject::from_guide("c", "clang-wasi", "plugin.c") else { return };

    let stderr = project.try_with_bug("\"h1\"", "\"[[\"");
    assert_contains_all(&stderr, &["plugin `mine` failed", "`[[`"]);
}

#[test]
fn a_go_plugin_is_built_from_its_scaffold() {
    let Some(project) = PluginProject::from_guide("go", "go", "plugin.go") else { return };

    let stderr = project.try_with_bug("\"h1\"", "\"[[\"");
    assert_contains_all(&stderr, &["plugin `mine` failed", "`[[`", "(plugin.go:27)"]);
}

#[test]
fn a_typescript_plugin_needs_no_toolchain() {
    let project = PluginProject {
        workspace: Workspace::empty(),
        toolchain_setup: "export PATH=/nowhere".to_owned(),
        main_file: "plugin.ts",
    };
    project.check_scaffold("ts");
    project.check_every_hook();
    project.check_example("ts");

    let stderr = project.try_with_bug("page.context", "page.context.sku");
    assert_contains_all(&stderr, &["TypeError", "plugin.ts:10:"]);
    assert_eq!(project.start("plugin types").expect(0).stdout, project.workspace.read("mine/sdk/scrape.d.ts"));
}

#[test]
fn a_project_with_a_released_helper_still_builds_and_its_functions_stay_its_own() {
    for (language, toolchain, main_file, addition) in [
        ("python", "componentize-py", "plugin.py", "\ndef judge(page):\n    return 'reject'\n"),
        ("js", "componentize-qjs", "plugin.js", "\nexport function judge() { return 'reject'; }\n"),
        ("c", "clang-wasi", "plugin.c", "\nint judge(void) { return 2; }\n"),
    ] {
        let Some(toolchain_setup) = tools(toolchain) else { return };
        let project = PluginProject { workspace: Workspace::empty(), toolchain_setup, main_file };
        let archive = repository().join("tests/frozen/1.0.0/projects.tar.gz");
        project.workspace.shell(&format!("tar -xzf '{}'; mv {language} mine", archive.display()));
        let path = format!("mine/{main_file}");
        project.workspace.write(&path, project.workspace.read(&path) + addition);

        project.start("plugin test mine").expect(0);
        // With today's helper, `export` is the mark of a hook.
        if language != "js" {
            project.workspace.shell("rm -r mine/sdk mine/plugin.wasm");
            project.start("plugin test mine").expect(0);
        }
    }
}

#[test]
fn the_second_releases_projects_still_build() {
    let Some(toolchains) = tools("rust-wasm componentize-py componentize-qjs clang-wasi go") else { return };
    // Cargo would take this project for today's scaffold if they shared a target folder.
    let setup = format!("{toolchains}; export CARGO_TARGET_DIR={}/frozen-plugins", env!("CARGO_TARGET_TMPDIR"));
    let workspace = unpack("release-2/projects.tar.gz");

    for language in ["c", "go", "js", "python", "rust", "ts"] {
        let tested = workspace.start_with_setup(&setup, &format!("plugin test {language}")).expect(0);
        assert_contains_all(&tested.stderr, &["1 of 1 fixture"]);
    }
}

/// Returns a module that allocates `count` arrays of a megabyte on the garbage-collected heap, and keeps them all if
/// `keeps` is 1. It then throws and catches an exception, and emits a record.
fn module_with_garbage(count: u32, keeps: u32) -> String {
    format!(
        r#"(module
          (import "scrape:plugin/host@1.1.0" "[method]output.emit" (func $emit (param i32 i32 i32 i32 i32)))
          (type $bytes (array (mut i8)))
          (type $node (struct (field (ref $bytes)) (field (ref null $node))))
          (tag $oops (param i32))
          (memory (export "memory") 1)
          (data (i32.const 16) "done{{}}")
          (func (export "scrape:plugin/extractor@1.1.0#extract") (param i32) (param $out i32) (result i32)
            (local $list (ref null $node)) (local $made i32)
            (loop $again
              (if (i32.eqz (i32.const {keeps})) (then (local.set $list (ref.null $node))))
              (local.set $list (struct.new $node (array.new_default $bytes (i32.const 1048576)) (local.get $list)))
              (br_if $again (i32.lt_u (local.tee $made (i32.add (local.get $made) (i32.const 1))) (i32.const {count}))))
            (call $emit (local.get $out) (i32.const 16) (i32.const 4) (i32.const 20)
              (block $caught (result i32) (try_table (catch $oops $caught) (throw $oops (i32.const 2))) (unreachable)))
            (i32.const 0)))"#
    )
}

#[test]
fn a_module_may_use_garbage_collection_and_exceptions_within_its_memory() {
    const TRY: &str = "try bare.wasm demo.localhost --set memory=32MB --set timeout=1m";

    for (count, keeps) in [(200, 0), (3, 1)] {
        let records = json_lines(&workspace_with_module(&module_with_garbage(count, keeps)).run_command(TRY, 0).stdout);
        assert_eq!(records[0]["_kind"], "done");
    }

    let stderr = workspace_with_module(&module_with_garbage(40, 1)).run_command(TRY, 1).stderr;
    assert_contains_all(&stderr, &["`memory` of 32MB"]);
}

#[test]
fn a_core_module_may_export_a_hook_alone() {
    // The bytes at 0 are a `result` that holds the verdict `reject`.
    let workspace = workspace_with_module(
        r#"(module (memory (export "memory") 1) (data (i32.const 4) "\02")
             (func (export "scrape:plugin/judge-hook@1.1.0#judge") (param i32) (result i32) (i32.const 0)))"#,
    );

    assert_contains_all(&workspace.run_command("try bare.wasm demo.localhost", 0).stderr, &["It would reject"]);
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
