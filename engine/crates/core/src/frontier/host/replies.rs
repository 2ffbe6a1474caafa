//! Applies the end of each attempt to the host's health, rate and pause, and decides whether there is another attempt.
//! Every request that was started ends in [`Host::end_request`], once.

use std::time::Instant;

use url::Url;

use super::{Host, HostCheck};
use crate::frontier::Shared;
use crate::frontier::task::{Attempts, RobotsReply, RobotsTask, Task};
use crate::model::{Cause, Failure};
use crate::policy::outage::Health;
use crate::policy::retry::{AttemptOutcome, RetriesUsed};
use crate::policy::robots::Robots;

/// After this many redirects robots.txt counts as absent, as RFC 9309 allows.
pub const MAX_ROBOTS_REDIRECTS: u8 = 5;

/// The end of an attempt.
#[derive(Clone, Copy)]
pub struct Reply<'a> {
    /// How the attempt ended.
    pub outcome: AttemptOutcome,
    /// Why it failed, if it did.
    pub failure: Option<&'a Failure>,
    /// When it ended.
    pub now: Instant,
}

impl Reply<'_> {
    fn suggests_outage(&self) -> bool {
        self.outcome.is_no_response() || self.outcome.is_bad_gateway()
    }
}

impl Host {
    /// Records the end of an attempt on a page. Returns the task if this was its last attempt.
    pub fn fetch_finished(&mut self, mut task: Box<Task>, reply: Reply, shared: &mut Shared) -> Option<Box<Task>> {
        let origin_index = self.origin_index(&task.url);
        self.end_request(reply, shared);

        let is_first_attempt = task.attempts.count == 1;
        let needs_probe = self.update_health(origin_index, reply, is_first_attempt, shared);
        let succeeded = reply.failure.is_none() && reply.outcome.status() == Some(200);
        // Only a plain GET is safe to repeat as a health probe.
        if succeeded && task.request.options.is_none() {
            self.last_good_page = Some(task.url.clone());
        } else if needs_probe {
            self.request_health_probe(origin_index);
        }

        match self.plan_retry(origin_index, &mut task.attempts, reply, shared) {
            Some(due_at) => {
                self.queue_retry(task, due_at);
                None
            }
            None => Some(task),
        }
    }

    /// Arranges to request something that worked earlier: the last good page if possible, and otherwise robots.txt.
    fn request_health_probe(&mut self, origin_index: usize) {
        if matches!(self.host_check, HostCheck::None)
            && let Some(url) = &self.last_good_page
        {
            self.host_check = HostCheck::HealthProbe(url.clone());
        } else {
            self.origins[origin_index].expire_robots();
        }
    }

    /// Records the end of a health probe of `url`.
    pub fn health_probe_finished(&mut self, url: &Url, reply: Reply, shared: &mut Shared) {
        self.host_check = HostCheck::None;
        self.end_request(reply, shared);
        self.apply_probe_result(reply, shared);

        // The server does not support HEAD, so robots.txt serves as the probe instead.
        if matches!(reply.outcome.status(), Some(405 | 501)) {
            let origin_index = self.origin_index(url);
            self.origins[origin_index].expire_robots();
        }
    }

    /// Records the end of an attempt on robots.txt, or on where it redirected.
    pub fn robots_finished(
        &mut self,
        mut task: Box<RobotsTask>,
        outcome: AttemptOutcome,
        robots_reply: RobotsReply,
        shared: &mut Shared,
        now: Instant,
    ) {
        let origin_index = task.origin_index;
        let is_refresh = self.origins[origin_index].rules().is_some();
        let reply = Reply { outcome, failure: robots_reply.failure(), now };
        self.host_check = HostCheck::None;
        self.end_request(reply, shared);

        // A redirect may lead to another server, which says nothing about this host's health.
        if task.redirects == 0 {
            // A refresh must not end an outage: a site can serve a static file while its pages are down.
            if !is_refresh {
                self.update_health(origin_index, reply, false, shared);
            }
            if is_refresh || self.answered_before_lease(&task.first_url) {
                self.apply_probe_result(reply, shared);
            }
        }

        let retry_at = self.plan_retry(origin_index, &mut task.attempts, reply, shared);
        match robots_reply {
            RobotsReply::Redirect(url) if task.redirects < MAX_ROBOTS_REDIRECTS => {
                task.url = url;
                task.redirects += 1;
                self.host_check = HostCheck::Robots { not_before: now, task };
            }
            RobotsReply::Redirect(_) => self.set_rules(origin_index, Robots::default(), now),
            RobotsReply::Rules(rules) => self.set_rules(origin_index, rules, now),
            RobotsReply::Failed(failure) => match retry_at {
                // A failed refresh is not retried, since the known rules stay in force.
                Some(not_before) if !is_refresh => self.host_check = HostCheck::Robots { not_before, task },
                _ => {
                    let failure = page_failure_without_robots(failure);
                    self.origins[origin_index].set_robots_unavailable(failure, task.attempts.count, now);
                }
            },
        }
    }

    fn set_rules(&mut self, origin_index: usize, rules: Robots, now: Instant) {
        self.origins[origin_index].set_rules(rules, now);
        self.apply_crawl_delay();
    }

    /// Frees the request's slot, and adapts the rates and the pause to its outcome.
    fn end_request(&mut self, reply: Reply, shared: &mut Shared) {
        let Reply { outcome, failure, now } = reply;
        self.in_flight -= 1;

        let mut throttle_changed = self.bucket.observe(outcome.is_overload(), now);
        if let Some(pause) = outcome.pause() {
            self.paused_until = self.paused_until.max(now + pause);
            throttle_changed = true;
        }
        self.share.finish(self.paused_until);
        if throttle_changed {
            shared.changed_throttles.insert(self.id);
        }

        if reply.suggests_outage() {
            self.last_failure = failure.cloned();
        }
        shared.observe_globally(outcome, now);
    }

    /// Updates the health of the host and of the network, and returns whether a health probe is due.
    fn update_health(&mut self, origin_index: usize, reply: Reply, first_attempt: bool, shared: &mut Shared) -> bool {
        let Reply { outcome, now, .. } = reply;
        let origin = &mut self.origins[origin_index];
        if outcome.status().is_some() && !outcome.is_bad_gateway() {
            origin.has_answered = true;
        }

        // An origin that has never answered may not exist, so its failures are no outage.
        let mut needs_probe = false;
        if origin.has_answered {
            needs_probe = self.health.observe(outcome, first_attempt, now, &shared.settings.retry, &mut shared.rng);
        }
        shared.network.observe(outcome, self.health.is_down(), now);
        needs_probe
    }

    /// Marks the host as down if a request for something that worked earlier has failed.
    fn apply_probe_result(&mut self, reply: Reply, shared: &mut Shared) {
        if reply.suggests_outage() {
            let behind_gateway = reply.outcome.is_bad_gateway();
            self.health.mark_down(behind_gateway, reply.now, &shared.settings.retry, &mut shared.rng);
        }
    }

    /// Updates `attempts` and returns when the next attempt is due, or returns `None` if there is to be none.
    fn plan_retry(
        &self,
        origin_index: usize,
        attempts: &mut Attempts,
        reply: Reply,
        shared: &mut Shared,
    ) -> Option<Instant> {
        let Reply { outcome, failure, now } = reply;
        if !outcome.is_transient() || matches!(self.health, Health::GivenUp) {
            return None;
        }

        let retry = &shared.settings.retry;
        let backoff_end = if let Health::Down { next_probe, .. } = self.health
            && self.origins[origin_index].has_answered
        {
            // The retries that it took to notice the outage were not the URL's fault either.
            attempts.retries_used = RetriesUsed::default();
            next_probe
        } else if matches!(outcome, AttemptOutcome::Unreachable { .. }) && shared.network.is_down(now) {
            // The crawler's own network is at fault, so no retry is used up.
            now + retry.backoff(attempts.count - 1, &mut shared.rng)
        } else {
            now + retry.spend(outcome, &mut attempts.retries_used, &mut shared.rng)?
        };
        attempts.last_status = outcome.status();
        attempts.last_failure = failure.cloned();

        let due_at = backoff_end.max(self.paused_until);
        if attempts.is_past_deadline(due_at) { None } else { Some(due_at) }
    }
}

/// Turns a failure to fetch robots.txt into the failure of each page that needed it.
fn page_failure_without_robots(failure: Failure) -> Failure {
    match failure.cause {
        Cause::Http => {
            let detail = format!("robots.txt gave {}, which disallows the whole site", failure.detail);
            Failure::new(Cause::Robots, detail)
        }
        Cause::Blocked => failure,
        cause => Failure::new(cause, format_args!("{} (asking for robots.txt)", failure.detail)),
    }
}
