//! Carries records from the store to one file or stream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::Output;
use crate::store::{Cursor, FinishReason, OutputCheckpoint, Part, Runs, Store};
use scrape_core::config::OutputSpec;
use scrape_core::model::Record;

/// Between saves, a crash costs only the work of checking what was written since.
const SAVE_EVERY: Duration = Duration::from_secs(3);
/// A file that is built afresh for each save is given no more than this share of the time.
const TIME_FOR_EACH_SAVE: u32 = 30;

pub struct Courier<S> {
    spec: OutputSpec,
    output: Box<dyn Output>,
    store: Arc<S>,
    runs: Arc<dyn Runs>,
    runtime: Handle,
    run: u32,
    cursor: Cursor,
    is_saved: bool,
    next_save: Instant,
}

fn read(runs: &dyn Runs, spec: &OutputSpec, run: u32, from: &Cursor) -> Result<Option<(Vec<Record>, Cursor)>> {
    let Some(mut chunk) = runs.read(run, from, &[Part::Records])? else { return Ok(None) };
    chunk.records.retain(|record| spec.kind.as_ref().is_none_or(|kind| record.kind == *kind));
    Ok(Some((chunk.records, chunk.next)))
}

impl<S: Store> Courier<S> {
    pub fn new(spec: OutputSpec, output: Box<dyn Output>, store: Arc<S>, runtime: Handle, run: u32) -> Self {
        let (runs, cursor, next_save) = (store.runs(), Cursor::default(), Instant::now());
        Self { spec, output, store, runs, runtime, run, cursor, is_saved: false, next_save }
    }

    pub fn open(&mut self) -> Result<()> {
        let saved = self.runtime.block_on(self.store.output_checkpoint(&self.spec.name))?;
        self.cursor = self.output.open(self.run, saved, &|run, from| read(&*self.runs, &self.spec, run, from))?;
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let start = Instant::now();
        let mark = self.output.sync(&|run, from| read(&*self.runs, &self.spec, run, from))?;
        let output_checkpoint = OutputCheckpoint { run: self.run, cursor: Some(self.cursor.clone()), state: mark };
        self.runtime.block_on(self.store.save_output_checkpoint(&self.spec.name, &output_checkpoint))?;
        (self.is_saved, self.next_save) = (true, Instant::now() + SAVE_EVERY.max(start.elapsed() * TIME_FOR_EACH_SAVE));
        self.output.publish()
    }

    pub fn follow(mut self, mut news: watch::Receiver<Option<FinishReason>>) -> Result<()> {
        loop {
            self.catch_up()?;
            let wake = if self.is_saved { Instant::now() + Duration::from_secs(3600) } else { self.next_save };
            if let Ok(Err(_closed)) =
                self.runtime.block_on(async { tokio::time::timeout_at(wake.into(), news.changed()).await })
            {
                self.next_save += Duration::from_secs(3600);
                return self.catch_up().and_then(|()| self.save());
            }
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        if !self.output.is_intact() {
            self.open()?;
        }
        while let Some((records, next)) = read(&*self.runs, &self.spec, self.run, &self.cursor)? {
            self.output.write(&records)?;
            (self.cursor, self.is_saved) = (next, self.is_saved && records.is_empty());
        }
        if !self.is_saved && Instant::now() >= self.next_save { self.save() } else { Ok(()) }
    }
}
