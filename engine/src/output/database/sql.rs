//! What the two databases have in common. Names are always quoted, and values are always parameters.

use std::borrow::Cow;

use anyhow::Result;
use scrape_core::model::fields::Type;

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    /// Also JSON and timestamps.
    Text(Cow<'a, str>),
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(number as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Value<'_> {
    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Null => None,
            Self::Boolean(truth) => Some(truth.to_string().into()),
            Self::Integer(number) => Some(number.to_string().into()),
            Self::Real(number) => Some(format!("{number:?}").into()),
            Self::Text(text) => Some(Cow::Borrowed(text)),
        }
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub trait Database: Send {
    /// Starts a transaction that no other writer's overlaps.
    fn begin(&mut self) -> Result<()>;

    /// Parameters are `$1` and so on, first used in that order. Values come back as text, with null as empty.
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>>;

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()>;

    /// Of every table, view and index.
    fn names(&mut self) -> Result<Vec<String>>;

    fn type_name(&self, kind: Type) -> &'static str;

    /// Gives a type to a column that holds only nulls.
    fn retype(&mut self, table: &str, column: &str, kind: Type) -> Result<()>;

    /// False if this is no longer the database that its name leads to.
    fn is_intact(&self) -> bool {
        true
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.query(sql, &[]).map(drop)
    }
}
