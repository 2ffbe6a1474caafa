//! Outputs. Each is a cursor over the committed records, on a thread of its own, so a slow one never holds up the crawl
//! and a restarted one neither loses a record nor repeats one.

mod json_lines;
mod stdout;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use json_lines::JsonLines;
pub use json_lines::create_for_export;
use stdout::Stdout;
pub use stdout::is_closed_pipe;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::config::{OutputSpec, Target};
use crate::model::Record;
use crate::store::{Cursor, Delivery, Store};

/// Between saves, a crash costs only the work of checking what was written since.
const SAVE_EVERY: Duration = Duration::from_secs(3);

/// Reads a run's records for one output. None at the end.
type Reader<'a> = &'a dyn Fn(u32, &Cursor) -> Result<Option<(Vec<Record>, Cursor)>>;

trait Output: Send {
    /// Gets ready to go on with `run`, and returns where from. `saved` is the last delivery that was stored.
    fn open(&mut self, run: u32, saved: Option<Delivery>, read: Reader) -> Result<Cursor>;

    /// False if something else has changed the output since it was opened, so that it must be opened again.
    fn is_intact(&self) -> bool;

    fn write(&mut self, records: &[Record]) -> Result<()>;

    /// Makes what has been written durable, and returns the mark to store beside the cursor.
    fn sync(&mut self) -> Result<Vec<u8>>;
}

pub fn lines(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(|record| [record.json.as_bytes(), b"\n"]).collect::<Vec<_>>().concat()
}

/// The running outputs.
pub struct Outputs(Vec<JoinHandle<Result<()>>>);

impl Outputs {
    /// Opens every output, and keeps each up to date until `news` is closed. `on_failure` is called if one cannot be.
    pub fn start<S: Store>(
        specs: &[OutputSpec],
        store: &Arc<S>,
        run: u32,
        runtime: &Handle,
        news: &watch::Receiver<()>,
        on_failure: impl Fn() + Clone + Send + 'static,
    ) -> Result<Self> {
        let open = |spec: &OutputSpec| {
            let output: Box<dyn Output> = match &spec.target {
                Target::Stdout => Box::new(Stdout),
                Target::JsonLines(path) => Box::new(JsonLines::new(path.clone(), spec.kind.clone())),
            };
            let (store, runtime) = (Arc::clone(store), runtime.clone());
            let mut courier = Courier {
                spec: spec.clone(),
                output,
                store,
                runtime,
                run,
                cursor: Cursor::default(),
                saved_at: Instant::now(),
            };
            courier.open().map(|()| courier)
        };
        let couriers: Vec<_> = specs.iter().map(open).collect::<Result<_>>()?;
        let spawn = |courier: Courier<S>| {
            let (news, on_failure) = (news.clone(), on_failure.clone());
            std::thread::Builder::new()
                .name("output".to_owned())
                .spawn(move || courier.follow(news).inspect_err(|_| on_failure()))
        };
        Ok(Self(couriers.into_iter().map(spawn).collect::<Result<_, _>>().context("cannot start a thread")?))
    }

    /// Waits until each has everything, or has failed.
    pub fn finish(self) -> Result<()> {
        let results = self
            .0
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("an output ended in a panic"))));
        // A closed pipe must not hide a real failure.
        results.filter_map(Result::err).min_by_key(is_closed_pipe).map_or(Ok(()), Err)
    }
}

/// Carries records from the store to one output.
struct Courier<S> {
    spec: OutputSpec,
    output: Box<dyn Output>,
    store: Arc<S>,
    runtime: Handle,
    run: u32,
    cursor: Cursor,
    saved_at: Instant,
}

fn read(
    store: &impl Store,
    runtime: &Handle,
    spec: &OutputSpec,
    run: u32,
    from: &Cursor,
) -> Result<Option<(Vec<Record>, Cursor)>> {
    let mut next = runtime.block_on(store.records(run, from))?;
    if let (Some((records, _)), Some(kind)) = (&mut next, &spec.kind) {
        records.retain(|record| record.kind == *kind);
    }
    Ok(next)
}

impl<S: Store> Courier<S> {
    fn open(&mut self) -> Result<()> {
        let saved = self.runtime.block_on(self.store.delivery(&self.spec.name))?;
        self.cursor =
            self.output.open(self.run, saved, &|run, from| read(&*self.store, &self.runtime, &self.spec, run, from))?;
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let delivery = Delivery { run: self.run, cursor: Some(self.cursor.clone()), mark: self.output.sync()? };
        self.saved_at = Instant::now();
        self.runtime.block_on(self.store.save_delivery(&self.spec.name, &delivery))
    }

    fn follow(mut self, mut news: watch::Receiver<()>) -> Result<()> {
        loop {
            self.catch_up()?;
            if self.runtime.block_on(news.changed()).is_err() {
                self.catch_up()?;
                return self.save();
            }
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        if !self.output.is_intact() {
            self.open()?;
        }
        while let Some((records, next)) = read(&*self.store, &self.runtime, &self.spec, self.run, &self.cursor)? {
            self.output.write(&records)?;
            self.cursor = next;
            if self.saved_at.elapsed() >= SAVE_EVERY {
                self.save()?;
            }
        }
        Ok(())
    }
}
