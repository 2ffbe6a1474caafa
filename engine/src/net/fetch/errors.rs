//! Turns the HTTP client's errors into a [`FetchError`], which has a message for the user and an outcome for the retry
//! policy.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use scrape_core::model::Cause;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, MAX_HEADERS};
use scrape_core::text;
use url::{Position, Url};

use crate::net::tls;

/// The error number for a system that has too many open files. It is the same on every Unix.
const ENFILE: i32 = 23;
/// The error number for a process that has too many open files. It is the same on every Unix.
const EMFILE: i32 = 24;

const UNREACHABLE: AttemptOutcome = AttemptOutcome::Unreachable { timed_out: false };
const DROPPED: AttemptOutcome = AttemptOutcome::Dropped { timed_out: false };

/// The address guard refused this address.
#[derive(Debug, thiserror::Error)]
#[error("{0} is a private address; to reach it, name its host in the config or set http.allow_private")]
pub(super) struct BlockedAddress(pub IpAddr);

/// A host name could not be resolved.
#[derive(Debug, thiserror::Error)]
#[error("cannot find {host}: {}", without_prefixes(.cause))]
pub(super) struct HostNotFound {
    /// The name that was looked up.
    pub host: String,
    /// The resolver's error.
    pub cause: io::Error,
}

/// Returns what follows the last colon of a message, since the system's resolver puts a general phrase before that.
fn without_prefixes(error: &io::Error) -> String {
    let message = error.to_string();
    message.rsplit(": ").next().unwrap_or_default().to_owned()
}

/// Returns whether a connection failed because no file descriptor was left, for its socket or for its name lookup.
pub(super) fn is_out_of_files(error: &reqwest::Error) -> bool {
    if !cfg!(unix) || !error.is_connect() {
        return false;
    }
    let is_file_limit = |cause: &io::Error| matches!(cause.raw_os_error(), Some(ENFILE | EMFILE));
    if let Some(not_found) = find_cause::<HostNotFound>(error)
        && is_file_limit(&not_found.cause)
    {
        return true;
    }
    causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).any(is_file_limit)
}

/// Returns whether the server has refused a request, without acting on it, because it was not made in HTTP/1.1.
pub(super) fn requires_http1(error: &reqwest::Error) -> bool {
    find_cause::<h2::Error>(error).is_some_and(|error| error.reason() == Some(h2::Reason::HTTP_1_1_REQUIRED))
}

/// Returns whether a proxy has answered 407 when it was asked for a tunnel. The client has no type for that error.
pub(super) fn is_refused_tunnel(error: &reqwest::Error) -> bool {
    error.is_connect() && root_cause(error).contains("proxy authorization required")
}

/// Returns whether the server has closed the connection without first ending its TLS session.
pub(super) fn lacks_close_notify(error: &reqwest::Error) -> bool {
    let mut io_errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}

/// Describes a response with status 407. That is a proxy's answer, and says nothing about the site.
pub(super) fn proxy_login_error(proxy: Option<&Url>) -> FetchError {
    let error = FetchError::new(Cause::Connect, UNREACHABLE, "cannot connect: proxy authentication required (407)");
    with_proxy(error, proxy)
}

/// Describes a request that the address guard refused.
pub(super) fn blocked_error(blocked: &BlockedAddress) -> FetchError {
    FetchError::new(Cause::Blocked, AttemptOutcome::Permanent, blocked)
}

/// Describes a failure while a body was being read.
pub(super) fn body_error(error: &reqwest::Error) -> FetchError {
    FetchError::new(Cause::Body, DROPPED, format_args!("the body was cut short: {}", root_cause(error)))
}

/// Describes a failure before the response's headers had arrived. It names the proxy, but not the proxy's credentials.
pub(super) fn request_error(error: &reqwest::Error, proxy: Option<&Url>, connect_timeout: Duration) -> FetchError {
    with_proxy(classify(error, connect_timeout), proxy)
}

fn with_proxy(mut fetch_error: FetchError, proxy: Option<&Url>) -> FetchError {
    if let Some(proxy) = proxy {
        let host_and_port = &proxy[Position::BeforeHost..Position::AfterPort];
        fetch_error.failure.detail += &format!(" (through the proxy at {host_and_port})");
    }
    fetch_error
}

/// Tests for the most specific kinds of error first, since those also count as errors in connecting.
fn classify(error: &reqwest::Error, connect_timeout: Duration) -> FetchError {
    if let Some(blocked) = find_cause::<BlockedAddress>(error) {
        return blocked_error(blocked);
    }
    if let Some(not_found) = find_cause::<HostNotFound>(error) {
        return FetchError::new(Cause::Dns, UNREACHABLE, not_found);
    }
    if let Some(tls_error) = find_cause::<rustls::Error>(error) {
        let outcome = if tls::is_transient(tls_error) { DROPPED } else { AttemptOutcome::Permanent };
        return FetchError::new(Cause::Tls, outcome, tls::explain(tls_error));
    }
    if error.is_timeout() {
        let detail = format!("no connection within {}", text::duration(connect_timeout));
        return FetchError::new(Cause::Timeout, AttemptOutcome::Unreachable { timed_out: true }, detail);
    }

    let cause = root_cause(error);
    let protocol_error = find_cause::<hyper::Error>(error);
    if error.is_connect() && cause.contains("tls handshake") {
        FetchError::new(Cause::Tls, UNREACHABLE, "the server hung up during the TLS handshake")
    } else if error.is_connect() {
        FetchError::new(Cause::Connect, UNREACHABLE, format_args!("cannot connect: {cause}"))
    } else if error.is_builder() {
        let detail = format!("this URL cannot be requested: {cause}");
        FetchError::new(Cause::Connect, AttemptOutcome::Permanent, detail)
    } else if protocol_error.is_some_and(hyper::Error::is_parse_too_large) {
        FetchError::too_large(format_args!("the headers pass the limit of {MAX_HEADERS} lines or 400KB"))
    } else if protocol_error.is_some_and(hyper::Error::is_parse) {
        FetchError::new(Cause::Http, DROPPED, format_args!("the answer is not valid HTTP: {cause}"))
    } else {
        FetchError::new(Cause::Connect, DROPPED, format_args!("the server hung up without answering: {cause}"))
    }
}

/// Returns the error and then its causes, outermost first.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| direct_cause(error))
}

/// Works like `Error::source`, but also returns the error that an `io::Error` wraps, which its `source` skips.
fn direct_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

/// Returns the outermost cause of type `T`.
fn find_cause<T: Error + 'static>(error: &reqwest::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Returns the message of the innermost cause.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}
