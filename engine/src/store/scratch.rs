//! A temporary database, in which millions of rows can be sorted and joined in bounded memory.
//!
//! Every statement goes through [`Scratch`], so that a failure of the disk is always reported with its folder.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, ErrorCode, OptionalExtension, Params, Row, Statement};

const CACHED_STATEMENTS: usize = 32;
/// The environment variable that SQLite looks at first when it chooses a temporary folder.
const FOLDER_VARIABLE: &str = if cfg!(unix) { "SQLITE_TMPDIR" } else { "TMP" };

/// The temporary folder is full, or cannot be used for another reason. The source says which.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the temporary folder {} (set {FOLDER_VARIABLE} to choose another)", folder.display())]
pub struct TemporaryFolderError {
    folder: PathBuf,
    source: io::Error,
}

/// A type that a query's row converts to, such as a tuple of its columns.
pub trait FromRow: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error> {}

impl<T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>> FromRow for T {}

/// A database that lasts until it is dropped. SQLite keeps it in its temporary folder, in a file that has no name.
pub struct Scratch {
    connection: Connection,
}

impl Scratch {
    /// Creates a database with the given schema.
    pub fn open(schema: &str) -> Result<Self> {
        let connection = Connection::open("").map_err(explain)?;
        // Nothing needs to survive, so there is no journal and the one transaction is never committed.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; BEGIN").map_err(explain)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);

        let scratch = Self { connection };
        scratch.execute_batch(schema)?;
        Ok(scratch)
    }

    /// Runs several statements that have no parameters and give no rows.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        let mut batch = Batch::new(&self.connection, sql);
        while let Some(mut statement) = batch.next().map_err(explain)? {
            statement.execute([]).map_err(explain)?;
            count_steps(&statement);
        }
        Ok(())
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        let changed = statement.execute(values).map_err(explain)?;
        count_steps(&statement);
        Ok(changed)
    }

    /// Returns the first row of a query, if it has any. The other rows are not computed.
    pub fn first_row<T: FromRow>(&self, sql: &str, values: impl Params) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        let row = statement.query_row(values, |row| row.try_into()).optional().map_err(explain)?;
        count_steps(&statement);
        Ok(row)
    }

    /// Calls `visit` with each row of a query.
    pub fn each_row(&self, sql: &str, values: impl Params, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        let mut rows = statement.query(values).map_err(explain)?;
        while let Some(row) = rows.next().map_err(explain)? {
            visit(row)?;
        }
        drop(rows);
        count_steps(&statement);
        Ok(())
    }
}

/// Turns a failure of the disk into a [`TemporaryFolderError`], and leaves any other error as it is.
fn explain(error: rusqlite::Error) -> anyhow::Error {
    // SQLite has a code only for a full disk. For a quota or a limit on file size, the system's last error says more.
    let system_error = io::Error::last_os_error();
    let is_out_of_room = matches!(
        system_error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge
    );

    let source = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => io::Error::new(io::ErrorKind::StorageFull, "its disk is full"),
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) if is_out_of_room => system_error,
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => io::Error::other(error),
        _ => return error.into(),
    };
    TemporaryFolderError { folder: temporary_folder(), source }.into()
}

/// Returns the folder that SQLite uses. SQLite does not tell, so this repeats its search.
#[cfg(unix)]
fn temporary_folder() -> PathBuf {
    use rustix::fs::{Access, access};

    let chosen = [FOLDER_VARIABLE, "TMPDIR"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let usual = ["/var/tmp", "/usr/tmp", "/tmp"].map(PathBuf::from);
    for folder in chosen.chain(usual) {
        if folder.is_dir() && access(&folder, Access::WRITE_OK | Access::EXEC_OK).is_ok() {
            return folder;
        }
    }
    PathBuf::from(".")
}

#[cfg(not(unix))]
fn temporary_folder() -> PathBuf {
    std::env::temp_dir()
}

#[cfg(not(test))]
fn count_steps(_: &Statement) {}

#[cfg(test)]
use self::cost::count_steps;

/// Lets tests measure the cost of queries in steps of SQLite's virtual machine, which do not depend on a clock.
#[cfg(test)]
pub mod cost {
    use std::cell::Cell;

    use rusqlite::StatementStatus;

    use super::Statement;

    thread_local! {
        static STEPS: Cell<u64> = const { Cell::new(0) };
    }

    pub(super) fn count_steps(statement: &Statement) {
        STEPS.set(STEPS.get() + statement.reset_status(StatementStatus::VmStep) as u64);
    }

    /// Asserts that `work` takes about four times the steps when it is given four times the size.
    #[track_caller]
    pub fn assert_linear(description: &str, work: impl Fn(usize)) {
        let [small, large] = [400, 1600].map(|size| {
            STEPS.set(0);
            work(size);
            STEPS.get()
        });
        assert!(large < 5 * small, "{description}: {small} steps grew to {large}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_an_io_error_of_that_kind_and_a_mistake_in_a_query_is_not() {
        let scratch = Scratch::open("CREATE TABLE item (bytes)").unwrap();
        let mistake = scratch.execute("INSERT INTO nothing VALUES (1)", []).unwrap_err();
        assert!(!mistake.is::<TemporaryFolderError>());

        // At this limit, SQLite gives the same error as for a full disk.
        scratch.first_row::<(i64,)>("PRAGMA max_page_count = 10", []).unwrap();
        let error = scratch.execute("INSERT INTO item VALUES (zeroblob(1000000))", []).unwrap_err();

        let cause = error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()).unwrap();
        assert_eq!(cause.kind(), io::ErrorKind::StorageFull);
        assert!(error.to_string().contains(temporary_folder().to_str().unwrap()), "{error}");
    }
}
