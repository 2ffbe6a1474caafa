//! The values with which the store hands out work. It does so host by host, and a host has one holder at a time.

use bincode::{Decode, Encode};

use super::{Priority, Request, Timestamp};

/// The store's id for a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct HostId(pub u64);

/// The store's id for a queued request. The request stays queued until a commit names this id as done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct RequestId(pub u64);

/// A request that the store has handed out.
#[derive(Debug)]
pub struct Queued {
    /// The id by which a commit marks the request as done.
    pub request_id: RequestId,
    /// What to fetch.
    pub request: Request,
    /// Whether workers have crashed repeatedly while processing the request.
    pub is_poison: bool,
}

/// The requests that the store holds for a host and has not handed out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    /// How many requests there are.
    pub count: u64,
    /// The most urgent priority among them.
    pub top_priority: Option<Priority>,
}

/// The sole right to fetch from a host.
#[derive(Debug)]
pub struct Lease {
    /// The store's id for the host.
    pub id: HostId,
    /// The host's name or address.
    pub name: String,
    /// The requests that are queued for the host.
    pub backlog: Backlog,
    /// The ports on which the host has answered in this run.
    pub answered_on: Vec<u16>,
    /// The pause and the lowered rate that were last saved for the host.
    pub throttle: HostThrottle,
    /// The state left by the worker that last held the host, if one did. It is empty if that worker crashed.
    pub handover: Option<Vec<u8>>,
}

/// How far a host has made the crawler slow down. It is stored so that a restart does not forget it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct HostThrottle {
    /// The end of the host's `Retry-After` pause.
    pub paused_until: Timestamp,
    /// The rate in requests per second, if overload has brought it below the configured one.
    pub slowed_to: Option<f64>,
}
