//! Stage 13, the end of a crawl or a replay: the outputs' last rows, the comparison, the checks, the alerts, closing
//! the run and pruning old ones.
//!
//! The run is closed only after it has been analysed and its alerts sent, so a crash in between repeats those steps.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use scrape_core::config::Config;
use scrape_core::model::Timestamp;

use super::error::RunError;
use super::handle::RunChannels;
use super::{Engine, RunReport, survey};
use crate::crawl::StopReason;
use crate::monitor::notify::{self, MissedAlerts, Sender};
use crate::monitor::{self, RunAnalysis};
use crate::output::Outputs;
use crate::store::{FinishReason, Run, Store, open_history};

/// How many sites a report has the counts of.
const SITES_IN_REPORT: usize = 50;

/// A run whose store is open.
pub struct OpenRun<'a, S> {
    pub engine: &'a Engine,
    pub channels: &'a RunChannels,
    pub config: &'a Arc<Config>,
    pub store: &'a Arc<S>,
    pub number: u32,
}

impl<S: Store> OpenRun<'_, S> {
    /// Starts stage 12. A file output that fails stops the run.
    pub fn start_outputs(&self) -> Result<Outputs> {
        let stop = self.channels.stop.clone();
        let on_failure = move || {
            stop.send_modify(|reason| {
                reason.get_or_insert(StopReason::OutputFailed);
            });
        };
        let tables = survey::declared_tables(self.config);
        Outputs::start(self.config, &tables, self.store, self.number, self.engine.runtime(), on_failure)
    }

    /// Ends the run. `crawled` is why its pages have ended: `None` if it was stopped before it had finished.
    ///
    /// With `waits_for_databases`, a database output that is behind leaves the run open, so that the next start only
    /// delivers the rest. Otherwise the next run delivers it.
    pub fn finish(
        &self,
        outputs: Outputs,
        crawled: Result<Option<FinishReason>>,
        waits_for_databases: bool,
    ) -> Result<RunReport, RunError> {
        let runtime = self.engine.runtime();
        let agreed = self.agree_with_other_workers(crawled);
        // The outputs write what has been committed, even if the crawl has ended in an error.
        let output_errors = outputs.finish(agreed.as_ref().ok().copied().flatten());
        let finish_reason = agreed.map_err(RunError::Resumable)?;
        if let Some(error) = output_errors.file_error {
            return Err(RunError::Resumable(error));
        }

        let mut run = self.store.runs().run(self.number)?.context("the run has gone from its store")?;
        run.finished = finish_reason.map(|reason| (Timestamp::now(), reason));
        let is_leader = self.store.is_leader();
        let analysis = self.analyse(&run, is_leader)?;

        let stays_open = waits_for_databases && !output_errors.database_errors.is_empty();
        let mut undelivered = output_errors.database_errors;
        let mut skipped_alerts = Vec::new();
        if run.finished.is_some() && is_leader && !run.is_replay {
            let passes_checks = analysis.as_ref().is_some_and(|analysis| analysis.failed_checks.is_empty());
            let missed = self.notify(&run, run.stats.fetched_any() && passes_checks)?;
            undelivered.extend(missed.undelivered);
            skipped_alerts = missed.skipped;
        }
        runtime.block_on(self.store.close(if stays_open { None } else { finish_reason }))?;

        let (busiest_sites, site_count) = runtime.block_on(self.store.busiest_sites(SITES_IN_REPORT))?;
        // Whatever is behind may still need an old run.
        let may_prune = run.finished.is_some() && undelivered.is_empty();
        let pruned = if may_prune { self.prune(&run, is_leader) } else { Ok(()) };
        let pruning_error = pruned.err().map(|error| format!("{error:#}"));

        self.channels.publish_counts(self.number, &run.stats);
        let undelivered = undelivered.iter().map(|error| format!("{error:#}")).collect();
        let config = Arc::clone(self.config);
        Ok(RunReport { config, run, analysis, busiest_sites, site_count, undelivered, skipped_alerts, pruning_error })
    }

    /// If this worker has finished, ends the crawl for the others too, and returns the reason that they agree on.
    fn agree_with_other_workers(&self, crawled: Result<Option<FinishReason>>) -> Result<Option<FinishReason>> {
        let Some(reason) = crawled? else { return Ok(None) };
        Ok(Some(self.engine.runtime().block_on(self.store.await_other_workers(reason))?))
    }

    /// Compares and checks a finished run. Only the leader does so, and the other workers read its results.
    fn analyse(&self, run: &Run, is_leader: bool) -> Result<Option<RunAnalysis>, RunError> {
        let runs = self.store.runs();
        if run.finished.is_none() {
            return Ok(None);
        }
        if !is_leader {
            return Ok(RunAnalysis::load(&*runs, self.number)?);
        }
        // A surveyed site has few records, so their number says little about whether it has broken.
        let warns_of_sharp_drops = self.config.survey.is_none();
        let analysis = RunAnalysis::analyse(&*runs, run, self.config, survey::DIFF_RULES, warns_of_sharp_drops);
        analysis.map(Some).map_err(RunError::Resumable)
    }

    /// Requests the heartbeat if the run is good, and sends the run's alerts.
    fn notify(&self, run: &Run, is_good: bool) -> Result<MissedAlerts> {
        if self.config.notifications.is_empty() && self.config.heartbeat.is_none() {
            return Ok(MissedAlerts::default());
        }
        let fetcher = self.engine.fetcher(self.config, run.number, None)?;
        let sender = Sender { config: self.config, fetcher: &fetcher, runtime: self.engine.runtime() };
        if is_good {
            sender.send_heartbeat();
        }
        Ok(notify::notify_all(&sender, &**self.store, run))
    }

    /// Applies `keep_runs`. A worker that is not the leader removes only its own files of runs that have gone.
    fn prune(&self, run: &Run, is_leader: bool) -> Result<()> {
        let Some(count) = self.config.keep_runs else { return Ok(()) };
        // The store is closed by now, so it is read as any other process would read it.
        let runs = open_history(&self.config.state)?;
        if is_leader { monitor::prune(&*runs, count, run) } else { runs.remove_orphaned_archives() }
    }
}
