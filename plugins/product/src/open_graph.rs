//! Reads Open Graph's product tags. Every kind of page has `og:title`, so the tags count only on a product's page.

use reading::meta::Meta;

use crate::product::{self, MAX_IMAGES, Product, Source};

/// The tags that hold the price, the best first.
const PRICE_TAGS: [&str; 3] = ["product:sale_price:amount", "product:price:amount", "og:price:amount"];

/// Returns whether the tags say that the page is about one product, by its type or by giving a price.
pub fn is_product_page(meta: &Meta) -> bool {
    match page_type(meta).as_str() {
        "product" | "og:product" | "product.item" => true,
        "product.group" => false,
        _ => meta.first(&PRICE_TAGS).is_some(),
    }
}

/// Returns whether the tags say that the page is a group of products or an article. Many shops give every page the type
/// `article`, so an article is recognised by its date or its author.
pub fn is_other_page(meta: &Meta) -> bool {
    page_type(meta) == "product.group" || meta.first(&["article:published_time", "article:author"]).is_some()
}

/// Reads the tags as a product, whatever the page's type.
pub fn read(meta: &Meta) -> Product {
    let currency = meta.first(&["product:sale_price:currency", "product:price:currency", "og:price:currency"]);
    let availability = meta.first(&["product:availability", "og:availability"]);
    let product = Product {
        name: meta.first(&["og:title"]),
        sku: meta.first(&["product:retailer_item_id", "product:sku"]),
        gtin: meta.first(&["product:gtin", "product:ean", "product:upc", "product:isbn"]),
        brand: meta.first(&["product:brand", "og:brand"]),
        price: first_price(meta, &PRICE_TAGS),
        old_price: first_price(meta, &["product:original_price:amount", "og:price:standard_amount"]),
        currency: currency.as_deref().and_then(product::parse_currency),
        availability: availability.as_deref().and_then(product::parse_availability),
        image: meta.first(&["og:image", "og:image:secure_url"]),
        images: meta.all("og:image").take(MAX_IMAGES).map(str::to_owned).collect(),
        ..Product::default()
    };
    product.with_source(Source::OpenGraph)
}

fn page_type(meta: &Meta) -> String {
    meta.first(&["og:type"]).unwrap_or_default().to_ascii_lowercase()
}

/// Returns the first value of these tags that is a valid price.
fn first_price(meta: &Meta, tags: &[&str]) -> Option<f64> {
    tags.iter().flat_map(|tag| meta.all(tag)).find_map(product::parse_amount)
}
