//! Everything that a page refers to, with its text and `rel`: for `keep_links`.

use super::{Dom, NodeId, refresh_target};
use crate::model::Link;
use crate::text::clip;

const MAX_TEXT: usize = 200;

/// A style sheet or an icon is given the tag `style` or `img`, so that `link` is only ever another page.
fn target(dom: &Dom, id: NodeId) -> Option<(&str, &str)> {
    let has_rel = |wanted: &[&str]| {
        let mut rels = dom.attribute(id, "rel").unwrap_or_default().split_ascii_whitespace();
        rels.any(|rel| wanted.iter().any(|wanted| rel.eq_ignore_ascii_case(wanted)))
    };
    let is_refresh = || dom.attribute(id, "http-equiv").is_some_and(|name| name.trim().eq_ignore_ascii_case("refresh"));
    let (tag, attribute) = match dom.tag(id) {
        tag @ ("a" | "area") => (tag, "href"),
        tag @ ("frame" | "iframe" | "img" | "script" | "source" | "video" | "audio") => (tag, "src"),
        "link" if has_rel(&["stylesheet"]) => ("style", "href"),
        "link" if has_rel(&["icon"]) => ("img", "href"),
        "link" if has_rel(&["next", "prev", "previous"]) => ("link", "href"),
        "meta" if is_refresh() => return Some(("meta", refresh_target(dom.attribute(id, "content")?)?)),
        _ => return None,
    };
    Some((tag, dom.attribute(id, attribute).filter(|link| attribute == "href" || !link.trim().is_empty())?))
}

/// `resolve` gives None for what is not to be kept.
pub fn references(dom: &Dom, mut resolve: impl FnMut(&str) -> Option<String>) -> impl Iterator<Item = Link> {
    dom.elements(None).filter_map(move |id| {
        let (tag, written) = target(dom, id)?;
        let to = resolve(written)?;
        let alt = || [id].into_iter().chain(dom.elements(Some(id)).take(8)).find_map(|id| dom.attribute(id, "alt"));
        let text = Some(dom.text_up_to(id, 4 * MAX_TEXT)).filter(|text| tag == "a" && !text.is_empty());
        let text = clip(text.as_deref().or_else(alt).unwrap_or_default(), MAX_TEXT);
        Some(Link { to, tag: tag.to_owned(), text, rel: dom.attribute(id, "rel").map(|rel| clip(rel, MAX_TEXT)) })
    })
}

pub fn title(dom: &Dom) -> Option<String> {
    let title = dom.elements(None).find(|&id| dom.tag(id) == "title")?;
    Some(clip(&dom.text(title), 2 * MAX_TEXT)).filter(|text| !text.is_empty())
}
