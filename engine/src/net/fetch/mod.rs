//! Fetches one HTTP response. A fetcher never follows a redirect or retries: both go back through the frontier, so that
//! every request obeys the same rules.

mod body;
mod clients;
mod cookies;
#[cfg(feature = "survey")]
pub mod dns;
mod errors;
mod http;
mod resolver;
mod secrets;
pub mod sockets;

use std::time::{Duration, SystemTime};

use reqwest::header::{DATE, HeaderMap, HeaderName, RETRY_AFTER};
use scrape_core::model::{Cause, Failure};
use scrape_core::policy::retry::{AttemptOutcome, parse_retry_after};
use scrape_core::response::{FetchError, redirect, status_line};
use url::Url;

pub use self::http::{DnsSettings, FetcherOptions, HttpFetcher};
pub use body::Body;
pub use cookies::{CookieJar, ScriptCookie};
pub use resolver::{GuardedResolver, HostOverride};

/// Makes the HTTP requests of one crawl.
pub trait Fetcher: Send + Sync + 'static {
    /// Sends a request, and returns once the response's headers have arrived. The caller limits the time that this and
    /// reading the body take.
    fn fetch(&self, request: HttpRequest<'_>) -> impl Future<Output = Result<Response, FetchError>> + Send;

    /// Returns the crawl's cookies, or `None` if the config turns cookies off.
    fn jar(&self) -> Option<&CookieJar>;

    /// Returns the serialized cookies if they have changed and are due to be saved. The caller sets `is_last_chance`
    /// when it will not ask again.
    fn unsaved_cookies(&self, is_last_chance: bool) -> Option<Vec<u8>> {
        self.jar()?.take_unsaved(is_last_chance)
    }
}

/// A request for a [`Fetcher`] to send.
pub struct HttpRequest<'a> {
    /// The URL to request.
    pub url: &'a Url,
    /// The HTTP method. One that is not valid is sent as `GET`.
    pub method: &'a str,
    /// Extra headers, which replace any configured headers of the same names.
    pub headers: &'a [(String, String)],
    /// The request's body, which may be empty.
    pub body: &'a [u8],
    /// Whether to leave out the stored cookies, the credentials and the configured headers other than `Accept*`. This
    /// is set for the requests that one site's page makes to another site.
    pub is_anonymous: bool,
}

impl<'a> HttpRequest<'a> {
    /// Returns a `GET` request with no extra headers.
    pub fn get(url: &'a Url) -> Self {
        Self { url, method: "GET", headers: &[], body: &[], is_anonymous: false }
    }
}

/// A response whose headers have arrived, and whose body is still to be read.
pub struct Response {
    /// The HTTP status code.
    pub status: u16,
    /// The version of HTTP that the server used.
    pub version: reqwest::Version,
    /// The headers as they were received.
    pub headers: HeaderMap,
    /// The stream of the body.
    pub body: Body,
}

impl Response {
    /// Describes this response to the retry policy.
    pub fn outcome(&self) -> AttemptOutcome {
        AttemptOutcome::Response { status: self.status, retry_after: self.retry_after() }
    }

    /// Returns the pause that `Retry-After` asks for. A date in that header is compared with the server's own clock,
    /// if the response has a `Date`.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header(RETRY_AFTER)?;
        let server_time = self.header(DATE).and_then(|date| httpdate::parse_http_date(date).ok());
        parse_retry_after(value, server_time.unwrap_or_else(SystemTime::now))
    }

    /// Returns `None` unless this response to `url` is a redirect. For a redirect, it returns the target, or the reason
    /// why that cannot be followed.
    pub fn redirect(&self, url: &Url) -> Option<Result<Url, Failure>> {
        redirect(url, self.status, &self.headers)
    }

    /// Returns the failure to record when this response's status is an error.
    pub fn status_failure(&self) -> Failure {
        Failure::new(Cause::Http, status_line(self.status))
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl From<reqwest::Response> for Response {
    fn from(mut response: reqwest::Response) -> Self {
        let status = response.status().as_u16();
        let version = response.version();
        let headers = std::mem::take(response.headers_mut());
        let body = Body::new(response, &headers);
        Self { status, version, headers, body }
    }
}
