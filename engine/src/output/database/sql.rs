//! The interface that SQLite and PostgreSQL share. Names are always quoted, and values are always parameters.

use std::borrow::Cow;

use anyhow::Result;
use scrape_core::model::fields::Type;

/// A parameter of a statement, or a value in a row to insert.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// SQL's `NULL`.
    Null,
    /// A boolean, which SQLite stores as 0 or 1.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// Text, JSON or a timestamp.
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
    /// Returns the value as text, or `None` if it is null.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Null => None,
            Self::Boolean(boolean) => Some(boolean.to_string().into()),
            Self::Integer(number) => Some(number.to_string().into()),
            Self::Real(number) => Some(format!("{number:?}").into()),
            Self::Text(text) => Some(Cow::Borrowed(text)),
        }
    }
}

/// Quotes the name of a table, column, index or view.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes several names, and separates them with commas.
pub fn quoted_list(names: &[&str]) -> String {
    let names: Vec<String> = names.iter().map(|name| quoted(name)).collect();
    names.join(", ")
}

/// A blocking connection to a database. Dropping it rolls back any open transaction.
pub trait Database: Send {
    /// Starts a transaction that no other writer's transaction overlaps.
    fn begin(&mut self) -> Result<()>;

    /// Runs a statement, and returns its rows with every value as text. A null becomes an empty string.
    ///
    /// Parameters are written `$1`, `$2` and so on, and must first appear in that order.
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>>;

    /// Inserts rows, each of which has a value for each of `columns`. The names are given unquoted.
    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()>;

    /// Returns the names that a new table cannot have: those of every table, view and index.
    fn used_names(&mut self) -> Result<Vec<String>>;

    /// Returns the SQL type of a column that holds values of this type.
    fn type_name(&self, value_type: Type) -> &'static str;

    /// Gives a type to a column that holds only nulls.
    fn set_column_type(&mut self, table: &str, column: &str, value_type: Type) -> Result<()>;

    /// Returns false if the database has been removed since the connection was opened.
    fn is_intact(&self) -> bool {
        true
    }

    /// Runs a statement that has no parameters, and discards its rows.
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.query(sql, &[])?;
        Ok(())
    }
}
