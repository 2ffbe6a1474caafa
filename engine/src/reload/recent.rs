//! The pages that a changed plugin is tried on.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use scrape_core::page::Page;

const PAGES_A_LIST: usize = 16;
/// Shared between the lists, each of which always keeps its newest page.
const MAX_BYTES: usize = 8 << 20;

/// For each plugin, the latest pages on which it found something, however rare those are; and the latest of all.
#[derive(Default)]
pub struct RecentPages(Mutex<HashMap<String, VecDeque<Arc<Page>>>>);

/// No plugin has this name.
const ALL: &str = "";

impl RecentPages {
    pub fn note<'a>(&self, page: &Page, fruitful_for: impl Iterator<Item = &'a str>) {
        let page = Arc::new(page.unparsed());
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for name in fruitful_for.chain([ALL]) {
            let share = MAX_BYTES / lists.len().max(1);
            let list = lists.entry(name.to_owned()).or_default();
            list.push_front(Arc::clone(&page));
            let sizes = list.iter().scan(0, |total, page| {
                *total += page.body.len();
                Some(*total)
            });
            let fitting = sizes.take_while(|&total| total <= share).count();
            list.truncate(fitting.clamp(1, PAGES_A_LIST));
        }
    }

    /// The plugin's own pages first, and the newest first.
    pub fn pages_for(&self, plugin: &str) -> Vec<Arc<Page>> {
        let lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pages: Vec<Arc<Page>> = Vec::new();
        for page in [plugin, ALL].into_iter().filter_map(|name| lists.get(name)).flatten() {
            if !pages.iter().any(|other| Arc::ptr_eq(other, page)) {
                pages.push(Arc::clone(page));
            }
        }
        pages
    }
}
