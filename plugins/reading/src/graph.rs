//! schema.org items, as loosely as sites write them.

use std::collections::HashMap;

use serde_json::Value;

use crate::entities;
use crate::tree::tidy;

/// The items of one page, with those that have an `@id` found by it.
#[derive(Default)]
pub struct Graph<'a>(HashMap<&'a str, &'a Value>);

impl<'a> Graph<'a> {
    pub fn of(items: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut graph = Self::default();
        items.into_iter().for_each(|item| graph.index(item));
        graph
    }

    fn index(&mut self, value: &'a Value) {
        match value {
            Value::Array(values) => values.iter().for_each(|value| self.index(value)),
            Value::Object(properties) => {
                if let Some(id) = value["@id"].as_str().filter(|_| !is_reference(value)) {
                    self.0.entry(id).or_insert(value);
                }
                properties.values().for_each(|value| self.index(value));
            }
            _ => {}
        }
    }

    /// The items of a wanted type that `value` is about. Those in lists and recommendations are not among them.
    pub fn subjects(&self, value: &'a Value, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a Value> {
        const MAX_LOOKED_AT: usize = 2000;
        let (mut found, mut pending) = (Vec::new(), std::collections::VecDeque::from_iter(each(value)));
        for _ in 0..MAX_LOOKED_AT {
            let Some(node) = pending.pop_front() else { break };
            if types(node).any(&is_wanted) {
                found.push(node);
            } else {
                let inner = ["@graph", "mainEntity", "object"].into_iter().flat_map(|name| self.values(node, name));
                pending.extend(inner.take(MAX_LOOKED_AT));
            }
        }
        found
    }

    /// The values of a property, named in any case, with references followed.
    pub fn values(&self, node: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
        let property = node.as_object().and_then(|all| all.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
        property.into_iter().flat_map(|(_, value)| each(value)).flat_map(each).map(|value| {
            value["@id"]
                .as_str()
                .filter(|_| is_reference(value))
                .and_then(|id| self.0.get(id).copied())
                .unwrap_or(value)
        })
    }

    /// The first of these properties that holds text or a number.
    pub fn text(&self, node: &'a Value, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.values(node, name).find_map(scalar))
    }

    /// Each value of a property that is either text or an item with the text inside it.
    pub fn texts(&self, node: &'a Value, name: &str, inner: &[&str]) -> impl Iterator<Item = String> {
        self.values(node, name).filter_map(|value| scalar(value).or_else(|| self.text(value, inner)))
    }
}

fn is_reference(value: &Value) -> bool {
    value.as_object().is_some_and(|all| all.keys().all(|key| key.starts_with('@') && key != "@graph"))
}

pub fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Without their vocabulary.
pub fn types(node: &Value) -> impl Iterator<Item = &str> {
    each(&node["@type"])
        .iter()
        .filter_map(|written| written.as_str()?.trim_end_matches('/').rsplit(['/', ':', '#']).next())
}

pub fn scalar(value: &Value) -> Option<String> {
    match value.get("@value").unwrap_or(value) {
        Value::String(text) => tidy(&entities::decode(text)),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
