//! What the end of each attempt changes: the host's health, rate and pause, and whether there is another attempt.

use std::time::Instant;

use url::Url;

use super::{Host, HostCheck};
use crate::frontier::Shared;
use crate::frontier::task::{Attempts, RobotsReply, RobotsTask, Task};
use crate::model::{Cause, Failure};
use crate::policy::outage::Health;
use crate::policy::retry::{AttemptOutcome, RetriesUsed};
use crate::policy::robots::Robots;

/// RFC 9309: past five redirects, robots.txt counts as absent.
pub const MAX_ROBOTS_REDIRECTS: u8 = 5;

/// How an attempt ended, and when.
#[derive(Clone, Copy)]
pub struct Reply<'a> {
    pub outcome: AttemptOutcome,
    pub failure: Option<&'a Failure>,
    pub now: Instant,
}

impl Host {
    /// Returns the job if this was its last attempt.
    pub fn visited(&mut self, mut task: Box<Task>, reply: Reply, shared: &mut Shared) -> Option<Box<Task>> {
        let origin = self.origin_of(&task.url);
        self.end_request(reply, shared);
        let wants_a_witness = self.judge_health(origin, reply, task.attempts.count == 1, shared);
        if reply.failure.is_none() && reply.outcome.status() == Some(200) && task.request.options.is_none() {
            self.good_page = Some(task.url.clone());
        } else if wants_a_witness {
            match (&self.host_check, &self.good_page) {
                (HostCheck::None, Some(url)) => self.host_check = HostCheck::HealthProbe(url.clone()),
                _ => self.origins[origin].expire(),
            }
        }
        let Some(at) = self.next_attempt(origin, &mut task.attempts, reply, shared) else { return Some(task) };
        self.put_back((Some(at), task));
        None
    }

    /// A page that used to work was asked for again. If the server has no HEAD, robots.txt is the witness.
    pub fn health_probe_finished(&mut self, url: &Url, reply: Reply, shared: &mut Shared) {
        self.host_check = HostCheck::None;
        self.end_request(reply, shared);
        self.believe_witness(reply, shared);
        if matches!(reply.outcome.status(), Some(405 | 501)) {
            let origin = self.origin_of(url);
            self.origins[origin].expire();
        }
    }

    pub fn robots_replied(
        &mut self,
        mut task: Box<RobotsTask>,
        outcome: AttemptOutcome,
        answer: RobotsReply,
        shared: &mut Shared,
        now: Instant,
    ) {
        self.host_check = HostCheck::None;
        let failure = if let RobotsReply::Failed(failure) = &answer { Some(failure) } else { None };
        let (reply, is_refresh) = (Reply { outcome, failure, now }, self.origins[task.origin].rules().is_some());
        self.end_request(reply, shared);
        // A hop may be to another server, and a static file that is served says nothing for the pages.
        if task.redirects == 0 && !is_refresh {
            self.judge_health(task.origin, reply, false, shared);
        }
        if task.redirects == 0 && (is_refresh || self.answered_earlier_at(&task.first_url)) {
            self.believe_witness(reply, shared);
        }
        let again = self.next_attempt(task.origin, &mut task.attempts, reply, shared).filter(|_| !is_refresh);
        match (answer, again) {
            (RobotsReply::Redirect(url), _) if task.redirects < MAX_ROBOTS_REDIRECTS => {
                (task.url, task.redirects) = (url, task.redirects + 1);
                self.host_check = HostCheck::Robots(now, task);
            }
            (RobotsReply::Redirect(_), _) => self.learn(task.origin, Robots::default(), now),
            (RobotsReply::Rules(rules), _) => self.learn(task.origin, rules, now),
            (RobotsReply::Failed(_), Some(at)) => self.host_check = HostCheck::Robots(at, task),
            (RobotsReply::Failed(failure), None) => {
                self.origins[task.origin].fail(robots_failure(failure), task.attempts.count, now)
            }
        }
    }

    fn learn(&mut self, origin: usize, rules: Robots, now: Instant) {
        self.origins[origin].learn(rules, now);
        let longest = self.origins.iter().filter_map(|origin| origin.rules()?.crawl_delay).max();
        self.bucket.set_crawl_delay(longest);
    }

    fn end_request(&mut self, Reply { outcome, failure, now }: Reply, shared: &mut Shared) {
        self.in_flight -= 1;
        let mut changed = self.bucket.observe(outcome.is_overload(), now);
        if let Some(pause) = outcome.pause() {
            self.paused_until = self.paused_until.max(now + pause);
            changed = true;
        }
        self.share.finish(self.paused_until);
        if changed {
            shared.changed.insert(self.id);
        }
        if outcome.is_no_response() || outcome.is_bad_gateway() {
            self.last_failure = failure.cloned();
        }
        shared.observe_globally(outcome, now);
    }

    /// Returns whether it is time to ask a witness.
    fn judge_health(
        &mut self,
        origin: usize,
        Reply { outcome, now, .. }: Reply,
        first_attempt: bool,
        shared: &mut Shared,
    ) -> bool {
        let origin = &mut self.origins[origin];
        origin.has_answered |= outcome.status().is_some() && !outcome.is_bad_gateway();
        let wants_a_witness = origin.has_answered
            && self.health.observe(outcome, first_attempt, now, &shared.settings.retry, &mut shared.rng);
        shared.network.observe(outcome, self.health.is_down(), now);
        wants_a_witness
    }

    /// When something that used to answer has stopped, the host is down.
    fn believe_witness(&mut self, Reply { outcome, now, .. }: Reply, shared: &mut Shared) {
        if outcome.is_no_response() || outcome.is_bad_gateway() {
            self.health.go_down(outcome.is_bad_gateway(), now, &shared.settings.retry, &mut shared.rng);
        }
    }

    fn next_attempt(
        &self,
        origin: usize,
        attempts: &mut Attempts,
        reply: Reply,
        shared: &mut Shared,
    ) -> Option<Instant> {
        let Reply { outcome, failure, now } = reply;
        if !outcome.is_transient() || matches!(self.health, Health::GivenUp) {
            return None;
        }
        let at = match self.health {
            Health::Down { next_probe, .. } if self.origins[origin].has_answered => {
                // The retries that it took to notice the outage were not the URL's fault either.
                attempts.used = RetriesUsed::default();
                next_probe
            }
            _ if matches!(outcome, AttemptOutcome::Unreachable { .. }) && shared.network.is_down(now) => {
                now + shared.settings.retry.backoff(attempts.count - 1, &mut shared.rng)
            }
            _ => now + shared.settings.retry.spend(outcome, &mut attempts.used, &mut shared.rng)?,
        };
        (attempts.last_status, attempts.last_failure) = (outcome.status(), failure.cloned());
        Some(at.max(self.paused_until)).filter(|&at| attempts.deadline.is_none_or(|deadline| at < deadline))
    }
}

/// What a page is told when robots.txt cannot be had.
fn robots_failure(failure: Failure) -> Failure {
    match failure.cause {
        Cause::Http => {
            Failure::new(Cause::Robots, format_args!("robots.txt gave {}, which bars the whole site", failure.detail))
        }
        Cause::Blocked => failure,
        cause => Failure::new(cause, format_args!("{} (asking for robots.txt)", failure.detail)),
    }
}
