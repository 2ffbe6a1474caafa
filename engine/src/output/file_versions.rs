//! The whole versions of one output file: a draft that is about to replace it, and a copy of what it held before the
//! current run.
//!
//! The digest of a version is stored before that version takes the file's name. After any crash, the engine can
//! therefore tell a file that it wrote from a file of the user's.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bincode::{Decode, Encode};
use scrape_core::config::Format;
use scrape_core::disk;

use super::BUFFER_BYTES;
use super::export::{Rows, write_file};
use super::record_reader::RecordReader;
use crate::store::{OutputCheckpoint, OutputCheckpoints, from_bytes, to_bytes};

/// Identifies the contents of a file. Checkpoints store it, so the order of its fields is fixed.
#[derive(Clone, Copy, Default, PartialEq, Encode, Decode)]
pub struct Digest {
    /// The number of bytes.
    pub length: u64,
    checksum: u32,
}

impl Digest {
    /// Reads a whole file. Returns `None` if it does not exist.
    pub fn from_file(path: &Path) -> Result<Option<Self>> {
        Self::read(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn read(path: &Path) -> io::Result<Option<Self>> {
        let Some(file) = disk::if_present(File::open(path))? else { return Ok(None) };
        Self::from_reader(BufReader::with_capacity(BUFFER_BYTES, file)).map(Some)
    }

    /// Reads all that is left of `reader`.
    pub fn from_reader(mut reader: impl BufRead) -> io::Result<Self> {
        let mut digest = Self::default();
        loop {
            let chunk = reader.fill_buf()?;
            if chunk.is_empty() {
                return Ok(digest);
            }
            let chunk_length = chunk.len();
            digest.append(chunk);
            reader.consume(chunk_length);
        }
    }

    /// Accounts for bytes that follow those already described.
    pub fn append(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        self.checksum = hasher.finalize();
        self.length += bytes.len() as u64;
    }

    /// Returns whether the file at `path` has one of the digests that are the state of `checkpoint`.
    pub fn is_listed(path: &Path, checkpoint: &OutputCheckpoint) -> Result<bool> {
        let Ok(listed) = from_bytes::<Vec<Self>>(&checkpoint.state) else { return Ok(false) };
        // Comparing the lengths first usually saves reading the file.
        if !fs::metadata(path).is_ok_and(|file| listed.iter().any(|digest| digest.length == file.len())) {
            return Ok(false);
        }
        Ok(Self::from_file(path)?.is_some_and(|digest| listed.contains(&digest)))
    }
}

/// The error of a file that Windows will not let the engine replace for now.
#[derive(Debug, thiserror::Error)]
#[error("cannot replace {}: it is read-only, or open in another program such as a spreadsheet", .0.display())]
pub struct HeldOpen(PathBuf);

/// A complete new version of a file, which is built beside the file and then renamed.
#[derive(Clone)]
pub struct Draft {
    /// The file that the draft is for.
    pub target: PathBuf,
    format: Format,
}

impl Draft {
    /// Names the draft of the file at `target`, without creating it.
    pub fn new(target: PathBuf, format: Format) -> Self {
        Self { target, format }
    }

    /// Returns the draft's own path.
    pub fn path(&self) -> PathBuf {
        disk::with_suffix(&self.target, disk::DRAFT_SUFFIX)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.target.display())
    }

    /// Fails if no draft can be created.
    pub fn check_writable(&self) -> Result<()> {
        disk::create_parent_dir(&self.target).with_context(|| self.cannot_write())?;
        File::create(self.path()).with_context(|| self.cannot_write())?;
        self.discard()
    }

    /// Writes all of a run's records to the draft, and syncs it. An incomplete draft is removed.
    pub fn write(&self, reader: &RecordReader, run: u32) -> Result<()> {
        let rows = Rows::new(|visit| reader.each(run, |record| visit(&record.json)));
        let written = write_file(&self.path(), self.format, &rows).with_context(|| self.cannot_write());
        if written.is_err() {
            // The first error says what is wrong.
            _ = self.discard();
        }
        written
    }

    /// Gives the draft the file's name. It fails with [`HeldOpen`] if another program is in the way.
    pub fn rename(&self) -> Result<()> {
        match disk::rename(&self.path(), &self.target) {
            Err(error) if disk::is_held_open(&error) => Err(HeldOpen(self.target.clone()).into()),
            renamed => renamed.with_context(|| self.cannot_write()),
        }
    }

    /// Removes the draft, if there is one.
    pub fn discard(&self) -> Result<()> {
        disk::if_present(fs::remove_file(self.path())).with_context(|| self.cannot_write())?;
        Ok(())
    }
}

/// A copy of what a file held before an unfinished run began to write it.
///
/// Restoring the copy is a rename, which also works on a full disk.
pub struct FileBackup {
    target: PathBuf,
}

impl FileBackup {
    fn path(&self) -> PathBuf {
        disk::with_suffix(&self.target, ".engine-previous")
    }

    /// Copies the file. If an unfinished run has left a copy, that one stays, because it holds a finished run.
    fn create(&self) -> io::Result<()> {
        if self.path().exists() {
            return Ok(());
        }
        disk::copy_atomically(&self.target, &disk::with_suffix(&self.target, disk::DRAFT_SUFFIX), &self.path())
    }

    /// Puts the copy back in the file's place, if there is a copy.
    pub fn restore(&self) -> Result<()> {
        let renamed = disk::if_present(disk::rename(&self.path(), &self.target));
        renamed.with_context(|| format!("cannot restore {}", self.target.display()))?;
        Ok(())
    }

    /// Removes the copy, if there is one.
    pub fn discard(&self) -> Result<()> {
        if !self.path().exists() {
            return Ok(());
        }
        fs::remove_file(self.path()).with_context(|| format!("cannot remove {}", self.path().display()))
    }
}

/// Replaces an output file as a whole, and remembers the versions that it may then hold.
pub struct FileVersions {
    /// The file's draft.
    pub draft: Draft,
    /// The name of the checkpoint that lists the versions' digests.
    checkpoint_name: String,
    checkpoints: Arc<dyn OutputCheckpoints>,
}

impl FileVersions {
    /// Describes the versions of the output that has this name, without touching any file.
    pub fn new(draft: Draft, output_name: &str, checkpoints: Arc<dyn OutputCheckpoints>) -> Self {
        Self { draft, checkpoint_name: format!("versions of {output_name}"), checkpoints }
    }

    /// Returns the file's path.
    pub fn path(&self) -> &Path {
        &self.draft.target
    }

    /// Returns the file's backup, which need not exist.
    pub fn backup(&self) -> FileBackup {
        let mut target = self.path().to_owned();
        // A JSON Lines file is written through a symbolic link, which restoring it must not replace.
        if self.draft.format == Format::JsonLines
            && target.is_symlink()
            && let Ok(linked) = target.canonicalize()
        {
            target = linked;
        }
        FileBackup { target }
    }

    /// Returns whether the file is a published draft or a restored backup.
    pub fn is_known(&self) -> Result<bool> {
        match self.checkpoints.load(&self.checkpoint_name)? {
            Some(checkpoint) => Digest::is_listed(self.path(), &checkpoint),
            None => Ok(false),
        }
    }

    /// Makes a backup of the file, which must be the engine's.
    pub fn back_up(&self) -> Result<()> {
        let backup = self.backup();
        let path = self.path().display();
        match backup.create() {
            Ok(()) => self.remember([Digest::from_file(self.path())?, Digest::from_file(&backup.path())?]),
            // A file can be writable in a folder that is not, as when one file is mounted into a container.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
                tracing::warn!(
                    "{path} cannot be restored if this run fails, since no copy can be put beside it: {error}"
                );
                Ok(())
            }
            Err(error) => Err(error).with_context(|| format!("cannot keep a copy of {path}")),
        }
    }

    /// Replaces the file, which must be the engine's or missing, with its draft.
    pub fn publish_draft(&self) -> Result<()> {
        let current = Digest::from_file(self.path())?;
        let new = Digest::from_file(&self.draft.path())?;
        self.remember([current, new])?;

        // After a crash the same version is published again, and whoever watches the file must not see that.
        if current == new {
            self.draft.discard()?;
        } else {
            self.draft.rename()?;
        }
        self.backup().discard()
    }

    fn remember(&self, digests: [Option<Digest>; 2]) -> Result<()> {
        let digests: Vec<Digest> = digests.into_iter().flatten().collect();
        let state = to_bytes(&digests);
        self.checkpoints.save(&self.checkpoint_name, &OutputCheckpoint { state, ..OutputCheckpoint::default() })
    }
}
