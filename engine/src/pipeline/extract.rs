//! What all the plugins make of one page, in the form that the store takes.

use std::sync::{Arc, Once};
use std::time::Instant;

use crate::store::PluginResult;
use scrape_core::model::{Cause, Failure, Fingerprint};
use scrape_core::page::Page;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_sandbox::{CallMode, FollowUp, PluginSet};

#[derive(Default)]
pub struct PluginResults {
    pub plugin_results: Vec<PluginResult>,
    pub follow_ups: Vec<FollowUp>,
    /// The first failure.
    pub failure: Option<Failure>,
    /// The plugins that gave a record or a request.
    pub plugins_with_output: Vec<String>,
}

impl PluginResults {
    /// `fingerprint` is that of the page's request.
    pub fn of(
        page: &Arc<Page>,
        fingerprint: Fingerprint,
        plugins: &PluginSet,
        fingerprinter: &Fingerprinter,
        mode: CallMode,
    ) -> Self {
        let mut all = Self::default();
        for slot in plugins.slots().iter() {
            let start = Instant::now();
            let Some((plugin, result)) = slot.read(page, mode) else { continue };
            let fingerprint = fingerprinter.for_plugin_result(fingerprint, page.status, plugin.name());
            let mut reading = PluginResult {
                plugin: plugin.name().to_owned(),
                version: plugin.hash().to_owned(),
                time: start.elapsed(),
                fingerprint,
                records: Vec::new(),
                failure: None,
            };
            match result {
                Ok(extraction) => {
                    all.plugins_with_output.extend((!extraction.is_empty()).then(|| reading.plugin.clone()));
                    reading.records = extraction.records;
                    all.follow_ups.extend(extraction.follow_ups);
                }
                Err(failure) => {
                    reading.failure =
                        (failure.cause == Cause::Plugin).then(|| format!("{}: {}", page.url, failure.detail));
                    all.failure.get_or_insert(failure);
                }
            }
            all.plugin_results.push(reading);
        }
        let is_unread = |asked: &&FollowUp| asked.options.context.is_some() && !plugins.want(&asked.url, 200, None);
        if let Some(FollowUp { url, .. }) = all.follow_ups.iter().find(is_unread) {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!("a plugin has asked for {url} with a context, but no plugin's `match` is found in that URL, so its answer is not read")
            });
        }
        all
    }
}
