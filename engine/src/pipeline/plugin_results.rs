//! Gathers what the plugins have done for one request, in the form that the store takes.

use scrape_core::model::{Cause, Failure, Fingerprint, Request};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_sandbox::{Calls, FollowUp, PluginOutput};
use url::Url;

use crate::store::PluginResult;

/// What some records are about. A run stores one plugin's records for one key only once.
#[derive(Clone, Copy)]
pub struct ResultKey<'a> {
    fingerprinter: &'a Fingerprinter,
    url: &'a Url,
    /// The fingerprint of the request.
    pub fingerprint: Fingerprint,
    status: u16,
}

impl<'a> ResultKey<'a> {
    /// Returns the key of the response to `request`, which came from `url` with this status.
    pub fn for_request(fingerprinter: &'a Fingerprinter, url: &'a Url, request: &Request, status: Option<u16>) -> Self {
        Self { fingerprinter, url, fingerprint: fingerprinter.for_request(url, request), status: status.unwrap_or(0) }
    }

    /// Returns the fingerprint of one plugin's records under this key.
    pub fn for_plugin(self, plugin: &str) -> Fingerprint {
        self.fingerprinter.for_plugin_result(self.fingerprint, self.status, plugin)
    }

    /// Returns the key of the failure of `request`, which was first sent to `url`. It is the same however the request
    /// fails, and differs from that of any response.
    pub fn for_failure(fingerprinter: &'a Fingerprinter, url: &'a Url, request: &Request) -> Self {
        let first_hop = Request { redirects: Vec::new(), ..request.clone() };
        Self::for_request(fingerprinter, url, &first_hop, None)
    }
}

/// What all the plugins have made of one request.
#[derive(Default)]
pub struct PluginResults {
    /// Each plugin's records or failure.
    pub plugin_results: Vec<PluginResult>,
    /// The requests that the plugins have made.
    pub follow_ups: Vec<FollowUp>,
    /// The first failure, if there has been any.
    pub failure: Option<Failure>,
}

impl PluginResults {
    /// Adds the results of some calls. A plugin that is called more than once for a page counts as having read it once.
    pub fn add(&mut self, calls: Calls, key: ResultKey) {
        if self.failure.is_none() {
            self.failure = calls.failure;
        }
        for PluginOutput { plugin, time, extraction, failure, .. } in calls.outputs {
            self.follow_ups.extend(extraction.follow_ups);
            // A page that passes one of the engine's own limits is no failure of the plugin's.
            let own_failure = failure.filter(|failure| failure.cause == Cause::Plugin);
            self.add_result(PluginResult {
                plugin: plugin.name().to_owned(),
                label: plugin.label().to_owned(),
                version: plugin.hash().to_owned(),
                time,
                fingerprint: key.for_plugin(plugin.name()),
                records: extraction.records,
                failure: own_failure.map(|failure| format!("{}: {}", key.url, failure.detail)),
            });
        }
    }

    fn add_result(&mut self, mut result: PluginResult) {
        let can_be_joined = |earlier: &PluginResult| {
            earlier.plugin == result.plugin && (earlier.records.is_empty() || result.records.is_empty())
        };
        let Some(index) = self.plugin_results.iter().position(can_be_joined) else {
            return self.plugin_results.push(result);
        };

        if result.records.is_empty() {
            let earlier = &mut self.plugin_results[index];
            earlier.time += result.time;
            earlier.failure = earlier.failure.take().or(result.failure);
        } else {
            // The later result takes the earlier one's place at the end, so that records stay in the config's order.
            let earlier = self.plugin_results.remove(index);
            result.time += earlier.time;
            result.failure = earlier.failure.or(result.failure);
            self.plugin_results.push(result);
        }
    }
}
