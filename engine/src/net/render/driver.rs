//! What is done with a page in its tab: load, wait, scroll, click, and read it back.

use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::fault;
use super::network::Network;
use super::tab::Session;
use crate::net::fetch::Jar;
use scrape_core::config::RenderSpec;
use scrape_core::model::Cause;
use scrape_core::response::{BodyLimit, FetchError};
use scrape_core::text::{self, duration, hex};

const POLL: Duration = Duration::from_millis(20);
/// Some pages never stop making requests.
const LONGEST_WAIT_FOR_QUIET: Duration = Duration::from_secs(5);
/// The share of `timeout` that waiting may take. The rest is for reading the page back.
const TIME_FOR_WAITING: f64 = 0.85;
const EXTENT: &str = "document.documentElement.outerHTML.length + ' ' + document.documentElement.scrollHeight";
/// A list may be in a box that scrolls on its own.
const SCROLL: &str = "[document.scrollingElement, ...document.querySelectorAll('body *')].forEach((box) => {
    if (box && box.scrollHeight > box.clientHeight + 50) box.scrollTo({ top: box.scrollHeight, behavior: 'instant' }); }), true";

pub struct Steps<'a> {
    pub tab: &'a Session,
    pub network: &'a Network<'a>,
    pub spec: &'a RenderSpec,
    pub url: &'a Url,
    pub jar: Option<&'a Jar>,
    pub max_body: usize,
}

impl Steps<'_> {
    async fn evaluate(&self, expression: &str) -> Result<Value, FetchError> {
        let mut answer =
            self.tab.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true })).await?;
        match answer["exceptionDetails"]["exception"]["description"].as_str() {
            Some(error) => {
                Err(fault(Cause::Body, format_args!("the browser cannot go on with it: {}", text::clip(error, 200))))
            }
            None => Ok(answer["result"]["value"].take()),
        }
    }

    /// Returns whether it became true in time. A redirect ends the wait too.
    async fn wait_until(&self, test: &str, end: Instant) -> Result<bool, FetchError> {
        while self.network.state().redirect.is_none() && self.evaluate(test).await? != true {
            if Instant::now() >= end {
                return Ok(false);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(true)
    }

    async fn wait_for_quiet(&self, end: Instant) {
        let (start, quiet) = (Instant::now(), self.spec.quiet);
        self.network.state().busy_at = start;
        // A slow request is waited for, and a stream of them is not.
        let is_over = || {
            let state = self.network.state();
            state.is_quiet_for(quiet) || state.busy_at > start + LONGEST_WAIT_FOR_QUIET + quiet || Instant::now() >= end
        };
        while !is_over() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Until it gives false, or twice in a row changes nothing.
    async fn repeat(&self, action: &str, most: u32, end: Instant) -> Result<(), FetchError> {
        let (mut extent, mut misses) = (Value::Null, 0);
        for _ in (0..most).take_while(|_| Instant::now() < end) {
            let before = if extent.is_null() { self.evaluate(EXTENT).await? } else { extent };
            if self.evaluate(action).await? != true {
                break;
            }
            self.wait_for_quiet(end).await;
            extent = self.evaluate(EXTENT).await?;
            misses = if extent == before { misses + 1 } else { 0 };
            if misses == 2 {
                break;
            }
        }
        Ok(())
    }

    /// Returns the page's HTML, which is empty if it has redirected.
    pub async fn run(&self) -> Result<String, FetchError> {
        let (spec, url, end) =
            (self.spec, self.url.as_str(), Instant::now() + self.spec.timeout.mul_f64(TIME_FOR_WAITING));
        let known = self.jar.map(|jar| jar.visible_at(self.url)).unwrap_or_default();
        for [name, value, path] in &known {
            self.tab.tell("Network.setCookie", json!({ "name": name, "value": value, "path": path, "url": url }));
        }
        if let Some(error) = self.tab.call("Page.navigate", json!({ "url": url })).await?["errorText"].as_str() {
            return Err(fault(Cause::Body, format_args!("the browser will not show it: {error}")));
        }
        if let Some(css) = &spec.wait_for {
            if !self
                .wait_until(
                    &format!("document.readyState != 'loading' && !!document.querySelector({})", json!(css)),
                    end,
                )
                .await?
            {
                return Err(fault(
                    Cause::Timeout,
                    format_args!("`{css}` did not appear within {}", duration(spec.timeout)),
                ));
            }
        } else {
            self.wait_until("document.readyState == 'complete'", end).await?;
            self.wait_for_quiet(end).await;
        }
        self.network.state().is_settled = true;
        let html = if self.network.state().redirect.is_none() { self.explore(end).await? } else { String::new() };
        self.keep_cookies(&known).await?;
        Ok(html)
    }

    async fn explore(&self, end: Instant) -> Result<String, FetchError> {
        self.repeat(SCROLL, self.spec.scrolls, end).await?;
        if let Some(css) = &self.spec.click {
            let button = format!(
                "[...document.querySelectorAll({})].find((button) => button.offsetHeight && !button.disabled)",
                json!(css)
            );
            self.repeat(&format!("((button) => (button?.click(), !!button))({button})"), self.spec.clicks, end).await?;
        }
        let read =
            "(document.compatMode == 'CSS1Compat' ? '<!doctype html>' : '') + document.documentElement.outerHTML";
        let html = self.evaluate(&format!("({read}).slice(0, {}).toWellFormed()", self.max_body + 1)).await?;
        let html = html
            .as_str()
            .filter(|html| html.len() <= self.max_body)
            .ok_or_else(|| BodyLimit(self.max_body, "http.max_body").passed())?;
        if let Some(folder) = &self.spec.screenshots {
            self.save_screenshot(folder).await?;
        }
        Ok(html.to_owned())
    }

    /// Those that its scripts have set.
    async fn keep_cookies(&self, known: &[[String; 3]]) -> Result<(), FetchError> {
        let Some(jar) = self.jar else { return Ok(()) };
        let cookies = self.tab.call("Network.getCookies", json!({ "urls": [self.url.as_str()] })).await?;
        for cookie in cookies["cookies"].as_array().into_iter().flatten().filter(|cookie| cookie["httpOnly"] != true) {
            let [name, value, path, domain] =
                ["name", "value", "path", "domain"].map(|key| cookie[key].as_str().unwrap_or_default());
            if !known.iter().any(|other| *other == [name, value, path]) {
                let domain = domain.strip_prefix('.').map_or(String::new(), |domain| format!("; Domain={domain}"));
                jar.set(
                    self.url,
                    &format!(
                        "{name}={value}; Path={path}{domain}{}",
                        if cookie["secure"] == true { "; Secure" } else { "" }
                    ),
                );
            }
        }
        Ok(())
    }

    async fn save_screenshot(&self, folder: &Path) -> Result<(), FetchError> {
        let height = self.evaluate("Math.max(900, Math.min(document.documentElement.scrollHeight, 16000))").await?;
        let area = json!({ "captureBeyondViewport": true, "clip": { "x": 0, "y": 0, "width": 1280, "height": height, "scale": 1 } });
        let picture = self.tab.call("Page.captureScreenshot", area).await?;
        let words =
            self.url[url::Position::BeforeHost..].replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let path = folder.join(format!(
            "{:.100}-{}.png",
            words.trim_end_matches('-'),
            hex(&Sha256::digest(self.url.as_str())[..4])
        ));
        let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap_or_default()).map_err(std::io::Error::other);
        let saved = bytes.and_then(|bytes| std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes)));
        saved.map_err(|error| fault(Cause::Body, format_args!("cannot write {}: {error}", path.display())))
    }
}
