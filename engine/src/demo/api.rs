//! The demo shop's JSON API, which pages by cursor.

use serde_json::{Value, json};

use super::catalogue::{COUNT, Product};

const PER_PAGE: usize = 50;

pub fn products(query: Option<&str>, run: u32) -> Option<Value> {
    let after: usize =
        query.and_then(|query| query.strip_prefix("after=p")).map_or(Some(0), |number| number.parse().ok())?;
    let item = |product: Product| {
        json!({
            "sku": product.sku(), "name": product.name, "url": product.path(), "in_stock": product.in_stock,
            "price": { "amount": product.price(), "currency": "USD" }, "tags": [product.category, product.brand],
        })
    };
    let items: Vec<Value> =
        (1..=COUNT).skip(after).take(PER_PAGE).filter_map(|number| Product::new(number, run)).map(item).collect();
    let next = Some(after + items.len()).filter(|&last| last < COUNT).map(|last| format!("p{last}"));
    Some(json!({ "items": items, "next": next }))
}
