//! One node of the graph, with everything that the run has stored about its page.
//!
//! A page is looked up in the view, and read from the store afterwards, when the view is no longer locked.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::model::{Record, fields};
use scrape_core::page::Page;
use scrape_core::response::media;
use scrape_core::text::clip;
use serde_json::{Value, json};

use super::api::ApiError;
use super::graph::{Graph, NodeId};
use super::view::RunView;
use crate::store::{Cursor, Part, Runs};

/// How many links are listed in each direction.
const MAX_LINKS_SHOWN: usize = 200;
const MAX_RECORDS_SHOWN: usize = 50;
const MAX_SOURCE_CHARS: usize = 100_000;
/// How much of an unknown URL an error message repeats.
const MAX_URL_CHARS: usize = 200;

/// A page of a run, and where to read more about it.
pub struct StoredPage {
    runs: Arc<dyn Runs>,
    run: u32,
    /// What the graph knows: the page's URL, state, depth and neighbours.
    summary: Value,
    /// It is `None` until the page has been logged.
    location: Option<LogLocation>,
}

/// Where the store has a page.
struct LogLocation {
    /// The start of the chunk that has the page.
    cursor: Cursor,
    /// The page's URL in that chunk.
    url: Arc<str>,
}

impl StoredPage {
    /// Looks up a URL in the view's graph.
    pub fn find(view: &RunView, url: &str) -> Result<Self> {
        let graph = &view.graph;
        let Some(id) = graph.find(url) else {
            let message = format!("run {} has no page {}", view.run, clip(url, MAX_URL_CHARS));
            return Err(ApiError::not_found(message).into());
        };
        let node = graph.node(id);

        let targets = graph.links.iter().filter(|link| link.from == id).map(|link| link.to);
        let referrers = graph.links.iter().filter(|link| link.to == id).map(|link| link.from);
        let summary = json!({
            "url": &*node.url,
            "state": node.state,
            "depth": node.depth,
            "out": describe_neighbours(graph, targets),
            "in": describe_neighbours(graph, referrers),
        });
        let location = node.log_position.map(|position| LogLocation {
            cursor: view.cursors[position.chunk_index as usize].clone(),
            url: Arc::clone(&graph.node(position.logged_as).url),
        });
        Ok(Self { runs: Arc::clone(&view.runs), run: view.run, summary, location })
    }

    /// Reads the page's response from the run's archive, and fails with status 404 if it is not there.
    pub fn archived_page(&self) -> Result<Page> {
        match self.read_archive()? {
            Some(page) => Ok(page),
            None => Err(ApiError::not_found("that page is not in the run's archive; set crawl.archive = true").into()),
        }
    }

    fn read_archive(&self) -> Result<Option<Page>> {
        let Some(location) = &self.location else { return Ok(None) };
        let download = self.runs.response(self.run, &location.cursor, &location.url)?;
        Ok(download.map(Page::new))
    }

    /// Returns the `/api/page` response: the summary, and any records, log entry, title and source that are stored.
    pub fn describe(&self) -> Result<Value> {
        let mut details = self.summary.clone();
        let Some(location) = &self.location else { return Ok(details) };
        let url = &*location.url;
        let parts = [Part::Pages, Part::Records, Part::Links];
        let chunk = self.runs.read(self.run, &location.cursor, &parts)?.unwrap_or_default();
        let Some(entry) = chunk.pages.iter().rfind(|page| page.url == url) else { return Ok(details) };

        details["records"] = records_from_page(&chunk.records, &entry.final_url)?.into();
        details["entry"] = json!(entry);
        let page_links = chunk.links.iter().find(|page| page.url == url);
        details["title"] = json!(page_links.and_then(|page| page.title.as_ref()));

        if let Some(page) = self.read_archive()?
            && media::is_readable(&page.media_type)
        {
            let source: String = page.text().chars().take(MAX_SOURCE_CHARS).collect();
            details["source"] = source.into();
            details["is_html"] = media::is_html(&page.media_type).into();
        }
        Ok(details)
    }
}

/// Counts all of these nodes, and lists the first few.
fn describe_neighbours(graph: &Graph, mut ids: impl Iterator<Item = NodeId>) -> Value {
    let mut shown = Vec::new();
    for id in ids.by_ref().take(MAX_LINKS_SHOWN) {
        let node = graph.node(id);
        shown.push(json!({ "url": &*node.url, "state": node.state }));
    }
    json!({ "count": shown.len() + ids.count(), "nodes": shown })
}

/// Returns the first few of the records that were extracted from the page at `final_url`.
fn records_from_page(records: &[Record], final_url: &str) -> Result<Vec<Row>> {
    let is_from_page =
        |record: &&Record| fields::parse(&record.json).is_ok_and(|fields| fields::record_url(&fields) == final_url);
    let mut rows = Vec::new();
    for record in records.iter().filter(is_from_page).take(MAX_RECORDS_SHOWN) {
        rows.push(parse_normalised(&record.json)?);
    }
    Ok(rows)
}
