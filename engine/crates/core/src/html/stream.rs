//! Reading a page through lol_html, which builds no tree: for its declared charset, and for its links.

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

use super::{Links, TooComplex};
use crate::charset;
use scrape_dom::budget;

/// For open elements, on top of the longest tag, which the body's own limit bounds.
const MAX_NESTING_MEMORY: usize = 64 << 20;
/// The time limit is checked after each piece.
const PIECE: usize = 64 << 10;

fn selector(css: &str) -> Selector {
    css.parse().expect("the selector is valid")
}

fn stream(body: &[u8], settings: Settings) -> Result<(), TooComplex> {
    let memory = MemorySettings::new().with_max_allowed_memory_usage(2 * body.len() + MAX_NESTING_MEMORY);
    let mut rewriter = HtmlRewriter::new(settings.with_memory_settings(memory).with_strict(false), |_: &[u8]| {});
    let explain = |error| match error {
        RewritingError::ContentHandlerError(error) => TooComplex(error.to_string()),
        _ => TooComplex("its HTML passed the memory limit for open elements".to_owned()),
    };
    let mut clock = budget::ParseBudget::new(body.len());
    for piece in body.chunks(PIECE) {
        clock.check()?;
        rewriter.write(piece).map_err(explain)?;
    }
    rewriter.end().map_err(explain)
}

/// What the first `<meta>` that names a charset says, however late it comes.
pub fn declared_charset(body: &[u8]) -> Option<&'static Encoding> {
    static META: LazyLock<Selector> = LazyLock::new(|| selector("meta"));
    let is_mention = |at: usize| body.get(at - 1..at + 6).is_some_and(|word| word.eq_ignore_ascii_case(b"charset"));
    memchr::memchr2_iter(b'h', b'H', body).find(|&at| at > 0 && is_mention(at))?;
    let mut found = None;
    let on_meta = |element: &mut Element| -> HandlerResult {
        let attribute = |name| element.get_attribute(name).unwrap_or_default();
        let is_header = || attribute("http-equiv").trim().eq_ignore_ascii_case("content-type");
        let in_header = || charset::in_content_type(&attribute("content")).filter(|_| is_header());
        found = charset::for_label(&attribute("charset")).or_else(in_header);
        if found.is_some() { Err("there is no need to read on".into()) } else { Ok(()) }
    };
    let handlers = (Cow::Borrowed(&*META), ElementContentHandlers::default().element(on_meta));
    // A page that is past a limit is refused when its links or its DOM are asked for.
    _ = stream(body, Settings::new().append_element_content_handler(handlers));
    found.map(charset::as_declared_inside)
}

pub fn links(body: &[u8], encoding: &'static Encoding) -> Result<Links, TooComplex> {
    let Some(encoding) = AsciiCompatibleEncoding::new(encoding) else {
        return links(encoding.decode(body).0.as_bytes(), UTF_8);
    };
    let links = RefCell::default();
    let noscript = scan(body, encoding, &links)?;
    if !noscript.is_empty() {
        scan(noscript.as_bytes(), AsciiCompatibleEncoding::utf_8(), &links)?;
    }
    Ok(links.into_inner())
}

/// Returns what is inside `<noscript>`, which lol_html takes for text, as a browser with scripts does.
fn scan(body: &[u8], encoding: AsciiCompatibleEncoding, links: &RefCell<Links>) -> Result<String, TooComplex> {
    static LINKS: LazyLock<[Selector; Links::TAGS.len()]> = LazyLock::new(|| Links::TAGS.map(selector));
    static NOSCRIPT: LazyLock<Selector> = LazyLock::new(|| selector("noscript"));
    static TEMPLATE: LazyLock<Selector> = LazyLock::new(|| selector("template"));

    let (mut noscript, open_templates) = (String::new(), &Rc::new(Cell::new(0_u32)));
    let mut settings = Settings::new().with_encoding(encoding);
    for (tag, selector) in Links::TAGS.into_iter().zip(&*LINKS) {
        let on_element = move |element: &mut Element| -> HandlerResult {
            let decode =
                |value: String| if value.contains('&') { htmlize::unescape_attribute(value).into() } else { value };
            if open_templates.get() == 0 {
                links
                    .borrow_mut()
                    .note(tag, |name| element.get_attribute(name).map(decode))
                    .map_err(|limit| limit.0)?;
            }
            Ok(())
        };
        let handlers = ElementContentHandlers::default().element(on_element);
        settings = settings.append_element_content_handler((Cow::Borrowed(selector), handlers));
    }
    let in_noscript = ElementContentHandlers::default().text(|text: &mut TextChunk| -> HandlerResult {
        noscript.extend((open_templates.get() == 0).then_some(text.as_str()));
        Ok(())
    });
    let on_template = ElementContentHandlers::default().element(|element: &mut Element| -> HandlerResult {
        if !element.has_attribute("shadowrootmode")
            && let Some(at_end) = element.end_tag_handlers()
        {
            let open = Rc::clone(open_templates);
            open.set(open.get() + 1);
            at_end.push(Box::new(move |_| {
                open.set(open.get() - 1);
                Ok(())
            }));
        }
        Ok(())
    });
    let settings = settings
        .append_element_content_handler((Cow::Borrowed(&*NOSCRIPT), in_noscript))
        .append_element_content_handler((Cow::Borrowed(&*TEMPLATE), on_template));
    stream(body, settings)?;
    Ok(noscript)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_reads_the_same_wherever_its_pieces_end() {
        let page = "<base href=/b/><a href='表?a=1&amp;b=2'>表</a><!-- <a href=no> --><script>'<a href=no>'</script>\
            <template><a href=no><template></template><a href=no></template><noscript><a href=ソ></noscript>\
            <meta name=BOT content=NoFollow><meta charset=shift_jis><link rel='Next' href=2><iframe src=f></iframe>";
        for padding in PIECE - page.len()..PIECE {
            let page = " ".repeat(padding) + page;
            let shift_jis = encoding_rs::SHIFT_JIS.encode(&page).0.into_owned();
            let utf_16 = "\u{feff}".encode_utf16().chain(page.encode_utf16()).flat_map(u16::to_be_bytes).collect();
            for (body, name) in [(shift_jis, "Shift_JIS"), (utf_16, "UTF-16BE")] {
                let encoding = charset::choose(&body, None, || declared_charset(&body), "");
                let found = links(&body, encoding).unwrap();
                assert_eq!(
                    (encoding.name(), found.base.as_deref(), found.is_nofollow_for("bot")),
                    (name, Some("/b/"), true)
                );
                assert_eq!(found.hrefs, ["表?a=1&b=2", "2", "f", "ソ"]);
            }
        }
    }
}
