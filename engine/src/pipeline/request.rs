//! Stage 4: building the HTTP request for one attempt.

use std::borrow::Cow;
use std::time::Instant;

use scrape_core::frontier::Task;
use scrape_core::model::{Failure, Request, Source, Timestamp};
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_sandbox::{Attempt, Calls, Function, Headers};
use url::Url;

use super::context::Context;
use super::revalidate;
use crate::net::fetch::HttpRequest;

/// A request as stages 3 to 6 see it.
#[derive(Clone, Copy)]
pub struct PageRequest<'a> {
    /// The URL of this hop.
    pub url: &'a Url,
    /// The request as it was queued.
    pub queued: &'a Request,
    /// When `give_up_after` runs out.
    pub deadline: Option<Instant>,
    /// Whether the page is fetched alone, outside any crawl. Its caller then gets the response, whatever it is.
    pub is_standalone: bool,
}

impl<'a> From<&'a Task> for PageRequest<'a> {
    fn from(task: &'a Task) -> Self {
        Self { url: &task.url, queued: &task.request, deadline: task.attempts.deadline, is_standalone: false }
    }
}

/// Returns whether a request is for a page, and not for a sitemap, a link check or a file that a record names.
pub fn is_for_a_page(request: &Request) -> bool {
    !request.source.is_sitemap() && !matches!(request.source, Source::Check | Source::Download { .. })
}

/// A request that is ready to be sent.
pub struct PreparedRequest<'a> {
    request: PageRequest<'a>,
    /// The headers that go with it besides the configured ones.
    headers: Cow<'a, [(String, String)]>,
    /// An earlier run's response, if the request asks whether that is still current.
    pub stored_response: Option<Download>,
}

impl PreparedRequest<'_> {
    /// Returns the request in the form that a fetcher takes.
    pub fn http_request(&self) -> HttpRequest<'_> {
        let (method, body) = self.request.queued.method_and_body();
        HttpRequest { url: self.request.url, method, headers: &self.headers, body, is_anonymous: false }
    }
}

/// Builds the request, with the headers from [`hook_headers`]. If an earlier run has stored the page, the request is a
/// conditional one.
pub async fn prepare<'a>(context: &Context, request: PageRequest<'a>, added: Headers) -> PreparedRequest<'a> {
    // A download makes its own request conditional.
    let is_file = context.is_download(request.queued);
    let stored_response = if is_file { None } else { revalidate::stored_response(context, request).await };
    let mut headers = match &stored_response {
        Some(stored) => Cow::Owned(revalidate::conditional_headers(stored)),
        None => Cow::Borrowed(plugin_headers(request)),
    };
    if !added.is_empty() {
        headers.to_mut().extend(added);
    }
    PreparedRequest { request, headers, stored_response }
}

/// Returns the headers that a plugin has set on the request.
fn plugin_headers(request: PageRequest<'_>) -> &[(String, String)] {
    match &request.queued.options {
        Some(options) if has_stayed_on_origin(request) => &options.headers,
        _ => &[],
    }
}

/// Returns whether every hop so far has had this one's origin.
///
/// A plugin's headers may be credentials, so they do not follow a redirect to another origin, nor come back from one.
fn has_stayed_on_origin(request: PageRequest<'_>) -> bool {
    let is_same_origin = |url: &str| Url::parse(url).is_ok_and(|url| url.origin() == request.url.origin());
    request.queued.redirects.iter().all(|hop| is_same_origin(&hop.url))
}

/// Returns the headers that the plugins' `prepare` adds to this attempt, and notes the calls in `calls`.
pub async fn hook_headers(context: &Context, request: PageRequest<'_>, calls: &mut Calls) -> Result<Headers, Failure> {
    // A link check or a sitemap may be on any site, which must not be sent this crawl's signatures.
    let is_wanted = context.extractor.plugins().has(Function::Prepare)
        && (request.is_standalone
            || context.scope.covers(host_of(request.url))
            || request.queued.source == Source::Seed)
        && has_stayed_on_origin(request);
    if !is_wanted {
        return Ok(Vec::new());
    }

    let chain = context.extractor.chain();
    let (method, body) = request.queued.method_and_body();
    let mut attempt = Attempt {
        url: request.url.clone(),
        method: method.to_owned(),
        body: body.to_vec(),
        headers: plugin_headers(request).to_vec(),
        context: request.queued.context().map(str::to_owned),
        now: Timestamp::default(),
    };
    let prepare = move || {
        // The time is read only now, since the call may have waited for a thread.
        attempt.now = Timestamp::now();
        let mut calls = Calls::default();
        (chain.prepare(&attempt, &mut calls), calls)
    };
    let (headers, made_calls) = Box::pin(context.hooks.run(prepare)).await?;
    *calls = made_calls;
    headers
}
