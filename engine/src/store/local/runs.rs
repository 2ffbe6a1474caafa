//! Reads the runs in a state folder. It uses only their manifests and logs, because sled admits just one process.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use bincode::{Decode, Encode};
use scrape_core::disk::{self, Readers};
use scrape_core::page::Download;

use super::folder::{Checkpoint, Folder};
use super::log::{Frame, FrameReader};
use super::tables::FolderTables;
use crate::store::commit::entry::Entry;
use crate::store::commit::{self, LoggedPage, Section};
use crate::store::{Chunk, Cursor, LatestRun, Part, Run, Runs, Tables};

/// A chunk ends with the frame that brings it to this size.
const TARGET_CHUNK_BYTES: u64 = 1 << 20;
/// The largest body that [`Runs::response`] reads from the archive.
const MAX_BODY_BYTES: usize = 64 << 20;

/// The runs in a state folder.
pub struct FolderRuns {
    folder: Folder,
    open_log: Option<OpenLog>,
    tables: FolderTables,
}

/// The log that this process is writing. Readers stop at its synced length, so they see only durable commits.
pub struct OpenLog {
    /// The number of the run.
    pub run: u32,
    /// How many bytes of the log are synced.
    pub synced_length: Arc<AtomicU64>,
}

/// The contents of a [`Cursor`]. It identifies the last frame that was read, so a log that has since been truncated
/// and written again can be told from the original.
#[derive(Default, PartialEq, Encode, Decode)]
pub struct LogPosition {
    start: u64,
    /// The offset just after the frame, where reading continues.
    pub end: u64,
    checksum: u32,
}

impl LogPosition {
    /// Decodes a cursor. One that cannot be decoded, such as the empty default, means the start of the log.
    pub fn from_cursor(cursor: &Cursor) -> Self {
        commit::from_bytes(&cursor.0).unwrap_or_default()
    }

    fn after(frame: &Frame) -> Self {
        Self { start: frame.start, end: frame.end, checksum: frame.checksum }
    }
}

/// How many requests a host has queued, as counted from the log.
struct QueuedCount {
    host: String,
    requests: i64,
}

impl FolderRuns {
    /// Creates a reader. `open_log` is set if this process is writing one of the runs.
    pub fn new(folder: Folder, open_log: Option<OpenLog>) -> Self {
        Self { tables: FolderTables::new(folder.tables()), folder, open_log }
    }

    /// Returns the synced length of a run's log, if this process is writing that run.
    fn live_length(&self, run: u32) -> Option<u64> {
        match &self.open_log {
            Some(log) if log.run == run => Some(log.synced_length.load(Ordering::Acquire)),
            _ => None,
        }
    }

    fn read_frames(&self, run: u32, from: u64) -> Result<FrameReader> {
        FrameReader::open(&self.folder.log(run), from, self.live_length(run))
    }

    /// Returns the number of the run that was opened last. That is the `highest`, unless the highest is a replay and
    /// an earlier crawl has been resumed since.
    fn last_opened(&self, highest: u32) -> u32 {
        // An unreadable manifest is skipped here. The error is reported when that run is read.
        let Ok(Some(crawl)) = self.folder.last_crawl(highest) else { return highest };
        match self.folder.read_manifest(highest) {
            Ok(Some(newest)) if newest.run.opened_at >= crawl.run.opened_at => newest.run.number,
            _ => crawl.run.number,
        }
    }

    /// Returns a run's manifest, updated with everything that has been committed since it was written.
    fn current_state(&self, run: u32) -> Result<Option<Checkpoint>> {
        let Some(mut checkpoint) = self.folder.read_manifest(run)? else { return Ok(None) };
        let mut frames = FrameReader::open(&self.folder.log(run), checkpoint.log_length, None)?;
        while let Some(frame) = frames.next()? {
            checkpoint.apply(&frame.sections.stats_change()?);
        }
        checkpoint.log_length = frames.position();
        Ok(Some(checkpoint))
    }

    /// Returns the length of a run's log according to its manifest.
    fn checkpointed_length(&self, run: u32) -> Result<u64> {
        let manifest = self.folder.read_manifest(run)?;
        Ok(manifest.map_or(0, |checkpoint| checkpoint.log_length))
    }
}

impl Runs for FolderRuns {
    fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn tables(&self) -> &dyn Tables {
        &self.tables
    }

    fn numbers(&self) -> Result<Vec<u32>> {
        self.folder.run_numbers()
    }

    fn run(&self, number: u32) -> Result<Option<Run>> {
        Ok(self.current_state(number)?.map(|checkpoint| checkpoint.run))
    }

    fn latest(&self) -> Result<Option<LatestRun>> {
        let Some(highest) = self.folder.highest_run_number()? else { return Ok(None) };
        Ok(Some(LatestRun { number: self.last_opened(highest), is_open: self.folder.is_locked() }))
    }

    fn archive(&self, run: u32) -> Result<Vec<(PathBuf, Option<u64>)>> {
        let folder = self.folder.archive(run);
        if !folder.exists() {
            return Ok(Vec::new());
        }
        let Some(checkpoint) = self.current_state(run)? else { return Ok(Vec::new()) };
        Ok(checkpoint.archive_end.files(&folder))
    }

    fn read(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Option<Chunk>> {
        let path = self.folder.log(run);
        let start = LogPosition::from_cursor(from).end;
        let live_length = self.live_length(run);
        // This length is read before the log is opened, so an undamaged log is at least this long.
        let synced_length = match live_length {
            Some(length) if length == start => return Ok(None),
            Some(length) => length,
            None if !path.exists() => return Ok(None),
            None => self.checkpointed_length(run)?,
        };

        let mut frames = FrameReader::open(&path, start, live_length)?;
        let mut chunk = Chunk::default();
        let mut reached = None;
        while frames.position() - start < TARGET_CHUNK_BYTES
            && !chunk.has_enough_reused()
            && let Some(frame) = frames.next()?
        {
            // A commit that queues the failures again must be the first of its chunk.
            if reached.is_some() && frame.sections.reopens() {
                break;
            }
            frame.sections.add_to(&mut chunk, parts, &self.tables)?;
            reached = Some(LogPosition::after(&frame));
        }

        let Some(reached) = reached else {
            frames.ensure_reached(synced_length)?;
            return Ok(None);
        };
        chunk.next = Cursor(commit::to_bytes(&reached));
        Ok(Some(chunk))
    }

    fn response(&self, run: u32, from: &Cursor, url: &str) -> Result<Option<Download>> {
        let mut frames = self.read_frames(run, LogPosition::from_cursor(from).end)?;
        while let Some(frame) = frames.next()? {
            for page in frame.sections.values::<LoggedPage>(Section::Pages) {
                let page = page?;
                if page.entry.url == url {
                    let Some(position) = page.archived_at else { return Ok(None) };
                    return Ok(position.read_response(&self.folder.archive(run), MAX_BODY_BYTES));
                }
            }
        }
        Ok(None)
    }

    fn contains_cursor(&self, run: u32, cursor: &Cursor) -> Result<bool> {
        let position = LogPosition::from_cursor(cursor);
        let mut frames = self.read_frames(run, position.start)?;
        if position.end == 0 {
            return Ok(true);
        }
        let frame = frames.next()?;
        Ok(frame.is_some_and(|frame| LogPosition::after(&frame) == position))
    }

    fn unfinished_hosts(&self, run: u32) -> Result<Vec<String>> {
        let mut counts = Vec::new();
        let mut frames = self.read_frames(run, 0)?;
        while let Some(frame) = frames.next()? {
            frame.each_queue_entry(|entry, _| {
                count_queued(&mut counts, &entry);
                Ok(())
            })?;
        }
        Ok(counts.into_iter().filter(|count| count.requests > 0).map(|count| count.host).collect())
    }

    fn attachment(&self, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>> {
        let path = self.folder.run(run).join(name);
        let file = disk::if_present(File::open(&path)).with_context(|| format!("cannot read {}", path.display()))?;
        let Some(file) = file else { return Ok(None) };
        Ok(Some(Box::new(BufReader::new(file))))
    }

    fn write_attachment(
        &self,
        run: u32,
        name: &str,
        write: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let folder = self.folder.run(run);
        let path = folder.join(name);
        write_atomically(&folder, &path, write).with_context(|| format!("cannot write {}", path.display()))
    }

    fn remove(&self, run: u32) -> Result<()> {
        let path = self.folder.run(run);
        let trash = self.folder.runs().join("removing");
        match remove_atomically(&path, &trash) {
            Err(error) if disk::is_held_open(&error) => {
                tracing::warn!("run {run} is being read, so it is kept until the next run has finished");
                Ok(())
            }
            removed => removed.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}

/// Updates `counts`, which is indexed by host id, with one entry of the log.
fn count_queued(counts: &mut Vec<QueuedCount>, entry: &Entry) {
    match *entry {
        Entry::Host(name) => counts.push(QueuedCount { host: name.to_owned(), requests: 0 }),
        Entry::Queued { host, .. } => {
            if let Some(count) = counts.get_mut(host.0 as usize) {
                count.requests += 1;
            }
        }
        Entry::Done { host, .. } => {
            if let Some(count) = counts.get_mut(host.0 as usize) {
                count.requests -= 1;
            }
        }
        Entry::Seen(_) | Entry::Adopted(_) | Entry::Reopened | Entry::Replayed { .. } => {}
        Entry::Noted(_) | Entry::Reused => {}
    }
}

/// Replaces the file at `path`, which is in `folder`, by writing a temporary file and renaming it.
fn write_atomically(folder: &Path, path: &Path, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
    disk::replace_with(path, Readers::Anyone, write)?;
    disk::sync_folder(folder)?;
    Ok(())
}

/// Removes a folder. It is renamed to `trash` first, so that no reader sees half of it.
fn remove_atomically(folder: &Path, trash: &Path) -> io::Result<()> {
    // An earlier removal may have been interrupted.
    disk::if_present(fs::remove_dir_all(trash))?;
    disk::rename(folder, trash)?;
    fs::remove_dir_all(trash)
}
