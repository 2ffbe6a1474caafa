//! XPath's view of the tree: what its nodes are, and the directions in which they lie.

use std::iter::{empty, once, successors};

use super::super::tree::{Data, Dom, Edge, NodeId};

/// A node of the tree, or one of an element's attributes.
#[derive(Clone, Copy, PartialEq)]
pub struct Item {
    pub id: NodeId,
    pub attribute: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Itself,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
}

pub enum Test {
    Name(String),
    Any,
    Node,
    Text,
    Comment,
    /// HTML has none: it reads them as comments.
    ProcessingInstruction,
}

impl Item {
    pub fn node(id: NodeId) -> Self {
        Self { id, attribute: None }
    }

    pub fn element(self, dom: &Dom) -> Option<NodeId> {
        Some(self.id).filter(|&id| self.attribute.is_none() && dom.element(id).is_some())
    }

    pub fn name(self, dom: &Dom) -> &str {
        self.attribute.map_or(dom.tag(self.id), |index| &dom.attributes_of(self.id)[index as usize].0.local)
    }

    pub fn text(self, dom: &Dom) -> String {
        let own_text = |id| if let Data::Text(span) = &dom.node(id).data { Some(dom.string(span)) } else { None };
        match (self.attribute, &dom.node(self.id).data) {
            (Some(index), _) => dom.string(&dom.attributes_of(self.id)[index as usize].1).to_owned(),
            (None, Data::Comment(span)) => dom.string(span).to_owned(),
            (None, Data::Text(_)) => successors(Some(self.id), |&id| dom.node(id).next).map_while(own_text).collect(),
            (None, _) => dom.raw_text(self.id),
        }
    }
}

impl Axis {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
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
            "self" => Self::Itself,
            _ => return None,
        })
    }

    /// The nearest first.
    pub fn from<'a>(self, item: Item, dom: &'a Dom) -> Box<dyn Iterator<Item = Item> + 'a> {
        let (id, is_attribute) = (item.id, item.attribute.is_some());
        let upward = move |from| successors(from, move |&id| dom.node(id).parent);
        let later = move |id: NodeId| successors(dom.node(id).next, move |&id| dom.node(id).next);
        let earlier = move |id: NodeId| successors(dom.node(id).previous, move |&id| dom.node(id).previous);
        let inside = move |id| dom.walk(id).filter_map(|edge| if let Edge::Open(id) = edge { Some(id) } else { None });
        let parent = if is_attribute { Some(id) } else { dom.node(id).parent };
        let ids: Box<dyn Iterator<Item = NodeId>> = match self {
            Self::Itself => return Box::new(once(item)),
            Self::AncestorOrSelf => return Box::new(once(item).chain(Self::Ancestor.from(item, dom))),
            Self::DescendantOrSelf => return Box::new(once(item).chain(Self::Descendant.from(item, dom))),
            Self::Parent => Box::new(parent.into_iter()),
            Self::Ancestor => Box::new(upward(parent)),
            Self::Following => {
                let after = upward(Some(id)).flat_map(later).flat_map(move |id| once(id).chain(inside(id)));
                Box::new(inside(id).take_while(move |_| is_attribute).chain(after))
            }
            Self::Preceding => Box::new(
                upward(Some(id))
                    .flat_map(earlier)
                    .flat_map(move |id| once(id).chain(inside(id)).collect::<Vec<_>>().into_iter().rev()),
            ),
            _ if is_attribute => Box::new(empty()),
            Self::Namespace => Box::new(empty()),
            Self::Attribute => {
                let indices = 0..dom.attributes_of(id).len() as u32;
                return Box::new(indices.map(move |index| Item { id, attribute: Some(index) }));
            }
            Self::Child => Box::new(dom.all_children(id)),
            Self::Descendant => Box::new(inside(id)),
            Self::FollowingSibling => Box::new(later(id)),
            Self::PrecedingSibling => Box::new(earlier(id)),
        };
        // Neighbouring texts are one node, which the first stands for.
        let is_text = move |id| matches!(dom.node(id).data, Data::Text(_));
        Box::new(ids.filter(move |&id| !(is_text(id) && dom.node(id).previous.is_some_and(is_text))).map(Item::node))
    }
}

impl Test {
    pub fn of_kind(name: &str) -> Option<Self> {
        match name {
            "node" => Some(Self::Node),
            "text" => Some(Self::Text),
            "comment" => Some(Self::Comment),
            "processing-instruction" => Some(Self::ProcessingInstruction),
            _ => None,
        }
    }

    pub fn admits(&self, item: Item, axis: Axis, dom: &Dom) -> bool {
        let is_principal = || axis == Axis::Attribute || item.element(dom).is_some();
        match self {
            Self::Name(name) => item.name(dom).eq_ignore_ascii_case(name) && is_principal(),
            Self::Any => is_principal(),
            Self::Node => true,
            Self::Text => matches!(dom.node(item.id).data, Data::Text(_)),
            Self::Comment => matches!(dom.node(item.id).data, Data::Comment(_)),
            Self::ProcessingInstruction => false,
        }
    }
}
