//! Reads what a PDF says about itself: its properties and its bookmarks.

use std::borrow::Cow;
use std::collections::HashSet;

use hayro_syntax::Pdf;
use hayro_syntax::object::{self, DateTime, Dict, Stream};
use reading::tree::non_blank_text;
use scrape_plugin_sdk::{Result, parse_date};

use super::fonts::normalise;
use super::streams;
use crate::document::{Document, split_authors};

/// The characters of PDFDocEncoding from 0x80 to 0xa0. The rest of it is Latin-1.
const HIGH_CHARACTERS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
/// What programs write as the title or the author when the user has given none, in lower case.
const PLACEHOLDERS: [&str; 6] = ["untitled", "(anonymous)", "anonymous", "unknown", "(unspecified)", "about:blank"];
/// A title that ends in one of these is the name of the file that the PDF was made from.
const SOURCE_EXTENSIONS: [&str; 9] = [".doc", ".docx", ".dvi", ".tex", ".indd", ".pdf", ".odt", ".qxd", ".html"];

/// An entry in the outline that a PDF reader shows beside the pages.
pub struct Bookmark {
    /// Its text.
    pub title: String,
    /// Its depth in the outline, from 1.
    pub level: usize,
}

/// Reads the properties into a document that has no content yet. They are in a dictionary, in XMP, or in both.
pub fn read(pdf: &Pdf) -> Result<Document> {
    let catalog = catalog(pdf);
    let xmp_bytes = match catalog.get::<Stream>("Metadata") {
        Some(stream) => streams::unpack(&stream)?.unwrap_or_default(),
        None => Cow::default(),
    };
    let xmp_text = String::from_utf8_lossy(&xmp_bytes);
    let xmp = roxmltree::Document::parse(&xmp_text).ok();
    let from_xmp = |name| xmp.as_ref().map(|xmp| xmp_values(xmp, name)).unwrap_or_default();

    let properties = pdf.metadata();
    let title = properties.title.as_deref().map(decode_string);
    let mut titles = title.into_iter().chain(from_xmp("title")).filter_map(|title| non_blank_text(&normalise(&title)));
    let mut authors = split_authors(&normalise(&decode_string(properties.author.as_deref().unwrap_or_default())));
    if authors.is_empty() {
        authors = from_xmp("creator");
    }
    authors.retain(|name| !is_placeholder(name));
    let created = properties.creation_date.map(format_date).or_else(|| from_xmp("CreateDate").pop());
    let language = catalog.get::<object::String>("Lang").map(|tag| decode_string(tag.as_bytes()));

    Ok(Document {
        title: titles.find(|title| !is_placeholder(title)),
        r#type: "pdf",
        authors,
        published: created.and_then(|date| parse_date(&date, None)),
        language: language.as_deref().and_then(non_blank_text),
        ..Document::default()
    })
}

/// Returns the bookmarks in the order of the document.
pub fn bookmarks(pdf: &Pdf) -> Vec<Bookmark> {
    let mut bookmarks = Vec::new();
    let mut seen = HashSet::new();
    let first = catalog(pdf).get::<Dict>("Outlines").and_then(|outline| outline.get_ref("First"));
    let mut pending = vec![(first, 1)];
    while let Some((reference, level)) = pending.pop() {
        let Some(reference) = reference.filter(|&reference| seen.insert(reference)) else { continue };
        let Some(entry) = pdf.xref().get::<Dict>(reference.into()) else { continue };
        if let Some(title) = entry.get::<object::String>("Title") {
            bookmarks.push(Bookmark { title: normalise(&decode_string(title.as_bytes())), level });
        }
        pending.push((entry.get_ref("Next"), level));
        pending.push((entry.get_ref("First"), level + 1));
    }
    bookmarks
}

/// Decodes a string that is meant for people. It is in PDFDocEncoding unless it starts with a byte order mark.
pub fn decode_string(bytes: &[u8]) -> String {
    let (rest, read_unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => return String::from_utf8_lossy(rest).into_owned(),
        _ => return bytes.iter().map(|&byte| decode_byte(byte)).collect(),
    };
    let units: Vec<u16> = rest.as_chunks().0.iter().map(|&pair| read_unit(pair)).collect();
    String::from_utf16_lossy(&units)
}

fn decode_byte(byte: u8) -> char {
    let high_character = byte.checked_sub(0x80).and_then(|index| HIGH_CHARACTERS.chars().nth(index.into()));
    high_character.unwrap_or(char::from(byte))
}

fn catalog(pdf: &Pdf) -> Dict<'_> {
    pdf.xref().get(pdf.xref().root_id()).unwrap_or_default()
}

/// Returns the texts inside the first XMP property with this name.
fn xmp_values(xmp: &roxmltree::Document, name: &str) -> Vec<String> {
    let Some(property) = xmp.descendants().find(|node| node.tag_name().name() == name) else { return Vec::new() };
    property.descendants().filter(|node| node.is_text()).filter_map(|node| non_blank_text(node.text()?)).collect()
}

fn is_placeholder(text: &str) -> bool {
    let text = text.to_lowercase();
    let is_file_name = SOURCE_EXTENSIONS.iter().any(|extension| text.ends_with(extension));
    is_file_name || text.starts_with("microsoft word - ") || PLACEHOLDERS.contains(&text.as_str())
}

fn format_date(date: DateTime) -> String {
    let DateTime { year, month, day, hour, minute, second, utc_offset_hour, utc_offset_minute } = date;
    let offset = format!("{utc_offset_hour:+03}:{utc_offset_minute:02}");
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{offset}")
}
