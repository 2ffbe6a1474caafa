//! `builtin:page`: what a page says about its site. A survey runs it on each front page.

mod analytics;
mod social;

use reading::items::{self, MICRODATA};
use reading::meta::Meta;
use reading::tree::{Tree, tidy};
use reading::{graph, json_ld};
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

const MAX_ITEMS: usize = 50;

#[extractor(check = reading::options::none)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }
    let tree = Tree::of(&page.root());
    let (meta, blocks) = (Meta::of(&tree), json_ld::blocks(&tree).flatten().collect::<Vec<_>>());
    let keywords = meta.first(&["keywords"]).unwrap_or_default();
    let viewport = meta.first(&["viewport"]).unwrap_or_default().to_ascii_lowercase();
    let item = |syntax, item: &Value| json!({ "syntax": syntax, "type": graph::types(item).next(), "data": item });
    let in_json = blocks.iter().flat_map(|block| graph::each(block.get("@graph").unwrap_or(block)));
    let in_tree = items::read(&tree, &MICRODATA);
    let structured =
        in_json.map(|found| item("json_ld", found)).chain(in_tree.iter().map(|(_, found)| item("microdata", found)));
    let record = json!({
        "title": meta.title(),
        "description": meta.first(&["description", "og:description"]),
        "keywords": keywords.split(',').filter_map(tidy).collect::<Vec<_>>(),
        "canonical": meta.links("canonical").find_map(|link| page.resolve(link.attr("href")?)),
        "language": meta.language(),
        "mobile": viewport.contains("device-width") || viewport.contains("initial-scale"),
        "structured_data": structured.take(MAX_ITEMS).collect::<Vec<_>>(),
        "social_links": social::profiles(&tree, page).into_iter().take(MAX_ITEMS).collect::<Vec<_>>(),
        "analytics_ids": analytics::ids(&tree).into_iter().take(MAX_ITEMS).collect::<Vec<_>>(),
    });
    out.emit("page", &record)
}
