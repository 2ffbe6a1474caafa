//! Runs statements through a pooler such as PgBouncer, which may give each transaction another server connection.
//!
//! Nothing may outlive a transaction there. So every statement runs in a transaction that has the settings for itself,
//! and no statement is prepared under a name.

use std::error::Error;
use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::BytesMut;
use futures_util::future::join3;
use tokio::sync::Mutex;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Row};

/// The types that a parameter may have. Each Rust type that the store uses fits exactly one.
const PARAMETER_TYPES: [Type; 14] = [
    Type::INT8,
    Type::INT4,
    Type::INT2,
    Type::FLOAT8,
    Type::BOOL,
    Type::TEXT,
    Type::BYTEA,
    Type::INT8_ARRAY,
    Type::INT4_ARRAY,
    Type::INT2_ARRAY,
    Type::FLOAT8_ARRAY,
    Type::BOOL_ARRAY,
    Type::TEXT_ARRAY,
    Type::BYTEA_ARRAY,
];

/// A statement with its own copy of its parameters. They carry their types, so the server need not be asked for those.
pub struct TypedStatement {
    sql: &'static str,
    parameters: Vec<(EncodedValue, Type)>,
}

impl TypedStatement {
    /// Encodes the parameters of `sql`.
    pub fn new(sql: &'static str, values: &[&(dyn ToSql + Sync)]) -> Result<Self> {
        let parameters = values.iter().map(|value| encode(*value)).collect::<Result<_>>()?;
        Ok(Self { sql, parameters })
    }

    /// Runs the statement in the transaction that is open.
    pub async fn run(&self, client: &Client) -> Result<Vec<Row>, tokio_postgres::Error> {
        let parameters: Vec<(&(dyn ToSql + Sync), Type)> =
            self.parameters.iter().map(|(value, value_type)| (value as _, value_type.clone())).collect();
        client.query_typed(self.sql, &parameters).await
    }

    /// Runs the statement in a transaction of its own, which `begin` opens. `turn` keeps other threads' statements out.
    ///
    /// The three requests are sent together. That takes one round trip, and a worker that freezes holds no lock.
    pub async fn run_alone(
        self,
        client: Arc<Client>,
        begin: &str,
        turn: Arc<Mutex<()>>,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        let _turn = turn.lock().await;
        // If the statement fails, `COMMIT` rolls the transaction back.
        let (begun, rows, committed) =
            join3(client.batch_execute(begin), self.run(&client), client.batch_execute("COMMIT")).await;
        begun?;
        let rows = rows?;
        committed?;
        Ok(rows)
    }
}

/// Encodes a value as the first type that it fits.
fn encode(value: &(dyn ToSql + Sync)) -> Result<(EncodedValue, Type)> {
    for value_type in PARAMETER_TYPES {
        let mut bytes = BytesMut::new();
        match value.to_sql_checked(&value_type, &mut bytes) {
            Ok(IsNull::No) => return Ok((EncodedValue(Some(bytes)), value_type)),
            Ok(IsNull::Yes) => return Ok((EncodedValue(None), value_type)),
            Err(_) => {}
        }
    }
    bail!("a statement's parameter fits no type that is sent through a pooler")
}

/// A value in PostgreSQL's binary form, or `None` for null.
#[derive(Debug)]
struct EncodedValue(Option<BytesMut>);

impl ToSql for EncodedValue {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
