//! Encodes WARC records. Each is a gzip member of its own, so that any sequence of them is a valid `.warc.gz` file.
//!
//! A request's headers are never written, since they may hold credentials.

use std::cell::RefCell;

use libdeflater::{CompressionLvl, Compressor};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::{Extent, Provenance, headers_to_keep};
use crate::model::{Request, Timestamp};
use crate::page::Download;
use crate::response::status_line;
use crate::text::hex;

/// The block of the `warcinfo` record.
const FILE_INFO: &str = concat!("software: engine/", env!("CARGO_PKG_VERSION"), "\r\nformat: WARC File Format 1.1\r\n");

thread_local! {
    /// libdeflate's fastest level compresses HTML as well as zlib's level 3 does, in half the time.
    static COMPRESSOR: RefCell<Compressor> =
        RefCell::new(Compressor::new(CompressionLvl::new(1).expect("the level is in range")));
}

/// Returns the `warcinfo` record that a file starts with.
pub fn encode_warcinfo(file_name: &str) -> Vec<u8> {
    let mut output = Vec::new();
    let record = NewRecord {
        kind: "warcinfo",
        id: &new_record_id(),
        fields: &format!("WARC-Date: {}\r\nWARC-Filename: {file_name}\r\n", Timestamp::now()),
        content_type: "application/warc-fields",
        block: &[FILE_INFO.as_bytes()],
    };
    record.append_to(&mut output);
    output
}

/// Returns the `metadata`, `request` and `response` records of one exchange.
pub fn encode_exchange(request: &Request, download: &Download, extent: Extent) -> Vec<u8> {
    let response_id = new_record_id();
    let target = &download.url[..Position::AfterQuery];
    let common_fields = format!("WARC-Date: {}\r\nWARC-Target-URI: {target}\r\n", download.fetched_at);
    let related_fields = format!("{common_fields}WARC-Concurrent-To: {response_id}\r\n");

    let mut output = Vec::new();
    append_metadata(request, download, &related_fields, &mut output);
    append_request(request, &download.url, &related_fields, &mut output);
    append_response(download, extent, &response_id, &common_fields, &mut output);
    output
}

fn append_metadata(request: &Request, download: &Download, fields: &str, output: &mut Vec<u8>) {
    let provenance = Provenance {
        depth: request.depth,
        parent: request.parent.clone(),
        context: download.context.clone(),
        redirects: request.redirects.clone(),
        responses: download.responses.clone(),
        fragment: download.url.fragment().map(str::to_owned),
        input: request.input.as_ref().map(|row| (row.id, row.json.clone())),
    };
    let json = serde_json::to_vec(&provenance).expect("it holds only text and numbers");

    let record =
        NewRecord { kind: "metadata", id: &new_record_id(), fields, content_type: "application/json", block: &[&json] };
    record.append_to(output);
}

fn append_request(request: &Request, url: &Url, fields: &str, output: &mut Vec<u8>) {
    let (method, body) = request.method_and_body();
    let target = &url[Position::BeforePath..Position::AfterQuery];
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let content_length = if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    let head = format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n{content_length}\r\n");

    let record = NewRecord {
        kind: "request",
        id: &new_record_id(),
        fields,
        content_type: "application/http;msgtype=request",
        block: &[head.as_bytes(), body],
    };
    record.append_to(output);
}

fn append_response(download: &Download, extent: Extent, id: &str, common_fields: &str, output: &mut Vec<u8>) {
    let mut head = format!("HTTP/1.1 {}\r\n", status_line(download.status)).into_bytes();
    for (name, value) in headers_to_keep(&download.headers) {
        head.extend_from_slice(name.as_bytes());
        head.extend_from_slice(b": ");
        head.extend_from_slice(&value);
        head.extend_from_slice(b"\r\n");
    }
    head.extend_from_slice(format!("content-length: {}\r\n\r\n", download.body.len()).as_bytes());

    let fields = match extent {
        Extent::Whole => {
            let digest = hex(&Sha256::digest(&download.body));
            format!("{common_fields}WARC-Payload-Digest: sha256:{digest}\r\n")
        }
        Extent::Truncated => format!("{common_fields}WARC-Truncated: unspecified\r\n"),
    };
    let record = NewRecord {
        kind: "response",
        id,
        fields: &fields,
        content_type: "application/http;msgtype=response",
        block: &[&head, &download.body],
    };
    record.append_to(output);
}

/// A record that is about to be encoded.
struct NewRecord<'a> {
    /// The value of `WARC-Type`.
    kind: &'a str,
    id: &'a str,
    /// Further header lines, each of which ends in CRLF.
    fields: &'a str,
    content_type: &'a str,
    /// The block, in parts, so that a body is copied only once.
    block: &'a [&'a [u8]],
}

impl NewRecord<'_> {
    /// Appends the record to `output`, as one gzip member.
    fn append_to(&self, output: &mut Vec<u8>) {
        let record = self.to_bytes();
        COMPRESSOR.with_borrow_mut(|compressor| {
            let mut member = vec![0; compressor.gzip_compress_bound(record.len())];
            let length =
                compressor.gzip_compress(&record, &mut member).expect("the buffer has room for the worst case");
            output.extend_from_slice(&member[..length]);
        });
    }

    fn to_bytes(&self) -> Vec<u8> {
        let Self { kind, id, fields, content_type, block } = *self;
        let length: usize = block.iter().map(|part| part.len()).sum();
        let header = format!(
            "WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {id}\r\n{fields}Content-Type: {content_type}\r\n\
             Content-Length: {length}\r\n\r\n"
        );

        let mut parts = vec![header.as_bytes()];
        parts.extend(block);
        parts.push(b"\r\n\r\n");
        parts.concat()
    }
}

/// Returns a random UUID (version 4) as a URN.
fn new_record_id() -> String {
    const VERSION_AND_VARIANT_MASK: u128 = 0xf000_c000 << 48;
    const VERSION_AND_VARIANT: u128 = 0x4000_8000 << 48;

    let uuid = (fastrand::u128(..) & !VERSION_AND_VARIANT_MASK) | VERSION_AND_VARIANT;
    let digits = format!("{uuid:032x}");
    format!("<urn:uuid:{}-{}-{}-{}-{}>", &digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..])
}
