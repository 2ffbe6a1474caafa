//! The `page` resource: one response, shared by every plugin that reads it.

use std::borrow::Cow;
use std::sync::OnceLock;

use encoding_rs::Encoding;
use reqwest::header::HeaderMap;
use url::Url;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::call::Call;
use super::scrape::plugin::host::{self, Element};
use crate::html::{self, Dom, TooComplex};
use crate::model::Timestamp;

pub struct Page {
    pub url: Url,
    /// What links are resolved against.
    pub base: Url,
    pub requested_url: String,
    pub depth: u32,
    pub context: Option<String>,
    pub fetched_at: Timestamp,
    pub status: u16,
    pub headers: HeaderMap,
    pub media_type: String,
    pub body: Vec<u8>,
    pub encoding: &'static Encoding,
    /// Starts empty.
    pub dom: OnceLock<Result<Dom, TooComplex>>,
}

impl Page {
    pub fn resolve(&self, link: &str) -> Option<Url> {
        html::resolve(&self.base, link, self.encoding)
    }

    fn text(&self) -> Cow<'_, str> {
        self.encoding.decode(&self.body).0
    }

    pub(super) fn has_dom(&self) -> bool {
        self.dom.get().is_some()
    }

    pub(super) fn dom(&self) -> Result<&Dom, &TooComplex> {
        self.dom.get_or_init(|| Dom::parse(&self.text())).as_ref()
    }
}

type Handle = Resource<host::Page>;

fn lossy(value: &reqwest::header::HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

impl host::HostPage for Call {
    fn url(&mut self, _: Handle) -> Result<String> {
        Ok(self.page()?.url.to_string())
    }

    fn requested_url(&mut self, _: Handle) -> Result<String> {
        Ok(self.page()?.requested_url.clone())
    }

    fn depth(&mut self, _: Handle) -> Result<u32> {
        Ok(self.page()?.depth)
    }

    fn context(&mut self, _: Handle) -> Result<Option<String>> {
        Ok(self.page()?.context.clone())
    }

    fn fetched_at(&mut self, _: Handle) -> Result<String> {
        Ok(self.page()?.fetched_at.to_string())
    }

    fn status(&mut self, _: Handle) -> Result<u16> {
        Ok(self.page()?.status)
    }

    fn header(&mut self, _: Handle, name: String) -> Result<Option<String>> {
        Ok(self.page()?.headers.get(name).map(lossy))
    }

    fn headers(&mut self, _: Handle) -> Result<Vec<(String, String)>> {
        Ok(self.page()?.headers.iter().map(|(name, value)| (name.to_string(), lossy(value))).collect())
    }

    fn media_type(&mut self, _: Handle) -> Result<String> {
        Ok(self.page()?.media_type.clone())
    }

    fn text(&mut self, _: Handle) -> Result<String> {
        Ok(self.page()?.text().into_owned())
    }

    fn bytes(&mut self, _: Handle) -> Result<Vec<u8>> {
        Ok(self.page()?.body.clone())
    }

    fn root(&mut self, _: Handle) -> Result<Resource<Element>> {
        let root = self.dom()?.root();
        self.handle(root)
    }

    fn select(&mut self, _: Handle, css: String) -> Result<Result<Vec<Resource<Element>>, String>> {
        self.search(None, &css, usize::MAX)
    }

    fn select_first(&mut self, _: Handle, css: String) -> Result<Result<Option<Resource<Element>>, String>> {
        Ok(self.search(None, &css, 1)?.map(|mut found| found.pop()))
    }

    fn resolve(&mut self, _: Handle, link: String) -> Result<Option<String>> {
        Ok(self.page()?.resolve(&link).map(String::from))
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}
