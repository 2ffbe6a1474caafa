//! How workers divide the hosts and the global rate between them, and agree that the run is over.
//!
//! The run is over when every worker has been idle throughout one version of it: each has then looked at the same
//! state, and found nothing to do.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use tokio_postgres::Row;

use super::connection::get_u64;
use super::lease::{LEASE_TIMEOUT, lease_expired};
use super::runs::load_stats;
use super::{Membership, SharedStore};
use crate::store::{FinishReason, Store, WorkerUpdate};

/// Free hosts are counted only up to this many for each worker, since there are then enough for all.
const MAX_COUNTED_HOSTS_PER_WORKER: i64 = 4096;
/// How often a worker that has stopped checks whether the others have too.
const FINISH_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The state of the run, as its row in `runs` gives it.
struct RunStatus {
    /// Rises with anything that could give an idle worker something to do.
    version: i64,
    /// Why crawling is over, if it is.
    finish_reason: Option<FinishReason>,
    /// Whether the leader has closed the run.
    is_closed: bool,
    /// Whether every worker that is not retired has stopped crawling.
    all_workers_done: bool,
}

/// How the hosts that have requests queued are spread over the workers.
#[derive(Debug)]
struct HostDistribution {
    /// How many each live worker has leased, in the order of the workers' ids.
    leased: Vec<usize>,
    /// How many no live worker has leased.
    free: usize,
}

/// What one worker should do to even out a [`HostDistribution`].
struct Rebalance {
    /// How many more hosts it may lease.
    quota: usize,
    /// How many hosts it should release.
    surplus: usize,
}

impl HostDistribution {
    /// Reads the rows of [`SharedStore::count_hosts`], whose last row counts the free hosts.
    fn from_rows(rows: &[Row]) -> Self {
        let mut leased: Vec<usize> = rows.iter().map(|row| get_u64(row, "host_count") as usize).collect();
        let free = leased.pop().unwrap_or(0);
        Self { leased, free }
    }

    fn total(&self) -> usize {
        self.leased.iter().sum::<usize>() + self.free
    }

    /// Compares the hosts of the worker at `worker_index` with its fair share.
    fn rebalance(&self, worker_index: usize) -> Rebalance {
        let total = self.total();
        let worker_count = self.leased.len();
        let mut fair_share = total / worker_count;
        // The first workers take the remainder, one host each.
        if worker_index < total % worker_count {
            fair_share += 1;
        }

        // Hosts are released only when none is free and another worker has at least two fewer.
        let current = self.leased[worker_index];
        let is_uneven = self.free == 0 && self.leased.iter().any(|other| other + 1 < current);
        let surplus = if is_uneven { current.saturating_sub(fair_share) } else { 0 };
        Rebalance { quota: fair_share.saturating_sub(current), surplus }
    }
}

impl SharedStore {
    /// Reports whether this worker is idle, and reads the run's status. On the way it retires the workers whose leases
    /// have expired, and becomes the leader if there is none.
    async fn report_status(&self, is_idle: bool) -> Result<RunStatus> {
        let Membership { run_id, worker_id, .. } = self.membership;
        let idle_version = if is_idle { self.state.lock().idle_version } else { None };
        // The lock makes the run's workers take turns. Without it, two that find no leader at the same time both win:
        // PostgreSQL does not run an update's subqueries again after it has waited for the row.
        let sql = "
            SELECT confer($1, $2, make_interval(secs => $3), $4, $5)::text
            FROM pg_advisory_xact_lock(hashtextextended('scrape_engine leader ' || $1::bigint, 0))";
        let lease_seconds = LEASE_TIMEOUT.as_secs_f64();
        self.control.execute(sql, &[&run_id, &worker_id, &lease_seconds, &is_idle, &idle_version]).await?;

        let sql = "
            SELECT version, ending, is_closed,
                lead = $2 AND NOT is_closed AS is_leader,
                NOT EXISTS (SELECT FROM workers WHERE run = $1 AND NOT is_retired AND NOT is_done) AS all_workers_done
            FROM runs
            WHERE id = $1 AND EXISTS (SELECT FROM workers WHERE id = $2 AND NOT is_retired)";
        let row = self.control.query_opt(sql, &[&run_id, &worker_id]).await?.ok_or_else(lease_expired)?;

        // The column is null while the run has no leader.
        let is_leader: Option<bool> = row.get("is_leader");
        self.is_leader.fetch_or(is_leader.unwrap_or(false), Ordering::AcqRel);

        let finish_reason: Option<&str> = row.get("ending");
        Ok(RunStatus {
            version: row.get("version"),
            finish_reason: finish_reason.and_then(FinishReason::from_name),
            is_closed: row.get("is_closed"),
            all_workers_done: row.get("all_workers_done"),
        })
    }

    /// Counts the hosts that have requests queued. There is one row for each live worker, in the order of their ids,
    /// and a last row with a null id for the hosts that are free or belong to retired workers.
    async fn count_hosts(&self) -> Result<Vec<Row>> {
        let sql = "
            WITH live AS (
                SELECT id FROM workers WHERE run = $1 AND NOT is_retired
            )
            SELECT live.id, (SELECT count(*) FROM hosts WHERE run = $1 AND worker = live.id AND has_work) AS host_count
            FROM live
            UNION ALL
            SELECT NULL, count(*)
            FROM (
                SELECT FROM hosts WHERE run = $1 AND has_work AND worker IS NULL
                UNION ALL
                SELECT FROM workers JOIN hosts ON hosts.run = $1 AND worker = workers.id AND has_work
                WHERE workers.run = $1 AND is_retired
                LIMIT $2 * (SELECT count(*) FROM live)
            ) free
            ORDER BY 1";
        self.control.query(sql, &[&self.membership.run_id, &MAX_COUNTED_HOSTS_PER_WORKER]).await
    }

    /// Returns the `id` and `queued` of this worker's hosts that other workers have added requests to, and clears their
    /// flags. It also returns the hosts that go one page at a time, and every host with work if this worker is idle.
    async fn collect_arrivals(&self, is_idle: bool) -> Result<Vec<Row>> {
        // A locked row is being committed to, so it can be skipped: it will come up again.
        let sql = "
            WITH leased AS (
                SELECT id, queued, has_news, caution FROM hosts WHERE run = $1 AND worker = $2 AND has_work
            ), cleared AS (
                UPDATE hosts SET has_news = false
                WHERE id IN (
                    SELECT id FROM hosts
                    WHERE id IN (SELECT id FROM leased WHERE has_news)
                    FOR NO KEY UPDATE SKIP LOCKED
                )
                RETURNING id, queued
            )
            SELECT * FROM cleared
            UNION ALL
            SELECT id, queued FROM leased WHERE ($3 OR caution > 0) AND NOT has_news";
        let Membership { run_id, worker_id, .. } = self.membership;
        self.control.query(sql, &[&run_id, &worker_id, &is_idle]).await
    }

    /// Asks for a share of the global rate, and returns the share that is granted.
    async fn claim_rate_share(&self, wanted: f64) -> Result<f64> {
        if !self.has_global_rate {
            return Ok(1.0);
        }
        let Membership { run_id, worker_id, .. } = self.membership;
        let row = self.control.query_one("SELECT share_rate($1, $2, $3)", &[&run_id, &worker_id, &wanted]).await?;
        Ok(row.get(0))
    }

    /// Implements [`Store::sync_workers`].
    pub(super) async fn exchange_updates(&self, is_idle: bool) -> Result<WorkerUpdate> {
        let Membership { run_id, worker_id, .. } = self.membership;
        let status = self.report_status(is_idle).await?;
        let (count_rows, arrival_rows, stats) =
            tokio::try_join!(self.count_hosts(), self.collect_arrivals(is_idle), load_stats(&self.control, run_id))?;

        let worker_index = count_rows
            .iter()
            .position(|row| row.get::<_, Option<i64>>("id") == Some(worker_id))
            .ok_or_else(lease_expired)?;
        let distribution = HostDistribution::from_rows(&count_rows);
        let leased_count = distribution.leased[worker_index];
        let Rebalance { quota, mut surplus } = distribution.rebalance(worker_index);

        // The rate is divided in proportion to the hosts.
        let wanted_share = (leased_count + quota) as f64 / distribution.total().max(1) as f64;
        let rate_share = self.claim_rate_share(wanted_share).await?;

        let mut state = self.state.lock();
        if is_idle {
            // An idle worker's hosts may have reached a page limit, and must not keep it from leasing others.
            state.lease_quota = quota.max(leased_count).max(1);
            state.idle_version = Some(status.version);
            surplus = 0;
        } else {
            state.lease_quota = quota;
            state.idle_version = None;
        }
        let arrivals = arrival_rows.iter().filter_map(|row| state.backlog(row)).collect();
        Ok(WorkerUpdate { stats, arrivals, hosts_to_release: surplus, rate_share, finish_reason: status.finish_reason })
    }

    /// Implements [`Store::await_other_workers`].
    pub(super) async fn finish_and_wait(&self, finish_reason: FinishReason) -> Result<FinishReason> {
        let Membership { run_id, worker_id, .. } = self.membership;
        let sql = "
            WITH done AS (
                UPDATE workers SET is_done = true WHERE id = $2 AND NOT is_retired RETURNING id
            )
            UPDATE runs SET ending = $3
            WHERE id = $1 AND ending IS NULL AND EXISTS (SELECT FROM done)";
        self.control.execute(sql, &[&run_id, &worker_id, &finish_reason.name()]).await?;

        loop {
            let status = self.report_status(false).await?;
            if status.is_closed || (self.is_leader() && status.all_workers_done) {
                return Ok(status.finish_reason.unwrap_or(finish_reason));
            }
            tokio::time::sleep(FINISH_POLL_INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_distribution_of_hosts_becomes_even_and_then_stops_changing() {
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..500 {
            let worker_count = rng.usize(1..7);
            let leased = (0..worker_count).map(|_| rng.usize(..3) * rng.usize(..20)).collect();
            let mut hosts = HostDistribution { leased, free: rng.usize(..9) };

            let mut moves = Vec::new();
            for _ in 0..400 {
                let worker = rng.usize(..worker_count);
                let Rebalance { quota, surplus } = hosts.rebalance(worker);
                let taken = quota.min(hosts.free);
                hosts.leased[worker] = hosts.leased[worker] + taken - surplus;
                hosts.free = hosts.free + surplus - taken;
                moves.push(taken + surplus);
            }

            let spread = hosts.leased.iter().max().unwrap() - hosts.leased.iter().min().unwrap();
            assert_eq!(hosts.free, 0, "{hosts:?}");
            assert!(spread <= 1, "{hosts:?}");
            assert!(moves[300..].iter().all(|&moved| moved == 0), "{hosts:?}");
        }
    }
}
