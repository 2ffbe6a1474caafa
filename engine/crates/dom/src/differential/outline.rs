//! Describes a tree as a list of its nodes and attributes, so that two trees can be compared.

use crate::tree::{Dom, NodeData, NodeId};

/// The nodes and attributes of a tree in document order, each with its depth.
#[derive(Default)]
pub struct Outline(pub Vec<(usize, Entry)>);

/// One node or attribute.
#[derive(Debug, PartialEq)]
pub enum Entry {
    Element {
        namespace: String,
        name: String,
    },
    Attribute {
        has_namespace: bool,
        local_name: String,
        value: String,
    },
    /// A run of text. Adjacent text nodes are joined, since a parser may split text anywhere.
    Text(String),
    Comment(String),
}

impl Outline {
    /// Describes one of this crate's trees. A template's contents are listed as its children.
    pub fn of(dom: &Dom) -> Self {
        let mut outline = Self::default();
        outline.add_children(dom, NodeId::DOCUMENT, 0);
        outline
    }

    fn add_children(&mut self, dom: &Dom, parent: NodeId, depth: usize) {
        for child in dom.all_children(dom.template_contents(parent).unwrap_or(parent)) {
            match dom.node(child).data {
                NodeData::Element(element) => {
                    self.element(depth, element.namespace.url(), dom.tag(child));
                    for attribute in dom.attributes_of(child) {
                        let value = dom.string(attribute.value);
                        self.attribute(depth + 1, attribute.has_namespace, dom.local_name(attribute), value);
                    }
                    self.add_children(dom, child, depth + 1);
                }
                NodeData::Text(text) => self.text(depth, dom.string(text)),
                NodeData::Comment(text) => self.comment(depth, dom.string(text)),
                NodeData::Container => {}
            }
        }
    }

    /// Adds an element.
    pub fn element(&mut self, depth: usize, namespace: &str, name: &str) {
        self.0.push((depth, Entry::Element { namespace: namespace.to_owned(), name: name.to_owned() }));
    }

    /// Adds an attribute of the last element.
    pub fn attribute(&mut self, depth: usize, has_namespace: bool, local_name: &str, value: &str) {
        let entry = Entry::Attribute { has_namespace, local_name: local_name.to_owned(), value: value.to_owned() };
        self.0.push((depth, entry));
    }

    /// Adds a text, or extends the text that it follows.
    pub fn text(&mut self, depth: usize, text: &str) {
        match self.0.last_mut() {
            Some((last_depth, Entry::Text(earlier))) if *last_depth == depth => earlier.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push((depth, Entry::Text(text.to_owned()))),
        }
    }

    /// Adds a comment.
    pub fn comment(&mut self, depth: usize, text: &str) {
        self.0.push((depth, Entry::Comment(text.to_owned())));
    }
}
