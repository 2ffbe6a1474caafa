//! Writes runs to SQLite and PostgreSQL.
//!
//! A run's cursor is a column of its row in `runs`, and moves in the same transaction as the rows that it covers. Each
//! row is therefore written exactly once, whichever side crashes.

mod builtin;
mod declared;
mod insert;
mod mapping;
mod names;
#[cfg(feature = "postgres")]
mod postgres;
mod rows;
mod run_number;
mod schema;
mod sql;
mod sqlite;
mod table;
mod transaction;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use scrape_core::config::{OutputSpec, Target};
use scrape_core::model::Timestamp;
use tokio::runtime::Handle;

pub use self::declared::DeclaredTable;
use self::transaction::Session;
use super::CommitReceiver;
use crate::store::{FinishReason, Runs};

/// The least time between deliveries, so that each transaction is worth its cost. It is also the first backoff.
const DELIVERY_INTERVAL: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// How long a database that is down is retried once the run has finished.
const FINAL_DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);

/// Keeps one database up to date with the store.
pub struct DatabaseWriter {
    spec: OutputSpec,
    crawl_name: String,
    runs: Arc<dyn Runs>,
    runtime: Handle,
    /// The open connection. It is `None` before the first delivery and after an error.
    session: Option<Session>,
    declared_tables: Vec<DeclaredTable>,
}

impl DatabaseWriter {
    /// Creates a writer, which does not connect before its first delivery.
    pub fn new(spec: OutputSpec, crawl_name: &str, runs: Arc<dyn Runs>, runtime: Handle) -> Self {
        Self { spec, crawl_name: crawl_name.to_owned(), runs, runtime, session: None, declared_tables: Vec::new() }
    }

    /// Has the writer create these tables even if they get no rows, unless its output takes only another kind.
    pub fn declare(&mut self, tables: &[DeclaredTable]) {
        self.declared_tables = tables.to_vec();
        if let Some(kind) = &self.spec.kind {
            self.declared_tables.retain(|table| table.kind == kind);
        }
    }

    /// Writes whatever the database lacks of these runs. After an error, the next call connects again.
    ///
    /// `finish_reason` applies to the last of the runs, and is for when the store has not recorded it yet.
    pub fn deliver(&mut self, run_numbers: &[u32], finish_reason: Option<FinishReason>) -> Result<()> {
        // An error drops the session, which rolls its transaction back.
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.connect()?,
        };

        for &number in run_numbers {
            let Some(mut run) = self.runs.run(number)? else { continue };
            if let Some(finish_reason) = finish_reason
                && run_numbers.last() == Some(&number)
            {
                run.finished = Some((Timestamp::now(), finish_reason));
            }
            session.catch_up(&*self.runs, &run, &self.crawl_name, &self.spec)?;
        }

        self.session = Some(session);
        Ok(())
    }

    fn connect(&self) -> Result<Session> {
        let database = match &self.spec.target {
            #[cfg(feature = "postgres")]
            Target::Postgres(url) => postgres::connect(url, &self.runtime)?,
            Target::Sqlite(path) => sqlite::open(path)?,
            other => bail!("{other} is no database"),
        };
        Ok(Session::new(database, self.declared_tables.clone()))
    }

    /// Delivers every kept run, and then follows `run` until `commits` is closed. It backs off after failures.
    pub fn follow(mut self, run: u32, mut commits: CommitReceiver) -> Result<()> {
        let mut pending_runs = self.runs.numbers()?;
        pending_runs.retain(|&other| other != run);
        pending_runs.push(run);

        let target = self.spec.target.to_string();
        // This is `None` while the database works.
        let mut backoff: Option<Duration> = None;
        let mut deadline: Option<Instant> = None;
        loop {
            let is_closed = commits.has_changed().is_err();
            let finish_reason = *commits.borrow_and_update();

            match self.deliver(&pending_runs, finish_reason) {
                Ok(()) => {
                    if backoff.take().is_some() {
                        tracing::info!("{target} has caught up.");
                    }
                    if is_closed {
                        return Ok(());
                    }
                    pending_runs = vec![run];
                }
                Err(error) => {
                    if is_closed {
                        let deadline = *deadline.get_or_insert_with(|| retry_deadline(finish_reason));
                        if Instant::now() >= deadline {
                            return Err(error.context(format!("{target} is behind")));
                        }
                    }
                    if let Some(previous) = backoff {
                        backoff = Some(MAX_BACKOFF.min(previous * 2));
                    } else {
                        tracing::warn!("{target} falls behind, and will be tried again: {error:#}");
                        backoff = Some(DELIVERY_INTERVAL);
                    }
                }
            }

            if is_closed {
                std::thread::sleep(DELIVERY_INTERVAL);
            } else {
                self.runtime.block_on(wait_for_next_delivery(&mut commits, backoff));
            }
        }
    }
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
