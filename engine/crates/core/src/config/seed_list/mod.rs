//! Lists of seeds as people save them: one URL on each line, or a table with a column of URLs.
//!
//! A list is streamed, and never held whole. Its layout is detected from a sample at its start.

mod layout;
pub(super) mod rows;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use layout::{Layout, SAMPLE_ROWS, URL_COLUMN_NAMES};
use rows::{Rows, is_comment};

use crate::user_file::Row;
use crate::user_file::workbook::Workbook;

/// How much of a list its layout is detected from.
const SAMPLE_BYTES: u64 = 1 << 20;

/// The text that a line or a row gives as its URL. It may not be a valid one.
pub struct Entry {
    /// The number of the line that the entry starts on, counted from 1.
    pub line: u64,
    /// The text, without surrounding white space.
    pub text: String,
}

/// A list that is being read.
pub struct List<'a> {
    /// The entries in order. Blank lines, comments and headings are left out.
    pub entries: Box<dyn Iterator<Item = io::Result<Entry>> + 'a>,
    /// A warning, if several columns hold URLs and the choice between them was a guess.
    pub column_warning: Option<String>,
}

impl<'a> List<'a> {
    /// Starts to read `text`, which is UTF-8 with line feeds. `is_table` says that the file is named like a table.
    pub fn read(mut text: impl Read + 'a, is_table: bool) -> io::Result<Self> {
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let layout = Layout::detect(&sample, is_table);

        // A row's line number is counted back from its end, so the last row needs a line feed too.
        let text = Cursor::new(sample).chain(text).chain(Cursor::new([b'\n']));
        let Some((delimiter, layout)) = layout else {
            return Ok(Self { entries: Box::new(line_entries(text).filter(is_wanted)), column_warning: None });
        };
        let entries = table_entries(text, delimiter, layout).filter(is_wanted);
        Ok(Self { entries: Box::new(entries), column_warning: layout.warning() })
    }

    /// Starts to read the first visible sheet that has URLs.
    pub fn from_workbook(workbook: &'a mut Workbook) -> io::Result<Self> {
        let Some((sheet, layout)) = find_sheet(workbook)? else {
            return Ok(Self { entries: Box::new(std::iter::empty()), column_warning: None });
        };
        let rows = workbook.rows(&sheet)?.skip(layout.first_data_row);
        let entries = rows.map(move |row| {
            let Row { line, cells } = row?;
            Ok(Entry { line, text: cells.get(layout.column).unwrap_or_default().trim().to_owned() })
        });
        Ok(Self { entries: Box::new(entries.filter(is_wanted)), column_warning: layout.warning() })
    }
}

/// Returns the name and the layout of the first visible sheet that has URLs.
fn find_sheet(workbook: &mut Workbook) -> io::Result<Option<(String, Layout)>> {
    for sheet in workbook.visible_sheets() {
        let sample = workbook.rows(&sheet)?.take(SAMPLE_ROWS).map(|row| Ok(row?.cells));
        if let Some(layout) = Layout::for_sheet(&sample.collect::<io::Result<Vec<_>>>()?) {
            return Ok(Some((sheet, layout)));
        }
    }
    Ok(None)
}

/// Returns an entry for each line of a plain list.
fn line_entries(text: impl Read) -> impl Iterator<Item = io::Result<Entry>> {
    let lines = BufReader::new(text).split(b'\n');
    (1..).zip(lines).map(|(line, bytes)| {
        let text = String::from_utf8(bytes?).map_err(io::Error::other)?;
        Ok(Entry { line, text: strip_comment(text) })
    })
}

/// Returns an entry for each row of a table, below its headings.
fn table_entries(text: impl Read, delimiter: u8, layout: Layout) -> impl Iterator<Item = io::Result<Entry>> {
    let rows = Rows::new(text, delimiter).without_comments().skip(layout.first_data_row);
    rows.map(move |row| {
        let Row { line, cells } = row?;
        // A short row may be a bare URL among fuller rows.
        let cell = cells.get(layout.column).or(cells.get(0)).unwrap_or_default();
        Ok(Entry { line, text: cell.trim().to_owned() })
    })
}

/// Returns false for a blank entry or a heading. Errors are wanted, so that the caller sees them.
fn is_wanted(entry: &io::Result<Entry>) -> bool {
    let Ok(Entry { text, .. }) = entry else { return true };
    let unquoted = text.trim_matches('"');
    let is_heading = URL_COLUMN_NAMES.iter().any(|name| unquoted.eq_ignore_ascii_case(name));
    !text.is_empty() && !is_heading
}

/// Removes a line's comment and its surrounding white space. A `#` starts a comment only at the start of a word.
fn strip_comment(line: String) -> String {
    if is_comment(&line) {
        return String::new();
    }

    // Most lines are a bare URL, which needs no copy.
    let is_one_word = memchr::memchr2(b' ', b'\t', line.as_bytes()).is_none();
    if is_one_word && line.trim().len() == line.len() {
        return line;
    }

    let words: Vec<&str> = line.split([' ', '\t']).take_while(|word| !word.starts_with('#')).collect();
    words.join(" ").trim().to_owned()
}
