//! Finds the links of a page that lead to another page or to a file.

use crate::outline::Outline;

/// The endings of the files that a list of documents links to.
const DOCUMENT_EXTENSIONS: [&str; 11] =
    ["pdf", "doc", "docx", "xls", "xlsx", "ppt", "pptx", "odt", "ods", "rtf", "csv"];

/// An `<a>` element.
pub struct Link<'a> {
    /// Its index in the tree.
    pub index: usize,
    /// Its `href` as it is written, without a fragment unless that is the route of a single-page app.
    pub href: &'a str,
    /// Whether it names a host that is not the page's, or under or above that.
    pub is_off_site: bool,
}

impl Link<'_> {
    /// Returns whether the link's path ends like the name of a document.
    pub fn is_document(&self) -> bool {
        let path = self.href.split('?').next().unwrap_or_default();
        let extension = path.rsplit('.').next().unwrap_or_default();
        DOCUMENT_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    }
}

/// Returns the links of the page at `page_url`, in document order.
pub fn find<'a>(outline: &Outline<'a>, page_url: &str) -> Vec<Link<'a>> {
    let own_host = host_of(page_url).unwrap_or_default();
    let mut links = Vec::new();
    for index in outline.tree.elements_by_tag("a") {
        let Some(href) = outline.tree[index].attr("href").and_then(target_of) else { continue };
        let is_off_site = host_of(href).is_some_and(|host| !host.ends_with(own_host) && !own_host.ends_with(host));
        links.push(Link { index, href, is_off_site });
    }
    links
}

/// Returns an `href` without its fragment, unless it leads to no other page.
pub fn target_of(href: &str) -> Option<&str> {
    let href = href.trim();
    let target = match href.split_once('#') {
        Some((_, fragment)) if fragment.len() > 1 && fragment.starts_with(['/', '!']) => href,
        Some((before_fragment, _)) => before_fragment,
        None => href,
    };
    let scheme =
        target.split_once(':').map(|(scheme, _)| scheme).filter(|it| it.bytes().all(|b| b.is_ascii_alphabetic()));
    let is_web_address = scheme.is_none_or(|it| it.eq_ignore_ascii_case("http") || it.eq_ignore_ascii_case("https"));
    (is_web_address && !target.is_empty()).then_some(target)
}

/// Returns the host that a link names, without `www.`. A relative link names none.
fn host_of(href: &str) -> Option<&str> {
    let after_scheme = href.strip_prefix("https:").or_else(|| href.strip_prefix("http:")).unwrap_or(href);
    let host = after_scheme.strip_prefix("//")?.split(['/', '?', ':']).next()?;
    Some(host.strip_prefix("www.").unwrap_or(host))
}
