//! `builtin:select`: records made of the fields that the config names with CSS selectors.

mod price;
mod rules;

use rules::{Field, Rules, ValueType};
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

#[extractor(check = rules::check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let rules = Rules::read(&config()?, &mut Vec::new());
    match &rules.each {
        None => emit(&rules, page, None, out),
        Some(css) => page.select(css)?.iter().try_for_each(|row| emit(&rules, page, Some(row), out)),
    }
}

fn emit(rules: &Rules, page: &Page, row: Option<&Element>, out: &Output) -> Result<()> {
    let mut record = Map::new();
    for field in &rules.fields {
        record.insert(field.name.clone(), read_field(field, page, row)?);
    }
    if record.values().all(is_empty) { Ok(()) } else { out.emit(&rules.kind, &record) }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(values) => values.iter().all(is_empty),
        _ => false,
    }
}

fn read_field(field: &Field, page: &Page, row: Option<&Element>) -> Result<Value> {
    let read = |element: &Element| read_value(field, page, element);
    let values: Vec<Value> = match (field.css.as_deref(), row) {
        (None, row) => row.and_then(read).into_iter().collect(),
        (Some(css), None) if field.all => page.select(css)?.iter().filter_map(read).collect(),
        (Some(css), Some(row)) if field.all => row.select(css)?.iter().filter_map(read).collect(),
        (Some(css), None) => page.select_first(css)?.iter().filter_map(read).collect(),
        (Some(css), Some(row)) => row.select_first(css)?.iter().filter_map(read).collect(),
    };
    Ok(if field.all { values.into() } else { values.into_iter().next().unwrap_or_default() })
}

fn read_value(field: &Field, page: &Page, element: &Element) -> Option<Value> {
    let text = match (&field.attr, field.value_type) {
        (Some(name), _) => element.attr(name)?.trim().to_owned(),
        (None, ValueType::Price) => return price::of(element).map(Value::from),
        (None, ValueType::Html) => element.html(),
        (None, ValueType::Url) => {
            element.attr("href").or_else(|| element.attr("src")).unwrap_or_else(|| element.text())
        }
        (None, _) => element.text(),
    };
    match field.value_type {
        ValueType::Text | ValueType::Html => Some(text.into()),
        ValueType::Number => parse_number(&text).map(number),
        ValueType::Price => parse_price(&text).map(Value::from),
        ValueType::Url if text.is_empty() => None,
        ValueType::Url => page
            .resolve(&text)
            .filter(|url| !url.starts_with("javascript:") && !url.starts_with("data:"))
            .map(Value::from),
    }
}

/// A count is written `12`, not `12.0`.
fn number(value: f64) -> Value {
    const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if value.fract() == 0.0 && value.abs() < LARGEST_EXACT { (value as i64).into() } else { value.into() }
}
