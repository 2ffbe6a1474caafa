//! Parses the HTTP messages inside WARC records. Other crawlers store them exactly as they arrived, so the parsing is
//! lenient.

use std::borrow::Cow;

use http::header::{HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use httparse::{EMPTY_HEADER, Header, ParserConfig, Status};

use crate::response::MAX_HEADERS;

/// The maximum size of a response's status line and headers.
const MAX_HEAD_BYTES: usize = 1 << 20;
/// The version that httparse is shown in place of a response's own.
const KNOWN_VERSION: &[u8] = b"HTTP/1.1";

/// A parsed request or response.
pub struct Message<'a, Start> {
    /// The method of a request, or the status of a response.
    pub start: Start,
    /// The headers that are valid.
    pub headers: HeaderMap,
    /// The body, with its chunks joined. It is still compressed.
    pub body: Cow<'a, [u8]>,
}

/// Parses the block of a `request` record, or returns `None` if it is not HTTP.
pub fn parse_request(block: &[u8]) -> Option<Message<'_, String>> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let Ok(Status::Complete(head_length)) = head.parse(block) else { return None };

    Some(Message::new(head.method?.to_owned(), head.headers, &block[head_length..]))
}

/// Parses the block of a `response` record, or returns `None` if it is not HTTP.
pub fn parse_response(block: &[u8]) -> Option<Message<'_, u16>> {
    let (version, after_version) = block.split_at(memchr::memchr(b' ', block)?);
    if !version.starts_with(b"HTTP/") {
        return None;
    }
    // Some tools write the version that was used, such as HTTP/2, which httparse rejects.
    let head_bytes = [KNOWN_VERSION, &after_version[..after_version.len().min(MAX_HEAD_BYTES)]].concat();

    // The engine adds a `content-length` to the headers that it archives.
    let mut headers = [EMPTY_HEADER; MAX_HEADERS + 1];
    let mut head = httparse::Response::new(&mut headers);
    let parsed = ParserConfig::default()
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response(&mut head, &head_bytes);
    let Ok(Status::Complete(head_length)) = parsed else { return None };

    let body = &after_version[head_length - KNOWN_VERSION.len()..];
    Some(Message::new(head.code?, head.headers, body))
}

impl<'a, Start> Message<'a, Start> {
    fn new(start: Start, raw_headers: &[Header], raw_body: &'a [u8]) -> Self {
        let headers: HeaderMap = raw_headers.iter().filter_map(convert_header).collect();

        // Some tools join the chunks but keep the header, so a body that is not valid chunks is used as it is.
        let mut body = Cow::Borrowed(raw_body);
        if headers.contains_key(TRANSFER_ENCODING)
            && let Some(joined) = join_chunks(raw_body)
        {
            body = Cow::Owned(joined);
        }
        Self { start, headers, body }
    }
}

/// Converts a header, whose value may be folded over several lines. Returns `None` if it is not valid.
fn convert_header(header: &Header) -> Option<(HeaderName, HeaderValue)> {
    let name = HeaderName::try_from(header.name).ok()?;
    let unfolded: Vec<u8> = header.value.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
    let value = HeaderValue::try_from(unfolded).ok()?;
    Some((name, value))
}

/// Decodes the chunked transfer coding, or returns `None` if the input is not in it.
fn join_chunks(mut input: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::with_capacity(input.len());
    loop {
        let Ok(Status::Complete((line_length, chunk_length))) = httparse::parse_chunk_size(input) else { return None };
        if chunk_length == 0 {
            return Some(body);
        }

        let chunk_length = usize::try_from(chunk_length).ok()?;
        let (chunk, after_chunk) = input[line_length..].split_at_checked(chunk_length)?;
        body.extend_from_slice(chunk);
        input = after_chunk.strip_prefix(b"\r\n")?;
    }
}
