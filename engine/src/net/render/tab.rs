//! One tab, in a browser context of its own, which is thrown away when the tab is dropped.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;

use super::browser::Browser;
use super::fault;
use scrape_core::model::Cause;
use scrape_core::response::FetchError;

/// A renderer's memory grows with use.
const PAGES_A_TAB: u32 = 100;
const TIME_TO_CLEAR: Duration = Duration::from_secs(2);

pub struct Tab {
    pub host: String,
    pub session: Session,
    pub events: Receiver<Value>,
    pages: u32,
}

pub struct Session {
    browser: Arc<Browser>,
    context: Value,
    id: Option<String>,
    /// The id of the main frame.
    pub frame: Value,
}

impl Session {
    pub async fn call(&self, method: &str, parameters: Value) -> Result<Value, FetchError> {
        self.browser.call(self.id.as_deref(), method, parameters).await.map_err(|reason| fault(Cause::Body, reason))
    }

    pub fn tell(&self, method: &str, parameters: Value) {
        self.browser.send(self.id.as_deref(), method, parameters);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.browser.send(None, "Target.disposeBrowserContext", json!({ "browserContextId": self.context }));
    }
}

impl Tab {
    pub async fn open(browser: &Arc<Browser>, host: &str, user_agent: &str) -> Result<Self, FetchError> {
        let mut session = Session { browser: Arc::clone(browser), context: Value::Null, id: None, frame: Value::Null };
        session.context = session.call("Target.createBrowserContext", json!({})).await?["browserContextId"].take();
        session
            .call("Browser.setDownloadBehavior", json!({ "behavior": "deny", "browserContextId": session.context }))
            .await?;
        let target = json!({ "url": "about:blank", "browserContextId": session.context });
        session.frame = session.call("Target.createTarget", target).await?["targetId"].take();
        let attached =
            session.call("Target.attachToTarget", json!({ "targetId": session.frame, "flatten": true })).await?;
        let id = attached["sessionId"].as_str().unwrap_or_default();
        let events = browser.listen(id);
        session.id = Some(id.to_owned());
        tokio::try_join!(
            session.call("Page.enable", json!({})),
            session.call("Inspector.enable", json!({})),
            session.call("Fetch.enable", json!({ "patterns": [{ "urlPattern": "*" }] })),
            session.call("Emulation.setUserAgentOverride", json!({ "userAgent": user_agent })),
            session.call(
                "Emulation.setDeviceMetricsOverride",
                json!({ "width": 1280, "height": 900, "deviceScaleFactor": 1, "mobile": false })
            ),
        )?;
        Ok(Self { host: host.to_owned(), session, events, pages: 0 })
    }

    pub fn is_usable(&self) -> bool {
        self.session.browser.is_alive()
    }

    /// Ends the page's scripts. Returns whether the tab can be used again.
    pub async fn clear(&mut self) -> bool {
        self.pages += 1;
        let clear = async {
            self.session.call("Page.navigate", json!({ "url": "about:blank" })).await.ok()?;
            self.session.call("Runtime.evaluate", json!({ "expression": "0" })).await.ok()
        };
        let is_clear =
            self.pages < PAGES_A_TAB && matches!(tokio::time::timeout(TIME_TO_CLEAR, clear).await, Ok(Some(_)));
        while self.events.try_recv().is_ok() {}
        is_clear
    }
}
