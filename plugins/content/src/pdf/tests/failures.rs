//! PDFs that cannot be read, and the reasons that are given.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::ZlibEncoder;

use super::sample::{Sample, line, stream};

fn compress(data: impl Read) -> Vec<u8> {
    let mut packed = Vec::new();
    ZlibEncoder::new(data, Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}

fn assert_fails(sample: &Sample, reason: &str) {
    let message = sample.read().err().unwrap().to_string();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn a_stream_that_unpacks_to_a_huge_size_fails_wherever_it_is() {
    let once = compress(io::repeat(b' ').take(101 << 20));
    let twice = compress(&once[..]);
    for object in [stream("/Filter /FlateDecode", &once), stream("/Filter [/FlateDecode /FlateDecode]", &twice)] {
        let sample = |font| Sample { objects: vec![object.clone()], ..Sample::page(&[line(font, 10, 72, 600, "Hi")]) };
        let font = "/U << /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 4 0 R >>";
        let reason = "unpacks to more than 100 MB";

        assert_fails(&Sample { fonts: font.to_owned(), ..sample("U") }, reason);
        assert_fails(&Sample { catalog_entries: "/Metadata 4 0 R".to_owned(), ..sample("R") }, reason);
        assert_fails(&Sample { page_entries: "/Contents 4 0 R".to_owned(), ..sample("R") }, reason);
    }
}

#[test]
fn a_page_that_saves_its_state_without_end_fails() {
    assert_fails(&Sample::page(&["q ".repeat(100_001)]), "more than 100,000 graphics states");
}

#[test]
fn a_scan_with_a_stamp_on_each_page_fails() {
    let pages = vec![line("R", 8, 400, 20, "Scanned with a phone"); 3];

    assert_fails(&Sample { pages, ..Sample::default() }, "if it is a scan, it needs OCR");
}
