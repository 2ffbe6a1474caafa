//! Converts records and page log entries to database rows. A row's values are in the order of its table's columns.

use std::borrow::Cow;

use anyhow::Result;
use scrape_core::model::fields::{self, Cell, Type};
use scrape_core::model::{Key, PageEntry, Record};
use scrape_core::policy::domain::site_of;

use super::sql::{Database, Value};
use super::table::Table;
use crate::output::columns::{EXTRA_COLUMN, add_to_object};

/// The columns that every table of records starts with. The columns of the records' fields follow them.
pub const RECORD_ID_COLUMNS: [&str; 3] = ["_run", "_site", "_key"];
/// The index of `_site` in a record's row.
pub const SITE_INDEX: usize = 1;
/// The index of `_key` in a record's row.
pub const KEY_INDEX: usize = 2;

/// The columns of the `pages` table, in the order of [`page_row`].
pub const PAGE_COLUMNS: [&str; 14] = [
    "run",
    "url",
    "final_url",
    "status",
    "depth",
    "parent",
    "attempts",
    "redirects",
    "content_type",
    "bytes",
    "elapsed_ms",
    "fetched_at",
    "error",
    "detail",
];

/// Returns a page's row, with a value for each of [`PAGE_COLUMNS`].
pub fn page_row(run: u64, page: &PageEntry) -> Result<Vec<Value<'_>>> {
    Ok(vec![
        run.into(),
        page.url.as_str().into(),
        page.final_url.as_str().into(),
        page.status.map(u64::from).into(),
        u64::from(page.depth).into(),
        page.parent.as_deref().into(),
        u64::from(page.attempts).into(),
        serde_json::to_string(&page.redirects)?.into(),
        page.content_type.as_deref().into(),
        page.bytes.into(),
        page.elapsed_ms.into(),
        page.fetched_at.to_string().into(),
        page.error.map(<&str>::from).into(),
        page.detail.as_deref().into(),
    ])
}

/// Returns a record's row, and adds to `table` any column that it needs. The row ends at the last column that it uses.
pub fn record_row<'a>(
    database: &mut dyn Database,
    table: &mut Table,
    run: u64,
    record: &'a Record,
) -> Result<Vec<Value<'a>>> {
    let fields = fields::parse(&record.json)?;
    let url = fields::record_url(&fields);
    let key = match &record.key {
        Key::Text(key) => Some(key.clone()),
        Key::Unset => Some(Key::from_position(&url, record.position)),
        Key::Null => None,
    };
    let mut row = vec![run.into(), site_of(&url).to_owned().into(), key.into()];

    let mut extra_fields = String::new();
    for (name, cell) in fields {
        match table.ensure_column(database, &name, cell)? {
            Some(index) => set_field(&mut row, index, to_value(cell, table.columns[index].value_type)?),
            None => add_to_object(&mut extra_fields, &name, cell),
        }
    }

    if !extra_fields.is_empty()
        && let Some(index) = table.ensure_column(database, EXTRA_COLUMN, Cell(&extra_fields))?
    {
        let json = to_value(Cell(&extra_fields), Type::Json)?.text().map(Cow::into_owned);
        set_field(&mut row, index, json.into());
    }
    Ok(row)
}

/// Sets the value of the field column at `column_index`, and pads the row with nulls to reach it.
fn set_field<'a>(row: &mut Vec<Value<'a>>, column_index: usize, value: Value<'a>) {
    let index = RECORD_ID_COLUMNS.len() + column_index;
    if row.len() <= index {
        row.resize(index + 1, Value::Null);
    }
    row[index] = value;
}

/// Converts a field's JSON to a value for a column of this type.
fn to_value(cell: Cell<'_>, column_type: Type) -> Result<Value<'_>> {
    let json = cell.0;
    if json == "null" {
        return Ok(Value::Null);
    }

    let value = match column_type {
        Type::Boolean => Value::Boolean(json == "true"),
        Type::Integer | Type::Real => match json.parse() {
            Ok(integer) => Value::Integer(integer),
            Err(_) => Value::Real(json.parse()?),
        },
        Type::Json if json.contains(r"\u0000") => replace_nul_escapes(json).into(),
        Type::Null | Type::Text | Type::Json | Type::Timestamp => Value::Text(cell.text()),
    };
    Ok(value)
}

/// Replaces the JSON escape for NUL, which PostgreSQL's `jsonb` refuses.
fn replace_nul_escapes(json: &str) -> String {
    // Splitting at escaped backslashes protects the text `\\u0000`, which is a backslash and five plain characters.
    let parts: Vec<String> = json.split(r"\\").map(|part| part.replace(r"\u0000", r"\ufffd")).collect();
    parts.join(r"\\")
}
