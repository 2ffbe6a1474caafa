//! A `seeds_file`, which stays open and is read again each time that its URLs are wanted.

use std::io;
use std::path::{Path, PathBuf};

use super::problems::Problem;
use super::seed_list::List;
use super::tree::Node;
use super::values;
use crate::user_file::workbook::{self, Workbook};
use crate::user_file::{FileKind, TextFile};

/// The advice for a file whose format cannot be read.
const FORMAT_HELP: &str = "save the spreadsheet as CSV or as .xlsx with no password, or unpack the archive";

/// An open file that lists seeds.
#[derive(Debug)]
pub(super) struct SeedFile {
    /// The path that the file was opened at.
    pub path: PathBuf,
    /// The open file.
    pub content: TextFile,
}

impl SeedFile {
    /// Opens the file at `path`, which `node` names.
    pub fn open(path: &Path, node: &Node) -> Result<Self, Problem> {
        Ok(Self { path: path.to_owned(), content: open_text_or_workbook(path, node)? })
    }

    /// Calls `read` with a stream of the file's entries.
    pub fn read<T>(&self, read: impl FnOnce(List) -> T) -> io::Result<T> {
        if self.content.kind == FileKind::Zip {
            let mut workbook = Workbook::open(&self.content)?;
            return Ok(read(List::from_workbook(&mut workbook)?));
        }
        let extension = self.path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_table = extension == "csv" || extension == "tsv";
        Ok(read(List::read(self.content.text()?, is_table)?))
    }
}

/// Opens the file at `path`, which `node` names. It must be text, or a zip file that is safe to open as a workbook.
pub(super) fn open_text_or_workbook(path: &Path, node: &Node) -> Result<TextFile, Problem> {
    let file = TextFile::open(path).map_err(|error| values::unreadable_file(path, node, &error))?;
    match file.kind {
        FileKind::Text => {}
        FileKind::Zip => workbook::check_unpacked_size(&file).map_err(|error| bad_content(path, node, &error))?,
        FileKind::OtherBinary => {
            let message = format!("{} is neither text nor an .xlsx workbook", path.display());
            return Err(Problem::at(&node.location, message).help(FORMAT_HELP));
        }
    }
    Ok(file)
}

/// Returns the problem that the file at `path`, which is open, cannot be read to its end.
pub(super) fn bad_content(path: &Path, node: &Node, error: &io::Error) -> Problem {
    let problem = Problem::at(&node.location, format_args!("cannot read {}: {error}", path.display()));
    problem.maybe_help((error.kind() == io::ErrorKind::InvalidData).then_some(FORMAT_HELP))
}
