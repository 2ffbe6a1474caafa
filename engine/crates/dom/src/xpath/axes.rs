//! XPath's view of the tree: its nodes, the axes that lead from one node to others, and the tests that choose among
//! them. In this view attributes are nodes too, and adjacent text nodes are a single node.

use std::iter::{empty, once, successors};

use super::super::tree::{Dom, NodeData, NodeId, StoredAttribute};

/// An XPath node, which is either a node of the tree or one of an element's attributes.
#[derive(Clone, Copy, PartialEq)]
pub struct Item {
    /// The node of the tree. For an attribute, this is its element.
    pub id: NodeId,
    /// For an attribute, its index among those of its element.
    pub attribute_index: Option<u32>,
}

/// The direction in which a step looks from the context node.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    /// The parent, its parent, and so on up to the document.
    Ancestor,
    /// The node and its ancestors.
    AncestorOrSelf,
    /// The attributes of an element.
    Attribute,
    /// The children, which do not include attributes.
    Child,
    /// The children, their children, and so on.
    Descendant,
    /// The node and its descendants.
    DescendantOrSelf,
    /// Everything later in the document, except descendants.
    Following,
    /// The later siblings.
    FollowingSibling,
    /// The node itself. XPath calls this axis `self`.
    SelfNode,
    /// This axis is always empty, because namespaces are ignored.
    Namespace,
    /// The parent, or the element of an attribute.
    Parent,
    /// Everything earlier in the document, except ancestors.
    Preceding,
    /// The earlier siblings.
    PrecedingSibling,
}

/// The part of a step that chooses nodes by their name or kind.
pub enum NodeTest {
    /// A name matches the elements that have it, or such attributes on the attribute axis.
    Name(String),
    /// `*` matches every element, or every attribute on the attribute axis.
    Wildcard,
    /// `node()` matches everything.
    Node,
    /// `text()` matches text nodes.
    Text,
    /// `comment()` matches comments.
    Comment,
    /// `processing-instruction()` matches nothing, because HTML parses processing instructions as comments.
    ProcessingInstruction,
}

type Items<'a> = Box<dyn Iterator<Item = Item> + 'a>;

impl Item {
    /// Returns the item for a node of the tree.
    pub fn from_node(id: NodeId) -> Self {
        Self { id, attribute_index: None }
    }

    /// Returns the item's id if it is an element.
    pub fn as_element(self, dom: &Dom) -> Option<NodeId> {
        if !self.is_attribute() && dom.is_element(self.id) { Some(self.id) } else { None }
    }

    /// Returns the local name of an element or an attribute, or an empty string for any other item.
    pub fn name(self, dom: &Dom) -> &str {
        match self.as_attribute(dom) {
            Some(attribute) => dom.local_name(attribute),
            None => dom.tag(self.id),
        }
    }

    /// Returns what the standard calls the item's string-value.
    pub fn text(self, dom: &Dom) -> String {
        if let Some(attribute) = self.as_attribute(dom) {
            return dom.string(attribute.value).to_owned();
        }
        match dom.node(self.id).data {
            NodeData::Comment(span) => dom.string(span).to_owned(),
            // The item stands for a whole run of adjacent text nodes.
            NodeData::Text(_) => {
                let siblings = once(self.id).chain(dom.following_siblings(self.id));
                siblings.map_while(|id| dom.node_text(id)).collect()
            }
            NodeData::Element(_) | NodeData::Container => dom.raw_text(self.id),
        }
    }

    fn is_attribute(self) -> bool {
        self.attribute_index.is_some()
    }

    fn as_attribute(self, dom: &Dom) -> Option<&StoredAttribute> {
        let index = self.attribute_index?;
        Some(&dom.attributes_of(self.id)[index as usize])
    }

    fn parent(self, dom: &Dom) -> Option<NodeId> {
        if self.is_attribute() { Some(self.id) } else { dom.node(self.id).parent }
    }
}

impl Axis {
    /// Returns the axis that has this name in XPath.
    pub fn from_name(name: &str) -> Option<Self> {
        let axis = match name {
            "ancestor" => Self::Ancestor,
            "ancestor-or-self" => Self::AncestorOrSelf,
            "attribute" => Self::Attribute,
            "child" => Self::Child,
            "descendant" => Self::Descendant,
            "descendant-or-self" => Self::DescendantOrSelf,
            "following" => Self::Following,
            "following-sibling" => Self::FollowingSibling,
            "namespace" => Self::Namespace,
            "parent" => Self::Parent,
            "preceding" => Self::Preceding,
            "preceding-sibling" => Self::PrecedingSibling,
            "self" => Self::SelfNode,
            _ => return None,
        };
        Some(axis)
    }

    /// Returns the items on this axis from `origin`, nearest first.
    pub fn items<'a>(self, origin: Item, dom: &'a Dom) -> Items<'a> {
        let id = origin.id;
        match self {
            Self::SelfNode => Box::new(once(origin)),
            Self::AncestorOrSelf => Box::new(once(origin).chain(Self::Ancestor.items(origin, dom))),
            Self::DescendantOrSelf => Box::new(once(origin).chain(Self::Descendant.items(origin, dom))),
            Self::Parent => to_items(dom, origin.parent(dom).into_iter()),
            Self::Ancestor => to_items(dom, path_to_root(dom, origin.parent(dom))),
            // An attribute comes before the contents of its element.
            Self::Following if origin.is_attribute() => to_items(dom, dom.descendants(id).chain(following(dom, id))),
            Self::Following => to_items(dom, following(dom, id)),
            Self::Preceding => to_items(dom, preceding(dom, id)),
            Self::Namespace => Box::new(empty()),
            // An attribute has no attributes, children or siblings.
            _ if origin.is_attribute() => Box::new(empty()),
            Self::Attribute => {
                let count = dom.attributes_of(id).len() as u32;
                Box::new((0..count).map(move |index| Item { id, attribute_index: Some(index) }))
            }
            Self::Child => to_items(dom, dom.all_children(id)),
            Self::Descendant => to_items(dom, dom.descendants(id)),
            Self::FollowingSibling => to_items(dom, dom.following_siblings(id)),
            Self::PrecedingSibling => to_items(dom, dom.preceding_siblings(id)),
        }
    }
}

/// Turns nodes of the tree into items. Of a run of adjacent text nodes only the first is kept, and it stands for all.
fn to_items<'a>(dom: &'a Dom, ids: impl Iterator<Item = NodeId> + 'a) -> Items<'a> {
    Box::new(ids.filter(|&id| !continues_text(dom, id)).map(Item::from_node))
}

/// Returns whether the node is text that directly follows other text.
fn continues_text(dom: &Dom, id: NodeId) -> bool {
    is_text(dom, id) && dom.node(id).previous.is_some_and(|previous| is_text(dom, previous))
}

fn is_text(dom: &Dom, id: NodeId) -> bool {
    matches!(dom.node(id).data, NodeData::Text(_))
}

/// Returns `start` and then its ancestors.
fn path_to_root(dom: &Dom, start: Option<NodeId>) -> impl Iterator<Item = NodeId> {
    successors(start, |&id| dom.node(id).parent)
}

/// Returns a node and then its descendants, in document order.
fn subtree(dom: &Dom, id: NodeId) -> impl Iterator<Item = NodeId> {
    once(id).chain(dom.descendants(id))
}

/// Returns the nodes that start after this one ends, in document order.
fn following(dom: &Dom, id: NodeId) -> impl Iterator<Item = NodeId> {
    let later_siblings = path_to_root(dom, Some(id)).flat_map(|ancestor| dom.following_siblings(ancestor));
    later_siblings.flat_map(|sibling| subtree(dom, sibling))
}

/// Returns the nodes that end before this one starts, in reverse document order.
fn preceding(dom: &Dom, id: NodeId) -> impl Iterator<Item = NodeId> {
    let earlier_siblings = path_to_root(dom, Some(id)).flat_map(|ancestor| dom.preceding_siblings(ancestor));
    earlier_siblings.flat_map(|sibling| {
        let nodes: Vec<NodeId> = subtree(dom, sibling).collect();
        nodes.into_iter().rev()
    })
}

impl NodeTest {
    /// Returns the test for a node type, such as the `text` of `text()`.
    pub fn from_node_type(name: &str) -> Option<Self> {
        match name {
            "node" => Some(Self::Node),
            "text" => Some(Self::Text),
            "comment" => Some(Self::Comment),
            "processing-instruction" => Some(Self::ProcessingInstruction),
            _ => None,
        }
    }

    /// Returns whether `item`, which was found on `axis`, passes the test.
    pub fn matches(&self, item: Item, axis: Axis, dom: &Dom) -> bool {
        match self {
            Self::Name(name) => item.name(dom).eq_ignore_ascii_case(name) && has_principal_type(item, axis, dom),
            Self::Wildcard => has_principal_type(item, axis, dom),
            Self::Node => true,
            Self::Text => is_text(dom, item.id),
            Self::Comment => matches!(dom.node(item.id).data, NodeData::Comment(_)),
            Self::ProcessingInstruction => false,
        }
    }
}

/// Returns whether `item` is of the kind that a name or `*` selects: an attribute on that axis, or else an element.
fn has_principal_type(item: Item, axis: Axis, dom: &Dom) -> bool {
    axis == Axis::Attribute || item.as_element(dom).is_some()
}
