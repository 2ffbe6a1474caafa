//! Makes the HTTP requests of webhooks and the heartbeat. No reason that it gives has more of a URL than its host.

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use scrape_core::config::{Endpoint, Webhook};
use scrape_core::policy::domain::{host_of, strip_login};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, status_line};
use tokio::runtime::Handle;
use url::{Position, Url};

use super::message::Message;
use super::outcome::{Attempts, Failure, Fault};
use crate::net::fetch::HttpFetcher;

const MAX_REDIRECTS: usize = 5;

/// Makes requests, and retries them. Its methods block.
pub struct WebhookClient<'a> {
    /// The client that makes the requests.
    pub fetcher: &'a HttpFetcher,
    /// The runtime on which they run.
    pub runtime: &'a Handle,
    /// How long each is tried.
    pub attempts: Attempts<'a>,
}

/// An answer that is no failure.
enum Answer {
    Success,
    Redirect { status: u16, target: Url },
}

impl WebhookClient<'_> {
    /// Posts a message. After a 302 or 303 the message counts as delivered if the redirect's target can be fetched.
    pub fn post(&self, webhook: &Webhook, message: &Message) -> Result<(), Failure> {
        let mut headers = webhook.headers.clone();
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(message.media_type));
        headers.insert("idempotency-key", message.key.parse().expect("a key has only hexadecimal digits"));

        let Endpoint { url, proxy } = &webhook.endpoint;
        let answer = self.attempts.run(|_| self.request(url, proxy.as_ref(), &headers, Some(&message.body)))?;
        let Answer::Redirect { status, target } = answer else { return Ok(()) };

        // A server that only sends its visitors on to HTTPS has not read the message.
        let changes_only_scheme = url.scheme() != target.scheme() && is_same_host_and_path(url, &target);
        if !matches!(status, 302 | 303) || changes_only_scheme {
            let new_place = format!("{}://{}", target.scheme(), host_of(&target));
            let reason = format!("it answered {}; set `webhook` to its new URL at {new_place}", status_line(status));
            return Err(Failure::permanent(Fault::Unknown, reason));
        }
        self.follow(target, proxy.as_ref())
    }

    /// Requests a URL with `GET`, and follows its redirects.
    pub fn get(&self, endpoint: &Endpoint) -> Result<(), Failure> {
        let proxy = endpoint.proxy.as_ref();
        match self.attempts.run(|_| self.request(&endpoint.url, proxy, &HeaderMap::new(), None))? {
            Answer::Success => Ok(()),
            Answer::Redirect { target, .. } => self.follow(target, proxy),
        }
    }

    /// Fetches the target of a redirect with no credentials. Only this request is retried, and not the one before it.
    fn follow(&self, mut url: Url, proxy: Option<&Url>) -> Result<(), Failure> {
        for _ in 0..MAX_REDIRECTS {
            strip_login(&mut url);
            match self.attempts.run(|_| self.request(&url, proxy, &HeaderMap::new(), None)) {
                Ok(Answer::Success) => return Ok(()),
                Ok(Answer::Redirect { target, .. }) => url = target,
                Err(failure) => {
                    let reason = format!("it redirects to {}, and there {}", host_of(&url), failure.reason);
                    return Err(Failure::permanent(Fault::Unknown, reason));
                }
            }
        }
        Err(Failure::permanent(Fault::Unknown, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    /// Makes one request, which is a `POST` if it has a body.
    fn request(
        &self,
        url: &Url,
        proxy: Option<&Url>,
        headers: &HeaderMap,
        body: Option<&str>,
    ) -> Result<Answer, Failure> {
        let request = self.fetcher.send_through(proxy, url, headers.clone(), body.map(Vec::from));
        let timeout = self.attempts.timeout;
        let response = match self.runtime.block_on(async { tokio::time::timeout(timeout, request).await }) {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(request_failure(error)),
            Err(_elapsed) => return Err(Failure::transient(Fault::Unknown, "it does not answer")),
        };

        let status = response.status;
        if (200..300).contains(&status) {
            return Ok(Answer::Success);
        }
        if let Some(Ok(target)) = response.redirect(url) {
            return Ok(Answer::Redirect { status, target });
        }
        Err(Failure {
            fault: fault_for_status(status),
            reason: format!("it answered {}", status_line(status)),
            is_transient: matches!(status, 408 | 429 | 500..),
            retry_after: response.retry_after(),
        })
    }
}

fn is_same_host_and_path(url: &Url, other: &Url) -> bool {
    let path_and_query = Position::BeforePath..Position::AfterQuery;
    host_of(url) == host_of(other) && url[path_and_query.clone()] == other[path_and_query]
}

fn request_failure(error: FetchError) -> Failure {
    match error.outcome {
        // A server may hang up on a message that it cannot take.
        AttemptOutcome::Dropped { .. } => Failure::transient(Fault::Unknown, error.failure.detail),
        AttemptOutcome::Permanent => Failure::permanent(Fault::Destination, error.failure.detail),
        _ => Failure::transient(Fault::Destination, error.failure.detail),
    }
}

fn fault_for_status(status: u16) -> Fault {
    match status {
        413 => Fault::Size,
        400 | 409 | 422 => Fault::Content,
        407 | 429 => Fault::Destination,
        // Statuses such as 401, 403 and 404 usually concern the destination. But a firewall answers 403 to text that
        // looks like an attack, and a receiver may answer 404 to a product that it does not know.
        _ => Fault::Unknown,
    }
}
