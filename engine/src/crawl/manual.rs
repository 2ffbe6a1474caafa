//! Decides which manual requests are made. A page that the run has already is neither requested without need nor
//! counted again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use scrape_core::frontier::Task;
use scrape_core::model::{Fingerprint, PageEntry, Source};
use scrape_core::policy::fingerprinter::Fingerprinter;
use tokio::task::spawn_blocking;
use url::Url;

use super::Crawl;
use crate::net::fetch::Fetcher;
use crate::store::{FinishReason, Outcome, Store};

/// What the crawl knows for the sake of manual requests.
pub struct ManualPages {
    run: u32,
    /// Why the run had finished, if it has been reopened for manual requests.
    reopens_after: Option<FinishReason>,
    /// It is read from the page log when the first manual request comes, so other crawls do not pay for it.
    logged: Option<LoggedPages>,
    /// The pages that manual requests are on their way to, each with the number of links to follow from it.
    pending: HashMap<Fingerprint, u8>,
}

/// The pages in a run's page log.
#[derive(Default)]
struct LoggedPages {
    fetched: HashSet<Fingerprint>,
    failed: HashSet<Fingerprint>,
}

impl LoggedPages {
    fn add(&mut self, page: &PageEntry, fingerprinter: &Fingerprinter) {
        if page.source.is_sitemap() || page.source == Source::Check {
            return;
        }
        let pages = if page.error.is_some() { &mut self.failed } else { &mut self.fetched };
        pages.extend(fingerprint(&page.url, fingerprinter));
        pages.extend(fingerprint(&page.final_url, fingerprinter));
    }
}

fn fingerprint(url: &str, fingerprinter: &Fingerprinter) -> Option<Fingerprint> {
    Some(fingerprinter.for_link(&Url::parse(url).ok()?))
}

impl ManualPages {
    /// Returns the state of a crawl that has had no manual request.
    pub fn new(run: u32, reopens_after: Option<FinishReason>) -> Self {
        Self { run, reopens_after, logged: None, pending: HashMap::new() }
    }

    /// Returns whether only manual requests may start, because the run's time ran out before it was reopened.
    pub fn are_all_that_is_left(&self) -> bool {
        self.reopens_after == Some(FinishReason::MaxDuration)
    }

    /// Notes a finished request. A page that was fetched again only for its links, or that has failed again, is kept
    /// out of the page log.
    pub fn note_outcome(&mut self, outcome: &mut Outcome, fingerprinter: &Fingerprinter) {
        let Some(logged) = &mut self.logged else { return };
        let Some(page) = &outcome.page else { return };

        let mut is_repeated = false;
        if page.source.is_manual()
            && let Some(fingerprint) = fingerprint(&page.url, fingerprinter)
        {
            self.pending.remove(&fingerprint);
            let alike_pages = if page.error.is_some() { &logged.failed } else { &logged.fetched };
            is_repeated = alike_pages.contains(&fingerprint);
        }
        logged.add(page, fingerprinter);

        if is_repeated {
            outcome.page = None;
            outcome.retry = None;
            outcome.note = None;
            outcome.results.links = None;
            outcome.results.plugin_results.clear();
            outcome.warc_records.clear();
        }
    }
}

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Returns whether a manual request that has been taken from the queue would add anything to the run.
    pub(super) async fn is_manual_request_needed(&mut self, task: &Task) -> Result<bool> {
        let Source::Manual { links_left, .. } = task.request.source else { return Ok(true) };
        let logged = match &self.manual_pages.logged {
            Some(logged) => logged,
            None => {
                let logged = self.read_logged_pages().await?;
                self.manual_pages.logged.insert(logged)
            }
        };
        if !task.request.redirects.is_empty() {
            return Ok(true);
        }

        let fingerprint = self.context.fingerprinter.for_link(&task.url);
        let is_fetched = logged.fetched.contains(&fingerprint);
        let has_failed = logged.failed.contains(&fingerprint);
        let is_pending = self.manual_pages.pending.get(&fingerprint).is_some_and(|&pending| pending >= links_left);
        let is_link = task.request.depth > 0;

        let is_needed = if is_pending {
            false
        } else if is_link {
            !is_fetched && !has_failed && !self.will_crawl_fetch(task, fingerprint).await?
        } else {
            !is_fetched || links_left > 0
        };
        if is_needed {
            self.manual_pages.pending.insert(fingerprint, links_left);
        }
        Ok(is_needed)
    }

    /// Returns whether the crawl itself has queued a page, and no limit may keep it from getting there.
    async fn will_crawl_fetch(&self, task: &Task, fingerprint: Fingerprint) -> Result<bool> {
        let has_page_limit = !self.context.site(&task.url).page_limits.is_empty();
        if has_page_limit || self.manual_pages.reopens_after.is_some() {
            return Ok(false);
        }
        self.store.has_seen(Some(task.host), fingerprint).await
    }

    async fn read_logged_pages(&self) -> Result<LoggedPages> {
        let runs = self.store.runs();
        let run = self.manual_pages.run;
        let context = Arc::clone(&self.context);
        spawn_blocking(move || {
            let mut logged = LoggedPages::default();
            runs.each_page(run, |page| {
                logged.add(&page, &context.fingerprinter);
                Ok(())
            })?;
            Ok(logged)
        })
        .await?
    }
}
