//! The tree builder's state, and the ways in which it inserts nodes.

use super::limits::Limits;
use super::open_elements::{OpenElement, OpenElements};
use super::token::{ElementText, Token};
use crate::tag::Tag::{self, *};
use crate::tree::{Dom, Element, Namespace, NodeData, NodeId, Span};

/// The standard's insertion modes. The mode says which rules apply to the next token.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Initial,
    BeforeHtml,
    BeforeHead,
    InHead,
    InHeadNoscript,
    AfterHead,
    InBody,
    /// Inside an element that holds only text, such as `script`.
    InTextElement,
    InTable,
    InCaption,
    InColumnGroup,
    InTableBody,
    InRow,
    InCell,
    InTemplate,
    AfterBody,
    InFrameset,
    AfterFrameset,
    AfterAfterBody,
    AfterAfterFrameset,
}

/// A tree that is being built.
pub struct Builder {
    /// The tree so far.
    pub dom: Dom,
    /// The limits on the tree.
    pub limits: Limits,
    /// If this is false, the searches for a NUL are skipped.
    pub has_nul: bool,
    /// The current insertion mode.
    pub mode: Mode,
    /// The mode to go back to after [`Mode::InTextElement`].
    pub outer_mode: Mode,
    /// The mode inside each open template.
    pub template_modes: Vec<Mode>,
    /// The stack of open elements.
    pub open: OpenElements,
    /// The list of active formatting elements, such as `b`. `None` is a marker: the elements before it do not apply
    /// inside the table cell, or the like, that added it.
    pub formatting: Vec<Option<OpenElement>>,
    /// The `head` element, once there is one.
    pub head: Option<NodeId>,
    /// The `form` element whose end tag has not come yet. Forms do not nest.
    pub form: Option<NodeId>,
    /// Whether a `frameset` may still replace the body, because the body shows nothing yet.
    pub allows_frameset: bool,
    /// Whether the current token is misplaced in a table, so that it goes in front of the table.
    pub is_foster_parenting: bool,
    /// Text directly inside a table. It is held until the next tag, since where it goes depends on all of it.
    pub table_text: Vec<Span>,
    /// Whether a line feed is dropped if it comes next, as it is after `<pre>`.
    pub skips_line_feed: bool,
    /// How the tokenizer must read what follows, if the last start tag was that of an element that holds only text.
    pub next_text: Option<ElementText>,
}

/// Where a node is inserted.
pub struct Place {
    /// The node's parent.
    pub parent: NodeId,
    /// The sibling that the node goes ahead of. With none, it goes at the end.
    pub before: Option<NodeId>,
}

impl Builder {
    /// Returns a builder with an empty document, and the limits for a page of `page_bytes`.
    pub fn new(source: &str, page_bytes: usize, has_nul: bool) -> Self {
        Self {
            dom: Dom::empty(source),
            limits: Limits::new(page_bytes),
            has_nul,
            mode: Mode::Initial,
            outer_mode: Mode::Initial,
            template_modes: Vec::new(),
            open: OpenElements::new(),
            formatting: Vec::new(),
            head: None,
            form: None,
            allows_frameset: true,
            is_foster_parenting: false,
            table_text: Vec::new(),
            skips_line_feed: false,
            next_text: None,
        }
    }

    /// Returns where a node that belongs in `target` really goes.
    #[inline]
    pub fn place_in(&self, target: OpenElement) -> Place {
        match target.tag {
            Template => Place { parent: self.dom.template_contents(target.id).unwrap_or(target.id), before: None },
            Table | Tbody | Tfoot | Thead | Tr if self.is_foster_parenting => self.place_outside_table(),
            _ => Place { parent: target.id, before: None },
        }
    }

    /// Returns the place for content that a table cannot hold, which is normally just ahead of the table.
    fn place_outside_table(&self) -> Place {
        let index = self.open.iter().rposition(|element| matches!(element.tag, Table | Template)).unwrap_or(0);
        let element = self.open[index];
        if element.tag != Table {
            return self.place_in(element);
        }
        match self.dom.node(element.id).parent {
            Some(parent) => Place { parent, before: Some(element.id) },
            None => Place { parent: self.open[index - 1].id, before: None },
        }
    }

    /// Puts a node that has no parent into the current element.
    #[inline]
    pub fn insert_node(&mut self, id: NodeId) {
        let Place { parent, before } = self.place_in(self.open.current());
        self.dom.insert(parent, before, id);
    }

    /// Puts text into the current element.
    #[inline]
    pub fn insert_text(&mut self, text: Span) {
        let Place { parent, before } = self.place_in(self.open.current());
        self.dom.insert_text(parent, before, text);
    }

    /// Puts a comment into the current element.
    pub fn insert_comment(&mut self, token: Token) {
        let id = self.dom.add_node(NodeData::Comment(token.text));
        self.insert_node(id);
    }

    /// Puts a comment at the end of `parent`.
    pub fn append_comment(&mut self, parent: NodeId, token: Token) {
        let id = self.dom.add_node(NodeData::Comment(token.text));
        self.dom.insert(parent, None, id);
    }

    /// Puts the HTML element for a start tag into the current element, and does not open it.
    #[inline]
    pub fn insert_empty_element(&mut self, token: Token) -> NodeId {
        let Token { tag, text: name, attributes, .. } = token;
        let id = self.dom.add_element(Element { tag, name, namespace: Namespace::Html, attributes });
        self.insert_node(id);
        id
    }

    /// Puts the HTML element for a start tag into the current element, and opens it.
    pub fn open_element(&mut self, token: Token) -> NodeId {
        let id = self.insert_empty_element(token);
        self.open.push(OpenElement::html(id, token.tag));
        id
    }

    /// Opens an element whose start tag the page has left out.
    pub fn open_implied_element(&mut self, tag: Tag) -> NodeId {
        self.open_element(Token::implied(tag))
    }

    /// Opens an element that holds only text.
    pub fn open_text_element(&mut self, token: Token, kind: ElementText) {
        self.open_element(token);
        self.next_text = Some(kind);
        self.outer_mode = self.mode;
        self.mode = Mode::InTextElement;
    }

    /// Handles an end tag that has no rule of its own. `name` is used only if `tag` is [`Tag::Other`].
    ///
    /// It closes the innermost element of that name, unless a special element, such as a `div`, is open inside it.
    pub fn close_ordinary_element(&mut self, tag: Tag, name: Span) {
        let has_name = |element: &OpenElement| {
            element.tag == tag
                && (tag != Tag::Other
                    || (self.dom.is_html(element.id) && self.dom.tag(element.id) == self.dom.string(name)))
        };
        let nearest = self.open.iter().rposition(|element| has_name(element) || element.tag.is_special());
        if let Some(index) = nearest
            && has_name(&self.open[index])
        {
            self.open.truncate(index);
        }
    }

    /// Returns the value of one of a start tag's attributes.
    pub fn attribute(&self, token: Token, name: &str) -> Option<&str> {
        let attributes = &self.dom.attributes[token.attributes.range()];
        let attribute = attributes.iter().find(|attribute| self.dom.string(attribute.name) == name)?;
        Some(self.dom.string(attribute.value))
    }

    /// Returns whether an `input` start tag is that of a hidden field.
    pub fn is_hidden_input(&self, token: Token) -> bool {
        self.attribute(token, "type").is_some_and(|kind| kind.eq_ignore_ascii_case("hidden"))
    }

    /// Returns whether the text is all white space.
    pub fn is_whitespace(&self, text: Span) -> bool {
        self.dom.bytes(text).iter().all(u8::is_ascii_whitespace)
    }

    /// Returns the text without its NULs.
    pub fn without_nuls(&mut self, text: Span) -> Span {
        if self.has_nul { self.dom.replace_nuls(text, "") } else { text }
    }

    /// Works out the insertion mode from the open elements, after a table or a template has been closed.
    pub fn reset_mode(&mut self) {
        let mode_inside = |element: &OpenElement| match element.tag {
            Td | Th => Some(Mode::InCell),
            Tr => Some(Mode::InRow),
            Tbody | Tfoot | Thead => Some(Mode::InTableBody),
            Caption => Some(Mode::InCaption),
            Colgroup => Some(Mode::InColumnGroup),
            Table => Some(Mode::InTable),
            Template => self.template_modes.last().copied(),
            Head => Some(Mode::InHead),
            Body => Some(Mode::InBody),
            Frameset => Some(Mode::InFrameset),
            _ => None,
        };
        self.mode = self.open.iter().rev().find_map(mode_inside).unwrap_or(Mode::AfterHead);
    }
}
