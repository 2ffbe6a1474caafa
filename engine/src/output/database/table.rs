//! Tracks which column of a table holds each field, and adds columns as records need them.
//!
//! A field's first value decides the type of its column. A value that this column cannot hold goes to a second column,
//! of text, so no value is ever lost. What `_columns` says is checked against the table, which a user may have altered.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use scrape_core::model::fields::{Cell, Type, is_engine_column};
use scrape_core::text::printable;

use super::builtin::{add_columns, ensure_index};
use super::mapping::{Mapping, Mappings};
use super::names::{new_column_name, new_name};
use super::sql::{ActualColumn, Database, Outcome, Value, add_column_sql, attempt, find_writable, quoted};

/// The columns that every table of records starts with. The columns of the records' fields follow them.
pub const RECORD_ID_COLUMNS: [&str; 3] = ["_run", "_site", "_key"];
const RECORD_ID_TYPES: [&str; 3] = ["bigint", "text", "text"];
/// A PostgreSQL row must fit in 8 KB, of which each long value takes 18 bytes. The engine's own fields are exempt.
const MAX_COLUMNS: usize = 400;

/// A column that holds values of one field.
pub struct Column {
    /// The unquoted name of the column.
    pub name: String,
    /// The type of its values. It is `Null` until the column receives a value that is not null.
    pub value_type: Type,
    /// The type that it has in the database, which a user may have changed.
    sql_type: String,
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

    /// Returns whether it has the SQL type that the engine gives to a column of such values.
    fn is_of_type(&self, database: &dyn Database, value_type: Type) -> bool {
        self.sql_type.eq_ignore_ascii_case(database.type_name(value_type))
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
    mappings: Mappings,
    /// For each field, the indexes of its columns, in the order in which they are tried.
    field_columns: HashMap<String, Vec<usize>>,
    /// The names of all its columns, including a user's, in lower case.
    used_names: HashSet<String>,
    /// The fields for which the database has refused to add a column.
    refused_fields: HashSet<String>,
}

impl Table {
    fn new(kind: &str, name: &str, mappings: &Mappings, actual: &[ActualColumn]) -> Self {
        Self {
            name: name.to_owned(),
            columns: Vec::new(),
            kind: kind.to_owned(),
            mappings: mappings.clone(),
            field_columns: HashMap::new(),
            used_names: actual.iter().map(|column| column.name.to_lowercase()).collect(),
            refused_fields: HashSet::new(),
        }
    }

    /// Creates a table that has no columns for fields yet. The inner error is why the database refuses to.
    pub fn create(database: &mut dyn Database, mappings: &Mappings, kind: &str) -> Result<Result<Self, String>> {
        let name = new_name(database, kind)?;
        let sql = format!("CREATE TABLE {} (_run bigint, _site text, _key text)", quoted(&name));
        if let Outcome::Refused(reason) = attempt(database, |database| database.execute(&sql))? {
            return Ok(Err(reason));
        }
        let table = Self::new(kind, &name, mappings, &[]);
        table.ensure_indexes(database, &[])?;
        Ok(Ok(table))
    }

    /// Describes the table that `rows` are about, and removes from `_columns` whatever a user has dropped or renamed.
    /// Returns `None` if the table has gone, or cannot be used any more.
    pub fn load(database: &mut dyn Database, mappings: &Mappings, rows: &[&Mapping]) -> Result<Option<Self>> {
        let Some(Mapping { kind, table: name, .. }) = rows.first() else { return Ok(None) };
        let actual = database.columns(name)?;
        let mut missing_ids: Vec<_> = RECORD_ID_COLUMNS.into_iter().zip(RECORD_ID_TYPES).collect();
        missing_ids.retain(|(column, _)| find_writable(&actual, column).is_none());
        if actual.is_empty() || !add_columns(database, name, &missing_ids)? {
            mappings.remove_table(database, name)?;
            return Ok(None);
        }

        let mut table = Self::new(kind, name, mappings, &actual);
        table.ensure_indexes(database, &actual)?;
        for (position, row) in rows.iter().enumerate() {
            let value_type = row.value_type.unwrap_or(Type::Text);
            if let Some(column) = find_writable(&actual, &row.column) {
                table.push_column(
                    &row.field,
                    Column { name: row.column.clone(), value_type, sql_type: column.sql_type.clone() },
                );
                continue;
            }

            mappings.remove_column(database, name, &row.column)?;
            // A dropped column comes back with its field's next value, unless a text column would take that value.
            if rows[position + 1..].iter().any(|later| later.field == row.field) {
                table.create_column(database, &row.field, &row.field, value_type)?;
            }
        }
        Ok(Some(table))
    }

    /// Lists a table in `_columns` again, if it is one that the engine wrote and that is named after its kind.
    pub fn adopt(database: &mut dyn Database, mappings: &Mappings, name: &str) -> Result<()> {
        let actual = database.columns(name)?;
        let has_column = |column: &&str| find_writable(&actual, column).is_some();
        if !RECORD_ID_COLUMNS.iter().chain(&["_kind"]).all(has_column) {
            return Ok(());
        }
        // A user's copy of a table has the same columns, but not the name of its records' kind.
        let mut kinds = Vec::new();
        let outcome = attempt(database, |database| {
            kinds = database.query(&format!("SELECT _kind FROM {} LIMIT 1", quoted(name)), &[])?.concat();
            Ok(())
        })?;
        if !outcome.is_done() || kinds.iter().any(|kind| kind != name) {
            return Ok(());
        }

        for column in actual.iter().filter(|column| !RECORD_ID_COLUMNS.contains(&column.name.as_str())) {
            let types = [Type::Text, Type::Boolean, Type::Integer, Type::Real, Type::Json, Type::Timestamp, Type::Null];
            let matching =
                types.into_iter().find(|&other| column.sql_type.eq_ignore_ascii_case(database.type_name(other)));
            let mapping = Mapping {
                kind: name.to_owned(),
                field: column.name.clone(),
                table: name.to_owned(),
                column: column.name.clone(),
                value_type: Some(matching.unwrap_or(Type::Text)),
            };
            mappings.insert(database, &mapping)?;
        }
        Ok(())
    }

    fn ensure_indexes(&self, database: &mut dyn Database, actual: &[ActualColumn]) -> Result<()> {
        ensure_index(database, &self.name, actual, "by_key", &["_key", "_site", "_run"])?;
        ensure_index(database, &self.name, actual, "by_run", &["_run"])
    }

    /// Adds a column that exists in the database to this description, and returns its index.
    fn push_column(&mut self, field: &str, column: Column) -> usize {
        let index = self.columns.len();
        self.used_names.insert(column.name.to_lowercase());
        self.columns.push(column);
        self.field_columns.entry(field.to_owned()).or_default().push(index);
        index
    }

    /// Returns the name of a field's first column, if it has one.
    pub fn column_of(&self, field: &str) -> Option<&str> {
        let index = *self.field_columns.get(field)?.first()?;
        Some(&self.columns[index].name)
    }

    /// Creates a column of this type for a field, unless the field has one.
    pub fn declare_column(&mut self, database: &mut dyn Database, field: &str, value_type: Type) -> Result<()> {
        if self.column_of(field).is_none() {
            self.create_column(database, field, field, value_type)?;
        }
        Ok(())
    }

    /// Returns the index of a column that can hold this value of a field and is not one of `unfit_columns`. It creates
    /// the column if there is none, and returns `None` if the table cannot have another.
    pub fn ensure_column(
        &mut self,
        database: &mut dyn Database,
        field: &str,
        cell: Cell,
        unfit_columns: &[usize],
    ) -> Result<Option<usize>> {
        let cell_type = cell.kind(field);
        let candidates = self.field_columns.get(field).map(Vec::as_slice).unwrap_or_default();
        let fits = |index: &&usize| self.columns[**index].can_hold(cell, cell_type) && !unfit_columns.contains(index);

        if let Some(&index) = candidates.iter().find(fits) {
            if self.columns[index].value_type == Type::Null && cell_type != Type::Null {
                self.set_column_type(database, index, cell_type)?;
            }
            return Ok(Some(index));
        }

        let is_full = self.columns.len() >= MAX_COLUMNS && !is_engine_column(field);
        let has_refused_text = candidates.len() > 1;
        if is_full || has_refused_text || self.refused_fields.contains(field) {
            Ok(None)
        } else if candidates.is_empty() {
            self.create_column(database, field, field, cell_type)
        } else {
            self.create_column(database, field, &format!("{field}_text"), Type::Text)
        }
    }

    /// Returns the indexes of the columns whose types refuse their value. `values` has one for each of `columns`.
    pub fn unfit_columns(&self, database: &mut dyn Database, values: &[Value]) -> Result<Vec<usize>> {
        let mut unfit = Vec::new();
        for (index, (column, value)) in self.columns.iter().zip(values).enumerate() {
            // The types that the engine chooses take every value that it gives them, except that `jsonb` has limits.
            let may_refuse = column.value_type == Type::Json || !column.is_of_type(database, column.value_type);
            if may_refuse
                && *value != Value::Null
                && !attempt(database, |database| database.check_value(&column.sql_type, value))?.is_done()
            {
                unfit.push(index);
            }
        }
        Ok(unfit)
    }

    /// Gives a type to a column in which the engine has stored only nulls.
    ///
    /// The column keeps its SQL type if a user has changed that, has filled it in, or has a view or the like on it.
    fn set_column_type(&mut self, database: &mut dyn Database, index: usize, value_type: Type) -> Result<()> {
        let column = &mut self.columns[index];
        if column.is_of_type(database, Type::Null) && !column.is_of_type(database, value_type) {
            let sql =
                format!("SELECT 1 FROM {} WHERE {} IS NOT NULL LIMIT 1", quoted(&self.name), quoted(&column.name));
            let outcome = attempt(database, |database| {
                if database.query_slow(&sql, &[])?.is_empty() {
                    database.set_column_type(&self.name, &column.name, value_type)?;
                    column.sql_type = database.type_name(value_type).to_owned();
                }
                Ok(())
            })?;
            // SQLite's column of nulls has no type, and so keeps a number as a number.
            if let Outcome::Refused(reason) = outcome
                && column.is_of_type(database, Type::Text)
            {
                let name = printable(&format!("{}.{}", self.name, column.name));
                tracing::warn!("the column {name} stays text, and takes its values as text: {reason}");
            }
        }

        let stays_text = column.is_of_type(database, Type::Text) && !column.is_of_type(database, value_type);
        column.value_type = if stays_text { Type::Text } else { value_type };
        self.mappings.set_type(database, &self.name, &column.name, column.value_type)
    }

    /// Adds a column to the database and to `_columns`, and returns its index. Returns `None` if the database refuses.
    fn create_column(
        &mut self,
        database: &mut dyn Database,
        field: &str,
        wanted_name: &str,
        value_type: Type,
    ) -> Result<Option<usize>> {
        let mapping = Mapping {
            kind: self.kind.clone(),
            field: field.to_owned(),
            table: self.name.clone(),
            column: new_column_name(field, wanted_name, &self.used_names),
            value_type: Some(value_type),
        };
        let sql_type = database.type_name(value_type);
        let outcome = attempt(database, |database| {
            database.execute(&add_column_sql(&self.name, &mapping.column, sql_type))?;
            self.mappings.insert(database, &mapping)
        })?;

        if let Outcome::Refused(reason) = outcome {
            if self.refused_fields.is_empty() {
                let name = printable(&self.name);
                tracing::warn!("the table {name} refuses a new column, so such fields go to `_extra`: {reason}");
            }
            self.refused_fields.insert(field.to_owned());
            return Ok(None);
        }
        Ok(Some(self.push_column(field, Column { name: mapping.column, value_type, sql_type: sql_type.to_owned() })))
    }
}
