//! WARC records, each a gzip member of its own, so that any run of them is a valid `.warc.gz` file.
//!
//! A request's headers are never written, since they may hold credentials.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use url::Position;

use super::{Extent, Provenance, headers_to_keep};
use crate::model::{Request, Timestamp};
use crate::page::Download;
use crate::response::status_line;
use crate::text::hex;

const LEVEL: Compression = Compression::new(3);

/// The record that a file starts with.
pub fn opening(file_name: &str) -> Vec<u8> {
    let about = concat!("software: engine/", env!("CARGO_PKG_VERSION"), "\r\nformat: WARC File Format 1.1\r\n");
    let fields = format!("WARC-Date: {}\r\nWARC-Filename: {file_name}\r\n", Timestamp::now());
    record("warcinfo", &new_id(), &fields, "application/warc-fields", &[about.as_bytes()], Vec::new())
}

/// The `metadata`, `request` and `response` records of one exchange.
pub fn exchange(request: &Request, download: &Download, extent: Extent) -> Vec<u8> {
    let (url, response_id) = (&download.url, new_id());
    let common = format!("WARC-Date: {}\r\nWARC-Target-URI: {url}\r\n", download.fetched_at);
    let related = format!("{common}WARC-Concurrent-To: {response_id}\r\n");

    let Request { depth, parent, redirects, .. } = request.clone();
    let provenance = Provenance {
        depth,
        parent,
        context: download.context.clone(),
        redirects,
        responses: download.responses.clone(),
    };
    let provenance = serde_json::to_vec(&provenance).expect("it holds only text and numbers");
    let records = record("metadata", &new_id(), &related, "application/json", &[&provenance], Vec::new());

    let (method, body) = request.method_and_body();
    let (target, host) =
        (&url[Position::BeforePath..Position::AfterQuery], &url[Position::BeforeHost..Position::AfterPort]);
    let length = if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    let head = format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n{length}\r\n");
    let records =
        record("request", &new_id(), &related, "application/http;msgtype=request", &[head.as_bytes(), body], records);

    let mut head = format!("HTTP/1.1 {}\r\n", status_line(download.status)).into_bytes();
    headers_to_keep(&download.headers)
        .for_each(|(name, value)| head.extend([name.as_bytes(), b": ", &value, b"\r\n"].concat()));
    head.extend(format!("content-length: {}\r\n\r\n", download.body.len()).bytes());
    let fields = match extent {
        Extent::Whole => format!("{common}WARC-Payload-Digest: sha256:{}\r\n", hex(&Sha256::digest(&download.body))),
        Extent::Truncated => format!("{common}WARC-Truncated: unspecified\r\n"),
    };
    record("response", &response_id, &fields, "application/http;msgtype=response", &[&head, &download.body], records)
}

/// Adds a record to `into`.
fn record(kind: &str, id: &str, fields: &str, content_type: &str, block: &[&[u8]], into: Vec<u8>) -> Vec<u8> {
    let length: usize = block.iter().map(|part| part.len()).sum();
    let head = format!(
        "WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {id}\r\n{fields}Content-Type: {content_type}\r\n\
         Content-Length: {length}\r\n\r\n"
    );
    let mut member = GzEncoder::new(into, LEVEL);
    let mut parts = [head.as_bytes()].into_iter().chain(block.iter().copied()).chain([&b"\r\n\r\n"[..]]);
    parts
        .try_for_each(|part| member.write_all(part))
        .and_then(|()| member.finish())
        .expect("writing to memory cannot fail")
}

/// A random UUID.
fn new_id() -> String {
    const VERSION_AND_VARIANT: (u128, u128) = (0xf000_c000 << 48, 0x4000_8000 << 48);
    let digits = format!("{:032x}", fastrand::u128(..) & !VERSION_AND_VARIANT.0 | VERSION_AND_VARIANT.1);
    format!("<urn:uuid:{}-{}-{}-{}-{}>", &digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..])
}
