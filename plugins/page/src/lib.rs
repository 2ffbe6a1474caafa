//! `builtin:page`: extracts what a page says about its site, as one record. A survey runs it on each front page.

mod analytics;
mod social;

use reading::items::{self, MICRODATA};
use reading::meta::Meta;
use reading::tree::{Tree, flatten, non_blank_text};
use reading::{graph, json_ld};
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

/// The most structured data items, social links or analytics ids that a record lists.
const MAX_ITEMS: usize = 50;

#[extractor(check = reading::options::check_empty)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }

    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let meta = Meta::new(&tree);
    let social_links: Vec<_> = social::find_profiles(&tree, page).into_iter().take(MAX_ITEMS).collect();
    let analytics_ids: Vec<_> = analytics::find_ids(&tree).into_iter().take(MAX_ITEMS).collect();
    let record = json!({
        "title": meta.title(),
        "description": meta.first(&["description", "og:description"]),
        "keywords": keywords(&meta),
        "canonical": meta.links("canonical").find_map(|link| page.resolve(link.attr("href")?)),
        "language": meta.language(),
        "mobile": has_mobile_viewport(&meta),
        "structured_data": structured_data(&tree),
        "social_links": social_links,
        "analytics_ids": analytics_ids,
    });
    out.emit("page", &record)
}

fn keywords(meta: &Meta) -> Vec<String> {
    let list = meta.first(&["keywords"]).unwrap_or_default();
    list.split(',').filter_map(non_blank_text).collect()
}

/// Returns whether the page's viewport adapts to the size of the screen.
fn has_mobile_viewport(meta: &Meta) -> bool {
    let viewport = meta.first(&["viewport"]).unwrap_or_default().to_ascii_lowercase();
    viewport.contains("device-width") || viewport.contains("initial-scale")
}

/// Lists the page's JSON-LD items and then its Microdata items. Each member of a `@graph` is an item of its own.
fn structured_data(tree: &Tree) -> Vec<Value> {
    let json_ld_values: Vec<Value> = json_ld::blocks(tree).flatten().collect();
    let json_ld_items = json_ld_values.iter().flat_map(|value| graph::as_list(value.get("@graph").unwrap_or(value)));
    let microdata_items = items::read(tree, &MICRODATA);

    let json_ld_entries = json_ld_items.map(|item| describe_item("json_ld", item));
    let microdata_entries = microdata_items.iter().map(|(_, item)| describe_item("microdata", item));
    json_ld_entries.chain(microdata_entries).take(MAX_ITEMS).collect()
}

fn describe_item(syntax: &str, item: &Value) -> Value {
    json!({ "syntax": syntax, "type": graph::types(item).next(), "data": item })
}
