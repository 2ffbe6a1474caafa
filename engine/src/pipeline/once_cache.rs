//! A bounded cache in memory whose values are computed once for each key, however many tasks ask at once.

use std::sync::Arc;

use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// The values of the keys that were used last.
pub struct OnceCache<T>(Mutex<LruCache<String, Arc<OnceCell<T>>>>);

impl<T: Clone> OnceCache<T> {
    /// Creates an empty cache that remembers at most this many keys.
    pub fn new(max_keys: usize) -> Self {
        Self(Mutex::new(LruCache::new(max_keys)))
    }

    /// Returns the value for `key`. It runs `init` only if no other task has computed the value or is computing it.
    pub async fn get_or_init(&self, key: &str, init: impl Future<Output = T>) -> T {
        self.cell(key).get_or_init(|| init).await.clone()
    }

    /// Does what [`Self::get_or_init`] does, for a computation that may fail. An error is not remembered.
    pub async fn get_or_try_init<E>(&self, key: &str, init: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        self.cell(key).get_or_try_init(|| init).await.cloned()
    }

    fn cell(&self, key: &str) -> Arc<OnceCell<T>> {
        let mut cells = self.0.lock();
        if let Some(cell) = cells.get(key) {
            return Arc::clone(cell);
        }
        let cell = Arc::default();
        cells.insert(key.to_owned(), Arc::clone(&cell));
        cell
    }
}
