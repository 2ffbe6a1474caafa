//! A parsed page, and the ways to move through it. The nodes are in one array and their text is in one string, so the
//! tree is quick to build, can be shared between threads, and is walked and dropped without recursion.

use std::iter::successors;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::OnceLock;

use super::tag::Tag;

/// Identifies a node within one [`Dom`]. It holds the node's index plus one, so that `Option<NodeId>` is no larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(NonZeroU32);

/// The tree of a parsed page. It does not change once it is built.
#[derive(Debug)]
pub struct Dom {
    /// Every node, in order of creation. The first is the document.
    pub(super) nodes: Vec<Node>,
    /// The attributes of all elements. Those of one element are contiguous.
    pub(super) attributes: Vec<StoredAttribute>,
    /// The page's source, followed by the texts that differ from how they are written there, such as those with a
    /// character reference. Every name, text, comment and attribute value is a part of this string.
    pub(super) strings: String,
    /// Whether the page has `frame` or `frameset` tags. If so, the standard drops either those tags or most of the
    /// others from the tree.
    pub has_frames: bool,
    /// Whether the page is in quirks mode, in which selectors match classes and ids in any case.
    pub(super) is_quirks_mode: bool,
    /// The document's own root element, if the page was parsed as XML. Unless that is `html`, it is inside a `body`.
    pub(super) xml_root: Option<NodeId>,
    /// Each form, with the indexes of the nodes that were created between its start tag and its end tag.
    pub(super) form_extents: Vec<(NodeId, Range<usize>)>,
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

/// A range within a tree's strings or its attributes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    /// The offset of the first item.
    pub start: u32,
    /// The offset after the last item.
    pub end: u32,
}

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

/// The contents of an element node. For a `template`, the next node in [`Dom::nodes`] holds what is inside it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    /// The tag name.
    pub tag: Tag,
    /// The name's part of [`Dom::strings`]. It is used only if `tag` is [`Tag::Other`].
    pub name: Span,
    /// The language that the element belongs to.
    pub namespace: Namespace,
    /// The element's part of the tree's array of attributes.
    pub attributes: Span,
}

/// The languages whose elements an HTML page can contain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Namespace {
    Html,
    Svg,
    MathMl,
}

/// One attribute of an element.
#[derive(Clone, Copy, Debug)]
pub(super) struct StoredAttribute {
    /// The name's part of [`Dom::strings`]. It includes any prefix, such as the `xlink:` of `xlink:href`.
    pub name: Span,
    /// The value's part of [`Dom::strings`].
    pub value: Span,
    /// Whether the attribute is in a namespace. Only a few attributes of SVG and MathML elements are.
    pub has_namespace: bool,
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

impl Span {
    /// Returns the span from `start` up to `end`. The limits on a page keep both within 32 bits.
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Returns the span as a range that can index a string or an array.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Returns the number of bytes or attributes.
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Returns whether the span covers nothing.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

impl Namespace {
    /// Returns the URL that names the namespace.
    pub fn url(self) -> &'static str {
        match self {
            Self::Html => "http://www.w3.org/1999/xhtml",
            Self::Svg => "http://www.w3.org/2000/svg",
            Self::MathMl => "http://www.w3.org/1998/Math/MathML",
        }
    }
}

impl Element {
    /// Returns the tag of an HTML element, and [`Tag::Other`] for an SVG or a MathML one.
    pub fn html_tag(&self) -> Tag {
        if self.namespace == Namespace::Html { self.tag } else { Tag::Other }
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
        match self.node(id).data {
            NodeData::Text(span) => Some(self.string(span)),
            _ => None,
        }
    }

    /// Returns a part of [`Dom::strings`].
    pub(super) fn string(&self, span: Span) -> &str {
        &self.strings[span.range()]
    }

    /// Returns a part of [`Dom::strings`] as bytes, which is quicker when it is only to be compared.
    pub(super) fn bytes(&self, span: Span) -> &[u8] {
        &self.strings.as_bytes()[span.range()]
    }

    /// Returns an element's tag name.
    pub(super) fn element_name(&self, element: &Element) -> &str {
        element.tag.name().unwrap_or_else(|| self.string(element.name))
    }

    /// Returns an attribute's name without the prefix of its namespace.
    pub(super) fn local_name(&self, attribute: &StoredAttribute) -> &str {
        let name = self.string(attribute.name);
        if attribute.has_namespace
            && let Some((_, local_name)) = name.split_once(':')
        {
            return local_name;
        }
        name
    }

    /// Returns an element's attributes as they are stored. Other nodes have none.
    pub(super) fn attributes_of(&self, id: NodeId) -> &[StoredAttribute] {
        let Some(element) = self.element(id) else { return &[] };
        &self.attributes[element.attributes.range()]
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

    /// Returns whether the page was parsed as XML.
    pub fn is_xml(&self) -> bool {
        self.xml_root.is_some()
    }

    /// Returns the form whose start tag came before the element and whose end tag came after it. With misnested tags,
    /// that form is not an ancestor of the element.
    pub fn form_in_source(&self, id: NodeId) -> Option<NodeId> {
        let forms_before = self.form_extents.partition_point(|(_, extent)| extent.start <= id.index());
        let (form, extent) = self.form_extents[..forms_before].last()?;
        extent.contains(&id.index()).then_some(*form)
    }

    /// Returns an element's tag name, or an empty string for any other node.
    pub fn tag(&self, id: NodeId) -> &str {
        self.element(id).map_or("", |element| self.element_name(element))
    }

    /// Returns whether the node is an HTML element, as opposed to an SVG or MathML one.
    pub(super) fn is_html(&self, id: NodeId) -> bool {
        self.element(id).is_some_and(|element| element.namespace == Namespace::Html)
    }

    /// Returns the name and the value of each of an element's attributes. A name includes its prefix.
    pub fn attributes(&self, id: NodeId) -> impl Iterator<Item = (&str, &str)> {
        self.attributes_of(id).iter().map(|attribute| (self.string(attribute.name), self.string(attribute.value)))
    }

    /// Returns the value of an attribute. The name matches in any case, and includes any prefix, as `xlink:href` does.
    pub fn attribute(&self, id: NodeId, name: &str) -> Option<&str> {
        let has_name = |attribute: &&StoredAttribute| self.bytes(attribute.name).eq_ignore_ascii_case(name.as_bytes());
        let attribute = self.attributes_of(id).iter().find(has_name)?;
        Some(self.string(attribute.value))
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
            match self.node(child).data {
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
        successors(self.node(scope).first_child, move |&id| self.node_after(id, scope))
    }

    /// Returns the node that follows `id` in document order, if that is inside `scope` too.
    #[inline]
    fn node_after(&self, id: NodeId, scope: NodeId) -> Option<NodeId> {
        let mut node = self.node(id);
        if node.first_child.is_some() {
            return node.first_child;
        }
        while node.next.is_none() {
            let parent = node.parent.filter(|&parent| parent != scope)?;
            node = self.node(parent);
        }
        node.next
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
        let is_template = self.element(id)?.html_tag() == Tag::Template;
        is_template.then(|| NodeId::from_index(id.index() + 1))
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
