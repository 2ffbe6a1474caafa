//! One connection to the state's database.
//!
//! All connections are driven by a runtime of their own, which a busy crawl cannot starve. An error that joining the
//! run again may fix is reported as [`Disconnected`].

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use scrape_core::config::DatabaseUrl;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use crate::net::postgres::{self, explain};
use crate::store::Disconnected;

/// The version that `schema.sql` creates.
const SCHEMA_VERSION: i32 = 1;

/// How long to wait for any answer. A server that has frozen or been cut off sends no error.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// The settings of every session. The timeout ensures that a worker which freezes inside a transaction loses its locks.
/// The planner settings ensure that every table is reached by its key, however small it was when a statement was
/// planned.
const SESSION_SETTINGS: &str = "
    SET search_path = scrape_engine;
    SET idle_in_transaction_session_timeout = '8s';
    SET default_transaction_isolation = 'read committed';
    SET jit = off;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan";

/// The SQLSTATE classes of errors that may not recur.
const TRANSIENT_ERROR_CLASSES: [&str; 5] = [
    "08", // Connection exception
    "25", // Invalid transaction state
    "40", // Transaction rollback, after a conflict with another
    "53", // Insufficient resources
    "57", // Operator intervention
];

/// The runtime that drives every connection and renews the leases.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
        .expect("a thread can be started")
});

/// The values of a statement's placeholders.
pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Reads a `bigint` column as the unsigned number that it stores. PostgreSQL has no unsigned types.
pub fn get_u64(row: &Row, column: &str) -> u64 {
    row.get::<_, i64>(column) as u64
}

/// A connection that prepares each statement once, and limits how long it waits.
pub struct Connection {
    client: Client,
    /// The database's address as it is shown in messages.
    address: String,
    prepared: Mutex<HashMap<&'static str, Statement>>,
}

impl Connection {
    /// Connects, and applies the session's settings.
    pub async fn open(url: &DatabaseUrl) -> Result<Self> {
        let address = url.to_string();
        let client = match RUNTIME.spawn(connect(url.clone())).await? {
            Ok(client) => client,
            Err(error) => return Err(Disconnected(format!("cannot reach {address}: {error:#}")).into()),
        };
        let connection = Self { client, address, prepared: Mutex::default() };
        connection.batch_execute(SESSION_SETTINGS).await?;
        Ok(connection)
    }

    /// Waits for the answer to a request, and classifies any error.
    async fn await_response<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let error = match tokio::time::timeout(RESPONSE_TIMEOUT, request).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => error,
            Err(_elapsed) => return Err(Disconnected(format!("{} does not answer", self.address)).into()),
        };
        let message = format!("{}: {}", self.address, explain(&error));
        if is_transient(&error) { Err(Disconnected(message).into()) } else { Err(anyhow!(message)) }
    }

    /// Runs one or more statements that have no parameters, without preparing them.
    pub async fn batch_execute(&self, sql: &str) -> Result<()> {
        self.await_response(self.client.batch_execute(sql)).await
    }

    async fn prepare_cached(&self, sql: &'static str) -> Result<Statement> {
        let cached = self.prepared.lock().get(sql).cloned();
        if let Some(statement) = cached {
            return Ok(statement);
        }
        let statement = self.await_response(self.client.prepare(sql)).await?;
        self.prepared.lock().insert(sql, statement.clone());
        Ok(statement)
    }

    /// Runs a statement and returns its rows.
    pub async fn query(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let statement = self.prepare_cached(sql).await?;
        self.await_response(self.client.query(&statement, parameters)).await
    }

    /// Runs a statement and returns its first row, if it has one.
    pub async fn query_opt(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Option<Row>> {
        let rows = self.query(sql, parameters).await?;
        Ok(rows.into_iter().next())
    }

    /// Runs a statement that returns a row for as long as the run exists.
    pub async fn query_one(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Row> {
        let row = self.query_opt(sql, parameters).await?;
        row.with_context(|| format!("the run has gone from {}", self.address))
    }

    /// Runs a statement and discards its rows.
    pub async fn execute(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<()> {
        self.query(sql, parameters).await?;
        Ok(())
    }

    /// Returns whether the database has the engine's schema. It fails if the schema is of another version.
    pub async fn has_schema(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'scrape_engine' AND tablename = 'version')";
        let exists: bool = self.query_one(sql, &[]).await?.get(0);
        if !exists {
            return Ok(false);
        }

        let version: i32 = self.query_one("SELECT number FROM version", &[]).await?.get("number");
        if version != SCHEMA_VERSION {
            bail!(
                "{} holds state of format {version}, and this engine reads format {SCHEMA_VERSION}; use a newer engine",
                self.address
            );
        }
        Ok(true)
    }

    /// Creates the schema if it is missing. A lock makes workers that start together take turns.
    pub async fn ensure_schema(&self) -> Result<()> {
        self.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine schema', 0))").await?;
        if !self.has_schema().await? {
            self.batch_execute(include_str!("schema.sql")).await?;
        }
        self.batch_execute("COMMIT").await
    }
}

/// Connects within the timeout. The connection is driven by the runtime on which this function runs.
async fn connect(url: DatabaseUrl) -> Result<Client> {
    tokio::time::timeout(RESPONSE_TIMEOUT, postgres::connect(&url)).await.context("it does not answer")?
}

fn is_transient(error: &tokio_postgres::Error) -> bool {
    // An error without a code did not come from the server, so the connection itself has failed.
    let Some(state) = error.code() else { return true };
    let class = &state.code()[..2];
    TRANSIENT_ERROR_CLASSES.contains(&class)
}
