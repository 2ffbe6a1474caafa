//! Reading a job's stored runs.

use std::sync::Arc;

use scrape_core::config::State;
use serde_json::Value;

use super::Error;
use crate::store::{Cursor, Part, Runs, open_history};
use scrape_core::model::Record;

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

    /// Returns the records of a run, in the order in which they were committed.
    ///
    /// A record is the JSON object that an output would get. The run is read a part at a time, so its size does not
    /// matter. It fails with [`Error::InvalidArgument`] if there is no such run.
    pub fn records(&self, run: u32) -> Result<impl Iterator<Item = Result<Value, Error>> + Send + use<>, Error> {
        if !self.runs()?.contains(&run) {
            return Err(Error::InvalidArgument(format!("there is no run {run}")));
        }
        Ok(Records {
            runs: Arc::clone(&self.runs),
            run,
            cursor: Some(Cursor::default()),
            chunk: Vec::new().into_iter(),
        })
    }
}

struct Records {
    runs: Arc<dyn Runs>,
    run: u32,
    /// Where the next chunk starts. It is `None` after the last chunk, and after an error.
    cursor: Option<Cursor>,
    /// What is left of the chunk that was read last.
    chunk: std::vec::IntoIter<Record>,
}

impl Records {
    fn read_next(&mut self) -> anyhow::Result<Option<Value>> {
        loop {
            if let Some(record) = self.chunk.next() {
                return Ok(Some(serde_json::from_str(&record.json)?));
            }
            let Some(cursor) = self.cursor.take() else { return Ok(None) };
            let Some(chunk) = self.runs.read(self.run, &cursor, &[Part::Records])? else { return Ok(None) };
            self.cursor = Some(chunk.next);
            self.chunk = chunk.records.into_iter();
        }
    }
}

impl Iterator for Records {
    type Item = Result<Value, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_next().map_err(Error::other).transpose()
    }
}
