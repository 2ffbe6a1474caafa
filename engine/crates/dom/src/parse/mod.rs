//! The HTML standard's parser, for a page that is entirely in memory. A page that exceeds a limit gives an error, never
//! a partial tree.
//!
//! The [`tokenizer`] splits the page into tags and text, and the [`builder`] puts each token into the tree by the rules
//! in [`modes`]. The names of the steps are those of <https://html.spec.whatwg.org/multipage/parsing.html>. In the few
//! corners where html5ever differs from that text, this parser does as html5ever does, and a test compares the two.
//!
//! A page that is served as XML is given to [`xml`] first.

mod builder;
mod delimiters;
mod doctype;
mod edit;
mod foreign_names;
mod formatting;
mod limits;
mod modes;
mod open_elements;
mod references;
mod token;
mod tokenizer;
mod xml;

use builder::Builder;
use memchr::{memchr, memchr2};
pub use references::decode_attribute;
use token::Kind;
use tokenizer::Tokenizer;

use crate::LimitExceeded;
use crate::tree::Dom;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Returns whether a media type, in lower case and without parameters, is that of some kind of XML.
pub fn is_xml_type(media_type: &str) -> bool {
    media_type.ends_with("/xml") || media_type.ends_with("+xml")
}

impl Dom {
    /// Parses a page as XML if its media type says so and it is well formed, and otherwise as HTML.
    pub fn parse_as(text: &str, media_type: &str) -> Result<Self, LimitExceeded> {
        if is_xml_type(media_type) {
            let source = normalize_newlines(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text));
            match xml::build(&source, text.len()) {
                Ok(dom) => return Ok(dom),
                Err(xml::Error::Limit(exceeded)) => return Err(exceeded),
                Err(xml::Error::Malformed) => {}
            }
        }
        Self::parse(text)
    }

    /// Parses a page as a browser with scripting disabled would. Malformed HTML is repaired, so the only error is an
    /// exceeded limit.
    pub fn parse(html: &str) -> Result<Self, LimitExceeded> {
        let source = html.strip_prefix(BYTE_ORDER_MARK).unwrap_or(html);
        // Most pages have neither byte, and this one search saves all later work on them.
        if memchr2(b'\r', 0, source.as_bytes()).is_none() {
            return build(source, html.len(), false);
        }
        let has_nul = memchr(0, source.as_bytes()).is_some();
        build(&normalize_newlines(source), html.len(), has_nul)
    }
}

/// Parses `source`, which has no carriage return. The limits are those for a page of `page_bytes`.
fn build(source: &str, page_bytes: usize, has_nul: bool) -> Result<Dom, LimitExceeded> {
    let mut tokenizer = Tokenizer::new(source, has_nul);
    let mut builder = Builder::new(source, page_bytes, has_nul);
    builder.limits.check_size(&builder.dom)?;

    loop {
        let token = match builder.next_text.take() {
            Some(kind) => tokenizer.read_element_text(kind, &mut builder.dom),
            None => {
                let allows_cdata = builder.open.is_in_foreign_element();
                tokenizer.read_token(allows_cdata, &mut builder.dom, &mut builder.limits)?
            }
        };
        builder.limits.check_size(&builder.dom)?;
        builder.limits.check_time()?;
        if token.kind == Kind::EndOfFile {
            break;
        }
        builder.process(token);
    }

    builder.finish();
    builder.limits.check_size(&builder.dom)?;
    limits::check_depth(&builder.dom)?;
    Ok(builder.dom)
}

/// Replaces each carriage return, and each pair of a carriage return and a line feed, with one line feed.
fn normalize_newlines(source: &str) -> String {
    let mut normalized = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(index) = memchr(b'\r', rest.as_bytes()) {
        normalized.push_str(&rest[..index]);
        rest = &rest[index + 1..];
        if !rest.starts_with('\n') {
            normalized.push('\n');
        }
    }
    normalized.push_str(rest);
    normalized
}
