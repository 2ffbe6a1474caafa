//! Examines fields that are read together: from each row of some pages, or from each whole page.

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_sandbox::Sandbox;
use serde_json::{Map, Value};

use super::alignment::KnownRecords;
use super::each::{Rows, rows_of};
use super::old_field::{self, OldField};
use super::tally::{Case, Comparison};
use super::verdict::{MIN_AGREED, Verdict, is_enough};
use super::{Difference, Evidence, Finding, KnownPage, Refusal, Repair, field, value_at};
use crate::document::{Document, Scope};
use crate::select::Select;

/// No more rows than this are compared.
const MAX_CASES: usize = 120;
/// How many differences a repair lists.
const MAX_DIFFERENCES: usize = 5;

/// Fields that are read together.
pub struct Group<'a> {
    /// The selectors for the rows. With `None`, each page gives one record.
    pub each: Option<&'a Value>,
    pub fields: Map<String, Value>,
    pub locale: Option<&'a str>,
    pub evidence: &'a Evidence,
    pub sandbox: &'a Sandbox,
}

/// A row or a whole page as it is today.
struct Today<'a> {
    scope: Scope<'a>,
    /// The record that it gave, if that is known.
    known: Option<&'a Row>,
}

/// What has become of a field.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    /// It has a value less than half as often as it had.
    Emptied,
    /// Some records have lost their values, which may or may not be for a new layout.
    Thinned,
    /// It has values, but they are not the field's.
    Wrong,
}

impl Group<'_> {
    /// Returns the findings about `each` and the fields. `documents` are the indexes of `pages`.
    pub fn examine(&self, documents: &[Document], pages: &[KnownPage]) -> Result<Vec<Finding>> {
        let fields: Vec<OldField> = self.fields.iter().map(|(name, it)| OldField::new(name, it, self.locale)).collect();
        let names: Vec<&str> = fields.iter().map(|field| field.name).collect();
        let all_known: Vec<&Row> = pages.iter().flat_map(|page| &page.records).collect();
        if all_known.is_empty() || fields.is_empty() {
            return Ok(Vec::new());
        }
        let known = KnownRecords::new(pages, &names);

        let mut findings = Vec::new();
        let mut each = self.each.cloned();
        if let Some(old) = self.each
            && let Some(outcome) =
                (Rows { documents, known: &known, fields: &fields }).examine(old, self.evidence.has_other_sites)
        {
            each = outcome.as_ref().ok().map(|repair| repair.new.clone());
            findings.push(Finding { path: vec!["each".to_owned()], old: old.clone(), outcome });
            if each.is_none() {
                return Ok(findings);
            }
        }
        let has_new_rows = !findings.is_empty();
        let today = pair_with_records(each.as_ref(), documents, pages, &known);

        for field in &fields {
            let old = &self.fields[field.name];
            let current = self.read(each.as_ref(), field, old, documents)?;
            let state = state_of(field, &all_known, &today, &current, has_new_rows);
            let is_skipped = state != State::Wrong && self.evidence.skipped_fields.iter().any(|it| it == field.name);
            if state == State::Working || (is_skipped && !has_new_rows) {
                continue;
            }

            let outcome = if old.get("fields").is_some() {
                self.repair_nested(field, documents, pages)?
            } else {
                let repairer =
                    FieldRepair { group: self, each: each.as_ref(), documents, today: &today, field, fields: &fields };
                repairer.run(&current, state)?
            };
            if state == State::Thinned && outcome.is_err() {
                continue;
            }
            // With the new rows, such a field would be filled with wrong values where now there is no record at all.
            if has_new_rows && state == State::Wrong && outcome.is_err() {
                let reason = format!("the rows were found, but `{}` would then read other values", field.name);
                let refused = Finding { outcome: Err(Refusal { reason, guess: each }), ..findings.swap_remove(0) };
                return Ok(vec![refused]);
            }
            findings.push(Finding {
                path: vec!["fields".to_owned(), field.name.to_owned()],
                old: old.clone(),
                outcome,
            });
        }
        Ok(findings)
    }

    /// Returns the values that the plugin reads from each row or page, if `config` is the field's entry.
    fn read(
        &self,
        each: Option<&Value>,
        field: &OldField,
        config: &Value,
        documents: &[Document],
    ) -> Result<Vec<Vec<Value>>> {
        let mut config = config.clone();
        if let (Some(table), Some(locale)) = (config.as_object_mut(), self.locale) {
            table.entry("locale").or_insert(locale.into());
        }
        let select = Select::for_every_row(each, Map::from_iter([("value".to_owned(), config)]), self.sandbox)?;
        let mut values = Vec::new();
        for document in documents {
            for mut record in select.records(document.page)? {
                let value = record.remove("value").unwrap_or_default();
                values.push(field.values_in(&Row::from_iter([(field.name.to_owned(), value)])));
            }
        }
        Ok(values)
    }

    /// Repairs a list of objects as if they were the rows of the page.
    fn repair_nested(
        &self,
        field: &OldField,
        documents: &[Document],
        pages: &[KnownPage],
    ) -> Result<Result<Repair, Refusal>> {
        let old = &self.fields[field.name];
        if self.each.is_some() || !field.format.is_list {
            return Ok(Err(Refusal::new("nested fields are repaired only in a list that is not inside `each`")));
        }
        let objects_of = |page: &KnownPage| {
            let objects = page.records.iter().flat_map(|record| field.values_in(record));
            KnownPage { records: objects.filter_map(|it| it.as_object().cloned()).collect(), ..page.clone() }
        };
        let fields = old["fields"].as_object().cloned().unwrap_or_default();
        let inner = Group { each: Some(&old_field::selectors_of(old)), fields, ..*self };

        let mut whole: Option<Repair> = None;
        for Finding { path, outcome, .. } in
            inner.examine(documents, &pages.iter().map(objects_of).collect::<Vec<_>>())?
        {
            let part = match outcome {
                Ok(part) => part,
                Err(refusal) => return Ok(Err(Refusal::new(refusal.reason))),
            };
            let whole = whole.get_or_insert_with(|| Repair { new: old.clone(), ..part.clone() });
            if let Some(table) = whole.new.as_object_mut().filter(|_| path == ["each"]) {
                table.shift_remove("xpath");
                table.insert("css".to_owned(), part.new);
            } else if let Some(value) = value_at(&mut whole.new, &path) {
                *value = part.new;
            }
        }
        Ok(whole.ok_or_else(|| Refusal::new("its known values are not on today's pages")))
    }
}

/// Returns today's rows or pages, in the order in which the plugin reads them.
fn pair_with_records<'a>(
    each: Option<&Value>,
    documents: &'a [Document<'a>],
    pages: &'a [KnownPage],
    known: &KnownRecords<'a>,
) -> Vec<Today<'a>> {
    let Some(each) = each else {
        let whole = |(document, page): (&'a Document, &'a KnownPage)| Today {
            scope: document.whole(),
            known: page.records.first(),
        };
        return documents.iter().zip(pages).map(whole).collect();
    };
    let rows = rows_of(each, documents);
    let pairs = known.pair_with(&rows);
    rows.into_iter()
        .zip(pairs)
        .map(|(scope, record)| Today { scope, known: record.map(|it| known.records[it]) })
        .collect()
}

/// Judges a field by the values that it reads today, which are `current`.
fn state_of(
    field: &OldField,
    all_known: &[&Row],
    today: &[Today],
    current: &[Vec<Value>],
    has_new_rows: bool,
) -> State {
    let known_count = all_known.iter().filter(|record| !field.values_in(record).is_empty()).count();
    let filled: Vec<&Vec<Value>> = current.iter().filter(|values| !values.is_empty()).collect();
    let row_count = current.len().min(all_known.len());
    if 2 * filled.len() * all_known.len() < known_count * row_count {
        return State::Emptied;
    }

    let pairs = today.iter().zip(current).filter_map(|(row, found)| Some((field.values_in(row.known?), found)));
    let pairs: Vec<(Vec<Value>, &Vec<Value>)> = pairs.filter(|(known, _)| !known.is_empty()).collect();
    let agreed = pairs.iter().filter(|(known, found)| field.format.overlap(known, found) > 0.5).count();
    // All of a site's prices may change at once, but not to one and the same.
    let has_become_constant =
        filled.windows(2).all(|it| it[0] == it[1]) && pairs.windows(2).all(|it| it[0].0 != it[1].0);
    let disagrees = pairs.len() >= MIN_AGREED && 2 * agreed < pairs.len();
    if disagrees && (has_new_rows || has_become_constant) {
        return State::Wrong;
    }
    let lost_count = pairs.iter().filter(|(_, found)| found.is_empty()).count();
    if lost_count >= MIN_AGREED { State::Thinned } else { State::Working }
}

/// The repair of one field that is not nested.
struct FieldRepair<'a> {
    group: &'a Group<'a>,
    each: Option<&'a Value>,
    documents: &'a [Document<'a>],
    today: &'a [Today<'a>],
    field: &'a OldField<'a>,
    /// All the group's fields.
    fields: &'a [OldField<'a>],
}

impl FieldRepair<'_> {
    /// Finds a rule and judges it. `current` is what the old one reads.
    fn run(&self, current: &[Vec<Value>], state: State) -> Result<Result<Repair, Refusal>> {
        let field = self.field;
        let mut cases = Vec::new();
        let mut still_works_somewhere = false;
        for (row, found) in self.today.iter().zip(current) {
            let Some(record) = row.known else { continue };
            let known = field.values_in(record);
            if state != State::Wrong && Comparison::new(&known, found, &field.format) == Comparison::Agreed {
                still_works_somewhere = true;
            } else {
                cases.push(Case { scope: row.scope, record, known });
            }
        }
        let stride = cases.len().div_ceil(MAX_CASES).max(1);
        let cases: Vec<Case> = cases.into_iter().step_by(stride).collect();
        let is_needed = state == State::Thinned || still_works_somewhere || self.group.evidence.has_other_sites;
        let keeps_old = state != State::Wrong && is_needed;

        let tallies = field::tallies(field, &cases, keeps_old);
        let Some((best, rivals)) = tallies.split_first() else {
            return Ok(Err(Refusal::new("its known values are not on today's pages")));
        };
        let new = field.with_rule(&best.rule, keeps_old);
        let other_fields = self.fields.iter().filter(|other| other.name != field.name).collect();
        if let Some(reason) = (Verdict { field, other_fields, cases: &cases, best, rivals }).doubt() {
            let known_count = cases.iter().filter(|case| !case.known.is_empty()).count();
            let is_worth_a_look = 2 * best.count(Comparison::Agreed) >= known_count;
            return Ok(Err(Refusal { reason, guess: is_worth_a_look.then_some(new) }));
        }
        self.confirm(new)
    }

    /// Has the plugin read the pages with the field's new entry, and counts what it gives back.
    fn confirm(&self, new: Value) -> Result<Result<Repair, Refusal>> {
        let field = self.field;
        let found = self.group.read(self.each, field, &new, self.documents)?;
        let shown =
            |values: &[Value]| if field.format.is_list { values.into() } else { values.first().cloned().into() };

        let mut repair = Repair { new, known: 0, agreed: 0, differences: Vec::new() };
        for (row, found) in self.today.iter().zip(&found) {
            let Some(known) = row.known.map(|record| field.values_in(record)).filter(|it| !it.is_empty()) else {
                continue;
            };
            repair.known += 1;
            if Comparison::new(&known, found, &field.format) == Comparison::Agreed {
                repair.agreed += 1;
            } else if repair.differences.len() < MAX_DIFFERENCES {
                let url = row.scope.document.page.url.to_string();
                repair.differences.push(Difference { url, was: shown(&known), now: shown(found) });
            }
        }
        if is_enough(repair.agreed, repair.known) {
            return Ok(Ok(repair));
        }
        Ok(Err(Refusal::new(format!(
            "the best selector gives back only {} of {} known values",
            repair.agreed, repair.known
        ))))
    }
}
