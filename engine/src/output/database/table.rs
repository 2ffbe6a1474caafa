//! Tracks which column of a table holds each field, and adds columns as records need them.
//!
//! A field's first value decides the type of its column. A value that this column cannot hold goes to a second column,
//! of text, so no value is ever lost.

use std::collections::HashMap;

use anyhow::Result;
use scrape_core::model::fields::{Cell, Type};

use super::sql::{Database, quoted};
use crate::output::columns::EXTRA_COLUMN;

/// A PostgreSQL row must fit in 8 KB, of which each long value takes 18 bytes. The engine's own fields are exempt.
const MAX_COLUMNS: usize = 400;
/// PostgreSQL keeps 63 bytes of a name, and this leaves room for a suffix.
const MAX_NAME_BYTES: usize = 52;
/// The names of the columns that PostgreSQL or SQLite provides in every table.
const SYSTEM_COLUMNS: [&str; 8] = ["cmax", "cmin", "ctid", "oid", "rowid", "tableoid", "xmax", "xmin"];

/// A row of `_columns`, which says where the values of one field are stored.
pub struct ColumnMapping<'a> {
    /// The kind of record that has the field.
    pub kind: &'a str,
    /// The field's name in the records.
    pub field: &'a str,
    /// The unquoted name of the table.
    pub table: &'a str,
    /// The unquoted name of the column.
    pub column: &'a str,
    /// The column's type, in the form that [`parse_type`] reads.
    pub type_label: &'a str,
}

impl ColumnMapping<'_> {
    /// Adds this row to `_columns`.
    pub fn insert(&self, database: &mut dyn Database) -> Result<()> {
        // The kind and the field are stored as JSON strings, since those can represent any name.
        let values = [
            serde_json::Value::from(self.kind).to_string().into(),
            serde_json::Value::from(self.field).to_string().into(),
            self.table.into(),
            self.column.into(),
            self.type_label.into(),
        ];
        database.query("INSERT INTO _columns VALUES ($1, $2, $3, $4, $5)", &values)?;
        Ok(())
    }
}

/// Returns the label under which `_columns` stores a type.
fn type_label(value_type: Type) -> &'static str {
    match value_type {
        Type::Null => "null",
        Type::Boolean => "boolean",
        Type::Integer => "integer",
        Type::Real => "real",
        Type::Text => "text",
        Type::Json => "json",
        Type::Timestamp => "timestamp",
    }
}

/// Returns the type that a label in `_columns` stands for. An unknown label stands for text.
pub fn parse_type(label: &str) -> Type {
    match label {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "integer" => Type::Integer,
        "real" => Type::Real,
        "json" => Type::Json,
        "timestamp" => Type::Timestamp,
        _ => Type::Text,
    }
}

/// Turns `wanted` into a valid name, and numbers it if it is in use. `is_used` is given names in lower case.
pub fn unused_name(wanted: &str, is_used: impl Fn(&str) -> bool) -> String {
    let mut stem = wanted.replace(char::is_control, "_");
    stem.truncate(stem.floor_char_boundary(MAX_NAME_BYTES));
    // SQLite reserves this prefix.
    if stem.is_empty() || stem.to_ascii_lowercase().starts_with("sqlite_") {
        stem.insert(0, 'x');
    }

    let mut name = stem.clone();
    let mut number = 1;
    while is_used(&name.to_lowercase()) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}

/// A column that holds values of one field.
pub struct Column {
    /// The unquoted name of the column.
    pub name: String,
    /// The type of its values. It is `Null` until the column receives a value that is not null.
    pub value_type: Type,
}

impl Column {
    fn can_hold(&self, cell: Cell, cell_type: Type) -> bool {
        match (self.value_type, cell_type) {
            (Type::Null | Type::Text, _) | (_, Type::Null) => true,
            // Both databases accept fractions in the column that they use for integers.
            (Type::Integer, Type::Real) => true,
            (Type::Real, Type::Integer) => cell.fits_f64(),
            _ => self.value_type == cell_type,
        }
    }
}

/// The table that holds one kind of record.
pub struct Table {
    /// The unquoted name of the table.
    pub name: String,
    /// The columns of the records' fields, without `_run`, `_site` and `_key`.
    pub columns: Vec<Column>,
    /// The kind under which `_columns` lists the table.
    kind: String,
    /// For each field, the indexes of its columns, in the order in which they are tried.
    field_columns: HashMap<String, Vec<usize>>,
}

impl Table {
    /// Describes a table that has no columns for fields yet.
    pub fn new(kind: &str, name: String) -> Self {
        Self { name, columns: Vec::new(), kind: kind.to_owned(), field_columns: HashMap::new() }
    }

    /// Adds a column that exists in the database to this description, and returns its index.
    pub fn push_column(&mut self, field: &str, name: String, value_type: Type) -> usize {
        let index = self.columns.len();
        self.columns.push(Column { name, value_type });
        self.field_columns.entry(field.to_owned()).or_default().push(index);
        index
    }

    /// Returns the index of a column that can hold this value of a field, and creates the column if there is none.
    /// Returns `None` if the table is full.
    pub fn ensure_column(&mut self, database: &mut dyn Database, field: &str, cell: Cell) -> Result<Option<usize>> {
        let cell_type = cell.kind(field);
        let candidates = self.field_columns.get(field).map(Vec::as_slice).unwrap_or_default();

        if let Some(&index) = candidates.iter().find(|&&index| self.columns[index].can_hold(cell, cell_type)) {
            if self.columns[index].value_type == Type::Null && cell_type != Type::Null {
                self.set_column_type(database, index, cell_type)?;
            }
            return Ok(Some(index));
        }

        if self.columns.len() >= MAX_COLUMNS && !field.starts_with('_') {
            return Ok(None);
        }
        let index = if candidates.is_empty() {
            self.create_column(database, field, field, cell_type)?
        } else {
            self.create_column(database, field, &format!("{field}_text"), Type::Text)?
        };
        Ok(Some(index))
    }

    /// Gives a type to a column that has held only nulls.
    fn set_column_type(&mut self, database: &mut dyn Database, index: usize, value_type: Type) -> Result<()> {
        let column = &mut self.columns[index];
        database.set_column_type(&self.name, &column.name, value_type)?;

        let values = [type_label(value_type).into(), self.name.as_str().into(), column.name.as_str().into()];
        database.query("UPDATE _columns SET type = $1 WHERE table_name = $2 AND column_name = $3", &values)?;
        column.value_type = value_type;
        Ok(())
    }

    /// Adds a column to the database and to `_columns`, and returns its index.
    fn create_column(
        &mut self,
        database: &mut dyn Database,
        field: &str,
        wanted_name: &str,
        value_type: Type,
    ) -> Result<usize> {
        let name = self.column_name(field, wanted_name);
        let sql_type = database.type_name(value_type);
        database.execute(&format!("ALTER TABLE {} ADD COLUMN {} {sql_type}", quoted(&self.name), quoted(&name)))?;

        let mapping = ColumnMapping {
            kind: &self.kind,
            field,
            table: &self.name,
            column: &name,
            type_label: type_label(value_type),
        };
        mapping.insert(database)?;
        Ok(self.push_column(field, name, value_type))
    }

    /// Returns a name for a new column of `field` that is neither reserved nor in use in this table.
    fn column_name(&self, field: &str, wanted: &str) -> String {
        let normalised = wanted.replace(char::is_control, "_").to_lowercase();
        let resembles_engine_field = normalised.starts_with('_') && !field.starts_with('_');
        let is_reserved = SYSTEM_COLUMNS.contains(&normalised.as_str()) || resembles_engine_field;

        let is_used = |name: &str| self.columns.iter().any(|column| column.name.to_lowercase() == name);
        if is_reserved && wanted != EXTRA_COLUMN {
            unused_name(&format!("field_{wanted}"), is_used)
        } else {
            unused_name(wanted, is_used)
        }
    }
}
