//! The config as written: TOML values, each with the place it came from, and `--set` applied on top.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problems::{Problem, Problems};

/// A span in the config file (source 0) or in one of the command line's overrides.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub source: usize,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub place: Location,
}

#[derive(Clone, Debug)]
pub enum Value {
    String(String),
    Integer(i64),
    Float(f64),
    Boolean(bool),
    Array(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_place: Location,
    pub node: Node,
}

/// Parses `text`, and keeps it so that problems can show their lines.
pub fn parse(name: String, text: String, problems: &Problems) -> Node {
    let (source, text) = (problems.source_count(), without_pasted_spaces(text));
    let (table, errors) = DeTable::parse_recoverable(&text);
    let root = Node { place: Location { source, span: 0..0 }, value: convert_table(table.get_ref(), source, problems) };
    // One slip tends to cause the rest.
    if let Some(error) = errors.iter().min_by_key(|error| error.span().map(|span| span.start)) {
        let place = Location { source, span: error.span().unwrap_or_default() };
        let line = text[..place.span.start.min(text.len())].rfind('\n').map_or(0, |at| at + 1);
        let help = syntax_help(error.message(), text[line..].lines().next().unwrap_or_default());
        problems.add(Problem::at(&place, format_args!("this is not valid TOML: {}", error.message())).maybe_help(help));
    }
    let mut secrets = Vec::new();
    root.find_secrets(&text, &mut secrets);
    drop(table);
    problems.add_source(name, text, &secrets);
    root
}

/// Text pasted from a web page has no-break spaces, which TOML allows only inside strings.
fn without_pasted_spaces(text: String) -> String {
    if !text.contains('\u{a0}') || DeTable::parse(&text).is_ok() {
        return text;
    }
    // Two spaces take as many bytes, so the strings are found at their own places.
    let mut mended = text.replace('\u{a0}', "  ");
    let mut strings = Vec::new();
    let value = convert_table(DeTable::parse_recoverable(&mended).0.get_ref(), 0, &Problems::default());
    Node { value, place: Location::default() }.find_strings(&mended, &mut strings);
    for span in strings {
        if let Some(original) = text.get(span.clone()) {
            mended.replace_range(span, original);
        }
    }
    mended
}

fn syntax_help(message: &str, line: &str) -> Option<&'static str> {
    if line.contains(['“', '”', '‘', '’']) {
        Some("this line has curly quotes; type straight ones: \"...\"")
    } else if line.contains(['\u{200b}', '\u{feff}']) {
        Some("this line has an invisible character, such as a zero-width space; type it again")
    } else if line.trim_start().starts_with("```") {
        Some("this line is a Markdown fence; remove it and the closing one")
    } else if message.contains("escape") || (line.contains('\\') && line.contains('"')) {
        Some("put a regex or a Windows path in single quotes, where a backslash is plain: '\\d+'")
    } else if message.contains("duplicate") {
        Some("give each key and [table] once; for several plugins or outputs, write [[plugin]] or [[output]]")
    } else if !line.contains('=') && line.contains(':') {
        Some("write key = value")
    } else if line.contains('=') && !line.contains(['"', '\'']) {
        Some("put text in quotes, as in timeout = \"30s\"; write true and false in lower case")
    } else {
        None
    }
}

fn convert_table(table: &DeTable, source: usize, problems: &Problems) -> Value {
    let entry = |(key, value): (&Spanned<_>, _)| Entry {
        key: ToString::to_string(key.get_ref()),
        key_place: Location { source, span: key.span() },
        node: convert(value, source, problems),
    };
    Value::Table(table.iter().map(entry).collect())
}

fn convert(value: &Spanned<DeValue>, source: usize, problems: &Problems) -> Node {
    let place = Location { source, span: value.span() };
    let value = match value.get_ref() {
        DeValue::String(text) => Value::String(text.to_string()),
        DeValue::Integer(number) => {
            Value::Integer(i64::from_str_radix(number.as_str(), number.radix()).unwrap_or_else(|_| {
                problems.add(Problem::at(&place, "this number is out of range"));
                1
            }))
        }
        DeValue::Float(number) => Value::Float(number.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(flag) => Value::Boolean(*flag),
        DeValue::Datetime(date) => Value::String(date.to_string()),
        DeValue::Array(items) => Value::Array(items.iter().map(|item| convert(item, source, problems)).collect()),
        DeValue::Table(table) => convert_table(table, source, problems),
    };
    Node { value, place }
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        if let Value::Table(entries) = &self.value { entries } else { &[] }
    }

    fn child(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node),
        }
    }

    /// The place of the value that `path` leads to, or of the nearest one above it that exists.
    pub fn locate(&self, path: &[String]) -> &Location {
        match path.split_first().and_then(|(key, rest)| Some((self.child(key)?, rest))) {
            Some((child, rest)) => child.locate(rest),
            None => &self.place,
        }
    }

    /// Applies one `--set KEY=VALUE`. A value that is not TOML is text, and a number in the key picks from a list.
    pub fn set(&mut self, flag: &str, assignment: &str, problems: &Problems) {
        let Some((key, value)) = assignment.split_once('=') else {
            let help = "write KEY=VALUE, as in --set crawl.max_pages=10";
            return problems.add(Problem::new(format_args!("`{flag} {assignment}` has no value")).help(help));
        };
        let is_toml = DeValue::parse(value.trim()).is_ok();
        let value = if is_toml { value.trim().to_owned() } else { serde_json::Value::from(value).to_string() };
        let patch = parse(flag.to_owned(), format!("{} = {value}", key.trim()), problems);
        self.merge(patch, problems);
    }

    fn merge(&mut self, patch: Node, problems: &Problems) {
        match (&mut self.value, patch.value) {
            (Value::Table(entries), Value::Table(changes)) if !changes.is_empty() => {
                for change in changes {
                    match entries.iter_mut().find(|entry| entry.key == change.key) {
                        Some(entry) => entry.node.merge(change.node, problems),
                        None => entries.push(change),
                    }
                }
            }
            (Value::Array(items), Value::Table(changes)) => {
                for change in changes {
                    match change.key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                        Some(item) => item.merge(change.node, problems),
                        None => problems.add(
                            Problem::at(&change.key_place, format_args!("the list has no entry `{}`", change.key))
                                .help("pick one by its number, from 0, as in --set output.0.path=new.jsonl"),
                        ),
                    }
                }
            }
            (_, value) => *self = Node { value, place: patch.place },
        }
    }

    /// Finds the values of headers and logins, and URLs with a password, so that no message shows them.
    pub(super) fn find_secrets(&self, text: &str, found: &mut Vec<Range<usize>>) {
        match &self.value {
            Value::String(_) => {
                let written = text.get(self.place.span.clone()).unwrap_or_default();
                let start = written.find("://").map_or(1, |at| at + 3);
                if let Some(end) = written.rfind('@').filter(|&end| end > start && written[start..end].contains(':')) {
                    found.push(self.place.span.start + start..self.place.span.start + end);
                }
                if let Some(at) = written.find("password=").map(|at| at + "password=".len()) {
                    found.push(self.place.span.start + at..self.place.span.end - 1);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| item.find_secrets(text, found)),
            Value::Table(entries) => {
                for Entry { key, node, .. } in entries {
                    let is_like = |name, slips| strsim::damerau_levenshtein(key, name) <= slips;
                    if ["headers", "webhook", "password", "bearer"].iter().any(|name| is_like(name, 2))
                        || is_like("login", 1)
                    {
                        node.find_strings(text, found);
                    } else {
                        node.find_secrets(text, found);
                    }
                }
            }
            _ => {}
        }
    }

    fn find_strings(&self, text: &str, found: &mut Vec<Range<usize>>) {
        let span = self.place.span.clone();
        match &self.value {
            Value::String(_) if text.get(span.clone()).is_some_and(|written| written.starts_with(['"', '\''])) => {
                found.push(span.start + 1..span.end.saturating_sub(1));
            }
            Value::String(_) => found.push(span),
            Value::Array(items) => items.iter().for_each(|item| item.find_strings(text, found)),
            _ => self.entries().iter().for_each(|entry| entry.node.find_strings(text, found)),
        }
    }
}
