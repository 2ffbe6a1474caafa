//! A PostgreSQL database. Rows go in by COPY.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures_util::SinkExt;
use tokio::runtime::Handle;
use tokio_postgres::Client;
use tokio_postgres::types::{self, Format, IsNull, ToSql};

use super::sql::{Database, Value, quoted};
use crate::net::postgres::{self, explain};
use scrape_core::config::DatabaseUrl;
use scrape_core::model::fields::Type;

/// A server that has frozen says nothing at all.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The advisory lock that writers take: "scrp".
const LOCK: i64 = 0x7363_7270;

pub struct Postgres {
    client: Client,
    runtime: Handle,
}

/// PostgreSQL can store no NUL, in text or in JSON.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Every parameter goes as text, which the server reads as whatever type it needs.
impl ToSql for Value<'_> {
    fn to_sql(&self, _: &types::Type, into: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let Some(text) = self.text() else { return Ok(IsNull::Yes) };
        into.extend_from_slice(storable(&text).as_bytes());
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

impl Postgres {
    pub fn connect(address: &DatabaseUrl, runtime: &Handle) -> Result<Self> {
        let connected = runtime.block_on(async { tokio::time::timeout(TIMEOUT, postgres::connect(address)).await });
        let mut database = Self { client: connected.context("it does not answer")??, runtime: runtime.clone() };
        database.execute("SET lock_timeout = '5s'").map(|()| database)
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let result = self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, work).await });
        result.context("it does not answer")?.map_err(|error| anyhow!(explain(&error)))
    }
}

impl Database for Postgres {
    fn begin(&mut self) -> Result<()> {
        self.wait(self.client.batch_execute(&format!("BEGIN; SELECT pg_advisory_xact_lock({LOCK})")))
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        let parameters: Vec<&(dyn ToSql + Sync)> = parameters.iter().map(|value| value as _).collect();
        let text = |row: &tokio_postgres::Row, at: usize| match row.try_get::<_, Option<i64>>(at) {
            Ok(number) => number.map(|number| number.to_string()),
            Err(_) => row.try_get(at).ok(),
        };
        let rows = self.wait(self.client.query(sql, &parameters))?;
        Ok(rows.iter().map(|row| (0..row.len()).map(|at| text(row, at).unwrap_or_default()).collect()).collect())
    }

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let mut data = String::new();
        for row in rows {
            for (at, value) in row.iter().enumerate() {
                data.extend((at > 0).then_some(','));
                value
                    .text()
                    .into_iter()
                    .for_each(|text| data.extend(["\"", &storable(&text).replace('"', "\"\""), "\""]));
            }
            data.push('\n');
        }
        let names: Vec<String> = columns.iter().map(|name| quoted(name)).collect();
        let sql = format!("COPY {} ({}) FROM STDIN (FORMAT csv)", quoted(table), names.join(", "));
        self.wait(async {
            let mut sink = std::pin::pin!(self.client.copy_in(&sql).await?);
            sink.send(Bytes::from(data)).await?;
            sink.finish().await.map(drop)
        })
    }

    /// A table also makes a type of its name, and one named as a catalog table would be hidden by it.
    fn names(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT relname::text FROM pg_class WHERE pg_table_is_visible(oid) \
            UNION SELECT typname::text FROM pg_type WHERE typnamespace = current_schema()::regnamespace";
        Ok(self.query(sql, &[])?.concat())
    }

    /// A field whose first value is whole may have fractions later.
    fn type_name(&self, kind: Type) -> &'static str {
        match kind {
            Type::Null | Type::Text => "text",
            Type::Boolean => "boolean",
            Type::Integer => "numeric",
            Type::Real => "double precision",
            Type::Json => "jsonb",
            Type::Timestamp => "timestamptz",
        }
    }

    fn retype(&mut self, table: &str, column: &str, kind: Type) -> Result<()> {
        let sql = format!(
            "ALTER TABLE {} ALTER COLUMN {} TYPE {} USING NULL",
            quoted(table),
            quoted(column),
            self.type_name(kind)
        );
        if kind == Type::Text { Ok(()) } else { self.execute(&sql) }
    }
}
