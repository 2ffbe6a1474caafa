//! Fetching a few pages one after another, outside any run.

use std::sync::Arc;

use anyhow::{Result, ensure};
use scrape_core::config::Config;
use scrape_core::page::Download;
use scrape_core::response::status_line;
use scrape_sandbox::PluginSet;
use url::Url;

use super::Engine;
use crate::net::fetch::HttpFetcher;
use crate::pipeline::Context;
use crate::pipeline::single::{RobotsCache, SingleFetch};

/// Fetches pages with one config's settings, cookies and logins. It obeys robots.txt and each host's rate. Its methods
/// block.
pub struct PageFetcher {
    engine: Engine,
    context: Context,
    fetcher: HttpFetcher,
    robots: RobotsCache,
}

impl PageFetcher {
    /// Returns a fetcher that calls no plugin.
    pub fn new(engine: &Engine, config: Arc<Config>) -> Result<Self> {
        Self::for_crawl(engine, config, Arc::new(PluginSet::from_plugins([], engine.sandbox())), 1)
    }

    /// Returns a fetcher that sees pages as the numbered run of a crawl does, with its plugins' `prepare`.
    pub fn for_crawl(engine: &Engine, config: Arc<Config>, plugins: Arc<PluginSet>, run: u32) -> Result<Self> {
        let fetcher = engine.fetcher(&config, run, None)?;
        let context = engine.standalone_context(config, plugins);
        Ok(Self { engine: engine.clone(), context, fetcher, robots: RobotsCache::default() })
    }

    fn single(&self) -> SingleFetch<'_, HttpFetcher> {
        let host_limits = Some(&self.engine.0.host_limits);
        SingleFetch { context: &self.context, fetcher: &self.fetcher, host_limits, robots: &self.robots }
    }

    /// Fetches a page and follows its redirects. An error status is an error.
    pub fn fetch(&self, url: Url) -> Result<Download> {
        let download = self.engine.runtime().block_on(self.single().download(url, None))?;
        ensure!((200..300).contains(&download.status), "{} answered {}", download.url, status_line(download.status));
        Ok(download)
    }

    /// Returns the URLs of the sitemaps of a page's site: those that robots.txt names, or else the usual one.
    pub fn sitemaps(&self, page: &Url) -> Result<Vec<Url>> {
        let robots = self.engine.runtime().block_on(self.single().robots_for(page))?;
        let named: Vec<Url> = robots.sitemaps.iter().filter_map(|url| page.join(url).ok()).collect();
        Ok(if named.is_empty() { vec![page.join("/sitemap.xml")?] } else { named })
    }
}
