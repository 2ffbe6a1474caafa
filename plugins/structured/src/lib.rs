//! `builtin:structured`: all the data that a page marks up for machines.

use reading::items::{self, MICRODATA, RDFA};
use reading::meta::Meta;
use reading::tree::Tree;
use reading::{graph, json_ld};
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

const OPEN_GRAPH: [&str; 8] = ["og:", "article:", "book:", "fb:", "music:", "product:", "profile:", "video:"];

/// A name that comes more than once has a list.
fn tags(meta: &Meta, prefixes: &[&str]) -> Map<String, Value> {
    let mut tags = Map::new();
    for (name, value) in meta.tags.iter().filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix))) {
        match tags.entry(name).or_insert(Value::Null) {
            Value::Array(values) => values.push(value.as_str().into()),
            empty @ Value::Null => *empty = value.as_str().into(),
            first => *first = json!([first.take(), value]),
        }
    }
    tags
}

#[extractor(check = reading::options::none)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let tree = Tree::of(&page.root());
    let (meta, blocks) = (Meta::of(&tree), json_ld::blocks(&tree).collect::<Vec<_>>());
    let items = |syntax| items::read(&tree, syntax).into_iter().map(|(_, item)| item).collect::<Vec<_>>();
    let broken = blocks.iter().filter(|values| values.is_empty()).count();
    let mut record = json!({
        "json_ld": blocks.iter().flatten().flat_map(graph::each).collect::<Vec<_>>(),
        "microdata": items(&MICRODATA),
        "rdfa": items(&RDFA),
        "open_graph": tags(&meta, &OPEN_GRAPH),
        "twitter": tags(&meta, &["twitter:"]),
    });
    if reading::shape::is_empty(&record) && broken == 0 {
        return Ok(());
    }
    record["broken_blocks"] = broken.into();
    out.emit("structured", &record)
}
