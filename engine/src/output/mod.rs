//! Outputs. Each is a cursor over what is committed, on a thread of its own, so a slow one never holds up the crawl and a
//! restarted one neither loses a record nor repeats one.

pub mod columns;
mod file_writer;
mod csv;
mod database;
mod export;
mod graphml;
mod json_lines;
mod parquet;
mod rewritten_file;
mod stdout;

use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use file_writer::Courier;
pub use export::{Rows, export_database, export_file};
pub use graphml::export_graphml;
use json_lines::JsonLines;
use rewritten_file::Rebuilt;
use stdout::Stdout;
pub use stdout::is_closed_pipe;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::store::{Cursor, FinishReason, OutputCheckpoint, Store};
use scrape_core::config::{Config, Format, OutputSpec, Target};
use scrape_core::disk;
use scrape_core::model::Record;

/// Reads a run's records for one output. None at the end.
type Reader<'a> = &'a dyn Fn(u32, &Cursor) -> Result<Option<(Vec<Record>, Cursor)>>;

/// A file or a stream, whose cursor the store keeps. A database keeps its own.
trait Output: Send {
    /// Gets ready to go on with `run`, and returns where from. `saved` is the last delivery that was stored.
    fn open(&mut self, run: u32, saved: Option<OutputCheckpoint>, read: Reader) -> Result<Cursor>;

    /// False if something else has changed the output since it was opened, so that it must be opened again.
    fn is_intact(&self) -> bool;

    fn write(&mut self, records: &[Record]) -> Result<()>;

    /// Makes what has been written durable, and returns the mark to store beside the cursor.
    fn sync(&mut self, read: Reader) -> Result<Vec<u8>>;

    /// The mark has been stored.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn lines(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(|record| [record.json.as_bytes(), b"\n"]).collect::<Vec<_>>().concat()
}

/// Only the lead worker writes. Returns false if the run has ended for this one without that being it.
fn comes_to_lead(store: &impl Store, runtime: &Handle, news: &mut watch::Receiver<Option<FinishReason>>) -> bool {
    while !store.is_leader() && runtime.block_on(news.changed()).is_ok() {}
    store.is_leader()
}

/// The running outputs.
pub struct Outputs {
    threads: Vec<(bool, JoinHandle<Result<()>>)>,
    /// Closed when there will be no more commits. It then holds how the run has ended, if it has.
    news: watch::Sender<Option<FinishReason>>,
}

/// What did not get everything.
#[derive(Default)]
pub struct OutputErrors {
    /// A file that cannot be written, or a closed pipe. It has stopped the crawl.
    pub broken: Option<anyhow::Error>,
    /// Databases that are down or locked.
    pub behind: Vec<anyhow::Error>,
}

impl Outputs {
    /// Opens every output, and keeps each up to date. `on_failure` is called if a file cannot be.
    pub fn start<S: Store>(
        config: &Config,
        store: &Arc<S>,
        run: u32,
        runtime: &Handle,
        on_failure: impl Fn() + Clone + Send + 'static,
    ) -> Result<Self> {
        type Work = Box<dyn FnOnce() -> Result<()> + Send>;
        let news = watch::Sender::new(None);
        let open = |spec: &OutputSpec| -> Result<(bool, Work)> {
            let (mut news, on_failure, mut spec) = (news.subscribe(), on_failure.clone(), spec.clone());
            let (store, runtime) = (Arc::clone(store), runtime.clone());
            // Each machine has its own copy of a file.
            if let (Target::File(path, _), true) = (&spec.target, S::IS_SHARED) {
                spec.name = format!("{}:{}", disk::machine_name(), std::path::absolute(path)?.display());
            }
            let output: Box<dyn Output> = match &spec.target {
                Target::Stdout => Box::new(Stdout),
                Target::File(path, Format::JsonLines) => Box::new(JsonLines::new(path.clone(), spec.kind.clone())),
                Target::File(path, format) => Box::new(Rebuilt::new(path.clone(), *format)),
                Target::Sqlite(_) | Target::Postgres(_) => {
                    let feed = database::Feed::new(spec, &config.name, store.runs(), runtime.clone());
                    let work = move || {
                        if comes_to_lead(&*store, &runtime, &mut news) { feed.follow(run, news) } else { Ok(()) }
                    };
                    return Ok((true, Box::new(work)));
                }
            };
            let mut courier = Courier::new(spec, output, Arc::clone(&store), runtime.clone(), run);
            let is_open = store.is_leader();
            if is_open {
                courier.open()?;
            }
            let work = move || match comes_to_lead(&*store, &runtime, &mut news) {
                true => if is_open { Ok(()) } else { courier.open() }
                    .and_then(|()| courier.follow(news))
                    .inspect_err(|_| on_failure()),
                false => Ok(()),
            };
            Ok((false, Box::new(work)))
        };
        let spawn =
            |(is_database, work)| Ok((is_database, std::thread::Builder::new().name("output".to_owned()).spawn(work)?));
        let opened: Vec<_> = config.outputs.iter().map(open).collect::<Result<_>>()?;
        Ok(Self {
            threads: opened.into_iter().map(spawn).collect::<Result<_>>().context("cannot start a thread")?,
            news,
        })
    }

    /// Says that there is a new commit. Each clone must be dropped before [`Self::finish`] can return.
    pub fn commit_notifier(&self) -> impl Fn() + Send + Sync + use<> {
        let news = self.news.clone();
        move || news.send_modify(|_| ())
    }

    /// Waits until each has everything, or has failed.
    pub fn finish(self, finish_reason: Option<FinishReason>) -> OutputErrors {
        self.news.send_replace(finish_reason);
        drop(self.news);
        let mut shortfall = OutputErrors::default();
        for (is_database, thread) in self.threads {
            match thread.join().unwrap_or_else(|_| Err(anyhow!("an output ended in a panic"))) {
                Err(error) if is_database => shortfall.behind.push(error),
                // A closed pipe must not hide a real failure.
                Err(error) if shortfall.broken.as_ref().is_none_or(is_closed_pipe) => shortfall.broken = Some(error),
                _ => {}
            }
        }
        shortfall
    }
}
