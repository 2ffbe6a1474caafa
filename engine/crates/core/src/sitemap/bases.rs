//! Follows the `xml:base` attributes of a feed, which say what its relative links are relative to.

use std::rc::Rc;

use url::Url;

/// The `xml:base` attributes that are in force.
pub struct Bases<'a> {
    document_url: &'a Url,
    /// The base at each of [`Level`], if an element at that level or outside it has set one.
    by_level: [Option<Rc<Url>>; 3],
    /// The size of the URLs that have been made from bases. A long base makes that far larger than the file.
    pub copied_bytes: usize,
}

/// Where an `xml:base` is written.
#[derive(Clone, Copy)]
pub enum Level {
    /// On an element around all the items.
    Feed,
    /// On an item.
    Item,
    /// On a child of an item.
    Link,
}

impl<'a> Bases<'a> {
    /// Returns the state at the start of the file at `document_url`.
    pub fn new(document_url: &'a Url) -> Self {
        Self { document_url, by_level: Default::default(), copied_bytes: 0 }
    }

    /// Sets the base at `level` and inside it, from the `xml:base` of an element at that level.
    pub fn enter(&mut self, level: Level, written: Option<String>) {
        // A feed has two elements outside its items, `rss` and `channel`, and the second builds on the first.
        let mut base = self.by_level[(level as usize).saturating_sub(1)].clone();
        if let Some(written) = written
            && let Ok(joined) = base.as_deref().unwrap_or(self.document_url).join(&written)
        {
            self.copied_bytes += joined.as_str().len();
            base = Some(Rc::new(joined));
        }
        self.by_level[level as usize..].fill(base);
    }

    /// Resolves the latest link against its base, if it has one.
    pub fn resolve(&mut self, link: &str) -> String {
        let Some(base) = &self.by_level[Level::Link as usize] else { return link.to_owned() };
        let resolved = base.join(link).map_or_else(|_| link.to_owned(), String::from);
        self.copied_bytes += resolved.len();
        resolved
    }
}
