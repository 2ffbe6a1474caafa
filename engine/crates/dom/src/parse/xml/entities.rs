//! Decodes XML's references: those to characters, to the entities that a document declares, and to HTML's entities.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use quick_xml::events::BytesRef;
use regex::Regex;

/// A longer entity is left undefined. Entities that refer to each other can otherwise grow exponentially.
const MAX_ENTITY_BYTES: usize = 4096;
const MAX_ENTITIES: usize = 1000;

/// Matches the declaration of an entity whose text is in the document. No other file is ever read.
static DECLARATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<!ENTITY\s+([^\s%]+)\s+(?:"([^"<]*)"|'([^'<]*)')\s*>"#).expect("it is valid"));

/// The entities that a document's doctype declares, each with its decoded text.
#[derive(Default)]
pub struct Entities(HashMap<String, String>);

impl Entities {
    /// Reads the declarations in a doctype. One whose text holds markup is left undefined.
    pub fn declared_in(doctype: &str) -> Self {
        let mut entities = Self::default();
        for declaration in DECLARATION.captures_iter(doctype).take(MAX_ENTITIES) {
            let (_, [name, written]) = declaration.extract();
            if let Some(text) = entities.expand(written) {
                entities.0.entry(name.to_owned()).or_insert(text);
            }
        }
        entities
    }

    fn expand(&self, written: &str) -> Option<String> {
        let mut text = String::new();
        for part in self.decode(written) {
            text.push_str(&part?);
            if text.len() > MAX_ENTITY_BYTES {
                return None;
            }
        }
        Some(text)
    }

    /// Returns the parts of `written` with its references decoded. A bad reference gives `None`.
    pub fn decode<'a>(&'a self, written: &'a str) -> impl Iterator<Item = Option<Cow<'a, str>>> {
        let mut pieces = written.split('&');
        let start = pieces.next().map(Cow::Borrowed);
        let others = pieces.flat_map(|piece| match piece.split_once(';') {
            Some((name, following)) => [self.resolve(name), Some(following.into())],
            None => [None, None],
        });
        std::iter::once(start).chain(others)
    }

    /// Returns the text that `&name;` stands for.
    ///
    /// HTML's entities are known in every document. XHTML's doctypes declare them, and feeds use them regardless.
    pub fn resolve(&self, name: &str) -> Option<Cow<'_, str>> {
        if let Some(text) = self.0.get(name) {
            return Some(text.into());
        }
        if name.starts_with('#') {
            BytesRef::new(name).resolve_char_ref().ok()?;
        }

        // Feeds write Windows-1252's quotes as `&#146;` and the like, which only HTML's rules read as they are meant.
        let reference = format!("&{name};");
        let text = htmlize::unescape_attribute(&reference);
        if text == reference { None } else { Some(text.into_owned().into()) }
    }
}
