//! Counts pages by their level.

use std::collections::BTreeMap;

use crate::frontier::Level;

/// The levels of some pages. Thousands of known pages can be among them, so it keeps a count for each level.
#[derive(Default)]
pub struct Levels(BTreeMap<Level, usize>);

impl Levels {
    /// Adds a page.
    pub fn add(&mut self, level: Level) {
        *self.0.entry(level).or_default() += 1;
    }

    /// Removes a page of this level, if there is one.
    pub fn remove(&mut self, level: Level) {
        let Some(count) = self.0.get_mut(&level) else { return };
        *count -= 1;
        if *count == 0 {
            self.0.remove(&level);
        }
    }

    /// Returns the number of pages.
    pub fn count(&self) -> usize {
        self.0.values().sum()
    }

    /// Returns the least level, or `None` if there is no page.
    pub fn least(&self) -> Option<Level> {
        self.0.keys().next().copied()
    }
}
