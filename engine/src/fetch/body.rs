//! A response's body, decompressed as it arrives, and never held past its limit.

use std::time::Duration;

use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap};

use super::Fault;
use super::decompress::{Decompressor, Error};
use crate::console;
use crate::model::Cause;
use crate::policy::retry::Signal;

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

/// A size limit, and the name that the user knows it by.
#[derive(Clone, Copy)]
pub struct Limit(pub usize, pub &'static str);

impl Body {
    pub(super) fn new(response: reqwest::Response, headers: &HeaderMap) -> Self {
        let codings = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
        let declared_length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        Self {
            response,
            decompressor: Decompressor::new(codings.flat_map(|list| list.split(','))),
            declared_length,
            received: 0,
            decoded: 0,
        }
    }

    /// Keeps a gzip file as it is, unless a header says that it is the transfer that is compressed.
    pub fn keep_gzip_files(&mut self) {
        self.decompressor.trust_labels();
    }

    /// Adds the next piece to `into`, and returns false after the last. Past the limit, `into` has what fitted.
    pub async fn read(&mut self, into: &mut Vec<u8>, Limit(limit, name): Limit) -> Result<bool, Fault> {
        let chunk = self.response.chunk().await.map_err(|error| Fault::of_body(&error))?;
        let (before, room) = (into.len(), limit.saturating_sub(self.decoded));
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        let result = self.decompressor.push(chunk.as_deref(), into, room);
        self.decoded += into.len() - before;
        match result {
            // An endless stream may decode to nothing.
            Ok(()) if self.received / 2 <= limit as u64 + WORTH_DRAINING => Ok(chunk.is_some()),
            Ok(()) | Err(Error::TooLarge) => {
                Err(Fault::too_large(format_args!("the body is larger than {name} ({})", console::size(limit))))
            }
            Err(Error::Corrupt(coding)) => {
                Err(Fault::new(Cause::Body, Signal::Hopeless, format_args!("the body is not valid {coding} data")))
            }
            Err(Error::Unfinished(coding)) => Err(Fault::new(
                Cause::Body,
                Signal::Dropped { timed_out: false },
                format_args!("the body's {coding} data ends early"),
            )),
        }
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
