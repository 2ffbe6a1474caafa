//! Tests that what users made with a released engine still works.
//!
//! The archives in `frozen/` are never regenerated. Each of state holds two finished runs and a stopped one, with the
//! records that the released engine exported for run N in `N.expected`.

use serde_json::{Value, json};

use crate::harness::{Postgres, Workspace, assert_contains_all, json_lines, repository, tools};
use crate::hooks::assert_every_hook_works;

/// A query that counts the rows in the job's database output, and the products that they are about.
const COUNT_PRODUCTS: &str = "SELECT count(*) AS rows, count(DISTINCT sku) AS skus FROM product";

/// Unpacks an archive from `tests/frozen` into a new folder.
pub fn unpack(name: &str) -> Workspace {
    let archive = repository().join("tests/frozen").join(name);
    let workspace = Workspace::empty();
    workspace.shell(&format!("tar -xzf '{}'", archive.display()));
    workspace
}

/// Asserts that the stored runs can be read, the stopped one resumed, and the first one replayed.
///
/// `state` is where the job keeps its state, and `database` is its second output.
fn assert_reads_and_resumes(workspace: &Workspace, state: &str, database: &str) {
    let environment = format!("export STATE={state} DATABASE={database}");
    let engine = |arguments: &str| workspace.start_with_setup(&environment, arguments).expect(0);

    // The records, pages, links and changes are all readable.
    for run in 1..=3 {
        let exported = engine(&format!("export job.toml --run {run}")).stdout;
        assert_eq!(exported, workspace.read(&format!("{run}.expected")));
    }
    assert_contains_all(&engine("export job.toml --run 1 --pages").stdout, &["\"attempts\":2"]);
    assert_contains_all(&engine("export job.toml --run 1 --links").stdout, &["Classic Kettle"]);
    let changes = engine("changes job.toml");
    assert_contains_all(&changes.stdout, &["price: 79.99 → 63.99"]);
    assert_contains_all(&changes.stderr, &["Run 2 against run 1: 0 added"]);

    // The runs have a health, although the first release stored none. The stopped run has that of the run before it.
    let status = &json_lines(&engine("status job.toml --json").stdout)[0];
    assert_eq!([&status["health"], &status["health_run"], &status["problems"]], [&json!("ok"), &json!(2), &json!([])]);
    assert_contains_all(&engine("report job.toml --run 1 --to -").stdout, &["Health: ok"]);

    // Run 3 stopped with only some of the 40 products. Resuming it adds the others.
    let records_before_resume = workspace.read("3.expected");
    assert!((1..40).contains(&records_before_resume.lines().count()));
    assert_contains_all(&engine("run job.toml").stderr, &["Resuming run 3"]);
    assert!(workspace.read("out.jsonl").starts_with(&records_before_resume));
    assert_eq!(workspace.records().len(), 40);

    // Old and new records still match by key, so none counts as added or removed.
    let changes = json_lines(&engine("changes job.toml --json").stdout);
    assert!(changes.iter().all(|change| change["change"] == "changed"));

    // The replay goes to a file in place of the database, whose rows the caller counts.
    engine("replay job.toml --run 1 --set output.1.path=replayed.jsonl");
    assert_eq!(workspace.read("replayed.jsonl").lines().count(), 40);
}

/// The folders that hold the state of each release.
const RELEASES: [&str; 2] = ["format-1", "release-2"];

#[test]
fn each_releases_folder_is_read_and_resumed() {
    for release in RELEASES {
        let workspace = unpack(&format!("{release}/folder.tar.gz"));

        assert_reads_and_resumes(&workspace, "state", "out.db");

        // The engine recognised the output files as ones that it wrote.
        assert_eq!(workspace.shell("find . -name '*.kept'"), "", "{release}");
        assert_eq!(workspace.sqlite("out.db", COUNT_PRODUCTS), [json!([120, 40])], "{release}");
    }
}

#[test]
fn each_releases_database_is_read_and_resumed() {
    for release in RELEASES {
        let Some(server) = Postgres::new() else { return };
        let workspace = unpack(&format!("{release}/postgres.tar.gz"));
        server.execute(&format!("\\include {}", workspace.path("dump.sql").display()));

        assert_reads_and_resumes(&workspace, &server.url(), &server.url());

        assert_eq!(server.rows(COUNT_PRODUCTS), [json!({ "rows": 120, "skus": 40 })], "{release}");
    }
}

#[test]
fn the_second_releases_known_pages_and_input_rows_are_kept() {
    let workspace = unpack("release-2/folder.tar.gz");

    let stderr =
        workspace.start_with_setup("export STATE=state DATABASE=out.db", "run job.toml --fresh").expect(0).stderr;

    assert_contains_all(&stderr, &["1 reused"]);
    assert_contains_all(&workspace.read("passed.csv"), &["from a row"]);
}

#[test]
fn the_first_releases_configs_run() {
    let Some(tool_setup) = tools("chromium") else { return };
    let workspace = unpack("1.0.0/examples.tar.gz");

    for name in ["api", "listing", "login", "markdown", "news", "prices", "render", "seo", "tables", "uptime"] {
        let command = format!("run configs/{name}.toml --set rate.per_host=1000");
        let stderr = workspace.start_with_setup(&tool_setup, &command).expect(0).stderr;
        assert!(name == "uptime" || !stderr.contains(" 0 records"), "{name}: {stderr}");
    }
    workspace.run_command("check configs/survey.toml", 0);
    assert_eq!(workspace.read("configs/prices.jsonl").lines().count(), 240);
}

/// Asserts that a schema has every key that an earlier one has.
fn assert_has_keys_of(earlier: &Value, schema: &Value, path: &str) {
    for (key, property) in earlier["properties"].as_object().into_iter().flatten() {
        assert!(schema["properties"].get(key).is_some(), "{path}{key} has gone");
        assert_has_keys_of(property, &schema["properties"][key], &format!("{path}{key}."));
    }
    for inner in ["items", "additionalProperties"] {
        if earlier[inner].is_object() {
            assert_has_keys_of(&earlier[inner], &schema[inner], path);
        }
    }
}

#[test]
fn every_config_key_of_the_first_release_is_still_read() {
    let workspace = unpack("1.0.0/examples.tar.gz");
    let earlier: Value = serde_json::from_str(&workspace.read("engine/assets/config.schema.json")).unwrap();
    let schema: Value = serde_json::from_str(&workspace.run_command("schema", 0).stdout).unwrap();

    // A test in `manual.rs` shows that the schema has just the keys that the engine reads.
    assert!(earlier["properties"]["crawl"]["properties"]["seeds"].is_object());
    assert_has_keys_of(&earlier, &schema, "");
}

#[test]
fn the_first_releases_script_gives_the_records_that_it_gave_then() {
    let workspace = unpack("1.0.0/examples.tar.gz");
    workspace.shell("cp -R plugins/examples/fixtures plugins/examples/js/");

    let tested = workspace.run_command("plugin test plugins/examples/js/plugin.js", 0);

    assert_contains_all(&tested.stderr, &["2 of 2 fixtures passed"]);
}

#[test]
fn every_hook_of_the_second_releases_plugins_works() {
    for plugin in ["c.wasm", "js.wasm", "rust.wasm", "ts.wasm", "script.js"] {
        assert_every_hook_works(&unpack("release-2/plugins.tar.gz"), plugin);
    }
}
