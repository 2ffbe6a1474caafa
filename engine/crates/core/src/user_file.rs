//! Files that users have saved: configs, seed lists, tables, scripts, cookies, certificates and fixtures.
//!
//! Callers always get UTF-8 with line feeds, whatever encoding and line ends the user's editor chose.

mod cell_text;
pub(crate) mod workbook;

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use csv::StringRecord;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::Mutex;
use siphasher::sip::SipHasher13;

use crate::charset;

/// How much of a [`TextFile`] is examined at a time.
const BLOCK_BYTES: u64 = 1 << 20;
/// The first bytes of a zip file, such as `.xlsx`.
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
/// The first bytes of an OLE file (such as `.xls`), a gzip file, a PDF, a Parquet file and an SQLite database.
const BINARY_SIGNATURES: [&[u8]; 5] = [b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF-", b"PAR1\x15", b"SQLite format 3\0"];

/// Returns the text of a user's file, whatever encoding and line ends their editor chose. Every line of the result
/// ends in a line feed alone, and a byte order mark is removed.
pub fn read_text(bytes: &[u8]) -> String {
    charset::decode_unlabelled(bytes).replace("\r\n", "\n").replace('\r', "\n")
}

/// A user's file that may be too large to hold in memory. It stays open, and its text can be streamed many times.
#[derive(Debug)]
pub(crate) struct TextFile {
    content: Content,
    encoding: &'static Encoding,
    /// A hash of the file's bytes. Runs store it, so the way that it is computed must not change.
    pub digest: u64,
    /// What the file's first bytes show it to be.
    pub kind: FileKind,
}

/// What a file holds, whatever its name says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileKind {
    /// Anything that is not known to be binary.
    Text,
    /// A zip archive, which may be a workbook.
    Zip,
    /// A binary format that the engine does not read.
    OtherBinary,
}

impl FileKind {
    fn from_start(bytes: &[u8]) -> Self {
        if bytes.starts_with(ZIP_SIGNATURE) {
            Self::Zip
        } else if BINARY_SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
            Self::OtherBinary
        } else {
            Self::Text
        }
    }
}

/// One row of a table, in delimited text or in a workbook.
pub(crate) struct Row {
    /// The number of the line that the row starts on, or of the row in its sheet, counted from 1.
    pub line: u64,
    /// The cells, without their quotes.
    pub cells: StringRecord,
}

#[derive(Debug)]
enum Content {
    File(Mutex<File>),
    /// The bytes of a pipe, which are kept because a pipe can be read only once.
    Piped(Vec<u8>),
}

impl Content {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(Self::File(Mutex::new(file)));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Piped(bytes))
    }

    /// Returns a reader of the bytes, from the first.
    fn bytes(&self) -> Bytes<'_> {
        Bytes { content: self, position: 0 }
    }

    /// Does `action` with the content at `position`, and returns its result and the position after it.
    fn at<T>(&self, position: u64, action: impl FnOnce(&mut dyn ReadSeek) -> io::Result<T>) -> io::Result<(T, u64)> {
        let act_on = |source: &mut dyn ReadSeek| {
            source.seek(SeekFrom::Start(position))?;
            let result = action(source)?;
            Ok((result, source.stream_position()?))
        };
        match self {
            Self::File(file) => act_on(&mut *file.lock()),
            Self::Piped(bytes) => act_on(&mut Cursor::new(bytes)),
        }
    }
}

trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// A reader of a file's bytes. It has a position of its own, so several can be in use at once.
struct Bytes<'a> {
    content: &'a Content,
    position: u64,
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (length, position) = self.content.at(self.position, |source| source.read(buffer))?;
        self.position = position;
        Ok(length)
    }
}

impl Seek for Bytes<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let (position, _) = self.content.at(self.position, |source| source.seek(target))?;
        self.position = position;
        Ok(position)
    }
}

impl TextFile {
    /// Opens a file, and reads it once to find its digest and its encoding.
    pub fn open(path: &Path) -> io::Result<Self> {
        let content = Content::open(path)?;
        let mut hasher = SipHasher13::new();

        // The encoding shows in the first block, or in the first block that is not ASCII. The sample holds both.
        let mut sample = Vec::new();
        let mut sample_is_ascii = true;
        let mut block = Vec::new();
        let mut bytes = content.bytes();
        while bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            hasher.write(&block);
            if sample.is_empty() || (sample_is_ascii && !block.is_ascii()) {
                sample_is_ascii = block.is_ascii();
                sample.extend_from_slice(&block);
            }
            block.clear();
        }

        Ok(Self {
            content,
            encoding: charset::choose(&sample, None, || None, ""),
            digest: hasher.finish(),
            kind: FileKind::from_start(&sample),
        })
    }

    /// Returns whether the file has been written to since it was opened. Putting another file in its place does not
    /// count, since the old one is still what is read.
    pub fn has_changed(&self) -> io::Result<bool> {
        let mut hasher = SipHasher13::new();
        let mut block = Vec::new();
        let mut bytes = self.content.bytes();
        while bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            hasher.write(&block);
            block.clear();
        }
        Ok(hasher.finish() != self.digest)
    }

    /// Streams the text from its start.
    pub fn text(&self) -> io::Result<impl Read + Send + '_> {
        let decoded = DecodeReaderBytesBuilder::new().encoding(Some(self.encoding)).build(self.content.bytes());
        with_line_feeds(decoded)
    }
}

/// Makes each line of some UTF-8 text end in a line feed alone.
///
/// Carriage returns end the lines only if the first block has no line feed. Otherwise they are dropped, so a stray one
/// does not split a row of a table.
pub(crate) fn with_line_feeds(mut text: impl Read + Send) -> io::Result<impl Read + Send> {
    let mut head = Vec::new();
    text.by_ref().take(BLOCK_BYTES).read_to_end(&mut head)?;
    let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    Ok(LineFeedReader { text: Cursor::new(head).chain(text), line_end })
}

/// A reader that turns each `line_end` into a line feed, and drops any other carriage return.
struct LineFeedReader<R> {
    text: R,
    line_end: u8,
}

impl<R: Read> Read for LineFeedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.text.read(buffer)?;
            // Most files have no carriage return. This also returns the end of the text.
            if memchr::memchr(b'\r', &buffer[..length]).is_none() {
                return Ok(length);
            }

            let mut kept = 0;
            for index in 0..length {
                let byte = if buffer[index] == self.line_end { b'\n' } else { buffer[index] };
                if byte != b'\r' {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            // Zero would mean that the text has ended, so read on if every byte was dropped.
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saves `bytes` as a file, and checks its digest and the text that two readings in a row give.
    fn assert_streams_as(bytes: &[u8], expected: &str) {
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(saved.path(), bytes).unwrap();

        let file = TextFile::open(saved.path()).unwrap();

        assert_eq!(file.digest, SipHasher13::new().hash(bytes));
        for _ in 0..2 {
            let text = io::read_to_string(file.text().unwrap()).unwrap();
            assert!(text == expected, "the text that ends in {:?} is wrong", text.lines().last());
        }
    }

    #[test]
    fn a_file_is_streamed_whatever_its_encoding_and_line_ends() {
        // The character 上 has the byte of a line feed in UTF-16.
        let expected = "a.example\nb.example/上\n";
        for mark in ["", "\u{feff}"] {
            for line_end in ["\n", "\r\n", "\r"] {
                let text = format!("{mark}{}", expected.replace('\n', line_end));
                let little_endian: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
                let big_endian: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();

                assert_streams_as(text.as_bytes(), expected);
                assert_streams_as(&little_endian, expected);
                assert_streams_as(&big_endian, expected);
            }
        }
    }

    #[test]
    fn a_legacy_encoding_is_detected_after_megabytes_of_ascii() {
        let text = "a.example\n".repeat(300_000) + "Цена указана с учётом доставки по городу\n";
        assert_streams_as(&encoding_rs::WINDOWS_1251.encode(&text).0, &text);
    }

    #[test]
    fn a_stray_carriage_return_does_not_split_a_line() {
        assert_streams_as(b"A\r,a.example\r\r\n", "A,a.example\n");
    }
}
