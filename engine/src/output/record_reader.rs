//! Reads the records that one output wants from the store.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::OutputSpec;
use scrape_core::model::Record;

use super::{OutputContext, RecordFilter};
use crate::store::{Cursor, Part, Run, Runs};

/// Reads stored records, of one kind or of all.
pub struct RecordReader {
    runs: Arc<dyn Runs>,
    /// The only kind that the output wants, or `None` if it wants every kind.
    kind: Option<String>,
    /// What else a record must pass.
    filter: Option<RecordFilter>,
}

/// The wanted records of some consecutive commits.
pub struct RecordBatch {
    /// The records, in the order in which they were committed. There may be none.
    pub records: Vec<Record>,
    /// The cursor after these commits.
    pub next: Cursor,
}

impl RecordReader {
    /// Creates a reader of the records of `kind`, or with `None` of every kind.
    pub fn new(runs: Arc<dyn Runs>, kind: Option<String>) -> Self {
        Self { runs, kind, filter: None }
    }

    /// Creates the reader of an output that gets a whole run, which has finished.
    pub fn for_whole_run(spec: &OutputSpec, context: &OutputContext, run: &Run) -> Result<Self> {
        let mut reader = Self::new(Arc::clone(&context.runs), spec.kind.clone());
        if spec.only_changed {
            reader.filter = Some((context.changed_records)(&*context.runs, run, &context.config, spec)?);
        }
        Ok(reader)
    }

    /// Returns the batch of `run` that follows the cursor, or `None` at the end of the run's commits.
    pub fn read(&self, run: u32, from: &Cursor) -> Result<Option<RecordBatch>> {
        let Some(mut chunk) = self.runs.read(run, from, &[Part::Records])? else { return Ok(None) };
        chunk.records.retain(|record| self.wants(record));
        Ok(Some(RecordBatch { records: chunk.records, next: chunk.next }))
    }

    /// Calls `visit` with each wanted record of a run, in order.
    pub fn each(&self, run: u32, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        self.runs.each_record(run, |record| if self.wants(&record) { visit(&record) } else { Ok(()) })
    }

    fn wants(&self, record: &Record) -> bool {
        let has_kind = self.kind.as_ref().is_none_or(|kind| *kind == record.kind);
        has_kind && self.filter.as_ref().is_none_or(|passes| passes(record))
    }
}
