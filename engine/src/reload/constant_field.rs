//! Finds a field that varies under the current version of a plugin, and has one value under the candidate. That is
//! what a broken selector gives if the plugin has a default for the field, as when `Number("")` makes every price 0.

use std::collections::{BTreeMap, HashMap};

use scrape_core::compare::{self, Row};
use scrape_core::text::{clip, grouped};
use serde_json::Value;

/// A field with this many different values varies. Fewer may be spellings of one value, such as `$` and `USD`.
const MIN_DIFFERENT_VALUES: usize = 4;
/// A number or a flag also varies if this many records differ from its commonest value.
const MIN_UNCOMMON_RECORDS: usize = 5;
/// The constant must have replaced another value in this many records.
const MIN_OVERWRITTEN_RECORDS: usize = 3;
/// The maximum length of a field's name or value in a message.
const MAX_SHOWN_CHARS: usize = 80;

/// The number of records in which a field has each value. Empty values are left out.
type ValueCounts<'a> = HashMap<&'a Value, usize>;

/// The values of each field in one version's records, by a path such as `product.offer.price`.
#[derive(Default)]
pub struct FieldValues<'a>(BTreeMap<String, ValueCounts<'a>>);

impl<'a> FieldValues<'a> {
    /// Counts the values of more records.
    pub fn add(&mut self, rows: &'a [Row]) {
        for row in rows {
            self.add_object(compare::kind_of(row), row);
        }
    }

    fn add_object(&mut self, parent_path: &str, object: &'a Row) {
        for (name, value) in object {
            let path = format!("{parent_path}.{name}");
            if let Value::Object(inner) = value {
                self.add_object(&path, inner);
            } else if is_filled(value) {
                *self.0.entry(path).or_default().entry(value).or_default() += 1;
            }
        }
    }
}

/// Describes the first field that the candidate has made constant. `scope` follows the number of records.
pub fn find(current: &FieldValues, candidate: &FieldValues, scope: &str) -> Option<String> {
    for (path, old_counts) in &current.0 {
        let Some(new_counts) = candidate.0.get(path) else { continue };
        let Some((&value, &count)) = new_counts.iter().next() else { continue };
        if new_counts.len() > 1 || !varies(old_counts) {
            continue;
        }

        // A version that only leaves records out, or empties most of them, has not overwritten their values.
        let old_count = old_counts.get(value).copied().unwrap_or(0);
        let old_total: usize = old_counts.values().sum();
        if count < old_count + MIN_OVERWRITTEN_RECORDS || count * 2 < old_total {
            continue;
        }
        return Some(format!(
            "it makes {} constant: the value is {} in {} recent records{scope}, where the current version gives {} \
             different values",
            clip(path, MAX_SHOWN_CHARS),
            clip(&value.to_string(), MAX_SHOWN_CHARS),
            grouped(count as u64),
            grouped(old_counts.len() as u64),
        ));
    }
    None
}

fn varies(counts: &ValueCounts) -> bool {
    if counts.len() >= MIN_DIFFERENT_VALUES {
        return true;
    }
    let total: usize = counts.values().sum();
    let commonest = counts.values().copied().max().unwrap_or(0);
    let has_one_spelling = counts.keys().all(|value| value.is_number() || value.is_boolean());
    has_one_spelling && total - commonest >= MIN_UNCOMMON_RECORDS
}

/// Returns whether a field has a value, and is not null or empty.
pub fn is_filled(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Bool(_) | Value::Number(_) | Value::Object(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Returns a record for each value in a JSON array, with that value as its field `f`.
    fn rows(values: &Value) -> Vec<Row> {
        let row = |value| serde_json::from_value(json!({ "_kind": "k", "f": value })).unwrap();
        values.as_array().unwrap().iter().map(row).collect()
    }

    fn refusal(before: &Value, after: &Value) -> Option<String> {
        let old_rows = rows(before);
        let new_rows = rows(after);
        let mut current = FieldValues::default();
        current.add(&old_rows);
        let mut candidate = FieldValues::default();
        candidate.add(&new_rows);
        find(&current, &candidate, "")
    }

    #[test]
    fn a_varied_field_that_becomes_constant_is_named_with_its_value() {
        let nested = |prices: [u32; 4]| json!(prices.map(|price| json!({ "price": price })));
        for (before, after, reason) in [
            (json!([1, 2, 3, 4]), json!([0, 0, 0, 0]), "k.f constant: the value is 0 in 4 recent records"),
            (json!(["a", "b", "c", "d", null]), json!(["a", "a", "a", "a", null]), "is \"a\" in 4"),
            (json!([true, false].repeat(5)), json!([true].repeat(10)), "gives 2 different values"),
            (nested([1, 2, 3, 4]), nested([0; 4]), "k.f.price constant"),
        ] {
            let refusal = refusal(&before, &after).unwrap_or_default();
            assert!(refusal.contains(reason), "{before} to {after}: {refusal}");
        }
    }

    #[test]
    fn an_ordinary_fix_is_not_taken_for_a_constant_field() {
        for (fix, before, after) in [
            ("new values", json!([1, 2, 3, 4]), json!([10, 20, 30, 40])),
            ("another constant", json!([1].repeat(9)), json!([2].repeat(9))),
            ("too few records", json!([1, 2, 3]), json!([0, 0, 0])),
            ("one spelling", json!(["$", "usd", "USD"].repeat(5)), json!(["USD"].repeat(15))),
            ("a few wrong flags", json!([true, true, false].repeat(4)), json!([true].repeat(12))),
            ("a filter", json!([1, 1, 1, 1, 2, 3, 4]), json!([1, 1, 1, 1])),
            ("a rare value", json!([1, 2, 3, 4, 5, 6, 7]), json!([9, 9, 9, null, null, null, null])),
        ] {
            assert_eq!(refusal(&before, &after), None, "{fix}");
        }
    }
}
