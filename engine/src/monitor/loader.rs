//! Fills the scratch database in which [`pairing`](super::pairing) compares two runs.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rusqlite::params;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::config::ChangeFields;
use scrape_core::model::{Cause, Key, PageEntry, Record, Source, fields};
use scrape_core::policy::domain::site_of;

use super::DiffRules;
use super::attachments::{self, LAST_VALUES, PENDING_REMOVALS};
use super::last_values::{LastValues, record_hash};
use super::missing_records::PendingRemoval;
use super::pairing::{digest, text_field};
use super::unchanged::{Recurrences, key_text};
use crate::store::scratch::Scratch;
use crate::store::{Run, Runs};

/// One of the two runs. The discriminant is the value of the `side` columns.
#[derive(Clone, Copy)]
enum Side {
    Earlier = 0,
    Later = 1,
}

/// Adds runs to a scratch database that has the tables of `pairing`.
pub struct Loader<'a> {
    /// The database.
    pub scratch: &'a Scratch,
    /// Where the runs are read from.
    pub runs: &'a dyn Runs,
    /// The fields that count as a change.
    pub change_fields: &'a ChangeFields,
    /// Which records are not compared.
    pub rules: DiffRules,
    /// Whether the records' JSON is stored, which only a comparison needs.
    pub keeps_json: bool,
}

/// The values from which a row of the `record` table is made.
struct RecordEntry<'a> {
    side: Side,
    row: &'a Row,
    key: Option<&'a str>,
    has_null_key: bool,
    position: &'a str,
    json: &'a str,
    pending: Option<&'a str>,
}

impl Loader<'_> {
    /// Adds the records of a run that is compared with no other.
    pub fn add_alone(&self, run: u32) -> Result<()> {
        self.add_records(Side::Later, run)
    }

    /// Adds two runs, and the earlier one's pending removals and last values.
    pub fn add_both(&self, earlier: u32, later: &Run) -> Result<()> {
        self.add_pending_removals(earlier)?;
        self.add_last_values(earlier)?;
        let mut wanted_urls = None;
        if later.stats.reused == 0 {
            self.add_records(Side::Earlier, earlier)?;
            self.add_records(Side::Later, later.number)?;
        } else {
            self.add_records_except_reused(earlier, later.number)?;
            // The other pages matter only for judging a record that is missing.
            if !self.may_lack_records()? {
                wanted_urls = Some(self.failed_urls([earlier, later.number])?);
            }
        }

        if wanted_urls.as_ref().is_none_or(|urls| !urls.is_empty()) {
            self.add_pages(Side::Earlier, earlier, wanted_urls.as_ref())?;
            self.add_pages(Side::Later, later.number, wanted_urls.as_ref())?;
        }
        Ok(())
    }

    /// Adds the records of both runs, but only counts those that have no bearing on the comparison.
    fn add_records_except_reused(&self, earlier: u32, later: u32) -> Result<()> {
        let mut recurrences = Recurrences::default();
        self.runs.each_record(earlier, |record| recurrences.add_earlier(&record))?;
        self.runs.each_record(later, |record| {
            if recurrences.add_later(&record)? { Ok(()) } else { self.add_record(Side::Later, &record) }
        })?;
        self.scratch.each_row("SELECT kind, key, position FROM record WHERE pending IS NOT NULL", [], |row| {
            let (kind, key, position): (String, Option<String>, String) = row.try_into()?;
            recurrences.add_pending(&kind, key.as_deref(), &position);
            Ok(())
        })?;

        let has_last_values = self.scratch.first_row::<(i64,)>("SELECT 1 FROM last_values", [])?.is_some();
        let mut counts = HashMap::<(String, String), i64>::new();
        self.runs.each_record(earlier, |record| {
            let (later_count, is_alone) = recurrences.take(&record)?;
            if is_alone {
                let fields = fields::parse(&record.json)?;
                let url = fields::record_url(&fields);
                // A record's last values are passed on to the later run when it is compared.
                if !(has_last_values && self.has_last_values(&record, &fields::plugin(&fields), &url)?) {
                    *counts.entry((site_of(&url).to_owned(), record.kind.clone())).or_default() += 1;
                    return Ok(());
                }
            }
            for _ in 0..later_count {
                self.add_record(Side::Later, &record)?;
            }
            self.add_record(Side::Earlier, &record)
        })?;

        for ((site, kind), count) in counts {
            self.scratch.execute("INSERT INTO unchanged VALUES (?, ?, ?)", params![site, kind, count])?;
        }
        Ok(())
    }

    fn has_last_values(&self, record: &Record, plugin: &str, url: &str) -> Result<bool> {
        let hash = record_hash(plugin, &record.kind, key_text(record), &record.substitute_key(url));
        Ok(self.scratch.first_row::<(i64,)>("SELECT 1 FROM last_values WHERE hash = ?", [hash])?.is_some())
    }

    /// Returns false if the later run has every record of the earlier one, in the same place.
    fn may_lack_records(&self) -> Result<bool> {
        let sql = "
            SELECT 1 FROM (
                SELECT site, kind, key, position, plugin FROM record WHERE side = 0
                EXCEPT
                SELECT site, kind, key, position, plugin FROM record WHERE side = 1
            )";
        Ok(self.scratch.first_row::<(i64,)>(sql, [])?.is_some())
    }

    fn failed_urls(&self, runs: [u32; 2]) -> Result<HashSet<String>> {
        let mut urls = HashSet::new();
        for run in runs {
            if self.runs.run(run)?.is_some_and(|run| run.stats.failed() == 0) {
                continue;
            }
            self.runs.each_page(run, |page| {
                urls.extend(page.error.map(|_| page.url));
                Ok(())
            })?;
        }
        Ok(urls)
    }

    fn add_records(&self, side: Side, run: u32) -> Result<()> {
        self.runs.each_record(run, |record| self.add_record(side, &record))
    }

    fn add_record(&self, side: Side, record: &Record) -> Result<()> {
        let row = parse_normalised(&record.json)?;
        if self.rules.is_volatile(text_field(&row, "_plugin"), &record.kind) {
            return Ok(());
        }

        self.insert_record(RecordEntry {
            side,
            row: &row,
            key: key_text(record),
            has_null_key: record.key == Key::Null,
            position: &record.substitute_key(text_field(&row, "_url")),
            json: if self.keeps_json { &record.json } else { "" },
            pending: None,
        })
    }

    /// Adds the earlier run's pending removals as if that run had had them, so that they are compared again.
    fn add_pending_removals(&self, earlier: u32) -> Result<()> {
        for pending in attachments::read::<PendingRemoval>(self.runs, earlier, PENDING_REMOVALS)? {
            let pending = pending?;
            self.insert_record(RecordEntry {
                side: Side::Earlier,
                row: &pending.record,
                key: pending.key.as_deref(),
                has_null_key: false,
                position: &pending.position,
                json: &serde_json::to_string(&pending.record)?,
                pending: Some(&serde_json::to_string(&pending)?),
            })?;
        }
        Ok(())
    }

    fn add_last_values(&self, earlier: u32) -> Result<()> {
        for line in attachments::read::<LastValues>(self.runs, earlier, LAST_VALUES)? {
            let line = line?;
            let json = serde_json::to_string(&line.values)?;
            self.scratch.execute("INSERT OR IGNORE INTO last_values VALUES (?, ?)", params![line.record, json])?;
        }
        Ok(())
    }

    fn insert_record(&self, entry: RecordEntry) -> Result<()> {
        let kind = text_field(entry.row, "_kind");
        let plugin = text_field(entry.row, "_plugin");
        let values = params![
            entry.side as i64,
            site_of(text_field(entry.row, "_url")),
            kind,
            entry.key,
            entry.position,
            plugin,
            digest(entry.row, |name| self.change_fields.includes(name)),
            entry.has_null_key,
            entry.json,
            entry.pending,
            record_hash(plugin, kind, entry.key, entry.position),
        ];
        self.scratch.execute("INSERT INTO record VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// Adds a run's page log, or only its entries for `wanted_urls`, without the links that were only checked.
    fn add_pages(&self, side: Side, run: u32, wanted_urls: Option<&HashSet<String>>) -> Result<()> {
        self.runs.each_page(run, |page| {
            if page.source == Source::Check || wanted_urls.is_some_and(|urls| !urls.contains(&page.url)) {
                return Ok(());
            }
            let values = params![
                side as i64,
                page.url,
                page.final_url,
                page.parent,
                page.depth,
                page.detail,
                page.is_gone(),
                is_watched(&page),
                site_of(&page.url),
                page.source.is_manual(),
                page.content_type.as_deref().unwrap_or_default(),
            ];
            self.scratch.execute("INSERT INTO page VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            Ok(())
        })
    }
}

/// Returns whether a page's outcome shows if the page is up or down.
///
/// A plugin's failure never does. Nor does a page that the site has retired, that was too large or that was never
/// requested, unless it is a seed.
fn is_watched(page: &PageEntry) -> bool {
    if page.error == Some(Cause::Plugin) {
        return false;
    }
    let is_excused = page.error == Some(Cause::TooLarge) || page.is_gone() || page.attempts == 0;
    page.source.is_seed() || !is_excused
}
