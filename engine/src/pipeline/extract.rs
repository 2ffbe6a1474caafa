//! Stage 9: running the plugins on a page.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use scrape_core::frontier::Task;
use scrape_core::model::SkipReason;
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_sandbox::{CallMode, Calls, Chain, FollowUp, PluginSet, ScopeCheck};

use super::context::{Context, check_plugin_request};
use super::failure_log::FailureLog;
use super::plugin_results::{PluginResults, ResultKey};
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

impl Extractor {
    /// Returns an extractor that calls the plugins in this mode.
    pub fn new(plugins: Arc<PluginSet>, mode: CallMode) -> Self {
        Self { plugins, mode, failure_log: FailureLog::default(), has_warned_of_unread_request: AtomicBool::new(false) }
    }

    /// Returns the plugins.
    pub fn plugins(&self) -> &PluginSet {
        &self.plugins
    }

    /// Returns the plugins, for another extractor to run.
    pub fn shared_plugins(&self) -> Arc<PluginSet> {
        Arc::clone(&self.plugins)
    }

    /// Returns the plugins as they are now. A later swap does not change the chain.
    pub fn chain(&self) -> Chain {
        Chain::new(self.plugins.slots(), self.mode)
    }

    /// Judges a page that cannot be fetched again, and extracts from it unless that refuses it.
    pub fn judge_and_extract(&self, page: &Arc<Page>, key: ResultKey, check_scope: ScopeCheck) -> PluginResults {
        let chain = self.chain();
        let mut calls = Calls::default();
        match chain.judge(page, &mut calls) {
            Ok(()) => chain.extract(page, check_scope, &mut calls),
            Err(failure) => calls.failure = Some(failure),
        }

        let mut results = PluginResults::default();
        results.add(calls, key);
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

/// A crawled page that is in stages 9 and 10.
pub struct PageInProcess<'a> {
    /// The run.
    pub context: &'a Context,
    /// The request that the page answers.
    pub task: &'a Task,
    /// The plugins that the page meets.
    pub chain: &'a Chain,
    /// The page.
    pub page: &'a Arc<Page>,
    /// The key of its records.
    pub key: ResultKey<'a>,
    /// Whether its fetch has succeeded. If not, it is an error page that some plugin has asked for.
    pub is_success: bool,
}

/// Runs the plugins on a crawled page, and adds what they give to `results`.
pub fn extract(current: &PageInProcess, results: &mut PluginResults, outcome: &mut Outcome) {
    let PageInProcess { context, page, .. } = current;
    let note = RefCell::new(outcome.note.as_deref_mut());
    let check_scope = |url: &_| {
        let checked = check_plugin_request(&context.config, &context.scope, url, page.depth);
        if let (Err(SkipReason::OffSite), Some(note)) = (checked, &mut *note.borrow_mut()) {
            note.add_other_host(host_of(url));
        }
        checked
    };
    let mut calls = Calls::default();
    current.chain.extract(page, &check_scope, &mut calls);

    let with_output = calls.outputs.iter().filter(|output| !output.extraction.is_empty());
    let plugins_with_output: Vec<String> = with_output.map(|output| output.plugin.name().to_owned()).collect();
    if let Some(observe) = &context.page_observer {
        observe(page, &plugins_with_output);
    }
    outcome.results.needs_rendering =
        current.is_success && plugins_with_output.is_empty() && seems_to_need_rendering(page);

    results.add(calls, current.key);
    context.extractor.warn_of_unread_request(&results.follow_ups);
}

/// Returns whether scripts seem to build the page. A page with no DOM yet is parsed for this only if it has no link.
fn seems_to_need_rendering(page: &Page) -> bool {
    let has_no_links = || page.links().is_ok_and(|links| links.hrefs.is_empty());
    let is_cheap_to_check = page.has_dom() || (page.body.len() < MAX_BYTES_PARSED_FOR_ADVICE && has_no_links());
    is_cheap_to_check && page.needs_rendering()
}
