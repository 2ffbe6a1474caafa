//! A worker's lease, on which all of its host leases depend.
//!
//! A worker stops trusting its lease well before the others may take its hosts, so no two workers fetch from one host.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connection::Connection;
use crate::store::Disconnected;

/// Other workers take a worker's hosts this long after it last renewed its lease, by the server's clock.
pub const LEASE_TIMEOUT: Duration = Duration::from_secs(15);
/// A worker starts no request this long after it last renewed its lease, by its own clock.
const LOCAL_LEASE_TIMEOUT: Duration = Duration::from_secs(10);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);

/// A worker's own record of its lease.
pub struct WorkerLease {
    /// When the last successful renewal was sent. The server's record of it can only be later.
    renewed_at: Mutex<Instant>,
}

impl WorkerLease {
    /// Starts the lease at this moment, which must be before the worker's row is inserted.
    pub fn new() -> Self {
        Self { renewed_at: Mutex::new(Instant::now()) }
    }

    /// Returns whether the worker can be sure that it still holds the lease.
    pub fn is_valid(&self) -> bool {
        self.renewed_at.lock().elapsed() < LOCAL_LEASE_TIMEOUT
    }

    /// Renews the lease periodically, until it is dropped or the worker is retired.
    pub async fn keep_renewing(lease: Weak<Self>, connection: Arc<Connection>, worker_id: i64) {
        let sql = "UPDATE workers SET renewed_at = now() WHERE id = $1 AND NOT is_retired RETURNING id";
        loop {
            tokio::time::sleep(RENEWAL_INTERVAL).await;
            let Some(lease) = lease.upgrade() else { return };
            let sent_at = Instant::now();
            match connection.query_opt(sql, &[&worker_id]).await {
                Ok(Some(_)) => *lease.renewed_at.lock() = sent_at,
                // The worker has been retired. Its next sync finds that too, and reports it.
                Ok(None) => return,
                // The next renewal may succeed. If none does, the lease stops being valid.
                Err(_) => {}
            }
        }
    }
}

/// Returns the error for a worker that has been retired, or can no longer be sure that it has not.
pub fn lease_expired() -> Disconnected {
    Disconnected("this worker's lease has run out".to_owned())
}
