//! A crawl's state, health and counts, as `engine status --json` and the servers give them.

use anyhow::Result;
use scrape_core::model::Stats;
use serde_json::{Map, Value, json};

use crate::monitor::health::HealthRecord;
use crate::store::{Run, StoredRun, Worker};

/// What is known of a crawl at one moment. The default is that of a crawl which has never run.
#[derive(Clone, Default)]
pub struct Status {
    /// The run that is described, which is usually the latest.
    pub run: Option<Run>,
    /// Whether a process is crawling.
    pub is_running: bool,
    /// The crawl's health as of that run.
    pub health: HealthRecord,
    /// The workers that have joined the run, if it is shared.
    pub workers: Vec<Worker>,
}

impl Status {
    /// Reads the status of a stored run.
    pub fn read(stored: &StoredRun) -> Result<Self> {
        let runs = stored.runs();
        let run = stored.run();
        Ok(Self {
            run: Some(run.clone()),
            is_running: stored.is_running,
            health: HealthRecord::current(&*runs, run)?,
            workers: runs.workers(run.number)?,
        })
    }

    /// Returns `running`, `finished` or `stopped`, or `new` if there is no run.
    pub fn state(&self) -> &'static str {
        match &self.run {
            _ if self.is_running => "running",
            Some(run) if run.finished.is_some() => "finished",
            Some(_) => "stopped",
            None => "new",
        }
    }

    /// Returns the status of the crawl called `name`. Its fields are a released interface.
    pub fn to_json(&self, name: &str) -> Value {
        let run = self.run.as_ref();
        let no_stats = Stats::default();
        let stats = run.map_or(&no_stats, |run| &run.stats);
        let finished = run.and_then(|run| run.finished);
        let mut failures = Map::new();
        for (label, occurrences) in &stats.failures {
            failures.insert(label.clone(), occurrences.count.into());
        }
        json!({
            "name": name,
            "run": run.map(|run| run.number),
            "state": self.state(),
            "health": self.health.health(),
            "problems": self.health.problems,
            "health_since": self.health.since,
            "health_run": self.health.run,
            "replay": run.is_some_and(|run| run.is_replay),
            "fetched": stats.fetched,
            "reused": stats.reused,
            "rendered": stats.rendered,
            "failed": stats.failed(),
            "queued": stats.queued(),
            "records": stats.records,
            "failures": failures,
            "started_at": run.map(|run| run.started_at),
            "finished_at": finished.map(|(finished_at, _)| finished_at),
            "ending": finished.map(|(_, reason)| reason),
            "workers": self.workers,
        })
    }
}
