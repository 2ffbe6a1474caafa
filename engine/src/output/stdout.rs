//! JSON Lines on stdout. What was written cannot be looked at again, so after a crash the last few seconds repeat.

use std::io::{self, Write};

use anyhow::{Context, Result};

use super::{Output, Reader};
use crate::store::{Cursor, OutputCheckpoint};
use scrape_core::model::Record;

pub struct Stdout;

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

impl Output for Stdout {
    fn open(&mut self, run: u32, saved: Option<OutputCheckpoint>, _: Reader) -> Result<Cursor> {
        Ok(saved.filter(|saved| saved.run == run).and_then(|saved| saved.cursor).unwrap_or_default())
    }

    fn is_intact(&self) -> bool {
        true
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&super::lines(records)).and_then(|()| stdout.flush()).context("cannot write to stdout")
    }

    fn sync(&mut self, _: Reader) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}
