//! One connection to the state's database.
//!
//! All connections are driven by a runtime of their own, which a busy crawl cannot starve. An error that joining the
//! run again may fix is reported as [`Disconnected`].

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use scrape_core::config::DatabaseUrl;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, SimpleQueryMessage, Statement};

use super::pooled::TypedStatement;
use crate::net::postgres::{self, explain};
use crate::store::Disconnected;

/// The version that `schema.sql` creates.
const SCHEMA_VERSION: i32 = 1;

/// How long to wait for any answer. A server that has frozen or been cut off sends no error.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// The settings under which every statement runs. The timeout ensures that a worker which freezes inside a transaction
/// loses its locks. The planner settings ensure that every table is reached by its key, however small it was when a
/// statement was planned.
const SETTINGS: [(&str, &str); 8] = [
    ("search_path", "scrape_engine"),
    ("idle_in_transaction_session_timeout", "8s"),
    ("jit", "off"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("plan_cache_mode", "force_generic_plan"),
];

/// Opens a transaction that has the settings for itself alone.
static BEGIN_WITH_SETTINGS: LazyLock<String> = LazyLock::new(|| {
    let mut sql = "BEGIN ISOLATION LEVEL READ COMMITTED".to_owned();
    for (name, value) in SETTINGS {
        sql += &format!("; SET LOCAL {name} = '{value}'");
    }
    sql
});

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

/// A connection that limits how long it waits.
pub struct Connection {
    client: Arc<Client>,
    /// The database's address as it is shown in messages.
    address: String,
    route: Route,
    is_in_transaction: AtomicBool,
}

type PreparedStatements = Mutex<HashMap<&'static str, Statement>>;

/// How a connection reaches the server.
enum Route {
    /// It has a server process to itself, which keeps the settings and prepares each statement once.
    Direct { prepared: PreparedStatements },
    /// It shares server processes with a pooler's other clients. A statement outside a transaction holds `turn`.
    Pooled { turn: Arc<tokio::sync::Mutex<()>> },
}

impl Connection {
    /// Connects, and finds out whether the connection is direct.
    pub async fn open(url: &DatabaseUrl) -> Result<Self> {
        let address = url.to_string();
        let client = match RUNTIME.spawn(connect(url.clone())).await? {
            Ok(client) => Arc::new(client),
            Err(error) => return Err(Disconnected(format!("cannot reach {address}: {error:#}")).into()),
        };
        let route = Route::Pooled { turn: Arc::default() };
        let mut connection = Self { client, address, route, is_in_transaction: AtomicBool::new(false) };
        if connection.configure_own_session().await? {
            connection.route = Route::Direct { prepared: Mutex::default() };
        }
        Ok(connection)
    }

    /// Applies the settings to the whole session if that belongs to this connection alone, and returns whether it does.
    async fn configure_own_session(&self) -> Result<bool> {
        let process_id = postgres::announced_process_id(&self.client).await?;
        let mut sql = "SELECT set_config('default_transaction_isolation', 'read committed', false)".to_owned();
        for (name, value) in SETTINGS {
            sql += &format!(", set_config('{name}', '{value}', false)");
        }
        sql += &format!(" WHERE pg_backend_pid() = {process_id}");

        let messages = self.await_response(self.client.simple_query(&sql)).await?;
        Ok(messages.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_))))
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
    async fn batch_execute(&self, sql: &str) -> Result<()> {
        self.await_response(self.client.batch_execute(sql)).await
    }

    /// Opens a transaction. No other thread may use the connection until that is committed, and after an error in it the
    /// connection must be dropped.
    pub async fn begin(&self) -> Result<()> {
        self.begin_with("").await
    }

    /// Opens a transaction, and runs `sql` in the same round trip.
    async fn begin_with(&self, sql: &str) -> Result<()> {
        let begin = match self.route {
            Route::Direct { .. } => "BEGIN",
            Route::Pooled { .. } => BEGIN_WITH_SETTINGS.as_str(),
        };
        self.is_in_transaction.store(true, Ordering::Release);
        self.batch_execute(&format!("{begin}; {sql}")).await
    }

    /// Commits the open transaction.
    pub async fn commit(&self) -> Result<()> {
        self.batch_execute("COMMIT").await?;
        self.is_in_transaction.store(false, Ordering::Release);
        Ok(())
    }

    /// Runs a statement and returns its rows.
    pub async fn query(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        match &self.route {
            Route::Direct { prepared } => {
                let statement = self.prepare_cached(prepared, sql).await?;
                self.await_response(self.client.query(&statement, parameters)).await
            }
            Route::Pooled { turn } => self.query_pooled(turn, TypedStatement::new(sql, parameters)?).await,
        }
    }

    async fn prepare_cached(&self, prepared: &PreparedStatements, sql: &'static str) -> Result<Statement> {
        let cached = prepared.lock().get(sql).cloned();
        if let Some(statement) = cached {
            return Ok(statement);
        }
        let statement = self.await_response(self.client.prepare(sql)).await?;
        prepared.lock().insert(sql, statement.clone());
        Ok(statement)
    }

    async fn query_pooled(&self, turn: &Arc<tokio::sync::Mutex<()>>, statement: TypedStatement) -> Result<Vec<Row>> {
        if self.is_in_transaction.load(Ordering::Acquire) {
            return self.await_response(statement.run(&self.client)).await;
        }
        // On the caller's thread, a busy crawl could hold the turn for so long that the lease is not renewed in time.
        let transaction = statement.run_alone(Arc::clone(&self.client), BEGIN_WITH_SETTINGS.as_str(), Arc::clone(turn));
        // Dropping the set ends the task, so that one which is never answered does not keep the connection open.
        let mut task = JoinSet::new();
        task.spawn_on(transaction, RUNTIME.handle());
        self.await_response(async { task.join_all().await.remove(0) }).await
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
        self.begin_with("SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine schema', 0))").await?;
        if !self.has_schema().await? {
            self.batch_execute(include_str!("schema.sql")).await?;
        }
        self.commit().await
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
