//! The outputs with `publish = "passed"`, which get a run only once it has finished, and then all at once.
//!
//! A file is replaced by one rename, and a database gets the run in one transaction. Publishing a run again changes
//! nothing, so it is simply repeated after a crash.

use anyhow::Result;
use scrape_core::config::{OutputSpec, Publish};

use super::OutputContext;
use super::database::DatabaseOutput;
use super::file_writer::FileWriter;
use crate::store::Run;

/// Delivers whole runs to the outputs that have `publish = "passed"`. Its methods block.
pub struct Publisher<'a>(pub &'a OutputContext);

impl Publisher<'_> {
    /// Returns the outputs that this publisher writes.
    pub fn outputs(&self) -> impl Iterator<Item = &OutputSpec> {
        self.0.config.outputs.iter().filter(|spec| spec.publish == Publish::Passed)
    }

    fn file_writers(&self, run: u32) -> Result<Vec<FileWriter>> {
        let specs = self.outputs().filter(|spec| !spec.target.is_database());
        specs.map(|spec| FileWriter::new(spec, self.0, run)).collect()
    }

    /// Returns the databases, none of which is connected yet.
    pub fn databases(&self) -> impl Iterator<Item = DatabaseOutput> {
        self.outputs().filter(|spec| spec.target.is_database()).map(|spec| DatabaseOutput::new(spec, self.0))
    }

    /// Fails if a file could not be written, so that a bad path is found before the crawl and not after it.
    pub fn check_files(&self, run: u32) -> Result<()> {
        for writer in self.file_writers(run)? {
            writer.check_publishable()?;
        }
        Ok(())
    }

    /// Replaces each file with the run's records, and prints them if stdout is such an output.
    pub fn publish_files(&self, run: &Run) -> Result<()> {
        let mut writers = self.file_writers(run.number)?;
        // Every draft is built first, so that a full disk leaves all the files as they were.
        for writer in &writers {
            writer.write_draft()?;
        }
        for writer in &mut writers {
            writer.publish()?;
        }
        Ok(())
    }
}
