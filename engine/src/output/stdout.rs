//! Writes JSON Lines to stdout. A stream cannot be read back, so after a crash the last few seconds' records repeat.

use std::io::{self, Write};

use anyhow::{Context, Result};
use scrape_core::model::Record;

use super::file_output::{FileOutput, resume_cursor};
use super::record_reader::RecordReader;
use crate::store::{Cursor, OutputCheckpoint};

/// The output that prints records.
pub struct Stdout {
    /// Whether a resumed run is printed from its first record.
    pub repeats_resumed_run: bool,
}

/// Returns whether an error means that the reader of a pipe has closed it, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn print(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

impl FileOutput for Stdout {
    fn matches(&self, _: &OutputCheckpoint, _: &RecordReader) -> Result<bool> {
        Ok(true)
    }

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    fn open(&mut self, run: u32, checkpoint: Option<OutputCheckpoint>) -> Result<Cursor> {
        if self.repeats_resumed_run {
            return Ok(Cursor::default());
        }
        Ok(resume_cursor(checkpoint, run).unwrap_or_default())
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        print(&super::to_json_lines(records)).context("cannot write to stdout")
    }

    fn sync(&mut self, _: &RecordReader) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}
