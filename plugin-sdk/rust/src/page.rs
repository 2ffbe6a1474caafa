//! The response that a plugin reads. The engine holds it, and each method here copies out only what it returns.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host;
use crate::{Element, Error, Node, Result, element};

/// One HTTP response.
///
/// The engine parses its HTML once for all plugins, when the first of them asks for an element.
#[derive(Debug)]
pub struct Page(pub(crate) host::Page);

impl Page {
    /// Returns the final URL, after redirects.
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// Returns the URL that was requested, before redirects.
    pub fn requested_url(&self) -> String {
        self.0.requested_url()
    }

    /// Returns the number of links between a seed and this page. A seed has depth 0.
    pub fn depth(&self) -> u32 {
        self.0.depth()
    }

    /// Returns the value that [`Request::context`](crate::Request::context) attached to the request for this page.
    ///
    /// It is `None` if there is no context, and an error if the context does not fit `T`.
    pub fn context<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(json) = self.0.context() else {
            return Ok(None);
        };
        Ok(Some(serde_json::from_str(&json)?))
    }

    /// Returns the row of an `[[input]]` that this page stems from, as each column's text by its heading.
    ///
    /// It is `None` for a page that has no row, such as a seed or one that a link led to.
    pub fn input(&self) -> Option<BTreeMap<String, String>> {
        let json = self.0.input()?;
        Some(serde_json::from_str(&json).expect("the engine gives a row as an object of strings"))
    }

    /// Returns the URL and body of each JSON response that the page's scripts loaded, if a browser rendered the page.
    ///
    /// A response that is not valid JSON is left out.
    pub fn responses(&self) -> Vec<(String, serde_json::Value)> {
        let mut responses = Vec::new();
        for (url, text) in self.0.responses() {
            if let Ok(json) = serde_json::from_str(&text) {
                responses.push((url, json));
            }
        }
        responses
    }

    /// Returns the time at which the response arrived, in RFC 3339 form and UTC. Use it in place of a clock.
    pub fn fetched_at(&self) -> String {
        self.0.fetched_at()
    }

    /// Returns the HTTP status code.
    pub fn status(&self) -> u16 {
        self.0.status()
    }

    /// Returns the value of the first response header with this name, ignoring case.
    pub fn header(&self, name: &str) -> Option<String> {
        self.0.header(name)
    }

    /// Returns the name, in lower case, and the value of every response header. A name may repeat.
    pub fn headers(&self) -> Vec<(String, String)> {
        self.0.headers()
    }

    /// Returns the media type without parameters, such as `text/html`. It is sniffed if the server sent none.
    pub fn media_type(&self) -> String {
        self.0.media_type()
    }

    /// Returns the body as text, decoded from its charset.
    pub fn text(&self) -> String {
        self.0.text()
    }

    /// Returns the body as bytes, decompressed but not decoded.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.bytes()
    }

    /// Parses the body as JSON. It fails if the body is not JSON or does not fit `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text())?)
    }

    /// Returns the `html` element.
    pub fn root(&self) -> Element {
        Element(self.0.root())
    }

    /// Returns the elements that match a CSS selector, in document order. It fails if the selector is invalid.
    pub fn select(&self, css: &str) -> Result<Vec<Element>> {
        self.0.select(css).map(element::wrap_elements).map_err(Error::new)
    }

    /// Returns the first element that matches a CSS selector. It fails if the selector is invalid.
    pub fn select_first(&self, css: &str) -> Result<Option<Element>> {
        let handle = self.0.select_first(css).map_err(Error::new)?;
        Ok(handle.map(Element))
    }

    /// Returns the [`text`](Element::text) of the first element that matches, or an empty string if there is none.
    pub fn text_of(&self, css: &str) -> Result<String> {
        match self.select_first(css)? {
            Some(element) => Ok(element.text()),
            None => Ok(String::new()),
        }
    }

    /// Returns what an XPath 1.0 expression finds, in document order. It fails if the expression is invalid.
    ///
    /// Attributes, strings, numbers and booleans are returned as [`Node::Text`].
    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>> {
        self.0.xpath(expression).map(element::wrap_nodes).map_err(Error::new)
    }

    /// Makes a link absolute, against the page's base URL. It returns `None` if the link is not a valid URL.
    pub fn resolve(&self, link: &str) -> Option<String> {
        self.0.resolve(link)
    }

    /// Runs a built-in plugin, such as `builtin:product`, on this page, and returns the fields of each of its records.
    ///
    /// `config` is the built-in's config, such as `&json!({})`. The built-in's requests are not made. This needs the
    /// engine, so it fails under `cargo test`; use a fixture there.
    pub fn extract<T: DeserializeOwned>(&self, builtin: &str, config: &impl Serialize) -> Result<Vec<T>> {
        let config = serde_json::to_string(config)?;
        let mut records = Vec::new();
        for json in self.0.extract(builtin, &config).map_err(Error::new)? {
            records.push(serde_json::from_str(&json)?);
        }
        Ok(records)
    }
}

/// Finds every match of a regex in `text`. It fails if the pattern is invalid.
///
/// Each result is the first capture group that took part in the match, or else the whole match. The engine compiles a
/// pattern once for all pages, whereas a regex crate inside a plugin would compile it again for each page.
pub fn find_all(pattern: &str, text: &str) -> Result<Vec<String>> {
    host::find_all(pattern, text).map_err(Error::new)
}

/// Returns the first date in `text`, in ISO 8601 form. It has a time and a time zone only if the text has them.
///
/// `locale` is a language tag, which decides whether `03/04/2026` starts with its month. A phrase such as "2 days ago"
/// counts from the time at which the page was fetched.
///
/// ```
/// # use scrape_plugin_sdk::parse_date;
/// assert_eq!(parse_date("Posted 03/04/2026", Some("en-US")).as_deref(), Some("2026-03-04"));
/// ```
pub fn parse_date(text: &str, locale: Option<&str>) -> Option<String> {
    host::parse_date(text, locale)
}

/// Parses a URL as a browser does, against `base` if it is relative. It returns `None` if either is not valid.
///
/// ```
/// # use scrape_plugin_sdk::parse_url;
/// assert_eq!(parse_url("../b", Some("https://a.example/x/y/")).as_deref(), Some("https://a.example/x/b"));
/// ```
pub fn parse_url(url: &str, base: Option<&str>) -> Option<String> {
    host::parse_url(url, base)
}
