//! Finds an article's title, authors, date and language. Each has several sources, which are tried in a fixed order.
//! What the page declares in its markup comes before the bylines and dates that it shows near the heading.

use std::collections::HashSet;

use crate::graph::{self, Graph};
use crate::items::{self, MICRODATA};
use crate::json_ld;
use crate::meta::Meta;
use crate::tree::{ROOT, Tree};
use scrape_plugin_sdk::parse_date;
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use super::authors;
use super::boilerplate::{BYLINE, COMMENTS, DATE, Labels};
use super::dateline;
use super::title::DeclaredTitles;

/// The names of the `<meta>` elements that give the date of publication, in order of preference.
const DATE_TAGS: [&str; 18] = [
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
    "published-date",
    "published_on",
    "published_at",
    "publication_date",
    "og:article:published_time",
    "date",
];

/// The names of the `<meta>` elements that give the authors, in order of preference.
const AUTHOR_TAGS: [&str; 6] = ["author", "article:author", "citation_author", "parsely-author", "dc.creator", "byl"];

/// A byline or a date is searched for in this many nodes from the heading onwards.
const MAX_NODES_AFTER_HEADING: usize = 250;
/// It is then searched for in this many nodes before the heading.
const MAX_NODES_BEFORE_HEADING: usize = 50;
/// A byline or a date that has no telling name is searched for in this many nodes from the heading onwards.
const MAX_NODES_TO_UNNAMED_LINE: usize = 80;
/// A forum's first post may come this many nodes after its heading.
const MAX_NODES_TO_FIRST_POST: usize = 700;
/// A longer line is a sentence, and not a byline or a dateline.
const MAX_LINE_BYTES: usize = 70;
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
    /// The schema.org types of the page's outermost items.
    pub schema_types: Vec<String>,
    /// The page's Open Graph type, such as `article`.
    pub open_graph_type: Option<String>,
}

impl Metadata {
    /// Reads the metadata of the article in `tree`.
    pub fn extract(tree: &Tree, labels: &Labels, page: &Page) -> Self {
        let meta = Meta::new(tree);
        let items = read_schema_items(tree);
        let graph = Graph::new(&items);
        let mut articles = items.iter().flat_map(|item| graph.subjects(item, is_article_type));
        let article = articles.next().unwrap_or(&Value::Null);
        let question = items.iter().flat_map(|item| graph.subjects(item, |name| name == "Question")).next();
        let web_page = question.or_else(|| items.iter().flat_map(|item| graph.subjects(item, is_page_type)).next());
        let web_page = web_page.unwrap_or(&Value::Null);

        let titles = DeclaredTitles {
            headline: graph.text(article, &["headline", "name"]),
            social: meta.first(&["og:title", "twitter:title"]),
            document: meta.title(),
        };
        let best_heading = titles.find_heading(tree);
        let title = titles.into_title(tree, best_heading);
        let heading = best_heading.map(|heading| heading.index);

        let sources = Sources { tree, labels, page, meta: &meta, graph: &graph, article, web_page, heading };
        let authors = without_duplicates(sources.authors());
        let language = sources.language();
        let published = sources.published(language.as_deref());
        let outermost = items.iter().flat_map(|item| graph.subjects(item, |_| true));
        let schema_types = outermost.flat_map(graph::types).map(str::to_owned).collect();
        let open_graph_type = meta.first(&["og:type"]);
        Self { title, heading, authors, published, language, schema_types, open_graph_type }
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
    /// The schema.org item for the page itself or for its question, or null if it has none.
    web_page: &'a Value,
    heading: Option<usize>,
}

impl Sources<'_> {
    /// Returns the names from the first source that has any: schema.org, a `<meta>` name, or a byline. A site that
    /// declares itself as the author counts only if the page shows no byline.
    fn authors(&self) -> Vec<String> {
        let declared = self.declared_authors();
        let site_name = self.meta.first(&["og:site_name", "application-name"]).unwrap_or_default();
        if !declared.iter().all(|name| name.eq_ignore_ascii_case(&site_name)) {
            return declared;
        }
        self.shown_authors().unwrap_or(declared)
    }

    fn declared_authors(&self) -> Vec<String> {
        let in_schema =
            |item| self.graph.texts(item, "author", &["name"]).flat_map(|it| authors::from_text(&it)).collect();
        let in_meta = AUTHOR_TAGS.into_iter().map(|tag| self.meta.all(tag).flat_map(authors::from_text).collect());
        let mut sources = [in_schema(self.article), in_schema(self.web_page)].into_iter().chain(in_meta);
        sources.find(|names: &Vec<String>| !names.is_empty()).unwrap_or_default()
    }

    /// Returns the names in a byline near the heading, or else that of the author of a forum's first post.
    fn shown_authors(&self) -> Option<Vec<String>> {
        let tree = self.tree;
        let names_in = |index: usize| Some(authors::from_element(tree, self.labels, index)).filter(|it| !it.is_empty());
        let is_marked = |&index: &usize| {
            self.labels.has(index, BYLINE)
                || tree[index].attr("rel") == Some("author")
                || authors::is_author_link(&tree[index])
        };
        let is_byline = |&index: &usize| self.short_text(index).is_some_and(|text| authors::is_byline(&text));
        let user_name = |index: usize| self.short_text(index).filter(|_| authors::is_user_name(&tree[index]));

        let mut marked = self.elements_near_heading(MAX_NODES_AFTER_HEADING).filter(is_marked);
        (marked.find_map(names_in))
            .or_else(|| self.lines_near_heading().filter(is_byline).find_map(names_in))
            .or_else(|| self.elements_after_heading(MAX_NODES_TO_FIRST_POST).find_map(user_name).map(|name| vec![name]))
    }

    /// Returns an element's text, unless it is empty or is longer than a line.
    fn short_text(&self, index: usize) -> Option<String> {
        let nodes = &self.tree[self.tree.span(index)];
        let length: usize = nodes.iter().map(|node| node.text.trim_ascii().len()).sum();
        (1..=MAX_LINE_BYTES).contains(&length).then(|| self.tree.text(index))
    }

    /// Returns the elements that are so near the heading that they may be a byline or a dateline with no telling name.
    fn lines_near_heading(&self) -> impl Iterator<Item = usize> {
        let is_link = |index: usize| self.tree.self_and_ancestors(index).take(4).any(|it| self.tree[it].tag == "a");
        let is_apart_from_heading = move |index: usize| {
            let tree = self.tree;
            self.heading
                .is_some_and(|heading| !tree.span(heading).contains(&index) && !tree.span(index).contains(&heading))
        };
        let elements = self.elements_near_heading(MAX_NODES_TO_UNNAMED_LINE);
        elements.filter(move |&index| is_apart_from_heading(index) && !is_link(index))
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

        let of_web_page = self.graph.text(self.web_page, &["datePublished", "dateCreated"]);
        let publication_text = |index: usize| dateline::publication_text(self.tree, index);
        let is_not_update = |&index: &usize| !self.is_marked_as_update(index);
        // Without a year, a short line such as "2 days" or "10/12" is seldom a date.
        let has_year = |&index: &usize| self.short_text(index).is_some_and(|text| dateline::has_year(&text));
        let in_unnamed_line = self.lines_near_heading().filter(has_year).filter(is_not_update).map(publication_text);
        let times =
            self.elements_after_heading(MAX_NODES_TO_FIRST_POST).filter(|&index| self.tree[index].tag == "time");
        let of_first_post = times.take(1).filter(is_not_update).map(publication_text);

        let likely = in_schema.into_iter().chain(in_meta).chain(in_text).chain(in_url).chain(in_unnamed_line);
        let mut candidates = likely.chain(of_web_page).chain(only_named_as_update).chain(of_first_post);
        candidates.find_map(|text| parse_date(&text, language).filter(|date| !is_start_of_unix_time(date)))
    }

    /// Returns the texts of the elements near the heading that may show a date: either of those that are marked as
    /// being about an update, or of the others.
    fn date_texts(&self, marked_as_update: bool) -> impl Iterator<Item = String> {
        let tree = self.tree;
        let may_show_date = move |&index: &usize| {
            (tree[index].tag == "time" || self.labels.has(index, DATE | BYLINE))
                && self.is_marked_as_update(index) == marked_as_update
        };
        let elements = self.elements_near_heading(MAX_NODES_AFTER_HEADING);
        elements.filter(may_show_date).map(|index| dateline::publication_text(tree, index))
    }

    /// Returns whether the names of an element, or of a small one around it, say that it is about an update.
    fn is_marked_as_update(&self, index: usize) -> bool {
        let tree = self.tree;
        let is_marked = |it: usize| tree.span(it).len() < BYLINE_NODE_LIMIT && dateline::is_marked_as_update(&tree[it]);
        tree.self_and_ancestors(index).take(3).any(is_marked)
    }

    /// Returns the small elements among this many nodes after the heading, and then those before it, nearest first.
    fn elements_near_heading(&self, max_nodes_after: usize) -> impl Iterator<Item = usize> {
        let before = (0..self.heading.unwrap_or(ROOT)).rev().take(MAX_NODES_BEFORE_HEADING);
        self.elements_after_heading(max_nodes_after).chain(before.filter(|&index| self.is_small_element(index)))
    }

    /// Returns the small elements among this many nodes from the heading onwards, except for those in comments. Without
    /// a heading, the whole page is searched.
    fn elements_after_heading(&self, max_nodes: usize) -> impl Iterator<Item = usize> {
        let tree = self.tree;
        let start = self.heading.unwrap_or(ROOT);
        let nodes = (start..tree.len()).take(if self.heading.is_some() { max_nodes } else { usize::MAX });
        let is_comments = move |ancestor: usize| ancestor > start && self.labels.has(ancestor, COMMENTS);
        nodes.filter(move |&index| self.is_small_element(index) && !tree.self_and_ancestors(index).any(is_comments))
    }

    fn is_small_element(&self, index: usize) -> bool {
        self.tree.span(index).len() < BYLINE_NODE_LIMIT && !self.tree[index].is_text()
    }
}

/// Returns whether a date is what a missing timestamp comes out as.
fn is_start_of_unix_time(date: &str) -> bool {
    date.starts_with("1969-") || date.starts_with("1970-01-01")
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

/// Returns whether a schema.org type, such as `WebPage` or `FAQPage`, is a kind of page.
fn is_page_type(name: &str) -> bool {
    name.ends_with("Page")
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
