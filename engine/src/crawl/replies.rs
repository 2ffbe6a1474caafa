//! Passing on what has come back: to the frontier for a retry, to the extractors, or to the next commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::visit::{Content, Visit};
use super::{Crawl, Reply, outcome, seeding};
use crate::net::fetch::Fetcher;
use crate::store::{Outcome, Store};
use scrape_core::frontier::{RobotsReply, Task};
use scrape_core::model::Timestamp;
use scrape_core::policy::robots::Robots;

impl<S: Store, F: Fetcher> Crawl<S, F> {
    pub(super) fn on_reply(&mut self, reply: Reply) -> Result<()> {
        let now = Instant::now();
        match reply {
            Reply::Visit(task, visit) => {
                let visit = visit?;
                if let Some(task) = self.frontier.visited(task, visit.outcome, visit.failure.as_ref(), now) {
                    self.on_last_attempt(task, visit, now)?;
                }
            }
            Reply::Surveyed(None) => {}
            Reply::Surveyed(Some((task, visit))) => {
                match visit.notes.as_ref().and_then(|notes| notes.fallback.as_ref()) {
                    Some(target) => self.add(outcome::fallen_back(&task, &visit, target), Some(task.request.depth)),
                    None => self.extractors.submit(task, visit)?,
                }
            }
            Reply::HealthProbe(host, url, outcome, failure) => {
                self.frontier.health_probe_finished(host, &url, outcome, failure.as_ref(), now)
            }
            Reply::Robots(task, outcome, mut reply) => {
                if let RobotsReply::Rules(rules) = &mut reply {
                    let sitemaps = seeding::discovered_sitemaps(
                        &self.context,
                        &task.first_url,
                        &std::mem::take(&mut rules.sitemaps),
                    );
                    if !sitemaps.is_empty() {
                        self.commits.batch(now).seeds.extend(sitemaps);
                        self.commits.hurry(now);
                    }
                }
                // With `robots = false` the file is read only for its sitemaps.
                if !self.context.config.crawl.robots && !matches!(reply, RobotsReply::Redirect(_)) {
                    reply = RobotsReply::Rules(Robots::default());
                }
                self.frontier.robots_replied(task, outcome, reply, now);
            }
        }
        let throttles = self.frontier.take_throttles(now, Timestamp::now());
        if !throttles.is_empty() {
            self.commits.batch(now).throttles.extend(throttles);
        }
        Ok(())
    }

    fn on_last_attempt(&mut self, task: Box<Task>, mut visit: Visit, now: Instant) -> Result<()> {
        let (depth, is_surveyed) = (Some(task.request.depth), self.context.survey_of(&task.request).is_some());
        match std::mem::replace(&mut visit.content, Content::Nothing) {
            Content::Nothing if visit.unread.is_none() && !is_surveyed => {
                self.add(outcome::logged(&task, &visit), depth)
            }
            Content::Redirect(target) => {
                let (outcome, adopted) = outcome::redirected(&self.context, &task, &mut visit, &target);
                self.commits.batch(now).adopted.extend(adopted);
                if is_surveyed && outcome.page.is_some() { self.look_up(task, visit) } else { self.add(outcome, depth) }
            }
            content if is_surveyed => self.look_up(task, Visit { content, ..visit }),
            content => self.extractors.submit(task, Visit { content, ..visit })?,
        }
        Ok(())
    }

    /// A site's look-ups hold a slot, as a request does.
    pub(super) fn look_up(&mut self, task: Box<Task>, mut visit: Visit) {
        /// They may be waiting their turn at a registry, which a stop does not wait for.
        const PATIENCE: Duration = Duration::from_secs(5);
        let (context, mut stop) = (Arc::clone(&self.context), self.wires.stop.clone());
        self.requests.spawn(async move {
            let Some(survey) = &context.survey else { return Reply::Surveyed(Some((task, visit))) };
            let stopped = async {
                _ = stop.wait_for(Option::is_some).await;
                tokio::time::sleep(PATIENCE).await;
            };
            let work = survey.look_up(&task.request, visit.failure.as_ref(), visit.notes.get_or_insert_default());
            tokio::select! {
                () = work => Reply::Surveyed(Some((task, visit))),
                () = stopped => Reply::Surveyed(None),
            }
        });
    }

    pub(super) fn on_extracted(&mut self, outcome: Outcome, depth: u32) {
        let suspension_reason = |host: &str| self.context.plugins.suspension_reason(host);
        if outcome.results.plugin_results.iter().any(|reading| reading.failure.is_some())
            && let Some(failure) = self.frontier.suspend_if(outcome.host, suspension_reason)
        {
            tracing::warn!(
                "{}, so that site is set aside and the others go on. Mend the plugin, or raise its `max_failures`.",
                failure.detail
            );
        }
        self.add(outcome, Some(depth));
    }

    pub(super) fn take_up_mended_sites(&mut self, now: Instant) {
        for host in self.frontier.resume_if(|host| self.context.plugins.suspension_reason(host).is_none(), now) {
            tracing::info!("{host} is taken up again.");
        }
    }
}
