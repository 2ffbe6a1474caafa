//! Follows a few records through the runs that are kept. It reads each run whole, and holds only the wanted records.

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::compare::{self, Row};
use scrape_core::model::{Key, fields};
use scrape_core::policy::domain::site_of;

use crate::store::Runs;

/// Maps a record's site, kind and key to its versions. Each version is a run's number, with the record in that run.
pub type Histories = BTreeMap<(String, String, String), Vec<(u32, Row)>>;

/// Collects the versions of the wanted records from these runs. `is_wanted` is given a record's kind, key and URL.
pub fn load(runs: &dyn Runs, run_numbers: &[u32], is_wanted: impl Fn(&str, &str, &str) -> bool) -> Result<Histories> {
    let mut histories = Histories::new();
    for &number in run_numbers {
        runs.each_record(number, |record| {
            let url = fields::record_url(&fields::parse(&record.json)?);
            let key = match &record.key {
                Key::Text(key) => key.clone(),
                Key::Unset | Key::Null => record.substitute_key(&url),
            };
            if !is_wanted(&record.kind, &key, &url) {
                return Ok(());
            }

            // If a run has the same record more than once, the first stands for all.
            let versions = histories.entry((site_of(&url).to_owned(), record.kind, key)).or_default();
            if versions.last().is_none_or(|(run, _)| *run != number) {
                versions.push((number, compare::parse_normalised(&record.json)?));
            }
            Ok(())
        })?;
    }
    Ok(histories)
}
