//! One node of the graph, with everything that the run has stored about its page.
//!
//! A page is looked up in the view, and read from the store afterwards, when the view is no longer locked.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::model::{PageEntry, Record, fields};
use scrape_core::page::Page;
use scrape_core::response::media;
use scrape_core::text::clip;
use serde_json::{Value, json};

use super::{Graph, NodeId, State};
use crate::server::api::ApiError;
use crate::server::query::Query;
use crate::server::records::for_display;
use crate::server::view::RunView;
use crate::store::links::with_final_urls;
use crate::store::{Chunk, Cursor, Part, Runs};

/// How many links are listed in each direction, unless the `links` parameter asks for more.
const DEFAULT_LINKS_SHOWN: usize = 200;
const MAX_RECORDS_SHOWN: usize = 50;
const MAX_SOURCE_CHARS: usize = 100_000;
/// How much of an unknown URL an error message repeats.
const MAX_URL_CHARS: usize = 200;

/// A page of a run, and where to read more about it.
pub struct StoredPage {
    runs: Arc<dyn Runs>,
    run: u32,
    state: State,
    /// What the graph knows: the page's URL, state, depth and neighbours.
    summary: Value,
    /// It is `None` until the page has been logged.
    location: Option<LogLocation>,
}

/// Where the store has a page.
struct LogLocation {
    /// The start of the chunk that has the page.
    cursor: Cursor,
    /// The position of the page's entry in that chunk.
    entry_index: usize,
}

impl StoredPage {
    /// Looks up the `url` parameter in the view's graph.
    pub fn find(view: &RunView, query: &Query) -> Result<Self, ApiError> {
        let graph = &view.graph;
        let url = query.get("url").unwrap_or_default();
        let Some(id) = graph.find_typed(url) else {
            return Err(ApiError::not_found(format!("run {} has no page {}", view.run, clip(url, MAX_URL_CHARS))));
        };
        let node = graph.node(id);
        let max_links = query.number("links")?.unwrap_or(DEFAULT_LINKS_SHOWN);

        let targets = graph.links.iter().filter(|link| link.from == id).map(|link| link.to);
        let inbound = graph.links.iter().filter(|link| link.to == id || graph.destination(link.to) == id);
        let mut referrers: Vec<NodeId> = inbound.map(|link| link.from).filter(|&from| from != id).collect();
        referrers.dedup();
        let redirects = (0..).zip(&graph.nodes).filter(|(_, other)| other.redirects_to == Some(id));
        let summary = json!({
            "url": &*node.url,
            "state": node.state,
            "depth": node.depth,
            "has_links": graph.has_links,
            "found_on": node.parent.map(|parent| &*graph.node(parent).url),
            "redirects_to": node.redirects_to.map(|target| &*graph.node(target).url),
            "redirects_in": describe_neighbours(graph, redirects.map(|(id, _)| id), max_links),
            "out": describe_neighbours(graph, targets, max_links),
            "in": describe_neighbours(graph, referrers.into_iter(), max_links),
        });
        let location = node.log_position.map(|position| LogLocation {
            cursor: view.cursors[position.chunk_index as usize].clone(),
            entry_index: position.entry_index as usize,
        });
        Ok(Self { runs: Arc::clone(&view.runs), run: view.run, state: node.state, summary, location })
    }

    /// Reads the page's response from the run's archive. If it is not there, the error has status 404 and says why.
    pub fn archived_page(&self) -> Result<Page> {
        if let Some((entry, _)) = self.read_entry(&[Part::Pages])?
            && let Some(page) = self.read_archive(&entry)?
        {
            return Ok(page);
        }
        let reason = match self.state {
            State::Queued => "that page is still queued, and has not been fetched",
            State::Unvisited => "a page links to that URL, but the crawl has left it out",
            State::Disallowed => "robots.txt disallows that page, so it has not been fetched",
            State::Failed | State::Unchecked => "the request for that page has failed, so the run has no copy of it",
            _ if !self.runs.archive(self.run)?.is_empty() => {
                "the archive has no copy of that page, as with a link that was only checked or a page that was reused"
            }
            _ if !self.runs.workers(self.run)?.is_empty() => {
                "this machine has no archive of the run; with crawl.archive = true, each worker keeps its own pages"
            }
            _ => "the run has no archive; set crawl.archive = true, and run the crawl again",
        };
        Err(ApiError::not_found(reason).into())
    }

    /// Returns the page's entry in the page log, and its chunk. `parts` must include the pages.
    fn read_entry(&self, parts: &[Part]) -> Result<Option<(PageEntry, Chunk)>> {
        let Some(location) = &self.location else { return Ok(None) };
        let chunk = self.runs.read(self.run, &location.cursor, parts)?.unwrap_or_default();
        Ok(chunk.pages.get(location.entry_index).cloned().map(|entry| (entry, chunk)))
    }

    fn read_archive(&self, entry: &PageEntry) -> Result<Option<Page>> {
        let Some(location) = &self.location else { return Ok(None) };
        Ok(self.runs.response(self.run, &location.cursor, &entry.url)?.map(Page::new))
    }

    /// Returns the `/api/page` response: the summary, and any records, log entry, title and source that are stored.
    pub fn describe(&self) -> Result<Value> {
        let mut details = self.summary.clone();
        let Some((entry, chunk)) = self.read_entry(&[Part::Pages, Part::Records, Part::Links])? else {
            return Ok(details);
        };
        details["entry"] = json!(entry);
        // The rest belongs to the page that the URL leads to.
        if self.state == State::Redirected {
            return Ok(details);
        }

        let records: Vec<&Record> = chunk.records.iter().filter(|it| is_from_page(it, &entry.final_url)).collect();
        let rows = records.iter().take(MAX_RECORDS_SHOWN).map(|record| parse_normalised(&record.json).map(for_display));
        details["records"] = json!(rows.collect::<Result<Vec<Row>, _>>()?);
        details["record_count"] = records.len().into();
        let links = with_final_urls(&chunk.pages, chunk.links).into_iter().find(|it| it.page.url == entry.final_url);
        details["title"] = json!(links.and_then(|copy| copy.page.title));

        if let Some(page) = self.read_archive(&entry)?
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
fn describe_neighbours(graph: &Graph, mut ids: impl Iterator<Item = NodeId>, max_listed: usize) -> Value {
    let mut shown = Vec::new();
    for id in ids.by_ref().take(max_listed) {
        let node = graph.node(id);
        shown.push(json!({ "url": &*node.url, "state": node.state }));
    }
    json!({ "count": shown.len() + ids.count(), "nodes": shown })
}

fn is_from_page(record: &Record, final_url: &str) -> bool {
    fields::parse(&record.json).is_ok_and(|fields| fields::record_url(&fields) == final_url)
}
