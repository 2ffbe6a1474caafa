//! Chooses the run to open, and rebuilds its queue and counts from its log. Every step can be cut short and run again.

use std::fs::{self, File};

use std::io::{self, Seek, SeekFrom};

use anyhow::{Context, Result};

use super::catalog::Catalog;
use super::folder::{Checkpoint, Folder};
use super::log::{Frames, HEADER};
use super::queue::Index;
use crate::store::commit::entry::{self, Entry};
use crate::store::commit::{ArchiveEnd, Section, StatsChange};
use crate::store::{OpenMode, Run};
use scrape_core::disk;
use scrape_core::model::Timestamp;

/// Returns the run, and whether it existed before.
pub fn choose(
    folder: &Folder,
    catalog: &Catalog,
    open_mode: OpenMode,
    seed_flags: &[String],
) -> Result<(Checkpoint, bool)> {
    let mut latest = catalog.latest_run()?;
    // Only a lost catalog is behind the manifests.
    if let Some(number) =
        folder.latest()?.filter(|&number| latest.as_ref().is_none_or(|known| known.run.number < number))
    {
        latest = folder.read_manifest(number)?;
    }
    let next = latest.as_ref().map_or(1, |latest| latest.run.number + 1);
    // The process may have died between writing the catalog and the manifest.
    if let Some(latest) = latest.as_ref().filter(|latest| folder.run(latest.run.number).exists()) {
        folder.write_manifest(latest)?;
    }
    if matches!(open_mode, OpenMode::Replay) {
        let mut replay = begin(folder, next, &[]);
        replay.run.is_replay = true;
        return Ok((replay, false));
    }
    let begin_next = || catalog.keep_only_pauses(Timestamp::now()).map(|()| (begin(folder, next, seed_flags), false));
    if latest.as_ref().is_some_and(|latest| latest.run.is_replay) {
        latest = folder.crawl_up_to(next - 1)?;
    }
    match (open_mode.goes_on_with(latest.as_ref().map(|latest| &latest.run), seed_flags)?, latest) {
        (true, Some(latest)) => Ok((Checkpoint { run: Run { finished: None, ..latest.run }, ..latest }, true)),
        _ => begin_next(),
    }
}

fn begin(folder: &Folder, mut number: u32, seed_flags: &[String]) -> Checkpoint {
    while folder.log(number).metadata().is_ok_and(|log| log.len() > 0) {
        number += 1;
    }
    Checkpoint { run: Run::begin(number, seed_flags), log_length: 0, archive: ArchiveEnd::default() }
}

/// Brings the checkpoint up to the end of the log's whole frames, cuts off the rest, and opens the log for appending.
pub fn replay(folder: &Folder, catalog: &Catalog, checkpoint: &mut Checkpoint) -> Result<(Index, File)> {
    let number = checkpoint.run.number;
    let path = folder.log(number);
    let create = || -> io::Result<File> {
        fs::create_dir_all(folder.run(number))?;
        let log = File::options().create(true).read(true).append(true).open(&path)?;
        folder.run(number).ancestors().take(2).try_for_each(disk::sync_folder)?;
        Ok(log)
    };
    let mut log = create().with_context(|| format!("cannot open {}", path.display()))?;

    let (mut index, mut done) = (Index::default(), Vec::new());
    (checkpoint.run.stats, checkpoint.archive) = Default::default();
    let mut frames = Frames::open(&path, 0, None)?;
    while let Some(frame) = frames.next()? {
        entry::entries(frame.sections.section(Section::Queue), frame.start + HEADER as u64, |entry, request_id| {
            if let Entry::Done { request_id, .. } = entry {
                done.push(request_id);
            }
            index.apply(&entry, request_id)
        })
        .with_context(|| format!("cannot decode the commit at byte {} of {}", frame.start, path.display()))?;
        for change in frame.sections.values::<StatsChange>(Section::Stats) {
            change?.apply_to(checkpoint);
        }
    }
    index.remove(done);

    let whole = frames.position();
    catalog.invalidate_deliveries(|output_checkpoint| {
        output_checkpoint.run == number
            && output_checkpoint.cursor.as_ref().is_some_and(|cursor| super::runs::Position::of(cursor).end > whole)
    })?;
    let mut cut = || -> io::Result<()> {
        let has_tail = log.metadata()?.len() > whole;
        if whole < checkpoint.log_length {
            let mut kept = String::new();
            if has_tail {
                let copy = disk::free_name(&path, "damaged");
                log.seek(SeekFrom::Start(whole))?;
                io::copy(&mut log, &mut File::create(&copy)?)?;
                kept = format!(" The unreadable part is kept in {}.", copy.display());
            }
            tracing::warn!(
                "{} is damaged from byte {whole} of {}. The pages logged after that will be fetched again.{kept}",
                path.display(),
                checkpoint.log_length
            );
        } else if has_tail {
            tracing::info!("The last commit was cut short. Its pages will be fetched again.");
        }
        log.set_len(whole)?;
        // Frames that the last process wrote but never synced are about to be trusted.
        log.sync_data()
    };
    cut().with_context(|| format!("cannot repair {}", path.display()))?;
    checkpoint.log_length = whole;
    let archive = folder.archive(number);
    checkpoint.archive.cut_back(&archive).with_context(|| format!("cannot repair {}", archive.display()))?;
    Ok((index, log))
}
