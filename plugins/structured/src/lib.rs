//! `builtin:structured`: extracts a page's JSON-LD, Microdata, RDFa, Open Graph and Twitter data as one record. A page
//! that has none of these gives no record.

use reading::items::{self, MICRODATA, RDFA, Syntax};
use reading::meta::Meta;
use reading::tree::{Tree, flatten};
use reading::{format, graph, json_ld};
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

/// The prefixes of the `<meta>` names that belong to Open Graph.
const OPEN_GRAPH_PREFIXES: [&str; 8] = ["og:", "article:", "book:", "fb:", "music:", "product:", "profile:", "video:"];

#[extractor(check = reading::options::check_empty)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let meta = Meta::new(&tree);
    let blocks: Vec<Vec<Value>> = json_ld::blocks(&tree).collect();
    let json_ld_items: Vec<&Value> = blocks.iter().flatten().flat_map(graph::as_list).collect();
    let broken_blocks = blocks.iter().filter(|values| values.is_empty()).count();

    let mut record = json!({
        "json_ld": json_ld_items,
        "microdata": read_items(&tree, &MICRODATA),
        "rdfa": read_items(&tree, &RDFA),
        "open_graph": tags_with_prefixes(&meta, &OPEN_GRAPH_PREFIXES),
        "twitter": tags_with_prefixes(&meta, &["twitter:"]),
    });
    if format::is_empty(&record) && broken_blocks == 0 {
        return Ok(());
    }

    // The count is added after the test above, because a number is never empty.
    record["broken_blocks"] = broken_blocks.into();
    out.emit("structured", &record)
}

fn read_items(tree: &Tree, syntax: &Syntax) -> Vec<Value> {
    items::read(tree, syntax).into_iter().map(|(_, item)| item).collect()
}

/// Maps each `<meta>` name that starts with one of `prefixes` to its content. A repeated name maps to a list.
fn tags_with_prefixes(meta: &Meta, prefixes: &[&str]) -> Map<String, Value> {
    let mut tags = Map::new();
    for (name, content) in &meta.tags {
        if !prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let content = Value::from(content.as_str());
        match tags.get_mut(name) {
            Some(Value::Array(contents)) => contents.push(content),
            Some(first) => *first = Value::Array(vec![first.take(), content]),
            None => {
                tags.insert(name.clone(), content);
            }
        }
    }
    tags
}
