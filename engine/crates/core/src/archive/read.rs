//! Reads the responses in a WARC file, each with what is known of its request. A file that ends in the middle of a
//! record still yields the records before that one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ::http::header::{HeaderMap, REFERER};
use anyhow::{Context, Result};
use url::Url;

use super::records::{Record, RecordReader};
use super::revisit::{keys_of_revisit, without_brackets};
use super::{Provenance, http};
use crate::model::{Cause, Failure, InputRow, Request, RequestOptions, Source, Timestamp};
use crate::page::Download;
use crate::policy::domain::strip_login;
use crate::response::{BodyLimit, decompress_whole, media};

/// How much longer than the body limit a record's block may be. Chunk sizes and headers make a block longer than its
/// body, and a request may hold a plugin's whole output.
const MAX_BLOCK_OVERHEAD_BYTES: u64 = 64 << 20;

/// An archived response and its request.
pub struct Exchange {
    /// The request, as far as it can be rebuilt from the archive.
    pub request: Request,
    /// The response. Its status is 0 if the record is not valid HTTP.
    pub download: Download,
    /// The reason why the body is missing, if it is.
    pub body_failure: Option<Failure>,
    /// Whether the crawler left out the body on purpose.
    pub is_truncated: bool,
    /// For a `revisit` record, the keys that may find the record that has its body. Any other has none.
    pub original_keys: Vec<String>,
}

impl Exchange {
    /// Completes a revisit with the body of `original`, which is a `response` record.
    ///
    /// The revisit keeps its own status and headers, unless it has none or they say only that nothing has changed.
    pub fn complete_from(&mut self, original: &Record, max_body: usize) {
        let ArchivedResponse { status, headers, body } = ArchivedResponse::parse(original, body_limit(max_body));
        let download = &mut self.download;
        if matches!(download.status, 0 | 304) {
            download.status = status;
            download.headers = headers;
        }
        self.is_truncated = false;
        self.body_failure = body.as_ref().err().cloned();
        download.body = body.unwrap_or_default();
        download.media_type = media::declared(&download.headers).unwrap_or_else(|| media::sniff(&download.body).into());
    }
}

fn body_limit(max_body: usize) -> BodyLimit {
    BodyLimit { max_bytes: max_body, name: "http.max_body" }
}

/// A WARC file that is open for reading.
pub struct Archive {
    path: PathBuf,
    records: RecordReader,
    max_body: BodyLimit,
    /// The number of the latest record that was read, counting from 1.
    record_number: u64,
    /// A record that has been read but not used yet.
    lookahead: Option<Record>,
    has_ended: bool,
}

impl Archive {
    /// Opens a file, and fails unless it starts with a WARC record. If `length` is given, only that many bytes are
    /// known to be complete, and no more are read.
    pub fn open(path: &Path, length: Option<u64>, max_body: usize) -> Result<Self> {
        Self::open_at(path, 0, length, max_body)
    }

    /// Opens a file as [`Self::open`] does, at the record that begins at byte `start`.
    pub fn open_at(path: &Path, start: u64, length: Option<u64>, max_body: usize) -> Result<Self> {
        Self::open_range(path, start, length, max_body)
            .with_context(|| format!("cannot read {} as a WARC file", path.display()))
    }

    fn open_range(path: &Path, start: u64, length: Option<u64>, max_body: usize) -> io::Result<Self> {
        let mut file = File::open(path)?;
        // A pipe cannot seek, even to its start.
        if start > 0 {
            file.seek(SeekFrom::Start(start))?;
        }

        let input = file.take(length.unwrap_or(u64::MAX));
        let mut records = RecordReader::new(input, max_body as u64 + MAX_BLOCK_OVERHEAD_BYTES)?;
        let Some(first) = records.next_record()? else {
            return Err(io::Error::other("it is empty"));
        };
        Ok(Self {
            path: path.to_owned(),
            records,
            max_body: body_limit(max_body),
            record_number: 1,
            lookahead: Some(first),
            has_ended: false,
        })
    }

    /// Returns the next response to an HTTP or HTTPS URL, or `None` at the end of the file.
    pub fn next_exchange(&mut self) -> Result<Option<Exchange>> {
        let mut metadata = None;
        let mut request = None;

        while let Some(record) = self.next_record()? {
            match record.field("warc-type").unwrap_or_default() {
                "metadata" => metadata = Some(record),
                "request" => request = Some(record),
                "response" | "revisit" => {
                    let Some(url) = target_url(&record) else { continue };
                    let has_same_url = |other: &Record| target_url(other).as_ref() == Some(&url);
                    let metadata = metadata.filter(has_same_url);
                    let request = match request.filter(has_same_url) {
                        Some(request) => Some(request),
                        None => self.request_after(&record)?,
                    };
                    return Ok(Some(self.build_exchange(url, metadata.as_ref(), request.as_ref(), &record)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Calls `visit` with each remaining record that can be read. [`Self::next_exchange`] reports any damage.
    pub fn for_each_record(mut self, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        while let Some(record) = self.lookahead.take().or_else(|| self.records.next_record().ok().flatten()) {
            visit(&record)?;
        }
        Ok(())
    }

    fn next_record(&mut self) -> Result<Option<Record>> {
        if self.lookahead.is_some() || self.has_ended {
            return Ok(self.lookahead.take());
        }

        self.record_number += 1;
        let name = self.path.display();
        let number = self.record_number;
        let record = match self.records.next_record() {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                tracing::warn!("{name} ends in the middle of record {number}; those before it are used");
                None
            }
            result => result.with_context(|| format!("record {number} of {name} is damaged"))?,
        };
        self.has_ended = record.is_none();
        Ok(record)
    }

    /// Takes the next record if it is the request for `response`. Some crawlers write the request second.
    fn request_after(&mut self, response: &Record) -> Result<Option<Record>> {
        self.lookahead = self.next_record()?;
        Ok(self.lookahead.take_if(|record| is_request_for(record, response)))
    }

    fn build_exchange(
        &self,
        mut url: Url,
        metadata: Option<&Record>,
        request: Option<&Record>,
        response: &Record,
    ) -> Exchange {
        // Other crawlers' metadata is in formats of their own, and is ignored.
        let mut provenance: Provenance = match metadata {
            Some(record) => serde_json::from_slice(&record.block).unwrap_or_default(),
            None => Provenance::default(),
        };
        let responses = provenance.responses.take();
        url.set_fragment(provenance.fragment.as_deref());
        let request = rebuild_request(&url, provenance, request);

        let ArchivedResponse { status, headers, body } = ArchivedResponse::parse(response, self.max_body);
        let is_revisit = response.field("warc-type") == Some("revisit");
        let original_keys = if is_revisit { keys_of_revisit(response) } else { Vec::new() };
        let (body, body_failure) = match body {
            _ if is_revisit => {
                let detail = "it is archived as a revisit of a response that none of the files has";
                (Vec::new(), Some(Failure::new(Cause::Body, detail)))
            }
            Ok(body) => (body, None),
            Err(failure) => (Vec::new(), Some(failure)),
        };

        let mut download = Download::new(url, &request, status, headers, body);
        let date = response.field("warc-date").unwrap_or_default();
        download.fetched_at = Timestamp::parse(date).unwrap_or_default();
        download.responses = responses;
        Exchange { request, download, body_failure, is_truncated: is_revisit || is_truncated(response), original_keys }
    }
}

/// The HTTP response in a `response` record.
struct ArchivedResponse {
    status: u16,
    headers: HeaderMap,
    /// The decompressed body, or the reason why there is none.
    body: Result<Vec<u8>, Failure>,
}

impl ArchivedResponse {
    fn parse(record: &Record, max_body: BodyLimit) -> Self {
        let Some(message) = http::parse_response(&record.block) else {
            let failure = Failure::new(Cause::Http, "the archived answer is not valid HTTP");
            return Self { status: 0, headers: HeaderMap::new(), body: Err(failure) };
        };

        let body = if is_truncated(record) {
            Err(Failure::new(Cause::Body, "the archive does not hold its body"))
        } else if record.is_oversize {
            Err(max_body.exceeded_error().failure)
        } else {
            decompress_whole(&message.headers, &message.body, max_body).map_err(|error| error.failure)
        };
        Self { status: message.start, headers: message.headers, body }
    }
}

fn is_truncated(record: &Record) -> bool {
    record.field("warc-truncated").is_some()
}

fn is_request_for(record: &Record, response: &Record) -> bool {
    let Some(response_id) = response.field("warc-record-id") else { return false };
    record.field("warc-type") == Some("request") && record.field("warc-concurrent-to") == Some(response_id)
}

/// Returns the record's URL without its fragment and login, if it is an HTTP or HTTPS URL.
fn target_url(record: &Record) -> Option<Url> {
    let mut url = Url::parse(without_brackets(record.field("warc-target-uri")?)).ok()?;
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }

    url.set_fragment(None);
    strip_login(&mut url);
    Some(url)
}

/// Rebuilds a request from the engine's metadata and from its `request` record, if there is one.
fn rebuild_request(url: &Url, provenance: Provenance, record: Option<&Record>) -> Request {
    let Provenance { depth, mut parent, context, redirects, input, .. } = provenance;
    let mut options = RequestOptions { context, ..RequestOptions::default() };

    if let Some(record) = record
        && let Some(sent) = http::parse_request(&record.block)
    {
        if parent.is_none()
            && let Some(referrer) = sent.headers.get(REFERER)
        {
            parent = referrer.to_str().ok().map(str::to_owned);
        }
        if sent.start != "GET" {
            options.method = Some(sent.start);
        }
        options.body = sent.body.into_owned();
    }

    let options = if options == RequestOptions::default() { None } else { Some(Box::new(options)) };
    // The row is put into records as it is, and an archive may come from anywhere.
    let input = input.filter(|(_, json)| is_input_row(json)).map(|(id, json)| Box::new(InputRow { id, json }));
    Request { depth, parent, options, redirects, input, ..Request::new(url.as_str(), Source::Link) }
}

/// Returns whether `json` is an object of texts, written as the engine writes one.
fn is_input_row(json: &str) -> bool {
    let Ok(serde_json::Value::Object(row)) = serde_json::from_str(json) else { return false };
    row.values().all(serde_json::Value::is_string) && serde_json::to_string(&row).is_ok_and(|text| text == json)
}
