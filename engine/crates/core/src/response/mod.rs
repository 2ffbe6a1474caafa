//! What a response's status, headers and body mean, whether it came from the network, an archive or a file.

mod body;
pub mod decompress;
mod error;
pub mod media;

pub use body::{BodyLimit, decompress_whole, decompression_error, decompressor_for};
pub use error::FetchError;
use http::header::{HeaderMap, LOCATION};
use percent_encoding::{CONTROLS, percent_encode};
use url::Url;

use crate::model::{Cause, Failure};
use crate::policy::traps::{InvalidUrl, requestable};

/// The most header lines that a response may have.
pub const MAX_HEADERS: usize = 1000;

/// `404 Not Found`
pub fn status_line(status: u16) -> String {
    let reason = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    reason.map_or(status.to_string(), |reason| format!("{status} {reason}"))
}

/// Where a response to `url` redirects, if it does.
pub fn redirect(url: &Url, status: u16, headers: &HeaderMap) -> Option<Result<Url, Failure>> {
    let location = headers.get(LOCATION).filter(|_| matches!(status, 301..=303 | 307 | 308))?;
    // Bytes beyond ASCII are sent back as they came, whatever their charset.
    let location = percent_encode(location.as_bytes().trim_ascii(), CONTROLS).to_string();
    Some(match url.join(&location).map(requestable) {
        Ok(Ok(target)) => Ok(target),
        Ok(Err(InvalidUrl::TooLong(_))) => Err(Failure::new(
            Cause::TooLarge,
            "it redirects to a URL longer than the limit of 8KB, or to an overlong name",
        )),
        _ => Err(Failure::new(
            Cause::Redirect,
            format_args!("it redirects to `{}`, which is not a web address", crate::text::clip(&location, 200)),
        )),
    })
}
