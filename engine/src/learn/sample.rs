//! The pages that a config is learnt from, and the search for more pages like an example.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::RawConfig;
use scrape_core::page::Page;
use scrape_core::sitemap::{self, SitemapEntry};
use scrape_learn::similar::{is_same_kind, url_likeness};
use scrape_sandbox::{CallMode, Plugin, Sandbox};
use url::Url;

use crate::job::PageFetcher;

/// How many pages like the example are looked for.
const WANTED_PAGES: usize = 4;
/// How many later pages of a list are read.
const WANTED_LIST_PAGES: usize = 2;
/// The search makes no more requests than this.
const MAX_REQUESTS: usize = 14;
/// After this many links from one page have led to pages of another kind, the search goes on from another page.
const MAX_MISSES_PER_PAGE: usize = 2;
/// How many of the pages that the example links to are searched for links to its kind.
const MAX_LISTS: usize = 3;
const MAX_SITEMAP_ENTRIES: usize = 50_000;

/// Pages of one kind.
pub struct Sample {
    /// The pages, with the example first.
    pub pages: Vec<Arc<Page>>,
    /// Whether the pages' URLs are their real ones. Those of files are not.
    pub has_urls: bool,
    /// The URLs of the site's pages that have been seen to be of another kind.
    pub other_kinds: Vec<Url>,
    /// A page that links to pages of this kind, if the example does not.
    pub list: Option<Url>,
}

impl Sample {
    /// Returns a sample of just these pages.
    pub fn new(pages: Vec<Arc<Page>>, has_urls: bool) -> Self {
        Self { pages, has_urls, other_kinds: Vec::new(), list: None }
    }

    /// Adds a few pages like the example. They are looked for among its links, in the pages that it links to, and in
    /// the site's sitemap. A page that cannot be fetched is left out.
    pub fn add_similar(&mut self, fetcher: &PageFetcher) {
        let example = Arc::clone(&self.pages[0]);
        let mut search =
            Search { seen: HashSet::from([example.url.clone()]), sample: self, fetcher, example: &example };
        search.try_urls(links_of(&example));
        for url in likely_lists(&example).into_iter().take(MAX_LISTS) {
            let Some(list) = search.fetch(&url) else { continue };
            if search.try_urls(links_of(&list)) {
                search.sample.list.get_or_insert(url);
            }
            if !is_same_kind(&example, &list) {
                search.sample.other_kinds.push(list.url.clone());
            }
        }
        if search.sample.pages.len() == 1 {
            search.try_sitemaps();
        }
    }

    /// Adds the pages that follow the example, which is a list.
    pub fn add_next_pages(&mut self, fetcher: &PageFetcher, sandbox: &Sandbox) -> Result<()> {
        for _ in 0..WANTED_LIST_PAGES {
            let Some(url) = next_page(&self.pages[self.pages.len() - 1], sandbox)? else { break };
            match fetcher.fetch(url) {
                Ok(download) => self.pages.push(Arc::new(Page::new(download))),
                Err(error) => return Ok(tracing::warn!("{error:#}")),
            }
        }
        Ok(())
    }
}

/// Returns the URL of the page that follows a list, as `builtin:list` finds it.
pub fn next_page(page: &Arc<Page>, sandbox: &Sandbox) -> Result<Option<Url>> {
    let list = Plugin::from_spec(&RawConfig::default_plugin_spec("builtin:list"), sandbox)?;
    let requests = list.extract(page, CallMode::DryRun).map(|extraction| extraction.follow_ups).unwrap_or_default();
    Ok(requests.into_iter().next().map(|request| request.url))
}

struct Search<'a> {
    sample: &'a mut Sample,
    fetcher: &'a PageFetcher,
    example: &'a Page,
    /// The example's URL, and those that have been requested.
    seen: HashSet<Url>,
}

impl Search<'_> {
    /// Fetches a page, unless it has been fetched or the search is over.
    fn fetch(&mut self, url: &Url) -> Option<Arc<Page>> {
        let is_over = self.sample.pages.len() > WANTED_PAGES || self.seen.len() > MAX_REQUESTS;
        if is_over || !self.seen.insert(url.clone()) {
            return None;
        }
        tracing::info!("Looking at {url}");
        self.fetcher.fetch(url.clone()).ok().map(|download| Arc::new(Page::new(download)))
    }

    /// Fetches the likeliest of these URLs, and returns whether any is a page like the example.
    fn try_urls(&mut self, urls: Vec<Url>) -> bool {
        let mut likely: Vec<(u32, Url)> =
            urls.into_iter().filter_map(|url| Some((url_likeness(&self.example.url, &url)?, url))).collect();
        likely.sort_by_key(|(likeness, _)| std::cmp::Reverse(*likeness));

        let count_before = self.sample.pages.len();
        let mut miss_count = 0;
        for (_, url) in likely {
            let Some(page) = self.fetch(&url) else { continue };
            let is_new = self.sample.pages.iter().all(|known| known.url != page.url && known.body != page.body);
            if is_new && url_likeness(&self.example.url, &page.url).is_some() && is_same_kind(self.example, &page) {
                self.sample.pages.push(page);
            } else if is_new {
                self.sample.other_kinds.push(page.url.clone());
                miss_count += 1;
            }
            if miss_count == MAX_MISSES_PER_PAGE {
                break;
            }
        }
        self.sample.pages.len() > count_before
    }

    fn try_sitemaps(&mut self) {
        let mut sitemaps = self.fetcher.sitemaps(&self.example.url).unwrap_or_default();
        sitemaps.reverse();
        while let Some(url) = sitemaps.pop() {
            let Some(page) = self.fetch(&url) else { continue };
            let entries = sitemap::read(&page.body[..], &url, None, MAX_SITEMAP_ENTRIES).unwrap_or_default().entries;
            let mut listed = Vec::new();
            for entry in entries {
                match entry {
                    SitemapEntry::Page(link) => listed.extend(url.join(&link)),
                    SitemapEntry::Sitemap(link) => sitemaps.extend(url.join(&link)),
                }
            }
            self.try_urls(listed);
        }
    }
}

/// Returns a page's links to its own origin, without their fragments.
fn links_of(page: &Page) -> Vec<Url> {
    let hrefs = page.links().into_iter().flat_map(|links| &links.hrefs);
    let mut urls: Vec<Url> =
        hrefs.filter_map(|href| page.resolve(href)).filter(|url| url.origin() == page.url.origin()).collect();
    for url in &mut urls {
        url.set_fragment(None);
    }
    urls
}

/// Returns the pages that may list the example: those of its breadcrumbs, the folder that it is in, and the home page.
fn likely_lists(example: &Page) -> Vec<Url> {
    let crumbs = example.describe_matches("[class*=breadcrumb i] a[href], [aria-label*=breadcrumb i] a[href]", 10);
    let crumb_urls =
        crumbs.into_iter().flatten().filter_map(|link| example.resolve(link["attributes"]["href"].as_str()?));
    let is_folder_above = |url: &Url| url.path() != "/" && example.url.path().starts_with(url.path());

    let mut lists: Vec<Url> = crumb_urls.filter(|url| url.origin() == example.url.origin()).collect();
    lists.extend(links_of(example).into_iter().filter(is_folder_above));
    lists.retain(|url| *url != example.url);
    lists.sort_by_key(|url| std::cmp::Reverse(url.path().len()));
    lists.dedup();
    lists.truncate(MAX_LISTS - 1);
    lists.extend(example.url.join("/"));
    lists
}
