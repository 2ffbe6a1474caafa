//! How workers share hosts and the global rate, and agree that the run is over.
//!
//! It is over when every worker has been idle through one version of the run: each has then looked at the same state,
//! and found nothing to do.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;

use super::runs::stats_of;
use super::{LEASE, Membership, SharedStore, lapsed};
use crate::store::{FinishReason, Store, WorkerUpdate};

/// With this many hosts for each worker, there are enough for all, and they are not counted further.
const PLENTY: i64 = 4096;
const POLL: Duration = Duration::from_millis(100);

struct Standing {
    version: i64,
    finish_reason: Option<FinishReason>,
    is_closed: bool,
    are_others_done: bool,
}

/// How many hosts a worker may add, and how many it should give up. `loads` are the workers' numbers of hosts with work,
/// and `free` those that nobody holds.
fn balance(loads: &[usize], place: usize, free: usize) -> (usize, usize) {
    let total = loads.iter().sum::<usize>() + free;
    let (due, own) = (total / loads.len() + usize::from(place < total % loads.len()), loads[place]);
    let is_uneven = loads.iter().any(|other| other + 1 < own) && free == 0;
    (due.saturating_sub(own), if is_uneven { own.saturating_sub(due) } else { 0 })
}

impl SharedStore {
    async fn stand(&self, is_idle: bool) -> Result<Standing> {
        let (Membership { run, worker, .. }, idle_since) =
            (self.membership, self.holdings().idle_at.filter(|_| is_idle));
        self.control
            .run(
                "SELECT confer($1, $2, make_interval(secs => $3), $4, $5)::text",
                &[&run, &worker, &LEASE.as_secs_f64(), &is_idle, &idle_since],
            )
            .await?;
        let sql = "SELECT version, ending, is_closed, lead = $2 AND NOT is_closed,
                NOT EXISTS (SELECT FROM workers WHERE run = $1 AND NOT is_retired AND NOT is_done)
            FROM runs WHERE id = $1 AND EXISTS (SELECT FROM workers WHERE id = $2 AND NOT is_retired)";
        let row = self.control.row(sql, &[&run, &worker]).await?.ok_or_else(lapsed)?;
        self.is_leader.fetch_or(row.get::<_, Option<bool>>(3).unwrap_or(false), Ordering::AcqRel);
        let finish_reason = [FinishReason::Complete, FinishReason::MaxPages, FinishReason::MaxDuration]
            .into_iter()
            .find(|finish_reason| Some(finish_reason.name()) == row.get(1));
        Ok(Standing { version: row.get(0), finish_reason, is_closed: row.get(2), are_others_done: row.get(4) })
    }

    pub(super) async fn gather_news(&self, is_idle: bool) -> Result<WorkerUpdate> {
        let (Membership { run, worker, .. }, Standing { version, finish_reason, .. }) =
            (self.membership, self.stand(is_idle).await?);
        let counting = "WITH live AS (SELECT id FROM workers WHERE run = $1 AND NOT is_retired)
            SELECT live.id, (SELECT count(*) FROM hosts WHERE run = $1 AND worker = live.id AND has_work) FROM live
            UNION ALL SELECT NULL, count(*) FROM (
                SELECT FROM hosts WHERE run = $1 AND has_work AND worker IS NULL
                UNION ALL SELECT FROM workers JOIN hosts ON hosts.run = $1 AND worker = workers.id AND has_work WHERE workers.run = $1 AND is_retired
                LIMIT $2 * (SELECT count(*) FROM live)) free
            ORDER BY 1";
        // A row that is locked is being committed to, and so will come up again.
        let arriving = "WITH mine AS (SELECT id, queued, has_news, caution FROM hosts WHERE run = $1 AND worker = $2 AND has_work),
            told AS (UPDATE hosts SET has_news = false WHERE id IN (
                SELECT id FROM hosts WHERE id IN (SELECT id FROM mine WHERE has_news) FOR NO KEY UPDATE SKIP LOCKED) RETURNING id, queued)
            SELECT * FROM told UNION ALL SELECT id, queued FROM mine WHERE ($3 OR caution > 0) AND NOT has_news";
        let (counts, arrivals, stats) = tokio::try_join!(
            async { self.control.rows(counting, &[&run, &PLENTY]).await },
            async { self.control.rows(arriving, &[&run, &worker, &is_idle]).await },
            stats_of(&self.control, run),
        )?;
        let place = counts.iter().position(|row| row.get::<_, Option<i64>>(0) == Some(worker)).ok_or_else(lapsed)?;
        let mut loads: Vec<usize> = counts.iter().map(|row| row.get::<_, i64>(1) as usize).collect();
        let free = loads.pop().unwrap_or(0);
        let (room, surplus) = balance(&loads, place, free);
        let wanted = (loads[place] + room) as f64 / (loads.iter().sum::<usize>() + free).max(1) as f64;
        let rate_share = match self.has_global_rate {
            true => self.control.one("SELECT share_rate($1, $2, $3)", &[&run, &worker, &wanted]).await?.get(0),
            false => 1.0,
        };
        let mut holdings = self.holdings();
        // An idle worker's hosts may be at a limit, and must not keep it from the others.
        (holdings.room, holdings.idle_at) =
            if is_idle { (room.max(loads[place]).max(1), Some(version)) } else { (room, None) };
        let arrivals = arrivals.iter().filter_map(|row| holdings.backlog(row)).collect();
        Ok(WorkerUpdate { stats, arrivals, surplus: if is_idle { 0 } else { surplus }, rate_share, finish_reason })
    }

    pub(super) async fn wait_for_the_end(&self, finish_reason: FinishReason) -> Result<FinishReason> {
        let sql = "WITH done AS (UPDATE workers SET is_done = true WHERE id = $2 AND NOT is_retired RETURNING id)
            UPDATE runs SET ending = $3 WHERE id = $1 AND ending IS NULL AND EXISTS (SELECT FROM done)";
        self.control.run(sql, &[&self.membership.run, &self.membership.worker, &finish_reason.name()]).await?;
        loop {
            let standing = self.stand(false).await?;
            if standing.is_closed || (self.is_leader() && standing.are_others_done) {
                return Ok(standing.finish_reason.unwrap_or(finish_reason));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spread_of_hosts_becomes_even_and_then_stays_still() {
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..500 {
            let (mut loads, mut free): (Vec<usize>, _) =
                ((0..rng.usize(1..7)).map(|_| rng.usize(..3) * rng.usize(..20)).collect(), rng.usize(..9));
            let mut moves = Vec::new();
            for _ in 0..400 {
                let place = rng.usize(..loads.len());
                let (room, surplus) = balance(&loads, place, free);
                let taken = room.min(free);
                (loads[place], free) = (loads[place] + taken - surplus, free + surplus - taken);
                moves.push(taken + surplus);
            }
            let spread = loads.iter().max().unwrap() - loads.iter().min().unwrap();
            assert!(
                free == 0 && spread <= 1 && moves[300..].iter().all(|&moved| moved == 0),
                "{loads:?} and {free} free"
            );
        }
    }
}
