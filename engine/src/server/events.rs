//! `/api/log`: a run's responses, queued URLs, errors and messages, one page at a time and the newest first.
//!
//! The whole run is searched. Only one page of events is held, and a repeated request reads only what is new.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use scrape_core::model::{PageEntry, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use super::api::ApiError;
use super::query::Query;
use super::recently_used::RecentlyUsed;
use crate::log::{Level, Line};
use crate::selection::{Least, Search};
use crate::store::{Chunk, Cursor, Part, StoredRun};

const PAGE_SIZE: usize = 200;
/// Messages are numbered from here, so that none has the position of a stored event.
const FIRST_MESSAGE_NUMBER: u64 = 1 << 60;

/// An event's place in the log. Its text form is `MILLISECONDS-NUMBER`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    milliseconds: i64,
    /// Orders the events of one millisecond.
    number: u64,
}

impl Position {
    fn parse(text: &str) -> Option<Self> {
        let (milliseconds, number) = text.split_once('-')?;
        Some(Self { milliseconds: milliseconds.parse().ok()?, number: number.parse().ok()? })
    }

    fn to_text(self) -> String {
        format!("{}-{}", self.milliseconds, self.number)
    }
}

/// One event, as the browser receives it.
#[derive(Clone, Serialize)]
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

    fn from_page(page: PageEntry) -> Self {
        Self {
            kind: if page.error.is_some() { "error" } else { "response" },
            time: page.fetched_at,
            url: Some(page.url),
            status: page.status,
            elapsed_ms: Some(page.elapsed_ms),
            bytes: Some(page.bytes),
            text: page.detail,
        }
    }

    fn from_line(line: Line) -> Self {
        let kind = if line.level == Level::Info { "message" } else { "warning" };
        Self { text: Some(line.message), ..Self::new(kind, line.time) }
    }
}

/// Which events are wanted.
#[derive(Clone, PartialEq)]
struct Question {
    run_id: String,
    /// The wanted kinds, with any separator.
    kinds: String,
    search: Search,
    /// The page has the latest events before this position.
    before: Option<Position>,
}

/// One page of the events that have been offered.
#[derive(Clone)]
struct EventPage {
    question: Question,
    entries: Least<Reverse<Position>, Entry>,
    total: usize,
    /// How many wanted events are newer than the page.
    newer_count: usize,
    /// The oldest of those. The one after a whole page of them is where the newer page ends.
    newer: Least<Position>,
}

impl EventPage {
    fn offer(&mut self, entry: Entry, number: u64) {
        let Question { kinds, search, before, .. } = &self.question;
        if !kinds.contains(entry.kind) {
            return;
        }
        let status = entry.status.filter(|_| !search.is_empty()).map(|status| status.to_string());
        if !search.is_in([&entry.url, &entry.text, &status].into_iter().filter_map(Option::as_deref)) {
            return;
        }

        self.total += 1;
        let position = Position { milliseconds: entry.time.milliseconds(), number };
        if before.is_some_and(|before| position >= before) {
            self.newer_count += 1;
            self.newer.offer(position, || ());
        } else {
            self.entries.offer(Reverse(position), || entry);
        }
    }

    fn to_json(&self) -> Value {
        let mut entries = Vec::new();
        for (Reverse(position), entry) in self.entries.sorted() {
            let mut json = json!(entry);
            json["id"] = position.to_text().into();
            entries.push(json);
        }
        let newer = self.newer.sorted().nth(PAGE_SIZE).map(|(position, ())| position.to_text());
        json!({ "entries": entries, "total": self.total, "offset": self.newer_count, "newer": newer })
    }
}

/// The page of a run's stored events, as far as the run has been read.
struct StoredEvents {
    page: EventPage,
    cursor: Cursor,
    response_count: u64,
    queued_count: u64,
    /// When the last page was fetched, or when the run started if there is none.
    last_fetched_at: Timestamp,
}

impl StoredEvents {
    fn new(question: Question, started_at: Timestamp) -> Self {
        let entries = Least::new(PAGE_SIZE);
        let page = EventPage { question, entries, total: 0, newer_count: 0, newer: Least::new(PAGE_SIZE + 1) };
        Self { page, cursor: Cursor::default(), response_count: 0, queued_count: 0, last_fetched_at: started_at }
    }

    /// Responses have even numbers and queued URLs odd ones, so an event's number does not depend on where chunks end.
    fn add(&mut self, chunk: Chunk) {
        // A request has no time of its own. It is queued when its parent page is committed, so it takes that page's.
        let fetch_times: HashMap<&str, _> = chunk.pages.iter().map(|page| (&*page.url, page.fetched_at)).collect();
        // A redirect's next hop is queued as a request, but it belongs to the same page.
        for request in chunk.queued.into_iter().filter(|request| request.redirects.is_empty()) {
            let parent_time = request.parent.as_deref().and_then(|parent| fetch_times.get(parent).copied());
            let entry = Entry::new("queued", parent_time.unwrap_or(self.last_fetched_at));
            self.page.offer(Entry { url: Some(request.url), ..entry }, 2 * self.queued_count + 1);
            self.queued_count += 1;
        }

        for page in chunk.pages {
            self.last_fetched_at = page.fetched_at;
            self.page.offer(Entry::from_page(page), 2 * self.response_count);
            self.response_count += 1;
        }
        self.cursor = chunk.next;
    }
}

/// Answers `/api/log`.
#[derive(Default)]
pub struct Events(RecentlyUsed<StoredEvents>);

impl Events {
    /// Returns the latest events and `messages` that match `kinds` and `q`, and that are older than `before`.
    pub fn page(&self, stored: &StoredRun, messages: Vec<Line>, query: &Query) -> Result<Value> {
        let run = stored.run();
        let before = query.get("before").map(|text| Position::parse(text).ok_or("`before` is no place in the log"));
        let question = Question {
            run_id: run.id(),
            kinds: query.get("kinds").unwrap_or_default().to_owned(),
            search: query.search(),
            before: before.transpose().map_err(ApiError::bad_request)?,
        };

        let mut page = self.0.with(
            |events| events.page.question == question,
            || StoredEvents::new(question.clone(), run.started_at),
            |events| {
                for chunk in stored.runs().chunks(run.number, events.cursor.clone(), &[Part::Pages, Part::Queued]) {
                    events.add(chunk?);
                }
                Ok(events.page.clone())
            },
        )?;

        // The buffer drops its oldest lines, so a line is numbered only among those of its millisecond.
        for lines in messages.chunk_by(|a, b| a.time == b.time) {
            for (number, line) in (FIRST_MESSAGE_NUMBER..).zip(lines) {
                page.offer(Entry::from_line(line.clone()), number);
            }
        }
        Ok(page.to_json())
    }
}
