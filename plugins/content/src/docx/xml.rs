//! Parses a part's XML and finds things in it. Names match in any namespace, because the format's strict and
//! transitional variants have different ones.

pub use roxmltree::Node;
use roxmltree::{Document, ParsingOptions};
use scrape_plugin_sdk::prelude::*;

/// The most elements and texts in one part.
const MAX_NODES: u32 = 3_000_000;

/// Parses the part at `path`.
pub fn parse<'a>(source: &'a str, path: &str) -> Result<Document<'a>> {
    let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    Document::parse_with_options(source, options).map_err(|error| match error {
        roxmltree::Error::NodesLimitReached => {
            Error::new(format!("the DOCX file is too large: {path} has more than 3 million XML nodes"))
        }
        _ => Error::new(format!("the DOCX file is damaged: {path}: {error}")),
    })
}

/// Returns an element's name without its prefix. It is empty for text.
pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

/// Returns the children with this name.
pub fn children<'a, 'input>(node: Node<'a, 'input>, wanted: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(move |&child| name(child) == wanted)
}

/// Returns the first child with this name.
pub fn child<'a, 'input>(node: Node<'a, 'input>, wanted: &str) -> Option<Node<'a, 'input>> {
    children(node, wanted).next()
}

/// Returns the value of the attribute with this name.
pub fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == wanted).map(|attribute| attribute.value())
}

/// Returns the `val` attribute of the first child with this name, which is how most properties are written.
pub fn value<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    attribute(child(node, wanted)?, "val")
}

/// Returns a property that is a whole number.
pub fn number(node: Node, wanted: &str) -> Option<u32> {
    value(node, wanted)?.parse().ok()
}

/// Returns whether a property is on or off, or `None` if it is not given.
pub fn switch(node: Node, wanted: &str) -> Option<bool> {
    let value = attribute(child(node, wanted)?, "val");
    Some(!matches!(value, Some("0" | "false" | "off")))
}
