//! Compiles a new version of a plugin, and accepts or refuses it. This runs on the reloader thread, while the crawl
//! keeps using the current version. Every refusal is logged here.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use scrape_core::config::{PluginSpec, Problem, Problems, SwapPolicy};
use scrape_core::text::duration;
use scrape_sandbox::{Plugin, Sandbox, Slot, Source};

use super::Criteria;
use super::dry_run::DryRun;
use super::trial::{Neighbours, Trial};

/// A slot that is to go into the plugin set.
pub struct Replacement {
    /// The slot, which holds the accepted version.
    pub slot: Arc<Slot>,
    /// The message to log once the slot is in use.
    pub message: String,
}

/// A new version that has been compiled, but has not had its dry run.
pub struct Candidate<'a> {
    spec: &'a PluginSpec,
    plugin: Arc<Plugin>,
    /// The version that it would replace, or `None` if the plugin is new.
    current: Option<&'a Arc<Plugin>>,
    load_time: Duration,
}

impl<'a> Candidate<'a> {
    /// Compiles a new version. If that fails, it logs the problems, quoting `config_sources`, and returns `None`.
    pub fn load(
        spec: &'a PluginSpec,
        source: Result<Source, Problem>,
        current: Option<&'a Arc<Plugin>>,
        sandbox: &Sandbox,
        config_sources: &Problems,
    ) -> Option<Self> {
        let start = Instant::now();
        let loaded = match source {
            Ok(source) => Plugin::load(spec, source, sandbox),
            Err(problem) => Err(vec![problem]),
        };
        match loaded {
            Ok(plugin) => Some(Self { spec, plugin: Arc::new(plugin), current, load_time: start.elapsed() }),
            Err(problems) => {
                let refusal = refusal_message(&spec.label, current.is_some());
                warn_about(&spec.name, format_args!("{refusal}.\n{}", config_sources.to_error(&problems)));
                None
            }
        }
    }

    /// Gives the candidate a dry run on recent pages. If it is refused, this logs the reason and returns `None`.
    pub fn evaluate(self, criteria: &Criteria, neighbours: &Neighbours) -> Option<Replacement> {
        let name = self.spec.name.as_str();
        // The plugin may have been renamed, and its pages are kept under the name that it has been running with.
        let running_name = match self.current {
            Some(current) => current.name(),
            None => name,
        };
        let pages = criteria.recent_pages.pages_for(running_name);
        let trial = Trial::new(self.current, &self.plugin, neighbours, criteria.check.is_some());
        let dry_run = DryRun::run(&trial, &pages);
        let message = self.swap_message(&dry_run);

        if self.spec.swap == SwapPolicy::Force {
            return Some(Replacement { slot: Slot::trusted(self.plugin), message });
        }
        if let Some(reason) = dry_run.rejection_reason(criteria.check.as_ref()) {
            let refusal = refusal_message(&self.spec.label, self.current.is_some());
            warn_about(name, format_args!("{refusal}: {reason}. To use it anyway, add swap = \"force\" to its table."));
            return None;
        }
        // A canary slot rolls back if the new version then fails in the crawl.
        Some(Replacement { slot: Slot::canary(self.plugin, self.current.cloned()), message })
    }

    fn swap_message(&self, dry_run: &DryRun) -> String {
        let change = match self.current {
            Some(current) => format!("is swapped from {} to {}", current.hash(), self.plugin.hash()),
            None => format!("is added as {}", self.plugin.hash()),
        };
        format!("Plugin `{}` {change}, loaded in {}. {}", self.spec.label, duration(self.load_time), dry_run.report())
    }
}

/// Returns the start of the message that says that a version is refused.
fn refusal_message(label: &str, has_current_version: bool) -> String {
    if has_current_version {
        format!("the new version of plugin `{label}` is refused, and the current one goes on")
    } else {
        format!("the new plugin `{label}` is refused")
    }
}

fn warn_about(plugin: &str, message: impl Display) {
    tracing::warn!(topic = "swap", plugin, "{message}");
}
