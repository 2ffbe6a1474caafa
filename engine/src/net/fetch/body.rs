//! A response's body, decompressed as it arrives, and never held past its limit.

use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, HeaderMap};

use super::errors::body_error;
use scrape_core::config::Config;
use scrape_core::response::decompress::Decompressor;
use scrape_core::response::{BodyLimit, FetchError, decompression_error, decompressor_for};

/// An unwanted body is read only if that is cheaper than a new connection.
const WORTH_DRAINING: u64 = 64 << 10;
const DRAIN_TIME: Duration = Duration::from_millis(200);

pub struct Body {
    response: reqwest::Response,
    decompressor: Decompressor,
    /// What `Content-Length` says.
    pub declared_length: Option<u64>,
    received: u64,
    decoded: usize,
}

impl Body {
    pub(super) fn new(response: reqwest::Response, headers: &HeaderMap) -> Self {
        let declared_length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        Self { response, decompressor: decompressor_for(headers), declared_length, received: 0, decoded: 0 }
    }

    /// Keeps a gzip file as it is, unless a header says that it is the transfer that is compressed.
    pub fn keep_gzip_files(&mut self) {
        self.decompressor.trust_labels();
    }

    /// Adds the next piece to `into`, and returns false after the last. Past the limit, `into` has what fitted.
    pub async fn read(&mut self, into: &mut Vec<u8>, limit: BodyLimit) -> Result<bool, FetchError> {
        let chunk = self.response.chunk().await.map_err(|error| body_error(&error))?;
        let (before, room) = (into.len(), limit.0.saturating_sub(self.decoded));
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        let result = self.decompressor.push(chunk.as_deref(), into, room);
        self.decoded += into.len() - before;
        result.map_err(|error| decompression_error(error, limit))?;
        // An endless stream may decode to nothing.
        if self.received / 2 <= limit.0 as u64 + WORTH_DRAINING { Ok(chunk.is_some()) } else { Err(limit.passed()) }
    }

    pub async fn read_to_end(&mut self, into: &mut Vec<u8>, limit: BodyLimit) -> Result<(), FetchError> {
        while self.read(into, limit).await? {}
        Ok(())
    }

    /// All of it, within `http.max_body`.
    pub async fn whole(&mut self, config: &Config) -> Result<Vec<u8>, FetchError> {
        let mut body = Vec::new();
        self.read_to_end(&mut body, BodyLimit(config.http.max_body, "http.max_body")).await.map(|()| body)
    }

    /// Gives up on the body, and returns its length as far as that is known.
    pub async fn discard(mut self) -> u64 {
        if self.declared_length.is_none_or(|length| length <= WORTH_DRAINING) {
            let drain = async {
                while self.received <= WORTH_DRAINING
                    && let Ok(Some(chunk)) = self.response.chunk().await
                {
                    self.received += chunk.len() as u64;
                }
            };
            // Running out of time only closes the connection.
            _ = tokio::time::timeout(DRAIN_TIME, drain).await;
        }
        self.declared_length.unwrap_or(self.received)
    }
}
