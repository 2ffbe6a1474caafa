//! Finds the page's main product among its schema.org items. A product in a list or a recommendation is never chosen.

mod details;
mod groups;
mod reader;

use reader::Reader;
use reading::graph::types;
use reading::items::{self, MICRODATA, RDFA, Syntax};
use reading::json_ld;
use reading::words::{similarity, title_words};
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use crate::layout::{Layout, url_path};
use crate::product::{IN_STOCK, Product, Source, Variant, parse_amount};

/// How many products are considered. A page with more is a listing.
const MAX_CANDIDATES: usize = 200;
/// A name matches the heading or the title if they are at least this similar.
const MIN_NAME_SIMILARITY: f64 = 0.6;

/// The page's schema.org items in each syntax.
pub struct Items {
    json_ld: Vec<Value>,
    microdata: Vec<Value>,
    rdfa: Vec<Value>,
}

impl Items {
    /// Reads the items. Of those in the page's asides, only breadcrumbs are kept.
    pub fn new(layout: &Layout) -> Self {
        Self {
            json_ld: json_ld::blocks(layout.tree).flatten().collect(),
            microdata: items_in_attributes(layout, &MICRODATA),
            rdfa: items_in_attributes(layout, &RDFA),
        }
    }

    /// Returns each syntax with its items, the most trusted first.
    pub fn by_syntax(&self) -> [(Source, &[Value]); 3] {
        [(Source::JsonLd, &self.json_ld), (Source::Microdata, &self.microdata), (Source::Rdfa, &self.rdfa)]
    }
}

/// A product, a variant or an offer that the markup describes.
struct Candidate {
    product: Product,
    /// The page that the markup says it is on.
    url: Option<String>,
}

/// The evidence that a candidate is the main product. Ranks compare field by field, so the order of the fields matters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_exact_url_and_price: bool,
    /// The candidate has this page's path, or has no URL.
    may_be_on_page: bool,
    has_price: bool,
    /// How similar the name is to the heading or the title, whichever is closer.
    name_similarity_percent: u32,
}

/// Returns the product that the page's schema.org markup is mainly about, if there is one.
pub fn main_product(items: &Items, layout: &Layout, page: &Page) -> Option<Product> {
    let candidates = distinct_candidates(items, page);
    let page_url = page.url();
    let is_only_candidate = candidates.len() == 1;

    let ranked = candidates.iter().filter_map(|candidate| {
        let rank = rank(candidate, layout, &page_url, is_only_candidate)?;
        Some((rank, candidate))
    });
    // `max_by_key` returns the last of equals, so the reversal makes the most trusted source win.
    let (_, best) = ranked.rev().max_by_key(|(rank, _)| *rank)?;

    // Some shops write each size as a separate product under one name. Unless the URL selects one size, the product is
    // in stock if any size is.
    let mut product = best.product.clone();
    let is_selected_variant = best.url.as_ref().is_some_and(|url| url.contains('?') && *url == page_url);
    let namesakes = candidates.iter().filter(|other| other.product.name == product.name);
    let variants: Vec<Variant> = namesakes.map(|other| Variant::from(&other.product)).collect();
    if !is_selected_variant && variants.iter().any(|variant| variant.availability == Some(IN_STOCK)) {
        product.availability = Some(IN_STOCK);
    }
    if product.variants.is_empty() && variants.len() > 1 && variants.iter().all(|variant| variant.price.is_some()) {
        product.variants = variants;
    }
    Some(product)
}

/// Returns the price in a microdata property that belongs to no item, as a theme leaves it when its markup is broken.
pub fn stray_price(layout: &Layout) -> Option<f64> {
    const DISTANCE_LIMIT: f64 = 2.0;

    let tree = layout.tree;
    let is_near = |index: usize| !layout.is_aside(index) && layout.distance(index) < DISTANCE_LIMIT;
    let property = (0..tree.len()).find(|&index| tree[index].attr("itemprop") == Some("price") && is_near(index))?;
    let is_in_item = tree.self_and_ancestors(property).any(|ancestor| tree[ancestor].attr("itemscope").is_some());
    if is_in_item { None } else { parse_amount(tree[property].attr("content")?) }
}

/// Reads the products in all three syntaxes, the most trusted first. Descriptions of one product are merged, because
/// review widgets and second kinds of markup describe the same product again.
fn distinct_candidates(items: &Items, page: &Page) -> Vec<Candidate> {
    let all = items.by_syntax().into_iter().flat_map(|(source, items)| Reader::new(items, page).candidates(source));

    let mut distinct: Vec<Candidate> = Vec::new();
    for candidate in all.take(MAX_CANDIDATES) {
        match distinct.iter_mut().find(|known| known.product.is_same_as(&candidate.product)) {
            Some(known) => {
                known.product = std::mem::take(&mut known.product).or(candidate.product);
                known.url = known.url.take().or(candidate.url);
            }
            None => distinct.push(candidate),
        }
    }
    distinct
}

fn items_in_attributes(layout: &Layout, syntax: &Syntax) -> Vec<Value> {
    let items = items::read(layout.tree, syntax);
    let is_wanted = |(element, item): &(usize, Value)| {
        !layout.is_aside(*element) || types(item).any(|name| name == "BreadcrumbList")
    };
    items.into_iter().filter(is_wanted).map(|(_, item)| item).collect()
}

/// Ranks a candidate. Returns `None` if nothing suggests that it is the main product.
fn rank(candidate: &Candidate, layout: &Layout, page_url: &str, is_only_candidate: bool) -> Option<Rank> {
    let url = candidate.url.as_deref();
    let is_on_page = url.is_some_and(|url| layout.urls.iter().any(|known| url_path(url) == url_path(known)));
    let may_be_on_page = is_on_page || url.is_none();

    let name = title_words(candidate.product.name.as_deref().unwrap_or_default());
    let heading_similarity = similarity(&name, &layout.heading_words);
    let title_similarity = similarity(&name, &layout.title_words);
    let is_name_within = |words: &[String]| !name.is_empty() && name.iter().all(|word| words.contains(word));

    // A match with the heading outweighs a URL that points elsewhere. The weaker kinds of match do not.
    let matches_heading = heading_similarity >= MIN_NAME_SIMILARITY;
    let matches_weakly = title_similarity >= MIN_NAME_SIMILARITY
        || is_name_within(&layout.heading_words)
        || is_name_within(&layout.title_words);
    let is_uncontested = is_only_candidate && (url.is_none() || layout.heading_words.is_empty());
    let may_be_main = is_on_page || matches_heading || (may_be_on_page && matches_weakly) || is_uncontested;
    if !may_be_main {
        return None;
    }

    let has_price = candidate.product.price.is_some();
    Some(Rank {
        has_exact_url_and_price: url == Some(page_url) && has_price,
        may_be_on_page,
        has_price,
        name_similarity_percent: (heading_similarity.max(title_similarity) * 100.0) as u32,
    })
}
