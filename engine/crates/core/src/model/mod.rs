//! The values that flow through a crawl. They depend on nothing else in the engine.
//!
//! Types that derive `Encode` are stored: changing their fields or the order of their variants changes the state
//! format, whose version is in `store/local/folder.rs`.

mod encoding;
pub mod fields;
mod fingerprint;
mod page;
mod queue;
mod request;
mod sample;
mod stats;
mod time;

pub use fingerprint::{Fingerprint, FingerprintSet};
pub use page::{Cause, Failure, Key, Link, LinkFault, PageEntry, PageLinks, Record};
pub use queue::{Backlog, HostId, HostThrottle, Lease, Queued, RequestId};
pub use request::{InputRow, Priority, Redirect, Request, RequestOptions, Reuse, Source};
pub use sample::{SampleCheck, SamplePage};
pub use stats::{PluginStats, SiteStats, SkipReason, SkippedLinks, Stats};
pub use time::Timestamp;
