//! Writes a run's records to files, stdout and databases.
//!
//! Each output is a cursor over the store's commits and runs on its own thread. A slow output therefore never holds up
//! the crawl, and a restarted one neither loses a record nor repeats one.

mod columns;
mod csv;
mod database;
mod export;
mod file_writer;
mod graphml;
mod json_lines;
#[cfg(feature = "parquet")]
mod parquet;
mod rewritten_file;
mod stdout;

use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use scrape_core::config::{Config, Format, OutputSpec, Target};
use scrape_core::disk;
use scrape_core::model::Record;
use tokio::runtime::Handle;
use tokio::sync::watch;

use self::database::DatabaseWriter;
pub use self::database::DeclaredTable;
pub use self::export::{Rows, export_database, export_file};
use self::file_writer::{FileOutput, FileWriter};
pub use self::graphml::export_graphml;
use self::json_lines::JsonLines;
use self::rewritten_file::RewrittenFile;
use self::stdout::Stdout;
pub use self::stdout::is_closed_pipe;
use crate::store::{FinishReason, Store};

/// The size of the buffers through which output files are read and written.
const BUFFER_BYTES: usize = 64 * 1024;

/// A channel that changes after each commit, and closes when there will be no more commits.
/// It then holds the reason why the run finished, or `None` if the run was only stopped.
type CommitReceiver = watch::Receiver<Option<FinishReason>>;

/// Formats records as JSON Lines.
pub fn to_json_lines(records: &[Record]) -> Vec<u8> {
    let length = records.iter().map(|record| record.json.len() + 1).sum();
    let mut bytes = Vec::with_capacity(length);
    for record in records {
        bytes.extend_from_slice(record.json.as_bytes());
        bytes.push(b'\n');
    }
    bytes
}

/// The running outputs of one run.
pub struct Outputs {
    threads: Vec<OutputThread>,
    /// The sending side of every thread's [`CommitReceiver`].
    commits: watch::Sender<Option<FinishReason>>,
}

/// The errors of the outputs that did not receive every record.
#[derive(Default)]
pub struct OutputErrors {
    /// The error of a file that cannot be written, or of a closed pipe. Such an error has stopped the crawl.
    pub file_error: Option<anyhow::Error>,
    /// The errors of databases that are down or locked.
    pub database_errors: Vec<anyhow::Error>,
}

impl Outputs {
    /// Opens every output, and starts a thread that keeps it up to date.
    ///
    /// A thread calls `on_failure` if it cannot write its file or stream. A database that fails is retried instead.
    pub fn start<S: Store>(
        config: &Config,
        declared_tables: &[DeclaredTable],
        store: &Arc<S>,
        run: u32,
        runtime: &Handle,
        on_failure: impl Fn() + Clone + Send + 'static,
    ) -> Result<Self> {
        let commits = watch::Sender::new(None);

        // No thread starts unless every output has opened.
        let mut writers = Vec::new();
        for spec in &config.outputs {
            let mut writer = Writer::open(spec.clone(), &config.name, store, run, runtime)?;
            if let Writer::Database(database) = &mut writer {
                database.declare(declared_tables);
            }
            writers.push(writer);
        }

        let mut threads = Vec::new();
        for writer in writers {
            let task = OutputTask {
                writer,
                store: Arc::clone(store),
                run,
                runtime: runtime.clone(),
                commits: commits.subscribe(),
            };
            threads.push(task.spawn(on_failure.clone())?);
        }
        Ok(Self { threads, commits })
    }

    /// Returns a function that notifies the outputs of a new commit.
    ///
    /// Every such function must be dropped before [`Self::finish`] can return.
    pub fn commit_notifier(&self) -> impl Fn() + Send + Sync + use<> {
        let commits = self.commits.clone();
        move || commits.send_modify(|_| ())
    }

    /// Waits until each output has received every record or has failed.
    pub fn finish(self, finish_reason: Option<FinishReason>) -> OutputErrors {
        self.commits.send_replace(finish_reason);
        drop(self.commits);

        let mut errors = OutputErrors::default();
        for thread in self.threads {
            let result = thread.handle.join().unwrap_or_else(|_| Err(anyhow!("an output ended in a panic")));
            let Err(error) = result else { continue };
            if thread.is_database {
                errors.database_errors.push(error);
            } else if errors.file_error.as_ref().is_none_or(is_closed_pipe) {
                // The first error is kept, except that a closed pipe must not hide a real failure.
                errors.file_error = Some(error);
            }
        }
        errors
    }
}

/// The writer of one output.
enum Writer<S> {
    File(Box<FileWriter<S>>),
    Database(Box<DatabaseWriter>),
}

impl<S: Store> Writer<S> {
    /// Creates the writer for `spec`. The leader opens a file at once, so that a bad path fails early.
    fn open(mut spec: OutputSpec, crawl_name: &str, store: &Arc<S>, run: u32, runtime: &Handle) -> Result<Self> {
        // Each machine has its own copy of a file, and so needs its own checkpoint.
        if S::IS_SHARED
            && let Target::File(path, _) = &spec.target
        {
            spec.name = format!("{}:{}", disk::machine_name(), std::path::absolute(path)?.display());
        }

        let output: Box<dyn FileOutput> = match &spec.target {
            Target::Stdout => Box::new(Stdout),
            Target::File(path, Format::JsonLines) => Box::new(JsonLines::new(path.clone(), spec.kind.clone())),
            Target::File(path, format) => Box::new(RewrittenFile::new(path.clone(), *format)),
            Target::Sqlite(_) | Target::Postgres(_) => {
                let writer = DatabaseWriter::new(spec, crawl_name, store.runs(), runtime.clone());
                return Ok(Self::Database(Box::new(writer)));
            }
        };

        let mut writer = FileWriter::new(spec, output, Arc::clone(store), runtime.clone(), run);
        if store.is_leader() {
            writer.open()?;
        }
        Ok(Self::File(Box::new(writer)))
    }
}

/// A thread that runs an [`OutputTask`].
struct OutputThread {
    is_database: bool,
    handle: JoinHandle<Result<()>>,
}

/// Everything that the thread of one output needs.
struct OutputTask<S> {
    writer: Writer<S>,
    store: Arc<S>,
    run: u32,
    runtime: Handle,
    commits: CommitReceiver,
}

impl<S: Store> OutputTask<S> {
    /// Runs the task on a new thread, inside the caller's tracing span.
    fn spawn(self, on_failure: impl Fn() + Send + 'static) -> Result<OutputThread> {
        let is_database = matches!(self.writer, Writer::Database(_));
        let span = tracing::Span::current();
        let handle = std::thread::Builder::new()
            .name("output".to_owned())
            .spawn(move || span.in_scope(|| self.execute(on_failure)))
            .context("cannot start a thread")?;
        Ok(OutputThread { is_database, handle })
    }

    /// Keeps the output up to date until there are no more commits. Of a run's workers, only the leader writes.
    fn execute(mut self, on_failure: impl Fn()) -> Result<()> {
        if !self.wait_for_leadership() {
            return Ok(());
        }
        match self.writer {
            Writer::Database(writer) => writer.follow(self.run, self.commits),
            Writer::File(writer) => writer.follow(self.commits).inspect_err(|_| on_failure()),
        }
    }

    /// Blocks until this worker is the leader. Returns false if the commits end before it is.
    fn wait_for_leadership(&mut self) -> bool {
        while !self.store.is_leader() {
            if self.runtime.block_on(self.commits.changed()).is_err() {
                break;
            }
        }
        self.store.is_leader()
    }
}
