//! The table `_columns`, in which a database says which of its tables and columns holds each field.

use anyhow::Result;
use scrape_core::model::fields::Type;

use super::names::used_names;
use super::sql::{Database, Value, find_writable, quoted};

const TABLE_NAME: &str = "_columns";
const COLUMNS: [&str; 5] = ["kind", "field", "table_name", "column_name", "type"];
/// The kind under which the built-in tables are listed, with their usual names as the fields. No record can have it.
pub const BUILTIN_KIND: &str = "";

/// A row of `_columns`.
pub struct Mapping {
    /// The kind of record that has the field.
    pub kind: String,
    /// The field's name in the records.
    pub field: String,
    /// The unquoted name of the table.
    pub table: String,
    /// The unquoted name of the column.
    pub column: String,
    /// The type of the column's values. A built-in table has none.
    pub value_type: Option<Type>,
}

/// A database's `_columns` table.
#[derive(Clone)]
pub struct Mappings {
    /// The unquoted name, which has a number if the user has something else named `_columns`.
    pub name: String,
}

impl Mappings {
    /// Finds the table, or creates it.
    pub fn open(database: &mut dyn Database) -> Result<Self> {
        let used_names = used_names(database)?;
        let mut name = TABLE_NAME.to_owned();
        let mut number = 1;
        while used_names.contains(&name) {
            let actual = database.columns(&name)?;
            if COLUMNS.iter().all(|column| find_writable(&actual, column).is_some()) {
                return Ok(Self { name });
            }
            number += 1;
            name = format!("{TABLE_NAME}_{number}");
        }

        database.execute(&format!("CREATE TABLE {} ({} text)", quoted(&name), COLUMNS.join(" text, ")))?;
        Ok(Self { name })
    }

    /// Returns the rows, with each field's columns in the order in which they are tried. It skips rows that the engine
    /// cannot have written.
    pub fn read(&self, database: &mut dyn Database) -> Result<Vec<Mapping>> {
        // A field's text column can hold any value, so it comes last. Of two, the later one has a suffix.
        let sql = format!(
            "SELECT {} FROM {} ORDER BY type = 'text', length(column_name)",
            COLUMNS.join(", "),
            quoted(&self.name)
        );
        let mut mappings = Vec::new();
        for row in database.query(&sql, &[])? {
            if let Ok([kind_json, field_json, table, column, label]) = <[String; 5]>::try_from(row)
                && let Ok(kind) = serde_json::from_str(&kind_json)
                && let Ok(field) = serde_json::from_str(&field_json)
            {
                mappings.push(Mapping { kind, field, table, column, value_type: parse_type(&label) });
            }
        }
        Ok(mappings)
    }

    /// Counts the rows, and those of them that have a type.
    pub fn counts(&self, database: &mut dyn Database) -> Result<Vec<String>> {
        let sql = format!("SELECT count(*), count(nullif(type, 'null')) FROM {}", quoted(&self.name));
        Ok(database.query(&sql, &[])?.concat())
    }

    /// Adds a row.
    pub fn insert(&self, database: &mut dyn Database, mapping: &Mapping) -> Result<()> {
        // The kind and the field are stored as JSON strings, since those can represent any name.
        let values = [
            serde_json::to_string(&mapping.kind)?.into(),
            serde_json::to_string(&mapping.field)?.into(),
            mapping.table.as_str().into(),
            mapping.column.as_str().into(),
            mapping.value_type.map_or("", type_label).into(),
        ];
        let sql = format!("INSERT INTO {} ({}) VALUES ($1, $2, $3, $4, $5)", quoted(&self.name), COLUMNS.join(", "));
        database.query(&sql, &values)?;
        Ok(())
    }

    /// Stores the type that a column has received.
    pub fn set_type(&self, database: &mut dyn Database, table: &str, column: &str, value_type: Type) -> Result<()> {
        let sql = format!("UPDATE {} SET type = $1 WHERE table_name = $2 AND column_name = $3", quoted(&self.name));
        database.query(&sql, &[type_label(value_type).into(), table.into(), column.into()])?;
        Ok(())
    }

    /// Deletes the rows of a table that the engine no longer writes to.
    pub fn remove_table(&self, database: &mut dyn Database, table: &str) -> Result<()> {
        self.delete(database, "table_name = $1", &[table.into()])
    }

    /// Deletes the row of a column that has gone.
    pub fn remove_column(&self, database: &mut dyn Database, table: &str, column: &str) -> Result<()> {
        self.delete(database, "table_name = $1 AND column_name = $2", &[table.into(), column.into()])
    }

    fn delete(&self, database: &mut dyn Database, condition: &str, parameters: &[Value]) -> Result<()> {
        database.query(&format!("DELETE FROM {} WHERE {condition}", quoted(&self.name)), parameters)?;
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

/// Returns the type that a label in `_columns` stands for, if it stands for one.
fn parse_type(label: &str) -> Option<Type> {
    match label {
        "null" => Some(Type::Null),
        "boolean" => Some(Type::Boolean),
        "integer" => Some(Type::Integer),
        "real" => Some(Type::Real),
        "text" => Some(Type::Text),
        "json" => Some(Type::Json),
        "timestamp" => Some(Type::Timestamp),
        _ => None,
    }
}
