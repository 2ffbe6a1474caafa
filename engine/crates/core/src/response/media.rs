//! Media types: what a response says it is, and what it looks like when it does not say.

use crate::charset;
use encoding_rs::Encoding;
use http::header::{CONTENT_TYPE, HeaderMap};

pub const SNIFF_BYTES: usize = 512;

fn values(headers: &HeaderMap) -> impl DoubleEndedIterator<Item = std::borrow::Cow<'_, str>> {
    headers.get_all(CONTENT_TYPE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()))
}

/// The type in lower case and without parameters, unless the header is missing or means nothing.
pub fn declared(headers: &HeaderMap) -> Option<String> {
    values(headers).rev().find_map(|value| {
        let essence = value.trim_start_matches([' ', '"']).split([';', ',', ' ', '"']).next()?.to_ascii_lowercase();
        let is_type = essence.split_once('/').is_some_and(|(kind, subtype)| !kind.is_empty() && !subtype.is_empty());
        Some(essence)
            .filter(|essence| is_type && essence.len() < 200 && essence != "*/*" && !essence.ends_with("/unknown"))
    })
}

pub fn declared_charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    values(headers).rev().find_map(|value| charset::in_content_type(&value))
}

pub fn sniff(body: &[u8]) -> &'static str {
    let head = charset::decode_unlabelled(&body[..body.len().min(SNIFF_BYTES)]).trim_start().to_ascii_lowercase();
    let is_binary = head.bytes().any(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f));
    let has_html = ["<html", "<!doctype html", "<title", "<body", "<head"].iter().any(|tag| head.contains(tag));
    match head.as_bytes() {
        [b'%', b'p', b'd', b'f', b'-', ..] => "application/pdf",
        _ if is_binary => "application/octet-stream",
        [b'{' | b'[', ..] => "application/json",
        _ if has_html => "text/html",
        [b'<', b'?', b'x', b'm', b'l', ..] => "text/xml",
        [b'<', ..] => "text/html",
        _ => "text/plain",
    }
}

pub fn is_html(media_type: &str) -> bool {
    matches!(media_type, "text/html" | "application/xhtml+xml")
}

/// HTML, XML, JSON or text: what plugins see unless they ask for more.
pub fn is_readable(media_type: &str) -> bool {
    let is_data =
        ["/xml", "+xml", "/json", "+json", "/x-ndjson", "/jsonl"].iter().any(|ending| media_type.ends_with(ending));
    media_type.starts_with("text/") || (is_data && !media_type.starts_with("image/"))
}

/// `pattern` may be `image/*` or `*/*`.
pub fn matches(pattern: &str, media_type: &str) -> bool {
    pattern == "*/*" || pattern.strip_suffix('*').map_or(pattern == media_type, |start| media_type.starts_with(start))
}
