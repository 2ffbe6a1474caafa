//! A run whose state is in PostgreSQL, which this process crawls as one of its workers.

use std::time::Duration;

use scrape_core::config::Config;

use super::RunReport;
use super::crawl_run::PreparedCrawl;
use super::error::RunError;
use crate::crawl::StopReason;
use crate::reload;
use crate::store::postgres::{JoinOptions, SharedStore};
use crate::store::{Disconnected, OpenMode, OpenedRun};

/// How often a worker that has lost its database tries to join its run again.
const REJOIN_INTERVAL: Duration = Duration::from_secs(1);

/// Returns the options for opening or joining a run. The config's state must be a database.
pub fn join_options<'a>(config: &'a Config, open_mode: OpenMode, plugin_digest: &'a str) -> JoinOptions<'a> {
    let (address, crawl) = config.state.database.as_ref().expect("the state is a database");
    JoinOptions {
        address,
        crawl,
        folder: &config.state.folder,
        open_mode,
        seed_flags: &config.start.seed_flags,
        settings: &config.shared,
        plugin_digest,
        has_global_rate: config.global_rate.rate.is_some(),
        previous_membership: None,
    }
}

impl PreparedCrawl<'_> {
    /// Crawls as one of the workers of a run in PostgreSQL. Once it has joined, it outlasts any outage of the database.
    pub fn run_as_worker(&self, origin: reload::Origin) -> Result<RunReport, RunError> {
        // The digest is of the plugins that the config names, so it is taken before any of them can be swapped.
        let plugin_digest = reload::share::digest(&self.plugins);
        self.start_reloading(origin)?;
        let mut options = join_options(&self.config, self.open_mode, &plugin_digest);

        let mut has_warned = false;
        loop {
            let result = match SharedStore::open(&options) {
                Ok((store, opened)) => {
                    match options.previous_membership.replace(store.membership) {
                        Some(_) => tracing::info!("This worker has joined run {} again.", opened.run.number),
                        None => self.announce(&opened),
                    }
                    has_warned = false;
                    self.execute_as_worker(store, opened)
                }
                Err(error) if options.previous_membership.is_none() => return Err(RunError::CannotOpen(error)),
                Err(error) => Err(RunError::Other(error)),
            };

            let cause = result.as_ref().err().and_then(RunError::cause);
            let Some(disconnection) = cause.filter(|cause| Disconnected::is_cause_of(cause)) else { return result };
            if !has_warned {
                tracing::warn!("{}. This worker pauses, and will go on by itself.", disconnection.root_cause());
                has_warned = true;
            }
            self.channels.withdraw_stop(StopReason::OutputFailed);
            std::thread::sleep(REJOIN_INTERVAL);
            self.channels.check_not_stopped()?;
        }
    }

    fn execute_as_worker(&self, store: SharedStore, opened: OpenedRun) -> Result<RunReport, RunError> {
        self.channels.set_shared_start(opened.run.started_at);
        reload::share::start(Box::new(store.plugin_registry()), &self.plugins)?;
        self.execute(store, opened)
    }
}
