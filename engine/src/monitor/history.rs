//! Follows a few records through the runs that are kept. It reads each run whole, and holds only the wanted records.
//!
//! As in a comparison, different records that share a key are told apart by their pages.

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::compare::{self, Row};
use scrape_core::model::{Key, Record, fields};
use scrape_core::policy::domain::site_of;

use super::pairing::{digest, text_field};
use crate::store::Runs;

/// One record across runs.
pub struct History {
    /// The site of the record's page.
    pub site: String,
    /// The record's kind.
    pub kind: String,
    /// The record's key or, if it has none, its URL and its position on the page.
    pub key: String,
    /// Whether another record has the same site, kind and key.
    pub has_shared_key: bool,
    /// The number of each run that has the record, the oldest first, with the record in that run.
    pub versions: Vec<(u32, Row)>,
}

/// Identifies a record by one of its versions.
pub struct RecordRef {
    /// The record's kind.
    pub kind: String,
    /// The record's key or, if it has none, its URL and its position on the page.
    pub key: String,
    /// The URL of the version's page.
    pub url: String,
    /// The [`values_digest`] of the version.
    pub digest: i64,
}

/// Hashes the values that a plugin has given a record.
pub fn values_digest(record: &Row) -> i64 {
    digest(record, |name| !name.starts_with('_'))
}

impl RecordRef {
    /// Returns the reference to a record that has this kind and key.
    pub fn new(kind: &str, key: &str, version: &Row) -> Self {
        let url = text_field(version, "_url").to_owned();
        Self { kind: kind.to_owned(), key: key.to_owned(), url, digest: values_digest(version) }
    }

    /// Returns the position of the record's history. The page decides among histories with the same key, and the values
    /// among those on the same page.
    fn position_in(&self, histories: &[History]) -> Option<usize> {
        let score = |history: &History| {
            let on_page = history.versions.iter().filter(|(_, record)| text_field(record, "_url") == self.url);
            let best = on_page.map(|(_, record)| if values_digest(record) == self.digest { 2 } else { 1 }).max();
            best.or((!history.has_shared_key).then_some(0))
        };
        let candidates = histories.iter().enumerate().filter(|(_, history)| self.has_key_of(history));
        let scored = candidates.filter_map(|(position, history)| Some((score(history)?, position)));
        scored.rev().max_by_key(|&(score, _)| score).map(|(_, position)| position)
    }

    fn has_key_of(&self, history: &History) -> bool {
        history.key == self.key && history.kind == self.kind && history.site == site_of(&self.url)
    }
}

/// Returns the histories of the wanted records in these runs. `is_wanted` is given a record's kind, key and URL.
pub fn load(runs: &dyn Runs, numbers: &[u32], is_wanted: impl Fn(&str, &str, &str) -> bool) -> Result<Vec<History>> {
    let mut collector = Collector::default();
    for &number in numbers {
        runs.each_record(number, |record| collector.add(number, record, &is_wanted, |_| true))?;
    }
    Ok(collector.into_histories())
}

/// Returns the history of each of these records that is in these runs, in the same order and without repeats.
pub fn load_referenced(runs: &dyn Runs, numbers: &[u32], wanted: &[RecordRef]) -> Result<Vec<History>> {
    let is_wanted = |kind: &str, key: &str, url: &str| {
        wanted.iter().any(|record| record.key == key && record.kind == kind && site_of(&record.url) == site_of(url))
    };
    let is_wanted_page = |url: &str| wanted.iter().any(|record| page_of(&record.url) == page_of(url));

    let mut collector = Collector::default();
    for &number in numbers {
        runs.each_record(number, |record| match &record.key {
            // Most records are ruled out without being parsed.
            Key::Text(key) if !wanted.iter().any(|wanted| wanted.key == *key) => Ok(()),
            _ => collector.add(number, record, is_wanted, is_wanted_page),
        })?;
    }

    let histories = collector.into_histories();
    let positions: Vec<usize> = wanted.iter().filter_map(|record| record.position_in(&histories)).collect();
    let mut histories: Vec<Option<History>> = histories.into_iter().map(Some).collect();
    Ok(positions.into_iter().filter_map(|position| histories[position].take()).collect())
}

/// Returns a URL without its scheme and any `www.`, since a site may change those.
fn page_of(url: &str) -> &str {
    let without_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    without_scheme.strip_prefix("www.").unwrap_or(without_scheme)
}

/// Gathers the records of each site, kind and key.
#[derive(Default)]
struct Collector(BTreeMap<(String, String, String), RecordsOfKey>);

/// The records that have one site, kind and key, in the order of their runs.
#[derive(Default)]
struct RecordsOfKey {
    versions: Vec<Version>,
    /// The latest run that has such a record, and the digest of its first.
    first_in_run: Option<(u32, i64)>,
    is_shared: bool,
}

struct Version {
    run: u32,
    page: String,
    /// How many records with the same key come before this one on its page.
    rank: usize,
    record: Row,
}

impl Collector {
    /// Adds a record if it is wanted. Any number of records may share a key, so after a run's first, only those on
    /// wanted pages are kept.
    fn add(
        &mut self,
        run: u32,
        record: Record,
        is_wanted: impl Fn(&str, &str, &str) -> bool,
        is_wanted_page: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let url = fields::record_url(&fields::parse(&record.json)?);
        let key = record.key_or_substitute(&url);
        if !is_wanted(&record.kind, &key, &url) {
            return Ok(());
        }

        let row = compare::parse_normalised(&record.json)?;
        let of_key = self.0.entry((site_of(&url).to_owned(), record.kind.clone(), key)).or_default();
        match of_key.first_in_run {
            Some((first_run, first_digest)) if first_run == run => {
                of_key.is_shared |= first_digest != values_digest(&row);
                if !is_wanted_page(&url) {
                    return Ok(());
                }
            }
            _ => of_key.first_in_run = Some((run, values_digest(&row))),
        }

        let page = page_of(&url).to_owned();
        let previous = of_key.versions.last().filter(|previous| previous.run == run && previous.page == page);
        let rank = previous.map_or(0, |previous| previous.rank + 1);
        of_key.versions.push(Version { run, page, rank, record: row });
        Ok(())
    }

    fn into_histories(self) -> Vec<History> {
        let mut histories = Vec::new();
        for ((site, kind, key), of_key) in self.0 {
            let mut by_place: BTreeMap<_, Vec<(u32, Row)>> = BTreeMap::new();
            for Version { run, page, rank, record } in of_key.versions {
                let versions = by_place.entry(of_key.is_shared.then_some((page, rank))).or_default();
                // If a run has the same record more than once, the first stands for all.
                if versions.last().is_none_or(|(last_run, _)| *last_run != run) {
                    versions.push((run, record));
                }
            }
            for versions in by_place.into_values() {
                let has_shared_key = of_key.is_shared;
                histories.push(History {
                    site: site.clone(),
                    kind: kind.clone(),
                    key: key.clone(),
                    has_shared_key,
                    versions,
                });
            }
        }
        histories
    }
}
