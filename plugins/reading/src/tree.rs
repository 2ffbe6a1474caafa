//! A copy of the page inside the plugin, for code that looks at all of it more than once.
//!
//! Nodes are numbered in document order, so a node's descendants are the numbers that follow it.

use std::ops::Range;

use scrape_plugin_sdk::Node as Child;
use scrape_plugin_sdk::prelude::*;

/// Deeper than this, an element is copied as its text. So code that walks the tree may recurse.
const MAX_DEPTH: usize = 200;

pub struct Tree(Vec<Node>);

pub struct Node {
    /// Empty for text.
    pub tag: String,
    pub attributes: Vec<(String, String)>,
    /// Of a text node or a script.
    pub text: String,
    /// The root is its own parent.
    pub parent: usize,
    /// One past its last descendant.
    pub end: usize,
}

impl std::ops::Deref for Tree {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        &self.0
    }
}

impl Node {
    pub fn attr(&self, wanted: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn is_text(&self) -> bool {
        self.tag.is_empty()
    }

    pub fn heading_level(&self) -> Option<usize> {
        if let [b'h', level @ b'1'..=b'6'] = self.tag.as_bytes() { Some(usize::from(level - b'0')) } else { None }
    }

    /// Whether it begins a line of its own.
    #[rustfmt::skip]
    pub fn is_block(&self) -> bool {
        matches!(
            &*self.tag,
            "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd" | "details" | "dialog"
                | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure" | "footer" | "form" | "h1" | "h2" | "h3" | "h4"
                | "h5" | "h6" | "header" | "hgroup" | "hr" | "html" | "legend" | "li" | "main" | "menu" | "nav" | "ol"
                | "option" | "p" | "pre" | "section" | "summary" | "table" | "tbody" | "td" | "tfoot" | "th" | "thead"
                | "tr" | "ul"
        )
    }

    /// Whether its text is no part of what a reader reads.
    pub fn is_unread(&self) -> bool {
        matches!(
            &*self.tag,
            "head" | "script" | "style" | "svg" | "iframe" | "noembed" | "noframes" | "template" | "title"
        )
    }

    pub fn has_style(&self, declaration: &str) -> bool {
        self.attr("style").is_some_and(|style| style.replace(' ', "").to_ascii_lowercase().contains(declaration))
    }

    /// As far as can be told with no style sheet. A page that scripts reveal may hide its whole body.
    pub fn is_hidden(&self) -> bool {
        let classes = || self.attr("class").unwrap_or_default().split_ascii_whitespace();
        let shows_when_wide =
            |class: &str| class.contains(['-', ':']) && (class.ends_with("block") || class.ends_with("flex"));
        let has_class = classes().any(|class| matches!(class, "hidden" | "hide" | "d-none" | "is-hidden"));
        let is_hidden = self.attr("hidden").is_some()
            || (has_class && !classes().any(shows_when_wide))
            || self.has_style("display:none")
            || self.has_style("visibility:hidden");
        is_hidden && !matches!(&*self.tag, "html" | "body")
    }
}

impl Tree {
    pub fn of(element: &Element) -> Self {
        let mut tree = Self(Vec::new());
        tree.copy(element, 0, 0);
        tree
    }

    fn copy(&mut self, element: &Element, parent: usize, depth: usize) {
        let (at, tag) = (self.len(), element.tag());
        let text = if tag == "script" { element.raw_text() } else { String::new() };
        let children = match &*tag {
            "script" | "style" | "svg" | "meta" | "link" | "img" | "input" | "br" => Vec::new(),
            _ if depth == MAX_DEPTH => vec![Child::Text(element.text())],
            _ => element.child_nodes(),
        };
        self.0.push(Node { tag, attributes: element.attributes(), text, parent, end: 0 });
        for child in children {
            match child {
                Child::Element(child) => self.copy(&child, at, depth + 1),
                Child::Text(text) => self.0.push(Node {
                    tag: String::new(),
                    attributes: Vec::new(),
                    text,
                    parent: at,
                    end: self.len() + 1,
                }),
            }
        }
        self.0[at].end = self.len();
    }

    /// The node and its descendants.
    pub fn span(&self, at: usize) -> Range<usize> {
        at..self[at].end
    }

    pub fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        let inside = move |child: usize| Some(child).filter(|&child| child < self[at].end);
        std::iter::successors(inside(at + 1), move |&child| inside(self[child].end))
    }

    /// The node, and then each one above it.
    pub fn upward(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| (at > 0).then(|| self[at].parent))
    }

    pub fn tagged(&self, tag: &str) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&at| self[at].tag == tag)
    }

    /// As [`Element::text`].
    pub fn text(&self, top: usize) -> String {
        self.text_without(top, |_| false)
    }

    pub fn text_without(&self, top: usize, is_left_out: impl Fn(usize) -> bool + Copy) -> String {
        fn write(tree: &Tree, at: usize, is_left_out: impl Fn(usize) -> bool + Copy, text: &mut String) {
            for child in tree.children(at).filter(|&child| !tree[child].is_unread() && !is_left_out(child)) {
                let gap = (tree[child].is_block() || tree[child].tag == "br").then_some(' ');
                text.extend(gap);
                text.push_str(&tree[child].text);
                write(tree, child, is_left_out, text);
                text.extend(gap);
            }
        }
        let mut text = if self[top].is_text() { self[top].text.clone() } else { String::new() };
        write(self, top, is_left_out, &mut text);
        collapsed(&text)
    }
}

pub fn collapsed(text: &str) -> String {
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |all, word| all + " " + word)
}

/// Collapses white space. Nothing left is no value.
pub fn tidy(text: &str) -> Option<String> {
    Some(collapsed(text)).filter(|text| !text.is_empty())
}
