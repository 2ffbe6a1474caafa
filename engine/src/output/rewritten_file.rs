//! A file that cannot be appended to. It is built from the store beside its place, and renamed.
//!
//! The digests of the file and of its successor are stored before the rename, so after any crash the file is known to be
//! the engine's own. Any other is moved aside.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::export::{Rows, build};
use super::{Output, Reader};
use crate::store::{Cursor, OutputCheckpoint};
use scrape_core::config::Format;
use scrape_core::disk;
use scrape_core::model::Record;

/// A length and a checksum.
type Digest = (u64, u32);

pub struct Rebuilt {
    path: PathBuf,
    format: Format,
    run: u32,
    /// What the file may hold, the newest last.
    own: Vec<Digest>,
    is_stale: bool,
}

fn digest(path: &Path) -> io::Result<Option<Digest>> {
    let Some(file) = disk::if_present(File::open(path))? else { return Ok(None) };
    let (mut file, mut length, mut checksum) = (BufReader::with_capacity(1 << 16, file), 0, crc32fast::Hasher::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        let read = chunk.len();
        checksum.update(chunk);
        length += read as u64;
        file.consume(read);
    }
    Ok(Some((length, checksum.finalize())))
}

impl Rebuilt {
    pub fn new(path: PathBuf, format: Format) -> Self {
        Self { path, format, run: 0, own: Vec::new(), is_stale: true }
    }

    fn draft(&self) -> PathBuf {
        disk::with_suffix(&self.path, ".engine-draft")
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

impl Output for Rebuilt {
    fn open(&mut self, run: u32, saved: Option<OutputCheckpoint>, _: Reader) -> Result<Cursor> {
        let mark =
            saved.as_ref().and_then(|saved| bincode::decode_from_slice(&saved.state, bincode::config::standard()).ok());
        (self.run, self.own) = (run, mark.map_or(Vec::new(), |(own, _)| own));
        Ok(saved.filter(|saved| saved.run == run).and_then(|saved| saved.cursor).unwrap_or_default())
    }

    fn is_intact(&self) -> bool {
        true
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.is_stale |= !records.is_empty();
        Ok(())
    }

    fn sync(&mut self, read: Reader) -> Result<Vec<u8>> {
        let present = digest(&self.path).with_context(|| self.cannot_write())?;
        self.is_stale |= present.as_ref() != self.own.last();
        if self.is_stale {
            let rows = Rows::new(|visit| {
                let mut cursor = Cursor::default();
                while let Some((records, next)) = read(self.run, &cursor)? {
                    records.iter().try_for_each(|record| visit(&record.json))?;
                    cursor = next;
                }
                Ok(())
            });
            build(&self.draft(), self.format, &rows).with_context(|| self.cannot_write())?;
            self.own.retain(|own| Some(*own) == present);
            self.own.truncate(1);
            if self.own.is_empty() {
                disk::keep_foreign_file(&self.path)?;
            }
            self.own.extend(digest(&self.draft()).with_context(|| self.cannot_write())?);
        }
        Ok(bincode::encode_to_vec(&self.own, bincode::config::standard())?)
    }

    fn publish(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_stale) {
            fs::rename(self.draft(), &self.path).with_context(|| self.cannot_write())?;
        }
        Ok(())
    }
}
