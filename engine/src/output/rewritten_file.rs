//! An output file whose format cannot be appended to. Each save builds a draft beside it and renames the draft.
//!
//! The digests of the file and of the draft are stored before the rename, so after any crash the engine recognises the
//! file that it wrote. Any other file is moved aside.

use anyhow::Result;
use scrape_core::disk;
use scrape_core::model::Record;

use super::file_output::{FileOutput, resume_cursor};
use super::file_versions::{Digest, Draft};
use super::record_reader::RecordReader;
use crate::store::{Cursor, OutputCheckpoint, to_bytes};

/// A JSON, gzipped JSON Lines, CSV, Excel or Parquet file that holds the current run.
pub struct RewrittenFile {
    draft: Draft,
    run: u32,
    /// The versions that the engine wrote and that the file may hold, the newest last. This is the checkpoint's state.
    known_digests: Vec<Digest>,
    /// Whether the file must be rewritten. It stays set from the building of a draft until the rename.
    is_stale: bool,
}

impl RewrittenFile {
    /// Creates the output, without touching the file.
    pub fn new(draft: Draft) -> Self {
        Self { draft, run: 0, known_digests: Vec::new(), is_stale: true }
    }
}

impl FileOutput for RewrittenFile {
    fn matches(&self, checkpoint: &OutputCheckpoint, _: &RecordReader) -> Result<bool> {
        Digest::is_listed(&self.draft.target, checkpoint)
    }

    fn check_writable(&self) -> Result<()> {
        self.draft.check_writable()
    }

    fn open(&mut self, run: u32, checkpoint: Option<OutputCheckpoint>) -> Result<Cursor> {
        self.run = run;
        self.known_digests = Vec::from_iter(Digest::from_file(&self.draft.target)?);
        Ok(resume_cursor(checkpoint, run).unwrap_or_default())
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        // The next sync reads the records from the store again.
        if !records.is_empty() {
            self.is_stale = true;
        }
        Ok(())
    }

    fn sync(&mut self, reader: &RecordReader) -> Result<Vec<u8>> {
        let current_digest = Digest::from_file(&self.draft.target)?;
        if current_digest.as_ref() != self.known_digests.last() {
            self.is_stale = true;
        }

        if self.is_stale {
            self.draft.write(reader, self.run)?;

            // Until the rename, the file holds its current version. If the engine did not write that, it is preserved.
            match current_digest {
                Some(digest) if self.known_digests.contains(&digest) => self.known_digests = vec![digest],
                _ => {
                    self.known_digests.clear();
                    disk::back_up_existing_file(&self.draft.target)?;
                }
            }
            self.known_digests.extend(Digest::from_file(&self.draft.path())?);
        }
        Ok(to_bytes(&self.known_digests))
    }

    fn complete_save(&mut self) -> Result<()> {
        if self.is_stale {
            self.draft.rename()?;
            self.is_stale = false;
        }
        Ok(())
    }
}
