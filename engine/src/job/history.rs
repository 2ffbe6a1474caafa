//! Reading a job's stored runs.

use std::sync::Arc;

use scrape_core::config::State;
use serde_json::Value;

use super::Error;
use crate::store::{Runs, open_history};

/// The stored runs of a job. It reads what is committed, and takes no lock.
///
/// Its methods block. In async code, call them through a function such as `tokio::task::spawn_blocking`.
pub struct History {
    pub(crate) runs: Arc<dyn Runs>,
}

impl History {
    pub(super) fn open(state: &State) -> Result<Self, Error> {
        Ok(Self { runs: open_history(state).map_err(Error::other)? })
    }

    /// Returns the numbers of the runs that are kept, the oldest first.
    pub fn runs(&self) -> Result<Vec<u32>, Error> {
        self.runs.numbers().map_err(Error::other)
    }

    /// Calls `visit` with each record of a run, in the order in which they were committed.
    ///
    /// A record is the JSON object that an output would get. The run is read a part at a time, so its size does not
    /// matter. It fails with [`Error::InvalidArgument`] if there is no such run.
    pub fn for_each_record(&self, run: u32, mut visit: impl FnMut(Value)) -> Result<(), Error> {
        if !self.runs()?.contains(&run) {
            return Err(Error::InvalidArgument(format!("there is no run {run}")));
        }
        let result = self.runs.each_record(run, |record| {
            visit(serde_json::from_str(&record.json)?);
            Ok(())
        });
        result.map_err(Error::other)
    }
}
