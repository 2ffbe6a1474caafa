//! The HTTP messages inside WARC records, which other crawlers keep exactly as they came.

use std::borrow::Cow;

use http::header::{HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use httparse::{EMPTY_HEADER, Header, ParserConfig, Status};

use crate::response::MAX_HEADERS;

pub struct Message<'a, Start> {
    /// The method or the status.
    pub start: Start,
    pub headers: HeaderMap,
    /// With its chunks joined, and still compressed.
    pub body: Cow<'a, [u8]>,
}

pub fn request(block: &[u8]) -> Option<Message<'_, String>> {
    let mut room = [EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut room);
    let Status::Complete(length) = head.parse(block).ok()? else { return None };
    Some(message(head.method?.to_owned(), head.headers, &block[length..]))
}

pub fn response(block: &[u8]) -> Option<Message<'_, u16>> {
    // Some tools write the version that was spoken, which httparse does not know.
    let (version, rest) = block.split_at(memchr::memchr(b' ', block)?);
    let head_bytes = [b"HTTP/1.1", &rest[..rest.len().min(1 << 20)]].concat();
    let mut room = [EMPTY_HEADER; MAX_HEADERS + 1];
    let mut head = httparse::Response::new(&mut room);
    let parsed = ParserConfig::default()
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response(&mut head, &head_bytes);
    let Status::Complete(length) = parsed.ok().filter(|_| version.starts_with(b"HTTP/"))? else { return None };
    Some(message(head.code?, head.headers, &rest[length - b"HTTP/1.1".len()..]))
}

fn message<'a, Start>(start: Start, lines: &[Header], body: &'a [u8]) -> Message<'a, Start> {
    let header = |line: &Header| {
        let unfolded: Vec<u8> = line.value.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
        Some((HeaderName::try_from(line.name).ok()?, HeaderValue::try_from(unfolded).ok()?))
    };
    let headers: HeaderMap = lines.iter().filter_map(header).collect();
    // Some tools join the chunks and leave the header.
    let joined = headers.contains_key(TRANSFER_ENCODING).then(|| join_chunks(body)).flatten();
    Message { start, headers, body: joined.map_or(body.into(), Cow::Owned) }
}

fn join_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::with_capacity(rest.len());
    loop {
        let Status::Complete((line, length)) = httparse::parse_chunk_size(rest).ok()? else { return None };
        if length == 0 {
            return Some(body);
        }
        let (chunk, after) = rest[line..].split_at_checked(length.try_into().ok()?)?;
        body.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
}
