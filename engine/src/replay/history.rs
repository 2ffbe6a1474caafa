//! What a replay needs to know of the archived run besides its responses, in order to call `failed` as the crawl did.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::Config;
use scrape_core::model::{Cause, PageEntry, Request, SkipReason, Source};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::scope::RunScope;
use url::Url;

use crate::pipeline::check_plugin_request;
use crate::store::{Part, StoredRun};

/// The scope of an archived run, and its requests that failed without giving a page.
pub struct History {
    config: Arc<Config>,
    scope: RunScope,
    /// The failures, by the URL that was first requested.
    pub(super) failures: BTreeMap<String, LostPage>,
}

/// A URL that failed in a way that leaves no page in the archive.
pub(super) struct LostPage {
    /// Its entry in the page log.
    pub entry: PageEntry,
    /// The requests for it, which may differ in their contexts.
    pub requests: Vec<Request>,
}

impl History {
    /// Reads a run's queue and page log.
    pub fn read(stored: &StoredRun, config: &Arc<Config>) -> Result<Self> {
        let runs = stored.runs();
        let number = stored.run().number;
        // A replay reads no seeds from the config, so the default scope comes from those of the run.
        let scope = RunScope::new(Arc::clone(&config.scope));
        let mut failed_requests: HashMap<String, Vec<Request>> = HashMap::new();
        runs.each_chunk(number, &[Part::Queued, Part::Retries], |chunk| {
            for request in chunk.queued.iter().filter(|request| is_named_in_config(request)) {
                scope.adopt(host_of(&Url::parse(&request.url)?));
            }
            if chunk.reopens {
                failed_requests.clear();
            }
            for request in chunk.retries {
                failed_requests.entry(request.url.clone()).or_default().push(request);
            }
            Ok(())
        })?;

        let mut failures = BTreeMap::new();
        runs.each_page(number, |entry| {
            if is_lost(&entry)
                && let Some(requests) = failed_requests.remove(&entry.url)
            {
                failures.insert(entry.url.clone(), LostPage { entry, requests });
            }
            Ok(())
        })?;
        Ok(Self { config: Arc::clone(config), scope, failures })
    }

    /// Checks a URL that a plugin has asked for on a page at `page_depth`.
    pub(super) fn check_scope(&self, url: &Url, page_depth: u32) -> Result<(), SkipReason> {
        check_plugin_request(&self.config, &self.scope, url, page_depth)
    }
}

/// Returns whether a request is for a seed or a sitemap of the config, or for where one has redirected to.
fn is_named_in_config(request: &Request) -> bool {
    request.source == Source::Seed || (request.source == Source::Sitemap && request.parent.is_none())
}

fn is_lost(entry: &PageEntry) -> bool {
    let is_page = !entry.source.is_sitemap() && entry.source != Source::Check;
    // After the other failures, the archive has the response.
    is_page && !matches!(entry.error, None | Some(Cause::Http | Cause::Rejected | Cause::NotReady | Cause::Plugin))
}
