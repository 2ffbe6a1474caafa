//! Sitemaps, sitemap indexes, RSS and Atom feeds, and plain lists of URLs, read as a stream. The format is told from the
//! content, and a slip in the markup costs one entry.

use std::io::{self, BufRead, BufReader, Read};

use crate::charset;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::events::{BytesStart, Event};

/// The protocol's limit, uncompressed.
pub const MAX_BYTES: usize = 50 << 20;
const HEAD_BYTES: u64 = 1024;

#[derive(Debug, PartialEq)]
pub enum SitemapEntry {
    Page(String),
    Sitemap(String),
}

#[derive(Debug, Default)]
pub struct Sitemap {
    pub entries: Vec<SitemapEntry>,
    /// Whether there were more entries than were asked for.
    pub is_truncated: bool,
    /// Why the reading broke off, or why this is no sitemap.
    pub problem: Option<String>,
}

pub fn read(mut body: impl Read, header_charset: Option<&'static Encoding>, most: usize) -> io::Result<Sitemap> {
    let mut head = Vec::new();
    body.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let encoding = charset::choose(&head, header_charset, || None, "");
    let start = encoding.decode(&head).0.trim_start().to_ascii_lowercase();
    let text = BufReader::new(
        DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(head.chain(body)),
    );
    // A server may print a warning above the XML.
    let is_xml =
        start.starts_with('<') || ["<?xml", "<urlset", "<sitemapindex"].iter().any(|mark| start.contains(mark));
    let mut listing = if is_xml { read_xml(text, most) } else { read_lines(text, most)? };
    listing.is_truncated = listing.entries.len() > most;
    listing.entries.truncate(most);
    Ok(listing)
}

fn read_lines(text: impl BufRead, most: usize) -> io::Result<Sitemap> {
    let (mut listing, mut has_words) = (Sitemap::default(), false);
    for line in text.lines() {
        for line in line?.split('\r').map(str::trim).filter(|line| !line.is_empty()) {
            has_words = true;
            if line.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http")) {
                listing.entries.push(SitemapEntry::Page(line.to_owned()));
            }
            if listing.entries.len() > most {
                return Ok(listing);
            }
        }
    }
    listing.problem = (has_words && listing.entries.is_empty()).then(|| "it is not a sitemap or a feed".to_owned());
    Ok(listing)
}

/// The entry that is open: a `url`, `sitemap`, `item` or `entry` element.
#[derive(Default)]
struct Item {
    is_sitemap: bool,
    /// Its namespace prefix. Children with another, such as `image:loc`, are extensions.
    prefix: String,
    depth: usize,
    link: Option<String>,
    guid: Option<String>,
}

#[derive(Clone, Copy)]
enum Field {
    Link,
    Guid,
}

#[derive(Default)]
struct XmlReader {
    listing: Sitemap,
    has_known_root: bool,
    item: Option<Item>,
    field: Option<(Field, String)>,
}

fn read_xml(text: impl BufRead, most: usize) -> Sitemap {
    let mut xml = quick_xml::Reader::from_reader(text);
    let options = xml.config_mut();
    (options.allow_dangling_amp, options.allow_unmatched_ends, options.check_end_names) = (true, true, false);
    options.expand_empty_elements = true;
    let (mut reader, mut buffer, mut is_closed) = (XmlReader::default(), Vec::new(), false);
    while reader.listing.entries.len() <= most {
        buffer.clear();
        match xml.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => reader.open(&tag),
            Ok(Event::End(tag)) => {
                is_closed = ["urlset", "sitemapindex", "rss", "channel", "feed", "rdf"]
                    .iter()
                    .any(|root| root.eq_ignore_ascii_case(tag.local_name().as_ref()));
                reader.close(tag.local_name().as_ref());
            }
            Ok(Event::Text(text)) => reader.text(&text),
            Ok(Event::CData(text)) => reader.text(&text),
            Ok(Event::GeneralRef(name)) => reader.text(&unescape(&format!("&{};", &*name))),
            Ok(Event::Eof) => {
                reader.listing.problem =
                    (reader.has_known_root && !is_closed).then(|| "its XML ends before it is closed".to_owned());
                break;
            }
            Ok(_) | Err(quick_xml::Error::IllFormed(_)) => {}
            Err(error) => {
                reader.listing.problem = Some(format!("its XML breaks off at byte {}: {error}", xml.error_position()));
                break;
            }
        }
    }
    reader.end_item();
    if !reader.has_known_root && reader.listing.entries.is_empty() {
        reader.listing.problem = Some("it is not a sitemap or a feed".to_owned());
    }
    reader.listing
}

/// What looks like a reference and is none, as in `?a=1&b;c`, is text.
fn unescape(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

fn is_item(name: &str) -> bool {
    ["url", "sitemap", "item", "entry"].iter().any(|item| name.eq_ignore_ascii_case(item))
}

impl XmlReader {
    fn open(&mut self, tag: &BytesStart) {
        let full_name = tag.name();
        let (prefix, name) = full_name.as_ref().split_once(':').unwrap_or(("", full_name.as_ref()));
        let name = name.to_ascii_lowercase();
        let attribute = |name| {
            tag.html_attributes().flatten().find(|found| found.key.as_ref() == name).map(|found| unescape(&found.value))
        };
        self.has_known_root |= matches!(name.as_str(), "urlset" | "sitemapindex" | "rss" | "feed" | "rdf");
        // The same element again means that the last was never closed.
        if is_item(&name)
            && self.item.as_ref().is_none_or(|item| item.depth == 0 && item.prefix == prefix && item.link.is_some())
        {
            self.end_item();
            self.item = Some(Item { is_sitemap: name == "sitemap", prefix: prefix.to_owned(), ..Item::default() });
            return;
        }
        let Some(item) = &mut self.item else { return };
        item.depth += 1;
        if item.depth > 1 || item.prefix != prefix || item.link.is_some() {
            return;
        }
        match (name.as_str(), attribute("href")) {
            ("link", Some(href)) if attribute("rel").is_none_or(|rel| rel == "alternate") => item.link = Some(href),
            ("loc" | "link", None) => self.field = Some((Field::Link, String::new())),
            ("guid", _) if attribute("isPermaLink").is_none_or(|flag| flag == "true") => {
                self.field = Some((Field::Guid, String::new()))
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        if let Some((_, value)) = &mut self.field {
            value.push_str(text);
        }
    }

    fn close(&mut self, name: &str) {
        let Some(item) = &mut self.item else { return };
        match self.field.take().map(|(field, value)| (field, value.trim().to_owned())) {
            Some((Field::Link, link)) if !link.is_empty() => item.link = Some(link),
            Some((Field::Guid, guid)) if guid.starts_with("http") => item.guid = Some(guid),
            _ => {}
        }
        // An item's end tag also closes any HTML that was left open inside it.
        if item.depth == 0
            || (is_item(name) && (item.depth == 1 || !name.eq_ignore_ascii_case("url")) && item.link.is_some())
        {
            self.end_item();
        } else {
            item.depth -= 1;
        }
    }

    fn end_item(&mut self) {
        let Some(Item { is_sitemap, link, guid, .. }) = self.item.take() else { return };
        self.listing.entries.extend(link.or(guid).map(if is_sitemap {
            SitemapEntry::Sitemap
        } else {
            SitemapEntry::Page
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hands over one byte at a time.
    struct Trickle<'a>(&'a [u8]);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }

    #[test]
    fn each_format_lists_its_pages_and_nothing_else() {
        let wanted = ["http://a/é", "http://a/?x=1&y=2"].map(|url| SitemapEntry::Page(url.to_owned()));
        let utf_16: Vec<u8> =
            "\u{feff}http://a/é\nhttp://a/?x=1&y=2".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let documents: [&[u8]; 9] = [
            "<urlset><url><image:image><image:loc>no</image:loc></image:image><xhtml:link href='no'/><loc> http://a/&#233; </loc></url>\
             <!-- <url><loc>no</loc></url> --><url><loc>http://a/?x=1&amp;y=2</loc></url></urlset>".as_bytes(),
            "<s:urlset><s:url><s:loc>http://a/é</s:loc></s:url><s:url><s:loc>http://a/?x=1&y=2</s:loc></s:url></s:urlset>".as_bytes(),
            "Notice: x\n<?xml version='1.0'?><URLSET><URL><LOC>http://a/é</LOC><URL><LOC><![CDATA[http://a/?x=1&y=2]]></LOC></URLSET>".as_bytes(),
            b"<?xml version='1.0' encoding='ISO-8859-1'?><urlset><url><loc>http://a/\xe9</loc></url><url><loc>http://a/?x=1&#38;y=2</loc></url></urlset>",
            "<rss><channel><link>no</link><image><url>no</url><link>no</link></image><item><guid>http://no</guid><link>http://a/é</link>\
             <description><br><p>x</description></item><item><atom:link href='no'/><guid>http://a/?x=1&amp;y=2</guid></item></channel></rss>".as_bytes(),
            "<feed><link href='no'/><entry><source><link href='no'/></source><link rel='edit' href='no'/><link href='http://a/é'/></entry>\
             <entry><link rel='alternate' href='http://a/?x=1&amp;y=2'></link></entry></feed>".as_bytes(),
            "<rdf:RDF><item><link>http://a/é</link></item><item><link>http://a/?x=1&amp;y=2</link></item></rdf:RDF>".as_bytes(),
            "\u{feff}http://a/é \r\n\r\n# note\rhttp://a/?x=1&y=2".as_bytes(),
            &utf_16,
        ];
        for document in documents {
            for listing in [read(document, None, 9).unwrap(), read(Trickle(document), None, 9).unwrap()] {
                assert_eq!(
                    (listing.entries.as_slice(), listing.problem),
                    (&wanted[..], None),
                    "{}",
                    String::from_utf8_lossy(document)
                );
            }
        }
    }

    #[test]
    fn reading_stops_at_the_most_entries_asked_for() {
        for entry in ["http://a/\n", "<url><loc>http://a/</loc></url>"] {
            let read = |count| {
                read(entry.repeat(count).as_bytes(), None, 3)
                    .map(|listing| (listing.entries.len(), listing.is_truncated))
            };
            assert_eq!([read(3).unwrap(), read(50).unwrap()], [(3, false), (3, true)]);
        }
    }

    #[test]
    fn a_broken_file_keeps_what_came_before_and_says_so() {
        let listing =
            read(&b"<sitemapindex><sitemap><loc>http://a/1</loc></sitemap><sitemap><lo"[..], None, 9).unwrap();
        assert_eq!(listing.entries, [SitemapEntry::Sitemap("http://a/1".into())]);
        assert!(listing.problem.unwrap().contains("breaks off"));
        let unclosed = read(&b"<urlset><url><loc>http://a/1</loc></url>"[..], None, 9).unwrap();
        assert_eq!((unclosed.entries.len(), unclosed.problem.is_some()), (1, true));
        for other in ["<!doctype html><title>Not found</title>", "Not found"] {
            assert!(read(other.as_bytes(), None, 9).unwrap().problem.unwrap().contains("not a sitemap"));
        }
    }
}
