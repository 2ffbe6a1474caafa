//! What the plugins of a chain have done for one request or page.

use std::sync::Arc;
use std::time::Duration;

use scrape_core::model::Failure;

use crate::{Extraction, Plugin};

/// The calls that have been made for one request or page.
#[derive(Default)]
pub struct Calls {
    /// One entry for each plugin that has been called, in the config's order.
    pub outputs: Vec<PluginOutput>,
    /// The first failure of any of them.
    pub failure: Option<Failure>,
}

/// What one plugin has done, over all of its calls.
pub struct PluginOutput {
    /// The version that was called last.
    pub plugin: Arc<Plugin>,
    /// The plugin's position in its chain.
    pub position: usize,
    /// How long its calls took.
    pub time: Duration,
    /// Its records, as later plugins have transformed them, and its requests.
    pub extraction: Extraction,
    /// Its first failure.
    pub failure: Option<Failure>,
}

impl Calls {
    /// Notes a call. A plugin that fails loses what it has given for the page, so that a retry can store all of that.
    pub(super) fn add(&mut self, position: usize, version: &Arc<Plugin>, time: Duration, failure: Option<&Failure>) {
        let index = self.outputs.partition_point(|output| output.position < position);
        if self.outputs.get(index).is_none_or(|output| output.position != position) {
            let plugin = Arc::clone(version);
            let output = PluginOutput {
                plugin,
                position,
                time: Duration::ZERO,
                extraction: Extraction::default(),
                failure: None,
            };
            self.outputs.insert(index, output);
        }

        let output = &mut self.outputs[index];
        output.plugin = Arc::clone(version);
        output.time += time;
        if let Some(failure) = failure {
            output.extraction = Extraction::default();
            output.failure.get_or_insert_with(|| failure.clone());
            self.failure.get_or_insert_with(|| failure.clone());
        }
    }

    /// Adds the records and requests of a call that has been noted.
    pub(super) fn extend(&mut self, position: usize, extraction: Extraction) {
        if let Some(output) = self.outputs.iter_mut().find(|output| output.position == position) {
            output.extraction.records.extend(extraction.records);
            output.extraction.follow_ups.extend(extraction.follow_ups);
        }
    }

    /// Returns whether the plugin at `position` has failed.
    pub(super) fn has_failed(&self, position: usize) -> bool {
        self.outputs.iter().any(|output| output.position == position && output.failure.is_some())
    }
}
