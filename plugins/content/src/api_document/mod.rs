//! The record that the engine's HTTP API calls a document. Its keys, and those of its options, are Firecrawl's.

mod html;

use std::collections::HashSet;

use reading::content::{Features, Layout};
use reading::markdown::Markdown;
use reading::meta::Meta;
use reading::options::Options;
use reading::tree::{ROOT, Tree, flatten};
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value, json};

use crate::document::Document;
use crate::{file, read_selectors, web_page};

const FORMATS: [&str; 4] = ["markdown", "html", "rawHtml", "links"];
/// The keys of the metadata that come from `<meta>` elements, with those elements' names.
const META_NAMES: [(&str, &str); 7] = [
    ("description", "description"),
    ("keywords", "keywords"),
    ("ogTitle", "og:title"),
    ("ogDescription", "og:description"),
    ("ogImage", "og:image"),
    ("ogSiteName", "og:site_name"),
    ("publishedTime", "article:published_time"),
];

/// The config's `api` table.
pub struct Settings {
    formats: Vec<String>,
    only_main_content: bool,
    include_tags: Vec<String>,
    exclude_tags: Vec<String>,
}

impl Settings {
    /// Reads the table, and reports its mistakes.
    pub fn read(options: &Options) -> Self {
        options.allow_keys(&["formats", "onlyMainContent", "includeTags", "excludeTags"]);
        let formats = options.strings("formats");
        if let Some(format) = formats.iter().find(|format| !FORMATS.contains(format)) {
            options.report("formats", format!("`{format}` is no format"), format!("use {}", FORMATS.join(", ")));
        }
        Self {
            formats: formats.into_iter().map(str::to_owned).collect(),
            only_main_content: options.flag("onlyMainContent").unwrap_or(true),
            include_tags: read_selectors(options, "includeTags"),
            exclude_tags: read_selectors(options, "excludeTags"),
        }
    }

    fn wants(&self, format: &str) -> bool {
        self.formats.iter().any(|wanted| wanted == format)
    }
}

/// Returns the formats that are asked for, and `metadata`. It returns `None` for a file that has no text.
pub fn read(page: &Page, settings: &Settings) -> Result<Option<Value>> {
    let record = if web_page::is_html(page) { Some(read_html(page, settings)?) } else { read_file(page, settings)? };
    let Some(mut record) = record else { return Ok(None) };

    let mut metadata = Map::new();
    if let Value::Object(found) = record["metadata"].take() {
        metadata.extend(found.into_iter().filter(|(_, value)| !value.is_null()));
    }
    metadata.insert("url".to_owned(), page.url().into());
    metadata.insert("sourceURL".to_owned(), page.requested_url().into());
    metadata.insert("statusCode".to_owned(), page.status().into());
    metadata.insert("contentType".to_owned(), page.media_type().into());
    record["metadata"] = metadata.into();
    Ok(Some(record))
}

fn read_html(page: &Page, settings: &Settings) -> Result<Value> {
    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let meta = Meta::new(&tree);
    let mut record = json!({ "metadata": { "title": meta.title(), "language": meta.language() } });
    for (key, name) in META_NAMES {
        record["metadata"][key] = meta.first(&[name]).into();
    }

    if settings.wants("rawHtml") {
        record["rawHtml"] = page.text().into();
    }
    if settings.formats.iter().all(|format| format == "rawHtml") {
        return Ok(record);
    }
    let is_excluded = excluded_nodes(page, &tree, settings)?;
    if settings.wants("markdown") {
        let is_excluded = |index: usize| {
            is_excluded[index] || tree[index].is_hidden() || matches!(tree[index].tag, "select" | "textarea")
        };
        let renderer = Markdown { tree: &tree, page, is_excluded: &is_excluded, links: true, images: true };
        record["markdown"] = renderer.render(ROOT).into();
    }
    if settings.wants("html") {
        record["html"] = html::render(page, &tree, &is_excluded).into();
    }
    if settings.wants("links") {
        record["links"] = links(page, &tree, &is_excluded).into();
    }
    Ok(record)
}

/// Returns whether each node is left out. All that is inside such a node is marked too.
fn excluded_nodes(page: &Page, tree: &Tree, settings: &Settings) -> Result<Vec<bool>> {
    let unwanted = web_page::matching_indices(page, tree, &settings.exclude_tags)?;
    if settings.only_main_content && settings.include_tags.is_empty() {
        let layout = Layout::new(tree, page);
        let selection = web_page::select(tree, &layout, &Features::new(&layout), HashSet::new(), &unwanted);
        let is_excluded = with_descendants(tree, selection.excluded_nodes());
        let has_text =
            |index: usize| !is_excluded[index] && tree[index].is_text() && !tree[index].text.trim().is_empty();
        if (0..tree.len()).any(has_text) {
            return Ok(is_excluded);
        }
    }

    let mut is_excluded = vec![!settings.include_tags.is_empty(); tree.len()];
    for wanted in web_page::matching_indices(page, tree, &settings.include_tags)? {
        for index in tree.span(wanted).chain(tree.self_and_ancestors(wanted)) {
            is_excluded[index] = false;
        }
    }
    for index in unwanted {
        is_excluded[index] = true;
    }
    Ok(with_descendants(tree, is_excluded))
}

fn with_descendants(tree: &Tree, mut is_marked: Vec<bool>) -> Vec<bool> {
    for index in 0..tree.len() {
        is_marked[index] |= is_marked[tree[index].parent];
    }
    is_marked
}

/// Returns the absolute URLs of the links that are kept, each once. A link within the page does not count.
fn links(page: &Page, tree: &Tree, is_excluded: &[bool]) -> Vec<String> {
    let hrefs = tree.elements_by_tag("a").filter(|&it| !is_excluded[it]).filter_map(|it| tree[it].attr("href"));
    let urls = hrefs.filter(|href| !href.trim().starts_with('#')).filter_map(|href| page.resolve(href));
    let mut seen = HashSet::new();
    urls.filter(|url| !url.starts_with("javascript:") && seen.insert(url.clone())).collect()
}

fn read_file(page: &Page, settings: &Settings) -> Result<Option<Value>> {
    let media_type = page.media_type();
    let is_text = media_type.starts_with("text/") || media_type.ends_with("json") || media_type.ends_with("xml");
    let document = match file::read(page)? {
        Some(document) => document,
        None if is_text => Document { markdown: code_block(&page.text()), ..Document::default() },
        None => return Ok(None),
    };

    let mut record = json!({ "metadata": { "title": document.title, "language": document.language } });
    for format in &settings.formats {
        record[format] = match format.as_str() {
            "markdown" => document.markdown.as_str().into(),
            "links" => json!([]),
            "rawHtml" if is_text => page.text().into(),
            _ if is_text => html::preformatted(&page.text()).into(),
            _ => html::preformatted(&document.text).into(),
        };
    }
    Ok(Some(record))
}

/// Puts text in a fence that is longer than any run of backticks in it.
fn code_block(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
