//! An article's title, authors, date and language: from its markup, or else from what is shown near its heading.

use std::cmp::Reverse;
use std::collections::HashSet;

use reading::graph::Graph;
use reading::items::{self, MICRODATA};
use reading::meta::Meta;
use reading::tree::{Tree, tidy};
use reading::words::{likeness, mentions, title_words};
use reading::{date, json_ld};
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use crate::boilerplate::{BYLINE, COMMENTS, DATE};

const DATE_TAGS: &str = "article:published_time datepublished og:published_time parsely-pub-date sailthru.date citation_publication_date \
    dc.date.issued dcterms.created dc.date pubdate publish-date publishdate date";
const AUTHOR_TAGS: [&str; 6] = ["author", "article:author", "citation_author", "parsely-author", "dc.creator", "byl"];
/// How many nodes from the heading a byline or a date may be.
const NEAR: usize = 250;

pub struct About {
    pub title: Option<String>,
    pub heading: Option<usize>,
    pub authors: Vec<String>,
    pub published: Option<String>,
    pub language: Option<String>,
}

/// The heading that is most like a title, and how like it is.
fn find_heading(tree: &Tree, titles: &[&String]) -> Option<(usize, f64)> {
    let titles: Vec<_> = titles.iter().map(|title| title_words(title)).collect();
    let score = |at: usize| {
        let level = tree[at].heading_level().filter(|&level| level <= 3)?;
        let words = title_words(&tree.text(at));
        let fit = titles.iter().map(|title| likeness(&words, title)).fold(0.0, f64::max);
        let score = fit + if level == 1 && words.len() > 2 { 0.3 } else { 0.0 };
        (score >= if level == 1 { 0.3 } else { 0.6 }).then_some((at, fit, (score * 10.0) as u32))
    };
    (0..tree.len()).filter_map(score).max_by_key(|&(at, _, score)| (score, Reverse(at))).map(|(at, fit, _)| (at, fit))
}

/// A title less the site's name, which is the shorter part at one end.
fn without_site(title: &str) -> String {
    let parts = [" | ", " - ", " – ", " — ", " :: "].into_iter().find_map(|bar| title.rsplit_once(bar));
    parts.map_or(title, |(first, last)| if first.len() >= last.len() { first } else { last }).to_owned()
}

/// The names in a byline.
fn people(line: &str) -> Vec<String> {
    let line = line.split(['|', '•', '·', '(']).next().unwrap_or_default().trim();
    let openings = ["by ", "by: ", "written by ", "posted by ", "von ", "par ", "por ", "di ", "door "];
    let opening = openings
        .into_iter()
        .find(|opening| line.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening)));
    let names = [" and ", " & ", " und ", " et "]
        .into_iter()
        .fold(line[opening.map_or(0, str::len)..].to_owned(), |line, word| line.replace(word, ","));
    let is_name = |name: &String| {
        name.len() < 60
            && !name.contains(['/', '@'])
            && !name.contains(char::is_numeric)
            && name.split(' ').count() <= 5
    };
    // After the first name may come a degree or a job.
    let is_a_title = |name: &str| {
        name.len() <= 4
            || mentions(&name.to_lowercase(), "writer|editor|reporter|correspondent|contributor|columnist|staff")
    };
    let names = names.split([',', ';']).filter_map(tidy).filter(is_name).enumerate();
    names.filter(|(index, name)| *index == 0 || !is_a_title(name)).map(|(_, name)| name).collect()
}

impl About {
    pub fn of(tree: &Tree, names: &[u32], page: &Page) -> Self {
        let meta = Meta::of(tree);
        let microdata = items::read(tree, &MICRODATA).into_iter().map(|(_, item)| item);
        let items: Vec<Value> = json_ld::blocks(tree).flatten().chain(microdata).collect();
        let graph = Graph::of(&items);
        let is_article =
            |name: &str| name.ends_with("Article") || name.ends_with("Posting") || matches!(name, "Report" | "Review");
        let article = items.iter().flat_map(|item| graph.subjects(item, is_article)).next().unwrap_or(&Value::Null);

        let titles =
            [graph.text(article, &["headline", "name"]), meta.first(&["og:title", "twitter:title"]), meta.title()];
        let found = find_heading(tree, &titles.iter().flatten().collect::<Vec<_>>());
        let heading = found.map(|(at, _)| at);
        let [headline, shared, own] = titles;
        let shown = found
            .filter(|&(_, fit)| fit > 0.3 || (headline.is_none() && shared.is_none()))
            .and_then(|(at, _)| tidy(&tree.text(at)));
        let title = shown.or(headline).or_else(|| shared.or(own).as_deref().map(without_site));

        let start = heading.unwrap_or(0);
        let near = (start..tree.len())
            .take(if heading.is_some() { NEAR } else { usize::MAX })
            .chain((0..start).rev().take(NEAR / 5));
        let near = near.filter(|&at| {
            tree.span(at).len() < 40
                && !tree[at].is_text()
                && !tree.upward(at).any(|up| up > start && names[up] & COMMENTS != 0)
        });
        let is_byline = |&at: &usize| names[at] & BYLINE != 0 || tree[at].attr("rel") == Some("author");
        let in_byline = |at: usize| {
            let linked: Vec<String> = tree
                .span(at)
                .filter(|&inner| tree[inner].tag == "a")
                .flat_map(|link| people(&tree.text(link)))
                .collect();
            if linked.is_empty() {
                people(&tree.text_without(at, |inner| names[inner] & DATE != 0 || tree[inner].tag == "time"))
            } else {
                linked
            }
        };
        let marked_up = graph.texts(article, "author", &["name"]).flat_map(|name| people(&name)).collect();
        let tagged = AUTHOR_TAGS.iter().map(|name| meta.all(name).flat_map(people).collect());
        let mut lists = [marked_up].into_iter().chain(tagged).chain(near.clone().filter(is_byline).map(in_byline));
        let (mut authors, mut seen) =
            (lists.find(|list: &Vec<String>| !list.is_empty()).unwrap_or_default(), HashSet::new());
        authors.retain(|name| seen.insert(name.to_lowercase()));

        let language = meta
            .language()
            .or_else(|| graph.text(article, &["inLanguage"]))
            .or_else(|| page.header("content-language"));
        let marked_up = graph.text(article, &["datePublished", "dateCreated"]).into_iter();
        let tagged = DATE_TAGS.split(' ').filter_map(|name| meta.first(&[name]));
        let shown = near.filter(|&at| tree[at].tag == "time" || names[at] & (DATE | BYLINE) != 0);
        let shown = shown.map(|at| tree[at].attr("datetime").map_or_else(|| tree.text(at), str::to_owned));
        let in_path = page
            .url()
            .split('/')
            .filter(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
            .collect::<Vec<_>>()
            .join("/");
        let mut written = marked_up.chain(tagged).chain(shown).chain(Some(in_path).filter(|path| path.contains('/')));
        let published = written.find_map(|text| date::parse(&text, language.as_deref(), &page.fetched_at()));
        Self { title, heading, authors, published, language }
    }
}
