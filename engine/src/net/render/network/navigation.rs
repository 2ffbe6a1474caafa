//! Answers the requests for the document in a tab's main frame. The first gets the page that has been fetched. A later
//! one is an attempt to leave that page, which only a step may do, and only for another page of the same site.

use std::fmt::Display;

use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderMap, HeaderValue, SET_COOKIE};
use scrape_core::html::is_xml_type;
use scrape_core::model::{Cause, Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::response::{FetchError, media, redirect};
use url::{Position, Url};

use super::{FailedRequest, Fetched, MAX_REQUESTS_PER_PAGE, PageNetwork, Phase};
use crate::net::fetch::Fetcher;
use crate::net::render::paused_request::PausedRequest;
use crate::net::render::script_cache::BufferedResponse;
use crate::net::render::tab::TabSession;
use crate::net::render::{HTML_IN_UTF8, permanent_error};

/// The browser stays where it is when it gets this status.
const NO_CONTENT: u16 = 204;
/// After more redirects than this, the browser would show an error page of its own.
const MAX_BROWSER_REDIRECTS: usize = 19;

impl PageNetwork<'_> {
    /// Answers a request for the main frame's document, unless it is a navigation that is to be fetched. In that case
    /// it counts the request as pending, and returns its URL.
    pub(super) fn admit_main_document(&self, session: &TabSession, request: &PausedRequest) -> Option<Url> {
        let mut traffic = self.traffic();
        if !traffic.has_served_page {
            traffic.has_served_page = true;
            request.fulfill(session, &self.document_response(self.page.clone()));
            return None;
        }

        match traffic.phase {
            Phase::Loading if traffic.redirect.is_none() && request.is_get() => {
                traffic.redirect = request.url().map(|url| self.config.with_fragment_if_rendered(url, request.route()));
            }
            Phase::Loading | Phase::Reading => {}
            Phase::Steps => match self.check_destination(request, traffic.total_requests) {
                Ok(url) => {
                    traffic.begin_request();
                    traffic.pending_navigations += 1;
                    return Some(url);
                }
                Err(error) => traffic.navigation_error = Some(error),
            },
        }
        request.fulfill(session, &no_content());
        None
    }

    /// Returns the URL of a navigation, or the reason why a step may not go there.
    fn check_destination(&self, request: &PausedRequest, earlier_requests: usize) -> Result<Url, FetchError> {
        let refusal = |reason: &dyn Display| Err(permanent_error(Cause::Redirect, reason));
        let Some(url) = request.url() else { return refusal(&"it leads to a URL that cannot be requested") };

        // The query is never shown, since it may hold what has been typed.
        if !self.is_same_site(&url) {
            let origin = url.origin().ascii_serialization();
            return refusal(&format_args!("it leads to {origin}, and steps cannot leave the page's site"));
        }
        if self.config.logins.logs_out(&url) {
            return refusal(&format_args!("it leads to {}, which would end the login", &url[..Position::AfterPath]));
        }
        if earlier_requests >= MAX_REQUESTS_PER_PAGE {
            return refusal(&format_args!("the page has passed the limit of {MAX_REQUESTS_PER_PAGE} requests"));
        }
        Ok(url)
    }

    /// Fetches an admitted navigation, and passes the response to the browser. If that is not a page or a redirect, the
    /// browser stays where it is, and the error is recorded.
    pub(super) async fn navigate(
        &self,
        fetcher: &impl Fetcher,
        session: &TabSession,
        url: &Url,
        request: &PausedRequest,
    ) {
        let fetched = self.fetch_in_time(fetcher, url, request).await;
        let result = self.navigation_response(url, fetched).await;

        let mut traffic = self.traffic();
        traffic.pending_navigations -= 1;
        let is_transient = result.as_ref().is_err_and(|error| error.outcome.is_transient());
        traffic.has_answered_input |= !request.is_get() && !is_transient;
        match result {
            Ok(response) => request.fulfill(session, &response),
            Err(error) => {
                let failed = FailedRequest { url: url.clone(), is_get: request.is_get(), error };
                traffic.navigation_error = Some(failed.into_page_error());
                request.fulfill(session, &no_content());
            }
        }
    }

    async fn navigation_response(&self, url: &Url, fetched: Fetched) -> Result<BufferedResponse, FetchError> {
        if let Some(error) = fetched.error {
            let is_transient = error.outcome.is_transient();
            return Err(if is_transient { error } else { permanent_error(error.failure.cause, error.failure.detail) });
        }
        let Some(response) = fetched.response.filter(|response| response.status != NO_CONTENT) else {
            return Ok(no_content());
        };

        // The browser follows a redirect with a new request, which is checked as this one was.
        if let Some(target) = redirect(url, response.status, &response.headers) {
            target.map_err(|failure| permanent_error(failure.cause, failure.detail))?;
            let mut traffic = self.traffic();
            traffic.navigation_redirects += 1;
            if traffic.navigation_redirects > MAX_BROWSER_REDIRECTS.min(self.config.http.max_redirects) {
                return Err(permanent_error(Cause::Redirect, "it redirects too often"));
            }
            return Ok(response);
        }
        self.traffic().navigation_redirects = 0;

        let request = Request::new(url.as_str(), Source::Seed);
        let download = Download::new(url.clone(), &request, response.status, response.headers, response.body);
        if !media::is_html(&download.media_type) {
            return Err(permanent_error(Cause::Body, format_args!("the answer is {}, not HTML", download.media_type)));
        }
        if let Some(cookies) = self.cookies {
            cookies.move_to(url).await?;
        }
        Ok(self.document_response(download))
    }

    /// Returns a page as the response that makes the browser show it.
    fn document_response(&self, download: Download) -> BufferedResponse {
        let mut headers = download.headers.clone();
        headers.remove(CONTENT_DISPOSITION);
        if self.cookies.is_some() {
            // The tab has these from the jar, which may have newer values by now.
            headers.remove(SET_COOKIE);
        }

        // A form is sent in the encoding of its page, so a page in which steps may submit one keeps its own.
        let page = Page::new(download);
        if !self.spec.steps.is_empty()
            && !is_xml_type(&page.media_type)
            && let Ok(content_type) = HeaderValue::try_from(format!("text/html; charset={}", page.encoding().name()))
        {
            headers.insert(CONTENT_TYPE, content_type);
            return BufferedResponse { status: 200, headers, body: page.body.clone() };
        }
        headers.insert(CONTENT_TYPE, HTML_IN_UTF8);
        BufferedResponse { status: 200, headers, body: as_html(&page).into_bytes() }
    }
}

fn no_content() -> BufferedResponse {
    BufferedResponse { status: NO_CONTENT, headers: HeaderMap::new(), body: Vec::new() }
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
