//! The end of a run or a replay: the outputs' last rows, the review, the alerts, the summary and the exit status.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::summary::Summary;
use super::{ConfigArguments, advice, signals};
use crate::console;
use crate::crawl::Stop;
use crate::monitor::notify::Notifier;
use crate::monitor::{self, RunAnalysis};
use crate::output::{OutputErrors, Outputs};
use crate::store::{FinishReason, Run, Store};
use scrape_core::config::Config;
use scrape_core::model::Timestamp;

/// A context that is shown after the cause.
pub const RESUMABLE: &str =
    "The run has stopped, and nothing is lost. Once the cause is mended, the same command resumes it.";

/// A run that is open.
pub struct Sitting<'a, S> {
    pub runtime: &'a Runtime,
    pub store: &'a Arc<S>,
    pub number: u32,
    pub config: &'a Arc<Config>,
    pub arguments: &'a ConfigArguments,
    pub stop: &'a watch::Sender<Option<Stop>>,
}

impl<S: Store> Sitting<'_, S> {
    pub fn start_outputs(&self) -> Result<Outputs> {
        let stop = self.stop.clone();
        let on_failure = move || stop.send_modify(|reason| _ = reason.get_or_insert(Stop::Output));
        Outputs::start(self.config, self.store, self.number, self.runtime.handle(), on_failure)
    }

    /// With `waits_for_databases`, one that is behind leaves the run open, so that the next invocation only delivers the
    /// rest. Otherwise the next run delivers it. Returns the exit status.
    pub fn conclude(
        &self,
        outputs: Outputs,
        crawled: Result<Option<FinishReason>>,
        waits_for_databases: bool,
    ) -> Result<u8> {
        let agree = |finish_reason| self.runtime.block_on(self.store.await_others(finish_reason));
        let crawled = crawled.and_then(|finish_reason| finish_reason.map(agree).transpose());
        let OutputErrors { broken, behind } = outputs.finish(crawled.as_ref().ok().copied().flatten());
        let finish_reason =
            crawled.and_then(|finish_reason| broken.map_or(Ok(finish_reason), Err)).context(RESUMABLE)?;
        let runs = self.store.runs();
        let mut run = runs.run(self.number)?.context("the run has gone from its store")?;
        run.finished = finish_reason.map(|finish_reason| (Timestamp::now(), finish_reason));
        // Until the run is closed, a crash leads back to here.
        let concludes = finish_reason.is_some() && self.store.is_leader();
        let analysis = match finish_reason {
            Some(_) if concludes => Some(
                RunAnalysis::make(&*runs, &run, self.config, crate::survey::DIFF_RULES, self.config.survey.is_none())
                    .context(RESUMABLE)?,
            ),
            Some(_) => RunAnalysis::stored(&*runs, self.number)?,
            None => None,
        };
        let untold = if concludes && !run.is_replay { self.notify(&run)? } else { Vec::new() };
        let is_held_open = waits_for_databases && !behind.is_empty();
        self.runtime.block_on(self.store.close(finish_reason.filter(|_| !is_held_open)))?;

        let (runs, summary) = (
            crate::store::open_history(&self.config.state)?,
            self.runtime.block_on(self.store.busiest_sites(Summary::SITES_SHOWN))?,
        );
        let summary = Summary::gather(&*runs, summary, self.config, &run, analysis.as_ref(), self.arguments)?;
        if console::is_quiet() {
            summary.warnings().iter().for_each(console::warn);
        } else {
            console::say(summary);
        }
        let undelivered: Vec<String> = behind.iter().chain(&untold).map(|error| format!("{error:#}")).collect();
        match (finish_reason, self.config.keep_runs) {
            (None, _) => {
                undelivered.iter().for_each(console::warn);
                return Ok(signals::exit_code(*self.stop.borrow()).unwrap_or(0));
            }
            _ if !undelivered.is_empty() => {
                return Err(anyhow!(
                    "{}; nothing is lost, and the next `engine run` delivers the rest",
                    undelivered.join("; ")
                ));
            }
            (_, Some(count)) if concludes => monitor::prune(&*runs, count, &run)?,
            (_, Some(_)) => runs.remove_strays()?,
            _ => {}
        }
        if !run.stats.fetched_any() {
            return Err(anyhow!("not one page was fetched: {}", advice::why_no_pages(&run)));
        }
        Ok(if analysis.is_some_and(|analysis| !analysis.failed_checks.is_empty()) { 3 } else { 0 })
    }

    /// Returns why each webhook that could not be told could not.
    fn notify(&self, run: &Run) -> Result<Vec<anyhow::Error>> {
        if self.config.notifications.is_empty() {
            return Ok(Vec::new());
        }
        let fetcher = crate::cli::fetcher(self.config, run.number, None)?;
        let notifier = Notifier { config: self.config, store: &**self.store, fetcher: &fetcher, runtime: self.runtime };
        Ok(self.config.notifications.iter().filter_map(|notify| notifier.catch_up(notify, run).err()).collect())
    }
}
