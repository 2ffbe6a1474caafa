//! Compares two runs, and reports the pages and records that differ. The runs are never held in memory.

use anyhow::Result;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::config::ChangeFields;
use scrape_core::text::{clip, counted, record_noun};

use super::last_values::{self, LastValues};
use super::missing_records::{MissingRecords, PendingRemoval, Verdict};
use super::pairing::{self, RecordId, RecordPair, RecordVersion, digest, text_field};
use super::{Change, ChangeKind, DiffRules, Event};
use crate::store::scratch::Scratch;
use crate::store::{Run, Runs};

/// The example in a warning about keys is clipped to this many characters.
const EXAMPLE_WIDTH: usize = 200;

/// Two runs that are loaded for comparison.
pub struct Diff<'a> {
    /// The database that [`pairing::load`] has filled.
    scratch: Scratch,
    runs: &'a dyn Runs,
    later: &'a Run,
    rules: DiffRules,
}

/// Something that a comparison has found out about one record.
pub enum Finding {
    /// The record was added, changed or removed.
    Change(Change),
    /// The record is missing, but may not be gone.
    Pending(PendingRemoval),
    /// The record has been missing for too long to be remembered. Nothing shows that it was removed.
    Forgotten,
    /// The record has null fields that once had values.
    LastValues(LastValues),
}

/// A function that is given each finding.
type Visitor<'a> = &'a mut dyn FnMut(Finding) -> Result<()>;

impl<'a> Diff<'a> {
    /// Loads both runs. With no earlier run, only [`Self::key_warnings`] may be used.
    pub fn load(
        runs: &'a dyn Runs,
        earlier: Option<u32>,
        later: &'a Run,
        change_fields: &ChangeFields,
        rules: DiffRules,
    ) -> Result<Self> {
        let scratch = pairing::load(runs, earlier, later, change_fields, rules)?;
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
        let mut warnings = Vec::new();
        self.scratch.each_row(sql, [], |row| {
            let (kind, count, example): (String, i64, String) = row.try_into()?;
            let problem = describe_problem(&kind, count as u64);
            let example = clip(&example, EXAMPLE_WIDTH);
            warnings.push(format!("{problem}, such as {example}; those records are known by their pages"));
            Ok(())
        })?;
        Ok(warnings)
    }

    /// Visits an event for each page that has gone down or come back, in the order of their URLs.
    ///
    /// Several requests may share a URL, as with an API that pages by POST. The URL is down if any of them failed.
    pub fn pages(&self, visit: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
        let sql = "
            SELECT url, min(detail) FILTER (WHERE side = 1) AS later_detail
            FROM page
            WHERE is_watched
            GROUP BY url
            HAVING min(side) <> max(side)
                AND (later_detail IS NULL) <> (min(detail) FILTER (WHERE side = 0) IS NULL)
            ORDER BY url";

        self.scratch.each_row(sql, [], |row| {
            let url = row.get(0)?;
            match row.get(1)? {
                Some(detail) => visit(Event::Down { url, detail }),
                None => visit(Event::Up { url }),
            }
        })
    }

    /// Visits the findings about all records. A difference in any field is a change. It can be called only once.
    pub fn records(&self, visit: Visitor) -> Result<()> {
        let missing_records = MissingRecords::new(&self.scratch, self.runs, self.later, self.rules)?;
        pairing::each_pair(&self.scratch, |pair| compare(pair, &missing_records, visit))
    }
}

fn compare(pair: RecordPair, missing_records: &MissingRecords, visit: Visitor) -> Result<()> {
    match (pair.before, pair.after) {
        (Some(before), Some(after)) => compare_versions(pair.id, before, after, visit),
        (Some(before), None) => judge_missing(pair.id, before, missing_records, visit),
        (None, Some(after)) => {
            let record = parse_normalised(&after.json)?;
            visit(Finding::Change(change(ChangeKind::Added, pair.id, after.position, None, Some(record))))
        }
        (None, None) => Ok(()),
    }
}

/// Compares a record that both runs have. The engine's own fields, which start with `_`, are ignored.
fn compare_versions(id: RecordId, before: RecordVersion, after: RecordVersion, visit: Visitor) -> Result<()> {
    let remembered = match &before.pending {
        Some(json) => serde_json::from_str::<PendingRemoval>(json)?.last_values,
        None => before.last_values,
    };

    // Most records are unchanged, and this finds them without parsing.
    if plugin_fields_text(&before.json) == plugin_fields_text(&after.json) {
        return visit_last_values(&after, remembered, visit);
    }

    let old_record = parse_normalised(&before.json)?;
    let new_record = parse_normalised(&after.json)?;
    visit_last_values(&after, last_values::still_null(&remembered, &old_record, &new_record), visit)?;

    let is_plugin_field = |name: &str| !name.starts_with('_');
    if digest(&old_record, is_plugin_field) == digest(&new_record, is_plugin_field) {
        return Ok(());
    }
    let last_values = last_values::no_longer_null(remembered, &new_record);
    let change = change(ChangeKind::Changed, id, after.position, Some(old_record), Some(new_record));
    visit(Finding::Change(Change { last_values, ..change }))
}

/// Visits the last values of a record's null fields, unless there are none.
fn visit_last_values(record: &RecordVersion, values: Row, visit: Visitor) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    visit(Finding::LastValues(LastValues { record: record.hash, values }))
}

/// Returns the start of a record's JSON, up to the engine's own fields. Those come last, and begin with `_url`.
fn plugin_fields_text(json: &str) -> &str {
    let end = json.rfind("\"_url\":").unwrap_or(json.len());
    &json[..end]
}

/// Decides whether a record that only the earlier run has was removed.
fn judge_missing(id: RecordId, before: RecordVersion, missing_records: &MissingRecords, visit: Visitor) -> Result<()> {
    let mut missing = match &before.pending {
        Some(json) => serde_json::from_str(json)?,
        None => PendingRemoval {
            key: id.key.clone(),
            position: before.position.clone(),
            record: parse_normalised(&before.json)?,
            last_values: before.last_values,
            ..PendingRemoval::default()
        },
    };

    if missing_records.was_only_requested_manually(text_field(&missing.record, "_url"))? {
        return Ok(());
    }
    let finding = match missing_records.judge(&id.site, &id.kind, &mut missing)? {
        Verdict::Pending => Finding::Pending(missing),
        Verdict::Forgotten => Finding::Forgotten,
        Verdict::Removed => {
            Finding::Change(change(ChangeKind::Removed, id, before.position, Some(missing.record), None))
        }
    };
    visit(finding)
}

/// Builds a change. A record that has no key is reported under its position.
fn change(change: ChangeKind, id: RecordId, position: String, before: Option<Row>, after: Option<Row>) -> Change {
    let key = id.key.unwrap_or(position);
    Change { change, site: id.site, kind: id.kind, key, before, after, last_values: Row::new() }
}

#[cfg(test)]
mod tests {
    use scrape_core::model::{Key, Source};

    use super::*;
    use crate::store::memory_runs::{MemoryRun, MemoryRuns};
    use crate::store::scratch::cost::assert_linear;

    const URL: &str = "http://shop.example/api";
    const RULES: DiffRules = DiffRules { plugin: "", volatile_kinds: &[], failure_kind: "" };

    /// Returns a run whose pages all end at [`URL`], and have one record each. Every tenth record has a null key.
    fn run_at_one_url(name: &str, size: usize, redirects: bool) -> MemoryRun {
        let mut run = MemoryRun::default();
        for number in 0..size {
            let url = if redirects { format!("{URL}/{number}") } else { URL.to_owned() };
            run.add_page(&url, URL, Source::Plugin).parent = Some(URL.to_owned());
            let key = if number % 10 == 0 { Key::Null } else { Key::Text(format!("{name}{number}")) };
            run.add_record(URL, key, name);
        }
        run
    }

    /// Returns all that comparing the two runs finds, as sorted JSON.
    fn findings(runs: &MemoryRuns, reused: u64) -> Vec<String> {
        let mut later = runs.run(2).unwrap().unwrap();
        later.stats.reused = reused;
        let diff = Diff::load(runs, Some(1), &later, &ChangeFields::default(), RULES).unwrap();
        let mut findings = diff.key_warnings().unwrap();
        diff.records(&mut |finding| {
            match finding {
                Finding::Change(change) => findings.push(serde_json::to_string(&change)?),
                Finding::Pending(pending) => {
                    findings.push(format!("{} {:?}", pending.position, pending.count_before_drop))
                }
                Finding::Forgotten | Finding::LastValues(_) => {}
            }
            Ok(())
        })
        .unwrap();
        findings.sort();
        findings
    }

    #[test]
    fn leaving_out_reused_records_changes_no_finding() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut runs = [MemoryRun::default(), MemoryRun::default()];
            let key_count = if rng.bool() { 8 } else { 1000 };
            let has_keys = seed % 3 > 0;
            let loss_rate = rng.f32().powi(2);
            let random_key = |rng: &mut fastrand::Rng| match rng.usize(..key_count) {
                _ if !has_keys => Key::Unset,
                0 => Key::Null,
                number => Key::Text(number.to_string()),
            };

            for number in 0..12 {
                let url = format!("{URL}/{number}");
                let mut record = (random_key(&mut rng), "old");
                for run in &mut runs {
                    if rng.f32() >= loss_rate {
                        run.add_page(&url, &url, Source::Link);
                        run.add_record(&url, record.0.clone(), record.1);
                    }
                    if rng.u8(..5) == 0 {
                        record = (if rng.bool() { record.0 } else { random_key(&mut rng) }, "new");
                    }
                }
            }

            let runs = MemoryRuns(runs.into());
            assert_eq!(findings(&runs, 1), findings(&runs, 0), "seed {seed}");
        }
    }

    #[test]
    fn the_cost_of_a_comparison_is_linear_when_pages_share_a_url() {
        for redirects in [false, true] {
            assert_linear(&format!("redirects: {redirects}"), |size| {
                // No key is in both runs, so each earlier record has to be judged.
                let runs = MemoryRuns(["old", "new"].map(|name| run_at_one_url(name, size, redirects)).into());
                let later = runs.run(2).unwrap().unwrap();
                let diff = Diff::load(&runs, Some(1), &later, &ChangeFields::default(), RULES).unwrap();

                let mut findings = 0;
                diff.key_warnings().unwrap();
                diff.pages(&mut |_| panic!("no page has failed")).unwrap();
                diff.records(&mut |_| {
                    findings += 1;
                    Ok(())
                })
                .unwrap();
                assert!(findings > size);
            });
        }
    }
}
