//! One configured field of a record: where its value is in an item, and how that value is converted.

use reading::format::{FieldFormat, ValueType};
use reading::options::Options;
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::path;

/// An entry of the config's `fields` table.
pub struct Field {
    /// The alternative paths to the value, the best first.
    paths: Vec<JsonPath>,
    format: FieldFormat,
}

impl Field {
    /// Reads the entry `name`, which is a path, a list of paths or a table. `locale` is that of the whole config.
    pub fn read<'a>(fields: &Options<'a>, name: &'a str, locale: Option<&str>) -> Self {
        let table = if fields.table[name].is_object() { fields.subtable(name) } else { None };
        let Some(options) = table else {
            return Self { paths: path::read(fields, name), format: FieldFormat::default() };
        };

        options.allow_keys(&[&["path"][..], &FieldFormat::KEYS].concat());
        if !options.table.contains_key("path") && !options.table.contains_key("default") {
            let help = format!("write {name} = {{ path = \"$.{name}\" }}");
            fields.report(name, format!("the field `{name}` has no `path`"), help);
        }
        Self { paths: path::read(&options, "path"), format: FieldFormat::read(&options, locale) }
    }

    /// Returns the field's value in an item, from the first path that finds one. The default is not applied.
    pub fn value(&self, item: &Value, page: &Page) -> Result<Value> {
        self.format.first_found(self.paths.iter().map(|path| self.values_at(path, item, page)))
    }

    /// Replaces an empty value with the field's default, if it has one.
    pub fn apply_default(&self, value: &mut Value) {
        self.format.apply_default(value);
    }

    /// Returns the converted values that one path finds.
    fn values_at(&self, path: &JsonPath, item: &Value, page: &Page) -> Result<Vec<Value>> {
        let matches =
            if self.format.all { path::items(std::slice::from_ref(path), item) } else { path.query(item).all() };

        let mut values = Vec::new();
        for value in matches {
            if self.keeps_unchanged(value) {
                values.push(value.clone());
            } else if let Some(text) = path::text(value) {
                values.extend(self.format.values(text, page)?);
            }
        }
        Ok(values)
    }

    /// Returns whether a value needs no conversion. A JSON number is not parsed again, since a locale could misread it.
    fn keeps_unchanged(&self, value: &Value) -> bool {
        if self.format.regex.is_some() {
            return false;
        }
        match self.format.value_type {
            None => true,
            Some(ValueType::Number | ValueType::Price) => value.is_number(),
            Some(_) => false,
        }
    }
}
