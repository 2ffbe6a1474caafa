//! The plugins' part of stage 7: asking each `judge` whether a response is the page that was wanted. It comes before
//! the frontier decides on a retry.

use std::sync::Arc;

use scrape_core::archive::Extent;
use scrape_core::model::{Cause, Failure};
use scrape_core::page::{Download, Page};
use scrape_core::policy::retry::AttemptOutcome;

use super::context::Context;
use super::fetch_result::{ArchiveOnly, Content, FetchResult};

/// Judges an attempt's page, if it has one. A page that is refused becomes the attempt's failure.
pub async fn judge(context: &Context, mut result: FetchResult) -> FetchResult {
    let page = match result.take_content() {
        Content::Page(download) => Arc::new(Page::new(*download)),
        other => {
            result.content = other;
            return result;
        }
    };

    let chain = context.extractor.chain();
    let judged_page = Arc::clone(&page);
    let mut calls = std::mem::take(&mut result.calls);
    let judged = context.hooks.run(move || (chain.judge(&judged_page, &mut calls), calls)).await;
    let verdict = match judged {
        Ok((verdict, calls)) => {
            result.calls = calls;
            verdict
        }
        Err(failure) => Err(failure),
    };

    match verdict {
        Ok(()) => result.content = Content::Judged(page),
        Err(failure) => refuse(context, &page, failure, &mut result),
    }
    result
}

fn refuse(context: &Context, download: &Download, failure: Failure, result: &mut FetchResult) {
    if failure.cause == Cause::NotReady
        && !result.outcome.is_transient()
        && let AttemptOutcome::Response { status, retry_after } = result.outcome
    {
        result.outcome = AttemptOutcome::NotReady { status, retry_after };
    }
    result.failure = Some(failure);

    // A replay with another `judge` may accept the page.
    if context.config.crawl.archive {
        result.archive_only = Some(Box::new(ArchiveOnly { download: download.clone(), extent: Extent::Whole }));
    }
}
