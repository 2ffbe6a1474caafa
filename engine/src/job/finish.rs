//! Stage 13, the end of a crawl or a replay: the outputs' last rows, the comparison, the checks, publishing, the run's
//! health, the alerts, closing the run and pruning old ones.
//!
//! The run is closed only after its alerts have been sent, so a crash before that repeats the steps, which changes
//! nothing that they have already done.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use scrape_core::config::Config;
use scrape_core::model::Timestamp;
use scrape_sandbox::{CallMode, Chain, PluginSet};

use super::error::RunError;
use super::handle::RunChannels;
use super::{Engine, RunReport, alerts, failure, publish, survey};
use crate::crawl::StopReason;
use crate::monitor::health::{self, Cause, Health, HealthRecord, Problem};
use crate::monitor::notify::{self, MissedAlerts};
use crate::monitor::{self, RunAnalysis};
use crate::output::{Backup, LiveOutputs, OutputContext, Publisher};
use crate::revisit;
use crate::store::{Disconnected, FinishReason, Run, Store, open_history, output_checkpoints_of};

/// How many sites a report has the counts of.
const SITES_IN_REPORT: usize = 50;

/// A run whose store is open.
pub struct OpenRun<'a, S> {
    engine: &'a Engine,
    channels: &'a RunChannels,
    config: &'a Arc<Config>,
    store: &'a Arc<S>,
    /// The plugins of a crawl, whose pages later runs may reuse. A replay has none here.
    pub plugins: Option<&'a PluginSet>,
    number: u32,
    is_replay: bool,
    /// What the outputs held before this run.
    backups: Vec<Backup>,
    is_closed: bool,
}

/// What a run has come to, besides its counts.
#[derive(Default)]
struct Conclusion {
    analysis: Option<RunAnalysis>,
    problems: Vec<Problem>,
    /// Why each output that is behind could not be written.
    delivery_errors: Vec<anyhow::Error>,
    missed_alerts: MissedAlerts,
}

impl<'a, S: Store> OpenRun<'a, S> {
    /// Wraps the store in which `run` has just been opened.
    pub fn new(
        engine: &'a Engine,
        channels: &'a RunChannels,
        config: &'a Arc<Config>,
        store: &'a Arc<S>,
        run: &Run,
    ) -> Self {
        let Run { number, is_replay, .. } = *run;
        Self {
            engine,
            channels,
            config,
            store,
            plugins: None,
            number,
            is_replay,
            backups: Vec::new(),
            is_closed: false,
        }
    }

    fn output_context(&self) -> OutputContext {
        let runtime = self.engine.runtime();
        let checkpoints = output_checkpoints_of(self.store, runtime);
        publish::output_context(self.engine, self.config, self.store.runs(), checkpoints)
    }

    /// Starts stage 12 for the run as it was opened. A file output that fails stops the run.
    pub fn start_outputs(&self, run: &Run) -> Result<LiveOutputs> {
        let context = self.output_context();
        if self.store.is_leader() {
            Publisher(&context).check_files(self.number)?;
        }

        // The pages of a run that could not work the last time do not show that it works now.
        let has_failed = HealthRecord::current(&*context.runs, run)?.could_not_work();
        let pages_to_exceed = if has_failed { run.stats.pages_arrived() } else { 0 };

        let stop = self.channels.stop.clone();
        let on_failure = move || {
            stop.send_modify(|reason| {
                reason.get_or_insert(StopReason::OutputFailed);
            });
        };
        LiveOutputs::start(&context, self.store, self.number, pages_to_exceed, on_failure)
    }

    /// Ends the run. `crawled` is why its pages have ended: `None` if it was stopped before it had finished.
    ///
    /// With `waits_for_databases`, a database output that is behind leaves the run open, so that the next start only
    /// delivers the rest. Otherwise the next run delivers it.
    pub fn finish(
        &mut self,
        outputs: LiveOutputs,
        crawled: Result<Option<FinishReason>>,
        waits_for_databases: bool,
    ) -> Result<RunReport, RunError> {
        let runtime = self.engine.runtime();
        let agreed = self.agree_with_other_workers(crawled);
        // The outputs write what has been committed, even if the crawl has ended in an error.
        let output_results = outputs.finish(agreed.as_ref().ok().copied().flatten());
        self.backups = output_results.backups;
        let finish_reason = agreed.map_err(RunError::Resumable)?;
        if let Some(error) = output_results.file_error {
            return Err(RunError::Resumable(error));
        }

        let mut run = self.store.runs().run(self.number)?.context("the run has gone from its store")?;
        run.finished = finish_reason.map(|reason| (Timestamp::now(), reason));
        let is_leader = self.store.is_leader();
        let conclusion = match run.finished {
            None => Conclusion { delivery_errors: output_results.delivery_errors, ..Conclusion::default() },
            Some(_) if is_leader => self.conclude(&run, output_results.delivery_errors).map_err(RunError::Resumable)?,
            Some(_) => self.read_leaders_conclusion(&run)?,
        };
        let Conclusion { analysis, problems, delivery_errors, missed_alerts } = conclusion;

        let stays_open = waits_for_databases && !delivery_errors.is_empty();
        runtime.block_on(self.store.close(if stays_open { None } else { finish_reason }))?;
        self.is_closed = true;

        let (busiest_sites, site_count) = runtime.block_on(self.store.busiest_sites(SITES_IN_REPORT))?;
        let undelivered: Vec<String> =
            delivery_errors.iter().chain(&missed_alerts.undelivered).map(|error| format!("{error:#}")).collect();
        // Whatever is behind may still need an old run.
        let may_prune = run.finished.is_some() && undelivered.is_empty();
        let pruned = if may_prune { self.prune(&run, is_leader) } else { Ok(()) };

        self.channels.publish_counts(self.number, &run.stats);
        Ok(RunReport {
            config: Arc::clone(self.config),
            run,
            analysis,
            problems,
            busiest_sites,
            site_count,
            undelivered,
            skipped_alerts: missed_alerts.skipped,
            pruning_error: pruned.err().map(|error| format!("{error:#}")),
        })
    }

    /// Deals with an error that has stopped the run: it restores the outputs, and reports the failure.
    ///
    /// Only the leader does so, since the run goes on without any other worker. A worker that has lost its database
    /// has not failed, as it will join the run again.
    pub fn fail(&mut self, error: &RunError) {
        let Some(problem) = failure::problem_of(error) else { return };
        if self.is_closed || error.cause().is_some_and(Disconnected::is_cause_of) {
            return;
        }

        self.restore_outputs();
        let is_login_refused = problem.cause == Cause::Login;
        if self.store.is_leader() && !self.is_replay {
            failure::report(self.engine, self.config, Some(self.number), problem);
        }
        // The store itself works, so this worker can leave. Otherwise it would count as running until its lease
        // expired.
        if is_login_refused && let Err(error) = self.engine.runtime().block_on(self.store.close(None)) {
            tracing::warn!("{error:#}");
        }
    }

    /// Puts back what the outputs held before this run.
    pub fn restore_outputs(&mut self) {
        for backup in &mut self.backups {
            if let Err(error) = backup.restore() {
                tracing::warn!("{error:#}");
            }
        }
    }

    /// If this worker has finished, ends the crawl for the others too, and returns the reason that they agree on.
    fn agree_with_other_workers(&self, crawled: Result<Option<FinishReason>>) -> Result<Option<FinishReason>> {
        let Some(reason) = crawled? else { return Ok(None) };
        Ok(Some(self.engine.runtime().block_on(self.store.await_other_workers(reason))?))
    }

    /// Compares and checks a finished run, publishes it if it has passed, stores its health, and sends its alerts.
    fn conclude(&mut self, run: &Run, mut delivery_errors: Vec<anyhow::Error>) -> Result<Conclusion> {
        let runs = self.store.runs();
        if let Some(plugins) = self.plugins.filter(|_| !self.config.revisits.is_empty()) {
            revisit::remember_run(&*runs, run, self.config, &Chain::new(plugins.slots(), CallMode::Crawl))?;
        }

        // A surveyed site has few records, so their number says little about whether it has broken.
        let warns_of_sharp_drops = self.config.survey.is_none();
        let analysis = RunAnalysis::analyse(&*runs, run, self.config, survey::DIFF_RULES, warns_of_sharp_drops)?;
        let mut problems = health::of_finished_run(run, &analysis, Some(self.config));
        let is_failing = Health::from_problems(&problems) == Health::Failing;

        delivery_errors.extend(publish::publish(&self.output_context(), run, is_failing)?);
        for backup in &mut self.backups {
            backup.discard()?;
        }
        for error in &delivery_errors {
            problems.push(Problem::new(Cause::Output, format_args!("{error:#}")));
        }

        let mut conclusion =
            Conclusion { analysis: Some(analysis), problems, delivery_errors, ..Conclusion::default() };
        if run.is_replay {
            // A replay says nothing about whether the crawl works, so it causes no alert.
            HealthRecord::default().followed_by(Some(run.number), conclusion.problems.clone(), &[]).save(&*runs)?;
        } else {
            let is_good = !is_failing && conclusion.delivery_errors.is_empty();
            self.store_health_and_notify(run, is_good, &mut conclusion)?;
        }
        Ok(conclusion)
    }

    /// Stores the run's health, requests the heartbeat if the run is good, and sends the alerts. Any that do not
    /// arrive are added to the run's problems.
    fn store_health_and_notify(&self, run: &Run, is_good: bool, conclusion: &mut Conclusion) -> Result<()> {
        let runs = self.store.runs();
        // A finished run with no record would be taken for one from the first release, and given its own health.
        let previous = HealthRecord::current(&*runs, &Run { finished: None, ..run.clone() })?;
        let destinations = notify::health_destinations(self.config);
        let record = previous.followed_by(Some(run.number), conclusion.problems.clone(), &destinations);
        record.save(&*runs)?;
        HealthRecord::clear_failure_file(&*runs)?;
        if self.config.notifications.is_empty() && self.config.heartbeat.is_none() {
            return Ok(());
        }

        let mut unsent_alerts = record.unsent_alerts.clone();
        let missed = alerts::with_sender(self.engine, self.config, run.number, |sender| {
            if is_good {
                sender.send_heartbeat();
            }
            notify::notify_all(sender, &**self.store, run, &mut unsent_alerts)
        })?;
        for error in &missed.undelivered {
            conclusion.problems.push(Problem::new(Cause::Alert, format_args!("{error:#}")));
        }
        for report in &missed.skipped {
            conclusion.problems.push(Problem::new(Cause::Alert, report));
        }
        conclusion.missed_alerts = missed;

        if conclusion.problems == record.problems && unsent_alerts == record.unsent_alerts {
            return Ok(());
        }
        let amended = previous.followed_by(Some(run.number), conclusion.problems.clone(), &[]);
        HealthRecord { unsent_alerts, ..amended }.save(&*runs)
    }

    /// Reads what the leader has stored about a finished run.
    fn read_leaders_conclusion(&self, run: &Run) -> Result<Conclusion> {
        let runs = self.store.runs();
        HealthRecord::clear_failure_file(&*runs)?;
        let analysis = RunAnalysis::load(&*runs, self.number)?;
        let problems = HealthRecord::load(&*runs, run)?.unwrap_or_default().problems;
        Ok(Conclusion { analysis, problems, ..Conclusion::default() })
    }

    /// Applies `keep_runs`. A worker that is not the leader removes only its own files of runs that have gone.
    fn prune(&self, run: &Run, is_leader: bool) -> Result<()> {
        let Some(count) = self.config.keep_runs else { return Ok(()) };
        // The store is closed by now, so it is read as any other process would read it.
        let runs = open_history(&self.config.state)?;
        if !is_leader {
            return runs.remove_orphaned_archives();
        }
        monitor::prune(&*runs, count, run)?;
        revisit::forget_replaced(&*runs)
    }
}
