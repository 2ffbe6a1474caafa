//! How the store hands out work: host by host.

use bincode::{Decode, Encode};

use super::{Priority, Request, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct HostId(pub u64);

/// The store's name for a queued request. The request stays queued until a commit names its ticket as done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct RequestId(pub u64);

#[derive(Debug)]
pub struct Queued {
    pub request_id: RequestId,
    pub request: Request,
    /// Whether workers have died, again and again, with it in hand.
    pub is_poison: bool,
}

/// What the store holds for a host and has not handed out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub count: u64,
    pub best: Option<Priority>,
}

/// The sole right to fetch from a host.
#[derive(Debug)]
pub struct Lease {
    pub id: HostId,
    pub name: String,
    pub backlog: Backlog,
    /// The ports on which it has answered in this run.
    pub answered_on: Vec<u16>,
    pub throttle: HostThrottle,
    /// What the worker that last held it has left. It is empty if that worker died.
    pub handover: Option<Vec<u8>>,
}

/// What a host has asked of the crawler, kept so that a restart does not forget it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct HostThrottle {
    pub paused_until: Timestamp,
    pub slowed_to: Option<f64>,
}
