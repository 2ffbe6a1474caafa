//! Runs many crawls in one process, each on its own schedule. This is `engine serve` without its HTTP routes.
//!
//! One thread follows the config files, through `config_files`. Each crawl has a task, its `supervisor`, which asks the
//! `planner` when to run. Whatever may block is done for one crawl at a time, so that no crawl holds up another.

mod config_files;
mod crawl;
mod definition;
mod planner;
mod schedule_file;
mod state_reader;
mod summary;
mod supervisor;

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::Instrument;

use self::config_files::ConfigFiles;
pub use self::crawl::{RunRefused, ServedCrawl};
use self::definition::Definition;
pub use self::summary::{Summary, summarise_folder};
use self::supervisor::Supervisor;
use crate::job::served::{self, ServedJob};
use crate::{ConfigSource, Engine, Error, JobControls};

/// How often the config files are looked at. A change takes effect once a file has been the same twice in a row.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// The crawls of one server.
pub struct Service {
    engine: Engine,
    crawls: Mutex<Vec<Arc<ServedCrawl>>>,
    /// The latest jobs of callers, the oldest first. They are only shown here, and have no supervisors.
    jobs: Mutex<Vec<Arc<ServedCrawl>>>,
    /// Whether the crawls are run, and not only read.
    runs_crawls: bool,
    /// The crawls' tasks. It is `None` once the service is shutting down.
    supervisors: Mutex<Option<JoinSet<()>>>,
    /// Configs take turns to have their plugins checked, so that a large folder does not slow the crawls that are due.
    plugin_checks: Arc<Semaphore>,
}

impl Service {
    /// Reads the configs at `paths`, which are files or folders, starts the runs that are due, and follows both.
    pub fn start(engine: &Engine, paths: &[PathBuf]) -> Result<Arc<Self>> {
        Self::open(engine, paths, true)
    }

    /// Reads and follows the configs at `paths`, but runs none of them.
    pub fn read_only(engine: &Engine, paths: &[PathBuf]) -> Result<Arc<Self>> {
        Self::open(engine, paths, false)
    }

    fn open(engine: &Engine, paths: &[PathBuf], runs_crawls: bool) -> Result<Arc<Self>> {
        let config_files = ConfigFiles::open(paths)?;
        let service = Arc::new(Self {
            engine: engine.clone(),
            crawls: Mutex::default(),
            jobs: Mutex::default(),
            runs_crawls,
            supervisors: Mutex::new(Some(JoinSet::new())),
            plugin_checks: Arc::new(Semaphore::new(1)),
        });
        service.apply(config_files.definitions());

        let weak_service = Arc::downgrade(&service);
        let thread = std::thread::Builder::new().name("configs".to_owned());
        thread.spawn(move || follow_configs(config_files, &weak_service)).context("cannot start a thread")?;
        Ok(service)
    }

    /// Returns the engine that the crawls share.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Returns the number of crawls.
    pub fn crawl_count(&self) -> usize {
        self.crawls.lock().len()
    }

    /// Returns the crawl that has this name.
    pub fn find(&self, name: &str) -> Option<Arc<ServedCrawl>> {
        self.crawls_and_jobs().into_iter().find(|crawl| crawl.name() == name)
    }

    fn crawls_and_jobs(&self) -> Vec<Arc<ServedCrawl>> {
        let mut crawls = self.crawls.lock().clone();
        crawls.extend(self.jobs.lock().iter().cloned());
        crawls
    }

    /// Lists a caller's job among the crawls, and returns what runs it. No more than `max_idle` others that are not
    /// running stay listed.
    pub fn show_job(&self, source: ConfigSource, controls: &JobControls, max_idle: usize) -> Result<ServedJob, Error> {
        let config = Arc::new(served::read(&source)?);
        let definition = Arc::new(Definition::without_file(Arc::clone(&config)));
        let crawl = Arc::new(ServedCrawl::new(definition, self.engine.runtime(), controls.clone()));
        let job = crawl.log.span().in_scope(|| ServedJob::new(&self.engine, source, &config, controls));

        let mut jobs = self.jobs.lock();
        let is_idle = |job: &Arc<ServedCrawl>| !job.controls.is_running();
        if jobs.iter().filter(|job| is_idle(job)).count() >= max_idle
            && let Some(oldest) = jobs.iter().position(is_idle)
        {
            jobs.remove(oldest);
        }
        jobs.push(crawl);
        Ok(job)
    }

    /// Takes a caller's job off the list.
    pub fn hide_job(&self, name: &str) {
        self.jobs.lock().retain(|job| job.name() != name);
    }

    /// Returns a summary of each crawl, the least healthy first.
    pub async fn summaries(&self) -> Vec<Summary> {
        let crawls = self.crawls_and_jobs();
        let mut summaries = join_all(crawls.iter().map(|crawl| crawl.summary())).await;
        summary::sort(&mut summaries);
        summaries
    }

    /// Stops every run, so that the next start resumes it, and waits until all have stopped.
    pub async fn shut_down(&self) {
        let Some(mut supervisors) = self.supervisors.lock().take() else { return };
        for crawl in self.crawls.lock().iter() {
            crawl.retire();
        }
        while supervisors.join_next().await.is_some() {}
    }

    /// Adds, updates and removes crawls, so that there is one for each definition.
    fn apply(&self, definitions: Vec<Arc<Definition>>) {
        let mut supervisors = self.supervisors.lock();
        let Some(supervisors) = supervisors.as_mut() else { return };
        // This frees the tasks of the crawls that were removed earlier.
        while supervisors.try_join_next().is_some() {}

        let mut crawls = self.crawls.lock();
        let mut earlier = std::mem::take(&mut *crawls);
        for definition in definitions {
            if let Some(index) = earlier.iter().position(|crawl| crawl.definition().is_same_crawl(&definition)) {
                let crawl = earlier.swap_remove(index);
                crawl.redefine(definition);
                crawls.push(crawl);
                continue;
            }
            let crawl = Arc::new(ServedCrawl::new(definition, self.engine.runtime(), JobControls::new()));
            if self.runs_crawls {
                let supervisor = Supervisor::new(&self.engine, &crawl, &self.plugin_checks);
                supervisors.spawn_on(supervisor.run().instrument(crawl.log.span().clone()), self.engine.runtime());
            }
            crawls.push(crawl);
        }

        for crawl in earlier {
            tracing::info!(parent: crawl.log.span(), "This crawl is no longer served. Its stored runs are kept.");
            crawl.retire();
        }
    }
}

/// Applies each change of the config files, until the service is dropped.
fn follow_configs(mut config_files: ConfigFiles, service: &Weak<Service>) {
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let Some(service) = service.upgrade() else { return };
        if config_files.poll() {
            service.apply(config_files.definitions());
        }
    }
}
