//! Waiting for a run in a terminal: its progress, Ctrl-C, its summary and the exit status.

use std::process::ExitCode;

use anyhow::{Result, bail};
use tracing::Instrument;

use super::console::Console;
use super::signals::Shutdown;
use super::summary::Summary;
use super::{ConfigArguments, progress};
use crate::monitor::health::why_no_pages;
use crate::{Engine, Error, Job, RunHandle, RunReport};

/// The exit status of a run that has finished, and has failed a `[[check]]`.
const CHECK_FAILED: u8 = 3;

/// A job that the user is waiting for.
pub struct Foreground<'a> {
    /// The engine that runs it.
    pub engine: &'a Engine,
    /// The job.
    pub job: &'a Job,
    /// How the user named it, for the commands that the summary suggests.
    pub arguments: &'a ConfigArguments,
    /// Where its progress and summary go.
    pub console: &'a Console,
    /// What stops it.
    pub shutdown: &'a Shutdown,
}

impl Foreground<'_> {
    /// Shows a run's progress until it ends, prints its summary, and returns the status to exit with.
    pub fn follow(&self, run: RunHandle) -> Result<ExitCode> {
        let runtime = self.engine.runtime();
        let display = runtime.spawn(progress::show(run.progress(), self.console.clone()).in_current_span());
        let result = runtime.block_on(self.wait(run));
        runtime.block_on(display)?;

        match result {
            Ok(report) => {
                self.print_summary(&report)?;
                self.exit_code(&report)
            }
            Err(Error::Stopped) => Ok(self.stopped_exit_code()),
            Err(error) => Err(error.into()),
        }
    }

    /// Waits for a run, and stops it if the process is asked to end.
    async fn wait(&self, run: RunHandle) -> Result<RunReport, Error> {
        let mut ended = std::pin::pin!(run.wait());
        tokio::select! {
            result = &mut ended => return result,
            _ = self.shutdown.requested() => self.job.controls().stop(),
        }
        ended.await
    }

    fn print_summary(&self, report: &RunReport) -> Result<()> {
        let summary = Summary::gather(report, self.arguments)?;
        if !self.console.is_quiet {
            tracing::info!("{summary}");
            return Ok(());
        }
        for warning in summary.warnings() {
            tracing::warn!("{warning}");
        }
        Ok(())
    }

    fn exit_code(&self, report: &RunReport) -> Result<ExitCode> {
        for reason in report.skipped_alerts() {
            tracing::error!("error: {reason}");
        }
        if !report.is_finished() {
            for reason in report.undelivered() {
                tracing::warn!("{reason}");
            }
            return Ok(self.stopped_exit_code());
        }
        if !report.undelivered().is_empty() {
            bail!("{}; nothing is lost, and the next `engine run` delivers the rest", report.undelivered().join("; "));
        }
        if let Some(error) = report.pruning_error() {
            bail!("{error}");
        }
        if !report.run.stats.fetched_any() {
            bail!("not one page was fetched: {}", why_no_pages(&report.run));
        }
        if !report.skipped_alerts().is_empty() {
            return Ok(ExitCode::FAILURE);
        }
        Ok(if report.failed_checks().is_empty() { ExitCode::SUCCESS } else { ExitCode::from(CHECK_FAILED) })
    }

    fn stopped_exit_code(&self) -> ExitCode {
        self.shutdown.exit_code().unwrap_or(ExitCode::SUCCESS)
    }
}
