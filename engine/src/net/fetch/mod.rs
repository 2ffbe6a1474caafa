//! Getting one response. A fetcher never follows a redirect or retries: those go back through the frontier, so that
//! every request obeys the same rules.

mod body;
mod cookies;
pub mod dns;
mod errors;
mod http;
mod resolver;
pub mod sockets;

use std::time::{Duration, SystemTime};

pub use self::http::{DnsSettings, FetcherOptions, HttpFetcher};
pub use body::Body;
pub use cookies::Jar;
use reqwest::header::{DATE, HeaderMap, HeaderName, RETRY_AFTER};
pub use resolver::{GuardedResolver, HostOverride};
use url::Url;

use scrape_core::model::{Cause, Failure};
use scrape_core::policy::retry::{AttemptOutcome, parse_retry_after};
use scrape_core::response::{FetchError, redirect, status_line};

pub struct HttpRequest<'a> {
    pub url: &'a Url,
    pub method: &'a str,
    pub headers: &'a [(String, String)],
    pub body: &'a [u8],
    /// For what one site's page asks of another: it goes with no stored cookie, credential or configured header.
    pub is_anonymous: bool,
}

pub trait Fetcher: Send + Sync + 'static {
    /// Returns once the headers have arrived. The caller limits the time that this and the body take.
    fn fetch(&self, order: HttpRequest<'_>) -> impl Future<Output = Result<Response, FetchError>> + Send;

    fn jar(&self) -> Option<&Jar>;

    /// The session, if it has changed and is due to be saved. `last` is set when there will be no later chance.
    fn unsaved_cookies(&self, last: bool) -> Option<Vec<u8>> {
        self.jar()?.unsaved(last)
    }
}

pub struct Response {
    pub status: u16,
    pub version: reqwest::Version,
    pub headers: HeaderMap,
    pub body: Body,
}

impl<'a> HttpRequest<'a> {
    pub fn get(url: &'a Url) -> Self {
        Self { url, method: "GET", headers: &[], body: &[], is_anonymous: false }
    }
}

impl Response {
    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn outcome(&self) -> AttemptOutcome {
        AttemptOutcome::Response { status: self.status, retry_after: self.retry_after() }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header(RETRY_AFTER)?;
        let their_clock = self.header(DATE).and_then(|date| httpdate::parse_http_date(date).ok());
        parse_retry_after(value, their_clock.unwrap_or_else(SystemTime::now))
    }

    pub fn redirect(&self, url: &Url) -> Option<Result<Url, Failure>> {
        redirect(url, self.status, &self.headers)
    }

    pub fn status_failure(&self) -> Failure {
        Failure::new(Cause::Http, status_line(self.status))
    }
}
