//! Loads two runs into a scratch database, and pairs each record of one with the same record of the other.
//!
//! Records are paired by site, kind and key. A record is also identified by its page, position and input row if it has
//! no key, or if different records share its key in one run.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::config::ChangeFields;

use super::DiffRules;
use super::loader::Loader;
use crate::store::scratch::Scratch;
use crate::store::{Run, Runs};

const SCHEMA: &str = "
    CREATE TABLE record (
        side,          -- 0 for the earlier run, and 1 for the later
        site,
        kind,
        key,           -- null if the record has none
        position,      -- the page's URL, with the record's position on the page and its input row
        plugin,
        digest,        -- a hash of the fields that count
        has_null_key,  -- whether the record should have had a key
        json,
        pending,       -- for a pending removal, its JSON
        hash           -- identifies the record within its run
    );
    -- Counts the records that are left out of `record`, because both runs have the very same.
    CREATE TABLE unchanged (site, kind, count);
    CREATE TABLE last_values (hash INTEGER PRIMARY KEY, json);
    CREATE TABLE page (
        side,
        url,
        final_url,
        parent,
        depth,
        detail,        -- null unless the page failed
        is_gone,
        is_watched,    -- whether a failure means that the page is down
        site,
        is_manual,
        content_type   -- empty if there is none
    );";

/// Runs once the rows are loaded. `repeated_key` lists the keys that different records share within one run.
const INDEXES: &str = "
    CREATE TABLE repeated_key AS
        SELECT side, site, kind, key
        FROM record
        WHERE key IS NOT NULL
        GROUP BY site, kind, key, side
        HAVING min(digest) <> max(digest);
    CREATE INDEX repeated_key_by_key ON repeated_key (site, kind, key);";

/// An SQL expression for a record's position and plugin, which ignores the URL's scheme and any `www.`.
const LOCATION: &str = "replace(substr(position, instr(position, '://')), '://www.', '://') || ' ' || plugin";

/// What makes two records the same record.
#[derive(PartialEq)]
pub struct RecordId {
    /// The site of the record's page.
    pub site: String,
    /// The record's kind.
    pub kind: String,
    /// The record's key, if it has one.
    pub key: Option<String>,
    /// The record's [`LOCATION`] if its key is absent or repeated, and otherwise empty.
    tiebreak: String,
}

/// A record as one run had it.
pub struct RecordVersion {
    /// The URL of the record's page, with the record's position on it.
    pub position: String,
    /// The record's JSON.
    pub json: String,
    /// The JSON of a [`PendingRemoval`], if the earlier run was already missing the record.
    pub pending: Option<String>,
    /// The record's [`record_hash`].
    pub hash: i64,
    /// The last values of its null fields. Only a record that the earlier run itself had can have any here.
    pub last_values: Row,
}

/// The versions of one record in the two runs. At least one of them is present.
pub struct RecordPair {
    /// What the versions have in common.
    pub id: RecordId,
    /// The version in the earlier run.
    pub before: Option<RecordVersion>,
    /// The version in the later run.
    pub after: Option<RecordVersion>,
}

/// Returns a text field of a record, or an empty string if it has none.
pub fn text_field<'a>(row: &'a Row, name: &str) -> &'a str {
    row.get(name).and_then(|value| value.as_str()).unwrap_or_default()
}

/// Hashes the selected fields of a record. Their order does not matter, and a null field is the same as an absent one.
pub fn digest(row: &Row, is_selected: impl Fn(&str) -> bool) -> i64 {
    let mut sum: i64 = 0;
    for (name, value) in row {
        if is_selected(name) && !value.is_null() {
            let mut hasher = DefaultHasher::new();
            name.hash(&mut hasher);
            value.hash(&mut hasher);
            sum = sum.wrapping_add(hasher.finish() as i64);
        }
    }
    sum
}

/// Returns a scratch database that holds both runs, and the earlier one's pending removals and last values.
///
/// With no earlier run, it loads only what is needed to check the later run's keys.
pub fn load(
    runs: &dyn Runs,
    earlier: Option<u32>,
    later: &Run,
    change_fields: &ChangeFields,
    rules: DiffRules,
) -> Result<Scratch> {
    let scratch = Scratch::open(SCHEMA)?;
    let loader = Loader { scratch: &scratch, runs, change_fields, rules, keeps_json: earlier.is_some() };
    match earlier {
        Some(earlier) => loader.add_both(earlier, later)?,
        None => loader.add_alone(later.number)?,
    }

    infer_keys(&scratch)?;
    scratch.execute_batch(INDEXES)?;
    Ok(scratch)
}

/// Visits every record of either run together with its counterpart, in the order of site, kind and key.
pub fn each_pair(scratch: &Scratch, mut visit: impl FnMut(RecordPair) -> Result<()>) -> Result<()> {
    // A run has both a record and its pending removal if a retry found the record after the baseline had been removed.
    // The pending removal then comes first, since the version from the retry has never been compared with it.
    let sql = format!(
        "SELECT
             site, kind, key,
             iif(
                 key IS NULL OR EXISTS (
                     SELECT * FROM repeated_key repeated
                     WHERE (repeated.site, repeated.kind, repeated.key) = (record.site, record.kind, record.key)
                 ),
                 {LOCATION},
                 ''
             ) AS tiebreak,
             side, position, json, pending, hash,
             (SELECT json FROM last_values WHERE last_values.hash = record.hash AND side = 0 AND pending IS NULL)
         FROM record
         ORDER BY site, kind, key, tiebreak, side, position, pending IS NULL, digest"
    );

    let mut current: Option<RecordPair> = None;
    scratch.each_row(&sql, [], |row| {
        let id = RecordId { site: row.get(0)?, kind: row.get(1)?, key: row.get(2)?, tiebreak: row.get(3)? };
        if let Some(complete) = current.take_if(|pair| pair.id != id) {
            visit(complete)?;
        }

        let pair = current.get_or_insert(RecordPair { id, before: None, after: None });
        let is_later: bool = row.get(4)?;
        let version = if is_later { &mut pair.after } else { &mut pair.before };
        // The same record on a second page adds nothing.
        if version.is_none() {
            let last_values = match row.get_ref(9)?.as_str_or_null()? {
                Some(json) => serde_json::from_str(json)?,
                None => Row::new(),
            };
            *version = Some(RecordVersion {
                position: row.get(5)?,
                json: row.get(6)?,
                pending: row.get(7)?,
                hash: row.get(8)?,
                last_values,
            });
        }
        Ok(())
    })?;

    if let Some(last) = current {
        visit(last)?;
    }
    Ok(())
}

/// Gives a record with no key the key of the other run's record at the same location, unless that key already has a
/// match. A record whose key appears or disappears is therefore reported as changed, and not as removed and added.
fn infer_keys(scratch: &Scratch) -> Result<()> {
    let sql = "SELECT count(key) NOT IN (0, count(*)) FROM record";
    let has_mixed_keys = scratch.first_row(sql, [])? == Some((true,));
    if !has_mixed_keys {
        return Ok(());
    }

    scratch.execute_batch(&format!(
        "CREATE INDEX record_by_key ON record (site, kind, key, side);

         CREATE TABLE unmatched AS
             SELECT side, kind, key, {LOCATION} AS location
             FROM record one
             WHERE key IS NOT NULL AND NOT EXISTS (
                 SELECT * FROM record other
                 WHERE (other.site, other.kind, other.key, other.side) = (one.site, one.kind, one.key, 1 - one.side)
             );
         CREATE INDEX unmatched_by_location ON unmatched (location, kind, side);

         UPDATE record
         SET key = (
             SELECT key FROM unmatched
             WHERE (location, unmatched.kind, unmatched.side) = ({LOCATION}, record.kind, 1 - record.side)
         )
         WHERE key IS NULL;"
    ))
}
