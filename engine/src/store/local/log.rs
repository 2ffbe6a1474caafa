//! A run's append-only log. Each commit is one frame, and any whole number of frames is a valid run.
//!
//! ```text
//! frame  = header | queue | stats | pages | records | links
//! header = 5 section lengths (u32 each) | CRC-32 of the lengths and sections (u32)
//! ```
//!
//! Numbers in the header are little-endian.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use scrape_core::model::{Request, RequestId};

use crate::store::commit::entry::{self, Entry, LENGTH_PREFIX_BYTES};
use crate::store::commit::{self, FrameBuffer, SECTION_COUNT, Section, Sections};

/// The size of the section lengths at the start of a header.
const LENGTHS_BYTES: usize = SECTION_COUNT * size_of::<u32>();
/// The size of a frame's header. The queue section starts right after it.
pub const HEADER_BYTES: usize = LENGTHS_BYTES + size_of::<u32>();

/// One commit that has been read from the log and has passed its checksum.
pub struct Frame<'a> {
    /// The offset of the frame's header in the log.
    pub start: u64,
    /// The offset just after the frame.
    pub end: u64,
    /// The checksum in the header.
    pub checksum: u32,
    /// The commit's contents.
    pub sections: Sections<'a>,
}

impl<'a> Frame<'a> {
    /// Calls `visit` with each entry of the queue section and the offset in the log just after it.
    pub fn each_queue_entry(&self, visit: impl FnMut(Entry<'a>, u64) -> Result<()>) -> Result<()> {
        entry::each_entry(self.sections.section(Section::Queue), self.start + HEADER_BYTES as u64, visit)
    }
}

/// A frame's decoded header.
struct Header {
    section_lengths: [u32; SECTION_COUNT],
    checksum: u32,
}

impl Header {
    fn from_bytes(bytes: &[u8; HEADER_BYTES]) -> Self {
        let (numbers, _) = bytes.as_chunks();
        Self {
            section_lengths: std::array::from_fn(|index| u32::from_le_bytes(numbers[index])),
            checksum: u32::from_le_bytes(numbers[SECTION_COUNT]),
        }
    }
}

/// Writes a frame to the end of the log and syncs it. It returns the frame's length.
pub fn append(mut log: &File, frame: &FrameBuffer) -> io::Result<u64> {
    let FrameBuffer(sections) = frame;
    let mut bytes = Vec::with_capacity(HEADER_BYTES + frame.size_bytes());
    for section in sections {
        let length = u32::try_from(section.len()).map_err(io::Error::other)?;
        bytes.extend(length.to_le_bytes());
    }
    let checksum = checksum(&bytes, sections);
    bytes.extend(checksum.to_le_bytes());
    for section in sections {
        bytes.extend_from_slice(section);
    }

    log.write_all(&bytes)?;
    log.sync_data()?;
    Ok(bytes.len() as u64)
}

/// Computes a frame's checksum. The sections may be given one by one or already joined.
fn checksum(lengths: &[u8], sections: &[Vec<u8>]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(lengths);
    for section in sections {
        hasher.update(section);
    }
    hasher.finalize()
}

/// Reads a queued request, whose id is its offset in the log.
pub fn read_request(mut log: &File, request_id: RequestId) -> Result<Request> {
    /// Most requests fit in this much, and so need only one read.
    const FIRST_READ_BYTES: u64 = 512;

    let mut bytes = Vec::with_capacity(FIRST_READ_BYTES as usize);
    log.seek(SeekFrom::Start(request_id.0))?;
    log.take(FIRST_READ_BYTES).read_to_end(&mut bytes)?;

    let prefix = bytes.first_chunk().context("the log ends early")?;
    let total_length = LENGTH_PREFIX_BYTES as u64 + u64::from(u32::from_le_bytes(*prefix));
    let missing_length = total_length.saturating_sub(bytes.len() as u64);
    log.take(missing_length).read_to_end(&mut bytes)?;
    commit::from_bytes(&bytes[LENGTH_PREFIX_BYTES..])
}

/// Reads frames in order, and stops at the first that is incomplete or damaged.
pub struct FrameReader {
    path: PathBuf,
    file: BufReader<File>,
    /// The offset of the next frame.
    position: u64,
    /// The offset beyond which nothing is read.
    end: u64,
    /// The sections of the frame that was read last.
    buffer: Vec<u8>,
}

impl FrameReader {
    /// Opens a log at the frame that starts at offset `from`. Reading stops at offset `to`, or else at the length that
    /// the log has at this moment.
    pub fn open(path: &Path, from: u64, to: Option<u64>) -> Result<Self> {
        let context = || format!("cannot read {}", path.display());
        let mut file = File::open(path).with_context(context)?;
        let file_length = file.metadata().with_context(context)?.len();
        let end = file_length.min(to.unwrap_or(u64::MAX));
        file.seek(SeekFrom::Start(from)).with_context(context)?;
        Ok(Self { path: path.to_owned(), file: BufReader::new(file), position: from, end, buffer: Vec::new() })
    }

    /// Returns the offset just after the last valid frame that was read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Reads the next frame. Once it has returned `None`, it always does.
    pub fn next(&mut self) -> Result<Option<Frame<'_>>> {
        let header = self.read_into_buffer().with_context(|| format!("cannot read {}", self.path.display()))?;
        let Some(header) = header else {
            self.end = self.position;
            return Ok(None);
        };
        let start = self.position;
        self.position += (HEADER_BYTES + self.buffer.len()) as u64;

        let mut sections: [&[u8]; SECTION_COUNT] = Default::default();
        let mut remaining = self.buffer.as_slice();
        for (section, length) in sections.iter_mut().zip(header.section_lengths) {
            (*section, remaining) = remaining.split_at(length as usize);
        }
        Ok(Some(Frame { start, end: self.position, checksum: header.checksum, sections: Sections(sections) }))
    }

    /// Reads the next frame's sections into the buffer. It returns the header if the frame is complete and valid.
    fn read_into_buffer(&mut self) -> io::Result<Option<Header>> {
        let Some(available) = self.end.checked_sub(self.position + HEADER_BYTES as u64) else { return Ok(None) };
        let mut header_bytes = [0; HEADER_BYTES];
        self.file.read_exact(&mut header_bytes)?;
        let header = Header::from_bytes(&header_bytes);

        // A damaged header may claim any length, so it is checked before memory is allocated.
        let length: u64 = header.section_lengths.into_iter().map(u64::from).sum();
        if length > available {
            return Ok(None);
        }
        self.buffer.resize(length as usize, 0);
        self.file.read_exact(&mut self.buffer)?;

        if checksum(&header_bytes[..LENGTHS_BYTES], std::slice::from_ref(&self.buffer)) != header.checksum {
            return Ok(None);
        }
        Ok(Some(header))
    }

    /// Fails if the valid frames ended before `length`, up to which the log is known to have been written.
    pub fn ensure_reached(&self, length: u64) -> Result<()> {
        ensure!(
            self.position >= length,
            "{} is damaged at byte {} of {length}; what follows cannot be read",
            self.path.display(),
            self.position
        );
        Ok(())
    }
}
