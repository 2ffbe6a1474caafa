//! The routes that summarise a run: its state, its statistics and hosts, and its plugins.

use std::cmp::Reverse;

use anyhow::Result;
use scrape_core::frontier::HostState;
use serde_json::{Value, json};

use super::Crawl;
use super::view::RunView;
use crate::job::status::Status;
use crate::log::{Line, LogBuffer, Topic};
use crate::store::StoredRun;

const MAX_HOSTS_SHOWN: usize = 100;
/// How many of a plugin's log lines are shown, and how many messages about its versions.
const MAX_LINES_SHOWN: usize = 100;
/// How many recent pages the playground offers.
const MAX_PAGES_OFFERED: usize = 50;

/// Returns the `/api/state` response: the run's status, the list of runs, and what this client may control.
pub fn state(crawl: &Crawl, stored: &StoredRun, may_command: bool) -> Result<Value> {
    let mut state = Status::read(stored)?.to_json(&crawl.name);
    state["runs"] = stored.runs().numbers()?.into();
    state["is_paused"] = crawl.is_paused().into();
    // This field says whether the dashboard has a job's controls.
    state["has_helm"] = crawl.job.is_some().into();
    state["may_command"] = may_command.into();
    Ok(state)
}

/// Returns the `/api/overview` response: the run's counts, response times, workers and hosts.
pub fn statistics(crawl: &Crawl, stored: &StoredRun, view: &RunView) -> Result<Value> {
    let stats = &stored.run().stats;
    let live_hosts = match crawl.snapshot(view.run) {
        Some(snapshot) => snapshot.hosts,
        None => Vec::new(),
    };
    Ok(json!({
        "is_behind": view.is_behind,
        "workers": crawl.runs.workers(view.run)?,
        "fetched": stats.fetched,
        "reused": stats.reused,
        "failed": stats.failed(),
        "queued": stats.queued(),
        "records": stats.records,
        "failures": stats.failures,
        "mean": view.timeline.response_times.mean(),
        "p95": view.timeline.response_times.p95(),
        "steps": view.timeline.to_json(),
        "hosts": host_rows(view, live_hosts),
        "host_count": view.hosts.len(),
    }))
}

/// Returns the table of hosts. The hosts in the crawl's snapshot come first, led by those that have queued requests.
/// The others follow, from the most pages to the fewest.
fn host_rows(view: &RunView, mut live_hosts: Vec<HostState>) -> Vec<Value> {
    live_hosts.sort_by(|a, b| (a.queued == 0, &a.host).cmp(&(b.queued == 0, &b.host)));
    let mut rows = Vec::new();
    for host in live_hosts.iter().take(MAX_HOSTS_SHOWN) {
        rows.push(host_row(view, &host.host, Some(host)));
    }

    let mut all_hosts: Vec<_> = view.hosts.iter().collect();
    all_hosts.sort_unstable_by_key(|(name, counts)| (Reverse(counts.fetched + counts.failed), *name));
    for (name, _) in all_hosts {
        if rows.len() == MAX_HOSTS_SHOWN {
            break;
        }
        let is_live = live_hosts.iter().any(|host| host.host == *name);
        if !is_live {
            rows.push(host_row(view, name, None));
        }
    }
    rows
}

fn host_row(view: &RunView, name: &str, live: Option<&HostState>) -> Value {
    let counts = view.hosts.get(name).copied().unwrap_or_default();
    json!({ "host": name, "fetched": counts.fetched, "failed": counts.failed, "live": live })
}

/// Returns the `/api/plugins` response: each plugin's counts and messages, and recent pages for the playground.
pub fn plugins(crawl: &Crawl, stored: &StoredRun, view: &RunView) -> Value {
    let log = &crawl.log;
    let mut plugins = Vec::new();
    for (name, stats) in &stored.run().stats.plugins {
        plugins.push(json!({
            "name": name,
            "label": crawl.plugin_labels.get(name),
            "tally": stats,
            "log": latest_lines(log, stored, Topic::Log(name.clone())),
            "swaps": latest_lines(log, stored, Topic::Swap(name.clone())),
        }));
    }

    let pages = view.feed.pages().filter(|page| !page.source.is_sitemap());
    let urls: Vec<_> = pages.take(MAX_PAGES_OFFERED).map(|page| &page.url).collect();
    json!({ "is_behind": view.is_behind, "plugins": plugins, "pages": urls })
}

/// Returns the latest lines on a topic that were logged during the run, the newest first.
fn latest_lines(log: &LogBuffer, stored: &StoredRun, topic: Topic) -> Vec<Line> {
    let run = stored.run();
    let is_during_run = |line: &Line| {
        line.time >= run.started_at && run.finished.is_none_or(|(finished_at, _)| line.time <= finished_at)
    };
    let lines = log.lines(|line| line.topic == topic && is_during_run(line));
    lines.into_iter().rev().take(MAX_LINES_SHOWN).collect()
}
