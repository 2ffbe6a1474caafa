//! Turns the text that a field of the `select` or `json` plugin has found into the field's value, by applying its
//! regex, its type and its default.

use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Locale, Price, find_all, parse_date};
use scrape_values::srcset;
use serde_json::Value;

use crate::options::Options;

/// The options of one field that say how its text becomes a value.
#[derive(Default)]
pub struct FieldFormat {
    /// The type to convert the text to. Without one, the text stays text.
    pub value_type: Option<ValueType>,
    /// A pattern that picks the parts of the text to convert.
    pub regex: Option<String>,
    /// Whether the field is a list of all its values, rather than the first one.
    pub all: bool,
    /// The language tag that says how numbers and dates are written.
    locale: Option<String>,
    /// The value to use when the field is empty.
    default: Option<Value>,
}

/// The value of a field's `type` option.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    /// The text is kept as it is.
    Text,
    /// The value is the number in the text.
    Number,
    /// The value is the amount of the price in the text.
    Price,
    /// The text is resolved to an absolute URL.
    Url,
    /// The value is the date in the text, in ISO 8601 form.
    Date,
    /// The text is markup, and is kept as it is.
    Html,
}

impl FieldFormat {
    /// The config keys that [`FieldFormat::read`] reads.
    pub const KEYS: [&str; 5] = ["type", "regex", "all", "default", "locale"];

    /// Reads a field's options. `default_locale` is the plugin's locale, which applies unless the field sets one.
    pub fn read(options: &Options, default_locale: Option<&str>) -> Self {
        let value_type = read_type(options);
        let regex = options.string("regex");
        if let Some(pattern) = regex {
            options.verify("regex", || find_all(pattern, ""));
        }
        Self {
            value_type,
            regex: regex.map(str::to_owned),
            all: options.flag("all").unwrap_or(false),
            locale: options.locale().or(default_locale).map(str::to_owned),
            default: options.table.get("default").cloned(),
        }
    }

    /// Returns the locale in which the field's numbers are written, if one is set.
    pub fn locale(&self) -> Option<Locale> {
        Locale::new(self.locale.as_ref()?)
    }

    /// Returns the values in one piece of text: one for each match of the regex, or one for the whole text if there is
    /// no regex. Text that cannot be converted to the field's type is skipped.
    pub fn values(&self, text: String, page: &Page) -> Result<Vec<Value>> {
        let parts = match &self.regex {
            Some(pattern) => find_all(pattern, &text)?,
            None => vec![text],
        };
        Ok(parts.into_iter().filter_map(|part| self.convert(part, page)).collect())
    }

    fn convert(&self, text: String, page: &Page) -> Option<Value> {
        match self.value_type.unwrap_or(ValueType::Text) {
            ValueType::Text | ValueType::Html => Some(text.into()),
            ValueType::Number => {
                let number = match self.locale() {
                    Some(locale) => locale.parse_number(&text),
                    None => parse_number(&text),
                };
                number.map(number_to_json)
            }
            ValueType::Price => Price::parse(&text, self.locale()).map(|price| price.amount.into()),
            ValueType::Date => parse_date(&text, self.locale.as_deref()).map(Value::from),
            ValueType::Url => resolve_url(&text, page).map(Value::from),
        }
    }

    /// Returns the field's value from the first of `alternatives` that is not empty, without evaluating the later ones.
    /// If all are empty, it returns the first value that is not null, such as `""` or `[]`, or else null.
    pub fn first_found(&self, alternatives: impl Iterator<Item = Result<Vec<Value>>>) -> Result<Value> {
        let mut fallback = Value::Null;
        for values in alternatives {
            let values = values?;
            let value = if self.all { values.into() } else { values.into_iter().next().unwrap_or_default() };
            if !is_empty(&value) {
                return Ok(value);
            }
            if fallback.is_null() {
                fallback = value;
            }
        }
        Ok(fallback)
    }

    /// Replaces an empty value with the field's default, if it has one.
    pub fn apply_default(&self, value: &mut Value) {
        if let Some(default) = &self.default
            && is_empty(value)
        {
            value.clone_from(default);
        }
    }
}

/// Returns whether `value` is null, an empty string, or an array or object that holds only empty values.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(values) => values.iter().all(is_empty),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}

/// Reads the `type` option. An unknown type is reported, and then treated as text.
fn read_type(options: &Options) -> Option<ValueType> {
    let value_type = match options.string("type")? {
        "text" => ValueType::Text,
        "number" => ValueType::Number,
        "price" => ValueType::Price,
        "url" => ValueType::Url,
        "date" => ValueType::Date,
        "html" => ValueType::Html,
        unknown => {
            let help = "the types are text, number, price, url, date and html";
            options.report("type", format!("unknown type `{unknown}`"), help);
            ValueType::Text
        }
    };
    Some(value_type)
}

/// Makes a link absolute. A `srcset` stands for its largest image. An empty link, a script and inline data give `None`.
fn resolve_url(mut link: &str, page: &Page) -> Option<String> {
    if link.is_empty() {
        return None;
    }
    // No URL ends in a space and a size, such as ` 2x` or ` 640w`.
    if srcset::candidates(link).any(|image| image.size.is_some()) {
        link = srcset::largest(link)?;
    }
    page.resolve(link).filter(|url| !url.starts_with("javascript:") && !url.starts_with("data:"))
}

/// Converts a whole number to a JSON integer, so that a count is written `12` and not `12.0`.
fn number_to_json(number: f64) -> Value {
    const MAX_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let is_integer = number.fract() == 0.0 && number.abs() < MAX_EXACT_INTEGER;
    if is_integer { (number as i64).into() } else { number.into() }
}
