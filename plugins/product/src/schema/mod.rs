//! Finds the page's main product among schema.org items. Products in lists and recommendations are never it.

use reading::graph::{Graph, types};
use reading::items::{self, MICRODATA, RDFA};
use reading::json_ld;
use reading::words::{likeness, title_words};
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use crate::layout::{Layout, path_of};
use crate::product::{self, Product, Source};

/// A page with more is a listing.
const MAX_CANDIDATES: usize = 200;
const MAX_OFFERS: usize = 500;
const PRODUCTS: [&str; 8] =
    ["Product", "ProductGroup", "IndividualProduct", "ProductModel", "SomeProducts", "Vehicle", "Car", "Motorcycle"];
/// These are products when they are on offer.
const WORKS: [&str; 7] = ["Book", "Course", "Event", "MusicAlbum", "Service", "SoftwareApplication", "VideoGame"];

/// A product that the markup describes, and the page that it says the product is on.
struct Candidate {
    product: Product,
    url: Option<String>,
}

pub fn main_product(layout: &Layout, page: &Page) -> Option<Product> {
    let in_tree = |syntax| {
        items::read(layout.tree, syntax).into_iter().filter(|(at, _)| !layout.is_aside(*at)).map(|(_, item)| item)
    };
    let sources: [(Source, Vec<Value>); 3] = [
        (Source::JsonLd, json_ld::blocks(layout.tree).flatten().collect()),
        (Source::Microdata, in_tree(&MICRODATA).collect()),
        (Source::Rdfa, in_tree(&RDFA).collect()),
    ];
    // Review widgets and second kinds of markup describe the same product again.
    let mut candidates: Vec<Candidate> = Vec::new();
    for found in sources.iter().flat_map(|(source, items)| candidates_in(items, *source, page)).take(MAX_CANDIDATES) {
        match candidates.iter_mut().find(|known| known.product.is_same_as(&found.product)) {
            Some(known) => {
                known.product = std::mem::take(&mut known.product).or(found.product);
                known.url = known.url.take().or(found.url);
            }
            None => candidates.push(found),
        }
    }
    // Some shops write each size as a product of its own, under one name.
    let is_in_stock = |name: &Option<String>| {
        candidates.iter().any(|other| other.product.name == *name && other.product.availability == Some("InStock"))
    };
    let (here, is_alone) = (page.url(), candidates.len() == 1);
    let evidence = |Candidate { product, url }: &Candidate| {
        let name = title_words(product.name.as_deref().unwrap_or_default());
        let is_here = url.as_deref().map(|url| layout.addresses.iter().any(|own| path_of(url) == path_of(own)));
        let [to_heading, to_title] = [&layout.heading_words, &layout.title_words].map(|words| likeness(&name, words));
        let is_within = |words: &[String]| !name.is_empty() && name.iter().all(|word| words.contains(word));
        let is_named = to_heading >= 0.6
            || (is_here != Some(false)
                && (to_title >= 0.6 || is_within(&layout.heading_words) || is_within(&layout.title_words)));
        let is_main =
            is_here == Some(true) || is_named || (is_alone && (is_here.is_none() || layout.heading_words.is_empty()));
        let fit = (to_heading.max(to_title) * 100.0) as u32;
        is_main.then_some((
            url.as_ref() == Some(&here) && product.price.is_some(),
            is_here != Some(false),
            product.price.is_some(),
            fit,
        ))
    };
    // Of equals the last wins, so they are taken from the least trusted.
    let ranked = candidates.iter().rev().filter_map(|candidate| Some((evidence(candidate)?, candidate)));
    let (_, Candidate { product, url }) = ranked.max_by_key(|(rank, _)| *rank)?;
    let is_one_variant = url.as_ref().is_some_and(|url| url.contains('?') && *url == here);
    let availability =
        if !is_one_variant && is_in_stock(&product.name) { Some("InStock") } else { product.availability };
    Some(Product { availability, ..product.clone() })
}

fn candidates_in(items: &[Value], source: Source, page: &Page) -> Vec<Candidate> {
    let reader = Reader { graph: Graph::of(items), page, here: page.url() };
    let is_in = |names: &[&str], name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let is_wanted = |name: &str| is_in(&PRODUCTS, name) || is_in(&WORKS, name) || name == "Offer";
    let candidate = |node| {
        let product = reader.product(node).read_in(source);
        let is_product = product.price.is_some() || types(node).any(|name| is_in(&PRODUCTS, name));
        is_product.then(|| Candidate { product, url: reader.url(node) })
    };
    items
        .iter()
        .flat_map(|item| reader.graph.subjects(item, is_wanted))
        .take(MAX_CANDIDATES)
        .filter_map(candidate)
        .collect()
}

struct Reader<'a> {
    graph: Graph<'a>,
    page: &'a Page,
    here: String,
}

impl<'a> Reader<'a> {
    fn url(&self, node: &'a Value) -> Option<String> {
        self.page.resolve(&self.graph.text(node, &["url"])?)
    }

    fn product(&self, node: &'a Value) -> Product {
        let graph = &self.graph;
        let variants = graph.values(node, "hasVariant").take(MAX_OFFERS).map(|variant| {
            let url = self.url(variant).or_else(|| self.url(graph.values(variant, "offers").next()?));
            (self.without_variants(variant), url)
        });
        let (own, variant) = (self.without_variants(node), self.choose(variants.collect()));
        let offered = graph.values(node, "itemOffered").next().map(|item| self.without_variants(item));
        let product = if variant.price.is_some() {
            Product { name: own.name.clone().or(variant.name), ..variant }.or(own)
        } else {
            own.or(variant)
        };
        product.or(offered.unwrap_or_default())
    }

    /// The offer or variant that the page's address names, or else the first. Then the product is in stock if any is.
    fn choose(&self, mut all: Vec<(Product, Option<String>)>) -> Product {
        let has_query = |query: &str| {
            !query.is_empty() && query.split('&').all(|pair| self.here.split(['?', '&']).any(|own| own == pair))
        };
        let is_named = |url: &Option<String>| {
            url.as_ref().is_some_and(|url| *url == self.here || has_query(url.split_once('?').unwrap_or_default().1))
        };
        if all.iter().any(|(product, url)| is_named(url) && product.price.is_some()) {
            all.retain(|(_, url)| is_named(url));
        }
        let availability =
            all.iter().filter_map(|(product, _)| product.availability).min_by_key(|word| *word != "InStock");
        let first = all.into_iter().map(|(product, _)| product).min_by_key(|product| product.price.is_none());
        Product { availability, ..first.unwrap_or_default() }
    }

    fn without_variants(&self, node: &'a Value) -> Product {
        let graph = &self.graph;
        let product = Product {
            name: graph.text(node, &["name"]),
            brand: graph.texts(node, "brand", &["name"]).next(),
            image: graph.texts(node, "image", &["url", "contentUrl"]).next(),
            ..self.codes(node)
        };
        let offers =
            graph.values(node, "offers").flat_map(|offer| [offer].into_iter().chain(graph.values(offer, "offers")));
        let chosen = self.choose(offers.take(MAX_OFFERS).map(|offer| (self.offer(offer), self.url(offer))).collect());
        // Some shops put the offer's properties on the product itself.
        product.or(chosen).or(self.offer(node))
    }

    fn codes(&self, node: &'a Value) -> Product {
        let without_scheme = |code: String| code.strip_prefix("sku:").map_or(code.clone(), str::to_owned);
        Product {
            sku: self.graph.text(node, &["sku"]),
            gtin: self.graph.text(node, &["gtin", "gtin13", "gtin14", "gtin12", "gtin8", "isbn"]),
            other_code: self.graph.text(node, &["productID", "productGroupID", "mpn"]).map(without_scheme),
            ..Product::default()
        }
    }

    fn offer(&self, offer: &'a Value) -> Product {
        let graph = &self.graph;
        // A specification with a `priceType` is a list price or a struck-out one.
        let is_current =
            |spec: &&'a Value| graph.text(spec, &["priceType"]).is_none_or(|kind| kind.ends_with("SalePrice"));
        let (current, old): (Vec<_>, Vec<_>) =
            graph.values(offer, "priceSpecification").take(MAX_OFFERS).partition(is_current);
        let places = || [offer].into_iter().chain(current.iter().copied());
        let amount = |place| {
            ["price", "lowPrice", "minPrice"].into_iter().find_map(|name| product::price(&graph.text(place, &[name])?))
        };
        Product {
            price: places().find_map(amount),
            old_price: old.into_iter().find_map(amount),
            currency: places().find_map(|place| product::currency(&graph.text(place, &["priceCurrency"])?)),
            availability: graph.texts(offer, "availability", &["@id"]).find_map(|text| product::availability(&text)),
            ..self.codes(offer)
        }
    }
}
