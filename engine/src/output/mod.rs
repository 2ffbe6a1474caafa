//! Writes a run's records to files, stdout and databases.
//!
//! Each output is a cursor over the store's commits, so a restarted one neither loses a record nor repeats one. An
//! output either follows the run as it goes on (`live`), or gets the whole run once it has finished (`publish`).

mod columns;
mod csv;
mod database;
mod export;
mod file_output;
mod file_versions;
mod file_writer;
mod folder;
mod graphml;
mod json_lines;
mod live;
#[cfg(feature = "parquet")]
mod parquet;
mod publish;
mod record_reader;
mod rewritten_file;
mod stdout;
mod upload;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::{Config, OutputSpec};
use scrape_core::model::Record;
use tokio::runtime::Handle;
use tokio::sync::watch;

pub use self::database::DeclaredTable;
pub use self::export::{RowVisitor, Rows, export_database, export_file, write_rows};
pub use self::graphml::export_graphml;
pub use self::live::{Backup, LiveOutputs};
pub use self::publish::Publisher;
pub use self::stdout::is_closed_pipe;
use crate::store::{FinishReason, OutputCheckpoints, Run, Runs};

/// The size of the buffers through which output files are read and written.
const BUFFER_BYTES: usize = 64 * 1024;

/// A channel that changes after each commit, and closes when there will be no more commits.
/// It then holds the reason why the run finished, or `None` if the run was only stopped.
type CommitReceiver = watch::Receiver<Option<FinishReason>>;

/// Returns whether an output gets a record.
pub type RecordFilter = Box<dyn Fn(&Record) -> bool + Send>;

/// What the outputs of a crawl work with.
#[derive(Clone)]
pub struct OutputContext {
    /// The crawl's config, which lists the outputs.
    pub config: Arc<Config>,
    /// The tables that a database has even before they get any rows.
    pub declared_tables: Vec<DeclaredTable>,
    /// The runs that records are read from.
    pub runs: Arc<dyn Runs>,
    /// Returns whether a stored run could not work. Such a run replaces no rows.
    pub could_not_work: fn(&dyn Runs, &Run) -> Result<bool>,
    /// Returns the records of a finished run that an output with `only = "changed"` gets.
    pub changed_records: fn(&dyn Runs, &Run, &Config, &OutputSpec) -> Result<RecordFilter>,
    /// Where each output's progress is stored.
    pub checkpoints: Arc<dyn OutputCheckpoints>,
    /// The runtime that drives database connections.
    pub runtime: Handle,
}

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
