//! One attempt at a page or a sitemap: the request, and as much of the body as anything wants.

use std::time::{Duration, Instant};

use url::Url;

use super::admit::most_links;
use super::context::Context;
use super::{listing, revalidate};
use crate::net::fetch::{Body, Fetcher, HttpRequest, Response};
use crate::survey::SiteInfo;
use scrape_core::archive::Extent;
use scrape_core::frontier::Task;
use scrape_core::model::{Failure, Request, Source, Timestamp};
use scrape_core::page::Download;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{BodyLimit, FetchError, media};
use scrape_core::sitemap::SitemapEntry;

/// Ten times what the protocol allows.
const MAX_SITEMAP_URLS: usize = 500_000;

/// How an attempt went.
pub struct Visit {
    pub outcome: AttemptOutcome,
    pub failure: Option<Failure>,
    pub status: Option<u16>,
    pub media_type: Option<String>,
    pub bytes: u64,
    pub elapsed: Duration,
    pub ended_at: Timestamp,
    pub content: Content,
    /// For the archive: a response that is no page for links or plugins.
    pub unread: Option<Box<(Download, Extent)>>,
    /// For a survey: the response's headers, and later its look-ups.
    pub notes: Option<Box<SiteInfo>>,
}

pub enum Content {
    Nothing,
    Redirect(Url),
    Page(Box<Download>),
    Sitemap(Vec<SitemapEntry>),
}

impl Visit {
    /// A page that has had no request, or none yet.
    pub fn none(failure: Option<Failure>) -> Self {
        let ended_at = Timestamp::now();
        Self {
            outcome: AttemptOutcome::Permanent,
            failure,
            status: None,
            media_type: None,
            bytes: 0,
            elapsed: Duration::ZERO,
            ended_at,
            content: Content::Nothing,
            unread: None,
            notes: None,
        }
    }

    /// About how much memory it holds.
    pub fn size_bytes(&self) -> usize {
        match (&self.content, &self.unread) {
            (_, Some(unread)) => unread.0.body.len(),
            (Content::Nothing, None) => 0,
            _ => self.bytes as usize,
        }
    }
}

/// When an attempt must end.
#[derive(Clone, Copy)]
pub(super) struct TimeLimit {
    start: Instant,
    limit: Duration,
    is_give_up_after: bool,
}

impl TimeLimit {
    /// `deadline` is when `give_up_after` runs out.
    pub fn new(timeout: Duration, deadline: Option<Instant>) -> Self {
        let start = Instant::now();
        let limit = deadline.map_or(timeout, |deadline| timeout.min(deadline.saturating_duration_since(start)));
        Self { start, limit, is_give_up_after: limit < timeout }
    }

    pub async fn bound<T>(self, step: impl Future<Output = Result<T, FetchError>>) -> Result<T, FetchError> {
        tokio::time::timeout_at((self.start + self.limit).into(), step).await.unwrap_or_else(|_| {
            let mut fault = FetchError::timeout(self.limit);
            fault.failure.detail += if self.is_give_up_after { ", when `give_up_after` ran out" } else { "" };
            Err(fault)
        })
    }
}

pub async fn visit(context: &Context, fetcher: &impl Fetcher, task: &Task) -> Visit {
    let (time, mut visit) =
        (TimeLimit::new(context.site(&task.url).timeout, task.attempts.deadline), Visit::none(None));
    if let Err(FetchError { failure, outcome }) = attempt(context, fetcher, task, time, &mut visit).await {
        // A body that can never be used still shows that the host is there.
        visit.outcome =
            if outcome == AttemptOutcome::Permanent && visit.status.is_some() { visit.outcome } else { outcome };
        visit.failure = Some(failure);
    }
    (visit.elapsed, visit.ended_at) = (time.start.elapsed(), Timestamp::now());
    visit
}

/// Fills in `visit` as it goes, so that a fault keeps what was learnt.
async fn attempt(
    context: &Context,
    fetcher: &impl Fetcher,
    task: &Task,
    time: TimeLimit,
    visit: &mut Visit,
) -> Result<(), FetchError> {
    let (method, body) = task.request.method_and_body();
    let stored = revalidate::stored(context, task).await;
    let conditions = stored.as_ref().map(revalidate::conditions);
    let headers = conditions.as_deref().unwrap_or_else(|| plugin_headers(&task.request, &task.url));
    let order = HttpRequest { url: &task.url, method, headers, body, is_anonymous: false };
    let response = time.bound(fetcher.fetch(order)).await?;
    let is_success = (200..300).contains(&response.status);
    (visit.outcome, visit.status, visit.media_type) =
        (response.outcome(), Some(response.status), media::declared(&response.headers));

    visit.notes = context.survey_of(&task.request).map(|_| Box::new(SiteInfo::of(&response)));
    if let Some(stored) = stored.filter(|_| response.status == 304) {
        let download = revalidate::refreshed(stored, task, response.headers);
        (visit.media_type, visit.bytes) = (media::declared(&download.headers), download.body.len() as u64);
        visit.content = Content::Page(Box::new(download));
        return Ok(());
    }
    let is_page = !task.request.source.is_sitemap() && task.request.source != Source::Check;
    if let Some(redirect) = response.redirect(&task.url) {
        visit.bytes = response.body.discard().await;
        if context.config.crawl.archive && is_page {
            let download =
                Download::new(task.url.clone(), &task.request, response.status, response.headers, Vec::new());
            visit.unread = Some(Box::new((download, if visit.bytes == 0 { Extent::Whole } else { Extent::Truncated })));
        }
        visit.content =
            Content::Redirect(redirect.map_err(|failure| FetchError { failure, outcome: AttemptOutcome::Permanent })?);
        return Ok(());
    }
    visit.failure = (!is_success).then(|| response.status_failure());
    if task.request.source.is_sitemap() && is_success {
        listing::read(response, most_links(&task.url, &task.request).min(MAX_SITEMAP_URLS), time, visit).await
    } else if !is_page {
        visit.bytes = response.body.discard().await;
        Ok(())
    } else {
        time.bound(read_page(context, task, response, visit)).await
    }
}

pub async fn witness(context: &Context, fetcher: &impl Fetcher, url: &Url) -> (AttemptOutcome, Option<Failure>) {
    match TimeLimit::new(context.site(url).timeout, None)
        .bound(fetcher.fetch(HttpRequest { method: "HEAD", ..HttpRequest::get(url) }))
        .await
    {
        Ok(response) => (response.outcome(), (response.status >= 400).then(|| response.status_failure())),
        Err(fault) => (fault.outcome, Some(fault.failure)),
    }
}

/// A plugin's headers may be credentials, so they do not follow a redirect to another origin, nor come back from one.
fn plugin_headers<'a>(request: &'a Request, url: &Url) -> &'a [(String, String)] {
    let stayed =
        || request.redirects.iter().all(|hop| Url::parse(&hop.url).is_ok_and(|hop| hop.origin() == url.origin()));
    request.options.as_ref().filter(|_| stayed()).map_or(&[], |options| &options.headers)
}

async fn read_page(context: &Context, task: &Task, response: Response, visit: &mut Visit) -> Result<(), FetchError> {
    let Response { status, headers, body: mut stream, .. } = response;
    let limit = BodyLimit(context.config.http.max_body, "http.max_body");
    let is_wanted = |media_type: Option<&str>| {
        let has_links = visit.failure.is_none() && media_type.is_none_or(media::is_html);
        let is_surveyed = visit.notes.is_some() && media_type.is_none_or(media::is_html);
        has_links || is_surveyed || context.plugins.want(&task.url, status, media_type)
    };
    let (mut body, mut more) = (Vec::new(), true);
    let mut media_type = visit.media_type.clone();
    if media_type.is_none() && (context.config.crawl.archive || is_wanted(None)) {
        while more && body.len() < media::SNIFF_BYTES {
            more = stream.read(&mut body, limit).await?;
        }
        media_type = Some(media::sniff(&body).to_owned());
    }
    let Some(media_type) = media_type.filter(|media_type| is_wanted(Some(media_type))) else {
        if context.config.crawl.archive {
            let mut download = Download::new(task.url.clone(), &task.request, status, headers, body);
            let extent = if more { read_for_archive(&mut stream, &mut download, limit).await } else { Extent::Whole };
            visit.unread = Some(Box::new((download, extent)));
        }
        visit.bytes = stream.discard().await;
        return Ok(());
    };
    if body.is_empty() && !media::is_readable(&media_type) {
        stream.keep_gzip_files();
    }
    body.reserve(stream.declared_length.unwrap_or(0).min(1 << 20) as usize);

    while more {
        more = stream.read(&mut body, limit).await?;
        visit.bytes = body.len() as u64;
    }
    visit.bytes = body.len() as u64;
    let download = Download { media_type, ..Download::new(task.url.clone(), &task.request, status, headers, body) };
    visit.content = Content::Page(Box::new(download));
    Ok(())
}

/// Text is kept even if no plugin wants it, since a later one may. Failing to get it does not fail the page.
async fn read_for_archive(stream: &mut Body, download: &mut Download, limit: BodyLimit) -> Extent {
    let is_worth_keeping = media::is_readable(&download.media_type)
        && download.media_type != "text/event-stream"
        && stream.declared_length.is_none_or(|length| length <= limit.0 as u64);
    if is_worth_keeping && stream.read_to_end(&mut download.body, limit).await.is_ok() {
        return Extent::Whole;
    }
    download.body.clear();
    Extent::Truncated
}
