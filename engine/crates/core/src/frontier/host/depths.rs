//! Counts pages by their depth.

use std::collections::BTreeMap;

/// The depths of some pages. Thousands of known pages can be among them, so it keeps a count for each depth.
#[derive(Default)]
pub struct Depths(BTreeMap<u32, usize>);

impl Depths {
    /// Adds a page.
    pub fn add(&mut self, depth: u32) {
        *self.0.entry(depth).or_default() += 1;
    }

    /// Removes a page of this depth, if there is one.
    pub fn remove(&mut self, depth: u32) {
        let Some(count) = self.0.get_mut(&depth) else { return };
        *count -= 1;
        if *count == 0 {
            self.0.remove(&depth);
        }
    }

    /// Returns the number of pages.
    pub fn count(&self) -> usize {
        self.0.values().sum()
    }

    /// Returns the least depth, or `None` if there is no page.
    pub fn least(&self) -> Option<u32> {
        self.0.keys().next().copied()
    }
}
