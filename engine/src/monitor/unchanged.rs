//! Finds the records that a run has reused from the one before, so that the comparison can leave them out.
//!
//! A record is left out only if it is the same in both runs to the last byte, and no other record could be paired with
//! it. That takes about 60 bytes of memory for each record, and saves sorting them all on disk.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use scrape_core::model::{Key, Record, fields};

/// The records of an earlier run, and how they recur in a later one.
#[derive(Default)]
pub struct Recurrences {
    hasher: RandomState,
    /// How often the later run has each of the earlier run's records, by a hash of the whole record.
    counts: HashMap<u64, u32>,
    /// Whether each group has had only one record so far. A group is all the records that could be paired with each other.
    is_single: HashMap<u64, bool>,
}

impl Recurrences {
    /// Notes a record of the earlier run. All of those come first.
    pub fn add_earlier(&mut self, record: &Record) -> Result<()> {
        self.counts.insert(self.hash(record), 0);
        let is_single = self.is_single.entry(self.group(record)?);
        is_single.and_modify(|is_single| *is_single = false).or_insert(record.key != Key::Null);
        Ok(())
    }

    /// Notes a record of the later run, and returns whether the earlier run has the very same.
    pub fn add_later(&mut self, record: &Record) -> Result<bool> {
        let hash = self.hash(record);
        if let Some(count) = self.counts.get_mut(&hash) {
            *count += 1;
            return Ok(true);
        }
        self.mark_shared(self.group(record)?);
        Ok(false)
    }

    /// Notes a record that the earlier run was already missing.
    pub fn add_pending(&mut self, kind: &str, key: Option<&str>, position: &str) {
        self.mark_shared(self.group_of(kind, key, position));
    }

    /// Takes a record of the earlier run. It returns how often the later run has the very same, which only the first of
    /// several such records is told, and whether nothing else could be paired with it.
    pub fn take(&mut self, record: &Record) -> Result<(u32, bool)> {
        let count = self.counts.remove(&self.hash(record)).unwrap_or(0);
        Ok((count, count == 1 && self.is_single.get(&self.group(record)?) == Some(&true)))
    }

    fn mark_shared(&mut self, group: u64) {
        self.is_single.entry(group).and_modify(|is_single| *is_single = false);
    }

    fn hash(&self, record: &Record) -> u64 {
        self.hasher.hash_one((&record.json, record.position, key_text(record), record.key == Key::Null))
    }

    fn group(&self, record: &Record) -> Result<u64> {
        if let Some(key) = key_text(record) {
            return Ok(self.group_of(&record.kind, Some(key), ""));
        }
        let position = record.substitute_key(&fields::record_url(&fields::parse(&record.json)?));
        Ok(self.group_of(&record.kind, None, &position))
    }

    /// Groups records by less than they are paired by, which can only keep more of them in the comparison.
    fn group_of(&self, kind: &str, key: Option<&str>, position: &str) -> u64 {
        let without_scheme = position.split_once("://").map_or(position, |(_, rest)| rest);
        let location = without_scheme.replace("www.", "");
        self.hasher.hash_one((kind, key.unwrap_or(&location)))
    }
}

/// Returns a record's key, if it has one.
pub fn key_text(record: &Record) -> Option<&str> {
    match &record.key {
        Key::Text(key) => Some(key),
        Key::Unset | Key::Null => None,
    }
}
