//! Implements the `page` resource: one response, shared by every plugin that reads it. A call has only one page, so
//! the methods ignore their handle. `wit/plugin.wit` documents each of them.

use http::header::HeaderValue;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::call::Call;
use super::scrape::plugin::host::{self, Element};

type Handle = Resource<host::Page>;

/// Converts a header's value to text, replacing any bytes that are not UTF-8.
fn header_text(value: &HeaderValue) -> String {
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

    fn input(&mut self, _: Handle) -> Result<Option<String>> {
        Ok(self.page()?.input.as_ref().map(|row| row.json.clone()))
    }

    fn fetched_at(&mut self, _: Handle) -> Result<String> {
        Ok(self.page()?.fetched_at.to_string())
    }

    fn status(&mut self, _: Handle) -> Result<u16> {
        Ok(self.page()?.status)
    }

    fn header(&mut self, _: Handle, name: String) -> Result<Option<String>> {
        Ok(self.page()?.headers.get(name).map(header_text))
    }

    fn headers(&mut self, _: Handle) -> Result<Vec<(String, String)>> {
        Ok(self.page()?.headers.iter().map(|(name, value)| (name.to_string(), header_text(value))).collect())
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

    fn responses(&mut self, _: Handle) -> Result<Vec<(String, String)>> {
        Ok(self.page()?.responses.clone().unwrap_or_default())
    }

    fn root(&mut self, _: Handle) -> Result<Resource<Element>> {
        let root = self.dom()?.root();
        self.new_handle(root)
    }

    fn select(&mut self, _: Handle, css: String) -> Result<Result<Vec<Resource<Element>>, String>> {
        self.select_elements(None, &css, usize::MAX)
    }

    fn select_first(&mut self, _: Handle, css: String) -> Result<Result<Option<Resource<Element>>, String>> {
        self.select_first_element(None, &css)
    }

    fn xpath(&mut self, _: Handle, expression: String) -> Result<Result<Vec<host::Node>, String>> {
        self.evaluate_xpath(None, &expression)
    }

    fn resolve(&mut self, _: Handle, link: String) -> Result<Option<String>> {
        Ok(self.page()?.resolve(&link).map(String::from))
    }

    fn extract(&mut self, _: Handle, builtin: String, config: String) -> Result<Result<Vec<String>, String>> {
        self.run_builtin(&builtin, config)
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}
