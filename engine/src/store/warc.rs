//! A run's archive of numbered WARC files. Each commit records how much of the archive is complete.
//!
//! Records are synced before the commit that counts them, and whatever no commit counts is truncated on opening. Each
//! process begins a file of its own, so a file that a user has moved away or shortened is never written to again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bincode::{Decode, Encode};
use scrape_core::archive::{self, Archive};
use scrape_core::disk;
use scrape_core::page::Download;
use serde::{Deserialize, Serialize};

use super::sync_folder_and_parent;

/// The size at which a new file is begun. The WARC standard suggests it.
const TARGET_FILE_BYTES: u64 = 1_000_000_000;

fn file_name(number: u32) -> String {
    format!("{number:05}.warc.gz")
}

fn file_path(folder: &Path, number: u32) -> PathBuf {
    folder.join(file_name(number))
}

/// A position in an archive: where a record starts, or where the committed part ends.
#[derive(Clone, Copy, Default, Encode, Decode, Serialize, Deserialize)]
pub struct ArchivePosition {
    /// The number of the WARC file, from 1. Zero means that the archive is empty.
    pub file: u32,
    /// The offset in that file, in bytes.
    #[serde(rename = "length")]
    pub offset: u64,
}

impl ArchivePosition {
    /// Lists the files up to this position. The last one comes with the length of its complete part.
    pub fn files(self, folder: &Path) -> Vec<(PathBuf, Option<u64>)> {
        let mut files = Vec::new();
        for number in 1..=self.file {
            let length = if number == self.file { Some(self.offset) } else { None };
            files.push((file_path(folder, number), length));
        }
        files
    }

    /// Reads the response that starts at this position. It returns `None` if that is incomplete or unreadable.
    pub fn read_response(self, folder: &Path, max_body: usize) -> Option<Download> {
        let mut archive = Archive::open_at(&file_path(folder, self.file), self.offset, None, max_body).ok()?;
        let Ok(Some(exchange)) = archive.next_exchange() else { return None };
        if exchange.body_failure.is_some() {
            return None;
        }
        Some(exchange.download)
    }

    /// Removes everything after this position. No commit counts those pages, so they are still queued.
    pub fn truncate(self, folder: &Path) -> io::Result<()> {
        let later_files: Vec<PathBuf> =
            (self.file + 1..).map(|number| file_path(folder, number)).take_while(|path| path.exists()).collect();
        // The highest goes first, so that an interruption leaves no gap in the numbers.
        for path in later_files.into_iter().rev() {
            fs::remove_file(path)?;
        }

        let last_file = disk::if_present(File::options().write(true).open(file_path(folder, self.file)))?;
        if let Some(file) = last_file
            && file.metadata()?.len() > self.offset
        {
            file.set_len(self.offset)?;
        }
        Ok(())
    }
}

/// Appends records to an archive.
#[derive(Default)]
pub struct ArchiveWriter {
    /// The file that this process began last.
    file: Option<File>,
}

impl ArchiveWriter {
    /// Appends `records` to the archive that ends at `end`. It returns the new end once the records are durable.
    pub fn append(&mut self, folder: &Path, mut end: ArchivePosition, records: &[u8]) -> io::Result<ArchivePosition> {
        let can_continue = end.offset < TARGET_FILE_BYTES && file_path(folder, end.file).exists();
        if !can_continue {
            self.file = None;
        }

        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let name = file_name(end.file + 1);
                let header = archive::encode_warcinfo(&name);
                fs::create_dir_all(folder)?;
                let file = self.file.insert(File::create(folder.join(name))?);
                file.write_all(&header)?;
                sync_folder_and_parent(folder)?;
                end = ArchivePosition { file: end.file + 1, offset: header.len() as u64 };
                file
            }
        };

        file.write_all(records)?;
        file.sync_data()?;
        end.offset += records.len() as u64;
        Ok(end)
    }
}
