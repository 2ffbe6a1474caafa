//! Pairs the records and pages of two runs, in a scratch database.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::DiffRules;
use super::missing_records::Absences;
use super::{CARRIED, Change, ChangeKind, Event, attached};
use crate::store::scratch;
use crate::store::{Run, Runs};
use scrape_core::compare::{Row, normalised};
use scrape_core::config::ChangeFields;
use scrape_core::model::{Cause, Key, Record, Source};
use scrape_core::policy::domain::site_of;
use scrape_core::text::{clip, counted, record_of};

/// `side` is 0 for the earlier run and 1 for the later. `spot` is a record's page and place, and `key` may be null.
const SCHEMA: &str = "
    CREATE TABLE record (side, site, kind, key, spot, plugin, digest, is_null, json, carried);
    CREATE TABLE page (side, url, final_url, parent, depth, detail, is_gone, is_watched, site, is_asked);";

/// Where a record is, whatever its site's scheme and with or without `www.`.
const PLACE: &str = "replace(substr(spot, instr(spot, '://')), '://www.', '://') || ' ' || plugin";

/// A record that a run was missing, and that is compared again in the next.
#[derive(Serialize, Deserialize)]
pub struct Carried {
    pub key: Option<String>,
    pub spot: String,
    pub record: Row,
    /// The pages that led to it, from its own upward.
    pub route: Vec<String>,
    /// If it went missing when its site collapsed, how many records the site had before.
    pub collapsed_from: Option<u64>,
}

pub struct Diff<'a> {
    scratch: Connection,
    runs: &'a dyn Runs,
    later: &'a Run,
    change_fields: &'a ChangeFields,
    rules: DiffRules,
}

struct Sighting {
    spot: String,
    json: String,
    carried: Option<String>,
}

fn text<'a>(row: &'a Row, name: &str) -> &'a str {
    row.get(name).and_then(|value| value.as_str()).unwrap_or_default()
}

fn digest(row: &Row, counts: impl Fn(&str) -> bool) -> i64 {
    let of_field = |field| {
        let mut hasher = DefaultHasher::new();
        Hash::hash(&field, &mut hasher);
        hasher.finish() as i64
    };
    row.iter().filter(|(name, value)| counts(name) && !value.is_null()).map(of_field).fold(0, i64::wrapping_add)
}

impl<'a> Diff<'a> {
    pub fn load(
        runs: &'a dyn Runs,
        earlier: Option<u32>,
        later: &'a Run,
        change_fields: &'a ChangeFields,
        rules: DiffRules,
    ) -> Result<Self> {
        let diff = Self { scratch: scratch::open(SCHEMA)?, runs, later, change_fields, rules };
        for (side, number) in [earlier, Some(later.number)].into_iter().enumerate() {
            let Some(number) = number else { continue };
            runs.each_record(number, |record| diff.add_record(side as i64, &record, earlier.is_some()))?;
            if earlier.is_some() {
                diff.add_pages(side as i64, number)?;
            }
        }
        for carried in
            earlier.map(|number| attached::<Carried>(runs, number, CARRIED)).transpose()?.into_iter().flatten()
        {
            let carried = carried?;
            let json = serde_json::to_string(&carried.record)?;
            diff.insert(
                0,
                &carried.record,
                (carried.key.as_deref(), &carried.spot, false),
                &json,
                Some(serde_json::to_string(&carried)?),
            )?;
        }
        diff.lend_keys()?;
        // A key that tells two of a run's records apart by nothing is helped out by their pages.
        diff.scratch.execute_batch(
            "CREATE TABLE repeated AS SELECT side, site, kind, key FROM record WHERE key IS NOT NULL
                 GROUP BY site, kind, key, side HAVING min(digest) <> max(digest);
             CREATE INDEX repeated_by_key ON repeated (site, kind, key);
             CREATE INDEX page_by_url ON page (url, side);
             CREATE INDEX page_by_final_url ON page (final_url, side);",
        )?;
        Ok(diff)
    }

    /// A record that has a key in only one of the runs is known by it in both, if it is in the same place.
    fn lend_keys(&self) -> Result<()> {
        if self.scratch.query_row("SELECT count(key) NOT IN (0, count(*)) FROM record", [], |row| row.get(0))? {
            self.scratch.execute_batch(&format!(
            "CREATE INDEX record_by_key ON record (site, kind, key, side);
             CREATE TABLE lone AS SELECT side, kind, key, {PLACE} AS place FROM record one WHERE key IS NOT NULL AND NOT EXISTS (
                 SELECT * FROM record other WHERE (other.site, other.kind, other.key, other.side) = (one.site, one.kind, one.key, 1 - one.side));
             CREATE INDEX lone_by_place ON lone (place, kind, side);
             UPDATE record SET key = (SELECT key FROM lone WHERE (place, lone.kind, lone.side) = ({PLACE}, record.kind, 1 - record.side))
                 WHERE key IS NULL;"
        ))?;
        }
        Ok(())
    }

    fn add_record(&self, side: i64, record: &Record, keep_json: bool) -> Result<()> {
        let row = normalised(&record.json)?;
        if self.rules.is_volatile(text(&row, "_plugin"), &record.kind) {
            return Ok(());
        }
        let key = if let Key::Text(key) = &record.key { Some(key.as_str()) } else { None };
        let spot = Key::from_position(text(&row, "_url"), record.place);
        self.insert(side, &row, (key, &spot, record.key == Key::Null), if keep_json { &record.json } else { "" }, None)
    }

    fn insert(
        &self,
        side: i64,
        row: &Row,
        (key, spot, is_null): (Option<&str>, &str, bool),
        json: &str,
        carried: Option<String>,
    ) -> Result<()> {
        let (site, digest) = (site_of(text(row, "_url")), digest(row, |name| self.change_fields.counts(name)));
        let values =
            params![side, site, text(row, "_kind"), key, spot, text(row, "_plugin"), digest, is_null, json, carried];
        Ok(self
            .scratch
            .prepare_cached("INSERT INTO record VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(values)
            .map(drop)?)
    }

    fn add_pages(&self, side: i64, run: u32) -> Result<()> {
        let mut insert = self.scratch.prepare_cached("INSERT INTO page VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        self.runs.each_page(run, |page| {
            // A page that a shop has retired, or that a plugin failed on, has not gone down.
            let is_quiet =
                matches!(page.error, Some(Cause::Plugin | Cause::TooLarge)) || page.is_gone() || page.attempts == 0;
            let is_watched = !is_quiet || (page.source == Source::Seed && page.error != Some(Cause::Plugin));
            let values = params![
                side,
                page.url,
                page.final_url,
                page.parent,
                page.depth,
                page.detail,
                page.is_gone(),
                is_watched,
                site_of(&page.url),
                page.source.is_manual()
            ];
            Ok(if page.source == Source::Check { Ok(0) } else { insert.execute(values) }.map(drop)?)
        })
    }

    /// About the later run's keys that are null or repeated.
    pub fn key_warnings(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (sql, noun, problem) in [
            (
                "SELECT kind, count(*), min(spot) FROM record WHERE side AND is_null GROUP BY kind",
                record_of as fn(&str) -> String,
                "had no value in the field that `key` names",
            ),
            (
                "SELECT kind, count(*), min(key) FROM repeated WHERE side GROUP BY kind",
                |kind| format!("{kind} key"),
                "came with different records",
            ),
        ] {
            let warning = |row: &rusqlite::Row| {
                let (kind, count, example): (String, i64, String) = row.try_into()?;
                let these = counted(count as u64, &noun(&kind));
                Ok(format!(
                    "{these} {problem}, such as {}; those records are known by their pages",
                    clip(&example, 200)
                ))
            };
            warnings.extend(self.scratch.prepare(sql)?.query_map([], warning)?.collect::<Result<Vec<_>, _>>()?);
        }
        Ok(warnings)
    }

    /// The pages that have gone down or come back.
    pub fn pages(&self, visit: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
        let mut statement = self.scratch.prepare(
            "SELECT DISTINCT now.url, now.detail FROM page now JOIN page before ON before.url = now.url AND before.side = 0
             WHERE now.side = 1 AND now.is_watched AND before.is_watched AND (now.detail IS NULL) <> (before.detail IS NULL)
             ORDER BY now.url",
        )?;
        for row in statement.query_map([], |row| row.try_into())? {
            visit(match row? {
                (url, Some(detail)) => Event::Down { url, detail },
                (url, None) => Event::Up { url },
            })?;
        }
        Ok(())
    }

    /// Each record that differs in any field; and to `carry`, each that is missing but may not be gone.
    pub fn records(
        &self,
        visit: &mut dyn FnMut(Event) -> Result<()>,
        carry: &mut dyn FnMut(&Carried) -> Result<()>,
    ) -> Result<()> {
        let absences = Absences::new(&self.scratch, self.runs, self.later, self.rules)?;
        let mut statement = self.scratch.prepare(&format!("SELECT site, kind, key,
                 iif(key IS NULL OR EXISTS (SELECT * FROM repeated r WHERE (r.site, r.kind, r.key) = (record.site, record.kind, record.key)),
                     {PLACE}, '') AS tiebreak,
                 side, spot, json, carried
             FROM record ORDER BY site, kind, key, tiebreak, side, spot, digest"))?;
        type Fingerprinter = (String, String, Option<String>, String);
        let mut settle = |(site, kind, key, _): Fingerprinter, [before, after]: [Option<Sighting>; 2]| -> Result<()> {
            let own_fields = |json: &str| json.rfind("\"_url\":").unwrap_or(json.len());
            if let (Some(Sighting { json: was, .. }), Some(Sighting { json: is, .. })) = (&before, &after)
                && was[..own_fields(was)] == is[..own_fields(is)]
            {
                return Ok(());
            }
            let spot = after.as_ref().or(before.as_ref()).map(|seen| seen.spot.clone()).unwrap_or_default();
            let carried =
                before.as_ref().and_then(|seen| seen.carried.as_deref()).map(serde_json::from_str).transpose()?;
            let [before, after] = [before, after].map(|seen| seen.map(|seen| normalised(&seen.json)).transpose());
            let (change, before, after) = match (before?, after?) {
                (Some(record), None) => {
                    let new = || Carried {
                        key: key.clone(),
                        spot: spot.clone(),
                        record,
                        route: Vec::new(),
                        collapsed_from: None,
                    };
                    let mut missing = carried.unwrap_or_else(new);
                    if absences.was_only_asked_for(text(&missing.record, "_url"))? {
                        return Ok(());
                    }
                    if absences.may_be_explained(&site, &kind, &mut missing)? {
                        return carry(&missing);
                    }
                    (ChangeKind::Removed, Some(missing.record), None)
                }
                (Some(was), Some(is))
                    if digest(&was, |name| !name.starts_with('_')) == digest(&is, |name| !name.starts_with('_')) =>
                {
                    return Ok(());
                }
                (before, after) => {
                    (if before.is_some() { ChangeKind::Changed } else { ChangeKind::Added }, before, after)
                }
            };
            visit(Event::Record(Change { change, site, kind, key: key.unwrap_or(spot), before, after }))
        };
        let (mut rows, mut open) = (statement.query([])?, None::<(Fingerprinter, [Option<Sighting>; 2])>);
        while let Some(row) = rows.next()? {
            let fingerprinter: Fingerprinter = row.try_into()?;
            if let Some((fingerprinter, sightings)) = open.take_if(|(current, _)| *current != fingerprinter) {
                settle(fingerprinter, sightings)?;
            }
            // The same record on a second page adds nothing.
            let sighting =
                &mut open.get_or_insert((fingerprinter, [None, None])).1[usize::from(row.get::<_, bool>(4)?)];
            if sighting.is_none() {
                *sighting = Some(Sighting { spot: row.get(5)?, json: row.get(6)?, carried: row.get(7)? });
            }
        }
        open.map_or(Ok(()), |(fingerprinter, sightings)| settle(fingerprinter, sightings))
    }
}
