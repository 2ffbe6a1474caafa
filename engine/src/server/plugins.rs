//! `/api/plugins`: each plugin's counts, versions and messages.

use std::collections::BTreeSet;

use anyhow::Result;
use scrape_core::model::PluginStats;
use scrape_sandbox::PluginState;
use serde_json::{Value, json};

use super::Crawl;
use super::view::RunView;
use crate::log::{Line, Topic};
use crate::store::StoredRun;

/// How many of a plugin's log lines are shown, and how many messages about its versions.
const MAX_LINES_SHOWN: usize = 100;

/// Returns the run's plugins, including those that have read no page, and recent pages for the playground.
pub fn respond(crawl: &Crawl, stored: &StoredRun, view: &RunView) -> Result<Value> {
    let messages = crawl.messages_of(stored)?;
    // These counts were added up in the order of the commits, which shows the version that was used last.
    let counts = &view.timeline.stats.plugins;
    let states = crawl.job.as_ref().and_then(|job| job.controls.plugin_states(view.run));

    let mut names: BTreeSet<&str> = counts.keys().map(String::as_str).collect();
    match &states {
        Some(states) => names.extend(states.iter().map(|state| &*state.name)),
        None => names.extend(crawl.plugin_labels.names()),
    }
    for line in &messages {
        if let Topic::Swap(name) = &line.topic {
            names.insert(name);
        }
    }

    let mut plugins = Vec::new();
    for name in names {
        let stats = counts.get(name).cloned().unwrap_or_default();
        let state = states.iter().flatten().find(|state| state.name == name);
        let failed_versions = state.iter().flat_map(|state| &state.failed_versions);
        let in_use = match &states {
            Some(_) => state.and_then(|state| state.active_version.as_deref()),
            None => stats.versions.last().map(|(hash, _)| hash.as_str()),
        };
        plugins.push(json!({
            "name": name,
            "label": state.map_or(crawl.plugin_labels.get(name), |state| &state.label),
            "pages": stats.pages,
            "micros": stats.micros,
            "failures": stats.failures,
            "covered_failures": failed_versions.map(|version| version.covered_failures).sum::<u32>(),
            "versions": versions(&stats, state, in_use),
            "log": latest_lines(&messages, &Topic::Log(name.to_owned())),
            "swaps": latest_lines(&messages, &Topic::Swap(name.to_owned())),
        }));
    }
    Ok(json!({ "is_behind": view.is_behind, "plugins": plugins, "pages": view.recent_pages }))
}

/// Lists a plugin's versions, starting with the one in use. One may have been swapped in and have read no page.
fn versions(stats: &PluginStats, state: Option<&PluginState>, in_use: Option<&str>) -> Vec<Value> {
    let failed_versions = state.map_or(&[][..], |state| &state.failed_versions);
    let with_pages = stats.versions.iter().rev().map(|(hash, _)| hash.as_str());
    let with_failures = failed_versions.iter().rev().map(|version| version.hash.as_str());

    let mut listed = BTreeSet::new();
    let mut rows = Vec::new();
    for hash in in_use.into_iter().chain(with_pages).chain(with_failures).filter(|hash| listed.insert(*hash)) {
        let pages = stats.versions.iter().find(|(other, _)| other == hash).map_or(0, |(_, pages)| *pages);
        let is_rolled_back = failed_versions.iter().any(|version| version.hash == hash && version.is_rolled_back);
        rows.push(
            json!({ "hash": hash, "pages": pages, "is_in_use": in_use == Some(hash), "is_rolled_back": is_rolled_back }),
        );
    }
    rows
}

/// Returns the latest lines on a topic, the newest first.
fn latest_lines<'a>(messages: &'a [Line], topic: &Topic) -> Vec<&'a Line> {
    messages.iter().rev().filter(|line| line.topic == *topic).take(MAX_LINES_SHOWN).collect()
}
