//! DOCX files that the tests pack themselves.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde_json::json;

use super::{assert_fails, try_file};

const ROOT_LINKS: &str = r#"<Relationships><Relationship Type="x/officeDocument" Target="word/document.xml"/>
    <Relationship Type="x/core-properties" Target="core.xml"/></Relationships>"#;
const LINKS: &str = r#"<Relationships><Relationship Type="x/styles" Target="styles.xml"/>
    <Relationship Type="x/numbering" Target="numbering.xml"/>
    <Relationship Id="r1" Type="x/hyperlink" Target="https://a.example/" TargetMode="External"/></Relationships>"#;
const PROPERTIES: &str = "<p><title>Tides</title><creator>Ann Lee</creator><created>2024-03-05</created></p>";
const STYLES: &str = r#"<styles><style styleId="Kop2"><name val="heading 2"/></style></styles>"#;
const NUMBERING: &str = r#"<numbering><abstractNum abstractNumId="0"><lvl ilvl="0"><numFmt val="decimal"/></lvl>
    <lvl ilvl="1"><numFmt val="bullet"/></lvl></abstractNum><num numId="1"><abstractNumId val="0"/></num></numbering>"#;

/// Returns a zip archive of these paths and contents.
pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = Vec::new();
    let mut directory = Vec::new();
    for (path, content) in files {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(content.as_bytes()).unwrap();
        let packed = encoder.finish().unwrap();
        // The version, the flags, the method and the date, and then the checksum and the lengths.
        let mut header = vec![20, 0, 0, 0, 8, 0, 0, 0, 33, 0];
        for number in [crc32fast::hash(content.as_bytes()) as usize, packed.len(), content.len(), path.len()] {
            header.extend((number as u32).to_le_bytes());
        }
        let offset = (archive.len() as u32).to_le_bytes();
        directory.extend([b"PK\x01\x02\x14\0", &header[..], &[0; 10], &offset, path.as_bytes()].concat());
        archive.extend([b"PK\x03\x04", &header[..], path.as_bytes(), &packed].concat());
    }
    let count = (files.len() as u16).to_le_bytes();
    let size = (directory.len() as u32).to_le_bytes();
    let offset = (archive.len() as u32).to_le_bytes();
    [&archive[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &size, &offset, &[0; 2]].concat()
}

/// Returns a DOCX file with this XML as its body.
pub fn build(body: &str) -> Vec<u8> {
    zip(&[
        ("_rels/.rels", ROOT_LINKS),
        ("core.xml", PROPERTIES),
        ("word/_rels/document.xml.rels", LINKS),
        ("word/styles.xml", STYLES),
        ("word/numbering.xml", NUMBERING),
        ("word/document.xml", &format!(r#"<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>"#)),
    ])
}

#[test]
fn a_docx_gives_its_properties_headings_emphasis_links_lists_and_tables() {
    let body = r#"<p><pPr><pStyle val="Kop2"/></pPr><r><t>Causes</t></r></p>
        <p><r><rPr><b/></rPr><t>Bold </t></r><r><t>and *stars* </t></r><del><r><t>gone</t></r></del>
            <hyperlink id="r1"><r><rPr><i/></rPr><t>link</t></r></hyperlink></p>
        <p><pPr><numPr><numId val="1"/></numPr></pPr><r><t>Moon</t></r></p>
        <p><pPr><numPr><ilvl val="1"/><numId val="1"/></numPr></pPr><r><t>Phase</t></r></p>
        <p><pPr><numPr><numId val="1"/></numPr></pPr><r><t>Sun</t></r></p>
        <tbl><tr><tc><p><r><t>Port</t></r></p></tc><tc><p><r><t>Rise</t></r></p></tc></tr>
            <tr><tc><p><r><t>A|B</t></r></p></tc><tc><p><r><t>4</t></r></p></tc></tr></tbl>"#;

    let record = &try_file("a.docx", build(body), "")[0];

    let expected = "## Causes\n\n**Bold** and \\*stars\\* [*link*](https://a.example/)\n\n\
                    1. Moon\n   - Phase\n2. Sun\n\n| Port | Rise |\n| --- | --- |\n| A\\|B | 4 |";
    assert_eq!(record["markdown"], expected);
    let properties = json!([record["title"], record["authors"], record["published"]]);
    assert_eq!(properties, json!(["Tides", ["Ann Lee"], "2024-03-05"]));
}

#[test]
fn a_damaged_locked_or_oversized_docx_fails_with_the_reason() {
    assert_fails("a.docx", &build("")[..200], "the DOCX file is damaged");
    assert_fails("a.docx", build("<p>"), "the DOCX file is damaged");
    assert_fails("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "locked with a password");
    assert_fails("a.docx", build(&" ".repeat(65 << 20)), "unpacks to more than 64 MB");
    assert_fails("a.docx", build(&("<sdt>".repeat(5000) + &"</sdt>".repeat(5000))), "nested more than 100 deep");
}
