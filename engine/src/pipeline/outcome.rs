//! What stage 11 commits for a request, for each way in which a request can leave the queue.

use scrape_core::archive::{self, Extent};
use scrape_core::frontier::Task;
use scrape_core::model::{Failure, PageEntry, Priority, Redirect, Request, SkipReason, Source};
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use url::Url;

use super::fetch_result::FetchResult;
use super::revalidate;
use crate::store::{NewRequest, Outcome, PageResults};

/// Returns the outcome of a request that leaves the queue with no entry in the page log.
pub fn unlogged(task: &Task) -> Outcome {
    Outcome {
        host: task.host,
        request_id: task.request_id,
        counts_against_budget: task.counts_against_budget,
        page: None,
        retry: None,
        answered_on: None,
        final_fingerprint: None,
        results: PageResults::default(),
        warc_records: Vec::new(),
        has_validator: false,
        input_row: task.request.input.as_ref().map(|row| row.id),
        note: None,
        reused: None,
    }
}

/// Returns the outcome of a queued request that the config, as it is now, leaves out.
pub fn dropped(task: &Task, reason: SkipReason) -> Outcome {
    let mut outcome = unlogged(task);
    outcome.results.skipped_links.record(reason, task.url.as_str());
    outcome
}

/// Returns the outcome of a request that has ended, with its entry in the page log but no records or links yet.
pub fn logged(task: &Task, result: &FetchResult) -> Outcome {
    let mut outcome = answered(task, result);
    // A sitemap whose address was only guessed has not failed if it is not there.
    if result.failure.is_some() && task.request.source == Source::GuessedSitemap {
        return outcome;
    }
    outcome.page = Some(page_entry(task, result));
    if let Some(failure) = &result.failure {
        fail(&mut outcome, task, failure.clone());
    }
    outcome
}

/// Returns the page log's entry for a request. Its attempts and its time include those of its earlier hops.
fn page_entry(task: &Task, result: &FetchResult) -> PageEntry {
    let request = &task.request;
    let mut attempts = task.attempts.count;
    if !request.redirects.is_empty() {
        // The page has been attempted, even if its last hop was refused with no request.
        attempts = attempts.max(1);
    }
    let mut elapsed_ms = result.elapsed.as_millis() as u64;
    for hop in &request.redirects {
        attempts += hop.retries;
        elapsed_ms += hop.elapsed_ms;
    }

    PageEntry {
        url: request.first_url().to_owned(),
        final_url: request.url.clone(),
        status: result.status,
        depth: request.depth,
        parent: request.parent.clone(),
        attempts,
        redirects: request.redirects.clone(),
        content_type: result.media_type.clone(),
        bytes: result.bytes,
        elapsed_ms,
        fetched_at: result.ended_at,
        error: None,
        detail: None,
        source: request.source,
    }
}

/// Marks the page as failed, and keeps the request that `--retry-failed` would queue.
pub(super) fn fail(outcome: &mut Outcome, task: &Task, failure: Failure) {
    if let Some(page) = &mut outcome.page {
        page.fail(failure);
    }
    outcome.note = None;
    let mut retry = task.request.first_hop();
    if task.counts_against_budget {
        // It has used up one of `max_pages` already.
        retry.priority = Priority::Continuation;
    }
    outcome.retry = Some(retry);
}

/// Returns an outcome that notes whether the host answered, and archives a response that only the archive wants.
fn answered(task: &Task, result: &FetchResult) -> Outcome {
    let mut outcome = unlogged(task);
    if result.outcome.status().is_some() && !result.outcome.is_bad_gateway() {
        outcome.answered_on = task.url.port_or_known_default();
    }
    if let Some(response) = &result.archive_only {
        archive_response(&mut outcome, task, &response.download, response.extent);
        // A later run must not ask whether a page that was refused is still current, and then be given it again.
        outcome.has_validator &= result.failure.is_none();
    }
    outcome
}

/// Adds a page that has been read whole to the archive.
pub(super) fn archive_page(outcome: &mut Outcome, task: &Task, download: &Download) {
    archive_response(outcome, task, download, Extent::Whole);
}

fn archive_response(outcome: &mut Outcome, task: &Task, download: &Download, extent: Extent) {
    outcome.warc_records = archive::encode_exchange(&task.request, download, extent);
    outcome.has_validator = extent == Extent::Whole && revalidate::can_be_revalidated(&task.request, download);
}

/// Returns the request that goes on to `target`, with this attempt added to its redirects.
pub(super) fn next_hop(task: &Task, result: &FetchResult, target: &Url) -> Request {
    let mut hop = task.request.clone();
    hop.url = target.to_string();
    hop.priority = Priority::Continuation;
    hop.redirects.push(Redirect {
        url: task.request.url.clone(),
        status: result.status.unwrap_or_default(),
        retries: task.attempts.count.saturating_sub(1),
        elapsed_ms: result.elapsed.as_millis() as u64,
    });
    hop
}

/// Returns the outcome of a redirect that is followed, which queues its next `hop`.
pub(super) fn redirected(task: &Task, result: &FetchResult, target: &Url, hop: Request) -> Outcome {
    let mut outcome = answered(task, result);
    queue_hop(&mut outcome, target, hop);
    outcome
}

/// Returns the outcome of a request that goes on to an enricher's fallback URL, as if it had redirected with no status.
pub(super) fn fallback(task: &Task, result: &FetchResult, target: &Url) -> Outcome {
    let mut outcome = unlogged(task);
    queue_hop(&mut outcome, target, next_hop(task, result, target));
    outcome
}

/// A hop has no fingerprint, so it is never dropped as a duplicate: many pages may pass through one consent page.
pub(super) fn queue_hop(outcome: &mut Outcome, target: &Url, hop: Request) {
    outcome.results.requests.push(NewRequest { host: host_of(target).to_owned(), fingerprint: None, request: hop });
}
