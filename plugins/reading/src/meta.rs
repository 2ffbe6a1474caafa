//! What a page says about itself in `<title>`, `<meta>` and `<link>`.

use crate::tree::{Node, Tree, tidy};

pub struct Meta<'a> {
    tree: &'a Tree,
    /// Names in lower case, and values that are not blank, in the page's order.
    pub tags: Vec<(String, String)>,
}

impl<'a> Meta<'a> {
    pub fn of(tree: &'a Tree) -> Self {
        let tag = |node: &Node| {
            let name = ["property", "name", "itemprop", "http-equiv"].into_iter().find_map(|name| node.attr(name))?;
            Some((name.trim().to_ascii_lowercase(), tidy(node.attr("content")?)?))
        };
        Self { tree, tags: tree.tagged("meta").filter_map(|at| tag(&tree[at])).collect() }
    }

    pub fn all(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.tags.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// The value of the first of these names that the page has.
    pub fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.all(name).next()).map(str::to_owned)
    }

    pub fn title(&self) -> Option<String> {
        tidy(&self.tree.text(self.tree.tagged("title").next()?))
    }

    pub fn language(&self) -> Option<String> {
        let declared = ["lang", "xml:lang"].into_iter().find_map(|name| tidy(self.tree[0].attr(name)?));
        Some(declared.or_else(|| self.first(&["content-language", "og:locale", "dc.language"]))?.replace('_', "-"))
    }

    pub fn links(&self, rel: &str) -> impl Iterator<Item = &'a Node> {
        let has_it = move |rels: &str| rels.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case(rel));
        self.tree.tagged("link").map(|at| &self.tree[at]).filter(move |link| link.attr("rel").is_some_and(has_it))
    }
}
