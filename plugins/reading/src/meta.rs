//! Reads the metadata that a page declares in `<title>`, `<meta>` and `<link>` elements, wherever they are in the page.

use crate::tree::{Node, ROOT, Tree, non_blank_text};

/// The attributes that can name a `<meta>` element, in order of preference.
const NAME_ATTRIBUTES: [&str; 4] = ["property", "name", "itemprop", "http-equiv"];

/// The metadata of one page.
pub struct Meta<'a> {
    tree: &'a Tree<'a>,
    /// The lower-case name and the content of each `<meta>` element that is not blank, in document order.
    pub tags: Vec<(String, String)>,
}

impl<'a> Meta<'a> {
    /// Collects the `<meta>` elements of the page.
    pub fn new(tree: &'a Tree<'a>) -> Self {
        let tags = tree.elements_by_tag("meta").filter_map(|index| read_tag(&tree[index])).collect();
        Self { tree, tags }
    }

    /// Returns the content of each `<meta>` element with the lower-case name `wanted`.
    pub fn all(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.tags.iter().filter(move |(name, _)| name == wanted).map(|(_, content)| content.as_str())
    }

    /// Returns the content for the first of these names that the page has.
    pub fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.all(name).next()).map(str::to_owned)
    }

    /// Returns the text of the first `<title>`, unless it is blank.
    pub fn title(&self) -> Option<String> {
        let title = self.tree.elements_by_tag("title").next()?;
        non_blank_text(&self.tree.text(title))
    }

    /// Returns the language that the root element declares, or else that a `<meta>` element declares. A locale such as
    /// `en_US` is returned as `en-US`.
    pub fn language(&self) -> Option<String> {
        let root = &self.tree[ROOT];
        let on_root = ["lang", "xml:lang"].into_iter().find_map(|name| non_blank_text(root.attr(name)?));
        let language = on_root.or_else(|| self.first(&["content-language", "og:locale", "dc.language"]))?;
        Some(language.replace('_', "-"))
    }

    /// Returns each `<link>` element whose `rel` attribute lists `rel`, in any case.
    pub fn links(&self, rel: &str) -> impl Iterator<Item = &'a Node<'a>> {
        let links = self.tree.elements_by_tag("link").map(|index| &self.tree[index]);
        links.filter(move |link| has_rel(link, rel))
    }
}

/// Returns the lower-case name and the content of a `<meta>` element.
fn read_tag(node: &Node) -> Option<(String, String)> {
    let name = NAME_ATTRIBUTES.into_iter().find_map(|attribute| node.attr(attribute))?;
    let content = non_blank_text(node.attr("content")?)?;
    Some((name.trim().to_ascii_lowercase(), content))
}

fn has_rel(link: &Node, wanted: &str) -> bool {
    let mut rels = link.attr("rel").unwrap_or_default().split_ascii_whitespace();
    rels.any(|rel| rel.eq_ignore_ascii_case(wanted))
}
