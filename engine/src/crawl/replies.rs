//! Passing on what has come back: to the frontier for a retry, to the extractors, or to the next commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::visit::{Content, Visit};
use super::{Crawl, Reply, outcome, seeding};
use crate::console;
use crate::fetch::Fetcher;
use crate::frontier::{Job, RobotsReply};
use crate::model::Timestamp;
use crate::policy::robots::Robots;
use crate::store::{Outcome, Store};

impl<S: Store, F: Fetcher> Crawl<S, F> {
    pub(super) fn on_reply(&mut self, reply: Reply) -> Result<()> {
        let now = Instant::now();
        match reply {
            Reply::Visit(job, visit) => {
                let visit = visit?;
                if let Some(job) = self.frontier.visited(job, visit.signal, visit.failure.as_ref(), now) {
                    self.on_last_attempt(job, visit, now)?;
                }
            }
            Reply::Surveyed(None) => {}
            Reply::Surveyed(Some((job, visit))) => match visit.notes.as_ref().and_then(|notes| notes.fallback.as_ref())
            {
                Some(target) => self.add(outcome::fallen_back(&job, &visit, target), Some(job.request.depth)),
                None => self.extractors.submit(job, visit)?,
            },
            Reply::Witness(host, url, signal, failure) => {
                self.frontier.witnessed(host, &url, signal, failure.as_ref(), now)
            }
            Reply::Robots(job, signal, mut reply) => {
                if let RobotsReply::Rules(rules) = &mut reply {
                    let sitemaps = seeding::discovered_sitemaps(
                        &self.context,
                        &job.first_url,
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
                self.frontier.robots_replied(job, signal, reply, now);
            }
        }
        let memos = self.frontier.take_memos(now, Timestamp::now());
        if !memos.is_empty() {
            self.commits.batch(now).memos.extend(memos);
        }
        Ok(())
    }

    fn on_last_attempt(&mut self, job: Box<Job>, mut visit: Visit, now: Instant) -> Result<()> {
        let (depth, is_surveyed) = (Some(job.request.depth), self.context.survey_of(&job.request).is_some());
        match std::mem::replace(&mut visit.content, Content::Nothing) {
            Content::Nothing if visit.unread.is_none() && !is_surveyed => {
                self.add(outcome::logged(&job, &visit), depth)
            }
            Content::Redirect(target) => {
                let (outcome, adopted) = outcome::redirected(&self.context, &job, &mut visit, &target);
                self.commits.batch(now).adopted.extend(adopted);
                if is_surveyed && outcome.page.is_some() { self.look_up(job, visit) } else { self.add(outcome, depth) }
            }
            content if is_surveyed => self.look_up(job, Visit { content, ..visit }),
            content => self.extractors.submit(job, Visit { content, ..visit })?,
        }
        Ok(())
    }

    /// A site's look-ups hold a slot, as a request does.
    pub(super) fn look_up(&mut self, job: Box<Job>, mut visit: Visit) {
        /// They may be waiting their turn at a registry, which a stop does not wait for.
        const PATIENCE: Duration = Duration::from_secs(5);
        let (context, mut stop) = (Arc::clone(&self.context), self.wires.stop.clone());
        self.requests.spawn(async move {
            let Some(survey) = &context.survey else { return Reply::Surveyed(Some((job, visit))) };
            let stopped = async {
                _ = stop.wait_for(Option::is_some).await;
                tokio::time::sleep(PATIENCE).await;
            };
            let work = survey.look_up(&job.request, visit.failure.as_ref(), visit.notes.get_or_insert_default());
            tokio::select! {
                () = work => Reply::Surveyed(Some((job, visit))),
                () = stopped => Reply::Surveyed(None),
            }
        });
    }

    pub(super) fn on_extracted(&mut self, outcome: Outcome, depth: u32) {
        let complaint = |host: &str| self.context.plugins.complaint(host);
        if outcome.findings.readings.iter().any(|reading| reading.failure.is_some())
            && let Some(failure) = self.frontier.set_aside_if(outcome.host, complaint)
        {
            console::warn(format_args!(
                "{}, so that site is set aside and the others go on. Mend the plugin, or raise its `max_failures`.",
                failure.detail
            ));
        }
        self.add(outcome, Some(depth));
    }

    pub(super) fn take_up_mended_sites(&mut self, now: Instant) {
        for host in self.frontier.take_up_if(|host| self.context.plugins.complaint(host).is_none(), now) {
            console::note(format_args!("{host} is taken up again."));
        }
    }
}
