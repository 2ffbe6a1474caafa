//! The interface that each format of file, and stdout, offers to the writer that keeps it up to date.

use anyhow::Result;
use scrape_core::model::Record;

use super::record_reader::RecordReader;
use crate::store::{Cursor, OutputCheckpoint};

/// A file, a folder or a stream. The store keeps its cursor, whereas a database keeps its own.
pub trait FileOutput: Send {
    /// Returns whether the output holds what `checkpoint` says, which proves that the engine wrote all of it.
    fn matches(&self, checkpoint: &OutputCheckpoint, reader: &RecordReader) -> Result<bool>;

    /// Fails if the output could not be written. It leaves what the output holds as it is.
    fn check_writable(&self) -> Result<()>;

    /// Prepares the output to continue with `run`, and returns the cursor to continue from.
    ///
    /// Whatever the output holds is the engine's, and may be overwritten. `checkpoint` is given only if the output
    /// [matches](Self::matches) it, and may belong to another run.
    fn open(&mut self, run: u32, checkpoint: Option<OutputCheckpoint>) -> Result<Cursor>;

    /// Returns false if something else has changed the output since it was opened, so that it must be opened again.
    fn is_intact(&self) -> bool {
        true
    }

    /// Adds records to the output. They need not be durable before the next [`Self::sync`].
    fn write(&mut self, records: &[Record]) -> Result<()>;

    /// Makes what has been written durable, and returns the state to store in the checkpoint.
    fn sync(&mut self, reader: &RecordReader) -> Result<Vec<u8>>;

    /// Removes what is left of earlier runs, once the output has been given all of a run that has finished.
    fn remove_earlier_runs(&mut self) -> Result<()> {
        Ok(())
    }

    /// Completes a save, once the state from [`Self::sync`] has been stored.
    fn complete_save(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Returns the cursor of a checkpoint, if the checkpoint has one and belongs to `run`.
pub fn resume_cursor(checkpoint: Option<OutputCheckpoint>, run: u32) -> Option<Cursor> {
    match checkpoint {
        Some(checkpoint) if checkpoint.run == run => checkpoint.cursor,
        _ => None,
    }
}
