//! Finds the files that a page leads to, other than by the links that the crawl follows.

use scrape_core::html;
use scrape_core::model::{Link, fields};
use scrape_core::page::Page;
use scrape_core::response::media;
use serde_json::Value;
use url::Url;

use crate::pipeline::Context;
use crate::store::PluginResult;

/// Returns the URLs in the fields that `[[download]]` tables name, each with the position of its table.
pub fn in_records(context: &Context, page: &Page, results: &[PluginResult]) -> Vec<(Url, u16)> {
    let tables = (0..).zip(&context.config.downloads.0).filter(|(_, spec)| !spec.fields.is_empty());
    let mut files = Vec::new();
    for (position, spec) in tables {
        for record in results.iter().flat_map(|result| &result.records) {
            let fields = fields::parse(&record.json).unwrap_or_default();
            let wanted = fields.iter().filter(|(name, _)| spec.fields.iter().any(|field| field == name));
            for value in wanted.filter_map(|(_, cell)| serde_json::from_str::<Value>(cell.0).ok()) {
                let urls = links_in(&value).into_iter().filter_map(|link| page.resolve(link));
                files.extend(urls.filter(|url| spec.accepts(url.as_str())).map(|url| (url, position)));
            }
        }
    }
    files
}

/// Returns the links in a field, which is text, an object that has a `url`, or a list of those.
fn links_in(value: &Value) -> Vec<&str> {
    match value {
        // An empty link would be the page itself.
        Value::String(link) if !link.trim().is_empty() => vec![link],
        Value::Array(items) => items.iter().flat_map(links_in).collect(),
        Value::Object(object) => object.get("url").map(links_in).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// Returns the files among the first `limit` references of a page, except for links that are followed anyway.
pub fn in_references(context: &Context, page: &Page, limit: usize) -> Vec<Url> {
    let downloads = &context.config.downloads;
    if downloads.0.iter().all(|spec| !spec.fields.is_empty()) || !media::is_html(&page.media_type) {
        return Vec::new();
    }
    // A page that is past a limit of the DOM still has its links followed.
    let Ok(dom) = page.dom() else { return Vec::new() };

    let mut resolved_count = 0;
    let mut resolve = |href: &str| {
        resolved_count += 1;
        let mut url = if resolved_count <= limit { page.resolve(href)? } else { return None };
        url.set_fragment(None);
        downloads.for_link(url.as_str()).map(|_| String::from(url))
    };
    let embedded = dom.elements(None).filter_map(|id| match dom.tag(id) {
        "embed" => dom.attribute(id, "src"),
        "object" => dom.attribute(id, "data"),
        _ => None,
    });
    let mut files: Vec<String> = embedded.filter_map(&mut resolve).collect();

    let is_followed = |link: &Link| context.config.crawl.follow_links && link.is_followed();
    files.extend(html::references(dom, resolve).filter(|link| !is_followed(link)).map(|link| link.to));
    files.iter().filter_map(|url| Url::parse(url).ok()).collect()
}
