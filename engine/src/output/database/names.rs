//! Chooses the names of tables, indexes and columns. A name that cannot be used as it is gets a substitute.

use std::collections::HashSet;

use anyhow::Result;

use super::sql::Database;
use crate::output::columns::EXTRA_COLUMN;

/// PostgreSQL keeps 63 bytes of a name, and this leaves room for a suffix.
const MAX_NAME_BYTES: usize = 52;
/// The names of the columns that PostgreSQL or SQLite provides in every table.
const SYSTEM_COLUMNS: [&str; 8] = ["cmax", "cmin", "ctid", "oid", "rowid", "tableoid", "xmax", "xmin"];

/// Returns every name in the database. They are in lower case, since SQLite ignores the case of names.
pub fn used_names(database: &mut dyn Database) -> Result<HashSet<String>> {
    Ok(database.used_names()?.iter().map(|name| name.to_lowercase()).collect())
}

/// Returns a name for a new table, view or index that is as close to `wanted` as possible.
pub fn new_name(database: &mut dyn Database, wanted: &str) -> Result<String> {
    Ok(unused_name(wanted, &used_names(database)?))
}

/// Returns a name for a new column of `field` that is neither reserved nor one of the lower-case `used_names`.
pub fn new_column_name(field: &str, wanted: &str, used_names: &HashSet<String>) -> String {
    let normalised = wanted.replace(char::is_control, "_").to_lowercase();
    let resembles_engine_field = normalised.starts_with('_') && !field.starts_with('_');
    let is_reserved = SYSTEM_COLUMNS.contains(&normalised.as_str()) || resembles_engine_field;

    if is_reserved && wanted != EXTRA_COLUMN {
        unused_name(&format!("field_{wanted}"), used_names)
    } else {
        unused_name(wanted, used_names)
    }
}

/// Turns `wanted` into a valid name, and numbers it if it is one of the lower-case `used_names`.
fn unused_name(wanted: &str, used_names: &HashSet<String>) -> String {
    let mut stem = wanted.replace(char::is_control, "_");
    stem.truncate(stem.floor_char_boundary(MAX_NAME_BYTES));
    // SQLite reserves this prefix, which a number would also give to the name `sqlite`.
    let lower_case = stem.to_ascii_lowercase();
    let needs_number = used_names.contains(&lower_case);
    if stem.is_empty() || lower_case.starts_with("sqlite_") || (lower_case == "sqlite" && needs_number) {
        stem.insert(0, 'x');
    }

    let mut name = stem.clone();
    let mut number = 1;
    while used_names.contains(&name.to_lowercase()) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}
