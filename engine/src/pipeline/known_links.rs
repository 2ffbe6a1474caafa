//! A cache of the links that the store already has.

use std::sync::atomic::{AtomicU64, Ordering};

use scrape_core::model::Fingerprint;

const SLOTS: usize = 1 << 17;

/// Some of the fingerprints that the store has committed, and hashes of the `href` texts that led to them.
///
/// Most links on a page are on every page of its site, and this cache drops them early. Each fingerprint has one slot,
/// which another may take over. A miss costs only a trip to the store, which makes the final decision.
pub struct KnownLinks(Box<[AtomicU64]>);

impl Default for KnownLinks {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| AtomicU64::new(0)).collect())
    }
}

impl KnownLinks {
    /// Returns whether the link is in the cache.
    pub fn contains(&self, fingerprint: Fingerprint) -> bool {
        self.slot(fingerprint).load(Ordering::Relaxed) == fingerprint.0
    }

    /// Adds a link, in place of any other that has the same slot.
    pub fn insert(&self, fingerprint: Fingerprint) {
        self.slot(fingerprint).store(fingerprint.0, Ordering::Relaxed);
    }

    fn slot(&self, fingerprint: Fingerprint) -> &AtomicU64 {
        &self.0[fingerprint.0 as usize % SLOTS]
    }
}
