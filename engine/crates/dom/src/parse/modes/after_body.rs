//! The rules after the end of the body, and those for a page that has frames in place of a body.

use crate::parse::builder::{Builder, Mode};
use crate::parse::token::Kind::{Comment, End, Start, Whitespace};
use crate::parse::token::Token;
use crate::tag::Tag::*;
use crate::tree::NodeId;

impl Builder {
    /// The rules after `</body>` and after `</html>`. Content that comes there goes back into the body.
    pub(super) fn after_body(&mut self, token: Token) {
        let is_inside_html = self.mode == Mode::AfterBody;
        match (token.kind, token.tag) {
            (Whitespace, _) | (Start, Html) => self.in_body(token),
            (Comment, _) if is_inside_html => self.append_comment(self.open[0].id, token),
            (Comment, _) => self.append_comment(NodeId::DOCUMENT, token),
            (End, Html) if is_inside_html => self.mode = Mode::AfterAfterBody,
            _ => self.reprocess_in(Mode::InBody, token),
        }
    }

    /// The rules in a frameset, after it, and after the `</html>` that follows. Any other content is ignored.
    pub(super) fn in_or_after_frameset(&mut self, token: Token) {
        match (self.mode, token.kind, token.tag) {
            (_, Start, Html) | (Mode::AfterAfterFrameset, Whitespace, _) => self.in_body(token),
            (Mode::AfterAfterFrameset, Comment, _) => self.append_comment(NodeId::DOCUMENT, token),
            (_, Whitespace | Comment, _) | (_, Start, Noframes) => self.in_head(token),
            (Mode::InFrameset, Start, Frameset) => _ = self.open_element(token),
            (Mode::InFrameset, Start, Frame) => _ = self.insert_empty_element(token),
            (Mode::InFrameset, End, Frameset) => {
                self.open.pop();
                if self.open.current().tag != Frameset {
                    self.mode = Mode::AfterFrameset;
                }
            }
            (Mode::AfterFrameset, End, Html) => self.mode = Mode::AfterAfterFrameset,
            _ => {}
        }
    }
}
