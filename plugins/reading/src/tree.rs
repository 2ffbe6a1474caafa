//! A copy of the page inside the plugin, for code that walks the whole page more than once.
//!
//! Nodes are indexed in document order, so a node's descendants are the indices that directly follow it.

use std::cell::OnceCell;
use std::ops::Range;

use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Attributes, FlatNode, FlatTree};

use crate::words::has_part;

/// An element at this depth is copied with its text as its only children, so code that walks the tree may recurse.
const MAX_DEPTH: usize = 200;

/// The index of the root element in every [`Tree`].
pub const ROOT: usize = 0;

/// An element and its descendants. It dereferences to the slice of its nodes, in document order.
pub struct Tree<'a>(Vec<Node<'a>>);

/// An element or a text node.
pub struct Node<'a> {
    /// The element's tag name. It is empty for a text node.
    pub tag: &'a str,
    attributes: Attributes<'a>,
    /// The content of a text node or a script. It is empty for other elements.
    pub text: &'a str,
    /// The index of the parent. The root is its own parent.
    pub parent: usize,
    /// The index one past the node's last descendant.
    pub end: usize,
    /// The value of the `class` attribute, which is read far more often than any other. It is empty if there is none.
    class: &'a str,
    is_block: bool,
    is_hidden: OnceCell<bool>,
}

impl<'a> std::ops::Deref for Tree<'a> {
    type Target = [Node<'a>];

    fn deref(&self) -> &[Node<'a>] {
        &self.0
    }
}

/// Copies what a [`Tree`] needs of `element` and its descendants from the host.
pub fn flatten(element: &Element) -> FlatTree {
    element.flatten(&["style", "svg"])
}

impl<'a> Node<'a> {
    fn new(tag: &'a str, attributes: Attributes<'a>, text: &'a str, parent: usize, end: usize) -> Self {
        let class = attributes.get("class").unwrap_or_default();
        Self { tag, attributes, text, parent, end, class, is_block: is_block_tag(tag), is_hidden: OnceCell::new() }
    }

    /// Returns the value of the attribute named `wanted`.
    #[inline]
    pub fn attr(&self, wanted: &str) -> Option<&'a str> {
        if self.is_text() { None } else { self.attributes.get(wanted) }
    }

    /// Returns the element's attributes, as names and values.
    pub fn attributes(&self) -> Attributes<'a> {
        self.attributes.clone()
    }

    /// Returns the element's class names.
    pub fn classes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.class.split_ascii_whitespace()
    }

    /// Returns the start of the element's first class name, without any number that tells one copy from the next.
    pub fn class_stem(&self) -> &'a str {
        let classes = self.class.trim_ascii_start();
        let length = classes.bytes().take_while(|byte| !byte.is_ascii_digit() && !byte.is_ascii_whitespace()).count();
        &classes[..length]
    }

    /// Returns whether the element has one of these class names.
    pub fn has_class(&self, wanted: &[&str]) -> bool {
        self.classes().any(|class| wanted.contains(&class))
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
    pub fn is_block(&self) -> bool {
        self.is_block
    }

    /// Returns whether the element's content, such as a script's code, is not part of the page's readable text.
    pub fn is_non_content(&self) -> bool {
        matches!(
            self.tag,
            "head" | "script" | "style" | "svg" | "iframe" | "noembed" | "noframes" | "template" | "title"
        )
    }

    /// Returns whether the `style` attribute contains `declaration`, which must be in lower case with no spaces.
    pub fn has_style(&self, declaration: &str) -> bool {
        self.attr("style").is_some_and(|style| has_part(&compact_style(style), declaration))
    }

    /// Returns whether the element's text has a size of zero. Around other elements, that only removes gaps.
    fn has_no_size(&self) -> bool {
        let is_zero = |declaration: &str| matches!(declaration, "font-size:0" | "font-size:0px" | "font-size:0pt");
        self.tag == "span" && self.attr("style").is_some_and(|style| compact_style(style).split(';').any(is_zero))
    }

    /// Returns whether the element is hidden, as far as its attributes show without a style sheet.
    pub fn is_hidden(&self) -> bool {
        *self.is_hidden.get_or_init(|| self.has_hiding_attribute())
    }

    fn has_hiding_attribute(&self) -> bool {
        // Some pages hide their whole body until a script reveals it.
        if matches!(self.tag, "html" | "body") {
            return false;
        }
        // With this value, an element is only folded away, and opens when the reader searches for its text.
        self.attr("hidden").is_some_and(|value| value != "until-found")
            || is_hidden_by_class(self.class)
            || self.attr("style").is_some_and(is_hidden_by_style)
    }
}

impl<'a> Tree<'a> {
    /// Returns the tree of an element that [`flatten`] has copied. That element becomes the [`ROOT`].
    pub fn new(flat: &'a FlatTree) -> Self {
        let mut tree = Self(Vec::with_capacity(flat.nodes().len()));
        let mut nodes = flat.nodes().enumerate();
        if let Some((index, root)) = nodes.next() {
            tree.push_subtree(index, root, &mut nodes, ROOT, 0);
        }
        tree
    }

    /// Appends the node that has `flat_index` in the flat tree, and takes its descendants from `following`.
    fn push_subtree(
        &mut self,
        flat_index: usize,
        node: FlatNode<'a>,
        following: &mut impl Iterator<Item = (usize, FlatNode<'a>)>,
        parent: usize,
        depth: usize,
    ) {
        let index = self.len();
        let FlatNode { tag, text, attributes, end: flat_end, .. } = node;
        self.0.push(Node::new(tag, attributes, text, parent, index + 1));

        let mut next_flat_index = flat_index + 1;
        if depth == MAX_DEPTH && tag != "script" {
            self.push_text_only(following.take(flat_end - next_flat_index), index);
            next_flat_index = flat_end;
        }
        while next_flat_index < flat_end
            && let Some((child_index, child)) = following.next()
        {
            next_flat_index = child.end;
            if tag == "script" {
                self.0[index].text = child.text;
            } else {
                self.push_subtree(child_index, child, following, index, depth + 1);
            }
        }
        self.0[index].end = self.len();
    }

    /// Appends the readable text among `descendants` as children of `parent`, with spaces around blocks.
    fn push_text_only(&mut self, descendants: impl Iterator<Item = (usize, FlatNode<'a>)>, parent: usize) {
        let mut hidden_until = 0;
        let mut block_ends = Vec::new();
        for (flat_index, FlatNode { tag, text, attributes, end, .. }) in descendants {
            while block_ends.pop_if(|block_end| *block_end <= flat_index).is_some() {
                self.push_text(" ", parent);
            }
            let node = Node::new(tag, attributes, text, parent, end);
            if node.is_non_content() {
                hidden_until = hidden_until.max(end);
            } else if node.is_block() || tag == "br" {
                self.push_text(" ", parent);
                block_ends.push(end);
            } else if node.is_text() && flat_index >= hidden_until {
                self.push_text(text, parent);
            }
        }
    }

    fn push_text(&mut self, text: &'a str, parent: usize) {
        let end = self.len() + 1;
        self.0.push(Node::new("", Attributes::default(), text, parent, end));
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

    /// Returns the same as [`Tree::text`], but without hidden descendants, such as the key by which a cell is sorted.
    pub fn visible_text(&self, index: usize) -> String {
        let is_unseen =
            |node: &Node| node.is_hidden() || node.has_class(&["sr-only", "visually-hidden"]) || node.has_no_size();
        let text = self.text_without(index, |descendant| is_unseen(&self[descendant]));
        // Hidden text beside an icon is what the icon means.
        let has_icon = || self.children(index).any(|child| !self[child].is_text() && !is_unseen(&self[child]));
        if text.is_empty() && has_icon() { self.text(index) } else { text }
    }

    /// Returns whether the node has text other than white space. It stops at the first that it finds.
    pub fn has_text(&self, index: usize) -> bool {
        self[self.span(index)].iter().any(|node| node.is_text() && !node.text.trim().is_empty())
    }

    /// Returns the same as [`Tree::text`], but skips each descendant that `is_excluded` accepts, with its content.
    pub fn text_without(&self, index: usize, is_excluded: impl Fn(usize) -> bool + Copy) -> String {
        let node = &self[index];
        let mut text = if node.is_text() { node.text.to_owned() } else { String::new() };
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
            text.push_str(node.text);
            self.write_text(child, is_excluded, text);
            if needs_spaces {
                text.push(' ');
            }
        }
    }
}

#[rustfmt::skip]
fn is_block_tag(tag: &str) -> bool {
    matches!(
        tag,
        "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd" | "details" | "dialog"
            | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure" | "footer" | "form" | "h1" | "h2" | "h3"
            | "h4" | "h5" | "h6" | "header" | "hgroup" | "hr" | "html" | "legend" | "li" | "main" | "menu" | "nav"
            | "ol" | "option" | "p" | "pre" | "section" | "summary" | "table" | "tbody" | "td" | "tfoot" | "th"
            | "thead" | "tr" | "ul"
    )
}

/// Returns whether a common CSS framework class hides an element, and no class such as `md:block` or `d-lg-flex` shows
/// it again on a wide screen.
fn is_hidden_by_class(classes: &str) -> bool {
    let hides = |class: &str| matches!(class, "hidden" | "hide" | "d-none" | "is-hidden" | "sortkey");
    let shows_when_wide = |class: &str| {
        let displays = ["block", "flex", "grid", "inline", "contents", "table", "table-row", "table-cell"];
        class.contains(['-', ':']) && displays.iter().any(|display| class.ends_with(display))
    };
    classes.split_ascii_whitespace().any(hides) && !classes.split_ascii_whitespace().any(shows_when_wide)
}

fn is_hidden_by_style(style: &str) -> bool {
    let style = compact_style(style);
    has_part(&style, "display:none") || has_part(&style, "visibility:hidden")
}

/// Returns a `style` attribute in lower case and without spaces.
fn compact_style(style: &str) -> String {
    let mut compact = style.to_ascii_lowercase();
    compact.retain(|c| c != ' ');
    compact
}

/// Trims the text and replaces each run of whitespace with one space.
pub fn collapse_whitespace(text: &str) -> String {
    let text = text.trim_ascii();
    if is_collapsed_ascii(text) {
        return text.to_owned();
    }
    let mut result = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !result.is_empty() {
            result.push(' ');
        }
        result.push_str(word);
    }
    result
}

/// Returns whether the text has only printable ASCII characters, and no two spaces in a row.
fn is_collapsed_ascii(text: &str) -> bool {
    // Without an early return, the compiler tests many bytes at once.
    let bytes = text.as_bytes();
    let is_printable = bytes.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    is_printable && pairs.fold(true, |all, (&first, &second)| all & (first != b' ' || second != b' '))
}

/// Collapses whitespace as [`collapse_whitespace`] does, and returns `None` if the text is blank.
pub fn non_blank_text(text: &str) -> Option<String> {
    let text = collapse_whitespace(text);
    if text.is_empty() { None } else { Some(text) }
}
