//! How two readings of one page differ, for swaps, fixtures and `replay --diff`.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::{Map, Value};

use crate::model::Record;
use crate::text::{clip, counted};

const VALUE_WIDTH: usize = 80;
const RECORD_WIDTH: usize = 200;

/// A record's own fields, and its `_kind`.
pub type Row = Map<String, Value>;

pub fn row(record: &Record) -> Row {
    let mut fields = normalised(&record.json).unwrap_or_default();
    fields.retain(|name, _| !name.starts_with('_') || name == "_kind");
    fields
}

/// A whole record, with the engine's fields.
pub fn normalised(json: &str) -> serde_json::Result<Row> {
    let mut fields: Row = serde_json::from_str(json)?;
    fields.values_mut().for_each(normalise);
    Ok(fields)
}

/// Some languages write 12 where others write 12.0.
pub fn normalise(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(fields) => fields.values_mut().for_each(normalise),
        _ => {}
    }
}

pub fn kind_of(row: &Row) -> &str {
    row.get("_kind").and_then(Value::as_str).unwrap_or_default()
}

/// A row's fields as JSON, without its kind.
pub fn own_fields(row: &Row) -> String {
    let mut fields = row.clone();
    fields.shift_remove("_kind");
    Value::from(fields).to_string()
}

pub enum Change<'a> {
    Added(&'a Row),
    Removed(&'a Row),
    Altered { before: &'a Row, after: &'a Row },
}

/// Rows that are on both sides are left out. The others are paired in order within each kind.
pub fn changes<'a>(before: &'a [Row], after: &'a [Row]) -> Vec<Change<'a>> {
    let only_in = |these: &'a [Row], others: &'a [Row]| {
        let mut unmatched: HashMap<&Row, usize> = HashMap::new();
        others.iter().for_each(|row| *unmatched.entry(row).or_default() += 1);
        these
            .iter()
            .filter(move |row| unmatched.get_mut(row).filter(|left| **left > 0).map(|left| *left -= 1).is_none())
    };
    let mut old: BTreeMap<&str, VecDeque<&Row>> = BTreeMap::new();
    only_in(before, after).for_each(|row| old.entry(kind_of(row)).or_default().push_back(row));
    let mut pair = |after| match old.get_mut(kind_of(after)).and_then(VecDeque::pop_front) {
        Some(before) => Change::Altered { before, after },
        None => Change::Added(after),
    };
    let mut changes: Vec<Change> = only_in(after, before).map(&mut pair).collect();
    changes.extend(old.into_values().flatten().map(Change::Removed));
    changes
}

fn altered_fields<'a>(before: &'a Row, after: &'a Row) -> impl Iterator<Item = &'a String> {
    let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
    names.filter(|name| before.get(*name) != after.get(*name))
}

/// `12.5 -> 13`. Long values are shown from a little before their first difference.
fn transition(before: Option<&Value>, after: Option<&Value>) -> String {
    let [before, after] = [before, after].map(|value| value.map_or("(absent)".to_owned(), Value::to_string));
    let shared = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
    let skipped = if shared > VALUE_WIDTH / 2 { shared - VALUE_WIDTH / 4 } else { 0 };
    let [before, after] = [before, after].map(|text| {
        let rest: String = text.chars().skip(skipped).take(VALUE_WIDTH + 1).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, clip(&rest, VALUE_WIDTH))
    });
    format!("{before} -> {after}")
}

impl Change<'_> {
    /// One line for a whole record, or one for each field that differs.
    pub fn lines(&self) -> Vec<String> {
        let whole = |mark, row| vec![format!("{mark} {} {}", kind_of(row), clip(&own_fields(row), RECORD_WIDTH))];
        match *self {
            Self::Added(row) => whole('+', row),
            Self::Removed(row) => whole('-', row),
            Self::Altered { before, after } => altered_fields(before, after)
                .map(|name| format!("~ {}.{name}: {}", kind_of(after), transition(before.get(name), after.get(name))))
                .collect(),
        }
    }
}

/// Changes over many pages, counted by what they change, with an example of each.
#[derive(Default)]
pub struct Differences(BTreeMap<(String, &'static str), (u64, String)>);

impl Differences {
    const MOST_SHOWN: usize = 30;

    pub fn add(&mut self, change: &Change) {
        let mut note = |what: String, verb, example: &dyn Fn() -> String| {
            self.0.entry((what, verb)).or_insert_with(|| (0, example())).0 += 1;
        };
        match *change {
            Change::Added(row) => note(kind_of(row).to_owned(), "gains", &|| clip(&own_fields(row), VALUE_WIDTH)),
            Change::Removed(row) => note(kind_of(row).to_owned(), "loses", &|| clip(&own_fields(row), VALUE_WIDTH)),
            Change::Altered { before, after } => {
                for name in altered_fields(before, after) {
                    let (old, new) = (before.get(name), after.get(name));
                    let verb = match (old, new) {
                        (None, _) => "is new in",
                        (_, None) => "is gone from",
                        _ => "differs in",
                    };
                    note(format!("{}.{name}", kind_of(after)), verb, &|| transition(old, new));
                }
            }
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |((what, verb), (count, example)): (&(String, &str), &(u64, String))| {
            format!("{what} {verb} {}, e.g. {example}", counted(*count, "record"))
        };
        let rest = self.0.len().checked_sub(Self::MOST_SHOWN + 1).map(|more| format!("and {} more", more + 1));
        self.0.iter().take(Self::MOST_SHOWN).map(line).chain(rest).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(before: Value, after: Value) -> Vec<String> {
        let [before, after] = [before, after].map(|mut rows| {
            normalise(&mut rows);
            serde_json::from_value::<Vec<Row>>(rows).unwrap()
        });
        changes(&before, &after).iter().flat_map(Change::lines).collect()
    }

    #[test]
    fn equal_rows_are_left_out_wherever_they_stand_and_the_rest_pair_up_by_kind() {
        let before = json!([{ "_kind": "a", "n": 1 }, { "_kind": "a", "n": 2, "x": 0 }, { "_kind": "b", "n": 1 }]);
        let after = json!([{ "_kind": "a", "n": 3, "y": null }, { "n": 1.0, "_kind": "a" }, { "_kind": "a", "n": 1 }]);
        assert_eq!(
            lines(before, after),
            ["~ a.n: 2 -> 3", "~ a.y: (absent) -> null", "~ a.x: 0 -> (absent)", r#"+ a {"n":1}"#, r#"- b {"n":1}"#]
        );
    }

    #[test]
    fn a_long_value_is_shown_where_it_differs() {
        let [before, after] = ["old", "new"].map(|end| json!([{ "_kind": "a", "text": "é".repeat(500) + end }]));
        assert_eq!(lines(before, after), [format!("~ a.text: …{0}old\" -> …{0}new\"", "é".repeat(20))]);
    }
}
