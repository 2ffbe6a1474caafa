//! One crawl of a server, as its supervisor and the HTTP routes share it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::{Mutex, MutexGuard};
use scrape_core::config::Config;
use scrape_core::model::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use super::definition::Definition;
use super::summary::Summary;
use crate::JobControls;
use crate::log::LogBuffer;
use crate::monitor::health::Problem;
use crate::store::Runs;

/// How long a client waits for the state to be read, or for a run to open, before it is answered without that.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// A crawl that is being served.
pub struct ServedCrawl {
    name: String,
    runtime: Handle,
    /// The crawl's latest messages.
    pub log: LogBuffer,
    /// Pauses, stops and steers its runs.
    pub controls: JobControls,
    activity: Mutex<Activity>,
    /// Wakes the supervisor after a change of the activity.
    pub(super) changed: Notify,
    /// What the state said when it was last read.
    last_summary: Mutex<Option<Arc<Summary>>>,
}

/// What a crawl is doing, and has been asked to do.
pub(super) struct Activity {
    /// The latest reading of its config.
    pub definition: Arc<Definition>,
    /// Why its plugins cannot be loaded, if they could not be when they were last checked.
    pub plugin_problem: Option<Problem>,
    /// A request for a run, which is told the run's number.
    pub request: Option<oneshot::Sender<u32>>,
    /// Whether this server has begun a run, and has not seen it end.
    pub is_running: bool,
    /// When a run that has ended in an error is tried again.
    pub retry_at: Option<Timestamp>,
    /// Whether the crawl is no longer served, because its config has gone or the server is shutting down.
    pub is_retired: bool,
}

impl Activity {
    /// Returns why the crawl cannot run, if it cannot.
    pub fn problem(&self) -> Option<Problem> {
        self.definition.problem().or_else(|| self.plugin_problem.clone())
    }

    fn is_busy(&self) -> bool {
        self.is_running || self.request.is_some()
    }
}

/// Why a request for a run is refused.
#[derive(Debug, thiserror::Error)]
pub enum RunRefused {
    /// Runs of one crawl never overlap.
    #[error("the crawl is already running")]
    AlreadyRunning,
    /// The crawl is a caller's job.
    #[error("a job of the API has only one run")]
    CallersJob,
    /// The config cannot be used.
    #[error("{}", .0.message())]
    UnusableConfig(Problem),
    /// The crawl is no longer served.
    #[error("the server is shutting down")]
    Retired,
}

impl ServedCrawl {
    pub(super) fn new(definition: Arc<Definition>, runtime: &Handle, controls: JobControls) -> Self {
        let name = definition.name.clone();
        let activity = Activity {
            definition,
            plugin_problem: None,
            request: None,
            is_running: false,
            retry_at: None,
            is_retired: false,
        };
        Self {
            log: LogBuffer::for_crawl(&name),
            name,
            runtime: runtime.clone(),
            controls,
            activity: Mutex::new(activity),
            changed: Notify::new(),
            last_summary: Mutex::default(),
        }
    }

    /// Returns the crawl's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the last config that could be read.
    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.definition().config)
    }

    /// Opens the crawl's stored runs. It returns `None` if the config names another crawl's state.
    pub fn open_runs(&self) -> Result<Option<Arc<dyn Runs>>> {
        self.definition().state.as_ref().map(|state| state.open()).transpose()
    }

    pub(super) fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock()
    }

    pub(super) fn definition(&self) -> Arc<Definition> {
        Arc::clone(&self.activity().definition)
    }

    /// Takes a new reading of the config. A run that is going on keeps the old one, apart from its plugins.
    pub(super) fn redefine(&self, definition: Arc<Definition>) {
        let mut activity = self.activity();
        if !Arc::ptr_eq(&activity.definition, &definition) {
            activity.definition = definition;
            activity.plugin_problem = None;
            self.changed.notify_one();
        }
    }

    /// Stops the run that is going on, if there is one, and ends the supervisor.
    pub(super) fn retire(&self) {
        self.activity().is_retired = true;
        self.controls.stop();
        self.changed.notify_one();
    }

    /// Starts or resumes a run. It returns the run's number, unless the run is slow to open or fails to.
    pub async fn request_run(&self) -> Result<Option<u32>, RunRefused> {
        if self.config().caller.is_some() {
            return Err(RunRefused::CallersJob);
        }
        let is_running_anywhere = self.summary().await.status.is_running;
        let (sender, opened) = oneshot::channel();
        {
            let mut activity = self.activity();
            if activity.is_retired {
                return Err(RunRefused::Retired);
            }
            if is_running_anywhere || activity.is_busy() {
                return Err(RunRefused::AlreadyRunning);
            }
            if let Some(problem) = activity.problem() {
                return Err(RunRefused::UnusableConfig(problem));
            }
            activity.request = Some(sender);
        }
        self.changed.notify_one();
        Ok(timeout(MAX_WAIT, opened).await.ok().and_then(Result::ok))
    }

    /// Returns the crawl as it is now. If its state cannot be read, that is a problem, and the counts are the last known.
    pub async fn summary(&self) -> Summary {
        // A run that ends while the state is being read must not look stopped.
        let was_busy = self.activity().is_busy();
        let definition = self.definition();
        let previous = self.last_summary.lock().clone();
        let mut summary = match self.read_summary(&definition, previous.clone()).await {
            Ok(summary) => {
                *self.last_summary.lock() = Some(Arc::new(summary.clone()));
                summary
            }
            Err(error) => {
                let last_known = previous.map_or_else(|| Summary::without_state(&definition), Arc::unwrap_or_clone);
                last_known.with_unreadable_state(&error)
            }
        };

        let activity = self.activity();
        summary.status.is_running |= was_busy || activity.is_busy();
        summary.next_run_at = summary.next_run_at.into_iter().chain(activity.retry_at).min();
        if let Some(problem) = activity.problem() {
            summary.add_config_problem(problem, &definition);
        }
        summary.is_paused = self.controls.is_paused();
        let snapshot = summary.status.run.as_ref().and_then(|run| self.controls.snapshot(run.number));
        summary.in_flight = snapshot.map_or(0, |snapshot| snapshot.in_flight);
        summary
    }

    async fn read_summary(&self, definition: &Arc<Definition>, previous: Option<Arc<Summary>>) -> Result<Summary> {
        let Some(state) = &definition.state else { return Ok(Summary::without_state(definition)) };
        let definition = Arc::clone(definition);
        let reading = state.read(&self.runtime, move |runs| Summary::read(&definition, runs, previous.as_deref()));
        timeout(MAX_WAIT, reading).await.map_err(|_| anyhow!("it does not answer"))?
    }
}
