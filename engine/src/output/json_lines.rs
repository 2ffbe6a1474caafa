//! A JSON Lines file that holds the current run.
//!
//! Its cursor is stored with the file's length and checksum. A file is the engine's own only if it starts with those
//! bytes and goes on with the records after the cursor. Any other is moved aside, so no byte that a user wrote is lost.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bincode::{Decode, Encode};

use super::{Output, Reader};
use crate::store::{Cursor, OutputCheckpoint};
use scrape_core::disk;
use scrape_core::model::Record;

pub struct JsonLines {
    path: PathBuf,
    file: Option<File>,
    mark: Mark,
}

#[derive(Clone, Default, Encode, Decode)]
struct Mark {
    length: u64,
    checksum: u32,
    /// The kind that the file was filtered by.
    kind: Option<String>,
}

impl Mark {
    fn extend(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        (self.length, self.checksum) = (self.length + bytes.len() as u64, hasher.finalize());
    }
}

impl JsonLines {
    pub fn new(path: PathBuf, kind: Option<String>) -> Self {
        Self { path, file: None, mark: Mark { kind, ..Mark::default() } }
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// The mark that `saved` holds, if the file agrees with it.
    fn recognise(&self, saved: &OutputCheckpoint, read: Reader) -> Result<Option<Mark>> {
        let Ok((mark, _)) = bincode::decode_from_slice::<Mark, _>(&saved.state, bincode::config::standard()) else {
            return Ok(None);
        };
        let Some(file) = disk::if_present(File::open(&self.path))? else { return Ok(None) };
        let (mut file, mut found) = (BufReader::with_capacity(1 << 16, file).take(mark.length), Mark::default());
        while let chunk @ [_, ..] = file.fill_buf()? {
            let length = chunk.len();
            found.extend(chunk);
            file.consume(length);
        }
        if (found.length, found.checksum) != (mark.length, mark.checksum) {
            return Ok(None);
        }
        let (mut file, mut cursor) = (file.into_inner(), saved.cursor.clone());
        while !file.fill_buf()?.is_empty() {
            let Some((records, next)) = cursor.map(|cursor| read(saved.run, &cursor)).transpose()?.flatten() else {
                return Ok(None);
            };
            let (expected, mut written) = (super::lines(&records), Vec::new());
            file.by_ref().take(expected.len() as u64).read_to_end(&mut written)?;
            if !expected.starts_with(&written) {
                return Ok(None);
            }
            cursor = Some(next);
        }
        Ok(Some(mark))
    }
}

impl Output for JsonLines {
    fn open(&mut self, run: u32, saved: Option<OutputCheckpoint>, read: Reader) -> Result<Cursor> {
        let own = saved
            .as_ref()
            .map(|saved| self.recognise(saved, read))
            .transpose()
            .with_context(|| format!("cannot read {}", self.path.display()))?
            .flatten();
        let progress = saved.filter(|saved| saved.run == run).and_then(|saved| saved.cursor);
        if own.is_none() {
            disk::keep_foreign_file(&self.path)?;
            if self.file.is_some() || progress.as_ref().is_some_and(|cursor| *cursor != Cursor::default()) {
                tracing::warn!(
                    "{} was removed or changed; it is being written again from the stored run",
                    self.path.display()
                );
            }
        }
        let start = (Mark { kind: self.mark.kind.clone(), ..Mark::default() }, Cursor::default());
        let (mark, cursor) = own.filter(|mark| mark.kind == self.mark.kind).zip(progress).unwrap_or(start);
        // Not every system lets a file be cut through a handle that appends.
        let cut = |file| File::options().write(true).open(&self.path)?.set_len(mark.length).map(|()| file);
        let file = open_to_append(&self.path).and_then(cut);
        (self.file, self.mark) = (Some(file.with_context(|| self.cannot_write())?), mark);
        Ok(cursor)
    }

    fn is_intact(&self) -> bool {
        let (Ok(named), Some(Ok(open))) = (fs::metadata(&self.path), self.file.as_ref().map(File::metadata)) else {
            return false;
        };
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::ino(&named) != std::os::unix::fs::MetadataExt::ino(&open) {
            return false;
        }
        named.len() == self.mark.length && open.len() == self.mark.length
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        let lines = super::lines(records);
        self.file.as_ref().context("the output is not open")?.write_all(&lines).with_context(|| self.cannot_write())?;
        self.mark.extend(&lines);
        Ok(())
    }

    fn sync(&mut self, _: Reader) -> Result<Vec<u8>> {
        self.file.as_ref().context("the output is not open")?.sync_data().with_context(|| self.cannot_write())?;
        Ok(bincode::encode_to_vec(&self.mark, bincode::config::standard())?)
    }
}

fn open_to_append(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).open(path)
}
