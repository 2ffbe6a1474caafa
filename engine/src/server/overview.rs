//! The routes that summarise a run: its state, and its statistics and hosts.

use std::cmp::Reverse;

use anyhow::Result;
use scrape_core::frontier::HostState;
use scrape_core::model::Timestamp;
use serde_json::{Value, json};

use super::Crawl;
use super::view::RunView;
use crate::job::status::Status;
use crate::store::StoredRun;

const MAX_HOSTS_SHOWN: usize = 100;

/// Returns the `/api/state` response: the run's status, the list of runs, and what this client may control.
pub fn state(crawl: &Crawl, stored: &StoredRun, may_command: bool) -> Result<Value> {
    let mut state = Status::read(stored)?.to_json(&crawl.name);
    state["runs"] = stored.runs().numbers()?.into();
    state["is_paused"] = crawl.is_paused().into();
    state["is_stopping"] = crawl.job.as_ref().is_some_and(|job| job.controls.is_stopping()).into();
    state["has_controls"] = crawl.job.is_some().into();
    state["latest_run"] = json!(stored.runs().latest()?.map(|latest| latest.number));
    state["may_command"] = may_command.into();
    Ok(state)
}

/// Returns the `/api/overview` response: the run's counts, response times, workers and hosts.
pub fn statistics(crawl: &Crawl, stored: &StoredRun, view: &RunView) -> Result<Value> {
    let stats = &stored.run().stats;
    let is_paused = stored.is_running && crawl.is_paused();
    let mut live_hosts = crawl.snapshot(view.run).map(|snapshot| snapshot.hosts).unwrap_or_default();
    if is_paused {
        for host in &mut live_hosts {
            host.waiting = "The end of the pause".to_owned();
        }
    }
    let idle_time = Timestamp::now().since(view.last_fetched_at.max(stored.run().opened_at));
    Ok(json!({
        "is_behind": view.is_behind,
        "is_running": stored.is_running,
        "is_paused": is_paused,
        "idle_seconds": if stored.is_running && !is_paused { idle_time.as_secs() } else { 0 },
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
