//! Compares two runs, and reports the pages and records that differ. The runs are never held in memory.

use anyhow::Result;
use rusqlite::Connection;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::config::ChangeFields;
use scrape_core::text::{clip, counted, record_noun};

use super::missing_records::{MissingRecords, PendingRemoval};
use super::pairing::{self, RecordId, RecordPair, RecordVersion, digest, text_field};
use super::{Change, ChangeKind, DiffRules, Event};
use crate::store::{Run, Runs};

/// The example in a warning about keys is clipped to this many characters.
const EXAMPLE_WIDTH: usize = 200;

/// Two runs that are loaded for comparison.
pub struct Diff<'a> {
    /// The database that [`pairing::load`] has filled.
    scratch: Connection,
    runs: &'a dyn Runs,
    later: &'a Run,
    rules: DiffRules,
}

/// The result of comparing the two versions of a record.
enum Comparison {
    /// There is nothing to report.
    Nothing,
    /// The record was added, changed or removed.
    Change(Change),
    /// The record is missing, but may not be gone.
    Pending(PendingRemoval),
}

impl<'a> Diff<'a> {
    /// Loads both runs. With no earlier run, only [`Self::key_warnings`] may be used.
    pub fn load(
        runs: &'a dyn Runs,
        earlier: Option<u32>,
        later: &'a Run,
        change_fields: &ChangeFields,
        rules: DiffRules,
    ) -> Result<Self> {
        let scratch = pairing::load(runs, earlier, later.number, change_fields, rules)?;
        Ok(Self { scratch, runs, later, rules })
    }

    /// Returns a warning for each kind that has null keys in the later run, and for each that has repeated keys.
    pub fn key_warnings(&self) -> Result<Vec<String>> {
        let null_keys =
            "SELECT kind, count(*), min(position) FROM record WHERE side = 1 AND has_null_key GROUP BY kind";
        let mut warnings = self.warn_about_keys(null_keys, |kind, count| {
            format!("{} had no value in the field that `key` names", counted(count, &record_noun(kind)))
        })?;

        let repeated_keys = "SELECT kind, count(*), min(key) FROM repeated_key WHERE side = 1 GROUP BY kind";
        warnings.extend(self.warn_about_keys(repeated_keys, |kind, count| {
            format!("{} came with different records", counted(count, &format!("{kind} key")))
        })?);
        Ok(warnings)
    }

    /// Makes a warning of each row of `sql`, which selects a kind, a count and an example.
    fn warn_about_keys(&self, sql: &str, describe_problem: impl Fn(&str, u64) -> String) -> Result<Vec<String>> {
        let mut statement = self.scratch.prepare(sql)?;
        let mut rows = statement.query([])?;
        let mut warnings = Vec::new();
        while let Some(row) = rows.next()? {
            let (kind, count, example): (String, i64, String) = row.try_into()?;
            let problem = describe_problem(&kind, count as u64);
            let example = clip(&example, EXAMPLE_WIDTH);
            warnings.push(format!("{problem}, such as {example}; those records are known by their pages"));
        }
        Ok(warnings)
    }

    /// Visits an event for each page that has gone down or come back, in the order of their URLs.
    pub fn pages(&self, visit: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
        let mut statement = self.scratch.prepare(
            "SELECT DISTINCT later.url, later.detail
             FROM page later
             JOIN page earlier ON earlier.url = later.url AND earlier.side = 0
             WHERE later.side = 1
                 AND later.is_watched
                 AND earlier.is_watched
                 AND (later.detail IS NULL) <> (earlier.detail IS NULL)
             ORDER BY later.url",
        )?;

        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let url = row.get(0)?;
            let event = match row.get(1)? {
                Some(detail) => Event::Down { url, detail },
                None => Event::Up { url },
            };
            visit(event)?;
        }
        Ok(())
    }

    /// Passes each record that differs in any field to `visit`, and each that is missing but may not be gone to
    /// `visit_pending`. It can be called only once.
    pub fn each_record_change(
        &self,
        visit: &mut dyn FnMut(Event) -> Result<()>,
        visit_pending: &mut dyn FnMut(&PendingRemoval) -> Result<()>,
    ) -> Result<()> {
        let missing_records = MissingRecords::new(&self.scratch, self.runs, self.later, self.rules)?;
        pairing::each_pair(&self.scratch, |pair| match compare(pair, &missing_records)? {
            Comparison::Nothing => Ok(()),
            Comparison::Change(change) => visit(Event::Record(change)),
            Comparison::Pending(pending) => visit_pending(&pending),
        })
    }
}

fn compare(pair: RecordPair, missing_records: &MissingRecords) -> Result<Comparison> {
    match (pair.before, pair.after) {
        (Some(before), Some(after)) => compare_versions(pair.id, before, after),
        (Some(before), None) => judge_missing(pair.id, before, missing_records),
        (None, Some(after)) => {
            let record = parse_normalised(&after.json)?;
            Ok(changed(ChangeKind::Added, pair.id, after.position, None, Some(record)))
        }
        (None, None) => Ok(Comparison::Nothing),
    }
}

/// Compares a record that both runs have. The engine's own fields, which start with `_`, are ignored.
fn compare_versions(id: RecordId, before: RecordVersion, after: RecordVersion) -> Result<Comparison> {
    // Most records are unchanged, and this finds them without parsing.
    if plugin_fields_text(&before.json) == plugin_fields_text(&after.json) {
        return Ok(Comparison::Nothing);
    }

    let old_record = parse_normalised(&before.json)?;
    let new_record = parse_normalised(&after.json)?;
    let is_plugin_field = |name: &str| !name.starts_with('_');
    if digest(&old_record, is_plugin_field) == digest(&new_record, is_plugin_field) {
        return Ok(Comparison::Nothing);
    }
    Ok(changed(ChangeKind::Changed, id, after.position, Some(old_record), Some(new_record)))
}

/// Returns the start of a record's JSON, up to the engine's own fields. Those come last, and begin with `_url`.
fn plugin_fields_text(json: &str) -> &str {
    let end = json.rfind("\"_url\":").unwrap_or(json.len());
    &json[..end]
}

/// Decides whether a record that only the earlier run has was removed.
fn judge_missing(id: RecordId, before: RecordVersion, missing_records: &MissingRecords) -> Result<Comparison> {
    let mut missing = match &before.pending {
        Some(json) => serde_json::from_str(json)?,
        None => PendingRemoval {
            key: id.key.clone(),
            position: before.position.clone(),
            record: parse_normalised(&before.json)?,
            route: Vec::new(),
            count_before_drop: None,
        },
    };

    if missing_records.was_only_requested_manually(text_field(&missing.record, "_url"))? {
        return Ok(Comparison::Nothing);
    }
    if missing_records.may_still_exist(&id.site, &id.kind, &mut missing)? {
        return Ok(Comparison::Pending(missing));
    }
    Ok(changed(ChangeKind::Removed, id, before.position, Some(missing.record), None))
}

/// Builds a change. A record that has no key is reported under its position.
fn changed(change: ChangeKind, id: RecordId, position: String, before: Option<Row>, after: Option<Row>) -> Comparison {
    let key = id.key.unwrap_or(position);
    Comparison::Change(Change { change, site: id.site, kind: id.kind, key, before, after })
}
