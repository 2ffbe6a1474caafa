//! The connection to one database, which is made when it is first needed and again after an error.

use std::sync::Arc;

use anyhow::{Result, bail};
use scrape_core::config::{OutputSpec, Target};
use tokio::runtime::Handle;

use super::declared::DeclaredTable;
use super::sqlite;
use super::transaction::{Delivery, Session};
use crate::store::{Run, Runs};

/// Copies runs from the store to one database.
pub struct DatabaseWriter {
    /// The output that names the database.
    pub spec: OutputSpec,
    /// The number of the run whose replaced rows are kept until it has finished, if there is one.
    pub run_with_backup: Option<u32>,
    crawl_name: String,
    runs: Arc<dyn Runs>,
    runtime: Handle,
    /// The open connection. It is `None` before the first delivery and after an error.
    session: Option<Session>,
    declared_tables: Vec<DeclaredTable>,
}

impl DatabaseWriter {
    /// Creates a writer, which does not connect before its first delivery.
    pub fn new(spec: OutputSpec, crawl_name: &str, runs: Arc<dyn Runs>, runtime: Handle) -> Self {
        Self {
            spec,
            run_with_backup: None,
            crawl_name: crawl_name.to_owned(),
            runs,
            runtime,
            session: None,
            declared_tables: Vec::new(),
        }
    }

    /// Has the writer create these tables even if they get no rows, unless its output takes only another kind.
    pub fn declare(&mut self, tables: &[DeclaredTable]) {
        self.declared_tables = tables.to_vec();
        if let Some(kind) = &self.spec.kind {
            self.declared_tables.retain(|table| table.kind == kind);
        }
    }

    /// Writes whatever the database lacks of a run.
    pub fn deliver(&mut self, run: &Run) -> Result<()> {
        let runs = Arc::clone(&self.runs);
        let spec = self.spec.clone();
        let crawl_name = self.crawl_name.clone();
        let keeps_replaced_rows = self.run_with_backup == Some(run.number);
        let delivery = Delivery { runs: &*runs, run, crawl_name: &crawl_name, spec: &spec, keeps_replaced_rows };
        self.with_session(|session| session.catch_up(delivery))
    }

    /// Returns whether the database has been given any of the run that has this [id](Run::id).
    pub fn has_run(&mut self, run_id: &str) -> Result<bool> {
        self.with_session(|session| session.has_run(run_id))
    }

    /// Calls `work` with the connection. An error drops the connection, which rolls its transaction back.
    pub(super) fn with_session<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let mut session = self.take_session()?;
        let value = work(&mut session)?;
        self.session = Some(session);
        Ok(value)
    }

    fn take_session(&mut self) -> Result<Session> {
        if let Some(session) = self.session.take() {
            return Ok(session);
        }
        let database = match &self.spec.target {
            #[cfg(feature = "postgres")]
            Target::Postgres(url) => super::postgres::connect(url, &self.runtime)?,
            Target::Sqlite(path) => sqlite::open(path)?,
            other => bail!("{other} is no database"),
        };
        Ok(Session::new(database, self.declared_tables.clone()))
    }
}
