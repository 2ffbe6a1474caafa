//! What the end of each attempt changes: the host's health, rate and pause, and whether there is another attempt.

use std::time::Instant;

use url::Url;

use super::{Errand, Host};
use crate::frontier::Shared;
use crate::frontier::job::{Attempts, Job, RobotsJob, RobotsReply};
use crate::model::{Cause, Failure};
use crate::policy::outage::Health;
use crate::policy::retry::{RetriesUsed, Signal};
use crate::policy::robots::Robots;

/// RFC 9309: past five redirects, robots.txt counts as absent.
pub const MAX_ROBOTS_REDIRECTS: u8 = 5;

/// How an attempt ended, and when.
#[derive(Clone, Copy)]
pub struct Reply<'a> {
    pub signal: Signal,
    pub failure: Option<&'a Failure>,
    pub now: Instant,
}

impl Host {
    /// Returns the job if this was its last attempt.
    pub fn visited(&mut self, mut job: Box<Job>, reply: Reply, shared: &mut Shared) -> Option<Box<Job>> {
        let origin = self.origin_of(&job.url);
        self.end_request(reply, shared);
        let wants_a_witness = self.judge_health(origin, reply, job.attempts.count == 1, shared);
        if reply.failure.is_none() && reply.signal.status() == Some(200) && job.request.custom.is_none() {
            self.good_page = Some(job.url.clone());
        } else if wants_a_witness {
            match (&self.errand, &self.good_page) {
                (Errand::None, Some(url)) => self.errand = Errand::Witness(url.clone()),
                _ => self.origins[origin].expire(),
            }
        }
        let Some(at) = self.next_attempt(origin, &mut job.attempts, reply, shared) else { return Some(job) };
        self.put_back((Some(at), job));
        None
    }

    /// A page that used to work was asked for again. If the server has no HEAD, robots.txt is the witness.
    pub fn witnessed(&mut self, url: &Url, reply: Reply, shared: &mut Shared) {
        self.errand = Errand::None;
        self.end_request(reply, shared);
        self.believe_witness(reply, shared);
        if matches!(reply.signal.status(), Some(405 | 501)) {
            let origin = self.origin_of(url);
            self.origins[origin].expire();
        }
    }

    pub fn robots_replied(
        &mut self,
        mut job: Box<RobotsJob>,
        signal: Signal,
        answer: RobotsReply,
        shared: &mut Shared,
        now: Instant,
    ) {
        self.errand = Errand::None;
        let failure = if let RobotsReply::Failed(failure) = &answer { Some(failure) } else { None };
        let (reply, is_refresh) = (Reply { signal, failure, now }, self.origins[job.origin].rules().is_some());
        self.end_request(reply, shared);
        // A hop may be to another server, and a static file that is served says nothing for the pages.
        if job.redirects == 0 && !is_refresh {
            self.judge_health(job.origin, reply, false, shared);
        }
        if job.redirects == 0 && (is_refresh || self.answered_earlier_at(&job.first_url)) {
            self.believe_witness(reply, shared);
        }
        let again = self.next_attempt(job.origin, &mut job.attempts, reply, shared).filter(|_| !is_refresh);
        match (answer, again) {
            (RobotsReply::Redirect(url), _) if job.redirects < MAX_ROBOTS_REDIRECTS => {
                (job.url, job.redirects) = (url, job.redirects + 1);
                self.errand = Errand::Robots(now, job);
            }
            (RobotsReply::Redirect(_), _) => self.learn(job.origin, Robots::default(), now),
            (RobotsReply::Rules(rules), _) => self.learn(job.origin, rules, now),
            (RobotsReply::Failed(_), Some(at)) => self.errand = Errand::Robots(at, job),
            (RobotsReply::Failed(failure), None) => {
                self.origins[job.origin].fail(robots_failure(failure), job.attempts.count, now)
            }
        }
    }

    fn learn(&mut self, origin: usize, rules: Robots, now: Instant) {
        self.origins[origin].learn(rules, now);
        let longest = self.origins.iter().filter_map(|origin| origin.rules()?.crawl_delay).max();
        self.bucket.set_crawl_delay(longest);
    }

    fn end_request(&mut self, Reply { signal, failure, now }: Reply, shared: &mut Shared) {
        self.in_flight -= 1;
        let mut changed = self.bucket.observe(signal.is_strain(), now);
        if let Some(pause) = signal.pause() {
            self.paused_until = self.paused_until.max(now + pause);
            changed = true;
        }
        if changed {
            shared.changed.insert(self.id);
        }
        if signal.is_silence() || signal.is_bad_gateway() {
            self.last_failure = failure.cloned();
        }
        shared.observe_globally(signal, now);
    }

    /// Returns whether it is time to ask a witness.
    fn judge_health(
        &mut self,
        origin: usize,
        Reply { signal, now, .. }: Reply,
        first_attempt: bool,
        shared: &mut Shared,
    ) -> bool {
        let origin = &mut self.origins[origin];
        origin.has_answered |= signal.status().is_some() && !signal.is_bad_gateway();
        let wants_a_witness =
            origin.has_answered && self.health.observe(signal, first_attempt, now, &shared.retry, &mut shared.rng);
        shared.network.observe(signal, self.health.is_down(), now);
        wants_a_witness
    }

    /// When something that used to answer has stopped, the host is down.
    fn believe_witness(&mut self, Reply { signal, now, .. }: Reply, shared: &mut Shared) {
        if signal.is_silence() || signal.is_bad_gateway() {
            self.health.go_down(signal.is_bad_gateway(), now, &shared.retry, &mut shared.rng);
        }
    }

    fn next_attempt(
        &self,
        origin: usize,
        attempts: &mut Attempts,
        reply: Reply,
        shared: &mut Shared,
    ) -> Option<Instant> {
        let Reply { signal, failure, now } = reply;
        if !signal.is_transient() || matches!(self.health, Health::GivenUp) {
            return None;
        }
        let at = match self.health {
            Health::Down { next_probe, .. } if self.origins[origin].has_answered => {
                // The retries that it took to notice the outage were not the URL's fault either.
                attempts.used = RetriesUsed::default();
                next_probe
            }
            _ if matches!(signal, Signal::Unreachable { .. }) && shared.network.is_down(now) => {
                now + shared.retry.backoff(attempts.count - 1, &mut shared.rng)
            }
            _ => now + shared.retry.spend(signal, &mut attempts.used, &mut shared.rng)?,
        };
        (attempts.last_status, attempts.last_failure) = (signal.status(), failure.cloned());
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
