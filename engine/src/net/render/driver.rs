//! Takes a page through its `[[render]]` table: load, run the steps, wait, scroll, click, and read the HTML back. All
//! the waiting ends before the table's `timeout` does, so that a page that is never idle can still be read.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use scrape_core::config::RenderSpec;
use scrape_core::model::{Cause, InputRow};
use scrape_core::response::{BodyLimit, FetchError};
use scrape_core::text::{duration, hex};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::network::{PageNetwork, Phase};
use super::page_script::PageScript;
use super::permanent_error;
use super::settling::Settling;
use super::steps::StepRunner;
use super::tab::{TabSession, VIEWPORT_HEIGHT, VIEWPORT_WIDTH};

/// The pause between two looks at a page that is being waited for.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long new requests may prolong a wait for the network to be idle. Some pages never stop making requests.
pub(super) const NETWORK_IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// The share of `timeout` that waiting may take. The remainder is for reading the page back.
const WAITING_SHARE_OF_TIMEOUT: f64 = 0.85;
/// Scrolling or clicking stops when it has changed nothing this many times in a row.
const MAX_UNCHANGED_ROUNDS: u32 = 2;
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
    /// The input row that the page stems from.
    pub row: Option<&'a InputRow>,
    /// The most bytes that the rendered HTML may have.
    pub max_body: usize,
}

impl PageDriver<'_> {
    /// Renders the page and returns its HTML, which is empty if the page has redirected.
    pub async fn run(&self) -> Result<String, FetchError> {
        let deadline = waiting_deadline(self.spec);
        self.session.show(self.url).await?;
        let script = &PageScript::new(self.session);
        if !self.spec.steps.is_empty() {
            let steps = StepRunner {
                session: self.session,
                network: self.network,
                script,
                spec: self.spec,
                row: self.row,
                deadline,
            };
            steps.wait_until_ready().await?;
            if self.has_redirected() {
                return Ok(String::new());
            }
            steps.run().await?;
        }

        // The last step may lead to another page only after a delay.
        self.wait_for_load(script, deadline).await?;
        while self.network.traffic().is_navigating() {
            tokio::time::sleep(POLL_INTERVAL).await;
            self.wait_for_load(script, deadline).await?;
        }
        self.network.traffic().phase = Phase::Reading;
        self.network.traffic().check_navigation()?;

        let mut html = String::new();
        if !self.has_redirected() {
            self.scroll_and_click(script, deadline).await?;
            html = self.read_html(script).await?;
            if let Some(folder) = &self.spec.screenshots {
                self.save_screenshot(script, folder).await?;
            }
        }
        Ok(html)
    }

    /// Waits for the element that `wait_for` names, and fails if it does not appear. Without `wait_for`, it waits for
    /// the page to load and to be quiet, and accepts the page as it is at the deadline.
    async fn wait_for_load(&self, script: &PageScript<'_>, deadline: Instant) -> Result<(), FetchError> {
        if let Some(css) = &self.spec.wait_for {
            if !self.wait_until(script, "has", &[json!(css)], deadline).await? {
                let detail = format!("`{css}` did not appear within {}", duration(self.spec.timeout));
                return Err(permanent_error(Cause::Timeout, detail));
            }
        } else {
            self.wait_until(script, "hasLoaded", &[], deadline).await?;
        }

        if !self.needs_to_be_quiet(script).await? {
            return Ok(());
        }
        let settling = self.wait_until_quiet(script, deadline).await?;
        if settling.is_growing(Instant::now()) && Instant::now() >= deadline {
            tracing::warn!(
                "{} was still gaining content when it was read; raise the `timeout` of its [[render]] table",
                self.url
            );
        }
        Ok(())
    }

    /// Returns whether to wait for a quiet page. An element that has been waited for shows that the page is complete,
    /// unless the table sets `quiet` or more such elements are arriving.
    async fn needs_to_be_quiet(&self, script: &PageScript<'_>) -> Result<bool, FetchError> {
        let Some(css) = self.spec.last_awaited().filter(|_| !self.spec.sets_quiet) else { return Ok(true) };
        let count_before = script.call("count", &[json!(css)]).await?.as_u64();
        tokio::time::sleep(POLL_INTERVAL).await;
        let count_after = script.call("count", &[json!(css)]).await?.as_u64();
        Ok(count_after > count_before)
    }

    /// Waits until a method of the script gives true or the page redirects. Returns false if the deadline comes first.
    async fn wait_until(
        &self,
        script: &PageScript<'_>,
        method: &str,
        arguments: &[Value],
        deadline: Instant,
    ) -> Result<bool, FetchError> {
        while !self.has_redirected() && script.call(method, arguments).await? != true {
            self.network.traffic().check_navigation()?;
            if Instant::now() >= deadline {
                return Ok(false);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(true)
    }

    /// Waits until the page has made no request and gained no content for the table's `quiet` time, or is found never
    /// to be quiet. It returns what it has seen of the page.
    async fn wait_until_quiet(&self, script: &PageScript<'_>, deadline: Instant) -> Result<Settling, FetchError> {
        let start = Instant::now();
        self.network.traffic().last_activity = start;
        // A page that never stops growing must leave time for the scrolling and clicking.
        let has_actions = self.spec.max_scrolls > 0 || self.spec.click.is_some();
        let growth_deadline = if has_actions { start + NETWORK_IDLE_TIMEOUT } else { deadline };

        let mut settling = Settling::new(start, self.spec.quiet_period);
        while Instant::now() < deadline && !self.has_redirected() {
            if Instant::now() < growth_deadline {
                let amount = script.call("amountOfContent", &[]).await?.as_u64().unwrap_or(0);
                settling.note_content(amount, Instant::now());
            }
            if self.has_settled(&settling) {
                break;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(settling)
    }

    fn has_settled(&self, settling: &Settling) -> bool {
        let traffic = self.network.traffic();
        let is_quiet = traffic.is_idle_for(self.spec.quiet_period) && settling.is_content_quiet(Instant::now());
        is_quiet || settling.is_endless(traffic.last_activity)
    }

    fn has_redirected(&self) -> bool {
        self.network.traffic().redirect.is_some()
    }

    /// Makes the page load more content: first by scrolling, and then by clicking the first usable `click` button.
    async fn scroll_and_click(&self, script: &PageScript<'_>, deadline: Instant) -> Result<(), FetchError> {
        self.repeat_action(script, "scroll", &[], self.spec.max_scrolls, deadline).await?;
        if let Some(css) = &self.spec.click {
            self.repeat_action(script, "click", &[json!(css)], self.spec.max_clicks, deadline).await?;
        }
        Ok(())
    }

    /// Calls a method up to `max_rounds` times, and lets the page become quiet after each. It stops early if the
    /// method gives false or the page stops changing.
    async fn repeat_action(
        &self,
        script: &PageScript<'_>,
        method: &str,
        arguments: &[Value],
        max_rounds: u32,
        deadline: Instant,
    ) -> Result<(), FetchError> {
        let mut page_size = Value::Null;
        let mut unchanged_rounds = 0;
        for _ in 0..max_rounds {
            if Instant::now() >= deadline {
                break;
            }
            if page_size.is_null() {
                page_size = script.call("size", &[]).await?;
            }
            if script.call(method, arguments).await? != true {
                break;
            }
            self.wait_until_quiet(script, deadline).await?;
            self.read_virtual_lists(script, deadline).await?;

            let new_size = script.call("size", &[]).await?;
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
    async fn read_virtual_lists(&self, script: &PageScript<'_>, deadline: Instant) -> Result<(), FetchError> {
        let mut has_more = script.call("findVirtualLists", &[]).await? == true;
        while has_more && Instant::now() < deadline {
            self.wait_for_rows(script, deadline).await?;
            has_more = script.call("stepThroughLists", &[]).await? == true;
        }
        if has_more {
            tracing::warn!(
                "{} has a list that was not read to its end within the `timeout` of its [[render]] table",
                self.url
            );
        }
        Ok(())
    }

    /// Waits until the virtual lists fill their views and have stopped changing, or else until the network is quiet.
    async fn wait_for_rows(&self, script: &PageScript<'_>, deadline: Instant) -> Result<(), FetchError> {
        let start = Instant::now();
        let mut last_views = Value::Null;
        while Instant::now() < deadline {
            tokio::time::sleep(POLL_INTERVAL).await;
            let views = script.call("listViews", &[]).await?;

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

    async fn read_html(&self, script: &PageScript<'_>) -> Result<String, FetchError> {
        match script.call("html", &[json!(self.url.as_str()), json!(self.max_body + 1)]).await? {
            Value::String(html) if html.len() <= self.max_body => Ok(html),
            _ => Err(BodyLimit { max_bytes: self.max_body, name: "http.max_body" }.exceeded_error()),
        }
    }

    /// Saves a picture of the whole page in `folder`.
    async fn save_screenshot(&self, script: &PageScript<'_>, folder: &Path) -> Result<(), FetchError> {
        let page_height = script.call("height", &[]).await?.as_u64().unwrap_or(0);
        let height = page_height.clamp(VIEWPORT_HEIGHT.into(), MAX_SCREENSHOT_HEIGHT.into());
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
}

/// Returns when all waiting must end for a page whose rendering begins now.
pub(super) fn waiting_deadline(spec: &RenderSpec) -> Instant {
    Instant::now() + spec.timeout.mul_f64(WAITING_SHARE_OF_TIMEOUT)
}

/// Returns a file name that has up to 100 characters of the URL, and a short hash that keeps similar URLs apart.
fn screenshot_file_name(url: &Url) -> String {
    let is_unsafe = |character: char| !character.is_ascii_alphanumeric() && character != '.';
    let slug = url[Position::BeforeHost..].replace(is_unsafe, "-");
    let hash = hex(&Sha256::digest(url.as_str())[..4]);
    format!("{:.100}-{hash}.png", slug.trim_end_matches('-'))
}
