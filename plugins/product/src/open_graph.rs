//! Open Graph's product tags. Every kind of page has `og:title`, so they count only on a page that is a product's.

use reading::meta::Meta;

use crate::product::{self, Product, Source};

const AMOUNTS: [&str; 3] = ["product:sale_price:amount", "product:price:amount", "og:price:amount"];

fn page_type(meta: &Meta) -> String {
    meta.first(&["og:type"]).unwrap_or_default().to_ascii_lowercase()
}

pub fn says_product(meta: &Meta) -> bool {
    match &*page_type(meta) {
        "product" | "og:product" | "product.item" => true,
        other => other != "product.group" && meta.first(&AMOUNTS).is_some(),
    }
}

/// Many shops call every page an article, so it takes a date too.
pub fn says_otherwise(meta: &Meta) -> bool {
    page_type(meta) == "product.group" || meta.first(&["article:published_time", "article:author"]).is_some()
}

pub fn read(meta: &Meta) -> Product {
    let price = |names: &[&str]| names.iter().flat_map(|name| meta.all(name)).find_map(product::price);
    let currency = meta.first(&["product:sale_price:currency", "product:price:currency", "og:price:currency"]);
    Product {
        name: meta.first(&["og:title"]),
        sku: meta.first(&["product:retailer_item_id", "product:sku"]),
        gtin: meta.first(&["product:gtin", "product:ean", "product:upc", "product:isbn"]),
        brand: meta.first(&["product:brand", "og:brand"]),
        price: price(&AMOUNTS),
        old_price: price(&["product:original_price:amount", "og:price:standard_amount"]),
        currency: currency.as_deref().and_then(product::currency),
        availability: meta
            .first(&["product:availability", "og:availability"])
            .as_deref()
            .and_then(product::availability),
        image: meta.first(&["og:image", "og:image:secure_url"]),
        ..Product::default()
    }
    .read_in(Source::OpenGraph)
}
