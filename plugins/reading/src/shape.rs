//! What `select` and `json` do with the text that a field has found: its regex, its type and its default.

use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Locale, Price, find_all};
use serde_json::Value;

use crate::date;
use crate::options::Options;

#[derive(Default)]
pub struct Shape {
    pub value_type: Option<Type>,
    pub regex: Option<String>,
    pub all: bool,
    locale: Option<String>,
    default: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    Number,
    Price,
    Url,
    Date,
    Html,
}

impl Shape {
    pub const KEYS: [&str; 5] = ["type", "regex", "all", "default", "locale"];

    /// `locale` is the one for the whole config.
    pub fn read(options: &Options, locale: Option<&str>) -> Self {
        let value_type = options.string("type").map(|name| match name {
            "text" => Type::Text,
            "number" => Type::Number,
            "price" => Type::Price,
            "url" => Type::Url,
            "date" => Type::Date,
            "html" => Type::Html,
            other => {
                options.report(
                    "type",
                    format!("unknown type `{other}`"),
                    "the types are text, number, price, url, date and html",
                );
                Type::Text
            }
        });
        let regex = options.string("regex").inspect(|pattern| options.verify("regex", || find_all(pattern, "")));
        Self {
            value_type,
            regex: regex.map(str::to_owned),
            all: options.flag("all").unwrap_or(false),
            locale: options.locale().or(locale).map(str::to_owned),
            default: options.table.get("default").cloned(),
        }
    }

    pub fn locale(&self) -> Option<Locale> {
        Locale::new(self.locale.as_ref()?)
    }

    /// The values in one piece of text.
    pub fn values(&self, text: String, page: &Page) -> Result<Vec<Value>> {
        let parts = match &self.regex {
            Some(pattern) => find_all(pattern, &text)?,
            None => vec![text],
        };
        Ok(parts.into_iter().filter_map(|part| self.value(part, page)).collect())
    }

    fn value(&self, text: String, page: &Page) -> Option<Value> {
        match self.value_type.unwrap_or(Type::Text) {
            Type::Text | Type::Html => Some(text.into()),
            Type::Number => {
                self.locale().map_or_else(|| parse_number(&text), |locale| locale.parse_number(&text)).map(number)
            }
            Type::Price => Price::parse(&text, self.locale()).map(|price| price.amount.into()),
            Type::Date => date::parse(&text, self.locale.as_deref(), &page.fetched_at()).map(Value::from),
            Type::Url if text.is_empty() => None,
            Type::Url => page
                .resolve(&text)
                .filter(|url| !url.starts_with("javascript:") && !url.starts_with("data:"))
                .map(Value::from),
        }
    }

    /// The value of the first of the ways to find one that finds something.
    pub fn first_found(&self, ways: impl Iterator<Item = Result<Vec<Value>>>) -> Result<Value> {
        let mut blank = None;
        for values in ways {
            let value = if self.all { values?.into() } else { values?.into_iter().next().unwrap_or_default() };
            if !is_empty(&value) {
                return Ok(value);
            }
            blank = blank.filter(|earlier: &Value| !earlier.is_null()).or(Some(value));
        }
        Ok(blank.unwrap_or_default())
    }

    pub fn fill(&self, value: &mut Value) {
        if let Some(default) = self.default.as_ref().filter(|_| is_empty(value)) {
            value.clone_from(default);
        }
    }
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(values) => values.iter().all(is_empty),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}

/// A count is written `12`, not `12.0`.
fn number(value: f64) -> Value {
    const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if value.fract() == 0.0 && value.abs() < LARGEST_EXACT { (value as i64).into() } else { value.into() }
}
