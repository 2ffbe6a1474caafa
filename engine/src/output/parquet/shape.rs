//! Decides which columns are written as lists: those whose values are all arrays of one scalar type.

use anyhow::Result;
use scrape_core::model::fields::{Cell, Type};
use serde_json::value::RawValue;

use crate::output::columns::{Column, Columns};
use crate::output::export::Rows;

/// How a column's values are stored.
#[derive(Clone, Copy)]
pub enum Shape {
    /// Each is one value of this type.
    Single(Type),
    /// Each is a list of values of this type.
    List(Type),
}

/// What is known of the items in a column's arrays.
struct Items {
    shared: Column,
    has_non_string: bool,
}

/// Returns the shape of each column. The rows are read only if some column holds JSON.
pub fn find(columns: &Columns, rows: &Rows) -> Result<Vec<Shape>> {
    let new_items = || Items { shared: Column::new(""), has_non_string: false };
    let mut lists: Vec<Option<Items>> =
        columns.all.iter().map(|column| (column.value_type == Type::Json).then(new_items)).collect();

    if lists.iter().any(Option::is_some) {
        columns.each_row(rows, |cells| {
            for (list, cell) in lists.iter_mut().zip(cells) {
                if let Some(cell) = cell {
                    *list = list.take().and_then(|items| items.with(*cell));
                }
            }
            Ok(())
        })?;
    }

    let shape = |(column, list): (&Column, Option<Items>)| match list {
        Some(items) => Shape::List(items.shared.value_type),
        None => Shape::Single(column.value_type),
    };
    Ok(columns.all.iter().zip(lists).map(shape).collect())
}

/// Returns the items of a JSON array.
pub fn items_of(cell: Cell<'_>) -> Result<impl Iterator<Item = Cell<'_>>> {
    let items: Vec<&RawValue> = serde_json::from_str(cell.0)?;
    Ok(items.into_iter().map(|item| Cell(item.get())))
}

impl Items {
    /// Adds the items of one value, or returns `None` if the column cannot be a list after all.
    fn with(mut self, cell: Cell) -> Option<Self> {
        for item in items_of(cell).ok()? {
            let item_type = item.kind("");
            self.shared.widen(item_type, item);
            self.has_non_string |= item_type != Type::Null && !item.0.starts_with('"');
        }
        // Items of different types would all become text, whereas JSON keeps them apart.
        let is_mixed = self.shared.value_type == Type::Text && self.has_non_string;
        if is_mixed || self.shared.value_type == Type::Json { None } else { Some(self) }
    }
}
