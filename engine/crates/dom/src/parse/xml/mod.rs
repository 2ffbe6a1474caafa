//! Builds the tree of a well-formed XML document.
//!
//! The tree is as like an HTML page's as the document allows, so that a selector means the same on a document whether
//! or not it is well formed. Names are in lower case and keep their prefixes, a root other than `html` is inside `html`
//! and `body`, and the rows of an XHTML table are inside a `tbody`.

mod entities;
#[cfg(test)]
mod tests;

use std::iter::successors;

use entities::Entities;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::foreign_names;
use super::limits::{self, Limits};
use crate::LimitExceeded;
use crate::tag::Tag;
use crate::tree::{Dom, Element, Namespace, NodeData, NodeId, Span, StoredAttribute};

/// Why a document has no tree.
pub enum Error {
    /// It is not well-formed XML.
    Malformed,
    /// It has passed a limit.
    Limit(LimitExceeded),
}

impl From<LimitExceeded> for Error {
    fn from(exceeded: LimitExceeded) -> Self {
        Self::Limit(exceeded)
    }
}

/// Parses `source`, which has no carriage return. The limits are those for a page of `page_bytes`.
pub fn build(source: &str, page_bytes: usize) -> Result<Dom, Error> {
    let mut builder = Builder {
        dom: Dom::empty(""),
        limits: Limits::new(page_bytes),
        entities: Entities::default(),
        open: Vec::new(),
        xhtml_depth: None,
    };
    builder.dom.is_quirks_mode = true;
    let mut reader = Reader::from_str(source);
    reader.config_mut().expand_empty_elements = true;

    loop {
        match reader.read_event().map_err(|_| Error::Malformed)? {
            Event::Start(tag) => builder.start_tag(&tag)?,
            Event::End(_) => _ = builder.open.pop(),
            Event::Text(text) => builder.text(&text)?,
            Event::CData(text) => builder.text(&text)?,
            Event::GeneralRef(name) => builder.reference(&name)?,
            Event::Comment(text) => builder.comment(&text),
            Event::DocType(text) => builder.doctype(&text),
            Event::Empty(_) | Event::Decl(_) | Event::PI(_) => {}
            Event::Eof => break,
        }
        builder.limits.check_size(&builder.dom)?;
        builder.limits.check_time()?;
    }

    if !builder.open.is_empty() || builder.dom.xml_root.is_none() {
        return Err(Error::Malformed);
    }
    limits::check_depth(&builder.dom)?;
    Ok(builder.dom)
}

struct Builder {
    dom: Dom,
    limits: Limits,
    entities: Entities,
    /// The elements whose end tags have not come yet, the outermost first.
    open: Vec<NodeId>,
    /// The position in `open` of the latest element that has started some XHTML.
    xhtml_depth: Option<usize>,
}

impl Builder {
    fn doctype(&mut self, text: &str) {
        self.entities = Entities::declared_in(text);
        self.dom.is_quirks_mode = !text.starts_with("html");
    }

    fn start_tag(&mut self, start: &BytesStart) -> Result<(), Error> {
        let name = start.name().as_ref().to_ascii_lowercase();
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return Err(Error::Malformed);
        }
        let tag = Tag::from_name(&name);
        let namespace = self.namespace_for(tag);
        let attributes = self.store_attributes(start, namespace)?;
        let name = self.dom.add_string(foreign_names::element_name(namespace, &name).unwrap_or(&name));

        let parent = match self.container() {
            Some(table) if tag == Tag::Tr && self.dom.tag(table) == "table" && self.is_xhtml() => self.tbody_of(table),
            Some(parent) => parent,
            None if self.dom.xml_root.is_some() => return Err(Error::Malformed),
            None if tag == Tag::Html => NodeId::DOCUMENT,
            None => self.add_html_body(),
        };
        let id = self.dom.add_element(Element { tag, name, namespace, attributes });
        self.dom.insert(parent, None, id);
        self.dom.xml_root.get_or_insert(id);
        if !self.is_xhtml() {
            let starts_xhtml = tag == Tag::Html || self.dom.attribute(id, "xmlns") == Some(Namespace::Html.url());
            self.xhtml_depth = starts_xhtml.then_some(self.open.len());
        }
        self.open.push(id);
        Ok(())
    }

    /// Returns whether the current element is XHTML, as a whole page is or as the content of an Atom entry may be.
    fn is_xhtml(&self) -> bool {
        self.xhtml_depth.is_some_and(|depth| self.open.len() > depth)
    }

    /// Returns the node that new content goes into, or `None` outside the root element.
    fn container(&self) -> Option<NodeId> {
        let &current = self.open.last()?;
        match self.dom.template_contents(current) {
            Some(contents) if self.is_xhtml() => Some(contents),
            _ => Some(current),
        }
    }

    /// Chooses a new element's namespace as HTML's parser does, by its tag and its parent.
    fn namespace_for(&self, tag: Tag) -> Namespace {
        let parent = self.open.last().and_then(|&parent| self.dom.element(parent));
        match (tag, parent) {
            (Tag::Svg, _) => Namespace::Svg,
            (Tag::Math, _) => Namespace::MathMl,
            (_, Some(parent)) if self.dom.element_name(parent) != "foreignObject" => parent.namespace,
            _ => Namespace::Html,
        }
    }

    fn store_attributes(&mut self, start: &BytesStart, namespace: Namespace) -> Result<Span, Error> {
        let first = self.dom.attributes.len();
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|_| Error::Malformed)?;
            let lowercase_name = attribute.key.as_ref().to_ascii_lowercase();
            let mut name = lowercase_name.as_str();
            let mut has_namespace = false;
            if namespace != Namespace::Html {
                name = foreign_names::attribute_name(namespace, name).unwrap_or(name);
                has_namespace = foreign_names::is_namespaced_attribute(name);
            }

            let name = self.dom.add_string(name);
            let value = self.store_value(&attribute.value)?;
            self.dom.attributes.push(StoredAttribute { name, value, has_namespace });
            self.limits.check_time()?;
        }
        Ok(Span::new(first, self.dom.attributes.len()))
    }

    /// Stores an attribute's value. In XML, a tab or a line feed that is written in it counts as a space.
    fn store_value(&mut self, written: &str) -> Result<Span, Error> {
        let start = self.dom.strings.len();
        for part in self.entities.decode(&written.replace(['\t', '\n'], " ")) {
            self.dom.add_string(&part.ok_or(Error::Malformed)?);
            self.limits.check_size(&self.dom)?;
        }
        Ok(Span::new(start, self.dom.strings.len()))
    }

    fn text(&mut self, text: &str) -> Result<(), Error> {
        match self.container() {
            Some(_) if text.is_empty() => {}
            Some(parent) => {
                let span = self.dom.add_string(text);
                self.dom.insert_text(parent, None, span);
            }
            None if text.trim_ascii().is_empty() => {}
            None => return Err(Error::Malformed),
        }
        Ok(())
    }

    fn reference(&mut self, name: &str) -> Result<(), Error> {
        let text = self.entities.resolve(name).ok_or(Error::Malformed)?.into_owned();
        self.text(&text)
    }

    fn comment(&mut self, text: &str) {
        let span = self.dom.add_string(text);
        let id = self.dom.add_node(NodeData::Comment(span));
        self.dom.insert(self.container().unwrap_or(NodeId::DOCUMENT), None, id);
    }

    /// Adds `html`, `head` and `body` to the document, and returns the last.
    fn add_html_body(&mut self) -> NodeId {
        let html = self.add_implied(Tag::Html, NodeId::DOCUMENT);
        self.add_implied(Tag::Head, html);
        self.add_implied(Tag::Body, html)
    }

    /// Returns the `tbody` for a row that is written directly inside `table`.
    fn tbody_of(&mut self, table: NodeId) -> NodeId {
        // What lies between two rows stays in the table, ahead of the `tbody`, which is therefore always last.
        let mut children = successors(self.dom.node(table).last_child, |&child| self.dom.node(child).previous);
        let last_element = children.find(|&child| self.dom.is_element(child));
        match last_element {
            Some(tbody) if self.dom.tag(tbody) == "tbody" => {
                self.dom.detach(tbody);
                self.dom.insert(table, None, tbody);
                tbody
            }
            _ => self.add_implied(Tag::Tbody, table),
        }
    }

    fn add_implied(&mut self, tag: Tag, parent: NodeId) -> NodeId {
        let element = Element { tag, name: Span::default(), namespace: Namespace::Html, attributes: Span::default() };
        let id = self.dom.add_element(element);
        self.dom.insert(parent, None, id);
        id
    }
}
