//! A parsed page with an index of its text, so that a value can be found without reading every element.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use scrape_core::page::Page;
use scrape_dom::{Child, Dom, NodeId};

use crate::value::{collapse_whitespace, fold};

/// The elements whose text a reader does not see.
const UNSEEN_TAGS: [&str; 5] = ["script", "style", "iframe", "noembed", "noframes"];

/// A page and its index.
pub struct Document<'a> {
    pub page: &'a Arc<Page>,
    pub dom: &'a Dom,
    /// The elements, in document order.
    elements: Vec<NodeId>,
    /// The text nodes that are not blank, in document order.
    pub texts: Vec<TextNode>,
    /// All those texts, [folded](fold) and joined.
    pub folded: String,
    /// What each element covers, by its number.
    extents: Vec<Extent>,
}

/// A text node that is not blank.
pub struct TextNode {
    pub parent: NodeId,
    /// The nearest element before it that has the same parent.
    pub previous_element: Option<NodeId>,
    /// Its text, with white space collapsed.
    pub text: String,
    /// Its place in [`Document::folded`].
    pub folded: Range<usize>,
}

#[derive(Clone, Default)]
struct Extent {
    /// The positions of the element and its descendants in [`Document::elements`].
    elements: Range<usize>,
    /// The positions of the text nodes inside it in [`Document::texts`].
    texts: Range<usize>,
}

/// A step of the walk through the tree.
enum Visit {
    Open(NodeId),
    Text { parent: NodeId, previous_element: Option<NodeId>, text: String },
    Close(NodeId),
}

impl<'a> Document<'a> {
    /// Parses and indexes a page. It fails if the page is beyond the parser's limits.
    pub fn new(page: &'a Arc<Page>) -> Result<Self> {
        let dom = page.dom().map_err(|reason| anyhow!("{} cannot be read: {}", page.url, reason.0))?;
        let highest_number = dom.elements(None).map(NodeId::number).max().unwrap_or_default();
        let extents = vec![Extent::default(); highest_number as usize + 1];
        let mut document = Self { page, dom, elements: Vec::new(), texts: Vec::new(), folded: String::new(), extents };

        let mut pending = vec![Visit::Open(dom.root())];
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Open(element) => document.open(element, &mut pending),
                Visit::Text { parent, previous_element, text } => document.add_text(parent, previous_element, &text),
                Visit::Close(element) => {
                    let extent = &mut document.extents[element.number() as usize];
                    extent.elements.end = document.elements.len();
                    extent.texts.end = document.texts.len();
                }
            }
        }
        Ok(document)
    }

    /// Notes where an element starts, and pushes what follows onto the stack in reverse order.
    fn open(&mut self, element: NodeId, pending: &mut Vec<Visit>) {
        let extent = &mut self.extents[element.number() as usize];
        extent.elements.start = self.elements.len();
        extent.texts.start = self.texts.len();
        self.elements.push(element);
        pending.push(Visit::Close(element));
        if UNSEEN_TAGS.contains(&self.dom.tag(element)) {
            return;
        }

        let first_child = pending.len();
        let mut previous_element = None;
        for child in self.dom.child_nodes(element) {
            match child {
                Child::Text(text) => pending.push(Visit::Text { parent: element, previous_element, text }),
                Child::Element(child) => {
                    previous_element = Some(child);
                    pending.push(Visit::Open(child));
                }
            }
        }
        pending[first_child..].reverse();
    }

    fn add_text(&mut self, parent: NodeId, previous_element: Option<NodeId>, text: &str) {
        let text = collapse_whitespace(text);
        if text.is_empty() {
            return;
        }
        let start = self.folded.len();
        self.folded.push_str(&fold(&text));
        self.texts.push(TextNode { parent, previous_element, text, folded: start..self.folded.len() });
    }

    /// Returns the scope of the whole page.
    pub fn whole(&'a self) -> Scope<'a> {
        Scope { document: self, row: None }
    }

    fn extent(&self, element: NodeId) -> &Extent {
        &self.extents[element.number() as usize]
    }

    /// Returns an element's position in document order.
    pub fn position(&self, element: NodeId) -> usize {
        self.extent(element).elements.start
    }

    /// Returns an element and its descendants, in document order.
    pub fn subtree(&self, element: NodeId) -> &[NodeId] {
        &self.elements[self.extent(element).elements.clone()]
    }

    /// Returns the positions in [`Self::texts`] of the text nodes inside an element.
    pub fn text_range(&self, element: NodeId) -> Range<usize> {
        self.extent(element).texts.clone()
    }

    /// Returns the part of [`Self::folded`] that these text nodes make up.
    pub fn folded_range(&self, texts: Range<usize>) -> Range<usize> {
        let offset_of = |position: usize| self.texts.get(position).map_or(self.folded.len(), |it| it.folded.start);
        offset_of(texts.start)..offset_of(texts.end)
    }

    /// Returns the folded text of one text node.
    pub fn folded_node(&self, position: usize) -> &str {
        &self.folded[self.texts[position].folded.clone()]
    }

    /// Returns the folded text inside an element.
    pub fn folded_text(&self, element: NodeId) -> &str {
        &self.folded[self.folded_range(self.text_range(element))]
    }

    /// Returns whether `inner` is `outer` or one of its descendants.
    pub fn contains(&self, outer: NodeId, inner: NodeId) -> bool {
        self.extent(outer).elements.contains(&self.position(inner))
    }

    /// Returns an element and then its ancestors, from the inside.
    pub fn self_and_ancestors(&self, element: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(element), |&inner| self.dom.parent(inner))
    }

    /// Returns the smallest element that contains both.
    pub fn common_ancestor(&self, first: NodeId, second: NodeId) -> NodeId {
        self.self_and_ancestors(first).find(|&outer| self.contains(outer, second)).unwrap_or(self.dom.root())
    }

    /// Returns the child of `parent` that contains `inner`.
    pub fn child_around(&self, parent: NodeId, inner: NodeId) -> Option<NodeId> {
        self.self_and_ancestors(inner).find(|&outer| self.dom.parent(outer) == Some(parent))
    }

    /// Returns an element's classes.
    pub fn classes(&self, element: NodeId) -> impl Iterator<Item = &'a str> + use<'a> {
        self.dom.attribute(element, "class").unwrap_or_default().split_ascii_whitespace()
    }
}

/// The part of a page that gives one record.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub document: &'a Document<'a>,
    /// The row, or `None` for the whole page.
    pub row: Option<NodeId>,
}

impl<'a> Scope<'a> {
    /// Returns the element that holds the scope.
    pub fn root(self) -> NodeId {
        self.row.unwrap_or(self.document.dom.root())
    }

    /// Returns the scope's elements, starting with its root.
    pub fn elements(self) -> &'a [NodeId] {
        self.document.subtree(self.root())
    }

    /// Returns the positions of the scope's text nodes in [`Document::texts`].
    pub fn text_range(self) -> Range<usize> {
        self.document.text_range(self.root())
    }

    /// Returns the ancestors of an element that are inside the scope, from the inside. The scope's root is not one.
    pub fn ancestors(self, element: NodeId) -> impl Iterator<Item = NodeId> {
        let root = self.root();
        self.document.self_and_ancestors(element).take_while(move |&outer| outer != root).skip(1)
    }
}
