//! Elements of the page, which live in the engine and are read through handles.

use crate::host;
use crate::{Error, Result};

/// One element of the page. Two values are equal when they are the same element.
#[derive(Debug)]
pub struct Element(pub(crate) host::Element);

/// An element or some text.
#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    /// An element.
    Element(Element),
    /// Text, as written.
    Text(String),
}

pub(crate) fn wrap(handles: Vec<host::Element>) -> Vec<Element> {
    handles.into_iter().map(Element).collect()
}

pub(crate) fn wrap_nodes(nodes: Vec<host::Node>) -> Vec<Node> {
    let convert = |node| match node {
        host::Node::Element(element) => Node::Element(Element(element)),
        host::Node::Text(text) => Node::Text(text),
    };
    nodes.into_iter().map(convert).collect()
}

impl Element {
    /// The tag name, in lower case for HTML.
    pub fn tag(&self) -> String {
        self.0.tag()
    }

    /// The value of an attribute.
    pub fn attr(&self, name: &str) -> Option<String> {
        self.0.attr(name)
    }

    /// Every attribute, in source order.
    pub fn attributes(&self) -> Vec<(String, String)> {
        self.0.attributes()
    }

    /// The text as a reader sees it: white space collapsed, and no scripts or styles.
    pub fn text(&self) -> String {
        self.0.text()
    }

    /// Every text node inside, unchanged.
    pub fn raw_text(&self) -> String {
        self.0.raw_text()
    }

    /// The element as HTML, with its own tags.
    pub fn html(&self) -> String {
        self.0.html()
    }

    /// What is inside the element, as HTML.
    pub fn inner_html(&self) -> String {
        self.0.inner_html()
    }

    /// The descendants that match a CSS selector, in document order.
    pub fn select(&self, css: &str) -> Result<Vec<Element>> {
        self.0.select(css).map(wrap).map_err(Error::new)
    }

    /// The first descendant that matches a CSS selector.
    pub fn select_first(&self, css: &str) -> Result<Option<Element>> {
        Ok(self.0.select_first(css).map_err(Error::new)?.map(Element))
    }

    /// The text of the first descendant that matches, or an empty string if there is none.
    pub fn text_of(&self, css: &str) -> Result<String> {
        Ok(self.select_first(css)?.map(|found| found.text()).unwrap_or_default())
    }

    /// As [`Page::xpath`](crate::Page::xpath), with this element as `.`.
    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>> {
        self.0.xpath(expression).map(wrap_nodes).map_err(Error::new)
    }

    /// Whether this element matches a CSS selector.
    pub fn matches(&self, css: &str) -> Result<bool> {
        self.0.matches(css).map_err(Error::new)
    }

    /// The element that holds this one.
    pub fn parent(&self) -> Option<Element> {
        self.0.parent().map(Element)
    }

    /// The elements directly inside this one.
    pub fn children(&self) -> Vec<Element> {
        wrap(self.0.children())
    }

    /// The elements and text directly inside this one.
    pub fn child_nodes(&self) -> Vec<Node> {
        wrap_nodes(self.0.child_nodes())
    }

    /// The element before this one in its parent.
    pub fn previous_sibling(&self) -> Option<Element> {
        self.0.previous_sibling().map(Element)
    }

    /// The element after this one in its parent.
    pub fn next_sibling(&self) -> Option<Element> {
        self.0.next_sibling().map(Element)
    }
}

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        self.0.id() == other.0.id()
    }
}

impl Eq for Element {}
