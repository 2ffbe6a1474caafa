//! Splits a WARC file into its records.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

const MAX_HEADER_BYTES: u64 = 1 << 20;

pub struct Record {
    /// With their names in lower case.
    fields: Vec<(String, String)>,
    pub block: Vec<u8>,
    /// Whether the block was longer than the reader would hold, so that only its start is here.
    pub is_oversize: bool,
}

impl Record {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}

pub struct Records {
    input: Box<dyn BufRead + Send>,
    max_block: u64,
}

fn malformed(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl Records {
    /// The input may be gzipped, whole or record by record.
    pub fn new(input: impl Read + Send + 'static, max_block: u64) -> io::Result<Self> {
        let mut input = BufReader::with_capacity(1 << 16, input);
        let is_gzip = input.fill_buf()?.starts_with(b"\x1f\x8b");
        let input: Box<dyn BufRead + Send> = if is_gzip {
            Box::new(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(input)))
        } else {
            Box::new(input)
        };
        Ok(Self { input, max_block })
    }

    /// The header's lines, after any blank ones. Empty at the end of the file.
    fn header(&mut self) -> io::Result<Vec<String>> {
        let (mut input, mut lines) = (self.input.by_ref().take(MAX_HEADER_BYTES), Vec::<String>::new());
        loop {
            let mut line = Vec::new();
            input.read_until(b'\n', &mut line)?;
            let text = String::from_utf8_lossy(line.trim_ascii());
            if lines.is_empty()
                && !text.is_empty()
                && !text.starts_with("WARC/")
                && (line.ends_with(b"\n") || !"WARC/".starts_with(&*text))
            {
                return Err(malformed("it does not start with `WARC/`"));
            }
            match (lines.last_mut(), line.ends_with(b"\n")) {
                (_, false) if input.limit() == 0 => {
                    return Err(malformed("its header is longer than the limit of 1MB"));
                }
                (None, false) if text.is_empty() => return Ok(lines),
                (_, false) => return Err(io::ErrorKind::UnexpectedEof.into()),
                (Some(_), true) if text.is_empty() => return Ok(lines),
                (None, true) if text.is_empty() => {}
                (Some(last), true) if matches!(line[0], b' ' | b'\t') => last.extend([" ", &text]),
                (_, true) => lines.push(text.into_owned()),
            }
        }
    }

    /// The next record. A file that stops in the middle of one gives `UnexpectedEof`.
    pub fn next(&mut self) -> io::Result<Option<Record>> {
        let lines = self.header()?;
        if lines.is_empty() {
            return Ok(None);
        }
        let field = |line: &String| {
            line.split_once(':').map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim().to_owned()))
        };
        let mut record =
            Record { fields: lines.iter().filter_map(field).collect(), block: Vec::new(), is_oversize: false };
        let length = record.field("content-length").and_then(|length| length.parse::<u64>().ok());
        let length = length.ok_or_else(|| malformed("it has no Content-Length"))?;
        record.is_oversize = length > self.max_block;
        let mut block = self.input.by_ref().take(length);
        block
            .by_ref()
            .take(if record.is_oversize { MAX_HEADER_BYTES } else { length })
            .read_to_end(&mut record.block)?;
        io::copy(&mut block, &mut io::sink())?;
        if block.limit() > 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(Some(record)) }
    }
}
