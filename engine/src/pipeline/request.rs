//! Stage 4: building the HTTP request for one attempt.

use std::borrow::Cow;
use std::time::Instant;

use scrape_core::frontier::Task;
use scrape_core::model::{Request, Source};
use scrape_core::page::Download;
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

/// Returns whether a request is for a page, and not for a sitemap or a link check.
pub fn is_for_a_page(request: &Request) -> bool {
    !request.source.is_sitemap() && request.source != Source::Check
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

/// Builds the request. If an earlier run has stored the page, the request is a conditional one.
pub async fn prepare<'a>(context: &Context, request: PageRequest<'a>) -> PreparedRequest<'a> {
    let stored_response = revalidate::stored_response(context, request).await;
    let headers = match &stored_response {
        Some(stored) => Cow::Owned(revalidate::conditional_headers(stored)),
        None => Cow::Borrowed(plugin_headers(request)),
    };
    PreparedRequest { request, headers, stored_response }
}

/// Returns the headers that a plugin has set on the request.
///
/// They may be credentials, so they do not follow a redirect to another origin, nor come back from one.
fn plugin_headers(request: PageRequest<'_>) -> &[(String, String)] {
    let Some(options) = &request.queued.options else { return &[] };
    let is_same_origin = |url: &str| Url::parse(url).is_ok_and(|url| url.origin() == request.url.origin());
    if request.queued.redirects.iter().all(|hop| is_same_origin(&hop.url)) { &options.headers } else { &[] }
}
