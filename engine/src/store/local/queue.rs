//! The queue's index: fingerprints, and for each host the places in the log where its requests are written.
//!
//! The log's queue section is the index's only source: a commit and a replay both change it through [`Index::apply`].

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::hash::{BuildHasherDefault, Hasher};
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::store::commit::entry::Entry;
use crate::store::commit::{self, FrameDraft, Ledger, Section};
use scrape_core::model::{Backlog, Fingerprint, HostId, Priority, Request, RequestId, SiteStats};

pub fn read_request(mut log: &File, request_id: RequestId) -> Result<Request> {
    const USUAL_LENGTH: u64 = 512;
    let mut bytes = Vec::with_capacity(USUAL_LENGTH as usize);
    log.seek(SeekFrom::Start(request_id.0))?;
    log.take(USUAL_LENGTH).read_to_end(&mut bytes)?;
    let length = 4 + u64::from(u32::from_le_bytes(*bytes.first_chunk().context("the log ends early")?));
    log.take(length.saturating_sub(bytes.len() as u64)).read_to_end(&mut bytes)?;
    commit::from_bytes(&bytes[4..])
}

#[derive(Default)]
pub struct Index {
    seen: HashSet<Fingerprint, BuildHasherDefault<AlreadyHashed>>,
    ids: HashMap<Arc<str>, HostId>,
    pub hosts: Vec<HostQueue>,
    /// Hosts with requests that nobody holds, oldest first.
    unleased: VecDeque<HostId>,
    pub adopted: Vec<String>,
}

pub struct HostQueue {
    pub name: Arc<str>,
    pub counts: SiteStats,
    pub answered_on: Vec<u16>,
    waiting: BinaryHeap<Reverse<Place>>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unlisted,
    Unleased,
    Held,
}

/// A priority and a ticket in eight bytes. Tickets rise with time, so the least place is the next to serve.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u64);

impl Place {
    const SHIFT: u32 = 62;

    fn new(priority: Priority, request_id: RequestId) -> Self {
        Self((priority as u64) << Self::SHIFT | request_id.0)
    }

    fn priority(self) -> Priority {
        Priority::ALL[(self.0 >> Self::SHIFT) as usize]
    }

    fn request_id(self) -> RequestId {
        RequestId(self.0 & ((1 << Self::SHIFT) - 1))
    }
}

impl HostQueue {
    pub fn backlog(&self) -> Backlog {
        Backlog { count: self.waiting.len() as u64, best: self.waiting.peek().map(|place| place.0.priority()) }
    }

    pub fn is_held(&self) -> bool {
        self.standing == Standing::Held
    }
}

impl Ledger for Index {
    fn claim(&mut self, fingerprint: Fingerprint) -> bool {
        self.seen.insert(fingerprint)
    }

    /// A new host is written to the frame first.
    fn host_id(&mut self, name: &str, frame: &mut FrameDraft) -> HostId {
        self.ids.get(name).copied().unwrap_or_else(|| {
            frame.push(Section::Queue, &Entry::Host(name));
            self.add_host(name)
        })
    }
}

impl Index {
    pub fn has_seen(&self, fingerprint: Fingerprint) -> bool {
        self.seen.contains(&fingerprint)
    }

    fn add_host(&mut self, name: &str) -> HostId {
        let (id, name) = (HostId(self.hosts.len() as u64), Arc::<str>::from(name));
        self.ids.insert(Arc::clone(&name), id);
        self.hosts.push(HostQueue {
            name,
            counts: SiteStats::default(),
            answered_on: Vec::new(),
            waiting: BinaryHeap::new(),
            standing: Standing::Unlisted,
        });
        id
    }

    pub fn host(&mut self, id: HostId) -> Result<&mut HostQueue> {
        self.hosts.get_mut(id.0 as usize).context("the log names a host that it never introduced")
    }

    /// Makes a durable entry take effect. A done request is not removed: see [`Self::remove`].
    pub fn apply(&mut self, entry: &Entry, request_id: RequestId) -> Result<()> {
        match *entry {
            Entry::Host(name) if self.ids.contains_key(name) => {}
            Entry::Host(name) => _ = self.add_host(name),
            Entry::Queued { host, priority, fingerprint } => {
                self.seen.extend(fingerprint);
                self.host(host)?.waiting.push(Reverse(Place::new(priority, request_id)));
                self.list(host)?;
            }
            Entry::Done { host, counts, answered_on, .. } => {
                let host = self.host(host)?;
                host.counts.add(&counts);
                host.answered_on.extend(answered_on.filter(|port| !host.answered_on.contains(port)));
            }
            Entry::Replayed { host, counts } => self.host(host)?.counts.add(&counts),
            Entry::Seen(fingerprint) => _ = self.seen.insert(fingerprint),
            Entry::Adopted(host) => self.adopted.push(host.to_owned()),
            Entry::Reopened => self.hosts.iter_mut().for_each(|host| host.counts.failed = 0),
        }
        Ok(())
    }

    /// After a replay, takes out the requests that were done. In a live run, [`Self::take`] has already done so.
    pub fn remove(&mut self, mut done: Vec<RequestId>) {
        done.sort_unstable();
        for host in &mut self.hosts {
            host.waiting.retain(|place| done.binary_search(&place.0.request_id()).is_err());
            host.waiting.shrink_to_fit();
        }
    }

    fn list(&mut self, id: HostId) -> Result<()> {
        let host = self.host(id)?;
        if host.standing == Standing::Unlisted && !host.waiting.is_empty() {
            host.standing = Standing::Unleased;
            self.unleased.push_back(id);
        }
        Ok(())
    }

    pub fn lease(&mut self, count: usize, min_priority: Priority) -> Vec<HostId> {
        let mut leased = Vec::new();
        while leased.len() < count
            && let Some(id) = self.unleased.pop_front()
        {
            // The floor only rises, so a host below it need not be listed until it gains another request.
            let host = &mut self.hosts[id.0 as usize];
            let has_work = host.backlog().best.is_some_and(|best| best <= min_priority);
            host.standing = if has_work { Standing::Held } else { Standing::Unlisted };
            leased.extend(has_work.then_some(id));
        }
        leased
    }

    pub fn release(&mut self, id: HostId) -> Result<()> {
        let host = self.host(id)?;
        host.standing = Standing::Unlisted;
        host.waiting.shrink_to_fit();
        self.list(id)
    }

    pub fn take(&mut self, id: HostId, count: usize, min_priority: Priority) -> Result<(Vec<RequestId>, Backlog)> {
        let host = self.host(id)?;
        let next = || {
            host.waiting.peek().is_some_and(|place| place.0.priority() <= min_priority).then(|| host.waiting.pop())?
        };
        let request_ids = std::iter::from_fn(next).take(count).map(|place| place.0.request_id()).collect();
        Ok((request_ids, host.backlog()))
    }
}

/// Fingerprints are keyed hashes already.
#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    fn write_u64(&mut self, value: u64) {
        self.0 = value;
    }
}
