//! Limits the size of a body, and decompresses a body within that limit.

use http::header::{CONTENT_ENCODING, HeaderMap};

use super::decompress::{Decompressor, Error};
use super::{FetchError, media};
use crate::model::Cause;
use crate::policy::retry::AttemptOutcome;
use crate::text;

/// A limit on the size of a decompressed body.
#[derive(Clone, Copy)]
pub struct BodyLimit {
    /// The maximum number of bytes.
    pub max_bytes: usize,
    /// The name by which the user knows the limit, such as `http.max_body`.
    pub name: &'static str,
}

impl BodyLimit {
    /// Returns the error for a body that exceeds this limit.
    pub fn exceeded_error(self) -> FetchError {
        let Self { max_bytes, name } = self;
        FetchError::too_large(format_args!("the body is larger than {name} ({})", text::size(max_bytes)))
    }
}

/// Returns a decompressor for the codings in a response's `Content-Encoding` headers.
pub fn decompressor_for(headers: &HeaderMap) -> Decompressor {
    let lists = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    Decompressor::new(lists.flat_map(|list| list.split(',')))
}

/// Converts a decompressor's error. Only a body that ends early is worth retrying.
pub fn decompression_error(error: Error, limit: BodyLimit) -> FetchError {
    match error {
        Error::TooLarge => limit.exceeded_error(),
        Error::Corrupt(coding) => {
            FetchError::new(Cause::Body, AttemptOutcome::Permanent, format_args!("the body is not valid {coding} data"))
        }
        Error::Unfinished(coding) => FetchError::new(
            Cause::Body,
            AttemptOutcome::Dropped { timed_out: false },
            format_args!("the body's {coding} data ends early"),
        ),
    }
}

/// Decompresses a body that was saved as it arrived, with the same result as if it came from the network.
pub fn decompress_whole(headers: &HeaderMap, saved: &[u8], limit: BodyLimit) -> Result<Vec<u8>, FetchError> {
    let mut decompressor = decompressor_for(headers);
    // A download such as a `.tar.gz` file is meant to stay compressed.
    if media::declared(headers).is_some_and(|media_type| !media::is_readable(&media_type)) {
        decompressor.disable_sniffing();
    }

    let max_bytes = limit.max_bytes;
    let mut body = Vec::new();
    // `None` marks the end of the body.
    for chunk in [Some(saved), None] {
        let remaining = max_bytes - body.len();
        decompressor.push(chunk, &mut body, remaining).map_err(|error| decompression_error(error, limit))?;
    }
    Ok(body)
}
