//! A field as the config has it, and how a new rule is written in its place.

use serde_json::{Map, Value, json};

use super::{one_or_list, selectors_in};
use crate::names::Topic;
use crate::rule::{Query, Rule};
use crate::value::Format;

/// The keys of a field's table that say where its value is. A repair leaves the others as they are.
const LOCATING_KEYS: [&str; 4] = ["css", "xpath", "attr", "regex"];

/// One entry of a `fields` table.
pub struct OldField<'a> {
    pub name: &'a str,
    config: &'a Value,
    pub format: Format,
}

impl<'a> OldField<'a> {
    /// Reads an entry. `locale` is the plugin's.
    pub fn new(name: &'a str, config: &'a Value, locale: Option<&str>) -> Self {
        let format = Format {
            value_type: serde_json::from_value(config["type"].clone()).unwrap_or_default(),
            locale: config["locale"].as_str().or(locale).map(str::to_owned),
            is_list: config["all"] == true,
        };
        Self { name, config, format }
    }

    /// Returns the field's regex.
    pub fn regex(&self) -> Option<&str> {
        self.config["regex"].as_str()
    }

    /// Returns the field's values in a record. Its default counts as none.
    pub fn values_in(&self, record: &Map<String, Value>) -> Vec<Value> {
        let value = record.get(self.name).filter(|value| **value != self.config["default"]);
        value.map(|value| self.format.values_in(value)).unwrap_or_default()
    }

    fn queries(&self) -> Vec<Query> {
        if !self.config.is_object() {
            return selectors_in(self.config).into_iter().map(Query::guess).collect();
        }
        let css = selectors_in(&self.config["css"]).into_iter().map(|text| Query::Css(text.to_owned()));
        css.chain(selectors_in(&self.config["xpath"]).into_iter().map(|text| Query::XPath(text.to_owned()))).collect()
    }

    /// Returns the words of the field's name.
    pub fn topic(&self) -> Topic {
        Topic::new([self.name])
    }

    /// Returns the words of the field's name and selectors.
    pub fn wider_topic(&self) -> Topic {
        Topic::new(self.queries().iter().map(Query::text).chain([self.name]))
    }

    /// Returns whether a rule can stand beside the old selectors, which share their other keys with it.
    pub fn is_compatible(&self, rule: &Rule) -> bool {
        rule.regex.as_deref() == self.regex() && rule.attribute.as_deref() == self.config["attr"].as_str()
    }

    /// Returns the entry with a new rule. With `keeps_old`, the old selectors stay as alternatives.
    pub fn with_rule(&self, rule: &Rule, keeps_old: bool) -> Value {
        let mut queries = if keeps_old { self.queries() } else { Vec::new() };
        queries.push(rule.query.clone());
        let mut options = Map::new();
        options.extend(rule.attribute.iter().map(|name| ("attr".to_owned(), json!(name))));
        options.extend(rule.regex.iter().map(|regex| ("regex".to_owned(), json!(regex))));
        for (key, value) in self.config.as_object().into_iter().flatten() {
            if !LOCATING_KEYS.contains(&key.as_str()) {
                options.insert(key.clone(), value.clone());
            }
        }
        if options.is_empty() && !self.config.is_object() {
            return one_or_list(&queries.iter().map(Query::text).collect::<Vec<_>>());
        }
        let mut table = table_of(&queries);
        table.extend(options);
        table.into()
    }
}

/// Returns a table that has these selectors under `css` and `xpath`.
fn table_of(queries: &[Query]) -> Map<String, Value> {
    let (css, xpath): (Vec<&Query>, Vec<&Query>) = queries.iter().partition(|query| matches!(query, Query::Css(_)));
    let mut table = Map::new();
    for (key, queries) in [("css", css), ("xpath", xpath)] {
        if !queries.is_empty() {
            table.insert(key.to_owned(), one_or_list(&queries.into_iter().map(Query::text).collect::<Vec<_>>()));
        }
    }
    table
}

/// Returns the selectors of a field's table, as a key such as `each` takes them.
pub fn selectors_of(field: &Value) -> Value {
    one_or_list(&[selectors_in(&field["css"]), selectors_in(&field["xpath"])].concat())
}

/// Returns the field that reads the URL which a `link` leads to.
pub fn link_as_field(link: &Value) -> Value {
    let mut table = table_of(&selectors_in(link).into_iter().map(Query::guess).collect::<Vec<_>>());
    table.insert("type".to_owned(), json!("url"));
    table.into()
}

/// Returns the `link` that leads to the URL which a field reads.
pub fn field_as_link(field: &Value) -> Value {
    let Some(attribute) = field["attr"].as_str() else { return selectors_of(field) };
    match field["css"].as_str() {
        Some(css) => json!(format!("{css}::attr({attribute})")),
        None => json!(format!("{}/@{attribute}", field["xpath"].as_str().unwrap_or("."))),
    }
}
