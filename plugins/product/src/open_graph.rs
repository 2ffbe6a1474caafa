//! Open Graph's product tags.

use scrape_plugin_sdk::prelude::*;

use crate::product::{self, Product};

/// Every kind of page has `og:title`, so the tags count only if they, or other markup, say that this is a product.
pub fn read(page: &Page, known_product: bool) -> Result<Option<Product>> {
    let tags: Vec<(String, String)> = page
        .select("meta[property][content], meta[name^='og:'][content], meta[name^='product:'][content]")?
        .iter()
        .filter_map(|meta| Some((meta.attr("property").or_else(|| meta.attr("name"))?, meta.attr("content")?)))
        .collect();
    let tag = |names: &[&str]| {
        names.iter().find_map(|name| {
            tags.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).find_map(|(_, value)| product::tidy(value))
        })
    };

    let amount = tag(&["product:sale_price:amount", "product:price:amount", "og:price:amount"]);
    let currency = tag(&["product:sale_price:currency", "product:price:currency", "og:price:currency"]);
    let page_type = tag(&["og:type"]).unwrap_or_default().to_ascii_lowercase();
    let says_product = matches!(page_type.as_str(), "product" | "og:product" | "product.item");
    if !(known_product || says_product || (amount.is_some() && page_type != "product.group")) {
        return Ok(None);
    }
    Ok(Some(Product {
        name: tag(&["og:title"]),
        sku: tag(&["product:retailer_item_id", "product:sku"]),
        gtin: tag(&["product:gtin", "product:ean", "product:upc", "product:isbn"]),
        brand: tag(&["product:brand", "og:brand"]),
        price: amount.as_deref().and_then(product::price),
        currency: currency.as_deref().and_then(product::currency),
        availability: tag(&["product:availability", "og:availability"]).as_deref().and_then(product::availability),
        image: tag(&["og:image", "og:image:secure_url"]),
    }))
}
