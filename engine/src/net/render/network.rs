//! Answers the requests that a page makes, through the engine's own fetcher.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use url::Url;

use super::fault;
use super::tab::Session;
use crate::net::fetch::{Fetcher, HttpRequest};
use scrape_core::config::{Config, RenderSpec};
use scrape_core::model::Cause;
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, owner_of};
use scrape_core::policy::traps::requestable;
use scrape_core::response::FetchError;

/// As a browser has.
const REQUESTS_AT_ONCE: usize = 6;
const MAX_REQUESTS: usize = 1000;
const CACHE_BYTES: usize = 64 << 20;
/// The engine's fetcher sets these itself.
const NOT_PASSED_ON: [&str; 6] =
    ["accept-encoding", "connection", "content-length", "host", "transfer-encoding", "user-agent"];

/// Scripts and style sheets, which every page of a site would otherwise ask for again.
#[derive(Default)]
pub struct ScriptCache(Mutex<(HashMap<Url, Arc<Answer>>, usize)>);

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

pub struct Network<'a> {
    config: &'a Config,
    cache: &'a ScriptCache,
    spec: &'a RenderSpec,
    page: &'a Download,
    state: Mutex<State>,
}

pub struct State {
    has_page: bool,
    /// Once the page is being scrolled or clicked, leaving it is no redirect.
    pub is_settled: bool,
    pub redirect: Option<Url>,
    requests: usize,
    pending: usize,
    /// When a request last began or ended.
    pub busy_at: Instant,
    responses: Vec<(String, String)>,
    response_bytes: usize,
    /// Scripts and data of the page's own site that may come on another attempt.
    pub missing: Vec<(Url, FetchError)>,
}

impl State {
    pub fn is_quiet_for(&self, time: Duration) -> bool {
        self.pending == 0 && self.busy_at.elapsed() >= time
    }
}

impl ScriptCache {
    fn get(&self, url: &Url) -> Option<Arc<Answer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.get(url).cloned()
    }

    fn keep(&self, url: &Url, answer: &Arc<Answer>) {
        let control = answer.headers.get(CACHE_CONTROL).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.1 > CACHE_BYTES {
            *cache = Default::default();
        }
        if answer.status == 200 && !control.contains("no-store") && !control.contains("no-cache") {
            cache.1 += answer.body.len() + url.as_str().len() + 1000;
            cache.0.insert(url.clone(), Arc::clone(answer));
        }
    }
}

fn fulfil(tab: &Session, id: &Value, answer: Option<&Answer>) {
    let Some(Answer { status, headers, body }) = answer else {
        return tab.tell("Fetch.failRequest", json!({ "requestId": id, "errorReason": "Aborted" }));
    };
    let kept = headers
        .iter()
        .filter(|(name, _)| !["content-encoding", "content-length", "transfer-encoding"].contains(&name.as_str()));
    let headers: Value = kept
        .map(|(name, value)| json!({ "name": name.as_str(), "value": String::from_utf8_lossy(value.as_bytes()) }))
        .collect();
    let answer = json!({ "requestId": id, "responseCode": status, "responsePhrase": "-", "responseHeaders": headers, "body": BASE64_STANDARD.encode(body) });
    tab.tell("Fetch.fulfillRequest", answer);
}

impl<'a> Network<'a> {
    pub fn new(config: &'a Config, cache: &'a ScriptCache, spec: &'a RenderSpec, page: &'a Download) -> Self {
        let state = State {
            has_page: false,
            is_settled: false,
            redirect: None,
            requests: 0,
            pending: 0,
            busy_at: Instant::now(),
            responses: Vec::new(),
            response_bytes: 0,
            missing: Vec::new(),
        };
        Self { config, cache, spec, page, state: state.into() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where the page has sent the browser, and the JSON that it has loaded.
    pub fn into_findings(self) -> (Option<Url>, Vec<(String, String)>) {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        (state.redirect, state.responses)
    }

    /// Returns only if the tab has crashed.
    pub async fn serve(&self, fetcher: &impl Fetcher, tab: &Session, events: &mut Receiver<Value>) -> FetchError {
        let (mut running, mut waiting) = (FuturesUnordered::new(), VecDeque::new());
        loop {
            tokio::select! {
                event = events.recv() => {
                    let Some(mut event) = event.filter(|event| event["method"] != "Inspector.targetCrashed") else {
                        return fault(Cause::Body, "the browser's tab has crashed");
                    };
                    if event["method"] == "Fetch.requestPaused" {
                        waiting.extend(self.admit(tab, event["params"].take()));
                    } else if event["method"] == "Page.javascriptDialogOpening" {
                        tab.tell("Page.handleJavaScriptDialog", json!({ "accept": true }));
                    }
                }
                Some(()) = running.next() => {}
            }
            while running.len() < REQUESTS_AT_ONCE
                && let Some((url, paused)) = waiting.pop_front()
            {
                running.push(self.pass_on(fetcher, tab, url, paused));
            }
        }
    }

    /// Returns the request if it is to be made. Any other is answered at once.
    fn admit(&self, tab: &Session, paused: Value) -> Option<(Url, Value)> {
        let url = paused["request"]["url"].as_str().and_then(|url| requestable(Url::parse(url).ok()?).ok());
        let (kind, mut state) = (paused["resourceType"].as_str().unwrap_or_default(), self.state());
        let is_skipped =
            matches!(kind, "Ping" | "Prefetch" | "CSPViolationReport" | "EventSource" | "Manifest" | "Other")
                || (matches!(kind, "Image" | "Media" | "Font") && !self.spec.loads_media);
        let answer = match url {
            url if kind == "Document" && paused["frameId"] == tab.frame => {
                match std::mem::replace(&mut state.has_page, true) {
                    true => {
                        let is_redirect = !state.is_settled && paused["request"]["method"] == "GET";
                        state.redirect = state.redirect.take().or(url.filter(|_| is_redirect));
                        // No content, so the browser stays where it is.
                        Some(Answer { status: 204, headers: HeaderMap::new(), body: Vec::new() })
                    }
                    false => {
                        let mut headers = self.page.headers.clone();
                        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
                        headers.remove("content-disposition");
                        Some(Answer {
                            status: 200,
                            headers,
                            body: Page::new(self.page.clone()).text().into_owned().into_bytes(),
                        })
                    }
                }
            }
            Some(url) if !is_skipped && state.requests < MAX_REQUESTS && !self.config.logins.logs_out(&url) => {
                (state.requests, state.pending, state.busy_at) =
                    (state.requests + 1, state.pending + 1, Instant::now());
                return Some((url, paused));
            }
            _ => None,
        };
        fulfil(tab, &paused["requestId"], answer.as_ref());
        None
    }

    async fn pass_on(&self, fetcher: &impl Fetcher, tab: &Session, url: Url, paused: Value) {
        let (request, kind) = (&paused["request"], paused["resourceType"].as_str().unwrap_or_default());
        let is_static = matches!(kind, "Script" | "Stylesheet") && request["method"] == "GET";
        let mut answer = is_static.then(|| self.cache.get(&url)).flatten();
        if answer.is_none() {
            let timeout = self.config.sites.for_host(host_of(&url)).timeout;
            let fetched = tokio::time::timeout(timeout, self.fetch(fetcher, &url, request)).await;
            let fault;
            (answer, fault) = match fetched.unwrap_or_else(|_| Err(FetchError::timeout(timeout))) {
                Ok((answer, fault)) => (Some(Arc::new(answer)), fault),
                Err(fault) => (None, Some(fault)),
            };
            if matches!(kind, "Script" | "XHR" | "Fetch") && self.is_own(&url) {
                let missing = &mut self.state().missing;
                missing.retain(|(other, _)| *other != url);
                missing.extend(fault.filter(|fault| fault.outcome.is_transient()).map(|fault| (url.clone(), fault)));
            }
            answer.iter().filter(|_| is_static).for_each(|answer| self.cache.keep(&url, answer));
        }
        fulfil(tab, &paused["requestId"], answer.as_deref());
        let is_json = |answer: &Arc<Answer>| {
            matches!(kind, "XHR" | "Fetch")
                && answer.status == 200
                && serde_json::from_slice::<IgnoredAny>(&answer.body).is_ok()
        };
        let (json, mut state) = (answer.filter(is_json), self.state());
        if let Some(answer) =
            json.filter(|answer| state.response_bytes + answer.body.len() <= self.config.http.max_body)
        {
            state.response_bytes += answer.body.len();
            state.responses.push((url.into(), String::from_utf8_lossy(&answer.body).into_owned()));
        }
        (state.pending, state.busy_at) = (state.pending - 1, Instant::now());
    }

    fn is_own(&self, url: &Url) -> bool {
        owner_of(host_of(url)) == owner_of(host_of(&self.page.url))
    }

    /// An answer that is an error comes with its fault.
    async fn fetch(
        &self,
        fetcher: &impl Fetcher,
        url: &Url,
        request: &Value,
    ) -> Result<(Answer, Option<FetchError>), FetchError> {
        let named = request["headers"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.to_ascii_lowercase(), value.as_str().unwrap_or_default().to_owned()));
        let headers: Vec<_> = named.filter(|(name, _)| !NOT_PASSED_ON.contains(&name.as_str())).collect();
        let parts = request["postDataEntries"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|part| BASE64_STANDARD.decode(part["bytes"].as_str()?).ok());
        let (method, sent) = (request["method"].as_str().unwrap_or("GET"), parts.collect::<Vec<_>>().concat());
        let request = HttpRequest { url, method, headers: &headers, body: &sent, is_anonymous: !self.is_own(url) };
        let mut response = fetcher.fetch(request).await?;
        let fault = (response.status >= 400)
            .then(|| FetchError { failure: response.status_failure(), outcome: response.outcome() });
        let body = response.body.whole(self.config).await?;
        Ok((Answer { status: response.status, headers: response.headers, body }, fault))
    }
}
