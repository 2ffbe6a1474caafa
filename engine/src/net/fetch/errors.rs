//! Why no usable response came, in the user's words and in the retry policy's.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;
use std::{fmt, io};

use url::{Position, Url};

use crate::net::tls;
use scrape_core::model::Cause;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, MAX_HEADERS};
use scrape_core::text;

/// The address guard refused this address.
#[derive(Debug)]
pub struct Blocked(pub IpAddr);

#[derive(Debug)]
pub struct NotFound(pub String, pub io::Error);

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is a private address; to reach it, name its host in the config or set http.allow_private", self.0)
    }
}

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = self.1.to_string();
        write!(f, "cannot find {}: {}", self.0, reason.rsplit(": ").next().unwrap_or_default())
    }
}

impl Error for Blocked {}
impl Error for NotFound {}

/// The error and its causes, including those that `io::Error::source` skips.
fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(inner) => Some(inner),
        None => (*error).source(),
    })
}

fn find<T: Error + 'static>(error: &reqwest::Error) -> Option<&T> {
    chain(error).find_map(<dyn Error>::downcast_ref)
}

/// EMFILE or ENFILE, which have these numbers on every Unix.
pub fn is_out_of_files(error: &reqwest::Error) -> bool {
    let of_lookup = find::<NotFound>(error).map(|not_found| &not_found.1);
    let mut causes = chain(error).filter_map(<dyn Error>::downcast_ref::<io::Error>).chain(of_lookup);
    cfg!(unix) && error.is_connect() && causes.any(|cause| matches!(cause.raw_os_error(), Some(23 | 24)))
}

fn root_cause(error: &reqwest::Error) -> String {
    chain(error).last().map(ToString::to_string).unwrap_or_default()
}

pub(super) fn blocked_error(blocked: &Blocked) -> FetchError {
    FetchError::new(Cause::Blocked, AttemptOutcome::Permanent, blocked)
}

pub(super) fn body_error(error: &reqwest::Error) -> FetchError {
    FetchError::new(
        Cause::Body,
        AttemptOutcome::Dropped { timed_out: false },
        format_args!("the body was cut short: {}", root_cause(error)),
    )
}

pub(super) fn request_error(error: &reqwest::Error, proxy: Option<&Url>, connect_timeout: Duration) -> FetchError {
    let mut fault = classify(error, connect_timeout);
    if let Some(proxy) = proxy {
        fault.failure.detail +=
            &format!(" (through the proxy at {})", &proxy[Position::BeforeHost..Position::AfterPort]);
    }
    fault
}

fn classify(error: &reqwest::Error, connect_timeout: Duration) -> FetchError {
    let (unreachable, dropped) =
        (AttemptOutcome::Unreachable { timed_out: false }, AttemptOutcome::Dropped { timed_out: false });
    let cause = root_cause(error);
    if let Some(blocked) = find(error) {
        blocked_error(blocked)
    } else if let Some(not_found) = find::<NotFound>(error) {
        FetchError::new(Cause::Dns, unreachable, not_found)
    } else if let Some(tls) = find(error) {
        FetchError::new(
            Cause::Tls,
            if tls::is_transient(tls) { dropped } else { AttemptOutcome::Permanent },
            tls::explain(tls),
        )
    } else if error.is_timeout() {
        let detail = format_args!("no connection within {}", text::duration(connect_timeout));
        FetchError::new(Cause::Timeout, AttemptOutcome::Unreachable { timed_out: true }, detail)
    } else if error.is_connect() && cause.contains("tls handshake") {
        FetchError::new(Cause::Tls, unreachable, "the server hung up during the TLS handshake")
    } else if error.is_connect() {
        FetchError::new(Cause::Connect, unreachable, format_args!("cannot connect: {cause}"))
    } else if error.is_builder() {
        FetchError::new(
            Cause::Connect,
            AttemptOutcome::Permanent,
            format_args!("this URL cannot be requested: {cause}"),
        )
    } else if find(error).is_some_and(hyper::Error::is_parse_too_large) {
        FetchError::too_large(format_args!("the headers pass the limit of {MAX_HEADERS} lines or 400KB"))
    } else if find(error).is_some_and(hyper::Error::is_parse) {
        FetchError::new(Cause::Http, dropped, format_args!("the answer is not valid HTTP: {cause}"))
    } else {
        FetchError::new(Cause::Connect, dropped, format_args!("the server hung up without answering: {cause}"))
    }
}
