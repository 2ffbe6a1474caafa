//! `/api/try`: runs a selector or a script on a stored page. It stores nothing and makes no request.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;
use scrape_core::compare::parse_normalised;
use scrape_core::config::{Problems, RawConfig};
use scrape_core::model::Timestamp;
use scrape_core::page::Page;
use scrape_sandbox::{CallMode, Function, Plugin, Source};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Crawl;
use super::api::ApiError;
use super::query::parse_body;
use crate::job::on_plugin_thread;
use crate::log::Topic;

/// How many rows a response has at most, and how many notes.
const MAX_ROWS_SHOWN: usize = 200;

/// The body of a request.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Input {
    /// A selector, whose matches are listed.
    Selector(String),
    /// The source of a JavaScript plugin.
    Script(String),
}

/// Runs the selectors and scripts that are typed into the dashboard.
#[derive(Default)]
pub struct Playground {
    /// Lets one script run at a time, so that the lines that are logged meanwhile are that script's.
    script_lock: Mutex<()>,
}

impl Playground {
    /// Runs the selector or script in `body` on the page. Any failure of either is an error with status 400.
    pub fn run(&self, crawl: &Crawl, page: Page, body: &[u8]) -> Result<Value> {
        let result = match parse_body(body)? {
            Input::Selector(selector) => run_selector(&page, &selector),
            Input::Script(script) => on_plugin_thread("playground", || self.run_script(crawl, page, script))?,
        };
        Ok(result.map_err(ApiError::bad_request)?)
    }

    /// Returns the script's records as `rows`, and the lines that it logs and the requests that it makes as `notes`.
    fn run_script(&self, crawl: &Crawl, page: Page, script: String) -> Result<Value> {
        let _guard = self.script_lock.lock();
        let started_at = Timestamp::now();

        let spec = RawConfig::default_plugin_spec("playground.js");
        let source = Source::from_code(&spec, script.into_bytes(), &crawl.sandbox).map_err(|problem| vec![problem]);
        let loaded = source.and_then(|source| Plugin::load(&spec, source, &crawl.sandbox));
        let plugin = loaded.map_err(|problems| Problems::default().to_error(&problems))?;
        ensure!(plugin.has(Function::Extract), "the playground calls only `extract`, which this script does not have");
        let extraction =
            plugin.extract(&Arc::new(page), CallMode::Authoring).map_err(|failure| anyhow!(failure.detail))?;

        let topic = Topic::Log(spec.name.clone());
        let lines = crawl.log.lines(|line| line.time >= started_at && line.topic == topic);
        let messages = lines.into_iter().map(|line| line.message);
        let requests = extraction.follow_ups.iter().map(|request| format!("It would request {}", request.url));
        let notes: Vec<String> = messages.chain(requests).take(MAX_ROWS_SHOWN).collect();

        let mut rows = Vec::new();
        for record in extraction.records.iter().take(MAX_ROWS_SHOWN) {
            rows.push(parse_normalised(&record.json)?);
        }
        Ok(json!({ "rows": rows, "notes": notes }))
    }
}

fn run_selector(page: &Page, selector: &str) -> Result<Value> {
    let rows = page.describe_matches(selector, MAX_ROWS_SHOWN)?;
    Ok(json!({ "rows": rows, "notes": [] }))
}
