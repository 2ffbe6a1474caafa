//! Leases hosts to this worker, and hands out their requests.
//!
//! A page may be what crashes workers. So after a crash, each of that worker's hosts goes one page at a time for a
//! while, and the page in flight is recorded as the host's suspect. A suspect that is in flight at another crash is
//! tried while no other such page is, and after one more crash it is given up as poison.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use scrape_core::model::{Backlog, HostId, HostThrottle, Lease, Priority, Queued, RequestId, Timestamp};
use tokio_postgres::Row;

use super::connection::{Parameters, get_u64};
use super::{Membership, SharedStore, WorkerState};
use crate::store::commit::from_bytes;

/// How many of a host's pages go one at a time after a crash. The crashed worker cannot have had more in flight.
const SERIAL_PAGES_AFTER_CRASH: i64 = 64;
/// A suspect is poison once it has been in flight at this many crashes.
const POISON_CRASH_COUNT: i64 = 2;

/// What a worker remembers about a host that it has leased.
pub struct LeasedHost {
    /// The host's name.
    pub name: String,
    /// The requests that have been handed out, and not yet committed as done.
    pub in_flight: HashMap<RequestId, Priority>,
    /// How many more pages must go one at a time. It mirrors the column `caution`.
    serial_pages_left: i64,
    suspect: Option<Suspect>,
}

/// The request that was last recorded as in flight while its host went one page at a time.
#[derive(Clone, Copy)]
struct Suspect {
    request_id: RequestId,
    /// How many workers have crashed with the request recorded as in flight. It mirrors the column `strikes`.
    crash_count: i64,
}

/// How to read a host's next requests. It is copied from the worker's state, so that no lock is held during a query.
struct TakePlan {
    /// The ids of the requests to skip, because they are in flight.
    in_flight_ids: Vec<i64>,
    max_requests: i64,
    /// Whether the host goes one page at a time.
    is_serial: bool,
    suspect: Option<Suspect>,
}

impl LeasedHost {
    /// Reads a row that [`SharedStore::lease_hosts`] selects.
    fn from_row(row: &Row) -> Self {
        let suspect_id: Option<i64> = row.get("suspect");
        let suspect =
            suspect_id.map(|id| Suspect { request_id: RequestId(id as u64), crash_count: row.get("strikes") });
        Self { name: row.get("name"), in_flight: HashMap::new(), serial_pages_left: row.get("caution"), suspect }
    }

    fn is_serial(&self) -> bool {
        self.serial_pages_left > 0
    }

    /// Returns whether a worker has crashed while this host's suspect was in flight.
    fn has_crash_suspect(&self) -> bool {
        self.suspect.is_some_and(|suspect| suspect.crash_count > 0)
    }

    /// Records that requests have been handed out. Handing out any other request than the suspect clears the suspect.
    fn mark_in_flight(&mut self, taken: &[Queued]) {
        for queued in taken {
            self.in_flight.insert(queued.request_id, queued.request.priority);
            if self.suspect.is_some_and(|suspect| suspect.request_id != queued.request_id) {
                self.suspect = None;
            }
        }
    }

    /// Records that a request has been committed as done.
    pub fn mark_committed(&mut self, request_id: RequestId) {
        self.in_flight.remove(&request_id);
        if self.suspect.is_some_and(|suspect| suspect.request_id == request_id) {
            self.suspect = None;
        }
        self.serial_pages_left = (self.serial_pages_left - 1).max(0);
    }
}

impl WorkerState {
    /// Returns whether a host may not start a request until one that is in flight has been committed.
    fn must_wait(&self, host: &LeasedHost) -> bool {
        if host.is_serial() && !host.in_flight.is_empty() {
            return true;
        }
        // Only one crash suspect is in flight at a time, so that the next crash is blamed on the right one.
        host.has_crash_suspect()
            && self.hosts.values().any(|other| other.has_crash_suspect() && !other.in_flight.is_empty())
    }

    /// Computes a host's backlog from a row with its `id` and `queued` columns. It returns `None` if this worker has
    /// not leased the host.
    pub fn backlog(&self, row: &Row) -> Option<(HostId, Backlog)> {
        let id = HostId(get_u64(row, "id"));
        let host = self.hosts.get(&id)?;

        // A request stays in the database's queue while it is in flight.
        let mut waiting: Vec<i64> = row.get("queued");
        for &priority in host.in_flight.values() {
            waiting[priority as usize] -= 1;
        }

        let count = waiting.iter().map(|&count| count.max(0) as u64).sum();
        let mut best = Priority::ALL.into_iter().find(|&priority| waiting[priority as usize] > 0);
        if best.is_some() && self.must_wait(host) {
            best = None;
        }
        Some((id, Backlog { count, top_priority: best }))
    }

    /// Plans to take up to `count` requests. It returns `None` if this worker has not leased the host.
    fn plan_take(&self, id: HostId, count: usize) -> Option<TakePlan> {
        let host = self.hosts.get(&id)?;
        let max_requests = if self.must_wait(host) {
            0
        } else if host.is_serial() {
            1
        } else {
            count as i64
        };
        let in_flight_ids = host.in_flight.keys().map(|request_id| request_id.0 as i64).collect();
        Some(TakePlan { in_flight_ids, max_requests, is_serial: host.is_serial(), suspect: host.suspect })
    }
}

/// Builds a lease from a row that [`SharedStore::lease_hosts`] selects.
fn lease_from_row(id: HostId, backlog: Backlog, row: &Row) -> Lease {
    // A pause that has ended is negative, which does not convert to a duration.
    let pause = match row.get("pause_seconds") {
        Some(seconds) => Duration::try_from_secs_f64(seconds).unwrap_or_default(),
        None => Duration::ZERO,
    };
    let throttle = HostThrottle { paused_until: Timestamp::now().after(pause), slowed_to: row.get("slowed_to") };
    let ports: Vec<i32> = row.get("answered_on");
    let answered_on = ports.into_iter().map(|port| port as u16).collect();
    Lease { id, name: row.get("name"), backlog, answered_on, throttle, handover: row.get("handover") }
}

impl SharedStore {
    /// Leases hosts that are free or whose worker has been retired, within this worker's quota.
    pub(super) async fn lease_hosts(&self, count: usize, min_priority: Priority) -> Result<Vec<Lease>> {
        let count = count.min(self.state.lock().lease_quota) as i64;
        if count == 0 {
            return Ok(Vec::new());
        }

        // The handover is replaced by an empty one if the host was never released, or if the handover has gone stale.
        let sql = "
            WITH retired AS (
                SELECT id, has_died FROM workers WHERE run = $1 AND is_retired
            ), free AS (
                SELECT id, worker, coalesce(worker IN (SELECT id FROM retired WHERE has_died), false) AS owner_crashed
                FROM hosts
                WHERE run = $1 AND has_work
                    AND (worker IS NULL OR worker IN (SELECT id FROM retired))
                    AND 0 < ANY (queued[1:$4])
                LIMIT $3
                FOR NO KEY UPDATE SKIP LOCKED
            )
            UPDATE hosts
            SET worker = $2,
                is_in_hand = false,
                strikes = strikes + (owner_crashed AND is_in_hand)::int,
                caution = CASE WHEN owner_crashed THEN $5 ELSE caution END,
                handover = CASE
                    WHEN free.worker IS NULL AND (handover IS NULL OR released_at > now() - interval '10 minutes')
                    THEN handover
                    ELSE ''
                END
            FROM free
            WHERE hosts.id = free.id
            RETURNING hosts.id, queued, name, answered_on,
                extract(epoch FROM paused_until - now())::float8 AS pause_seconds,
                slowed_to, handover, caution, suspect, strikes";
        let Membership { run_id, worker_id, .. } = self.membership;
        // SQL arrays are indexed from 1.
        let last_priority_index = min_priority as i32 + 1;
        let parameters: Parameters = &[&run_id, &worker_id, &count, &last_priority_index, &SERIAL_PAGES_AFTER_CRASH];
        let rows = self.control.query(sql, parameters).await?;

        let mut state = self.state.lock();
        state.lease_quota = state.lease_quota.saturating_sub(rows.len());
        let mut leases = Vec::with_capacity(rows.len());
        for row in &rows {
            state.hosts.insert(HostId(get_u64(row, "id")), LeasedHost::from_row(row));
            if let Some((id, backlog)) = state.backlog(row) {
                leases.push(lease_from_row(id, backlog, row));
            }
        }
        Ok(leases)
    }

    /// Releases a host. If it has requests left, the run's version rises, so that idle workers look again.
    pub(super) async fn release_host(&self, host: HostId, handover: &[u8]) -> Result<()> {
        self.state.lock().hosts.remove(&host);
        let sql = "
            WITH freed AS (
                UPDATE hosts
                SET worker = NULL, handover = $3, released_at = now(), is_in_hand = false
                WHERE id = $1 AND worker = $2
                RETURNING run, has_work
            )
            UPDATE runs SET version = version + 1
            WHERE id = (SELECT run FROM freed WHERE has_work)";
        self.control.execute(sql, &[&(host.0 as i64), &self.membership.worker_id, &handover]).await
    }

    /// Hands out a leased host's next requests. They stay in the database's queue until they are committed as done.
    pub(super) async fn take_requests(
        &self,
        host: HostId,
        count: usize,
        min_priority: Priority,
    ) -> Result<(Vec<Queued>, Backlog)> {
        let plan = self.state.lock().plan_take(host, count);
        let Some(plan) = plan else { return Ok((Vec::new(), Backlog::default())) };

        // Request ids become visible out of order, so the query cannot continue from the last one. It reads from the
        // start and skips those in flight. The outer join returns the host's counts even if there is no request.
        let sql = "
            SELECT hosts.id, queued, ticket, request
            FROM hosts LEFT JOIN (
                SELECT * FROM queue
                WHERE host = $1 AND priority <= $2 AND ticket <> ALL ($3)
                ORDER BY priority, ticket
                LIMIT $4
            ) next ON true
            WHERE hosts.id = $1
            ORDER BY priority, ticket";
        let host_id = host.0 as i64;
        let parameters: Parameters = &[&host_id, &(min_priority as i16), &plan.in_flight_ids, &plan.max_requests];
        let rows = self.control.query(sql, parameters).await?;

        let mut taken = Vec::with_capacity(rows.len());
        for row in &rows {
            let Some(id) = row.get::<_, Option<i64>>("ticket") else { continue };
            let request_id = RequestId(id as u64);
            let crash_count = match plan.suspect {
                Some(suspect) if suspect.request_id == request_id => suspect.crash_count,
                _ => 0,
            };
            if plan.is_serial {
                self.save_suspect(host, Suspect { request_id, crash_count }).await?;
            }
            let request = from_bytes(row.get("request"))?;
            taken.push(Queued { request_id, request, is_poison: crash_count >= POISON_CRASH_COUNT });
        }

        let mut state = self.state.lock();
        if let Some(leased) = state.hosts.get_mut(&host) {
            leased.mark_in_flight(&taken);
        }
        let mut backlog = match rows.first().and_then(|row| state.backlog(row)) {
            Some((_, backlog)) => backlog,
            None => Backlog::default(),
        };
        // A commit that has just ended can make the counts look larger than they are, so that they promise a request
        // which the query did not find. That commit's result corrects them.
        if taken.is_empty() && backlog.top_priority.is_some_and(|best| best <= min_priority) {
            backlog.top_priority = None;
        }
        Ok((taken, backlog))
    }

    /// Records in the database that a request is about to be in flight, so that a crash is counted against it.
    async fn save_suspect(&self, host: HostId, suspect: Suspect) -> Result<()> {
        let sql = "UPDATE hosts SET suspect = $2, strikes = $3, is_in_hand = true WHERE id = $1";
        self.control.execute(sql, &[&(host.0 as i64), &(suspect.request_id.0 as i64), &suspect.crash_count]).await
    }
}
