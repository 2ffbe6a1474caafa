//! A record's fields, read from its JSON without copying them.

use std::borrow::Cow;
use std::fmt;

use anyhow::Result;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A value, as it was written.
#[derive(Clone, Copy)]
pub struct Cell<'a>(pub &'a str);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Null,
    Boolean,
    Integer,
    Real,
    Text,
    Json,
    Timestamp,
}

impl<'a> Cell<'a> {
    pub fn kind(self, field: &str) -> Type {
        match self.0.as_bytes()[0] {
            b'n' => Type::Null,
            b't' | b'f' => Type::Boolean,
            b'"' if matches!(field, "_fetched_at") => Type::Timestamp,
            b'"' => Type::Text,
            b'[' | b'{' => Type::Json,
            _ if self.0.parse::<i64>().is_ok() => Type::Integer,
            _ if self.0.contains(['.', 'e', 'E']) => Type::Real,
            // A whole number that no database could hold keeps its digits.
            _ => Type::Text,
        }
    }

    /// Whether it can be a 64-bit float and lose no digit.
    pub fn fits_a_real(self) -> bool {
        self.0.parse::<i64>().ok().is_none_or(|whole| whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS)
    }

    /// A string's own text, and anything else as JSON.
    pub fn text(self) -> Cow<'a, str> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(escaped) if escaped.contains('\\') => {
                serde_json::from_str::<String>(self.0).map_or(escaped.into(), Cow::Owned)
            }
            plain => plain.unwrap_or(self.0).into(),
        }
    }
}

/// The fields of a row, in order.
pub fn of(json: &str) -> Result<Vec<(Cow<'_, str>, Cell<'_>)>> {
    struct Fields<'a>(Vec<(Cow<'a, str>, Cell<'a>)>);

    impl<'a> Visitor<'a> for Fields<'a> {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                self.0.push((Cell(name.get()).text(), Cell(value.get())));
            }
            Ok(self)
        }
    }

    impl<'a> Deserialize<'a> for Fields<'a> {
        fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Self(Vec::with_capacity(16)))
        }
    }

    Ok(serde_json::from_str::<Fields>(json)?.0)
}

pub fn url_in<'a>(fields: &[(Cow<str>, Cell<'a>)]) -> Cow<'a, str> {
    fields.iter().rfind(|(name, _)| name == "_url").map_or("".into(), |(_, cell)| cell.text())
}
