//! A run's state and counts, as `engine status --json` and `/status` give them.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::store::StoredRun;

pub fn state(stored: &StoredRun) -> &'static str {
    match stored.run().finished {
        Some(_) => "finished",
        None if stored.is_running => "running",
        None => "stopped",
    }
}

pub fn describe(name: &str, stored: &StoredRun) -> Result<Value> {
    let (run, stats) = (stored.run(), &stored.run().stats);
    let failures: Map<_, _> =
        stats.failures.iter().map(|(label, failures)| (label.clone(), failures.count.into())).collect();
    Ok(json!({ "name": name,
            "run": run.number,
            "state": state(stored),
            "replay": run.is_replay,
            "fetched": stats.fetched,
            "failed": stats.failed(),
            "queued": stats.queued(),
            "records": stats.records,
            "failures": failures,
            "started_at": run.started_at,
            "finished_at": run.finished.map(|(at, _)| at),
            "ending": run.finished.map(|(_, finish_reason)| finish_reason),
    "workers": stored.runs().workers(run.number)?,
    }))
}
