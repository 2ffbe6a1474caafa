//! Takes a page through the steps of its `[[render]]` table: load, wait, scroll, click, and read the HTML back. All the
//! waiting ends before the table's `timeout` does, so that a page that is never idle can still be read.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use scrape_core::config::RenderSpec;
use scrape_core::model::Cause;
use scrape_core::response::{BodyLimit, FetchError};
use scrape_core::text::{clip, duration, hex};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::network::PageNetwork;
use super::tab::{TabSession, VIEWPORT_HEIGHT, VIEWPORT_WIDTH};
use super::{page_script, permanent_error};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long new requests may prolong a wait for the network to be idle. Some pages never stop making requests.
const NETWORK_IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// The share of `timeout` that waiting may take. The remainder is for reading the page back.
const WAITING_SHARE_OF_TIMEOUT: f64 = 0.85;
/// Scrolling or clicking stops when it has changed nothing this many times in a row.
const MAX_UNCHANGED_ROUNDS: u32 = 2;
/// The length to which a message shortens a JavaScript exception.
const MAX_EXCEPTION_LENGTH: usize = 200;
/// A screenshot is cut off at this many pixels.
const MAX_SCREENSHOT_HEIGHT: u32 = 16000;

/// Drives one page in its tab.
pub(super) struct PageDriver<'a> {
    /// The tab that shows the page.
    pub session: &'a TabSession,
    /// The page's network, which must be served while the driver runs.
    pub network: &'a PageNetwork<'a>,
    /// What to wait for, scroll and click.
    pub spec: &'a RenderSpec,
    /// The page's URL.
    pub url: &'a Url,
    /// The most bytes that the rendered HTML may have.
    pub max_body: usize,
}

impl PageDriver<'_> {
    /// Renders the page and returns its HTML, which is empty if the page has redirected.
    pub async fn run(&self) -> Result<String, FetchError> {
        let deadline = Instant::now() + self.spec.timeout.mul_f64(WAITING_SHARE_OF_TIMEOUT);
        self.navigate().await?;
        self.wait_for_load(deadline).await?;
        self.network.traffic().has_loaded = true;

        let mut html = String::new();
        if !self.has_redirected() {
            self.scroll_and_click(deadline).await?;
            html = self.read_html().await?;
            if let Some(folder) = &self.spec.screenshots {
                self.save_screenshot(folder).await?;
            }
        }
        Ok(html)
    }

    async fn navigate(&self) -> Result<(), FetchError> {
        let result = self.session.call("Page.navigate", json!({ "url": self.url.as_str() })).await?;
        match result["errorText"].as_str() {
            Some(error) => Err(permanent_error(Cause::Body, format_args!("the browser will not show it: {error}"))),
            None => Ok(()),
        }
    }

    /// Waits for the element that `wait_for` names, and fails if it does not appear. Without `wait_for`, it waits for
    /// the page to load and its network to be idle, and accepts the page as it is at the deadline.
    async fn wait_for_load(&self, deadline: Instant) -> Result<(), FetchError> {
        let Some(css) = &self.spec.wait_for else {
            self.wait_until("document.readyState == 'complete'", deadline).await?;
            self.wait_for_network_idle(deadline).await;
            return Ok(());
        };

        let has_element = page_script::call("has", &json!([css]));
        if self.wait_until(&has_element, deadline).await? {
            return Ok(());
        }
        let detail = format!("`{css}` did not appear within {}", duration(self.spec.timeout));
        Err(permanent_error(Cause::Timeout, detail))
    }

    /// Waits until a JavaScript condition is true or the page redirects. Returns false if the deadline comes first.
    async fn wait_until(&self, condition: &str, deadline: Instant) -> Result<bool, FetchError> {
        while !self.has_redirected() && !self.is_true(condition).await? {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(true)
    }

    /// Waits until no request has been pending for the table's `quiet` time. It waits for one slow request, but not for
    /// an endless stream of them.
    async fn wait_for_network_idle(&self, deadline: Instant) {
        let start = Instant::now();
        self.network.traffic().last_activity = start;

        let is_done = || {
            let traffic = self.network.traffic();
            let is_endless = traffic.last_activity > start + NETWORK_IDLE_TIMEOUT + self.spec.quiet_period;
            traffic.is_idle_for(self.spec.quiet_period) || is_endless || Instant::now() >= deadline
        };
        while !is_done() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn has_redirected(&self) -> bool {
        self.network.traffic().redirect.is_some()
    }

    /// Makes the page load more content: first by scrolling, and then by clicking the first usable `click` button.
    async fn scroll_and_click(&self, deadline: Instant) -> Result<(), FetchError> {
        self.repeat_action(&page_script::call("scroll", &json!([])), self.spec.max_scrolls, deadline).await?;
        if let Some(css) = &self.spec.click {
            let click_script = page_script::call("click", &json!([css]));
            self.repeat_action(&click_script, self.spec.max_clicks, deadline).await?;
        }
        Ok(())
    }

    /// Runs a script up to `max_rounds` times, and lets the network become idle after each. It stops early if the
    /// script gives false or the page stops changing.
    async fn repeat_action(&self, script: &str, max_rounds: u32, deadline: Instant) -> Result<(), FetchError> {
        let mut page_size = Value::Null;
        let mut unchanged_rounds = 0;
        for _ in 0..max_rounds {
            if Instant::now() >= deadline {
                break;
            }
            if page_size.is_null() {
                page_size = self.call_page("size").await?;
            }
            if !self.is_true(script).await? {
                break;
            }
            self.wait_for_network_idle(deadline).await;
            self.read_virtual_lists(deadline).await?;

            let new_size = self.call_page("size").await?;
            if new_size == page_size {
                unchanged_rounds += 1;
            } else {
                unchanged_rounds = 0;
            }
            if unchanged_rounds == MAX_UNCHANGED_ROUNDS {
                break;
            }
            page_size = new_size;
        }
        Ok(())
    }

    /// Scrolls step by step through any list that keeps only the rows in view, so that the page's script sees them all.
    async fn read_virtual_lists(&self, deadline: Instant) -> Result<(), FetchError> {
        let mut has_more = self.call_page("findVirtualLists").await? == true;
        while has_more && Instant::now() < deadline {
            self.wait_for_rows(deadline).await?;
            has_more = self.call_page("stepThroughLists").await? == true;
        }
        Ok(())
    }

    /// Waits until the virtual lists fill their views and have stopped changing, or else until the network is quiet.
    async fn wait_for_rows(&self, deadline: Instant) -> Result<(), FetchError> {
        let start = Instant::now();
        let mut last_views = Value::Null;
        while Instant::now() < deadline {
            tokio::time::sleep(POLL_INTERVAL).await;
            let views = self.call_page("listViews").await?;

            let is_drawn = !views.is_null() && views == last_views;
            let idle_time = if is_drawn { POLL_INTERVAL } else { self.spec.quiet_period };
            let is_idle = start.elapsed() >= idle_time && self.network.traffic().is_idle_for(idle_time);
            if is_idle || start.elapsed() > NETWORK_IDLE_TIMEOUT + self.spec.quiet_period {
                break;
            }
            last_views = views;
        }
        Ok(())
    }

    async fn read_html(&self) -> Result<String, FetchError> {
        let script = page_script::call("html", &json!([self.url.as_str(), self.max_body + 1]));
        match self.evaluate(&script).await? {
            Value::String(html) if html.len() <= self.max_body => Ok(html),
            _ => Err(BodyLimit { max_bytes: self.max_body, name: "http.max_body" }.exceeded_error()),
        }
    }

    /// Saves a picture of the whole page in `folder`.
    async fn save_screenshot(&self, folder: &Path) -> Result<(), FetchError> {
        let height_script = format!(
            "Math.max({VIEWPORT_HEIGHT}, Math.min(document.documentElement.scrollHeight, {MAX_SCREENSHOT_HEIGHT}))"
        );
        let height = self.evaluate(&height_script).await?;
        let area = json!({ "x": 0, "y": 0, "width": VIEWPORT_WIDTH, "height": height, "scale": 1 });
        let parameters = json!({ "captureBeyondViewport": true, "clip": area });
        let screenshot = self.session.call("Page.captureScreenshot", parameters).await?;

        let path = folder.join(screenshot_file_name(self.url));
        let write = || {
            let encoded = screenshot["data"].as_str().unwrap_or_default();
            let png = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
            fs::create_dir_all(folder)?;
            fs::write(&path, png)
        };
        write().map_err(|error| permanent_error(Cause::Body, format_args!("cannot write {}: {error}", path.display())))
    }

    /// Calls a method of the page's script that takes no arguments.
    async fn call_page(&self, method: &str) -> Result<Value, FetchError> {
        self.evaluate(&page_script::call(method, &json!([]))).await
    }

    /// Runs JavaScript in the page, and returns whether its value is `true`.
    async fn is_true(&self, script: &str) -> Result<bool, FetchError> {
        Ok(self.evaluate(script).await? == Value::Bool(true))
    }

    /// Runs JavaScript in the page, and returns its value. An exception is an error.
    async fn evaluate(&self, script: &str) -> Result<Value, FetchError> {
        let parameters = json!({ "expression": script, "returnByValue": true });
        let mut response = self.session.call("Runtime.evaluate", parameters).await?;
        if let Some(exception) = response["exceptionDetails"]["exception"]["description"].as_str() {
            let detail = format!("the browser cannot go on with it: {}", clip(exception, MAX_EXCEPTION_LENGTH));
            return Err(permanent_error(Cause::Body, detail));
        }
        Ok(response["result"]["value"].take())
    }
}

/// Returns a file name that has up to 100 characters of the URL, and a short hash that keeps similar URLs apart.
fn screenshot_file_name(url: &Url) -> String {
    let is_unsafe = |character: char| !character.is_ascii_alphanumeric() && character != '.';
    let slug = url[Position::BeforeHost..].replace(is_unsafe, "-");
    let hash = hex(&Sha256::digest(url.as_str())[..4]);
    format!("{:.100}-{hash}.png", slug.trim_end_matches('-'))
}
