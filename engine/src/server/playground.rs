//! `/api/try`: runs a selector or a script on a stored page. It stores nothing and makes no request.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use scrape_core::compare::parse_normalised;
use scrape_core::config::{Problems, RawConfig};
use scrape_core::model::Record;
use scrape_core::page::Page;
use scrape_sandbox::{CallMode, Extraction, Function, Plugin, Sandbox, Source};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::ApiError;
use super::query::parse_body;
use super::records::for_display;
use crate::job::on_plugin_thread;
use crate::log::{LogBuffer, Topic};

/// How many rows of one kind a response has at most, and how many notes.
const MAX_ROWS_SHOWN: usize = 200;
const MAX_KINDS_SHOWN: usize = 20;
/// A selector's matches are counted up to here.
const MAX_MATCHES_COUNTED: usize = 2000;

/// The body of a request.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Input {
    /// A selector, whose matches are listed.
    Selector(String),
    /// The source of a JavaScript plugin.
    Script(String),
}

/// Runs the selector or script in `body` on the page.
///
/// The response has a group of rows for each kind, with their `total`. Its `notes` have the lines that a script has
/// logged and the requests that it has made. If the script has failed, the reason is in `error`.
pub fn respond(sandbox: &Sandbox, page: Page, body: &[u8]) -> Result<Value> {
    match parse_body(body)? {
        Input::Selector(selector) => run_selector(&page, &selector),
        Input::Script(script) => on_plugin_thread("playground", || run_script(sandbox, page, script))?,
    }
}

fn run_selector(page: &Page, selector: &str) -> Result<Value> {
    let matches = page.describe_matches(selector, MAX_MATCHES_COUNTED).map_err(ApiError::bad_request)?;
    let mut groups = Vec::new();
    if !matches.is_empty() {
        let rows = &matches[..matches.len().min(MAX_ROWS_SHOWN)];
        let may_have_more = matches.len() == MAX_MATCHES_COUNTED;
        groups.push(json!({ "kind": null, "rows": rows, "total": matches.len(), "may_have_more": may_have_more }));
    }
    Ok(json!({ "groups": groups, "notes": [] }))
}

fn run_script(sandbox: &Sandbox, page: Page, script: String) -> Result<Value> {
    // The script's lines go to a buffer of their own, and so stay out of the crawl's log.
    let log = LogBuffer::new();
    let result = log.span().in_scope(|| extract(sandbox, page, script));
    let lines = log.lines(|line| matches!(line.topic, Topic::Log(_)));
    let mut notes: Vec<String> = lines.into_iter().map(|line| line.message).collect();

    let (extraction, error) = match result {
        Ok(extraction) => (extraction, None),
        Err(error) => (Extraction::default(), Some(error.to_string())),
    };
    notes.extend(extraction.follow_ups.iter().map(|request| format!("It would request {}", request.url)));
    if notes.len() > MAX_ROWS_SHOWN {
        let omitted = notes.drain(MAX_ROWS_SHOWN..).count();
        notes.push(format!("And {omitted} more."));
    }

    let kinds = by_kind(&extraction.records);
    if kinds.len() > MAX_KINDS_SHOWN {
        notes.push(format!("Only the first {MAX_KINDS_SHOWN} kinds are shown."));
    }
    let mut groups = Vec::new();
    for records in kinds.iter().take(MAX_KINDS_SHOWN) {
        let mut rows = Vec::new();
        for record in records.iter().take(MAX_ROWS_SHOWN) {
            rows.push(for_display(parse_normalised(&record.json)?));
        }
        groups.push(json!({ "kind": records[0].kind, "rows": rows, "total": records.len() }));
    }
    Ok(json!({ "groups": groups, "notes": notes, "error": error }))
}

fn extract(sandbox: &Sandbox, page: Page, script: String) -> Result<Extraction> {
    let spec = RawConfig::default_plugin_spec("playground.js");
    let source = Source::from_code(&spec, script.into_bytes(), sandbox).map_err(|problem| vec![problem]);
    let loaded = source.and_then(|source| Plugin::load(&spec, source, sandbox));
    let plugin = loaded.map_err(|problems| Problems::default().to_error(&problems))?;
    ensure!(plugin.has(Function::Extract), "the playground calls only `extract`, which this script does not have");
    plugin.extract(&Arc::new(page), CallMode::Authoring).map_err(|failure| anyhow!(failure.detail))
}

/// Groups records by kind, in the order in which the kinds first appear. It stops at one kind more than are shown.
fn by_kind(records: &[Record]) -> Vec<Vec<&Record>> {
    let mut groups: Vec<Vec<&Record>> = Vec::new();
    for record in records {
        match groups.iter().position(|group| group[0].kind == record.kind) {
            Some(index) => groups[index].push(record),
            None if groups.len() <= MAX_KINDS_SHOWN => groups.push(vec![record]),
            None => {}
        }
    }
    groups
}
