//! A run's append-only log. Each commit is one frame, and any whole number of frames is a valid run.
//!
//! ```text
//! frame = 5 section lengths (u32 each) | CRC-32 of the lengths and sections (u32) | queue | tally | pages | records | links
//! ```
//!
//! Numbers in the header are little-endian.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::store::commit::{FrameDraft, SECTIONS, Sections};

const LENGTHS: usize = SECTIONS * 4;
pub const HEADER: usize = LENGTHS + 4;

pub struct Frame<'a> {
    pub start: u64,
    pub end: u64,
    pub checksum: u32,
    pub sections: Sections<'a>,
}

impl FrameDraft {
    /// Writes and syncs the frame, and returns its length.
    pub fn append_to(&self, mut log: &File) -> io::Result<u64> {
        let mut frame = Vec::with_capacity(HEADER + self.0.iter().map(Vec::len).sum::<usize>());
        for section in &self.0 {
            frame.extend(u32::try_from(section.len()).map_err(io::Error::other)?.to_le_bytes());
        }
        frame.extend(checksum(&frame, self.0.iter().map(Vec::as_slice)).to_le_bytes());
        self.0.iter().for_each(|section| frame.extend_from_slice(section));
        log.write_all(&frame)?;
        log.sync_data()?;
        Ok(frame.len() as u64)
    }
}

fn checksum<'a>(lengths: &[u8], sections: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(lengths);
    sections.into_iter().for_each(|section| hasher.update(section));
    hasher.finalize()
}

/// Reads frames up to the first that is not whole.
pub struct Frames {
    path: PathBuf,
    file: BufReader<File>,
    position: u64,
    end: u64,
    buffer: Vec<u8>,
}

impl Frames {
    pub fn open(path: &Path, from: u64, to: Option<u64>) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let mut file = File::open(path)?;
            let end = file.metadata()?.len().min(to.unwrap_or(u64::MAX));
            file.seek(SeekFrom::Start(from))?;
            Ok(Self { path: path.to_owned(), file: BufReader::new(file), position: from, end, buffer: Vec::new() })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The end of the last whole frame read.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn next(&mut self) -> Result<Option<Frame<'_>>> {
        let Some((lengths, checksum)) = self.read().with_context(|| format!("cannot read {}", self.path.display()))?
        else {
            self.end = self.position;
            return Ok(None);
        };
        let start = self.position;
        self.position += (HEADER + self.buffer.len()) as u64;
        let mut rest = self.buffer.as_slice();
        let sections = lengths.map(|length| rest.split_off(..length).unwrap_or_default());
        Ok(Some(Frame { start, end: self.position, checksum, sections: Sections(sections) }))
    }

    fn read(&mut self) -> io::Result<Option<([usize; SECTIONS], u32)>> {
        let Some(available) = self.end.checked_sub(self.position + HEADER as u64) else { return Ok(None) };
        let mut header = [0; HEADER];
        self.file.read_exact(&mut header)?;
        let number = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
        let length: u64 = (0..SECTIONS).map(|index| u64::from(number(index))).sum();
        if length > available {
            return Ok(None);
        }
        self.buffer.resize(length as usize, 0);
        self.file.read_exact(&mut self.buffer)?;
        let is_whole = checksum(&header[..LENGTHS], [self.buffer.as_slice()]) == number(SECTIONS);
        Ok(is_whole.then(|| (std::array::from_fn(|index| number(index) as usize), number(SECTIONS))))
    }

    /// Fails if the frames ended before `length`, up to which they are known to have been written.
    pub fn expect_reached(&self, length: u64) -> Result<()> {
        let (path, position) = (self.path.display(), self.position);
        anyhow::ensure!(
            position >= length,
            "{path} is damaged at byte {position} of {length}; what follows cannot be read"
        );
        Ok(())
    }
}
