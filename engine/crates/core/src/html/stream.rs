//! Reads a page's declared charset and its links through lol_html, which builds no tree.

use std::ops::ControlFlow;

use encoding_rs::{Encoding, UTF_8};
use lol_html::{AsciiCompatibleEncoding, Namespace, StartTag};

use super::tag_scan::{self, TagNames, TagReader};
use super::{Links, TooComplex};
use crate::charset;

/// Returns the encoding of the first `<meta>` that names one, however late in the page it comes.
pub fn declared_charset(body: &[u8]) -> Option<&'static Encoding> {
    if !mentions_charset(body) {
        return None;
    }

    let mut reader = CharsetReader { found: None };
    // A limit is reported when the page's links or DOM are asked for.
    _ = tag_scan::scan(body, AsciiCompatibleEncoding::utf_8(), &mut reader);
    reader.found.map(charset::as_declared_inside)
}

/// Looks for the first `<meta>` that names an encoding.
struct CharsetReader {
    found: Option<&'static Encoding>,
}

impl TagReader for CharsetReader {
    const NAMES: TagNames = &["meta"];

    fn start_tag(&mut self, _: &str, _: Namespace, tag: &StartTag) -> Result<ControlFlow<()>, TooComplex> {
        self.found = meta_charset(tag);
        Ok(if self.found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

/// Returns whether the word `charset` occurs in any case. Searching for it is much faster than parsing the page.
fn mentions_charset(body: &[u8]) -> bool {
    const WORD: &[u8] = b"charset";

    // The search is for the word's second letter.
    for position in memchr::memchr2_iter(b'h', b'H', body) {
        if let Some(start) = position.checked_sub(1)
            && let Some(candidate) = body.get(start..start + WORD.len())
            && candidate.eq_ignore_ascii_case(WORD)
        {
            return true;
        }
    }
    false
}

/// Returns the encoding that a `<meta charset>` or a `<meta http-equiv=content-type>` names.
fn meta_charset(tag: &StartTag) -> Option<&'static Encoding> {
    let attribute = |name| tag.get_attribute(name).unwrap_or_default();
    if let Some(encoding) = charset::for_label(&attribute("charset")) {
        return Some(encoding);
    }
    if !attribute("http-equiv").trim().eq_ignore_ascii_case("content-type") {
        return None;
    }
    charset::in_content_type(&attribute("content"))
}

/// Returns the links of a page in the given encoding. Those inside `<noscript>` come last.
pub fn links(body: &[u8], encoding: &'static Encoding) -> Result<Links, TooComplex> {
    // lol_html cannot read an encoding such as UTF-16 directly.
    let Some(encoding) = AsciiCompatibleEncoding::new(encoding) else {
        let (text, _, _) = encoding.decode(body);
        return links(text.as_bytes(), UTF_8);
    };

    let mut reader = LinkReader::default();
    tag_scan::scan(body, encoding, &mut reader)?;

    let noscript = std::mem::take(&mut reader.noscript);
    if !noscript.is_empty() {
        reader = LinkReader { links: reader.links, ..LinkReader::default() };
        tag_scan::scan(noscript.as_bytes(), AsciiCompatibleEncoding::utf_8(), &mut reader)?;
    }
    Ok(reader.links)
}

/// Collects a page's links, except for those in templates, whose contents are not on the page.
#[derive(Default)]
struct LinkReader {
    links: Links,
    /// The markup inside `<noscript>`, which needs a pass of its own.
    noscript: String,
    /// The number of open templates, counted from the outermost that is not a declarative shadow root.
    template_depth: u32,
}

impl TagReader for LinkReader {
    const NAMES: TagNames = &["a", "meta", "link", "area", "frame", "iframe", "base", "noscript", "template"];

    fn start_tag(&mut self, name: &str, namespace: Namespace, tag: &StartTag) -> Result<ControlFlow<()>, TooComplex> {
        let is_on_page = self.template_depth == 0;
        match name {
            "template" if namespace == Namespace::Html && !(is_on_page && tag.has_attribute("shadowrootmode")) => {
                self.template_depth += 1;
            }
            _ if is_on_page => self.links.add_element(name, |name| decoded_attribute(tag, name))?,
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn end_tag(&mut self, name: &str) {
        if name == "template" {
            self.template_depth = self.template_depth.saturating_sub(1);
        }
    }

    fn noscript_text(&mut self, text: &str) {
        if self.template_depth == 0 {
            self.noscript.push_str(text);
        }
    }
}

/// Returns an attribute with its character references decoded, which lol_html does not do.
fn decoded_attribute(tag: &StartTag, name: &str) -> Option<String> {
    let value = tag.get_attribute(name)?;
    if !value.contains('&') {
        return Some(value);
    }
    Some(scrape_dom::decode_attribute(&value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::html::tag_scan::CHUNK_BYTES;

    #[test]
    fn a_page_reads_the_same_wherever_its_chunks_end() {
        let page = "<base href=/b/><a href='表?a=1&amp;b=2'>表</a><!-- <a href=no> --><script>'<a href=no>'</script>\
            <template><a href=no><template></template><a href=no></template><noscript><a href=ソ></noscript>\
            <meta name=BOT content=NoFollow><meta charset=shift_jis><link rel='Next' href=2><iframe src=f></iframe>";

        for padding in CHUNK_BYTES - page.len()..CHUNK_BYTES {
            let page = " ".repeat(padding) + page;
            let shift_jis = encoding_rs::SHIFT_JIS.encode(&page).0.into_owned();
            let utf_16 = "\u{feff}".encode_utf16().chain(page.encode_utf16()).flat_map(u16::to_be_bytes).collect();

            for (body, name) in [(shift_jis, "Shift_JIS"), (utf_16, "UTF-16BE")] {
                let encoding = charset::choose(&body, None, || declared_charset(&body), "");
                let found = links(&body, encoding).unwrap();

                assert_eq!(encoding.name(), name);
                assert_eq!(found.base.as_deref(), Some("/b/"));
                assert!(found.is_nofollow_for("bot"));
                assert_eq!(found.hrefs, ["表?a=1&b=2", "2", "f", "ソ"]);
            }
        }
    }
}
