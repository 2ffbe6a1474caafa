//! A selector or a script, tried on a stored page.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Crawl;
use super::commands::parse;
use super::http::Rejection;
use super::log::Topic;
use scrape_core::compare::normalised;
use scrape_core::config::{Problems, RawConfig};
use scrape_core::model::Timestamp;
use scrape_core::page::Page;
use scrape_sandbox::{CallMode, Plugin, Source};

const ROWS_SHOWN: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Attempt {
    Selector(String),
    Script(String),
}

/// One script runs at a time.
#[derive(Default)]
pub struct Playground(Mutex<()>);

impl Playground {
    pub fn run(&self, crawl: &Crawl, page: Page, body: &[u8]) -> Result<Value> {
        let result = match parse(body)? {
            Attempt::Selector(css) => {
                page.describe_matches(&css, ROWS_SHOWN).map(|rows| json!({ "rows": rows, "notes": [] }))
            }
            Attempt::Script(text) => std::thread::scope(|scope| {
                let thread = scrape_sandbox::thread("playground")
                    .spawn_scoped(scope, || crawl.log.span().in_scope(|| self.run_script(crawl, page, text)))?;
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }),
        };
        Ok(result.map_err(Rejection::bad)?)
    }

    fn run_script(&self, crawl: &Crawl, page: Page, text: String) -> Result<Value> {
        let (_turn, start) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Timestamp::now());
        let spec = RawConfig::lone_plugin("playground.js");
        let plugin = Plugin::load(&spec, Source::from_code(&spec, text.into_bytes()), &crawl.sandbox)
            .map_err(|problems| Problems::default().to_error(&problems))?;
        let found = plugin.extract(&Arc::new(page), CallMode::Authoring).map_err(|failure| anyhow!(failure.detail))?;
        let logged = crawl.log.lines(|line| line.time >= start && line.topic == Topic::Log(spec.name.clone()));
        let requests = found.follow_ups.iter().map(|request| format!("It would request {}", request.url));
        Ok(json!({
            "rows": found.records.iter().take(ROWS_SHOWN).map(|record| normalised(&record.json)).collect::<Result<Vec<_>, _>>()?,
            "notes": logged.into_iter().map(|line| line.message).chain(requests).take(ROWS_SHOWN).collect::<Vec<_>>(),
        }))
    }
}
