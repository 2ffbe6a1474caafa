//! The two ends of a run's channels: the handle that its caller holds, and what the run's own thread holds.

use std::sync::Arc;

use anyhow::anyhow;
use scrape_core::config::Config;
use scrape_core::model::{Stats, Timestamp};
use scrape_sandbox::PluginState;
use tokio::sync::{oneshot, watch};

use super::controls::{ActiveRun, FatalError};
use super::error::RunError;
use super::{Counts, Error, JobControls, RunReport};
use crate::crawl::{CrawlChannels, Snapshot, StopReason};

/// A run that has been started. Dropping the handle leaves the run to go on.
pub struct RunHandle {
    stop: watch::Sender<Option<StopReason>>,
    progress: watch::Receiver<Progress>,
    result: oneshot::Receiver<Result<RunReport, Error>>,
}

impl RunHandle {
    pub(super) fn new(channels: &RunChannels, result: oneshot::Receiver<Result<RunReport, Error>>) -> Self {
        Self { stop: channels.stop.clone(), progress: channels.progress.subscribe(), result }
    }

    /// Returns a channel that is updated a few times a second, and closes when the run ends.
    ///
    /// Do not keep the result of the channel's `borrow`, since the run waits for it before the next update.
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.clone()
    }

    /// Asks the run to stop once its requests in flight are committed. It stays unfinished, and can be resumed.
    pub fn stop(&self) {
        self.stop.send_replace(Some(StopReason::Requested));
    }

    /// Waits until the run has finished or stopped, its outputs are written and its state is closed.
    ///
    /// To stop the run while this is pending, use [`JobControls::stop`].
    pub async fn wait(self) -> Result<RunReport, Error> {
        match self.result.await {
            Ok(result) => result,
            Err(_) => Err(Error::other(anyhow!("the run ended in a panic, which is a bug in the engine"))),
        }
    }
}

/// How far a run has got.
#[derive(Clone, Default)]
pub struct Progress {
    run: Option<u32>,
    counts: Counts,
    /// Set while the run is crawling.
    pub(crate) live: Option<LiveProgress>,
}

/// The details of a crawl that the progress display and the dashboard show.
#[derive(Clone)]
pub struct LiveProgress {
    /// The run's config.
    pub config: Arc<Config>,
    /// The crawl at one moment.
    pub snapshot: Snapshot,
}

impl Progress {
    /// Returns the run's number, once the run is open.
    pub fn run(&self) -> Option<u32> {
        self.run
    }

    /// Returns what the run has committed so far, including before it was resumed.
    pub fn counts(&self) -> Counts {
        self.counts
    }
}

/// What a run's thread holds. The job counts as running until this is dropped, which a panic also does.
pub struct RunChannels {
    controls: JobControls,
    pub stop: watch::Sender<Option<StopReason>>,
    progress: watch::Sender<Progress>,
}

impl RunChannels {
    /// Marks the job as running, unless it is already.
    pub fn open(controls: &JobControls) -> Result<Self, Error> {
        let stop = watch::Sender::new(None);
        let progress = watch::Sender::default();
        let was_idle = controls.activity.send_if_modified(|activity| {
            if activity.active_run.is_some() {
                return false;
            }
            activity.active_run = Some(ActiveRun { stop: stop.clone(), progress: progress.subscribe() });
            activity.last_run_failed = false;
            activity.last_fatal_error = None;
            activity.shared_run_started_at = None;
            true
        });
        if was_idle { Ok(Self { controls: controls.clone(), stop, progress }) } else { Err(Error::AlreadyRunning) }
    }

    /// Fails if the caller has asked the run to stop.
    pub fn check_not_stopped(&self) -> Result<(), RunError> {
        match *self.stop.borrow() {
            Some(StopReason::Requested) => Err(RunError::Stopped),
            Some(StopReason::OutputFailed | StopReason::Repaired) | None => Ok(()),
        }
    }

    /// Returns whether the run has been asked to stop, for any reason.
    pub fn is_stopping(&self) -> bool {
        self.stop.borrow().is_some()
    }

    /// Asks the run to stop, unless it has been asked already.
    pub fn stop_for(&self, reason: StopReason) {
        self.stop.send_modify(|current| _ = current.get_or_insert(reason));
    }

    /// Returns the counts that were last published.
    pub fn counts(&self) -> Counts {
        self.progress.borrow().counts
    }

    /// Withdraws a stop that had this reason, so that the job can go on. Returns whether there was one.
    pub fn withdraw_stop(&self, reason: StopReason) -> bool {
        self.stop.send_if_modified(|current| current.take_if(|current| *current == reason).is_some())
    }

    /// Notes when a run that workers share began, which their schedules count from.
    pub fn set_shared_start(&self, started_at: Timestamp) {
        self.controls.activity.send_modify(|activity| activity.shared_run_started_at = Some(started_at));
    }

    /// Publishes a run's counts, for a time when it is not crawling.
    pub fn publish_counts(&self, run: u32, stats: &Stats) {
        self.progress.send_replace(Progress { run: Some(run), counts: Counts::from_stats(stats), live: None });
    }

    /// Returns whether a run has been opened, and its counts published.
    pub fn has_opened_run(&self) -> bool {
        self.progress.borrow().run.is_some()
    }

    /// Withdraws the last snapshot once the crawl has ended, and keeps the state in which it has left the plugins.
    pub fn end_crawl(&self, run: u32, plugins: Vec<PluginState>) {
        self.controls.activity.send_modify(|activity| activity.last_plugins = Some((run, plugins)));
        self.progress.send_modify(|progress| progress.live = None);
    }

    /// Returns the channels for the crawl of the numbered run.
    pub fn for_crawl(&self, run: u32, config: &Arc<Config>, on_commit: Box<dyn Fn() + Send + Sync>) -> CrawlChannels {
        let progress = self.progress.clone();
        let config = Arc::clone(config);
        let on_snapshot = move |snapshot: Snapshot| {
            let counts = Counts::from_stats(&snapshot.stats);
            let live = LiveProgress { config: Arc::clone(&config), snapshot };
            progress.send_replace(Progress { run: Some(run), counts, live: Some(live) });
        };
        CrawlChannels {
            stop: self.stop.subscribe(),
            controls: self.controls.crawl.clone(),
            on_snapshot: Box::new(on_snapshot),
            on_commit,
        }
    }

    /// Notes how the run has ended, and marks the job as idle.
    pub fn close(self, result: &Result<RunReport, Error>) {
        let Err(error) = result else { return };
        let fatal_error = match error {
            Error::LoginRejected(_) | Error::OutputClosed => Some(FatalError::Always),
            Error::Config(_) | Error::CannotOpen(_) => Some(FatalError::OnFirstRun),
            _ => None,
        };
        self.controls.activity.send_modify(|activity| {
            activity.last_run_failed = true;
            activity.last_fatal_error = fatal_error;
        });
    }
}

impl Drop for RunChannels {
    fn drop(&mut self) {
        self.controls.activity.send_modify(|activity| activity.active_run = None);
    }
}
