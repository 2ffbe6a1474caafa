//! The page of one product in the demo shop. All such pages look alike, but their structured data is in one of three
//! formats: JSON-LD, microdata or Open Graph.

use htmlize::escape_attribute as escape;
use serde_json::json;

use super::catalogue::Product;
use super::response::{json_ld_script, layout};

/// Returns a product's page. The product's number decides the format of the structured data.
pub(super) fn render(product: &Product) -> String {
    let fields = Fields::new(product);
    let title = format!("{} | Demo Shop", fields.name);
    match product.number % 3 {
        1 => layout(&title, &json_ld(product, &fields), &plain_content(&fields)),
        2 => layout(&title, "", &microdata_content(&fields)),
        _ => layout(&title, &open_graph_tags(&fields), &plain_content(&fields)),
    }
}

/// A product's details as text that can be put into HTML.
struct Fields {
    name: String,
    brand: String,
    sku: String,
    gtin: String,
    price: String,
    image: String,
    /// Whether the product is in stock, in words.
    stock: &'static str,
    /// Whether the product is in stock, as a schema.org URL.
    availability: &'static str,
}

impl Fields {
    fn new(product: &Product) -> Self {
        Self {
            name: escape(&product.name).into_owned(),
            brand: escape(product.brand).into_owned(),
            sku: product.sku(),
            gtin: product.gtin(),
            price: product.price(),
            image: format!("/images/{}.jpg", product.number),
            stock: if product.in_stock { "in stock" } else { "out of stock" },
            availability: if product.in_stock { "https://schema.org/InStock" } else { "https://schema.org/OutOfStock" },
        }
    }
}

/// Returns the visible content, with no structured data in it.
fn plain_content(fields: &Fields) -> String {
    let Fields { name, brand, sku, price, image, stock, .. } = fields;
    format!(
        "<h1>{name}</h1>\n\
         <img src=\"{image}\" alt=\"{name}\">\n\
         <p class=\"brand\">{brand}</p>\n\
         <p class=\"sku\">{sku}</p>\n\
         <p class=\"price\">${price}</p>\n\
         <p class=\"stock\">{stock}</p>"
    )
}

/// Returns the visible content, marked up with microdata.
fn microdata_content(fields: &Fields) -> String {
    let Fields { name, brand, sku, gtin, price, image, stock, availability } = fields;
    format!(
        "<div itemscope itemtype=\"https://schema.org/Product\">\n\
         <h1 itemprop=\"name\">{name}</h1>\n\
         <img itemprop=\"image\" src=\"{image}\" alt=\"{name}\">\n\
         <p class=\"brand\" itemprop=\"brand\">{brand}</p>\n\
         <p class=\"sku\" itemprop=\"sku\">{sku}</p>\n\
         <meta itemprop=\"gtin13\" content=\"{gtin}\">\n\
         <div itemprop=\"offers\" itemscope itemtype=\"https://schema.org/Offer\">\n\
         <p class=\"price\" itemprop=\"price\" content=\"{price}\">${price}</p>\n\
         <meta itemprop=\"priceCurrency\" content=\"USD\">\n\
         <p class=\"stock\"><link itemprop=\"availability\" href=\"{availability}\">{stock}</p>\n\
         </div>\n</div>"
    )
}

/// Returns the JSON-LD for the page's head. The name and brand come from `product`, since JSON is not escaped as HTML.
fn json_ld(product: &Product, fields: &Fields) -> String {
    let offer = json!({
        "@type": "Offer",
        "price": fields.price,
        "priceCurrency": "USD",
        "availability": fields.availability,
    });
    json_ld_script(&json!({
        "@context": "https://schema.org",
        "@type": "Product",
        "name": product.name,
        "sku": fields.sku,
        "gtin13": fields.gtin,
        "brand": { "@type": "Brand", "name": product.brand },
        "image": fields.image,
        "offers": offer,
    }))
}

/// Returns the Open Graph `<meta>` elements for the page's head.
fn open_graph_tags(fields: &Fields) -> String {
    let properties = [
        ("og:type", "product"),
        ("og:title", &fields.name),
        ("og:image", &fields.image),
        ("product:brand", &fields.brand),
        ("product:retailer_item_id", &fields.sku),
        ("product:ean", &fields.gtin),
        ("product:price:amount", &fields.price),
        ("product:price:currency", "USD"),
        ("product:availability", fields.stock),
    ];
    properties.iter().map(|(property, value)| format!("<meta property=\"{property}\" content=\"{value}\">\n")).collect()
}
