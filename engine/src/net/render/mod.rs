//! Runs a page's scripts in headless Chromium.
//!
//! The browser has no network access. The page has already been fetched like any other, and each request that it then
//! makes is intercepted and sent by the crawl's fetcher. So the crawl's cookies, proxies, TLS and address guard apply.

mod browser;
mod cookies;
mod driver;
mod input;
mod login;
mod network;
mod page_script;
mod paused_request;
mod pool;
mod process;
mod script_cache;
mod settling;
mod steps;
mod tab;

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use scrape_core::config::{Config, RenderSpec};
use scrape_core::model::Cause;
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, media};
use scrape_core::text::duration;
use tokio::sync::Semaphore;
use url::Url;

use crate::net::fetch::Fetcher;
use browser::Browser;
use cookies::PageCookies;
use driver::PageDriver;
use network::PageNetwork;
pub use pool::BrowserPool;
use pool::SharedBrowser;
use script_cache::ScriptCache;
use tab::Tab;

/// HTML goes to the browser and comes back from it as UTF-8, whatever encoding the site used.
const HTML_IN_UTF8: HeaderValue = HeaderValue::from_static("text/html; charset=utf-8");

/// Renders the pages of one crawl.
pub struct Renderer {
    config: Arc<Config>,
    /// Enforces this crawl's own limit on tabs.
    tab_slots: Semaphore,
    /// This is `None` if the config needs no browser.
    browser: Option<Arc<SharedBrowser>>,
    /// The tabs that can be reused, oldest first.
    idle_tabs: Mutex<Vec<Tab>>,
    script_cache: ScriptCache,
}

/// The result of rendering a page.
pub enum Rendered {
    /// The page with the HTML that its scripts have built.
    Page(Box<Download>),
    /// The page sent the browser to this URL.
    Redirect(Url),
}

/// Why a page was not rendered.
pub enum RenderError {
    /// This page failed, but others may not.
    Page(FetchError),
    /// The browser cannot be started, so no page can be rendered.
    Browser(anyhow::Error),
}

/// Returns an error that is not retried and does not count against the site's health.
fn permanent_error(cause: Cause, detail: impl std::fmt::Display) -> FetchError {
    FetchError::new(cause, AttemptOutcome::Permanent, detail)
}

impl Renderer {
    /// Returns a renderer that uses a browser from `browsers`. The browser is not started until a page needs it.
    pub fn new(config: &Arc<Config>, browsers: &BrowserPool) -> Self {
        let rendering = config.rendering.as_ref();
        let max_tabs = rendering.map_or(0, |rendering| rendering.tabs);
        Self {
            config: Arc::clone(config),
            tab_slots: Semaphore::new(max_tabs),
            browser: rendering.map(|rendering| browsers.share(&rendering.browser, max_tabs)),
            idle_tabs: Mutex::default(),
            script_cache: ScriptCache::new(),
        }
    }

    /// Returns the config's `[[render]]` table for `url`, or `None` if that URL is not rendered.
    pub fn spec_for(&self, url: &Url) -> Option<&RenderSpec> {
        self.config.rendering.as_ref()?.spec_for(url)
    }

    /// Returns the table for a download, if it is a successful HTML page that the config selects.
    pub fn spec_for_download(&self, download: &Download) -> Option<&RenderSpec> {
        let is_html_page = download.is_success() && media::is_html(&download.media_type);
        self.spec_for(&download.url).filter(|_| is_html_page)
    }

    /// Renders a page as `spec` says.
    pub async fn render(
        &self,
        fetcher: &impl Fetcher,
        page: &Download,
        spec: &RenderSpec,
    ) -> Result<Rendered, RenderError> {
        self.with_browser(spec, |browser| self.render_in_tab(browser, fetcher, page, spec)).await
    }

    /// Waits until a tab may be used, and then runs `attempt` within the time limit of `spec`.
    async fn with_browser<T, F: Future<Output = Result<T, FetchError>>>(
        &self,
        spec: &RenderSpec,
        attempt: impl Fn(Arc<Browser>) -> F,
    ) -> Result<T, RenderError> {
        let shared_browser = self.browser.as_ref().expect("a config with a [[render]] table or steps has a browser");
        // The crawl's own limit on tabs comes first, so that it holds no shared slot while it waits for its own.
        let _crawl_slot = self.tab_slots.acquire().await;
        let _shared_slot = shared_browser.tab_slot().await;

        let mut has_restarted = false;
        loop {
            let browser = shared_browser.process().await.map_err(RenderError::Browser)?;
            let error = match tokio::time::timeout(spec.timeout, attempt(Arc::clone(&browser))).await {
                Ok(Ok(rendered)) => return Ok(rendered),
                Ok(Err(error)) => error,
                Err(_) => {
                    let detail = format!("it was not rendered within {}", duration(spec.timeout));
                    permanent_error(Cause::Timeout, detail)
                }
            };

            // If the browser is down, another page may be to blame, so this one gets one more attempt in a new browser.
            let is_browser_healthy = browser.check_health().await;
            if is_browser_healthy || has_restarted {
                return Err(RenderError::Page(error));
            }
            has_restarted = true;
        }
    }

    /// Makes one attempt at a page. The tab is kept for reuse only if the attempt succeeds.
    async fn render_in_tab(
        &self,
        browser: Arc<Browser>,
        fetcher: &impl Fetcher,
        download: &Download,
        spec: &RenderSpec,
    ) -> Result<Rendered, FetchError> {
        let host = host_of(&download.url);
        let mut tab = match self.take_idle_tab(host) {
            Some(tab) => tab,
            None => Tab::open(&browser, host, &self.config.sites.for_host(host).user_agent).await?,
        };

        let cookies = match fetcher.jar() {
            Some(jar) => Some(PageCookies::copy_to_tab(jar, &tab.session, &download.url).await?),
            None => None,
        };
        let network = PageNetwork::new(&self.config, &self.script_cache, spec, download, cookies.as_ref());
        let driver = PageDriver {
            session: &tab.session,
            network: &network,
            spec,
            url: &download.url,
            row: download.input.as_deref(),
            max_body: self.config.http.max_body,
        };
        let html = tokio::select! {
            html = driver.run() => html,
            crash = network.serve(fetcher, &tab.session, &mut tab.events) => Err(crash),
        };
        let mut traffic = network.into_traffic();
        if html.is_ok()
            && let Some(cookies) = cookies
        {
            cookies.copy_changes_to_jar().await?;
        }

        // If the element that `wait_for` names has appeared, the page did not need the requests that failed.
        let is_known_complete = spec.ends_with_wait_for() && html.is_ok();
        let rendered = if let Some(target) = traffic.redirect {
            Rendered::Redirect(target)
        } else if !is_known_complete && let Some(failed) = traffic.failed_requests.pop() {
            return Err(failed.into_page_error());
        } else {
            let body = html?.into_bytes();
            let mut page = Download { body, responses: Some(traffic.json_responses), ..download.clone() };
            page.headers.insert(CONTENT_TYPE, HTML_IN_UTF8);
            page.media_type = "text/html".to_owned();
            Rendered::Page(Box::new(page))
        };

        if tab.reset().await {
            self.idle_tabs.lock().push(tab);
        }
        Ok(rendered)
    }

    /// Takes an idle tab that last showed `host`. Another host's tab is never reused, since it may hold that host's
    /// data. If only such tabs are idle, the oldest is closed to make room for the one that the caller will open.
    fn take_idle_tab(&self, host: &str) -> Option<Tab> {
        let mut idle_tabs = self.idle_tabs.lock();
        let Some(index) = idle_tabs.iter().position(|tab| tab.host == host) else {
            if !idle_tabs.is_empty() {
                idle_tabs.remove(0);
            }
            return None;
        };
        let tab = idle_tabs.remove(index);
        if tab.is_usable() { Some(tab) } else { None }
    }
}
