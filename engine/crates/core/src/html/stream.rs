//! Reads a page's declared charset and its links through lol_html, which builds no tree. Each pass has limits on its
//! time and memory.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use lol_html::errors::RewritingError;
use lol_html::html_content::{Element, TextChunk};
use lol_html::{
    AsciiCompatibleEncoding, ElementContentHandlers, HandlerResult, HtmlRewriter, MemorySettings, Selector, Settings,
};
use scrape_dom::budget::ParseBudget;

use super::{Links, TooComplex};
use crate::charset;

/// The memory allowed for open elements. It is added to that for the longest tag, which the body's size bounds.
const MAX_NESTING_BYTES: usize = 64 << 20;
/// A body is parsed in chunks of this size, and the time limit is checked before each.
const CHUNK_BYTES: usize = 64 << 10;

static META: LazyLock<Selector> = LazyLock::new(|| selector("meta"));
static NOSCRIPT: LazyLock<Selector> = LazyLock::new(|| selector("noscript"));
static TEMPLATE: LazyLock<Selector> = LazyLock::new(|| selector("template"));
/// A selector for each of [`Links::TAGS`], in the same order.
static LINK_SELECTORS: LazyLock<[Selector; Links::TAGS.len()]> = LazyLock::new(|| Links::TAGS.map(selector));

fn selector(css: &str) -> Selector {
    css.parse().expect("the selector is valid")
}

/// Returns the encoding of the first `<meta>` that names one, however late in the page it comes.
pub fn declared_charset(body: &[u8]) -> Option<&'static Encoding> {
    if !mentions_charset(body) {
        return None;
    }

    let mut found = None;
    let on_meta = ElementContentHandlers::default().element(|element: &mut Element| -> HandlerResult {
        found = meta_charset(element);
        // An error is the only way to stop lol_html early.
        if found.is_some() { Err("there is no need to read on".into()) } else { Ok(()) }
    });
    // An error is either that early stop or a limit, which is reported when the page's links or DOM are asked for.
    _ = parse(body, Settings::new().append_element_content_handler((Cow::Borrowed(&*META), on_meta)));

    found.map(charset::as_declared_inside)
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
fn meta_charset(element: &Element) -> Option<&'static Encoding> {
    let attribute = |name| element.get_attribute(name).unwrap_or_default();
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

    let links = RefCell::default();
    let noscript = collect_links(body, encoding, &links)?;
    if !noscript.is_empty() {
        collect_links(noscript.as_bytes(), AsciiCompatibleEncoding::utf_8(), &links)?;
    }
    Ok(links.into_inner())
}

/// Adds a page's links to `links`, except for those in templates.
///
/// Returns the markup inside `<noscript>`, which lol_html treats as text, as a browser with scripts does.
fn collect_links(body: &[u8], encoding: AsciiCompatibleEncoding, links: &RefCell<Links>) -> Result<String, TooComplex> {
    let templates = &OpenTemplates::default();
    let mut noscript = String::new();
    let mut settings = Settings::new().with_encoding(encoding);

    for (tag, selector) in Links::TAGS.into_iter().zip(&*LINK_SELECTORS) {
        let on_link = ElementContentHandlers::default().element(move |element: &mut Element| -> HandlerResult {
            if templates.is_empty() {
                let added = links.borrow_mut().add_element(tag, |name| decoded_attribute(element, name));
                added.map_err(|TooComplex(message)| message)?;
            }
            Ok(())
        });
        settings = settings.append_element_content_handler((Cow::Borrowed(selector), on_link));
    }

    let on_noscript = ElementContentHandlers::default().text(|text: &mut TextChunk| -> HandlerResult {
        if templates.is_empty() {
            noscript.push_str(text.as_str());
        }
        Ok(())
    });
    let on_template = ElementContentHandlers::default().element(|element: &mut Element| -> HandlerResult {
        templates.enter(element);
        Ok(())
    });
    let settings = settings
        .append_element_content_handler((Cow::Borrowed(&*NOSCRIPT), on_noscript))
        .append_element_content_handler((Cow::Borrowed(&*TEMPLATE), on_template));

    parse(body, settings)?;
    Ok(noscript)
}

/// The number of templates around the parser's position. Their contents are not on the page.
#[derive(Default)]
struct OpenTemplates(Rc<Cell<u32>>);

impl OpenTemplates {
    fn is_empty(&self) -> bool {
        self.0.get() == 0
    }

    /// Counts a `<template>` until its end tag. A declarative shadow root is on the page, and is not counted.
    fn enter(&self, template: &mut Element) {
        if template.has_attribute("shadowrootmode") {
            return;
        }
        let Some(end_tag_handlers) = template.end_tag_handlers() else { return };

        let count = Rc::clone(&self.0);
        count.set(count.get() + 1);
        end_tag_handlers.push(Box::new(move |_| {
            count.set(count.get() - 1);
            Ok(())
        }));
    }
}

/// Returns an attribute with its character references decoded, which lol_html does not do.
fn decoded_attribute(element: &Element, name: &str) -> Option<String> {
    let value = element.get_attribute(name)?;
    if value.contains('&') { Some(htmlize::unescape_attribute(value).into_owned()) } else { Some(value) }
}

/// Runs the handlers in `settings` over a body, within the limits on time and memory.
fn parse(body: &[u8], settings: Settings) -> Result<(), TooComplex> {
    let memory = MemorySettings::new().with_max_allowed_memory_usage(2 * body.len() + MAX_NESTING_BYTES);
    let discard_output = |_: &[u8]| {};
    let mut rewriter = HtmlRewriter::new(settings.with_memory_settings(memory).with_strict(false), discard_output);

    let mut budget = ParseBudget::new(body.len());
    for chunk in body.chunks(CHUNK_BYTES) {
        budget.check()?;
        rewriter.write(chunk).map_err(explain)?;
    }
    rewriter.end().map_err(explain)
}

fn explain(error: RewritingError) -> TooComplex {
    match error {
        RewritingError::ContentHandlerError(error) => TooComplex(error.to_string()),
        _ => TooComplex("its HTML passed the memory limit for open elements".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
