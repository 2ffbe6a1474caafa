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

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Output, Page, Priority, Result, host};

/// A response to give to a plugin. It is parsed and searched by the same code as in a crawl.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestPage {
    page: host::Page,
    /// The plugin's `config` table, as JSON.
    config: String,
}

/// The records and requests that a plugin produced for a [`TestPage`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// The records in the order emitted, each with its kind in the field `_kind`.
    pub records: Vec<Value>,
    /// The requests in the order made.
    pub requests: Vec<Followed>,
}

/// A request that a plugin gave to [`Output::follow`], or made with [`Output::submit`].
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Followed {
    /// The URL, made absolute.
    pub url: String,
    /// The method, in upper case.
    pub method: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body, which is empty if none was set.
    pub body: Vec<u8>,
    /// The context, which is null if none was set.
    pub context: Value,
    /// The request's place in its host's queue.
    pub priority: Priority,
}

impl TestPage {
    /// Creates a response from `http://localhost/`, with status 200 and this body.
    pub fn new(body: impl Into<String>) -> Self {
        let page = host::Page {
            url: "http://localhost/".to_owned(),
            status: 200,
            headers: Vec::new(),
            context: None,
            input: None,
            body: body.into(),
            dom: Default::default(),
        };
        Self { page, config: "{}".to_owned() }
    }

    /// Sets the page's URL, against which links are resolved.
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

    /// Sets the value that [`Page::context`] returns. It panics if the value cannot be serialized as JSON.
    pub fn context(mut self, context: &impl Serialize) -> Self {
        self.page.context = Some(to_json(context));
        self
    }

    /// Sets the row that [`Page::input`] returns, as the heading and the text of each column.
    ///
    /// ```
    /// # use scrape_plugin_sdk::testing::TestPage;
    /// let page = TestPage::new("").input(&[("sku", "007")]);
    /// let found = page.run(|page, out| out.emit("row", &page.input())).unwrap();
    /// assert_eq!(found.records[0]["sku"], "007");
    /// ```
    pub fn input(mut self, columns: &[(&str, &str)]) -> Self {
        let row: BTreeMap<&str, &str> = columns.iter().copied().collect();
        self.page.input = Some(to_json(&row));
        self
    }

    /// Sets the table that [`config`](crate::config) returns. It panics if the value cannot be serialized as JSON.
    pub fn config(mut self, config: &impl Serialize) -> Self {
        self.config = to_json(config);
        self
    }

    /// Calls the plugin's function on this page, and returns what it produced.
    ///
    /// It fails if the function fails, or if it produces a record or a URL that the engine would reject.
    pub fn run(&self, extract: impl FnOnce(&Page, &Output) -> Result<()>) -> Result<Found> {
        host::CONFIG.set(self.config.clone());
        host::PAGE.set(Some(self.page.clone()));
        let page = Page(self.page.clone());
        let out = Output(host::Output::default());
        extract(&page, &out)?;

        let mut records = Vec::new();
        for record in out.0.records.take() {
            records.push(validate_record(record)?);
        }

        let mut requests = Vec::new();
        for request in out.0.requests.take() {
            requests.push(validate_request(request, &page)?);
        }
        Ok(Found { records, requests })
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value can be written as JSON")
}

/// Checks that a record is an object with no reserved field, and adds its `_kind`.
fn validate_record(record: host::EmittedRecord) -> Result<Value> {
    let mut fields: Map<String, Value> = serde_json::from_str(&record.json)?;
    if let Some(name) = fields.keys().find(|name| name.starts_with('_')) {
        return Err(Error::new(format_args!("the field `{name}` starts with `_`, as only the engine's may")));
    }
    fields.insert("_kind".to_owned(), record.kind.into());
    Ok(fields.into())
}

/// Resolves a request's URL against the page, and converts the request to its public form.
fn validate_request(request: host::RequestParts, page: &Page) -> Result<Followed> {
    let host::RequestParts { url, method, headers, body, context, priority } = request;
    let Some(url) = page.resolve(&url) else {
        return Err(Error::new(format_args!("`{url}` is not a URL")));
    };
    let context = match context {
        Some(json) => serde_json::from_str(&json)?,
        None => Value::Null,
    };
    let priority = match priority {
        host::Priority::High => Priority::High,
        host::Priority::Normal => Priority::Normal,
        host::Priority::Low => Priority::Low,
    };
    Ok(Followed { url, method, headers, body, context, priority })
}
