//! Puts the repaired version of a plugin into a crawl's plugin set.

use std::sync::Arc;

use anyhow::{Result, ensure};
use scrape_core::config::{PluginSpec, Problems};
use scrape_sandbox::{Plugin, PluginSet, Slot, Source};

use super::Criteria;
use super::candidate::{Candidate, Replacement};
use super::reloader::active;
use super::trial::Neighbours;
use crate::store::AppliedRepairs;

/// Applies the repairs of earlier runs, which were checked then, to a set that no other thread uses yet.
pub fn apply_stored(plugins: &PluginSet, repairs: &AppliedRepairs) -> Result<()> {
    let current = plugins.slots();
    let mut slots = current.to_vec();
    for slot in &mut slots {
        let Some(mut spec) = slot.active().map(|plugin| plugin.spec().clone()) else { continue };
        if !repairs.apply(&mut spec).is_empty() {
            *slot = Slot::trusted(Arc::new(Plugin::from_spec(&spec, &plugins.sandbox)?));
        }
    }
    ensure!(plugins.replace(&current, slots), "the plugins were swapped before the run began");
    Ok(())
}

/// Swaps the version `current` for the one that `spec` describes, if that passes the dry run that an edit must pass.
/// Returns whether it did.
pub fn swap(plugins: &PluginSet, current: &Arc<Plugin>, spec: &PluginSpec, criteria: &Criteria) -> bool {
    let slots = plugins.slots();
    let is_current = |slot: &Arc<Slot>| slot.active().is_some_and(|active| Arc::ptr_eq(active, current));
    // A person may have edited the plugin while the repair was being looked for.
    let Some(position) = slots.iter().position(is_current) else { return false };

    let neighbours = Neighbours { above: active(&slots[..position]), below: active(&slots[position + 1..]) };
    let source = Source::read(spec, &plugins.sandbox);
    let candidate = Candidate::load(spec, source, Some(current), &plugins.sandbox, &Problems::default());
    let Some(Replacement { slot, message }) = candidate.and_then(|it| it.evaluate(criteria, &neighbours)) else {
        return false;
    };

    let mut new_slots = slots.to_vec();
    new_slots[position] = slot;
    let is_swapped = plugins.replace(&slots, new_slots);
    if is_swapped {
        tracing::info!(topic = "swap", plugin = spec.name, "{message}");
    }
    is_swapped
}
