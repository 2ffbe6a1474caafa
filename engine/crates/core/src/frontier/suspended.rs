//! Suspends hosts whose pages a plugin keeps failing on. Their queues are left alone while the rest of the crawl goes
//! on, and only then are logged as failures, for `--retry-failed`.

use std::time::Instant;

use super::Frontier;
use crate::model::{Failure, HostId};

impl Frontier {
    /// Suspends a host if `suspension_reason` gives a reason for its name. Returns the reason, unless the host was
    /// already suspended or abandoned.
    pub fn suspend_if(&mut self, id: HostId, suspension_reason: impl Fn(&str) -> Option<Failure>) -> Option<Failure> {
        let host = &self.hosts.get(&id)?.host;
        let reason = suspension_reason(&host.name)?;
        if host.abandoned.is_some() {
            return None;
        }

        let was_suspended = self.shared.suspended.insert(id, reason.clone()).is_some();
        if was_suspended { None } else { Some(reason) }
    }

    /// Notes that the whole crawl is paused, so that its limits do not slow other crawls of its hosts meanwhile.
    pub fn note_paused(&self) {
        for entry in self.hosts.values() {
            entry.host.stop_binding_others();
        }
    }

    /// Returns whether any host is suspended.
    pub fn has_suspended_hosts(&self) -> bool {
        !self.shared.suspended.is_empty()
    }

    /// Resumes each suspended host for whose name `has_recovered` is true, and returns their names.
    pub fn resume_if(&mut self, has_recovered: impl Fn(&str) -> bool, now: Instant) -> Vec<String> {
        let suspended: Vec<HostId> = self.shared.suspended.keys().copied().collect();
        let mut resumed = Vec::new();
        for id in suspended {
            let Some(entry) = self.hosts.get(&id) else {
                self.shared.suspended.remove(&id);
                continue;
            };
            if has_recovered(&entry.host.name) {
                resumed.push(entry.host.name.clone());
                self.shared.suspended.remove(&id);
                self.ensure_due(id, now);
            }
        }
        resumed
    }

    /// Stops waiting for the suspended hosts. Each page in their queues then fails without a request.
    pub fn abandon_suspended_hosts(&mut self, now: Instant) {
        for (id, Failure { cause, detail }) in std::mem::take(&mut self.shared.suspended) {
            let failure = Failure::new(cause, format_args!("not requested, because {detail}"));
            self.update(id, now, |host, _| host.abandoned = Some(failure));
        }
    }
}
