//! Fetching and reading one page, with no run and no state.

use std::sync::Arc;

use anyhow::Context as _;
use scrape_core::config::{Config, seeds};
use scrape_core::frontier::HostLimits;
use scrape_core::model::{Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::strip_login;
use scrape_sandbox::{Plugin, PluginSet};
use serde_json::Value;
use tokio::task::JoinSet;
use tracing::Instrument;
use url::Url;

use super::{ConfigSource, Engine, Error, page_reader};
use crate::pipeline::single::{RobotsCache, SingleFetch};
use crate::pipeline::{Context, ResultKey};

/// One page to fetch and read.
#[derive(Clone)]
pub struct ScrapeRequest {
    url: String,
    config: ConfigSource,
}

impl ScrapeRequest {
    /// Asks for `url`, with the plugins, headers, limits and logins of `config`. Its outputs are not used.
    pub fn new(url: impl Into<String>, config: ConfigSource) -> Self {
        Self { url: url.into(), config }
    }
}

/// A page, and what the plugins have made of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScrapedPage {
    /// The page's URL, after any redirects.
    pub url: String,
    /// The response's status. As in a crawl, a plugin reads an error page only if its `statuses` lists that status.
    pub status: u16,
    /// The media type, in lower case and with no parameters, such as `text/html`.
    pub media_type: String,
    /// The body, decompressed. For a rendered page, it is the HTML that the scripts have made, in UTF-8.
    pub body: Vec<u8>,
    /// The records, as the JSON objects that an output would get.
    pub records: Vec<Value>,
    /// Why a plugin failed, if any did, in which case the other plugins' records stand. If a plugin's `judge` has not
    /// accepted the page, this says so and there are no records.
    pub plugin_failure: Option<String>,
}

impl Engine {
    /// Fetches one page, and runs the config's plugins on it. It keeps no state, and follows no link.
    ///
    /// The page goes through the same stages as in a crawl, including robots.txt and the limits that this engine's jobs
    /// share on its host, but it is not retried. Unlike a seed, the URL does not exempt its host from the address
    /// guard: a private address is reached only if the config names its host or sets `http.allow_private`.
    ///
    /// A page with no response gives [`Error::NotFetched`]. Each call reads the host's robots.txt again, and dropping
    /// the future cancels the call.
    pub async fn scrape(&self, request: ScrapeRequest) -> Result<ScrapedPage, Error> {
        let mut url = seeds::parse_with_fragment(&request.url)
            .map_err(|reason| Error::InvalidArgument(format!("that address cannot be used: {reason}")))?;
        strip_login(&mut url);

        // The work runs on the engine's runtime, so that the caller needs none.
        let work = self.clone().scrape_url(url, request.config);
        // Dropping the set cancels its task, so a caller that gives up sends no request later.
        let mut tasks = JoinSet::new();
        tasks.spawn_on(work.instrument(tracing::error_span!("scrape")), self.runtime());
        let joined = tasks.join_next().await.expect("the set has a task");
        joined.context("the scrape ended in a panic").map_err(Error::other)?
    }

    async fn scrape_url(self, url: Url, source: ConfigSource) -> Result<ScrapedPage, Error> {
        let context = tokio::task::block_in_place(|| page_reader::load(&self, &source))?;
        let download = self.fetch_alone(&context, url, None, Some(&self.0.host_limits)).await.map_err(Error::other)?;
        page_reader::read(&context, download).await.map_err(Error::other)
    }

    /// Fetches one page for a plugin's author, and calls only the plugins' `prepare`. It blocks, and does not wait for
    /// the host's rate.
    pub(crate) fn download(
        &self,
        config: Config,
        plugins: &[Arc<Plugin>],
        url: Url,
        row: Option<Request>,
    ) -> anyhow::Result<Download> {
        let plugins = PluginSet::from_plugins(plugins.iter().cloned(), self.sandbox());
        let context = self.standalone_context(Arc::new(config), Arc::new(plugins));
        self.runtime().block_on(self.fetch_alone(&context, url, row, None))
    }

    pub(super) fn standalone_context(&self, config: Arc<Config>, plugins: Arc<PluginSet>) -> Context {
        // Nothing is stored, so any key will do for the fingerprints.
        Context::new(config, plugins, [0; 16], &self.0.browsers, &self.0.extraction_pool)
    }

    async fn fetch_alone(
        &self,
        context: &Context,
        url: Url,
        row: Option<Request>,
        host_limits: Option<&HostLimits>,
    ) -> anyhow::Result<Download> {
        let fetcher = self.fetcher(&context.config, 1, None)?;
        SingleFetch { context, fetcher: &fetcher, host_limits, robots: &RobotsCache::default(), retry_until: None }
            .download(url, row)
            .await
    }
}

/// Runs stage 9 on a page.
pub(super) fn read_page(context: &Context, download: Download) -> anyhow::Result<ScrapedPage> {
    let page = Arc::new(Page::new(download));
    let request = Request::new(page.url.as_str(), Source::Seed);
    let key = ResultKey::for_request(&context.fingerprinter, &page.url, &request, Some(page.status));
    // No request that a plugin makes is sent, so none is barred either.
    let results = context.extractor.judge_and_extract(&page, key, &|_| Ok(()));

    let mut records = Vec::new();
    for record in results.plugin_results.iter().flat_map(|result| &result.records) {
        records.push(serde_json::from_str(&record.json)?);
    }
    Ok(ScrapedPage {
        url: page.url.to_string(),
        status: page.status,
        media_type: page.media_type.clone(),
        body: page.body.clone(),
        records,
        plugin_failure: results.failure.map(|failure| failure.detail),
    })
}
