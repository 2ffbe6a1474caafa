//! Decodes bodies in every coding, with right and wrong labels, split into chunks of many sizes.

use std::io::{Read, Write};

use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flate2::{Compression, GzBuilder};

use super::{Decompressor, Error};

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(data: &[u8]) -> Vec<u8> {
    read_all(GzEncoder::new(data, Compression::fast()))
}

fn gzip_with_optional_fields(data: &[u8]) -> Vec<u8> {
    read_all(GzBuilder::new().filename("a").comment("b").extra([1, 2]).read(data, Compression::none()))
}

/// Returns a gzip stream that is flushed but never finished.
fn unfinished_gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.flush().unwrap();
    encoder.get_ref().clone()
}

fn zlib(data: &[u8]) -> Vec<u8> {
    read_all(ZlibEncoder::new(data, Compression::fast()))
}

fn brotli(data: &[u8]) -> Vec<u8> {
    read_all(brotli::CompressorReader::new(data, 4096, 4, 22))
}

fn zstd(data: &[u8]) -> Vec<u8> {
    zstd::encode_all(data, 1).unwrap()
}

/// Decodes a body in chunks whose sizes come from `chunk_size`.
fn decode(label: &str, mut body: &[u8], limit: usize, mut chunk_size: impl FnMut() -> usize) -> Result<Vec<u8>, Error> {
    let mut decompressor = Decompressor::new(label.split(','));
    let mut output = Vec::new();

    while !body.is_empty() {
        let chunk = body.split_off(..chunk_size().min(body.len())).unwrap();
        let remaining = limit - output.len();
        decompressor.push(Some(chunk), &mut output, remaining)?;
    }

    let remaining = limit - output.len();
    decompressor.push(None, &mut output, remaining)?;
    Ok(output)
}

fn page(items: usize) -> Vec<u8> {
    (0..items).flat_map(|n| format!("<li>café {}</li>", n * 7919 % 1013).into_bytes()).collect()
}

#[test]
fn every_coding_and_mislabelling_reads_the_same_at_any_split() {
    let mut rng = fastrand::Rng::with_seed(6);

    for page in [page(0), page(1), page(5000)] {
        let (first, second) = page.split_at(page.len() / 3);
        for (name, label, body) in [
            ("plain", "", page.clone()),
            ("gzip", "GZIP", gzip(&page)),
            ("gzip with a name", "gzip", gzip_with_optional_fields(&page)),
            ("two members", "gzip", [gzip(first), gzip(second)].concat()),
            ("junk after gzip", "gzip", [gzip(&page), b"<!-- 0.2s -->".into()].concat()),
            ("a line break before gzip", "gzip", [b"\r\n".into(), gzip(&page)].concat()),
            ("no trailer", "gzip", gzip(&page).split_last_chunk::<8>().unwrap().0.into()),
            ("flushed only", "gzip", unfinished_gzip(&page)),
            ("zlib", "deflate", zlib(&page)),
            ("raw deflate", "deflate", read_all(DeflateEncoder::new(&page[..], Compression::fast()))),
            ("brotli", "br", brotli(&page)),
            ("zstd", "zstd", zstd(&page)),
            ("two frames and junk", "zstd", [zstd(first), zstd(second), b"\n".into()].concat()),
            ("layers", "gzip, identity, br", brotli(&gzip(&page))),
            ("twice, labelled once", "gzip", gzip(&gzip(&page))),
            ("once, labelled twice", "gzip,gzip", gzip(&page)),
            ("unlabelled gzip", "", gzip(&page)),
            ("gzip as deflate", "deflate", gzip(&page)),
            ("gzip as brotli", "br", gzip(&page)),
            ("zlib as gzip", "gzip", zlib(&page)),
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
