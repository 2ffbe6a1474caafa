//! Decides when one crawl's next run starts. The planner does no I/O and reads no clock, so its tests simulate time.
//!
//! A run is due at the schedule's first time after the last start. However many times have passed since, that gives one
//! run. Servers that share a crawl count from the same stored start, and so come to the same time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use scrape_core::config::{Config, Schedule};
use scrape_core::model::Timestamp;

use super::schedule_file::Followed;
use crate::monitor::health::{Cause, HealthRecord};
use crate::store::Runs;

/// How long to wait before a run that ended in an error is tried again. It doubles with each error in a row.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(15);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
/// As in cron, a clock that goes back by more than this has been corrected, and the times that it gave are disregarded.
const MAX_CRON_CLOCK_STEP: Duration = Duration::from_secs(3 * 3600);
/// The same for an interval. It only allows for the clocks of other servers.
const MAX_INTERVAL_CLOCK_STEP: Duration = Duration::from_secs(60);

/// What the state says about a crawl's latest run from its own seeds.
#[derive(Clone, Debug, Default)]
pub struct LatestRun {
    /// Its number, which is 0 if there has been none.
    pub number: u32,
    /// When it began.
    pub started_at: Option<Timestamp>,
    /// When it finished, if it has.
    pub finished_at: Option<Timestamp>,
    /// Whether it is unfinished, and starting the crawl would go on with it.
    pub is_resumable: bool,
    /// Whether any process has the crawl open.
    pub is_open: bool,
    /// When it was last opened, if that attempt ended in a refused login.
    pub refused_login_at: Option<Timestamp>,
}

impl LatestRun {
    /// Reads the state.
    pub fn read(runs: &Arc<dyn Runs>, config: &Config) -> Result<Self> {
        let is_open = runs.latest()?.is_some_and(|latest| latest.is_open);
        let mut is_last_crawl = true;
        for number in runs.numbers()?.into_iter().rev() {
            let Some(run) = runs.run(number)?.filter(|run| !run.is_replay) else { continue };
            if !run.seed_flags.is_empty() {
                is_last_crawl = false;
                continue;
            }

            let is_recent = config.crawl.resume_within.is_none_or(|max| Timestamp::now().since(run.started_at) <= max);
            let health = HealthRecord::own_or_earlier(&**runs, &run)?;
            let has_login_problem = health.problems.iter().any(|problem| problem.cause == Cause::Login);
            let is_refused = has_login_problem && health.found_at >= Some(run.opened_at);
            return Ok(Self {
                number,
                started_at: Some(run.started_at),
                finished_at: run.finished.map(|(time, _)| time),
                is_resumable: run.finished.is_none() && is_last_crawl && is_recent,
                is_open,
                refused_login_at: is_refused.then_some(run.opened_at),
            });
        }
        Ok(Self { is_open, ..Self::default() })
    }

    /// Returns a number that any run which finishes from now on will be higher than.
    pub fn last_finished_number(&self) -> u32 {
        if self.finished_at.is_some() { self.number } else { self.number.saturating_sub(1) }
    }
}

/// What a plan depends on.
pub struct Situation<'a> {
    /// The config's schedule.
    pub schedule: Option<&'a Schedule>,
    /// When the config was last written.
    pub config_changed_at: Timestamp,
    /// Whether the state is in a database, so that several processes can crawl at once.
    pub is_shared: bool,
    /// The latest run. It is `None` if the state cannot be read.
    pub latest: Option<&'a LatestRun>,
    /// The time.
    pub now: Timestamp,
}

/// Why a run starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// Its time has come.
    Schedule,
    /// It is unfinished, or could not be started.
    Unfinished,
    /// Someone has asked for it.
    Request,
}

/// What to do next.
#[derive(Debug, PartialEq)]
pub struct Plan {
    /// Why a run should start now, if one should.
    pub start: Option<Trigger>,
    /// When the next run is due. That is in the past if it waits for another to end.
    pub next_run_at: Option<Timestamp>,
}

/// How an attempt to run has ended.
#[derive(Clone, Copy)]
pub enum Ending {
    /// The run has finished, whatever its health.
    Finished,
    /// Someone has stopped it, or another process had already done it.
    Stopped,
    /// A site has refused the login.
    LoginRefused,
    /// Any other error has stopped it, or kept it from starting.
    Error,
}

/// The attempts that have ended in an error since the last that did not.
#[derive(Clone, Copy)]
struct Errors {
    count: u32,
    last_attempt_at: Timestamp,
    retry_at: Timestamp,
}

/// What one server remembers of a crawl between its plans.
pub struct Planner {
    /// How far the schedule has been followed. The caller stores it whenever it changes.
    pub followed: Option<Followed>,
    /// Whether an unfinished run is resumed without waiting for the schedule, as it is when the server starts.
    resumes_at_once: bool,
    /// Whether the user has stopped this server's part in the run that other workers go on with.
    has_left_run: bool,
    errors: Option<Errors>,
    /// When the attempt began whose login was refused. The state has this only if this server led the run.
    refused_login_at: Option<Timestamp>,
}

impl Planner {
    /// Starts from what is stored about the schedule.
    pub fn new(followed: Option<Followed>) -> Self {
        Self { followed, resumes_at_once: true, has_left_run: false, errors: None, refused_login_at: None }
    }

    /// Decides what to do in this situation.
    pub fn plan(&mut self, situation: &Situation) -> Plan {
        let scheduled_at = situation.schedule.and_then(|schedule| self.next_scheduled_time(schedule, situation));
        let no_run = LatestRun::default();
        let latest = situation.latest.unwrap_or(&no_run);
        self.forget_what_others_have_mended(latest);

        // Each further attempt with the same password could get the account locked.
        if self.refused_login_at.max(latest.refused_login_at) >= Some(situation.config_changed_at) {
            self.resumes_at_once = true;
            return Plan { start: None, next_run_at: None };
        }

        let retry_at = self.retry_at();
        let next_run_at = scheduled_at.into_iter().chain(retry_at).min();
        let is_due = |time: Option<Timestamp>| time.is_some_and(|time| time <= situation.now);
        self.has_left_run &= latest.is_open;
        if self.has_left_run || (latest.is_open && !situation.is_shared) {
            return Plan { start: None, next_run_at };
        }

        let resumes = latest.is_resumable && retry_at.is_none() && (self.resumes_at_once || latest.is_open);
        if situation.latest.is_some() {
            self.resumes_at_once = false;
        }
        let start = if resumes {
            Some(Trigger::Unfinished)
        } else if is_due(scheduled_at) {
            Some(Trigger::Schedule)
        } else {
            is_due(retry_at).then_some(Trigger::Unfinished)
        };
        Plan { start, next_run_at }
    }

    /// Returns when a run that has ended in an error is tried again.
    pub fn retry_at(&self) -> Option<Timestamp> {
        self.errors.map(|errors| errors.retry_at)
    }

    /// Notes that the config has changed, which may have removed the cause of an error.
    pub fn on_config_changed(&mut self, now: Timestamp) {
        if let Some(errors) = &mut self.errors {
            errors.retry_at = now;
        }
    }

    /// Notes that the schedule's time has been acted on.
    pub fn on_scheduled_attempt(&mut self, schedule: &Schedule, attempt_at: Timestamp) {
        self.followed = Some(Followed { schedule: schedule.to_string(), until: attempt_at });
    }

    /// Notes how an attempt that began at `attempt_at` has ended.
    pub fn on_ended(&mut self, ending: Ending, attempt_at: Timestamp, now: Timestamp) {
        let earlier_errors = self.errors.take().map_or(0, |errors| errors.count);
        self.resumes_at_once = false;
        self.has_left_run = matches!(ending, Ending::Stopped);
        self.refused_login_at = matches!(ending, Ending::LoginRefused).then_some(attempt_at);
        if matches!(ending, Ending::Error) {
            let delay = FIRST_RETRY_DELAY.saturating_mul(2_u32.saturating_pow(earlier_errors)).min(MAX_RETRY_DELAY);
            self.errors =
                Some(Errors { count: earlier_errors + 1, last_attempt_at: attempt_at, retry_at: now.after(delay) });
        }
    }

    /// Forgets a failed attempt if another process has finished a run since.
    fn forget_what_others_have_mended(&mut self, latest: &LatestRun) {
        self.errors.take_if(|errors| latest.finished_at >= Some(errors.last_attempt_at));
        self.refused_login_at.take_if(|attempt_at| latest.finished_at >= Some(*attempt_at));
    }

    fn next_scheduled_time(&mut self, schedule: &Schedule, situation: &Situation) -> Option<Timestamp> {
        let now = situation.now;
        let max_step = if schedule.is_interval() { MAX_INTERVAL_CLOCK_STEP } else { MAX_CRON_CLOCK_STEP };
        let is_credible = |time: &Timestamp| time.since(now) <= max_step;
        let started_at = situation.latest.and_then(|latest| latest.started_at).filter(is_credible);

        // A new cron expression owes nothing for the past.
        let text = schedule.to_string();
        let until = match &self.followed {
            Some(followed) if !is_credible(&followed.until) => now,
            Some(followed) if followed.schedule != text && !schedule.is_interval() => now,
            Some(followed) => followed.until,
            None if schedule.is_interval() => return started_at.map_or(Some(now), |time| schedule.next_after(time)),
            None => started_at.unwrap_or(now),
        };
        self.followed = Some(Followed { schedule: text, until });
        schedule.next_after(started_at.map_or(until, |time| time.max(until)))
    }
}

#[cfg(test)]
mod tests;
