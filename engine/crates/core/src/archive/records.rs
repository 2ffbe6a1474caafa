//! Splits a WARC file into its records. The memory that one record takes is bounded, whatever length it declares.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

const MAX_HEADER_BYTES: u64 = 1 << 20;
/// How much of an oversize block is kept. It is enough for the headers of the HTTP message.
const OVERSIZE_PREFIX_BYTES: u64 = 1 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// The start of a record's first line.
const VERSION_PREFIX: &str = "WARC/";

/// One record of a WARC file.
pub struct Record {
    fields: Vec<Field>,
    /// The content that follows the record's header.
    pub block: Vec<u8>,
    /// Whether the block was longer than the reader's limit, in which case `block` holds only its start.
    pub is_oversize: bool,
}

/// One line of a record's header.
struct Field {
    /// The name, in lower case.
    name: String,
    value: String,
}

impl Record {
    /// Returns a record that has this block, and no header fields.
    pub fn from_block(block: Vec<u8>, is_oversize: bool) -> Self {
        Self { fields: Vec::new(), block, is_oversize }
    }

    /// Returns the value of the first header field with this name, which must be given in lower case.
    pub fn field(&self, name: &str) -> Option<&str> {
        let field = self.fields.iter().find(|field| field.name == name)?;
        Some(&field.value)
    }

    fn content_length(&self) -> Option<u64> {
        self.field("content-length")?.parse().ok()
    }
}

impl Field {
    fn parse(line: &str) -> Option<Self> {
        let (name, value) = line.split_once(':')?;
        Some(Self { name: name.trim().to_ascii_lowercase(), value: value.trim().to_owned() })
    }
}

/// Reads the records of a WARC file in order.
pub struct RecordReader {
    input: Box<dyn BufRead + Send>,
    max_block_bytes: u64,
}

impl RecordReader {
    /// Creates a reader. The input may be gzipped, either as a whole or record by record.
    pub fn new(input: impl Read + Send + 'static, max_block_bytes: u64) -> io::Result<Self> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let is_gzip = input.fill_buf()?.starts_with(GZIP_MAGIC);
        let input: Box<dyn BufRead + Send> = if is_gzip {
            Box::new(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(input)))
        } else {
            Box::new(input)
        };
        Ok(Self { input, max_block_bytes })
    }

    /// Returns the next record, or `None` at the end. A file that ends inside a record gives `UnexpectedEof`.
    pub fn next_record(&mut self) -> io::Result<Option<Record>> {
        let lines = self.read_header()?;
        if lines.is_empty() {
            return Ok(None);
        }

        let fields = lines.iter().filter_map(|line| Field::parse(line)).collect();
        let mut record = Record { fields, block: Vec::new(), is_oversize: false };
        let length = record.content_length().ok_or_else(|| malformed("it has no Content-Length"))?;
        record.is_oversize = length > self.max_block_bytes;

        let kept_bytes = if record.is_oversize { OVERSIZE_PREFIX_BYTES } else { length };
        let mut block = self.input.by_ref().take(length);
        block.by_ref().take(kept_bytes).read_to_end(&mut record.block)?;
        io::copy(&mut block, &mut io::sink())?;
        if block.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Some(record))
    }

    /// Skips blank lines, and returns the lines of the next header. At the end of the file there are none.
    fn read_header(&mut self) -> io::Result<Vec<String>> {
        let mut input = self.input.by_ref().take(MAX_HEADER_BYTES);
        let mut lines: Vec<String> = Vec::new();

        loop {
            let mut line = Vec::new();
            input.read_until(b'\n', &mut line)?;
            let is_complete = line.ends_with(b"\n");
            let text = String::from_utf8_lossy(line.trim_ascii());

            if lines.is_empty() && !text.is_empty() && !may_start_record(&text, is_complete) {
                return Err(malformed("it does not start with `WARC/`"));
            }
            if !is_complete {
                if input.limit() == 0 {
                    return Err(malformed("its header is longer than the limit of 1MB"));
                }
                if lines.is_empty() && text.is_empty() {
                    return Ok(lines);
                }
                return Err(io::ErrorKind::UnexpectedEof.into());
            }

            if text.is_empty() {
                if !lines.is_empty() {
                    return Ok(lines);
                }
            } else if let Some(previous) = lines.last_mut()
                && matches!(line[0], b' ' | b'\t')
            {
                // An indented line continues the previous one.
                previous.push(' ');
                previous.push_str(&text);
            } else {
                lines.push(text.into_owned());
            }
        }
    }
}

/// Returns whether a line can be the first of a record. An incomplete line may stop in the middle of `WARC/`.
fn may_start_record(line: &str, is_complete: bool) -> bool {
    line.starts_with(VERSION_PREFIX) || (!is_complete && VERSION_PREFIX.starts_with(line))
}

fn malformed(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
