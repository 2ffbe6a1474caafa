//! Picks out the records of a run that were added or changed, for an output with `only = "changed"`.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::config::{ChangeFields, Config, Publish};
use scrape_core::model::{Record, fields};

use super::analysis::find_earlier;
use super::health::HealthRecord;
use super::{Change, Diff, DiffRules, Event, Finding, RunAnalysis, events};
use crate::store::{Run, Runs};

/// The added and changed records of one run, as hashes.
#[derive(Default)]
pub struct ChangedRecords {
    /// Whether there is no earlier run, so that every record is new.
    is_everything: bool,
    hasher: RandomState,
    /// The URLs of the records' pages, which rule out most other records cheaply.
    urls: HashSet<u64>,
    rows: HashSet<u64>,
}

impl ChangedRecords {
    /// Compares a run that has been analysed with the last one that an output with this `publish` was given.
    pub fn find(runs: &dyn Runs, run: &Run, config: &Config, publish: Publish, rules: DiffRules) -> Result<Self> {
        let baseline = RunAnalysis::load(runs, run.number)?.and_then(|analysis| analysis.baseline);
        let was_given = |earlier: &Run| match publish {
            Publish::Always => Ok(earlier.stats.fetched_any()),
            // What changed in a run that was held back has not reached the output yet.
            Publish::Passed => HealthRecord::has_passed(runs, earlier),
        };
        let is_baseline_kept = baseline.map(|number| runs.run(number)).transpose()?.flatten().is_some();
        let last_given = if is_baseline_kept { find_earlier(runs, run, was_given)? } else { baseline };

        let mut changed = Self { is_everything: last_given.is_none(), ..Self::default() };
        if last_given == baseline {
            for event in events(runs, run.number)? {
                if let Event::Record(change) = event? {
                    changed.add(&change, &config.change_fields);
                }
            }
        } else if last_given.is_some() {
            Diff::load(runs, last_given, run, &config.change_fields, rules)?.records(&mut |finding| {
                if let Finding::Change(mut change) = finding {
                    change.after = change.after.as_ref().map(as_stored).transpose()?;
                    changed.add(&change, &config.change_fields);
                }
                Ok(())
            })?;
        }
        Ok(changed)
    }

    fn add(&mut self, change: &Change, change_fields: &ChangeFields) {
        if let Some(row) = change.after.as_ref().filter(|_| change.is_significant(change_fields)) {
            self.urls.insert(self.hasher.hash_one(change.url()));
            self.rows.insert(self.hasher.hash_one(row));
        }
    }

    /// Returns whether a record of the run is among them.
    pub fn contains(&self, record: &Record) -> bool {
        if self.is_everything {
            return true;
        }
        let Ok(fields) = fields::parse(&record.json) else { return false };
        if !self.urls.contains(&self.hasher.hash_one(&*fields::record_url(&fields))) {
            return false;
        }
        let row = parse_normalised(&record.json).and_then(|row| as_stored(&row));
        row.is_ok_and(|row| self.rows.contains(&self.hasher.hash_one(&row)))
    }
}

/// Returns a row as it is read back from a run's stored changes, which can differ in the last digit of a fraction.
fn as_stored(row: &Row) -> serde_json::Result<Row> {
    serde_json::from_str(&serde_json::to_string(row)?)
}
