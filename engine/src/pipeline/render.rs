//! Stage 6: running a fetched page's scripts in the browser.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::config::RenderSpec;
use scrape_core::page::{Download, Page};

use super::context::Context;
use super::fetch_result::{Content, FetchResult};
use crate::net::fetch::Fetcher;
use crate::net::render::{RenderError, Rendered};

/// The time limit for looking for `wait_for` in a page that has not been rendered.
const SELECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Replaces a page by what its scripts make of it, if its `[[render]]` table says so. A browser that cannot start is an
/// error, which stops the run.
pub async fn render(context: &Context, fetcher: &impl Fetcher, mut result: FetchResult) -> Result<FetchResult> {
    let download = match result.take_content() {
        Content::Page(download) => download,
        other => {
            result.content = other;
            return Ok(result);
        }
    };

    let download: Arc<Download> = download.into();
    let spec = match context.renderer.spec_for_download(&download) {
        Some(spec) if spec.always_renders(&download.url) || is_incomplete(context, &download, spec).await => spec,
        _ => {
            result.content = Content::Page(Box::new(Arc::unwrap_or_clone(download)));
            return Ok(result);
        }
    };

    match context.renderer.render(fetcher, &download, spec).await {
        Ok(Rendered::Page(download)) => {
            result.bytes = download.body.len() as u64;
            result.content = Content::Page(download);
        }
        Ok(Rendered::Redirect(target)) => result.content = Content::Redirect(target),
        Err(RenderError::Page(error)) => {
            // Unless another attempt may help, the response's own outcome stands: its host has answered.
            if error.outcome.is_transient() {
                result.outcome = error.outcome;
            }
            result.failure = Some(error.failure);
        }
        Err(RenderError::Browser(error)) => return Err(error),
    }
    Ok(result)
}

/// Returns whether a page as it was fetched lacks `wait_for` or, without that, is an empty shell.
///
/// This builds a DOM, so it runs on an extraction thread.
async fn is_incomplete(context: &Context, download: &Arc<Download>, spec: &RenderSpec) -> bool {
    let page = Page::new(Arc::clone(download));
    let wait_for = spec.wait_for.clone();
    let check = move || match wait_for {
        // Parsing has a time limit of its own, so it comes before the deadline is set.
        Some(css) => page.dom().is_err() || !page.has_element(&css, Instant::now() + SELECT_TIMEOUT),
        None => page.needs_rendering(),
    };
    // If the check has panicked, rendering is the choice that loses nothing.
    context.hooks.run(check).await.unwrap_or(true)
}
