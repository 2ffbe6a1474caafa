//! Finds a run for reading. No lock is taken, so any process may be writing the run meanwhile.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use scrape_core::config::State;

use super::{Run, Runs, local};

/// A snapshot of one run's metadata, and the history that the run belongs to.
#[derive(Clone)]
pub struct StoredRun {
    runs: Arc<dyn Runs>,
    run: Run,
    /// Whether a process was crawling the run when the snapshot was taken.
    pub is_running: bool,
}

/// Opens the stored runs of a crawl for reading, wherever its state is. It takes no lock.
pub fn open_history(state: &State) -> Result<Arc<dyn Runs>> {
    match &state.database {
        #[cfg(feature = "postgres")]
        Some((address, crawl)) => Ok(super::postgres::open_runs(address, crawl, &state.folder)),
        #[cfg(not(feature = "postgres"))]
        Some(_) => anyhow::bail!("this build of the engine cannot use PostgreSQL"),
        None => local::open_runs(&state.folder),
    }
}

impl StoredRun {
    /// Finds the numbered run or else the latest, with everything committed to it so far. It returns `None` if there is
    /// no run at all.
    pub fn find(runs: &Arc<dyn Runs>, number: Option<u32>) -> Result<Option<Self>> {
        let Some(latest) = runs.latest()? else { return Ok(None) };
        let number = number.unwrap_or(latest.number);
        let Some(run) = runs.run(number)? else {
            match runs.numbers()?.last() {
                Some(&highest) if number > highest => bail!("there is no run {number}; the last is run {highest}"),
                _ => bail!("run {number} is no longer kept"),
            }
        };
        let is_running = latest.is_open && number == latest.number && run.finished.is_none();
        Ok(Some(Self { runs: Arc::clone(runs), run, is_running }))
    }

    /// Opens a crawl's history and finds the numbered run or else the latest. It fails if there is no run.
    pub fn open(state: &State, number: Option<u32>) -> Result<Self> {
        let runs = open_history(state)?;
        let found = Self::find(&runs, number)?;
        found.with_context(|| format!("there is no run in {state} yet; start one with `engine run`"))
    }

    /// Returns the history that the run belongs to.
    pub fn runs(&self) -> Arc<dyn Runs> {
        Arc::clone(&self.runs)
    }

    /// Returns the run as it was when it was found.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Returns this run if it has an archive, or else the nearest earlier run that has one.
    pub fn latest_with_archive(&self) -> Result<Option<Self>> {
        for number in self.runs.numbers()?.into_iter().rev() {
            if number <= self.run.number && !self.runs.archive(number)?.is_empty() {
                return Self::find(&self.runs, Some(number));
            }
        }
        Ok(None)
    }
}
