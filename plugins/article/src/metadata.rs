//! Finds an article's title, authors, date and language. Each has several sources, which are tried in a fixed order.
//! What the page declares in its markup comes before the bylines and dates that it shows near the heading.

use std::collections::HashSet;

use reading::graph::Graph;
use reading::items::{self, MICRODATA};
use reading::json_ld;
use reading::meta::Meta;
use reading::tree::{ROOT, Tree};
use scrape_plugin_sdk::parse_date;
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use crate::authors;
use crate::boilerplate::{BYLINE, COMMENTS, DATE, Labels};
use crate::dateline;
use crate::title::DeclaredTitles;

/// The names of the `<meta>` elements that give the date of publication, in order of preference.
const DATE_TAGS: [&str; 13] = [
    "article:published_time",
    "datepublished",
    "og:published_time",
    "parsely-pub-date",
    "sailthru.date",
    "citation_publication_date",
    "dc.date.issued",
    "dcterms.created",
    "dc.date",
    "pubdate",
    "publish-date",
    "publishdate",
    "date",
];

/// The names of the `<meta>` elements that give the authors, in order of preference.
const AUTHOR_TAGS: [&str; 6] = ["author", "article:author", "citation_author", "parsely-author", "dc.creator", "byl"];

/// A byline or a date is searched for in this many nodes from the heading onwards.
const MAX_NODES_AFTER_HEADING: usize = 250;
/// It is then searched for in this many nodes before the heading.
const MAX_NODES_BEFORE_HEADING: usize = 50;
/// An element with this many nodes is too large to be a byline or a date.
const BYLINE_NODE_LIMIT: usize = 40;

/// What is known about an article apart from its body.
pub struct Metadata {
    /// The title, without the site's name.
    pub title: Option<String>,
    /// The index of the heading that shows the title.
    pub heading: Option<usize>,
    /// The authors' names, each listed once.
    pub authors: Vec<String>,
    /// The date of publication, in ISO 8601 form.
    pub published: Option<String>,
    /// The language that the page or its response declares.
    pub language: Option<String>,
}

impl Metadata {
    /// Reads the metadata of the article in `tree`.
    pub fn extract(tree: &Tree, labels: &Labels, page: &Page) -> Self {
        let meta = Meta::new(tree);
        let items = read_schema_items(tree);
        let graph = Graph::new(&items);
        let mut articles = items.iter().flat_map(|item| graph.subjects(item, is_article_type));
        let article = articles.next().unwrap_or(&Value::Null);

        let titles = DeclaredTitles {
            headline: graph.text(article, &["headline", "name"]),
            social: meta.first(&["og:title", "twitter:title"]),
            document: meta.title(),
        };
        let best_heading = titles.find_heading(tree);
        let title = titles.into_title(tree, best_heading);
        let heading = best_heading.map(|heading| heading.index);

        let sources = Sources { tree, labels, page, meta: &meta, graph: &graph, article, heading };
        let authors = without_duplicates(sources.authors());
        let language = sources.language();
        let published = sources.published(language.as_deref());
        Self { title, heading, authors, published, language }
    }
}

/// The places where a page can state its authors, its language and its date.
struct Sources<'a> {
    tree: &'a Tree<'a>,
    labels: &'a Labels,
    page: &'a Page,
    meta: &'a Meta<'a>,
    graph: &'a Graph<'a>,
    /// The page's first schema.org article, or null if it has none.
    article: &'a Value,
    heading: Option<usize>,
}

impl Sources<'_> {
    /// Returns the names from the first source that has any: schema.org, a `<meta>` name, or a byline.
    fn authors(&self) -> Vec<String> {
        let schema_authors = self.graph.texts(self.article, "author", &["name"]);
        let names: Vec<String> = schema_authors.flat_map(|text| authors::from_text(&text)).collect();
        if !names.is_empty() {
            return names;
        }

        for tag in AUTHOR_TAGS {
            let names: Vec<String> = self.meta.all(tag).flat_map(authors::from_text).collect();
            if !names.is_empty() {
                return names;
            }
        }

        for index in self.elements_near_heading() {
            if self.labels.has(index, BYLINE) || self.tree[index].attr("rel") == Some("author") {
                let names = authors::from_element(self.tree, self.labels, index);
                if !names.is_empty() {
                    return names;
                }
            }
        }
        Vec::new()
    }

    fn language(&self) -> Option<String> {
        self.meta
            .language()
            .or_else(|| self.graph.text(self.article, &["inLanguage"]))
            .or_else(|| self.page.header("content-language"))
    }

    /// Returns the first date that can be parsed, from schema.org, `<meta>` elements, the page's text or its URL.
    fn published(&self, language: Option<&str>) -> Option<String> {
        let in_schema = self.graph.text(self.article, &["datePublished", "dateCreated"]);
        let in_meta = DATE_TAGS.into_iter().filter_map(|tag| self.meta.first(&[tag]));
        let in_text = self.date_texts(false);
        let in_url = date_text_in_url(&self.page.url());
        // By the hAtom format, a post that has only an element of class `updated` was published then.
        let only_named_as_update = self.date_texts(true);

        let mut candidates =
            in_schema.into_iter().chain(in_meta).chain(in_text).chain(in_url).chain(only_named_as_update);
        candidates.find_map(|text| parse_date(&text, language))
    }

    /// Returns the texts of the elements near the heading that may show a date: either of those that are marked as
    /// being about an update, or of the others.
    fn date_texts(&self, marked_as_update: bool) -> impl Iterator<Item = String> {
        let tree = self.tree;
        let may_show_date = move |&index: &usize| {
            let is_marked = |ancestor: usize| {
                tree.span(ancestor).len() < BYLINE_NODE_LIMIT && dateline::is_marked_as_update(&tree[ancestor])
            };
            (tree[index].tag == "time" || self.labels.has(index, DATE | BYLINE))
                && tree.self_and_ancestors(index).take(3).any(is_marked) == marked_as_update
        };
        self.elements_near_heading().filter(may_show_date).map(|index| dateline::publication_text(tree, index))
    }

    /// Returns the small elements after the heading and then those before it, nearest first. Those in comments that
    /// follow the heading are skipped. Without a heading, the whole page is searched.
    fn elements_near_heading(&self) -> impl Iterator<Item = usize> {
        let tree = self.tree;
        let start = self.heading.unwrap_or(ROOT);
        let max_nodes_after = if self.heading.is_some() { MAX_NODES_AFTER_HEADING } else { usize::MAX };
        let after = (start..tree.len()).take(max_nodes_after);
        let before = (0..start).rev().take(MAX_NODES_BEFORE_HEADING);

        after.chain(before).filter(move |&index| {
            let is_small_element = tree.span(index).len() < BYLINE_NODE_LIMIT && !tree[index].is_text();
            let is_comments = |ancestor: usize| ancestor > start && self.labels.has(ancestor, COMMENTS);
            is_small_element && !tree.self_and_ancestors(index).any(is_comments)
        })
    }
}

/// Returns the page's JSON-LD items, followed by its Microdata items.
fn read_schema_items(tree: &Tree) -> Vec<Value> {
    let microdata = items::read(tree, &MICRODATA).into_iter().map(|(_, item)| item);
    json_ld::blocks(tree).flatten().chain(microdata).collect()
}

/// Returns whether a schema.org type, such as `NewsArticle` or `BlogPosting`, is a kind of article.
fn is_article_type(name: &str) -> bool {
    name.ends_with("Article") || name.ends_with("Posting") || matches!(name, "Report" | "Review")
}

/// Keeps only the first spelling of names that are equal apart from their case.
fn without_duplicates(mut names: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.to_lowercase()));
    names
}

/// Returns the numeric segments of a URL, such as `2026/03/04`. A single number is an id, so it gives `None`.
fn date_text_in_url(url: &str) -> Option<String> {
    let is_number = |segment: &str| !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit());
    let numbers: Vec<&str> = url.split('/').filter(|segment| is_number(segment)).collect();
    if numbers.len() > 1 { Some(numbers.join("/")) } else { None }
}
