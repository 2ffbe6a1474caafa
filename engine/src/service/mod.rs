//! Runs many crawls in one process, each on its own schedule. This is `engine serve` without its HTTP routes.
//!
//! One thread follows the config files, through `catalog`. Each crawl has a task, its `supervisor`, which asks the
//! `planner` when to run. Whatever may block is done for one crawl at a time, so that no crawl holds up another.

mod catalog;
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

use self::catalog::Catalog;
pub use self::crawl::{RunRefused, ServedCrawl};
use self::definition::Definition;
pub use self::summary::{Summary, summarise_folder};
use self::supervisor::Supervisor;
use crate::Engine;

/// How often the config files are looked at. A change takes effect once a file has been the same twice in a row.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// The crawls of one server.
pub struct Service {
    engine: Engine,
    crawls: Mutex<Vec<Arc<ServedCrawl>>>,
    /// The crawls' tasks. It is `None` once the service is shutting down.
    supervisors: Mutex<Option<JoinSet<()>>>,
    /// Configs take turns to have their plugins checked, so that a large folder does not slow the crawls that are due.
    plugin_checks: Arc<Semaphore>,
}

impl Service {
    /// Reads the configs at `paths`, which are files or folders, starts the runs that are due, and follows both.
    pub fn start(engine: &Engine, paths: &[PathBuf]) -> Result<Arc<Self>> {
        let catalog = Catalog::open(paths)?;
        let service = Arc::new(Self {
            engine: engine.clone(),
            crawls: Mutex::default(),
            supervisors: Mutex::new(Some(JoinSet::new())),
            plugin_checks: Arc::new(Semaphore::new(1)),
        });
        service.apply(catalog.definitions());

        let weak_service = Arc::downgrade(&service);
        let thread = std::thread::Builder::new().name("configs".to_owned());
        thread.spawn(move || follow_configs(catalog, &weak_service)).context("cannot start a thread")?;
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
        self.crawls.lock().iter().find(|crawl| crawl.name() == name).cloned()
    }

    /// Returns a summary of each crawl, the least healthy first.
    pub async fn summaries(&self) -> Vec<Summary> {
        let crawls = self.crawls.lock().clone();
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
            let crawl = Arc::new(ServedCrawl::new(definition, self.engine.runtime()));
            let supervisor = Supervisor::new(&self.engine, &crawl, &self.plugin_checks);
            supervisors.spawn_on(supervisor.run().instrument(crawl.log.span().clone()), self.engine.runtime());
            crawls.push(crawl);
        }

        for crawl in earlier {
            tracing::info!(parent: crawl.log.span(), "This crawl is no longer served. Its stored runs are kept.");
            crawl.retire();
        }
    }
}

/// Applies each change of the config files, until the service is dropped.
fn follow_configs(mut catalog: Catalog, service: &Weak<Service>) {
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let Some(service) = service.upgrade() else { return };
        if catalog.poll() {
            service.apply(catalog.definitions());
        }
    }
}
