//! A run's state, health and counts, as `engine status --json` and the dashboard's `/status` give them.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::monitor::health::HealthRecord;
use crate::store::StoredRun;

/// Returns `finished`, `running` or `stopped`.
pub fn state(stored: &StoredRun) -> &'static str {
    if stored.run().finished.is_some() {
        "finished"
    } else if stored.is_running {
        "running"
    } else {
        "stopped"
    }
}

/// Returns the status of a run of the crawl called `name`. Its fields are a released interface.
pub fn describe(name: &str, stored: &StoredRun) -> Result<Value> {
    let run = stored.run();
    let mut failures = Map::new();
    for (label, occurrences) in &run.stats.failures {
        failures.insert(label.clone(), occurrences.count.into());
    }
    let health = HealthRecord::current(&*stored.runs(), run)?;
    Ok(json!({
        "name": name,
        "run": run.number,
        "state": state(stored),
        "health": health.health(),
        "problems": health.problems,
        "health_since": health.since,
        "health_run": health.run,
        "replay": run.is_replay,
        "fetched": run.stats.fetched,
        "failed": run.stats.failed(),
        "queued": run.stats.queued(),
        "records": run.stats.records,
        "failures": failures,
        "started_at": run.started_at,
        "finished_at": run.finished.map(|(finished_at, _)| finished_at),
        "ending": run.finished.map(|(_, reason)| reason),
        "workers": stored.runs().workers(run.number)?,
    }))
}
