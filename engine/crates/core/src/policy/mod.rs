//! The rules of a crawl. Nothing here uses a socket, a disk or a clock: the caller passes in the time.

pub mod address;
pub mod condition;
pub mod domain;
pub mod duplicate_content;
pub mod fingerprinter;
pub mod outage;
pub mod rate;
pub mod retry;
pub mod revisit;
pub mod robots;
pub mod scope;
pub mod traps;
