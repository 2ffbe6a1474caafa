//! The outputs that get a run only once it has finished, and then all at once. They are those with `publish = "passed"`
//! or `only = "changed"`, and objects in S3.
//!
//! A file is replaced by one rename, and a database gets the run in one transaction. Publishing a run again changes
//! nothing, so it is simply repeated after a crash.

use anyhow::Result;
use scrape_core::config::{OutputSpec, Publish, Target};

use super::database::DatabaseOutput;
use super::file_writer::FileWriter;
use super::{OutputContext, upload};
use crate::store::Run;

/// Delivers whole runs to the outputs that wait for them. Its methods block.
pub struct Publisher<'a>(pub &'a OutputContext);

impl Publisher<'_> {
    fn outputs(&self) -> impl Iterator<Item = &OutputSpec> {
        self.0.config.outputs.iter().filter(|spec| spec.waits_for_whole_run())
    }

    /// Returns the outputs that get `run`. No output gets one that has fetched nothing, and only some get one that is
    /// held back because it is failing.
    fn recipients(&self, run: &Run, is_held_back: bool) -> impl Iterator<Item = &OutputSpec> {
        let has_pages = run.stats.fetched_any();
        self.outputs().filter(move |spec| has_pages && !(is_held_back && spec.publish == Publish::Passed))
    }

    /// Returns the databases, none of which is connected yet.
    pub fn databases(&self) -> impl Iterator<Item = DatabaseOutput> {
        self.outputs().filter(|spec| spec.target.is_database()).map(|spec| DatabaseOutput::new(spec, self.0))
    }

    /// Fails if a file could not be written, so that a bad path is found before the crawl and not after it.
    pub fn check_files(&self, run: u32) -> Result<()> {
        for spec in self.outputs().filter(|spec| is_on_this_machine(spec)) {
            FileWriter::new(spec, self.0, run)?.check_publishable()?;
        }
        Ok(())
    }

    /// Replaces each file and folder with the run's records, and prints them if stdout is such an output.
    pub fn publish_files(&self, run: &Run, is_held_back: bool) -> Result<()> {
        let specs = self.recipients(run, is_held_back).filter(|spec| is_on_this_machine(spec));
        let mut writers = specs.map(|spec| FileWriter::for_whole_run(spec, self.0, run)).collect::<Result<Vec<_>>>()?;
        // Every draft is built first, so that a full disk leaves all the files as they were.
        for writer in &writers {
            writer.write_draft()?;
        }
        for writer in &mut writers {
            writer.publish()?;
        }
        Ok(())
    }

    /// Replaces each object in S3 with the run's records, and returns the errors of those that are behind.
    pub fn upload(&self, run: &Run, is_held_back: bool) -> Vec<anyhow::Error> {
        let mut errors = Vec::new();
        for spec in self.recipients(run, is_held_back) {
            if let Target::S3(url, format) = &spec.target {
                errors.extend(upload::upload(spec, url, *format, self.0, run).err());
            }
        }
        errors
    }
}

fn is_on_this_machine(spec: &OutputSpec) -> bool {
    matches!(spec.target, Target::Stdout | Target::File(..) | Target::Folder(_))
}
