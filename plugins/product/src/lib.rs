//! `builtin:product`: a page's main product, from JSON-LD, microdata and Open Graph, in that order of trust.

mod entities;
mod json_ld;
mod microdata;
mod open_graph;
mod product;
mod schema;

use product::Product;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }
    let markup = schema::main_product(&[json_ld::read(page)?, microdata::read(page)?], page)?;
    let tags = open_graph::read(page, markup.is_some())?;
    let Some(mut product) = markup.into_iter().chain(tags).reduce(Product::or) else { return Ok(()) };
    product.image = product.image.and_then(|link| page.resolve(&link));
    if product.name.is_none() && product.price.is_none() { Ok(()) } else { out.emit("product", &product) }
}

fn check() -> Vec<Problem> {
    let table: Map<String, Value> = config().unwrap_or_default();
    let refuse = |key: &String| {
        Problem::new(&[key], format!("unknown key `{key}`"))
            .help("builtin:product takes no config; to choose your own fields, use builtin:select")
    };
    table.keys().map(refuse).collect()
}
