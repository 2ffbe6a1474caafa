//! Runs the real `builtin:select` on pages, so that what is shown and relied on is what a crawl would get.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use scrape_core::compare::Row;
use scrape_core::config::RawConfig;
use scrape_core::page::Page;
use scrape_sandbox::{CallMode, Extraction, Plugin, Sandbox};
use serde_json::{Map, Value, json};

/// A field that is never empty, so that a row whose other fields are all empty still gives a record.
const ROW_MARKER: &str = "(row)";

/// `builtin:select` with one config.
pub struct Select(Plugin);

impl Select {
    /// Loads the plugin. It fails if the plugin refuses the config.
    pub fn new(config: &Value, sandbox: &Sandbox) -> Result<Self> {
        let spec = RawConfig::default_plugin_spec("builtin:select").with_config(config);
        Ok(Self(Plugin::from_spec(&spec, sandbox)?))
    }

    /// Loads the plugin so that each row gives a record, even an empty one. Without `each`, the page is the one row.
    pub(crate) fn for_every_row(
        each: Option<&Value>,
        mut fields: Map<String, Value>,
        sandbox: &Sandbox,
    ) -> Result<Self> {
        fields.insert(ROW_MARKER.to_owned(), json!({ "xpath": "true()" }));
        let mut config = json!({ "fields": fields });
        if let Some(each) = each {
            config["each"] = each.clone();
        }
        Self::new(&config, sandbox)
    }

    /// Returns a page's records, without the fields that the engine adds.
    pub fn records(&self, page: &Arc<Page>) -> Result<Vec<Row>> {
        let mut records = Vec::new();
        for record in self.extract(page)?.records {
            let mut row: Row = serde_json::from_str(&record.json)?;
            row.retain(|name, _| !name.starts_with('_'));
            records.push(row);
        }
        Ok(records)
    }

    /// Returns the URL of the first request that the plugin makes from a page, which is that for `next`.
    pub(crate) fn first_request(&self, page: &Arc<Page>) -> Result<Option<String>> {
        Ok(self.extract(page)?.follow_ups.into_iter().next().map(|request| request.url.into()))
    }

    fn extract(&self, page: &Arc<Page>) -> Result<Extraction> {
        self.0.extract(page, CallMode::DryRun).map_err(|failure| anyhow!(failure.detail))
    }
}
