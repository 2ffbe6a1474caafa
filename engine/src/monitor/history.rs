//! A few records, followed through the runs that are kept.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::store::Runs;
use scrape_core::compare::{self, Row};
use scrape_core::model::{Key, fields};
use scrape_core::policy::domain::site_of;

/// By site, kind and key: each run that saw the record, and what it saw.
pub type Histories = BTreeMap<(String, String, String), Vec<(u32, Row)>>;

/// `is_wanted` is given a record's kind, key and URL.
pub fn of(runs: &dyn Runs, numbers: &[u32], is_wanted: impl Fn(&str, &str, &str) -> bool) -> Result<Histories> {
    let mut histories = Histories::new();
    for &number in numbers {
        runs.each_record(number, |record| {
            let url = fields::url_in(&fields::of(&record.json)?);
            let key = if let Key::Text(key) = record.key { key } else { Key::from_position(&url, record.place) };
            if is_wanted(&record.kind, &key, &url) {
                let sightings = histories.entry((site_of(&url).to_owned(), record.kind, key)).or_default();
                if sightings.last().is_none_or(|(run, _)| *run != number) {
                    sightings.push((number, compare::normalised(&record.json)?));
                }
            }
            Ok(())
        })?;
    }
    Ok(histories)
}
