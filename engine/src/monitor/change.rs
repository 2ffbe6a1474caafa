//! One thing that is different from the last run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use scrape_core::compare::Row;
use scrape_core::config::ChangeFields;
use scrape_core::text::clip;

const VALUE_WIDTH: usize = 60;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Record(Change),
    Down { url: String, detail: String },
    Up { url: String },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

/// One line of `engine changes --json`.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub change: ChangeKind,
    pub site: String,
    pub kind: String,
    pub key: String,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        ["added", "changed", "removed"][self as usize]
    }
}

/// `text` is shown bare, but never so that it could be taken for nothing.
pub fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if !text.trim().is_empty() => clip(text, VALUE_WIDTH),
        other => clip(&other.to_string(), VALUE_WIDTH),
    }
}

impl Change {
    /// The fields that count and differ. One that a new version of the plugin has added or dropped is no change on the site.
    pub fn differences<'a>(
        &'a self,
        change_fields: &'a ChangeFields,
    ) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
        self.before.iter().zip(&self.after).flat_map(move |(before, after)| {
            let is_same_plugin = before.get("_plugin_hash") == after.get("_plugin_hash");
            let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
            let names = names.filter(move |name| {
                change_fields.counts(name)
                    && (is_same_plugin || (before.contains_key(*name) && after.contains_key(*name)))
            });
            let value = |row: &'a Row, name: &str| row.get(name).unwrap_or(&Value::Null);
            names.map(move |name| (&**name, value(before, name), value(after, name))).filter(|(_, was, is)| was != is)
        })
    }

    pub fn counts(&self, change_fields: &ChangeFields) -> bool {
        self.change != ChangeKind::Changed || self.differences(change_fields).next().is_some()
    }

    fn field(&self, name: &str) -> Option<&Value> {
        self.after.as_ref().or(self.before.as_ref())?.get(name).filter(|value| !value.is_null())
    }

    pub fn url(&self) -> &str {
        self.field("_url").and_then(Value::as_str).unwrap_or_default()
    }

    /// What a person would call the record.
    pub fn label(&self) -> String {
        let name = ["name", "title"].into_iter().find_map(|name| self.field(name)).map(shown);
        match (name, self.key.starts_with(self.url())) {
            (Some(name), true) => name,
            (Some(name), false) if name != self.key => format!("{name} ({})", clip(&self.key, VALUE_WIDTH)),
            _ => clip(self.key.strip_suffix("#1").unwrap_or(&self.key), 2 * VALUE_WIDTH),
        }
    }

    /// `price: 10 → 8 (-20%)`
    pub fn summary(&self, change_fields: &ChangeFields) -> String {
        let describe = |(name, was, is): (&str, &Value, &Value)| {
            let shift = was.as_f64().zip(is.as_f64()).filter(|(was, _)| *was > 0.0);
            let shift = shift.map(|(was, is)| (is / was - 1.0) * 100.0).filter(|percent| percent.abs() >= 1.0);
            let shift = shift.map_or(String::new(), |percent| format!(" ({percent:+.0}%)"));
            // Long texts are shown from where they part.
            let [was, is] = match (was, is) {
                (Value::String(was), Value::String(is)) if was.len().max(is.len()) > VALUE_WIDTH => {
                    let same =
                        was.chars().zip(is.chars()).take_while(|(a, b)| a == b).count().saturating_sub(VALUE_WIDTH / 4);
                    [was, is].map(|text| {
                        clip(
                            &"…"
                                .chars()
                                .take(same)
                                .chain(text.chars().skip(same))
                                .take(2 * VALUE_WIDTH)
                                .collect::<String>(),
                            VALUE_WIDTH,
                        )
                    })
                }
                _ => [was, is].map(shown),
            };
            format!("{}: {was} → {is}{shift}", clip(name, VALUE_WIDTH))
        };
        match self.change {
            ChangeKind::Changed => {
                self.differences(change_fields).take(10).map(describe).collect::<Vec<_>>().join("; ")
            }
            _ => self.field("price").map_or(String::new(), |price| format!("price: {}", shown(price))),
        }
    }
}
