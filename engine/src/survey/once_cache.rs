//! A bounded cache in memory whose values are computed once for each key, however many tasks ask at once.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::OnceCell;

/// The most keys that a cache remembers.
const MAX_KEYS: u64 = 20_000;

/// The results of recent look-ups, by key.
pub struct OnceCache<T> {
    cells: Cache<String, Arc<OnceCell<T>>>,
}

impl<T: Clone + Send + Sync + 'static> OnceCache<T> {
    /// Creates an empty cache.
    pub fn new() -> Self {
        // When the cache is full, the default policy may reject a new key, whose look-up would then not be shared.
        let cells = Cache::builder().max_capacity(MAX_KEYS).eviction_policy(EvictionPolicy::lru()).build();
        Self { cells }
    }

    /// Returns the value for `key`. It runs `init` only if no other task has computed the value or is computing it.
    pub async fn get_or_init(&self, key: &str, init: impl Future<Output = T>) -> T {
        let cell = self.cells.get_with_by_ref(key, Arc::default);
        cell.get_or_init(|| init).await.clone()
    }
}
