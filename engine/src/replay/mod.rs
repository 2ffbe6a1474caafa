//! Runs the current plugins on archived responses. A replay makes no request and stores nothing: the caller receives
//! each page's results, in the archive's order.

mod contexts;
mod history;
mod lost_pages;
mod preview;
mod revisits;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, anyhow};
use scrape_core::archive::{Archive, Exchange};
use scrape_core::config::Config;
use scrape_core::model::{Cause, Failure, PageEntry, Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::response;
use scrape_core::text::counted;
use scrape_sandbox::{FailedRequest, FollowUp};
use url::Url;

use self::contexts::{Contexts, with_context};
pub use self::history::History;
pub use self::preview::Preview;
use self::revisits::Revisits;
use crate::pipeline::{Extractor, PluginResults, ResultKey, UNREAD_TYPE, input};
use crate::store::ReplayedPage;

/// Responses are processed a batch at a time, on every core. A batch ends when it reaches either limit.
const MAX_BATCH_RESPONSES: usize = 512;
const MAX_BATCH_BYTES: usize = 16 << 20;
/// A response's results can be far larger than its body. Once a batch has this many bytes of them, they are passed on
/// before the rest of its responses are read.
const MAX_RESULT_BYTES: usize = 16 << 20;

/// The inputs of a replay.
pub struct Replay<'a> {
    /// The WARC files, each with the length that is known to be complete, if there is one.
    pub files: &'a [(PathBuf, Option<u64>)],
    /// The crawl's config.
    pub config: &'a Config,
    /// Runs the plugins.
    pub extractor: &'a Extractor,
    /// Identifies requests and results.
    pub fingerprinter: &'a Fingerprinter,
    /// The run that wrote the files, if it is known and a plugin has `failed`.
    pub history: Option<&'a History>,
}

/// The results of one response, which is a separate page under each of its contexts.
struct ResponseResults {
    /// The position of the response in its batch.
    index: usize,
    /// The contexts that the plugins were run with.
    contexts: Vec<Option<String>>,
    /// One page for each context, or none if the response is a redirect or a robots.txt.
    pages: Vec<PageWithRequests>,
}

/// The results of one response under one context.
struct PageWithRequests {
    replayed: ReplayedPage,
    /// The requests that plugins made. They are not sent, but later responses take their contexts.
    follow_ups: Vec<FollowUp>,
}

/// How far the threads have got with a batch.
#[derive(Default)]
struct Progress {
    next_index: AtomicUsize,
    result_bytes: AtomicUsize,
}

impl PageWithRequests {
    /// Estimates how much memory the records and requests hold.
    fn size_bytes(&self) -> usize {
        let records = self.replayed.plugin_results.iter().flat_map(|result| &result.records);
        let record_bytes: usize = records.map(|record| record.json.len()).sum();
        record_bytes + self.follow_ups.iter().map(FollowUp::size_bytes).sum::<usize>()
    }
}

impl Replay<'_> {
    /// Calls `on_batch` with the pages of each batch, until it breaks. Returns whether every page was replayed.
    pub fn run(&self, mut on_batch: impl FnMut(Vec<ReplayedPage>) -> Result<ControlFlow<()>>) -> Result<bool> {
        let mut contexts = Contexts::new(self.fingerprinter);
        let max_body = self.config.http.max_body;
        let mut revisits = Revisits::new(self.files, max_body);
        for (path, length) in self.files {
            let mut archive = Archive::open(path, *length, max_body)?;
            while let Some(mut batch) = next_batch(&mut archive, &mut revisits)? {
                while !batch.is_empty() {
                    let pages = self.replay_batch(&mut batch, &mut contexts)?;
                    if on_batch(pages)?.is_break() {
                        return Ok(false);
                    }
                }
            }
        }
        revisits.warn_of_unresolved();

        let lost_pages = self.replay_lost_pages(&contexts)?;
        if !lost_pages.is_empty() && on_batch(lost_pages)?.is_break() {
            return Ok(false);
        }

        if let Some(first_url) = contexts.first_unanswered() {
            let requests = counted(contexts.unanswered_count() as u64, "request");
            tracing::info!("The archive has no response to {requests} that plugins made, such as for {first_url}");
        }
        Ok(true)
    }

    /// Takes responses from the front of the batch, and returns the pages that replaying them one by one would give.
    fn replay_batch(&self, batch: &mut Vec<Exchange>, contexts: &mut Contexts) -> Result<Vec<ReplayedPage>> {
        let all_results = self.replay_in_parallel(batch, contexts)?;
        let mut pages = Vec::with_capacity(all_results.len());
        for (exchange, mut results) in batch.drain(..all_results.len()).zip(all_results) {
            // An earlier page of the same batch may have requested this one with a context, which was not yet known.
            let correct_contexts = contexts.for_response(&exchange);
            if results.contexts != correct_contexts {
                results.pages = self.replay_response(&exchange, &correct_contexts);
            }
            let has_failed = results.pages.iter().any(|page| page.replayed.entry.error.is_some());
            contexts.mark_answered(&exchange, has_failed);

            for page in results.pages {
                // Failures are shown only here, since a plugin may have failed merely for lack of its context.
                self.extractor.show_failures(&page.replayed.host, &page.replayed.plugin_results);
                let parent_url = Arc::from(page.replayed.entry.url.as_str());
                for mut follow_up in page.follow_ups {
                    if let Ok(url) = self.config.requestable(follow_up.url.clone()) {
                        follow_up.url = url;
                    }
                    contexts.add_request(&parent_url, exchange.request.input.clone(), follow_up);
                }
                pages.push(page.replayed);
            }
        }
        Ok(pages)
    }

    /// Replays responses from the front of the batch, with the contexts that are known so far. The results are in the
    /// batch's order.
    fn replay_in_parallel(&self, batch: &[Exchange], contexts: &Contexts) -> Result<Vec<ResponseResults>> {
        let progress = Progress::default();
        let span = tracing::Span::current();
        let work = || {
            let _entered = span.enter();
            self.replay_unclaimed(batch, &progress, contexts)
        };

        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..self.extractor.plugins().sandbox.thread_count() {
                let thread = scrape_sandbox::thread_builder("replay")
                    .spawn_scoped(scope, work)
                    .context("cannot start a thread")?;
                threads.push(thread);
            }

            let mut all_results = Vec::with_capacity(batch.len());
            for thread in threads {
                let results = thread.join().map_err(|_| anyhow!("reading a page ended in a panic"))?;
                all_results.extend(results);
            }
            all_results.sort_by_key(|results| results.index);
            Ok(all_results)
        })
    }

    /// Claims and replays one response after another, until none is left or the results are too large.
    fn replay_unclaimed(
        &self,
        batch: &[Exchange],
        progress: &Progress,
        known_contexts: &Contexts,
    ) -> Vec<ResponseResults> {
        let mut results = Vec::new();
        while progress.result_bytes.load(Ordering::Relaxed) < MAX_RESULT_BYTES {
            let index = progress.next_index.fetch_add(1, Ordering::Relaxed);
            let Some(exchange) = batch.get(index) else { break };
            let contexts = known_contexts.for_response(exchange);
            let pages = self.replay_response(exchange, &contexts);
            progress.result_bytes.fetch_add(pages.iter().map(PageWithRequests::size_bytes).sum(), Ordering::Relaxed);
            results.push(ResponseResults { index, contexts, pages });
        }
        results
    }

    /// Returns a page for each context, unless the response is not a page.
    fn replay_response(&self, exchange: &Exchange, contexts: &[Option<String>]) -> Vec<PageWithRequests> {
        let Download { url, status, headers, .. } = &exchange.download;
        let is_redirect = response::redirect(url, *status, headers).is_some();
        if is_redirect || url.path() == "/robots.txt" {
            return Vec::new();
        }
        contexts.iter().map(|context| self.replay_page(exchange, context.clone())).collect()
    }

    fn replay_page(&self, exchange: &Exchange, context: Option<String>) -> PageWithRequests {
        let request = with_context(&exchange.request, context.clone());
        let page = Arc::new(Page::new(Download { context, ..exchange.download.clone() }));
        let mut results = self.run_plugins(exchange, &request, &page);

        let mut entry = page_entry(exchange);
        let is_rejected = results.failure.as_ref().is_some_and(|failure| failure.cause.is_verdict());
        let error_status = entry.status.filter(|status| !(200..300).contains(status));
        // As in a crawl, an error status takes precedence over any failure but a rejection.
        match (error_status, results.failure.take()) {
            (Some(status), _) if !is_rejected => entry.fail(Failure::new(Cause::Http, response::status_line(status))),
            (_, Some(failure)) => entry.fail(failure),
            (_, None) => {}
        }

        if let Some(cause @ (Cause::Http | Cause::Rejected | Cause::NotReady)) = entry.error {
            let error_page = if is_rejected { None } else { Some(&*page) };
            self.run_failed(&FailedRequest::for_page(&page, cause), &request, error_page, &mut results);
        } else if entry.error.is_none() && page.context.is_some() && !self.is_read_by_anything(&page) {
            self.run_failed(&FailedRequest::for_page(&page, UNREAD_TYPE), &request, None, &mut results);
        }
        let PluginResults { mut plugin_results, follow_ups, .. } = results;
        input::add_to_records(&request, &mut plugin_results);
        let host = host_of(&page.url).to_owned();
        PageWithRequests { replayed: ReplayedPage { host, entry, plugin_results }, follow_ups }
    }

    /// Returns whether a crawl reads a successful response of this type, for its links or for a plugin.
    fn is_read_by_anything(&self, page: &Page) -> bool {
        response::media::is_html(&page.media_type)
            || self.extractor.plugins().any_accepts(&page.url, page.status, Some(&page.media_type))
    }

    /// Runs the plugins that want the response, or reports that the archive lacks its body.
    fn run_plugins(&self, exchange: &Exchange, request: &Request, page: &Arc<Page>) -> PluginResults {
        let is_wanted = self.extractor.plugins().any_accepts(&page.url, page.status, Some(&page.media_type));
        // A body that was left out on purpose is a failure only if a plugin wants it.
        if let Some(failure) = &exchange.body_failure
            && (is_wanted || !exchange.is_truncated)
        {
            return PluginResults { failure: Some(failure.clone()), ..PluginResults::default() };
        }
        if !is_wanted {
            return PluginResults::default();
        }

        let key = ResultKey::for_request(self.fingerprinter, &page.url, request, Some(page.status));
        let check_scope = |url: &Url| self.history.map_or(Ok(()), |history| history.check_scope(url, page.depth));
        self.extractor.judge_and_extract(page, key, &check_scope)
    }

    /// Runs the plugins' `failed` on the failure of `request`, and adds what it gives to `results`.
    fn run_failed(
        &self,
        failure: &FailedRequest,
        request: &Request,
        error_page: Option<&Page>,
        results: &mut PluginResults,
    ) {
        let calls = self.extractor.chain().failed(failure, error_page);
        results.add(calls, ResultKey::for_failure(self.fingerprinter, &failure.url, request));
    }
}

/// Returns the page log's entry for an archived response, with no error set.
fn page_entry(exchange: &Exchange) -> PageEntry {
    let Exchange { request, download, .. } = exchange;
    PageEntry {
        url: download.requested_url.clone(),
        final_url: download.url.to_string(),
        // A status of 0 means that the archive has none.
        status: if download.status == 0 { None } else { Some(download.status) },
        depth: request.depth,
        source: if request.depth == 0 { Source::Seed } else { Source::Link },
        attempts: 1,
        parent: request.parent.clone(),
        redirects: request.redirects.clone(),
        content_type: response::media::declared(&download.headers),
        bytes: download.body.len() as u64,
        fetched_at: download.fetched_at,
        ..PageEntry::default()
    }
}

/// Reads the next batch of responses, or returns `None` at the end of the archive.
fn next_batch(archive: &mut Archive, revisits: &mut Revisits) -> Result<Option<Vec<Exchange>>> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < MAX_BATCH_RESPONSES && bytes < MAX_BATCH_BYTES {
        let Some(mut exchange) = archive.next_exchange()? else { break };
        revisits.resolve(&mut exchange)?;
        bytes += exchange.download.body.len();
        batch.push(exchange);
    }
    Ok(if batch.is_empty() { None } else { Some(batch) })
}
