//! One row of the table of crawls. A server and `engine status FOLDER` both make it from the config and the state.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use scrape_core::model::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::config_files::ConfigFiles;
use super::definition::Definition;
use super::planner::{LatestRun, Planner, Situation};
use super::schedule_file;
use crate::job::status::Status;
use crate::monitor::health::{Cause, Health, HealthRecord, Problem};
use crate::store::{Runs, StoredRun};

/// How many finished runs a summary lists.
const RECENT_RUN_COUNT: usize = 12;

/// A crawl at one moment.
#[derive(Clone)]
pub struct Summary {
    /// The crawl's name.
    pub name: String,
    /// Its config file.
    pub config_path: PathBuf,
    /// Its latest run and its health.
    pub status: Status,
    /// Its schedule, as it is shown to users.
    pub schedule: Option<String>,
    /// When its next run is due. It is `None` if none will start unless someone asks.
    pub next_run_at: Option<Timestamp>,
    /// Its latest finished runs, the oldest first.
    pub recent_runs: Vec<RecentRun>,
    /// Whether a server has paused it.
    pub is_paused: bool,
    /// How many of a server's requests for it await a response.
    pub in_flight: usize,
}

/// The result of one finished run.
#[derive(Clone, Serialize)]
pub struct RecentRun {
    run: u32,
    /// How many records it has.
    pub records: u64,
    health: Health,
}

impl Summary {
    /// Returns the summary of a crawl of whose state nothing is known.
    pub(super) fn without_state(definition: &Definition) -> Self {
        Self {
            name: definition.name.clone(),
            config_path: definition.path.clone(),
            status: Status::default(),
            schedule: definition.config.schedule.as_ref().map(ToString::to_string),
            next_run_at: None,
            recent_runs: Vec::new(),
            is_paused: false,
            in_flight: 0,
        }
    }

    /// Reads the crawl's state. The recent runs of the `previous` summary are used again if no run has ended since.
    pub(super) fn read(definition: &Definition, runs: &Arc<dyn Runs>, previous: Option<&Self>) -> Result<Self> {
        let status = match StoredRun::find(runs, None)? {
            Some(stored) => Status::read(&stored)?,
            None => Status {
                health: HealthRecord::load_from_failure_file(&**runs)?.unwrap_or_default(),
                ..Status::default()
            },
        };
        let version = |status: &Status| status.run.as_ref().map(|run| (run.opened_at, run.finished));
        let recent_runs = match previous {
            Some(previous) if version(&previous.status) == version(&status) => previous.recent_runs.clone(),
            _ => read_recent_runs(&**runs)?,
        };

        let situation = Situation {
            schedule: definition.config.schedule.as_ref(),
            config_changed_at: definition.changed_at,
            is_shared: definition.config.state.database.is_some(),
            latest: Some(&LatestRun::read(runs, &definition.config)?),
            now: Timestamp::now(),
        };
        let next_run_at = Planner::new(schedule_file::read(runs.folder())).plan(&situation).next_run_at;
        Ok(Self { status, next_run_at, recent_runs, ..Self::without_state(definition) })
    }

    /// Adds the problem that the state cannot be read.
    pub(super) fn with_unreadable_state(mut self, error: &anyhow::Error) -> Self {
        self.add_problem(Problem::new(Cause::Error, format_args!("the state cannot be read: {error:#}")), None);
        self
    }

    /// Adds the problem that the config cannot be used, in place of any that has been stored about it.
    pub(super) fn add_config_problem(&mut self, problem: Problem, definition: &Definition) {
        self.add_problem(problem, Some(definition.changed_at));
        self.next_run_at = None;
    }

    fn add_problem(&mut self, problem: Problem, since: Option<Timestamp>) {
        let health = &mut self.status.health;
        if health.health() != Health::Failing {
            health.since = since;
        }
        health.run = None;
        health.problems = vec![problem];
    }

    /// Returns the keys of `engine status --json`, and those of a served crawl. They are a released interface.
    pub fn to_json(&self) -> Value {
        let mut json = self.status.to_json(&self.name);
        json["config"] = self.config_path.display().to_string().into();
        json["schedule"] = json!(self.schedule);
        json["next_run_at"] = json!(self.next_run_at);
        json["recent_runs"] = json!(self.recent_runs);
        json
    }
}

fn read_recent_runs(runs: &dyn Runs) -> Result<Vec<RecentRun>> {
    let mut recent_runs = Vec::new();
    for run in runs.finished(u32::MAX)?.take(RECENT_RUN_COUNT) {
        let run = run?;
        let health = HealthRecord::load(runs, &run)?.unwrap_or_default().health();
        recent_runs.push(RecentRun { run: run.number, records: run.stats.records, health });
    }
    recent_runs.reverse();
    Ok(recent_runs)
}

/// Puts the least healthy crawls first, and otherwise sorts them by name.
pub(super) fn sort(summaries: &mut [Summary]) {
    summaries.sort_by_cached_key(|summary| (Reverse(summary.status.health.health()), summary.name.clone()));
}

/// Returns a summary of each crawl in a folder of configs, whether or not a server is running them.
pub fn summarise_folder(folder: &Path) -> Result<Vec<Summary>> {
    let mut summaries = Vec::new();
    for definition in ConfigFiles::open(&[folder.to_owned()])?.definitions() {
        let mut summary = Summary::without_state(&definition);
        if let Some(state) = &definition.state {
            summary = match state.open().and_then(|runs| Summary::read(&definition, &runs, None)) {
                Ok(summary) => summary,
                Err(error) => summary.with_unreadable_state(&error),
            };
        }

        // A server may have secrets in its environment that this process lacks. If it cannot use the config either,
        // it has stored that.
        let lacks_variable = definition.mistakes.as_ref().is_some_and(|mistakes| mistakes.lacks_variable());
        let may_be_usable = lacks_variable && summary.status.run.is_some();
        if !may_be_usable && let Some(problem) = definition.problem() {
            summary.add_config_problem(problem, &definition);
        }
        summaries.push(summary);
    }
    sort(&mut summaries);
    Ok(summaries)
}
