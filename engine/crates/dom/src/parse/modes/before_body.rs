//! The rules from the start of a page to the start of its body, and those for templates. A rule with an empty body
//! ignores its token.

use crate::parse::builder::{Builder, Mode};
use crate::parse::open_elements::OpenElement;
use crate::parse::token::Kind::{Comment, End, Start, Text, Whitespace};
use crate::parse::token::{ElementText, Token};
use crate::tag::Tag::{self, *};
use crate::tree::NodeId;

/// Returns whether the rules of the head handle this start tag when it comes later in the page.
pub fn belongs_in_head(tag: Tag) -> bool {
    matches!(tag, Base | Basefont | Bgsound | Link | Meta | Noframes | Script | Style | Template | Title)
}

impl Builder {
    pub(super) fn initial(&mut self, token: Token) {
        match token.kind {
            Whitespace => {}
            Comment => self.append_comment(NodeId::DOCUMENT, token),
            _ => {
                self.dom.is_quirks_mode = true;
                self.reprocess_in(Mode::BeforeHtml, token);
            }
        }
    }

    pub(super) fn before_html(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Whitespace, _) => {}
            (Comment, _) => self.append_comment(NodeId::DOCUMENT, token),
            (Start, Html) => {
                self.open_element(token);
                self.mode = Mode::BeforeHead;
            }
            (End, tag) if !matches!(tag, Head | Body | Html | Br) => {}
            _ => {
                self.open_implied_element(Html);
                self.reprocess_in(Mode::BeforeHead, token);
            }
        }
    }

    pub(super) fn before_head(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Whitespace, _) => {}
            (Comment, _) => self.insert_comment(token),
            (Start, Html) => self.in_body(token),
            (Start, Head) => {
                self.head = Some(self.open_element(token));
                self.mode = Mode::InHead;
            }
            (End, tag) if !matches!(tag, Head | Body | Html | Br) => {}
            _ => {
                self.head = Some(self.open_implied_element(Head));
                self.reprocess_in(Mode::InHead, token);
            }
        }
    }

    pub(super) fn in_head(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Whitespace, _) => self.insert_text(token.text),
            (Comment, _) => self.insert_comment(token),
            (Start, Html) => self.in_body(token),
            (Start, Base | Basefont | Bgsound | Link | Meta) => _ = self.insert_empty_element(token),
            (Start, Title) => self.open_text_element(token, ElementText::Escapable(Title)),
            (Start, Noframes | Style) => self.open_text_element(token, ElementText::Raw(token.tag)),
            (Start, Script) => self.open_text_element(token, ElementText::Script),
            (Start, Noscript) => {
                self.open_element(token);
                self.mode = Mode::InHeadNoscript;
            }
            (Start, Template) => self.open_template(token),
            (End, Template) => self.close_template(),
            (Start, Head) => {}
            (End, Head) => {
                self.open.pop();
                self.mode = Mode::AfterHead;
            }
            (End, tag) if !matches!(tag, Body | Html | Br) => {}
            _ => {
                self.open.pop();
                self.reprocess_in(Mode::AfterHead, token);
            }
        }
    }

    pub(super) fn in_head_noscript(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Whitespace | Comment, _) | (Start, Html | Basefont | Bgsound | Link | Meta | Noframes | Style) => {
                self.in_head(token);
            }
            (End, Noscript) => {
                self.open.pop();
                self.mode = Mode::InHead;
            }
            (Start, Head | Noscript) => {}
            (End, tag) if tag != Br => {}
            _ => {
                self.open.pop();
                self.reprocess_in(Mode::InHead, token);
            }
        }
    }

    pub(super) fn after_head(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Whitespace | Comment, _) | (Start, Html | Head) | (End, Template) => self.in_head(token),
            (Start, Body) => {
                self.open_element(token);
                self.allows_frameset = false;
                self.mode = Mode::InBody;
            }
            (Start, Frameset) => {
                self.open_element(token);
                self.mode = Mode::InFrameset;
            }
            (Start, tag) if belongs_in_head(tag) => {
                let Some(head) = self.head else { return };
                self.open.push(OpenElement::html(head, Head));
                self.in_head(token);
                self.open.remove(head);
            }
            (End, tag) if !matches!(tag, Body | Html | Br) => {}
            _ => {
                self.open_implied_element(Body);
                self.reprocess_in(Mode::InBody, token);
            }
        }
    }

    /// The first start tag in a template decides what kind of content the template holds.
    pub(super) fn in_template(&mut self, token: Token) {
        let mode = match (token.kind, token.tag) {
            (Text | Comment, _) => return self.in_body(token),
            (End, Template) => return self.close_template(),
            (Start, tag) if belongs_in_head(tag) => return self.in_head(token),
            (Start, Caption | Colgroup | Tbody | Tfoot | Thead) => Mode::InTable,
            (Start, Col) => Mode::InColumnGroup,
            (Start, Tr) => Mode::InTableBody,
            (Start, Td | Th) => Mode::InRow,
            (Start, _) => Mode::InBody,
            _ => return,
        };
        self.template_modes.pop();
        self.template_modes.push(mode);
        self.reprocess_in(mode, token);
    }

    fn open_template(&mut self, token: Token) {
        self.open_element(token);
        self.add_formatting_marker();
        self.allows_frameset = false;
        self.template_modes.push(Mode::InTemplate);
        self.mode = Mode::InTemplate;
    }

    fn close_template(&mut self) {
        if self.open.has(Template) {
            self.open.close(Template);
            self.clear_formatting_to_marker();
            self.template_modes.pop();
            self.reset_mode();
        }
    }
}
