//! A plain tree that html5ever builds, and that shares no code with this crate's parser.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};
use std::io;

use html5ever::serialize::{HtmlSerializer, SerializeOpts, Serializer};
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer};
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeBuilder, TreeBuilderOpts, TreeSink};
use html5ever::{Attribute, QualName, TokenizerResult, local_name, ns};

use super::outline::Outline;

const DOCUMENT: usize = 0;

/// A tree whose nodes are identified by their indices. A template's contents are its children.
pub struct ReferenceTree {
    nodes: RefCell<Vec<Node>>,
    is_quirks_mode: Cell<bool>,
}

struct Node {
    parent: Option<usize>,
    children: Vec<usize>,
    data: Data,
}

enum Data {
    Document,
    Element { name: QualName, attributes: Vec<Attribute>, holds_html: bool },
    Text(StrTendril),
    Comment(StrTendril),
}

/// Keeps parse errors from the tree builder. Given one, it would keep the line break after `<pre>`, which the standard
/// drops.
struct WithoutErrors(TreeBuilder<usize, ReferenceTree>);

impl TokenSink for WithoutErrors {
    type Handle = usize;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<usize> {
        if matches!(token, Token::ParseError(_)) {
            TokenSinkResult::Continue
        } else {
            self.0.process_token(token, line)
        }
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.0.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

impl ReferenceTree {
    /// Parses a page with html5ever.
    pub fn parse(html: &str) -> Self {
        let tree = Self { nodes: RefCell::default(), is_quirks_mode: Cell::new(false) };
        tree.add(Data::Document);
        let builder = TreeBuilder::new(tree, TreeBuilderOpts { scripting_enabled: false, ..Default::default() });
        // html5ever would drop a byte order mark each time that it is fed, and not only at the start.
        let options = html5ever::tokenizer::TokenizerOpts { discard_bom: false, ..Default::default() };
        let tokenizer = Tokenizer::new(WithoutErrors(builder), options);
        let input = BufferQueue::default();
        input.push_back(html.strip_prefix('\u{feff}').unwrap_or(html).into());

        while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
        tokenizer.end();
        tokenizer.sink.0.sink
    }

    /// Returns whether the page is in quirks mode.
    pub fn is_quirks_mode(&self) -> bool {
        self.is_quirks_mode.get()
    }

    /// Describes the whole tree.
    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        self.outline_children(DOCUMENT, 0, &mut outline);
        outline
    }

    fn outline_children(&self, parent: usize, depth: usize, outline: &mut Outline) {
        let nodes = self.nodes.borrow();
        for &child in &nodes[parent].children {
            match &nodes[child].data {
                Data::Element { name, attributes, .. } => {
                    outline.element(depth, &name.ns, &name.local);
                    for Attribute { name, value } in attributes {
                        outline.attribute(depth + 1, name.ns != ns!(), &name.local, value);
                    }
                    self.outline_children(child, depth + 1, outline);
                }
                Data::Text(text) => outline.text(depth, text),
                Data::Comment(text) => outline.comment(depth, text),
                Data::Document => {}
            }
        }
    }

    /// Returns the `html` element as html5ever writes it.
    pub fn root_html(&self) -> String {
        let nodes = self.nodes.borrow();
        let is_root =
            |node: &Node| matches!(&node.data, Data::Element { name, .. } if name.local == local_name!("html"));
        let options = SerializeOpts { scripting_enabled: false, ..SerializeOpts::default() };
        let mut serializer = HtmlSerializer::new(Vec::new(), options);
        self.write(nodes.iter().position(is_root).unwrap(), &mut serializer).unwrap();
        String::from_utf8(serializer.writer).unwrap()
    }

    fn write(&self, id: usize, serializer: &mut impl Serializer) -> io::Result<()> {
        let node = &self.nodes.borrow()[id];
        match &node.data {
            Data::Element { name, attributes, .. } => {
                let attributes = attributes.iter().map(|attribute| (&attribute.name, &*attribute.value));
                serializer.start_elem(name.clone(), attributes)?;
                for &child in &node.children {
                    self.write(child, serializer)?;
                }
                serializer.end_elem(name.clone())
            }
            Data::Text(text) => serializer.write_text(text),
            Data::Comment(text) => serializer.write_comment(text),
            Data::Document => Ok(()),
        }
    }

    fn add(&self, data: Data) -> usize {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Node { parent: None, children: Vec::new(), data });
        nodes.len() - 1
    }

    /// Puts a node or text into `parent`, ahead of `before`, or at the end if `before` is `None`.
    fn insert(&self, parent: usize, before: Option<usize>, child: NodeOrText<usize>) {
        let child = match child {
            NodeOrText::AppendNode(child) => child,
            NodeOrText::AppendText(text) => self.add(Data::Text(text)),
        };
        self.remove_from_parent(&child);

        let mut nodes = self.nodes.borrow_mut();
        nodes[child].parent = Some(parent);
        let children = &mut nodes[parent].children;
        match before {
            Some(sibling) => children.insert(children.iter().rposition(|&id| id == sibling).unwrap(), child),
            None => children.push(child),
        }
    }
}

impl TreeSink for ReferenceTree {
    type Handle = usize;
    type Output = Self;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Self {
        self
    }

    fn parse_error(&self, _message: Cow<'static, str>) {}

    fn get_document(&self) -> usize {
        DOCUMENT
    }

    fn elem_name<'a>(&'a self, target: &'a usize) -> Ref<'a, QualName> {
        Ref::map(self.nodes.borrow(), |nodes| match &nodes[*target].data {
            Data::Element { name, .. } => name,
            _ => panic!("html5ever names only elements"),
        })
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> usize {
        self.add(Data::Element { name, attributes, holds_html: flags.mathml_annotation_xml_integration_point })
    }

    fn create_comment(&self, text: StrTendril) -> usize {
        self.add(Data::Comment(text))
    }

    fn create_pi(&self, _target: StrTendril, data: StrTendril) -> usize {
        self.create_comment(data)
    }

    fn append(&self, parent: &usize, child: NodeOrText<usize>) {
        self.insert(*parent, None, child);
    }

    fn append_before_sibling(&self, sibling: &usize, child: NodeOrText<usize>) {
        let parent = self.nodes.borrow()[*sibling].parent.unwrap();
        self.insert(parent, Some(*sibling), child);
    }

    fn append_based_on_parent_node(&self, element: &usize, previous: &usize, child: NodeOrText<usize>) {
        let has_parent = self.nodes.borrow()[*element].parent.is_some();
        if has_parent { self.append_before_sibling(element, child) } else { self.append(previous, child) }
    }

    fn append_doctype_to_document(&self, _name: StrTendril, _public_id: StrTendril, _system_id: StrTendril) {}

    fn get_template_contents(&self, target: &usize) -> usize {
        *target
    }

    fn same_node(&self, left: &usize, right: &usize) -> bool {
        left == right
    }

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.is_quirks_mode.set(mode == QuirksMode::Quirks);
    }

    fn add_attrs_if_missing(&self, target: &usize, offered: Vec<Attribute>) {
        let Data::Element { attributes, .. } = &mut self.nodes.borrow_mut()[*target].data else { return };
        for attribute in offered {
            if attributes.iter().all(|existing| existing.name != attribute.name) {
                attributes.push(attribute);
            }
        }
    }

    fn remove_from_parent(&self, target: &usize) {
        let mut nodes = self.nodes.borrow_mut();
        if let Some(parent) = nodes[*target].parent.take() {
            nodes[parent].children.retain(|child| child != target);
        }
    }

    fn reparent_children(&self, node: &usize, new_parent: &usize) {
        let children = self.nodes.borrow()[*node].children.clone();
        for child in children {
            self.append(new_parent, NodeOrText::AppendNode(child));
        }
    }

    fn is_mathml_annotation_xml_integration_point(&self, handle: &usize) -> bool {
        matches!(self.nodes.borrow()[*handle].data, Data::Element { holds_html: true, .. })
    }

    fn allow_declarative_shadow_roots(&self, _intended_parent: &usize) -> bool {
        false
    }
}
