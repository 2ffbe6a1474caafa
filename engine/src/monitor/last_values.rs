//! Remembers the last value of each field that has become null, so that a `when` condition can compare with it.
//!
//! Each run stores these values for its own records, and takes over those of its baseline. A field that is absent
//! counts as null.

use scrape_core::compare::Row;
use serde::{Deserialize, Serialize};
use serde_json::json;
use siphasher::sip::SipHasher13;

/// How many values are remembered for one record. Without a limit, a plugin that makes up new field names in each run
/// would fill the state.
const MAX_FIELDS: usize = 1000;

/// The last values of the null fields of one record. It is one line of `last_values.jsonl`.
#[derive(Serialize, Deserialize)]
pub struct LastValues {
    /// The [`record_hash`] of the record.
    pub record: i64,
    /// The values by field name, starting with the fields that became null most recently.
    pub values: Row,
}

/// Returns a number that identifies a record within its run. It is stored, so the way that it is computed is fixed.
pub fn record_hash(plugin: &str, kind: &str, key: Option<&str>, position: &str) -> i64 {
    let identity = json!([plugin, kind, key, position]).to_string();
    SipHasher13::new().hash(identity.as_bytes()) as i64
}

/// Returns the last values of the fields that are null in `after`. `remembered` has those of `before`.
pub fn still_null(remembered: &Row, before: &Row, after: &Row) -> Row {
    let mut values = Row::new();
    for (name, value) in before.iter().chain(remembered) {
        if values.len() == MAX_FIELDS {
            break;
        }
        if !name.starts_with('_') && !value.is_null() && !has_value(after, name) {
            values.entry(name).or_insert_with(|| value.clone());
        }
    }
    values
}

/// Returns the remembered values of the fields that have a value again in `after`.
pub fn no_longer_null(mut remembered: Row, after: &Row) -> Row {
    remembered.retain(|name, _| has_value(after, name));
    remembered
}

fn has_value(record: &Row, name: &str) -> bool {
    record.get(name).is_some_and(|value| !value.is_null())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn when_field_names_keep_changing_the_oldest_values_are_forgotten() {
        let record = |number: usize| Row::from_iter([(format!("day{number}"), number.into())]);
        let mut remembered = Row::new();

        for number in 0..=MAX_FIELDS {
            remembered = still_null(&remembered, &record(number), &record(number + 1));
        }

        assert_eq!(remembered.len(), MAX_FIELDS);
        assert_eq!(remembered["day1"], 1);
        assert!(!remembered.contains_key("day0"));
    }
}
