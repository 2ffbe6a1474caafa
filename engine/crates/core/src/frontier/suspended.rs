//! Hosts whose pages a plugin keeps failing on. Their queues are left alone while the rest of the crawl goes on, and only
//! then logged as failures, for `--retry-failed`.

use std::time::Instant;

use super::Frontier;
use crate::model::{Failure, HostId};

impl Frontier {
    /// Sets a host aside if there is a complaint against its name. Returns the complaint, the first time.
    pub fn suspend_if(&mut self, id: HostId, suspension_reason: impl Fn(&str) -> Option<Failure>) -> Option<Failure> {
        let host = &self.hosts.get(&id)?.host;
        let failure = suspension_reason(&host.name).filter(|_| host.abandoned.is_none())?;
        self.shared.suspended.insert(id, failure.clone()).is_none().then_some(failure)
    }

    pub fn has_suspended_hosts(&self) -> bool {
        !self.shared.suspended.is_empty()
    }

    /// Returns the names of the hosts that go on again.
    pub fn resume_if(&mut self, is_mended: impl Fn(&str) -> bool, now: Instant) -> Vec<String> {
        let is_mended =
            |id: &HostId, _: &mut Failure| self.hosts.get(id).is_none_or(|entry| is_mended(&entry.host.name));
        let ids: Vec<HostId> = self.shared.suspended.extract_if(is_mended).map(|(id, _)| id).collect();
        ids.into_iter().filter_map(|id| self.update(id, now, |host, _| host.name.clone())).collect()
    }

    pub fn abandon_suspended_hosts(&mut self, now: Instant) {
        for (id, Failure { cause, detail }) in std::mem::take(&mut self.shared.suspended) {
            let failure = Failure::new(cause, format_args!("not requested, because {detail}"));
            self.update(id, now, |host, _| host.abandoned = Some(failure));
        }
    }
}
