//! Finds the page's main product among schema.org items. Products in lists and recommendations are never it.

use std::collections::HashMap;

use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use crate::entities;
use crate::product::{self, Product};

/// What a page says of itself, to tell its own product from the others on it.
pub struct PageIdentity {
    url: String,
    heading: String,
}

impl PageIdentity {
    pub fn of(page: &Page) -> Result<Self> {
        Ok(Self { url: page.url(), heading: page.text_of("h1")?.to_lowercase() })
    }
}

pub fn main_product(items: &[Value], identity: &PageIdentity, page: &Page) -> Option<Product> {
    let mut graph = Graph::default();
    items.iter().for_each(|item| graph.index(item));
    let mut nodes = Vec::new();
    items.iter().for_each(|item| graph.collect_products(item, 0, &mut nodes));

    let is_here = |node: &Value| {
        let url = graph.text(node, &["url"]).and_then(|url| page.resolve(&url));
        url.is_some_and(|url| url.split('#').next() == Some(&identity.url))
    };
    let products: Vec<(Product, bool)> = nodes.iter().map(|node| (graph.product(node), is_here(node))).collect();
    // Reviews and offers are often marked up as further products of the same name.
    let mut names = products.iter().filter_map(|(product, _)| product.name.as_ref());
    let first_name = names.next();
    if names.all(|name| Some(name) == first_name) {
        return products.into_iter().map(|(product, _)| product).reduce(Product::or);
    }
    let is_heading =
        |product: &Product| product.name.as_ref().is_some_and(|name| name.to_lowercase() == identity.heading);
    products.into_iter().filter(|(product, here)| *here || is_heading(product)).map(|(product, _)| product).next()
}

/// The items of one page, with those that have an `@id` found by it.
#[derive(Default)]
struct Graph<'a> {
    by_id: HashMap<&'a str, &'a Value>,
}

impl<'a> Graph<'a> {
    fn index(&mut self, value: &'a Value) {
        match value {
            Value::Array(values) => values.iter().for_each(|value| self.index(value)),
            Value::Object(properties) => {
                if let Some(id) = value["@id"].as_str().filter(|_| properties.len() > 1) {
                    self.by_id.entry(id).or_insert(value);
                }
                properties.values().for_each(|value| self.index(value));
            }
            _ => {}
        }
    }

    fn collect_products(&self, value: &'a Value, nesting: usize, found: &mut Vec<&'a Value>) {
        for node in each(value) {
            if ["Product", "ProductGroup", "IndividualProduct", "ProductModel"].iter().any(|name| is_a(node, name)) {
                found.push(node);
            } else if nesting < 4 {
                for inner in self.values(node, "@graph").chain(self.values(node, "mainEntity")) {
                    self.collect_products(inner, nesting + 1, found);
                }
            }
        }
    }

    /// The values of a property, named in any case, with references followed.
    fn values(&self, node: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
        let property = node.as_object().and_then(|all| all.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
        property.into_iter().flat_map(|(_, value)| each(value)).map(|value| {
            let reference = value["@id"].as_str().filter(|_| value.as_object().is_some_and(|all| all.len() == 1));
            reference.and_then(|id| self.by_id.get(id).copied()).unwrap_or(value)
        })
    }

    /// The first of these properties that holds text or a number.
    fn text(&self, node: &'a Value, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.values(node, name).find_map(scalar))
    }

    /// A property that is either text or an item with the text inside it.
    fn text_or_inner(&self, node: &'a Value, name: &str, inner: &[&str]) -> Option<String> {
        self.values(node, name).find_map(|value| scalar(value).or_else(|| self.text(value, inner)))
    }

    fn product(&self, node: &'a Value) -> Product {
        let own = self.without_variants(node);
        match self.values(node, "hasVariant").next() {
            Some(variant) => own.or(self.without_variants(variant)),
            None => own,
        }
    }

    fn without_variants(&self, node: &'a Value) -> Product {
        let product = Product {
            name: self.text(node, &["name"]),
            brand: self.text_or_inner(node, "brand", &["name"]),
            image: self.text_or_inner(node, "image", &["url", "contentUrl"]),
            ..self.codes(node)
        };
        let outer = self.values(node, "offers");
        let offers: Vec<Product> = outer
            .flat_map(|offer| [offer].into_iter().chain(self.values(offer, "offers")))
            .map(|offer| self.offer(offer))
            .collect();
        let chosen = offers.iter().position(|offer| offer.price.is_some()).unwrap_or(0);
        // Some shops put the offer's properties on the product itself.
        product.or(offers.into_iter().nth(chosen).unwrap_or_default()).or(self.offer(node))
    }

    fn codes(&self, node: &'a Value) -> Product {
        Product {
            sku: self.text(node, &["sku"]),
            gtin: self.text(node, &["gtin", "gtin13", "gtin14", "gtin12", "gtin8", "isbn"]),
            ..Product::default()
        }
    }

    fn offer(&self, offer: &'a Value) -> Product {
        // A specification with a `priceType` is a list price or a struck-out one.
        let is_current =
            |spec: &&'a Value| self.text(spec, &["priceType"]).is_none_or(|kind| kind.ends_with("SalePrice"));
        let places = || [offer].into_iter().chain(self.values(offer, "priceSpecification").filter(is_current));
        Product {
            price: places().find_map(|place| product::price(&self.text(place, &["price", "lowPrice"])?)),
            currency: places().find_map(|place| product::currency(&self.text(place, &["priceCurrency"])?)),
            availability: self
                .text_or_inner(offer, "availability", &["@id"])
                .as_deref()
                .and_then(product::availability),
            ..self.codes(offer)
        }
    }
}

fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn is_a(node: &Value, name: &str) -> bool {
    let mut types = each(&node["@type"]).iter().filter_map(Value::as_str);
    types.any(|written| written.rsplit(['/', ':']).next().is_some_and(|last| last.eq_ignore_ascii_case(name)))
}

fn scalar(value: &Value) -> Option<String> {
    match value.get("@value").unwrap_or(value) {
        Value::String(text) => product::tidy(&entities::decode(text)),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
