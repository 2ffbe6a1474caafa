//! Chooses the reader for a response that is not a web page. Its bytes count for more than its media type.

use scrape_plugin_sdk::prelude::*;

use crate::document::Document;
use crate::{docx, pdf, text_file};

/// The media type of a DOCX file.
const DOCX_TYPE: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
/// The first bytes of the container that Office uses for its older formats, and for any file that has a password.
const OLE_SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0";

/// Reads a PDF, a DOCX file, plain text or Markdown. It returns `None` for anything else.
pub fn read(page: &Page) -> Result<Option<Document>> {
    let media_type = page.media_type();
    let bytes = page.bytes();
    let is_text = matches!(media_type.as_str(), "text/plain" | "text/markdown" | "text/x-markdown");
    let url = page.url();
    let path = url.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase();
    let claims_docx = media_type == DOCX_TYPE || (path.ends_with(".docx") && !is_text);

    if bytes.starts_with(docx::SIGNATURE) {
        return match docx::read(&bytes, &url) {
            Ok(None) if claims_docx => Err(Error::new("the DOCX file is damaged: it holds no document")),
            // Any other archive that cannot be read is not this plugin's concern.
            Err(_) if !claims_docx && !docx::names_word_part(&bytes) => Ok(None),
            result => result,
        };
    }
    if bytes.starts_with(pdf::SIGNATURE) {
        return pdf::read(bytes, &url).map(Some);
    }
    if matches!(media_type.as_str(), "application/pdf" | "application/x-pdf") {
        if !pdf::has_signature(&bytes) {
            return Err(Error::new("the PDF is damaged, or is another sort of file: it does not start with %PDF"));
        }
        return pdf::read(bytes, &url).map(Some);
    }
    if claims_docx && bytes.starts_with(OLE_SIGNATURE) {
        return Err(Error::new("the DOCX file is locked with a password, or is in the older .doc format"));
    }
    if claims_docx {
        return Err(Error::new("the DOCX file is damaged, or is another sort of file: it is not a zip archive"));
    }
    Ok(is_text.then(|| text_file::read(&page.text())))
}
