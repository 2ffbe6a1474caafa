//! The store in PostgreSQL, which any number of workers share with no coordinator.
//!
//! One worker at a time leases a host, and runs it through the same frontier as on one machine. All of a worker's host
//! leases depend on its row in `workers`, so they expire together. A worker that loses its connection or its lease
//! discards its in-memory state and joins again. There is nothing to repair: what was committed is done, and everything
//! else is still queued.

mod attachment;
mod commit;
mod connection;
mod coordination;
mod host_changes;
mod hosts;
mod join;
mod lease;
mod output_checkpoints;
mod plugin_registry;
mod pooled;
mod removal;
mod runs;
mod tables;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::Mutex;
use scrape_core::model::{Backlog, Fingerprint, HostId, Lease, Priority, Queued, SiteStats, Timestamp};

use super::commit::{from_bytes, to_bytes};
use super::{Batch, CommitResult, FinishReason, OutputCheckpoint, PluginRegistry, Run, Runs, Store, WorkerUpdate};
use connection::{Connection, get_u64};
use hosts::LeasedHost;
pub use join::JoinOptions;
use join::Membership;
use lease::{WorkerLease, lease_expired};
use output_checkpoints::SELECT_CHECKPOINT;
pub use output_checkpoints::open_output_checkpoints;
use plugin_registry::PostgresPluginRegistry;
pub use runs::{ReaderConnection, open_runs};

/// The domain under which the whole run's page budget is stored.
const WHOLE_RUN_DOMAIN: &str = "";

/// One worker's view of a run that is open in PostgreSQL.
pub struct SharedStore {
    /// Identifies the run and this worker. A worker that has been disconnected passes it back to rejoin the same run.
    pub membership: Membership,
    /// The crawl's name in the database.
    crawl: String,
    /// The connection for single statements, which any thread may use. Transactions use the writer's connection.
    control: Arc<Connection>,
    writer: tokio::sync::Mutex<commit::Writer>,
    runs: Arc<dyn Runs>,
    worker_lease: Arc<WorkerLease>,
    is_leader: AtomicBool,
    has_global_rate: bool,
    /// The folder on this machine that holds this worker's WARC files.
    archive_folder: PathBuf,
    state: Mutex<WorkerState>,
}

/// What a worker remembers between statements.
#[derive(Default)]
struct WorkerState {
    hosts: HashMap<HostId, LeasedHost>,
    /// The domains from whose page budgets this worker has asked for a share.
    budget_domains: HashSet<String>,
    /// How many more hosts this worker may lease.
    lease_quota: usize,
    /// The run's version at the last sync, if this worker was idle then.
    idle_version: Option<i64>,
    /// The number of the last commit whose adopted hosts this worker has read.
    last_adoption_commit: i64,
}

impl SharedStore {
    /// Returns the registry through which this worker shares reloaded plugins with the others.
    pub fn plugin_registry(&self) -> impl PluginRegistry + use<> {
        PostgresPluginRegistry {
            connection: Arc::clone(&self.control),
            worker_lease: Arc::downgrade(&self.worker_lease),
            run_id: self.membership.run_id,
        }
    }
}

impl Store for SharedStore {
    const IS_SHARED: bool = true;

    async fn lease(&self, count: usize, min_priority: Priority) -> Result<Vec<Lease>> {
        self.lease_hosts(count, min_priority).await
    }

    async fn release(&self, host: HostId, handover: Vec<u8>) -> Result<()> {
        self.release_host(host, &handover).await
    }

    async fn take(&self, host: HostId, count: usize, min_priority: Priority) -> Result<(Vec<Queued>, Backlog)> {
        self.take_requests(host, count, min_priority).await
    }

    async fn reserve_pages(&self, domain: Option<&str>, limit: u64) -> Result<u64> {
        let Membership { run_id, worker_id, .. } = self.membership;
        let domain = domain.unwrap_or(WHOLE_RUN_DOMAIN);
        self.state.lock().budget_domains.insert(domain.to_owned());

        let sql = "SELECT reserve($1, $2, $3, $4) AS share";
        let row = self.control.query_one(sql, &[&run_id, &worker_id, &domain, &(limit as i64)]).await?;
        Ok(get_u64(&row, "share"))
    }

    async fn has_seen(&self, host: Option<HostId>, fingerprint: Fingerprint) -> Result<bool> {
        let host_id = match host {
            Some(host) => host.0 as i64,
            None => self.membership.placeholder_host_id(),
        };
        let sql = "SELECT 1 FROM seen WHERE host = $1 AND fingerprint = $2";
        let row = self.control.query_opt(sql, &[&host_id, &(fingerprint.0 as i64)]).await?;
        Ok(row.is_some())
    }

    async fn commit(&self, batch: Batch) -> Result<CommitResult> {
        self.writer.lock().await.commit(self, batch).await
    }

    fn runs(&self) -> Arc<dyn Runs> {
        Arc::clone(&self.runs)
    }

    fn may_fetch(&self) -> bool {
        self.worker_lease.is_valid()
    }

    fn is_leader(&self) -> bool {
        self.is_leader.load(Ordering::Acquire)
    }

    async fn sync_workers(&self, is_idle: bool) -> Result<WorkerUpdate> {
        self.exchange_updates(is_idle).await
    }

    async fn new_adopted_hosts(&self) -> Result<Vec<String>> {
        let mut last_commit = self.state.lock().last_adoption_commit;
        let sql = "SELECT commit, hosts FROM adopted WHERE run = $1 AND commit > $2";
        let rows = self.control.query(sql, &[&self.membership.run_id, &last_commit]).await?;

        let mut adopted = Vec::new();
        for row in rows {
            last_commit = last_commit.max(row.get("commit"));
            adopted.extend(row.get::<_, Vec<String>>("hosts"));
        }
        self.state.lock().last_adoption_commit = last_commit;
        Ok(adopted)
    }

    async fn await_other_workers(&self, finish_reason: FinishReason) -> Result<FinishReason> {
        self.finish_and_wait(finish_reason).await
    }

    async fn output_checkpoint(&self, output: &str) -> Result<Option<OutputCheckpoint>> {
        let Some(row) = self.control.query_opt(SELECT_CHECKPOINT, &[&self.crawl, &output]).await? else {
            return Ok(None);
        };
        Ok(Some(from_bytes(row.get("delivery"))?))
    }

    async fn save_output_checkpoint(&self, output: &str, checkpoint: &OutputCheckpoint) -> Result<()> {
        // A retired worker saves nothing, since another may have become the leader.
        let sql = "
            INSERT INTO deliveries
            SELECT $1, $2, $3 FROM workers WHERE id = $4 AND NOT is_retired
            ON CONFLICT (crawl, output) DO UPDATE SET delivery = excluded.delivery
            RETURNING 1";
        let bytes = to_bytes(checkpoint);
        let saved = self.control.query_opt(sql, &[&self.crawl, &output, &bytes, &self.membership.worker_id]).await?;
        saved.ok_or_else(lease_expired)?;
        Ok(())
    }

    async fn busiest_sites(&self, count: usize) -> Result<(Vec<(String, SiteStats)>, usize)> {
        let sql = "
            SELECT name, fetched, failed, records, begun, count(*) OVER () AS host_count
            FROM hosts
            WHERE run = $1 AND fetched + failed + records > 0
            ORDER BY fetched + failed DESC, id
            LIMIT $2";
        let rows = self.control.query(sql, &[&self.membership.run_id, &(count as i64)]).await?;

        let mut busiest = Vec::with_capacity(rows.len());
        for row in &rows {
            let counts = SiteStats {
                fetched: get_u64(row, "fetched"),
                failed: get_u64(row, "failed"),
                records: get_u64(row, "records"),
                started: get_u64(row, "begun"),
            };
            busiest.push((row.get("name"), counts));
        }
        let host_count = rows.first().map_or(0, |row| get_u64(row, "host_count"));
        Ok((busiest, host_count as usize))
    }

    /// Retires this worker. Only the leader also marks the run as finished.
    async fn close(&self, finish_reason: Option<FinishReason>) -> Result<()> {
        let Membership { run_id, worker_id, .. } = self.membership;
        let row = self.control.query_one("SELECT run FROM runs WHERE id = $1", &[&run_id]).await?;
        let mut run: Run = from_bytes(row.get("run"))?;
        run.finished = match finish_reason {
            Some(reason) if self.is_leader() => Some((Timestamp::now(), reason)),
            _ => None,
        };

        let sql = "
            WITH retired AS (
                UPDATE workers SET is_retired = true WHERE id = $2 AND NOT is_retired RETURNING id
            )
            UPDATE runs
            SET version = version + 1,
                is_closed = is_closed OR $3,
                run = CASE WHEN $3 THEN $4 ELSE run END
            WHERE id = $1 AND EXISTS (SELECT FROM retired)
            RETURNING 1";
        let is_finished = run.finished.is_some();
        let updated = self.control.query_opt(sql, &[&run_id, &worker_id, &is_finished, &to_bytes(&run)]).await?;
        updated.ok_or_else(lease_expired)?;
        Ok(())
    }
}
