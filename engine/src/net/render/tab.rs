//! One browser tab. Each tab has a browser context of its own, which is disposed of when the tab is dropped.

use std::sync::Arc;
use std::time::Duration;

use scrape_core::model::Cause;
use scrape_core::response::FetchError;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use url::Url;

use super::browser::Browser;
use super::permanent_error;

/// The width of a tab's window, in pixels.
pub(super) const VIEWPORT_WIDTH: u32 = 1280;
/// The height of a tab's window, in pixels.
pub(super) const VIEWPORT_HEIGHT: u32 = 900;
/// A tab's memory grows with use, so it is replaced after this many pages.
const MAX_PAGES_PER_TAB: u32 = 100;
const RESET_TIMEOUT: Duration = Duration::from_secs(2);

/// A tab that shows the pages of one host, one after another.
pub(super) struct Tab {
    /// The host that the tab was opened for.
    pub host: String,
    /// The means of sending commands to the tab.
    pub session: TabSession,
    /// The tab's DevTools events, which include its intercepted requests.
    pub events: Receiver<Value>,
    pages_rendered: u32,
}

/// The DevTools session of a tab.
pub(super) struct TabSession {
    browser: Arc<Browser>,
    context_id: Value,
    /// This is `None` until the session is attached to its tab. Commands go to the browser itself until then.
    id: Option<String>,
    /// The id of the tab's main frame, which is also the id of the tab as a DevTools target.
    pub main_frame_id: Value,
}

impl TabSession {
    /// Sends a command, and waits for its result.
    pub async fn call(&self, method: &str, parameters: Value) -> Result<Value, FetchError> {
        let result = self.browser.call(self.id.as_deref(), method, parameters).await;
        result.map_err(|reason| permanent_error(Cause::Body, reason))
    }

    /// Sends the tab to `url`. Its network must be served meanwhile.
    pub async fn show(&self, url: &Url) -> Result<(), FetchError> {
        let result = self.call("Page.navigate", json!({ "url": url.as_str() })).await?;
        match result["errorText"].as_str() {
            Some(error) => Err(permanent_error(Cause::Body, format_args!("the browser will not show it: {error}"))),
            None => Ok(()),
        }
    }

    /// Returns the list of all the cookies in the tab's browser context.
    pub async fn cookies(&self) -> Result<Value, FetchError> {
        let result =
            self.browser.call(None, "Storage.getCookies", json!({ "browserContextId": self.context_id })).await;
        Ok(result.map_err(|reason| permanent_error(Cause::Body, reason))?["cookies"].take())
    }

    /// Sends a command without waiting for its result.
    pub fn send(&self, method: &str, parameters: Value) {
        self.browser.send(self.id.as_deref(), method, parameters);
    }
}

impl Drop for TabSession {
    fn drop(&mut self) {
        self.browser.send(None, "Target.disposeBrowserContext", json!({ "browserContextId": self.context_id }));
    }
}

impl Tab {
    /// Opens a blank tab, in which downloads are denied and every request is intercepted.
    pub async fn open(browser: &Arc<Browser>, host: &str, user_agent: &str) -> Result<Self, FetchError> {
        // The session exists from the start, so that its context is disposed of if a later step fails.
        let mut session =
            TabSession { browser: Arc::clone(browser), context_id: Value::Null, id: None, main_frame_id: Value::Null };

        let mut context = session.call("Target.createBrowserContext", json!({})).await?;
        session.context_id = context["browserContextId"].take();
        let deny_downloads = json!({ "behavior": "deny", "browserContextId": session.context_id });
        session.call("Browser.setDownloadBehavior", deny_downloads).await?;

        let blank_page = json!({ "url": "about:blank", "browserContextId": session.context_id });
        let mut target = session.call("Target.createTarget", blank_page).await?;
        session.main_frame_id = target["targetId"].take();

        let attachment = json!({ "targetId": session.main_frame_id, "flatten": true });
        let attached = session.call("Target.attachToTarget", attachment).await?;
        let session_id = attached["sessionId"].as_str().unwrap_or_default();
        let events = browser.subscribe(session_id);
        session.id = Some(session_id.to_owned());

        let viewport =
            json!({ "width": VIEWPORT_WIDTH, "height": VIEWPORT_HEIGHT, "deviceScaleFactor": 1, "mobile": false });
        tokio::try_join!(
            session.call("Page.enable", json!({})),
            session.call("Inspector.enable", json!({})),
            session.call("Fetch.enable", json!({ "patterns": [{ "urlPattern": "*" }] })),
            session.call("Emulation.setUserAgentOverride", json!({ "userAgent": user_agent })),
            session.call("Emulation.setDeviceMetricsOverride", viewport),
        )?;
        Ok(Self { host: host.to_owned(), session, events, pages_rendered: 0 })
    }

    /// Returns whether the tab's browser is still running.
    pub fn is_usable(&self) -> bool {
        self.session.browser.is_alive()
    }

    /// Leaves the current page, which ends its scripts, and returns whether the tab can be used for another.
    pub async fn reset(&mut self) -> bool {
        self.pages_rendered += 1;
        if self.pages_rendered >= MAX_PAGES_PER_TAB {
            return false;
        }

        let result = tokio::time::timeout(RESET_TIMEOUT, self.show_blank_page()).await;
        // The next page must not get this one's events.
        while self.events.try_recv().is_ok() {}
        matches!(result, Ok(Ok(())))
    }

    async fn show_blank_page(&self) -> Result<(), FetchError> {
        self.session.call("Page.navigate", json!({ "url": "about:blank" })).await?;
        // A tab in which a script still hangs cannot evaluate anything.
        self.session.call("Runtime.evaluate", json!({ "expression": "0" })).await?;
        Ok(())
    }
}
