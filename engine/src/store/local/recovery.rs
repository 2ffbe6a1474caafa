//! Chooses the run to open, and rebuilds its queue and counts from its log.
//!
//! Every step can be interrupted and run again.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use scrape_core::disk;
use scrape_core::model::{RequestId, Stats, Timestamp};

use super::catalog::Catalog;
use super::folder::{Checkpoint, Folder};
use super::log::FrameReader;
use super::queue::QueueIndex;
use super::runs::LogPosition;
use crate::store::commit::entry::Entry;
use crate::store::warc::ArchivePosition;
use crate::store::{OpenMode, Run, sync_folder_and_parent};

/// The run that is about to be opened.
pub struct ChosenRun {
    /// The run's last checkpoint, which may be behind its log.
    pub checkpoint: Checkpoint,
    /// Whether the run existed before.
    pub resumed: bool,
}

/// Chooses between continuing the latest crawl and beginning a new run.
pub fn choose_run(folder: &Folder, catalog: &Catalog, open_mode: OpenMode, seed_flags: &[String]) -> Result<ChosenRun> {
    let mut latest = latest_checkpoint(folder, catalog)?;
    let next_number = latest.as_ref().map_or(1, |latest| latest.run.number + 1);

    // The last process may have crashed between writing the catalog and the manifest.
    if let Some(latest) = &latest
        && folder.run(latest.run.number).exists()
    {
        folder.write_manifest(latest)?;
    }

    if matches!(open_mode, OpenMode::Replay) {
        let mut checkpoint = begin_run(folder, next_number, &[])?;
        checkpoint.run.is_replay = true;
        return Ok(ChosenRun { checkpoint, resumed: false });
    }

    // A replay is never continued, but the crawl before it may be.
    if latest.as_ref().is_some_and(|latest| latest.run.is_replay) {
        latest = folder.last_crawl(next_number - 1)?;
    }
    let latest_run = latest.as_ref().map(|latest| &latest.run);
    if open_mode.should_continue(latest_run, seed_flags)?
        && let Some(mut checkpoint) = latest
    {
        checkpoint.run.finished = None;
        return Ok(ChosenRun { checkpoint, resumed: true });
    }

    catalog.keep_only_pauses(Timestamp::now())?;
    let checkpoint = begin_run(folder, next_number, seed_flags)?;
    Ok(ChosenRun { checkpoint, resumed: false })
}

/// Returns the checkpoint of the run with the highest number.
fn latest_checkpoint(folder: &Folder, catalog: &Catalog) -> Result<Option<Checkpoint>> {
    let in_catalog = catalog.latest_run()?;
    // The catalog is written before the manifest, so it is behind only if it has been lost.
    if let Some(highest) = folder.highest_run_number()?
        && in_catalog.as_ref().is_none_or(|checkpoint| checkpoint.run.number < highest)
    {
        return folder.read_manifest(highest);
    }
    Ok(in_catalog)
}

/// Creates the checkpoint of a new run. It takes the first number from `number` on whose log is empty or missing.
fn begin_run(folder: &Folder, mut number: u32, seed_flags: &[String]) -> Result<Checkpoint> {
    while folder.log(number).metadata().is_ok_and(|log| log.len() > 0) {
        number += 1;
    }
    let run = Run::begin(number, seed_flags)?;
    Ok(Checkpoint { run, log_length: 0, archive_end: ArchivePosition::default() })
}

/// Brings the checkpoint up to the log's last valid frame, and truncates the log and the archive there. It returns the
/// rebuilt queue, and the log, opened for writing at its end.
pub fn recover(folder: &Folder, catalog: &Catalog, checkpoint: &mut Checkpoint) -> Result<(QueueIndex, File)> {
    let number = checkpoint.run.number;
    let path = folder.log(number);
    let mut log = open_log(folder, number).with_context(|| format!("cannot open {}", path.display()))?;

    let mut frames = FrameReader::open(&path, 0, None)?;
    let index = rebuild_from_log(&mut frames, &path, checkpoint)?;
    let valid_length = frames.position();

    // This comes before the truncation, so that a crash in between cannot leave a cursor that points past the log.
    catalog.invalidate_output_checkpoints(|output| {
        let Some(cursor) = &output.cursor else { return false };
        output.run == number && LogPosition::from_cursor(cursor).end > valid_length
    })?;

    truncate_log(&mut log, &path, valid_length, checkpoint.log_length)
        .with_context(|| format!("cannot repair {}", path.display()))?;
    checkpoint.log_length = valid_length;

    let archive = folder.archive(number);
    checkpoint.archive_end.truncate(&archive).with_context(|| format!("cannot repair {}", archive.display()))?;
    Ok((index, log))
}

/// Opens a run's log, and creates it durably if it is missing.
fn open_log(folder: &Folder, number: u32) -> io::Result<File> {
    let run_folder = folder.run(number);
    fs::create_dir_all(&run_folder)?;
    // Windows cannot truncate a file through a handle that appends.
    let log = File::options().create(true).read(true).write(true).truncate(false).open(folder.log(number))?;
    sync_folder_and_parent(&run_folder)?;
    Ok(log)
}

/// Builds the queue from every valid frame, and recomputes the checkpoint's counts and the end of its archive.
fn rebuild_from_log(frames: &mut FrameReader, path: &Path, checkpoint: &mut Checkpoint) -> Result<QueueIndex> {
    let mut index = QueueIndex::default();
    let mut done = Vec::new();
    checkpoint.run.stats = Stats::default();
    checkpoint.archive_end = ArchivePosition::default();

    while let Some(frame) = frames.next()? {
        let applied = frame.each_queue_entry(|entry, offset| {
            if let Entry::Done { request_id, .. } = entry {
                done.push(request_id);
            }
            index.apply(&entry, RequestId(offset))
        });
        applied.with_context(|| format!("cannot decode the commit at byte {} of {}", frame.start, path.display()))?;

        checkpoint.apply(&frame.sections.stats_change()?);
    }

    index.remove_done(done);
    Ok(index)
}

/// Truncates the log to `valid_length`, and reports what is lost.
///
/// A crash can tear only the frames after `synced_length`. If the valid frames end before that, the file has been
/// damaged, and a copy of the unreadable part is kept.
fn truncate_log(log: &mut File, path: &Path, valid_length: u64, synced_length: u64) -> io::Result<()> {
    let has_tail = log.metadata()?.len() > valid_length;
    if valid_length < synced_length {
        let mut copy_note = String::new();
        if has_tail {
            let copy_path = disk::unused_name(path, "damaged");
            log.seek(SeekFrom::Start(valid_length))?;
            io::copy(log, &mut File::create(&copy_path)?)?;
            copy_note = format!(" The unreadable part is kept in {}.", copy_path.display());
        }
        tracing::warn!(
            "{} is damaged from byte {valid_length} of {synced_length}. The pages logged after that will be fetched \
             again.{copy_note}",
            path.display()
        );
    } else if has_tail {
        tracing::info!("The last commit was cut short. Its pages will be fetched again.");
    }

    log.set_len(valid_length)?;
    log.seek(SeekFrom::Start(valid_length))?;
    // Frames that the last process wrote but never synced are about to be trusted.
    log.sync_data()
}
