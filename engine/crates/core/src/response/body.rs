//! The limit on a body's size, and decompressing a body within it.

use http::header::{CONTENT_ENCODING, HeaderMap};

use super::decompress::{Decompressor, Error};
use super::{FetchError, media};
use crate::model::Cause;
use crate::policy::retry::AttemptOutcome;
use crate::text;

/// A size limit, and the name that the user knows it by.
#[derive(Clone, Copy)]
pub struct BodyLimit(pub usize, pub &'static str);

impl BodyLimit {
    pub fn passed(self) -> FetchError {
        FetchError::too_large(format_args!("the body is larger than {} ({})", self.1, text::size(self.0)))
    }
}

pub fn decompressor_for(headers: &HeaderMap) -> Decompressor {
    let codings = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    Decompressor::new(codings.flat_map(|list| list.split(',')))
}

pub fn decompression_error(error: Error, limit: BodyLimit) -> FetchError {
    match error {
        Error::TooLarge => limit.passed(),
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

/// A body that was saved as it came, read as it would have been from the network.
pub fn decompress_whole(headers: &HeaderMap, saved: &[u8], limit: BodyLimit) -> Result<Vec<u8>, FetchError> {
    let (mut decompressor, mut body) = (decompressor_for(headers), Vec::new());
    if media::declared(headers).is_some_and(|media_type| !media::is_readable(&media_type)) {
        decompressor.trust_labels();
    }
    for chunk in [Some(saved), None] {
        let room = limit.0 - body.len();
        decompressor.push(chunk, &mut body, room).map_err(|error| decompression_error(error, limit))?;
    }
    Ok(body)
}
