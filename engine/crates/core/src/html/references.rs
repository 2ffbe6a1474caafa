//! Lists everything that a page refers to, with its text and `rel`, for `keep_links`. Unlike the links that a crawl
//! follows, these include images, scripts and style sheets.

use std::convert::Infallible;
use std::iter::once;

use scrape_values::srcset;

use super::links::for_each_element_on_page;
use super::{Dom, NodeId, refresh_target};
use crate::model::Link;
use crate::text::clip;

/// The maximum length of a link's text and of its `rel`.
const MAX_TEXT_CHARS: usize = 200;
const MAX_TITLE_CHARS: usize = 2 * MAX_TEXT_CHARS;
/// The maximum number of elements inside a link that are searched for an `alt` attribute.
const MAX_ALT_CANDIDATES: usize = 8;

/// What one element refers to.
struct Reference<'a> {
    /// The element's tag. A style sheet gets `style` and an icon gets `img`, so that `link` is always another page.
    tag: &'a str,
    /// The URL as it is written.
    href: &'a str,
}

/// Returns the page's references in document order. `resolve` makes a URL absolute, or returns `None` to drop it.
pub fn references(dom: &Dom, mut resolve: impl FnMut(&str) -> Option<String>) -> impl Iterator<Item = Link> {
    let all = dom.elements(None).flat_map(|id| element_references(dom, id).map(move |reference| (id, reference)));
    all.filter_map(move |(id, Reference { tag, href })| {
        let to = resolve(href)?;
        let rel = dom.attribute(id, "rel").map(|rel| clip(rel, MAX_TEXT_CHARS));
        Some(Link { to, tag: tag.to_owned(), text: link_text(dom, id, tag), rel })
    })
}

/// Returns an element's main reference, and then the other images in its `srcset`.
fn element_references(dom: &Dom, id: NodeId) -> impl Iterator<Item = Reference<'_>> {
    let main = reference(dom, id);
    let main_href = main.as_ref().map(|reference| reference.href);
    let tag = dom.tag(id);
    let srcset = if matches!(tag, "img" | "source") { dom.attribute(id, "srcset") } else { None };
    let images = srcset.into_iter().flat_map(srcset::candidates).map(move |image| Reference { tag, href: image.url });
    main.into_iter().chain(images.filter(move |image| Some(image.href) != main_href))
}

/// What a page says about one of its links.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct LinkLabel {
    /// The link's text, or else the `alt` of its image.
    pub text: String,
    /// The `rel` attribute, which is empty if there is none.
    pub rel: String,
}

/// Returns the labels of some of the links that a crawl follows. `select` is given each link as it is written, and
/// returns a key for those that are wanted.
pub fn link_labels<K>(dom: &Dom, mut select: impl FnMut(&str) -> Option<K>) -> Vec<(K, LinkLabel)> {
    let mut labels = Vec::new();
    let Ok(()) = for_each_element_on_page::<Infallible>(dom, |id| {
        if let Some(Reference { tag, href }) = reference(dom, id)
            && matches!(tag, "a" | "area" | "link" | "frame" | "iframe")
            && let Some(key) = select(href)
        {
            let rel = clip(dom.attribute(id, "rel").unwrap_or_default(), MAX_TEXT_CHARS);
            labels.push((key, LinkLabel { text: link_text(dom, id, tag), rel }));
        }
        Ok(())
    });
    labels
}

/// Returns the text of the page's first `<title>`, unless it is empty.
pub fn title(dom: &Dom) -> Option<String> {
    let element = dom.elements(None).find(|&id| dom.tag(id) == "title")?;
    let title = clip(&dom.text(element), MAX_TITLE_CHARS);
    if title.is_empty() { None } else { Some(title) }
}

/// Returns the canonical URL that the page names, as it is written.
pub fn canonical_href(dom: &Dom) -> Option<&str> {
    let element = dom.elements(None).find(|&id| dom.tag(id) == "link" && has_rel(dom, id, &["canonical"]))?;
    dom.attribute(element, "href")
}

fn reference(dom: &Dom, id: NodeId) -> Option<Reference<'_>> {
    let tag = match dom.tag(id) {
        tag @ ("a" | "area") => tag,
        "link" if has_rel(dom, id, &["stylesheet"]) => "style",
        "link" if has_rel(dom, id, &["icon"]) => "img",
        "link" if has_rel(dom, id, &["next", "prev", "previous"]) => "link",
        "frame" | "iframe" | "img" | "script" | "source" | "video" | "audio" => return src_reference(dom, id),
        "meta" => return refresh_reference(dom, id),
        _ => return None,
    };
    Some(Reference { tag, href: dom.attribute(id, "href")? })
}

/// Reads an element's `src`. An empty one loads nothing, whereas an empty `href` refers to the page itself.
fn src_reference(dom: &Dom, id: NodeId) -> Option<Reference<'_>> {
    let src = dom.attribute(id, "src")?;
    if src.trim().is_empty() {
        return None;
    }
    Some(Reference { tag: dom.tag(id), href: src })
}

/// Reads the target of a `<meta http-equiv=refresh>`.
fn refresh_reference(dom: &Dom, id: NodeId) -> Option<Reference<'_>> {
    let header = dom.attribute(id, "http-equiv")?;
    if !header.trim().eq_ignore_ascii_case("refresh") {
        return None;
    }
    let content = dom.attribute(id, "content")?;
    Some(Reference { tag: "meta", href: refresh_target(content)? })
}

/// Returns whether the element's `rel` contains any of the wanted words.
fn has_rel(dom: &Dom, id: NodeId, wanted: &[&str]) -> bool {
    let mut words = dom.attribute(id, "rel").unwrap_or_default().split_ascii_whitespace();
    words.any(|word| wanted.iter().any(|wanted| word.eq_ignore_ascii_case(wanted)))
}

/// Returns an anchor's text, or else the `alt` of the element or of an image inside it.
fn link_text(dom: &Dom, id: NodeId, tag: &str) -> String {
    if tag == "a" {
        let text = dom.text_up_to(id, char::MAX_LEN_UTF8 * MAX_TEXT_CHARS);
        if !text.is_empty() {
            return clip(&text, MAX_TEXT_CHARS);
        }
    }

    let mut candidates = once(id).chain(dom.elements(Some(id)).take(MAX_ALT_CANDIDATES));
    let alt = candidates.find_map(|candidate| dom.attribute(candidate, "alt"));
    clip(alt.unwrap_or_default(), MAX_TEXT_CHARS)
}
