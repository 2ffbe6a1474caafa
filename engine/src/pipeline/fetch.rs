//! Stage 5: sending one request, and reading as much of the body as anything wants.

use reqwest::header::LOCATION;
use scrape_core::archive::Extent;
use scrape_core::model::{Failure, Timestamp};
use scrape_core::page::Download;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::policy::traps::is_route;
use scrape_core::response::{BodyLimit, FetchError, media};
use scrape_sandbox::Headers;
use url::Url;

use super::context::Context;
use super::download::Transfer;
use super::enrich::ResponseHead;
use super::fetch_result::{ArchiveOnly, Content, FetchResult};
use super::request::{self, PageRequest, is_for_a_page};
use super::time_limit::TimeLimit;
use super::{revalidate, sitemap};
use crate::net::fetch::{Body, Fetcher, HttpRequest, Response};

/// The most memory that is reserved for a body on the strength of its `Content-Length`.
const MAX_RESERVED_BYTES: u64 = 1 << 20;

/// Builds the request and makes one attempt at it, within the site's time limit.
pub async fn fetch(context: &Context, fetcher: &impl Fetcher, request: PageRequest<'_>) -> FetchResult {
    let mut result = FetchResult::empty();
    let added_headers = match request::hook_headers(context, request, &mut result.calls).await {
        Ok(headers) => headers,
        Err(failure) => return FetchResult { failure: Some(failure), ..result },
    };

    let time_limit = TimeLimit::new(context.site(request.url).timeout, request.deadline);
    if let Err(error) = send_and_read(context, fetcher, request, added_headers, time_limit, &mut result).await {
        // A body that can never be used still shows that the host is there, so the response's own outcome stands.
        let is_unusable_body = error.outcome == AttemptOutcome::Permanent && result.status.is_some();
        if !is_unusable_body {
            result.outcome = error.outcome;
        }
        result.failure = Some(error.failure);
    }
    result.elapsed = time_limit.elapsed();
    result.ended_at = Timestamp::now();
    result
}

/// Asks with HEAD for a page that used to work, to learn whether its host is down.
pub async fn probe_health(context: &Context, fetcher: &impl Fetcher, url: &Url) -> (AttemptOutcome, Option<Failure>) {
    let time_limit = TimeLimit::new(context.site(url).timeout, None);
    let request = HttpRequest { method: "HEAD", ..HttpRequest::get(url) };
    match time_limit.run(fetcher.fetch(request)).await {
        Ok(response) if response.status >= 400 => (response.outcome(), Some(response.status_failure())),
        Ok(response) => (response.outcome(), None),
        Err(error) => (error.outcome, Some(error.failure)),
    }
}

/// Fills in `result` as it goes, so that an error keeps what has been learnt before it.
async fn send_and_read(
    context: &Context,
    fetcher: &impl Fetcher,
    request: PageRequest<'_>,
    mut added_headers: Headers,
    time_limit: TimeLimit,
    result: &mut FetchResult,
) -> Result<(), FetchError> {
    let transfer = Transfer::begin(context, request).await?;
    added_headers.extend(transfer.iter().flat_map(|transfer| transfer.request_headers()));
    let prepared = request::prepare(context, request, added_headers).await;
    let response = time_limit.run(fetcher.fetch(prepared.http_request())).await?;
    result.outcome = response.outcome();
    result.status = Some(response.status);
    result.media_type = media::declared(&response.headers);
    if context.enricher_for(request.queued).is_some() {
        result.head = Some(Box::new(ResponseHead { version: response.version, headers: response.headers.clone() }));
    }

    if response.status == 304
        && let Some(stored) = prepared.stored_response
    {
        let download = revalidate::refreshed(stored, request, response.headers);
        result.media_type = media::declared(&download.headers);
        result.bytes = download.body.len() as u64;
        result.content = Content::Page(Box::new(download));
        return Ok(());
    }
    if let Some(target) = response.redirect(request.url) {
        let fragment = fragment_after_redirect(request.url, &response);
        discard_redirect_body(context, request, response, result).await;
        let target = target.map_err(|failure| FetchError { failure, outcome: AttemptOutcome::Permanent })?;
        result.content = Content::Redirect(context.config.with_fragment_if_rendered(target, fragment.as_deref()));
        return Ok(());
    }

    if let Some(transfer) = transfer {
        return Box::pin(transfer.receive(response, result)).await;
    }

    let is_success = (200..300).contains(&response.status);
    if !is_success {
        result.failure = Some(response.status_failure());
    }
    if is_for_a_page(request.queued) {
        time_limit.run(read_page(context, request, response, result)).await
    } else if request.queued.source.is_sitemap() && is_success {
        sitemap::read(request, response, time_limit, result).await
    } else {
        result.bytes = response.body.discard().await;
        Ok(())
    }
}

/// Returns the route that a redirect from `url` names. As in a browser, one that names no fragment keeps that of `url`.
fn fragment_after_redirect(url: &Url, response: &Response) -> Option<String> {
    let location = String::from_utf8_lossy(response.headers.get(LOCATION)?.as_bytes());
    match location.trim().split_once('#') {
        Some((_, fragment)) => is_route(fragment).then(|| fragment.to_owned()),
        None => url.fragment().map(str::to_owned),
    }
}

/// Drops a redirect's body, and keeps its headers for the archive.
async fn discard_redirect_body(
    context: &Context,
    request: PageRequest<'_>,
    response: Response,
    result: &mut FetchResult,
) {
    result.bytes = response.body.discard().await;
    if context.config.crawl.archive && is_for_a_page(request.queued) {
        let download =
            Download::new(request.url.clone(), request.queued, response.status, response.headers, Vec::new());
        let extent = if result.bytes == 0 { Extent::Whole } else { Extent::Truncated };
        result.archive_only = Some(Box::new(ArchiveOnly { download, extent }));
    }
}

/// Returns whether a later stage wants the body. With no media type, it says whether one would for some type.
fn is_wanted(context: &Context, request: PageRequest<'_>, result: &FetchResult, media_type: Option<&str>) -> bool {
    let may_be_html = media_type.is_none_or(media::is_html);
    let may_have_links = may_be_html && result.failure.is_none();
    let is_for_enricher = may_be_html && result.head.is_some();
    let is_for_plugin = |status| context.extractor.plugins().any_accepts(request.url, status, media_type);
    request.is_standalone || may_have_links || is_for_enricher || result.status.is_some_and(is_for_plugin)
}

/// Reads a page's body, if anything wants it.
async fn read_page(
    context: &Context,
    request: PageRequest<'_>,
    response: Response,
    result: &mut FetchResult,
) -> Result<(), FetchError> {
    let Response { status, headers, body: mut stream, .. } = response;
    let limit = BodyLimit { max_bytes: context.config.http.max_body, name: "http.max_body" };
    let keeps_archive = context.config.crawl.archive;
    let mut body = Vec::new();
    let mut has_more = true;

    let mut media_type = result.media_type.clone();
    if media_type.is_none() && (keeps_archive || is_wanted(context, request, result, None)) {
        while has_more && body.len() < media::SNIFF_BYTES {
            has_more = stream.read(&mut body, limit).await?;
        }
        media_type = Some(media::sniff(&body).to_owned());
    }

    let wanted_type = media_type.filter(|media_type| is_wanted(context, request, result, Some(media_type)));
    let Some(media_type) = wanted_type else {
        if keeps_archive {
            let mut download = Download::new(request.url.clone(), request.queued, status, headers, body);
            let extent =
                if has_more { read_for_archive(&mut stream, &mut download, limit).await } else { Extent::Whole };
            result.archive_only = Some(Box::new(ArchiveOnly { download, extent }));
        }
        result.bytes = stream.discard().await;
        return Ok(());
    };

    if body.is_empty() && !media::is_readable(&media_type) {
        stream.keep_gzip_files();
    }
    body.reserve(stream.declared_length.unwrap_or(0).min(MAX_RESERVED_BYTES) as usize);
    while has_more {
        has_more = stream.read(&mut body, limit).await?;
        // If the next read fails, the page log says how much had arrived.
        result.bytes = body.len() as u64;
    }
    result.bytes = body.len() as u64;

    let mut download = Download::new(request.url.clone(), request.queued, status, headers, body);
    download.media_type = media_type;
    result.content = Content::Page(Box::new(download));
    Ok(())
}

/// Reads the rest of a body that only the archive wants. Failing to get it does not fail the page.
///
/// Text is kept even though no plugin wants it, since a later plugin may.
async fn read_for_archive(stream: &mut Body, download: &mut Download, limit: BodyLimit) -> Extent {
    let is_worth_keeping = media::is_readable(&download.media_type)
        && download.media_type != "text/event-stream"
        && stream.declared_length.is_none_or(|length| length <= limit.max_bytes as u64);
    if is_worth_keeping && stream.read_to_end(&mut download.body, limit).await.is_ok() {
        return Extent::Whole;
    }
    download.body.clear();
    Extent::Truncated
}
