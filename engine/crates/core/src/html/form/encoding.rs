//! Picks the character encoding in which a form is sent.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The character encoding in which a form is submitted.
#[derive(Clone, Copy)]
pub struct FormEncoding(&'static Encoding);

impl FormEncoding {
    /// Picks the first known encoding in the form's `accept-charset`, or UTF-8 if that names none. A form without the
    /// attribute has its page's encoding. UTF-8 takes the place of UTF-16, in which no form is sent.
    pub fn pick(accept_charset: Option<&str>, page_encoding: &'static Encoding) -> Self {
        let Some(labels) = accept_charset else { return Self(page_encoding.output_encoding()) };
        // The standard separates the labels with spaces. HTML 4 allowed commas too, and browsers still do.
        let mut labels = labels.split(|c: char| c.is_ascii_whitespace() || c == ',');
        let encoding = labels.find_map(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8);
        Self(encoding.output_encoding())
    }

    /// Returns the encoding's standard name, such as `windows-1252`.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Returns whether the encoding has every character of `text`.
    pub fn can_encode(self, text: &str) -> bool {
        let (_, _, has_unmappable) = self.0.encode(text);
        !has_unmappable
    }

    /// Encodes text. A character that the encoding lacks becomes a reference such as `&#8364;`.
    pub(super) fn encode(self, text: &str) -> Cow<'_, [u8]> {
        let (bytes, _, _) = self.0.encode(text);
        bytes
    }
}
