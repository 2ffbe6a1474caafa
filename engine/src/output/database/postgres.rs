//! The PostgreSQL output, which inserts rows with `COPY`.
//!
//! Of the outputs, only this file uses the `tokio_postgres` crate, and [`connect`] is its only entry point.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures_util::SinkExt;
use scrape_core::config::DatabaseUrl;
use scrape_core::model::fields::Type;
use tokio::runtime::Handle;
use tokio_postgres::types::{self, Format, IsNull, ToSql};
use tokio_postgres::{Client, Row};

use super::sql::{Database, Value, quoted, quoted_list};
use crate::net::postgres::{self, explain};

/// The limit on each exchange with the server. A server that has frozen sends nothing, not even an error.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
/// The advisory lock that every writer takes for its transaction. It spells "scrp" in ASCII.
const WRITER_LOCK_ID: i64 = 0x7363_7270;

/// Connects to the database. `runtime` drives the connection, and the calling thread must not belong to it.
pub fn connect(url: &DatabaseUrl, runtime: &Handle) -> Result<Box<dyn Database>> {
    let client = block_on_with_timeout(runtime, postgres::connect(url))??;
    let mut database = Postgres { client, runtime: runtime.clone() };
    database.execute("SET lock_timeout = '5s'")?;
    Ok(Box::new(database))
}

fn block_on_with_timeout<T>(runtime: &Handle, future: impl Future<Output = T>) -> Result<T> {
    // The timer must be created inside the runtime.
    let result = runtime.block_on(async { tokio::time::timeout(RESPONSE_TIMEOUT, future).await });
    result.context("it does not answer")
}

struct Postgres {
    client: Client,
    runtime: Handle,
}

impl Postgres {
    /// Blocks until a request to the server has completed, failed or timed out.
    fn wait<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let response = block_on_with_timeout(&self.runtime, request)?;
        response.map_err(|error| anyhow!(explain(&error)))
    }
}

impl Database for Postgres {
    fn begin(&mut self) -> Result<()> {
        self.wait(self.client.batch_execute(&format!("BEGIN; SELECT pg_advisory_xact_lock({WRITER_LOCK_ID})")))
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        let parameters: Vec<&(dyn ToSql + Sync)> = parameters.iter().map(|value| value as _).collect();
        let rows = self.wait(self.client.query(sql, &parameters))?;
        Ok(rows.iter().map(row_as_text).collect())
    }

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let data = Bytes::from(to_csv(rows));
        let sql = format!("COPY {} ({}) FROM STDIN (FORMAT csv)", quoted(table), quoted_list(columns));
        self.wait(async {
            let mut sink = std::pin::pin!(self.client.copy_in(&sql).await?);
            sink.send(data).await?;
            sink.finish().await?;
            Ok(())
        })
    }

    /// Types are included because a table also creates a type of its name. Catalog tables are included because they
    /// would hide a table of the same name.
    fn used_names(&mut self) -> Result<Vec<String>> {
        let sql = "
            SELECT relname::text FROM pg_class WHERE pg_table_is_visible(oid)
            UNION
            SELECT typname::text FROM pg_type WHERE typnamespace = current_schema()::regnamespace";
        Ok(self.query(sql, &[])?.concat())
    }

    fn type_name(&self, value_type: Type) -> &'static str {
        match value_type {
            Type::Null | Type::Text => "text",
            Type::Boolean => "boolean",
            // A field whose first value is a whole number may have fractions later.
            Type::Integer => "numeric",
            Type::Real => "double precision",
            Type::Json => "jsonb",
            Type::Timestamp => "timestamptz",
        }
    }

    fn set_column_type(&mut self, table: &str, column: &str, value_type: Type) -> Result<()> {
        // A column of nulls is created as text.
        if value_type == Type::Text {
            return Ok(());
        }
        let table = quoted(table);
        let column = quoted(column);
        let type_name = self.type_name(value_type);
        self.execute(&format!("ALTER TABLE {table} ALTER COLUMN {column} TYPE {type_name} USING NULL"))
    }
}

/// Converts `bigint` and text values to strings. Any other value becomes an empty string.
fn row_as_text(row: &Row) -> Vec<String> {
    let mut values = Vec::with_capacity(row.len());
    for index in 0..row.len() {
        let text = match row.try_get::<_, Option<i64>>(index) {
            Ok(Some(number)) => number.to_string(),
            Ok(None) => String::new(),
            Err(_) => row.try_get(index).unwrap_or_default(),
        };
        values.push(text);
    }
    values
}

/// Formats rows for `COPY`, which reads an empty, unquoted field as null. Every other value is quoted.
fn to_csv(rows: &[Vec<Value>]) -> String {
    let mut csv = String::new();
    for row in rows {
        for (index, value) in row.iter().enumerate() {
            if index > 0 {
                csv.push(',');
            }
            if let Some(text) = value.text() {
                csv.push('"');
                csv.push_str(&replace_nul(&text).replace('"', "\"\""));
                csv.push('"');
            }
        }
        csv.push('\n');
    }
    csv
}

/// Replaces the NUL character, which PostgreSQL cannot store in text or in JSON.
fn replace_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Every parameter is sent as text, which the server parses as whatever type it needs.
impl ToSql for Value<'_> {
    fn to_sql(&self, _: &types::Type, buffer: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = self.text() else { return Ok(IsNull::Yes) };
        buffer.extend_from_slice(replace_nul(&text).as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &types::Type) -> bool {
        true
    }

    fn encode_format(&self, _: &types::Type) -> Format {
        Format::Text
    }

    types::to_sql_checked!();
}
