//! `builtin:seo`: reports what a search engine sees of a page, and what is likely to be wrong with it, as one record.

mod findings;

use std::ops::Range;

use reading::meta::Meta;
use reading::tree::{Node, ROOT, Tree, flatten, non_blank_text};
use reading::words::CJK_START;
use scrape_plugin_sdk::prelude::*;

/// An image's URL is cut off after this many characters, because a `data:` URL holds the whole image.
const MAX_IMAGE_URL_CHARS: usize = 2000;

/// The characters of Chinese and Japanese. Korean is not included, because it has spaces between words.
const CHINESE_AND_JAPANESE: Range<char> = CJK_START..'\u{a000}';

/// The record that the plugin emits.
#[derive(Serialize)]
struct Seo {
    title: Option<String>,
    description: Option<String>,
    canonical: Option<String>,
    /// The robots directives of all `<meta>` elements and headers, joined by commas.
    robots: Option<String>,
    language: Option<String>,
    hreflang: Vec<Alternate>,
    headings: Vec<Heading>,
    /// The number of words that are not hidden.
    word_count: usize,
    /// The number of images.
    images: usize,
    /// The URL of each image with no `alt` attribute, or an empty string if it has no URL.
    images_without_alt: Vec<String>,
    /// The names of the likely problems.
    findings: Vec<&'static str>,
}

/// A version of the page for some language or region.
#[derive(Serialize)]
struct Alternate {
    lang: String,
    url: String,
}

/// One of the elements `<h1>` to `<h6>`.
#[derive(Serialize)]
struct Heading {
    level: usize,
    text: String,
}

#[extractor(check = reading::options::check_empty)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }

    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let meta = Meta::new(&tree);
    let headers = page.headers();
    let visible_text = tree.text_without(ROOT, |index| tree[index].is_hidden());
    let mut seo = Seo {
        title: meta.title(),
        description: meta.first(&["description"]),
        canonical: canonical_url(&meta, &headers, page),
        robots: robots_directives(&meta, &headers),
        language: meta.language(),
        hreflang: meta.links("alternate").filter_map(|link| read_alternate(link, page)).collect(),
        headings: (0..tree.len()).filter_map(|index| read_heading(&tree, index)).collect(),
        word_count: count_words(&visible_text),
        images: tree.elements_by_tag("img").count(),
        images_without_alt: images_without_alt(&tree, page),
        findings: Vec::new(),
    };
    seo.findings = findings::find(&seo, &page.url(), &tree, &meta);
    out.emit("seo", &seo)
}

/// Returns the value of each header with the lower-case name `wanted`.
fn header_values<'a>(headers: &'a [(String, String)], wanted: &str) -> impl Iterator<Item = &'a str> {
    headers.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
}

/// Returns the first valid canonical URL in a `<link>` element, or else in a `Link` header.
fn canonical_url(meta: &Meta, headers: &[(String, String)], page: &Page) -> Option<String> {
    let in_elements = meta.links("canonical").filter_map(|link| link.attr("href"));
    let in_headers = header_values(headers, "link").flat_map(canonical_links_in_header);
    in_elements.chain(in_headers).find_map(|link| page.resolve(link))
}

/// Returns the canonical links in a header value such as `</a>; rel="canonical", </b>; rel="next"`.
fn canonical_links_in_header(value: &str) -> impl Iterator<Item = &str> {
    let links = value.split('<').filter_map(|link| link.split_once('>'));
    links.filter(|(_, parameters)| parameters.contains("canonical")).map(|(url, _)| url)
}

fn robots_directives(meta: &Meta, headers: &[(String, String)]) -> Option<String> {
    let directives: Vec<&str> = meta.all("robots").chain(header_values(headers, "x-robots-tag")).collect();
    non_blank_text(&directives.join(", "))
}

fn read_alternate(link: &Node, page: &Page) -> Option<Alternate> {
    let lang = non_blank_text(link.attr("hreflang")?)?;
    let url = page.resolve(link.attr("href")?)?;
    Some(Alternate { lang, url })
}

fn read_heading(tree: &Tree, index: usize) -> Option<Heading> {
    let level = tree[index].heading_level()?;
    Some(Heading { level, text: tree.text(index) })
}

/// Counts the words in text whose whitespace is collapsed. In Chinese and Japanese, each character counts as a word.
fn count_words(text: &str) -> usize {
    let pieces = text.split(' ').flat_map(|word| word.split_inclusive(|c| CHINESE_AND_JAPANESE.contains(&c)));
    pieces.filter(|piece| piece.contains(char::is_alphanumeric)).count()
}

fn images_without_alt(tree: &Tree, page: &Page) -> Vec<String> {
    let mut urls = Vec::new();
    for index in tree.elements_by_tag("img") {
        let image = &tree[index];
        // An empty `alt` is correct for a decorative image, so only a missing one counts.
        if image.attr("alt").is_some() {
            continue;
        }
        let source = image.attr("data-src").or(image.attr("src"));
        let url = source.and_then(|link| page.resolve(link)).unwrap_or_default();
        urls.push(url.chars().take(MAX_IMAGE_URL_CHARS).collect());
    }
    urls
}
