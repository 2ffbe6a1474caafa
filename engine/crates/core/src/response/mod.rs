//! Interprets a response's status, headers and body, in the same way whether it came from the network, an archive or
//! a file.

mod body;
pub mod decompress;
mod error;
pub mod media;

use http::StatusCode;
use http::header::{HeaderMap, LOCATION};
use percent_encoding::{CONTROLS, percent_encode};
use url::Url;

pub use body::{BodyLimit, decompress_whole, decompression_error, decompressor_for};
pub use error::FetchError;

use crate::model::{Cause, Failure};
use crate::policy::traps::{InvalidUrl, requestable};
use crate::text::clip;

/// The maximum number of header lines in a response.
pub const MAX_HEADERS: usize = 1000;
/// The maximum length of a `Location` that is quoted in a message.
const MAX_SHOWN_LOCATION_CHARS: usize = 200;

/// Returns a status with its reason phrase, if it has a standard one, such as `404 Not Found`.
pub fn status_line(status: u16) -> String {
    if let Ok(code) = StatusCode::from_u16(status)
        && let Some(reason) = code.canonical_reason()
    {
        return format!("{status} {reason}");
    }
    status.to_string()
}

/// Returns the target of a redirect from `url`, or why it cannot be followed. Any other response gives `None`.
pub fn redirect(url: &Url, status: u16, headers: &HeaderMap) -> Option<Result<Url, Failure>> {
    if !matches!(status, 301..=303 | 307 | 308) {
        return None;
    }
    let location = headers.get(LOCATION)?;
    Some(resolve_location(url, location.as_bytes()))
}

fn resolve_location(url: &Url, location: &[u8]) -> Result<Url, Failure> {
    // Bytes beyond ASCII are sent back as they came, whatever their charset.
    let location = percent_encode(location.trim_ascii(), CONTROLS).to_string();

    match url.join(&location).map(requestable) {
        Ok(Ok(target)) => Ok(target),
        Ok(Err(InvalidUrl::TooLong(_))) => {
            let detail = "it redirects to a URL longer than the limit of 8KB, or to an overlong name";
            Err(Failure::new(Cause::TooLarge, detail))
        }
        _ => {
            let shown = clip(&location, MAX_SHOWN_LOCATION_CHARS);
            Err(Failure::new(Cause::Redirect, format_args!("it redirects to `{shown}`, which is not a web address")))
        }
    }
}
