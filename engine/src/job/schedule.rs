//! When each run of a job starts.

use std::time::{Duration, Instant};

use scrape_core::model::Timestamp;
use scrape_core::text;

use super::controls::FatalError;
use super::{Error, Job, RunHandle, StartMode};

/// A longer interval could not be added to a clock.
const MAX_INTERVAL: Duration = Duration::from_secs(1 << 32);

/// Starts a job's runs, one after another. Call [`Self::next_run`] in a loop, and drop the handle to end the schedule.
pub struct ScheduleHandle {
    job: Job,
    /// How the first run starts.
    first_mode: StartMode,
    /// With `None`, runs after the first start only for manual requests.
    every: Option<Duration>,
    /// Why the latest run was started, if there has been one.
    last_trigger: Option<Trigger>,
    /// When the next scheduled run is due, or when the latest one was.
    due_at: Instant,
    /// Whether the next run has been planned since the latest one ended.
    is_planned: bool,
    /// The job's count of stops when the schedule was made.
    initial_stop_count: u64,
}

/// Why a run starts.
#[derive(Clone, Copy, PartialEq)]
enum Trigger {
    Startup,
    Schedule,
    /// A page has been requested by hand since the last run ended.
    Manual,
}

impl ScheduleHandle {
    pub(crate) fn new(job: Job, first_mode: StartMode, every: Option<Duration>) -> Self {
        let every = every.map(|interval| interval.min(MAX_INTERVAL));
        let initial_stop_count = job.0.controls.activity.borrow().stop_count;
        Self {
            job,
            first_mode,
            every,
            last_trigger: None,
            due_at: Instant::now(),
            is_planned: false,
            initial_stop_count,
        }
    }

    /// Waits until the last run has ended and the next is due, and then starts that. The first call does not wait.
    ///
    /// The interval counts from one start to the next, and a run that takes longer is followed at once. The result is
    /// `None` once the schedule [has ended](Self::has_ended). Cancelling the wait loses nothing.
    pub async fn next_run(&mut self) -> Result<Option<RunHandle>, Error> {
        self.wait_for_last_run().await;
        if self.has_ended() {
            return Ok(None);
        }
        let trigger = match self.last_trigger {
            None => {
                self.due_at = Instant::now();
                Trigger::Startup
            }
            Some(last_trigger) => {
                self.plan_next_run(last_trigger);
                let Some(trigger) = self.wait_for_trigger().await else { return Ok(None) };
                trigger
            }
        };

        let mode = match trigger {
            Trigger::Startup => self.first_mode.clone(),
            Trigger::Schedule => StartMode::Resume,
            Trigger::Manual => StartMode::Reopen,
        };
        let run = self.job.start_run(mode, self.every.is_some())?;
        self.last_trigger = Some(trigger);
        self.is_planned = false;
        Ok(Some(run))
    }

    /// Returns whether the schedule will start no more runs.
    ///
    /// It ends on [`JobControls::stop`](super::JobControls::stop), and after [`Error::LoginRejected`] or
    /// [`Error::OutputClosed`]. It also ends if its first run gives [`Error::Config`] or [`Error::CannotOpen`]. After
    /// any other error, the next run starts as usual.
    pub fn has_ended(&self) -> bool {
        let activity = self.job.0.controls.activity.borrow();
        if activity.stop_count != self.initial_stop_count {
            return true;
        }
        let Some(last_trigger) = self.last_trigger else { return false };
        match activity.last_fatal_error {
            Some(FatalError::Always) => true,
            Some(FatalError::OnFirstRun) => last_trigger == Trigger::Startup,
            None => false,
        }
    }

    async fn wait_for_last_run(&self) {
        if self.last_trigger.is_some() {
            let mut activity = self.job.0.controls.activity.subscribe();
            // The job holds the sender, so the channel cannot close.
            _ = activity.wait_for(|activity| activity.active_run.is_none()).await;
        }
    }

    /// Works out when the next scheduled run is due, once after each run.
    fn plan_next_run(&mut self, last_trigger: Trigger) {
        if self.is_planned {
            return;
        }
        self.is_planned = true;

        let controls = &self.job.0.controls;
        if controls.activity.borrow().last_run_failed {
            // Otherwise the run would at once be reopened for these, and meet the same error.
            controls.forget_requested_pages();
        }
        let Some(interval) = self.every else { return };

        let now = Instant::now();
        // A run that was reopened for a manual request does not move the schedule.
        if last_trigger != Trigger::Manual {
            let shared_start = self.job.0.controls.activity.borrow().shared_run_started_at;
            let due_at = match shared_start {
                // Workers count from the same start, so that they come to the next run together.
                Some(start) => now + start.after(interval).since(Timestamp::now()),
                None => self.due_at + interval,
            };
            self.due_at = due_at.max(now);
        }
        let time_left = text::duration(self.due_at.saturating_duration_since(now));
        tracing::info!(parent: &self.job.0.span, "The next run starts in {time_left}.");
    }

    /// Returns `None` if the job is stopped first.
    async fn wait_for_trigger(&self) -> Option<Trigger> {
        // The timer is the engine's own, so that the caller needs no tokio runtime.
        let timer = {
            let _entered = self.job.0.engine.runtime().enter();
            tokio::time::sleep_until(self.due_at.into())
        };
        let mut activity = self.job.0.controls.activity.subscribe();
        tokio::select! {
            _ = activity.wait_for(|activity| activity.stop_count != self.initial_stop_count) => None,
            () = timer, if self.every.is_some() => Some(Trigger::Schedule),
            () = self.job.0.controls.page_requested() => Some(Trigger::Manual),
        }
    }
}
