//! Reads a run's links by the pages that have them.
//!
//! A commit stores a page's links under the URL that was first requested, so a page that several redirects lead to has
//! several copies of them. Here each page has its links once, under its final URL.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use scrape_core::model::{Link, PageEntry, PageLinks, Source};

use super::{Part, Runs};

/// A page whose links have been kept.
pub struct LinkingPage {
    /// The page's URL after any redirects.
    pub url: String,
    /// The page's title.
    pub title: Option<String>,
    /// The URL that the page names as canonical, unless that is its own.
    pub canonical: Option<String>,
    /// The page's references to other URLs.
    pub links: Vec<Link>,
}

/// One copy of a page's links.
pub struct LinksCopy {
    /// The page.
    pub page: LinkingPage,
    /// The position of the page's entry among those of its chunk, if it is there.
    pub entry_index: Option<usize>,
}

/// Finds the page that each of a chunk's lists of links belongs to. `entries` is the same chunk's page log.
pub fn with_final_urls(entries: &[PageEntry], stored: Vec<PageLinks>) -> Vec<LinksCopy> {
    // Requests that share a URL may end at different pages. Their links are in the same order as their entries.
    let mut entry_indexes: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let has_arrived = matches!(entry.status, Some(200..=299 | 304));
        if has_arrived && entry.source != Source::Check && !entry.source.is_sitemap() {
            entry_indexes.entry(&entry.url).or_default().push_back(index);
        }
    }

    let mut copies = Vec::with_capacity(stored.len());
    for PageLinks { url, title, mut links } in stored {
        let entry_index = entry_indexes.get_mut(&*url).and_then(VecDeque::pop_front);
        let url = entry_index.map_or(url, |index| entries[index].final_url.clone());
        let canonical = links.pop_if(|link| link.tag == Link::CANONICAL_TAG).map(|link| link.to);
        copies.push(LinksCopy { page: LinkingPage { url, title, canonical, links }, entry_index });
    }
    copies
}

/// Recognises a page that has been read before. It holds only hashes.
#[derive(Default)]
struct SeenPages {
    hasher: RandomState,
    /// For each final URL, the URL that first led there.
    first_routes: HashMap<u64, u64>,
    /// Each final URL together with the targets of its links.
    contents: HashSet<u64>,
}

impl SeenPages {
    /// Returns whether the page is new. Requests for one URL can give different pages, as when they are POSTs. So a
    /// URL counts again if the crawl has asked for it in the same way, and has found other links there.
    fn insert(&mut self, page: &LinkingPage, entry: Option<&PageEntry>) -> bool {
        let targets: Vec<&str> = page.links.iter().map(|link| &*link.to).collect();
        let has_new_contents = self.contents.insert(self.hasher.hash_one((&page.url, targets)));

        let first_url = entry.map_or(&page.url, |entry| &entry.url);
        let route = self.hasher.hash_one((first_url, entry.is_some_and(|entry| entry.source.is_manual())));
        let first_route = *self.first_routes.entry(self.hasher.hash_one(&page.url)).or_insert(route);
        has_new_contents && first_route == route
    }
}

impl dyn Runs + '_ {
    /// Calls `visit` once with each page whose links a run has kept.
    pub fn each_linking_page(&self, run: u32, mut visit: impl FnMut(LinkingPage) -> Result<()>) -> Result<()> {
        let mut seen = SeenPages::default();
        self.each_chunk(run, &[Part::Pages, Part::Links], |chunk| {
            for LinksCopy { page, entry_index } in with_final_urls(&chunk.pages, chunk.links) {
                if seen.insert(&page, entry_index.map(|index| &chunk.pages[index])) {
                    visit(page)?;
                }
            }
            Ok(())
        })
    }
}
