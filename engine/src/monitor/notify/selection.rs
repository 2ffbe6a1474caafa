//! Decides which items a run has for a `[[notify]]` table. Nothing else in this module knows what a run is about.

use std::collections::BTreeSet;

use anyhow::Result;
use scrape_core::config::{Config, Notify, NotifyTopic};

use super::item::Item;
use crate::monitor::{Event, RunAnalysis, events};
use crate::store::{Run, Runs};

/// A run's items, in the order in which they are sent. They are read as they are needed, since there may be millions.
pub type Items<'a> = Box<dyn Iterator<Item = Result<Item>> + 'a>;

/// Returns every item of a run that a table asks for, whether or not it has been sent.
///
/// `reported_down` has the pages that the table has already been told are down in this run.
pub fn select<'a>(
    runs: &'a dyn Runs,
    run: &Run,
    config: &'a Config,
    notify: &'a Notify,
    reported_down: &BTreeSet<String>,
) -> Result<Items<'a>> {
    if run.is_replay {
        return Ok(Box::new(std::iter::empty()));
    }
    let analysis = RunAnalysis::load(runs, run.number)?.unwrap_or_default();
    let has_baseline = analysis.baseline.is_some();

    let mut check_items = Vec::new();
    if notify.on.contains(&NotifyTopic::Checks) && (has_baseline || analysis.alerts_without_baseline) {
        let notes = &analysis.repair_notes;
        check_items.extend(analysis.new_failed_checks.iter().map(|failure| Item::from_check_failure(failure, notes)));
        check_items.extend(notes.iter().filter_map(Item::from_new_repair));
    }

    let check_items = check_items.into_iter().map(Ok);
    // A first run has been compared with nothing, so it has no events.
    if !has_baseline {
        return Ok(Box::new(check_items));
    }
    Ok(Box::new(check_items.chain(event_items(runs, run.number, config, notify, reported_down)?)))
}

/// Returns the items about pages and records.
fn event_items<'a>(
    runs: &'a dyn Runs,
    run: u32,
    config: &'a Config,
    notify: &'a Notify,
    reported_down: &BTreeSet<String>,
) -> Result<Items<'a>> {
    let recoveries = recovered_pages(runs, run, reported_down)?.into_iter().map(|url| Ok(Event::Up { url }));
    let all_events = recoveries.chain(events(runs, run)?);
    Ok(Box::new(all_events.filter_map(|event| match event {
        Ok(event) if is_wanted(&event, config, notify) => Some(Ok(Item::from_event(&event, &config.change_fields))),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    })))
}

/// Returns whether an event passes a table's `on`, `kind` and `when` settings.
fn is_wanted(event: &Event, config: &Config, notify: &Notify) -> bool {
    let Event::Record(change) = event else { return notify.on.contains(&NotifyTopic::Pages) };

    let is_wanted_kind = notify.kind.as_ref().is_none_or(|kind| *kind == change.kind);
    if !notify.on.contains(&NotifyTopic::Changes) || !is_wanted_kind {
        return false;
    }
    if notify.when.is_empty() {
        return change.is_significant(&config.change_fields);
    }
    notify.when.iter().any(|condition| change.meets(condition))
}

/// Returns the pages that were reported as down, but that the run no longer lists as down because a retry fetched them.
fn recovered_pages(runs: &dyn Runs, run: u32, reported_down: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let mut recovered = reported_down.clone();
    if recovered.is_empty() {
        return Ok(recovered);
    }
    for event in events(runs, run)? {
        match event {
            Ok(Event::Down { url, .. }) => _ = recovered.remove(&url),
            Err(error) if !is_malformed(&error) => return Err(error),
            // A malformed event is reported when the run's items are read.
            _ => {}
        }
    }
    Ok(recovered)
}

/// Returns whether an error among a run's items concerns only one of them, so that the next can still be read.
pub fn is_malformed(error: &anyhow::Error) -> bool {
    error.is::<serde_json::Error>()
}
