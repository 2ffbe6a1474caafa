//! Leasing hosts, and handing out their requests.
//!
//! A page may be what kills workers. So after a death each of that worker's hosts goes one page at a time for a while,
//! with the page in hand marked. One that is in hand at a death is tried alone, and after another it is given up.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use tokio_postgres::Row;

use super::{Holdings, SharedStore};
use crate::store::commit::from_bytes;
use scrape_core::model::{Backlog, HostId, HostThrottle, Lease, Priority, Queued, RequestId, Timestamp};

/// As many as the dead worker can have had in hand.
const PAGES_OF_CAUTION: i64 = 64;
const LETHAL_STRIKES: i64 = 2;

pub struct Held {
    pub name: String,
    /// Handed out, and not yet committed as done.
    pub in_hand: HashMap<RequestId, Priority>,
    pub caution: i64,
    /// A ticket, and how many deaths it has been in hand at.
    suspect: Option<(i64, i64)>,
}

impl Held {
    fn strikes(&self) -> i64 {
        self.suspect.map_or(0, |(_, strikes)| strikes)
    }

    pub fn settle(&mut self, request_id: RequestId) {
        self.in_hand.remove(&request_id);
        self.suspect.take_if(|(suspect, _)| *suspect == request_id.0 as i64);
        self.caution = (self.caution - 1).max(0);
    }
}

impl Holdings {
    fn must_wait(&self, held: &Held) -> bool {
        let is_on_trial = |held: &Held| held.strikes() > 0 && !held.in_hand.is_empty();
        (held.caution > 0 && !held.in_hand.is_empty()) || (held.strikes() > 0 && self.hosts.values().any(is_on_trial))
    }

    /// `row` starts with a host's id and its `queued`. None if the host is not held.
    pub fn backlog(&self, row: &Row) -> Option<(HostId, Backlog)> {
        let (id, mut queued) = (HostId(row.get::<_, i64>(0) as u64), row.get::<_, Vec<i64>>(1));
        let held = self.hosts.get(&id)?;
        held.in_hand.values().for_each(|&priority| queued[priority as usize] -= 1);
        let best =
            Priority::ALL.into_iter().find(|&priority| queued[priority as usize] > 0).filter(|_| !self.must_wait(held));
        Some((id, Backlog { count: queued.iter().map(|&count| count.max(0) as u64).sum(), best }))
    }
}

impl SharedStore {
    pub(super) async fn lease_hosts(&self, count: usize, min_priority: Priority) -> Result<Vec<Lease>> {
        let count = count.min(self.holdings().room) as i64;
        if count == 0 {
            return Ok(Vec::new());
        }
        let sql = "WITH gone AS (SELECT id, has_died FROM workers WHERE run = $1 AND is_retired),
            free AS (
                SELECT id, worker, coalesce(worker IN (SELECT id FROM gone WHERE has_died), false) AS is_bereaved FROM hosts
                WHERE run = $1 AND has_work AND (worker IS NULL OR worker IN (SELECT id FROM gone)) AND 0 < ANY (queued[1:$4])
                LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED)
            UPDATE hosts SET worker = $2, is_in_hand = false, strikes = strikes + (is_bereaved AND is_in_hand)::int,
                caution = CASE WHEN is_bereaved THEN $5 ELSE caution END,
                handover = CASE WHEN free.worker IS NULL AND (handover IS NULL OR released_at > now() - interval '10 minutes') THEN handover ELSE '' END
            FROM free WHERE hosts.id = free.id
            RETURNING hosts.id, queued, name, answered_on, extract(epoch FROM paused_until - now())::float8, slowed_to, handover, caution, suspect, strikes";
        let rows = self
            .control
            .rows(
                sql,
                &[&self.membership.run, &self.membership.worker, &count, &(min_priority as i32 + 1), &PAGES_OF_CAUTION],
            )
            .await?;
        let mut holdings = self.holdings();
        holdings.room = holdings.room.saturating_sub(rows.len());
        let lease = |row: &Row| {
            let suspect = row.get::<_, Option<i64>>(8).map(|request_id| (request_id, row.get(9)));
            let held = Held { name: row.get(2), in_hand: HashMap::new(), caution: row.get(7), suspect };
            holdings.hosts.insert(HostId(row.get::<_, i64>(0) as u64), held);
            let (id, backlog) = holdings.backlog(row)?;
            let pause = row.get::<_, Option<f64>>(4).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let throttle =
                HostThrottle { paused_until: Timestamp::now().after(pause.unwrap_or_default()), slowed_to: row.get(5) };
            let answered_on = row.get::<_, Vec<i32>>(3).into_iter().map(|port| port as u16).collect();
            Some(Lease { id, name: row.get(2), backlog, answered_on, throttle, handover: row.get(6) })
        };
        Ok(rows.iter().filter_map(lease).collect())
    }

    pub(super) async fn take_requests(
        &self,
        host: HostId,
        count: usize,
        min_priority: Priority,
    ) -> Result<(Vec<Queued>, Backlog)> {
        let (in_hand, count, is_cautious, suspect) = {
            let holdings = self.holdings();
            let Some(held) = holdings.hosts.get(&host) else { return Ok(Default::default()) };
            let in_hand: Vec<i64> = held.in_hand.keys().map(|request_id| request_id.0 as i64).collect();
            let count = if holdings.must_wait(held) {
                0
            } else if held.caution > 0 {
                1
            } else {
                count as i64
            };
            (in_hand, count, held.caution > 0, held.suspect)
        };
        // Tickets become visible out of order, so there is no place to go on from.
        let sql = "SELECT hosts.id, queued, ticket, request FROM hosts LEFT JOIN (
                SELECT * FROM queue WHERE host = $1 AND priority <= $2 AND ticket <> ALL ($3) ORDER BY priority, ticket LIMIT $4) next ON true
            WHERE hosts.id = $1 ORDER BY priority, ticket";
        let rows = self.control.rows(sql, &[&(host.0 as i64), &(min_priority as i16), &in_hand, &count]).await?;
        let mut taken = Vec::with_capacity(rows.len());
        for (row, request_id) in rows.iter().filter_map(|row| Some((row, row.get::<_, Option<i64>>(2)?))) {
            let strikes = suspect.filter(|(suspect, _)| *suspect == request_id).map_or(0, |(_, strikes)| strikes);
            if is_cautious {
                let sql = "UPDATE hosts SET suspect = $2, strikes = $3, is_in_hand = true WHERE id = $1";
                self.control.run(sql, &[&(host.0 as i64), &request_id, &strikes]).await?;
            }
            taken.push(Queued {
                request_id: RequestId(request_id as u64),
                request: from_bytes(row.get(3))?,
                is_poison: strikes >= LETHAL_STRIKES,
            });
        }
        let mut holdings = self.holdings();
        if let Some(held) = holdings.hosts.get_mut(&host) {
            held.in_hand.extend(taken.iter().map(|queued| (queued.request_id, queued.request.priority)));
            held.suspect.take_if(|(suspect, _)| taken.iter().any(|queued| queued.request_id.0 as i64 != *suspect));
        }
        let mut backlog =
            rows.first().and_then(|row| holdings.backlog(row)).map(|(_, backlog)| backlog).unwrap_or_default();
        // A commit that has just ended can make the counts look larger than they are. Its receipt puts them right.
        backlog.best.take_if(|best| taken.is_empty() && *best <= min_priority);
        Ok((taken, backlog))
    }
}
