//! A response's body. It is decompressed as it arrives, and no more of it than its limit is ever held in memory.

use std::time::Duration;

use reqwest::Version;
use reqwest::header::{CONTENT_LENGTH, HeaderMap, TRANSFER_ENCODING};
use scrape_core::config::Config;
use scrape_core::response::decompress::Decompressor;
use scrape_core::response::{BodyLimit, FetchError, decompression_error, decompressor_for};

use super::errors::{body_error, lacks_close_notify};

/// An unwanted body up to this size is read to its end, because that is cheaper than opening a new connection.
const MAX_DRAIN_BYTES: u64 = 64 << 10;
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// The stream of a response's body.
pub struct Body {
    response: reqwest::Response,
    decompressor: Decompressor,
    /// The value of the `Content-Length` header.
    pub declared_length: Option<u64>,
    /// Whether nothing but the end of the connection marks the end of the body.
    ends_with_connection: bool,
    /// The bytes read so far, before decompression.
    received_bytes: u64,
    /// The bytes returned so far, after decompression.
    decoded_bytes: usize,
}

impl Body {
    pub(super) fn new(response: reqwest::Response, headers: &HeaderMap) -> Self {
        let declared_length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        let is_framed = headers.contains_key(CONTENT_LENGTH) || headers.contains_key(TRANSFER_ENCODING);
        let ends_with_connection = !is_framed && response.version() <= Version::HTTP_11;
        Self {
            response,
            decompressor: decompressor_for(headers),
            declared_length,
            ends_with_connection,
            received_bytes: 0,
            decoded_bytes: 0,
        }
    }

    /// Leaves a gzip file compressed, unless a header says that the compression belongs to the transfer.
    pub fn keep_gzip_files(&mut self) {
        self.decompressor.disable_sniffing();
    }

    /// Appends the next chunk to `buffer`, and returns whether there may be more. If the body exceeds `limit`, this
    /// fails and `buffer` holds the part that fitted.
    pub async fn read(&mut self, buffer: &mut Vec<u8>, limit: BodyLimit) -> Result<bool, FetchError> {
        let max_bytes = limit.max_bytes;
        let chunk = match self.response.chunk().await {
            Ok(chunk) => chunk,
            // Many servers end such a body without ending their TLS session, and browsers accept that.
            Err(error) if self.ends_with_connection && lacks_close_notify(&error) => None,
            Err(error) => return Err(body_error(&error)),
        };
        if let Some(chunk) = &chunk {
            self.received_bytes += chunk.len() as u64;
        }

        let length_before = buffer.len();
        let remaining = max_bytes.saturating_sub(self.decoded_bytes);
        let decoded = self.decompressor.push(chunk.as_deref(), buffer, remaining);
        self.decoded_bytes += buffer.len() - length_before;
        decoded.map_err(|error| decompression_error(error, limit))?;

        // An endless stream may decode to nothing, so the compressed size has a limit too.
        if self.received_bytes / 2 > max_bytes as u64 + MAX_DRAIN_BYTES {
            return Err(limit.exceeded_error());
        }
        Ok(chunk.is_some())
    }

    /// Appends the rest of the body to `buffer`.
    pub async fn read_to_end(&mut self, buffer: &mut Vec<u8>, limit: BodyLimit) -> Result<(), FetchError> {
        while self.read(buffer, limit).await? {}
        Ok(())
    }

    /// Returns the whole body, or fails if it is larger than `http.max_body`.
    pub async fn read_all(&mut self, config: &Config) -> Result<Vec<u8>, FetchError> {
        let mut body = Vec::new();
        self.read_to_end(&mut body, BodyLimit { max_bytes: config.http.max_body, name: "http.max_body" }).await?;
        Ok(body)
    }

    /// Throws the body away, and returns its length as far as that is known.
    pub async fn discard(mut self) -> u64 {
        if self.declared_length.is_none_or(|length| length <= MAX_DRAIN_BYTES) {
            // A timeout only means that the connection is closed instead of being reused.
            _ = tokio::time::timeout(DRAIN_TIMEOUT, self.drain()).await;
        }
        self.declared_length.unwrap_or(self.received_bytes)
    }

    /// Reads and drops chunks until the body ends, fails or proves too long.
    async fn drain(&mut self) {
        while self.received_bytes <= MAX_DRAIN_BYTES
            && let Ok(Some(chunk)) = self.response.chunk().await
        {
            self.received_bytes += chunk.len() as u64;
        }
    }
}
