//! The `output` and `request` resources. What a plugin gives is checked here, and held until its call succeeds.

use std::collections::HashMap;

use http::Method;
use http::header::{HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::{Map, Value};
use url::Url;
use wasmtime::component::Resource;
use wasmtime::{Error, Result, bail};

use super::call::Call;
use super::scrape::plugin::host::{self, Output, Request};
use scrape_core::compare;
use scrape_core::model::{Key, Priority, Record, RequestOptions, Timestamp};
use scrape_core::text::{self, clip};

/// Records and requests together. The sandbox's memory limit does not count what the host holds for a plugin.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
const MAX_REQUESTS: usize = 100_000;
const MAX_KIND_BYTES: usize = 200;

/// What one plugin made of one page.
#[derive(Default)]
pub struct Extraction {
    pub records: Vec<Record>,
    pub follow_ups: Vec<FollowUp>,
}

impl Extraction {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.follow_ups.is_empty()
    }
}

pub struct FollowUp {
    pub url: Url,
    pub priority: Priority,
    pub options: RequestOptions,
}

#[derive(Default)]
pub struct Results {
    pub extraction: Extraction,
    drafts: Vec<Option<RawConfig>>,
    bytes: usize,
    /// Of records, by kind.
    counts: HashMap<String, u32>,
}

struct RawConfig {
    url: String,
    priority: Priority,
    options: RequestOptions,
}

#[derive(Serialize)]
struct Provenance<'a> {
    _url: &'a str,
    _kind: &'a str,
    _plugin: &'a str,
    _plugin_hash: &'a str,
    _fetched_at: Timestamp,
}

/// One field's text, or several as a JSON list. A number and its digits in quotes are the same key.
fn key_of(fields: &Map<String, Value>, names: &[String]) -> Key {
    let part = |name: &String| {
        let mut value = fields.get(name).cloned().unwrap_or_default();
        compare::normalise(&mut value);
        (!value.is_null() && value != "").then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let text = match &names.iter().map(part).collect::<Vec<_>>()[..] {
        [] => return Key::Unset,
        parts if parts.iter().all(Option::is_none) => return Key::Null,
        [Some(only)] => only.clone(),
        parts => Value::from(parts).to_string(),
    };
    Key::Text(Key::shortened(text))
}

impl Results {
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MAX_OUTPUT_BYTES {
            bail!("its records and requests for one page passed the limit of {}", text::size(MAX_OUTPUT_BYTES));
        }
        Ok(())
    }

    fn draft(&mut self, handle: &Resource<Request>, bytes: usize) -> Result<&mut RawConfig> {
        self.charge(bytes)?;
        self.drafts.get_mut(handle.rep() as usize).and_then(Option::as_mut).ok_or_else(|| Error::msg("no such request"))
    }

    fn take_draft(&mut self, handle: &Resource<Request>) -> Result<RawConfig> {
        self.drafts.get_mut(handle.rep() as usize).and_then(Option::take).ok_or_else(|| Error::msg("no such request"))
    }
}

impl host::HostOutput for Call {
    fn emit(&mut self, _: Resource<Output>, kind: String, json: String) -> Result<()> {
        self.results.charge(json.len())?;
        if kind.trim().is_empty() || kind.len() > MAX_KIND_BYTES {
            bail!("it emitted a record whose kind is empty or longer than {MAX_KIND_BYTES} bytes");
        }
        let fields: Map<String, Value> = serde_json::from_str(&json)
            .map_err(|error| Error::msg(format!("it emitted a record that is not a JSON object: {error}")))?;
        if let Some(name) = fields.keys().find(|name| name.starts_with('_')) {
            bail!("it emitted the field `{}`, but names that start with `_` are the engine's", clip(name, 80));
        }
        let page = self.page()?;
        let provenance = serde_json::to_string(&Provenance {
            _url: page.url.as_str(),
            _kind: &kind,
            _plugin: &self.about.spec.name,
            _plugin_hash: &self.about.hash,
            _fetched_at: page.fetched_at,
        })?;
        self.results.charge(provenance.len())?;
        // The plugin's own text is kept, so no number loses a digit. In valid JSON a line break is only ever spacing.
        let open = json.trim().strip_suffix('}').unwrap_or_default().replace(['\n', '\r'], " ");
        let json = [open.as_str(), if fields.is_empty() { "" } else { "," }, &provenance[1..]].concat();
        let (key, place) =
            (key_of(&fields, &self.about.spec.key), self.results.counts.entry(kind.clone()).or_default());
        *place += 1;
        self.results.extraction.records.push(Record { kind, json, key, place: *place });
        Ok(())
    }

    fn follow(&mut self, _: Resource<Output>, request: Resource<Request>) -> Result<()> {
        let RawConfig { url: link, priority, options } = self.results.take_draft(&request)?;
        let Some(url) = self.page()?.resolve(&link) else {
            bail!("it asked for `{}`, which is not a URL", clip(&link, 200))
        };
        // It is stored with the URL of the page that asked.
        self.results.charge(url.as_str().len() + self.page()?.requested_url.len())?;
        self.results.extraction.follow_ups.push(FollowUp { url, priority, options });
        Ok(())
    }

    fn drop(&mut self, _: Resource<Output>) -> Result<()> {
        Ok(())
    }
}

impl host::HostRequest for Call {
    fn new(&mut self, url: String) -> Result<Resource<Request>> {
        self.results.charge(url.len())?;
        let drafts = &mut self.results.drafts;
        if drafts.len() >= MAX_REQUESTS {
            bail!("it made more than the limit of {} requests from one page", text::grouped(MAX_REQUESTS as u64));
        }
        drafts.push(Some(RawConfig { url, priority: Priority::Normal, options: RequestOptions::default() }));
        Ok(Resource::new_own(drafts.len() as u32 - 1))
    }

    fn set_method(&mut self, request: Resource<Request>, method: String) -> Result<()> {
        let method = method.to_ascii_uppercase();
        if Method::try_from(method.as_str()).is_err() || method == "CONNECT" {
            bail!("`{}` is not an HTTP method that a plugin can use", clip(&method, 80));
        }
        self.results.draft(&request, method.len())?.options.method =
            Some(method.clone()).filter(|method| method != "GET");
        Ok(())
    }

    fn set_header(&mut self, request: Resource<Request>, name: String, value: String) -> Result<()> {
        let name = name.to_ascii_lowercase();
        // These would let a request reach another site than its URL names, or be read as two.
        let is_the_engines =
            ["host", "connection", "content-length", "transfer-encoding", "upgrade"].contains(&name.as_str());
        if is_the_engines || HeaderName::try_from(&name).is_err() || HeaderValue::try_from(&value).is_err() {
            bail!("it cannot set the header `{}` to that value", clip(&name, 80));
        }
        let headers = &mut self
            .results
            .draft(&request, size_of::<(String, String)>() + name.len() + value.len())?
            .options
            .headers;
        headers.retain(|(other, _)| *other != name);
        if headers.len() >= 100 {
            bail!("it set more than the limit of 100 headers on one request");
        }
        headers.push((name, value));
        Ok(())
    }

    fn set_body(&mut self, request: Resource<Request>, body: Vec<u8>) -> Result<()> {
        let draft = self.results.draft(&request, body.len())?;
        draft.options.body = body;
        Ok(())
    }

    fn set_context(&mut self, request: Resource<Request>, context: String) -> Result<()> {
        let draft = self.results.draft(&request, context.len())?;
        draft.options.context = Some(context);
        Ok(())
    }

    fn set_priority(&mut self, request: Resource<Request>, priority: host::Priority) -> Result<()> {
        self.results.draft(&request, 0)?.priority = match priority {
            host::Priority::High => Priority::High,
            host::Priority::Normal => Priority::Normal,
            host::Priority::Low => Priority::Low,
        };
        Ok(())
    }

    fn drop(&mut self, request: Resource<Request>) -> Result<()> {
        self.results.take_draft(&request).map(drop)
    }
}
