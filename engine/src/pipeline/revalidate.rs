//! Conditional requests, which ask whether an archived page has changed in place of downloading it again.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, ETAG, HeaderMap, LAST_MODIFIED};
use scrape_core::model::Request;
use scrape_core::page::Download;

use super::context::Context;
use super::request::{PageRequest, is_for_a_page};

/// Returns whether a later run could make a conditional request for this response.
pub fn can_be_revalidated(request: &Request, download: &Download) -> bool {
    download.status == 200 && is_plain_get(request) && !conditional_headers(download).is_empty()
}

/// Returns whether the response to a request depends on its URL alone, which is what responses are stored by.
fn is_plain_get(request: &Request) -> bool {
    let has_headers = request.options.as_ref().is_some_and(|options| !options.headers.is_empty());
    request.method_and_body() == ("GET", &[]) && !has_headers && is_for_a_page(request)
}

/// Returns the headers that ask the server whether `stored` is still current.
pub fn conditional_headers(stored: &Download) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    for (name, validator) in [("if-none-match", ETAG), ("if-modified-since", LAST_MODIFIED)] {
        if let Some(value) = stored.headers.get(validator)
            && let Ok(value) = value.to_str()
        {
            headers.push((name.to_owned(), value.to_owned()));
        }
    }
    headers
}

/// Returns an earlier run's response to the request, if there is one and it could stand for a new one.
pub async fn stored_response(context: &Context, request: PageRequest<'_>) -> Option<Download> {
    let responses = context.previous_responses.as_ref()?;
    // The enricher needs today's headers, and what a page's scripts build may change though the page does not.
    let is_rendered = context.renderer.spec_for(request.url).is_some_and(|spec| spec.always_renders(request.url));
    let must_be_fresh = context.enricher_for(request.queued).is_some() || is_rendered;
    if must_be_fresh || !is_plain_get(request.queued) || !responses.may_have(request.url) {
        return None;
    }

    let responses = Arc::clone(responses);
    let url = request.url.clone();
    let max_body = context.config.http.max_body;
    let span = tracing::Span::current();
    let load = move || span.in_scope(|| responses.load(&url, max_body));
    let stored = tokio::task::spawn_blocking(load).await.ok()??;
    // The archive has a rendered page as its scripts left it, which is not what the server would confirm.
    stored.responses.is_none().then_some(stored)
}

/// Returns the stored page as the answer to this request, with the headers that the 304 response has updated.
pub fn refreshed(mut stored: Download, request: PageRequest<'_>, mut new_headers: HeaderMap) -> Download {
    // A 304 response has no body, so its type says nothing about the stored one.
    new_headers.remove(CONTENT_TYPE);
    stored.headers.extend(new_headers);
    Download::new(request.url.clone(), request.queued, stored.status, stored.headers, stored.body)
}
