//! What a released engine stored still opens. `frozen/freeze.sh` made these states, and they are never made again.

use serde_json::json;

use crate::harness::{Postgres, Trial, assert_has, json_lines, repository};

fn unpack(name: &str) -> Trial {
    let trial = Trial::empty();
    trial.shell(&format!("tar -xzf '{}'", repository().join("tests/frozen").join(name).display()));
    trial
}

fn read_and_resume(trial: &Trial, state: &str, database: &str) {
    let shell = format!("export STATE={state} DATABASE={database}");
    let engine = |arguments: &str| trial.start_after(&shell, arguments).expect(0);
    for run in 1..=3 {
        assert_eq!(engine(&format!("export job.toml --run {run}")).stdout, trial.read(&format!("{run}.expected")));
    }
    assert_has(&engine("export job.toml --run 1 --pages").stdout, &["\"attempts\":2"]);
    assert_has(&engine("export job.toml --run 1 --links").stdout, &["Classic Kettle"]);
    let changes = engine("changes job.toml");
    assert_has(&changes.stdout, &["price: 79.99 → 63.99"]);
    assert_has(&changes.stderr, &["Run 2 against run 1: 0 added"]);

    let stopped = trial.read("3.expected");
    assert!((1..40).contains(&stopped.lines().count()));
    assert_has(&engine("run job.toml").stderr, &["Resuming run 3"]);
    assert!(trial.read("out.jsonl").starts_with(&stopped));
    assert_eq!(trial.records().len(), 40);
    assert!(json_lines(&engine("changes job.toml --json").stdout).iter().all(|change| change["change"] == "changed"));
    engine("replay job.toml --run 1 --set output.1.path=replayed.jsonl");
    assert_eq!(trial.read("replayed.jsonl").lines().count(), 40);
}

const COUNTS: &str = "SELECT count(*) AS rows, count(DISTINCT sku) AS skus FROM product";

#[test]
fn a_folder_of_format_1_is_read_and_resumed() {
    let trial = unpack("format-1/folder.tar.gz");
    read_and_resume(&trial, "state", "out.db");
    assert!(!trial.path("out.jsonl.kept").exists());
    assert_eq!(trial.sqlite("out.db", COUNTS), [json!([120, 40])]);
}

#[test]
fn a_database_of_format_1_is_read_and_resumed() {
    let (Some(server), trial) = (Postgres::new(), unpack("format-1/postgres.tar.gz")) else { return };
    server.execute(&format!("\\include {}", trial.path("dump.sql").display()));
    read_and_resume(&trial, &server.url(), &server.url());
    assert_eq!(server.rows(COUNTS), [json!({ "rows": 120, "skus": 40 })]);
}
