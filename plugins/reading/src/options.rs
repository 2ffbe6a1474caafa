//! Reads a plugin's config. A plugin writes one parsing function and uses it twice: with [`problems`] for the check at
//! start-up, and with [`read`] on each page. So what is checked cannot differ from what is used.

use std::cell::RefCell;
use std::fmt::Display;

use scrape_plugin_sdk::Locale;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

use crate::graph;

/// One table of the config. Its getters report a value of the wrong type as a problem, and then treat it as missing.
pub struct Options<'a> {
    /// The table's keys and values, as the user wrote them.
    pub table: &'a Map<String, Value>,
    /// The keys that lead from the top of the config to this table.
    path: Vec<&'a str>,
    /// Where problems are collected. It is `None` on a page, when the config has already passed the check.
    problems: Option<&'a RefCell<Vec<Problem>>>,
}

/// Runs `parse` on the plugin's config and returns its result. Problems are ignored.
pub fn read<T>(parse: impl FnOnce(&Options) -> T) -> Result<T> {
    let table = config()?;
    Ok(parse(&Options { table: &table, path: Vec::new(), problems: None }))
}

/// Runs `parse` on the plugin's config and returns the problems that it reports.
pub fn problems<T>(parse: impl FnOnce(&Options) -> T) -> Vec<Problem> {
    let table = config().unwrap_or_default();
    let problems = RefCell::default();
    parse(&Options { table: &table, path: Vec::new(), problems: Some(&problems) });
    problems.into_inner()
}

/// Checks the config of a plugin that has no options: every key is a problem.
pub fn check_empty() -> Vec<Problem> {
    problems(|options| options.allow_keys(&[]))
}

impl<'a> Options<'a> {
    /// Reports a problem with `key`. `help` tells the user how to fix it.
    pub fn report(&self, key: &str, message: impl Display, help: impl Display) {
        if let Some(problems) = self.problems {
            problems.borrow_mut().push(Problem::new(&self.path_to(key), message).help(help));
        }
    }

    /// Reports the error of `test` as a problem with `key`. The test runs only at start-up, so it may be slow.
    pub fn verify<T>(&self, key: &str, test: impl FnOnce() -> Result<T>) {
        if let Some(problems) = self.problems
            && let Err(error) = test()
        {
            problems.borrow_mut().push(Problem::new(&self.path_to(key), error));
        }
    }

    /// Reports each key of the table that is not in `known_keys`.
    pub fn allow_keys(&self, known_keys: &[&str]) {
        for key in self.table.keys() {
            if known_keys.contains(&key.as_str()) {
                continue;
            }
            let help = if known_keys.is_empty() {
                "it takes no config; to choose your own fields, use builtin:select".to_owned()
            } else {
                format!("the keys here are {}", known_keys.join(", "))
            };
            self.report(key, format!("unknown key `{key}`"), help);
        }
    }

    /// Returns the string at `key`.
    pub fn string(&self, key: &str) -> Option<&'a str> {
        self.get_as(key, "a string", "\"...\"", Value::as_str)
    }

    /// Returns the list of strings at `key`. A single string counts as a list of one, and an empty list is a problem.
    pub fn strings(&self, key: &str) -> Vec<&'a str> {
        self.get_as(key, "a string or a list of them", "[\"...\", \"...\"]", as_strings).unwrap_or_default()
    }

    /// Returns the boolean at `key`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get_as(key, "true or false", "true", Value::as_bool)
    }

    /// Returns the non-negative integer at `key`.
    pub fn integer(&self, key: &str) -> Option<u64> {
        self.get_as(key, "a whole number", "1", Value::as_u64)
    }

    /// Returns the nested table at `key`.
    pub fn subtable(&self, key: &'a str) -> Option<Self> {
        let table = self.get_as(key, "a table", "{ ... }", Value::as_object)?;
        Some(Self { table, path: self.path_to(key), problems: self.problems })
    }

    /// Returns the `kind` option, which names the plugin's records, or `default` if it is not set.
    pub fn kind(&self, default: &str) -> String {
        let kind = self.string("kind").unwrap_or(default);
        if kind.trim().is_empty() {
            self.report("kind", "`kind` is empty", "name the records, as in kind = \"product\"");
        }
        kind.to_owned()
    }

    /// Returns the `locale` option if it is a language tag that the SDK knows.
    pub fn locale(&self) -> Option<&'a str> {
        self.get_as("locale", "a language tag", "\"de\" or \"en-US\"", |value| {
            value.as_str().filter(|tag| Locale::new(tag).is_some())
        })
    }

    /// Returns each field name in the `fields` table with the result of `parse`, which gets that table and the name.
    pub fn fields<T>(&self, parse: impl Fn(&Self, &'a str) -> T) -> Vec<(String, T)> {
        let Some(fields) = self.subtable("fields") else { return Vec::new() };
        for name in fields.table.keys().filter(|name| name.starts_with('_')) {
            let message = format!("the field name `{name}` starts with `_`, which is kept for the engine's own fields");
            fields.report(name, message, format!("name it `{}`", name.trim_start_matches('_')));
        }
        fields.table.keys().map(|name| (name.clone(), parse(&fields, name))).collect()
    }

    /// Converts the value at `key`. If that fails, it reports what was `expected`, with an `example` of a valid value.
    fn get_as<T>(
        &self,
        key: &str,
        expected: &str,
        example: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = self.table.get(key)?;
        let converted = convert(value);
        if converted.is_none() {
            self.report(key, format!("`{key}` must be {expected}, not {value}"), format!("write {key} = {example}"));
        }
        converted
    }

    /// Returns the keys that lead from the top of the config to `key` in this table.
    fn path_to<'key>(&self, key: &'key str) -> Vec<&'key str>
    where
        'a: 'key,
    {
        let mut path: Vec<&str> = self.path.clone();
        path.push(key);
        path
    }
}

/// Converts a string, or a list of one or more strings.
fn as_strings(value: &Value) -> Option<Vec<&str>> {
    let values = graph::as_list(value);
    if values.is_empty() {
        return None;
    }
    values.iter().map(Value::as_str).collect()
}
