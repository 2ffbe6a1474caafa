//! Reads each format, both whole and one byte at a time, and files that are too long or broken.

use std::io::{self, Read};

use url::Url;

use super::{Sitemap, SitemapEntry};

fn read(body: impl Read, max_entries: usize) -> io::Result<Sitemap> {
    super::read(body, &Url::parse("http://a/feeds/all").unwrap(), None, max_entries)
}

/// A reader that gives one byte at a time.
struct OneByteReader<'a>(&'a [u8]);

impl Read for OneByteReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}

#[test]
fn each_format_lists_its_pages_and_nothing_else() {
    let expected = [SitemapEntry::Page("http://a/é".into()), SitemapEntry::Page("http://a/?x=1&y=2".into())];
    let utf_16: Vec<u8> = "\u{feff}http://a/é\nhttp://a/?x=1&y=2".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let documents: [&[u8]; 9] = [
        "<urlset><url><image:image><image:loc>no</image:loc></image:image><xhtml:link href='no'/>\
         <loc> http://a/&#233; </loc></url>\
         <!-- <url><loc>no</loc></url> --><url><loc>http://a/?x=1&amp;y=2</loc></url></urlset>"
            .as_bytes(),
        "<s:urlset><s:url><s:loc>http://a/é</s:loc></s:url><s:url><s:loc>http://a/?x=1&y=2</s:loc></s:url></s:urlset>"
            .as_bytes(),
        "Notice: x\n<?xml version='1.0'?><URLSET><URL><LOC>http://a/é</LOC>\
         <URL><LOC><![CDATA[http://a/?x=1&y=2]]></LOC></URLSET>"
            .as_bytes(),
        b"<?xml version='1.0' encoding='ISO-8859-1'?><urlset><url><loc>http://a/\xe9</loc></url>\
          <url><loc>http://a/?x=1&#38;y=2</loc></url></urlset>",
        "<rss><channel><link>no</link><image><url>no</url><link>no</link></image>\
         <item><guid>http://no</guid><link>http://a/é</link><description><br><p>x</description></item>\
         <item><atom:link href='no'/><guid>http://a/?x=1&amp;y=2</guid></item></channel></rss>"
            .as_bytes(),
        "<feed><link href='no'/>\
         <entry><source><link href='no'/></source><link rel='edit' href='no'/><link href='http://a/é'/></entry>\
         <entry><link rel='alternate' href='http://a/?x=1&amp;y=2'></link></entry></feed>"
            .as_bytes(),
        "<rdf:RDF><item><link>http://a/é</link></item><item><link>http://a/?x=1&amp;y=2</link></item></rdf:RDF>"
            .as_bytes(),
        "\u{feff}http://a/é \r\n\r\n# note\rhttp://a/?x=1&y=2".as_bytes(),
        &utf_16,
    ];

    for document in documents {
        let text = String::from_utf8_lossy(document);
        let whole = read(document, 9).unwrap();
        let byte_by_byte = read(OneByteReader(document), 9).unwrap();

        for sitemap in [whole, byte_by_byte] {
            assert_eq!(sitemap.entries, expected, "{text}");
            assert_eq!(sitemap.problem, None, "{text}");
        }
    }
}

#[test]
fn reading_stops_at_the_maximum_number_of_entries() {
    for entry in ["http://a/\n", "<url><loc>http://a/</loc></url>"] {
        for (count, is_truncated) in [(3, false), (50, true)] {
            let sitemap = read(entry.repeat(count).as_bytes(), 3).unwrap();

            assert_eq!(sitemap.entries.len(), 3);
            assert_eq!(sitemap.is_truncated, is_truncated);
        }
    }
}

#[test]
fn a_broken_file_keeps_its_earlier_entries_and_reports_the_problem() {
    let broken = read(&b"<sitemapindex><sitemap><loc>http://a/1</loc></sitemap><sitemap><lo"[..], 9).unwrap();
    assert_eq!(broken.entries, [SitemapEntry::Sitemap("http://a/1".into())]);
    assert!(broken.problem.unwrap().contains("breaks off"));

    let unclosed = read(&b"<urlset><url><loc>http://a/1</loc></url>"[..], 9).unwrap();
    assert_eq!(unclosed.entries.len(), 1);
    assert!(unclosed.problem.is_some());

    for other in ["<!doctype html><title>Not found</title>", "Not found"] {
        let sitemap = read(other.as_bytes(), 9).unwrap();
        assert!(sitemap.problem.unwrap().contains("not a sitemap"));
    }
}

/// Returns the URLs of a feed's entries, separated by spaces.
fn pages_of(feed: &str) -> String {
    let entries = read(feed.as_bytes(), 9).unwrap().entries;
    let urls: Vec<String> =
        entries.into_iter().map(|(SitemapEntry::Page(url) | SitemapEntry::Sitemap(url))| url).collect();
    urls.join(" ")
}

#[test]
fn each_xml_base_builds_on_the_one_outside_it_and_ends_with_its_element() {
    let atom = "<feed xml:base='../blog/'><entry xml:base='2026/'><link xml:base='may/' href='a'/></entry>\
                <entry xml:base='2025/'><link rel='enclosure' xml:base='/no/' href='no'/><link href='b'/></entry>\
                <entry><link href='c'/></entry><entry><link href='http://b/d'/></entry></feed>";
    assert_eq!(pages_of(atom), "http://a/blog/2026/may/a http://a/blog/2025/b http://a/blog/c http://b/d");

    let rss = "<rss xml:base='http://b/x/'><channel xml:base='y/'><item><link>a</link></item></channel></rss>";
    assert_eq!(pages_of(rss), "http://b/x/y/a");
}

#[test]
fn an_entry_leads_to_its_page_and_to_an_enclosure_only_if_it_has_none() {
    for (entry, expected) in [
        ("<enclosure url='file'/><link>page</link>", "page"),
        ("<enclosure url='file'/><guid>http://page</guid>", "http://page"),
        ("<guid>17</guid><link> </link><enclosure url='file'/><enclosure url='second'/>", "file"),
        ("<link rel='self' href='no'/><link rel='enclosure' href='file'/>", "file"),
        ("<link rel='replies'>no</link><content>no</content>", ""),
        ("<content src='file'/>", "file"),
        ("<link type='application/pdf' href='pdf'/><link type='text/html' href='page'/>", "page"),
        ("<link rel='enclosure' href='file'/><link type='application/pdf' href='pdf'/>", "pdf"),
    ] {
        assert_eq!(pages_of(&format!("<feed><entry>{entry}</entry></feed>")), expected, "{entry}");
    }
}

#[test]
fn a_long_base_cannot_multiply_the_size_of_a_feed() {
    let feed = format!("<feed xml:base='/{}/'>{}", "x".repeat(1 << 20), "<entry><link href='a'/></entry>".repeat(99));

    let sitemap = read(feed.as_bytes(), 1000).unwrap();

    assert!(sitemap.problem.unwrap().contains("written out in full"));
}
