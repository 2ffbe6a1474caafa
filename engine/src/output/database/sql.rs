//! The interface that SQLite and PostgreSQL share. Names are always quoted, and values are always parameters.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result};
use scrape_core::model::fields::Type;

/// A parameter of a statement, or a value in a row to insert.
#[derive(Clone, Debug, PartialEq)]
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

/// The error of a statement that the database will never accept, because of its values or of something that a user has
/// set up. Any other error means that the database is unavailable, and that the same statement may work later.
#[derive(Debug)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// The error of a statement whose refusal has undone the whole transaction. If the transaction is repeated on the same
/// connection, that statement gives an ordinary [`Refusal`].
#[derive(Debug)]
pub struct RolledBack;

impl fmt::Display for RolledBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a trigger or a constraint has rolled the transaction back")
    }
}

impl std::error::Error for RolledBack {}

/// How an [`attempt`] ended.
#[must_use]
pub enum Outcome {
    /// Every statement worked.
    Done,
    /// The database refused a statement for this reason, and none of the statements has had any effect.
    Refused(String),
}

impl Outcome {
    /// Returns whether every statement worked.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }
}

/// Runs some statements as a whole. If the database refuses one, they are all undone, and the transaction goes on.
pub fn attempt(
    database: &mut dyn Database,
    statements: impl FnOnce(&mut dyn Database) -> Result<()>,
) -> Result<Outcome> {
    database.execute("SAVEPOINT attempt")?;
    let outcome = match statements(database).and_then(|()| database.check_deferred_constraints()) {
        Ok(()) => Outcome::Done,
        Err(error) => {
            let Refusal(reason) = error.downcast()?;
            database.execute("ROLLBACK TO attempt").with_context(|| reason.clone())?;
            Outcome::Refused(reason)
        }
    };
    database.execute("RELEASE attempt")?;
    Ok(outcome)
}

/// A column as the database describes it.
pub struct ActualColumn {
    /// The unquoted name.
    pub name: String,
    /// The type, as it is written in SQL.
    pub sql_type: String,
    /// Whether a row may be given a value for it, which is not so for a generated column.
    pub is_writable: bool,
    /// Whether it is the first column of an index that covers every row.
    pub starts_index: bool,
}

/// A blocking connection to a database. Dropping it rolls back any open transaction.
///
/// Every statement is sent inside a transaction, and leaves nothing in the session, which a pooler may give to others.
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

    /// Returns the columns of the table that has exactly this name. There are none if there is no such table.
    fn columns(&mut self, table: &str) -> Result<Vec<ActualColumn>>;

    /// Returns a text that changes whenever one of these tables is dropped, or a column of theirs changes.
    fn schema_version(&mut self, tables: &[&str]) -> Result<String>;

    /// Returns the SQL type of a column that holds values of this type.
    fn type_name(&self, value_type: Type) -> &'static str;

    /// Gives a type to a column that holds only nulls.
    fn set_column_type(&mut self, table: &str, column: &str, value_type: Type) -> Result<()>;

    /// Fails with a [`Refusal`] if it can tell that a column of this type, from [`Self::columns`], cannot take `value`.
    fn check_value(&mut self, sql_type: &str, value: &Value) -> Result<()>;

    /// Checks now the constraints that would otherwise be checked by the commit.
    fn check_deferred_constraints(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns false if the database has been removed since the connection was opened.
    fn is_intact(&self) -> bool {
        true
    }

    /// Runs a statement that has no parameters, and discards its rows.
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.query(sql, &[])?;
        Ok(())
    }

    /// Does what [`Self::query`] does, for a statement that goes over a whole table and so may take a long time.
    fn query_slow(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        self.query(sql, parameters)
    }
}

/// Reads columns from rows that hold a name, a type and two flags, in the order of the fields of [`ActualColumn`].
pub fn parse_columns(rows: Vec<Vec<String>>) -> Vec<ActualColumn> {
    let mut columns = Vec::new();
    for row in rows {
        if let Ok([name, sql_type, is_writable, starts_index]) = <[String; 4]>::try_from(row) {
            columns.push(ActualColumn {
                name,
                sql_type,
                is_writable: is_writable == "1",
                starts_index: starts_index == "1",
            });
        }
    }
    columns
}

/// Returns the column of this name, if there is one and it can be written to.
pub fn find_writable<'a>(columns: &'a [ActualColumn], name: &str) -> Option<&'a ActualColumn> {
    columns.iter().find(|column| column.name == name && column.is_writable)
}

/// Returns the statement that adds a column to a table. The names are given unquoted.
pub fn add_column_sql(table: &str, column: &str, sql_type: &str) -> String {
    format!("ALTER TABLE {} ADD COLUMN {} {sql_type}", quoted(table), quoted(column))
}
