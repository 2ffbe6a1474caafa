//! Collects what one commit does to each host, and applies it to the rows of `hosts` and `budgets`.
//!
//! Hosts are locked in the order of their ids, so that two workers' commits cannot deadlock.

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::model::{HostId, Priority, SiteStats};
use scrape_core::policy::domain::self_and_parents;
use tokio_postgres::Row;

use super::connection::{Connection, Parameters};
use super::{Membership, SharedStore, WHOLE_RUN_DOMAIN, WorkerState};

/// What one commit does to one host.
#[derive(Default)]
pub struct HostChange {
    /// The change in the number of queued requests, indexed by priority.
    pub queued: [i64; Priority::ALL.len()],
    /// What is added to the host's counts.
    pub counts: SiteStats,
    /// How many of the host's requests have finished.
    pub done: i64,
    /// The last port that answered.
    pub answered_on: Option<i32>,
}

/// What one commit does to each host.
#[derive(Default)]
pub struct HostChanges {
    by_host: BTreeMap<HostId, HostChange>,
}

impl HostChanges {
    /// Returns the change to a host, and adds the host to those that the commit locks and updates.
    pub fn include(&mut self, host: HostId) -> &mut HostChange {
        self.by_host.entry(host).or_default()
    }

    /// Charges the commit's pages to this worker's share of each page budget.
    pub async fn charge_budgets(&self, connection: &Connection, store: &SharedStore) -> Result<()> {
        let Membership { run_id, worker_id, .. } = store.membership;
        let pages_by_domain = self.pages_by_budget(&store.state.lock());
        let sql = "UPDATE budgets SET spent = spent + $4 WHERE (run, domain, worker) = ($1, $2, $3)";
        for (domain, pages) in pages_by_domain {
            connection.execute(sql, &[&run_id, &domain, &worker_id, &pages]).await?;
        }
        Ok(())
    }

    /// Counts the pages begun under each budget that this worker has a share of.
    fn pages_by_budget(&self, state: &WorkerState) -> BTreeMap<String, i64> {
        let mut pages_by_domain = BTreeMap::new();
        for (id, change) in &self.by_host {
            if change.counts.started == 0 {
                continue;
            }
            let mut charge = |domain: &str| {
                if state.budget_domains.contains(domain) {
                    *pages_by_domain.entry(domain.to_owned()).or_default() += change.counts.started as i64;
                }
            };
            if let Some(host) = state.hosts.get(id) {
                for domain in self_and_parents(&host.name) {
                    charge(domain);
                }
            }
            charge(WHOLE_RUN_DOMAIN);
        }
        pages_by_domain
    }

    /// Locks and updates the hosts' rows. It returns the `id` and `queued` columns of each.
    pub async fn update_hosts(&self, connection: &Connection, worker_id: i64) -> Result<Vec<Row>> {
        let ids: Vec<i64> = self.by_host.keys().map(|host| host.0 as i64).collect();
        connection.execute("SELECT 1 FROM hosts WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE", &[&ids]).await?;

        let sql = "
            UPDATE hosts
            SET queued = ARRAY[queued[1] + continuation, queued[2] + high, queued[3] + normal, queued[4] + low],
                fetched = hosts.fetched + new.fetched,
                failed = hosts.failed + new.failed,
                records = hosts.records + new.records,
                begun = hosts.begun + new.begun,
                has_news = has_news OR worker IS DISTINCT FROM $1,
                caution = greatest(caution - done, 0),
                is_in_hand = is_in_hand AND done = 0,
                answered_on = CASE
                    WHEN port <> ALL (answered_on) AND port IS NOT NULL THEN answered_on || port
                    ELSE answered_on
                END
            FROM unnest(
                $2::bigint[],
                $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[],
                $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[],
                $11::bigint[], $12::integer[]
            ) new (
                id,
                continuation, high, normal, low,
                fetched, failed, records, begun,
                done, port
            )
            WHERE hosts.id = new.id
            RETURNING hosts.id, queued";
        let continuation = self.column(|change| change.queued[Priority::Continuation as usize]);
        let high = self.column(|change| change.queued[Priority::High as usize]);
        let normal = self.column(|change| change.queued[Priority::Normal as usize]);
        let low = self.column(|change| change.queued[Priority::Low as usize]);
        let fetched = self.column(|change| change.counts.fetched as i64);
        let failed = self.column(|change| change.counts.failed as i64);
        let records = self.column(|change| change.counts.records as i64);
        let begun = self.column(|change| change.counts.started as i64);
        let done = self.column(|change| change.done);
        let ports = self.column(|change| change.answered_on);
        let parameters: Parameters = &[
            &worker_id,
            &ids,
            &continuation,
            &high,
            &normal,
            &low,
            &fetched,
            &failed,
            &records,
            &begun,
            &done,
            &ports,
        ];
        connection.query(sql, parameters).await
    }

    /// Collects one value for each host, in the order of their ids.
    fn column<T>(&self, value: impl Fn(&HostChange) -> T) -> Vec<T> {
        self.by_host.values().map(value).collect()
    }
}
