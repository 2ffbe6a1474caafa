//! Tests that state stored by a released engine still opens.
//!
//! `frozen/freeze.sh` made the archives, and they are never regenerated. Each holds two finished runs and a stopped
//! one, with the records that the released engine exported for run N in `N.expected`.

use serde_json::json;

use crate::harness::{Postgres, Workspace, assert_contains_all, json_lines, repository};

/// A query that counts the rows in the job's database output, and the products that they are about.
const COUNT_PRODUCTS: &str = "SELECT count(*) AS rows, count(DISTINCT sku) AS skus FROM product";

/// Unpacks an archive from `tests/frozen` into a new folder.
fn unpack(name: &str) -> Workspace {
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

    // The runs have a health, although none was stored. The stopped run has that of the run before it.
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

#[test]
fn a_folder_of_format_1_is_read_and_resumed() {
    let workspace = unpack("format-1/folder.tar.gz");

    assert_reads_and_resumes(&workspace, "state", "out.db");

    // The engine recognised the output file as one that it wrote.
    assert!(!workspace.path("out.jsonl.kept").exists());
    assert_eq!(workspace.sqlite("out.db", COUNT_PRODUCTS), [json!([120, 40])]);
}

#[test]
fn a_database_of_format_1_is_read_and_resumed() {
    let Some(server) = Postgres::new() else { return };
    let workspace = unpack("format-1/postgres.tar.gz");
    server.execute(&format!("\\include {}", workspace.path("dump.sql").display()));

    assert_reads_and_resumes(&workspace, &server.url(), &server.url());

    assert_eq!(server.rows(COUNT_PRODUCTS), [json!({ "rows": 120, "skus": 40 })]);
}
