//! Unpacks a PDF's streams within a limit. The parser has none, so a stream is measured before the parser sees it.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use hayro_syntax::Filter;
use hayro_syntax::object::Stream;
use scrape_plugin_sdk::{Error, Result};

/// The most bytes that one stream unpacks to.
const MAX_STREAM_BYTES: u64 = 100 << 20;
/// One pass of Flate compression shrinks data at most this many times.
const MAX_FLATE_RATIO: u64 = 1032;
/// The most passes of compression that are measured. Real files have one.
const MAX_PASSES: usize = 8;

/// Returns a stream's data, or `None` if it is damaged: one such stream does not spoil the rest of the document.
pub fn unpack<'a>(stream: &Stream<'a>) -> Result<Option<Cow<'a, [u8]>>> {
    check_size(stream)?;
    Ok(stream.decoded_data().ok())
}

/// Fails if a stream's Flate compression unpacks to too much. Nothing is kept in memory.
pub fn check_size(stream: &Stream) -> Result<()> {
    let pass_count = stream.filters().iter().take_while(|&&filter| filter == Filter::FlateDecode).count();
    let packed = stream.raw_data();
    let mut upper_bound = packed.len() as u64;
    let mut reader: Box<dyn Read> = Box::new(&*packed);
    for _ in 0..pass_count.min(MAX_PASSES) {
        upper_bound = upper_bound.saturating_mul(MAX_FLATE_RATIO);
        reader = Box::new(ZlibDecoder::new(reader));
    }
    if upper_bound <= MAX_STREAM_BYTES {
        return Ok(());
    }
    match io::copy(&mut reader.take(MAX_STREAM_BYTES + 1), &mut io::sink()) {
        Ok(size) if size > MAX_STREAM_BYTES => {
            Err(Error::new("the PDF is too large: one of its streams unpacks to more than 100 MB"))
        }
        // The parser recovers what it can from a damaged stream.
        Ok(_) | Err(_) => Ok(()),
    }
}
