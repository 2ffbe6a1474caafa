//! A cache of the links that the store already has.

use std::sync::atomic::{AtomicU64, Ordering};

use scrape_core::model::Fingerprint;

const SLOTS: usize = 1 << 17;
const KEY_SLOTS: usize = 1 << 15;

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

/// The keys, in the crawl's tables, of some links that the store already has, by the hash of their `href` texts.
///
/// A page that later runs may reuse must note all its links, and this saves resolving those of its menus again. Each
/// slot holds a key, and that key combined with its hash, so a slot that two threads write at once matches no hash.
pub struct LinkKeys(Box<[[AtomicU64; 2]]>);

impl Default for LinkKeys {
    fn default() -> Self {
        Self((0..KEY_SLOTS).map(|_| Default::default()).collect())
    }
}

impl LinkKeys {
    /// Returns the key of a link, if it is in the cache.
    pub fn get(&self, href_hash: Fingerprint) -> Option<u64> {
        let [key, check] = self.0[href_hash.0 as usize % KEY_SLOTS].each_ref().map(|it| it.load(Ordering::Relaxed));
        (key ^ check == href_hash.0).then_some(key)
    }

    /// Adds a link, in place of any other that has the same slot.
    pub fn insert(&self, href_hash: Fingerprint, key: u64) {
        let [stored_key, check] = &self.0[href_hash.0 as usize % KEY_SLOTS];
        stored_key.store(key, Ordering::Relaxed);
        check.store(key ^ href_hash.0, Ordering::Relaxed);
    }
}
