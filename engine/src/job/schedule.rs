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
    /// Whether `due_at` has been worked out since the latest run ended.
    is_planned: bool,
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
        Self { job, first_mode, every, last_trigger: None, due_at: Instant::now(), is_planned: false }
    }

    /// Waits until the last run has ended and the next is due, and then starts that. The first call does not wait.
    ///
    /// The interval counts from one start to the next, and a run that takes longer is followed at once. The result is
    /// `None` once the schedule [has ended](Self::has_ended). Cancelling the wait loses nothing.
    pub async fn next_run(&mut self) -> Result<Option<RunHandle>, Error> {
        let trigger = match self.last_trigger {
            None => {
                self.due_at = Instant::now();
                Trigger::Startup
            }
            Some(last_trigger) => {
                self.wait_until_idle().await;
                if self.has_ended() {
                    return Ok(None);
                }
                self.plan_next_run(last_trigger);
                self.wait_for_trigger().await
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

    /// Returns whether the last run ended in an error after which no other is started.
    ///
    /// Those errors are [`Error::LoginRejected`] and [`Error::OutputClosed`], and for the first run also
    /// [`Error::Config`] and [`Error::CannotOpen`]. After any other error, the next run starts as usual.
    pub fn has_ended(&self) -> bool {
        let Some(last_trigger) = self.last_trigger else { return false };
        match self.job.0.controls.activity.borrow().last_fatal_error {
            Some(FatalError::Always) => true,
            Some(FatalError::OnFirstRun) => last_trigger == Trigger::Startup,
            None => false,
        }
    }

    async fn wait_until_idle(&self) {
        let mut activity = self.job.0.controls.activity.subscribe();
        // The job holds the sender, so the channel cannot close.
        _ = activity.wait_for(|activity| activity.active_run.is_none()).await;
    }

    /// Works out when the next scheduled run is due, once after each run.
    fn plan_next_run(&mut self, last_trigger: Trigger) {
        let Some(interval) = self.every else { return };
        if self.is_planned {
            return;
        }
        self.is_planned = true;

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

    async fn wait_for_trigger(&self) -> Trigger {
        // The timer is the engine's own, so that the caller needs no tokio runtime.
        let timer = {
            let _entered = self.job.0.engine.runtime().enter();
            tokio::time::sleep_until(self.due_at.into())
        };
        let mut controls = self.job.0.controls.crawl.subscribe();
        tokio::select! {
            () = timer, if self.every.is_some() => Trigger::Schedule,
            _ = controls.wait_for(|controls| !controls.manual_requests.is_empty()) => Trigger::Manual,
        }
    }
}
