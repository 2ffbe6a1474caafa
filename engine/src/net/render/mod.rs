//! Running a page's scripts in headless Chromium.
//!
//! The browser has no network. The page has already been fetched like any other, and each request that it then makes is
//! caught and made by the engine's own fetcher. So cookies, proxies, TLS and the address guard are the crawl's.

mod browser;
mod driver;
mod network;
mod pool;
mod tab;

use std::sync::{Arc, Mutex, PoisonError};

use browser::Browser;
use network::{Network, ScriptCache};
pub use pool::BrowserPool;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use tab::Tab;
use tokio::sync::Semaphore;
use url::Url;

use crate::net::fetch::Fetcher;
use pool::SharedBrowser;
use scrape_core::config::{Config, RenderSpec};
use scrape_core::model::Cause;
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, media};
use scrape_core::text::duration;

pub struct Renderer {
    config: Arc<Config>,
    turns: Semaphore,
    /// `None` if the config renders nothing.
    browser: Option<Arc<SharedBrowser>>,
    idle: Mutex<Vec<Tab>>,
    scripts: ScriptCache,
}

pub enum Rendered {
    Page(Box<Download>),
    /// A script has sent the browser there.
    Redirect(Url),
}

pub enum RenderError {
    Page(FetchError),
    /// The browser cannot be started, so no page can be rendered.
    Browser(anyhow::Error),
}

/// Another attempt would go the same way, and the site is not to blame.
fn fault(cause: Cause, detail: impl std::fmt::Display) -> FetchError {
    FetchError::new(cause, AttemptOutcome::Permanent, detail)
}

impl Renderer {
    pub fn new(config: &Arc<Config>, browsers: &BrowserPool) -> Self {
        let tabs = config.rendering.as_ref().map_or(0, |rendering| rendering.tabs);
        Self {
            config: Arc::clone(config),
            turns: Semaphore::new(tabs),
            browser: config.rendering.as_ref().map(|rendering| browsers.share(&rendering.browser, tabs)),
            idle: Mutex::default(),
            scripts: ScriptCache::default(),
        }
    }

    pub fn spec_for(&self, url: &Url) -> Option<&RenderSpec> {
        self.config.rendering.as_ref()?.spec_for(url)
    }

    /// A tab is used again only for the same host, which may have left things in it.
    fn idle_tab(&self, host: &str) -> Option<Tab> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let at = idle.iter().position(|tab| tab.host == host).or((!idle.is_empty()).then_some(0))?;
        Some(idle.remove(at)).filter(|tab| tab.host == host && tab.is_usable())
    }

    /// A page that is not for rendering comes back as it is.
    pub async fn render(&self, fetcher: &impl Fetcher, download: Box<Download>) -> Result<Rendered, RenderError> {
        let is_page = (200..300).contains(&download.status) && media::is_html(&download.media_type);
        let Some(spec) = self.spec_for(&download.url).filter(|_| is_page) else { return Ok(Rendered::Page(download)) };
        let shared_browser = self.browser.as_ref().expect("a config with a [[render]] table has a browser");
        // The crawl's own limit on tabs comes first, so that it holds no shared slot while it waits for its own.
        let _turn = self.turns.acquire().await;
        let _shared_slot = shared_browser.tab_slot().await;
        let mut has_restarted = false;
        loop {
            let browser = shared_browser.process().await.map_err(RenderError::Browser)?;
            let too_slow =
                || fault(Cause::Timeout, format_args!("it was not rendered within {}", duration(spec.timeout)));
            match tokio::time::timeout(spec.timeout, self.in_a_tab(&browser, fetcher, &download, spec))
                .await
                .unwrap_or_else(|_| Err(too_slow()))
            {
                // Another page may have brought it down.
                Err(_) if !browser.answers().await && !std::mem::replace(&mut has_restarted, true) => {}
                result => return result.map_err(RenderError::Page),
            }
        }
    }

    async fn in_a_tab(
        &self,
        browser: &Arc<Browser>,
        fetcher: &impl Fetcher,
        download: &Download,
        spec: &RenderSpec,
    ) -> Result<Rendered, FetchError> {
        let host = host_of(&download.url);
        let mut tab = match self.idle_tab(host) {
            Some(tab) => tab,
            None => Tab::open(browser, host, &self.config.sites.for_host(host).user_agent).await?,
        };
        let network = Network::new(&self.config, &self.scripts, spec, download);
        let steps = driver::Steps {
            tab: &tab.session,
            network: &network,
            spec,
            url: &download.url,
            jar: fetcher.jar(),
            max_body: self.config.http.max_body,
        };
        let html = tokio::select! {
            html = steps.run() => html,
            crash = network.serve(fetcher, &tab.session, &mut tab.events) => Err(crash),
        };
        // If what was waited for has come, nothing that is missing was needed.
        let missing = network.state().missing.pop().filter(|_| spec.wait_for.is_none() || html.is_err());
        let (redirect, responses) = network.into_findings();
        let rendered = match redirect {
            Some(target) => Rendered::Redirect(target),
            None if let Some((url, mut fault)) = missing => {
                fault.failure.detail += &format!(" (for {}, which the page loads)", &url[..url::Position::AfterPath]);
                // The page's own host has answered.
                if let AttemptOutcome::Unreachable { timed_out } = fault.outcome {
                    fault.outcome = AttemptOutcome::Dropped { timed_out };
                }
                return Err(fault);
            }
            None => {
                let mut page =
                    Box::new(Download { body: html?.into_bytes(), responses: Some(responses), ..download.clone() });
                page.headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
                Rendered::Page(page)
            }
        };
        if tab.clear().await {
            self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(tab);
        }
        Ok(rendered)
    }
}
