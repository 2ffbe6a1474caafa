//! The lock that lets one writer at a time use a schema, and that a frozen writer cannot keep.
//!
//! The server itself ends a transaction that is idle for too long. None of its timeouts interrupts a `COPY` that waits
//! for data, so a writer that needs the lock watches the holder, and ends its session if it makes no progress.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio_postgres::error::SqlState;

use super::Postgres;
use crate::output::database::sql::Database;

/// The low half of the advisory lock's key. It spells "scrp" in ASCII.
const KEY_LOW_HALF: i64 = 0x7363_7270;
/// An expression for the high half of the key, which is the schema's id. It is 0 for `public`, as it has always been.
const KEY_HIGH_HALF: &str =
    "coalesce((SELECT oid::bigint FROM pg_namespace WHERE nspname = current_schema() AND nspname <> 'public'), 0)";

/// How long a writer waits for the lock before it looks at the holder.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// How long the holder may keep both the server and another writer waiting.
const STALL_LIMIT: Duration = Duration::from_secs(5);

/// Starts a transaction, whatever the user's defaults are. Its statements must see what the lock's last holder wrote.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SET LOCAL statement_timeout = 0";
/// The limit on waiting for a user's lock on a table.
const TABLE_LOCK_TIMEOUT: &str = "5s";

/// The session that holds the lock, at a moment when the server is waiting for its client.
#[derive(PartialEq)]
struct Holder {
    process_id: String,
    /// A text that changes whenever the client sends a statement, or more data for a `COPY`.
    progress: String,
}

/// Starts a transaction that holds the lock.
pub fn begin(database: &mut Postgres) -> Result<()> {
    if try_begin(database, SHORT_WAIT)? {
        return Ok(());
    }

    let busy = "another process is writing to it";
    let holder = waiting_holder(database).context(busy)?;
    if try_begin(database, STALL_LIMIT)? {
        return Ok(());
    }

    if let Some(holder) = holder
        && waiting_holder(database).context(busy)?.as_ref() == Some(&holder)
    {
        // This rolls back the holder's rows together with its cursor, so no row is lost or repeated.
        let process_id = holder.process_id.as_str();
        database.query("SELECT pg_terminate_backend($1)", &[process_id.into()]).context(busy)?;
        tracing::warn!("ended PostgreSQL session {process_id}, whose writer had frozen and held up the output");
    }
    ensure!(try_begin(database, SHORT_WAIT)?, busy);
    Ok(())
}

/// Returns false, and leaves no transaction open, if the lock does not become free within `wait`.
fn try_begin(database: &Postgres, wait: Duration) -> Result<bool> {
    let sql = format!(
        "{BEGIN};
         SET LOCAL lock_timeout = {};
         SELECT pg_advisory_xact_lock(({KEY_HIGH_HALF} << 32) | {KEY_LOW_HALF});
         SET LOCAL lock_timeout = '{TABLE_LOCK_TIMEOUT}'",
        wait.as_millis()
    );
    database.wait(async {
        match database.client.batch_execute(&sql).await {
            Ok(()) => Ok(true),
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                database.client.batch_execute("ROLLBACK").await?;
                Ok(false)
            }
            Err(error) => Err(error),
        }
    })
}

/// Returns the lock's holder, unless the server is at work for it, or this user may not see what it is doing.
fn waiting_holder(database: &mut Postgres) -> Result<Option<Holder>> {
    let sql = format!(
        "SELECT pid::text, concat_ws(' ', backend_start, state_change, bytes_processed)
         FROM pg_locks JOIN pg_stat_activity AS activity USING (pid) LEFT JOIN pg_stat_progress_copy USING (pid)
         WHERE locktype = 'advisory' AND granted AND database = activity.datid
             AND classid::bigint = {KEY_HIGH_HALF} AND objid::bigint = {KEY_LOW_HALF} AND objsubid = 1
             AND activity.datname = current_database() AND wait_event_type = 'Client'"
    );
    let Some(row) = database.query(&sql, &[])?.pop() else { return Ok(None) };
    let Ok([process_id, progress]) = <[String; 2]>::try_from(row) else { return Ok(None) };
    Ok(Some(Holder { process_id, progress }))
}
