//! What follows an error that stops a run or keeps it from starting: the failure is stored as the crawl's health, and
//! an alert is sent.
//!
//! The error may well be that nothing can be stored. Each step is therefore tried whether or not the last one worked.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::{Config, ConfigError};

use super::error::RunError;
use super::{Engine, Error, alerts};
use crate::monitor::health::{Cause, HealthRecord, Problem};
use crate::monitor::notify;
use crate::net::login::LoginRejected;
use crate::output::is_closed_pipe;
use crate::store::{Disconnected, Runs, StoredRun, open_history};

/// Returns what an error says about the crawl's health. It is `None` if the crawl itself is not at fault: it was
/// stopped, its reader has gone, the command was wrong, or another process is already running it.
pub fn problem_of(error: &RunError) -> Option<Problem> {
    let source = error.cause()?;
    if is_closed_pipe(source) || source.is::<ConfigError>() {
        return None;
    }

    let io_error_kind = io_error_kind(source);
    let is_system_error = io_error_kind.is_some() || Disconnected::is_cause_of(source);
    if matches!(error, RunError::CannotOpen(_)) && !is_system_error {
        return None;
    }

    let cause = match io_error_kind {
        Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge) => Cause::DiskFull,
        _ if source.is::<LoginRejected>() => Cause::Login,
        _ => Cause::Error,
    };
    Some(Problem::new(cause, format_args!("{source:#}")))
}

/// Returns the problem of a config that could not be read, or whose plugins could not be loaded.
pub fn problem_of_config(error: &Error) -> Problem {
    match error {
        Error::Config(mistakes) => Problem::unusable_config(mistakes.summary()),
        other => Problem::unusable_config(other),
    }
}

/// Returns the kind of the I/O error that has led to `error`, if one has.
fn io_error_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    for cause in error.chain() {
        if let Some(io_error) = cause.downcast_ref::<io::Error>() {
            return Some(io_error.kind());
        }
        // These errors do not give their I/O error as their source.
        if let Some(sled::Error::Io(io_error)) = cause.downcast_ref() {
            return Some(io_error.kind());
        }
        if let Some(csv::ErrorKind::Io(io_error)) = cause.downcast_ref().map(csv::Error::kind) {
            return Some(io_error.kind());
        }
    }
    None
}

/// Stores a failure, and sends its alert unless the crawl already could not work. `run` is `None` if no run was open.
pub fn report(engine: &Engine, config: &Arc<Config>, run: Option<u32>, problem: Problem) {
    // The state is opened again, because the run's own store may be what has failed.
    let runs = open_history(&config.state).inspect_err(warn_not_stored).ok();
    let previous = runs.as_ref().map(|runs| previous_record(runs, run)).unwrap_or_default();

    let record = previous.followed_by(run, vec![problem], &notify::health_destinations(config));
    store_and_notify(engine, config, record, |record| match &runs {
        Some(runs) => record.save(&**runs).or_else(|_| record.save_in_failure_file(&**runs)),
        None => Ok(()),
    });
}

/// If the stored failure is that the config could not be used, gives the crawl the health of its latest run again.
pub fn withdraw_config_problem(engine: &Engine, config: &Arc<Config>) {
    // State that cannot be read is reported when a run is due.
    let Ok(runs) = open_history(&config.state) else { return };
    let failure = previous_record(&runs, None);
    if !failure.problems.iter().any(|problem| problem.cause == Cause::Config) {
        return;
    }
    let of_latest_run = match StoredRun::find(&runs, None) {
        Ok(Some(stored)) => HealthRecord::own_or_earlier(&*runs, stored.run()),
        Ok(None) => Ok(HealthRecord::default()),
        Err(error) => Err(error),
    };
    let Ok(restored) = of_latest_run else { return };

    let record = failure.followed_by(restored.run, restored.problems, &notify::health_destinations(config));
    let record = HealthRecord { found_at: restored.found_at, ..record };
    store_and_notify(engine, config, record, |record| record.save_in_failure_file(&*runs));
}

/// Saves a record, sends its alerts, and saves which of them are left.
fn store_and_notify(
    engine: &Engine,
    config: &Arc<Config>,
    mut record: HealthRecord,
    save: impl Fn(&HealthRecord) -> Result<()>,
) {
    _ = save(&record).inspect_err(warn_not_stored);
    if record.unsent_alerts.is_empty() {
        return;
    }

    let sent = alerts::with_sender(engine, config, record.run.unwrap_or_default(), |sender| {
        let missed = notify::notify_of_health(sender, &mut record.unsent_alerts);
        for error in missed.undelivered {
            tracing::warn!("{error:#}");
        }
        for report in missed.skipped {
            tracing::warn!("{report}");
        }
    });
    if let Err(error) = sent {
        tracing::warn!("no alert can be sent: {error:#}");
    }
    // A failure to store the record has been warned of above.
    _ = save(&record);
}

/// Returns the crawl's health before the failure, as far as the state can still be read.
fn previous_record(runs: &Arc<dyn Runs>, run: Option<u32>) -> HealthRecord {
    if let Ok(Some(stored)) = StoredRun::find(runs, run)
        && let Ok(record) = HealthRecord::current(&**runs, stored.run())
    {
        return record;
    }
    HealthRecord::load_from_failure_file(&**runs).ok().flatten().unwrap_or_default()
}

fn warn_not_stored(error: &anyhow::Error) {
    tracing::warn!("the failure cannot be stored, so `engine status` will not show it: {error:#}");
}
