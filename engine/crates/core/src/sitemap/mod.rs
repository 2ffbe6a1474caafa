//! Reads sitemaps, sitemap indexes, RSS and Atom feeds, and plain lists of URLs, as a stream. The format is detected
//! from the content, and a mistake in the markup loses only one entry.

mod bases;
mod last_modified;
#[cfg(test)]
mod tests;
mod xml;

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub use last_modified::LastModified;
use url::Url;

use crate::charset;

/// The sitemap protocol's limit on the size of an uncompressed file.
pub const MAX_BYTES: usize = 50 << 20;
/// The most entries that the sitemap protocol lets one file have.
const MAX_PROTOCOL_ENTRIES: usize = 50_000;
/// The encoding and the format are detected from this many bytes.
const HEAD_BYTES: u64 = 1024;
const NOT_A_SITEMAP: &str = "it is not a sitemap or a feed";

/// A URL that a sitemap lists. It is as it is written, unless an `xml:base` applies to it.
#[derive(Debug, PartialEq)]
pub enum SitemapEntry {
    /// The URL of a page.
    Page(String),
    /// The URL of another sitemap.
    Sitemap(String),
}

/// The content of a sitemap or a feed.
#[derive(Debug, Default)]
pub struct Sitemap {
    /// The entries, in the file's order.
    pub entries: Vec<SitemapEntry>,
    /// When the pages were last changed, for those that say so. Each comes with its position in `entries`.
    pub last_modified: Vec<(usize, LastModified)>,
    /// Whether the file has more entries than were asked for.
    pub is_truncated: bool,
    /// The reason why the reading stopped early, or why the file is not a sitemap.
    pub problem: Option<String>,
}

/// The URLs that one sitemap lists.
#[derive(Default)]
pub struct ListedUrls {
    /// Its pages.
    pub pages: Vec<Url>,
    /// The further sitemaps that it names.
    pub sitemaps: Vec<Url>,
}

impl ListedUrls {
    /// Reads a sitemap for a quick look at a site. `url` is where it was found, after any redirect. A file that is no
    /// sitemap lists nothing, since many sites answer every path with their home page.
    pub fn read(body: &[u8], url: &Url) -> Self {
        let mut listed = Self::default();
        for entry in read(body, url, None, MAX_PROTOCOL_ENTRIES).unwrap_or_default().entries {
            match entry {
                SitemapEntry::Page(link) => listed.pages.extend(url.join(&link)),
                SitemapEntry::Sitemap(link) => listed.sitemaps.extend(url.join(&link)),
            }
        }
        listed
    }
}

/// Reads up to `max_entries` entries from the decompressed body of `url`. `header_charset` is the one in its
/// `Content-Type`.
pub fn read(
    mut body: impl Read,
    url: &Url,
    header_charset: Option<&'static Encoding>,
    max_entries: usize,
) -> io::Result<Sitemap> {
    let mut head = Vec::new();
    body.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let encoding = charset::choose(&head, header_charset, || None, "");

    let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(head.chain(body));
    let text = BufReader::new(decoder);
    let mut sitemap =
        if is_xml(&head, encoding) { xml::read(text, url, max_entries) } else { read_lines(text, max_entries)? };

    // Each reader goes one entry past the maximum, which shows whether there are more.
    sitemap.is_truncated = sitemap.entries.len() > max_entries;
    sitemap.entries.truncate(max_entries);
    Ok(sitemap)
}

fn is_xml(head: &[u8], encoding: &'static Encoding) -> bool {
    let (text, _, _) = encoding.decode(head);
    let text = text.trim_start().to_ascii_lowercase();
    // A server may print a warning above the XML.
    text.starts_with('<') || ["<?xml", "<urlset", "<sitemapindex"].iter().any(|marker| text.contains(marker))
}

/// Reads a plain list with one URL on each line. Other lines are skipped.
fn read_lines(text: impl BufRead, max_entries: usize) -> io::Result<Sitemap> {
    let mut sitemap = Sitemap::default();
    let mut is_blank = true;

    for line in text.lines() {
        // A lone carriage return ends a line too.
        for line in line?.split('\r').map(str::trim).filter(|line| !line.is_empty()) {
            is_blank = false;
            if line.get(.."http".len()).is_some_and(|start| start.eq_ignore_ascii_case("http")) {
                sitemap.entries.push(SitemapEntry::Page(line.to_owned()));
            }
            if sitemap.entries.len() > max_entries {
                return Ok(sitemap);
            }
        }
    }

    if !is_blank && sitemap.entries.is_empty() {
        sitemap.problem = Some(NOT_A_SITEMAP.to_owned());
    }
    Ok(sitemap)
}
