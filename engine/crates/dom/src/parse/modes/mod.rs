//! The standard's rules for each insertion mode, and the choice of which rules a token is given to.

mod after_body;
mod before_body;
mod body;
mod foreign;
mod table;

use super::builder::{Builder, Mode};
use super::doctype;
use super::token::{Kind, Token};
use crate::tag::Tag;
use crate::tree::Span;

impl Builder {
    /// Adds the page's next token to the tree.
    #[inline]
    pub fn process(&mut self, token: Token) {
        let skips_line_feed = std::mem::take(&mut self.skips_line_feed);
        match token.kind {
            Kind::Text => self.process_text(token.text, skips_line_feed),
            Kind::Doctype => self.process_doctype(token.text),
            _ => {
                if !self.table_text.is_empty() {
                    self.insert_table_text();
                }
                self.dispatch(token);
            }
        }
    }

    /// Completes the tree at the end of the page. Every page has a `head`, and a `body` or a `frameset`.
    pub fn finish(&mut self) {
        self.insert_table_text();
        if self.mode == Mode::InTextElement {
            self.close_text_element();
        }
        if self.open.has(Tag::Template) {
            while self.open.has(Tag::Template) {
                self.open.close(Tag::Template);
            }
            self.reset_mode();
        }
        if self.is_before_body() {
            self.apply_mode(Token::new(Kind::EndOfFile, Span::default()));
        }
    }

    /// Only a doctype that comes before everything else counts.
    fn process_doctype(&mut self, contents: Span) {
        if self.mode == Mode::Initial {
            self.dom.is_quirks_mode = doctype::selects_quirks_mode(self.dom.string(contents));
            self.mode = Mode::BeforeHtml;
        }
    }

    #[inline]
    fn process_text(&mut self, mut text: Span, skips_line_feed: bool) {
        if skips_line_feed && self.dom.bytes(text).starts_with(b"\n") {
            text.start += 1;
        }
        while !text.is_empty() {
            let mut token = Token::new(Kind::Text, text);
            if self.separates_whitespace() && !self.is_foreign(token) {
                token = self.first_run(text);
            }
            self.dispatch(token);
            text.start = token.text.end;
        }
    }

    /// Returns the white space that `text` starts with, or else what comes before its first white space.
    fn first_run(&self, text: Span) -> Token {
        let bytes = self.dom.bytes(text);
        let is_whitespace = bytes[0].is_ascii_whitespace();
        let length = bytes.iter().take_while(|byte| byte.is_ascii_whitespace() == is_whitespace).count();
        let kind = if is_whitespace { Kind::Whitespace } else { Kind::Text };
        Token::new(kind, Span { start: text.start, end: text.start + length as u32 })
    }

    fn is_before_body(&self) -> bool {
        use Mode::*;
        matches!(self.mode, Initial | BeforeHtml | BeforeHead | InHead | InHeadNoscript | AfterHead)
    }

    /// Returns whether the current mode has one rule for white space and another for other text.
    fn separates_whitespace(&self) -> bool {
        use Mode::*;
        !matches!(self.mode, InBody | InTextElement | InTable | InCaption | InTableBody | InRow | InCell | InTemplate)
    }

    /// Gives a token to the rules for SVG and MathML, or to those of the current mode.
    #[inline]
    fn dispatch(&mut self, token: Token) {
        if self.is_foreign(token) { self.in_foreign_content(token) } else { self.apply_mode(token) }
    }

    /// Changes the mode, and processes the token again.
    fn reprocess_in(&mut self, mode: Mode, token: Token) {
        self.mode = mode;
        self.dispatch(token);
    }

    #[inline]
    fn apply_mode(&mut self, token: Token) {
        match self.mode {
            Mode::Initial => self.initial(token),
            Mode::BeforeHtml => self.before_html(token),
            Mode::BeforeHead => self.before_head(token),
            Mode::InHead => self.in_head(token),
            Mode::InHeadNoscript => self.in_head_noscript(token),
            Mode::AfterHead => self.after_head(token),
            Mode::InBody => self.in_body(token),
            Mode::InTextElement if token.kind == Kind::Text => self.insert_text(token.text),
            // The tokenizer gives only the element's text, and then its end tag.
            Mode::InTextElement => self.close_text_element(),
            Mode::InTable => self.in_table(token),
            Mode::InCaption => self.in_caption(token),
            Mode::InColumnGroup => self.in_column_group(token),
            Mode::InTableBody => self.in_table_body(token),
            Mode::InRow => self.in_row(token),
            Mode::InCell => self.in_cell(token),
            Mode::InTemplate => self.in_template(token),
            Mode::AfterBody | Mode::AfterAfterBody => self.after_body(token),
            Mode::InFrameset | Mode::AfterFrameset | Mode::AfterAfterFrameset => self.in_or_after_frameset(token),
        }
    }

    fn close_text_element(&mut self) {
        self.open.pop();
        self.mode = self.outer_mode;
    }
}
