//! Work that is done once for each key, however many ask at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

/// It remembers between this many keys and twice as many.
const GENERATION: usize = 10_000;

type Cells<T> = HashMap<String, Arc<OnceCell<T>>>;

pub struct Memo<T>(Mutex<[Cells<T>; 2]>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    fn cell(&self, key: &str) -> Arc<OnceCell<T>> {
        let [newer, older] = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if newer.len() >= GENERATION {
            *older = std::mem::take(newer);
        }
        Arc::clone(newer.entry(key.to_owned()).or_insert_with(|| older.remove(key).unwrap_or_default()))
    }

    pub async fn get(&self, key: &str, work: impl Future<Output = T>) -> T {
        self.cell(key).get_or_init(|| work).await.clone()
    }
}
