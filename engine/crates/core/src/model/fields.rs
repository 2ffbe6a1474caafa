//! Reads a record's fields from its JSON, in order. Values are borrowed as they were written, so no digit is lost.

use std::borrow::Cow;
use std::fmt;

use anyhow::Result;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The field that holds the input row which a record stems from.
pub const INPUT_FIELD: &str = "_input";
/// How the name of an input row's column starts in a table.
pub const INPUT_COLUMN_PREFIX: &str = "_input.";
/// Room for this many fields is reserved at once, which is enough for most records.
const TYPICAL_FIELD_COUNT: usize = 16;

/// One field's value, as JSON text.
#[derive(Clone, Copy)]
pub struct Cell<'a>(pub &'a str);

/// The type of column that a value needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// The value is `null`, which fits any column.
    Null,
    /// The value is `true` or `false`.
    Boolean,
    /// The value is a whole number that fits in 64 bits.
    Integer,
    /// The value is a number with a fraction or an exponent.
    Real,
    /// The value is a string, or a whole number too large for 64 bits.
    Text,
    /// The value is an array or an object.
    Json,
    /// The value is the engine's `_fetched_at`.
    Timestamp,
}

impl<'a> Cell<'a> {
    /// Returns the type of this value in the field named `field`.
    pub fn kind(self, field: &str) -> Type {
        match self.0.as_bytes()[0] {
            b'n' => Type::Null,
            b't' | b'f' => Type::Boolean,
            b'"' if field == "_fetched_at" => Type::Timestamp,
            b'"' => Type::Text,
            b'[' | b'{' => Type::Json,
            _ if self.0.parse::<i64>().is_ok() => Type::Integer,
            _ if self.0.contains(['.', 'e', 'E']) => Type::Real,
            // A whole number that no database could hold keeps its digits.
            _ => Type::Text,
        }
    }

    /// Returns false for an integer that would lose digits as a 64-bit float.
    pub fn fits_f64(self) -> bool {
        match self.0.parse::<i64>() {
            Ok(integer) => integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS,
            Err(_) => true,
        }
    }

    /// Returns the contents of a string, or the JSON of any other value.
    pub fn text(self) -> Cow<'a, str> {
        let Some(contents) = self.0.strip_prefix('"').and_then(|text| text.strip_suffix('"')) else {
            return Cow::Borrowed(self.0);
        };
        if contents.contains('\\')
            && let Ok(unescaped) = serde_json::from_str::<String>(self.0)
        {
            return Cow::Owned(unescaped);
        }
        Cow::Borrowed(contents)
    }
}

/// Parses a JSON object into the name and value of each field, in order.
pub fn parse(json: &str) -> Result<Vec<(Cow<'_, str>, Cell<'_>)>> {
    let fields: Fields = serde_json::from_str(json)?;
    Ok(fields.0)
}

/// Parses a record for a table, in which each column of its `_input` is a field of its own, such as `_input.sku`.
pub fn parse_as_columns(json: &str) -> Result<Vec<(Cow<'_, str>, Cell<'_>)>> {
    let mut fields = parse(json)?;
    if let Some((_, row)) = fields.pop_if(|(name, row)| name == INPUT_FIELD && row.0.starts_with('{')) {
        for (name, cell) in parse(row.0)? {
            fields.push((format!("{INPUT_COLUMN_PREFIX}{name}").into(), cell));
        }
    }
    Ok(fields)
}

/// Adds a field to the text of a JSON object. An empty string stands for an object with no fields.
pub fn add_to_object(object: &mut String, name: &str, cell: Cell) {
    if object.is_empty() {
        object.push('{');
    } else {
        // The closing brace gives way to a comma.
        object.pop();
        object.push(',');
    }
    object.push_str(&serde_json::Value::from(name).to_string());
    object.push(':');
    object.push_str(cell.0);
    object.push('}');
}

/// Returns whether a column of a table holds one of the few fields that the engine itself makes.
pub fn is_engine_column(name: &str) -> bool {
    name.starts_with('_') && !name.starts_with(INPUT_COLUMN_PREFIX)
}

/// Returns the record's `_url` field, or an empty string if it has none.
pub fn record_url<'a>(fields: &[(Cow<str>, Cell<'a>)]) -> Cow<'a, str> {
    match fields.iter().rfind(|(name, _)| name == "_url") {
        Some((_, cell)) => cell.text(),
        None => Cow::Borrowed(""),
    }
}

/// Returns the record's `_plugin` field, or an empty string if it has none.
pub fn plugin<'a>(fields: &[(Cow<str>, Cell<'a>)]) -> Cow<'a, str> {
    fields.iter().rfind(|(name, _)| name == "_plugin").map(|(_, cell)| cell.text()).unwrap_or_default()
}

/// The fields of an object. It is its own visitor, and fills itself as the object is read.
struct Fields<'a>(Vec<(Cow<'a, str>, Cell<'a>)>);

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let name = Cell(name.get()).text();
            self.0.push((name, Cell(value.get())));
        }
        Ok(self)
    }
}

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(TYPICAL_FIELD_COUNT)))
    }
}
