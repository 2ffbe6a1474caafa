//! Links, streamed through lol_html.
//!
//! A page may declare its charset late or never, so the scan reads bytes as windows-1252, which keeps every byte, and
//! the values are decoded once the charset is known. That suits any encoding in which markup is ASCII.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use lol_html::html_content::TextChunk;
use lol_html::send::{Element, ElementContentHandlers, HtmlRewriter, Settings};
use lol_html::{AsciiCompatibleEncoding, HandlerResult, MemorySettings, Selector};
use url::Url;

use super::TooComplex;
use super::dom::budget;
use crate::console;
use crate::fetch::charset;

const MAX_LINKS: usize = 250_000;
/// For open elements, on top of the longest tag, which the body's own limit bounds.
const MAX_NESTING_MEMORY: usize = 64 << 20;
/// The time limit is checked after each piece.
const PIECE: usize = 32 << 10;

/// What a page says about where to go next. The links are decoded but not yet resolved.
#[derive(Debug, Default, PartialEq)]
pub struct Links {
    pub hrefs: Vec<String>,
    pub base: Option<String>,
    pub nofollow: bool,
}

#[derive(Default)]
struct Found {
    links: Links,
    charset: Option<&'static Encoding>,
    /// lol_html skips what is inside `<noscript>`, as a browser with scripts does, so that is scanned afterwards.
    noscript: String,
    open_templates: u32,
    /// The name that `<meta name=...>` may use for this crawler.
    agent: String,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Found>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Found> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Rewriter = HtmlRewriter<'static, fn(&[u8])>;

pub struct LinkScanner {
    rewriter: Rewriter,
    found: Shared,
    max_body: usize,
    bytes: usize,
    spent: Duration,
}

impl LinkScanner {
    pub fn new(agent: &str, max_body: usize) -> Self {
        let found = Shared::default();
        agent.clone_into(&mut found.lock().agent);
        Self { rewriter: rewriter(&found, max_body), found, max_body, bytes: 0, spent: Duration::ZERO }
    }

    pub fn write(&mut self, chunk: &[u8]) -> Result<(), TooComplex> {
        let (start, before) = (budget::thread_time(), self.spent);
        for piece in chunk.chunks(PIECE) {
            self.rewriter.write(piece).map_err(too_complex)?;
            self.bytes += piece.len();
            self.spent = before + (budget::thread_time() - start);
            budget::check(self.spent, self.bytes)?;
        }
        Ok(())
    }

    /// Ends the scan of `body`, all of which has been written. `choose` is told what `<meta>` declared, if anything.
    pub fn finish(
        self,
        body: &[u8],
        choose: impl FnOnce(Option<&'static Encoding>) -> &'static Encoding,
    ) -> Result<(Links, &'static Encoding), TooComplex> {
        let max_body = self.max_body;
        let found = self.end()?;
        let encoding = choose(found.charset);
        if encoding.is_ascii_compatible() {
            return Ok((decode(found.links, encoding), encoding));
        }
        let mut again = Self::new(&found.agent, max_body);
        again.write(encoding.decode(body).0.as_bytes())?;
        Ok((decode(again.end()?.links, UTF_8), encoding))
    }

    fn end(self) -> Result<Found, TooComplex> {
        let Self { rewriter: first, found, max_body, .. } = self;
        first.end().map_err(too_complex)?;
        let noscript = std::mem::take(&mut found.lock().noscript);
        if !noscript.is_empty() {
            found.lock().open_templates = 0;
            let rewriter = rewriter(&found, max_body);
            let mut inner = Self { rewriter, found: found.clone(), max_body, bytes: 0, spent: Duration::ZERO };
            inner.write(&WINDOWS_1252.encode(&noscript).0)?;
            inner.rewriter.end().map_err(too_complex)?;
        }
        Ok(std::mem::take(&mut found.lock()))
    }
}

fn too_complex(error: lol_html::errors::RewritingError) -> TooComplex {
    TooComplex(match error {
        lol_html::errors::RewritingError::ContentHandlerError(error) => error.to_string(),
        _ => "its HTML passed the memory limit for open elements".to_owned(),
    })
}

fn rewriter(found: &Shared, max_body: usize) -> Rewriter {
    type Handler = fn(&mut Found, &Element);
    static SELECTORS: LazyLock<[(Selector, Handler); 5]> = LazyLock::new(|| {
        let handlers: [(&str, Handler); 5] = [
            ("a[href], area[href]", |found, element| found.links.hrefs.extend(element.get_attribute("href"))),
            ("frame[src], iframe[src]", |found, element| found.links.hrefs.extend(element.get_attribute("src"))),
            ("link[rel][href]", on_link),
            ("base[href]", |found, element| {
                found.links.base = found.links.base.take().or_else(|| element.get_attribute("href"))
            }),
            ("meta", on_meta),
        ];
        handlers.map(|(css, handler)| (selector(css), handler))
    });
    static NOSCRIPT: LazyLock<Selector> = LazyLock::new(|| selector("noscript"));
    static TEMPLATE: LazyLock<Selector> = LazyLock::new(|| selector("template:not([shadowrootmode])"));

    let mut settings = Settings::new_send()
        .with_encoding(AsciiCompatibleEncoding::new(WINDOWS_1252).expect("windows-1252 extends ASCII"))
        .with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(2 * max_body + MAX_NESTING_MEMORY))
        .with_strict(false);
    for (selector, handler) in &*SELECTORS {
        let found = found.clone();
        let handlers = ElementContentHandlers::default().element(move |element: &mut Element| -> HandlerResult {
            let mut found = found.lock();
            if found.open_templates == 0 {
                handler(&mut found, element);
            }
            if found.links.hrefs.len() > MAX_LINKS {
                return Err(
                    format!("it has more than the limit of {} links", console::grouped(MAX_LINKS as u64)).into()
                );
            }
            Ok(())
        });
        settings = settings.append_element_content_handler((Cow::Borrowed(selector), handlers));
    }
    let (in_noscript, in_template) = (found.clone(), found.clone());
    let noscript = ElementContentHandlers::default().text(move |text: &mut TextChunk| -> HandlerResult {
        let mut found = in_noscript.lock();
        if found.open_templates == 0 {
            found.noscript.push_str(text.as_str());
        }
        Ok(())
    });
    // What is in a template is not on the page, and its links are often placeholders.
    let template = ElementContentHandlers::default().element(move |element: &mut Element| -> HandlerResult {
        if let Some(at_end) = element.end_tag_handlers() {
            let found = in_template.clone();
            found.lock().open_templates += 1;
            at_end.push(Box::new(move |_| {
                found.lock().open_templates -= 1;
                Ok(())
            }));
        }
        Ok(())
    });
    let settings = settings
        .append_element_content_handler((Cow::Borrowed(&*NOSCRIPT), noscript))
        .append_element_content_handler((Cow::Borrowed(&*TEMPLATE), template));
    HtmlRewriter::new(settings, |_| {})
}

fn selector(css: &str) -> Selector {
    css.parse().expect("the selector is valid")
}

fn on_link(found: &mut Found, element: &Element) {
    let rel = element.get_attribute("rel").unwrap_or_default().to_ascii_lowercase();
    if rel.split_ascii_whitespace().any(|word| matches!(word, "next" | "prev" | "previous")) {
        found.links.hrefs.extend(element.get_attribute("href"));
    }
}

fn on_meta(found: &mut Found, element: &Element) {
    let attribute = |name| element.get_attribute(name).unwrap_or_default();
    let (name, header) = (attribute("name"), attribute("http-equiv").trim().to_ascii_lowercase());
    if found.charset.is_none() {
        let in_header = || charset::in_content_type(&attribute("content")).filter(|_| header == "content-type");
        found.charset = charset::for_label(&attribute("charset")).or_else(in_header).map(charset::as_declared_inside);
    }
    if header == "refresh" {
        // The quotes around the URL may be written as references, and the URL itself is decoded later.
        let content = attribute("content").replace("&quot;", "\"").replace("&#39;", "'").replace("&#x27;", "'");
        found.links.hrefs.extend(refresh_target(&content).map(str::to_owned));
    } else if !name.is_empty() && ["robots", &found.agent].iter().any(|known| name.trim().eq_ignore_ascii_case(known)) {
        found.links.nofollow |= says_nofollow(&attribute("content"), &found.agent);
    }
}

/// Reads a robots `<meta>` or `X-Robots-Tag` value, which may be addressed to one crawler: `somebot: nofollow`.
pub fn says_nofollow(value: &str, agent: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let is_name = |name: &str| !name.contains(',') && !name.starts_with("max-") && name != "unavailable_after";
    let rules = match value.split_once(':').filter(|(name, _)| is_name(name.trim())) {
        Some((name, _)) if !name.trim().eq_ignore_ascii_case(agent) => return false,
        Some((_, rules)) => rules,
        None => &value,
    };
    // `max-image-preview: none` is not the rule `none`.
    rules
        .split([',', ';'])
        .filter(|rule| !rule.contains(':'))
        .flat_map(str::split_whitespace)
        .any(|rule| matches!(rule, "nofollow" | "none"))
}

/// The URL in a refresh instruction such as `5; url='next.html'`.
pub fn refresh_target(content: &str) -> Option<&str> {
    let content = content.trim_ascii_start();
    let rest = content.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if rest.len() == content.len() || !rest.starts_with(|c: char| matches!(c, ';' | ',') || c.is_ascii_whitespace()) {
        return None;
    }
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix([';', ',']).unwrap_or(rest).trim_ascii_start();
    let labelled = rest.split_at_checked(3).filter(|(label, _)| label.eq_ignore_ascii_case("url"));
    let url =
        labelled.and_then(|(_, after)| after.trim_ascii_start().strip_prefix('=')).unwrap_or(rest).trim_ascii_start();
    let url = match url.chars().next()? {
        quote @ ('"' | '\'') => url[1..].split(quote).next()?,
        _ => url,
    };
    Some(url)
}

fn decode(mut links: Links, encoding: &'static Encoding) -> Links {
    for value in links.hrefs.iter_mut().chain(&mut links.base) {
        if !value.is_ascii() {
            *value = encoding.decode_without_bom_handling(&WINDOWS_1252.encode(value).0).0.into_owned();
        }
        if value.contains('&') {
            *value = htmlize::unescape_attribute(value.as_str()).into_owned();
        }
    }
    links
}

/// Resolves a link as a browser does on a page in this encoding: its query is sent in that encoding too.
pub fn resolve(base: &Url, href: &str, encoding: &'static Encoding) -> Option<Url> {
    let encode: &dyn Fn(&str) -> Cow<[u8]> = &|text| encoding.encode(text).0;
    Url::options().base_url(Some(base)).encoding_override((encoding != UTF_8).then_some(encode)).parse(href).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(body: &[u8], mut split: impl FnMut() -> usize) -> (Links, &'static str) {
        let (mut scanner, mut rest) = (LinkScanner::new("bot", 1 << 20), body);
        while !rest.is_empty() {
            scanner.write(rest.split_off(..split().min(rest.len())).unwrap()).unwrap();
        }
        let (links, encoding) = scanner.finish(body, |meta| charset::choose(body, None, meta, "")).unwrap();
        (links, encoding.name())
    }

    #[test]
    fn any_split_of_a_page_reads_the_same() {
        let page = "<base href=/b/><a href='表?a=1&amp;b=2'>表</a><!-- <a href=no> --><script>'<a href=no>'</script>\
            <template><a href=no><template></template><a href=no></template><noscript><a href=ソ></noscript>\
            <meta name=BOT content=NoFollow><meta charset=shift_jis><link rel='Next' href=2><iframe src=f></iframe>";
        let hrefs = ["表?a=1&b=2", "2", "f", "ソ"].map(String::from).to_vec();
        let wanted = Links { hrefs, base: Some("/b/".into()), nofollow: true };
        let shift_jis = encoding_rs::SHIFT_JIS.encode(page).0.into_owned();
        let utf_16 = "\u{feff}".encode_utf16().chain(page.encode_utf16()).flat_map(u16::to_be_bytes).collect();
        let mut rng = fastrand::Rng::with_seed(7);
        for (body, name) in [(shift_jis, "Shift_JIS"), (utf_16, "UTF-16BE")] {
            for longest in 1..200 {
                let (links, encoding) = scan(&body, || rng.usize(1..=longest));
                assert_eq!((&links, encoding), (&wanted, name));
            }
        }
    }

    #[test]
    fn refresh_instructions_are_read_as_the_standard_says() {
        for (content, url) in [
            ("0;url=/a", Some("/a")),
            (" 1.5 , URL = \"/a b\" junk", Some("/a b")),
            ("3 /a", Some("/a")),
            ("0; urlish.html", Some("urlish.html")),
            ("30", None),
            ("url=/a", None),
        ] {
            assert_eq!(refresh_target(content), url, "{content}");
        }
    }

    #[test]
    fn nofollow_counts_only_when_it_is_meant_for_this_crawler() {
        for value in ["nofollow", "NOINDEX,NOFOLLOW", "none", "bot: nofollow", "max-snippet: 5, nofollow"] {
            assert!(says_nofollow(value, "Bot"), "{value}");
        }
        for value in
            ["noindex, follow", "otherbot: nofollow", "max-image-preview: none", "index, max-image-preview:none"]
        {
            assert!(!says_nofollow(value, "Bot"), "{value}");
        }
    }
}
