//! One run's view of the pages that earlier runs have read. Every method that returns a `Result` blocks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use scrape_core::config::Config;
use scrape_core::model::{Fingerprint, FingerprintSet, PageLinks, Request, Timestamp};
use scrape_core::policy::revisit::After;
use scrape_core::sitemap::LastModified;
use url::Url;

use super::aliases;
use super::known_page::{Freshness, KnownPage, PageKeys};
use super::remember::RememberedRun;
use crate::store::{Run, Runs, Table};

/// The usual time between runs is taken from this many of the latest.
const RUNS_FOR_INTERVAL: u32 = 9;
/// How many rows one query asks for.
const KEYS_PER_QUERY: usize = 1000;

/// Answers which pages a run can reuse.
pub struct KnownPages {
    /// The keys of the crawl's requests.
    pub keys: PageKeys,
    config: Arc<Config>,
    runs: Arc<dyn Runs>,
    /// Ages count up to the start of the run, so that every worker and every resume comes to the same answer.
    started_at: Timestamp,
    run_interval: Duration,
    /// The keys of the known pages' links that this process has dealt with. Most are on thousands of pages.
    handled_links: Mutex<FingerprintSet>,
}

/// What the crawl knows about a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    /// It is unknown, or is due by its age.
    Due,
    /// It has failed, or a sitemap says that it has changed.
    Outdated,
    /// It need not be made.
    Fresh,
}

impl KnownPages {
    /// Returns the view of `run`. The runs before it must have been [remembered](super::remember_earlier_runs).
    pub fn new(config: &Arc<Config>, runs: Arc<dyn Runs>, run: &Run) -> Result<Self> {
        Ok(Self {
            keys: PageKeys::new(config),
            config: Arc::clone(config),
            started_at: run.started_at,
            run_interval: usual_run_interval(&*runs, run)?,
            handled_links: Mutex::default(),
            runs,
        })
    }

    fn status(&self, after: After, freshness: Freshness) -> Status {
        if freshness.is_outdated {
            return Status::Outdated;
        }
        let age = self.started_at.since(freshness.fetched_at);
        if after.is_due(age, freshness.history, self.run_interval) { Status::Due } else { Status::Fresh }
    }

    /// Returns the status of each request, which comes with its parsed URL.
    pub fn statuses<'a>(&self, requests: impl Iterator<Item = (&'a Url, &'a Request)>) -> Result<Vec<Status>> {
        let mut statuses = Vec::new();
        let mut keys = Vec::new();
        let mut covered = Vec::new();
        for (position, (url, request)) in requests.enumerate() {
            statuses.push(Status::Due);
            if let Some(after) = self.config.revisits.after(request, &self.config.downloads) {
                keys.push(self.keys.for_request(url, request));
                covered.push((position, after));
            }
        }

        for (keys, covered) in keys.chunks(KEYS_PER_QUERY).zip(covered.chunks(KEYS_PER_QUERY)) {
            for (freshness, &(position, after)) in self.runs.tables().get(Table::Pages, keys)?.into_iter().zip(covered)
            {
                if let Some(freshness) = freshness {
                    statuses[position] = self.status(after, freshness);
                }
            }
        }
        Ok(statuses)
    }

    /// Returns what is known of each request, unless it must be made.
    pub fn fresh_pages(&self, requests: &[(&Url, &Request)]) -> Result<Vec<Option<KnownPage>>> {
        let keys: Vec<u64> = requests.iter().map(|(url, request)| self.keys.for_request(url, request)).collect();
        let mut pages = self.runs.tables().get::<KnownPage>(Table::Pages, &keys)?;
        for (page, (_, request)) in pages.iter_mut().zip(requests) {
            let after = self.config.revisits.after(request, &self.config.downloads);
            page.take_if(|page| after.is_none_or(|after| self.status(after, page.freshness) != Status::Fresh));
        }
        Ok(pages)
    }

    /// Marks as outdated each known page that a sitemap says has changed since it was fetched.
    pub fn apply_last_modified(&self, listed: impl Iterator<Item = (Url, LastModified)>) -> Result<()> {
        let covered = listed.filter(|(url, _)| self.config.revisits.after_for_url(url.as_str()).is_some());
        let (keys, times): (Vec<_>, Vec<_>) = covered.map(|(url, time)| (self.keys.for_link(&url), time)).unzip();

        let tables = self.runs.tables();
        for (link_keys, times) in keys.chunks(KEYS_PER_QUERY).zip(times.chunks(KEYS_PER_QUERY)) {
            let keys_of_links = aliases::with_aliases(tables, link_keys)?.into_iter().zip(times);
            let (keys, times): (Vec<u64>, Vec<&LastModified>) =
                keys_of_links.flat_map(|(keys, time)| keys.into_iter().map(move |key| (key, time))).unzip();

            let mut changed_keys = Vec::new();
            for ((freshness, &key), time) in tables.get::<Freshness>(Table::Pages, &keys)?.iter().zip(&keys).zip(times)
            {
                if freshness.is_some_and(|it| !it.is_outdated && time.is_later_than(it.fetched_at, self.started_at)) {
                    changed_keys.push(key);
                }
            }

            let mut changed_pages = tables.get::<KnownPage>(Table::Pages, &changed_keys)?;
            for page in changed_pages.iter_mut().flatten() {
                page.freshness.is_outdated = true;
            }
            let rows = changed_keys.into_iter().zip(changed_pages).filter_map(|(key, page)| Some((key, page?)));
            tables.put(Table::Pages, rows)?;
        }
        Ok(())
    }

    /// Returns the URLs of those links that no earlier call has been given, for each of several pages.
    ///
    /// The caller must offer all of them. They are lost only if its commit is, and the process then starts again.
    pub fn unhandled_links(&self, links_of_pages: &[&[u64]]) -> Result<Vec<Vec<Url>>> {
        let mut keys = Vec::new();
        let mut positions = Vec::new();
        let mut handled_links = self.handled_links.lock();
        for (position, links) in links_of_pages.iter().enumerate() {
            for &key in links.iter().filter(|&&key| handled_links.insert(Fingerprint(key))) {
                keys.push(key);
                positions.push(position);
            }
        }
        drop(handled_links);

        let mut urls = vec![Vec::new(); links_of_pages.len()];
        for (keys, positions) in keys.chunks(KEYS_PER_QUERY).zip(positions.chunks(KEYS_PER_QUERY)) {
            for (url, &position) in self.runs.tables().get::<String>(Table::Links, keys)?.into_iter().zip(positions) {
                urls[position].extend(url.and_then(|url| Url::parse(&url).ok()));
            }
        }
        Ok(urls)
    }

    /// Returns a version's part of the link graph.
    pub fn graph(&self, version: u64) -> Result<Option<PageLinks>> {
        Ok(self.runs.tables().get(Table::Graph, &[version])?.pop().flatten())
    }
}

/// Returns the median time between the starts of the latest runs, so that one run by hand does not upset it.
fn usual_run_interval(runs: &dyn Runs, run: &Run) -> Result<Duration> {
    let numbers: Vec<u64> = (run.number.saturating_sub(RUNS_FOR_INTERVAL)..run.number).map(u64::from).collect();
    let earlier_runs = runs.tables().get::<RememberedRun>(Table::Runs, &numbers)?;
    let mut starts: Vec<Timestamp> = earlier_runs.into_iter().flatten().map(|earlier| earlier.started_at).collect();
    starts.push(run.started_at);

    let mut intervals: Vec<Duration> = starts.windows(2).map(|pair| pair[1].since(pair[0])).collect();
    intervals.sort_unstable();
    Ok(intervals.get(intervals.len() / 2).copied().unwrap_or_default())
}
