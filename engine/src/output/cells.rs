//! A JSON object as a row of a table.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::export::Rows;

/// The column that holds, as a JSON object, the fields of a table that has too many.
pub const EXTRA: &str = "_extra";
const MAX_COLUMNS: usize = 2000;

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
pub fn fields(json: &str) -> Result<Vec<(Cow<'_, str>, Cell<'_>)>> {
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

/// Adds a field to the text of a JSON object, which starts out empty.
pub fn add_to_object(object: &mut String, name: &str, cell: Cell) {
    let opening = if object.pop().is_some() { "," } else { "{" };
    object.extend([opening, &serde_json::Value::from(name).to_string(), ":", cell.0, "}"]);
}

/// The columns that some rows need: fields in the order in which they first come, with the engine's own last.
pub struct Columns {
    pub all: Vec<(String, Type)>,
    places: HashMap<String, usize>,
}

impl Columns {
    pub fn of(rows: &Rows) -> Result<Self> {
        // With each, whether all its numbers fit a real.
        let (mut found, mut places) = (Vec::<(String, Type, bool)>::new(), HashMap::<String, usize>::new());
        rows.each(|row| {
            for (name, cell) in fields(row)? {
                let is_extra = found.len() >= MAX_COLUMNS && !name.starts_with('_') && !places.contains_key(&*name);
                let (name, kind) = if is_extra { (EXTRA, Type::Json) } else { (&*name, cell.kind(&name)) };
                let place = places.get(name).copied().unwrap_or_else(|| {
                    found.push((name.to_owned(), Type::Null, true));
                    *places.entry(name.to_owned()).or_insert(found.len() - 1)
                });
                let (_, known, fits) = &mut found[place];
                *fits &= kind != Type::Integer || cell.fits_a_real();
                *known = match (*known, kind) {
                    (Type::Null, only) | (only, Type::Null) => only,
                    (Type::Integer, Type::Real) | (Type::Real, Type::Integer | Type::Real) if *fits => Type::Real,
                    (one, other) if one == other && one != Type::Real => one,
                    _ => Type::Text,
                };
            }
            Ok(())
        })?;
        found.sort_by_key(|(name, ..)| name.starts_with('_'));
        let places = found.iter().enumerate().map(|(place, (name, ..))| (name.clone(), place)).collect();
        Ok(Self { all: found.into_iter().map(|(name, kind, _)| (name, kind)).collect(), places })
    }

    /// Visits each row with a cell for each column, which is None if it is null or absent.
    pub fn each_row(&self, rows: &Rows, mut visit: impl FnMut(&[Option<Cell>]) -> Result<()>) -> Result<()> {
        rows.each(|row| {
            let (mut extra, mut cells) = (String::new(), vec![None; self.all.len()]);
            for (name, cell) in fields(row)? {
                match self.places.get(&*name) {
                    Some(&place) => cells[place] = Some(cell).filter(|cell| cell.0 != "null"),
                    None => add_to_object(&mut extra, &name, cell),
                }
            }
            if let Some(&place) = self.places.get(EXTRA).filter(|_| !extra.is_empty()) {
                cells[place] = Some(Cell(&extra));
            }
            visit(&cells)
        })
    }
}
