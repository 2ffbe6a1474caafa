//! Lists a site's URLs from its sitemaps and from the links of one page, without crawling it.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use scrape_core::config::LinkRules;
use scrape_core::page::Page;
use scrape_core::policy::domain::{host_of, self_and_parents, without_www};
use scrape_core::sitemap::ListedUrls;
use url::Url;

use super::fields::{Fields, invalid};
use super::{Api, CallError};
use crate::job::Call;

const DEFAULT_LIMIT: u64 = 5000;
const MAX_LIMIT: u64 = 100_000;
const DEFAULT_TIMEOUT_MS: u64 = 60_000;
const MAX_TIMEOUT_MS: u64 = 300_000;
const MAX_SITEMAPS: usize = 50;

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
            let mut failure = None;
            if sitemap_use != SitemapUse::Only {
                failure = api.add_links(&call, &mut found).await?;
            }
            if sitemap_use != SitemapUse::Skip {
                let sitemap_failure = api.add_sitemaps(&call, &mut found).await?;
                failure = failure.or(sitemap_failure);
            }
            if let Some(failure) = failure.filter(|_| found.urls.is_empty()) {
                return Err(CallError::Failed(failure));
            }
            Ok(found.urls)
        })
        .await
    }

    /// Adds the start page and its links, or else describes its error status. If it redirects to another site, that is
    /// the site that is mapped.
    async fn add_links(&self, call: &Call<'_>, found: &mut Found) -> Result<Option<String>, CallError> {
        let download = call.single().download(found.rules.start.clone(), None).await?;
        found.rules.start = download.url.clone();
        if !download.is_success() {
            return Ok(Some(download.describe_status()));
        }
        found.add(download.url.clone());
        for url in self.plain_reader.run(move || Page::new(download).link_urls()).await? {
            found.add(url);
        }
        Ok(None)
    }

    /// Adds the pages of the sitemaps that robots.txt names, or else of the usual one. A missing sitemap has none. It
    /// describes the last other failure, if there was one.
    async fn add_sitemaps(&self, call: &Call<'_>, found: &mut Found) -> Result<Option<String>, CallError> {
        let mut pending: VecDeque<Url> = call.single().sitemaps(&found.rules.start).await?.into();
        let mut seen = HashSet::new();
        let mut failure = None;
        while let Some(url) = pending.pop_front().filter(|_| seen.len() < MAX_SITEMAPS && !found.is_full()) {
            if !seen.insert(url.clone()) {
                continue;
            }
            match call.single().download(url, None).await {
                Ok(file) if file.is_success() => {
                    let listed = self.plain_reader.run(move || ListedUrls::read(&file.body, &file.url)).await?;
                    for page in listed.pages {
                        found.add(page);
                    }
                    pending.extend(listed.sitemaps);
                    pending.truncate(MAX_SITEMAPS);
                }
                Ok(file) if matches!(file.status, 404 | 410) => {}
                Ok(file) => failure = Some(file.describe_status()),
                Err(error) => failure = Some(format!("{error:#}")),
            }
        }
        Ok(failure)
    }
}
