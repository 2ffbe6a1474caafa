//! A small cache for what is read from a run bit by bit.

use anyhow::Result;
use parking_lot::Mutex;

/// How many values are kept. Several browser tabs may show different things.
const CAPACITY: usize = 2;

/// The values that were used last, from the least recently used to the most.
pub struct RecentlyUsed<T>(Mutex<Vec<T>>);

impl<T> Default for RecentlyUsed<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> RecentlyUsed<T> {
    /// Calls `work` with the wanted value, or else with a new one, and holds the cache's lock throughout. The value is
    /// out of the cache meanwhile, so one that an error or a panic leaves half updated is discarded.
    pub fn with<R>(
        &self,
        is_wanted: impl Fn(&T) -> bool,
        new: impl FnOnce() -> T,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut values = self.0.lock();
        let mut value = match values.iter().position(is_wanted) {
            Some(index) => values.remove(index),
            None => new(),
        };
        let result = work(&mut value)?;

        if values.len() == CAPACITY {
            values.remove(0);
        }
        values.push(value);
        Ok(result)
    }
}
