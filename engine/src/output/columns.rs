//! A JSON object as a row of a table.

use std::collections::HashMap;

use anyhow::Result;

use super::export::Rows;
use scrape_core::model::fields::{self, Cell, Type};

/// The column that holds, as a JSON object, the fields of a table that has too many.
pub const EXTRA: &str = "_extra";
const MAX_COLUMNS: usize = 2000;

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
            for (name, cell) in fields::of(row)? {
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
            for (name, cell) in fields::of(row)? {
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
