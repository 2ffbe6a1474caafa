//! SQLite and PostgreSQL. A run's cursor is a column of its row in `runs`, and moves in the same transaction as the rows
//! that it counts, so each is written once whoever dies.

mod postgres;
mod schema;
mod sql;
mod sqlite;
mod transaction;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::runtime::Handle;
use tokio::sync::watch;
use transaction::Writer;

use crate::store::{FinishReason, Runs};
use scrape_core::config::{OutputSpec, Target};

/// Between transactions, so that each is worth its cost.
const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// How long a database that is down is waited for, once the crawl has ended.
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(15);

/// Keeps one database up to date with the store.
pub struct Feed {
    spec: OutputSpec,
    crawl: String,
    runs: Arc<dyn Runs>,
    runtime: Handle,
    writer: Option<Writer>,
}

impl Feed {
    pub fn new(spec: OutputSpec, crawl: &str, runs: Arc<dyn Runs>, runtime: Handle) -> Self {
        Self { spec, crawl: crawl.to_owned(), runs, runtime, writer: None }
    }

    /// `ending` is that of the last run, if the store does not know it yet. After an error, the next call connects afresh.
    pub fn deliver(&mut self, numbers: &[u32], finish_reason: Option<FinishReason>) -> Result<()> {
        let mut writer = match (self.writer.take(), &self.spec.target) {
            (Some(writer), _) => writer,
            (None, Target::Postgres(address)) => {
                Writer::new(Box::new(postgres::Postgres::connect(address, &self.runtime)?))
            }
            (None, Target::Sqlite(path)) => Writer::new(Box::new(sqlite::Sqlite::open(path)?)),
            (None, other) => return Err(anyhow!("{other} is no database")),
        };
        for &number in numbers {
            let Some(mut run) = self.runs.run(number)? else { continue };
            if let Some(finish_reason) = finish_reason.filter(|_| Some(&number) == numbers.last()) {
                run.finished = Some((scrape_core::model::Timestamp::now(), finish_reason));
            }
            writer.catch_up(&*self.runs, &run, &self.crawl, &self.spec)?;
        }
        self.writer = Some(writer);
        Ok(())
    }

    /// Delivers every kept run and then follows `run`, backing off while the database fails, until `news` is closed.
    pub fn follow(mut self, run: u32, mut news: watch::Receiver<Option<FinishReason>>) -> Result<()> {
        let mut numbers = self.runs.numbers()?;
        numbers.retain(|&other| other != run);
        numbers.push(run);
        let (target, mut backoff, mut give_up_at) = (self.spec.target.to_string(), None, None);
        loop {
            let (is_last, finish_reason) = (news.has_changed().is_err(), *news.borrow_and_update());
            match self.deliver(&numbers, finish_reason) {
                Ok(()) => {
                    backoff.take().into_iter().for_each(|_| tracing::info!("{target} has caught up."));
                    if is_last {
                        return Ok(());
                    }
                    numbers = vec![run];
                }
                Err(error) => {
                    // A run that was stopped is resumed anyway, and whoever stopped it is waiting.
                    let patience = if finish_reason.is_some() { PATIENCE_AT_THE_END } else { Duration::ZERO };
                    if is_last && Instant::now() >= *give_up_at.get_or_insert(Instant::now() + patience) {
                        return Err(error.context(format!("{target} is behind")));
                    }
                    if backoff.is_none() {
                        tracing::warn!("{target} falls behind, and will be tried again: {error:#}");
                    }
                    backoff = Some(backoff.map_or(PAUSE, |last: Duration| LONGEST_BACKOFF.min(last * 2)));
                }
            }
            if is_last {
                std::thread::sleep(PAUSE);
                continue;
            }
            let mut watcher = news.clone();
            self.runtime.block_on(async {
                let closed = async { while watcher.changed().await.is_ok() {} };
                if tokio::time::timeout(backoff.unwrap_or(PAUSE), closed).await.is_err() && backoff.is_none() {
                    _ = news.changed().await;
                }
            });
        }
    }
}
