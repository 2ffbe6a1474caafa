//! The repairs that the engine has applied to a crawl's selectors by itself. They are kept with the crawl's state,
//! since only a person changes the config. A repair holds for as long as the config has the value that it replaced.

use anyhow::{Context, Result};
use scrape_core::config::PluginSpec;
use scrape_learn::config_text;
use scrape_learn::repair::value_at;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Runs, Table};

/// The key of the one row, which holds all the repairs as JSON.
const ROW_KEY: u64 = 0;

/// One change to a plugin's config.
#[derive(Clone, Serialize, Deserialize)]
pub struct AppliedRepair {
    /// The plugin's name.
    pub plugin: String,
    /// The keys that lead to the value in the plugin's config.
    pub path: Vec<String>,
    /// The value that had stopped working.
    pub old: Value,
    /// The value that is used in its place.
    pub new: Value,
    /// The run in which the repair was found.
    pub run: u32,
    /// Whether that run was given up, so that another could read its pages with the repair.
    pub ends_run: bool,
}

impl AppliedRepair {
    /// Says what has been changed, as in ``name = "h1"` is now `name = ".title"``.
    pub fn describe(&self) -> String {
        let key = self.path.last().map_or("", String::as_str);
        format!("`{}` is now `{}`", config_text::line(key, &self.old), config_text::line(key, &self.new))
    }
}

/// A crawl's repairs, the oldest first.
#[derive(Clone, Default)]
pub struct AppliedRepairs(pub Vec<AppliedRepair>);

impl AppliedRepairs {
    /// Reads the repairs. It reads nothing unless one of these plugins repairs itself.
    pub fn load(runs: &dyn Runs, plugins: &[PluginSpec]) -> Result<Self> {
        if !plugins.iter().any(|plugin| plugin.repairs_itself) {
            return Ok(Self::default());
        }
        let Some(Some(json)) = runs.tables().get::<String>(Table::Repairs, &[ROW_KEY])?.pop() else {
            return Ok(Self::default());
        };
        Ok(Self(serde_json::from_str(&json).context("the stored repairs are damaged")?))
    }

    /// Replaces the stored repairs.
    pub fn save(&self, runs: &dyn Runs) -> Result<()> {
        runs.tables().put(Table::Repairs, [(ROW_KEY, serde_json::to_string(&self.0)?)])
    }

    /// Returns whether the numbered run has been given up for one of the repairs.
    pub fn gives_up(&self, run: u32) -> bool {
        self.0.iter().any(|repair| repair.ends_run && repair.run == run)
    }

    /// Changes a plugin's config by the repairs that still hold for it, and returns those.
    pub fn apply(&self, spec: &mut PluginSpec) -> Vec<&AppliedRepair> {
        let mut config: Value = serde_json::from_str(&spec.config).unwrap_or_default();
        let mut written = config.clone();
        let mut applied = Vec::new();
        for repair in self.0.iter().filter(|repair| spec.repairs_itself && repair.plugin == spec.name) {
            if let Some(value) = value_at(&mut config, &repair.path).filter(|value| **value == repair.old) {
                value.clone_from(&repair.new);
                applied.push(repair);
            }
        }
        // A site may go back to its old design, so that a second repair undoes the first.
        applied.retain(|repair| value_at(&mut config, &repair.path) != value_at(&mut written, &repair.path));
        if !applied.is_empty() {
            spec.config = config.to_string();
        }
        applied
    }
}
