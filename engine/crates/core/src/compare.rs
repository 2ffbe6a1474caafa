//! Compares two sets of records from one page, for swaps, fixtures and `replay --diff`. A change in the order of
//! records or fields is not a difference.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::{Map, Value};

use crate::model::Record;
use crate::text::{clip, counted};

/// The maximum length of a value that is shown.
const MAX_VALUE_CHARS: usize = 80;
/// The maximum length of a whole record that is shown.
const MAX_RECORD_CHARS: usize = 200;
/// The maximum number of differences that a summary lists.
const MAX_SHOWN_DIFFERENCES: usize = 30;
/// Every whole number below this is exact as a float.
const MAX_EXACT_FLOAT: f64 = 1e15;

/// A record as a map of fields.
pub type Row = Map<String, Value>;

/// Returns the fields that the plugin gave a record, and its `_kind`, with their numbers normalised.
pub fn row(record: &Record) -> Row {
    let mut fields = parse_normalised(&record.json).unwrap_or_default();
    fields.retain(|name, _| !name.starts_with('_') || name == "_kind");
    fields
}

/// Parses a whole record, including the engine's fields, and normalises its numbers.
pub fn parse_normalised(json: &str) -> serde_json::Result<Row> {
    let mut fields: Row = serde_json::from_str(json)?;
    for value in fields.values_mut() {
        normalise(value);
    }
    Ok(fields)
}

/// Turns every whole float in a value into an integer, since some languages write 12 where others write 12.0.
pub fn normalise(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(float) = number.as_f64()
                && float.fract() == 0.0
                && float.abs() < MAX_EXACT_FLOAT
            {
                *value = Value::from(float as i64);
            }
        }
        Value::Array(items) => {
            for item in items {
                normalise(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                normalise(field);
            }
        }
        _ => {}
    }
}

/// Returns a row's `_kind`, or an empty string if it has none.
pub fn kind_of(row: &Row) -> &str {
    row.get("_kind").and_then(Value::as_str).unwrap_or_default()
}

/// Returns a row's fields as JSON, without its kind.
pub fn fields_json(row: &Row) -> String {
    let mut fields = row.clone();
    fields.shift_remove("_kind");
    Value::from(fields).to_string()
}

/// One difference between two sets of rows.
pub enum Change<'a> {
    /// The row is only in the new set.
    Added(&'a Row),
    /// The row is only in the old set.
    Removed(&'a Row),
    /// A row was replaced by another of the same kind.
    Altered {
        /// The row in the old set.
        before: &'a Row,
        /// The row in the new set.
        after: &'a Row,
    },
}

/// Compares two sets of rows. Rows that are in both are left out, and the others are paired in order within each kind.
pub fn changes<'a>(before: &'a [Row], after: &'a [Row]) -> Vec<Change<'a>> {
    let mut old_rows_by_kind: BTreeMap<&str, VecDeque<&Row>> = BTreeMap::new();
    for row in subtract(before, after) {
        old_rows_by_kind.entry(kind_of(row)).or_default().push_back(row);
    }

    let mut changes = Vec::new();
    for new_row in subtract(after, before) {
        match old_rows_by_kind.get_mut(kind_of(new_row)).and_then(VecDeque::pop_front) {
            Some(old_row) => changes.push(Change::Altered { before: old_row, after: new_row }),
            None => changes.push(Change::Added(new_row)),
        }
    }
    changes.extend(old_rows_by_kind.into_values().flatten().map(Change::Removed));
    changes
}

/// Returns the rows that remain, in order, after each of `others` has cancelled one equal row.
fn subtract<'a>(rows: &'a [Row], others: &[Row]) -> Vec<&'a Row> {
    let mut counts: HashMap<&Row, usize> = HashMap::new();
    for row in others {
        *counts.entry(row).or_default() += 1;
    }

    let mut remaining = Vec::new();
    for row in rows {
        match counts.get_mut(row) {
            Some(count) if *count > 0 => *count -= 1,
            _ => remaining.push(row),
        }
    }
    remaining
}

impl Change<'_> {
    /// Describes the change, in one line for a whole record or in one line for each field that differs.
    pub fn lines(&self) -> Vec<String> {
        match *self {
            Self::Added(row) => vec![describe_row('+', row)],
            Self::Removed(row) => vec![describe_row('-', row)],
            Self::Altered { before, after } => {
                let mut lines = Vec::new();
                for name in altered_fields(before, after) {
                    let transition = describe_transition(before.get(name), after.get(name));
                    lines.push(format!("~ {}.{name}: {transition}", kind_of(after)));
                }
                lines
            }
        }
    }
}

/// Returns the names of the fields that differ. Those that only `before` has come last.
fn altered_fields<'a>(before: &'a Row, after: &'a Row) -> impl Iterator<Item = &'a String> {
    let removed_names = before.keys().filter(|name| !after.contains_key(*name));
    after.keys().chain(removed_names).filter(|name| before.get(*name) != after.get(*name))
}

fn describe_row(sign: char, row: &Row) -> String {
    format!("{sign} {} {}", kind_of(row), clip(&fields_json(row), MAX_RECORD_CHARS))
}

/// Returns text such as `12.5 -> 13`. Long values are shown from a little before their first difference.
fn describe_transition(before: Option<&Value>, after: Option<&Value>) -> String {
    let before = describe_value(before);
    let after = describe_value(after);

    let common_chars = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
    let skipped_chars = if common_chars > MAX_VALUE_CHARS / 2 { common_chars - MAX_VALUE_CHARS / 4 } else { 0 };
    format!("{} -> {}", excerpt(&before, skipped_chars), excerpt(&after, skipped_chars))
}

fn describe_value(value: Option<&Value>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "(absent)".to_owned(),
    }
}

/// Returns part of a text, with an ellipsis at each end where something is left out.
fn excerpt(text: &str, skipped_chars: usize) -> String {
    // The extra character lets `clip` see that the text goes on.
    let visible: String = text.chars().skip(skipped_chars).take(MAX_VALUE_CHARS + 1).collect();
    let ellipsis = if skipped_chars > 0 { "…" } else { "" };
    format!("{ellipsis}{}", clip(&visible, MAX_VALUE_CHARS))
}

/// A summary of the changes on many pages. It counts them by what they change, and keeps an example of each.
#[derive(Default)]
pub struct Differences {
    groups: BTreeMap<GroupKey, Group>,
}

/// What a group of changes have in common. Groups are listed in this type's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    /// A kind, or a kind and a field, such as `offer.price`.
    subject: String,
    /// What happens to the subject, such as `gains` or `differs in`.
    verb: &'static str,
}

struct Group {
    count: u64,
    /// A description of the group's first change.
    example: String,
}

impl Differences {
    /// Counts a change. An altered row counts once for each field that differs.
    pub fn add(&mut self, change: &Change) {
        match *change {
            Change::Added(row) => self.count_row(row, "gains"),
            Change::Removed(row) => self.count_row(row, "loses"),
            Change::Altered { before, after } => {
                for name in altered_fields(before, after) {
                    self.count_field(format!("{}.{name}", kind_of(after)), before.get(name), after.get(name));
                }
            }
        }
    }

    fn count_row(&mut self, row: &Row, verb: &'static str) {
        let key = GroupKey { subject: kind_of(row).to_owned(), verb };
        self.count(key, || clip(&fields_json(row), MAX_VALUE_CHARS));
    }

    fn count_field(&mut self, subject: String, before: Option<&Value>, after: Option<&Value>) {
        let verb = match (before, after) {
            (None, _) => "is new in",
            (_, None) => "is gone from",
            _ => "differs in",
        };
        self.count(GroupKey { subject, verb }, || describe_transition(before, after));
    }

    fn count(&mut self, key: GroupKey, example: impl FnOnce() -> String) {
        let group = self.groups.entry(key).or_insert_with(|| Group { count: 0, example: example() });
        group.count += 1;
    }

    /// Returns a line for each of the first groups, and a last line that counts any others.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (key, group) in self.groups.iter().take(MAX_SHOWN_DIFFERENCES) {
            let records = counted(group.count, "record");
            lines.push(format!("{} {} {records}, e.g. {}", key.subject, key.verb, group.example));
        }

        if self.groups.len() > MAX_SHOWN_DIFFERENCES {
            lines.push(format!("and {} more", self.groups.len() - MAX_SHOWN_DIFFERENCES));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rows(mut list: Value) -> Vec<Row> {
        normalise(&mut list);
        serde_json::from_value(list).unwrap()
    }

    fn lines(before: Value, after: Value) -> Vec<String> {
        changes(&rows(before), &rows(after)).iter().flat_map(Change::lines).collect()
    }

    #[test]
    fn equal_rows_are_left_out_in_any_order_and_the_others_are_paired_by_kind() {
        let before = json!([{ "_kind": "a", "n": 1 }, { "_kind": "a", "n": 2, "x": 0 }, { "_kind": "b", "n": 1 }]);
        let after = json!([{ "_kind": "a", "n": 3, "y": null }, { "n": 1.0, "_kind": "a" }, { "_kind": "a", "n": 1 }]);

        assert_eq!(
            lines(before, after),
            ["~ a.n: 2 -> 3", "~ a.y: (absent) -> null", "~ a.x: 0 -> (absent)", r#"+ a {"n":1}"#, r#"- b {"n":1}"#]
        );
    }

    #[test]
    fn a_long_value_is_shown_where_it_differs() {
        let before = json!([{ "_kind": "a", "text": "é".repeat(500) + "old" }]);
        let after = json!([{ "_kind": "a", "text": "é".repeat(500) + "new" }]);

        assert_eq!(lines(before, after), [format!("~ a.text: …{0}old\" -> …{0}new\"", "é".repeat(20))]);
    }
}
