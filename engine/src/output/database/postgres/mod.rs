//! The PostgreSQL output, which inserts rows with `COPY`.
//!
//! Of the outputs, only this module uses the `tokio_postgres` crate, and [`connect`] is its only entry point. Settings,
//! locks and prepared statements end with their transaction, so it works through a pooler such as PgBouncer.

mod lock;

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures_util::SinkExt;
use scrape_core::config::DatabaseUrl;
use scrape_core::model::fields::Type;
use tokio::runtime::Handle;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::types::{self, Format, IsNull, ToSql};
use tokio_postgres::{Client, Row};

use super::sql::{ActualColumn, Database, Refusal, Value, parse_columns, quoted, quoted_list};
use crate::net::postgres::{self, explain};

/// The limit on each exchange with the server. A server that has frozen sends nothing, not even an error.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
/// The limit on a statement that goes over a whole table, which may hold years of runs.
const SLOW_RESPONSE_TIMEOUT: Duration = Duration::from_secs(3600);
/// The size of the messages of a `COPY`. The server counts its progress after each, which other writers watch.
const COPY_MESSAGE_BYTES: usize = 64 * 1024;
/// The classes of SQLSTATE that are about the connection, the transaction or the server, and not about a statement.
const UNAVAILABLE_CLASSES: [&str; 9] = ["08", "25", "26", "28", "40", "53", "57", "58", "XX"];
/// A subquery for the id of the schema in which new tables are created.
const CURRENT_SCHEMA: &str = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema())";

/// Connects to the database. `runtime` drives the connection, and the calling thread must not belong to it.
pub fn connect(url: &DatabaseUrl, runtime: &Handle) -> Result<Box<dyn Database>> {
    let client = block_on_with_timeout(runtime, RESPONSE_TIMEOUT, postgres::connect(url))??;
    Ok(Box::new(Postgres { client, runtime: runtime.clone() }))
}

fn block_on_with_timeout<T>(runtime: &Handle, timeout: Duration, future: impl Future<Output = T>) -> Result<T> {
    // The timer must be created inside the runtime.
    let result = runtime.block_on(async { tokio::time::timeout(timeout, future).await });
    result.context("it does not answer")
}

struct Postgres {
    client: Client,
    runtime: Handle,
}

impl Postgres {
    /// Blocks until a request to the server has completed, failed or timed out.
    fn wait<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        block_on_with_timeout(&self.runtime, RESPONSE_TIMEOUT, request)?.map_err(classify)
    }

    fn query_within(&self, timeout: Duration, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        // This way of sending a statement gives it no name. The server infers the types of the parameters.
        let parameters: Vec<(&(dyn ToSql + Sync), _)> =
            parameters.iter().map(|value| (value as _, types::Type::UNKNOWN)).collect();
        let response = block_on_with_timeout(&self.runtime, timeout, self.client.query_typed(sql, &parameters))?;
        Ok(response.map_err(classify)?.iter().map(row_as_text).collect())
    }
}

impl Database for Postgres {
    fn begin(&mut self) -> Result<()> {
        lock::begin(self)
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        self.query_within(RESPONSE_TIMEOUT, sql, parameters)
    }

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let sql = format!("COPY {} ({}) FROM STDIN (FORMAT csv)", quoted(table), quoted_list(columns));
        // An error before the first row is about the whole table, such as a missing privilege, and so is no refusal.
        let started = block_on_with_timeout(&self.runtime, RESPONSE_TIMEOUT, self.client.copy_in(&sql))?;
        let mut sink = std::pin::pin!(started.map_err(|error| anyhow!(explain(&error)))?);

        let mut data = Bytes::from(to_csv(rows));
        while !data.is_empty() {
            let message = data.split_to(data.len().min(COPY_MESSAGE_BYTES));
            self.wait(sink.send(message))?;
        }
        self.wait(sink.finish())?;
        Ok(())
    }

    /// Types are included because a table also creates a type of its name, but not array types, which the server
    /// renames to make way. Catalog tables are included because they would hide a table of the same name.
    fn used_names(&mut self) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT relname::text FROM pg_class WHERE pg_table_is_visible(oid)
             UNION
             SELECT typname::text FROM pg_type WHERE typnamespace = {CURRENT_SCHEMA} AND typelem = 0"
        );
        Ok(self.query(&sql, &[])?.concat())
    }

    fn columns(&mut self, table: &str) -> Result<Vec<ActualColumn>> {
        let sql = format!(
            "SELECT
                 attname::text,
                 format_type(atttypid, atttypmod),
                 (attgenerated = '')::int::text,
                 EXISTS (
                     SELECT FROM pg_index
                     WHERE indrelid = attrelid AND indkey[0] = attnum AND indpred IS NULL
                 )::int::text
             FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
             WHERE relname = $1 AND relnamespace = {CURRENT_SCHEMA} AND relkind IN ('r', 'p')
                 AND attnum > 0 AND NOT attisdropped
             ORDER BY attnum"
        );
        Ok(parse_columns(self.query(&sql, &[table.into()])?))
    }

    fn schema_version(&mut self, tables: &[&str]) -> Result<String> {
        let sql = format!(
            "SELECT sum(hashtextextended(concat_ws(' ', attrelid, relname, attname, atttypid, atttypmod), 0))::text
             FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
             WHERE relname = ANY (ARRAY(SELECT json_array_elements_text($1)::name))
                 AND relnamespace = {CURRENT_SCHEMA} AND attnum > 0"
        );
        Ok(self.query(&sql, &[serde_json::to_string(tables)?.into()])?.concat().concat())
    }

    fn type_name(&self, value_type: Type) -> &'static str {
        match value_type {
            Type::Null | Type::Text => "text",
            Type::Boolean => "boolean",
            // A field whose first value is a whole number may have fractions later.
            Type::Integer => "numeric",
            Type::Real => "double precision",
            Type::Json => "jsonb",
            Type::Timestamp => "timestamp with time zone",
        }
    }

    fn set_column_type(&mut self, table: &str, column: &str, value_type: Type) -> Result<()> {
        let table = quoted(table);
        let column = quoted(column);
        let type_name = self.type_name(value_type);
        self.query_slow(&format!("ALTER TABLE {table} ALTER COLUMN {column} TYPE {type_name} USING NULL"), &[])?;
        Ok(())
    }

    /// The cast alone would cut text that is too long, and the record alone would take any text as JSON.
    fn check_value(&mut self, sql_type: &str, value: &Value) -> Result<()> {
        let sql = format!(
            "SELECT CAST($1::text AS {sql_type}) IS NULL
             FROM json_to_record(json_build_object('value', $1::text)) AS checked (value {sql_type})"
        );
        self.query(&sql, std::slice::from_ref(value))?;
        Ok(())
    }

    fn check_deferred_constraints(&mut self) -> Result<()> {
        self.wait(self.client.batch_execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"))
    }

    fn query_slow(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        self.query_within(SLOW_RESPONSE_TIMEOUT, sql, parameters)
    }
}

/// Converts the driver's error, to a [`Refusal`] if it is one.
fn classify(error: tokio_postgres::Error) -> anyhow::Error {
    let message = explain(&error);
    if error.as_db_error().is_some_and(is_refusal) { Refusal(message).into() } else { anyhow!(message) }
}

fn is_refusal(error: &DbError) -> bool {
    let code = error.code();
    if [SqlState::UNDEFINED_TABLE, SqlState::UNDEFINED_COLUMN].contains(code) {
        // Inside a user's trigger, this is a lasting fault. Elsewhere, the schema has changed since it was read.
        return error.where_().is_some();
    }
    let is_locked = [SqlState::LOCK_NOT_AVAILABLE, SqlState::OBJECT_IN_USE].contains(code);
    !is_locked && !UNAVAILABLE_CLASSES.iter().any(|class| code.code().starts_with(class))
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
