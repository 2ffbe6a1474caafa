//! Fetching and reading single pages for the callers of the HTTP API, who must not see each other's sessions.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use scrape_core::config::{CallerHeaders, Config};
use scrape_core::page::Download;
use scrape_core::response::FetchError;
use url::Url;

use super::loaded::Loaded;
use super::scrape::read_page;
use super::{ConfigSource, Engine, Error, JobOptions, ScrapedPage};
use crate::net::fetch::HttpFetcher;
use crate::pipeline::Context;
use crate::pipeline::single::{RobotsCache, SingleFetch};

/// A config with its plugins loaded. Calls share its connections and the robots.txt files that it has read.
pub struct PageReader {
    engine: Engine,
    /// Runs the plugins, and keeps the browser alive between calls.
    context: Arc<Context>,
    fetcher: Arc<HttpFetcher>,
    robots: RobotsCache,
}

impl PageReader {
    /// Reads a config and loads its plugins. It blocks.
    pub fn new(engine: &Engine, source: &ConfigSource) -> Result<Self, Error> {
        let context = load(engine, source)?;
        let fetcher = Arc::new(engine.fetcher(&context.config, 1, None).map_err(Error::other)?);
        Ok(Self { engine: engine.clone(), context, fetcher, robots: RobotsCache::default() })
    }

    /// Does what [`Self::new`] does, for a config that differs from this one only in its plugins and its rendering.
    pub fn variant(&self, source: &ConfigSource) -> Result<Self, Error> {
        let context = load(&self.engine, source)?;
        Ok(Self {
            engine: self.engine.clone(),
            context,
            fetcher: Arc::clone(&self.fetcher),
            robots: self.robots.clone(),
        })
    }

    /// Returns the config.
    pub fn config(&self) -> &Arc<Config> {
        &self.context.config
    }

    /// Fails if the address guard bars the URL's host. It makes no connection.
    pub async fn check_address(&self, url: &Url) -> Result<(), FetchError> {
        self.fetcher.check_address(url).await
    }

    /// Begins a call, which has its own cookies and browser tabs. It starts no retry after `deadline`.
    pub fn call(&self, headers: Arc<CallerHeaders>, deadline: Instant) -> Call<'_> {
        // What a site says to one caller's headers is not kept for others.
        let robots = if headers.is_empty() { self.robots.clone() } else { RobotsCache::default() };
        let plugins = self.context.extractor.shared_plugins();
        let context = self.engine.standalone_context(Arc::clone(self.config()), plugins);
        Call { engine: &self.engine, context, fetcher: self.fetcher.for_call(headers), robots, deadline }
    }

    /// Runs the plugins on a page, on an extraction thread.
    pub async fn read(&self, download: Download) -> Result<ScrapedPage> {
        read(&self.context, download).await
    }

    /// Runs other work on a page on an extraction thread.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.context.hooks.run(work).await.map_err(|failure| anyhow::anyhow!(failure.detail))
    }
}

/// Runs the context's plugins on a page, on an extraction thread.
pub(super) async fn read(context: &Arc<Context>, download: Download) -> Result<ScrapedPage> {
    let shared = Arc::clone(context);
    context.hooks.run(move || read_page(&shared, download)).await.map_err(|failure| anyhow::anyhow!(failure.detail))?
}

/// Reads a config that will never crawl, and loads its plugins. It blocks.
pub(super) fn load(engine: &Engine, source: &ConfigSource) -> Result<Arc<Context>, Error> {
    let loaded = Loaded::read(engine, source, JobOptions { never_crawls: true, ..JobOptions::default() })?;
    Ok(Arc::new(engine.standalone_context(loaded.config, loaded.plugins)))
}

/// The requests of one call.
pub struct Call<'a> {
    engine: &'a Engine,
    context: Context,
    fetcher: HttpFetcher,
    robots: RobotsCache,
    deadline: Instant,
}

impl Call<'_> {
    /// Returns the fetcher, which obeys robots.txt and the limits that the engine's jobs share.
    pub fn single(&self) -> SingleFetch<'_, HttpFetcher> {
        SingleFetch {
            context: &self.context,
            fetcher: &self.fetcher,
            host_limits: Some(&self.engine.0.host_limits),
            robots: &self.robots,
            retry_until: Some(self.deadline),
        }
    }
}
