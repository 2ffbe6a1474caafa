//! The connection to one database, which is made when it is first needed and again after an error.

use std::sync::Arc;

use anyhow::{Result, bail};
use scrape_core::config::{OutputSpec, Target};
use tokio::runtime::Handle;

use super::declared::DeclaredTable;
use super::sqlite;
use super::transaction::Session;
use crate::store::{Run, Runs};

/// Copies runs from the store to one database.
pub struct DatabaseWriter {
    /// The output that names the database.
    pub spec: OutputSpec,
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
        Self { spec, crawl_name: crawl_name.to_owned(), runs, runtime, session: None, declared_tables: Vec::new() }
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
        // An error drops the session, which rolls its transaction back.
        let mut session = self.take_session()?;
        session.catch_up(&*self.runs, run, &self.crawl_name, &self.spec)?;
        self.session = Some(session);
        Ok(())
    }

    /// Returns whether the database has been given any of the run that has this [id](Run::id).
    pub fn has_run(&mut self, run_id: &str) -> Result<bool> {
        let mut session = self.take_session()?;
        let has_run = session.has_run(run_id)?;
        self.session = Some(session);
        Ok(has_run)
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
