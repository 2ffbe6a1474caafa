//! Implements the `output` and `request` resources, whose methods `wit/plugin.wit` documents. What a plugin produces
//! is checked here, and is held until its call succeeds.

use http::Method;
use http::header::{HeaderName, HeaderValue};
use scrape_core::model::{Priority, Record, RequestOptions};
use scrape_core::text::{self, clip};
use url::Url;
use wasmtime::component::Resource;
use wasmtime::{Error, Result, bail};

use super::call::{Call, Subject};
use super::record;
use super::scrape::plugin::host::{self, Output, Request};

/// The limit on one call's records and requests together. The plugin's memory limit does not count what the host holds.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The maximum number of requests that one call may create.
pub const MAX_REQUESTS: usize = 100_000;
/// The maximum number of headers that a plugin may set on one request.
pub const MAX_HEADERS_PER_REQUEST: usize = 100;
/// The maximum length of a method or header name that is quoted in a message.
const MAX_SHOWN_NAME_CHARS: usize = 80;
/// The maximum length of a URL that is quoted in a message.
pub const MAX_SHOWN_URL_CHARS: usize = 200;
/// The headers that a plugin cannot set. They would let a request reach a site other than the one in its URL, or be
/// read as two requests.
const RESERVED_HEADERS: [&str; 5] = ["host", "connection", "content-length", "transfer-encoding", "upgrade"];

/// What one plugin produced from one page.
#[derive(Default)]
pub struct Extraction {
    /// The records, in the order in which they were emitted.
    pub records: Vec<Record>,
    /// The requests that the plugin wants to be made.
    pub follow_ups: Vec<FollowUp>,
}

impl Extraction {
    /// Returns whether there are neither records nor requests.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.follow_ups.is_empty()
    }

    /// Estimates how much memory the records and requests hold.
    pub fn size_bytes(&self) -> usize {
        let record_bytes: usize = self.records.iter().map(|record| record.json.len()).sum();
        record_bytes + self.follow_ups.iter().map(FollowUp::size_bytes).sum::<usize>()
    }
}

/// A request that a plugin wants to be made.
pub struct FollowUp {
    /// The URL, resolved against the page.
    pub url: Url,
    /// The request's priority in the queue.
    pub priority: Priority,
    /// The method, headers, body and context.
    pub options: RequestOptions,
}

impl FollowUp {
    /// Estimates how much memory the request holds.
    pub fn size_bytes(&self) -> usize {
        let RequestOptions { headers, body, context, .. } = &self.options;
        let header_bytes: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.url.as_str().len() + header_bytes + body.len() + context.as_ref().map_or(0, String::len)
    }
}

/// The output of a call that is still running.
#[derive(Default)]
pub struct Results {
    /// The records and requests that are complete.
    extraction: Extraction,
    /// The requests that the plugin has created, indexed by handle. One that was followed or dropped is `None`.
    drafts: Vec<Option<DraftRequest>>,
    /// The size that counts against [`MAX_OUTPUT_BYTES`].
    total_bytes: usize,
}

/// A request that the plugin is still building.
struct DraftRequest {
    /// The URL as the plugin wrote it, which may be relative.
    link: String,
    priority: Priority,
    options: RequestOptions,
}

impl Results {
    /// Counts more output against the limit, and fails if that is exceeded.
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.total_bytes += bytes;
        if self.total_bytes > MAX_OUTPUT_BYTES {
            bail!("its records and requests for one page passed the limit of {}", text::size(MAX_OUTPUT_BYTES));
        }
        Ok(())
    }

    /// Returns the records and requests of a call that has succeeded.
    pub fn finish(mut self) -> Extraction {
        record::number(&mut self.extraction.records);
        self.extraction
    }

    /// Begins a request of normal priority, and returns its handle. `link` may be relative.
    pub(super) fn add_draft(&mut self, link: String, options: RequestOptions) -> Result<Resource<Request>> {
        let header_bytes: usize = options.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.charge(link.len() + header_bytes + options.body.len())?;
        let index = self.drafts.len();
        if index >= MAX_REQUESTS {
            bail!("it made more than the limit of {} requests from one page", text::grouped(MAX_REQUESTS as u64));
        }

        self.drafts.push(Some(DraftRequest { link, priority: Priority::Normal, options }));
        Ok(Resource::new_own(index as u32))
    }

    /// Charges for `added_bytes`, and returns the draft that they are to be added to.
    fn edit_draft(&mut self, handle: &Resource<Request>, added_bytes: usize) -> Result<&mut DraftRequest> {
        self.charge(added_bytes)?;
        let Some(Some(draft)) = self.drafts.get_mut(handle.rep() as usize) else { bail!("no such request") };
        Ok(draft)
    }

    fn take_draft(&mut self, handle: &Resource<Request>) -> Result<DraftRequest> {
        let draft = self.drafts.get_mut(handle.rep() as usize).and_then(Option::take);
        draft.ok_or_else(|| Error::msg("no such request"))
    }
}

impl host::HostOutput for Call {
    fn emit(&mut self, _: Resource<Output>, kind: String, json: String) -> Result<()> {
        self.results.charge(json.len())?;
        let Some(url) = self.subject.url() else { bail!("it emitted a record, but it can only make requests") };
        let record = record::from_emitted(kind, &json, &self.plugin, url, self.subject.time())?;
        self.results.charge(record.json.len().saturating_sub(json.len()))?;
        self.results.extraction.records.push(record);
        Ok(())
    }

    fn follow(&mut self, _: Resource<Output>, request: Resource<Request>) -> Result<()> {
        let DraftRequest { link, priority, options } = self.results.take_draft(&request)?;
        let Some(url) = self.subject.resolve(&link) else {
            let whole = if matches!(self.subject, Subject::Nothing) { "whole " } else { "" };
            bail!("it asked for `{}`, which is not a {whole}URL", clip(&link, MAX_SHOWN_URL_CHARS))
        };

        // A request is stored with the URL of the page that made it.
        let parent_bytes = match &self.subject {
            Subject::Page(page) => page.requested_url.len(),
            other => other.url().map_or(0, |url| url.as_str().len()),
        };
        self.results.charge(url.as_str().len() + parent_bytes)?;
        self.results.extraction.follow_ups.push(FollowUp { url, priority, options });
        Ok(())
    }

    fn drop(&mut self, _: Resource<Output>) -> Result<()> {
        Ok(())
    }
}

/// Returns a header's name in lower case, or says why a plugin cannot set it to this value.
pub fn checked_header_name(name: &str, value: &str) -> Result<String, String> {
    let name = name.to_ascii_lowercase();
    let is_valid = HeaderName::try_from(&name).is_ok() && HeaderValue::try_from(value).is_ok();
    if !is_valid || RESERVED_HEADERS.contains(&name.as_str()) {
        return Err(format!("it cannot set the header `{}` to that value", clip(&name, MAX_SHOWN_NAME_CHARS)));
    }
    Ok(name)
}

impl host::HostRequest for Call {
    fn new(&mut self, url: String) -> Result<Resource<Request>> {
        self.results.add_draft(url, RequestOptions::default())
    }

    fn set_method(&mut self, request: Resource<Request>, method: String) -> Result<()> {
        let method = method.to_ascii_uppercase();
        if Method::try_from(method.as_str()).is_err() || method == "CONNECT" {
            bail!("`{}` is not an HTTP method that a plugin can use", clip(&method, MAX_SHOWN_NAME_CHARS));
        }

        let draft = self.results.edit_draft(&request, method.len())?;
        draft.options.method = if method == "GET" { None } else { Some(method) };
        Ok(())
    }

    fn set_header(&mut self, request: Resource<Request>, name: String, value: String) -> Result<()> {
        let name = checked_header_name(&name, &value).map_err(Error::msg)?;
        let header_bytes = size_of::<(String, String)>() + name.len() + value.len();
        let headers = &mut self.results.edit_draft(&request, header_bytes)?.options.headers;
        headers.retain(|(existing, _)| *existing != name);
        if headers.len() >= MAX_HEADERS_PER_REQUEST {
            bail!("it set more than the limit of {MAX_HEADERS_PER_REQUEST} headers on one request");
        }
        headers.push((name, value));
        Ok(())
    }

    fn set_body(&mut self, request: Resource<Request>, body: Vec<u8>) -> Result<()> {
        let draft = self.results.edit_draft(&request, body.len())?;
        draft.options.body = body;
        Ok(())
    }

    fn set_context(&mut self, request: Resource<Request>, context: String) -> Result<()> {
        let draft = self.results.edit_draft(&request, context.len())?;
        draft.options.context = Some(context);
        Ok(())
    }

    fn set_priority(&mut self, request: Resource<Request>, priority: host::Priority) -> Result<()> {
        let draft = self.results.edit_draft(&request, 0)?;
        draft.priority = match priority {
            host::Priority::High => Priority::High,
            host::Priority::Normal => Priority::Normal,
            host::Priority::Low => Priority::Low,
        };
        Ok(())
    }

    fn drop(&mut self, request: Resource<Request>) -> Result<()> {
        self.results.take_draft(&request)?;
        Ok(())
    }
}
