//! Divides hosts, the global rate and page budgets with the other workers of a run. A host is given up only when all
//! that was started on it has been committed.

use std::time::Instant;

use super::Frontier;
use crate::model::HostId;

impl Frontier {
    /// Makes room for other workers: gives up `surplus` hosts, and keeps to `rate_share` of the global rate.
    ///
    /// `is_idle` is what this worker reported to the others. An idle worker has given its unspent page budgets back.
    pub fn rebalance(&mut self, surplus: usize, rate_share: f64, is_idle: bool, now: Instant) {
        if self.shared.settings.global_rate.rate.is_some() {
            self.shared.global_bucket.set_share(rate_share, now);
        }

        for id in self.choose_hosts_to_leave(surplus) {
            self.update(id, now, |host, _| host.is_leaving = true);
        }

        let was_exhausted = self.shared.budgets.reopen(is_idle);
        if was_exhausted {
            self.schedule_blocked_hosts(now);
        }
    }

    /// Empties the global bucket, since other workers may have used the global rate's first request.
    pub fn drain_global_rate(&mut self) {
        self.shared.global_bucket.drain();
    }

    /// Returns the hosts to give up so that, with those that are leaving already, at most `surplus` leave.
    fn choose_hosts_to_leave(&self, surplus: usize) -> Vec<HostId> {
        let active = self.hosts.iter().filter(|(id, _)| !self.shared.suspended.contains_key(id));
        let already_leaving = active.clone().filter(|(_, entry)| entry.host.is_leaving).count();
        let wanted = surplus.saturating_sub(already_leaving);
        active.filter(|(_, entry)| entry.host.can_leave()).take(wanted).map(|(id, _)| *id).collect()
    }

    /// Schedules every host that is waiting for an event and not for a time.
    fn schedule_blocked_hosts(&mut self, now: Instant) {
        let blocked: Vec<HostId> =
            self.hosts.iter().filter(|(_, entry)| entry.slot.is_none()).map(|(id, _)| *id).collect();
        for id in blocked {
            self.schedule(id, now);
        }
    }
}
