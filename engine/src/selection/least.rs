//! Keeps the first few of any number of items, so that one page of a sorted list takes little memory.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// The least of the items that have been offered.
#[derive(Clone)]
pub struct Least<K, V = ()> {
    capacity: usize,
    /// The greatest item that is kept is on top, ready to give way.
    heap: BinaryHeap<Item<K, V>>,
}

/// It is ordered by its key alone.
#[derive(Clone)]
struct Item<K, V>(K, V);

impl<K: Ord, V> Ord for Item<K, V> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<K: Ord, V> PartialOrd for Item<K, V> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord, V> PartialEq for Item<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K: Ord, V> Eq for Item<K, V> {}

impl<K: Ord, V> Least<K, V> {
    /// Returns an empty collection that will keep this many items.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, heap: BinaryHeap::new() }
    }

    /// Returns how many items are kept at most.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Offers an item. `value` is called only if the item is among the least so far.
    pub fn offer(&mut self, key: K, value: impl FnOnce() -> V) {
        if self.heap.len() < self.capacity {
            self.heap.push(Item(key, value()));
        } else if let Some(mut greatest) = self.heap.peek_mut()
            && key < greatest.0
        {
            *greatest = Item(key, value());
        }
    }

    /// Returns the items that are kept, the least first.
    pub fn sorted(&self) -> impl Iterator<Item = (&K, &V)> {
        let mut items: Vec<&Item<K, V>> = self.heap.iter().collect();
        items.sort_unstable();
        items.into_iter().map(|Item(key, value)| (key, value))
    }
}
