//! Writes runs to SQLite and PostgreSQL.
//!
//! A run's cursor is a column of its row in `runs`, and moves in the same transaction as the rows that it covers. Each
//! row is therefore written exactly once, whichever side crashes.

mod builtin;
mod declared;
mod earlier_runs;
mod insert;
mod mapping;
mod names;
mod output;
#[cfg(feature = "postgres")]
mod postgres;
mod replaced;
mod rows;
mod run_number;
mod schema;
mod sql;
mod sqlite;
mod table;
mod transaction;
mod writer;

pub use self::declared::DeclaredTable;
pub use self::output::DatabaseOutput;
pub use self::writer::DatabaseWriter;
