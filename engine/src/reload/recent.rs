//! The pages that a changed plugin is tried on. The crawl's extraction threads add them, and the reloader thread reads
//! them. No plugin runs while the lock is held.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use scrape_core::page::Page;

const MAX_PAGES_PER_LIST: usize = 16;
/// The total size of bodies, which is divided equally between the lists. A list keeps its newest page even so.
const MAX_BYTES: usize = 8 << 20;
/// The key of the list that every page is added to. No plugin has this name.
const ALL_PAGES: &str = "";

/// The crawl's latest pages, and for each plugin the latest ones that it gave output for, however rare those are.
#[derive(Default)]
pub struct RecentPages {
    /// The lists by plugin name, each with its newest page first.
    lists: Mutex<HashMap<String, VecDeque<Arc<Page>>>>,
}

impl RecentPages {
    /// Keeps a page, without its DOM. An extraction thread calls this when the plugins have read the page.
    pub fn add<'a>(&self, page: &Page, plugins_with_output: impl Iterator<Item = &'a str>) {
        let page = Arc::new(page.unparsed());
        let mut lists = self.lists.lock();
        for name in plugins_with_output.chain([ALL_PAGES]) {
            let bytes_per_list = MAX_BYTES / lists.len().max(1);
            let list = lists.entry(name.to_owned()).or_default();
            list.push_front(Arc::clone(&page));
            let fitting = count_fitting(list, bytes_per_list);
            list.truncate(fitting.clamp(1, MAX_PAGES_PER_LIST));
        }
    }

    /// Returns the pages that the plugin gave output for, and then the others. Each group has its newest page first.
    pub fn pages_for(&self, plugin: &str) -> Vec<Arc<Page>> {
        let lists = self.lists.lock();
        let mut pages: Vec<Arc<Page>> = Vec::new();
        for name in [plugin, ALL_PAGES] {
            let Some(list) = lists.get(name) else { continue };
            for page in list {
                let is_duplicate = pages.iter().any(|other| Arc::ptr_eq(other, page));
                if !is_duplicate {
                    pages.push(Arc::clone(page));
                }
            }
        }
        pages
    }
}

/// Returns how many pages from the front of the list have bodies that fit in `max_bytes` together.
fn count_fitting(list: &VecDeque<Arc<Page>>, max_bytes: usize) -> usize {
    let mut total_bytes = 0;
    for (index, page) in list.iter().enumerate() {
        total_bytes += page.body.len();
        if total_bytes > max_bytes {
            return index;
        }
    }
    list.len()
}
