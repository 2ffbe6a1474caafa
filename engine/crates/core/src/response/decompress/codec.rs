//! Recognises one layer of compression from its first bytes, and decodes it in bounded steps. Junk after the end of a
//! stream is ignored.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::{Decoder as ZstdDecoder, Operation};

use super::{Error, Label, append_within_limit};

/// The maximum output of one step.
const STEP_BYTES: usize = 32 << 10;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
const GZIP_FIXED_HEADER_BYTES: usize = 10;
const GZIP_TRAILER_BYTES: usize = 8;
/// A gzip header that is still incomplete after this many bytes is corrupt.
const MAX_GZIP_HEADER_BYTES: usize = 128 << 10;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

type BrotliDecoder = BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>;

/// The state of decoding one layer.
pub(super) enum Codec {
    /// The data is not compressed.
    Identity,
    /// A gzip member may come next. The previous member's checksum is ignored, as browsers do.
    GzipHeader {
        /// The number of bytes before the member: the previous member's trailer, or leading whitespace.
        skip: usize,
    },
    /// The data is a deflate stream, which is raw, in a zlib wrapper or in a gzip member.
    Inflate { inflater: Box<Decompress>, is_gzip: bool },
    /// The data is a brotli stream.
    Brotli(Box<BrotliDecoder>),
    /// The data is a sequence of zstd frames.
    Zstd { decoder: ZstdDecoder<'static>, is_between_frames: bool },
    /// The stream has ended, and whatever follows is ignored.
    Ended,
}

/// The number of bytes that one call to a decoder read and wrote.
#[derive(Default)]
struct Progress {
    read: usize,
    written: usize,
}

impl Codec {
    /// Chooses the codec for data that starts with `head`. Without a label, only gzip and zstd are recognised.
    pub(super) fn choose(label: Option<Label>, head: &[u8]) -> Result<Self, Error> {
        // A stray line break in a server's script may come before the stream.
        let trimmed = head.trim_ascii_start();
        if trimmed.starts_with(GZIP_MAGIC) {
            return Ok(Self::GzipHeader { skip: head.len() - trimmed.len() });
        }
        if head.starts_with(ZSTD_MAGIC) || (label == Some(Label::GzipOrZstd) && is_zstd_skippable_frame(head)) {
            let decoder = ZstdDecoder::new().map_err(|_| Error::Corrupt("zstd"))?;
            return Ok(Self::Zstd { decoder, is_between_frames: false });
        }
        let Some(label) = label else { return Ok(Self::Identity) };

        // Brotli writes an empty body as a single byte, which may look like text.
        let may_be_empty_brotli = label == Label::Brotli && head.len() == 1;
        if is_text(head) && !may_be_empty_brotli {
            return Ok(Self::Identity);
        }

        let is_zlib = has_zlib_header(head);
        if label == Label::Brotli && !is_zlib {
            let decoder =
                BrotliState::new_strict(StandardAlloc::default(), StandardAlloc::default(), StandardAlloc::default());
            return Ok(Self::Brotli(Box::new(decoder)));
        }
        Ok(Self::Inflate { inflater: Box::new(Decompress::new(is_zlib)), is_gzip: false })
    }

    /// Consumes some input or produces some output, and returns whether there may be more to do. `output` does not
    /// grow beyond `max_length`.
    pub(super) fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>, max_length: usize) -> Result<bool, Error> {
        match *self {
            Self::Identity => {
                append_within_limit(std::mem::take(input), output, max_length)?;
                Ok(false)
            }
            Self::Ended => {
                *input = &[];
                Ok(false)
            }
            Self::GzipHeader { skip } => self.start_gzip_member(input, skip),
            Self::Inflate { .. } | Self::Brotli(_) | Self::Zstd { .. } => self.decode_step(input, output, max_length),
        }
    }

    /// Consumes a gzip member's header, or ends the stream if no member follows. Returns false if it needs more input.
    fn start_gzip_member(&mut self, input: &mut &[u8], skip: usize) -> Result<bool, Error> {
        if input.len() < skip + GZIP_MAGIC.len() {
            return Ok(false);
        }
        let member = &input[skip..];
        if !member.starts_with(GZIP_MAGIC) {
            *self = Self::Ended;
            return Ok(true);
        }

        let Some(data) = after_gzip_header(member) else {
            return if member.len() > MAX_GZIP_HEADER_BYTES { Err(Error::Corrupt("gzip")) } else { Ok(false) };
        };
        *input = data;
        *self = Self::Inflate { inflater: Box::new(Decompress::new(false)), is_gzip: true };
        Ok(true)
    }

    /// Decodes up to [`STEP_BYTES`] straight into the end of `output`, and returns whether it made any progress.
    fn decode_step(&mut self, input: &mut &[u8], output: &mut Vec<u8>, max_length: usize) -> Result<bool, Error> {
        let start = output.len();
        output.resize(start + STEP_BYTES, 0);
        let progress = match self.decode(input, &mut output[start..]) {
            Ok(progress) => progress,
            Err(error) => {
                output.truncate(start.min(max_length));
                return Err(error);
            }
        };

        let length = start + progress.written;
        output.truncate(length.min(max_length));
        *input = &input[progress.read..];
        if length > max_length {
            return Err(Error::TooLarge);
        }
        Ok(progress.read + progress.written > 0)
    }

    /// Calls the decoder once, and moves to the next state if its stream ends.
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress, Error> {
        match self {
            Self::Inflate { inflater, is_gzip } => {
                let coding = if *is_gzip { "gzip" } else { "deflate" };
                let (progress, has_ended) = inflate(inflater, input, output).ok_or(Error::Corrupt(coding))?;
                if has_ended {
                    *self = if *is_gzip { Self::GzipHeader { skip: GZIP_TRAILER_BYTES } } else { Self::Ended };
                }
                Ok(progress)
            }
            Self::Brotli(decoder) => {
                let (progress, has_ended) = decode_brotli(decoder, input, output).ok_or(Error::Corrupt("brotli"))?;
                if has_ended {
                    *self = Self::Ended;
                }
                Ok(progress)
            }
            Self::Zstd { is_between_frames: true, .. } if input.is_empty() => Ok(Progress::default()),
            Self::Zstd { is_between_frames: true, .. } if !may_start_zstd_frame(input[0]) => {
                *self = Self::Ended;
                Ok(Progress::default())
            }
            Self::Zstd { decoder, is_between_frames } => {
                let status = decoder.run_on_buffers(input, output).map_err(|_| Error::Corrupt("zstd"))?;
                *is_between_frames = status.remaining == 0;
                Ok(Progress { read: status.bytes_read, written: status.bytes_written })
            }
            Self::Identity | Self::GzipHeader { .. } | Self::Ended => Ok(Progress::default()),
        }
    }
}

/// Returns the progress and whether the stream has ended, or `None` if the data is corrupt.
fn inflate(inflater: &mut Decompress, input: &[u8], output: &mut [u8]) -> Option<(Progress, bool)> {
    let read_before = inflater.total_in();
    let written_before = inflater.total_out();
    let status = inflater.decompress(input, output, FlushDecompress::None).ok()?;

    let read = (inflater.total_in() - read_before) as usize;
    let written = (inflater.total_out() - written_before) as usize;
    Some((Progress { read, written }, status == Status::StreamEnd))
}

/// Returns the progress and whether the stream has ended, or `None` if the data is corrupt.
fn decode_brotli(decoder: &mut BrotliDecoder, input: &[u8], output: &mut [u8]) -> Option<(Progress, bool)> {
    let mut progress = Progress::default();
    let mut available_input = input.len();
    let mut available_output = output.len();
    let mut total_written = 0;
    let result = BrotliDecompressStream(
        &mut available_input,
        &mut progress.read,
        input,
        &mut available_output,
        &mut progress.written,
        output,
        &mut total_written,
        decoder,
    );

    match result {
        BrotliResult::ResultFailure => None,
        BrotliResult::ResultSuccess => Some((progress, true)),
        BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => Some((progress, false)),
    }
}

/// Returns whether the start of a body looks like text, and not like compressed data.
fn is_text(head: &[u8]) -> bool {
    let has_utf_16_bom = head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff");
    let has_control_bytes = head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let is_utf_8 = match std::str::from_utf8(head) {
        Ok(_) => true,
        // The head may end in the middle of a character.
        Err(error) => error.error_len().is_none(),
    };
    let starts_with_tag = head.trim_ascii_start().starts_with(b"<") && head.iter().take(6).all(u8::is_ascii);

    has_utf_16_bom || (!has_control_bytes && (is_utf_8 || starts_with_tag))
}

/// Returns whether the data starts with a zlib header (RFC 1950), which names deflate and is a multiple of 31.
fn has_zlib_header(head: &[u8]) -> bool {
    let &[method, flags, ..] = head else { return false };
    method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31)
}

/// Returns whether the data starts with the magic number of a skippable zstd frame.
fn is_zstd_skippable_frame(head: &[u8]) -> bool {
    matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// Returns whether a byte can be the first of an ordinary or a skippable zstd frame.
fn may_start_zstd_frame(byte: u8) -> bool {
    matches!(byte, 0x28 | 0x50..=0x5f)
}

/// Returns what follows a gzip member's header (RFC 1952), or `None` if the header is incomplete.
fn after_gzip_header(member: &[u8]) -> Option<&[u8]> {
    const FLAGS_INDEX: usize = 3;
    const HAS_CHECKSUM: u8 = 2;
    const HAS_EXTRA_FIELD: u8 = 4;
    const HAS_NAME: u8 = 8;
    const HAS_COMMENT: u8 = 16;

    let flags = *member.get(FLAGS_INDEX)?;
    let mut remaining = member.get(GZIP_FIXED_HEADER_BYTES..)?;
    if flags & HAS_EXTRA_FIELD != 0 {
        let (length, after_length) = remaining.split_first_chunk()?;
        remaining = after_length.get(usize::from(u16::from_le_bytes(*length))..)?;
    }
    for string_flag in [HAS_NAME, HAS_COMMENT] {
        if flags & string_flag != 0 {
            let terminator = memchr::memchr(0, remaining)?;
            remaining = &remaining[terminator + 1..];
        }
    }
    if flags & HAS_CHECKSUM != 0 {
        remaining = remaining.get(size_of::<u16>()..)?;
    }
    Some(remaining)
}
