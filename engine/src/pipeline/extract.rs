//! Stage 9: running the plugins on a page.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use scrape_core::frontier::Task;
use scrape_core::model::{Cause, Failure, Fingerprint};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_sandbox::{CallMode, FollowUp, PluginSet};

use super::context::Context;
use super::failure_log::FailureLog;
use super::outcome;
use crate::store::{Outcome, PluginResult};

/// A larger page is not parsed merely to see whether scripts build it.
const MAX_BYTES_PARSED_FOR_ADVICE: usize = 1 << 20;

/// Runs one plugin set on pages, for one run or replay.
pub struct Extractor {
    plugins: Arc<PluginSet>,
    mode: CallMode,
    failure_log: FailureLog,
    has_warned_of_unread_request: AtomicBool,
}

/// What all the plugins have made of one page.
#[derive(Default)]
pub struct PluginResults {
    /// Each plugin's records or failure, in the form that the store takes.
    pub plugin_results: Vec<PluginResult>,
    /// The requests that the plugins have made.
    pub follow_ups: Vec<FollowUp>,
    /// The first plugin's failure, if any has failed.
    pub failure: Option<Failure>,
    /// The names of the plugins that gave a record or a request.
    pub plugins_with_output: Vec<String>,
}

impl Extractor {
    /// Returns an extractor that calls the plugins in this mode.
    pub fn new(plugins: Arc<PluginSet>, mode: CallMode) -> Self {
        Self { plugins, mode, failure_log: FailureLog::default(), has_warned_of_unread_request: AtomicBool::new(false) }
    }

    /// Returns the plugins.
    pub fn plugins(&self) -> &PluginSet {
        &self.plugins
    }

    /// Runs each plugin that wants the page. `fingerprint` is that of the page's request.
    pub fn run(&self, page: &Arc<Page>, fingerprint: Fingerprint, fingerprinter: &Fingerprinter) -> PluginResults {
        let mut results = PluginResults::default();
        for slot in self.plugins.slots().iter() {
            let start = Instant::now();
            let Some((plugin, extraction)) = slot.extract(page, self.mode) else { continue };
            let mut result = PluginResult {
                plugin: plugin.name().to_owned(),
                version: plugin.hash().to_owned(),
                time: start.elapsed(),
                fingerprint: fingerprinter.for_plugin_result(fingerprint, page.status, plugin.name()),
                records: Vec::new(),
                failure: None,
            };

            match extraction {
                Ok(extraction) => {
                    if !extraction.is_empty() {
                        results.plugins_with_output.push(result.plugin.clone());
                    }
                    result.records = extraction.records;
                    results.follow_ups.extend(extraction.follow_ups);
                }
                Err(failure) => {
                    // A page that passes one of the engine's own limits is no failure of the plugin's.
                    if failure.cause == Cause::Plugin {
                        result.failure = Some(format!("{}: {}", page.url, failure.detail));
                    }
                    results.failure.get_or_insert(failure);
                }
            }
            results.plugin_results.push(result);
        }
        self.warn_of_unread_request(&results.follow_ups);
        results
    }

    /// Shows the failures among the results of one page of `host`, unless enough like them have been shown.
    pub fn show_failures(&self, host: &str, results: &[PluginResult]) {
        self.failure_log.show(host, results);
    }

    /// Warns, once, of a request that carries a context which no plugin will receive.
    fn warn_of_unread_request(&self, follow_ups: &[FollowUp]) {
        for FollowUp { url, options, .. } in follow_ups {
            let is_unread = options.context.is_some() && !self.plugins.any_accepts(url, 200, None);
            if is_unread && !self.has_warned_of_unread_request.swap(true, Ordering::Relaxed) {
                tracing::warn!(
                    "a plugin has asked for {url} with a context, but no plugin's `match` is found in that URL, so its \
                     answer is not read"
                );
            }
        }
    }
}

/// What stage 9 leaves for stage 10.
pub struct Extracted {
    /// The fingerprint of the request's last hop.
    pub fingerprint: Fingerprint,
    /// The requests that the plugins have made.
    pub follow_ups: Vec<FollowUp>,
}

/// Runs the plugins on a crawled page, and adds their results to `outcome`. `is_success` says how its fetch went.
pub fn extract(context: &Context, task: &Task, page: &Arc<Page>, is_success: bool, outcome: &mut Outcome) -> Extracted {
    let fingerprint = context.fingerprinter.for_request(&task.url, &task.request);
    let results = context.extractor.run(page, fingerprint, &context.fingerprinter);
    context.extractor.show_failures(host_of(&page.url), &results.plugin_results);
    if let Some(observe) = &context.page_observer {
        observe(page, &results.plugins_with_output);
    }

    outcome.results.plugin_results = results.plugin_results;
    if is_success {
        outcome.results.needs_rendering = results.plugins_with_output.is_empty() && seems_to_need_rendering(page);
        if let Some(failure) = results.failure {
            outcome::fail(outcome, task, failure);
        }
    }
    Extracted { fingerprint, follow_ups: results.follow_ups }
}

/// Returns whether scripts seem to build the page. A page with no DOM yet is parsed for this only if it has no link.
fn seems_to_need_rendering(page: &Page) -> bool {
    let has_no_links = || page.links().is_ok_and(|links| links.hrefs.is_empty());
    let is_cheap_to_check = page.has_dom() || (page.body.len() < MAX_BYTES_PARSED_FOR_ADVICE && has_no_links());
    is_cheap_to_check && page.needs_rendering()
}
