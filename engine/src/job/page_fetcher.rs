//! Fetching a few pages one after another, outside any run.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use scrape_core::config::Config;
use scrape_core::page::Download;
use scrape_core::response::{BodyLimit, media};
use scrape_sandbox::PluginSet;
use tokio::time::timeout_at;
use url::Url;

use super::Engine;
use crate::net::fetch::{Fetcher, HttpFetcher, HttpRequest};
use crate::pipeline::Context;
use crate::pipeline::single::{RobotsCache, SingleFetch};

const RESOURCES_AT_ONCE: usize = 6;
const RESOURCE_TIME_LIMIT: Duration = Duration::from_secs(5);
const RESOURCE_LIMIT: BodyLimit = BodyLimit { max_bytes: 1 << 20, name: "the limit for a style sheet or an image" };

/// A style sheet or an image.
pub struct Resource {
    /// The media type that the server has declared.
    pub media_type: String,
    /// The decompressed body.
    pub body: Vec<u8>,
}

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

    /// Returns the engine that it belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Returns the config whose settings it uses.
    pub fn config(&self) -> &Config {
        &self.context.config
    }

    fn single(&self) -> SingleFetch<'_, HttpFetcher> {
        let host_limits = Some(&self.engine.0.host_limits);
        SingleFetch {
            context: &self.context,
            fetcher: &self.fetcher,
            host_limits,
            robots: &self.robots,
            retry_until: None,
        }
    }

    /// Fetches a page and follows its redirects. An error status is an error.
    pub fn fetch(&self, url: Url) -> Result<Download> {
        let download = self.engine.runtime().block_on(self.single().download(url, None))?;
        ensure!(download.is_success(), download.describe_status());
        Ok(download)
    }

    /// Fetches the style sheets or images of `page` as a browser would: several at once, and whatever the rate and
    /// robots.txt say. One that cannot be had in [`RESOURCE_TIME_LIMIT`] is `None`.
    pub fn fetch_resources(&self, page: &Url, urls: &[Url]) -> Vec<Option<Resource>> {
        self.engine.runtime().block_on(async {
            let deadline = tokio::time::Instant::now() + RESOURCE_TIME_LIMIT;
            let fetch = async |url: &Url| timeout_at(deadline, self.fetch_resource(page, url.clone())).await.ok()?;
            futures_util::stream::iter(urls).map(fetch).buffered(RESOURCES_AT_ONCE).collect().await
        })
    }

    async fn fetch_resource(&self, page: &Url, mut url: Url) -> Option<Resource> {
        for _ in 0..=self.context.config.http.max_redirects {
            let request = HttpRequest { is_anonymous: url.origin() != page.origin(), ..HttpRequest::get(&url) };
            let mut response = self.fetcher.fetch(request).await.ok()?;
            if let Some(target) = response.redirect(&url) {
                url = target.ok()?;
                continue;
            }
            let media_type = media::declared(&response.headers).filter(|_| response.status == 200)?;
            let mut body = Vec::new();
            response.body.read_to_end(&mut body, RESOURCE_LIMIT).await.ok()?;
            return Some(Resource { media_type, body });
        }
        None
    }

    /// Returns the URLs of the sitemaps of a page's site: those that robots.txt names, or else the usual one.
    pub fn sitemaps(&self, page: &Url) -> Result<Vec<Url>> {
        self.engine.runtime().block_on(self.single().sitemaps(page))
    }
}
