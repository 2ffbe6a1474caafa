//! The dashboard's in-memory view of one run. It is built by reading the run's log in chunks, each of them once.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::model::{SiteStats, Source, Timestamp};
use scrape_core::policy::fingerprinter::Fingerprinter;

use super::graph::Graph;
use super::timeline::Timeline;
use crate::store::{Chunk, Cursor, Part, Runs, StoredRun};

/// How long one request may spend reading the log. A long run is read over several requests, so that the browser has
/// something to show meanwhile.
const MAX_READ_TIME: Duration = Duration::from_millis(400);
/// How many hosts are counted. Hosts that appear later are left out.
const MAX_HOSTS: usize = 100_000;
const MAX_RECENT_PAGES: usize = 50;
/// The parts of the log that a view is built from.
const LOG_PARTS: [Part; 4] = [Part::Queued, Part::Pages, Part::Links, Part::Counts];

/// What the dashboard has read of one run so far.
pub struct RunView {
    /// The run's unique id.
    pub run_id: String,
    /// The run's number.
    pub run: u32,
    /// The store that has the run.
    pub runs: Arc<dyn Runs>,
    /// Where each chunk that has been read begins. The last cursor is where the next chunk will begin.
    pub cursors: Vec<Cursor>,
    /// Whether the last update ran out of time before it reached the end of the log.
    pub is_behind: bool,
    /// The run's URLs and links.
    pub graph: Graph,
    /// The run's counts and response times over time.
    pub timeline: Timeline,
    /// The URLs of the latest pages that had no error, the newest first.
    pub recent_pages: VecDeque<String>,
    /// When the latest request ended.
    pub last_fetched_at: Timestamp,
    /// The counts of fetched and failed pages, by host name.
    pub hosts: HashMap<String, SiteStats>,
    /// A random number that tells this view from another of the same run, whose chunks may end elsewhere.
    pub view_id: u32,
}

impl RunView {
    /// Returns a view that has read nothing yet. `ignore_params` is the crawl's setting.
    pub fn new(stored: &StoredRun, ignore_params: &[String]) -> Self {
        let run = stored.run();
        Self {
            run_id: run.id(),
            run: run.number,
            runs: stored.runs(),
            cursors: vec![Cursor::default()],
            is_behind: true,
            graph: Graph::new(Fingerprinter::new(run.fingerprint_key, ignore_params.to_vec())),
            timeline: Timeline::default(),
            recent_pages: VecDeque::new(),
            last_fetched_at: run.started_at,
            hosts: HashMap::new(),
            view_id: fastrand::u32(..),
        }
    }

    /// Returns how many chunks have been read, which is also the index of the next one.
    pub fn chunk_count(&self) -> usize {
        self.cursors.len() - 1
    }

    /// Reads new chunks until the log ends or [`MAX_READ_TIME`] has passed.
    pub fn catch_up(&mut self) -> Result<()> {
        let start = Instant::now();
        self.is_behind = true;
        while start.elapsed() < MAX_READ_TIME {
            let cursor = &self.cursors[self.chunk_count()];
            let Some(chunk) = self.runs.read(self.run, cursor, &LOG_PARTS)? else {
                self.is_behind = false;
                break;
            };
            self.add_chunk(chunk);
        }
        Ok(())
    }

    fn add_chunk(&mut self, mut chunk: Chunk) {
        // A redirect's next hop is queued as a request, but it belongs to the same page.
        chunk.queued.retain(|request| request.redirects.is_empty());

        let chunk_index = self.chunk_count() as u32;
        self.count_by_host(&chunk);
        self.timeline.add(&chunk);
        self.graph.add(&chunk.queued, &chunk.pages, chunk.links, chunk_index);
        for page in chunk.pages {
            self.last_fetched_at = self.last_fetched_at.max(page.fetched_at);
            if page.error.is_none() && !page.source.is_sitemap() && page.source != Source::Check {
                self.recent_pages.truncate(MAX_RECENT_PAGES - 1);
                self.recent_pages.push_front(page.final_url);
            }
        }
        self.cursors.push(chunk.next);
    }

    fn count_by_host(&mut self, chunk: &Chunk) {
        // The earlier failures have been queued again, so they no longer count.
        if chunk.reopens {
            for counts in self.hosts.values_mut() {
                counts.failed = 0;
            }
        }

        for page in &chunk.pages {
            let has_failed = page.error.is_some();
            // A sitemap is not a page, so it counts only if it fails.
            if page.source.is_sitemap() && !has_failed {
                continue;
            }
            let host = host_name(&page.final_url);
            if self.hosts.len() >= MAX_HOSTS && !self.hosts.contains_key(host) {
                continue;
            }

            let counts = self.hosts.entry(host.to_owned()).or_default();
            if has_failed {
                counts.failed += 1;
            } else {
                counts.fetched += 1;
            }
        }
    }
}

/// Returns the host of a normalised URL, without the cost of parsing it.
fn host_name(url: &str) -> &str {
    let authority = url.split('/').nth(2).unwrap_or_default();
    match authority.rsplit_once(':') {
        // A colon before the closing bracket is part of an IPv6 address.
        Some((host, port)) if !port.contains(']') => host,
        _ => authority,
    }
}
