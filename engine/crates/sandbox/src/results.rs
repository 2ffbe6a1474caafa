//! Implements the `output` and `request` resources, whose methods `wit/plugin.wit` documents. What a plugin produces
//! is checked here, and is held until its call succeeds.

use std::collections::HashMap;

use http::Method;
use http::header::{HeaderName, HeaderValue};
use scrape_core::compare;
use scrape_core::model::{Key, Priority, Record, RequestOptions, Timestamp};
use scrape_core::text::{self, clip};
use serde::Serialize;
use serde_json::{Map, Value};
use url::Url;
use wasmtime::component::Resource;
use wasmtime::{Error, Result, bail};

use super::call::Call;
use super::scrape::plugin::host::{self, Output, Request};

/// The limit on one call's records and requests together. The plugin's memory limit does not count what the host holds.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The maximum number of requests that one call may create.
pub const MAX_REQUESTS: usize = 100_000;
const MAX_HEADERS_PER_REQUEST: usize = 100;
const MAX_KIND_BYTES: usize = 200;
/// The maximum length of a field, method or header name that is quoted in a message.
const MAX_SHOWN_NAME_CHARS: usize = 80;
/// The maximum length of a URL that is quoted in a message.
const MAX_SHOWN_URL_CHARS: usize = 200;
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

/// The output of a call that is still running.
#[derive(Default)]
pub struct Results {
    /// The records and requests that are complete.
    pub extraction: Extraction,
    /// The requests that the plugin has created, indexed by handle. One that was followed or dropped is `None`.
    drafts: Vec<Option<DraftRequest>>,
    /// The size that counts against [`MAX_OUTPUT_BYTES`].
    total_bytes: usize,
    record_counts_by_kind: HashMap<String, u32>,
}

/// A request that the plugin is still building.
struct DraftRequest {
    /// The URL as the plugin wrote it, which may be relative.
    link: String,
    priority: Priority,
    options: RequestOptions,
}

/// The fields that the engine adds to every record.
#[derive(Serialize)]
struct Provenance<'a> {
    _url: &'a str,
    _kind: &'a str,
    _plugin: &'a str,
    _plugin_hash: &'a str,
    _fetched_at: Timestamp,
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

    fn add_record(&mut self, kind: String, json: String, key: Key) {
        let count = self.record_counts_by_kind.entry(kind.clone()).or_default();
        *count += 1;
        self.extraction.records.push(Record { kind, json, key, position: *count });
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
        let fields = parse_record(&kind, &json)?;

        let page = self.page()?;
        let provenance = serde_json::to_string(&Provenance {
            _url: page.url.as_str(),
            _kind: &kind,
            _plugin: &self.plugin.spec.name,
            _plugin_hash: &self.plugin.hash,
            _fetched_at: page.fetched_at,
        })?;
        self.results.charge(provenance.len())?;

        let json = append_provenance(&json, !fields.is_empty(), &provenance);
        let key = record_key(&fields, &self.plugin.spec.key);
        self.results.add_record(kind, json, key);
        Ok(())
    }

    fn follow(&mut self, _: Resource<Output>, request: Resource<Request>) -> Result<()> {
        let DraftRequest { link, priority, options } = self.results.take_draft(&request)?;
        let page = self.page()?;
        let Some(url) = page.resolve(&link) else {
            bail!("it asked for `{}`, which is not a URL", clip(&link, MAX_SHOWN_URL_CHARS))
        };

        // A request is stored with the URL of the page that made it.
        let stored_bytes = url.as_str().len() + page.requested_url.len();
        self.results.charge(stored_bytes)?;
        self.results.extraction.follow_ups.push(FollowUp { url, priority, options });
        Ok(())
    }

    fn drop(&mut self, _: Resource<Output>) -> Result<()> {
        Ok(())
    }
}

/// Checks a record that a plugin emitted, and returns its fields.
fn parse_record(kind: &str, json: &str) -> Result<Map<String, Value>> {
    if kind.trim().is_empty() || kind.len() > MAX_KIND_BYTES {
        bail!("it emitted a record whose kind is empty or longer than {MAX_KIND_BYTES} bytes");
    }

    let fields: Map<String, Value> = serde_json::from_str(json)
        .map_err(|error| Error::msg(format!("it emitted a record that is not a JSON object: {error}")))?;
    if let Some(name) = fields.keys().find(|name| name.starts_with('_')) {
        let name = clip(name, MAX_SHOWN_NAME_CHARS);
        bail!("it emitted the field `{name}`, but names that start with `_` are the engine's");
    }
    Ok(fields)
}

/// Joins two valid JSON objects into one, on a single line. It keeps the plugin's text, so no number loses a digit.
fn append_provenance(record: &str, has_fields: bool, provenance: &str) -> String {
    // In valid JSON, a line break is only ever whitespace.
    let without_closing_brace = record.trim().strip_suffix('}').unwrap_or_default().replace(['\n', '\r'], " ");
    let separator = if has_fields { "," } else { "" };
    let without_opening_brace = &provenance[1..];
    [without_closing_brace.as_str(), separator, without_opening_brace].concat()
}

/// Returns a record's key: the text of its one key field, or those of several as a JSON list.
fn record_key(fields: &Map<String, Value>, key_fields: &[String]) -> Key {
    if key_fields.is_empty() {
        return Key::Unset;
    }
    let parts: Vec<Option<String>> = key_fields.iter().map(|name| key_part(fields, name)).collect();
    if parts.iter().all(Option::is_none) {
        return Key::Null;
    }

    let text = match parts.as_slice() {
        [Some(only)] => only.clone(),
        several => Value::from(several).to_string(),
    };
    Key::Text(Key::shortened(text))
}

/// Returns a key field as text, unless it is missing, null or empty. A number and its digits in quotes are the same.
fn key_part(fields: &Map<String, Value>, name: &str) -> Option<String> {
    let mut value = fields.get(name)?.clone();
    compare::normalise(&mut value);
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

impl host::HostRequest for Call {
    fn new(&mut self, url: String) -> Result<Resource<Request>> {
        self.results.charge(url.len())?;
        let index = self.results.drafts.len();
        if index >= MAX_REQUESTS {
            bail!("it made more than the limit of {} requests from one page", text::grouped(MAX_REQUESTS as u64));
        }

        let draft = DraftRequest { link: url, priority: Priority::Normal, options: RequestOptions::default() };
        self.results.drafts.push(Some(draft));
        Ok(Resource::new_own(index as u32))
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
        let name = name.to_ascii_lowercase();
        let is_valid = HeaderName::try_from(&name).is_ok() && HeaderValue::try_from(&value).is_ok();
        if !is_valid || RESERVED_HEADERS.contains(&name.as_str()) {
            bail!("it cannot set the header `{}` to that value", clip(&name, MAX_SHOWN_NAME_CHARS));
        }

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
