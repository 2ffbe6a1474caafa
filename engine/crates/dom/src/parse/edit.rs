//! The changes that the parser makes to a tree while it builds it.

use std::collections::HashSet;
use std::sync::OnceLock;

use crate::tag::Tag;
use crate::tree::{Dom, Element, Node, NodeData, NodeId, Span};

/// These estimates size the tree's arrays in advance. Memory that is reserved but never written costs nothing.
const TYPICAL_BYTES_PER_NODE: usize = 32;
const TYPICAL_BYTES_PER_ATTRIBUTE: usize = 48;
const TYPICAL_BYTES_PER_DECODED_BYTE: usize = 4;

impl Dom {
    /// Returns a tree that holds only the document node. Its strings start with a copy of `source`.
    pub(super) fn empty(source: &str) -> Self {
        let mut dom = Self {
            nodes: Vec::with_capacity(source.len() / TYPICAL_BYTES_PER_NODE),
            attributes: Vec::with_capacity(source.len() / TYPICAL_BYTES_PER_ATTRIBUTE),
            strings: String::with_capacity(source.len() + source.len() / TYPICAL_BYTES_PER_DECODED_BYTE),
            has_frames: false,
            is_quirks_mode: false,
            xml_root: None,
            form_extents: Vec::new(),
            document_order: OnceLock::new(),
        };
        dom.strings.push_str(source);
        dom.add_node(NodeData::Container);
        dom
    }

    /// Stores a text that the source does not have.
    pub(super) fn add_string(&mut self, text: &str) -> Span {
        let start = self.strings.len();
        self.strings.push_str(text);
        Span::new(start, self.strings.len())
    }

    /// Returns `text` with `replacement` in place of each NUL.
    #[cold]
    pub(super) fn replace_nuls(&mut self, text: Span, replacement: &str) -> Span {
        if !self.bytes(text).contains(&0) {
            return text;
        }
        let replaced = self.string(text).replace('\0', replacement);
        self.add_string(&replaced)
    }

    /// Creates a node that has no parent yet.
    pub(super) fn add_node(&mut self, data: NodeData) -> NodeId {
        self.nodes.push(Node { parent: None, previous: None, next: None, first_child: None, last_child: None, data });
        NodeId::from_index(self.nodes.len() - 1)
    }

    /// Creates an element that has no parent yet. A template gets the container for its contents too.
    pub(super) fn add_element(&mut self, element: Element) -> NodeId {
        let id = self.add_node(NodeData::Element(element));
        if element.html_tag() == Tag::Template {
            self.add_node(NodeData::Container);
        }
        id
    }

    /// Notes that the nodes that are created from now on are inside `form` in the source.
    pub(super) fn begin_form_extent(&mut self, form: NodeId) {
        self.form_extents.push((form, self.nodes.len()..usize::MAX));
    }

    /// Notes the end tag of the latest form.
    pub(super) fn end_form_extent(&mut self) {
        if let Some((_, extent)) = self.form_extents.last_mut() {
            extent.end = extent.end.min(self.nodes.len());
        }
    }

    /// Gives an element those of the `offered` attributes whose names it does not have yet.
    pub(super) fn add_missing_attributes(&mut self, id: NodeId, offered: Span) {
        let mut merged = self.attributes_of(id).to_vec();
        let names: HashSet<&str> = self.attributes(id).map(|(name, _)| name).collect();
        for attribute in &self.attributes[offered.range()] {
            if !names.contains(self.string(attribute.name)) {
                merged.push(*attribute);
            }
        }
        if merged.len() == names.len() {
            return;
        }

        // An element's attributes must be contiguous, so all of them go to the end of the array.
        let start = self.attributes.len();
        self.attributes.append(&mut merged);
        let span = Span::new(start, self.attributes.len());
        if let NodeData::Element(element) = &mut self.node_mut(id).data {
            element.attributes = span;
        }
    }

    /// Puts text into `parent`, ahead of `before`, or at the end if `before` is `None`.
    ///
    /// It extends the text node just ahead of that place if the two texts are adjacent in storage. Otherwise they stay
    /// as two nodes, which readers join.
    pub(super) fn insert_text(&mut self, parent: NodeId, before: Option<NodeId>, text: Span) {
        if let Some(previous) = self.child_before(parent, before)
            && let NodeData::Text(previous_text) = &mut self.node_mut(previous).data
            && previous_text.end == text.start
        {
            previous_text.end = text.end;
            return;
        }
        let id = self.add_node(NodeData::Text(text));
        self.insert(parent, before, id);
    }

    /// Moves all the children of `old_parent` to the end of `new_parent`.
    pub(super) fn move_children(&mut self, old_parent: NodeId, new_parent: NodeId) {
        while let Some(child) = self.node(old_parent).first_child {
            self.detach(child);
            self.insert(new_parent, None, child);
        }
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }

    /// Removes a node from its parent, if it has one. The node keeps its id and its children.
    pub(super) fn detach(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        let parent = node.parent.take();
        let previous = node.previous.take();
        let next = node.next.take();
        if let Some(parent) = parent {
            self.link_siblings(parent, previous, next);
        }
    }

    /// Makes two children of `parent` adjacent. `None` stands for the start or the end of the list of children.
    fn link_siblings(&mut self, parent: NodeId, left: Option<NodeId>, right: Option<NodeId>) {
        match left {
            Some(left) => self.node_mut(left).next = right,
            None => self.node_mut(parent).first_child = right,
        }
        match right {
            Some(right) => self.node_mut(right).previous = left,
            None => self.node_mut(parent).last_child = left,
        }
    }

    /// Returns the child of `parent` that precedes `before`, or its last child if `before` is `None`.
    fn child_before(&self, parent: NodeId, before: Option<NodeId>) -> Option<NodeId> {
        match before {
            Some(sibling) => self.node(sibling).previous,
            None => self.node(parent).last_child,
        }
    }

    /// Puts `child`, which has no parent, into `parent`: ahead of `before`, or at the end if `before` is `None`.
    #[inline]
    pub(super) fn insert(&mut self, parent: NodeId, before: Option<NodeId>, child: NodeId) {
        self.node_mut(child).parent = Some(parent);

        let previous = self.child_before(parent, before);
        self.link_siblings(parent, previous, Some(child));
        self.link_siblings(parent, Some(child), before);
    }
}
