//! Builds a [`Dom`] with html5ever's standard tree builder. A page that exceeds the limit on nodes, depth, stored bytes
//! or CPU time gives an error, never a partial tree.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};
use std::collections::HashSet;
use std::sync::OnceLock;

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeBuilder, TreeBuilderOpts, TreeSink};
use html5ever::{Attribute, QualName};

use super::LimitExceeded;
use super::budget::ParseBudget;
use super::tokenizer::tokenize;
use super::tree::{Dom, Edge, Element, Node, NodeData, NodeId, Span, StoredAttribute};

/// No page may have more nodes than this, however large it is.
const MAX_NODES: usize = 2_000_000;
/// Depth is limited because matching `:has()` recurses once for each level, on the extraction threads' stacks.
const MAX_DEPTH: usize = 10_000;
/// Reading the clock costs more than checking the other limits, so it is done less often.
const CHECKS_PER_CLOCK_READ: u32 = 128;
/// These two estimates size the tree's arrays in advance.
const TYPICAL_BYTES_PER_NODE: usize = 32;
const TYPICAL_BYTES_PER_ATTRIBUTE: usize = 48;
const BYTE_ORDER_MARK: char = '\u{feff}';

impl Dom {
    /// Parses a page as a browser with scripting disabled would. Malformed HTML is repaired, so the only error is an
    /// exceeded limit.
    pub fn parse(html: &str) -> Result<Self, LimitExceeded> {
        let parser = DomBuilder::new_tree_builder(html.len());
        let mut clock = ParseBudget::new(html.len());
        let mut checks = 0_u32;
        let check_limits = || {
            checks = checks.wrapping_add(1);
            if checks.is_multiple_of(CHECKS_PER_CLOCK_READ) {
                clock.check()?;
            }
            parser.sink.check_size()
        };

        let html = html.strip_prefix(BYTE_ORDER_MARK).unwrap_or(html);
        let has_frames = tokenize(html, &parser, check_limits)?;
        let mut dom = parser.sink.finish()?;
        dom.has_frames = has_frames;
        Ok(dom)
    }

    fn is_too_deep(&self) -> bool {
        // A tree cannot be deeper than its number of nodes, so a small one needs no walk.
        if self.nodes.len() <= MAX_DEPTH {
            return false;
        }

        let mut depth = 0;
        for edge in self.walk(NodeId::DOCUMENT) {
            match edge {
                Edge::Open(_) => depth += 1,
                Edge::Close(_) => depth -= 1,
            }
            if depth > MAX_DEPTH {
                return true;
            }
        }
        false
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }

    /// Removes a node from its parent, if it has one. The node keeps its id and its children.
    fn detach(&mut self, id: NodeId) {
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

    /// Moves `child` into `parent`, ahead of `before`, or to the end if `before` is `None`.
    fn insert(&mut self, parent: NodeId, before: Option<NodeId>, child: NodeId) {
        self.detach(child);
        self.node_mut(child).parent = Some(parent);

        let previous = self.child_before(parent, before);
        self.link_siblings(parent, previous, Some(child));
        self.link_siblings(parent, Some(child), before);
    }
}

/// Returns how many nodes a page of this size may have. Misnested tags make the parser copy elements, so the tree can
/// far outgrow the page.
fn max_nodes(page_bytes: usize) -> usize {
    (1000 + page_bytes / 2).min(MAX_NODES)
}

/// Returns how many bytes of text and attributes a page of this size may store. Copied elements bring their attributes
/// with them, so these too can far outgrow the page.
fn max_content_bytes(page_bytes: usize) -> usize {
    const MEGABYTE: usize = 1 << 20;

    let small_page_limit = page_bytes.saturating_mul(40).saturating_add(MEGABYTE);
    let large_page_limit = page_bytes.saturating_mul(3) + 128 * MEGABYTE;
    // A `Span` holds 32-bit offsets.
    small_page_limit.min(large_page_limit).min(u32::MAX as usize)
}

/// The sink through which html5ever's tree builder writes a [`Dom`].
pub struct DomBuilder {
    dom: RefCell<Dom>,
    /// The bytes of text and attributes that the parser has asked to store. Once this is over the limit, nothing more
    /// is stored, because the page will be rejected.
    content_bytes: Cell<usize>,
    max_content_bytes: usize,
    max_nodes: usize,
}

impl DomBuilder {
    /// Creates a tree builder that holds an empty document, with the limits for a page of the given size.
    pub fn new_tree_builder(bytes: usize) -> TreeBuilder<NodeId, Self> {
        let dom = Dom {
            nodes: Vec::with_capacity(bytes / TYPICAL_BYTES_PER_NODE),
            attributes: Vec::with_capacity(bytes / TYPICAL_BYTES_PER_ATTRIBUTE),
            strings: String::with_capacity(bytes),
            has_frames: false,
            is_quirks_mode: false,
            document_order: OnceLock::new(),
        };
        let builder = Self {
            dom: RefCell::new(dom),
            content_bytes: Cell::new(0),
            max_content_bytes: max_content_bytes(bytes),
            max_nodes: max_nodes(bytes),
        };
        // The first node is the document.
        builder.add_node(NodeData::Container);

        let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
        TreeBuilder::new(builder, options)
    }

    /// Fails if the tree has too many nodes, or too many bytes of text and attributes.
    fn check_size(&self) -> Result<(), LimitExceeded> {
        if self.dom.borrow().nodes.len() > self.max_nodes {
            return Err(LimitExceeded::Nodes(self.max_nodes));
        }
        if self.content_bytes.get() > self.max_content_bytes {
            return Err(LimitExceeded::ContentBytes(self.max_content_bytes));
        }
        Ok(())
    }

    /// Counts `bytes` against the limit on content, and returns whether they may be stored.
    fn try_reserve(&self, bytes: usize) -> bool {
        let total = self.content_bytes.get().saturating_add(bytes);
        self.content_bytes.set(total);
        total <= self.max_content_bytes
    }

    /// Creates a node that has no parent yet.
    fn add_node(&self, data: NodeData) -> NodeId {
        let nodes = &mut self.dom.borrow_mut().nodes;
        nodes.push(Node { parent: None, previous: None, next: None, first_child: None, last_child: None, data });
        NodeId::from_index(nodes.len() - 1)
    }

    /// Appends `text` to [`Dom::strings`]. Over the limit, the span that it returns is empty.
    fn store_text(&self, text: &str) -> Span {
        let strings = &mut self.dom.borrow_mut().strings;
        let start = strings.len() as u32;
        if self.try_reserve(text.len()) {
            strings.push_str(text);
        }
        start..strings.len() as u32
    }

    /// Appends `attributes` to the tree's array of attributes. Over the limit, the span that it returns is empty.
    fn store_attributes(&self, attributes: Vec<Attribute>) -> Span {
        let start = self.attribute_count();
        if self.try_reserve(attributes.len() * size_of::<StoredAttribute>()) {
            for Attribute { name, value } in attributes {
                let value = self.store_text(&value);
                self.dom.borrow_mut().attributes.push(StoredAttribute { name, value });
            }
        }
        start..self.attribute_count()
    }

    fn attribute_count(&self) -> u32 {
        self.dom.borrow().attributes.len() as u32
    }

    /// Puts a node or text into `parent`, ahead of `before`, or at the end if `before` is `None`.
    fn insert(&self, parent: NodeId, before: Option<NodeId>, child: NodeOrText<NodeId>) {
        let child = match child {
            NodeOrText::AppendNode(child) => child,
            NodeOrText::AppendText(text) => {
                let span = self.store_text(&text);
                if self.try_extend_text(parent, before, &span) {
                    return;
                }
                self.add_node(NodeData::Text(span))
            }
        };
        self.dom.borrow_mut().insert(parent, before, child);
    }

    /// Adds `span` to the text node just ahead of the insertion point, and returns whether that was possible. It is
    /// only if the two texts are adjacent in storage. Otherwise they stay as two nodes, which readers join.
    fn try_extend_text(&self, parent: NodeId, before: Option<NodeId>, span: &Span) -> bool {
        let mut dom = self.dom.borrow_mut();
        if let Some(previous) = dom.child_before(parent, before)
            && let NodeData::Text(previous_span) = &mut dom.node_mut(previous).data
            && previous_span.end == span.start
        {
            previous_span.end = span.end;
            return true;
        }
        false
    }
}

impl TreeSink for DomBuilder {
    type Handle = NodeId;
    type Output = Result<Dom, LimitExceeded>;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Result<Dom, LimitExceeded> {
        self.check_size()?;
        let dom = self.dom.into_inner();
        if dom.is_too_deep() {
            return Err(LimitExceeded::Depth(MAX_DEPTH));
        }
        Ok(dom)
    }

    fn parse_error(&self, _message: Cow<'static, str>) {}

    fn get_document(&self) -> NodeId {
        NodeId::DOCUMENT
    }

    fn elem_name<'a>(&'a self, target: &'a NodeId) -> Ref<'a, QualName> {
        Ref::map(self.dom.borrow(), |dom| &dom.element(*target).expect("html5ever names only elements").name)
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> NodeId {
        let attributes = self.store_attributes(attributes);
        let template_contents = if flags.template { Some(self.add_node(NodeData::Container)) } else { None };
        self.add_node(NodeData::Element(Element {
            name,
            attributes,
            template_contents,
            is_html_integration_point: flags.mathml_annotation_xml_integration_point,
        }))
    }

    fn create_comment(&self, text: StrTendril) -> NodeId {
        let span = self.store_text(&text);
        self.add_node(NodeData::Comment(span))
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
        if has_parent {
            self.append_before_sibling(element, child);
        } else {
            self.append(previous, child);
        }
    }

    fn append_doctype_to_document(&self, _name: StrTendril, _public_id: StrTendril, _system_id: StrTendril) {}

    fn get_template_contents(&self, target: &NodeId) -> NodeId {
        self.dom.borrow().template_contents(*target).unwrap_or(*target)
    }

    fn same_node(&self, left: &NodeId, right: &NodeId) -> bool {
        left == right
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.dom.borrow_mut().is_quirks_mode = mode == QuirksMode::Quirks;
    }

    fn add_attrs_if_missing(&self, target: &NodeId, mut added: Vec<Attribute>) {
        let mut existing = self.dom.borrow().attributes_of(*target).to_vec();
        let existing_names: HashSet<&QualName> = existing.iter().map(|attribute| &attribute.name).collect();
        added.retain(|attribute| !existing_names.contains(&attribute.name));
        if added.is_empty() || !self.try_reserve(size_of_val(existing.as_slice())) {
            return;
        }

        // An element's attributes must be contiguous, so the existing ones are copied to the end of the array first.
        let start = self.attribute_count();
        self.dom.borrow_mut().attributes.append(&mut existing);
        let end = self.store_attributes(added).end;
        if let NodeData::Element(element) = &mut self.dom.borrow_mut().node_mut(*target).data {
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
        self.dom.borrow().element(*handle).is_some_and(|element| element.is_html_integration_point)
    }

    fn allow_declarative_shadow_roots(&self, _intended_parent: &NodeId) -> bool {
        false
    }
}
