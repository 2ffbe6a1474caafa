//! A `seeds_file`, which stays open and is read again each time that its URLs are wanted.

use std::io;
use std::path::{Path, PathBuf};

use super::seed_list::List;
use crate::user_file::TextFile;

/// An open file that lists seeds.
#[derive(Debug)]
pub(super) struct SeedFile {
    /// The path that the file was opened at.
    pub path: PathBuf,
    /// The open file.
    pub content: TextFile,
}

impl SeedFile {
    /// Opens the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), content: TextFile::open(path)? })
    }

    /// Streams the file's entries. One reading must end before the next begins.
    pub fn list(&self) -> io::Result<List<'_>> {
        let extension = self.path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_table = extension == "csv" || extension == "tsv";
        List::read(self.content.text()?, is_table)
    }
}
