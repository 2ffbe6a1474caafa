//! The lifecycle of a crawl, from reading its config to closing its run. This module is the library's public interface.
//!
//! It is also where the parts are put together: only this module opens a run in a store, and attaches the demo shop, the
//! survey and plugin reloading to a run.

mod alerts;
mod auto_repair;
mod controls;
mod crawl_run;
mod debug;
mod engine;
mod error;
mod failure;
mod features;
mod finish;
mod handle;
mod history;
mod loaded;
mod page_fetcher;
mod page_reader;
mod plugin_thread;
mod publish;
pub(crate) mod replay_run;
mod report;
mod schedule;
mod scrape;
pub(crate) mod served;
mod source;
pub(crate) mod status;
pub(crate) mod survey;
#[cfg(feature = "postgres")]
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
pub use controls::JobControls;
use crawl_run::CrawlRequest;
pub use engine::{Engine, EngineOptions};
pub use error::{ConfigError, Error};
use handle::RunChannels;
pub use handle::{Progress, RunHandle};
pub use history::History;
pub(crate) use loaded::JobOptions;
use loaded::Loaded;
pub(crate) use page_fetcher::PageFetcher;
pub(crate) use page_reader::{Call, PageReader};
use parking_lot::Mutex;
pub(crate) use plugin_thread::on_plugin_thread;
pub(crate) use publish::publish_by_hand;
use replay_run::{ReplayPreview, ReplaySelection};
pub use report::{Changes, Counts, RunReport};
pub use schedule::ScheduleHandle;
pub use scrape::{ScrapeRequest, ScrapedPage};
use scrape_core::config::Config;
pub use source::ConfigSource;
use tokio::sync::oneshot;
use tracing::Span;

use crate::crawl::StopReason;
use crate::reload;
use crate::store::{AppliedRepairs, open_history};

/// Which run a [`Job`] opens when it starts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StartMode {
    /// The unfinished run if there is one, and otherwise a new run. This is what `engine run` does.
    Resume,
    /// A new run. An unfinished one is left as it is.
    Fresh,
    /// The latest run, with its failed pages queued again.
    RetryFailed,
    /// The latest run, even if it has finished, so that pages from [`JobControls::request_page`] are added to it.
    Reopen,
    /// A new run that reads these WARC files and makes no request. With no file, it reads the job's latest archive.
    Replay(Vec<PathBuf>),
}

/// One crawl, across its runs. Its clones are the same job.
///
/// The first run uses the config as it was when the job was made. Each later run reads the config again. A job has at
/// most one run at a time, and shares no cookies, credentials or stored state with another job.
#[derive(Clone)]
pub struct Job(Arc<JobState>);

struct JobState {
    engine: Engine,
    source: ConfigSource,
    options: JobOptions,
    /// The config as it was when the job was made, which gives the job its name and the place of its state.
    config: Arc<Config>,
    /// That config with its compiled plugins, until the first run takes them.
    first_load: Mutex<Option<Loaded>>,
    /// The last config that could be read, whose `[[notify]]` tables hear of it if the next one cannot.
    last_good_config: Mutex<Arc<Config>>,
    controls: JobControls,
    /// Every message of the job is inside this span.
    span: Span,
}

impl Job {
    fn new(engine: &Engine, source: ConfigSource, options: JobOptions) -> Result<Self, Error> {
        // At this level, a subscriber that shows only warnings still shows the span around them.
        let span = tracing::error_span!("job", name = tracing::field::Empty);
        let loaded = span.in_scope(|| Loaded::read(engine, &source, options))?;
        span.record("name", &loaded.config.name);

        Ok(Self(Arc::new(JobState {
            engine: engine.clone(),
            source,
            options,
            config: Arc::clone(&loaded.config),
            last_good_config: Mutex::new(Arc::clone(&loaded.config)),
            first_load: Mutex::new(Some(loaded)),
            controls: JobControls::new(),
            span,
        })))
    }

    /// Returns the crawl's name: the config's `name`, or else its file's name without the extension.
    pub fn name(&self) -> &str {
        &self.0.config.name
    }

    /// Starts a run on a thread of its own, and returns at once.
    ///
    /// It fails with [`Error::AlreadyRunning`] if the job's last run has not ended. Errors of the run itself, such as
    /// state that another process has open, come from [`RunHandle::wait`].
    pub fn start(&self, mode: StartMode) -> Result<RunHandle, Error> {
        self.start_run(mode, false)
    }

    /// Returns a schedule that starts a run at once, and then one after each interval of `every`.
    pub fn schedule(&self, every: Duration) -> ScheduleHandle {
        ScheduleHandle::new(self.clone(), StartMode::Resume, Some(every))
    }

    /// Returns the controls of the job's present and future runs.
    pub fn controls(&self) -> JobControls {
        self.0.controls.clone()
    }

    /// Opens the job's stored runs for reading. It works while a run is going on, in this process or in another.
    pub fn history(&self) -> Result<History, Error> {
        History::open(&self.0.config.state)
    }

    /// Returns the config as it was when the job was made.
    pub(crate) fn config(&self) -> &Arc<Config> {
        &self.0.config
    }

    /// Starts a replay of the selected archives.
    pub(crate) fn replay(&self, selection: ReplaySelection) -> Result<RunHandle, Error> {
        self.spawn_run(move |job, channels| {
            Ok(replay_run::run(&job.0.engine, &job.load_repaired()?, &selection, channels)?)
        })
    }

    /// Works out how a replay would change the records, and stores nothing. It blocks until it is done.
    pub(crate) fn preview_replay(&self, selection: &ReplaySelection) -> Result<ReplayPreview, Error> {
        let _entered = self.0.span.enter();
        Ok(replay_run::preview(&self.load_repaired()?, selection)?)
    }

    /// `has_later_runs` says that a schedule will start another run after this one.
    fn start_run(&self, mode: StartMode, has_later_runs: bool) -> Result<RunHandle, Error> {
        if let StartMode::Replay(files) = mode {
            return self.replay(ReplaySelection { files, run: None });
        }
        let request = CrawlRequest { mode, has_later_runs, unless_finished_after: None };
        self.spawn_run(move |job, channels| job.crawl(&request, channels))
    }

    /// Crawls, and does so again if the run has been given up after a repair.
    fn crawl(&self, request: &CrawlRequest, channels: &RunChannels) -> Result<RunReport, Error> {
        loop {
            let report = self.crawl_once(request, channels)?;
            if !channels.withdraw_stop(StopReason::Repaired) {
                return Ok(report);
            }
        }
    }

    /// Reads the config and crawls. It reports a failure that comes before a run is open, as an open run reports its own.
    fn crawl_once(&self, request: &CrawlRequest, channels: &RunChannels) -> Result<RunReport, Error> {
        let engine = &self.0.engine;
        let loaded = self.load().inspect_err(|error| self.report_unusable_config(error))?;
        let config = Arc::clone(&loaded.config);
        *self.0.last_good_config.lock() = Arc::clone(&config);

        let result = crawl_run::run(engine, loaded, request, channels);
        if let Err(error) = &result
            && !channels.has_opened_run()
            && let Some(problem) = failure::problem_of(error)
        {
            failure::report(engine, &config, None, problem);
        }
        Ok(result?)
    }

    /// Stores that the config cannot be used, and sends the alert through the last config that could be.
    fn report_unusable_config(&self, error: &Error) {
        let config = Arc::clone(&self.0.last_good_config.lock());
        failure::report(&self.0.engine, &config, None, failure::problem_of_config(error));
    }

    /// Calls `execute` on a new thread. A run blocks on the runtime, so it cannot be a task of that runtime.
    fn spawn_run(
        &self,
        execute: impl FnOnce(&Job, &RunChannels) -> Result<RunReport, Error> + Send + 'static,
    ) -> Result<RunHandle, Error> {
        let channels = RunChannels::open(&self.0.controls)?;
        let (sender, receiver) = oneshot::channel();
        let handle = RunHandle::new(&channels, receiver);

        let job = self.clone();
        let run = move || {
            let _entered = job.0.span.enter();
            let result = execute(&job, &channels);
            // The job must be free to start again before anyone learns that this run has ended.
            channels.close(&result);
            // The handle may have been dropped, which leaves the run to go on alone.
            _ = sender.send(result);
        };
        scrape_sandbox::thread_builder("run").spawn(run).context("cannot start a thread").map_err(Error::other)?;
        Ok(handle)
    }

    /// Returns a fetcher that sees pages as the numbered run does. It blocks while the plugins are loaded.
    pub(crate) fn page_fetcher(&self, run: u32) -> anyhow::Result<PageFetcher> {
        let Loaded { config, plugins, .. } = self.load()?;
        PageFetcher::for_crawl(&self.0.engine, config, plugins, run)
    }

    /// Returns the config and plugins for a replay, with the repairs that a crawl would apply.
    fn load_repaired(&self) -> Result<Loaded, Error> {
        let loaded = self.load()?;
        let runs = open_history(&loaded.config.state).map_err(Error::other)?;
        let repairs = AppliedRepairs::load(&*runs, &loaded.config.plugins).map_err(Error::other)?;
        reload::repaired::apply_stored(&loaded.plugins, &repairs).map_err(Error::other)?;
        Ok(loaded)
    }

    /// Returns the config and plugins for the next run.
    fn load(&self) -> Result<Loaded, Error> {
        let first_load = self.0.first_load.lock().take();
        match first_load {
            Some(loaded) => Ok(loaded),
            None => Loaded::read(&self.0.engine, &self.0.source, self.0.options),
        }
    }
}
