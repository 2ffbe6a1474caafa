//! Content codings. A body's first bytes count for more than its label, and the result does not depend on how the body
//! was split into chunks.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::Operation;

/// Enough to tell text from compressed data.
const SNIFF_BYTES: usize = 32;
const MAX_CODINGS: usize = 4;
const STEP: usize = 32 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
const GZIP_TRAILER: usize = 8;

#[derive(Debug, PartialEq)]
pub enum Error {
    TooLarge,
    Corrupt(&'static str),
    Unfinished(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Deflate,
    Brotli,
    /// gzip and zstd, which are known by their first bytes.
    Marked,
}

/// The labelled codings, last applied first, and then one more in case the body is gzip and nothing says so.
pub struct Decompressor(Vec<Stage>);

impl Decompressor {
    pub fn new<'a>(codings: impl Iterator<Item = &'a str>) -> Self {
        let label = |coding: &str| match coding.trim().to_ascii_lowercase().as_str() {
            "deflate" | "x-deflate" => Some(Label::Deflate),
            "br" => Some(Label::Brotli),
            "gzip" | "x-gzip" | "zstd" => Some(Label::Marked),
            _ => None,
        };
        let mut labels: Vec<Label> =
            [Label::Marked].into_iter().chain(codings.filter_map(label).take(MAX_CODINGS)).collect();
        labels.reverse();
        let last = labels.len() - 1;
        let stage =
            |(at, label)| Stage { label: (at < last).then_some(label), codec: None, pending: Vec::new(), tail: 0 };
        Self(labels.into_iter().enumerate().map(stage).collect())
    }

    pub fn trust_labels(&mut self) {
        self.0.retain(|stage| stage.label.is_some());
    }

    /// Decodes a chunk, or with None the end, adding at most `room` bytes to `output`.
    pub fn push(&mut self, chunk: Option<&[u8]>, output: &mut Vec<u8>, room: usize) -> Result<(), Error> {
        let (end, mut input, mut between) = (chunk.is_none(), chunk.unwrap_or_default(), Vec::new());
        let Some((last, earlier)) = self.0.split_last_mut() else { return copy(input, output, output.len() + room) };
        let mut result = Ok(());
        for stage in earlier {
            let mut decoded = Vec::new();
            result = result.and(stage.push(input, end, &mut decoded, room + SNIFF_BYTES));
            between = decoded;
            input = &between;
        }
        let pushed = last.push(input, end, output, output.len() + room);
        drop(between);
        result.and(pushed)
    }
}

fn copy(input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<(), Error> {
    let fits = input.len().min(limit.saturating_sub(output.len()));
    output.extend_from_slice(&input[..fits]);
    if fits == input.len() { Ok(()) } else { Err(Error::TooLarge) }
}

struct Stage {
    label: Option<Label>,
    /// None until enough has arrived to choose one.
    codec: Option<Codec>,
    /// Input that could not be used yet.
    pending: Vec<u8>,
    /// The last four bytes of input.
    tail: u32,
}

enum Codec {
    Identity,
    /// Before a gzip member: the previous one's trailer is skipped first. Its checksum is ignored, as browsers do.
    GzipHeader {
        skip: usize,
    },
    Inflate {
        inflater: Box<Decompress>,
        in_gzip: bool,
    },
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd {
        decoder: zstd::stream::raw::Decoder<'static>,
        between_frames: bool,
    },
    /// The stream has ended, and whatever follows is ignored.
    Ended,
}

impl Stage {
    fn push(&mut self, input: &[u8], end: bool, output: &mut Vec<u8>, limit: usize) -> Result<(), Error> {
        self.tail =
            input[input.len().saturating_sub(4)..].iter().fold(self.tail, |tail, &byte| tail << 8 | u32::from(byte));
        let mut held = std::mem::take(&mut self.pending);
        let mut input = if held.is_empty() {
            input
        } else {
            held.extend_from_slice(input);
            &held
        };
        if self.codec.is_none() && (end || input.len() >= SNIFF_BYTES) {
            self.codec = Some(Codec::choose(self.label, &input[..input.len().min(SNIFF_BYTES)])?);
        }
        if let Some(codec) = &mut self.codec {
            while codec.step(&mut input, output, limit)? {}
        }
        self.pending = input.to_vec();
        match &self.codec {
            _ if !end => Ok(()),
            // Some servers flush a stream and never finish it.
            Some(Codec::Inflate { .. }) if self.tail == 0x0000_ffff => Ok(()),
            Some(Codec::Inflate { .. } | Codec::GzipHeader { skip: 0 }) => Err(Error::Unfinished("gzip or deflate")),
            Some(Codec::Brotli(_)) => Err(Error::Unfinished("brotli")),
            Some(Codec::Zstd { between_frames: false, .. }) => Err(Error::Unfinished("zstd")),
            _ => Ok(()),
        }
    }
}

impl Codec {
    fn choose(label: Option<Label>, head: &[u8]) -> Result<Self, Error> {
        let inflate = |zlib| Self::Inflate { inflater: Box::new(Decompress::new(zlib)), in_gzip: false };
        Ok(match (label, head) {
            // A stray line break in a server's script may come before the stream.
            _ if head.trim_ascii_start().starts_with(GZIP_MAGIC) => {
                Self::GzipHeader { skip: head.len() - head.trim_ascii_start().len() }
            }
            (_, [0x28, 0xb5, 0x2f, 0xfd, ..]) | (Some(Label::Marked), [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) => {
                Self::Zstd {
                    decoder: zstd::stream::raw::Decoder::new().map_err(|_| Error::Corrupt("zstd"))?,
                    between_frames: false,
                }
            }
            (None, _) => Self::Identity,
            // A lone byte under this label is how brotli writes an empty body.
            (Some(label), _) if is_text(head) && !(label == Label::Brotli && head.len() == 1) => Self::Identity,
            (_, &[method, flags, ..])
                if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31) =>
            {
                inflate(true)
            }
            (Some(Label::Brotli), _) => {
                let allocator = StandardAlloc::default;
                Self::Brotli(Box::new(BrotliState::new_strict(allocator(), allocator(), allocator())))
            }
            _ => inflate(false),
        })
    }

    /// Uses some input or makes some output. Returns whether there may be more to do.
    fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>, limit: usize) -> Result<bool, Error> {
        match self {
            Self::Identity => return copy(std::mem::take(input), output, limit).map(|()| false),
            Self::Ended => {
                *input = &[];
                return Ok(false);
            }
            Self::GzipHeader { skip } => {
                let Some(member) = input.get(*skip..).filter(|member| member.len() >= GZIP_MAGIC.len()) else {
                    return Ok(false);
                };
                if !member.starts_with(GZIP_MAGIC) {
                    *self = Self::Ended;
                    return Ok(true);
                }
                let Some(data) = after_gzip_header(member) else {
                    return if member.len() > 128 << 10 { Err(Error::Corrupt("gzip")) } else { Ok(false) };
                };
                (*input, *self) = (data, Self::Inflate { inflater: Box::new(Decompress::new(false)), in_gzip: true });
                return Ok(true);
            }
            _ => {}
        }
        let start = output.len();
        output.resize(start + STEP, 0);
        let decoded = self.decode(input, &mut output[start..]);
        let (used, made) = *decoded.as_ref().unwrap_or(&(0, 0));
        output.truncate((start + made).min(limit));
        decoded?;
        *input = &input[used..];
        if start + made > limit { Err(Error::TooLarge) } else { Ok(used + made > 0) }
    }

    /// Returns how much input was used, and how much output made.
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize), Error> {
        let (used, made, next) = match self {
            Self::Inflate { inflater, in_gzip } => {
                let before = (inflater.total_in(), inflater.total_out());
                let coding = if *in_gzip { "gzip" } else { "deflate" };
                let status =
                    inflater.decompress(input, output, FlushDecompress::None).map_err(|_| Error::Corrupt(coding))?;
                let next = if *in_gzip { Self::GzipHeader { skip: GZIP_TRAILER } } else { Self::Ended };
                let (used, made) = (inflater.total_in() - before.0, inflater.total_out() - before.1);
                (used as usize, made as usize, (status == Status::StreamEnd).then_some(next))
            }
            Self::Brotli(state) => {
                let (mut used, mut made) = (0, 0);
                match BrotliDecompressStream(
                    &mut input.len(),
                    &mut used,
                    input,
                    &mut output.len(),
                    &mut made,
                    output,
                    &mut 0,
                    state,
                ) {
                    BrotliResult::ResultFailure => return Err(Error::Corrupt("brotli")),
                    BrotliResult::ResultSuccess => (used, made, Some(Self::Ended)),
                    _ => (used, made, None),
                }
            }
            Self::Zstd { between_frames: true, .. } if input.is_empty() => (0, 0, None),
            Self::Zstd { between_frames: true, .. } if !matches!(input[0], 0x28 | 0x50..=0x5f) => {
                (0, 0, Some(Self::Ended))
            }
            Self::Zstd { decoder, between_frames } => {
                let status = decoder.run_on_buffers(input, output).map_err(|_| Error::Corrupt("zstd"))?;
                *between_frames = status.remaining == 0;
                (status.bytes_read, status.bytes_written, None)
            }
            _ => (0, 0, None),
        };
        if let Some(next) = next {
            *self = next;
        }
        Ok((used, made))
    }
}

fn is_text(head: &[u8]) -> bool {
    let is_utf_8 = std::str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    let is_plain = !head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let is_tag = head.trim_ascii_start().starts_with(b"<") && head.iter().take(6).all(u8::is_ascii);
    (is_plain && (is_utf_8 || is_tag)) || head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff")
}

/// What follows a gzip member's header (RFC 1952), or None if the header is not all here.
fn after_gzip_header(member: &[u8]) -> Option<&[u8]> {
    let (flags, mut rest) = (*member.get(3)?, member.get(10..)?);
    if flags & 4 != 0 {
        let (length, extra) = rest.split_first_chunk()?;
        rest = extra.get(usize::from(u16::from_le_bytes(*length))..)?;
    }
    for text_flag in [8, 16] {
        if flags & text_flag != 0 {
            rest = &rest[memchr::memchr(0, rest)? + 1..];
        }
    }
    rest.get(if flags & 2 == 0 { 0 } else { 2 }..)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn gzip(data: &[u8]) -> Vec<u8> {
        all(GzEncoder::new(data, Compression::fast()))
    }

    fn brotli(data: &[u8]) -> Vec<u8> {
        all(brotli::CompressorReader::new(data, 4096, 4, 22))
    }

    fn zstd(data: &[u8]) -> Vec<u8> {
        zstd::encode_all(data, 1).unwrap()
    }

    fn decode(label: &str, mut body: &[u8], limit: usize, mut split: impl FnMut() -> usize) -> Result<Vec<u8>, Error> {
        let (mut decompressor, mut output) = (Decompressor::new(label.split(',')), Vec::new());
        loop {
            let chunk = (!body.is_empty()).then(|| body.split_off(..split().min(body.len())).unwrap());
            let room = limit - output.len();
            decompressor.push(chunk, &mut output, room)?;
            if chunk.is_none() {
                return Ok(output);
            }
        }
    }

    fn page(items: usize) -> Vec<u8> {
        (0..items).flat_map(|n| format!("<li>café {}</li>", n * 7919 % 1013).into_bytes()).collect()
    }

    #[test]
    fn every_coding_and_mislabelling_reads_the_same_at_any_split() {
        let mut rng = fastrand::Rng::with_seed(6);
        for page in [page(0), page(1), page(5000)] {
            let (first, second) = page.split_at(page.len() / 3);
            let zlib = all(ZlibEncoder::new(&page[..], Compression::fast()));
            let named = all(flate2::GzBuilder::new()
                .filename("a")
                .comment("b")
                .extra([1, 2])
                .read(&page[..], Compression::none()));
            let mut flushed = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
            flushed.write_all(&page).and_then(|()| flushed.flush()).unwrap();
            for (name, label, body) in [
                ("plain", "", page.clone()),
                ("gzip", "GZIP", gzip(&page)),
                ("gzip with a name", "gzip", named),
                ("two members", "gzip", [gzip(first), gzip(second)].concat()),
                ("junk after gzip", "gzip", [gzip(&page), b"<!-- 0.2s -->".into()].concat()),
                ("a line break before gzip", "gzip", [b"\r\n".into(), gzip(&page)].concat()),
                ("no trailer", "gzip", gzip(&page).split_last_chunk::<8>().unwrap().0.into()),
                ("flushed only", "gzip", flushed.get_ref().clone()),
                ("zlib", "deflate", zlib.clone()),
                ("raw deflate", "deflate", all(DeflateEncoder::new(&page[..], Compression::fast()))),
                ("brotli", "br", brotli(&page)),
                ("zstd", "zstd", zstd(&page)),
                ("two frames and junk", "zstd", [zstd(first), zstd(second), b"\n".into()].concat()),
                ("layers", "gzip, identity, br", brotli(&gzip(&page))),
                ("twice, labelled once", "gzip", gzip(&gzip(&page))),
                ("once, labelled twice", "gzip,gzip", gzip(&page)),
                ("unlabelled gzip", "", gzip(&page)),
                ("gzip as deflate", "deflate", gzip(&page)),
                ("gzip as brotli", "br", gzip(&page)),
                ("zlib as gzip", "gzip", zlib),
                ("plain as gzip", "gzip", page.clone()),
                ("plain as brotli", "br", page.clone()),
                ("plain as deflate", "deflate", page.clone()),
            ] {
                for longest in [1, 40, 5000, usize::MAX] {
                    let decoded = decode(label, &body, 1 << 20, || rng.usize(1..=longest));
                    assert!(
                        decoded.as_ref() == Ok(&page),
                        "{name}, {} bytes, split at {longest}: {:?}",
                        page.len(),
                        decoded.err()
                    );
                }
            }
        }
    }

    #[test]
    fn the_limit_is_exact_and_half_a_stream_is_an_error() {
        let page = page(5000);
        for (label, body) in [("", page.clone()), ("gzip", gzip(&page)), ("br", brotli(&page)), ("zstd", zstd(&page))] {
            assert!(decode(label, &body, page.len(), || 999).is_ok(), "{label}");
            assert_eq!(decode(label, &body, page.len() - 1, || 999).err(), Some(Error::TooLarge), "{label}");
            let half = decode(label, &body[..body.len() / 2], page.len(), || 999);
            assert!(label.is_empty() || matches!(half, Err(Error::Unfinished(_))), "{label}");
        }
    }
}
