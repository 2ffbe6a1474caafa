//! `/api/log`: a run's latest responses, queued URLs, errors and messages. Each kind has a buffer to itself, so the
//! responses of a fast crawl never push out an error.

use std::collections::{HashMap, VecDeque};

use regex::Regex;
use scrape_core::model::{PageEntry, Request, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use super::api::ApiError;
use super::query::Query;
use crate::log::{Level, Line, LogBuffer};

/// How many events each buffer keeps.
const MAX_EVENTS_KEPT: usize = 2000;
const MAX_ENTRIES_SHOWN: usize = 200;

/// One event, as the browser receives it.
#[derive(Serialize)]
struct Entry {
    /// `response`, `error`, `queued`, `message` or `warning`.
    kind: &'static str,
    time: Timestamp,
    url: Option<String>,
    status: Option<u16>,
    #[serde(rename = "ms")]
    elapsed_ms: Option<u64>,
    bytes: Option<u64>,
    /// A message, or the detail of a page's error.
    text: Option<String>,
}

impl Entry {
    fn new(kind: &'static str, time: Timestamp) -> Self {
        Self { kind, time, url: None, status: None, elapsed_ms: None, bytes: None, text: None }
    }

    fn from_page(page: &PageEntry) -> Self {
        Self {
            kind: if page.error.is_some() { "error" } else { "response" },
            time: page.fetched_at,
            url: Some(page.url.clone()),
            status: page.status,
            elapsed_ms: Some(page.elapsed_ms),
            bytes: Some(page.bytes),
            text: page.detail.clone(),
        }
    }

    fn from_queued(queued: &QueuedUrl) -> Self {
        Self { url: Some(queued.url.clone()), ..Self::new("queued", queued.time) }
    }

    fn from_line(line: Line) -> Self {
        let kind = if line.level == Level::Info { "message" } else { "warning" };
        Self { text: Some(line.message), ..Self::new(kind, line.time) }
    }

    /// Returns whether the search finds anything in the entry's URL, text or status.
    fn matches(&self, search: &Regex) -> bool {
        self.url.as_ref().is_some_and(|url| search.is_match(url))
            || self.text.as_ref().is_some_and(|text| search.is_match(text))
            || self.status.is_some_and(|status| search.is_match(&status.to_string()))
    }
}

/// A URL, and roughly when it was queued.
struct QueuedUrl {
    time: Timestamp,
    url: String,
}

/// The latest events of one run. Each buffer has its oldest event first.
pub struct Feed {
    /// The pages that had no error.
    pages: VecDeque<PageEntry>,
    errors: VecDeque<PageEntry>,
    queued: VecDeque<QueuedUrl>,
    /// When the last page was fetched, or when the run started if there is none.
    last_fetched_at: Timestamp,
}

impl Feed {
    /// Returns an empty feed for a run that started at this time.
    pub fn new(started_at: Timestamp) -> Self {
        Self { pages: VecDeque::new(), errors: VecDeque::new(), queued: VecDeque::new(), last_fetched_at: started_at }
    }

    /// Adds the pages and queued requests of a chunk of the log.
    pub fn add(&mut self, pages: Vec<PageEntry>, queued: Vec<Request>) {
        // A request has no time of its own. It is queued when its parent page is committed, so it takes that page's.
        let fetch_times: HashMap<&str, Timestamp> = pages.iter().map(|page| (&*page.url, page.fetched_at)).collect();
        for request in queued {
            let parent_time = request.parent.as_deref().and_then(|parent| fetch_times.get(parent).copied());
            let time = parent_time.unwrap_or(self.last_fetched_at);
            push_bounded(&mut self.queued, QueuedUrl { time, url: request.url });
        }

        for page in pages {
            self.last_fetched_at = page.fetched_at;
            let buffer = if page.error.is_some() { &mut self.errors } else { &mut self.pages };
            push_bounded(buffer, page);
        }
    }

    /// Returns the latest pages that had no error, the newest first.
    pub fn pages(&self) -> impl Iterator<Item = &PageEntry> {
        self.pages.iter().rev()
    }

    /// Returns the latest events and messages that match the `kinds` and `q` parameters, the newest first.
    pub fn latest(&self, query: &Query, log: &LogBuffer) -> Result<Value, ApiError> {
        let kinds = query.get("kinds").unwrap_or_default();
        let search = query.search()?;

        let pages = self.pages.iter().chain(&self.errors).map(Entry::from_page);
        let queued = self.queued.iter().map(Entry::from_queued);
        let messages = log.lines(|_| true).into_iter().map(Entry::from_line);
        let all = pages.chain(queued).chain(messages);
        let mut entries: Vec<Entry> =
            all.filter(|entry| kinds.contains(entry.kind) && entry.matches(&search)).collect();
        entries.sort_by_key(|entry| entry.time);

        let newest: Vec<&Entry> = entries.iter().rev().take(MAX_ENTRIES_SHOWN).collect();
        Ok(json!({ "entries": newest }))
    }
}

/// Appends an event, and drops the oldest one if the buffer is full.
fn push_bounded<T>(buffer: &mut VecDeque<T>, event: T) {
    if buffer.len() == MAX_EVENTS_KEPT {
        buffer.pop_front();
    }
    buffer.push_back(event);
}
