//! The demo shop's JSON API, which is paged by a cursor.

use serde_json::{Value, json};

use super::catalogue::{PRODUCT_COUNT, Product};

const PRODUCTS_PER_PAGE: usize = 50;

/// Returns the page of products that follows the cursor in `query`, such as `after=p50`, or else the first page.
/// Returns `None` if the cursor is malformed.
pub(super) fn products(query: Option<&str>, run: u32) -> Option<Value> {
    let skipped: usize = match query.and_then(|query| query.strip_prefix("after=p")) {
        Some(number) => number.parse().ok()?,
        None => 0,
    };
    let items: Vec<Value> = (1..=PRODUCT_COUNT)
        .skip(skipped)
        .take(PRODUCTS_PER_PAGE)
        .filter_map(|number| Product::new(number, run))
        .map(product_json)
        .collect();

    let last_number = skipped + items.len();
    let next_cursor = if last_number < PRODUCT_COUNT { Some(format!("p{last_number}")) } else { None };
    Some(json!({ "items": items, "next": next_cursor }))
}

fn product_json(product: Product) -> Value {
    json!({
        "sku": product.sku(),
        "name": product.name,
        "url": product.path(),
        "in_stock": product.in_stock,
        "price": { "amount": product.price(), "currency": "USD" },
        "tags": [product.category, product.brand],
    })
}
