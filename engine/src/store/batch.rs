//! What goes into one commit, and what comes back.

use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::{Part, Runs};
use scrape_core::model::{
    Backlog, Fingerprint, HostId, HostThrottle, PageEntry, PageLinks, Record, Request, RequestId, SkippedLinks, Stats,
};
use scrape_core::policy::domain::host_of;

#[derive(Default)]
pub struct Batch {
    /// Whether its seeds are the run's failures, whose entries then no longer stand.
    pub reopens: bool,
    /// Requests that no page led to: seeds and sitemaps.
    pub seeds: Vec<NewRequest>,
    /// Set with the last of the seeds in a file.
    pub seed_file: Option<Fingerprint>,
    pub outcomes: Vec<Outcome>,
    pub replayed: Vec<Replayed>,
    pub adopted: Vec<String>,
    pub throttles: Vec<(HostId, HostThrottle)>,
    /// The whole cookie jar, if it has changed.
    pub cookies: Option<Vec<u8>>,
    /// Time spent crawling since the last commit.
    pub active: Duration,
}

pub struct NewRequest {
    pub host: String,
    /// None for a redirect's next hop, which is never a duplicate.
    pub fingerprint: Option<Fingerprint>,
    pub request: Request,
}

/// The end of one queued request.
pub struct Outcome {
    pub host: HostId,
    pub request_id: RequestId,

    /// Whether it used up one of `max_pages`.
    pub charged: bool,
    /// None if the page goes on as a redirect, or was dropped from the queue.
    pub page: Option<PageEntry>,
    /// For a failure: what `--retry-failed` queues.
    pub retry: Option<Request>,
    /// The port that answered, unless only to say that the site is down.
    pub answered_on: Option<u16>,
    /// The page that redirects ended on, which need not be queued if a link to it turns up.
    pub final_fingerprint: Option<Fingerprint>,
    pub results: PageResults,
    /// WARC records.
    pub archived: Vec<u8>,
    /// Whether they hold a page that a later run can ask about with `If-None-Match` or `If-Modified-Since`.
    pub has_validator: bool,
}

/// A page that came from an archive, and was never in the queue.
pub struct Replayed {
    pub host: String,
    pub entry: PageEntry,
    pub plugin_results: Vec<PluginResult>,
}

#[derive(Default)]
pub struct PageResults {
    pub requests: Vec<NewRequest>,
    pub skipped_links: SkippedLinks,
    pub plugin_results: Vec<PluginResult>,
    pub links: Option<PageLinks>,
    /// Whether it gave nothing, and is mostly script.
    pub needs_rendering: bool,
}

/// What one plugin made of a page.
pub struct PluginResult {
    pub plugin: String,
    /// The hash of the version that read it.
    pub version: String,
    pub time: Duration,
    /// Of the page and the plugin. Records are stored only the first time that it is seen, so neither a second route to
    /// the page nor a retry after another plugin failed repeats them.
    pub fingerprint: Fingerprint,
    pub records: Vec<Record>,
    /// Set if the plugin failed.
    pub failure: Option<String>,
}

#[derive(Default)]
pub struct CommitResult {
    /// What the commit added to the run's counts.
    pub change: Stats,
    /// The batch's links that are now known, whether they were new or not.
    pub seen: Vec<Fingerprint>,
    /// Held hosts that gained requests.
    pub arrivals: Vec<(HostId, Backlog)>,
    /// Whether hosts that nobody holds gained any.
    pub new_hosts: bool,
}

impl Batch {
    /// Queues a run's failures again.
    pub fn of_failures(runs: &dyn Runs, run: u32) -> Result<Self> {
        let mut seeds = Vec::new();
        runs.each_chunk(run, &[Part::Retries], |chunk| {
            if chunk.reopens {
                seeds.clear();
            }
            for request in chunk.retries {
                seeds.push(NewRequest {
                    host: host_of(&Url::parse(&request.url)?).to_owned(),
                    fingerprint: None,
                    request,
                });
            }
            Ok(())
        })?;
        Ok(Self { reopens: true, seeds, ..Self::default() })
    }
}

impl Outcome {
    /// About how much memory it holds.
    pub fn size_bytes(&self) -> usize {
        let PageResults { plugin_results, requests, links, .. } = &self.results;
        let records = plugin_results.iter().flat_map(|reading| &reading.records);
        let request = |new: &NewRequest| 256 + new.request.url.len() + new.request.method_and_body().1.len();
        512 + self.archived.len()
            + links.iter().flat_map(|page| &page.links).map(|link| 128 + link.to.len()).sum::<usize>()
            + records.map(|record| record.json.len()).sum::<usize>()
            + requests.iter().map(request).sum::<usize>()
    }
}
