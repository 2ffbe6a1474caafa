//! Turns the request for a crawl or a batch into a config.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use scrape_core::config::{Caller, CallerHeaders, LinkRules};
use serde_json::{Value, json};
use url::Url;

use super::JobKind;
use crate::ConfigSource;
use crate::api::fields::{Fields, invalid, parse_url};
use crate::api::map::SitemapUse;
use crate::api::page_options::PageOptions;
use crate::api::{CallError, Settings};

const DEFAULT_PAGES: u64 = 10_000;
const MAX_PAGES: u64 = 100_000;
const MAX_BATCH_URLS: usize = 10_000;
const MAX_PATTERNS: usize = 100;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;
/// A job that has not ended after this long finishes with the pages that it has.
const MAX_DURATION: &str = "24h";

/// What a job is to do.
pub struct Plan {
    /// The URLs that it starts from.
    pub urls: Vec<Url>,
    /// The entries of a batch that are no URLs, and so are left out.
    pub invalid_urls: Vec<String>,
    /// The most pages that it fetches.
    pub max_pages: u64,
    /// How its pages are read.
    pub page_options: PageOptions,
    /// The config's `crawl` table.
    crawl: Value,
    /// Which links a crawl follows.
    pub links: Option<LinkRules>,
}

impl Plan {
    /// Reads a request.
    pub fn read(kind: JobKind, mut request: Fields, settings: &Settings) -> Result<Self, CallError> {
        // The operator's settings say how fast a site is asked, and the engine always drops duplicate URLs.
        request.ignore(&["maxConcurrency", "deduplicateSimilarURLs"]);
        let plan = match kind {
            JobKind::Crawl => Self::read_crawl(&mut request, settings)?,
            JobKind::Batch => Self::read_batch(&mut request, settings)?,
        };
        request.finish()?;
        Ok(plan)
    }

    fn read_crawl(request: &mut Fields, settings: &Settings) -> Result<Self, CallError> {
        let url = request.url()?;
        let mut scrape_options = Fields(request.take("scrapeOptions")?.unwrap_or_default());
        let page_options = PageOptions::read(&mut scrape_options, settings)?;
        scrape_options.finish()?;

        let links = read_link_rules(request, &url)?;
        // A start page that is fetched only for its links does not use up the limit.
        let hides_start_page = links.check_patterns(&url).is_err();
        let max_pages = request.limit(MAX_PAGES)?.unwrap_or(DEFAULT_PAGES);
        let sitemap_use = SitemapUse::read(request)?;
        let mut crawl = json!({
            "max_pages": max_pages + u64::from(hides_start_page),
            "discover_sitemaps": sitemap_use != SitemapUse::Skip,
            "follow_links": sitemap_use != SitemapUse::Only,
        });
        if let Some(depth) = request.take::<u32>("maxDiscoveryDepth")? {
            crawl["max_depth"] = depth.into();
        }
        if request.flag("ignoreQueryParameters")? {
            crawl["ignore_params"] = json!(["*"]);
        }
        let (urls, links) = (vec![url], Some(links));
        Ok(Self { urls, invalid_urls: Vec::new(), max_pages, page_options, crawl, links })
    }

    fn read_batch(request: &mut Fields, settings: &Settings) -> Result<Self, CallError> {
        let texts: Vec<String> = request.require("urls")?;
        if texts.len() > MAX_BATCH_URLS {
            return Err(CallError::TooLarge(format!("`urls` may have at most {MAX_BATCH_URLS} items")));
        }
        let skips_invalid = request.take("ignoreInvalidURLs")?.unwrap_or(true);
        let mut urls = Vec::new();
        let mut invalid_urls = Vec::new();
        for (index, text) in texts.into_iter().enumerate() {
            match parse_url(&text) {
                Ok(url) => urls.push(url),
                Err(_) if skips_invalid => invalid_urls.push(text),
                Err(reason) => return Err(invalid(&format!("urls[{index}]"), reason)),
            }
        }
        if urls.is_empty() {
            return Err(invalid("urls", "it has no URL"));
        }

        let page_options = PageOptions::read(request, settings)?;
        // Each URL that the caller has listed is a page of its own, whatever its parameters are.
        let crawl = json!({ "follow_links": false, "ignore_params": [] });
        let max_pages = urls.len() as u64;
        Ok(Self { urls, invalid_urls, max_pages, page_options, crawl, links: None })
    }

    /// Returns the config of a crawl with this name and state folder.
    pub fn source(&self, name: &str, folder: &Path, settings: &Settings) -> ConfigSource {
        let mut config = self.page_options.config.clone();
        config["name"] = name.into();
        config["state"] = folder.to_string_lossy().into();
        config["crawl"] = self.crawl.clone();
        config["crawl"]["seeds"] = self.urls.iter().map(Url::as_str).collect();
        config["crawl"]["max_duration"] = MAX_DURATION.into();
        config["retry"] = json!({ "give_up_after": format!("{}ms", self.page_options.timeout.as_millis()) });

        let headers = Arc::new(CallerHeaders::new(self.page_options.headers.clone(), &self.urls));
        settings.source(config, Arc::new(Caller { headers, links: self.links.clone() }))
    }
}

/// Takes the options of a crawl that say which links it follows.
pub fn read_link_rules(request: &mut Fields, start: &Url) -> Result<LinkRules, CallError> {
    let allows_backward_links = request.flag("allowBackwardLinks")?;
    Ok(LinkRules {
        start: start.clone(),
        redirected_start: OnceLock::new(),
        include: read_patterns(request, "includePaths")?,
        exclude: read_patterns(request, "excludePaths")?,
        matches_whole_url: request.flag("regexOnFullURL")?,
        allows_any_path: request.flag("crawlEntireDomain")? || allows_backward_links,
        allows_subdomains: request.flag("allowSubdomains")?,
        max_segments: request.take("maxDepth")?,
    })
}

fn read_patterns(request: &mut Fields, key: &str) -> Result<Vec<Regex>, CallError> {
    let patterns: Vec<String> = request.take(key)?.unwrap_or_default();
    if patterns.len() > MAX_PATTERNS {
        return Err(CallError::TooLarge(format!("`{key}` may have at most {MAX_PATTERNS} patterns")));
    }
    let compile = |pattern: &String| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
    patterns.iter().map(|pattern| compile(pattern).map_err(|error| invalid(key, error))).collect()
}
