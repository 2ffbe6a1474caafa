//! The elements of a page. The engine holds the parsed document, and each element here is a handle into it.

use crate::host;
use crate::{Error, FlatTree, Result};

/// One element of the page. Two values are equal when they are the same element.
#[derive(Debug)]
pub struct Element(pub(crate) host::Element);

/// An element or some text, as returned by XPath queries and by [`Element::child_nodes`].
#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    /// An element.
    Element(Element),
    /// Text, with its white space unchanged.
    Text(String),
}

/// Wraps the host's element handles in the public type.
pub(crate) fn wrap_elements(handles: Vec<host::Element>) -> Vec<Element> {
    handles.into_iter().map(Element).collect()
}

/// Wraps the host's nodes in the public type.
pub(crate) fn wrap_nodes(nodes: Vec<host::Node>) -> Vec<Node> {
    nodes.into_iter().map(wrap_node).collect()
}

fn wrap_node(node: host::Node) -> Node {
    match node {
        host::Node::Element(element) => Node::Element(Element(element)),
        host::Node::Text(text) => Node::Text(text),
    }
}

impl Element {
    /// Returns the tag name, in lower case for HTML.
    pub fn tag(&self) -> String {
        self.0.tag()
    }

    /// Returns the value of an attribute, with character references decoded, or `None` if the element lacks it.
    pub fn attr(&self, name: &str) -> Option<String> {
        self.0.attr(name)
    }

    /// Returns the name and value of every attribute, in source order.
    pub fn attributes(&self) -> Vec<(String, String)> {
        self.0.attributes()
    }

    /// Copies the element and the elements and text inside it into the plugin. An element whose tag name is in
    /// `leave_empty`, such as `style`, is copied without its contents.
    ///
    /// For a plugin that reads every node, this is much faster than asking the engine about each one.
    pub fn flatten(&self, leave_empty: &[&str]) -> FlatTree {
        let leave_empty: Vec<String> = leave_empty.iter().map(|&tag| tag.to_owned()).collect();
        FlatTree(self.0.flatten(&leave_empty))
    }

    /// Returns the text as a reader sees it: with white space collapsed and trimmed, and without scripts or styles.
    pub fn text(&self) -> String {
        self.0.text()
    }

    /// Returns every text node inside the element, joined and unchanged, like the DOM's `textContent`.
    pub fn raw_text(&self) -> String {
        self.0.raw_text()
    }

    /// Returns the element as HTML, including its start and end tags.
    pub fn html(&self) -> String {
        self.0.html()
    }

    /// Returns the element's content as HTML, without its start and end tags.
    pub fn inner_html(&self) -> String {
        self.0.inner_html()
    }

    /// Returns the descendants that match a CSS selector, in document order. It fails if the selector is invalid.
    ///
    /// `:scope` is this element, and the selector may start with `>`.
    pub fn select(&self, css: &str) -> Result<Vec<Element>> {
        self.0.select(css).map(wrap_elements).map_err(Error::new)
    }

    /// Returns the first descendant that matches a CSS selector. It fails if the selector is invalid.
    pub fn select_first(&self, css: &str) -> Result<Option<Element>> {
        let handle = self.0.select_first(css).map_err(Error::new)?;
        Ok(handle.map(Element))
    }

    /// Returns the [`text`](Self::text) of the first descendant that matches, or an empty string if there is none.
    pub fn text_of(&self, css: &str) -> Result<String> {
        match self.select_first(css)? {
            Some(element) => Ok(element.text()),
            None => Ok(String::new()),
        }
    }

    /// Evaluates an XPath expression as [`Page::xpath`](crate::Page::xpath) does, with this element as `.`.
    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>> {
        self.0.xpath(expression).map(wrap_nodes).map_err(Error::new)
    }

    /// Returns whether this element matches a CSS selector. It fails if the selector is invalid.
    pub fn matches(&self, css: &str) -> Result<bool> {
        self.0.matches(css).map_err(Error::new)
    }

    /// Returns the element that contains this one, or `None` for the root.
    pub fn parent(&self) -> Option<Element> {
        self.0.parent().map(Element)
    }

    /// Returns the elements directly inside this one, in order.
    pub fn children(&self) -> Vec<Element> {
        wrap_elements(self.0.children())
    }

    /// Returns the elements and the text directly inside this one, in order.
    pub fn child_nodes(&self) -> Vec<Node> {
        wrap_nodes(self.0.child_nodes())
    }

    /// Returns the element before this one in its parent, or `None` if this is the first.
    pub fn previous_sibling(&self) -> Option<Element> {
        self.0.previous_sibling().map(Element)
    }

    /// Returns the element after this one in its parent, or `None` if this is the last.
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
