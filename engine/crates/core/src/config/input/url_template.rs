//! An input's `url`. Each value is encoded for its place, so that none can change the URL's structure.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::template::{Piece, Placeholders, Values, fill};
use crate::config::seeds::parse_with_fragment;
use crate::policy::traps::MAX_URL_BYTES;

/// Every character that may have a meaning in some part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A template that is split into the parts of a URL.
#[derive(Debug)]
pub struct UrlTemplate {
    start: Start,
    /// The segments of the path. The first is what comes before any slash, and is empty unless `start` is a column.
    segments: Vec<Vec<Piece>>,
    query: Option<Vec<Piece>>,
    fragment: Option<Vec<Piece>>,
}

/// What a URL's scheme and host come from.
#[derive(Debug)]
enum Start {
    /// They are written out.
    Fixed(Url),
    /// The host or the port has placeholders.
    Varying {
        /// The scheme with its `://`.
        scheme: String,
        authority: Vec<Piece>,
    },
    /// The column with this index holds a whole URL, which the rest of the template extends.
    Column(usize),
}

impl UrlTemplate {
    /// Parses a template, and adds its placeholders to `placeholders`. The error says what is wrong.
    pub fn parse(text: &str, placeholders: &mut Placeholders) -> Result<Self, String> {
        let (scheme, text) = split_scheme(text.trim());
        let mut pieces = placeholders.parse(text)?;
        let fragment = split_off(&mut pieces, '#');
        let mut query = split_off(&mut pieces, '?');

        if let (None, Some(&Piece::Column(column))) = (scheme, pieces.first()) {
            pieces.remove(0);
            match pieces.first().and_then(Piece::literal) {
                Some(text) if text.starts_with(':') => return Err("it must start with http:// or https://".to_owned()),
                Some(text) if text.starts_with('&') && query.is_none() => query = split_off(&mut pieces, '&'),
                _ => {}
            }
            return Ok(Self { start: Start::Column(column), segments: split_segments(pieces), query, fragment });
        }

        let mut segments = split_segments(pieces);
        let authority = std::mem::take(&mut segments[0]);
        let start = Start::from_authority(scheme.unwrap_or_default(), authority)?;
        Ok(Self { start, segments, query, fragment })
    }

    /// Returns the scheme, host and port of every URL, unless they have placeholders.
    pub fn fixed_origin(&self) -> Option<Url> {
        match &self.start {
            Start::Fixed(url) => Some(url.clone()),
            Start::Varying { .. } | Start::Column(_) => None,
        }
    }

    /// Returns the URL for some values. The error says why they make none.
    pub fn fill(&self, values: &Values) -> Result<Url, &'static str> {
        let mut url = self.start.fill(values)?;

        let added_path = self.fill_path(values)?;
        if added_path.starts_with('/') {
            url.set_path(&format!("{}{added_path}", url.path().trim_end_matches('/')));
        } else if !added_path.is_empty() {
            url.set_path(&format!("{}{added_path}", url.path()));
        }

        if let Some(pieces) = &self.query {
            let mut query = fill_encoded(pieces, values);
            if let Some(own_query) = url.query().filter(|own_query| !own_query.is_empty()) {
                query = format!("{own_query}&{query}");
            }
            url.set_query(Some(&query));
        }
        if let Some(pieces) = &self.fragment {
            url.set_fragment(Some(&fill_encoded(pieces, values)));
        }

        if url.as_str().len() > MAX_URL_BYTES {
            return Err("its URL is longer than 8KB");
        }
        Ok(url)
    }

    fn fill_path(&self, values: &Values) -> Result<String, &'static str> {
        let mut segments = Vec::new();
        for pieces in &self.segments {
            let segment = fill_encoded(pieces, values);
            // No encoding protects these: a URL's parser reads `%2E%2E` as `..` too.
            let has_value = pieces.iter().any(|piece| piece.literal().is_none());
            match segment.as_str() {
                "" if has_value => return Err("an empty value cannot be a part of a URL's path"),
                "." | ".." if has_value => return Err("`.` and `..` cannot be a part of a URL's path"),
                _ => segments.push(segment),
            }
        }
        Ok(segments.join("/"))
    }
}

impl Start {
    fn from_authority(scheme: &str, authority: Vec<Piece>) -> Result<Self, &'static str> {
        let Some(first_placeholder) = authority.iter().position(|piece| piece.literal().is_none()) else {
            let text: String = authority.iter().filter_map(Piece::literal).collect();
            return parse_with_fragment(&format!("{scheme}{text}")).map(Self::Fixed);
        };

        if !["", "http://", "https://"].contains(&scheme.to_ascii_lowercase().as_str()) {
            return Err("only http and https URLs can be crawled");
        }
        if authority[first_placeholder..].iter().filter_map(Piece::literal).any(|text| text.contains('@')) {
            return Err("a user name or a password cannot come from a row");
        }
        // In `https://shop.example{path}`, a value could turn the host into any other.
        if let [.., Piece::Literal(before), Piece::Column(_)] = authority.as_slice()
            && !before.ends_with(['.', ':', '@'])
        {
            return Err("a column follows its host directly; put a `/` between them");
        }
        Ok(Self::Varying { scheme: scheme.to_owned(), authority })
    }

    fn fill(&self, values: &Values) -> Result<Url, &'static str> {
        match self {
            Self::Fixed(url) => Ok(url.clone()),
            Self::Column(index) => parse_with_fragment(values.cells[*index]),
            Self::Varying { scheme, authority } => {
                let may_have_port = authority.len() == 1;
                let is_allowed = |c: char| c.is_alphanumeric() || "-._".contains(c) || (may_have_port && c == ':');
                for piece in authority.iter().filter(|piece| piece.literal().is_none()) {
                    let value = piece.text(values);
                    if value.is_empty() || !value.chars().all(is_allowed) {
                        return Err("it is not a host's name, or a part of one");
                    }
                }
                parse_with_fragment(&format!("{scheme}{}", fill(authority, values)))
            }
        }
    }
}

fn fill_encoded(pieces: &[Piece], values: &Values) -> String {
    let mut text = String::new();
    for piece in pieces {
        match piece.literal() {
            Some(literal) => text.push_str(literal),
            None => text.extend(utf8_percent_encode(piece.text(values), RESERVED)),
        }
    }
    text
}

/// Returns the scheme with its `://`, if `text` starts with one, and the rest of `text`.
fn split_scheme(text: &str) -> (Option<&str>, &str) {
    match text.split_once("://") {
        Some((name, rest)) if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            (Some(&text[..text.len() - rest.len()]), rest)
        }
        _ => (None, text),
    }
}

/// Cuts `pieces` at the first `separator` outside a placeholder, and returns what came after it.
fn split_off(pieces: &mut Vec<Piece>, separator: char) -> Option<Vec<Piece>> {
    let index = pieces.iter().position(|piece| piece.literal().is_some_and(|text| text.contains(separator)))?;
    let mut tail = pieces.split_off(index);
    let divided = tail.remove(0);
    let (before, after) = divided.literal()?.split_once(separator)?;

    if !before.is_empty() {
        pieces.push(Piece::Literal(before.to_owned()));
    }
    if !after.is_empty() {
        tail.insert(0, Piece::Literal(after.to_owned()));
    }
    Some(tail)
}

/// Splits `pieces` at every slash. The result has at least one item.
fn split_segments(mut pieces: Vec<Piece>) -> Vec<Vec<Piece>> {
    let mut segments = Vec::new();
    while let Some(rest) = split_off(&mut pieces, '/') {
        segments.push(std::mem::replace(&mut pieces, rest));
    }
    segments.push(pieces);
    segments
}
