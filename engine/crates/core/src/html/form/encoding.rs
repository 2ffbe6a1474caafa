//! Encodes a form's fields as the HTML standard has a browser do it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use url::form_urlencoded::Serializer;

/// One name and value that a form sends.
#[derive(Debug)]
pub struct Entry {
    /// The control's name.
    pub name: String,
    /// The value. That of a file input is the file's name, which is empty since no file is ever chosen.
    pub value: String,
    /// Whether the control is a file input.
    pub is_file: bool,
}

/// The format of a posted form's body.
#[derive(Clone, Copy)]
pub enum Enctype {
    /// `application/x-www-form-urlencoded`
    UrlEncoded,
    /// `multipart/form-data`
    Multipart,
    /// `text/plain`
    PlainText,
}

/// The body of a posted form.
pub struct FormBody {
    /// The value of the `Content-Type` header.
    pub content_type: String,
    /// The encoded entries.
    pub bytes: Vec<u8>,
}

impl Entry {
    /// Returns an entry that is not a file.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), is_file: false }
    }
}

impl Enctype {
    /// Reads an `enctype` attribute. Any unknown value means URL encoding.
    pub fn parse(attribute: &str) -> Self {
        match attribute.to_ascii_lowercase().as_str() {
            "multipart/form-data" => Self::Multipart,
            "text/plain" => Self::PlainText,
            _ => Self::UrlEncoded,
        }
    }
}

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

    /// Writes entries as `application/x-www-form-urlencoded`.
    pub(super) fn query(self, entries: &[Entry]) -> String {
        let encode: &dyn Fn(&str) -> Cow<[u8]> = &|text| self.0.encode(text).0;
        let mut serializer = Serializer::new(String::new());
        serializer.encoding_override(Some(encode));
        for Entry { name, value, .. } in entries {
            serializer.append_pair(&with_crlf(name), &with_crlf(value));
        }
        serializer.finish()
    }

    /// Writes entries as the body of a request.
    pub(super) fn body(self, enctype: Enctype, entries: &[Entry]) -> FormBody {
        let (content_type, text) = match enctype {
            Enctype::UrlEncoded => ("application/x-www-form-urlencoded".to_owned(), self.query(entries)),
            Enctype::Multipart => {
                let boundary = format!("----FormBoundary{:032x}", fastrand::u128(..));
                (format!("multipart/form-data; boundary={boundary}"), multipart(entries, &boundary))
            }
            Enctype::PlainText => {
                let lines = entries.iter().map(|entry| with_crlf(&format!("{}={}", entry.name, entry.value)) + "\r\n");
                ("text/plain".to_owned(), lines.collect())
            }
        };
        // A character that the encoding lacks becomes a reference such as `&#8364;`.
        let (bytes, _, _) = self.0.encode(&text);
        FormBody { content_type, bytes: bytes.into_owned() }
    }
}

fn multipart(entries: &[Entry], boundary: &str) -> String {
    let mut body = String::new();
    for Entry { name, value, is_file } in entries {
        let name = with_crlf(name).replace("\r\n", "%0D%0A").replace('"', "%22");
        body += &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        if *is_file {
            body += "; filename=\"\"\r\nContent-Type: application/octet-stream";
        }
        body += &format!("\r\n\r\n{}\r\n", with_crlf(value));
    }
    body + &format!("--{boundary}--\r\n")
}

/// Writes every line break as a carriage return and a line feed.
fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n")
}
