//! The stack of open elements: those whose start tag has been read, and that have not been closed yet.

use std::ops::Deref;

use crate::tag::Tag::{self, *};
use crate::tree::NodeId;

/// An open element, with what the parser needs to know about it, so that searching the stack does not read the tree.
#[derive(Clone, Copy)]
pub struct OpenElement {
    /// The element's node.
    pub id: NodeId,
    /// The tag of an HTML element. Every SVG or MathML element has [`Tag::Other`].
    pub tag: Tag,
    /// Which rules apply inside the element.
    pub content: Content,
}

/// Which tokens inside an element follow the rules for HTML, and which follow those for SVG and MathML.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// An HTML element.
    Html,
    /// An ordinary SVG or MathML element.
    Foreign,
    /// A MathML element that holds text, such as `mi`. Text and nearly all start tags are HTML.
    MathText,
    /// SVG's `foreignObject`, `desc` or `title`. Text and start tags are HTML.
    SvgHtml,
    /// MathML's `annotation-xml`. If its `encoding` says that it holds HTML, text and start tags are HTML.
    Annotation { holds_html: bool },
}

/// Which elements end a search of the stack. A tag inside a table cell, for example, closes nothing outside the cell.
#[derive(Clone, Copy)]
pub enum Scope {
    Default,
    ListItem,
    Button,
    Table,
}

/// The open elements. It dereferences to a slice of them, from the outermost to the current one.
pub struct OpenElements {
    stack: Vec<OpenElement>,
    /// How many open elements have each tag. Most searches are for one that is not open, and this answers them at once.
    counts: [u32; Tag::COUNT],
}

impl OpenElement {
    /// Returns the entry for an HTML element.
    pub fn html(id: NodeId, tag: Tag) -> Self {
        Self { id, tag, content: Content::Html }
    }

    fn ends(self, scope: Scope) -> bool {
        match (scope, self.tag) {
            (_, Html | Table | Template) | (Scope::ListItem, Ol | Ul) | (Scope::Button, Button) => true,
            (Scope::Table, _) => false,
            (_, Applet | Caption | Marquee | Object | Select | Td | Th) => true,
            _ => matches!(self.content, Content::MathText | Content::SvgHtml),
        }
    }
}

impl Deref for OpenElements {
    type Target = [OpenElement];

    fn deref(&self) -> &[OpenElement] {
        &self.stack
    }
}

impl OpenElements {
    /// Returns an empty stack.
    pub fn new() -> Self {
        Self { stack: Vec::new(), counts: [0; Tag::COUNT] }
    }

    /// Returns the innermost element. Before the `html` element is opened, the document stands in for it.
    pub fn current(&self) -> OpenElement {
        self.last().copied().unwrap_or(OpenElement::html(NodeId::DOCUMENT, Other))
    }

    /// Returns whether the current element is an SVG or a MathML one.
    pub fn is_in_foreign_element(&self) -> bool {
        self.current().content != Content::Html
    }

    /// Returns whether an HTML element with this tag is open.
    pub fn has(&self, tag: Tag) -> bool {
        self.counts[tag as usize] > 0
    }

    /// Returns the element's index in the stack, if it is open.
    pub fn position(&self, id: NodeId) -> Option<usize> {
        self.iter().rposition(|element| element.id == id)
    }

    /// Returns whether an HTML element with this tag is open, with no element inside it that ends `scope`.
    pub fn has_in_scope(&self, tag: Tag, scope: Scope) -> bool {
        self.has(tag) && self.any_in_scope(scope, |element| element.tag == tag)
    }

    /// Returns whether an element that `is_wanted` accepts is open, with no element inside it that ends `scope`.
    pub fn any_in_scope(&self, scope: Scope, is_wanted: impl Fn(OpenElement) -> bool) -> bool {
        let nearest = self.iter().rfind(|&&element| is_wanted(element) || element.ends(scope));
        nearest.is_some_and(|&element| is_wanted(element))
    }

    /// Opens an element inside the current one.
    pub fn push(&mut self, element: OpenElement) {
        self.counts[element.tag as usize] += 1;
        self.stack.push(element);
    }

    /// Closes the current element, and returns it.
    pub fn pop(&mut self) -> Option<OpenElement> {
        let element = self.stack.pop()?;
        self.counts[element.tag as usize] -= 1;
        Some(element)
    }

    /// Closes elements up to and including the first whose tag `is_last` accepts.
    pub fn pop_through(&mut self, is_last: impl Fn(Tag) -> bool) {
        while self.pop().is_some_and(|element| !is_last(element.tag)) {}
    }

    /// Closes the innermost element with this tag, and all those inside it.
    pub fn close(&mut self, tag: Tag) {
        self.pop_through(|open_tag| open_tag == tag);
    }

    /// Does as [`Self::close`] if such an element is in scope, and returns whether it was.
    pub fn close_in_scope(&mut self, tag: Tag, scope: Scope) -> bool {
        let is_in_scope = self.has_in_scope(tag, scope);
        if is_in_scope {
            self.close(tag);
        }
        is_in_scope
    }

    /// Closes the current element for as long as `should_close` accepts it.
    pub fn pop_while(&mut self, should_close: impl Fn(OpenElement) -> bool) {
        while self.last().is_some_and(|&element| should_close(element)) {
            self.pop();
        }
    }

    /// Closes the innermost elements that need no end tag, but stops at one with the tag `except`.
    pub fn close_implied(&mut self, except: Option<Tag>) {
        self.pop_while(|element| element.tag.has_implied_end() && Some(element.tag) != except);
    }

    /// Closes elements until `length` are left.
    pub fn truncate(&mut self, length: usize) {
        while self.len() > length {
            self.pop();
        }
    }

    /// Puts an element into the stack at `index`.
    pub fn insert(&mut self, index: usize, element: OpenElement) {
        self.counts[element.tag as usize] += 1;
        self.stack.insert(index, element);
    }

    /// Takes the element at `index` out of the stack. Those inside it stay open.
    pub fn remove_at(&mut self, index: usize) {
        let element = self.stack.remove(index);
        self.counts[element.tag as usize] -= 1;
    }

    /// Takes an element out of the stack, if it is there. Those inside it stay open.
    pub fn remove(&mut self, id: NodeId) {
        if let Some(index) = self.position(id) {
            self.remove_at(index);
        }
    }

    /// Puts `copy` in the place of the element at `index`, which has the same tag.
    pub fn replace_with_copy(&mut self, index: usize, copy: NodeId) {
        self.stack[index].id = copy;
    }
}
