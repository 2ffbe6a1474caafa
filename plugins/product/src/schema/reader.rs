//! Turns schema.org items into products. An item with many variants or offers still gives one product.

use std::collections::HashSet;
use std::iter;

use reading::graph::{Graph, types};
use scrape_plugin_sdk::prelude::*;
use serde_json::Value;

use super::groups::{self, Group};
use super::{Candidate, MAX_CANDIDATES, details};
use crate::layout::url_path;
use crate::product::{self, IN_STOCK, MAX_IMAGES, MAX_VARIANTS, Product, Source, Variant};

/// How many variants, offers or price specifications of one item are read.
const MAX_OFFERS: usize = 500;
/// The types that are always products.
const PRODUCT_TYPES: [&str; 8] =
    ["Product", "ProductGroup", "IndividualProduct", "ProductModel", "SomeProducts", "Vehicle", "Car", "Motorcycle"];
/// The types that are products only when they have a price.
const SALEABLE_TYPES: [&str; 7] =
    ["Book", "Course", "Event", "MusicAlbum", "Service", "SoftwareApplication", "VideoGame"];

/// A reader of the items that a page has in one syntax.
pub(super) struct Reader<'a> {
    items: &'a [Value],
    graph: Graph<'a>,
    page: &'a Page,
    page_url: String,
}

impl<'a> Reader<'a> {
    /// Indexes the items, so that references between them can be followed.
    pub fn new(items: &'a [Value], page: &'a Page) -> Self {
        Self { items, graph: Graph::new(items), page, page_url: page.url() }
    }

    /// Returns the products that the items are about. `source` is the syntax that the items were written in.
    pub fn candidates(&self, source: Source) -> Vec<Candidate> {
        let is_wanted =
            |name: &str| is_one_of(name, &PRODUCT_TYPES) || is_one_of(name, &SALEABLE_TYPES) || name == "Offer";
        let subjects = self.items.iter().flat_map(|item| self.graph.subjects(item, is_wanted));
        let subjects: Vec<&Value> = subjects.take(MAX_CANDIDATES).collect();

        let mut candidates = Vec::new();
        for group in groups::gather(&self.graph, &subjects) {
            let product = self.product(&group).with_source(source);
            let mut nodes = iter::once(group.node).chain(group.members.iter().copied());
            if product.price.is_some() || nodes.any(|node| types(node).any(|name| is_one_of(name, &PRODUCT_TYPES))) {
                candidates.push(Candidate { product, url: self.group_url(&group) });
            }
        }
        candidates
    }

    /// Returns the page's URL if that is a member's, or else the URL of the group or of its first member.
    fn group_url(&self, group: &Group<'a>) -> Option<String> {
        let member_urls = || group.members.iter().filter_map(|member| self.variant_url(member));
        member_urls()
            .find(|url| *url == self.page_url)
            .or_else(|| self.url(group.node))
            .or_else(|| member_urls().next())
    }

    /// Returns a node's `url` as an absolute URL.
    fn url(&self, node: &'a Value) -> Option<String> {
        self.page.resolve(&self.graph.text(node, &["url"])?)
    }

    /// Reads a node together with its chosen variant and, if the node is an offer, the item that it offers.
    fn product(&self, group: &Group<'a>) -> Product {
        let node = group.node;
        let mut base = self.without_variants(node).or(details::read(&self.graph, node));
        let variant_nodes = || group.members.iter().copied().chain(self.graph.values(node, "hasVariant"));
        let choices: Vec<Candidate> = variant_nodes().take(MAX_OFFERS).map(|variant| self.variant(variant)).collect();
        let variants = distinct_variants(choices.iter().map(|choice| Variant::from(&choice.product)));
        let mut variant = self.choose(choices);
        if let Some(first) = variant_nodes().next() {
            base = base.or(details::read(&self.graph, first));
        }

        // A page that is about one variant alone is named after it, unless its name is as bare as "Large".
        if let ([_], Some(group_name), Some(name)) = (&group.members[..], &base.name, &variant.name)
            && name.to_lowercase().contains(&group_name.to_lowercase())
        {
            base.name = None;
        }

        // A variant with a price takes precedence in everything but the name.
        let mut product = if variant.price.is_some() {
            variant.name = base.name.clone().or(variant.name);
            variant.or(base)
        } else {
            base.or(variant)
        };

        if !variants.is_empty() {
            product.variants = variants;
        }

        match self.graph.values(node, "itemOffered").next() {
            Some(item) => product.or(self.without_variants(item)).or(details::read(&self.graph, item)),
            None => product,
        }
    }

    fn variant(&self, node: &'a Value) -> Candidate {
        Candidate { product: self.without_variants(node), url: self.variant_url(node) }
    }

    /// Returns a variant's own URL, or else that of its first offer.
    fn variant_url(&self, node: &'a Value) -> Option<String> {
        self.url(node).or_else(|| self.url(self.graph.values(node, "offers").next()?))
    }

    /// Chooses among offers or variants. If the page's URL selects one that has a price, only the selected ones count.
    /// The first with a price is taken, and it is in stock if any of those that count is.
    fn choose(&self, mut choices: Vec<Candidate>) -> Product {
        if choices.iter().any(|choice| self.is_selected(choice) && choice.product.price.is_some()) {
            choices.retain(|choice| self.is_selected(choice));
        }

        let availabilities = || choices.iter().filter_map(|choice| choice.product.availability);
        let availability = availabilities().find(|&word| word == IN_STOCK).or(availabilities().next());

        let position = choices.iter().position(|choice| choice.product.price.is_some()).unwrap_or(0);
        match choices.into_iter().nth(position) {
            Some(choice) => Product { availability, ..choice.product },
            None => Product::default(),
        }
    }

    /// Returns whether a choice has the page's URL, or has a query whose parameters are all in the page's URL.
    fn is_selected(&self, choice: &Candidate) -> bool {
        let Some(url) = &choice.url else { return false };
        if *url == self.page_url {
            return true;
        }

        let Some((_, query)) = url.split_once('?') else { return false };
        let is_in_page_url = |parameter: &str| self.page_url.split(['?', '&']).any(|part| part == parameter);
        !query.is_empty() && query.split('&').all(is_in_page_url)
    }

    /// Reads a node's own properties and its chosen offer.
    fn without_variants(&self, node: &'a Value) -> Product {
        let graph = &self.graph;
        let images: Vec<String> = graph.texts(node, "image", &["url", "contentUrl"]).take(MAX_IMAGES).collect();
        let mut product = Product {
            name: graph.text(node, &["name"]),
            brand: graph.texts(node, "brand", &["name"]).next(),
            image: images.first().cloned(),
            images,
            ..self.codes(node)
        };

        // An `AggregateOffer` holds further offers.
        let offers =
            graph.values(node, "offers").flat_map(|offer| iter::once(offer).chain(graph.values(offer, "offers")));
        let offers: Vec<&Value> = offers.filter(|offer| !self.is_for_members(offer)).take(MAX_OFFERS).collect();
        let choices: Vec<Candidate> =
            offers.iter().map(|offer| Candidate { product: self.offer(offer), url: self.url(offer) }).collect();
        product.variants = self.variants_in_offers(&offers, &choices);
        let chosen_offer = self.choose(choices);

        // Some shops put the offer's properties on the product itself.
        product.or(chosen_offer).or(self.offer(node))
    }

    /// Returns the offers as variants if they differ in their SKUs, their names or the queries of their URLs. Other
    /// offers are of one thing, from several sellers or in several currencies. `choices` holds what each offer says.
    fn variants_in_offers(&self, offers: &[&'a Value], choices: &[Candidate]) -> Vec<Variant> {
        let graph = &self.graph;
        let mut identities = HashSet::new();
        let mut variants = Vec::new();
        for (&offer, choice) in offers.iter().zip(choices) {
            if types(offer).any(|name| name == "AggregateOffer") {
                continue;
            }
            let item = graph.values(offer, "itemOffered").next().unwrap_or(&Value::Null);
            let mut variant = Variant::from(&choice.product);
            variant.sku = variant.sku.or_else(|| graph.text(item, &["sku"]));
            variant.name = graph.text(offer, &["name"]).or_else(|| graph.text(item, &["name"]));

            let own_url = choice.url.as_ref().filter(|url| url_path(url) == url_path(&self.page_url));
            if identities.insert((variant.sku.clone(), variant.name.clone(), own_url)) {
                variants.push(variant);
            }
        }
        variants.truncate(MAX_VARIANTS);
        if variants.len() > 1 { variants } else { Vec::new() }
    }

    /// Reads only the SKU, the GTIN and the other code.
    fn codes(&self, node: &'a Value) -> Product {
        let other_code = self.graph.text(node, &["productID", "productGroupID", "mpn"]);
        Product {
            sku: self.graph.text(node, &["sku"]),
            gtin: self.graph.text(node, &["gtin", "gtin13", "gtin14", "gtin12", "gtin8", "isbn"]),
            other_code: other_code.map(|code| code.strip_prefix("sku:").unwrap_or(&code).to_owned()),
            ..Product::default()
        }
    }

    /// Reads an offer's prices, currency, availability and codes.
    fn offer(&self, offer: &'a Value) -> Product {
        let graph = &self.graph;
        let specifications = graph.values(offer, "priceSpecification").take(MAX_OFFERS);
        let specifications = specifications
            .filter(|specification| !self.is_for_members(specification) && !self.is_other_charge(specification));
        let (mut current, old): (Vec<_>, Vec<_>) = specifications.partition(|&node| self.is_current_price(node));
        // A price for each kilogram or litre counts only if there is no other.
        current.sort_by_key(|&node| graph.values(node, "referenceQuantity").next().is_some());

        let price_nodes = || iter::once(offer).chain(current.iter().copied());
        let mut availabilities = graph.texts(offer, "availability", &["@id"]);
        Product {
            price: price_nodes().find_map(|node| self.amount(node)),
            old_price: old.into_iter().find_map(|node| self.amount(node)),
            currency: price_nodes().find_map(|node| product::parse_currency(&graph.text(node, &["priceCurrency"])?)),
            availability: availabilities.find_map(|text| product::parse_availability(&text)),
            ..self.codes(offer)
        }
    }

    /// Returns whether an offer or a price is only for the members of a loyalty programme.
    fn is_for_members(&self, node: &'a Value) -> bool {
        self.graph.values(node, "validForMemberTier").any(|tier| !tier.is_null())
    }

    /// Returns whether a specification gives the cost of delivery or of payment, or an instalment.
    fn is_other_charge(&self, specification: &'a Value) -> bool {
        let component = self.graph.text(specification, &["priceComponentType"]);
        types(specification).any(|name| name.ends_with("ChargeSpecification"))
            || component.is_some_and(|component| component.ends_with("Installment"))
    }

    /// A specification with a `priceType` is a list price or a struck-out one, unless the type is `SalePrice`.
    fn is_current_price(&self, specification: &'a Value) -> bool {
        self.graph.text(specification, &["priceType"]).is_none_or(|price_type| price_type.ends_with("SalePrice"))
    }

    /// Returns a node's price, or the low end of its price range.
    fn amount(&self, node: &'a Value) -> Option<f64> {
        let properties = ["price", "lowPrice", "minPrice"];
        properties.into_iter().find_map(|property| product::parse_amount(&self.graph.text(node, &[property])?))
    }
}

/// Drops the variants that say nothing, such as bare links to other pages, and those that repeat an earlier one.
fn distinct_variants(variants: impl Iterator<Item = Variant>) -> Vec<Variant> {
    let mut distinct = Vec::new();
    for variant in variants.filter(|variant| variant.known_field_count() > 0) {
        if distinct.len() < MAX_VARIANTS && !distinct.contains(&variant) {
            distinct.push(variant);
        }
    }
    distinct
}

fn is_one_of(type_name: &str, known_types: &[&str]) -> bool {
    known_types.iter().any(|known| known.eq_ignore_ascii_case(type_name))
}
