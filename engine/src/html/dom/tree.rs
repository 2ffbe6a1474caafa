//! A parsed page: nodes in one array and their text in one string, so it is quick to build, can be shared between
//! threads, and is walked and dropped without recursion.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::OnceLock;

use html5ever::{QualName, ns};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(NonZeroU32);

#[derive(Debug)]
pub struct Dom {
    /// The document is the first.
    pub(super) nodes: Vec<Node>,
    pub(super) attributes: Vec<(QualName, Span)>,
    pub(super) strings: String,
    /// Whether the page has tags for frames. The standard then drops either those or most others from the tree.
    pub has_frames: bool,
    pub(super) quirks: bool,
    pub(super) places: OnceLock<Vec<u32>>,
}

#[derive(Debug)]
pub(super) struct Node {
    pub parent: Option<NodeId>,
    pub previous: Option<NodeId>,
    pub next: Option<NodeId>,
    pub first_child: Option<NodeId>,
    pub last_child: Option<NodeId>,
    pub data: Data,
}

/// A part of [`Dom::strings`] or [`Dom::attributes`].
pub(super) type Span = Range<u32>;

#[derive(Debug)]
pub(super) enum Data {
    /// The document, or the contents of a template.
    Container,
    Element(Element),
    Text(Span),
    Comment(Span),
}

#[derive(Debug)]
pub(super) struct Element {
    pub name: QualName,
    pub attributes: Span,
    pub template_contents: Option<NodeId>,
    /// Whether this is a MathML element that holds HTML.
    pub holds_html: bool,
}

pub enum Child {
    Element(NodeId),
    Text(String),
}

/// One step of a walk in document order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    Open(NodeId),
    Close(NodeId),
}

impl NodeId {
    pub(super) const DOCUMENT: Self = Self(NonZeroU32::MIN);

    pub(super) fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    pub fn number(self) -> u32 {
        self.0.get()
    }
}

impl Dom {
    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub(super) fn element(&self, id: NodeId) -> Option<&Element> {
        if let Data::Element(element) = &self.node(id).data { Some(element) } else { None }
    }

    pub(super) fn string(&self, span: &Span) -> &str {
        &self.strings[span.start as usize..span.end as usize]
    }

    pub(super) fn attributes_of(&self, id: NodeId) -> &[(QualName, Span)] {
        let span = self.element(id).map_or(0..0, |element| element.attributes.clone());
        &self.attributes[span.start as usize..span.end as usize]
    }

    /// The element whose [`NodeId::number`] this is.
    pub fn element_numbered(&self, number: u32) -> Option<NodeId> {
        NonZeroU32::new(number).map(NodeId).filter(|&id| id.index() < self.nodes.len() && self.element(id).is_some())
    }

    /// The `html` element, which the parser always makes.
    pub fn root(&self) -> NodeId {
        self.children(NodeId::DOCUMENT).next().unwrap_or(NodeId::DOCUMENT)
    }

    pub fn tag(&self, id: NodeId) -> &str {
        self.element(id).map_or("", |element| &element.name.local)
    }

    pub(super) fn is_html(&self, id: NodeId) -> bool {
        self.element(id).is_some_and(|element| element.name.ns == ns!(html))
    }

    pub fn attributes(&self, id: NodeId) -> impl Iterator<Item = (String, &str)> {
        self.attributes_of(id).iter().map(|(name, value)| {
            match name.prefix.as_deref().filter(|prefix| !prefix.is_empty()) {
                Some(prefix) => (format!("{prefix}:{}", &*name.local), self.string(value)),
                None => (name.local.to_string(), self.string(value)),
            }
        })
    }

    pub fn attribute(&self, id: NodeId, wanted: &str) -> Option<&str> {
        let is_wanted = |name: &QualName| match name.prefix.as_deref().filter(|prefix| !prefix.is_empty()) {
            Some(prefix) => wanted.split_once(':') == Some((prefix, &name.local)),
            None => wanted.eq_ignore_ascii_case(&name.local),
        };
        self.attributes_of(id).iter().find(|(name, _)| is_wanted(name)).map(|(_, value)| self.string(value))
    }

    fn chain(&self, first: Option<NodeId>, step: fn(&Node) -> Option<NodeId>) -> impl Iterator<Item = NodeId> {
        std::iter::successors(first, move |&id| step(self.node(id)))
    }

    fn is_element(&self) -> impl Fn(&NodeId) -> bool {
        |&id| self.element(id).is_some()
    }

    pub fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.node(id).parent.filter(self.is_element())
    }

    pub fn previous_sibling(&self, id: NodeId) -> Option<NodeId> {
        self.chain(self.node(id).previous, |node| node.previous).find(self.is_element())
    }

    pub fn next_sibling(&self, id: NodeId) -> Option<NodeId> {
        self.chain(self.node(id).next, |node| node.next).find(self.is_element())
    }

    pub(super) fn all_children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.chain(self.node(id).first_child, |node| node.next)
    }

    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.all_children(id).filter(self.is_element())
    }

    /// Elements and text, with neighbouring text joined.
    pub fn child_nodes(&self, id: NodeId) -> Vec<Child> {
        let mut children = Vec::new();
        for child in self.all_children(id) {
            match (&self.node(child).data, children.last_mut()) {
                (Data::Element(_), _) => children.push(Child::Element(child)),
                (Data::Text(span), Some(Child::Text(text))) => text.push_str(self.string(span)),
                (Data::Text(span), _) => children.push(Child::Text(self.string(span).to_owned())),
                _ => {}
            }
        }
        children
    }

    /// The elements inside `top`, in document order.
    pub fn elements(&self, top: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        let opened = |edge| if let Edge::Open(id) = edge { Some(id) } else { None };
        self.walk(top.unwrap_or(NodeId::DOCUMENT)).filter_map(opened).filter(self.is_element())
    }

    /// For each node, its place in document order.
    pub(super) fn places(&self) -> &[u32] {
        self.places.get_or_init(|| {
            let mut places = vec![0; self.nodes.len()];
            for (place, edge) in (1..).zip(self.walk(NodeId::DOCUMENT)) {
                if let Edge::Open(id) = edge {
                    places[id.index()] = place;
                }
            }
            places
        })
    }

    pub fn template_contents(&self, id: NodeId) -> Option<NodeId> {
        self.element(id)?.template_contents
    }

    /// Opens and closes each node inside `top`. The contents of templates are not inside them.
    pub(super) fn walk(&self, top: NodeId) -> impl Iterator<Item = Edge> {
        let next = move |edge: &Edge| {
            match *edge {
                Edge::Open(id) => Some(self.node(id).first_child.map_or(Edge::Close(id), Edge::Open)),
                Edge::Close(id) => self.node(id).next.map(Edge::Open).or(self.node(id).parent.map(Edge::Close)),
            }
            .filter(|&edge| edge != Edge::Close(top))
        };
        std::iter::successors(self.node(top).first_child.map(Edge::Open), next)
    }
}
