//! The responses in a WARC file, each with what is known of its request.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ::http::header::{HeaderMap, REFERER};
use anyhow::{Context, Result};
use url::Url;

use super::records::{Record, Records};
use super::{Provenance, http};
use crate::model::{Cause, Failure, Request, RequestOptions, Source, Timestamp};
use crate::page::Download;
use crate::policy::domain::strip_login;
use crate::response::{BodyLimit, decompress_whole};

pub struct Exchange {
    pub request: Request,
    pub download: Download,
    /// Why the body is not here, if it is not.
    pub gap: Option<Failure>,
    /// Whether the body was left out on purpose.
    pub is_truncated: bool,
}

pub struct Archive {
    path: PathBuf,
    records: Records,
    max_body: BodyLimit,
    /// How many records have been read.
    count: u64,
    /// Those that have been read and not yet used.
    held: Option<Record>,
    has_ended: bool,
}

impl Archive {
    /// `length` is how much of the file is known to be whole. Fails if it does not start as a WARC file does.
    pub fn open(path: &Path, length: Option<u64>, max_body: usize) -> Result<Self> {
        Self::open_at(path, 0, length, max_body)
    }

    pub fn open_at(path: &Path, start: u64, length: Option<u64>, max_body: usize) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let mut file = File::open(path)?;
            if start > 0 {
                file.seek(SeekFrom::Start(start))?;
            }
            // Chunk sizes and headers make a block longer than its body, and a request may hold a plugin's whole output.
            let mut records = Records::new(file.take(length.unwrap_or(u64::MAX)), max_body as u64 + (64 << 20))?;
            let first = records.next()?.ok_or_else(|| io::Error::other("it is empty"))?;
            let max_body = BodyLimit(max_body, "http.max_body");
            Ok(Self { path: path.to_owned(), records, max_body, count: 1, held: Some(first), has_ended: false })
        };
        open().with_context(|| format!("cannot read {} as a WARC file", path.display()))
    }

    fn next_record(&mut self) -> Result<Option<Record>> {
        if self.held.is_some() || self.has_ended {
            return Ok(self.held.take());
        }
        self.count += 1;
        let (name, number) = (self.path.display(), self.count);
        let record = match self.records.next() {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                tracing::warn!("{name} ends in the middle of record {number}; those before it are used");
                None
            }
            record => record.with_context(|| format!("record {number} of {name} is damaged"))?,
        };
        self.has_ended = record.is_none();
        Ok(record)
    }

    pub fn next(&mut self) -> Result<Option<Exchange>> {
        let (mut metadata, mut request) = (None, None);
        while let Some(record) = self.next_record()? {
            match record.field("warc-type").unwrap_or_default() {
                "metadata" => metadata = Some(record),
                "request" => request = Some(record),
                "response" => {
                    let Some(url) = target(&record) else { continue };
                    let belongs = |other: &Record| target(other).as_ref() == Some(&url);
                    let (metadata, mut request) = (metadata.take().filter(belongs), request.take().filter(belongs));
                    // Some crawlers write the request second.
                    if request.is_none() {
                        self.held = self.next_record()?;
                        let is_its_request = |next: &mut Record| {
                            next.field("warc-type") == Some("request")
                                && next
                                    .field("warc-concurrent-to")
                                    .is_some_and(|id| record.field("warc-record-id") == Some(id))
                        };
                        request = self.held.take_if(is_its_request);
                    }
                    let mut provenance: Provenance =
                        metadata.and_then(|record| serde_json::from_slice(&record.block).ok()).unwrap_or_default();
                    let (responses, request) =
                        (provenance.responses.take(), rebuild_request(&url, provenance, request.as_ref()));
                    let mut exchange = self.exchange(url, request, &record);
                    exchange.download.responses = responses;
                    return Ok(Some(exchange));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn exchange(&self, url: Url, request: Request, record: &Record) -> Exchange {
        let is_truncated = record.field("warc-truncated").is_some();
        let (status, headers, body) = match http::response(&record.block) {
            None => (0, HeaderMap::new(), Err(Failure::new(Cause::Http, "the archived answer is not valid HTTP"))),
            Some(http::Message { start, headers, body }) => {
                let body = match () {
                    () if is_truncated => Err(Failure::new(Cause::Body, "the archive does not hold its body")),
                    () if record.is_oversize => Err(self.max_body.passed().failure),
                    () => decompress_whole(&headers, &body, self.max_body).map_err(|fault| fault.failure),
                };
                (start, headers, body)
            }
        };
        let (gap, body) = body.map_or_else(|failure| (Some(failure), Vec::new()), |body| (None, body));
        let mut download = Download::new(url, &request, status, headers, body);
        download.fetched_at =
            record.field("warc-date").and_then(|date| Timestamp::parse(date).ok()).unwrap_or_default();
        Exchange { request, download, gap, is_truncated }
    }
}

/// The record's URL, if it is a web address. WARC 1.0's grammar put it in angle brackets, and wget still does.
fn target(record: &Record) -> Option<Url> {
    let mut url = Url::parse(record.field("warc-target-uri")?.trim_start_matches('<').trim_end_matches('>')).ok()?;
    url.set_fragment(None);
    strip_login(&mut url);
    matches!(url.scheme(), "http" | "https").then_some(url)
}

fn rebuild_request(url: &Url, provenance: Provenance, sent: Option<&Record>) -> Request {
    let Provenance { depth, parent, context, redirects, .. } = provenance;
    let (mut options, mut referrer) = (RequestOptions { context, ..RequestOptions::default() }, None);
    if let Some(sent) = sent.and_then(|record| http::request(&record.block)) {
        referrer = sent.headers.get(REFERER).and_then(|value| value.to_str().ok()).map(str::to_owned);
        (options.method, options.body) = (Some(sent.start).filter(|method| method != "GET"), sent.body.into_owned());
    }
    let options = (options != RequestOptions::default()).then(|| Box::new(options));
    Request { depth, parent: parent.or(referrer), options, redirects, ..Request::new(url.as_str(), Source::Link) }
}
