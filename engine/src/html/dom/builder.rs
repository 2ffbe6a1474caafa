//! Builds a [`Dom`] with html5ever's standard tree builder, and stops at the limits.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};
use std::collections::HashSet;

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeBuilder, TreeBuilderOpts, TreeSink};
use html5ever::{Attribute, QualName};

use super::tokenizer::tokenize;
use super::tree::{Data, Dom, Edge, Element, Node, NodeId, Span};
use super::{Excess, budget};

const MAX_NODES: usize = 2_000_000;
/// Matching `:has()` recurses once a level, on the extraction threads' stacks.
const MAX_DEPTH: usize = 10_000;
const CHECKS_A_LOOK_AT_THE_CLOCK: u32 = 128;

impl Dom {
    pub fn parse(html: &str) -> Result<Self, Excess> {
        let (parser, mut clock) = (Builder::for_page_of(html.len()), budget::Clock::for_page_of(html.len()));
        let mut checks = 0_u32;
        let has_frames = tokenize(html.strip_prefix('\u{feff}').unwrap_or(html), &parser, || {
            checks = checks.wrapping_add(1);
            if checks.is_multiple_of(CHECKS_A_LOOK_AT_THE_CLOCK) {
                clock.check()?;
            }
            parser.sink.check()
        })?;
        Ok(Self { has_frames, ..parser.sink.finish()? })
    }

    fn is_too_deep(&self) -> bool {
        let mut depth = 0;
        self.walk(NodeId::DOCUMENT).any(|edge| {
            depth = if let Edge::Open(_) = edge { depth + 1 } else { depth - 1 };
            depth > MAX_DEPTH
        })
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }

    fn detach(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        let (Some(parent), previous, next) = (node.parent.take(), node.previous.take(), node.next.take()) else {
            return;
        };
        self.link(parent, previous, next);
    }

    /// Makes two children of `parent` neighbours. None is the edge.
    fn link(&mut self, parent: NodeId, left: Option<NodeId>, right: Option<NodeId>) {
        match left {
            Some(left) => self.node_mut(left).next = right,
            None => self.node_mut(parent).first_child = right,
        }
        match right {
            Some(right) => self.node_mut(right).previous = left,
            None => self.node_mut(parent).last_child = left,
        }
    }

    fn child_before(&self, parent: NodeId, before: Option<NodeId>) -> Option<NodeId> {
        before.map_or(self.node(parent).last_child, |before| self.node(before).previous)
    }

    fn insert(&mut self, parent: NodeId, before: Option<NodeId>, child: NodeId) {
        self.detach(child);
        self.node_mut(child).parent = Some(parent);
        self.link(parent, self.child_before(parent, before), Some(child));
        self.link(parent, Some(child), before);
    }
}

pub struct Builder {
    dom: RefCell<Dom>,
    /// Bytes of text and attributes asked for. Past the limit no more are kept, since the page will be refused.
    weight: Cell<usize>,
    max_weight: usize,
    max_nodes: usize,
}

impl Builder {
    pub fn for_page_of(bytes: usize) -> TreeBuilder<NodeId, Self> {
        // Misnested tags make the parser copy elements, attributes and all, so both can far outgrow the page.
        let max_nodes = (1000 + bytes / 2).min(MAX_NODES);
        let max_weight = (bytes.saturating_mul(40).saturating_add(1 << 20))
            .min(bytes.saturating_mul(3) + (128 << 20))
            .min(u32::MAX as usize);
        let dom = Dom {
            nodes: Vec::with_capacity(bytes / 32),
            attributes: Vec::with_capacity(bytes / 48),
            strings: String::with_capacity(bytes),
            has_frames: false,
            quirks: false,
            places: Default::default(),
        };
        let builder = Self { dom: RefCell::new(dom), weight: Cell::new(0), max_weight, max_nodes };
        builder.add(Data::Container);
        TreeBuilder::new(builder, TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() })
    }

    fn check(&self) -> Result<(), Excess> {
        if self.dom.borrow().nodes.len() > self.max_nodes {
            return Err(Excess::Nodes(self.max_nodes));
        }
        if self.weight.get() > self.max_weight {
            return Err(Excess::Weight(self.max_weight));
        }
        Ok(())
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        self.weight.set(self.weight.get().saturating_add(bytes));
        self.weight.get() <= self.max_weight
    }

    fn add(&self, data: Data) -> NodeId {
        let nodes = &mut self.dom.borrow_mut().nodes;
        nodes.push(Node { parent: None, previous: None, next: None, first_child: None, last_child: None, data });
        NodeId::at(nodes.len() - 1)
    }

    fn keep(&self, text: &str) -> Span {
        let strings = &mut self.dom.borrow_mut().strings;
        let start = strings.len() as u32;
        if self.has_room_for(text.len()) {
            strings.push_str(text);
        }
        start..strings.len() as u32
    }

    fn keep_attributes(&self, attributes: Vec<Attribute>) -> Span {
        let start = self.dom.borrow().attributes.len() as u32;
        if self.has_room_for(attributes.len() * size_of::<(QualName, Span)>()) {
            for Attribute { name, value } in attributes {
                let value = self.keep(&value);
                self.dom.borrow_mut().attributes.push((name, value));
            }
        }
        start..self.dom.borrow().attributes.len() as u32
    }

    fn insert(&self, parent: NodeId, before: Option<NodeId>, child: NodeOrText<NodeId>) {
        let child = match child {
            NodeOrText::AppendNode(child) => child,
            NodeOrText::AppendText(text) => {
                let span = self.keep(&text);
                let mut dom = self.dom.borrow_mut();
                // Text that cannot simply be lengthened stays as two nodes, which read the same.
                if let Some(neighbour) = dom.child_before(parent, before)
                    && let Data::Text(earlier) = &mut dom.node_mut(neighbour).data
                    && earlier.end == span.start
                {
                    earlier.end = span.end;
                    return;
                }
                drop(dom);
                self.add(Data::Text(span))
            }
        };
        self.dom.borrow_mut().insert(parent, before, child);
    }
}

impl TreeSink for Builder {
    type Handle = NodeId;
    type Output = Result<Dom, Excess>;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Result<Dom, Excess> {
        self.check()?;
        let dom = self.dom.into_inner();
        if dom.nodes.len() > MAX_DEPTH && dom.is_too_deep() { Err(Excess::Depth(MAX_DEPTH)) } else { Ok(dom) }
    }

    fn parse_error(&self, _message: Cow<'static, str>) {}

    fn get_document(&self) -> NodeId {
        NodeId::DOCUMENT
    }

    fn elem_name<'a>(&'a self, target: &'a NodeId) -> Ref<'a, QualName> {
        Ref::map(self.dom.borrow(), |dom| &dom.element(*target).expect("html5ever names only elements").name)
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> NodeId {
        self.add(Data::Element(Element {
            name,
            attributes: self.keep_attributes(attributes),
            template_contents: flags.template.then(|| self.add(Data::Container)),
            holds_html: flags.mathml_annotation_xml_integration_point,
        }))
    }

    fn create_comment(&self, text: StrTendril) -> NodeId {
        self.add(Data::Comment(self.keep(&text)))
    }

    fn create_pi(&self, _target: StrTendril, data: StrTendril) -> NodeId {
        self.create_comment(data)
    }

    fn append(&self, parent: &NodeId, child: NodeOrText<NodeId>) {
        self.insert(*parent, None, child);
    }

    fn append_before_sibling(&self, sibling: &NodeId, child: NodeOrText<NodeId>) {
        let parent = self.dom.borrow().node(*sibling).parent;
        if let Some(parent) = parent {
            self.insert(parent, Some(*sibling), child);
        }
    }

    fn append_based_on_parent_node(&self, element: &NodeId, previous: &NodeId, child: NodeOrText<NodeId>) {
        let has_parent = self.dom.borrow().node(*element).parent.is_some();
        if has_parent { self.append_before_sibling(element, child) } else { self.append(previous, child) }
    }

    fn append_doctype_to_document(&self, _name: StrTendril, _public_id: StrTendril, _system_id: StrTendril) {}

    fn get_template_contents(&self, target: &NodeId) -> NodeId {
        self.dom.borrow().template_contents(*target).unwrap_or(*target)
    }

    fn same_node(&self, a: &NodeId, b: &NodeId) -> bool {
        a == b
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.dom.borrow_mut().quirks = mode == QuirksMode::Quirks;
    }

    /// An element's attributes lie together, so those that it had are copied to the end.
    fn add_attrs_if_missing(&self, target: &NodeId, mut attributes: Vec<Attribute>) {
        let mut all = self.dom.borrow().attributes_of(*target).to_vec();
        let names: HashSet<&QualName> = all.iter().map(|(name, _)| name).collect();
        attributes.retain(|added| !names.contains(&added.name));
        if attributes.is_empty() || !self.has_room_for(size_of_val(&all[..])) {
            return;
        }
        let start = self.dom.borrow().attributes.len() as u32;
        self.dom.borrow_mut().attributes.append(&mut all);
        let end = self.keep_attributes(attributes).end;
        if let Data::Element(element) = &mut self.dom.borrow_mut().node_mut(*target).data {
            element.attributes = start..end;
        }
    }

    fn remove_from_parent(&self, target: &NodeId) {
        self.dom.borrow_mut().detach(*target);
    }

    fn reparent_children(&self, node: &NodeId, new_parent: &NodeId) {
        let mut dom = self.dom.borrow_mut();
        while let Some(child) = dom.node(*node).first_child {
            dom.insert(*new_parent, None, child);
        }
    }

    fn is_mathml_annotation_xml_integration_point(&self, handle: &NodeId) -> bool {
        self.dom.borrow().element(*handle).is_some_and(|element| element.holds_html)
    }

    fn allow_declarative_shadow_roots(&self, _intended_parent: &NodeId) -> bool {
        false
    }
}
