//! An input's file, which is delimited text, a workbook or JSON Lines. Its contents decide which.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::header::{self, Header, MAX_HEADER_ROW};
use super::json_lines;
use crate::config::problems::Problem;
use crate::config::seed_file::{bad_content, open_text_or_workbook};
use crate::config::seed_list::rows::Rows;
use crate::config::tree::Node;
use crate::text::{clip, counted};
use crate::user_file::workbook::Workbook;
use crate::user_file::{FileKind, Row, TextFile};

/// How much of a text file is searched for its header.
const SAMPLE_BYTES: u64 = 1 << 20;
/// The usual delimiters. The last of equals wins.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// The delimiter of a file that has one column. It never occurs in UTF-8, so each line is one cell.
const NO_DELIMITER: u8 = 0xff;
/// A row that is added to the end of delimited text. If it is not read as a row, a quote was left open.
const END_MARK: &str = "\0end";
/// The width that a list of columns is clipped to.
const MAX_LIST_WIDTH: usize = 600;

/// An open file whose header has been found.
#[derive(Debug)]
pub struct InputFile {
    /// The file's path, as messages show it.
    name: String,
    content: TextFile,
    format: Format,
    header: Header,
}

#[derive(Debug)]
enum Format {
    Delimited { delimiter: u8 },
    Workbook { sheet: String },
    JsonLines,
}

/// One row of a file.
#[derive(Default)]
pub struct FileRow<'a> {
    /// The number of the line that the row starts on, or of the row in its sheet.
    pub line: u64,
    /// The names of the columns. One with no heading has an empty name, or is past the end of this list.
    pub names: Cow<'a, [String]>,
    /// The value of each column. There is at least one for each name.
    pub values: Vec<String>,
    /// Why the row cannot be used, if it cannot. Its one value is then its whole text.
    pub fault: Option<String>,
}

impl FileRow<'_> {
    /// Returns a row whose text cannot be divided into columns.
    pub fn faulty(line: u64, text: String, fault: String) -> Self {
        Self { line, values: vec![text], fault: Some(fault), ..Self::default() }
    }
}

impl InputFile {
    /// Opens the file at `path`, which `node` names, and checks that it has the `wanted` columns.
    ///
    /// It need not have the `optional` ones, but they show where its header is if none is wanted.
    pub fn open(
        path: &Path,
        node: &Node,
        sheet: Option<&str>,
        wanted: &[String],
        optional: &[String],
    ) -> Result<Self, Problem> {
        let content = open_text_or_workbook(path, node)?;
        let name = path.display().to_string();
        let sought = if wanted.is_empty() { optional } else { wanted };
        let found = match (content.kind, sheet) {
            (FileKind::Zip, _) => find_sheet(&content, sheet, sought),
            (_, None) => find_text_format(&content, path, sought, optional),
            (_, Some(_)) => Err(io::Error::other("it is not a workbook, so it has no `sheet`")),
        };
        let (format, header) = found.map_err(|error| bad_content(path, node, &error))?;

        let file = Self { name, content, format, header };
        let names = &file.header.headings;
        let missing: Vec<&String> = wanted.iter().filter(|name| header::position(names, name).is_none()).collect();
        // A file with nothing in it has no rows, which is not a mistake in the templates.
        if missing.is_empty() || names.iter().all(String::is_empty) {
            return Ok(file);
        }
        Err(file.lacks_columns(node, &missing))
    }

    fn lacks_columns(&self, node: &Node, missing: &[&String]) -> Problem {
        let place = match &self.format {
            Format::Delimited { .. } => format!("line {} names", self.header.line),
            Format::Workbook { sheet } => format!("row {} of the sheet `{sheet}` names", self.header.line),
            Format::JsonLines => "its lines have".to_owned(),
        };
        let headings = &self.header.headings;
        let present = listed(headings);
        let absent: Vec<String> = missing.iter().map(|name| format!("`{name}`")).collect();
        let message = format!("{} has no column {}; {place} the columns {present}", self.name, absent.join(" or "));

        let help = match missing.iter().find_map(|name| header::similar_name(headings, name)) {
            Some(similar) => format!("did you mean `{{{similar}}}`?"),
            None => "the file needs a row of headings; for plain braces, write {{ and }}".to_owned(),
        };
        Problem::at(&node.location, message).help(help)
    }

    /// Returns the file's path, as messages show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the name of each column. One with no heading has an empty name.
    pub fn headings(&self) -> &[String] {
        &self.header.headings
    }

    /// Returns a warning if the header is below the first line, and has no column that the config names.
    pub fn header_warning(&self) -> Option<String> {
        let Header { line, headings, fit, .. } = &self.header;
        if *line <= 1 || fit.found > 0 {
            return None;
        }
        let place = format!("{}:{line}", self.name);
        Some(format!(
            "{place}: taken as the header, with the columns {}; the rows above it are skipped",
            listed(headings)
        ))
    }

    /// Returns a warning if the sheet has a formula with no saved result, which is read as an empty cell.
    pub fn formula_warning(&self) -> Option<String> {
        let Format::Workbook { sheet } = &self.format else { return None };
        // A sheet that cannot be read is reported when its rows are read.
        let line = Workbook::open(&self.content).ok()?.row_with_unsaved_formula(sheet).ok()??;
        Some(format!(
            "{}:{line}: a formula has no saved result, so it is read as empty; open the workbook in a spreadsheet \
             program and save it again",
            self.name
        ))
    }

    /// Returns a hash of the file's bytes, and the name of the sheet that is read.
    pub fn identity(&self) -> (u64, Option<&str>) {
        match &self.format {
            Format::Workbook { sheet } => (self.content.digest, Some(sheet)),
            Format::Delimited { .. } | Format::JsonLines => (self.content.digest, None),
        }
    }

    /// Returns whether the file has been written to since it was opened.
    pub fn has_changed(&self) -> io::Result<bool> {
        self.content.has_changed()
    }

    /// Calls `visit` with each row below the header that is not blank.
    pub fn each_row(&self, visit: &mut dyn FnMut(&FileRow) -> Result<()>) -> Result<()> {
        let context = || format!("cannot read {}", self.name);
        match &self.format {
            Format::JsonLines => {
                for row in json_lines::rows(self.content.text().with_context(context)?) {
                    visit(&row.with_context(context)?)?;
                }
            }
            Format::Workbook { sheet } => {
                let mut workbook = Workbook::open(&self.content).with_context(context)?;
                for row in workbook.rows(sheet).with_context(context)? {
                    self.visit_if_data(&row.with_context(context)?, visit)?;
                }
            }
            Format::Delimited { delimiter } => {
                let ending = format!("\n{END_MARK}\n");
                let text = self.content.text().with_context(context)?.chain(ending.as_bytes());
                for row in Rows::new(text, *delimiter) {
                    let row = row.with_context(context)?;
                    if row.cells.as_slice().ends_with(&ending) {
                        // No line feed follows this row, so its line has been counted one short.
                        bail!("{}:{}: a quote is opened in this row, and never closed", self.name, row.line + 1);
                    }
                    if row.cells.as_slice() != END_MARK {
                        self.visit_if_data(&row, visit)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Visits a row, unless it is above the data, is blank or repeats the header.
    fn visit_if_data(&self, row: &Row, visit: &mut dyn FnMut(&FileRow) -> Result<()>) -> Result<()> {
        let names = self.header.headings.as_slice();
        let mut values: Vec<String> = row.cells.iter().map(|cell| cell_value(cell).to_owned()).collect();
        while values.last().is_some_and(String::is_empty) {
            values.pop();
        }
        let is_blank = match (&self.format, values.as_slice()) {
            (Format::Delimited { delimiter: NO_DELIMITER }, [line]) => line.bytes().all(|b| DELIMITERS.contains(&b)),
            _ => values.is_empty(),
        };
        // Files that have been joined have a header each. In a single column, a value may well equal its heading.
        let repeats_header = names.len() > 1 && values == names;
        if row.line <= self.header.line || is_blank || repeats_header {
            return Ok(());
        }

        // A delimiter inside a value has moved the later values into the wrong columns.
        if let Format::Delimited { delimiter } = self.format
            && values.len() > names.len()
        {
            let delimiter = char::from(delimiter).to_string();
            let cells = counted(values.len() as u64, "cell");
            let columns = names.len();
            let fault = format!("it has {cells} for {columns} columns; put a value with {delimiter:?} in quotes");
            return visit(&FileRow::faulty(row.line, values.join(&delimiter), fault));
        }

        values.resize(values.len().max(names.len()), String::new());
        visit(&FileRow { line: row.line, names: Cow::Borrowed(names), values, fault: None })
    }
}

/// Lists the headings that are not empty, for a message.
pub fn listed(headings: &[String]) -> String {
    let quoted: Vec<String> = headings.iter().filter(|name| !name.is_empty()).map(|name| format!("`{name}`")).collect();
    clip(&quoted.join(", "), MAX_LIST_WIDTH)
}

/// Removes the padding around a value, and the `="…"` with which some exports protect leading zeros from a spreadsheet.
fn cell_value(cell: &str) -> &str {
    let value = cell.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    let protected = value.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    protected.filter(|text| !text.contains('"')).unwrap_or(value)
}

/// Chooses the sheet that is `named`, or else the first visible one that has the `wanted` columns.
fn find_sheet(content: &TextFile, named: Option<&str>, wanted: &[String]) -> io::Result<(Format, Header)> {
    let mut workbook = Workbook::open(content)?;
    let sheets = match named {
        None => workbook.visible_sheets(),
        Some(name) => {
            let mut all = workbook.sheets();
            let Some(index) = header::position(&all, name) else {
                return Err(io::Error::other(format!("it has no sheet `{name}`, only `{}`", all.join("`, `"))));
            };
            vec![all.swap_remove(index)]
        }
    };

    // If no sheet has them all, the error lists the columns of the one that comes closest.
    let mut best: Option<(String, Header)> = None;
    for sheet in sheets {
        let rows: Vec<Row> = workbook.rows(&sheet)?.take(MAX_HEADER_ROW).collect::<io::Result<_>>()?;
        let header = Header::find(&rows, wanted);
        if header.fit.found == wanted.len() && !rows.is_empty() {
            return Ok((Format::Workbook { sheet }, header));
        }
        if best.as_ref().is_none_or(|(_, best)| header.fit > best.fit) {
            best = Some((sheet, header));
        }
    }
    let (sheet, header) = best.ok_or_else(|| io::Error::other("all its sheets are hidden; name one with `sheet`"))?;
    Ok((Format::Workbook { sheet }, header))
}

/// Tells JSON Lines from delimited text, and chooses the delimiter that gives the best header.
///
/// The lines of JSON Lines may differ, so they are searched for the `optional` columns too.
fn find_text_format(
    content: &TextFile,
    path: &Path,
    wanted: &[String],
    optional: &[String],
) -> io::Result<(Format, Header)> {
    let mut sample = Vec::new();
    content.text()?.take(SAMPLE_BYTES).read_to_end(&mut sample)?;

    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "jsonl" || extension == "ndjson" || json_lines::starts_with_object(&sample) {
        let headings = json_lines::find_names(content.text()?, &[wanted, optional].concat())?;
        return Ok((Format::JsonLines, Header { headings, ..Header::default() }));
    }
    if extension == "json" {
        return Err(io::Error::other("it is not JSON Lines, which has one whole object on each line"));
    }

    // A row's line number is counted back from its end, so the last row needs a line feed too.
    sample.push(b'\n');
    let with_header = |delimiter| {
        // The sample may end in the middle of a character, which is an error.
        let rows: Vec<Row> = Rows::new(&*sample, delimiter).map_while(Result::ok).take(MAX_HEADER_ROW).collect();
        (delimiter, Header::find(&rows, wanted))
    };
    let candidates = DELIMITERS.into_iter().chain(declared_delimiter(&sample)).map(with_header);
    // Of two headers with one heading, that which was split has empty cells after it, which its rows have too.
    let best = if wanted.is_empty() {
        candidates.max_by_key(|(_, header)| header.rank_without_names())
    } else {
        candidates.max_by_key(|(_, header)| (header.fit, header.headings.len()))
    };
    let (delimiter, header) = best.unwrap_or_default();
    if header.fit.found == 0 && sample.contains(&0) {
        return Err(io::Error::other("it is neither text nor an .xlsx workbook"));
    }
    let delimiter = if header.headings.len() > 1 { delimiter } else { NO_DELIMITER };
    Ok((Format::Delimited { delimiter }, header))
}

/// Returns the delimiter that a first line such as `sep=;` names.
fn declared_delimiter(text: &[u8]) -> Option<u8> {
    let text = text.strip_prefix(b"\"").unwrap_or(text);
    text.strip_prefix(b"sep=")?.first().copied().filter(u8::is_ascii)
}
