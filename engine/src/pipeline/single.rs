//! One page on its own. It obeys robots.txt and goes through stages 3 to 6, but has no queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use hashlink::LruCache;
use parking_lot::Mutex;
use scrape_core::frontier::{HostLimits, HostSettings, HostShare, MAX_ROBOTS_REDIRECTS, RobotsReply};
use scrape_core::model::{Cause, Failure, Redirect, Request, Source};
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::retry::{AttemptOutcome, RetriesUsed};
use scrape_core::policy::robots::Robots;
use tokio::sync::Notify;
use url::{Origin, Position, Url};

use super::context::Context;
use super::fetch_result::{Content, FetchResult};
use super::request::PageRequest;
use super::{attempt, robots};
use crate::net::fetch::Fetcher;
use scrape_core::policy::rate::Bucket;

const MAX_CACHED_ORIGINS: usize = 1000;
/// A robots.txt is read again after this long.
const ROBOTS_LIFETIME: Duration = Duration::from_secs(600);

/// Fetches pages one at a time, outside any crawl.
pub struct SingleFetch<'a, F> {
    /// The settings, sessions and browser to use.
    pub context: &'a Context,
    /// What sends the requests.
    pub fetcher: &'a F,
    /// The limits that each request waits for. With `None`, no request waits.
    pub host_limits: Option<&'a HostLimits>,
    /// The robots.txt files that have been read.
    pub robots: &'a RobotsCache,
    /// The time after which no retry starts. With `None`, nothing is retried.
    pub retry_until: Option<Instant>,
}

/// The rules of the robots.txt files that have been read lately, by origin. They must all be for one user agent.
#[derive(Clone)]
pub struct RobotsCache(Arc<Mutex<LruCache<Origin, CachedRobots>>>);

struct CachedRobots {
    rules: Arc<Robots>,
    read_at: Instant,
}

impl Default for RobotsCache {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(MAX_CACHED_ORIGINS))))
    }
}

impl RobotsCache {
    fn get(&self, origin: &Origin) -> Option<Arc<Robots>> {
        let mut cache = self.0.lock();
        let cached = cache.get(origin).filter(|cached| cached.read_at.elapsed() < ROBOTS_LIFETIME)?;
        Some(Arc::clone(&cached.rules))
    }

    fn insert(&self, origin: Origin, rules: Arc<Robots>) {
        self.0.lock().insert(origin, CachedRobots { rules, read_at: Instant::now() });
    }
}

/// Why a single page could not be fetched.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct NotFetched {
    /// The kind of failure, as the page log would give it.
    pub cause: Cause,
    /// A sentence that names the URL.
    pub message: String,
}

impl NotFetched {
    fn new(url: &Url, failure: Failure) -> Self {
        Self { cause: failure.cause, message: format!("cannot fetch {url}: {}", failure.detail) }
    }
}

impl<F: Fetcher> SingleFetch<'_, F> {
    /// Fetches `url` and follows its redirects. It returns the last response, whatever its status.
    ///
    /// `row` gives the method, the body and the values of an input's row, if the page stems from one.
    pub async fn download(&self, url: Url, row: Option<Request>) -> Result<Download> {
        let config = &self.context.config;
        let mut url = config.seed_url(url);
        let mut queued = row.unwrap_or_else(|| Request::new(url.as_str(), Source::Seed));
        for _ in 0..=config.http.max_redirects {
            let mut crawl_delay = None;
            if config.crawl.robots {
                crawl_delay = self.check_robots(&url).await?;
            }

            let request = PageRequest { url: &url, queued: &queued, deadline: None, is_standalone: true };
            let result = self.attempt_with_retries(request, crawl_delay).await?;
            match result.content {
                Content::Page(download) => return Ok(*download),
                Content::Redirect(target) => {
                    // The status decides whether a POST is sent again.
                    if queued.options.is_some() {
                        let status = result.status.unwrap_or_default();
                        queued.redirects.push(Redirect { url: url.into(), status, retries: 0, elapsed_ms: 0 });
                    }
                    url = target;
                }
                _ => {
                    let failure = result.failure.context("the response has no page")?;
                    return Err(NotFetched::new(&url, failure).into());
                }
            }
        }
        let limit = config.http.max_redirects;
        let message = format!("{} redirects more than http.max_redirects ({limit}) times", queued.url);
        Err(NotFetched { cause: Cause::Redirect, message }.into())
    }

    async fn attempt_with_retries(
        &self,
        request: PageRequest<'_>,
        crawl_delay: Option<Duration>,
    ) -> Result<FetchResult> {
        let mut used = RetriesUsed::default();
        let mut rng = fastrand::Rng::new();
        loop {
            let turn = self.wait_for_turn(request.url, crawl_delay).await;
            let share = turn.map_err(|failure| NotFetched::new(request.url, failure))?;
            let result = attempt(self.context, self.fetcher, request).await?;
            finish_turn(share, result.outcome);

            let backoff = self.context.config.retry.spend(result.outcome, &mut used, &mut rng);
            let wait = backoff.map(|backoff| backoff.max(result.outcome.pause().unwrap_or_default()));
            // Another attempt is likely to take as long as this one.
            let is_in_time =
                |wait: &Duration| self.retry_until.is_some_and(|end| Instant::now() + *wait + result.elapsed < end);
            match wait.filter(is_in_time) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Ok(result),
            }
        }
    }

    /// Returns the URLs of the sitemaps of a page's site: those that robots.txt names, or else the usual one.
    pub async fn sitemaps(&self, page: &Url) -> Result<Vec<Url>> {
        let robots = self.robots_for(page).await?;
        let named: Vec<Url> = robots.sitemaps.iter().filter_map(|url| page.join(url).ok()).collect();
        Ok(if named.is_empty() { vec![page.join("/sitemap.xml")?] } else { named })
    }

    /// Checks that robots.txt allows `url`, and returns its `Crawl-delay`.
    async fn check_robots(&self, url: &Url) -> Result<Option<Duration>, NotFetched> {
        let rules = self.robots_for(url).await?;
        if !rules.allows(&url[Position::BeforePath..Position::AfterQuery]) {
            return Err(NotFetched { cause: Cause::Robots, message: format!("robots.txt disallows {url}") });
        }
        Ok(rules.crawl_delay)
    }

    /// Returns the rules of the robots.txt that applies to `url`.
    async fn robots_for(&self, url: &Url) -> Result<Arc<Robots>, NotFetched> {
        if let Some(rules) = self.robots.get(&url.origin()) {
            return Ok(rules);
        }
        let rules = self.fetch_robots(url).await.map(Arc::new).map_err(|mut failure| {
            failure.detail += " (asking for robots.txt)";
            NotFetched::new(url, failure)
        })?;
        self.robots.insert(url.origin(), Arc::clone(&rules));
        Ok(rules)
    }

    async fn fetch_robots(&self, page: &Url) -> Result<Robots, Failure> {
        let mut url = page.clone();
        url.set_path("/robots.txt");
        url.set_query(None);
        for _ in 0..=MAX_ROBOTS_REDIRECTS {
            let share = self.wait_for_turn(&url, None).await?;
            let (outcome, reply) = robots::fetch(self.context.site(page), self.fetcher, &url, None).await;
            finish_turn(share, outcome);
            match reply {
                RobotsReply::Rules(rules) => return Ok(rules),
                RobotsReply::Redirect(target) => url = target,
                RobotsReply::Failed(failure) => return Err(failure),
            }
        }
        // RFC 9309: after so many redirects, the file counts as absent.
        Ok(Robots::default())
    }

    /// Waits until the limits of the URL's host allow one more request, which then counts as started.
    ///
    /// It fails at once if the host has asked for a pause that is longer than `http.timeout`.
    async fn wait_for_turn(&self, url: &Url, crawl_delay: Option<Duration>) -> Result<Option<HostShare>, Failure> {
        let Some(host_limits) = self.host_limits else { return Ok(None) };
        let woken = Arc::new(Notify::new());
        let notifier = Arc::clone(&woken);
        let share = host_limits.join(host_of(url), Arc::new(move || notifier.notify_one()), Instant::now());

        let site = self.context.site(url);
        let mut bucket = Bucket::new(site.rate, Instant::now());
        bucket.set_crawl_delay(crawl_delay);
        let settings = HostSettings { rate: bucket.current_limits(), concurrency: site.host_concurrency };

        while let Err(ask_again_at) = share.try_start(settings, Instant::now()) {
            if share.paused_until() > Instant::now() + site.timeout {
                let detail = format!("{} asked for a pause that is longer than http.timeout", host_of(url));
                return Err(Failure::new(Cause::Timeout, detail));
            }
            tokio::select! {
                () = woken.notified() => {}
                () = tokio::time::sleep_until(ask_again_at.into()) => {}
            }
        }
        Ok(Some(share))
    }
}

/// Counts a request as ended, and passes on any pause that the host has asked for.
fn finish_turn(share: Option<HostShare>, outcome: AttemptOutcome) {
    if let Some(share) = share {
        share.finish(Instant::now() + outcome.pause().unwrap_or_default());
    }
}
