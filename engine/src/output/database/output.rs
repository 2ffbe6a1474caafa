//! Decides when a database output gets which run, and tries again while the database is down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use scrape_core::config::OutputSpec;
use scrape_core::model::Timestamp;

use super::earlier_runs::{self, RunFilter};
use super::writer::DatabaseWriter;
use crate::output::{CommitReceiver, OutputContext};
use crate::store::{FinishReason, Run};

/// The least time between deliveries, so that each transaction is worth its cost. It is also the first backoff.
const DELIVERY_INTERVAL: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// How long a database that is down is retried once the run has finished.
const FINAL_DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);

/// One `[[output]]` that is a database. Its methods block.
pub struct DatabaseOutput {
    writer: DatabaseWriter,
    context: OutputContext,
    /// Whether the database has caught up with the runs before the current one.
    has_earlier_runs: bool,
    /// How long to wait before the next attempt. It is `None` while the database works.
    backoff: Option<Duration>,
}

impl DatabaseOutput {
    /// Creates the output, without connecting to the database.
    pub fn new(spec: &OutputSpec, context: &OutputContext) -> Self {
        let runs = Arc::clone(&context.runs);
        let mut writer = DatabaseWriter::new(spec.clone(), &context.config.name, runs, context.runtime.clone());
        writer.declare(&context.declared_tables);
        Self { writer, context: context.clone(), has_earlier_runs: false, backoff: None }
    }

    /// Returns whether a record replaces the rows of earlier runs.
    pub fn upserts(&self) -> bool {
        self.writer.spec.upsert
    }

    /// Delivers every kept run, and follows `run` until `commits` is closed. It backs off after failures.
    ///
    /// The rows that `run` replaces are kept, until they are restored or discarded.
    pub fn follow(&mut self, run: u32, mut commits: CommitReceiver) -> Result<()> {
        let upserts = self.upserts();
        self.writer.run_with_backup = upserts.then_some(run);
        let context = self.context.clone();
        let is_wanted = move |stored: &Run| Ok(!upserts || may_replace_rows(&context, stored, run)?);

        while commits.has_changed().is_ok() {
            commits.mark_unchanged();
            let result = self.catch_up(run, None, &is_wanted);
            self.note_result(&result);
            self.context.runtime.block_on(wait_for_next_delivery(&mut commits, self.backoff));
        }
        let finish_reason = *commits.borrow();
        self.finish(run, finish_reason, &is_wanted)
    }

    /// Delivers each kept run that `is_wanted` accepts, ending with `run`, which gets no more commits. It gives up if
    /// the database stays down.
    ///
    /// `finish_reason` says whether `run` has finished, which the store has not recorded yet.
    pub fn finish(&mut self, run: u32, finish_reason: Option<FinishReason>, is_wanted: RunFilter) -> Result<()> {
        let mut deadline = None;
        loop {
            let result = self.catch_up(run, finish_reason, is_wanted);
            self.note_result(&result);
            if result.is_ok() || Instant::now() >= *deadline.get_or_insert_with(|| retry_deadline(finish_reason)) {
                return result.with_context(|| format!("{} is behind", self.writer.spec.target));
            }
            std::thread::sleep(DELIVERY_INTERVAL);
        }
    }

    /// Puts back the rows that the followed run has replaced, in place of that run's records.
    pub fn restore_replaced_rows(&mut self) -> Result<()> {
        let Some(number) = self.writer.run_with_backup else { return Ok(()) };
        let Some(run) = self.context.runs.run(number)? else { return Ok(()) };
        let restored = self.writer.with_session(|session| session.restore_replaced_rows(&run.id()));
        restored.with_context(|| format!("cannot restore the rows of {}", self.writer.spec.target))
    }

    /// Drops the copies of replaced rows. If the database is down, the next run drops them.
    pub fn discard_replaced_rows(&mut self) {
        if self.backoff.is_none()
            && let Err(error) =
                self.writer.with_session(|session| session.discard_replaced_rows(&self.context.config.name))
        {
            tracing::warn!("{} keeps the rows that the run has replaced: {error:#}", self.writer.spec.target);
        }
    }

    /// Fails if the database has a run that is later than `run`, whose rows `run` could not replace.
    pub fn check_has_no_later_run(&mut self, run: &Run) -> Result<()> {
        let target = self.writer.spec.target.to_string();
        for number in self.context.runs.numbers()? {
            if number > run.number
                && let Some(later) = self.context.runs.run(number)?
                && self.writer.has_run(&later.id()).with_context(|| format!("cannot read {target}"))?
            {
                bail!("{target} already has run {number}, which is later than run {}", run.number);
            }
        }
        Ok(())
    }

    /// Makes one attempt to write what the database lacks.
    fn catch_up(&mut self, number: u32, finish_reason: Option<FinishReason>, is_wanted: RunFilter) -> Result<()> {
        if !self.has_earlier_runs {
            earlier_runs::deliver(&mut self.writer, &self.context, number, is_wanted)?;
            self.has_earlier_runs = true;
        }

        let Some(mut run) = self.context.runs.run(number)? else { return Ok(()) };
        if run.finished.is_none() {
            run.finished = finish_reason.map(|reason| (Timestamp::now(), reason));
        }
        if is_wanted(&run)? { self.writer.deliver(&run) } else { Ok(()) }
    }

    /// Sets the backoff after an attempt, and says when the database falls behind or catches up.
    fn note_result(&mut self, result: &Result<()>) {
        let target = &self.writer.spec.target;
        match (result, self.backoff) {
            (Ok(()), None) => {}
            (Ok(()), Some(_)) => {
                tracing::info!("{target} has caught up.");
                self.backoff = None;
            }
            (Err(error), None) => {
                tracing::warn!("{target} falls behind, and will be tried again: {error:#}");
                self.backoff = Some(DELIVERY_INTERVAL);
            }
            (Err(_), Some(previous)) => self.backoff = Some(MAX_BACKOFF.min(previous * 2)),
        }
    }
}

/// Returns false for a run that could not work, unless it is the `current` one and is being tried again.
fn may_replace_rows(context: &OutputContext, run: &Run, current: u32) -> Result<bool> {
    // A survey has records even of sites that it could not reach.
    if !run.stats.fetched_any() {
        return Ok(run.stats.records == 0);
    }
    Ok(run.number == current || !(context.could_not_work)(&*context.runs, run)?)
}

/// Returns when to give up on a failing database, once there are no more commits.
fn retry_deadline(finish_reason: Option<FinishReason>) -> Instant {
    match finish_reason {
        Some(_) => Instant::now() + FINAL_DELIVERY_TIMEOUT,
        // The user who stopped the run is waiting, so it gets one more attempt. It catches up when it is resumed.
        None => Instant::now() + DELIVERY_INTERVAL,
    }
}

/// Waits out the backoff after a failure. After a success, it waits for the delivery interval and for a new commit.
/// Either wait ends as soon as `commits` is closed.
async fn wait_for_next_delivery(commits: &mut CommitReceiver, backoff: Option<Duration>) {
    // A clone watches for the close, so that `commits` still reports the commits that arrive in the meantime.
    let mut watcher = commits.clone();
    let closed = async { while watcher.changed().await.is_ok() {} };
    let is_closed = tokio::time::timeout(backoff.unwrap_or(DELIVERY_INTERVAL), closed).await.is_ok();

    if !is_closed && backoff.is_none() {
        // An error only means that the channel has closed, which the caller checks next.
        _ = commits.changed().await;
    }
}
