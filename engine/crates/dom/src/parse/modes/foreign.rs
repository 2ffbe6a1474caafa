//! The rules inside SVG and MathML, which the standard calls foreign content.

use crate::parse::builder::Builder;
use crate::parse::foreign_names;
use crate::parse::open_elements::{Content, OpenElement};
use crate::parse::token::{Kind, Token};
use crate::parse::tokenizer::REPLACEMENT_CHARACTER;
use crate::tag::Tag;
use crate::tree::{Element, Namespace, Span};

impl Builder {
    /// Returns whether these rules apply to the token, and not those of the current mode.
    #[inline]
    pub(super) fn is_foreign(&self, token: Token) -> bool {
        match (self.open.current().content, token.kind) {
            (Content::Html, _) => false,
            (Content::Foreign, _) | (_, Kind::End | Kind::Comment) => true,
            (Content::MathText, Kind::Start) => matches!(self.dom.string(token.text), "mglyph" | "malignmark"),
            (Content::Annotation { holds_html }, _) => !holds_html && token.tag != Tag::Svg,
            (Content::MathText | Content::SvgHtml, _) => false,
        }
    }

    pub(super) fn in_foreign_content(&mut self, token: Token) {
        match token.kind {
            Kind::Text | Kind::Whitespace => self.foreign_text(token.text),
            Kind::Comment => self.insert_comment(token),
            _ if self.ends_foreign_content(token) => {
                self.open.pop_while(|element| matches!(element.content, Content::Foreign | Content::Annotation { .. }));
                self.apply_mode(token);
            }
            Kind::Start => {
                let parent = self.dom.element(self.open.current().id);
                self.open_foreign_element(token, parent.map_or(Namespace::Svg, |parent| parent.namespace));
            }
            _ => self.foreign_end_tag(token),
        }
    }

    /// Inserts an SVG or a MathML element, and opens it unless its tag ends in `/>`.
    pub(super) fn open_foreign_element(&mut self, token: Token, namespace: Namespace) {
        self.adjust_attributes(token.attributes, namespace);
        let mut name = token.text;
        if token.tag == Tag::Other
            && let Some(proper_name) = foreign_names::element_name(namespace, self.dom.string(name))
        {
            name = self.dom.add_string(proper_name);
        }

        let id = self.dom.add_element(Element { tag: token.tag, name, namespace, attributes: token.attributes });
        self.insert_node(id);
        if !token.is_self_closing {
            self.open.push(OpenElement { id, tag: Tag::Other, content: self.content_of(token, namespace) });
        }
    }

    fn foreign_text(&mut self, mut text: Span) {
        let is_invisible = |byte: &u8| byte.is_ascii_whitespace() || *byte == 0;
        self.allows_frameset = self.allows_frameset && self.dom.bytes(text).iter().all(is_invisible);
        if self.has_nul {
            text = self.dom.replace_nuls(text, REPLACEMENT_CHARACTER);
        }
        self.insert_text(text);
    }

    /// Returns whether a tag is so plainly HTML that the SVG or MathML around it must have been left open by mistake.
    fn ends_foreign_content(&self, token: Token) -> bool {
        match (token.kind, token.tag) {
            (Kind::Start, Tag::Font) => {
                ["color", "face", "size"].iter().any(|name| self.attribute(token, name).is_some())
            }
            (Kind::Start, tag) => tag.ends_foreign_content(),
            (_, tag) => matches!(tag, Tag::Br | Tag::P),
        }
    }

    /// Closes the innermost foreign element of that name. If an HTML element comes first, the current mode decides.
    fn foreign_end_tag(&mut self, token: Token) {
        let name = self.dom.string(token.text);
        let ends_search = |element: &OpenElement| {
            element.content == Content::Html || self.dom.tag(element.id).eq_ignore_ascii_case(name)
        };
        match self.open.iter().rposition(ends_search) {
            Some(index) if self.open[index].content != Content::Html => self.open.truncate(index),
            _ => self.apply_mode(token),
        }
    }

    fn content_of(&self, token: Token, namespace: Namespace) -> Content {
        match (namespace, self.dom.string(token.text)) {
            (Namespace::Svg, "foreignobject" | "desc" | "title") => Content::SvgHtml,
            (Namespace::MathMl, "mi" | "mo" | "mn" | "ms" | "mtext") => Content::MathText,
            (Namespace::MathMl, "annotation-xml") => {
                let encoding = self.attribute(token, "encoding").unwrap_or_default().to_ascii_lowercase();
                Content::Annotation { holds_html: encoding == "text/html" || encoding == "application/xhtml+xml" }
            }
            _ => Content::Foreign,
        }
    }

    /// Gives the attributes of a foreign element their proper case and their namespaces.
    fn adjust_attributes(&mut self, attributes: Span, namespace: Namespace) {
        for index in attributes.range() {
            let name = self.dom.string(self.dom.attributes[index].name);
            if foreign_names::is_namespaced_attribute(name) {
                self.dom.attributes[index].has_namespace = true;
            } else if let Some(proper_name) = foreign_names::attribute_name(namespace, name) {
                self.dom.attributes[index].name = self.dom.add_string(proper_name);
            }
        }
    }
}
