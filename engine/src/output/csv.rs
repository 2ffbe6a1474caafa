//! Writes CSV for spreadsheets. The file is marked as UTF-8, and holds no text that would run as a formula.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use scrape_core::model::fields::Cell;

use super::columns::Columns;
use super::export::Rows;

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The characters that start a formula, with their full-width forms.
const FORMULA_PREFIXES: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Writes a header and then the rows. If the rows have no fields at all, it writes nothing.
pub fn write(rows: &Rows, mut writer: impl Write) -> Result<()> {
    let columns = Columns::from_rows(rows)?;
    if columns.all.is_empty() {
        return Ok(());
    }

    writer.write_all(BYTE_ORDER_MARK.as_bytes())?;
    writer.write_all(header_line(&columns).as_bytes())?;
    columns.each_row(rows, |cells| Ok(writer.write_all(row_line(cells).as_bytes())?))
}

fn header_line(columns: &Columns) -> String {
    let mut line = String::new();
    for (index, column) in columns.all.iter().enumerate() {
        if index > 0 {
            line.push(',');
        }
        push_text(&mut line, &column.name);
    }
    line.push_str("\r\n");
    line
}

fn row_line(cells: &[Option<Cell>]) -> String {
    let mut line = String::new();
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            line.push(',');
        }
        let Some(cell) = cell else { continue };
        // Strings, arrays and objects are text. Numbers and booleans are written bare.
        if cell.0.starts_with(['"', '[', '{']) {
            push_text(&mut line, &cell.text());
        } else {
            line.push_str(&cell.text());
        }
    }
    line.push_str("\r\n");
    line
}

/// Appends text, always in quotes: a spreadsheet that splits cells at semicolons or tabs could otherwise find a formula
/// after one.
fn push_text(line: &mut String, text: &str) {
    line.push('"');
    line.push_str(&escape_formula(text).replace('"', "\"\""));
    line.push('"');
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(FORMULA_PREFIXES);
    if is_formula { Cow::Owned(format!("'{text}")) } else { Cow::Borrowed(text) }
}
