//! The values that flow through a crawl. They depend on nothing else in the engine.
//!
//! Types that derive `Encode` are stored: changing their fields or the order of their variants changes the state
//! format, whose version is in `store/local/folder.rs`.

pub mod fields;
mod page;
mod queue;
mod request;
mod tally;
mod time;

pub use page::{Cause, Failure, Key, Link, PageEntry, PageLinks, Record};
pub use queue::{Backlog, HostId, HostMemo, Lease, Queued, Ticket};
pub use request::{Custom, Fingerprint, Priority, Redirect, Request, Source};
pub use tally::{LeftOut, PluginTally, Rule, SiteTally, Tally};
pub use time::Timestamp;
