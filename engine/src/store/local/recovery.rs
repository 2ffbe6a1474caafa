//! Chooses the run to open, and rebuilds its queue and counts from its log. Every step can be cut short and run again.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, SeekFrom};

use anyhow::{Context, Result, bail};

use super::catalog::Catalog;
use super::draft::TallyChange;
use super::folder::{Checkpoint, Folder};
use super::log::{Frames, HEADER, Section};
use super::queue::{self, Entry, Index};
use super::warc::ArchiveEnd;
use crate::model::{Tally, Timestamp};
use crate::store::{Opening, Run};
use crate::{console, disk};

/// Returns the run, and whether it existed before.
pub fn choose(
    folder: &Folder,
    catalog: &Catalog,
    opening: Opening,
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
    if matches!(opening, Opening::Replay) {
        let mut replay = begin(folder, next, &[]);
        replay.run.is_replay = true;
        return Ok((replay, false));
    }
    let begin_next = || catalog.keep_only_pauses(Timestamp::now()).map(|()| (begin(folder, next, seed_flags), false));
    if latest.as_ref().is_some_and(|latest| latest.run.is_replay) {
        latest = folder.crawl_up_to(next - 1)?;
    }
    let Some(mut latest) = latest else {
        if matches!(opening, Opening::RetryFailed) {
            bail!("there is no run in {} whose failures could be retried", folder.path().display());
        }
        return begin_next();
    };
    let Run { number, started_at, finished, .. } = latest.run;
    let age = Timestamp::now().since(started_at);
    // The queue is held to the scope that the seeds give, so going on from other seeds would empty it.
    let its_seeds = (latest.run.seed_flags != seed_flags).then(|| match &latest.run.seed_flags[..] {
        [] => "the config's seeds".to_owned(),
        flags => format!("--seed {}", flags.join(" --seed ")),
    });
    match opening {
        Opening::RetryFailed | Opening::Reopen if let Some(seeds) = its_seeds => {
            bail!("run {number} began from {seeds}, and must be retried from the same")
        }
        Opening::Resume { .. } if let (None, Some(seeds)) = (finished, its_seeds) => {
            console::note(format_args!("Run {number} is unfinished, but began from {seeds}. It is left as it is."));
        }
        Opening::Resume { within: Some(limit) } if finished.is_none() && age > limit => console::note(format_args!(
            "Run {number} is unfinished, but began {} ago, which is past `resume_within`. It is left as it is.",
            console::duration(age)
        )),
        Opening::Resume { .. } if finished.is_none() => return Ok((latest, true)),
        Opening::RetryFailed | Opening::Reopen => {
            latest.run.finished = None;
            return Ok((latest, true));
        }
        Opening::Resume { .. } | Opening::Fresh | Opening::Replay => {}
    }
    begin_next()
}

fn begin(folder: &Folder, mut number: u32, seed_flags: &[String]) -> Checkpoint {
    while folder.log(number).metadata().is_ok_and(|log| log.len() > 0) {
        number += 1;
    }
    // `RandomState` is keyed from the operating system's random source.
    let random = RandomState::new();
    let fingerprint_key = (u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1))).to_le_bytes();
    let run = Run {
        number,
        fingerprint_key,
        seed_flags: seed_flags.to_vec(),
        is_replay: false,
        started_at: Timestamp::now(),
        opened_at: Timestamp::now(),
        finished: None,
        tally: Tally::default(),
    };
    Checkpoint { run, log_length: 0, archive: ArchiveEnd::default() }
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
    (checkpoint.run.tally, checkpoint.archive) = Default::default();
    let mut frames = Frames::open(&path, 0, None)?;
    while let Some(frame) = frames.next()? {
        queue::entries(frame.section(Section::Queue), frame.start + HEADER as u64, |entry, ticket| {
            if let Entry::Done { ticket, .. } = entry {
                done.push(ticket);
            }
            index.apply(&entry, ticket)
        })
        .with_context(|| format!("cannot decode the commit at byte {} of {}", frame.start, path.display()))?;
        for change in frame.values::<TallyChange>(Section::Tally) {
            change?.apply_to(checkpoint);
        }
    }
    index.remove(done);

    let whole = frames.position();
    catalog.invalidate_deliveries(|delivery| {
        delivery.run == number
            && delivery.cursor.as_ref().is_some_and(|cursor| super::runs::Position::of(cursor).end > whole)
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
            console::warn(format_args!(
                "{} is damaged from byte {whole} of {}. The pages logged after that will be fetched again.{kept}",
                path.display(),
                checkpoint.log_length
            ));
        } else if has_tail {
            console::note("The last commit was cut short. Its pages will be fetched again.");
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
