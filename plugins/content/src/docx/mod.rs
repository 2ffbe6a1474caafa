//! Reads a Word document in the DOCX format: a zip archive of XML files, which are called parts.

mod body;
mod numbering;
mod package;
mod runs;
mod styles;
#[cfg(test)]
mod tests;
mod xml;

use reading::tree::non_blank_text;
use scrape_plugin_sdk::parse_date;
use scrape_plugin_sdk::prelude::*;

use crate::blocks::{self, Block};
use crate::document::{Document, split_authors};
use body::Body;
use numbering::Numbering;
use package::{Package, Relationships};
use runs::{NoteKind, NoteReference};
use styles::Styles;

/// The first bytes of a zip archive.
pub const SIGNATURE: &[u8] = b"PK\x03\x04";
/// The usual path of the part that holds the text.
const MAIN_PATH: &str = "word/document.xml";

/// Returns whether an archive has the name of a Word document's main part in it, however damaged it is.
pub fn names_word_part(bytes: &[u8]) -> bool {
    bytes.windows(MAIN_PATH.len()).any(|window| window == MAIN_PATH.as_bytes())
}

/// Reads the zip archive from `url`. It returns `None` if that is not a Word document.
pub fn read(bytes: &[u8], url: &str) -> Result<Option<Document>> {
    let mut package = Package::open(bytes)?;
    let root_links = package.relationships("")?;
    let main_path = root_links.part_of_type("officeDocument").unwrap_or(MAIN_PATH);
    let Some(main_source) = package.read(main_path)? else { return Ok(None) };
    let main = xml::parse(&main_source, main_path)?;
    let Some(content) = xml::child(main.root_element(), "body") else { return Ok(None) };

    let links = package.relationships(main_path)?;
    let styles = package.parse_related(&links, "styles", Styles::read)?.unwrap_or_default();
    let numbering = package.parse_related(&links, "numbering", Numbering::read)?.unwrap_or_default();

    let mut body = Body::new(&styles, numbering, url);
    let mut blocks = body.read(content, &links)?;
    blocks.extend(read_notes(&mut package, &links, &mut body)?);
    if blocks.is_empty() && has_picture(content) {
        return Err(Error::new("the DOCX file has pictures but no text; if it is a scan, it needs OCR"));
    }

    let mut document = package.parse_related(&root_links, "core-properties", read_properties)?.unwrap_or_default();
    document.r#type = "docx";
    document.title = document.title.or_else(|| blocks::title(&blocks));
    document.language = document.language.or_else(|| styles.language.clone());
    document.text = blocks::to_text(&blocks);
    document.markdown = blocks::to_markdown(&blocks);
    Ok(Some(document))
}

fn has_picture(content: xml::Node) -> bool {
    content.descendants().any(|node| matches!(xml::name(node), "drawing" | "pict"))
}

/// Returns the footnotes and endnotes that the body refers to, in the order of the references.
fn read_notes(package: &mut Package, links: &Relationships, body: &mut Body) -> Result<Vec<Block>> {
    let mut numbers = body.note_numbers().clone();
    let mut notes = Vec::new();
    for (kind, part_type) in [(NoteKind::Footnote, "footnotes"), (NoteKind::Endnote, "endnotes")] {
        let Some(path) = links.part_of_type(part_type) else { continue };
        let Some(source) = package.read(path)? else { continue };
        let note_links = package.relationships(path)?;
        for note in xml::parse(&source, path)?.root_element().children() {
            let Some(id) = xml::attribute(note, "id") else { continue };
            if let Some(number) = numbers.remove(&NoteReference { kind, id: id.to_owned() }) {
                notes.push((number, body.read_flat(note, &note_links)?));
            }
        }
    }
    notes.sort_by_key(|(number, _)| *number);
    Ok(notes.into_iter().map(|(number, spans)| Block::Note(number, spans)).collect())
}

/// Reads the core properties into a document that has no content yet.
fn read_properties(root: xml::Node) -> Document {
    let property = |name| xml::child(root, name)?.text().and_then(non_blank_text);
    Document {
        title: property("title"),
        authors: split_authors(&property("creator").unwrap_or_default()),
        published: property("created").and_then(|date| parse_date(&date, None)),
        language: property("language"),
        ..Document::default()
    }
}
