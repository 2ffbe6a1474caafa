//! The outputs that follow a run as it goes on.
//!
//! Each runs on its own thread, so a slow output never holds up the crawl. A file that holds an earlier run is left
//! alone until this run has fetched a page.

use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use scrape_core::config::OutputSpec;
use tokio::sync::watch;

use super::database::DatabaseOutput;
use super::file_versions::{FileBackup, HeldOpen};
use super::file_writer::FileWriter;
use super::{CommitReceiver, OutputContext, is_closed_pipe};
use crate::store::{FinishReason, Store};

/// The running outputs of one run.
pub struct LiveOutputs {
    threads: Vec<JoinHandle<Ended>>,
    /// The sending side of every thread's [`CommitReceiver`].
    commits: watch::Sender<Option<FinishReason>>,
}

/// How the outputs of a run have ended.
#[derive(Default)]
pub struct OutputResults {
    /// The error of a file that cannot be written, or of a closed pipe. Such an error has stopped the crawl.
    pub file_error: Option<anyhow::Error>,
    /// The errors of outputs that are only behind: databases that are down or locked, and files that another program
    /// has open.
    pub delivery_errors: Vec<anyhow::Error>,
    /// The backups of the files and the rows that the run has replaced.
    pub backups: Vec<Backup>,
}

/// What an output held before an unfinished run began to replace it.
pub enum Backup {
    /// A copy of a file.
    File(FileBackup),
    /// A database that has copies of the rows that were upserted.
    Rows(Box<DatabaseOutput>),
}

impl Backup {
    /// Puts back what the output held.
    pub fn restore(&mut self) -> Result<()> {
        match self {
            Self::File(backup) => backup.restore(),
            Self::Rows(output) => output.restore_replaced_rows(),
        }
    }

    /// Removes the backup.
    pub fn discard(&mut self) -> Result<()> {
        match self {
            Self::File(backup) => backup.discard()?,
            Self::Rows(output) => output.discard_replaced_rows(),
        }
        Ok(())
    }
}

impl LiveOutputs {
    /// Starts a thread for each output, which keeps that output up to date with `run`.
    ///
    /// A file is replaced only once the run has more than `pages_to_exceed` pages, or has finished with any page. A
    /// thread calls `on_failure` if it cannot write its file or stream. A database that fails is retried instead.
    pub fn start<S: Store>(
        context: &OutputContext,
        store: &Arc<S>,
        run: u32,
        pages_to_exceed: u64,
        on_failure: impl Fn() + Clone + Send + 'static,
    ) -> Result<Self> {
        let commits = watch::Sender::new(None);

        // No thread starts unless every output can be written.
        let mut writers = Vec::new();
        for spec in &context.config.outputs {
            if !spec.waits_for_whole_run() {
                writers.push(Writer::new(spec, context, run, store.is_leader())?);
            }
        }

        let mut threads = Vec::new();
        for writer in writers {
            let task = OutputTask {
                context: context.clone(),
                store: Arc::clone(store),
                run,
                pages_to_exceed,
                commits: commits.subscribe(),
            };
            threads.push(task.spawn(writer, on_failure.clone())?);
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
    pub fn finish(self, finish_reason: Option<FinishReason>) -> OutputResults {
        self.commits.send_replace(finish_reason);
        drop(self.commits);

        let mut results = OutputResults::default();
        for thread in self.threads {
            let ended = thread.join().unwrap_or_else(|_| Ended::from(Err(anyhow!("an output ended in a panic"))));
            results.backups.extend(ended.backup);

            let Err(error) = ended.result else { continue };
            if ended.is_only_behind {
                results.delivery_errors.push(error);
            } else if results.file_error.as_ref().is_none_or(is_closed_pipe) {
                // The first error is kept, except that a closed pipe must not hide a real failure.
                results.file_error = Some(error);
            }
        }
        results
    }
}

/// The writer of one output.
enum Writer {
    File(Box<FileWriter>),
    Database(Box<DatabaseOutput>),
}

impl Writer {
    /// Creates the writer for `spec`. The leader tries a file at once, so that a bad path fails early.
    fn new(spec: &OutputSpec, context: &OutputContext, run: u32, is_leader: bool) -> Result<Self> {
        if spec.target.is_database() {
            return Ok(Self::Database(Box::new(DatabaseOutput::new(spec, context))));
        }

        let mut writer = FileWriter::new(spec, context, run)?;
        if is_leader && writer.would_replace_file() {
            writer.check_writable()?;
        } else if is_leader {
            writer.open()?;
        }
        Ok(Self::File(Box::new(writer)))
    }
}

/// How one output's thread has ended.
struct Ended {
    result: Result<()>,
    /// Whether an error is one of the [`OutputResults::delivery_errors`], which do not stop the crawl.
    is_only_behind: bool,
    backup: Option<Backup>,
}

impl From<Result<()>> for Ended {
    fn from(result: Result<()>) -> Self {
        Self { result, is_only_behind: false, backup: None }
    }
}

/// Everything that the thread of one output needs, besides its writer.
struct OutputTask<S> {
    context: OutputContext,
    store: Arc<S>,
    run: u32,
    pages_to_exceed: u64,
    commits: CommitReceiver,
}

impl<S: Store> OutputTask<S> {
    /// Runs the task on a new thread, inside the caller's tracing span.
    fn spawn(self, writer: Writer, on_failure: impl Fn() + Send + 'static) -> Result<JoinHandle<Ended>> {
        let span = tracing::Span::current();
        std::thread::Builder::new()
            .name("output".to_owned())
            .spawn(move || span.in_scope(|| self.execute(writer, on_failure)))
            .context("cannot start a thread")
    }

    /// Keeps the output up to date until there are no more commits. Of a run's workers, only the leader writes.
    fn execute(mut self, writer: Writer, on_failure: impl Fn()) -> Ended {
        if !self.wait_for_leadership() {
            return Ok(()).into();
        }
        match writer {
            Writer::Database(mut output) => {
                let result = self.follow_with_database(&mut output);
                Ended { result, is_only_behind: true, backup: output.upserts().then_some(Backup::Rows(output)) }
            }
            Writer::File(mut writer) => {
                let result = self.follow_with_file(&mut writer);
                let is_only_behind = result.as_ref().is_err_and(|error| error.is::<HeldOpen>());
                if result.is_err() && !is_only_behind {
                    on_failure();
                }
                Ended { result, is_only_behind, backup: writer.backup().map(Backup::File) }
            }
        }
    }

    fn follow_with_database(&mut self, output: &mut DatabaseOutput) -> Result<()> {
        // The rows of a run that has failed were taken back, and are written again only once it works.
        if output.upserts() && self.pages_to_exceed > 0 && !self.wait_for_page()? {
            return Ok(());
        }
        output.follow(self.run, self.commits.clone())
    }

    fn follow_with_file(&mut self, writer: &mut FileWriter) -> Result<()> {
        if writer.would_replace_file() && !self.wait_for_page()? {
            return Ok(());
        }
        writer.follow(&mut self.commits)?;

        let is_finished = self.commits.borrow().is_some();
        if is_finished && self.pages_arrived()? > 0 { writer.remove_earlier_runs() } else { Ok(()) }
    }

    /// Blocks until this worker is the leader. Returns false if the commits end before it is.
    fn wait_for_leadership(&mut self) -> bool {
        while !self.store.is_leader() && self.wait_for_commit() {}
        self.store.is_leader()
    }

    /// Blocks until the run has shown that it works, by fetching a page. Returns false if the commits end before that.
    fn wait_for_page(&mut self) -> Result<bool> {
        while self.pages_arrived()? <= self.pages_to_exceed {
            if !self.wait_for_commit() {
                let is_finished = self.commits.borrow().is_some();
                let pages_to_exceed = if is_finished { 0 } else { self.pages_to_exceed };
                return Ok(self.pages_arrived()? > pages_to_exceed);
            }
        }
        Ok(true)
    }

    fn pages_arrived(&self) -> Result<u64> {
        Ok(self.context.runs.run(self.run)?.map_or(0, |run| run.stats.pages_arrived()))
    }

    /// Returns false if there will be no more commits.
    fn wait_for_commit(&mut self) -> bool {
        self.context.runtime.block_on(self.commits.changed()).is_ok()
    }
}
