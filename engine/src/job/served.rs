//! What a server needs of a job beyond the library's interface. Its jobs hold no compiled plugin between runs, and their
//! configs are checked when they change.

use std::sync::Arc;

use parking_lot::Mutex;
use scrape_core::config::{Config, Problems, RawConfig};

use super::crawl_run::CrawlRequest;
use super::{
    ConfigSource, Engine, Error, Job, JobControls, JobOptions, JobState, RunHandle, StartMode, failure, loaded,
};
use crate::monitor::health::Problem;

const OPTIONS: JobOptions =
    JobOptions { has_dashboard: false, never_crawls: false, is_served: true, is_attached: false };

/// Resolves a served config without compiling its plugins.
pub fn resolve(raw: RawConfig) -> (Config, Problems) {
    loaded::resolve(raw, &[], OPTIONS)
}

/// Does the same for a config that reads single pages, and so has nowhere to start.
pub fn resolve_for_pages(raw: RawConfig) -> (Config, Problems) {
    loaded::resolve(raw, &[], JobOptions { never_crawls: true, ..OPTIONS })
}

/// Reads and checks a served config that is in no file, without compiling its plugins.
pub fn read(source: &ConfigSource) -> Result<Config, Error> {
    let (config, problems) = loaded::resolve_source(source.read().map_err(Error::config)?, source, OPTIONS);
    problems.check().map_err(Error::config)?;
    Ok(config)
}

/// The job of a config that a server runs.
pub struct ServedJob(Job);

impl ServedJob {
    /// Makes the job without reading anything. `config` is the last that `source` gave.
    pub fn new(engine: &Engine, source: ConfigSource, config: &Arc<Config>, controls: &JobControls) -> Self {
        Self(Job(Arc::new(JobState {
            engine: engine.clone(),
            source,
            options: OPTIONS,
            config: Arc::clone(config),
            first_load: Mutex::new(None),
            last_good_config: Mutex::new(Arc::clone(config)),
            controls: controls.clone(),
            span: tracing::error_span!("job", name = config.name),
        })))
    }

    /// Starts a run. With [`StartMode::Resume`], it ends in [`Error::Stopped`] if a run with a higher number than
    /// `unless_finished_after` has finished.
    pub fn start(&self, mode: StartMode, unless_finished_after: Option<u32>) -> Result<RunHandle, Error> {
        let request = CrawlRequest { mode, has_later_runs: true, unless_finished_after };
        self.0.spawn_run(move |job, channels| job.crawl(&request, channels))
    }

    /// Reads the config and loads its plugins, and returns what is wrong with them, if anything. It blocks.
    pub fn find_config_problem(&self) -> Option<Problem> {
        self.0.load().err().map(|error| failure::problem_of_config(&error))
    }

    /// Stores that the config has this problem, or that it no longer has one, and sends the alert. It blocks.
    pub fn report_config(&self, problem: Option<Problem>) {
        let JobState { engine, config, .. } = &*self.0.0;
        match problem {
            Some(problem) => failure::report(engine, config, None, problem),
            None => failure::withdraw_config_problem(engine, config),
        }
    }
}
