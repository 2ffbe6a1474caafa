//! Implements `element.form-request`, which `wit/plugin.wit` documents.

use std::sync::Arc;

use scrape_core::html::NodeId;
use scrape_core::html::form::{Controls, Form, parse_values};
use wasmtime::component::Resource;
use wasmtime::{Error, Result};

use super::call::Call;
use super::scrape::plugin::host::Request;

impl Call {
    /// Begins the request that submits `form`. The outer error ends the call, and the inner one is for the plugin.
    pub(super) fn request_for_form(&mut self, form: NodeId, json: &str) -> Result<Result<Resource<Request>, String>> {
        let values = match parse_values(json) {
            Ok(values) => values,
            Err(reason) => return Ok(Err(reason)),
        };

        let page = Arc::clone(self.page()?);
        let dom = page.dom().map_err(|_| Error::msg("no such element"))?;
        let controls = self.form_controls.get_or_insert_with(|| Controls::new(dom));
        match Form::request(&page, dom, controls, form, &values) {
            Ok((url, options)) => Ok(Ok(self.results.add_draft(url.into(), options)?)),
            Err(reason) => Ok(Err(reason)),
        }
    }
}
