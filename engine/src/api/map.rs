//! Lists a site's URLs from its sitemaps and from the links of one page, without crawling it.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use scrape_core::config::LinkRules;
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, self_and_parents, without_www};
use scrape_core::response::status_line;
use scrape_core::sitemap::{self, SitemapEntry};
use url::Url;

use super::fields::{Fields, invalid};
use super::{Api, CallError};
use crate::job::Call;

const DEFAULT_LIMIT: u64 = 5000;
const MAX_LIMIT: u64 = 100_000;
const DEFAULT_TIMEOUT_MS: u64 = 60_000;
const MAX_TIMEOUT_MS: u64 = 300_000;
const MAX_SITEMAPS: usize = 50;
/// The protocol's limit on the entries of one sitemap.
const MAX_SITEMAP_ENTRIES: usize = 50_000;

/// Where a map or a crawl finds its pages.
#[derive(Clone, Copy, PartialEq)]
pub enum SitemapUse {
    /// In the sitemaps and through links.
    Include,
    /// Through links alone.
    Skip,
    /// In the sitemaps alone.
    Only,
}

impl SitemapUse {
    /// Takes `sitemap`, or the two flags that version 1 has in its place.
    pub fn read(request: &mut Fields) -> Result<Self, CallError> {
        let (ignores, has_only) = (request.flag("ignoreSitemap")?, request.flag("sitemapOnly")?);
        match request.take::<String>("sitemap")?.as_deref() {
            Some("skip") => Ok(Self::Skip),
            Some("only") => Ok(Self::Only),
            None if has_only => Ok(Self::Only),
            None if ignores => Ok(Self::Skip),
            Some("include") | None => Ok(Self::Include),
            Some(_) => Err(invalid("sitemap", "it must be \"include\", \"skip\" or \"only\"")),
        }
    }
}

/// The URLs that a map has found so far.
struct Found {
    rules: LinkRules,
    /// The lower-case words that a URL must have.
    words: Vec<String>,
    drops_queries: bool,
    limit: usize,
    urls: Vec<String>,
    seen: HashSet<String>,
}

impl Found {
    fn add(&mut self, mut url: Url) {
        url.set_fragment(None);
        if self.drops_queries {
            url.set_query(None);
        }
        let site = without_www(host_of(&self.rules.start));
        let is_on_site = self_and_parents(host_of(&url)).any(|name| name == site) && self.rules.check(&url).is_ok();
        let has_words = self.words.iter().all(|word| url.as_str().to_lowercase().contains(word));
        let is_wanted = is_on_site && has_words && matches!(url.scheme(), "http" | "https") && !self.is_full();
        if is_wanted && self.seen.insert(url.to_string()) {
            self.urls.push(url.into());
        }
    }

    fn is_full(&self) -> bool {
        self.urls.len() >= self.limit
    }
}

impl Api {
    /// Returns the URLs of a site.
    pub async fn map(self: &Arc<Self>, mut request: Fields) -> Result<Vec<String>, CallError> {
        let url = request.url()?;
        let sitemap_use = SitemapUse::read(&mut request)?;
        let timeout =
            Duration::from_millis(request.number("timeout", 1..=MAX_TIMEOUT_MS)?.unwrap_or(DEFAULT_TIMEOUT_MS));
        let search: String = request.take("search")?.unwrap_or_default();
        let mut found = Found {
            rules: LinkRules {
                start: url.clone(),
                redirected_start: OnceLock::new(),
                include: Vec::new(),
                exclude: Vec::new(),
                matches_whole_url: false,
                allows_any_path: true,
                allows_subdomains: request.take("includeSubdomains")?.unwrap_or(true),
                max_segments: None,
            },
            words: search.to_lowercase().split_whitespace().map(str::to_owned).collect(),
            drops_queries: request.flag("ignoreQueryParameters")?,
            limit: request.limit(MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT) as usize,
            urls: Vec::new(),
            seen: HashSet::new(),
        };
        request.ignore(&["ignoreCache", "useIndex"]);
        request.finish()?;

        let api = Arc::clone(self);
        self.answer(&url, timeout, async move {
            api.check_address(&found.rules.start).await?;
            let call = api.plain_reader.call(Arc::default(), Instant::now() + timeout);
            let mut error_status = None;
            if sitemap_use != SitemapUse::Only {
                error_status = api.add_links(&call, &mut found).await?;
            }
            if sitemap_use != SitemapUse::Skip {
                api.add_sitemaps(&call, &mut found).await?;
            }
            if let Some(status) = error_status.filter(|_| found.urls.is_empty()) {
                return Err(CallError::Failed(format!("{} answered {}", found.rules.start, status_line(status))));
            }
            Ok(found.urls)
        })
        .await
    }

    /// Adds the start page and its links, or else returns its error status. If it redirects to another site, that is
    /// the site that is mapped.
    async fn add_links(&self, call: &Call<'_>, found: &mut Found) -> Result<Option<u16>, CallError> {
        let download = call.single().download(found.rules.start.clone(), None).await?;
        found.rules.start = download.url.clone();
        if !is_success(&download) {
            return Ok(Some(download.status));
        }
        found.add(download.url.clone());
        for url in self.plain_reader.run(move || links_of(&Page::new(download))).await? {
            found.add(url);
        }
        Ok(None)
    }

    /// Adds the pages of the sitemaps that robots.txt names, or else of the usual one. A missing sitemap has none.
    async fn add_sitemaps(&self, call: &Call<'_>, found: &mut Found) -> Result<(), CallError> {
        let mut pending: VecDeque<Url> = call.single().sitemaps(&found.rules.start).await?.into();
        let mut seen = HashSet::new();
        while let Some(url) = pending.pop_front().filter(|_| seen.len() < MAX_SITEMAPS && !found.is_full()) {
            if !seen.insert(url.clone()) {
                continue;
            }
            let Some(file) = call.single().download(url.clone(), None).await.ok().filter(is_success) else { continue };
            let read = move || sitemap::read(&file.body[..], &file.url, None, MAX_SITEMAP_ENTRIES).unwrap_or_default();
            for entry in self.plain_reader.run(read).await?.entries {
                match entry {
                    SitemapEntry::Page(link) => url.join(&link).into_iter().for_each(|page| found.add(page)),
                    SitemapEntry::Sitemap(link) => pending.extend(url.join(&link)),
                }
            }
            pending.truncate(MAX_SITEMAPS);
        }
        Ok(())
    }
}

fn is_success(download: &Download) -> bool {
    (200..300).contains(&download.status)
}

fn links_of(page: &Page) -> Vec<Url> {
    page.links().into_iter().flat_map(|links| &links.hrefs).filter_map(|href| page.resolve(href)).collect()
}
