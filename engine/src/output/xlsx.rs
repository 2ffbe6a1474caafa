//! Writes an Excel workbook. Text is always stored as text, so none runs as a formula. The rows pass through a
//! temporary file, and are not held in memory.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};
use scrape_core::model::Timestamp;
use scrape_core::model::fields::{Cell, Type};
use scrape_core::text::{counted, grouped};

use super::columns::Columns;
use super::export::Rows;

/// How many rows fit under a sheet's header. Further rows go on the next sheet.
const ROWS_PER_SHEET: u32 = 1_048_575;
/// How many UTF-16 code units a cell holds.
const MAX_TEXT_UNITS: usize = 32_767;
/// Excel rounds a number to this many digits, so a longer whole number, such as an id, is written as text.
const MAX_EXACT_DIGITS: usize = 15;
/// The width of every column, in characters. It has room for a date and time.
const COLUMN_WIDTH: u8 = 20;

/// Writes a header and then the rows.
pub fn write(rows: &Rows, writer: impl Write + Send) -> Result<()> {
    write_sheets(rows, ROWS_PER_SHEET, writer)
}

fn write_sheets(rows: &Rows, rows_per_sheet: u32, writer: impl Write + Send) -> Result<()> {
    let columns = Columns::from_rows(rows)?;
    let mut sheets = Sheets {
        workbook: Workbook::new(),
        columns: &columns,
        time_format: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
        sheet_count: 0,
        row: 0,
        rows_left: rows.count(),
        rows_per_sheet,
        clipped_count: 0,
        clipped_columns: BTreeSet::new(),
    };
    sheets.add_sheet()?;
    columns.each_row(rows, |cells| sheets.add_row(cells))?;
    sheets.workbook.save_to_writer(writer)?;

    if sheets.clipped_count > 0 {
        let names: Vec<String> = sheets.clipped_columns.iter().map(|name| format!("`{name}`")).collect();
        tracing::warn!(
            "a cell in Excel holds only {} characters, so the workbook has just the start of {} in {}; a .csv or \
             .jsonl file holds any length",
            grouped(MAX_TEXT_UNITS as u64),
            counted(sheets.clipped_count, "value"),
            names.join(", ")
        );
    }
    Ok(())
}

/// A workbook that is being filled.
struct Sheets<'a> {
    workbook: Workbook,
    columns: &'a Columns,
    time_format: Format,
    sheet_count: usize,
    /// The index of the last row that has been written on the last sheet.
    row: u32,
    /// How many rows have not been written yet.
    rows_left: u64,
    rows_per_sheet: u32,
    clipped_count: u64,
    clipped_columns: BTreeSet<&'a str>,
}

impl Sheets<'_> {
    /// Starts a sheet with a header that stays in view and can filter the rows.
    fn add_sheet(&mut self) -> Result<()> {
        let sheet = self.workbook.add_worksheet_with_constant_memory().context("cannot make a temporary file")?;
        let bold = Format::new().set_bold();
        for (index, column) in self.columns.all.iter().enumerate() {
            sheet.set_column_width(index as u16, COLUMN_WIDTH)?;
            sheet.write_string_with_format(0, index as u16, within_cell_limit(&column.name), &bold)?;
        }
        if let Some(last_column) = self.columns.all.len().checked_sub(1) {
            let last_row = self.rows_left.min(self.rows_per_sheet.into()) as u32;
            sheet.autofilter(0, 0, last_row, last_column as u16)?;
            sheet.set_freeze_panes(1, 0)?;
        }
        self.sheet_count += 1;
        self.row = 0;
        Ok(())
    }

    fn add_row(&mut self, cells: &[Option<Cell>]) -> Result<()> {
        if self.row == self.rows_per_sheet {
            self.add_sheet()?;
        }
        self.row += 1;
        self.rows_left -= 1;

        let sheet = self.workbook.worksheet_from_index(self.sheet_count - 1)?;
        for (index, (cell, column)) in cells.iter().zip(&self.columns.all).enumerate() {
            let Some(cell) = *cell else { continue };
            let place = (self.row, index as u16);
            if write_unless_text(sheet, place, cell, cell.kind(&column.name), &self.time_format)? {
                continue;
            }

            let text = cell.text();
            let fitting = within_cell_limit(&text);
            if fitting.len() < text.len() {
                self.clipped_count += 1;
                self.clipped_columns.insert(&column.name);
            }
            sheet.write_string(self.row, index as u16, fitting)?;
        }
        Ok(())
    }
}

/// Writes a value that Excel has a type for, and returns whether it did.
fn write_unless_text(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    cell: Cell,
    value_type: Type,
    time_format: &Format,
) -> Result<bool> {
    match value_type {
        Type::Boolean => sheet.write_boolean(row, column, cell.0 == "true")?,
        Type::Integer if cell.0.trim_start_matches('-').len() > MAX_EXACT_DIGITS => return Ok(false),
        Type::Integer | Type::Real => match cell.0.parse::<f64>() {
            Ok(number) if number.is_finite() => sheet.write_number(row, column, number)?,
            _ => return Ok(false),
        },
        Type::Timestamp => {
            let Ok(time) = Timestamp::parse(&cell.text()) else { return Ok(false) };
            let time = ExcelDateTime::from_timestamp(time.milliseconds() / 1000)?;
            sheet.write_datetime_with_format(row, column, time, time_format)?
        }
        Type::Null | Type::Text | Type::Json => return Ok(false),
    };
    Ok(true)
}

/// Returns as much of a text as a cell holds.
fn within_cell_limit(text: &str) -> &str {
    let mut units = 0;
    for (offset, character) in text.char_indices() {
        units += character.len_utf16();
        if units > MAX_TEXT_UNITS {
            return &text[..offset];
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_do_not_fit_on_one_sheet_go_on_the_next() {
        let rows = Rows::new(|visit| (0..5).try_for_each(|number| visit(&format!("{{\"n\":{number}}}"))));
        let mut file = Vec::new();

        write_sheets(&rows, 2, &mut file).unwrap();

        // The names of a ZIP file's entries are not compressed.
        let has_sheet = |name: &str| memchr::memmem::find(&file, name.as_bytes()).is_some();
        assert!(has_sheet("sheet3.xml"));
        assert!(!has_sheet("sheet4.xml"));
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(within_cell_limit(&"😀".repeat(20_000)).chars().count(), 16_383);
        assert_eq!(within_cell_limit(&"é".repeat(32_767)).chars().count(), 32_767);
    }
}
