//! Reads the XML formats: sitemaps, sitemap indexes, RSS and Atom. Tags match in any case and need not be balanced.

use std::io::BufRead;

use quick_xml::events::{BytesStart, Event};
use url::Url;

use super::bases::{Bases, Level};
use super::{LastModified, MAX_BYTES, NOT_A_SITEMAP, Sitemap, SitemapEntry};
use crate::text;

/// The elements that show a file to be a sitemap or a feed.
const ROOT_TAGS: [&str; 5] = ["urlset", "sitemapindex", "rss", "feed", "rdf"];
/// The elements that each hold one entry.
const ITEM_TAGS: [&str; 4] = ["url", "sitemap", "item", "entry"];
/// The long form of `rel="alternate"`, which Atom allows too.
const ALTERNATE_URI: &str = "http://www.iana.org/assignments/relation/alternate";

/// Reads entries until there are more than `max_entries`, or until the XML ends or becomes unreadable.
pub(super) fn read(text: impl BufRead, url: &Url, max_entries: usize) -> Sitemap {
    let mut reader = quick_xml::Reader::from_reader(text);
    let options = reader.config_mut();
    options.allow_dangling_amp = true;
    options.allow_unmatched_ends = true;
    options.check_end_names = false;
    options.expand_empty_elements = true;

    let mut builder = SitemapBuilder::new(url);
    let mut buffer = Vec::new();
    while builder.sitemap.entries.len() <= max_entries {
        if builder.bases.copied_bytes > MAX_BYTES {
            let limit = text::size(MAX_BYTES);
            builder.sitemap.problem = Some(format!("its URLs, written out in full, pass the limit of {limit}"));
            break;
        }
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => builder.start_tag(&tag),
            Ok(Event::End(tag)) => builder.end_tag(tag.local_name().as_ref()),
            Ok(Event::Text(text)) => builder.text(&text),
            Ok(Event::CData(text)) => builder.text(&text),
            Ok(Event::GeneralRef(name)) => builder.text(&unescape(&format!("&{};", &*name))),
            Ok(Event::Eof) => {
                builder.end_of_file();
                break;
            }
            Ok(_) | Err(quick_xml::Error::IllFormed(_)) => {}
            Err(error) => {
                let position = reader.error_position();
                builder.sitemap.problem = Some(format!("its XML breaks off at byte {position}: {error}"));
                break;
            }
        }
    }
    builder.finish()
}

/// Builds a sitemap from XML events.
struct SitemapBuilder<'a> {
    sitemap: Sitemap,
    bases: Bases<'a>,
    has_known_root: bool,
    /// Whether the latest end tag is one that a complete file may end with.
    is_root_closed: bool,
    item: Option<Item>,
    field: Option<Field>,
}

/// The entry that is open, which is one of [`ITEM_TAGS`].
#[derive(Default)]
struct Item {
    is_sitemap: bool,
    /// The element's namespace prefix. Children with another prefix, such as `image:loc`, are extensions.
    prefix: String,
    /// The number of elements that are open inside the item.
    depth: usize,
    /// The best URL so far. Of several that are equally good, it is the first.
    best: Option<(LinkKind, String)>,
    last_modified: Option<LastModified>,
}

/// What an item's URL leads to, the best first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum LinkKind {
    /// The item's own page.
    Page,
    /// The item in another format, such as PDF.
    OtherFormat,
    /// An RSS `guid` that is a URL.
    Permalink,
    /// A file that comes with the item, such as a podcast's audio.
    Enclosure,
}

/// The item's child whose text is being collected.
struct Field {
    /// What the text leads to, or `None` if it is the time of the last change.
    kind: Option<LinkKind>,
    text: String,
}

impl<'a> SitemapBuilder<'a> {
    fn new(url: &'a Url) -> Self {
        let bases = Bases::new(url);
        Self {
            sitemap: Sitemap::default(),
            bases,
            has_known_root: false,
            is_root_closed: false,
            item: None,
            field: None,
        }
    }

    fn start_tag(&mut self, tag: &BytesStart) {
        let qualified_name = tag.name();
        let (prefix, name) = qualified_name.as_ref().split_once(':').unwrap_or(("", qualified_name.as_ref()));
        let name = name.to_ascii_lowercase();
        if is_one_of(&name, &ROOT_TAGS) {
            self.has_known_root = true;
        }
        if self.item.is_none() && (is_one_of(&name, &ROOT_TAGS) || name == "channel") {
            self.bases.enter(Level::Feed, attribute(tag, "xml:base"));
        }

        if is_one_of(&name, &ITEM_TAGS) && self.can_start_item(prefix) {
            self.finish_item();
            self.item = Some(Item { is_sitemap: name == "sitemap", prefix: prefix.to_owned(), ..Item::default() });
            self.bases.enter(Level::Item, attribute(tag, "xml:base"));
            return;
        }

        // Only an item's direct children in its own namespace can give its URL.
        let Some(item) = &mut self.item else { return };
        item.depth += 1;
        if item.depth > 1 || item.prefix != prefix {
            return;
        }
        if name == "lastmod" || name == "updated" {
            self.field = Some(Field { kind: None, text: String::new() });
        }
        if item.has_page() {
            return;
        }
        let Some(kind) = link_kind(&name, tag) else { return };
        self.bases.enter(Level::Link, attribute(tag, "xml:base"));
        match ["href", "url", "src"].into_iter().find_map(|name| attribute(tag, name)) {
            Some(link) => item.offer(kind, &link, &mut self.bases),
            None if name == "content" => {}
            None => self.field = Some(Field { kind: Some(kind), text: String::new() }),
        }
    }

    /// Returns whether an item's start tag with this prefix begins a new entry.
    fn can_start_item(&self, prefix: &str) -> bool {
        match &self.item {
            None => true,
            // A second item directly inside one that has its link means that the first was never closed.
            Some(item) => item.depth == 0 && item.prefix == prefix && item.has_page(),
        }
    }

    fn text(&mut self, text: &str) {
        if let Some(field) = &mut self.field {
            field.text.push_str(text);
        }
    }

    fn end_tag(&mut self, name: &str) {
        self.is_root_closed = is_one_of(name, &ROOT_TAGS) || name.eq_ignore_ascii_case("channel");

        let Some(item) = &mut self.item else { return };
        match self.field.take() {
            Some(Field { kind: Some(kind), text }) => item.offer(kind, &text, &mut self.bases),
            Some(Field { kind: None, text }) => item.last_modified = Some(LastModified(text)),
            None => {}
        }

        if item.is_closed_by(name) {
            self.finish_item();
        } else {
            item.depth -= 1;
        }
    }

    fn end_of_file(&mut self) {
        if self.has_known_root && !self.is_root_closed {
            self.sitemap.problem = Some("its XML ends before it is closed".to_owned());
        }
    }

    /// Adds the open item to the entries, if it has a URL.
    fn finish_item(&mut self) {
        let Some(item) = self.item.take() else { return };
        let Some((_, url)) = item.best else { return };

        if let Some(time) = item.last_modified.filter(|_| !item.is_sitemap) {
            self.sitemap.last_modified.push((self.sitemap.entries.len(), time));
        }
        let entry = if item.is_sitemap { SitemapEntry::Sitemap(url) } else { SitemapEntry::Page(url) };
        self.sitemap.entries.push(entry);
    }

    fn finish(mut self) -> Sitemap {
        self.finish_item();
        if !self.has_known_root && self.sitemap.entries.is_empty() {
            self.sitemap.problem = Some(NOT_A_SITEMAP.to_owned());
        }
        self.sitemap
    }
}

impl Item {
    /// Makes `link` the item's URL, unless it is blank or the item has one that is as good.
    fn offer(&mut self, kind: LinkKind, link: &str, bases: &mut Bases) {
        let link = link.trim();
        // Many feeds have ids that are not URLs, and do not say so.
        let is_usable = if kind == LinkKind::Permalink { link.starts_with("http") } else { !link.is_empty() };
        if is_usable && self.best.as_ref().is_none_or(|(best_kind, _)| kind < *best_kind) {
            self.best = Some((kind, bases.resolve(link)));
        }
    }

    fn has_page(&self) -> bool {
        matches!(self.best, Some((LinkKind::Page, _)))
    }

    /// Returns whether an end tag closes the item itself.
    fn is_closed_by(&self, name: &str) -> bool {
        if self.depth == 0 {
            return true;
        }
        // An item's end tag also closes any HTML that was left open inside it. A deeply nested `</url>` is not such a
        // tag, since feeds use that name for other things, such as an image's address.
        let is_nested_url = self.depth > 1 && name.eq_ignore_ascii_case("url");
        is_one_of(name, &ITEM_TAGS) && !is_nested_url && self.has_page()
    }
}

/// Returns what an item's child leads to, or `None` if that is not something to crawl.
fn link_kind(name: &str, tag: &BytesStart) -> Option<LinkKind> {
    match name {
        "loc" => Some(LinkKind::Page),
        "link" => match attribute(tag, "rel").unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "" | "alternate" | ALTERNATE_URI => {
                let is_html = attribute(tag, "type").is_none_or(|media_type| media_type.contains("html"));
                Some(if is_html { LinkKind::Page } else { LinkKind::OtherFormat })
            }
            "enclosure" => Some(LinkKind::Enclosure),
            _ => None,
        },
        "guid" if attribute(tag, "isPermaLink").is_none_or(|flag| flag == "true") => Some(LinkKind::Permalink),
        "enclosure" | "content" => Some(LinkKind::Enclosure),
        _ => None,
    }
}

fn is_one_of(name: &str, tags: &[&str]) -> bool {
    tags.iter().any(|tag| name.eq_ignore_ascii_case(tag))
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let attribute = tag.html_attributes().flatten().find(|attribute| attribute.key.as_ref() == name)?;
    Some(unescape(&attribute.value))
}

/// Decodes character references. Text with something that only looks like one, as in `?a=1&b;c`, is kept as it is.
fn unescape(text: &str) -> String {
    match quick_xml::escape::unescape(text) {
        Ok(decoded) => decoded.into_owned(),
        Err(_) => text.to_owned(),
    }
}
