//! The rules in the body, which handle nearly all of an ordinary page.
//!
//! Where the standard closes the elements that need no end tag and then everything up to some element, these rules do
//! only the second step. The first changes nothing but which errors are reported.

use super::before_body::belongs_in_head;
use crate::parse::builder::{Builder, Mode};
use crate::parse::open_elements::{OpenElement, Scope};
use crate::parse::token::{ElementText, Kind, Token};
use crate::tag::Tag::{self, *};
use crate::tree::{Namespace, NodeId, Span};

/// Returns whether the element is a block whose only special rule is that it closes an open paragraph.
#[rustfmt::skip]
fn is_plain_block(tag: Tag) -> bool {
    matches!(
        tag,
        Address | Article | Aside | Blockquote | Center | Details | Dialog | Dir | Div | Dl | Fieldset | Figcaption
            | Figure | Footer | Header | Hgroup | Main | Menu | Nav | Ol | Search | Section | Summary | Ul
    )
}

impl Builder {
    #[inline]
    pub(super) fn in_body(&mut self, token: Token) {
        match token.kind {
            Kind::Text | Kind::Whitespace => self.text_in_body(token.text),
            Kind::Start => self.start_tag_in_body(token),
            Kind::End => self.end_tag_in_body(token),
            Kind::Comment => self.insert_comment(token),
            Kind::Doctype | Kind::EndOfFile => {}
        }
    }

    fn text_in_body(&mut self, text: Span) {
        let text = self.without_nuls(text);
        if text.is_empty() {
            return;
        }
        self.reopen_formatting_elements();
        self.allows_frameset = self.allows_frameset && self.is_whitespace(text);
        self.insert_text(text);
    }

    fn start_tag_in_body(&mut self, token: Token) {
        if self.allows_frameset && self.shows_content(token) {
            self.allows_frameset = false;
        }
        match token.tag {
            tag if is_plain_block(tag) || tag == P => self.open_block(token),
            tag if tag.is_formatting() => self.start_formatting_tag(token),
            tag if belongs_in_head(tag) => self.in_head(token),
            tag if tag.is_heading() => {
                self.close_paragraph();
                if self.open.current().tag.is_heading() {
                    self.open.pop();
                }
                self.open_element(token);
            }
            Li | Dd | Dt => {
                self.close_list_item(token.tag);
                self.open_block(token);
            }
            Pre | Listing => {
                self.open_block(token);
                self.skips_line_feed = true;
            }
            Table => {
                if !self.dom.is_quirks_mode {
                    self.close_paragraph();
                }
                self.open_element(token);
                self.mode = Mode::InTable;
            }
            Applet | Marquee | Object => {
                self.open_inline(token);
                self.add_formatting_marker();
            }
            Area | Br | Embed | Img | Keygen | Wbr => self.insert_empty_inline(token),
            Image => self.insert_empty_inline(Token { tag: Img, ..token }),
            Param | Source | Track => _ = self.insert_empty_element(token),
            Hr => {
                self.close_paragraph();
                if self.open.has_in_scope(Select, Scope::Default) {
                    self.open.close_implied(None);
                }
                self.insert_empty_element(token);
            }
            Rb | Rtc | Rp | Rt => {
                if self.open.has_in_scope(Ruby, Scope::Default) {
                    self.open.close_implied(matches!(token.tag, Rp | Rt).then_some(Rtc));
                }
                self.open_element(token);
            }
            Math | Svg => {
                self.reopen_formatting_elements();
                self.open_foreign_element(token, if token.tag == Svg { Namespace::Svg } else { Namespace::MathMl });
            }
            Html | Body | Frameset => self.start_outer_tag(token),
            Form | Button | Input | Select | OptionElement | Optgroup => self.start_form_tag(token),
            Textarea | Xmp | Iframe | Noembed | Plaintext => self.start_text_tag(token),
            Caption | Col | Colgroup | Frame | Head | Tbody | Td | Tfoot | Th | Thead | Tr => {}
            _ => self.open_inline(token),
        }
    }

    /// Returns whether a start tag puts something visible in the body, after which no frameset may replace it.
    fn shows_content(&self, token: Token) -> bool {
        match token.tag {
            Applet | Area | Br | Button | Dd | Dt | Embed | Hr | Iframe | Image | Img | Keygen | Li | Listing => true,
            Marquee | Object | Pre | Select | Table | Textarea | Wbr | Xmp => true,
            Input => !self.is_hidden_input(token),
            _ => false,
        }
    }

    fn start_formatting_tag(&mut self, token: Token) {
        if token.tag == A {
            self.close_active_link();
        }
        self.reopen_formatting_elements();
        if token.tag == Nobr && self.open.has_in_scope(Nobr, Scope::Default) {
            self.close_formatting_element(Nobr);
            self.reopen_formatting_elements();
        }
        self.open_formatting_element(token);
    }

    /// Handles an `html`, `body` or `frameset` start tag that comes when the body has already begun.
    fn start_outer_tag(&mut self, token: Token) {
        if self.open.has(Template) {
            return;
        }
        match (token.tag, self.open_body()) {
            (Html, _) => self.dom.add_missing_attributes(self.open[0].id, token.attributes),
            (Body, Some(body)) => {
                self.allows_frameset = false;
                self.dom.add_missing_attributes(body, token.attributes);
            }
            (Frameset, Some(body)) if self.allows_frameset => {
                self.dom.detach(body);
                self.open.truncate(1);
                self.open_element(token);
                self.mode = Mode::InFrameset;
            }
            _ => {}
        }
    }

    fn open_body(&self) -> Option<NodeId> {
        let element = self.open.get(1)?;
        (element.tag == Body).then_some(element.id)
    }

    /// Handles the start tag of a form or of one of its controls.
    fn start_form_tag(&mut self, token: Token) {
        match token.tag {
            Form if self.open.has(Template) => self.open_block(token),
            Form if self.form.is_none() => {
                self.close_paragraph();
                let form = self.open_element(token);
                self.form = Some(form);
                self.dom.begin_form_extent(form);
            }
            Button => {
                self.open.close_in_scope(Button, Scope::Default);
                self.open_inline(token);
            }
            Input => {
                self.open.close_in_scope(Select, Scope::Default);
                self.insert_empty_inline(token);
            }
            // Inside a `select`, this start tag acts as the end tag.
            Select if self.open.has_in_scope(Select, Scope::Default) => self.open.close(Select),
            Select => self.open_inline(token),
            OptionElement | Optgroup => {
                if self.open.has_in_scope(Select, Scope::Default) {
                    self.open.close_implied((token.tag == OptionElement).then_some(Optgroup));
                } else if self.open.current().tag == OptionElement {
                    self.open.pop();
                }
                self.open_inline(token);
            }
            _ => {}
        }
    }

    /// Handles the start tag of an element that holds only text.
    fn start_text_tag(&mut self, token: Token) {
        match token.tag {
            Plaintext => {
                self.open_block(token);
                self.next_text = Some(ElementText::RestOfPage);
            }
            Textarea => {
                self.open_text_element(token, ElementText::Escapable(Textarea));
                self.skips_line_feed = true;
            }
            Xmp => {
                self.close_paragraph();
                self.reopen_formatting_elements();
                self.open_text_element(token, ElementText::Raw(Xmp));
            }
            tag => self.open_text_element(token, ElementText::Raw(tag)),
        }
    }

    fn end_tag_in_body(&mut self, token: Token) {
        match token.tag {
            tag if is_plain_block(tag) => _ = self.open.close_in_scope(tag, Scope::Default),
            tag if tag.is_formatting() => self.close_formatting_element(tag),
            tag if tag.is_heading() => {
                if self.open.any_in_scope(Scope::Default, |element| element.tag.is_heading()) {
                    self.open.pop_through(Tag::is_heading);
                }
            }
            Button | Dd | Dt | Listing | Pre | Select => _ = self.open.close_in_scope(token.tag, Scope::Default),
            Li => _ = self.open.close_in_scope(Li, Scope::ListItem),
            P => {
                if !self.open.close_in_scope(P, Scope::Button) {
                    self.insert_empty_element(Token::implied(P));
                }
            }
            Applet | Marquee | Object => {
                if self.open.close_in_scope(token.tag, Scope::Default) {
                    self.clear_formatting_to_marker();
                }
            }
            Body | Html => {
                if self.open.has_in_scope(Body, Scope::Default) {
                    self.mode = if token.tag == Body { Mode::AfterBody } else { Mode::AfterAfterBody };
                }
            }
            Form => self.close_form(),
            Br => self.start_tag_in_body(Token::implied(Br)),
            Template => self.in_head(token),
            tag => self.close_ordinary_element(tag, token.text),
        }
    }

    fn close_form(&mut self) {
        if self.open.has(Template) {
            self.open.close_in_scope(Form, Scope::Default);
            return;
        }
        self.dom.end_form_extent();
        if let Some(form) = self.form.take()
            && self.open.any_in_scope(Scope::Default, |element| element.id == form)
        {
            self.open.close_implied(None);
            self.open.remove(form);
        }
    }

    /// Closes the list item that a new one with this tag follows, if that is still open.
    fn close_list_item(&mut self, tag: Tag) {
        let is_item = |open_tag| if tag == Li { open_tag == Li } else { matches!(open_tag, Dd | Dt) };
        let ends_search =
            |element: &&OpenElement| element.tag.is_special() && !matches!(element.tag, Address | Div | P);
        if self.open.iter().rfind(ends_search).is_some_and(|element| is_item(element.tag)) {
            self.open.pop_through(is_item);
        }
    }

    fn close_paragraph(&mut self) {
        self.open.close_in_scope(P, Scope::Button);
    }

    fn open_block(&mut self, token: Token) {
        self.close_paragraph();
        self.open_element(token);
    }

    fn open_inline(&mut self, token: Token) {
        self.reopen_formatting_elements();
        self.open_element(token);
    }

    fn insert_empty_inline(&mut self, token: Token) {
        self.reopen_formatting_elements();
        self.insert_empty_element(token);
    }
}
