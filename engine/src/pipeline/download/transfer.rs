//! One attempt at a download: what to ask the server for, and what to do with its answer.

use std::hash::Hasher;
use std::time::Duration;

use http::header::{CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_RANGE, ETAG, HeaderMap, HeaderName, LAST_MODIFIED};
use scrape_core::config::DownloadSpec;
use scrape_core::file_name::{self, FileHints};
use scrape_core::model::Cause;
use scrape_core::page::Download;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{BodyLimit, FetchError, media};
use scrape_core::text;
use siphasher::sip::SipHasher13;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::partial::Partial;
use super::{Downloader, SavedFile, destination};
use crate::net::fetch::{Body, Response};
use crate::pipeline::Context;
use crate::pipeline::fetch_result::{Content, FetchResult};
use crate::pipeline::request::PageRequest;
use crate::store::Table;

const ACCEPTED: u16 = 202;
const PARTIAL_CONTENT: u16 = 206;
const NOT_MODIFIED: u16 = 304;
const RANGE_NOT_SATISFIABLE: u16 = 416;
/// A file may take any time, but this much of it must arrive within each `http.timeout`.
const MIN_BYTES_PER_TIMEOUT: u64 = 16 << 10;
/// The most that one chunk of a compressed body may expand to, since that is held in memory.
const MAX_EXPANDED_CHUNK_BYTES: u64 = 64 << 20;

/// A download whose request is about to be sent.
pub struct Transfer<'a> {
    context: &'a Context,
    downloader: &'a Downloader,
    spec: &'a DownloadSpec,
    request: PageRequest<'a>,
    /// The URL that the file is named after.
    url: Url,
    /// What tells the request from a plain GET of that URL.
    distinction: String,
    /// The download's key in [`Table::Downloads`].
    key: u64,
    partial: Partial,
    /// The file that was last saved for this download.
    earlier: Option<SavedFile>,
    /// Whether that file is still there, so that it need only be confirmed.
    has_earlier: bool,
}

impl<'a> Transfer<'a> {
    /// Returns the transfer for a request, or `None` if its response is to be read as a page.
    pub async fn begin(context: &'a Context, request: PageRequest<'a>) -> Result<Option<Box<Self>>, FetchError> {
        let Some(downloader) = &context.downloader else { return Ok(None) };
        let Some(spec) = context.config.downloads.for_request(request.queued) else { return Ok(None) };
        let transfer = Box::pin(Self::open(context, downloader, spec, request)).await;
        transfer.map(|transfer| Some(Box::new(transfer))).map_err(cannot_save)
    }

    async fn open(
        context: &'a Context,
        downloader: &'a Downloader,
        spec: &'a DownloadSpec,
        request: PageRequest<'a>,
    ) -> anyhow::Result<Self> {
        let (url, identifying_request) = context.config.downloads.identify(request.url, request.queued);
        let distinction = match identifying_request.method_and_body() {
            ("GET", []) => String::new(),
            (method, body) => format!("{method} {}", text::hex(body)),
        };
        let mut hasher = SipHasher13::new();
        hasher.write(format!("{url} {distinction} {}", spec.to.shown_path("")).as_bytes());
        let key = hasher.finish();
        // A redirect may lead to another file next time, whose validator means nothing for this one's bytes.
        hasher.write(without_query(request.url.as_str()).as_bytes());
        let partial_key = hasher.finish();

        let earlier = block_in_place(|| downloader.runs.tables().get(Table::Downloads, &[key]))?.pop().flatten();
        let has_earlier = match &earlier {
            Some(file) => destination::still_has(&spec.to, &downloader.s3, file).await?,
            None => false,
        };
        let partial = Partial::open(&downloader.partial_folder, partial_key)?;
        let url = url.into_owned();
        Ok(Self { context, downloader, spec, request, url, distinction, key, partial, earlier, has_earlier })
    }

    /// Returns the headers that ask for the rest of a partial file, or else whether the saved file has changed.
    pub fn request_headers(&self) -> Vec<(String, String)> {
        // A range counts the bytes as they are sent, so they must be the file's own.
        let mut headers = vec![("accept-encoding", "identity".to_owned())];
        let is_get = self.request.queued.method_and_body().0 == "GET";
        if let Some(validator) = self.partial.validator.as_ref().filter(|_| is_get && self.partial.length > 0) {
            headers.push(("range", format!("bytes={}-", self.partial.length)));
            headers.push(("if-range", validator.clone()));
        } else if let Some(earlier) = self.earlier.as_ref().filter(|_| is_get && self.has_earlier) {
            // A validator holds only for the URL that gave it. A signed URL has a new query each time, but a query may
            // also name another file, and only an `ETag` tells two files apart.
            let url = self.request.url.as_str();
            let etag = earlier.etag.clone().filter(|_| without_query(&earlier.final_url) == without_query(url));
            let last_modified = earlier.last_modified.clone().filter(|_| earlier.final_url == url);
            headers.extend(etag.map(|etag| ("if-none-match", etag)));
            headers.extend(last_modified.map(|time| ("if-modified-since", time)));
        }
        headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Saves the file in a response that is no redirect, and puts what has come of that in `result`.
    pub async fn receive(mut self, mut response: Response, result: &mut FetchResult) -> Result<(), FetchError> {
        let has_asked_for_range = self.partial.length > 0 && self.partial.validator.is_some();
        match response.status {
            NOT_MODIFIED if self.has_earlier && !has_asked_for_range => {
                let earlier = self.earlier.take().expect("the earlier file has been found");
                result.media_type.clone_from(&earlier.media_type);
                set_saved(result, earlier, true);
                return Ok(());
            }
            PARTIAL_CONTENT if self.is_continued_by(&response.headers) => {
                block_in_place(|| self.partial.resume()).map_err(cannot_save)?;
            }
            PARTIAL_CONTENT | RANGE_NOT_SATISFIABLE if has_asked_for_range => {
                self.partial.restart(None).map_err(cannot_save)?;
                return Err(incomplete("the server did not send the rest of the file"));
            }
            ACCEPTED => {
                let outcome = AttemptOutcome::NotReady { status: ACCEPTED, retry_after: response.retry_after() };
                return Err(FetchError::new(Cause::Http, outcome, "202 Accepted: the file is not ready yet"));
            }
            _ if starts_file(&response) => {
                block_in_place(|| self.partial.restart(range_validator(&response.headers))).map_err(cannot_save)?;
            }
            _ => {
                result.failure = Some(response.status_failure());
                result.bytes = response.body.discard().await;
                return Ok(());
            }
        }

        let mut head = Vec::new();
        response.body.keep_gzip_files();
        let has_more = self.read_web_page(&mut response, &mut head).await?;
        if self.is_web_page(&response, &head) {
            // It is passed on as a page, so that a login that has expired is noticed.
            let Response { status, headers, .. } = response;
            let page = Download::new(self.request.url.clone(), self.request.queued, status, headers, head);
            result.content = Content::Page(Box::new(page));
            return Err(FetchError::new(Cause::Body, AttemptOutcome::Permanent, "it is a web page, and not a file"));
        }

        let resumed_at = self.partial.length;
        let copied = self.copy_body(&mut response.body, head, has_more).await;
        result.bytes = self.partial.length;
        result.has_made_progress = resumed_at > 0 && self.partial.length >= resumed_at + MIN_BYTES_PER_TIMEOUT;
        if copied.as_ref().is_err_and(|error| error.outcome == AttemptOutcome::Permanent) {
            self.partial.validator = None;
        }
        copied?;
        let total_length = content_range(&response.headers).and_then(|(_, total)| total);
        if response.status == PARTIAL_CONTENT && total_length.is_some_and(|total| total != self.partial.length) {
            return Err(incomplete("the server sent only a part of the file"));
        }

        let file = self.store(&response.headers).await.map_err(cannot_save)?;
        set_saved(result, file, false);
        Ok(())
    }

    /// Returns whether a partial response begins where the partial file ends, and is of the same version.
    fn is_continued_by(&self, headers: &HeaderMap) -> bool {
        let starts_at_end = content_range(headers).is_some_and(|(start, _)| start == self.partial.length);
        // Some servers ignore `If-Range`.
        let is_same_version = range_validator(headers).is_none_or(|it| self.partial.validator == Some(it));
        starts_at_end && is_same_version && !is_compressed(headers)
    }

    /// Returns whether the URL names a file of another kind than the HTML that the response says it holds.
    fn may_be_web_page(&self, response: &Response) -> bool {
        let names_other_file = file_name::extension(&self.url).is_some_and(|extension| !extension.contains("htm"));
        let is_html = media::declared(&response.headers).is_some_and(|media_type| media::is_html(&media_type));
        names_other_file && is_html && response.status != PARTIAL_CONTENT
    }

    /// Returns whether a site has answered with a page, such as a notice or a login form, in place of the file. Some
    /// servers call every file HTML, so the bytes must agree.
    fn is_web_page(&self, response: &Response, head: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&head[..head.len().min(media::SNIFF_BYTES)]).to_ascii_lowercase();
        let says_html = start.contains("<html") || start.contains("<!doctype html");
        let is_markup_file = start.contains("<svg") || start.trim_start().starts_with("<?xml");
        let starts_with_tag = start.trim_start_matches('\u{feff}').trim_start().starts_with('<');
        let looks_like_html =
            if says_html { starts_with_tag } else { media::sniff(head) == "text/html" && !is_markup_file };
        self.may_be_web_page(response) && looks_like_html
    }

    /// Reads into `head` as much of a body as is needed to tell whether it is a web page, or all of one that is.
    /// It returns whether the body has more.
    async fn read_web_page(&self, response: &mut Response, head: &mut Vec<u8>) -> Result<bool, FetchError> {
        let limit = BodyLimit { max_bytes: self.context.config.http.max_body, name: "http.max_body" };
        let deadline = Instant::now() + self.timeout();
        let mut has_more = true;
        while has_more
            && self.may_be_web_page(response)
            && (head.len() < media::SNIFF_BYTES || self.is_web_page(response, head))
        {
            let read = timeout_at(deadline, response.body.read(head, limit)).await;
            has_more = read.map_err(|_| FetchError::timeout(self.timeout()))??;
        }
        Ok(has_more)
    }

    fn timeout(&self) -> Duration {
        self.context.site(self.request.url).timeout
    }

    /// Writes `chunk` to the partial file, and then the rest of the body if it `has_more`.
    async fn copy_body(&mut self, body: &mut Body, mut chunk: Vec<u8>, mut has_more: bool) -> Result<(), FetchError> {
        let start_length = self.partial.length;
        self.check_size(start_length.saturating_add(body.declared_length.unwrap_or(0)))?;

        let mut deadline = Instant::now() + self.timeout();
        let mut length_for_more_time = start_length + MIN_BYTES_PER_TIMEOUT;
        loop {
            self.check_size(self.partial.length + chunk.len() as u64)?;
            block_in_place(|| self.partial.append(&chunk)).map_err(cannot_save)?;
            if !has_more {
                return Ok(());
            }
            if self.partial.length >= length_for_more_time {
                deadline = Instant::now() + self.timeout();
                length_for_more_time = self.partial.length + MIN_BYTES_PER_TIMEOUT;
            }

            chunk.clear();
            let max_bytes = usize::try_from(self.partial.length - start_length + MAX_EXPANDED_CHUNK_BYTES);
            let limit = BodyLimit { max_bytes: max_bytes.unwrap_or(usize::MAX), name: "what it may expand to at once" };
            has_more = timeout_at(deadline, body.read(&mut chunk, limit)).await.map_err(|_| self.stalled())??;
        }
    }

    fn check_size(&self, bytes: u64) -> Result<(), FetchError> {
        if bytes <= self.spec.max_bytes {
            return Ok(());
        }
        let limit = text::size(usize::try_from(self.spec.max_bytes).unwrap_or(usize::MAX));
        Err(FetchError::too_large(format_args!("it is larger than the `max_size` of its [[download]] ({limit})")))
    }

    fn stalled(&self) -> FetchError {
        let detail = format!("the file made no progress for {}", text::duration(self.timeout()));
        FetchError::new(Cause::Timeout, AttemptOutcome::Dropped { timed_out: true }, detail)
    }

    /// Gives the whole file its name, and remembers it for the next run.
    async fn store(&mut self, headers: &HeaderMap) -> anyhow::Result<SavedFile> {
        let media_type = media::declared(headers);
        let disposition = headers.get(CONTENT_DISPOSITION).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let suggested_name =
            disposition.and_then(|value| content_disposition::parse_content_disposition(&value).filename_full());
        let hints = FileHints {
            suggested_name: Some(&suggested_name.unwrap_or_else(|| file_name::last_segment(self.request.url))),
            extension: media_type.as_deref().and_then(mime2ext::mime2ext),
            distinction: &self.distinction,
        };
        let file = SavedFile {
            name: file_name::for_download(&self.url, &hints),
            bytes: self.partial.length,
            sha256: block_in_place(|| self.partial.complete())?,
            media_type,
            final_url: self.request.url.to_string(),
            etag: header(headers, ETAG).map(str::to_owned),
            last_modified: header(headers, LAST_MODIFIED).map(str::to_owned),
        };

        let Downloader { runs, s3, .. } = self.downloader;
        destination::store(&self.spec.to, s3, self.partial.path(), &file, self.earlier.as_ref()).await?;
        block_in_place(|| runs.tables().put(Table::Downloads, [(self.key, &file)]))?;
        Ok(file)
    }
}

/// Returns whether a response holds a file from its first byte. Other successes, such as 204, hold no file.
fn starts_file(response: &Response) -> bool {
    match response.status {
        200 | 201 | 203 => true,
        PARTIAL_CONTENT => content_range(&response.headers).is_some_and(|(start, _)| start == 0),
        _ => false,
    }
}

/// Makes `result` that of a whole file, however much of it this attempt has fetched.
fn set_saved(result: &mut FetchResult, file: SavedFile, is_unchanged: bool) {
    result.status = Some(200);
    result.bytes = file.bytes;
    result.content = Content::File { file: Box::new(file), is_unchanged };
}

fn cannot_save(error: impl Into<anyhow::Error>) -> FetchError {
    FetchError::new(Cause::Body, AttemptOutcome::Permanent, format_args!("it cannot be saved: {:#}", error.into()))
}

/// Returns an error after which the request is tried again.
fn incomplete(detail: &str) -> FetchError {
    FetchError::new(Cause::Body, AttemptOutcome::Dropped { timed_out: false }, detail)
}

fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(before_query, _)| before_query)
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn is_compressed(headers: &HeaderMap) -> bool {
    header(headers, CONTENT_ENCODING).is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity"))
}

/// Returns what `If-Range` can name this version of the file by. A weak `ETag` does not promise the same bytes.
fn range_validator(headers: &HeaderMap) -> Option<String> {
    let strong_etag = header(headers, ETAG).filter(|etag| !etag.starts_with("W/"));
    let validator = strong_etag.or(header(headers, LAST_MODIFIED)).filter(|_| !is_compressed(headers));
    validator.map(str::to_owned)
}

/// Returns the first byte and the whole length that a `Content-Range` such as `bytes 100-199/200` gives.
fn content_range(headers: &HeaderMap) -> Option<(u64, Option<u64>)> {
    let (range, total) = header(headers, CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    let (start, _) = range.split_once('-')?;
    Some((start.trim().parse().ok()?, total.trim().parse().ok()))
}
