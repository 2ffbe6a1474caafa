//! Copies records from the store to one file or stream.
//!
//! A save always has three steps in this order: sync the output, store its checkpoint, and publish the output.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::config::OutputSpec;
use scrape_core::model::Record;
use tokio::runtime::Handle;

use super::CommitReceiver;
use crate::store::{Cursor, OutputCheckpoint, Part, Runs, Store};

/// The least time between saves. A crash between saves costs only the work of checking what was written since the last.
const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(3);
/// The next save waits this many times as long as the last one took, which limits the time spent on rewriting a file.
const WAIT_PER_SAVE_TIME: u32 = 30;
/// A delay that is long enough to mean "not until something else happens".
const LONG_DELAY: Duration = Duration::from_secs(3600);

/// A file or a stream. The store keeps its cursor, whereas a database keeps its own.
pub trait FileOutput: Send {
    /// Prepares the output to continue with `run`, and returns the cursor to continue from.
    /// `checkpoint` is the last one that was stored for this output, and may belong to another run.
    fn open(&mut self, run: u32, checkpoint: Option<OutputCheckpoint>, reader: &RecordReader) -> Result<Cursor>;

    /// Returns false if something else has changed the output since it was opened, so that it must be opened again.
    fn is_intact(&self) -> bool {
        true
    }

    /// Adds records to the output. They need not be durable before the next [`Self::sync`].
    fn write(&mut self, records: &[Record]) -> Result<()>;

    /// Makes what has been written durable, and returns the state to store in the checkpoint.
    fn sync(&mut self, reader: &RecordReader) -> Result<Vec<u8>>;

    /// Completes a save, once the state from [`Self::sync`] has been stored.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Returns the cursor of a checkpoint, if the checkpoint has one and belongs to `run`.
pub fn resume_cursor(checkpoint: Option<OutputCheckpoint>, run: u32) -> Option<Cursor> {
    match checkpoint {
        Some(checkpoint) if checkpoint.run == run => checkpoint.cursor,
        _ => None,
    }
}

/// Reads the records that one output wants from the store.
pub struct RecordReader {
    runs: Arc<dyn Runs>,
    /// The only kind that the output wants, or `None` if it wants every kind.
    kind: Option<String>,
}

/// The wanted records of some consecutive commits.
pub struct RecordBatch {
    /// The records, in the order in which they were committed. There may be none.
    pub records: Vec<Record>,
    /// The cursor after these commits.
    pub next: Cursor,
}

impl RecordReader {
    /// Returns the batch of `run` that follows the cursor, or `None` at the end of the run's commits.
    pub fn read(&self, run: u32, from: &Cursor) -> Result<Option<RecordBatch>> {
        let Some(mut chunk) = self.runs.read(run, from, &[Part::Records])? else { return Ok(None) };
        if let Some(kind) = &self.kind {
            chunk.records.retain(|record| record.kind == *kind);
        }
        Ok(Some(RecordBatch { records: chunk.records, next: chunk.next }))
    }
}

/// Keeps one file or stream up to date with a run.
pub struct FileWriter<S> {
    /// The name under which the store keeps the output's checkpoint.
    name: String,
    output: Box<dyn FileOutput>,
    reader: RecordReader,
    store: Arc<S>,
    runtime: Handle,
    run: u32,
    /// The position up to which records have been passed to the output.
    cursor: Cursor,
    is_open: bool,
    /// Whether the stored checkpoint covers every record that has been written.
    is_saved: bool,
    /// The earliest time for the next save.
    next_save: Instant,
}

impl<S: Store> FileWriter<S> {
    /// Creates a writer, without touching the output.
    pub fn new(spec: OutputSpec, output: Box<dyn FileOutput>, store: Arc<S>, runtime: Handle, run: u32) -> Self {
        Self {
            name: spec.name,
            output,
            reader: RecordReader { runs: store.runs(), kind: spec.kind },
            store,
            runtime,
            run,
            cursor: Cursor::default(),
            is_open: false,
            is_saved: false,
            next_save: Instant::now(),
        }
    }

    /// Opens the output at its stored checkpoint, and saves a new checkpoint.
    pub fn open(&mut self) -> Result<()> {
        let checkpoint = self.runtime.block_on(self.store.output_checkpoint(&self.name))?;
        self.cursor = self.output.open(self.run, checkpoint, &self.reader)?;
        self.is_open = true;
        self.save()
    }

    /// Opens the output if it is not open, and then writes each commit's records until `commits` is closed.
    pub fn follow(mut self, mut commits: CommitReceiver) -> Result<()> {
        if !self.is_open {
            self.open()?;
        }

        loop {
            self.catch_up()?;

            let deadline = if self.is_saved { Instant::now() + LONG_DELAY } else { self.next_save };
            let next_commit = async { tokio::time::timeout_at(deadline.into(), commits.changed()).await };
            if let Ok(Err(_closed)) = self.runtime.block_on(next_commit) {
                break;
            }
        }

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
            self.save()?;
        }
        Ok(())
    }

    /// Makes the output durable up to the cursor, and schedules the next save.
    fn save(&mut self) -> Result<()> {
        let started_at = Instant::now();
        let state = self.output.sync(&self.reader)?;
        let checkpoint = OutputCheckpoint { run: self.run, cursor: Some(self.cursor.clone()), state };
        self.runtime.block_on(self.store.save_output_checkpoint(&self.name, &checkpoint))?;

        let interval = MIN_SAVE_INTERVAL.max(started_at.elapsed() * WAIT_PER_SAVE_TIME);
        self.is_saved = true;
        self.next_save = Instant::now() + interval;
        self.output.publish()
    }
}
