//! Reads what a schema.org item says beyond its offer: its description and its rating.

use reading::graph::Graph;
use serde_json::Value;

use crate::product::{self, Product};

/// Returns a product that has only these details.
pub fn read<'a>(graph: &Graph<'a>, item: &'a Value) -> Product {
    let rating = graph.values(item, "aggregateRating").next().unwrap_or(&Value::Null);
    let count = |property: &str| product::parse_count(&graph.text(rating, &[property])?);
    Product {
        description: graph.text(item, &["description"]),
        rating: graph.text(rating, &["ratingValue"]).and_then(|text| product::parse_rating(&text)),
        review_count: count("reviewCount").or_else(|| count("ratingCount")).or_else(|| {
            // Some shops put the count on the product itself.
            product::parse_count(&graph.text(item, &["reviewCount"])?)
        }),
        ..Product::default()
    }
}
