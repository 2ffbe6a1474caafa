//! `builtin:seo`: what a search engine sees of a page.

mod findings;

use reading::meta::Meta;
use reading::tree::{Node, Tree, tidy};
use scrape_plugin_sdk::prelude::*;

#[derive(Serialize)]
struct Seo {
    title: Option<String>,
    description: Option<String>,
    canonical: Option<String>,
    robots: Option<String>,
    language: Option<String>,
    hreflang: Vec<Alternate>,
    headings: Vec<Heading>,
    word_count: usize,
    images: usize,
    images_without_alt: Vec<String>,
    findings: Vec<&'static str>,
}

#[derive(Serialize)]
struct Alternate {
    lang: String,
    url: String,
}

#[derive(Serialize)]
struct Heading {
    level: usize,
    text: String,
}

/// In Chinese and Japanese, each character counts as a word.
fn count_words(text: &str) -> usize {
    let pieces = text.split(' ').flat_map(|word| word.split_inclusive(|c| ('\u{2e80}'..'\u{a000}').contains(&c)));
    pieces.filter(|piece| piece.contains(char::is_alphanumeric)).count()
}

#[extractor(check = reading::options::none)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }
    let tree = Tree::of(&page.root());
    let (meta, headers) = (Meta::of(&tree), page.headers());
    let header = |wanted| headers.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str());
    let in_header = header("link").flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    let in_header = in_header.filter(|(_, parameters)| parameters.contains("canonical")).map(|(url, _)| url);
    let alternate =
        |link: &Node| Some(Alternate { lang: tidy(link.attr("hreflang")?)?, url: page.resolve(link.attr("href")?)? });
    let heading = |at: usize| Some(Heading { level: tree[at].heading_level()?, text: tree.text(at) });
    // An empty `alt` is right for an image that only decorates.
    let unlabelled = tree.tagged("img").map(|at| &tree[at]).filter(|image| image.attr("alt").is_none());
    let source = |image: &Node| image.attr("data-src").or(image.attr("src")).and_then(|link| page.resolve(link));
    let mut seo = Seo {
        title: meta.title(),
        description: meta.first(&["description"]),
        canonical: meta
            .links("canonical")
            .filter_map(|link| link.attr("href"))
            .chain(in_header)
            .find_map(|link| page.resolve(link)),
        robots: tidy(&meta.all("robots").chain(header("x-robots-tag")).collect::<Vec<_>>().join(", ")),
        language: meta.language(),
        hreflang: meta.links("alternate").filter_map(alternate).collect(),
        headings: (0..tree.len()).filter_map(heading).collect(),
        word_count: count_words(&tree.text_without(0, |at| tree[at].is_hidden())),
        images: tree.tagged("img").count(),
        images_without_alt: unlabelled
            .map(|image| source(image).unwrap_or_default().chars().take(2000).collect())
            .collect(),
        findings: Vec::new(),
    };
    seo.findings = findings::of(&seo, &page.url(), &tree, &meta);
    out.emit("seo", &seo)
}
