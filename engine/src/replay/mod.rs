//! Today's plugins on archived responses. It makes no request and stores nothing: the caller takes each page's results.

mod contexts;
mod preview;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, anyhow};
use contexts::{Contexts, with_context};
pub use preview::Preview;

use crate::pipeline::{Extractor, PluginResults};
use crate::store::Replayed;
use scrape_core::archive::{Archive, Exchange};
use scrape_core::model::{Cause, Failure, PageEntry, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::response;
use scrape_core::text::counted;
use scrape_sandbox::FollowUp;

/// Responses are read a wave at a time, on every core.
const WAVE_PAGES: usize = 512;
const WAVE_BYTES: usize = 16 << 20;

pub struct Replay<'a> {
    /// WARC files, each with how much of it is known to be whole.
    pub files: &'a [(PathBuf, Option<u64>)],
    pub max_body: usize,
    pub extractor: &'a Extractor,
    pub fingerprinter: &'a Fingerprinter,
}

/// One response under each of its contexts.
struct Read {
    contexts: Vec<Option<String>>,
    results: Vec<(Replayed, Vec<FollowUp>)>,
}

impl Replay<'_> {
    /// Gives `take` the pages in the archive's order, some at a time, until it says to stop. Returns whether it did not.
    pub fn run(&self, mut take: impl FnMut(Vec<Replayed>) -> Result<ControlFlow<()>>) -> Result<bool> {
        let mut contexts = Contexts::new(self.fingerprinter);
        for (path, length) in self.files {
            let mut archive = Archive::open(path, *length, self.max_body)?;
            while let wave @ [_, ..] = &next_wave(&mut archive)?[..] {
                if take(self.read_wave(wave, &mut contexts)?)?.is_break() {
                    return Ok(false);
                }
            }
        }
        if let Some((count, first)) = contexts.unanswered() {
            let requests = counted(count as u64, "request");
            tracing::info!("The archive has no response to {requests} that plugins made, such as for {first}");
        }
        Ok(true)
    }

    fn read_wave(&self, wave: &[Exchange], contexts: &mut Contexts) -> Result<Vec<Replayed>> {
        let mut pages = Vec::with_capacity(wave.len());
        for (exchange, mut read) in wave.iter().zip(self.read_in_parallel(wave, contexts)?) {
            // An earlier page of the same wave may since have asked for this one.
            let wanted = contexts.of(exchange);
            if read.contexts != wanted {
                read = self.read(exchange, wanted);
            }
            contexts.settle(exchange);
            for (page, follow_ups) in read.results {
                follow_ups.into_iter().for_each(|follow_up| contexts.note(&page.entry.url, follow_up));
                pages.push(page);
            }
        }
        Ok(pages)
    }

    fn read_in_parallel(&self, wave: &[Exchange], contexts: &Contexts) -> Result<Vec<Read>> {
        let next = AtomicUsize::new(0);
        let span = tracing::Span::current();
        let work = || -> Vec<(usize, Read)> {
            let _entered = span.enter();
            let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < wave.len());
            std::iter::from_fn(claim).map(|at| (at, self.read(&wave[at], contexts.of(&wave[at])))).collect()
        };
        let mut reads = std::thread::scope(|scope| -> Result<Vec<_>> {
            let threads = (0..self.extractor.plugins().sandbox.thread_count())
                .map(|_| scrape_sandbox::thread("replay").spawn_scoped(scope, work));
            let threads: Vec<_> = threads.collect::<Result<_, _>>().context("cannot start a thread")?;
            let parts =
                threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("reading a page ended in a panic")));
            Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        })?;
        reads.sort_by_key(|(at, _)| *at);
        Ok(reads.into_iter().map(|(_, read)| read).collect())
    }

    fn read(&self, exchange: &Exchange, contexts: Vec<Option<String>>) -> Read {
        let Download { url, status, headers, .. } = &exchange.download;
        let is_page = response::redirect(url, *status, headers).is_none() && url.path() != "/robots.txt";
        let results =
            contexts.iter().filter(|_| is_page).map(|context| self.read_page(exchange, context.clone())).collect();
        Read { contexts, results }
    }

    fn read_page(&self, exchange: &Exchange, context: Option<String>) -> (Replayed, Vec<FollowUp>) {
        let Exchange { request, download, gap, is_truncated } = exchange;
        let Download { url, status, media_type, .. } = download;
        let is_wanted = self.extractor.plugins().want(url, *status, Some(media_type));
        let fingerprint = self.fingerprinter.for_request(url, &with_context(request, context.clone()));
        let failed = |failure| PluginResults { failure: Some(failure), ..PluginResults::default() };
        let PluginResults { plugin_results, follow_ups, failure, .. } = match gap {
            Some(failure) if is_wanted || !is_truncated => failed(failure.clone()),
            _ if !is_wanted => PluginResults::default(),
            _ => {
                let page = Arc::new(Page::new(Download { context, ..download.clone() }));
                self.extractor.run(&page, fingerprint, self.fingerprinter)
            }
        };
        let mut entry = PageEntry {
            url: download.requested_url.clone(),
            final_url: url.to_string(),
            status: Some(*status).filter(|&status| status > 0),
            depth: request.depth,
            source: if request.depth == 0 { Source::Seed } else { Source::Link },
            attempts: 1,
            parent: request.parent.clone(),
            redirects: request.redirects.clone(),
            content_type: response::media::declared(&download.headers),
            bytes: download.body.len() as u64,
            fetched_at: download.fetched_at,
            ..PageEntry::default()
        };
        let is_error = entry.status.is_some_and(|status| !(200..300).contains(&status));
        if let Some(failure) = is_error.then(|| Failure::new(Cause::Http, response::status_line(*status))).or(failure) {
            entry.fail(failure);
        }
        (Replayed { host: host_of(url).to_owned(), entry, plugin_results }, follow_ups)
    }
}

fn next_wave(archive: &mut Archive) -> Result<Vec<Exchange>> {
    let (mut wave, mut bytes) = (Vec::new(), 0);
    while wave.len() < WAVE_PAGES
        && bytes < WAVE_BYTES
        && let Some(exchange) = archive.next()?
    {
        bytes += exchange.download.body.len();
        wave.push(exchange);
    }
    Ok(wave)
}
