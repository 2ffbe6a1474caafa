//! A copy of the page inside the plugin, for code that walks the whole page more than once.
//!
//! Nodes are indexed in document order, so a node's descendants are the indices that directly follow it.

use std::ops::Range;

use scrape_plugin_sdk::Node as ChildNode;
use scrape_plugin_sdk::prelude::*;

/// An element at this depth is copied with its text as its only child, so code that walks the tree may recurse.
const MAX_DEPTH: usize = 200;

/// The index of the root element in every [`Tree`].
pub const ROOT: usize = 0;

/// An element and its descendants. It dereferences to the slice of its nodes, in document order.
pub struct Tree(Vec<Node>);

/// An element or a text node.
pub struct Node {
    /// The element's tag name. It is empty for a text node.
    pub tag: String,
    /// The element's attributes, as names and values.
    pub attributes: Vec<(String, String)>,
    /// The content of a text node or a script. It is empty for other elements.
    pub text: String,
    /// The index of the parent. The root is its own parent.
    pub parent: usize,
    /// The index one past the node's last descendant.
    pub end: usize,
}

impl std::ops::Deref for Tree {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        &self.0
    }
}

impl Node {
    /// Returns the value of the attribute named `wanted`.
    pub fn attr(&self, wanted: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// Returns whether this is a text node rather than an element.
    pub fn is_text(&self) -> bool {
        self.tag.is_empty()
    }

    /// Returns 1 for `<h1>` up to 6 for `<h6>`, and `None` for any other node.
    pub fn heading_level(&self) -> Option<usize> {
        match self.tag.as_bytes() {
            [b'h', digit @ b'1'..=b'6'] => Some(usize::from(digit - b'0')),
            _ => None,
        }
    }

    /// Returns whether the element starts a new line by default.
    #[rustfmt::skip]
    pub fn is_block(&self) -> bool {
        matches!(
            &*self.tag,
            "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd" | "details" | "dialog"
                | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure" | "footer" | "form" | "h1" | "h2" | "h3"
                | "h4" | "h5" | "h6" | "header" | "hgroup" | "hr" | "html" | "legend" | "li" | "main" | "menu" | "nav"
                | "ol" | "option" | "p" | "pre" | "section" | "summary" | "table" | "tbody" | "td" | "tfoot" | "th"
                | "thead" | "tr" | "ul"
        )
    }

    /// Returns whether the element's content, such as a script's code, is not part of the page's readable text.
    pub fn is_non_content(&self) -> bool {
        matches!(
            &*self.tag,
            "head" | "script" | "style" | "svg" | "iframe" | "noembed" | "noframes" | "template" | "title"
        )
    }

    /// Returns whether the `style` attribute contains `declaration`, which must be in lower case with no spaces.
    pub fn has_style(&self, declaration: &str) -> bool {
        self.attr("style").is_some_and(|style| style.replace(' ', "").to_ascii_lowercase().contains(declaration))
    }

    /// Returns whether the element is hidden, as far as its attributes show without a style sheet.
    pub fn is_hidden(&self) -> bool {
        // Some pages hide their whole body until a script reveals it.
        if matches!(&*self.tag, "html" | "body") {
            return false;
        }
        self.attr("hidden").is_some()
            || self.is_hidden_by_class()
            || self.has_style("display:none")
            || self.has_style("visibility:hidden")
    }

    /// Returns whether a common CSS framework class hides the element, and no class such as `md:block` or `d-lg-flex`
    /// shows it again on a wide screen.
    fn is_hidden_by_class(&self) -> bool {
        let classes = || self.attr("class").unwrap_or_default().split_ascii_whitespace();
        let hides = |class: &str| matches!(class, "hidden" | "hide" | "d-none" | "is-hidden");
        let shows_when_wide =
            |class: &str| class.contains(['-', ':']) && (class.ends_with("block") || class.ends_with("flex"));
        classes().any(hides) && !classes().any(shows_when_wide)
    }
}

impl Tree {
    /// Copies `element` and its descendants from the host. `element` becomes the [`ROOT`].
    pub fn from_element(element: &Element) -> Self {
        let mut tree = Self(Vec::new());
        tree.push_element(element, ROOT, 0);
        tree
    }

    /// Appends a copy of `element`, followed by its descendants.
    fn push_element(&mut self, element: &Element, parent: usize, depth: usize) {
        let index = self.len();
        let tag = element.tag();
        let text = if tag == "script" { element.raw_text() } else { String::new() };
        let children = match &*tag {
            // These have no children that a plugin reads, which saves a call to the host.
            "script" | "style" | "svg" | "meta" | "link" | "img" | "input" | "br" => Vec::new(),
            _ if depth == MAX_DEPTH => vec![ChildNode::Text(element.text())],
            _ => element.child_nodes(),
        };
        self.0.push(Node { tag, attributes: element.attributes(), text, parent, end: 0 });

        for child in children {
            match child {
                ChildNode::Element(child) => self.push_element(&child, index, depth + 1),
                ChildNode::Text(text) => self.push_text(text, index),
            }
        }
        self.0[index].end = self.len();
    }

    fn push_text(&mut self, text: String, parent: usize) {
        let end = self.len() + 1;
        self.0.push(Node { tag: String::new(), attributes: Vec::new(), text, parent, end });
    }

    /// Returns the indices of the node and all its descendants.
    pub fn span(&self, index: usize) -> Range<usize> {
        index..self[index].end
    }

    /// Returns the indices of the node's children, including text nodes.
    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let mut next_child = index + 1;
        std::iter::from_fn(move || {
            if next_child >= self[index].end {
                return None;
            }
            let child = next_child;
            next_child = self[child].end;
            Some(child)
        })
    }

    /// Returns the index of the node itself, and then those of its ancestors up to the root.
    pub fn self_and_ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| if index == ROOT { None } else { Some(self[index].parent) })
    }

    /// Returns the indices of all elements with this tag name.
    pub fn elements_by_tag(&self, tag: &str) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&index| self[index].tag == tag)
    }

    /// Returns the node's readable text with whitespace collapsed, as [`Element::text`] does.
    pub fn text(&self, index: usize) -> String {
        self.text_without(index, |_| false)
    }

    /// Returns the same as [`Tree::text`], but skips each descendant that `is_excluded` accepts, with its content.
    pub fn text_without(&self, index: usize, is_excluded: impl Fn(usize) -> bool + Copy) -> String {
        let node = &self[index];
        let mut text = if node.is_text() { node.text.clone() } else { String::new() };
        self.write_text(index, is_excluded, &mut text);
        collapse_whitespace(&text)
    }

    /// Appends the text of the node's children, with spaces around blocks and line breaks to keep words apart.
    fn write_text(&self, index: usize, is_excluded: impl Fn(usize) -> bool + Copy, text: &mut String) {
        for child in self.children(index) {
            let node = &self[child];
            if node.is_non_content() || is_excluded(child) {
                continue;
            }

            let needs_spaces = node.is_block() || node.tag == "br";
            if needs_spaces {
                text.push(' ');
            }
            text.push_str(&node.text);
            self.write_text(child, is_excluded, text);
            if needs_spaces {
                text.push(' ');
            }
        }
    }
}

/// Trims the text and replaces each run of whitespace with one space.
pub fn collapse_whitespace(text: &str) -> String {
    let mut result = String::new();
    for word in text.split_whitespace() {
        if !result.is_empty() {
            result.push(' ');
        }
        result.push_str(word);
    }
    result
}

/// Collapses whitespace as [`collapse_whitespace`] does, and returns `None` if the text is blank.
pub fn non_blank_text(text: &str) -> Option<String> {
    let text = collapse_whitespace(text);
    if text.is_empty() { None } else { Some(text) }
}
