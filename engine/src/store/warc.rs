//! A run's archive: numbered WARC files, of which each commit says how much is whole.
//!
//! Records are synced before the commit that counts them, and whatever no commit counts is cut off on opening. Each process
//! begins a file of its own, so one that a user has moved away or cut is never written to again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::store::commit::ArchiveEnd;
use scrape_core::archive::{self, Archive};
use scrape_core::disk;
use scrape_core::page::Download;

/// The size that the standard suggests.
const FILE_BYTES: u64 = 1_000_000_000;

fn name(number: u32) -> String {
    format!("{number:05}.warc.gz")
}

impl ArchiveEnd {
    /// The files, and how much of the last is whole.
    pub fn files(self, folder: &Path) -> Vec<(PathBuf, Option<u64>)> {
        (1..=self.file)
            .map(|number| (folder.join(name(number)), (number == self.file).then_some(self.length)))
            .collect()
    }

    /// The response that starts here, if it is whole and can be read.
    pub fn response_in(self, folder: &Path, max_body: usize) -> Option<Download> {
        let exchange =
            Archive::open_at(&folder.join(name(self.file)), self.length, None, max_body).ok()?.next().ok()??;
        exchange.gap.is_none().then_some(exchange.download)
    }

    /// Removes what lies past the end. Those pages are still queued.
    pub fn cut_back(self, folder: &Path) -> io::Result<()> {
        let later = (self.file + 1..).map(|number| folder.join(name(number))).take_while(|path| path.exists());
        later.collect::<Vec<_>>().into_iter().rev().try_for_each(fs::remove_file)?;
        match disk::if_present(File::options().write(true).open(folder.join(name(self.file))))? {
            Some(last) if last.metadata()?.len() > self.length => last.set_len(self.length),
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
pub struct ArchiveWriter(Option<File>);

impl ArchiveWriter {
    /// Returns the new end, once the records are durable.
    pub fn append(&mut self, folder: &Path, mut end: ArchiveEnd, records: &[u8]) -> io::Result<ArchiveEnd> {
        let is_current = end.length < FILE_BYTES && folder.join(name(end.file)).exists();
        let file = match self.0.take().filter(|_| is_current) {
            Some(file) => self.0.insert(file),
            None => {
                let name = name(end.file + 1);
                let opening = archive::opening(&name);
                fs::create_dir_all(folder)?;
                let file = self.0.insert(File::create(folder.join(name))?);
                file.write_all(&opening)?;
                folder.ancestors().take(2).try_for_each(disk::sync_folder)?;
                end = ArchiveEnd { file: end.file + 1, length: opening.len() as u64 };
                file
            }
        };
        file.write_all(records)?;
        file.sync_data()?;
        Ok(ArchiveEnd { length: end.length + records.len() as u64, ..end })
    }
}
