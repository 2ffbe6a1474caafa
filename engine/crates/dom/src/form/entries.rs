//! Encodes a form's fields as the HTML standard has a browser do it.

use std::borrow::Cow;
use std::collections::HashSet;

/// Every multipart boundary is this text and then a number.
const BOUNDARY_PREFIX: &str = "----FormBoundary";
/// How many digits the number in a boundary has.
const BOUNDARY_DIGITS: usize = 16;

/// Converts text to the character encoding in which a form is sent.
pub type Encode<'a> = &'a dyn Fn(&str) -> Cow<[u8]>;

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

/// Writes entries as `application/x-www-form-urlencoded`.
pub fn query(entries: &[Entry], encode: Encode) -> String {
    let escaped = |text: &str| percent_encode(&encode(&with_crlf(text)));
    let pairs: Vec<String> =
        entries.iter().map(|entry| format!("{}={}", escaped(&entry.name), escaped(&entry.value))).collect();
    pairs.join("&")
}

/// Writes entries as the body of a request.
pub fn body(enctype: Enctype, entries: &[Entry], encode: Encode) -> FormBody {
    let (content_type, text) = match enctype {
        Enctype::UrlEncoded => ("application/x-www-form-urlencoded".to_owned(), query(entries, encode)),
        Enctype::Multipart => {
            let boundary = unused_boundary(entries);
            (format!("multipart/form-data; boundary={boundary}"), multipart(entries, &boundary))
        }
        Enctype::PlainText => {
            let lines = entries.iter().map(|entry| with_crlf(&format!("{}={}", entry.name, entry.value)) + "\r\n");
            ("text/plain".to_owned(), lines.collect())
        }
    };
    FormBody { content_type, bytes: encode(&text).into_owned() }
}

fn percent_encode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b"*-._".contains(&byte) {
            text.push(char::from(byte));
        } else if byte == b' ' {
            text.push('+');
        } else {
            text += &format!("%{byte:02X}");
        }
    }
    text
}

/// Returns the first boundary that no entry contains. A browser picks one at random, but then the same submission
/// would never be known as a duplicate.
fn unused_boundary(entries: &[Entry]) -> String {
    let mut used = HashSet::new();
    for text in entries.iter().flat_map(|entry| [&entry.name, &entry.value]) {
        let after_prefixes = text.split(BOUNDARY_PREFIX).skip(1);
        used.extend(after_prefixes.filter_map(|rest| rest.get(..BOUNDARY_DIGITS)?.parse::<u64>().ok()));
    }

    let mut number = 0;
    while used.contains(&number) {
        number += 1;
    }
    format!("{BOUNDARY_PREFIX}{number:0BOUNDARY_DIGITS$}")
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
