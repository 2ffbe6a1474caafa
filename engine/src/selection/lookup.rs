//! Finds the values that a user names in a row.

use std::borrow::Cow;

use scrape_core::model::fields::{self, Cell};
use serde_json::value::RawValue;

/// The name and value of each field of a row.
pub type Fields<'a> = [(Cow<'a, str>, Cell<'a>)];

/// Returns the value of a field. If there is none of that name, a dot leads into an object, as in `_input.sku`.
pub fn find<'a>(fields: &Fields<'a>, name: &str) -> Option<Cell<'a>> {
    if let Some((_, value)) = fields.iter().find(|(field, _)| field == name) {
        return Some(*value);
    }
    let mut objects = fields.iter().filter(|(_, value)| value.0.starts_with('{'));
    objects.find_map(|(field, object)| {
        let inner_name = name.strip_prefix(&**field)?.strip_prefix('.')?;
        find(&fields::parse(object.0).ok()?, inner_name)
    })
}

/// Returns the items of a list, or `None` for any other value.
pub fn items(value: Cell<'_>) -> Option<Vec<Cell<'_>>> {
    if !value.0.starts_with('[') {
        return None;
    }
    let items: Vec<&RawValue> = serde_json::from_str(value.0).ok()?;
    Some(items.into_iter().map(|item| Cell(item.get())).collect())
}

/// Returns whether a value is null, or an empty text, list or object.
pub fn is_empty(value: Cell) -> bool {
    matches!(value.0, "null" | "\"\"" | "[]" | "{}")
}

/// Parses a number that is written in digits.
pub fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}
