//! Lays JSON objects out as the rows of a table. No field is dropped: those past the column limit share one column.

use std::collections::HashMap;

use anyhow::Result;
use scrape_core::model::fields::{self, Cell, Type, add_to_object, is_engine_column};

use super::export::Rows;

/// The column that holds, as a JSON object, the fields for which a table has no room.
pub const EXTRA_COLUMN: &str = "_extra";
/// The limit on a file's columns. The engine's own fields are exempt.
const MAX_COLUMNS: usize = 2000;

/// One column of a file.
pub struct Column {
    /// The name of the field that the column holds.
    pub name: String,
    /// The type that all the column's values share, or text if they share none.
    pub value_type: Type,
    /// Whether every integer in the column can become a real without losing a digit.
    integers_fit_reals: bool,
}

impl Column {
    /// Returns a column that has held no value yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), value_type: Type::Null, integers_fit_reals: true }
    }

    /// Widens the column's type so that it can also hold `cell`.
    pub fn widen(&mut self, cell_type: Type, cell: Cell) {
        if cell_type == Type::Integer && !cell.fits_f64() {
            self.integers_fit_reals = false;
        }
        self.value_type = match (self.value_type, cell_type) {
            (Type::Null, only) | (only, Type::Null) => only,
            (Type::Integer, Type::Real) | (Type::Real, Type::Integer | Type::Real) => {
                if self.integers_fit_reals {
                    Type::Real
                } else {
                    Type::Text
                }
            }
            (current, new) if current == new => current,
            _ => Type::Text,
        };
    }
}

/// The columns that some rows need.
pub struct Columns {
    /// The columns in the order in which their fields first appear, except that an input's and then the engine's own
    /// come last. If the rows have named their fields, it is that order.
    pub all: Vec<Column>,
    /// The index in `all` of each column, by name.
    indexes: HashMap<String, usize>,
}

impl Columns {
    /// Finds the columns and their types in one pass over the rows.
    pub fn from_rows(rows: &Rows) -> Result<Self> {
        let mut columns = Self { all: Vec::new(), indexes: HashMap::new() };
        // An input row has a column for each of its own fields.
        for name in rows.fields.iter().filter(|name| *name != fields::INPUT_FIELD) {
            columns.find_or_add(name);
        }
        rows.each(|row| {
            for (name, cell) in fields::parse_as_columns(row)? {
                columns.add_field(&name, cell);
            }
            Ok(())
        })?;
        if columns.all.is_empty()
            && let Some(all_rows) = &rows.chosen_from
        {
            return Self::from_rows(all_rows);
        }

        if rows.fields.is_empty() {
            columns.all.sort_by_key(|column| (column.name.starts_with('_'), is_engine_column(&column.name)));
        }
        columns.indexes = columns.all.iter().enumerate().map(|(index, column)| (column.name.clone(), index)).collect();
        Ok(columns)
    }

    /// Makes sure that some column can hold this value of a field.
    fn add_field(&mut self, name: &str, cell: Cell) {
        let is_extra = self.all.len() >= MAX_COLUMNS && !is_engine_column(name) && !self.indexes.contains_key(name);
        if is_extra {
            self.find_or_add(EXTRA_COLUMN).widen(Type::Json, cell);
        } else {
            self.find_or_add(name).widen(cell.kind(name), cell);
        }
    }

    fn find_or_add(&mut self, name: &str) -> &mut Column {
        if let Some(&index) = self.indexes.get(name) {
            return &mut self.all[index];
        }
        let index = self.all.len();
        self.all.push(Column::new(name));
        self.indexes.insert(name.to_owned(), index);
        &mut self.all[index]
    }

    /// Visits each row as one cell for each column. A cell is `None` if its field is null or absent.
    pub fn each_row(&self, rows: &Rows, mut visit: impl FnMut(&[Option<Cell>]) -> Result<()>) -> Result<()> {
        rows.each(|row| {
            let mut extra_fields = String::new();
            let mut cells = vec![None; self.all.len()];
            for (name, cell) in fields::parse_as_columns(row)? {
                match self.indexes.get(&*name) {
                    Some(&index) => cells[index] = if cell.0 == "null" { None } else { Some(cell) },
                    None => add_to_object(&mut extra_fields, &name, cell),
                }
            }
            if !extra_fields.is_empty()
                && let Some(&index) = self.indexes.get(EXTRA_COLUMN)
            {
                cells[index] = Some(Cell(&extra_fields));
            }
            visit(&cells)
        })
    }
}
