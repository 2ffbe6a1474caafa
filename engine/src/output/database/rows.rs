//! Converts records and page log entries to database rows. A row's values are in the order of its table's columns.

use std::borrow::Cow;

use anyhow::Result;
use scrape_core::model::fields::{self, Cell, Type};
use scrape_core::model::{Key, PageEntry, Record};
use scrape_core::policy::domain::site_of;

use super::sql::{Database, Value};
use super::table::{RECORD_ID_COLUMNS, Table};
use crate::output::columns::EXTRA_COLUMN;

/// The index of `_site` in a record's row.
pub const SITE_INDEX: usize = 1;
/// The index of `_key` in a record's row.
pub const KEY_INDEX: usize = 2;

/// How many values always fit in the 8 KB of a PostgreSQL row, beside the engine's own. The server moves a long value
/// elsewhere, but one of up to 24 bytes stays in the row, with up to three bytes of padding.
const NARROW_ROW_VALUES: usize = 280;

/// How to lay out a record whose ordinary row the database has refused.
pub struct Fallback {
    /// The indexes, in the table's `columns`, of those that cannot take the record's value.
    pub unfit_columns: Vec<usize>,
}

/// Returns a page's row, with a value for each column of [`PAGES`](super::builtin::PAGES).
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
///
/// It returns `None` if a field has no column, and the table has no room for `_extra` either.
pub fn record_row<'a>(
    database: &mut dyn Database,
    table: &mut Table,
    run: u64,
    record: &'a Record,
    fallback: Option<&Fallback>,
) -> Result<Option<Vec<Value<'a>>>> {
    let fields = fields::parse_as_columns(&record.json)?;
    let url = fields::record_url(&fields);
    let key = match &record.key {
        Key::Text(key) => Some(key.clone()),
        Key::Unset => Some(record.substitute_key(&url)),
        Key::Null => None,
    };
    let site = Key::shortened(site_of(&url).to_owned());
    let mut row = vec![run.into(), site.into(), key.into()];

    let unfit_columns = fallback.map_or(&[][..], |fallback| &fallback.unfit_columns);
    let max_values = if fallback.is_some() { NARROW_ROW_VALUES } else { usize::MAX };
    let mut value_count = 0;
    let mut extra_fields = String::new();
    for (name, cell) in fields {
        let has_room = value_count < max_values || fields::is_engine_column(&name);
        let column = if has_room { table.ensure_column(database, &name, cell, unfit_columns)? } else { None };
        let Some(index) = column else {
            fields::add_to_object(&mut extra_fields, &name, cell);
            continue;
        };
        let value = to_value(cell, table.columns[index].value_type)?;
        if value != Value::Null {
            value_count += 1;
        }
        set_field(&mut row, index, value);
    }

    if !extra_fields.is_empty() {
        let cell = Cell(&extra_fields);
        let Some(index) = table.ensure_column(database, EXTRA_COLUMN, cell, unfit_columns)? else { return Ok(None) };
        let json = to_value(cell, Type::Json)?.text().map(Cow::into_owned);
        set_field(&mut row, index, json.into());
    }
    Ok(Some(row))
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
