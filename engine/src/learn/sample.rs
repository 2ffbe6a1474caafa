//! The pages that a config is learnt from, and the search for more pages like an example.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::RawConfig;
use scrape_core::page::Page;
use scrape_core::sitemap::ListedUrls;
use scrape_learn::similar::{UrlLikeness, is_same_kind, url_likeness};
use scrape_sandbox::{CallMode, Plugin, Sandbox};
use url::Url;

use crate::job::PageFetcher;

/// How many pages like the example are looked for.
const WANTED_PAGES: usize = 4;
/// How many later pages of a list are read.
const WANTED_LIST_PAGES: usize = 2;
/// The search makes no more requests than this.
const MAX_REQUESTS: usize = 16;
/// After this many links in a row have led to pages of another kind, the search looks elsewhere.
const MAX_MISSES_IN_A_ROW: usize = 3;
/// How many of the pages that the example links to are searched for links to its kind.
const MAX_LISTS: usize = 3;

/// Pages of one kind.
#[derive(Clone)]
pub struct Sample {
    /// The pages, with the example first.
    pub pages: Vec<Arc<Page>>,
    /// Whether the pages' URLs are their real ones. Those of files are not.
    pub has_urls: bool,
    /// The URLs of the site's pages that have been seen to be of another kind.
    pub other_kinds: Vec<Url>,
    /// A page that links to pages of this kind, if the example does not.
    pub list: Option<Url>,
    /// The sitemap that lists pages of this kind, if no page was found that links to them.
    pub sitemap: Option<Url>,
}

impl Sample {
    /// Returns a sample of just these pages.
    pub fn new(pages: Vec<Arc<Page>>, has_urls: bool) -> Self {
        Self { pages, has_urls, other_kinds: Vec::new(), list: None, sitemap: None }
    }

    /// Returns the sample with a few more pages: those that follow the example if it has rows, and otherwise others
    /// like it.
    pub fn extended(mut self, fetcher: &PageFetcher, has_rows: bool) -> Self {
        if !has_rows {
            self.add_similar(fetcher);
        } else if let Err(error) = self.add_next_pages(fetcher) {
            tracing::warn!("{error:#}");
        }
        self
    }

    /// Adds a few pages like the example. A page that cannot be fetched is left out.
    fn add_similar(&mut self, fetcher: &PageFetcher) {
        let example = Arc::clone(&self.pages[0]);
        let seen = HashSet::from([example.url.clone()]);
        let mut search = Search { sample: self, fetcher, example: &example, seen, leads: Vec::new(), miss_count: 0 };
        search.add_leads(links_of(&example), &Origin::Example);

        // Links beside the example are the best. Failing those, a list is likelier to help than any other link.
        search.follow_leads(true);
        for url in likely_lists(&example) {
            search.visit(&url, false);
            search.follow_leads(true);
        }
        search.follow_leads(false);
        if search.sample.pages.len() == 1 {
            search.try_sitemaps();
        }
    }

    /// Adds the pages that follow the example, which is a list.
    fn add_next_pages(&mut self, fetcher: &PageFetcher) -> Result<()> {
        for _ in 0..WANTED_LIST_PAGES {
            let Some(url) = next_page(&self.pages[self.pages.len() - 1], fetcher.engine().sandbox())? else { break };
            if self.pages.iter().all(|page| page.url != url) {
                tracing::info!("Looking at {url}");
                self.pages.push(Arc::new(Page::new(fetcher.fetch(url)?)));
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

/// Where a URL was found.
#[derive(Clone)]
enum Origin {
    /// On the example or a page like it.
    Example,
    /// On this page of another kind.
    List(Url),
    /// In this sitemap.
    Sitemap(Url),
}

/// A URL that may be that of a page like the example.
struct Lead {
    url: Url,
    likeness: UrlLikeness,
    origin: Origin,
}

struct Search<'a> {
    sample: &'a mut Sample,
    fetcher: &'a PageFetcher,
    example: &'a Page,
    /// The example's URL, and those that have been requested.
    seen: HashSet<Url>,
    /// The leads that have not been followed, with the best last.
    leads: Vec<Lead>,
    /// How many leads in a row have led to no page like the example.
    miss_count: usize,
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

    fn add_leads(&mut self, urls: Vec<Url>, origin: &Origin) {
        let lead_to =
            |url: Url| Some(Lead { likeness: url_likeness(&self.example.url, &url)?, url, origin: origin.clone() });
        let mut leads: Vec<Lead> = urls.into_iter().rev().filter_map(lead_to).collect();
        leads.append(&mut self.leads);
        leads.sort_by_key(|lead| lead.likeness);
        self.leads = leads;
    }

    /// Follows the best leads, until a few in a row have failed.
    fn follow_leads(&mut self, only_siblings: bool) {
        self.miss_count = 0;
        while self.miss_count < MAX_MISSES_IN_A_ROW
            && let Some(Lead { url, likeness, origin }) =
                self.leads.pop_if(|lead| lead.likeness.is_sibling || !only_siblings)
        {
            if self.seen.contains(&url) {
                continue;
            }
            if !self.visit(&url, likeness.is_sibling) {
                self.miss_count += 1;
                continue;
            }
            self.miss_count = 0;
            match origin {
                Origin::Example => {}
                Origin::List(list) => _ = self.sample.list.get_or_insert(list),
                Origin::Sitemap(sitemap) => _ = self.sample.sitemap.get_or_insert(sitemap),
            }
        }
    }

    /// Fetches a page and takes its links as leads. Returns whether it has been added to the sample.
    fn visit(&mut self, url: &Url, is_sibling: bool) -> bool {
        let Some(page) = self.fetch(url) else { return false };
        if self.sample.pages.iter().any(|known| known.url == page.url || known.body == page.body) {
            return false;
        }
        let is_alike =
            url_likeness(&self.example.url, &page.url).is_some() && is_same_kind(self.example, &page, is_sibling);
        if is_alike {
            self.add_leads(links_of(&page), &Origin::Example);
            self.sample.pages.push(page);
        } else {
            self.add_leads(links_of(&page), &Origin::List(page.url.clone()));
            self.sample.other_kinds.push(page.url.clone());
        }
        is_alike
    }

    fn try_sitemaps(&mut self) {
        let mut sitemaps = self.fetcher.sitemaps(&self.example.url).unwrap_or_default();
        sitemaps.reverse();
        while let Some(url) = sitemaps.pop() {
            let Some(page) = self.fetch(&url) else { continue };
            let listed = ListedUrls::read(&page.body, &page.url);
            sitemaps.extend(listed.sitemaps);
            self.leads.clear();
            self.add_leads(listed.pages, &Origin::Sitemap(url));
            self.follow_leads(false);
        }
    }
}

/// Returns a page's links to its own origin, without their fragments.
fn links_of(page: &Page) -> Vec<Url> {
    let mut urls = page.link_urls();
    urls.retain(|url| url.origin() == page.url.origin());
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
