//! The runs in a state folder, read from their manifests and logs alone, since sled admits one process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use bincode::{Decode, Encode};

use super::folder::{Checkpoint, Folder};
use super::log::{Frame, Frames, HEADER};

use crate::store::commit::entry::{self, Entry};
use crate::store::commit::{self, LoggedPage, Section, StatsChange};
use crate::store::{Chunk, Cursor, Part, Run, Runs};
use scrape_core::disk;
use scrape_core::page::Download;

const READ_AT_ONCE: u64 = 1 << 20;

pub struct FolderRuns {
    pub(super) folder: Folder,
    /// The run that this process is writing, and how much of its log is synced.
    pub(super) open: Option<(u32, Arc<AtomicU64>)>,
}

/// The last frame before a cursor.
#[derive(Default, PartialEq, Encode, Decode)]
pub struct Position {
    start: u64,
    pub end: u64,
    checksum: u32,
}

impl Position {
    pub fn of(cursor: &Cursor) -> Self {
        commit::from_bytes(&cursor.0).unwrap_or_default()
    }

    fn after(frame: &Frame) -> Self {
        Self { start: frame.start, end: frame.end, checksum: frame.checksum }
    }
}

/// A crawl that has been resumed since a replay is later than it.
fn latest_opened(folder: &Folder, highest: u32) -> u32 {
    let runs = [folder.crawl_up_to(highest), folder.read_manifest(highest)].into_iter().flatten().flatten();
    runs.map(|checkpoint| checkpoint.run).max_by_key(|run| run.opened_at).map_or(highest, |run| run.number)
}

/// A run's manifest, with everything committed since it was written.
fn up_to_date(folder: &Folder, number: u32) -> Result<Option<Checkpoint>> {
    let Some(mut checkpoint) = folder.read_manifest(number)? else { return Ok(None) };
    let mut frames = Frames::open(&folder.log(number), checkpoint.log_length, None)?;
    while let Some(frame) = frames.next()? {
        for change in frame.sections.values::<StatsChange>(Section::Stats) {
            change?.apply_to(&mut checkpoint);
        }
    }
    Ok(Some(Checkpoint { log_length: frames.position(), ..checkpoint }))
}

impl FolderRuns {
    fn durable(&self, run: u32) -> Option<u64> {
        self.open.as_ref().filter(|(open, _)| *open == run).map(|(_, length)| length.load(Ordering::Acquire))
    }
}

impl Runs for FolderRuns {
    fn numbers(&self) -> Result<Vec<u32>> {
        self.folder.numbers()
    }

    fn run(&self, number: u32) -> Result<Option<Run>> {
        Ok(up_to_date(&self.folder, number)?.map(|checkpoint| checkpoint.run))
    }

    fn latest(&self) -> Result<Option<(u32, bool)>> {
        Ok(self.folder.latest()?.map(|highest| (latest_opened(&self.folder, highest), self.folder.is_locked())))
    }

    fn archive(&self, run: u32) -> Result<Vec<(PathBuf, Option<u64>)>> {
        let folder = self.folder.archive(run);
        let checkpoint = folder.exists().then(|| up_to_date(&self.folder, run)).transpose()?.flatten();
        Ok(checkpoint.map_or(Vec::new(), |checkpoint| checkpoint.archive.files(&folder)))
    }

    fn read(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Option<Chunk>> {
        let (path, start, durable) = (self.folder.log(run), Position::of(from).end, self.durable(run));
        if durable == Some(start) || (durable.is_none() && !path.exists()) {
            return Ok(None);
        }
        // Read first, so that the log is at least this long.
        let synced = durable.map_or_else(
            || self.folder.read_manifest(run).map(|saved| saved.map_or(0, |saved| saved.log_length)),
            Ok,
        )?;
        let (mut frames, mut chunk, mut reached) = (Frames::open(&path, start, durable)?, Chunk::default(), None);
        while frames.position() - start < READ_AT_ONCE
            && let Some(frame) = frames.next()?
        {
            if reached.is_some() && frame.sections.reopens() {
                break;
            }
            frame.sections.add_to(&mut chunk, parts)?;
            reached = Some(Position::after(&frame));
        }
        match reached {
            Some(reached) => Ok(Some(Chunk { next: Cursor(commit::to_bytes(&reached)), ..chunk })),
            None => frames.expect_reached(synced).map(|()| None),
        }
    }

    fn response(&self, run: u32, from: &Cursor, url: &str) -> Result<Option<Download>> {
        const MAX_BODY: usize = 64 << 20;
        let mut frames = Frames::open(&self.folder.log(run), Position::of(from).end, self.durable(run))?;
        while let Some(frame) = frames.next()? {
            for page in frame.sections.values(Section::Pages) {
                let LoggedPage { entry, stored, .. } = page?;
                if entry.url == url {
                    return Ok(stored.and_then(|at| at.response_in(&self.folder.archive(run), MAX_BODY)));
                }
            }
        }
        Ok(None)
    }

    fn holds(&self, run: u32, cursor: &Cursor) -> Result<bool> {
        let position = Position::of(cursor);
        let mut frames = Frames::open(&self.folder.log(run), position.start, self.durable(run))?;
        Ok(position.end == 0 || frames.next()?.is_some_and(|frame| Position::after(&frame) == position))
    }

    fn unfinished_hosts(&self, run: u32) -> Result<Vec<String>> {
        let (mut hosts, mut frames) =
            (Vec::<(String, i64)>::new(), Frames::open(&self.folder.log(run), 0, self.durable(run))?);
        while let Some(frame) = frames.next()? {
            entry::entries(frame.sections.section(Section::Queue), frame.start + HEADER as u64, |entry, _| {
                match entry {
                    Entry::Host(name) => hosts.push((name.to_owned(), 0)),
                    Entry::Queued { host, .. } => {
                        hosts.get_mut(host.0 as usize).into_iter().for_each(|host| host.1 += 1)
                    }
                    Entry::Done { host, .. } => hosts.get_mut(host.0 as usize).into_iter().for_each(|host| host.1 -= 1),
                    _ => {}
                }
                Ok(())
            })?;
        }
        Ok(hosts.into_iter().filter(|(_, queued)| *queued > 0).map(|(name, _)| name).collect())
    }

    fn attachment(&self, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>> {
        let path = self.folder.run(run).join(name);
        let file = disk::if_present(File::open(&path)).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(file.map(|file| Box::new(BufReader::new(file)) as _))
    }

    fn attach(&self, run: u32, name: &str, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
        let path = self.folder.run(run).join(name);
        let mut attach = || -> Result<()> {
            let draft = disk::with_suffix(&path, ".new");
            let mut file = BufWriter::new(File::create(&draft)?);
            write(&mut file)?;
            file.into_inner()?.sync_data()?;
            fs::rename(draft, &path)?;
            Ok(disk::sync_folder(&self.folder.run(run))?)
        };
        attach().with_context(|| format!("cannot write {}", path.display()))
    }

    /// It is renamed first, so that no reader sees half of it.
    fn remove(&self, run: u32) -> Result<()> {
        let (path, bin) = (self.folder.run(run), self.folder.path().join("runs").join("removing"));
        let removed = disk::if_present(fs::remove_dir_all(&bin))
            .and_then(|_| fs::rename(&path, &bin))
            .and_then(|()| fs::remove_dir_all(&bin));
        removed.with_context(|| format!("cannot remove {}", path.display()))
    }
}
