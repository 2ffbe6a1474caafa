//! What the crawl does when it is one of several workers that share a run.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Crawl;
use crate::net::fetch::Fetcher;
use crate::store::Store;

/// How often a busy worker exchanges news with the others.
const SYNC_INTERVAL: Duration = Duration::from_millis(400);

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Returns when to sync with the other workers next, or `None` if the run is not shared.
    pub(super) fn next_sync(&self, is_idle: bool) -> Option<Instant> {
        if !S::IS_SHARED {
            return None;
        }
        // An idle worker asks more often, since it is waiting for work or for the end of the run.
        let interval = if is_idle { SYNC_INTERVAL / 3 } else { SYNC_INTERVAL };
        Some(self.synced_at + interval)
    }

    /// Reports to the other workers, and takes up what they have done since the last sync.
    pub(super) async fn sync_workers(&mut self, is_idle: bool) -> Result<()> {
        let update = self.store.sync_workers(is_idle).await?;
        let now = Instant::now();
        self.stats = update.stats;
        self.agreed_finish = update.finish_reason;
        // Another worker may have released a host.
        self.may_lease = true;
        for (host, backlog) in update.arrivals {
            self.frontier.supply(host, Vec::new(), backlog, now);
        }
        self.frontier.rebalance(update.hosts_to_release, update.rate_share, is_idle, now);
        self.adopt_hosts().await?;

        // The outputs also write what the other workers have committed.
        (self.channels.on_commit)();
        self.synced_at = Instant::now();
        Ok(())
    }

    /// Brings the hosts that other workers' seeds have redirected to into scope.
    pub(super) async fn adopt_hosts(&self) -> Result<()> {
        for host in self.store.new_adopted_hosts().await? {
            self.context.scope.adopt(&host);
        }
        Ok(())
    }
}
