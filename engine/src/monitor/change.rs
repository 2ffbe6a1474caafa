//! The differences between two runs, and how they are described to a person. The types are stored as JSON.

use std::borrow::Cow;

use scrape_core::compare::Row;
use scrape_core::config::ChangeFields;
use scrape_core::policy::condition::Condition;
use scrape_core::text::clip;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A value is clipped to this many characters when it is shown.
const VALUE_WIDTH: usize = 60;
/// Two long texts are shown from this many characters before their first difference.
const CONTEXT_WIDTH: usize = VALUE_WIDTH / 4;
const MAX_FIELDS_IN_SUMMARY: usize = 10;
/// A change of exactly one percent can come out as slightly less in floats.
const ROUNDING_TOLERANCE: f64 = 1e-9;

/// One difference between a run and its baseline.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A record was added, changed or removed.
    Record(Box<Change>),
    /// A page that worked in the baseline has failed.
    Down {
        /// The URL that was requested.
        url: String,
        /// The description of the failure.
        detail: String,
    },
    /// A page that failed in the baseline works again.
    Up {
        /// The URL that was requested.
        url: String,
    },
}

/// What has happened to a record. The discriminants index [`RunAnalysis::changes`](super::RunAnalysis::changes).
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// Only the later run has the record.
    Added,
    /// Both runs have the record, with different values.
    Changed,
    /// Only the earlier run has the record.
    Removed,
}

impl ChangeKind {
    /// Returns the word that messages and JSON use for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Removed => "removed",
        }
    }
}

/// A record that differs between two runs. It is one line of `engine changes --json`.
#[derive(Serialize, Deserialize)]
pub struct Change {
    /// What has happened to the record.
    pub change: ChangeKind,
    /// The site of the record's page.
    pub site: String,
    /// The record's kind.
    pub kind: String,
    /// The record's key or, if it has none, its URL and its position on the page.
    pub key: String,
    /// The record in the earlier run, unless it was added.
    pub before: Option<Row>,
    /// The record in the later run, unless it was removed.
    pub after: Option<Row>,
    /// For each field that is null in `before` and has a value in `after`, the last value that it had, if any.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub last_values: Row,
}

/// How far a number has moved. Both values are negative for a fall.
#[derive(Clone, Copy)]
pub struct Movement {
    /// The difference between the two values.
    pub amount: f64,
    /// The difference as a share of the earlier value. It is infinite if that was zero.
    pub share: f64,
}

/// A field whose value differs between two versions of a record. An absent field has the value null.
struct FieldChange<'a> {
    name: &'a str,
    before: &'a Value,
    after: &'a Value,
    /// If `before` is null, the last value that was not.
    last_value: Option<&'a Value>,
    /// Whether a new version of the plugin has added or dropped the field, so that the site may not have changed.
    is_due_to_plugin: bool,
}

impl Change {
    /// Returns whether the change is worth reporting. A changed record is only if a field that counts has changed.
    pub fn is_significant(&self, change_fields: &ChangeFields) -> bool {
        self.change != ChangeKind::Changed || self.has_changed_field(change_fields)
    }

    /// Returns whether both runs have the record, and a field that counts differs between them.
    pub fn has_changed_field(&self, change_fields: &ChangeFields) -> bool {
        self.changed_fields(change_fields).iter().any(|field| !field.is_due_to_plugin)
    }

    /// Returns whether the change meets a `when` condition. A value is compared with the last one that was not null.
    pub fn meets(&self, condition: &Condition) -> bool {
        let mut before = self.before.as_ref().map(Cow::Borrowed);
        if let Some(before) = &mut before
            && !self.last_values.is_empty()
        {
            before.to_mut().extend(self.last_values.clone());
        }
        condition.holds(before.as_deref(), self.after.as_ref())
    }

    /// Returns how the price has moved or, if it has not, the number that has moved by the largest share.
    pub fn movement(&self, change_fields: &ChangeFields) -> Option<Movement> {
        let fields = self.changed_fields(change_fields);
        if let Some(of_price) = fields.iter().find(|field| field.name == "price").and_then(FieldChange::movement) {
            return Some(of_price);
        }
        fields.iter().filter_map(FieldChange::movement).max_by(|a, b| a.share.abs().total_cmp(&b.share.abs()))
    }

    /// Returns the record's latest version.
    pub fn latest(&self) -> Option<&Row> {
        self.after.as_ref().or(self.before.as_ref())
    }

    /// Returns the URL of the record's page.
    pub fn url(&self) -> &str {
        self.field("_url").and_then(Value::as_str).unwrap_or_default()
    }

    /// Returns what a person would call the record: its name or title, with its key if that adds anything.
    pub fn label(&self) -> String {
        if let Some(name) = self.field("name").or_else(|| self.field("title")) {
            let name = display_value(name);
            let is_keyed_by_url = self.key.starts_with(self.url());
            if is_keyed_by_url {
                return name;
            }
            if name != self.key {
                return format!("{name} ({})", clip(&self.key, VALUE_WIDTH));
            }
        }
        // The first record of a page goes by the page's URL alone.
        let key = self.key.strip_suffix("#1").filter(|url| url.contains("://")).unwrap_or(&self.key);
        clip(key, 2 * VALUE_WIDTH)
    }

    /// Describes the change in one line, such as `price: 10 → 8 (-20%)`. For an added or removed record, it gives the
    /// price if there is one.
    pub fn summary(&self, change_fields: &ChangeFields) -> String {
        if self.change != ChangeKind::Changed {
            return match self.field("price") {
                Some(price) => format!("price: {}", display_value(price)),
                None => String::new(),
            };
        }

        // A condition may have compared a field with its last value, so such a field is always shown.
        let mut fields = self.changed_fields(change_fields);
        fields.retain(|field| !field.is_due_to_plugin || field.last_value.is_some());
        let mut descriptions = Vec::from_iter(fields.iter().take(MAX_FIELDS_IN_SUMMARY).map(FieldChange::describe));
        if fields.len() > MAX_FIELDS_IN_SUMMARY {
            descriptions.push(format!("and {} more", fields.len() - MAX_FIELDS_IN_SUMMARY));
        }
        descriptions.join("; ")
    }

    /// Returns the fields that count and that differ. There are none unless both runs have the record.
    fn changed_fields(&self, change_fields: &ChangeFields) -> Vec<FieldChange<'_>> {
        let Some(before) = &self.before else { return Vec::new() };
        let Some(after) = &self.after else { return Vec::new() };
        let is_same_plugin = before.get("_plugin_hash") == after.get("_plugin_hash");
        let dropped_names = before.keys().filter(|name| !after.contains_key(*name));

        let mut fields = Vec::new();
        for name in after.keys().chain(dropped_names) {
            let is_in_both = before.contains_key(name) && after.contains_key(name);
            let field = FieldChange {
                name,
                before: before.get(name).unwrap_or(&Value::Null),
                after: after.get(name).unwrap_or(&Value::Null),
                last_value: self.last_values.get(name),
                is_due_to_plugin: !is_same_plugin && !is_in_both,
            };
            if change_fields.includes(name) && field.before != field.after {
                fields.push(field);
            }
        }
        fields
    }

    /// Returns a field of the record's latest version, unless it is null.
    fn field(&self, name: &str) -> Option<&Value> {
        self.latest()?.get(name).filter(|value| !value.is_null())
    }
}

impl FieldChange<'_> {
    fn describe(&self) -> String {
        let mut notes = Vec::new();
        if let Some(last_value) = self.last_value {
            notes.push(format!("last known {}", display_value(last_value)));
        }
        if let Some(percent) = self.percent_change() {
            notes.push(format!("{percent:+.0}%"));
        }

        let description = format!("{}: {}", clip(self.name, VALUE_WIDTH), self.describe_values());
        if notes.is_empty() { description } else { format!("{description} ({})", notes.join(", ")) }
    }

    /// Shows both values. Long texts are shown from just before the point where they start to differ.
    fn describe_values(&self) -> String {
        if let Value::String(before) = self.before
            && let Value::String(after) = self.after
            && before.len().max(after.len()) > VALUE_WIDTH
        {
            let common_length = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
            let skipped = common_length.saturating_sub(CONTEXT_WIDTH);
            return format!("{} → {}", excerpt(before, skipped), excerpt(after, skipped));
        }
        format!("{} → {}", display_value(self.before), display_value(self.after))
    }

    /// Returns how the field has moved from its last known value, if both are numbers and they differ.
    fn movement(&self) -> Option<Movement> {
        let before = self.last_value.unwrap_or(self.before).as_f64()?;
        let amount = self.after.as_f64()? - before;
        (amount != 0.0).then(|| Movement { amount, share: amount / before.abs() })
    }

    /// Returns the relative change of a positive number, if it is at least one percent.
    fn percent_change(&self) -> Option<f64> {
        let before = self.last_value.unwrap_or(self.before).as_f64()?;
        let after = self.after.as_f64()?;
        if before <= 0.0 {
            return None;
        }
        let percent = (after / before - 1.0) * 100.0;
        // Only a fall to zero may be shown as 100%.
        let percent = if after > 0.0 { percent.max(-99.0) } else { percent };
        (percent.abs() + ROUNDING_TOLERANCE >= 1.0).then_some(percent)
    }
}

/// Clips a text after replacing its first `skipped` characters with an ellipsis.
fn excerpt(text: &str, skipped: usize) -> String {
    let ellipsis = if skipped > 0 { "…" } else { "" };
    let start: String = ellipsis.chars().chain(text.chars().skip(skipped)).take(2 * VALUE_WIDTH).collect();
    clip(&start, VALUE_WIDTH)
}

/// Formats a value for a person. Text has no quotes, unless it is blank and would be invisible without them.
fn display_value(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if !text.trim().is_empty() => clip(text, VALUE_WIDTH),
        other => clip(&other.to_string(), VALUE_WIDTH),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn change(key: &str, before: Value, after: Value) -> Change {
        let json = json!({ "change": "changed", "kind": "item", "key": key, "site": "a.example", "before": before, "after": after });
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn a_summary_rounds_truthfully_and_counts_the_fields_that_it_leaves_out() {
        let summary = |before, after| change("key", before, after).summary(&ChangeFields::default());
        let twelve_fields = |value: &str| Value::from_iter((0..12).map(|number| (format!("f{number}"), value)));

        assert_eq!(summary(json!({ "price": 1000 }), json!({ "price": 4 })), "price: 1000 → 4 (-99%)");
        assert_eq!(summary(json!({ "price": 1000 }), json!({ "price": 0 })), "price: 1000 → 0 (-100%)");
        assert_eq!(summary(json!({ "price": 2.99 }), json!({ "price": 3.0199 })), "price: 2.99 → 3.0199 (+1%)");
        assert!(summary(twelve_fields("a"), twelve_fields("b")).ends_with("f9: a → b; and 2 more"));
    }

    #[test]
    fn a_label_loses_only_the_position_that_the_engine_has_added() {
        let label = |key| change(key, json!({}), json!({ "_url": "http://a.example/" })).label();

        assert_eq!(label("http://a.example/#1"), "http://a.example/");
        assert_eq!(label("Batman #1"), "Batman #1");
    }
}
