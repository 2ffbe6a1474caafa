//! The latest responses, queued URLs, errors and messages. Each kind has its own room, so a fast crawl buries no error.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::{Value, json};

use super::http::{Query, Rejection};
use super::log::{Level, LogBuffer};
use scrape_core::model::{PageEntry, Request, Timestamp};

const KEPT: usize = 2000;
const SHOWN: usize = 200;

#[derive(Serialize)]
struct Entry {
    kind: &'static str,
    time: Timestamp,
    url: Option<String>,
    status: Option<u16>,
    ms: Option<u64>,
    bytes: Option<u64>,
    text: Option<String>,
}

pub struct Feed {
    pages: VecDeque<PageEntry>,
    errors: VecDeque<PageEntry>,
    queued: VecDeque<(Timestamp, Request)>,
    latest: Timestamp,
}

fn keep<T>(line: &mut VecDeque<T>, entry: T) {
    if line.len() == KEPT {
        line.pop_front();
    }
    line.push_back(entry);
}

impl Feed {
    pub fn new(start: Timestamp) -> Self {
        Self { pages: VecDeque::new(), errors: VecDeque::new(), queued: VecDeque::new(), latest: start }
    }

    pub fn add(&mut self, pages: Vec<PageEntry>, queued: Vec<Request>) {
        // A URL is queued when the page that has it is committed.
        let times: std::collections::HashMap<_, _> = pages.iter().map(|page| (&*page.url, page.fetched_at)).collect();
        for request in queued {
            let time = request.parent.as_deref().and_then(|parent| times.get(parent)).unwrap_or(&self.latest);
            keep(&mut self.queued, (*time, request));
        }
        for page in pages {
            self.latest = page.fetched_at;
            keep(if page.error.is_some() { &mut self.errors } else { &mut self.pages }, page);
        }
    }

    pub fn pages(&self) -> impl Iterator<Item = &PageEntry> {
        self.pages.iter().rev()
    }

    /// The newest first, of the `kinds` that are asked for.
    pub fn latest(&self, query: &Query, log: &LogBuffer) -> Result<Value, Rejection> {
        let bare = |kind, time| Entry { kind, time, url: None, status: None, ms: None, bytes: None, text: None };
        let pages = self.pages.iter().chain(&self.errors).map(|page| Entry {
            url: Some(page.url.clone()),
            status: page.status,
            ms: Some(page.elapsed_ms),
            bytes: Some(page.bytes),
            text: page.detail.clone(),
            ..bare(if page.error.is_some() { "error" } else { "response" }, page.fetched_at)
        });
        let queued =
            self.queued.iter().map(|(time, request)| Entry { url: Some(request.url.clone()), ..bare("queued", *time) });
        let messages = log.lines(|_| true).into_iter().map(|line| Entry {
            text: Some(line.message),
            ..bare(if line.level == Level::Info { "message" } else { "warning" }, line.time)
        });
        let (kinds, search) = (query.get("kinds").unwrap_or_default(), query.search()?);
        let is_wanted = |entry: &Entry| {
            let status = entry.status.map(|status| status.to_string());
            kinds.contains(entry.kind)
                && [&entry.url, &entry.text, &status].into_iter().flatten().any(|text| search.is_match(text))
        };
        let mut entries: Vec<Entry> = pages.chain(queued).chain(messages).filter(is_wanted).collect();
        entries.sort_by_key(|entry| entry.time);
        Ok(json!({ "entries": entries.iter().rev().take(SHOWN).collect::<Vec<_>>() }))
    }
}
