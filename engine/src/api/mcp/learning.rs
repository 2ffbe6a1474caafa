//! The tool that writes a config from an example. It saves nothing.

use std::sync::Arc;
use std::time::Duration;

use scrape_core::page::Page;
use scrape_learn::Given;
use scrape_mcp::Reply;
use serde_json::{Map, Value, json};
use url::Url;

use super::{ToolResult, Tools};
use crate::api::fields::invalid;
use crate::api::{Api, Fields};
use crate::job::{PageFetcher, on_plugin_thread};
use crate::learn::{Draft, DraftOptions, Sample};

const TIME_LIMIT: Duration = Duration::from_secs(55);
const MAX_FIELDS: usize = 50;
const MAX_SHOWN_RECORDS_PER_PAGE: usize = 3;

impl Tools {
    pub(super) async fn learn(&self, mut arguments: Fields) -> ToolResult {
        let url = arguments.url()?;
        let values: Map<String, Value> = arguments.require("fields")?;
        let has_rows = arguments.flag("rows")?;
        arguments.finish()?;
        if !(1..=MAX_FIELDS).contains(&values.len()) || values.keys().any(|name| name.starts_with('_')) {
            return Err(invalid("fields", format_args!("give 1 to {MAX_FIELDS}, whose names do not start with _")));
        }
        let given_of = |(field, value): (String, Value)| {
            let text = if let Value::String(text) = value { text } else { value.to_string() };
            Given { field, text, page: 0, element: None }
        };
        let given: Vec<Given> = values.into_iter().map(given_of).collect();

        let api = Arc::clone(&self.api);
        let work = {
            let url = url.clone();
            async move {
                api.check_address(&url).await?;
                let learner = Arc::clone(&api);
                api.blocking(move || Ok(on_plugin_thread("learn", || learn(&learner, url, &given, has_rows))??)).await
            }
        };
        Ok(Reply::Structured(self.api.answer(&url, TIME_LIMIT, work).await?))
    }
}

fn learn(api: &Api, url: Url, given: &[Given], has_rows: bool) -> anyhow::Result<Value> {
    // This thread cannot be cancelled, so it holds a place of its own in case its caller gives up.
    let _permit = api.admission.admit(&url)?;
    let fetcher = PageFetcher::new(&api.engine, Arc::clone(api.plain_reader.config()))?;
    let options = DraftOptions { has_rows, renders: false, output: "records.jsonl".to_owned() };
    let mut sample = Sample::new(vec![Arc::new(Page::new(fetcher.fetch(url)?))], true);
    let draft = Draft::learn_with_more_pages(&mut sample, given, &options, &fetcher)?;

    let mut pages = Vec::new();
    for (page, records) in sample.pages.iter().zip(&draft.records) {
        let shown = &records[..records.len().min(MAX_SHOWN_RECORDS_PER_PAGE)];
        pages.push(json!({ "url": page.url.as_str(), "total": records.len(), "records": shown }));
    }
    Ok(json!({ "config": draft.text, "pages": pages, "doubts": draft.doubts }))
}
