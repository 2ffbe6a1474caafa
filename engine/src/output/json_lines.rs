//! A JSON Lines file that holds the current run, and grows as the run does.
//!
//! The checkpoint holds the file's length and checksum. The engine takes a file for its own only if it starts with
//! those bytes and continues with the records after the cursor. Any other file is moved aside, so no byte that a user
//! wrote is lost.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bincode::{Decode, Encode};
use scrape_core::disk;
use scrape_core::model::Record;

use super::BUFFER_BYTES;
use super::file_output::{FileOutput, resume_cursor};
use super::file_versions::Digest;
use super::record_reader::RecordReader;
use crate::store::{Cursor, OutputCheckpoint, from_bytes, to_bytes};

/// An output that appends records to a JSON Lines file.
pub struct JsonLines {
    path: PathBuf,
    /// The handle that appends, or `None` until the output is opened.
    file: Option<File>,
    state: FileState,
}

/// Describes what the engine has written to the file. Checkpoints store it, so the order of its fields is fixed.
#[derive(Encode, Decode)]
struct FileState {
    digest: Digest,
    /// The kind that the file was filtered by.
    kind: Option<String>,
}

impl FileState {
    fn empty(kind: Option<String>) -> Self {
        Self { digest: Digest::default(), kind }
    }

    fn from_checkpoint(checkpoint: &OutputCheckpoint) -> Option<Self> {
        from_bytes(&checkpoint.state).ok()
    }
}

impl JsonLines {
    /// Creates the output, without touching the file. `kind` is the kind that its records are filtered by.
    pub fn new(path: PathBuf, kind: Option<String>) -> Self {
        Self { path, file: None, state: FileState::empty(kind) }
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}", self.path.display())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    fn opened_file(&self) -> Result<&File> {
        self.file.as_ref().context("the output is not open")
    }

    /// Returns whether the file starts with the checkpoint's bytes, and continues with the records after its cursor.
    fn verify(&self, checkpoint: &OutputCheckpoint, reader: &RecordReader) -> Result<bool> {
        let Some(state) = FileState::from_checkpoint(checkpoint) else { return Ok(false) };
        let Some(file) = disk::if_present(File::open(&self.path))? else { return Ok(false) };

        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let start = Digest::from_reader(file.by_ref().take(state.digest.length))?;
        Ok(start == state.digest && continues_with_records(&mut file, checkpoint, reader)?)
    }

    /// Opens the file for appending, and cuts it to `length` bytes. A missing file or folder is created.
    fn open_truncated(&self, length: u64) -> io::Result<File> {
        disk::create_parent_dir(&self.path)?;
        let file = File::options().create(true).read(true).append(true).open(&self.path)?;
        // Not every system lets a file be truncated through a handle that appends.
        File::options().write(true).open(&self.path)?.set_len(length)?;
        Ok(file)
    }
}

/// Returns whether the rest of the file holds only records that follow the checkpoint. The last may be incomplete.
fn continues_with_records(
    file: &mut impl BufRead,
    checkpoint: &OutputCheckpoint,
    reader: &RecordReader,
) -> Result<bool> {
    let Some(mut cursor) = checkpoint.cursor.clone() else { return Ok(file.fill_buf()?.is_empty()) };
    while !file.fill_buf()?.is_empty() {
        let Some(batch) = reader.read(checkpoint.run, &cursor)? else { return Ok(false) };
        let expected = super::to_json_lines(&batch.records);
        let mut written = Vec::new();
        file.by_ref().take(expected.len() as u64).read_to_end(&mut written)?;
        if !expected.starts_with(&written) {
            return Ok(false);
        }
        cursor = batch.next;
    }
    Ok(true)
}

impl FileOutput for JsonLines {
    fn matches(&self, checkpoint: &OutputCheckpoint, reader: &RecordReader) -> Result<bool> {
        self.verify(checkpoint, reader).with_context(|| self.cannot_read())
    }

    fn check_writable(&self) -> Result<()> {
        File::options().append(true).open(&self.path).with_context(|| self.cannot_write())?;
        Ok(())
    }

    fn open(&mut self, run: u32, checkpoint: Option<OutputCheckpoint>) -> Result<Cursor> {
        let saved_state = checkpoint.as_ref().and_then(FileState::from_checkpoint);
        let saved_cursor = resume_cursor(checkpoint, run);

        // The file is emptied unless it holds this run, filtered by the same kind.
        let (state, cursor) = match (saved_state, saved_cursor) {
            (Some(state), Some(cursor)) if state.kind == self.state.kind => (state, cursor),
            _ => (FileState::empty(self.state.kind.clone()), Cursor::default()),
        };
        let file = self.open_truncated(state.digest.length).with_context(|| self.cannot_write())?;
        self.file = Some(file);
        self.state = state;
        Ok(cursor)
    }

    fn is_intact(&self) -> bool {
        let Some(file) = &self.file else { return false };
        disk::is_at(file, &self.path) && file.metadata().is_ok_and(|file| file.len() == self.state.digest.length)
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        let lines = super::to_json_lines(records);
        self.opened_file()?.write_all(&lines).with_context(|| self.cannot_write())?;
        self.state.digest.append(&lines);
        Ok(())
    }

    fn sync(&mut self, _: &RecordReader) -> Result<Vec<u8>> {
        self.opened_file()?.sync_data().with_context(|| self.cannot_write())?;
        Ok(to_bytes(&self.state))
    }
}
