//! Queries schema.org items in JSON-LD form. Sites write them loosely, so any value may be a list, a property name may
//! be in any case, and an item may be a reference to one that is defined elsewhere on the page.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use crate::entities;
use crate::tree::non_blank_text;

/// The search for a page's subjects stops after this many items, because references can form cycles.
const MAX_VISITED_ITEMS: usize = 2000;

/// The properties through which a wrapper, such as a `WebPage`, points to what it is about.
const SUBJECT_PROPERTIES: [&str; 3] = ["@graph", "mainEntity", "object"];

/// The items of one page, indexed so that references between them can be followed.
#[derive(Default)]
pub struct Graph<'a> {
    /// The first definition of each `@id`.
    items_by_id: HashMap<&'a str, &'a Value>,
}

impl<'a> Graph<'a> {
    /// Indexes `items` and all the items nested in them.
    pub fn new(items: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut graph = Self::default();
        for item in items {
            graph.index(item);
        }
        graph
    }

    fn index(&mut self, value: &'a Value) {
        match value {
            Value::Array(elements) => {
                for element in elements {
                    self.index(element);
                }
            }
            Value::Object(properties) => {
                if let Some(id) = value["@id"].as_str()
                    && !is_reference(value)
                {
                    self.items_by_id.entry(id).or_insert(value);
                }
                for property in properties.values() {
                    self.index(property);
                }
            }
            _ => {}
        }
    }

    /// Returns the items that `value` is about and whose type `is_wanted` accepts, in breadth-first order. Items in
    /// lists and recommendations are not included.
    pub fn subjects(&self, value: &'a Value, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a Value> {
        let mut subjects = Vec::new();
        let mut queue = VecDeque::from_iter(as_list(value));
        for _ in 0..MAX_VISITED_ITEMS {
            let Some(item) = queue.pop_front() else { break };
            if types(item).any(&is_wanted) {
                subjects.push(item);
            } else {
                let nested = SUBJECT_PROPERTIES.into_iter().flat_map(|name| self.values(item, name));
                queue.extend(nested.take(MAX_VISITED_ITEMS));
            }
        }
        subjects
    }

    /// Returns the values of the property `name`, which is matched in any case. Two levels of lists are flattened, and
    /// references are followed.
    pub fn values(&self, item: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
        let values = find_property(item, name).map(as_list).unwrap_or_default();
        values.iter().flat_map(as_list).map(|value| self.resolve(value))
    }

    /// Returns the first text or number in these properties, which are tried in order.
    pub fn text(&self, item: &'a Value, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.values(item, name).find_map(scalar_text))
    }

    /// Returns the text of each value of the property `name`. If a value is itself an item, such as a `Person`, the
    /// text is taken from its properties `nested_names`.
    pub fn texts(&self, item: &'a Value, name: &str, nested_names: &[&str]) -> impl Iterator<Item = String> {
        self.values(item, name).filter_map(|value| scalar_text(value).or_else(|| self.text(value, nested_names)))
    }

    /// Returns the item that has this `@id`.
    pub fn item(&self, id: &str) -> Option<&'a Value> {
        self.items_by_id.get(id).copied()
    }

    /// Returns the item that `value` refers to, or `value` itself if it is not a reference to a known item.
    fn resolve(&self, value: &'a Value) -> &'a Value {
        if let Some(id) = value["@id"].as_str()
            && is_reference(value)
            && let Some(item) = self.items_by_id.get(id)
        {
            return item;
        }
        value
    }
}

fn find_property<'a>(item: &'a Value, name: &str) -> Option<&'a Value> {
    let (_, value) = item.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value)
}

/// Returns whether `value` is an object with only keywords such as `@id` and `@type`, and so no data of its own.
fn is_reference(value: &Value) -> bool {
    value.as_object().is_some_and(|properties| properties.keys().all(|key| key.starts_with('@') && key != "@graph"))
}

/// Returns the elements of an array. Any other value counts as a list of one.
pub fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        _ => std::slice::from_ref(value),
    }
}

/// Returns the item's types without their vocabulary, so `https://schema.org/Product` becomes `Product`.
pub fn types(item: &Value) -> impl Iterator<Item = &str> {
    let full_names = as_list(&item["@type"]).iter().filter_map(Value::as_str);
    full_names.map(|name| local_name(name.trim_end_matches('/')))
}

/// Returns the name of a type or a property without its vocabulary's URL or prefix.
pub(crate) fn local_name(name: &str) -> &str {
    name.rsplit(['/', ':', '#']).next().unwrap_or(name)
}

/// Returns a string or a number as text, even if it is wrapped in `@value`. Character references are decoded and
/// whitespace is collapsed. A blank string gives `None`.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value.get("@value").unwrap_or(value) {
        Value::String(text) => non_blank_text(&entities::decode(text)),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
