//! Stage 6: running a fetched page's scripts in the browser.

use anyhow::Result;

use super::context::Context;
use super::fetch_result::{Content, FetchResult};
use crate::net::fetch::Fetcher;
use crate::net::render::{RenderError, Rendered};

/// Replaces a page by what its scripts make of it. A browser that cannot start is an error, which stops the run.
pub async fn render(context: &Context, fetcher: &impl Fetcher, mut result: FetchResult) -> Result<FetchResult> {
    let download = match result.take_content() {
        Content::Page(download) => download,
        other => {
            result.content = other;
            return Ok(result);
        }
    };

    match context.renderer.render(fetcher, download).await {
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
