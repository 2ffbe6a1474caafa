//! One connection to the state's database. All of them live on a runtime of their own, which a busy crawl cannot starve.

use std::collections::HashMap;

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use crate::net::postgres::{self, explain};
use crate::store::Disconnected;
use scrape_core::config::DatabaseUrl;

const VERSION: i32 = 1;
/// A server that has frozen or been cut off says nothing at all.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A worker that freezes inside a transaction must not keep its locks. Every table is reached by its key, however small
/// it was when a statement was planned.
const SETTINGS: &str = "SET search_path = scrape_engine; SET idle_in_transaction_session_timeout = '8s'; \
    SET default_transaction_isolation = 'read committed'; SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off; \
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
        .expect("a thread can be started")
});

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Link {
    client: Client,
    address: String,
    statements: Mutex<HashMap<&'static str, Statement>>,
}

impl Link {
    pub async fn open(address: &DatabaseUrl) -> Result<Self> {
        let (own, name) = (address.clone(), address.to_string());
        let connected =
            RUNTIME.spawn(async move { tokio::time::timeout(TIMEOUT, postgres::connect(&own)).await }).await?;
        let client = connected
            .context("it does not answer")
            .flatten()
            .map_err(|error| Disconnected(format!("cannot reach {name}: {error:#}")))?;
        let link = Self { client, address: name, statements: Mutex::default() };
        link.script(SETTINGS).await.map(|()| link)
    }

    async fn wait<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        /// A connection, a transaction's state, a conflict between transactions, resources, and an operator's doing.
        const MAY_PASS: [&str; 5] = ["08", "25", "40", "53", "57"];
        let result = tokio::time::timeout(TIMEOUT, work)
            .await
            .map_err(|_| Disconnected(format!("{} does not answer", self.address)))?;
        result.map_err(|error| {
            let message = format!("{}: {}", self.address, explain(&error));
            if error.code().is_none_or(|code| MAY_PASS.contains(&&code.code()[..2])) {
                Disconnected(message).into()
            } else {
                anyhow!(message)
            }
        })
    }

    pub async fn script(&self, sql: &str) -> Result<()> {
        self.wait(self.client.batch_execute(sql)).await
    }

    pub async fn rows(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let statements = || self.statements.lock().unwrap_or_else(PoisonError::into_inner);
        let known = statements().get(sql).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => self
                .wait(self.client.prepare(sql))
                .await
                .inspect(|statement| _ = statements().insert(sql, statement.clone()))?,
        };
        self.wait(self.client.query(&statement, parameters)).await
    }

    pub async fn row(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Option<Row>> {
        Ok(self.rows(sql, parameters).await?.into_iter().next())
    }

    pub async fn one(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Row> {
        self.row(sql, parameters).await?.with_context(|| format!("the run has gone from {}", self.address))
    }

    pub async fn run(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<()> {
        self.rows(sql, parameters).await.map(drop)
    }

    /// Fails if the schema is of another version.
    pub async fn has_schema(&self) -> Result<bool> {
        if !self
            .one(
                "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'scrape_engine' AND tablename = 'version')",
                &[],
            )
            .await?
            .get::<_, bool>(0)
        {
            return Ok(false);
        }
        match self.one("SELECT number FROM version", &[]).await?.get(0) {
            VERSION => Ok(true),
            other => bail!(
                "{} holds state of format {other}, and this engine reads format {VERSION}; use a newer engine",
                self.address
            ),
        }
    }

    /// Workers that start together take turns.
    pub async fn make_schema(&self) -> Result<()> {
        self.script("BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine schema', 0))").await?;
        if !self.has_schema().await? {
            self.script(include_str!("schema.sql")).await?;
        }
        self.script("COMMIT").await
    }
}
