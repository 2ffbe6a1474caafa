//! Encodes a form's fields as the HTML standard has a browser do it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use url::form_urlencoded::Serializer;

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

    /// Writes names and values as `application/x-www-form-urlencoded`. A character that the encoding lacks becomes a
    /// reference such as `&#8364;`.
    pub fn serialize(self, fields: &[(&str, &str)]) -> String {
        let encode: &dyn Fn(&str) -> Cow<[u8]> = &|text| self.0.encode(text).0;
        let mut serializer = Serializer::new(String::new());
        serializer.encoding_override(Some(encode));
        for (name, value) in fields {
            serializer.append_pair(&with_crlf(name), &with_crlf(value));
        }
        serializer.finish()
    }
}

/// Writes every line break as a carriage return and a line feed.
fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n")
}
