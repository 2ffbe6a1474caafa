//! Reading a sitemap or a feed as it arrives.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use tokio::sync::mpsc;

use super::visit::{Content, TimeLimit, Visit};
use crate::net::fetch::Response;
use scrape_core::model::Cause;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{BodyLimit, FetchError, media};
use scrape_core::sitemap::{self};
use scrape_core::text;

/// The parser reads on a thread of its own, a few chunks behind the network.
pub async fn read(mut response: Response, most: usize, time: TimeLimit, visit: &mut Visit) -> Result<(), FetchError> {
    let (sender, chunks) = mpsc::channel(4);
    let encoding = media::declared_charset(&response.headers);
    let parser = tokio::task::spawn_blocking(move || {
        sitemap::read(ChunkReader { chunks, current: Bytes::new() }, encoding, most)
    });
    let ending = loop {
        let mut chunk = Vec::new();
        let result =
            time.bound(response.body.read(&mut chunk, BodyLimit(sitemap::MAX_BYTES, "the limit for a sitemap"))).await;
        visit.bytes += chunk.len() as u64;
        let parser_has_stopped = sender.send(Bytes::from(chunk)).await.is_err();
        if parser_has_stopped || !matches!(result, Ok(true)) {
            break result;
        }
    };
    drop(sender);
    let unreadable = |detail: String| FetchError::new(Cause::Body, AttemptOutcome::Permanent, detail);
    let mut listing =
        parser.await.map_err(io::Error::other).flatten().map_err(|error| unreadable(error.to_string()))?;
    // What was read before a fault is still worth crawling, but for the last entry, which may be half a URL.
    listing.entries.truncate(listing.entries.len().saturating_sub(ending.is_err().into()));
    visit.content = Content::Sitemap(listing.entries);
    ending?;
    if listing.is_truncated {
        return Err(FetchError::too_large(format_args!(
            "it lists more than the limit of {} URLs",
            text::grouped(most as u64)
        )));
    }
    listing.problem.map_or(Ok(()), |problem| Err(unreadable(problem)))
}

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
