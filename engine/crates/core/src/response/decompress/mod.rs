//! Decodes content codings. A body's first bytes count for more than its label, and the result does not depend on how
//! the body was split into chunks.

mod codec;
#[cfg(test)]
mod tests;

use codec::Codec;

/// This many bytes are enough to tell text from compressed data.
const SNIFF_BYTES: usize = 32;
/// The maximum number of labels that are honoured.
const MAX_CODINGS: usize = 4;
/// The last four bytes of a deflate stream that has just been flushed.
const DEFLATE_FLUSH_MARKER: u32 = 0x0000_ffff;

/// The reason why a body cannot be decoded.
#[derive(Debug, PartialEq)]
pub enum Error {
    /// The decoded body exceeds its size limit.
    TooLarge,
    /// The data is not valid in the named coding.
    Corrupt(&'static str),
    /// The body ends in the middle of a stream in the named coding.
    Unfinished(&'static str),
}

/// A coding that a `Content-Encoding` header names.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Deflate,
    Brotli,
    /// These two need no separate labels, since each is recognised by its first bytes.
    GzipOrZstd,
}

impl Label {
    fn parse(coding: &str) -> Option<Self> {
        match coding.trim().to_ascii_lowercase().as_str() {
            "deflate" | "x-deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "gzip" | "x-gzip" | "zstd" => Some(Self::GzipOrZstd),
            _ => None,
        }
    }
}

/// A streaming decoder for one body.
pub struct Decompressor {
    /// A stage for each label, starting with the coding that was applied last. One more stage follows, in case the
    /// body is compressed and no label says so.
    stages: Vec<Stage>,
}

impl Decompressor {
    /// Creates a decoder for the codings in `Content-Encoding`, in the header's order. Unknown codings are ignored.
    pub fn new<'a>(codings: impl Iterator<Item = &'a str>) -> Self {
        let labels = codings.filter_map(Label::parse).take(MAX_CODINGS);
        let mut stages: Vec<Stage> = labels.map(|label| Stage::new(Some(label))).collect();
        stages.reverse();
        stages.push(Stage::new(None));
        Self { stages }
    }

    /// Removes the stage that detects unlabelled compression, so that a compressed file stays as it is.
    pub fn disable_sniffing(&mut self) {
        self.stages.retain(|stage| stage.label.is_some());
    }

    /// Decodes a chunk and adds at most `max_added` bytes to `output`. The chunk `None` marks the end of the body.
    pub fn push(&mut self, chunk: Option<&[u8]>, output: &mut Vec<u8>, max_added: usize) -> Result<(), Error> {
        let is_end = chunk.is_none();
        let mut input = chunk.unwrap_or_default();
        let max_length = output.len() + max_added;
        let Some((last_stage, earlier_stages)) = self.stages.split_last_mut() else {
            return append_within_limit(input, output, max_length);
        };

        // What a stage decodes before it fails still passes through the later stages. The first error is returned.
        let mut first_error = None;
        let mut intermediate;
        for stage in earlier_stages {
            let mut decoded = Vec::new();
            if let Err(error) = stage.push(input, is_end, &mut decoded, max_added + SNIFF_BYTES) {
                first_error.get_or_insert(error);
            }
            intermediate = decoded;
            input = &intermediate;
        }
        let result = last_stage.push(input, is_end, output, max_length);

        match first_error {
            Some(error) => Err(error),
            None => result,
        }
    }
}

/// Appends as much of `input` as fits in `max_length`, and fails if that is not all of it.
fn append_within_limit(input: &[u8], output: &mut Vec<u8>, max_length: usize) -> Result<(), Error> {
    let fitting = input.len().min(max_length.saturating_sub(output.len()));
    output.extend_from_slice(&input[..fitting]);
    if fitting == input.len() { Ok(()) } else { Err(Error::TooLarge) }
}

/// The decoder for one layer of compression.
struct Stage {
    label: Option<Label>,
    /// This is `None` until enough input has arrived to choose a codec.
    codec: Option<Codec>,
    /// The input that could not be used yet.
    pending: Vec<u8>,
    /// The last four bytes of input, as a big-endian number.
    last_bytes: u32,
}

impl Stage {
    fn new(label: Option<Label>) -> Self {
        Self { label, codec: None, pending: Vec::new(), last_bytes: 0 }
    }

    /// Decodes as much as possible. `output` does not grow beyond `max_length`.
    fn push(&mut self, chunk: &[u8], is_end: bool, output: &mut Vec<u8>, max_length: usize) -> Result<(), Error> {
        for &byte in &chunk[chunk.len().saturating_sub(size_of::<u32>())..] {
            self.last_bytes = (self.last_bytes << u8::BITS) | u32::from(byte);
        }

        // The chunk is copied only if earlier input is waiting.
        let mut buffered = std::mem::take(&mut self.pending);
        let mut input = chunk;
        if !buffered.is_empty() {
            buffered.extend_from_slice(chunk);
            input = &buffered;
        }

        if self.codec.is_none() && (is_end || input.len() >= SNIFF_BYTES) {
            let head = &input[..input.len().min(SNIFF_BYTES)];
            self.codec = Some(Codec::choose(self.label, head)?);
        }
        if let Some(codec) = &mut self.codec {
            while codec.step(&mut input, output, max_length)? {}
        }
        self.pending = input.to_vec();

        if is_end { self.check_complete() } else { Ok(()) }
    }

    /// Fails if the body has ended in the middle of a stream.
    fn check_complete(&self) -> Result<(), Error> {
        match &self.codec {
            // Some servers flush a stream and never finish it.
            Some(Codec::Inflate { .. }) if self.last_bytes == DEFLATE_FLUSH_MARKER => Ok(()),
            Some(Codec::Inflate { .. } | Codec::GzipHeader { skip: 0 }) => Err(Error::Unfinished("gzip or deflate")),
            Some(Codec::Brotli(_)) => Err(Error::Unfinished("brotli")),
            Some(Codec::Zstd { is_between_frames: false, .. }) => Err(Error::Unfinished("zstd")),
            _ => Ok(()),
        }
    }
}
