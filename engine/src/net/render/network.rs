//! Answers the requests that a page makes while it is rendered. The browser pauses each request, and this module either
//! forwards it through the crawl's fetcher, answers it locally or aborts it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::{Mutex, MutexGuard};
use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderMap, SET_COOKIE};
use scrape_core::config::{Config, RenderSpec};
use scrape_core::html::is_xml_type;
use scrape_core::model::Cause;
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, registered_domain};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::FetchError;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use url::{Position, Url};

use super::cookies::PageCookies;
use super::paused_request::PausedRequest;
use super::script_cache::{BufferedResponse, CacheKey, ScriptCache};
use super::tab::TabSession;
use super::{HTML_IN_UTF8, permanent_error};
use crate::net::fetch::{Fetcher, HttpRequest};

/// The most requests that one page may have in flight. Browsers allow as many for each host.
const MAX_CONCURRENT_REQUESTS: usize = 6;
const MAX_REQUESTS_PER_PAGE: usize = 1000;

/// The network as one page sees it.
pub(super) struct PageNetwork<'a> {
    config: &'a Config,
    script_cache: &'a ScriptCache,
    spec: &'a RenderSpec,
    page: &'a Download,
    /// This is `None` if the crawl keeps no cookies.
    cookies: Option<&'a PageCookies<'a>>,
    traffic: Mutex<Traffic>,
}

/// What a page has requested so far.
pub(super) struct Traffic {
    /// Whether the browser has been given the page itself. Any later document in the main frame is a navigation.
    has_served_page: bool,
    /// Whether the page has finished loading. A navigation after that comes from scrolling or clicking, and does not
    /// count as a redirect.
    pub has_loaded: bool,
    /// Where the page first tried to send the browser while it was loading.
    pub redirect: Option<Url>,
    total_requests: usize,
    /// The requests that are queued or in flight.
    pending_requests: usize,
    /// When a request last began or ended.
    pub last_activity: Instant,
    /// The URL and text of each JSON response that the page's scripts have loaded.
    pub json_responses: Vec<(String, String)>,
    json_bytes: usize,
    /// The scripts and data of the page's own site that failed to load, but may load on another attempt.
    pub failed_requests: Vec<FailedRequest>,
}

impl Traffic {
    /// Returns whether no request has been pending for `time`.
    pub fn is_idle_for(&self, time: Duration) -> bool {
        self.pending_requests == 0 && self.last_activity.elapsed() >= time
    }
}

/// A request from a page that failed in a transient way.
pub(super) struct FailedRequest {
    url: Url,
    error: FetchError,
}

impl FailedRequest {
    /// Returns the error with which the whole page fails for lack of this response.
    pub fn into_page_error(self) -> FetchError {
        let mut error = self.error;
        error.failure.detail += &format!(" (for {}, which the page loads)", &self.url[..Position::AfterPath]);
        // The page's own host has answered, so it must not be counted as unreachable.
        if let AttemptOutcome::Unreachable { timed_out } = error.outcome {
            error.outcome = AttemptOutcome::Dropped { timed_out };
        }
        error
    }
}

/// A paused request that is waiting to be forwarded.
struct QueuedRequest {
    url: Url,
    request: PausedRequest,
}

/// The result of fetching a page's request. A response whose status is an error comes with an error too.
struct Fetched {
    response: Option<BufferedResponse>,
    error: Option<FetchError>,
}

impl<'a> PageNetwork<'a> {
    /// Returns the network for `page`, which the browser has not requested yet.
    pub fn new(
        config: &'a Config,
        script_cache: &'a ScriptCache,
        spec: &'a RenderSpec,
        page: &'a Download,
        cookies: Option<&'a PageCookies<'a>>,
    ) -> Self {
        let traffic = Traffic {
            has_served_page: false,
            has_loaded: false,
            redirect: None,
            total_requests: 0,
            pending_requests: 0,
            last_activity: Instant::now(),
            json_responses: Vec::new(),
            json_bytes: 0,
            failed_requests: Vec::new(),
        };
        Self { config, script_cache, spec, page, cookies, traffic: Mutex::new(traffic) }
    }

    /// Locks the record of the page's requests. The guard must not be held across an `await`.
    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock()
    }

    /// Returns the final record of the page's requests.
    pub fn into_traffic(self) -> Traffic {
        self.traffic.into_inner()
    }

    /// Answers the tab's requests and accepts its dialogs. It returns only if the tab has crashed.
    pub async fn serve(
        &self,
        fetcher: &impl Fetcher,
        session: &TabSession,
        events: &mut Receiver<Value>,
    ) -> FetchError {
        let mut in_flight = FuturesUnordered::new();
        let mut queue = VecDeque::new();
        loop {
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) if event["method"] != "Inspector.targetCrashed" => {
                        self.handle_event(session, event, &mut queue);
                    }
                    _ => return permanent_error(Cause::Body, "the browser's tab has crashed"),
                },
                Some(()) = in_flight.next() => {}
            }
            while in_flight.len() < MAX_CONCURRENT_REQUESTS
                && let Some(queued) = queue.pop_front()
            {
                in_flight.push(self.forward(fetcher, session, queued));
            }
        }
    }

    fn handle_event(&self, session: &TabSession, mut event: Value, queue: &mut VecDeque<QueuedRequest>) {
        if event["method"] == "Fetch.requestPaused" {
            let request = PausedRequest(event["params"].take());
            if request.is_main_document(session) {
                request.fulfill(session, &self.main_document_response(&request));
            } else if let Some(url) = self.admit(&request) {
                queue.push_back(QueuedRequest { url, request });
            } else {
                request.abort(session);
            }
        } else if event["method"] == "Page.javascriptDialogOpening" {
            // An open dialog would block the page's scripts.
            session.send("Page.handleJavaScriptDialog", json!({ "accept": true }));
        }
    }

    /// Answers the main frame's first request with the downloaded page. A later one is an attempt to leave the page,
    /// which is prevented, and is recorded if it is a redirect.
    fn main_document_response(&self, request: &PausedRequest) -> BufferedResponse {
        let mut traffic = self.traffic();
        if traffic.has_served_page {
            if traffic.redirect.is_none() && !traffic.has_loaded && request.is_get() {
                traffic.redirect = request.url().map(|url| self.config.with_fragment_if_rendered(url, request.route()));
            }
            // The browser stays where it is when it gets "204 No Content".
            return BufferedResponse { status: 204, headers: HeaderMap::new(), body: Vec::new() };
        }
        traffic.has_served_page = true;

        let mut headers = self.page.headers.clone();
        headers.insert(CONTENT_TYPE, HTML_IN_UTF8);
        headers.remove(CONTENT_DISPOSITION);
        if self.cookies.is_some() {
            // The tab has these from the jar, which may have newer values by now.
            headers.remove(SET_COOKIE);
        }
        BufferedResponse { status: 200, headers, body: as_html(&Page::new(self.page.clone())).into_bytes() }
    }

    /// Decides whether to forward a request. If so, it counts the request as pending and returns its URL.
    fn admit(&self, request: &PausedRequest) -> Option<Url> {
        let url = request.url()?;
        let is_wanted = match request.resource_type() {
            "Ping" | "Prefetch" | "CSPViolationReport" | "EventSource" | "Manifest" | "Icon" => false,
            "Image" | "Media" | "Font" => self.spec.loads_media,
            _ => true,
        };

        let mut traffic = self.traffic();
        if !is_wanted || traffic.total_requests >= MAX_REQUESTS_PER_PAGE || self.config.logins.logs_out(&url) {
            return None;
        }
        traffic.total_requests += 1;
        traffic.pending_requests += 1;
        traffic.last_activity = Instant::now();
        Some(url)
    }

    /// Gets the response to an admitted request, and passes it to the browser.
    async fn forward(&self, fetcher: &impl Fetcher, session: &TabSession, queued: QueuedRequest) {
        let QueuedRequest { url, request } = queued;
        match self.load(fetcher, &url, &request).await {
            Some(response) => {
                request.fulfill(session, &response);
                if request.is_for_data() {
                    self.capture_json(url, &response);
                }
            }
            None => request.abort(session),
        }

        let mut traffic = self.traffic();
        traffic.pending_requests -= 1;
        traffic.last_activity = Instant::now();
    }

    /// Returns the response from the cache or from the network, or `None` if none arrived in time.
    async fn load(&self, fetcher: &impl Fetcher, url: &Url, request: &PausedRequest) -> Option<Arc<BufferedResponse>> {
        let is_static = matches!(request.resource_type(), "Script" | "Stylesheet") && request.is_get();
        let cache_key = CacheKey::new(&self.page.url, url);
        if is_static && let Some(cached) = self.script_cache.get(&cache_key) {
            return Some(cached);
        }

        let timeout = self.config.sites.for_host(host_of(url)).timeout;
        let fetched = match tokio::time::timeout(timeout, self.fetch(fetcher, url, request)).await {
            Ok(Ok(fetched)) => fetched,
            Ok(Err(error)) => Fetched { response: None, error: Some(error) },
            Err(_) => Fetched { response: None, error: Some(FetchError::timeout(timeout)) },
        };

        let affects_content = request.resource_type() == "Script" || request.is_for_data();
        if affects_content && self.is_same_site(url) {
            self.update_failed_requests(url, fetched.error);
        }

        let response = Arc::new(fetched.response?);
        if is_static {
            self.script_cache.insert(cache_key, &response);
        }
        Some(response)
    }

    /// Sends a request and reads its whole response. A request to another site carries no cookies or credentials.
    async fn fetch(&self, fetcher: &impl Fetcher, url: &Url, paused: &PausedRequest) -> Result<Fetched, FetchError> {
        let is_anonymous = !self.is_same_site(url);
        let cookies = self.cookies.filter(|_| !is_anonymous);
        let mut headers = paused.headers();
        if let Some(cookies) = cookies {
            cookies.copy_changes_to_jar().await?;
            headers.retain(|(name, _)| name != "cookie");
        }

        let body = paused.body();
        let method = paused.method().unwrap_or("GET");
        let request = HttpRequest { url, method, headers: &headers, body: &body, is_anonymous };
        let mut response = fetcher.fetch(request).await?;
        if let Some(cookies) = cookies {
            cookies.take_from_response(&mut response.headers).await?;
        }

        let error = if response.status >= 400 {
            Some(FetchError { failure: response.status_failure(), outcome: response.outcome() })
        } else {
            None
        };
        let body = response.body.read_all(self.config).await?;
        let response = BufferedResponse { status: response.status, headers: response.headers, body };
        Ok(Fetched { response: Some(response), error })
    }

    /// Records how the latest request for `url` ended. It replaces any earlier failure, since a page may retry.
    fn update_failed_requests(&self, url: &Url, error: Option<FetchError>) {
        let mut traffic = self.traffic();
        traffic.failed_requests.retain(|failed| failed.url != *url);
        if let Some(error) = error
            && error.outcome.is_transient()
        {
            traffic.failed_requests.push(FailedRequest { url: url.clone(), error });
        }
    }

    /// Keeps a successful JSON response for the plugins, as long as the page's total stays within `http.max_body`.
    fn capture_json(&self, url: Url, response: &BufferedResponse) {
        if response.status != 200 || serde_json::from_slice::<IgnoredAny>(&response.body).is_err() {
            return;
        }
        let mut traffic = self.traffic();
        if traffic.json_bytes + response.body.len() <= self.config.http.max_body {
            traffic.json_bytes += response.body.len();
            traffic.json_responses.push((url.into(), String::from_utf8_lossy(&response.body).into_owned()));
        }
    }

    /// Returns whether `url` has the same registered domain as the page.
    fn is_same_site(&self, url: &Url) -> bool {
        registered_domain(host_of(url)) == registered_domain(host_of(&self.page.url))
    }
}

/// Returns a page's source in HTML's syntax, in which XHTML's `<script/>` would hide all that follows it.
fn as_html(page: &Page) -> String {
    if is_xml_type(&page.media_type)
        && let Ok(dom) = page.dom()
        && dom.is_xml()
    {
        return format!("<!doctype html>{}", dom.outer_html(dom.root()));
    }
    page.text().into_owned()
}
