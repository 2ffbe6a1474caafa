//! Answers the requests that a page makes while it is rendered. The browser pauses each request, and this module either
//! forwards it through the crawl's fetcher, answers it locally or aborts it.

mod navigation;
mod traffic;

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::{Mutex, MutexGuard};
use scrape_core::config::{Config, FormLogin, RenderSpec};
use scrape_core::model::Cause;
use scrape_core::page::Download;
use scrape_core::policy::domain::{host_of, registered_domain};
use scrape_core::response::FetchError;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use url::Url;

use super::cookies::PageCookies;
use super::paused_request::PausedRequest;
use super::permanent_error;
use super::script_cache::{BufferedResponse, CacheKey, ScriptCache};
use super::tab::TabSession;
use crate::net::fetch::{Fetcher, HttpRequest};
use traffic::FailedRequest;
pub use traffic::{Phase, Traffic};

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
    /// The login whose steps run in the page, if it is a login's page.
    login: Option<&'a FormLogin>,
    traffic: Mutex<Traffic>,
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
        let traffic = Mutex::new(Traffic::new(Phase::Loading));
        Self { config, script_cache, spec, page, cookies, login: None, traffic }
    }

    /// Makes this the network of a login's page. That may go to other pages of its site from the start, and what is
    /// typed into it must not reach another site.
    pub fn for_login(self, login: &'a FormLogin) -> Self {
        Self { login: Some(login), traffic: Mutex::new(Traffic::new(Phase::Steps)), ..self }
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
            // A navigation does not wait, since the requests of the page that it leaves may never end.
            while let Some(queued) = queue.pop_front_if(|queued| {
                in_flight.len() < MAX_CONCURRENT_REQUESTS || queued.request.is_main_document(session)
            }) {
                in_flight.push(self.forward(fetcher, session, queued));
            }
        }
    }

    fn handle_event(&self, session: &TabSession, mut event: Value, queue: &mut VecDeque<QueuedRequest>) {
        if event["method"] == "Fetch.requestPaused" {
            let request = PausedRequest(event["params"].take());
            if request.is_main_document(session) {
                if let Some(url) = self.admit_main_document(session, &request) {
                    queue.push_front(QueuedRequest { url, request });
                }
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
        if traffic.has_typed && self.could_leak_credentials(&url, request) {
            if !request.is_get() {
                traffic.blocked_origin.get_or_insert_with(|| url.origin().ascii_serialization());
            }
            return None;
        }
        traffic.begin_request();
        Some(url)
    }

    /// Returns whether a request could take what a login has typed to another site. Such a site may only supply scripts
    /// and style sheets, which the next page of the login may need.
    fn could_leak_credentials(&self, url: &Url, request: &PausedRequest) -> bool {
        if self.login.is_none() || self.is_same_site(url) {
            return false;
        }
        let is_typed =
            |value: &str| self.spec.filled_fields().any(|(_, text)| !text.is_empty() && value.contains(text));
        !request.is_static() || url.query_pairs().any(|(name, value)| is_typed(&name) || is_typed(&value))
    }

    /// Gets the response to an admitted request, and passes it to the browser.
    async fn forward(&self, fetcher: &impl Fetcher, session: &TabSession, queued: QueuedRequest) {
        let QueuedRequest { url, request } = queued;
        if request.is_main_document(session) {
            self.navigate(fetcher, session, &url, &request).await;
        } else if let Some(response) = self.load(fetcher, &url, &request).await {
            request.fulfill(session, &response);
            if request.is_for_data() {
                self.capture_json(url, &response);
            }
        } else {
            request.abort(session);
        }
        self.traffic().end_request();
    }

    /// Returns the response from the cache or from the network, or `None` if none arrived in time.
    async fn load(&self, fetcher: &impl Fetcher, url: &Url, request: &PausedRequest) -> Option<Arc<BufferedResponse>> {
        let is_static = request.is_static();
        let cache_key = CacheKey::new(&self.page.url, url);
        if is_static && let Some(cached) = self.script_cache.get(&cache_key) {
            return Some(cached);
        }

        let fetched = self.fetch_in_time(fetcher, url, request).await;
        let affects_content = request.resource_type() == "Script" || request.is_for_data();
        if affects_content && self.is_same_site(url) {
            self.update_failed_requests(url, request, fetched.error);
        }

        let response = Arc::new(fetched.response?);
        if is_static {
            self.script_cache.insert(cache_key, &response);
        }
        Some(response)
    }

    /// Fetches a request within the time limit of its site.
    async fn fetch_in_time(&self, fetcher: &impl Fetcher, url: &Url, request: &PausedRequest) -> Fetched {
        let timeout = self.config.sites.for_host(host_of(url)).timeout;
        match tokio::time::timeout(timeout, self.fetch(fetcher, url, request)).await {
            Ok(Ok(fetched)) => fetched,
            Ok(Err(error)) => Fetched { response: None, error: Some(error) },
            Err(_) => Fetched { response: None, error: Some(FetchError::timeout(timeout)) },
        }
    }

    /// Sends a request and reads its whole response. A request to another site carries no cookies or credentials.
    async fn fetch(&self, fetcher: &impl Fetcher, url: &Url, paused: &PausedRequest) -> Result<Fetched, FetchError> {
        let is_anonymous = !self.is_same_site(url);
        let cookies = self.cookies.filter(|_| !is_anonymous);
        let mut headers = paused.headers();
        if is_anonymous && self.login.is_some() {
            // A form that is sent with `GET` puts the credentials in the URL of the next page.
            headers.retain(|(name, _)| name != "referer");
        }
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
    fn update_failed_requests(&self, url: &Url, request: &PausedRequest, error: Option<FetchError>) {
        let mut traffic = self.traffic();
        traffic.failed_requests.retain(|failed| failed.url != *url);
        match error.filter(|error| error.outcome.is_transient()) {
            Some(error) => {
                traffic.failed_requests.push(FailedRequest { url: url.clone(), is_get: request.is_get(), error });
            }
            None => traffic.has_answered_input |= !request.is_get(),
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

    /// Returns whether `url` has the same registered domain as the page or, for a login, may have its credentials.
    fn is_same_site(&self, url: &Url) -> bool {
        match self.login {
            Some(login) => login.may_receive_credentials(url),
            None => registered_domain(host_of(url)) == registered_domain(host_of(&self.page.url)),
        }
    }
}
