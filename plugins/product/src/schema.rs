//! Finds the page's main product among schema.org items. Products in lists and recommendations are never it.

use std::collections::HashMap;

use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use crate::entities;
use crate::product::{self, Product};

/// A page with more is a listing.
const MAX_CANDIDATES: usize = 200;

/// A product that the markup describes, and the page that it says the product is on.
struct Candidate {
    product: Product,
    url: Option<String>,
}

/// `sources` are the items of each kind of markup, the most trusted first.
pub fn main_product(sources: &[Vec<Value>], page: &Page) -> Result<Option<Product>> {
    let (here, heading, title) =
        (page.url(), page.text_of("h1")?.to_lowercase(), page.text_of("title")?.to_lowercase());
    // Review widgets and second kinds of markup describe the same product again.
    let mut candidates: Vec<Candidate> = Vec::new();
    for found in sources.iter().flat_map(|items| candidates_in(items, page)).take(MAX_CANDIDATES) {
        match candidates.iter_mut().find(|known| known.product.is_same_as(&found.product)) {
            Some(known) => {
                known.product = std::mem::take(&mut known.product).or(found.product);
                known.url = known.url.take().or(found.url);
            }
            None => candidates.push(found),
        }
    }

    let is_alone = candidates.len() == 1;
    let evidence = |Candidate { product, url }: &Candidate| {
        let name = product.name.as_deref().unwrap_or_default().to_lowercase();
        let resembles =
            |text: &str| !name.is_empty() && !text.is_empty() && (text.contains(&name) || name.contains(text));
        let is_here = url.as_deref().map(|url| path_of(url) == path_of(&here));
        let is_named = resembles(&heading) || (is_here != Some(false) && !name.is_empty() && title.contains(&name));
        let is_main = is_here == Some(true) || is_named || (is_alone && (is_here.is_none() || heading.is_empty()));
        is_main.then_some((is_here != Some(false), product.price.is_some(), is_here == Some(true), name == heading))
    };
    // Of equals the last wins, so they are taken from the least trusted.
    let best = candidates
        .into_iter()
        .rev()
        .filter_map(|candidate| Some((evidence(&candidate)?, candidate.product)))
        .max_by_key(|(rank, _)| *rank);
    Ok(best.map(|(_, product)| product))
}

fn candidates_in(items: &[Value], page: &Page) -> Vec<Candidate> {
    let mut graph = Graph { by_id: HashMap::new(), page };
    items.iter().for_each(|item| graph.index(item));
    let mut nodes = Vec::new();
    items.iter().for_each(|item| graph.collect_products(item, 0, &mut nodes));
    nodes
        .iter()
        .take(MAX_CANDIDATES)
        .map(|node| Candidate { product: graph.product(node), url: graph.url(node) })
        .collect()
}

/// Markup often gives a page's URL with another scheme, host or query.
fn path_of(url: &str) -> &str {
    url.split(['?', '#']).next().and_then(|url| url.splitn(4, '/').nth(3)).unwrap_or_default().trim_end_matches('/')
}

/// The items of one page, with those that have an `@id` found by it.
struct Graph<'a> {
    page: &'a Page,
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

    fn url(&self, node: &'a Value) -> Option<String> {
        self.page.resolve(&self.text(node, &["url"])?)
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
        let mut offers: Vec<&Value> =
            outer.flat_map(|offer| [offer].into_iter().chain(self.values(offer, "offers"))).collect();
        // Each variant may have an offer and a URL of its own.
        let here = Some(self.page.url());
        offers.sort_by_cached_key(|offer| (self.offer(offer).price.is_none(), self.url(offer) != here));
        let mut chosen = offers.first().map(|offer| self.offer(offer)).unwrap_or_default();
        let inner = offers.first().into_iter().flat_map(|offer| self.values(offer, "offers"));
        chosen.availability = chosen
            .availability
            .or_else(|| inner.filter_map(|offer| self.offer(offer).availability).min_by_key(|word| *word != "InStock"));
        // Some shops put the offer's properties on the product itself.
        product.or(chosen).or(self.offer(node))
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
