//! Tests that pack a DOCX file and check the Markdown that is read from it.

use std::io::Write;

use scrape_plugin_sdk::Result;

use crate::document::Document;

const LINKS: &str = r#"<Relationships><Relationship Type="x/footnotes" Target="footnotes.xml"/>
    <Relationship Type="x/numbering" Target="numbering.xml"/></Relationships>"#;
const FOOTNOTES: &str = r#"<footnotes><footnote id="7"><p><r><t>At Brest.</t></r></p></footnote></footnotes>"#;
const NUMBERING: &str = r#"<numbering><abstractNum abstractNumId="0"><lvl ilvl="0"/></abstractNum>
    <num numId="1"><abstractNumId val="0"/></num></numbering>"#;
const NOTE_REFERENCE: &str = r#"<r><footnoteReference id="7"/></r>"#;

/// Reads a DOCX file that has this XML as its body.
fn read(body: &str) -> Result<Option<Document>> {
    let main = format!("<document><body>{body}</body></document>");
    let parts = [
        ("word/document.xml", main.as_str()),
        ("word/_rels/document.xml.rels", LINKS),
        ("word/footnotes.xml", FOOTNOTES),
        ("word/numbering.xml", NUMBERING),
    ];
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (path, content) in parts {
        let (mut entry, config) = archive.new_file(path).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(content.as_bytes()).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    super::read(&bytes, "https://a.example/a.docx")
}

fn markdown(body: &str) -> String {
    read(body).unwrap().unwrap().markdown
}

fn styled(style: &str, text: &str, more_runs: &str) -> String {
    format!(r#"<p><pPr><pStyle val="{style}"/></pPr><r><t>{text}</t></r>{more_runs}</p>"#)
}

#[test]
fn sections_are_one_level_below_the_title() {
    let sections = styled("Heading1", "Causes", "") + &styled("Heading2", "In C#", "");

    assert_eq!(markdown(&sections), "# Causes\n\n## In C\\#");
    assert_eq!(markdown(&(styled("Title", "Tides", "") + &sections)), "# Tides\n\n## Causes\n\n### In C\\#");
}

#[test]
fn a_reference_to_a_footnote_is_kept_in_a_heading_and_on_its_own() {
    assert_eq!(markdown(&styled("Heading1", "Causes", NOTE_REFERENCE)), "# Causes[^1]\n\n[^1]: At Brest.");
    assert_eq!(markdown(&format!("<p>{NOTE_REFERENCE}</p>")), "[^1]\n\n[^1]: At Brest.");
}

#[test]
fn a_text_box_is_read_once_after_its_paragraph() {
    let content = "<txbxContent><p><r><t>Boxed</t></r></p></txbxContent>";
    let shape =
        format!("<AlternateContent><Choice>{content}</Choice><Fallback>{content}</Fallback></AlternateContent>");

    assert_eq!(markdown(&format!("<p><r>{shape}<t>Anchor</t></r></p>")), "Anchor\n\nBoxed");
}

#[test]
fn a_deleted_item_is_not_counted() {
    let list = r#"<numPr><numId val="1"/></numPr>"#;
    let deleted = format!("<p><pPr>{list}<rPr><del/></rPr></pPr><del><r><delText>Wind</delText></r></del></p>");

    assert_eq!(markdown(&format!("{deleted}<p><pPr>{list}</pPr><r><t>Moon</t></r></p>")), "1. Moon");
}

#[test]
fn a_file_that_has_only_pictures_fails() {
    let message = read("<p><r><drawing/></r></p>").err().unwrap().to_string();

    assert!(message.contains("it needs OCR"), "{message}");
}

#[test]
fn a_link_in_a_field_keeps_its_anchor() {
    let field = r#"<p><fldSimple instr='HYPERLINK "b.html" \l "moon"'><r><t>Moon</t></r></fldSimple></p>"#;

    assert_eq!(markdown(field), "[Moon](https://a.example/b.html#moon)");
}
