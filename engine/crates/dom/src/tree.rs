//! A parsed page, and the ways to move through it. The nodes are in one array and their text is in one string, so the
//! tree is quick to build, can be shared between threads, and is walked and dropped without recursion.

use std::iter::successors;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::OnceLock;

use html5ever::{QualName, ns};

/// Identifies a node within one [`Dom`]. It holds the node's index plus one, so that `Option<NodeId>` is no larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(NonZeroU32);

/// The tree of a parsed HTML page. It does not change once it is built.
#[derive(Debug)]
pub struct Dom {
    /// Every node, in order of creation. The first is the document.
    pub(super) nodes: Vec<Node>,
    /// The attributes of all elements. Those of one element are contiguous.
    pub(super) attributes: Vec<StoredAttribute>,
    /// All text, comments and attribute values, end to end.
    pub(super) strings: String,
    /// Whether the page has `frame` or `frameset` tags. If so, the standard drops either those tags or most of the
    /// others from the tree.
    pub has_frames: bool,
    /// Whether the page is in quirks mode, in which selectors match classes and ids in any case.
    pub(super) is_quirks_mode: bool,
    /// The cached result of [`Dom::document_order`].
    pub(super) document_order: OnceLock<Vec<u32>>,
}

/// A node, with its links to the nodes around it.
#[derive(Debug)]
pub(super) struct Node {
    /// The parent. Containers and detached nodes have none.
    pub parent: Option<NodeId>,
    /// The previous sibling, of any kind.
    pub previous: Option<NodeId>,
    /// The next sibling, of any kind.
    pub next: Option<NodeId>,
    /// The first child, of any kind.
    pub first_child: Option<NodeId>,
    /// The last child, of any kind.
    pub last_child: Option<NodeId>,
    /// The node's kind and contents.
    pub data: NodeData,
}

/// A range within a [`Dom`]'s `strings` or its `attributes`.
pub(super) type Span = Range<u32>;

/// The kind of a node, with the contents that go with that kind.
#[derive(Debug)]
pub(super) enum NodeData {
    /// The document, or the contents of a template.
    Container,
    /// An HTML, SVG or MathML element.
    Element(Element),
    /// Text. Adjacent text nodes can occur, and count as one.
    Text(Span),
    /// A comment, without its delimiters.
    Comment(Span),
}

/// The contents of an element node.
#[derive(Debug)]
pub(super) struct Element {
    /// The tag name and its namespace.
    pub name: QualName,
    /// The element's part of the tree's array of attributes.
    pub attributes: Span,
    /// For a `template`, the container that holds its contents.
    pub template_contents: Option<NodeId>,
    /// Whether this is a MathML `annotation-xml` element that holds HTML.
    pub is_html_integration_point: bool,
}

/// One attribute of an element.
#[derive(Clone, Debug)]
pub(super) struct StoredAttribute {
    /// The name. Only an attribute of an SVG or MathML element can have a prefix and a namespace.
    pub name: QualName,
    /// The value's part of [`Dom::strings`].
    pub value: Span,
}

/// A child of an element, or one result of an XPath expression.
pub enum Child {
    /// An element of the tree.
    Element(NodeId),
    /// A copy of some text.
    Text(String),
}

/// One step of a walk in document order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    /// The walk enters a node, before its children.
    Open(NodeId),
    /// The walk leaves a node, after its children.
    Close(NodeId),
}

impl NodeId {
    /// The document node, which is the parent of the `html` element.
    pub(super) const DOCUMENT: Self = Self(NonZeroU32::MIN);

    /// Returns the id of the node at `index` in [`Dom::nodes`].
    pub(super) fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// Returns the node's index in [`Dom::nodes`].
    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    /// Returns the id as a plain number, which [`Dom::element_by_number`] turns back into an id.
    pub fn number(self) -> u32 {
        self.0.get()
    }
}

impl StoredAttribute {
    /// Returns the namespace prefix, such as the `xlink` of `xlink:href`. An empty prefix counts as none.
    fn prefix(&self) -> Option<&str> {
        self.name.prefix.as_deref().filter(|prefix| !prefix.is_empty())
    }

    /// Returns the name with its prefix, if it has one.
    fn qualified_name(&self) -> String {
        match self.prefix() {
            Some(prefix) => format!("{prefix}:{}", &*self.name.local),
            None => self.name.local.to_string(),
        }
    }

    fn has_name(&self, name: &str) -> bool {
        match self.prefix() {
            Some(prefix) => name.split_once(':') == Some((prefix, &self.name.local)),
            None => name.eq_ignore_ascii_case(&self.name.local),
        }
    }
}

impl Edge {
    /// Returns the node that is entered or left.
    pub(super) fn node_id(self) -> NodeId {
        match self {
            Self::Open(id) | Self::Close(id) => id,
        }
    }
}

impl Dom {
    /// Returns the node with this id, which must come from this tree.
    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// Returns the node's contents if it is an element.
    pub(super) fn element(&self, id: NodeId) -> Option<&Element> {
        match &self.node(id).data {
            NodeData::Element(element) => Some(element),
            _ => None,
        }
    }

    /// Returns whether the node is an element.
    pub(super) fn is_element(&self, id: NodeId) -> bool {
        self.element(id).is_some()
    }

    /// Returns the node's text if it is a text node.
    pub(super) fn node_text(&self, id: NodeId) -> Option<&str> {
        match &self.node(id).data {
            NodeData::Text(span) => Some(self.string(span)),
            _ => None,
        }
    }

    /// Returns a part of [`Dom::strings`].
    pub(super) fn string(&self, span: &Span) -> &str {
        &self.strings[span.start as usize..span.end as usize]
    }

    /// Returns an element's attributes as they are stored. Other nodes have none.
    pub(super) fn attributes_of(&self, id: NodeId) -> &[StoredAttribute] {
        let Some(element) = self.element(id) else { return &[] };
        &self.attributes[element.attributes.start as usize..element.attributes.end as usize]
    }

    /// Returns the element whose [`NodeId::number`] this is, or `None` if the number is not that of an element.
    pub fn element_by_number(&self, number: u32) -> Option<NodeId> {
        let id = NodeId(NonZeroU32::new(number)?);
        if id.index() < self.nodes.len() && self.is_element(id) { Some(id) } else { None }
    }

    /// Returns the `html` element, which the parser always creates.
    pub fn root(&self) -> NodeId {
        self.children(NodeId::DOCUMENT).next().unwrap_or(NodeId::DOCUMENT)
    }

    /// Returns an element's tag name, or an empty string for any other node.
    pub fn tag(&self, id: NodeId) -> &str {
        self.element(id).map_or("", |element| &element.name.local)
    }

    /// Returns whether the node is an HTML element, as opposed to an SVG or MathML one.
    pub(super) fn is_html(&self, id: NodeId) -> bool {
        self.element(id).is_some_and(|element| element.name.ns == ns!(html))
    }

    /// Returns the name and the value of each of an element's attributes. A name includes its prefix.
    pub fn attributes(&self, id: NodeId) -> impl Iterator<Item = (String, &str)> {
        self.attributes_of(id).iter().map(|attribute| (attribute.qualified_name(), self.string(&attribute.value)))
    }

    /// Returns the value of an attribute. A name matches in any case, unless it has a prefix, as `xlink:href` does.
    pub fn attribute(&self, id: NodeId, name: &str) -> Option<&str> {
        let attribute = self.attributes_of(id).iter().find(|attribute| attribute.has_name(name))?;
        Some(self.string(&attribute.value))
    }

    /// Returns the parent if it is an element. The `html` element has none.
    pub fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.node(id).parent.filter(|&parent| self.is_element(parent))
    }

    /// Returns the nearest earlier sibling that is an element.
    pub fn previous_sibling(&self, id: NodeId) -> Option<NodeId> {
        self.preceding_siblings(id).find(|&sibling| self.is_element(sibling))
    }

    /// Returns the nearest later sibling that is an element.
    pub fn next_sibling(&self, id: NodeId) -> Option<NodeId> {
        self.following_siblings(id).find(|&sibling| self.is_element(sibling))
    }

    /// Returns the earlier siblings of every kind, nearest first.
    pub(super) fn preceding_siblings(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        successors(self.node(id).previous, |&sibling| self.node(sibling).previous)
    }

    /// Returns the later siblings of every kind, nearest first.
    pub(super) fn following_siblings(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        successors(self.node(id).next, |&sibling| self.node(sibling).next)
    }

    /// Returns the children of every kind, including text and comments.
    pub(super) fn all_children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        successors(self.node(id).first_child, |&child| self.node(child).next)
    }

    /// Returns the children that are elements.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.all_children(id).filter(|&child| self.is_element(child))
    }

    /// Returns the children that are elements or text. Texts with no element between them are joined.
    pub fn child_nodes(&self, id: NodeId) -> Vec<Child> {
        let mut children = Vec::new();
        for child in self.all_children(id) {
            match &self.node(child).data {
                NodeData::Element(_) => children.push(Child::Element(child)),
                NodeData::Text(span) => match children.last_mut() {
                    Some(Child::Text(text)) => text.push_str(self.string(span)),
                    _ => children.push(Child::Text(self.string(span).to_owned())),
                },
                NodeData::Comment(_) | NodeData::Container => {}
            }
        }
        children
    }

    /// Returns the nodes of every kind inside `scope`, in document order.
    pub(super) fn descendants(&self, scope: NodeId) -> impl Iterator<Item = NodeId> {
        self.walk(scope).filter_map(|edge| match edge {
            Edge::Open(id) => Some(id),
            Edge::Close(_) => None,
        })
    }

    /// Returns the elements inside `scope`, or those of the whole page, in document order.
    pub fn elements(&self, scope: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        self.descendants(scope.unwrap_or(NodeId::DOCUMENT)).filter(|&id| self.is_element(id))
    }

    /// Returns, for each node index, a key that sorts the nodes into document order. The keys are computed on first
    /// use. Ids cannot serve as keys, because the parser moves nodes after it creates them.
    pub(super) fn document_order(&self) -> &[u32] {
        self.document_order.get_or_init(|| {
            let mut positions = vec![0; self.nodes.len()];
            // Position 0 belongs to the document.
            for (position, edge) in (1..).zip(self.walk(NodeId::DOCUMENT)) {
                if let Edge::Open(id) = edge {
                    positions[id.index()] = position;
                }
            }
            positions
        })
    }

    /// Returns the node that holds the contents of a `template` element.
    pub fn template_contents(&self, id: NodeId) -> Option<NodeId> {
        self.element(id)?.template_contents
    }

    /// Opens and closes each node inside `scope`, but not `scope` itself. It does not enter the contents of templates.
    pub(super) fn walk(&self, scope: NodeId) -> impl Iterator<Item = Edge> {
        let first = self.node(scope).first_child.map(Edge::Open);
        successors(first, move |&edge| self.edge_after(edge).filter(|&next| next != Edge::Close(scope)))
    }

    /// Returns the step that follows `edge` in document order.
    #[inline]
    fn edge_after(&self, edge: Edge) -> Option<Edge> {
        match edge {
            Edge::Open(id) => match self.node(id).first_child {
                Some(child) => Some(Edge::Open(child)),
                None => Some(Edge::Close(id)),
            },
            Edge::Close(id) => match self.node(id).next {
                Some(sibling) => Some(Edge::Open(sibling)),
                None => self.node(id).parent.map(Edge::Close),
            },
        }
    }
}
