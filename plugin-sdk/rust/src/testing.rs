//! Runs a plugin's function under plain `cargo test`, with no engine and no WebAssembly.
//!
//! ```
//! use scrape_plugin_sdk::prelude::*;
//! use scrape_plugin_sdk::testing::TestPage;
//!
//! fn extract(page: &Page, out: &Output) -> Result<()> {
//!     out.follow("?page=2");
//!     out.emit("page", &json!({ "heading": page.text_of("h1")? }))
//! }
//!
//! let found = TestPage::new("<h1>Kettles</h1>").url("https://shop.example/c/").run(extract).unwrap();
//! assert_eq!(found.records, [json!({ "_kind": "page", "heading": "Kettles" })]);
//! assert_eq!(found.requests[0].url, "https://shop.example/c/?page=2");
//! ```

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Output, Page, Priority, Result, host};

/// A response to give to a plugin. It is parsed and searched by the same code as in a crawl.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestPage {
    page: host::Page,
    config: String,
}

/// What a plugin made of a page.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// Each record, with its kind as `_kind`.
    pub records: Vec<Value>,
    /// Each request, in the order made.
    pub requests: Vec<Followed>,
}

/// A request that a plugin made.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Followed {
    /// The URL, made absolute.
    pub url: String,
    /// The method, in upper case.
    pub method: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
    /// The context, or null.
    pub context: Value,
    /// The priority.
    pub priority: Priority,
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value can be written as JSON")
}

impl TestPage {
    /// A response from `http://localhost/`, with status 200 and this body.
    pub fn new(body: impl Into<String>) -> Self {
        let (url, body) = ("http://localhost/".to_owned(), body.into());
        let page = host::Page { url, status: 200, headers: Vec::new(), context: None, body, dom: Default::default() };
        Self { page, config: "{}".to_owned() }
    }

    /// Sets the page's address.
    pub fn url(mut self, url: &str) -> Self {
        url.clone_into(&mut self.page.url);
        self
    }

    /// Sets the status code.
    pub fn status(mut self, status: u16) -> Self {
        self.page.status = status;
        self
    }

    /// Adds a response header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.page.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    /// Sets what [`Page::context`] gives.
    pub fn context(mut self, context: &impl Serialize) -> Self {
        self.page.context = Some(to_json(context));
        self
    }

    /// Sets what [`config`](crate::config) gives.
    pub fn config(mut self, config: &impl Serialize) -> Self {
        self.config = to_json(config);
        self
    }

    /// Calls the plugin. It is an error if the plugin fails, or gives a record or a URL that the engine would refuse.
    pub fn run(&self, extract: impl FnOnce(&Page, &Output) -> Result<()>) -> Result<Found> {
        host::CONFIG.set(self.config.clone());
        let (page, out) = (Page(self.page.clone()), Output(host::Output::default()));
        extract(&page, &out)?;
        let record = |(kind, json): (String, String)| {
            let mut fields: Map<String, Value> = serde_json::from_str(&json)?;
            if let Some(name) = fields.keys().find(|name| name.starts_with('_')) {
                return Err(Error::new(format_args!("the field `{name}` starts with `_`, as only the engine's may")));
            }
            fields.insert("_kind".to_owned(), kind.into());
            Ok(fields.into())
        };
        let request = |host::Draft { url, method, headers, body, context, priority }| {
            let url = page.resolve(&url).ok_or_else(|| Error::new(format_args!("`{url}` is not a URL")))?;
            let context = serde_json::from_str(context.as_deref().unwrap_or("null"))?;
            let priority = match priority {
                host::Priority::High => Priority::High,
                host::Priority::Normal => Priority::Normal,
                host::Priority::Low => Priority::Low,
            };
            Ok(Followed { url, method, headers, body, context, priority })
        };
        Ok(Found {
            records: out.0.records.take().into_iter().map(record).collect::<Result<_>>()?,
            requests: out.0.requests.take().into_iter().map(request).collect::<Result<_>>()?,
        })
    }
}
