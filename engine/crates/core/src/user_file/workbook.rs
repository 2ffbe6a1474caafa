//! Streams the rows of an `.xlsx` workbook, as text.
//!
//! A sheet is never held whole. The workbook's table of distinct texts is, for as long as the workbook is open.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxCellReader};
use csv::StringRecord;
use zip::ZipArchive;

use super::{Bytes, Row, TextFile, cell_text};
use crate::text::size;

/// No workbook may unpack to more than this.
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// A workbook may unpack to this many times its own size. Real ones unpack to about ten times.
const MAX_EXPANSION: u64 = 100;
/// A workbook may unpack to this much, however small it is.
const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;
/// The number of columns that a sheet has in Excel.
const MAX_COLUMNS: usize = 16_384;
/// How many cells are searched for a formula with no result. A program that saves none leaves them out everywhere.
const MAX_CELLS_SEARCHED: usize = 100_000;

/// An open workbook.
pub(crate) struct Workbook<'a> {
    xlsx: Xlsx<BufReader<Bytes<'a>>>,
}

/// Checks that a zip file unpacks to a reasonable size. It is really unpacked, since the sizes that it states may be
/// false.
pub(crate) fn check_unpacked_size(file: &TextFile) -> io::Result<()> {
    let mut bytes = file.content.bytes();
    let packed_size = bytes.seek(SeekFrom::End(0))?;
    let limit = packed_size.saturating_mul(MAX_EXPANSION).clamp(ALWAYS_ALLOWED_BYTES, MAX_UNPACKED_BYTES);

    let mut archive = ZipArchive::new(BufReader::new(bytes)).map_err(not_a_workbook)?;
    let mut unpacked_size = 0;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(not_a_workbook)?;
        unpacked_size += io::copy(&mut part.take(limit + 1 - unpacked_size), &mut io::sink())?;
        if unpacked_size > limit {
            let limit = size(limit as usize);
            let reason = format!("it unpacks to more than {limit}, the limit for a file of its size");
            return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        }
    }
    Ok(())
}

fn not_a_workbook(reason: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is not an .xlsx workbook, or is damaged ({reason})"))
}

impl<'a> Workbook<'a> {
    /// Opens a file that has passed [`check_unpacked_size`].
    pub fn open(file: &'a TextFile) -> io::Result<Self> {
        let xlsx = Xlsx::new(BufReader::new(file.content.bytes())).map_err(not_a_workbook)?;
        if xlsx.sheets_metadata().is_empty() {
            return Err(not_a_workbook("it has no sheets"));
        }
        Ok(Self { xlsx })
    }

    /// Returns the names of all sheets, in order.
    pub fn sheets(&self) -> Vec<String> {
        self.xlsx.sheet_names()
    }

    /// Returns the names of the sheets that are not hidden and are not charts, in order.
    pub fn visible_sheets(&self) -> Vec<String> {
        let sheets = self.xlsx.sheets_metadata().iter();
        let visible =
            sheets.filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
        visible.map(|sheet| sheet.name.clone()).collect()
    }

    /// Returns the number of the first row, near the top of a sheet, that has a formula whose result was not saved.
    pub fn row_with_unsaved_formula(&mut self, sheet: &str) -> io::Result<Option<u64>> {
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
        for _ in 0..MAX_CELLS_SEARCHED {
            let Some(cell) = cells.next_cell_with_formula_metadata().map_err(io::Error::other)? else { break };
            if cell.formula.is_some() && cell.value == DataRef::Empty {
                let (row_index, _) = cell.pos;
                return Ok(Some(u64::from(row_index) + 1));
            }
        }
        Ok(None)
    }

    /// Streams the rows of a sheet that are not empty. A row ends at its last cell that is not empty.
    pub fn rows<'b>(&'b mut self, sheet: &str) -> io::Result<impl Iterator<Item = io::Result<Row>> + use<'a, 'b>> {
        let cells = self.xlsx.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
        let mut rows = SheetRows { cells, current: None, has_ended: false };
        Ok(std::iter::from_fn(move || rows.next_row().transpose()))
    }
}

/// Gathers a sheet's cells into rows.
struct SheetRows<'a, R: Read + Seek> {
    cells: XlsxCellReader<'a, R>,
    /// The row of the last cell that was read.
    current: Option<Row>,
    has_ended: bool,
}

impl<R: Read + Seek> SheetRows<'_, R> {
    fn next_row(&mut self) -> io::Result<Option<Row>> {
        while !self.has_ended {
            let Some((cell, style_id)) = self.cells.next_cell_with_style_id().map_err(io::Error::other)? else {
                self.has_ended = true;
                break;
            };
            let format = self.cells.styles().get(style_id).and_then(|style| style.number_format.as_ref());
            let text = cell_text::of_value(cell.get_value(), format.map_or("", |format| &format.format_code));
            if text.is_empty() {
                continue;
            }

            let (row_index, column) = cell.get_position();
            let line = u64::from(row_index) + 1;
            let complete = self.current.take_if(|row| row.line != line);
            let row = self.current.get_or_insert_with(|| Row { line, cells: StringRecord::new() });
            if !(row.cells.len()..MAX_COLUMNS).contains(&(column as usize)) {
                return Err(not_a_workbook(format_args!("row {line} has a cell that is out of place")));
            }
            while row.cells.len() < column as usize {
                row.cells.push_field("");
            }
            row.cells.push_field(&text);

            if complete.is_some() {
                return Ok(complete);
            }
        }
        Ok(self.current.take())
    }
}
