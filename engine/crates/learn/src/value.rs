//! The values of fields: their types, when two count as the same, and how alike two others look.

use scrape_core::page::Page;
use scrape_dom::Dom;
use scrape_values::{Locale, Price, date, parse_number};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

/// The length of a date such as `2026-03-04`.
const DATE_LENGTH: usize = 10;

/// The `type` of a field of `builtin:select`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    /// Text as a reader sees it.
    #[default]
    Text,
    /// The first number in the text.
    Number,
    /// The amount of the price in the text.
    Price,
    /// An absolute URL.
    Url,
    /// A date in ISO 8601 form.
    Date,
    /// An element's markup.
    Html,
}

/// How a field's text becomes its value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Format {
    pub value_type: ValueType,
    pub locale: Option<String>,
    /// Whether the field holds all its values, and not just the first.
    pub is_list: bool,
}

impl Format {
    /// Converts text that was found on `page`. Markup stands for its text, since a redesign changes the rest.
    pub fn convert(&self, text: &str, page: &Page) -> Option<Value> {
        let locale = self.locale.as_deref().and_then(Locale::new);
        match self.value_type {
            _ if text.is_empty() => None,
            ValueType::Text | ValueType::Html => Some(text.into()),
            ValueType::Number => locale.map_or_else(|| parse_number(text), |it| it.parse_number(text)).map(Value::from),
            ValueType::Price => Price::parse(text, locale).map(|price| price.amount.into()),
            ValueType::Date => date::parse(text, self.locale.as_deref(), &page.fetched_at.to_string()).map(Value::from),
            ValueType::Url => page.resolve(text).map(|url| url.as_str().into()),
        }
    }

    /// Returns the values in a field of a record, in the form that [`Self::convert`] gives. An empty field has none.
    pub fn values_in(&self, field: &Value) -> Vec<Value> {
        match field {
            Value::Null => Vec::new(),
            Value::Array(items) => items.iter().flat_map(|item| self.values_in(item)).collect(),
            Value::String(text) if text.is_empty() => Vec::new(),
            Value::String(markup) if self.value_type == ValueType::Html => {
                Dom::parse(markup).map(|dom| dom.text(dom.root()).into()).into_iter().collect()
            }
            single => vec![single.clone()],
        }
    }

    /// Returns whether `found` is the `wanted` value. A date with no time stands for any time on that day.
    pub fn is_same(&self, wanted: &Value, found: &Value) -> bool {
        match (wanted, found) {
            (Value::String(wanted), Value::String(found)) => match self.value_type {
                ValueType::Url => wanted == found,
                ValueType::Date => wanted == found || (wanted.len() == DATE_LENGTH && found.starts_with(wanted)),
                _ => wanted == found || folded_chars(wanted).eq(folded_chars(found)),
            },
            _ => wanted.as_f64() == found.as_f64() && wanted.is_number(),
        }
    }

    /// Returns how many of the `wanted` values are among those `found`.
    pub fn count_found(&self, wanted: &[Value], found: &[Value]) -> usize {
        wanted.iter().filter(|wanted| found.iter().any(|found| self.is_same(wanted, found))).count()
    }

    /// Returns how many of the values `found` are not among those `wanted`.
    pub fn count_unwanted(&self, wanted: &[Value], found: &[Value]) -> usize {
        found.iter().filter(|found| !wanted.iter().any(|wanted| self.is_same(wanted, found))).count()
    }

    /// Returns the share of their values that two lists have in common. It is 1 if both are empty.
    pub fn overlap(&self, wanted: &[Value], found: &[Value]) -> f32 {
        let shared = self.count_found(wanted, found) + found.len() - self.count_unwanted(wanted, found);
        if wanted.is_empty() && found.is_empty() { 1.0 } else { shared as f32 / (wanted.len() + found.len()) as f32 }
    }
}

/// Returns text with each run of white space as one space, and with none at either end.
pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns text without the differences that copying it from a browser can make: of case, spaces, quotes, dashes,
/// and the way in which accents are encoded.
pub fn fold(text: &str) -> String {
    folded_chars(text).collect()
}

fn folded_chars(text: &str) -> impl Iterator<Item = char> {
    let is_invisible = |c: &char| c.is_whitespace() || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}');
    text.nfd().filter(move |c| !is_invisible(c)).flat_map(char::to_lowercase).map(|c| match c {
        '‘' | '’' | '‚' | '‹' | '›' => '\'',
        '“' | '”' | '„' | '«' | '»' => '"',
        '\u{2010}'..='\u{2014}' | '\u{2212}' => '-',
        other => other,
    })
}

/// Returns how much `other` looks like a value of the same field as one of `examples`, from 0 to 1.
pub fn resemblance(examples: &[Value], other: &Value) -> f32 {
    let to_one = |example: &Value| match (example, other) {
        (Value::String(example), Value::String(other)) => text_resemblance(example, other),
        _ => ratio(example.as_f64().unwrap_or(0.0).abs() + 1.0, other.as_f64().unwrap_or(0.0).abs() + 1.0).powf(0.2),
    };
    examples.iter().map(to_one).fold(0.0, f32::max)
}

fn text_resemblance(example: &str, other: &str) -> f32 {
    let by_length = ratio(example.len() as f64 + 8.0, other.len() as f64 + 8.0).sqrt();
    let share = |text: &str, test: fn(char) -> bool| {
        text.chars().filter(|&c| test(c)).count() as f32 / text.chars().count().max(1) as f32
    };
    let difference = |test| (share(example, test) - share(other, test)).abs();
    let by_characters = 1.0 - difference(char::is_numeric).max(difference(char::is_alphabetic));
    // Only a label ends in a colon.
    let by_ending = if example.ends_with(':') == other.ends_with(':') { 1.0 } else { 0.3 };
    by_length * by_characters * by_ending
}

/// Returns the smaller number divided by the larger.
fn ratio(first: f64, second: f64) -> f32 {
    (first.min(second) / first.max(second)) as f32
}

/// Returns the number that a value is, or the amount of a text that is little more than a price.
pub fn amount_of(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let is_short = text.chars().filter(|c| c.is_alphabetic()).count() <= 4;
    Price::parse(text, None).filter(|price| price.has_currency && is_short).map(|price| price.amount)
}
