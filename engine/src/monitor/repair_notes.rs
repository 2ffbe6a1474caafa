//! What a run's analysis says about repairs: which ones a person could ask for, and which the engine has applied.

use anyhow::Result;
use scrape_core::config::Config;
use scrape_core::text::quoted;
use serde::{Deserialize, Serialize};

use super::{FillHistory, RunStats};
use crate::store::{AppliedRepairs, Runs};

/// An offer names no more fields than this.
const MAX_NAMED_FIELDS: usize = 4;

/// Something to tell the user about a repair.
#[derive(Clone, Serialize, Deserialize)]
pub struct RepairNote {
    /// What is said.
    pub message: String,
    /// What it is about.
    pub topic: RepairTopic,
}

/// What a [`RepairNote`] is about.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairTopic {
    /// Fields have gone empty on this site.
    Offer(String),
    /// The engine has applied a repair since the run before.
    NewRepair,
    /// A repair from an earlier run is still in use.
    EarlierRepair,
}

fn command(config: &Config) -> String {
    format!("engine repair {}", quoted(&config.file.to_string_lossy()))
}

/// Returns an offer for each site on which fields have gone empty in the numbered run, whose counts are `stats`.
pub fn offers(runs: &dyn Runs, run: u32, stats: &RunStats, config: &Config) -> Result<Vec<RepairNote>> {
    let mut notes = Vec::new();
    for spec in config.plugins.iter().filter(|spec| spec.is_select()) {
        for (site, fields) in FillHistory::load(runs, spec, run - 1)?.emptied(stats, true) {
            let mut names: Vec<String> = fields.iter().take(MAX_NAMED_FIELDS).map(|name| format!("`{name}`")).collect();
            if fields.len() > MAX_NAMED_FIELDS {
                names.push("others".to_owned());
            }
            let message = format!(
                "{site} may have been redesigned. To look for new selectors for {}, run: {}",
                names.join(", "),
                command(config)
            );
            notes.push(RepairNote { message, topic: RepairTopic::Offer(site.to_owned()) });
        }
    }
    Ok(notes)
}

/// Returns a note about each repair that is in use. `baseline` is the run that this one is compared with.
pub fn in_use(runs: &dyn Runs, baseline: Option<u32>, config: &Config) -> Result<Vec<RepairNote>> {
    let repairs = AppliedRepairs::load(runs, &config.plugins)?;
    let mut notes = Vec::new();
    for spec in &config.plugins {
        for repair in repairs.apply(&mut spec.clone()) {
            let message = format!(
                "plugin `{}` was repaired in run {}: {}. To put that in the config, run: {} --write",
                spec.label,
                repair.run,
                repair.describe(),
                command(config)
            );
            let is_new = baseline.is_none_or(|baseline| repair.run > baseline);
            notes.push(RepairNote {
                message,
                topic: if is_new { RepairTopic::NewRepair } else { RepairTopic::EarlierRepair },
            });
        }
    }
    Ok(notes)
}
