//! Reading a plugin's config. One reading serves both the check at start-up and each page.

use std::cell::RefCell;

use scrape_plugin_sdk::Locale;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

/// One table of the config.
pub struct Options<'a> {
    pub table: &'a Map<String, Value>,
    path: Vec<&'a str>,
    /// None on a page, when the config is known to be good.
    problems: Option<&'a RefCell<Vec<Problem>>>,
}

pub fn read<T>(read: impl FnOnce(&Options) -> T) -> Result<T> {
    Ok(read(&Options { table: &config()?, path: Vec::new(), problems: None }))
}

pub fn problems<T>(read: impl FnOnce(&Options) -> T) -> Vec<Problem> {
    let problems = RefCell::default();
    read(&Options { table: &config().unwrap_or_default(), path: Vec::new(), problems: Some(&problems) });
    problems.into_inner()
}

/// The check of a plugin that has no options.
pub fn none() -> Vec<Problem> {
    problems(|options| options.allow(&[]))
}

impl<'a> Options<'a> {
    pub fn report(&self, key: &str, message: impl std::fmt::Display, help: impl std::fmt::Display) {
        if let Some(problems) = self.problems {
            problems.borrow_mut().push(Problem::new(&[&self.path[..], &[key]].concat(), message).help(help));
        }
    }

    /// Runs a test that is too slow to repeat on each page.
    pub fn verify<T>(&self, key: &str, test: impl FnOnce() -> Result<T>) {
        if let Some(problems) = self.problems
            && let Err(error) = test()
        {
            problems.borrow_mut().push(Problem::new(&[&self.path[..], &[key]].concat(), error));
        }
    }

    pub fn allow(&self, known: &[&str]) {
        for key in self.table.keys().filter(|key| !known.contains(&key.as_str())) {
            let help = match known {
                [] => "it takes no config; to choose your own fields, use builtin:select".to_owned(),
                _ => format!("the keys here are {}", known.join(", ")),
            };
            self.report(key, format!("unknown key `{key}`"), help);
        }
    }

    fn typed<T>(&self, key: &str, what: &str, example: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Option<T> {
        let value = self.table.get(key)?;
        read(value).or_else(|| {
            self.report(key, format!("`{key}` must be {what}, not {value}"), format!("write {key} = {example}"));
            None
        })
    }

    pub fn string(&self, key: &str) -> Option<&'a str> {
        self.typed(key, "a string", "\"...\"", Value::as_str)
    }

    /// One string stands for a list of one.
    pub fn strings(&self, key: &str) -> Vec<&'a str> {
        let all = |value| crate::graph::each(value).iter().map(Value::as_str).collect::<Option<Vec<_>>>();
        let read = |value| all(value).filter(|strings| !strings.is_empty());
        self.typed(key, "a string or a list of them", "[\"...\", \"...\"]", read).unwrap_or_default()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.typed(key, "true or false", "true", Value::as_bool)
    }

    pub fn whole(&self, key: &str) -> Option<u64> {
        self.typed(key, "a whole number", "1", Value::as_u64)
    }

    pub fn inner(&self, key: &'a str) -> Option<Self> {
        let table = self.typed(key, "a table", "{ ... }", Value::as_object)?;
        Some(Self { table, path: [&self.path[..], &[key]].concat(), problems: self.problems })
    }

    pub fn kind(&self, usual: &str) -> String {
        let kind = self.string("kind").unwrap_or(usual);
        if kind.trim().is_empty() {
            self.report("kind", "`kind` is empty", "name the records, as in kind = \"product\"");
        }
        kind.to_owned()
    }

    /// The tag, if it is one that is known.
    pub fn locale(&self) -> Option<&'a str> {
        self.typed("locale", "a language tag", "\"de\" or \"en-US\"", |value| {
            value.as_str().filter(|tag| Locale::new(tag).is_some())
        })
    }

    /// Reads each entry of the `fields` table.
    pub fn fields<T>(&self, read: impl Fn(&Self, &'a str) -> T) -> Vec<(String, T)> {
        let Some(fields) = self.inner("fields") else { return Vec::new() };
        for name in fields.table.keys().filter(|name| name.starts_with('_')) {
            let message = format!("the field name `{name}` starts with `_`, which is kept for the engine's own fields");
            fields.report(name, message, format!("name it `{}`", name.trim_start_matches('_')));
        }
        fields.table.keys().map(|name| (name.clone(), read(&fields, name))).collect()
    }
}
