//! The input and the result of one commit. Everything in a batch becomes durable together or not at all.

use std::time::Duration;

use anyhow::Result;
use scrape_core::model::{
    Backlog, Fingerprint, HostId, HostThrottle, PageEntry, PageLinks, Record, Request, RequestId, SkippedLinks, Stats,
};
use scrape_core::policy::domain::host_of;
use url::Url;

use super::{Part, Runs, VisitNote};

/// The changes that one commit makes to a run.
#[derive(Default)]
pub struct Batch {
    /// Whether the seeds are the run's failures, queued again. Their earlier page log entries are then superseded.
    pub reopens: bool,
    /// Requests that no page led to: seeds and sitemaps.
    pub seeds: Vec<NewRequest>,
    /// The URLs of seeds that have a fingerprint of their own, and that a link must not lead to again.
    pub seen_links: Vec<SeenLink>,
    /// The fingerprint of a seed file. It is set in the batch that holds the file's last seeds.
    pub seed_file: Option<Fingerprint>,
    /// Marks `seeds` as those of one plugin's `start`. They are dropped if another worker has committed this mark.
    pub start_hook: Option<Fingerprint>,
    /// The queued requests that have finished.
    pub outcomes: Vec<Outcome>,
    /// The pages that were read from an archive.
    pub replayed: Vec<ReplayedPage>,
    /// Hosts that have joined the scope because a seed redirected to them.
    pub adopted: Vec<String>,
    /// Pauses and slowdowns that must survive a restart.
    pub throttles: Vec<(HostId, HostThrottle)>,
    /// The whole cookie jar, if it has changed.
    pub cookies: Option<Vec<u8>>,
    /// The time spent crawling since the last commit.
    pub active_time: Duration,
}

/// A request to add to the queue, unless it is a duplicate.
pub struct NewRequest {
    /// The name of the host whose queue it joins.
    pub host: String,
    /// What duplicates are detected by. It is `None` for a redirect's next hop, which is never a duplicate.
    pub fingerprint: Option<Fingerprint>,
    /// The request itself.
    pub request: Request,
}

/// A link that counts as a duplicate from now on, although it has not been queued.
pub struct SeenLink {
    /// The name of the link's host.
    pub host: String,
    /// The link's fingerprint.
    pub fingerprint: Fingerprint,
}

/// How one queued request ended.
pub struct Outcome {
    /// The host whose queue held the request.
    pub host: HostId,
    /// The queue entry to remove.
    pub request_id: RequestId,
    /// Whether the request counts against `max_pages`.
    pub counts_against_budget: bool,
    /// The page log entry. It is `None` if the page continues as a redirect, or was dropped from the queue.
    pub page: Option<PageEntry>,
    /// For a failure, the request that `--retry-failed` queues.
    pub retry: Option<Request>,
    /// The port that answered, unless the answer only said that the site is down.
    pub answered_on: Option<u16>,
    /// The fingerprint of the page that redirects ended on, so that a later link to that page is not queued.
    pub final_fingerprint: Option<Fingerprint>,
    /// The records and links that the page gave.
    pub results: PageResults,
    /// The WARC records of the exchange.
    pub warc_records: Vec<u8>,
    /// Whether the archived page can be revalidated by a later run, with `If-None-Match` or `If-Modified-Since`.
    pub has_validator: bool,
    /// The id of the input row that the request stems from.
    pub input_row: Option<u64>,
    /// What a later run needs in order to reuse the page.
    pub note: Option<Box<VisitNote>>,
    /// What the page has from an earlier run, if it was not fetched.
    pub reused: Option<Box<ReusedPage>>,
}

/// The records and links of a page that was taken from an earlier run. A commit refers to them, and does not hold them.
pub struct ReusedPage {
    /// Their key in [`Table::Records`](super::Table::Records) and [`Table::Graph`](super::Table::Graph).
    pub version: u64,
    /// The [`PluginResult::fingerprint`] of each plugin that has records.
    pub fingerprints: Vec<Fingerprint>,
    /// How many records there are of each kind.
    pub kinds: Vec<(String, u64)>,
    /// Whether the page has a part in the link graph.
    pub has_graph: bool,
    /// Their size. It counts toward the size of a commit, since a reader gets a whole commit at once.
    pub size_bytes: usize,
}

/// A page that came from an archive, and was never in the queue.
pub struct ReplayedPage {
    /// The name of the page's host.
    pub host: String,
    /// The page log entry.
    pub entry: PageEntry,
    /// What each plugin extracted.
    pub plugin_results: Vec<PluginResult>,
}

/// Everything that was extracted from one page.
#[derive(Default)]
pub struct PageResults {
    /// The requests that the page leads to.
    pub requests: Vec<NewRequest>,
    /// Counts of the links that are not followed.
    pub skipped_links: SkippedLinks,
    /// What each plugin extracted.
    pub plugin_results: Vec<PluginResult>,
    /// The page's part of the link graph, if that is recorded.
    pub links: Option<PageLinks>,
    /// Whether the page gave nothing and is mostly script, so that it probably needs a browser.
    pub needs_rendering: bool,
    /// Whether the page was rendered in a browser.
    pub is_rendered: bool,
    /// Whether it is a file that an earlier run has saved, and that the server says has not changed.
    pub is_unchanged_file: bool,
}

/// What one plugin extracted from one page.
pub struct PluginResult {
    /// The plugin's name.
    pub plugin: String,
    /// The plugin's name in messages. It is not stored.
    pub label: String,
    /// The hash of the plugin version that ran.
    pub version: String,
    /// How long the plugin took.
    pub time: Duration,
    /// Identifies the page and the plugin together. Records are stored only the first time that it is seen, so neither
    /// a second route to the page nor a retry after another plugin failed repeats them.
    pub fingerprint: Fingerprint,
    /// The records that the plugin emitted.
    pub records: Vec<Record>,
    /// Why the plugin failed, if it did.
    pub failure: Option<String>,
}

/// What a commit changed.
#[derive(Default)]
pub struct CommitResult {
    /// What the commit added to the run's counts.
    pub change: Stats,
    /// The fingerprints of the batch's requests, whether or not they were new. The store knows all of them.
    pub seen: Vec<Fingerprint>,
    /// The leased hosts that gained requests.
    pub arrivals: Vec<(HostId, Backlog)>,
    /// Whether a host that this worker has not leased gained requests.
    pub has_new_hosts: bool,
}

impl Batch {
    /// Builds the batch that queues a run's failures again.
    pub fn from_failures(runs: &dyn Runs, run: u32) -> Result<Self> {
        let mut seeds = Vec::new();
        runs.each_chunk(run, &[Part::Retries], |chunk| {
            // The failures before this chunk have been queued again already.
            if chunk.reopens {
                seeds.clear();
            }
            for request in chunk.retries {
                let host = host_of(&Url::parse(&request.url)?).to_owned();
                seeds.push(NewRequest { host, fingerprint: None, request });
            }
            Ok(())
        })?;
        Ok(Self { reopens: true, seeds, ..Self::default() })
    }
}

impl Outcome {
    /// Estimates how much memory the outcome holds.
    pub fn size_bytes(&self) -> usize {
        const OUTCOME_OVERHEAD: usize = 512;
        const LINK_OVERHEAD: usize = 128;
        const REQUEST_OVERHEAD: usize = 256;

        let mut size = OUTCOME_OVERHEAD + self.warc_records.len();
        size += self.reused.as_ref().map_or(0, |reused| reused.size_bytes);
        size += self.note.as_ref().map_or(0, |note| size_of_val(note.links.as_slice()));
        if let Some(page) = &self.results.links {
            size += page.links.iter().map(|link| LINK_OVERHEAD + link.to.len()).sum::<usize>();
        }
        for result in &self.results.plugin_results {
            size += result.records.iter().map(|record| record.json.len()).sum::<usize>();
        }
        for NewRequest { request, .. } in &self.results.requests {
            let (_, body) = request.method_and_body();
            size += REQUEST_OVERHEAD + request.url.len() + body.len();
            size += request.parent.as_ref().map_or(0, String::len) + request.context().map_or(0, str::len);
            if let Some(options) = &request.options {
                size += options.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
            }
        }
        size
    }
}
