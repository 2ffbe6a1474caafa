//! Delivers a run to the outputs that wait for all of it: when the run has finished, or when the user says so.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scrape_core::config::Config;

use super::{Engine, survey};
use crate::monitor::ChangedRecords;
use crate::monitor::health::HealthRecord;
use crate::output::{OutputContext, Publisher};
use crate::store::{OutputCheckpoints, Run, Runs, StoredRun, open_history, open_output_checkpoints};

/// Puts together what a crawl's outputs work with.
pub(super) fn output_context(
    engine: &Engine,
    config: &Arc<Config>,
    runs: Arc<dyn Runs>,
    checkpoints: Arc<dyn OutputCheckpoints>,
) -> OutputContext {
    OutputContext {
        config: Arc::clone(config),
        declared_tables: survey::declared_tables(config),
        runs,
        could_not_work: |runs, run| Ok(HealthRecord::load(runs, run)?.is_some_and(|record| record.could_not_work())),
        changed_records: |runs, run, config, spec| {
            let changed = ChangedRecords::find(runs, run, config, spec.publish, survey::DIFF_RULES)?;
            Ok(Box::new(move |record| changed.contains(record)))
        },
        checkpoints,
        runtime: engine.runtime().clone(),
    }
}

/// Publishes a run that has just finished, unless it `is_held_back`. A database also gets any earlier run that passed
/// while the database was down.
///
/// It returns the errors of the databases and buckets that are behind.
pub(super) fn publish(context: &OutputContext, run: &Run, is_held_back: bool) -> Result<Vec<anyhow::Error>> {
    let publisher = Publisher(context);
    publisher.publish_files(run, is_held_back)?;

    let is_wanted = |stored: &Run| {
        if stored.number == run.number { Ok(!is_held_back) } else { HealthRecord::has_passed(&*context.runs, stored) }
    };
    let finish_reason = run.finished.map(|(_, reason)| reason);
    let mut errors = publisher.upload(run, is_held_back);
    for mut database in publisher.databases() {
        if let Err(error) = database.finish(run.number, finish_reason, &is_wanted) {
            errors.push(error);
        }
    }
    Ok(errors)
}

/// Publishes a run whatever its checks say, and returns the run's number. With no `number`, it takes the latest run
/// that has finished with any page.
pub fn publish_by_hand(engine: &Engine, config: &Arc<Config>, number: Option<u32>) -> Result<u32> {
    // This fails if there is no such run, before a state folder is created for it.
    StoredRun::open(&config.state, number)?;
    let checkpoints = open_output_checkpoints(&config.state)?;
    let runs = open_history(&config.state)?;
    let run = choose_run(&*runs, number)?;

    let context = output_context(engine, config, runs, checkpoints);
    for mut database in Publisher(&context).databases() {
        database.check_has_no_later_run(&run)?;
    }
    match publish(&context, &run, false)?.pop() {
        Some(error) => Err(error),
        None => Ok(run.number),
    }
}

/// Returns the run to publish by hand. It must be whole, and no later run may have passed.
fn choose_run(runs: &dyn Runs, number: Option<u32>) -> Result<Run> {
    let mut later_passed = None;
    for run in runs.finished(u32::MAX)? {
        let run = run?;
        let is_chosen = match number {
            Some(number) => run.number == number,
            None => run.stats.fetched_any(),
        };
        if !is_chosen {
            if later_passed.is_none() && HealthRecord::has_passed(runs, &run)? {
                later_passed = Some(run.number);
            }
            continue;
        }

        let number = run.number;
        ensure!(run.stats.fetched_any(), "run {number} fetched no page, so it has nothing to publish");
        if let Some(later) = later_passed {
            bail!(
                "run {later} has passed since run {number}; to get the earlier run, use `engine export --run {number}`"
            );
        }
        return Ok(run);
    }

    let number = number.context("no run has finished with any page, so there is nothing to publish")?;
    bail!("run {number} has not finished; to get what it has so far, use `engine export --run {number}`")
}
