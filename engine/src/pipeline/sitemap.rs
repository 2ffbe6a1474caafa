//! Stage 5 for a sitemap or a feed, which is parsed as it arrives so that its body is never held whole.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use scrape_core::model::Cause;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{BodyLimit, FetchError, media};
use scrape_core::{sitemap, text};
use tokio::sync::mpsc;

use super::admit::max_links;
use super::fetch_result::{Content, FetchResult};
use super::request::PageRequest;
use super::time_limit::TimeLimit;
use crate::net::fetch::Response;

/// Ten times what the sitemap protocol allows.
const MAX_URLS: usize = 500_000;
/// How many chunks the parser's thread may be behind the network.
const MAX_WAITING_CHUNKS: usize = 4;

/// Reads the response's entries into `result`. The entries that were read before an error are kept.
pub async fn read(
    request: PageRequest<'_>,
    mut response: Response,
    time_limit: TimeLimit,
    result: &mut FetchResult,
) -> Result<(), FetchError> {
    let max_urls = max_links(request.url, request.queued).min(MAX_URLS);
    let encoding = media::declared_charset(&response.headers);
    let (sender, chunks) = mpsc::channel(MAX_WAITING_CHUNKS);
    let reader = ChunkReader { chunks, current: Bytes::new() };
    let url = request.url.clone();
    let parser = tokio::task::spawn_blocking(move || sitemap::read(reader, &url, encoding, max_urls));

    let transfer = send_body(&mut response, sender, time_limit, &mut result.bytes).await;
    let mut sitemap = parser.await.map_err(unreadable)?.map_err(unreadable)?;
    if transfer.is_err() {
        // The last entry may be half a URL.
        sitemap.entries.pop();
    }
    let is_truncated = sitemap.is_truncated;
    let problem = sitemap.problem.take();
    result.content = Content::Sitemap(Box::new(sitemap));

    transfer?;
    if is_truncated {
        let limit = text::grouped(max_urls as u64);
        return Err(FetchError::too_large(format_args!("it lists more than the limit of {limit} URLs")));
    }
    match problem {
        Some(problem) => Err(unreadable(problem)),
        None => Ok(()),
    }
}

/// Passes the body to the parser, until the body ends or the parser stops. It adds the body's length to `bytes`.
async fn send_body(
    response: &mut Response,
    parser: mpsc::Sender<Bytes>,
    time_limit: TimeLimit,
    bytes: &mut u64,
) -> Result<(), FetchError> {
    let size_limit = BodyLimit { max_bytes: sitemap::MAX_BYTES, name: "the limit for a sitemap" };
    loop {
        let mut chunk = Vec::new();
        let has_more = time_limit.run(response.body.read(&mut chunk, size_limit)).await;
        *bytes += chunk.len() as u64;
        // A read that fails may still have given some bytes.
        let parser_has_stopped = parser.send(Bytes::from(chunk)).await.is_err();
        if !has_more? || parser_has_stopped {
            return Ok(());
        }
    }
}

fn unreadable(reason: impl std::fmt::Display) -> FetchError {
    FetchError::new(Cause::Body, AttemptOutcome::Permanent, reason)
}

/// The body as the parser's thread reads it. A read blocks until the next chunk arrives.
struct ChunkReader {
    chunks: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(next) = self.chunks.blocking_recv() else { return Ok(0) };
            self.current = next;
        }
        (&mut self.current).reader().read(buffer)
    }
}
