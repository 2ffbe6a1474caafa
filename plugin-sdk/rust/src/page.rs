//! The response that a plugin reads.

use serde::de::DeserializeOwned;

use crate::host;
use crate::{Element, Error, Node, Result, element};

/// One response. Its HTML is parsed by the engine, once for all plugins, when one first asks for an element.
#[derive(Debug)]
pub struct Page(pub(crate) host::Page);

impl Page {
    /// The address that answered, after redirects.
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// The address first asked for.
    pub fn requested_url(&self) -> String {
        self.0.requested_url()
    }

    /// How many links lie between a seed and this page.
    pub fn depth(&self) -> u32 {
        self.0.depth()
    }

    /// What [`Request::context`](crate::Request::context) attached to the request for this page.
    pub fn context<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        Ok(self.0.context().map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// For a rendered page, the URL and body of each JSON response that its scripts loaded.
    pub fn responses(&self) -> Vec<(String, serde_json::Value)> {
        self.0
            .responses()
            .into_iter()
            .filter_map(|(url, text)| Some((url, serde_json::from_str(&text).ok()?)))
            .collect()
    }

    /// When the response arrived, in RFC 3339 form. Plugins have no clock of their own.
    pub fn fetched_at(&self) -> String {
        self.0.fetched_at()
    }

    /// The HTTP status code.
    pub fn status(&self) -> u16 {
        self.0.status()
    }

    /// The first response header with this name, in any case.
    pub fn header(&self, name: &str) -> Option<String> {
        self.0.header(name)
    }

    /// Every response header, with its name in lower case.
    pub fn headers(&self) -> Vec<(String, String)> {
        self.0.headers()
    }

    /// The media type without parameters, such as `text/html`.
    pub fn media_type(&self) -> String {
        self.0.media_type()
    }

    /// The body, decoded from its charset.
    pub fn text(&self) -> String {
        self.0.text()
    }

    /// The body, decompressed but not decoded.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.bytes()
    }

    /// The body read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text())?)
    }

    /// The `html` element.
    pub fn root(&self) -> Element {
        Element(self.0.root())
    }

    /// The elements that match a CSS selector, in document order.
    pub fn select(&self, css: &str) -> Result<Vec<Element>> {
        self.0.select(css).map(element::wrap).map_err(Error::new)
    }

    /// The first element that matches a CSS selector.
    pub fn select_first(&self, css: &str) -> Result<Option<Element>> {
        Ok(self.0.select_first(css).map_err(Error::new)?.map(Element))
    }

    /// The text of the first match, or an empty string if there is none.
    pub fn text_of(&self, css: &str) -> Result<String> {
        Ok(self.select_first(css)?.map(|found| found.text()).unwrap_or_default())
    }

    /// What an XPath 1.0 expression finds. Attributes, strings, numbers and truths come as text.
    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>> {
        self.0.xpath(expression).map(element::wrap_nodes).map_err(Error::new)
    }

    /// Makes a link absolute, against the page's base URL.
    pub fn resolve(&self, link: &str) -> Option<String> {
        self.0.resolve(link)
    }
}

/// For each match of a regex, the first group that took part in it, or else the whole match. The engine compiles a
/// pattern once for all pages, which a regex crate inside a plugin cannot.
pub fn find_all(pattern: &str, text: &str) -> Result<Vec<String>> {
    host::find_all(pattern, text).map_err(Error::new)
}
