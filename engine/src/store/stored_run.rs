//! Reading a run while anything may be writing it.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Run, Runs, local, postgres};
use scrape_core::config::State;

pub struct StoredRun {
    runs: Arc<dyn Runs>,
    run: Run,
    pub is_running: bool,
}

/// Opens the stored runs of a crawl for reading, wherever its state is. It takes no lock.
pub fn open_history(state: &State) -> Result<Arc<dyn Runs>> {
    match &state.database {
        Some((address, crawl)) => Ok(postgres::runs(address, crawl, &state.folder)),
        None => local::runs(&state.folder),
    }
}

impl StoredRun {
    /// The numbered run or the latest, with everything committed to it so far. None if there is no run at all.
    pub fn find(runs: &Arc<dyn Runs>, number: Option<u32>) -> Result<Option<Self>> {
        let Some((latest, is_open)) = runs.latest()? else { return Ok(None) };
        let number = number.unwrap_or(latest);
        let Some(run) = runs.run(number)? else {
            match runs.numbers()?.last() {
                Some(highest) if number > *highest => {
                    anyhow::bail!("there is no run {number}; the last is run {highest}")
                }
                _ => anyhow::bail!("run {number} is no longer kept"),
            }
        };
        Ok(Some(Self {
            runs: Arc::clone(runs),
            is_running: is_open && number == latest && run.finished.is_none(),
            run,
        }))
    }

    pub fn open(state: &State, number: Option<u32>) -> Result<Self> {
        Self::find(&open_history(state)?, number)?
            .with_context(|| format!("there is no run in {state} yet; start one with `engine run`"))
    }

    pub fn runs(&self) -> Arc<dyn Runs> {
        Arc::clone(&self.runs)
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// This run, or else the nearest before it, that has an archive.
    pub fn or_last_archived(&self) -> Result<Option<Self>> {
        for number in self.runs.numbers()?.into_iter().rev().filter(|&number| number <= self.run.number) {
            if !self.runs.archive(number)?.is_empty() {
                return Self::find(&self.runs, Some(number));
            }
        }
        Ok(None)
    }
}
