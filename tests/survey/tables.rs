//! Tests that a survey's tables exist before they have rows, and that a replay does not empty its outputs.

use std::fs;

use serde_json::{Value, json};

use super::{configure_survey, rows};
use crate::harness::{Site, Workspace, assert_contains_all, repository};

fn manual() -> String {
    fs::read_to_string(repository().join("docs/survey.md")).unwrap()
}

/// Returns the SQL examples of the manual.
pub fn manual_queries() -> Vec<String> {
    let mut queries = Vec::new();
    for after_fence in manual().split("```sql\n").skip(1) {
        let code_block = after_fence.split("```").next().unwrap();
        queries.extend(code_block.split_inclusive(";\n").map(str::to_owned));
    }
    assert_eq!(queries.len(), 10);
    queries
}

/// Asserts that the records in `out.db` have needed no column that was not there from the start.
pub fn assert_only_declared_columns(workspace: &Workspace) {
    // A declared table ends with `_fetched_at`.
    let sql = "
        SELECT later.table_name, later.column_name
        FROM _columns AS last JOIN _columns AS later USING (table_name)
        WHERE last.column_name = '_fetched_at' AND later.rowid > last.rowid";
    assert_eq!(rows(workspace, sql), json!([]));
}

/// Surveys one site that works, under a name that needs no DNS server.
fn survey_healthy_site(survey: Value) -> (Site, Workspace) {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::empty();
    configure_survey(&workspace, &[site.url("/")], survey, json!({}));
    workspace.run_command("run job.toml --set crawl.archive=true", 0);
    (site, workspace)
}

#[test]
fn every_query_and_column_in_the_manual_works_on_a_list_with_nothing_to_report() {
    let (_site, workspace) = survey_healthy_site(json!({}));
    workspace.run_command("export job.toml --to exported.db", 0);

    let mut queries = manual_queries();
    let manual = manual();
    let other_tables = manual.split("| Table | One row for each | Columns |\n").nth(1).unwrap();
    for line in other_tables.lines().skip(1).take_while(|line| !line.is_empty()) {
        let cells: Vec<&str> = line.split('|').collect();
        queries.push(format!("SELECT {}, _url FROM {}", cells[3], cells[1]));
    }

    assert_eq!(queries.len(), 23);
    assert_eq!(rows(&workspace, "SELECT * FROM site_failure"), json!([]));
    for sql in queries {
        assert_eq!(workspace.sqlite("out.db", &sql), workspace.sqlite("exported.db", &sql), "{sql}");
    }
}

#[test]
fn a_part_that_is_off_or_a_kind_that_is_not_wanted_gets_no_table() {
    let off = json!({ "http": false, "page": false, "technologies": false, "tls": false, "findings": false });
    let (_site, workspace) = survey_healthy_site(off);
    workspace.run_command("export job.toml --to one.db --kind site_failure", 0);

    let sql = "SELECT DISTINCT table_name FROM _columns WHERE column_name <> '' ORDER BY 1";
    assert_eq!(rows(&workspace, sql), json!([["dns"], ["site"], ["site_failure"]]));
    assert_eq!(workspace.sqlite("one.db", sql), [json!(["site_failure"])]);
}

#[test]
fn replaying_a_survey_is_refused_and_a_preview_does_not_count_its_rows_as_removed() {
    let (_site, workspace) = survey_healthy_site(json!({}));
    workspace.run_command("run job.toml --set output.0.path=out.jsonl", 0);
    let records = workspace.records();

    let stderr = workspace.run_command("replay job.toml --set output.0.path=out.jsonl", 2).stderr;
    let preview = workspace.run_command("replay job.toml --diff", 0);

    assert_contains_all(&stderr, &["a survey cannot be replayed"]);
    assert!(!records.is_empty());
    assert_eq!(workspace.records(), records);
    assert_eq!(workspace.status("run"), json!([2]));
    assert_eq!(preview.stdout, "");
}
