//! One page on its own. It obeys robots.txt and goes through stages 3 to 6, but has no queue and no retries.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use scrape_core::frontier::{HostLimits, HostSettings, HostShare, MAX_ROBOTS_REDIRECTS, RobotsReply};
use scrape_core::model::{Failure, Request, Source};
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::policy::robots::Robots;
use tokio::sync::Notify;
use url::{Origin, Position, Url};

use super::context::Context;
use super::fetch_result::Content;
use super::request::PageRequest;
use super::{attempt, robots};
use crate::net::fetch::Fetcher;

/// Fetches pages one at a time, outside any crawl.
pub struct SingleFetch<'a, F> {
    /// The settings, sessions and browser to use.
    pub context: &'a Context,
    /// What sends the requests.
    pub fetcher: &'a F,
    /// The limits that each request waits for. With `None`, no request waits.
    pub host_limits: Option<&'a HostLimits>,
}

impl<F: Fetcher> SingleFetch<'_, F> {
    /// Fetches `url` and follows its redirects. It returns the last response, whatever its status.
    pub async fn download(&self, mut url: Url) -> Result<Download> {
        let config = &self.context.config;
        let queued = Request::new(url.as_str(), Source::Seed);
        let mut last_robots = None;
        for _ in 0..=config.http.max_redirects {
            if config.crawl.robots {
                self.check_robots(&url, &mut last_robots).await?;
            }

            let share = self.wait_for_turn(&url).await;
            let request = PageRequest { url: &url, queued: &queued, deadline: None, is_standalone: true };
            let result = attempt(self.context, self.fetcher, request).await?;
            finish_turn(share, result.outcome);

            match (result.content, result.failure) {
                (Content::Page(download), _) => return Ok(*download),
                (Content::Redirect(target), _) => url = target,
                (_, Some(failure)) => bail!("cannot fetch {url}: {}", failure.detail),
                (_, None) => bail!("cannot fetch {url}: the response has no page"),
            }
        }
        bail!("{} redirects more than http.max_redirects ({}) times", queued.url, config.http.max_redirects)
    }

    /// Checks that robots.txt allows `url`. `last` holds the rules of the origin that was checked last.
    async fn check_robots(&self, url: &Url, last: &mut Option<(Origin, Robots)>) -> Result<()> {
        let rules = match last.take() {
            Some((origin, rules)) if origin == url.origin() => rules,
            _ => self
                .fetch_robots(url)
                .await
                .map_err(|failure| anyhow!("cannot fetch {url}: {} (asking for robots.txt)", failure.detail))?,
        };
        if !rules.allows(&url[Position::BeforePath..Position::AfterQuery]) {
            bail!("robots.txt disallows {url}; if the site is yours, add --set crawl.robots=false");
        }
        *last = Some((url.origin(), rules));
        Ok(())
    }

    async fn fetch_robots(&self, page: &Url) -> Result<Robots, Failure> {
        let mut url = page.clone();
        url.set_path("/robots.txt");
        url.set_query(None);
        for _ in 0..=MAX_ROBOTS_REDIRECTS {
            let share = self.wait_for_turn(&url).await;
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
    async fn wait_for_turn(&self, url: &Url) -> Option<HostShare> {
        let woken = Arc::new(Notify::new());
        let notifier = Arc::clone(&woken);
        let share = self.host_limits?.join(host_of(url), Arc::new(move || notifier.notify_one()), Instant::now());

        let site = self.context.site(url);
        let settings = HostSettings { rate: site.rate, concurrency: site.host_concurrency };
        while let Err(ask_again_at) = share.try_start(settings, Instant::now()) {
            tokio::select! {
                () = woken.notified() => {}
                () = tokio::time::sleep_until(ask_again_at.into()) => {}
            }
        }
        Some(share)
    }
}

/// Counts a request as ended, and passes on any pause that the host has asked for.
fn finish_turn(share: Option<HostShare>, outcome: AttemptOutcome) {
    if let Some(share) = share {
        share.finish(Instant::now() + outcome.pause().unwrap_or_default());
    }
}
