//! The config of `builtin:select`. One reading serves both the check at start-up and each page.

use scrape_plugin_sdk::check_selector;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

pub struct Rules {
    pub kind: String,
    pub each: Option<String>,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    /// None reads the element that `each` matched.
    pub css: Option<String>,
    pub attr: Option<String>,
    pub value_type: ValueType,
    pub all: bool,
}

#[derive(Clone, Copy)]
pub enum ValueType {
    Text,
    Number,
    Price,
    Url,
    Html,
}

pub fn check() -> Vec<Problem> {
    let mut problems = Vec::new();
    let rules = match config() {
        Ok(table) => Rules::read(&table, &mut problems),
        Err(error) => return vec![Problem::new(&[], error)],
    };
    let mut check = |css: Option<&str>, path: &[&str]| {
        if let Some(Err(error)) = css.map(check_selector) {
            problems.push(Problem::new(path, error));
        }
    };
    check(rules.each.as_deref(), &["each"]);
    for field in &rules.fields {
        check(field.css.as_deref(), &["fields", &field.name, "css"]);
    }
    problems
}

impl Rules {
    pub fn read(table: &Map<String, Value>, problems: &mut Vec<Problem>) -> Self {
        let mut reader = Reader { table, path: &[], problems };
        reader.allow(&["kind", "each", "fields"]);
        let kind = reader.string("kind").unwrap_or_else(|| "record".to_owned());
        let each = reader.string("each");
        if kind.trim().is_empty() {
            problems
                .push(Problem::new(&["kind"], "`kind` is empty").help("name the records, as in kind = \"product\""));
        }
        let fields = match table.get("fields").and_then(Value::as_object) {
            Some(fields) if !fields.is_empty() => {
                fields.iter().map(|(name, rule)| Field::read(name, rule, each.is_some(), problems)).collect()
            }
            _ => {
                let help = "add a [plugin.config.fields] table with a line such as: title = \"h1\"";
                problems.push(Problem::new(&["fields"], "there are no fields to extract").help(help));
                Vec::new()
            }
        };
        Self { kind, each, fields }
    }
}

impl Field {
    fn read(name: &str, rule: &Value, in_row: bool, problems: &mut Vec<Problem>) -> Self {
        let path = ["fields", name];
        let example = || format!("write {name} = \"h1\", or {name} = {{ css = \"a\", attr = \"href\" }}");
        if name.starts_with('_') {
            let message = format!("the field name `{name}` starts with `_`, which is kept for the engine's own fields");
            problems.push(Problem::new(&path, message).help(format!("name it `{}`", name.trim_start_matches('_'))));
        }
        let mut field = Self { name: name.to_owned(), css: None, attr: None, value_type: ValueType::Text, all: false };
        match rule {
            Value::String(css) => field.css = Some(css.clone()),
            Value::Object(table) => {
                let mut reader = Reader { table, path: &path, problems };
                reader.allow(&["css", "attr", "type", "all"]);
                field.css = reader.string("css");
                field.attr = reader.string("attr");
                field.all = reader.flag("all");
                field.value_type = reader.value_type();
                if !in_row && !table.contains_key("css") {
                    problems.push(Problem::new(&path, format!("the field `{name}` has no `css`")).help(example()));
                }
            }
            _ => problems.push(Problem::new(&path, "a field is a selector or a table").help(example())),
        }
        field
    }
}

struct Reader<'a> {
    table: &'a Map<String, Value>,
    path: &'a [&'a str],
    problems: &'a mut Vec<Problem>,
}

impl Reader<'_> {
    fn report(&mut self, key: &str, message: String, help: String) {
        self.problems.push(Problem::new(&[self.path, &[key]].concat(), message).help(help));
    }

    fn allow(&mut self, known: &[&str]) {
        for key in self.table.keys().filter(|key| !known.contains(&key.as_str())) {
            self.report(key, format!("unknown key `{key}`"), format!("the keys here are {}", known.join(", ")));
        }
    }

    fn string(&mut self, key: &str) -> Option<String> {
        let value = self.table.get(key)?;
        if !value.is_string() {
            self.report(key, format!("`{key}` must be a string, not {value}"), format!("write {key} = \"...\""));
        }
        value.as_str().map(str::to_owned)
    }

    fn flag(&mut self, key: &str) -> bool {
        let Some(value) = self.table.get(key) else { return false };
        if !value.is_boolean() {
            self.report(key, format!("`{key}` must be true or false, not {value}"), format!("write {key} = true"));
        }
        value.as_bool().unwrap_or_default()
    }

    fn value_type(&mut self) -> ValueType {
        match self.string("type").as_deref() {
            None | Some("text") => ValueType::Text,
            Some("number") => ValueType::Number,
            Some("price") => ValueType::Price,
            Some("url") => ValueType::Url,
            Some("html") => ValueType::Html,
            Some(other) => {
                let help = "the types are text, number, price, url and html".to_owned();
                self.report("type", format!("unknown type `{other}`"), help);
                ValueType::Text
            }
        }
    }
}
