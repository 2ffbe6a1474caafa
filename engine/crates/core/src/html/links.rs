//! Collects the links that a crawler may follow from a page. The result is the same whether the page is read as a
//! stream of tags or as a DOM.

use super::{Dom, NodeId, TooComplex, refresh_target, says_nofollow};
use crate::text;

/// The maximum number of links on one page.
pub const MAX_LINKS: usize = 250_000;

/// The links of a page, and what the page says about following them.
#[derive(Debug, Default, PartialEq)]
pub struct Links {
    /// The links as they are written. Their character references are decoded, but they are not resolved.
    pub hrefs: Vec<String>,
    /// The `href` of the first `<base>` that has one.
    pub base: Option<String>,
    robots_tags: Vec<RobotsTag>,
}

/// A `<meta>` that may tell some crawler to follow no link. Both fields are in lower case.
#[derive(Debug, PartialEq)]
struct RobotsTag {
    name: String,
    content: String,
}

impl Links {
    /// Collects the links of a parsed page, including those in its declarative shadow roots.
    pub fn from_dom(dom: &Dom) -> Result<Self, TooComplex> {
        let mut links = Self::default();
        for_each_element_on_page(dom, |id| {
            links.add_element(dom.tag(id), |name| dom.attribute(id, name).map(str::to_owned))
        })?;
        Ok(links)
    }

    /// Records what one element says about links. `attribute` looks up the element's attributes by name.
    pub(super) fn add_element(
        &mut self,
        tag: &str,
        attribute: impl Fn(&str) -> Option<String>,
    ) -> Result<(), TooComplex> {
        let lowercase = |name| attribute(name).unwrap_or_default().trim().to_ascii_lowercase();
        match tag {
            "a" | "area" => self.hrefs.extend(attribute("href")),
            "frame" | "iframe" => self.hrefs.extend(attribute("src")),
            "link" if is_pagination(&lowercase("rel")) => self.hrefs.extend(attribute("href")),
            "base" if self.base.is_none() => self.base = attribute("href"),
            "meta" if lowercase("http-equiv") == "refresh" => {
                if let Some(content) = attribute("content")
                    && let Some(target) = refresh_target(&content)
                {
                    self.hrefs.push(target.to_owned());
                }
            }
            "meta" => {
                let content = lowercase("content");
                if content.contains("nofollow") || content.contains("none") {
                    self.robots_tags.push(RobotsTag { name: lowercase("name"), content });
                }
            }
            _ => {}
        }

        if self.hrefs.len() > MAX_LINKS {
            return Err(TooComplex(format!("it has more than the limit of {} links", text::grouped(MAX_LINKS as u64))));
        }
        Ok(())
    }

    /// Returns whether the page forbids following its links. `agent` is the name that `<meta name=...>` may use for
    /// this crawler.
    pub fn is_nofollow_for(&self, agent: &str) -> bool {
        self.robots_tags.iter().any(|tag| tag.applies_to(agent) && says_nofollow(&tag.content, agent))
    }
}

impl RobotsTag {
    fn applies_to(&self, agent: &str) -> bool {
        self.name == "robots" || (!self.name.is_empty() && self.name.eq_ignore_ascii_case(agent))
    }
}

/// Calls `visit` with each element of the document and of its declarative shadow roots, until that fails.
pub(super) fn for_each_element_on_page<E>(dom: &Dom, mut visit: impl FnMut(NodeId) -> Result<(), E>) -> Result<(), E> {
    // The scope `None` is the document itself.
    let mut scopes = vec![None];
    while let Some(scope) = scopes.pop() {
        for id in dom.elements(scope) {
            visit(id)?;

            // The contents of any other template are not on the page, and their links are often placeholders.
            if let Some(contents) = dom.template_contents(id)
                && dom.attribute(id, "shadowrootmode").is_some()
            {
                scopes.push(Some(contents));
            }
        }
    }
    Ok(())
}

/// Returns whether a `rel` attribute, in lower case, points to the next or the previous page.
fn is_pagination(rel: &str) -> bool {
    rel.split_ascii_whitespace().any(|word| matches!(word, "next" | "prev" | "previous"))
}
