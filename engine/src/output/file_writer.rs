//! Copies records from the store to one file or stream, either as they are committed or all at once.
//!
//! A save always has three steps in this order: sync the output, store its checkpoint, and complete the save.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::config::{Format, OutputSpec, Target};
use scrape_core::disk;
use tokio::runtime::Handle;

use super::file_output::FileOutput;
use super::file_versions::{Draft, FileBackup, FileVersions, HeldOpen};
use super::folder::MarkdownFolder;
use super::json_lines::JsonLines;
use super::record_reader::RecordReader;
use super::rewritten_file::RewrittenFile;
use super::stdout::Stdout;
use super::{CommitReceiver, OutputContext};
use crate::store::{Cursor, OutputCheckpoint, OutputCheckpoints, Run};

/// The least time between saves. A crash between saves costs only the work of checking what was written since the last.
const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(3);
/// The next save waits this many times as long as the last one took, which limits the time spent on rewriting a file.
const WAIT_PER_SAVE_TIME: u32 = 30;
/// A delay that is long enough to mean "not until something else happens".
const LONG_DELAY: Duration = Duration::from_secs(3600);

/// What an output is found to hold.
enum Contents {
    /// What this checkpoint says.
    Checkpointed(OutputCheckpoint),
    /// A run that was published as a whole, or a backup that was restored.
    WholeVersion,
    /// Nothing of the engine's. A file that was there has been moved aside.
    Nothing {
        /// Whether the output had been given records of the current run.
        has_lost_records: bool,
    },
}

/// Keeps one file or stream up to date with a run.
pub struct FileWriter {
    /// The name under which the store keeps the output's checkpoint.
    name: String,
    output: Box<dyn FileOutput>,
    /// This is `None` for a folder or a stream.
    versions: Option<FileVersions>,
    reader: RecordReader,
    checkpoints: Arc<dyn OutputCheckpoints>,
    runtime: Handle,
    run: u32,
    /// The position up to which records have been passed to the output.
    cursor: Cursor,
    is_open: bool,
    /// Whether the stored checkpoint covers every record that has been written.
    is_saved: bool,
    /// The earliest time for the next save.
    next_save: Instant,
    /// Whether the last save found the file open in another program.
    is_held_open: bool,
}

impl FileWriter {
    /// Creates the writer of an output that is no database, without touching the output.
    pub fn new(spec: &OutputSpec, context: &OutputContext, run: u32) -> Result<Self> {
        let mut name = spec.name.clone();
        let mut output: Box<dyn FileOutput> = Box::new(Stdout { repeats_resumed_run: spec.repeats_resumed_run });
        let mut versions = None;
        if let Target::File(path, format) = &spec.target {
            // With shared state, each machine has its own copy of a file, and so needs its own checkpoint.
            if context.config.state.database.is_some() {
                name = format!("{}:{}", disk::machine_name(), std::path::absolute(path)?.display());
            }
            let draft = Draft::new(path.clone(), *format);
            output = match format {
                Format::JsonLines => Box::new(JsonLines::new(path.clone(), spec.kind.clone())),
                _ => Box::new(RewrittenFile::new(draft.clone())),
            };
            versions = Some(FileVersions::new(draft, &name, Arc::clone(&context.checkpoints)));
        } else if let Target::Folder(path) = &spec.target {
            output = Box::new(MarkdownFolder::new(path.clone(), &spec.name, context));
        }

        Ok(Self {
            name,
            output,
            versions,
            reader: RecordReader::new(Arc::clone(&context.runs), spec.kind.clone()),
            checkpoints: Arc::clone(&context.checkpoints),
            runtime: context.runtime.clone(),
            run,
            cursor: Cursor::default(),
            is_open: false,
            is_saved: false,
            next_save: Instant::now(),
            is_held_open: false,
        })
    }

    /// Creates the writer of an output that is to be [published](Self::publish).
    pub fn for_whole_run(spec: &OutputSpec, context: &OutputContext, run: &Run) -> Result<Self> {
        Ok(Self { reader: RecordReader::for_whole_run(spec, context, run)?, ..Self::new(spec, context, run.number)? })
    }

    /// Returns whether opening the output would replace a file that is there.
    pub fn would_replace_file(&self) -> bool {
        !self.is_open && self.versions.as_ref().is_some_and(|versions| versions.path().is_file())
    }

    /// Fails if the output could not be opened. It leaves what the output holds as it is.
    pub fn check_writable(&self) -> Result<()> {
        self.output.check_writable()
    }

    /// Returns the backup of a file that has been opened.
    pub fn backup(&self) -> Option<FileBackup> {
        if self.is_open { self.versions.as_ref().map(FileVersions::backup) } else { None }
    }

    /// Finds out what the output holds. A file that the engine did not write is moved aside.
    fn claim(&self) -> Result<Contents> {
        // This comes first, because a restored backup may also match the checkpoint of the run that failed.
        if let Some(versions) = &self.versions
            && versions.is_known()?
        {
            return Ok(Contents::WholeVersion);
        }

        let mut has_lost_records = self.is_open;
        if let Some(checkpoint) = self.checkpoints.load(&self.name)? {
            if self.output.matches(&checkpoint, &self.reader)? {
                return Ok(Contents::Checkpointed(checkpoint));
            }
            let has_progress = checkpoint.cursor.is_some_and(|cursor| cursor != Cursor::default());
            has_lost_records |= checkpoint.run == self.run && has_progress;
        }

        if let Some(versions) = &self.versions {
            disk::back_up_existing_file(versions.path())?;
        }
        Ok(Contents::Nothing { has_lost_records })
    }

    /// Opens the output at its stored checkpoint, and saves a new checkpoint. A file that holds another run is backed
    /// up first.
    pub fn open(&mut self) -> Result<()> {
        let contents = self.claim()?;
        if let Some(versions) = &self.versions {
            match &contents {
                Contents::Checkpointed(checkpoint) if checkpoint.run == self.run => {}
                Contents::Checkpointed(_) | Contents::WholeVersion => versions.back_up()?,
                Contents::Nothing { has_lost_records: true } => {
                    let path = versions.path().display();
                    tracing::warn!("{path} was removed or changed; it is being written again from the stored run");
                }
                Contents::Nothing { has_lost_records: false } => {}
            }
        }

        let checkpoint = match contents {
            Contents::Checkpointed(checkpoint) => Some(checkpoint),
            Contents::WholeVersion | Contents::Nothing { .. } => None,
        };
        self.is_open = true;
        self.cursor = self.output.open(self.run, checkpoint)?;
        self.save_unless_held_open()
    }

    /// Opens the output if it is not open, and then writes each commit's records until `commits` is closed.
    pub fn follow(&mut self, commits: &mut CommitReceiver) -> Result<()> {
        if !self.is_open {
            self.open()?;
        }

        loop {
            self.catch_up()?;

            let deadline = if self.is_saved { Instant::now() + LONG_DELAY } else { self.next_save };
            let next_commit = async { tokio::time::timeout_at(deadline.into(), commits.changed()).await };
            if let Ok(Err(_closed)) = self.runtime.block_on(next_commit) {
                return self.write_rest();
            }
        }
    }

    /// Fails if a file could not be [published](Self::publish). It leaves the file as it is.
    pub fn check_publishable(&self) -> Result<()> {
        match &self.versions {
            Some(versions) => versions.draft.check_writable(),
            None => self.check_writable(),
        }
    }

    /// Builds a draft of a file that holds the whole run. A stream needs none.
    pub fn write_draft(&self) -> Result<()> {
        match &self.versions {
            Some(versions) => versions.draft.write(&self.reader, self.run),
            None => Ok(()),
        }
    }

    /// Replaces a file with the draft from [`Self::write_draft`], or gives a folder or a stream what it lacks of the
    /// run.
    pub fn publish(&mut self) -> Result<()> {
        let Some(versions) = &self.versions else {
            self.open()?;
            self.write_rest()?;
            return self.remove_earlier_runs();
        };
        self.claim()?;
        versions.publish_draft()
    }

    /// Removes from a folder what is left of earlier runs. The output must have all of a run that has finished.
    pub fn remove_earlier_runs(&mut self) -> Result<()> {
        self.output.remove_earlier_runs()
    }

    /// Writes the run's remaining records, and saves.
    fn write_rest(&mut self) -> Result<()> {
        // The periodic save is postponed so that the output is not saved twice in a row.
        self.next_save += LONG_DELAY;
        self.catch_up()?;
        self.save()
    }

    /// Writes everything that has been committed, and saves if a save is due.
    fn catch_up(&mut self) -> Result<()> {
        if !self.output.is_intact() {
            self.open()?;
        }

        while let Some(batch) = self.reader.read(self.run, &self.cursor)? {
            self.output.write(&batch.records)?;
            self.cursor = batch.next;
            if !batch.records.is_empty() {
                self.is_saved = false;
            }
        }

        if !self.is_saved && Instant::now() >= self.next_save {
            self.save_unless_held_open()?;
        }
        Ok(())
    }

    /// Saves, or leaves that to the next save if another program has the file open. Someone who looks at a file must
    /// not stop the crawl by that.
    fn save_unless_held_open(&mut self) -> Result<()> {
        match self.save() {
            Ok(()) => self.is_held_open = false,
            Err(error) if error.is::<HeldOpen>() => {
                if !self.is_held_open {
                    tracing::warn!("{error}; the crawl goes on, and the file is written once that is possible");
                }
                self.is_held_open = true;
                self.is_saved = false;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Makes the output durable up to the cursor, and schedules the next save.
    fn save(&mut self) -> Result<()> {
        let started_at = Instant::now();
        let state = self.output.sync(&self.reader)?;
        let checkpoint = OutputCheckpoint { run: self.run, cursor: Some(self.cursor.clone()), state };
        self.checkpoints.save(&self.name, &checkpoint)?;

        let interval = MIN_SAVE_INTERVAL.max(started_at.elapsed() * WAIT_PER_SAVE_TIME);
        self.is_saved = true;
        self.next_save = Instant::now() + interval;
        self.output.complete_save()
    }
}
