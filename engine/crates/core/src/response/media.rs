//! Finds a response's media type, from its headers or else from its first bytes. Media types are always in lower case
//! and without parameters.

use std::borrow::Cow;

use encoding_rs::Encoding;
use http::header::{CONTENT_TYPE, HeaderMap};

use crate::charset;

/// The number of bytes at the start of a body that [`sniff`] looks at.
pub const SNIFF_BYTES: usize = 512;
/// A longer declared type is ignored.
const MAX_TYPE_BYTES: usize = 199;

/// Returns the type in the last `Content-Type` header that names a real one.
pub fn declared(headers: &HeaderMap) -> Option<String> {
    content_types(headers).rev().find_map(|value| parse_media_type(&value))
}

/// Returns the encoding in the last `Content-Type` header that names one.
pub fn declared_charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    content_types(headers).rev().find_map(|value| charset::in_content_type(&value))
}

fn content_types(headers: &HeaderMap) -> impl DoubleEndedIterator<Item = Cow<'_, str>> {
    headers.get_all(CONTENT_TYPE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()))
}

/// Returns the type in a `Content-Type` value, unless it is malformed or a placeholder such as `*/*`.
fn parse_media_type(value: &str) -> Option<String> {
    let unquoted = value.trim_start_matches([' ', '"']);
    let media_type = unquoted.split([';', ',', ' ', '"']).next()?.to_ascii_lowercase();
    let (kind, subtype) = media_type.split_once('/')?;

    let is_malformed = kind.is_empty() || subtype.is_empty() || media_type.len() > MAX_TYPE_BYTES;
    let is_placeholder = media_type == "*/*" || media_type.ends_with("/unknown");
    if is_malformed || is_placeholder { None } else { Some(media_type) }
}

/// Guesses a body's type from its first bytes.
pub fn sniff(body: &[u8]) -> &'static str {
    let head = charset::decode_unlabelled(&body[..body.len().min(SNIFF_BYTES)]);
    let head = head.trim_start().to_ascii_lowercase();
    // These are the control characters that do not occur in text.
    let is_binary = head.bytes().any(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f));
    let has_html_tag = ["<html", "<!doctype html", "<title", "<body", "<head"].iter().any(|tag| head.contains(tag));

    if head.starts_with("%pdf-") {
        "application/pdf"
    } else if is_binary {
        "application/octet-stream"
    } else if head.starts_with(['{', '[']) {
        "application/json"
    } else if has_html_tag {
        "text/html"
    } else if head.starts_with("<?xml") {
        "text/xml"
    } else if head.starts_with('<') {
        "text/html"
    } else {
        "text/plain"
    }
}

/// Returns whether the type is HTML or XHTML.
pub fn is_html(media_type: &str) -> bool {
    matches!(media_type, "text/html" | "application/xhtml+xml")
}

/// Returns whether the type is HTML, XML, JSON or text. Plugins get only these, unless they ask for more.
pub fn is_readable(media_type: &str) -> bool {
    const DATA_SUFFIXES: [&str; 6] = ["/xml", "+xml", "/json", "+json", "/x-ndjson", "/jsonl"];

    let is_data = DATA_SUFFIXES.iter().any(|suffix| media_type.ends_with(suffix));
    media_type.starts_with("text/") || (is_data && !media_type.starts_with("image/"))
}

/// Returns whether the type matches `pattern`, which is a type or has a wildcard, as in `image/*` or `*/*`.
pub fn matches(pattern: &str, media_type: &str) -> bool {
    if pattern == "*/*" {
        return true;
    }
    match pattern.strip_suffix('*') {
        Some(prefix) => media_type.starts_with(prefix),
        None => pattern == media_type,
    }
}
