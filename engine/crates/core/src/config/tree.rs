//! A config as it was written: a tree of values, each of which knows its location in the text that it came from.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::problems::{Problem, Problems};

/// A span in the config's text or in one of the command line's overrides.
#[derive(Clone, Debug, Default)]
pub struct Location {
    /// The index of the text in [`Problems`]. The config is 0. The files that it extends and the overrides follow it.
    pub source: usize,
    /// The range of bytes in that text.
    pub span: Range<usize>,
    /// The folder of the text's file, if that is a file which the config extends.
    pub folder: Option<Arc<Path>>,
}

impl Location {
    /// Returns a span in the config itself or in an override.
    pub(super) fn new(source: usize, span: Range<usize>) -> Self {
        Self { source, span, folder: None }
    }
}

/// A value and its location.
#[derive(Clone, Debug)]
pub struct Node {
    /// The parsed value.
    pub value: Value,
    /// Where the value was written. A string's location includes its quotes.
    pub location: Location,
}

/// A value of any type that a config can hold.
#[derive(Clone, Debug)]
pub enum Value {
    /// Text in which `${NAME}` has not been expanded yet.
    String(String),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// `true` or `false`.
    Boolean(bool),
    /// A list of values.
    Array(Vec<Node>),
    /// Keys and their values, in the order that they were written.
    Table(Vec<Entry>),
}

/// A key of a table, and its value.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key, without quotes.
    pub key: String,
    /// Where the key was written.
    pub key_location: Location,
    /// The key's value.
    pub node: Node,
}

impl Node {
    /// Returns the folder that a relative path in this value starts from, which is that of the file it is written in.
    pub fn folder<'a>(&'a self, config_folder: &'a Path) -> &'a Path {
        self.location.folder.as_deref().unwrap_or(config_folder)
    }

    /// Returns the entries of a table. Any other value has none.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    /// Returns whether this is a table that has `key`, whether or not the key's value is valid.
    pub fn has_key(&self, key: &str) -> bool {
        self.entries().iter().any(|entry| entry.key == key)
    }

    /// Returns a table's value for `key`, or the item of an array whose index is `key`.
    pub(super) fn child(&self, key: &str) -> Option<&Node> {
        if let Value::Array(items) = &self.value {
            let index: usize = key.parse().ok()?;
            return items.get(index);
        }
        let entry = self.entries().iter().find(|entry| entry.key == key)?;
        Some(&entry.node)
    }

    /// Returns the location of the value that `path` leads to, or of its nearest ancestor that exists.
    pub fn locate(&self, path: &[String]) -> &Location {
        let mut node = self;
        for key in path {
            let Some(child) = node.child(key) else { break };
            node = child;
        }
        &node.location
    }

    /// Applies an override. Tables are merged key by key, a number as a key selects an item of an array, and any other
    /// value replaces this one. So does an empty table replace a table.
    pub(super) fn merge(&mut self, patch: Node, problems: &Problems) {
        match (&mut self.value, patch.value) {
            (Value::Table(entries), Value::Table(changes)) if !changes.is_empty() => {
                for change in changes {
                    merge_into_table(entries, change, problems);
                }
            }
            (Value::Array(items), Value::Table(changes)) => {
                for change in changes {
                    merge_into_array(items, change, problems);
                }
            }
            (_, value) => *self = Node { value, location: patch.location },
        }
    }

    /// Adds the span of each string in this value to `spans`, without its quotes. `text` is the value's source.
    pub(super) fn find_string_spans(&self, text: &str, spans: &mut Vec<Range<usize>>) {
        match &self.value {
            Value::String(_) => {
                let span = self.location.span.clone();
                let is_quoted = text.get(span.clone()).is_some_and(|literal| literal.starts_with(['"', '\'']));
                if is_quoted {
                    spans.push(span.start + 1..span.end.saturating_sub(1));
                } else {
                    spans.push(span);
                }
            }
            Value::Array(items) => {
                for item in items {
                    item.find_string_spans(text, spans);
                }
            }
            Value::Table(entries) => {
                for entry in entries {
                    entry.node.find_string_spans(text, spans);
                }
            }
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => {}
        }
    }
}

fn merge_into_table(entries: &mut Vec<Entry>, change: Entry, problems: &Problems) {
    match entries.iter_mut().find(|entry| entry.key == change.key) {
        Some(entry) => entry.node.merge(change.node, problems),
        None => entries.push(change),
    }
}

fn merge_into_array(items: &mut [Node], change: Entry, problems: &Problems) {
    if let Ok(index) = change.key.parse::<usize>()
        && let Some(item) = items.get_mut(index)
    {
        item.merge(change.node, problems);
    } else {
        let problem = Problem::at(&change.key_location, format_args!("the list has no entry `{}`", change.key));
        problems.add(problem.help("pick one by its number, from 0, as in --set output.0.path=new.jsonl"));
    }
}
