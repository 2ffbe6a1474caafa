//! The queue's index in memory: the fingerprints seen, and for each host the offsets of its requests in the log.
//!
//! The log's queue sections are the index's only source. Commits and recovery both go through [`QueueIndex::apply`].

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use scrape_core::model::{Backlog, Fingerprint, FingerprintSet, HostId, Priority, RequestId, SiteStats};

use crate::store::commit::entry::Entry;
use crate::store::commit::{FrameBuffer, Section, SeenSet};

/// The queues of all hosts in a run.
#[derive(Default)]
pub struct QueueIndex {
    seen: FingerprintSet,
    host_ids: HashMap<Arc<str>, HostId>,
    /// Every host of the run, indexed by its id.
    pub hosts: Vec<HostQueue>,
    /// The hosts in [`LeaseState::Available`], in the order in which they became so.
    available: VecDeque<HostId>,
    /// The hosts that seeds have redirected to.
    pub adopted: Vec<String>,
}

/// One host's waiting requests and counts.
pub struct HostQueue {
    /// The host's name.
    pub name: Arc<str>,
    /// The host's counts in this run.
    pub counts: SiteStats,
    /// The ports on which the host has answered in this run.
    pub answered_on: Vec<u16>,
    waiting: BinaryHeap<Reverse<QueueKey>>,
    lease_state: LeaseState,
}

#[derive(Clone, Copy, PartialEq)]
enum LeaseState {
    /// The host is neither leased nor on offer, because it has no request that could be served.
    Idle,
    /// The host is waiting to be leased.
    Available,
    /// The frontier has leased the host.
    Leased,
}

/// A priority and a request id packed into eight bytes. Ids rise with time, so the least key is the next to serve.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey(u64);

impl QueueKey {
    /// The priority takes the top two bits.
    const PRIORITY_SHIFT: u32 = 62;
    const REQUEST_ID_MASK: u64 = (1 << Self::PRIORITY_SHIFT) - 1;

    fn new(priority: Priority, request_id: RequestId) -> Self {
        Self((priority as u64) << Self::PRIORITY_SHIFT | request_id.0)
    }

    fn priority(self) -> Priority {
        Priority::ALL[(self.0 >> Self::PRIORITY_SHIFT) as usize]
    }

    fn request_id(self) -> RequestId {
        RequestId(self.0 & Self::REQUEST_ID_MASK)
    }
}

impl HostQueue {
    /// Summarizes the requests that have not been handed out.
    pub fn backlog(&self) -> Backlog {
        Backlog { count: self.waiting.len() as u64, top_priority: self.best_priority() }
    }

    /// Returns whether the frontier has leased the host.
    pub fn is_leased(&self) -> bool {
        self.lease_state == LeaseState::Leased
    }

    fn best_priority(&self) -> Option<Priority> {
        self.waiting.peek().map(|Reverse(key)| key.priority())
    }

    /// Returns whether a request of at least `min_priority` is waiting. More urgent priorities compare as less.
    fn has_work(&self, min_priority: Priority) -> bool {
        self.best_priority().is_some_and(|best| best <= min_priority)
    }
}

impl SeenSet for QueueIndex {
    fn claim(&mut self, fingerprint: Fingerprint) -> bool {
        self.seen.insert(fingerprint)
    }

    fn host_id(&mut self, name: &str, frame: &mut FrameBuffer) -> HostId {
        if let Some(&id) = self.host_ids.get(name) {
            return id;
        }
        frame.push(Section::Queue, &Entry::Host(name));
        self.add_host(name)
    }
}

impl QueueIndex {
    /// Returns whether the run knows a fingerprint.
    pub fn has_seen(&self, fingerprint: Fingerprint) -> bool {
        self.seen.contains(&fingerprint)
    }

    fn add_host(&mut self, name: &str) -> HostId {
        let id = HostId(self.hosts.len() as u64);
        let name = Arc::<str>::from(name);
        self.host_ids.insert(Arc::clone(&name), id);
        self.hosts.push(HostQueue {
            name,
            counts: SiteStats::default(),
            answered_on: Vec::new(),
            waiting: BinaryHeap::new(),
            lease_state: LeaseState::Idle,
        });
        id
    }

    /// Returns the host with this id. The id may come from the disk, so an unknown one is an error and not a panic.
    pub fn host_mut(&mut self, id: HostId) -> Result<&mut HostQueue> {
        self.hosts.get_mut(id.0 as usize).context("the log names a host that it never introduced")
    }

    /// Applies an entry that is durable. `request_id` is the id of the request that the entry queues, if it queues one.
    ///
    /// A request that is done is not removed here: see [`Self::remove_done`].
    pub fn apply(&mut self, entry: &Entry, request_id: RequestId) -> Result<()> {
        match *entry {
            Entry::Host(name) => {
                // In a live run, the host was added when the commit was prepared.
                if !self.host_ids.contains_key(name) {
                    self.add_host(name);
                }
            }
            Entry::Queued { host, priority, fingerprint } => {
                if let Some(fingerprint) = fingerprint {
                    self.seen.insert(fingerprint);
                }
                self.host_mut(host)?.waiting.push(Reverse(QueueKey::new(priority, request_id)));
                self.offer_for_lease(host)?;
            }
            Entry::Done { host, counts, answered_on, .. } => {
                let host = self.host_mut(host)?;
                host.counts.add(&counts);
                if let Some(port) = answered_on
                    && !host.answered_on.contains(&port)
                {
                    host.answered_on.push(port);
                }
            }
            Entry::Noted(_) | Entry::Reused => {}
            Entry::Replayed { host, counts } => self.host_mut(host)?.counts.add(&counts),
            Entry::Seen(fingerprint) => {
                self.seen.insert(fingerprint);
            }
            Entry::Adopted(host) => self.adopted.push(host.to_owned()),
            Entry::Reopened => {
                for host in &mut self.hosts {
                    host.counts.failed = 0;
                }
            }
        }
        Ok(())
    }

    /// Removes the requests that the log marks as done, at the end of recovery. In a live run, [`Self::take`] has
    /// already removed them.
    pub fn remove_done(&mut self, mut done: Vec<RequestId>) {
        done.sort_unstable();
        for host in &mut self.hosts {
            host.waiting.retain(|Reverse(key)| done.binary_search(&key.request_id()).is_err());
            host.waiting.shrink_to_fit();
        }
    }

    /// Makes an idle host available, if it has requests.
    fn offer_for_lease(&mut self, id: HostId) -> Result<()> {
        let host = self.host_mut(id)?;
        if host.lease_state == LeaseState::Idle && !host.waiting.is_empty() {
            host.lease_state = LeaseState::Available;
            self.available.push_back(id);
        }
        Ok(())
    }

    /// Leases up to `count` hosts that have a request of at least `min_priority`, the longest waiting first.
    pub fn lease(&mut self, count: usize, min_priority: Priority) -> Vec<HostId> {
        let mut leased = Vec::new();
        while leased.len() < count
            && let Some(id) = self.available.pop_front()
        {
            let host = &mut self.hosts[id.0 as usize];
            if host.has_work(min_priority) {
                host.lease_state = LeaseState::Leased;
                leased.push(id);
            } else {
                // The minimum priority only rises, so the host need not be offered until it gains another request.
                host.lease_state = LeaseState::Idle;
            }
        }
        leased
    }

    /// Ends a host's lease, and offers the host again if it has requests left.
    pub fn release(&mut self, id: HostId) -> Result<()> {
        let host = self.host_mut(id)?;
        host.lease_state = LeaseState::Idle;
        host.waiting.shrink_to_fit();
        self.offer_for_lease(id)
    }

    /// Removes up to `count` of a host's requests of at least `min_priority`. It returns them and what remains.
    pub fn take(&mut self, id: HostId, count: usize, min_priority: Priority) -> Result<(Vec<RequestId>, Backlog)> {
        let host = self.host_mut(id)?;
        let mut request_ids = Vec::new();
        while request_ids.len() < count
            && host.has_work(min_priority)
            && let Some(Reverse(key)) = host.waiting.pop()
        {
            request_ids.push(key.request_id());
        }
        Ok((request_ids, host.backlog()))
    }
}
