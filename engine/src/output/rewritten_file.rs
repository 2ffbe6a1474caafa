//! An output file whose format cannot be appended to. Each save builds a draft beside it and renames the draft.
//!
//! The digests of the file and of the draft are stored before the rename, so after any crash the engine recognises the
//! file that it wrote. Any other file is moved aside.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bincode::{Decode, Encode};
use scrape_core::config::Format;
use scrape_core::disk;
use scrape_core::model::Record;

use super::BUFFER_BYTES;
use super::export::{Rows, write_file};
use super::file_writer::{FileOutput, RecordReader, resume_cursor};
use crate::store::{Cursor, OutputCheckpoint};

/// Identifies the contents of a file. Checkpoints store it, so the order of its fields is fixed.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
struct Digest {
    length: u64,
    checksum: u32,
}

impl Digest {
    /// Reads a whole file. Returns `None` if it does not exist.
    fn from_file(path: &Path) -> io::Result<Option<Self>> {
        let Some(file) = disk::if_present(File::open(path))? else { return Ok(None) };
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut hasher = crc32fast::Hasher::new();
        let mut length = 0;
        loop {
            let chunk = file.fill_buf()?;
            if chunk.is_empty() {
                return Ok(Some(Self { length, checksum: hasher.finalize() }));
            }
            let chunk_length = chunk.len();
            hasher.update(chunk);
            length += chunk_length as u64;
            file.consume(chunk_length);
        }
    }
}

/// A JSON, gzipped JSON Lines, CSV or Parquet file that holds the current run.
pub struct RewrittenFile {
    path: PathBuf,
    format: Format,
    run: u32,
    /// The versions that the engine wrote and that the file may hold, the newest last. This is the checkpoint's state.
    known_digests: Vec<Digest>,
    /// Whether the file must be rewritten. It stays set from the building of a draft until the rename.
    is_stale: bool,
}

impl RewrittenFile {
    /// Creates the output, without touching the file.
    pub fn new(path: PathBuf, format: Format) -> Self {
        Self { path, format, run: 0, known_digests: Vec::new(), is_stale: true }
    }

    fn draft_path(&self) -> PathBuf {
        disk::with_suffix(&self.path, ".engine-draft")
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Writes all the run's records to the draft, and syncs it.
    fn write_draft(&self, reader: &RecordReader) -> Result<()> {
        let rows = Rows::new(|visit| {
            let mut cursor = Cursor::default();
            while let Some(batch) = reader.read(self.run, &cursor)? {
                for record in &batch.records {
                    visit(&record.json)?;
                }
                cursor = batch.next;
            }
            Ok(())
        });
        write_file(&self.draft_path(), self.format, &rows).with_context(|| self.cannot_write())
    }
}

impl FileOutput for RewrittenFile {
    fn open(&mut self, run: u32, checkpoint: Option<OutputCheckpoint>, _: &RecordReader) -> Result<Cursor> {
        self.run = run;
        self.known_digests = Vec::new();
        if let Some(checkpoint) = &checkpoint
            && let Ok((digests, _)) = bincode::decode_from_slice(&checkpoint.state, bincode::config::standard())
        {
            self.known_digests = digests;
        }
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
        let current_digest = Digest::from_file(&self.path).with_context(|| self.cannot_write())?;
        if current_digest.as_ref() != self.known_digests.last() {
            self.is_stale = true;
        }

        if self.is_stale {
            self.write_draft(reader)?;

            // Until the rename, the file holds its current version. If the engine did not write that, it is preserved.
            match current_digest {
                Some(digest) if self.known_digests.contains(&digest) => self.known_digests = vec![digest],
                _ => {
                    self.known_digests.clear();
                    disk::back_up_existing_file(&self.path)?;
                }
            }
            if let Some(draft_digest) = Digest::from_file(&self.draft_path()).with_context(|| self.cannot_write())? {
                self.known_digests.push(draft_digest);
            }
        }
        Ok(bincode::encode_to_vec(&self.known_digests, bincode::config::standard())?)
    }

    fn publish(&mut self) -> Result<()> {
        if self.is_stale {
            self.is_stale = false;
            fs::rename(self.draft_path(), &self.path).with_context(|| self.cannot_write())?;
        }
        Ok(())
    }
}
