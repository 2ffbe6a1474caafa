//! Asking whether an archived page has changed, in place of downloading it again.

use std::sync::Arc;

use reqwest::header::{CONTENT_TYPE, ETAG, HeaderMap, LAST_MODIFIED};

use super::context::Context;
use scrape_core::frontier::Task;
use scrape_core::model::{Request, Source};
use scrape_core::page::Download;

fn is_plain_get(request: &Request) -> bool {
    let has_headers = request.options.as_ref().is_some_and(|options| !options.headers.is_empty());
    request.method_and_body() == ("GET", &[])
        && !has_headers
        && !request.source.is_sitemap()
        && request.source != Source::Check
}

pub fn can_be_revalidated(request: &Request, download: &Download) -> bool {
    download.status == 200 && is_plain_get(request) && !conditions(download).is_empty()
}

pub fn conditions(stored: &Download) -> Vec<(String, String)> {
    let condition = |(name, validator): (&str, _)| {
        Some((name.to_owned(), stored.headers.get(validator)?.to_str().ok()?.to_owned()))
    };
    [("if-none-match", ETAG), ("if-modified-since", LAST_MODIFIED)].into_iter().filter_map(condition).collect()
}

pub async fn stored(context: &Context, task: &Task) -> Option<Download> {
    let needs_it_fresh = context.survey_of(&task.request).is_some() || context.renderer.spec_for(&task.url).is_some();
    let shelf = Arc::clone(
        context
            .shelf
            .as_ref()
            .filter(|shelf| is_plain_get(&task.request) && !needs_it_fresh && shelf.may_have(&task.url))?,
    );
    let (url, max_body) = (task.url.clone(), context.config.http.max_body);
    tokio::task::spawn_blocking(move || shelf.load(&url, max_body)).await.ok().flatten()
}

/// The stored page as the answer to this request, with the headers that the 304 has brought up to date.
pub fn refreshed(mut stored: Download, task: &Task, mut news: HeaderMap) -> Download {
    news.remove(CONTENT_TYPE);
    stored.headers.extend(news);
    Download::new(task.url.clone(), &task.request, stored.status, stored.headers, stored.body)
}
