//! The store in PostgreSQL, which any number of workers share with no coordinator.
//!
//! One worker at a time holds a host, and runs it through the same frontier as on one machine. A worker's leases stand or
//! fall together, with its row in `workers`. After any doubt about the database it drops everything and joins afresh, so
//! there is no state to repair: what was committed is done, and the rest is still queued.

mod commit;
mod coordination;
mod hosts;
mod join;
mod connection;
mod plugin_registry;
mod runs;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Disconnected;
use anyhow::Result;
pub use join::JoinOptions;
use join::Membership;
use connection::Link;
use plugin_registry::PostgresPluginRegistry;
pub use runs::runs;

use super::commit::{from_bytes, to_bytes};
use super::{Batch, CommitResult, FinishReason, OutputCheckpoint, Runs, Store, WorkerUpdate};
use scrape_core::model::{Backlog, Fingerprint, HostId, Lease, Priority, Queued, SiteStats, Timestamp};

/// Others take a worker's hosts this long after it last renewed its lease.
const LEASE: Duration = Duration::from_secs(15);
/// It starts no request after this long, by its own clock.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);

pub struct SharedStore {
    pub membership: Membership,
    crawl: String,
    /// For single statements, from any thread.
    control: Arc<Link>,
    writer: tokio::sync::Mutex<commit::Writer>,
    runs: Arc<dyn Runs>,
    tenure: Arc<Tenure>,
    is_leader: AtomicBool,
    has_global_rate: bool,
    archive_folder: PathBuf,
    holdings: Mutex<Holdings>,
}

/// When the last renewal that succeeded was sent.
struct Tenure(Mutex<Instant>);

#[derive(Default)]
struct Holdings {
    hosts: HashMap<HostId, hosts::Held>,
    /// The limits that this worker has had a share of.
    domains: HashSet<String>,
    /// How many more hosts are its due.
    room: usize,
    /// The run's version at the last conference, if this worker was idle then.
    idle_at: Option<i64>,
    adopted_up_to: i64,
}

impl Tenure {
    fn is_sure(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed() < TRUSTED_FOR
    }

    /// Goes on until the store is dropped or the lease is gone.
    async fn keep(tenure: std::sync::Weak<Self>, link: Arc<Link>, worker: i64) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let (Some(tenure), sent_at) = (tenure.upgrade(), Instant::now()) else { return };
            match link
                .row("UPDATE workers SET renewed_at = now() WHERE id = $1 AND NOT is_retired RETURNING id", &[&worker])
                .await
            {
                Ok(Some(_)) => *tenure.0.lock().unwrap_or_else(PoisonError::into_inner) = sent_at,
                // The next conference finds the same, and says so.
                Ok(None) => return,
                Err(_) => {}
            }
        }
    }
}

fn lapsed() -> Disconnected {
    Disconnected("this worker's lease has run out".to_owned())
}

impl SharedStore {
    fn holdings(&self) -> MutexGuard<'_, Holdings> {
        self.holdings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn plugin_registry(&self) -> impl super::PluginRegistry + use<> {
        PostgresPluginRegistry {
            link: Arc::clone(&self.control),
            tenure: Arc::downgrade(&self.tenure),
            run: self.membership.run,
        }
    }
}

impl Store for SharedStore {
    const IS_SHARED: bool = true;

    async fn lease(&self, count: usize, min_priority: Priority) -> Result<Vec<Lease>> {
        self.lease_hosts(count, min_priority).await
    }

    async fn release(&self, host: HostId, handover: Vec<u8>) -> Result<()> {
        self.holdings().hosts.remove(&host);
        let sql = "WITH freed AS (UPDATE hosts SET worker = NULL, handover = $3, released_at = now(), is_in_hand = false WHERE id = $1 AND worker = $2 RETURNING run, has_work)
            UPDATE runs SET version = version + 1 WHERE id = (SELECT run FROM freed WHERE has_work)";
        self.control.run(sql, &[&(host.0 as i64), &self.membership.worker, &handover]).await
    }

    async fn take(&self, host: HostId, count: usize, min_priority: Priority) -> Result<(Vec<Queued>, Backlog)> {
        self.take_requests(host, count, min_priority).await
    }

    async fn reserve_pages(&self, domain: Option<&str>, limit: u64) -> Result<u64> {
        let (Membership { run, worker, .. }, domain) = (self.membership, domain.unwrap_or_default());
        self.holdings().domains.insert(domain.to_owned());
        Ok(self
            .control
            .one("SELECT reserve($1, $2, $3, $4)", &[&run, &worker, &domain, &(limit as i64)])
            .await?
            .get::<_, i64>(0) as u64)
    }

    async fn has_seen(&self, host: Option<HostId>, fingerprint: Fingerprint) -> Result<bool> {
        let host = host.map_or(self.membership.no_host(), |host| host.0 as i64);
        Ok(self
            .control
            .row("SELECT 1 FROM seen WHERE host = $1 AND fingerprint = $2", &[&host, &(fingerprint.0 as i64)])
            .await?
            .is_some())
    }

    async fn commit(&self, batch: Batch) -> Result<CommitResult> {
        self.writer.lock().await.commit(self, batch).await
    }

    fn runs(&self) -> Arc<dyn Runs> {
        Arc::clone(&self.runs)
    }

    fn may_fetch(&self) -> bool {
        self.tenure.is_sure()
    }

    fn is_leader(&self) -> bool {
        self.is_leader.load(Ordering::Acquire)
    }

    async fn sync_workers(&self, is_idle: bool) -> Result<WorkerUpdate> {
        self.gather_news(is_idle).await
    }

    async fn adoptions(&self) -> Result<Vec<String>> {
        let known = self.holdings().adopted_up_to;
        let rows = self
            .control
            .rows("SELECT commit, hosts FROM adopted WHERE run = $1 AND commit > $2", &[&self.membership.run, &known])
            .await?;
        self.holdings().adopted_up_to = rows.iter().map(|row| row.get(0)).fold(known, i64::max);
        Ok(rows.iter().flat_map(|row| row.get::<_, Vec<String>>(1)).collect())
    }

    async fn await_others(&self, finish_reason: FinishReason) -> Result<FinishReason> {
        self.wait_for_the_end(finish_reason).await
    }

    async fn output_checkpoint(&self, output: &str) -> Result<Option<OutputCheckpoint>> {
        let row = self
            .control
            .row("SELECT delivery FROM deliveries WHERE crawl = $1 AND output = $2", &[&self.crawl, &output])
            .await?;
        row.map(|row| from_bytes(row.get(0))).transpose()
    }

    async fn save_output_checkpoint(&self, output: &str, output_checkpoint: &OutputCheckpoint) -> Result<()> {
        let sql = "INSERT INTO deliveries SELECT $1, $2, $3 FROM workers WHERE id = $4 AND NOT is_retired
            ON CONFLICT (crawl, output) DO UPDATE SET delivery = excluded.delivery RETURNING 1";
        self.control
            .row(sql, &[&self.crawl, &output, &to_bytes(output_checkpoint), &self.membership.worker])
            .await?
            .ok_or_else(lapsed)?;
        Ok(())
    }

    async fn busiest_sites(&self, count: usize) -> Result<(Vec<(String, SiteStats)>, usize)> {
        let sql = "SELECT name, fetched, failed, records, begun, count(*) OVER () FROM hosts WHERE run = $1 AND fetched + failed > 0
            ORDER BY fetched + failed DESC, id LIMIT $2";
        let rows = self.control.rows(sql, &[&self.membership.run, &(count as i64)]).await?;
        let site = |row: &tokio_postgres::Row| {
            let [fetched, failed, records, begun] = [1, 2, 3, 4].map(|at| row.get::<_, i64>(at) as u64);
            (row.get(0), SiteStats { fetched, failed, records, begun })
        };
        Ok((rows.iter().map(site).collect(), rows.first().map_or(0, |row| row.get::<_, i64>(5) as usize)))
    }

    async fn close(&self, finish_reason: Option<FinishReason>) -> Result<()> {
        let Membership { run: id, worker, .. } = self.membership;
        let mut run: super::Run =
            from_bytes(self.control.one("SELECT run FROM runs WHERE id = $1", &[&id]).await?.get(0))?;
        run.finished =
            finish_reason.filter(|_| self.is_leader()).map(|finish_reason| (Timestamp::now(), finish_reason));
        let sql = "WITH gone AS (UPDATE workers SET is_retired = true WHERE id = $2 AND NOT is_retired RETURNING id)
            UPDATE runs SET version = version + 1, is_closed = is_closed OR $3, run = CASE WHEN $3 THEN $4 ELSE run END
            WHERE id = $1 AND EXISTS (SELECT FROM gone) RETURNING 1";
        self.control.row(sql, &[&id, &worker, &run.finished.is_some(), &to_bytes(&run)]).await?.ok_or_else(lapsed)?;
        Ok(())
    }
}
