//! Reads a PDF. A PDF says only where each glyph goes, so lines, columns, paragraphs and headings are all inferred.
//!
//! The steps, in order, are `drawing`, `margins`, `bidi`, `columns`, `paragraphs`, `headings` and `structure`.
//! Distances are often given in ems: multiples of the size of the text.

mod addresses;
mod authors;
mod bidi;
mod columns;
mod drawing;
mod fonts;
mod fragments;
mod headings;
mod hyphens;
mod labels;
mod lines;
mod links;
mod margins;
mod markers;
mod metadata;
mod paragraphs;
mod streams;
mod structure;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod vertical;

use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use scrape_plugin_sdk::prelude::*;

use crate::blocks;
use crate::document::Document;
use drawing::Interpreter;
use headings::Outline;
use hyphens::Vocabulary;
use paragraphs::Body;

/// Readers accept a PDF whose signature is within this many bytes of its start.
const MAX_SIGNATURE_OFFSET: usize = 1024;
/// The bytes that start a PDF.
pub const SIGNATURE: &[u8] = b"%PDF-";

/// Returns whether a PDF's signature is near the start of these bytes.
pub fn has_signature(bytes: &[u8]) -> bool {
    bytes.windows(SIGNATURE.len()).take(MAX_SIGNATURE_OFFSET).any(|window| window == SIGNATURE)
}

/// Reads the PDF from `url`. It fails if the file is damaged, needs a password or has no text.
pub fn read(bytes: Vec<u8>, url: &str) -> Result<Document> {
    let pdf = Pdf::new(bytes).map_err(explain)?;
    let mut interpreter = Interpreter::new();
    let mut pages = Vec::new();
    for page in pdf.pages().iter() {
        pages.push(interpreter.read_page(page, links::read(page, url))?);
    }
    let Some(body) = Body::measure(&pages) else { return Err(interpreter.explain_missing_text()) };

    margins::remove_headers_and_footers(&mut pages, body.size);
    if pages.iter().all(|page| page.fragments.is_empty()) {
        return Err(Error::new("the PDF has no text but headers and page numbers; if it is a scan, it needs OCR"));
    }
    let page_count = pages.len();
    let mut columns = Vec::new();
    for (number, mut page) in pages.into_iter().enumerate() {
        bidi::mirror_if_right_to_left(&mut page.fragments);
        columns.extend(columns::split(page.fragments, number));
    }
    let vocabulary = Vocabulary::new(&columns);
    let paragraphs = paragraphs::group(columns, &body, &vocabulary);
    let mut document = metadata::read(&pdf)?;
    let outline = Outline { title: document.title.as_deref(), bookmarks: &metadata::bookmarks(&pdf), page_count };
    let ranks = headings::rank(&paragraphs, &body, &outline);
    let blocks = structure::to_blocks(paragraphs, &ranks, &vocabulary);

    document.title = document.title.or_else(|| blocks::title(&blocks));
    document.text = blocks::to_text(&blocks);
    document.markdown = blocks::to_markdown(&blocks);
    Ok(document)
}

fn explain(error: LoadPdfError) -> Error {
    Error::new(match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => "the PDF is locked with a password",
        LoadPdfError::Decryption(_) => "the PDF is encrypted in a way that cannot be read",
        LoadPdfError::Invalid => "the PDF is damaged: its pages cannot be found",
    })
}
