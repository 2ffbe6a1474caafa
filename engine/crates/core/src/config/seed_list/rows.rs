//! Splits delimited text into rows. Rows may differ in length, and a quoted cell may span lines.

use std::io::{self, Read};

use csv::StringRecord;

use crate::user_file::Row;

/// An iterator over the rows of a table.
pub(crate) struct Rows<R> {
    reader: csv::Reader<R>,
}

impl<R: Read> Rows<R> {
    /// Starts to read `text`, whose cells are separated by `delimiter`.
    pub fn new(text: R, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).terminator(csv::Terminator::Any(b'\n'));
        Self { reader: builder.from_reader(text) }
    }

    /// Leaves out the rows that are comments.
    pub fn without_comments(self) -> impl Iterator<Item = io::Result<Row>> {
        self.filter(|row| !row.as_ref().is_ok_and(|row| is_comment_row(&row.cells)))
    }
}

impl<R: Read> Iterator for Rows<R> {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut cells = StringRecord::new();
        match self.reader.read_record(&mut cells) {
            Ok(true) => {}
            Ok(false) => return None,
            Err(error) => return Some(Err(io::Error::other(error))),
        }

        // The reader skips blank lines before a row, so the row's first line is counted back from its end.
        let line_count = 1 + cells.as_slice().matches('\n').count() as u64;
        let line = self.reader.position().line().saturating_sub(line_count);
        Some(Ok(Row { line, cells }))
    }
}

/// Returns whether a line is a comment, or the `sep=` line with which Excel names a delimiter.
pub fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || line.starts_with("sep=")
}

/// Returns whether a row is a comment. A first cell such as `#` or `#12` only belongs to a column of row numbers.
fn is_comment_row(cells: &StringRecord) -> bool {
    let Some(first_cell) = cells.get(0) else { return false };
    if !is_comment(first_cell) {
        return false;
    }
    let is_row_number = first_cell.trim() == "#" || first_cell.trim_start_matches('#').parse::<u64>().is_ok();
    !is_row_number
}
