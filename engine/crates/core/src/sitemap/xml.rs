//! Reads the XML formats: sitemaps, sitemap indexes, RSS and Atom. Tags match in any case and need not be balanced.

use std::io::BufRead;

use quick_xml::events::{BytesStart, Event};

use super::{NOT_A_SITEMAP, Sitemap, SitemapEntry};

/// The elements that show a file to be a sitemap or a feed.
const ROOT_TAGS: [&str; 5] = ["urlset", "sitemapindex", "rss", "feed", "rdf"];
/// The elements that each hold one entry.
const ITEM_TAGS: [&str; 4] = ["url", "sitemap", "item", "entry"];

/// Reads entries until there are more than `max_entries`, or until the XML ends or becomes unreadable.
pub(super) fn read(text: impl BufRead, max_entries: usize) -> Sitemap {
    let mut reader = quick_xml::Reader::from_reader(text);
    let options = reader.config_mut();
    options.allow_dangling_amp = true;
    options.allow_unmatched_ends = true;
    options.check_end_names = false;
    options.expand_empty_elements = true;

    let mut builder = SitemapBuilder::default();
    let mut buffer = Vec::new();
    while builder.sitemap.entries.len() <= max_entries {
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
#[derive(Default)]
struct SitemapBuilder {
    sitemap: Sitemap,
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
    link: Option<String>,
    /// An RSS permalink, which is used if there is no link.
    guid: Option<String>,
}

/// The item's child whose text is being collected, with the text so far.
enum Field {
    Link(String),
    Guid(String),
}

impl SitemapBuilder {
    fn start_tag(&mut self, tag: &BytesStart) {
        let qualified_name = tag.name();
        let (prefix, name) = qualified_name.as_ref().split_once(':').unwrap_or(("", qualified_name.as_ref()));
        let name = name.to_ascii_lowercase();
        if is_one_of(&name, &ROOT_TAGS) {
            self.has_known_root = true;
        }

        if is_one_of(&name, &ITEM_TAGS) && self.can_start_item(prefix) {
            self.finish_item();
            self.item = Some(Item { is_sitemap: name == "sitemap", prefix: prefix.to_owned(), ..Item::default() });
            return;
        }

        // Only an item's direct children in its own namespace can give its URL, and the first link counts.
        let Some(item) = &mut self.item else { return };
        item.depth += 1;
        if item.depth > 1 || item.prefix != prefix || item.link.is_some() {
            return;
        }
        match (name.as_str(), attribute(tag, "href")) {
            ("link", Some(href)) if attribute(tag, "rel").is_none_or(|rel| rel == "alternate") => {
                item.link = Some(href);
            }
            ("loc" | "link", None) => self.field = Some(Field::Link(String::new())),
            ("guid", _) if attribute(tag, "isPermaLink").is_none_or(|flag| flag == "true") => {
                self.field = Some(Field::Guid(String::new()));
            }
            _ => {}
        }
    }

    /// Returns whether an item's start tag with this prefix begins a new entry.
    fn can_start_item(&self, prefix: &str) -> bool {
        match &self.item {
            None => true,
            // A second item directly inside one that has its link means that the first was never closed.
            Some(item) => item.depth == 0 && item.prefix == prefix && item.link.is_some(),
        }
    }

    fn text(&mut self, text: &str) {
        if let Some(Field::Link(value) | Field::Guid(value)) = &mut self.field {
            value.push_str(text);
        }
    }

    fn end_tag(&mut self, name: &str) {
        self.is_root_closed = is_one_of(name, &ROOT_TAGS) || name.eq_ignore_ascii_case("channel");

        let Some(item) = &mut self.item else { return };
        match self.field.take() {
            Some(Field::Link(text)) if !text.trim().is_empty() => item.link = Some(text.trim().to_owned()),
            Some(Field::Guid(text)) if text.trim().starts_with("http") => item.guid = Some(text.trim().to_owned()),
            _ => {}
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
        let Some(url) = item.link.or(item.guid) else { return };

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
    /// Returns whether an end tag closes the item itself.
    fn is_closed_by(&self, name: &str) -> bool {
        if self.depth == 0 {
            return true;
        }
        // An item's end tag also closes any HTML that was left open inside it. A deeply nested `</url>` is not such a
        // tag, since feeds use that name for other things, such as an image's address.
        let is_nested_url = self.depth > 1 && name.eq_ignore_ascii_case("url");
        is_one_of(name, &ITEM_TAGS) && !is_nested_url && self.link.is_some()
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
