//! Reads the JSON state that shop platforms and frameworks put in a page for their scripts.
//!
//! The state has no fixed schema, so the product is recognised by its name. Each list of keys here is separated by
//! spaces, and has the best key first.

use reading::graph::{as_list, scalar_text};
use reading::words::{similarity, title_words};
use serde_json::Value;

use crate::embedded_json::{self, find_objects};
use crate::layout::Layout;
use crate::prices::ShownPrices;
use crate::product::{self, IN_STOCK, MAX_VARIANTS, OUT_OF_STOCK, Product, Source, Variant};

const NAME_KEYS: &str = "name title productName product_name item_name displayName";
const VARIANT_NAME_KEYS: &str = "public_title title name displayName label";
const PRICE_KEYS: &str = "salePrice sale_price finalPrice final_price currentPrice current_price specialPrice \
    special_price sellingPrice price_amount display_price price prices pricing priceInfo priceRange price_range";
/// The keys that lead to the amount when a price is an object.
const INNER_PRICE_KEYS: &str = "current now sale final amount value minVariantPrice minimum_price min gross";
const CENTS_KEYS: &str = "centAmount cents";
const OLD_PRICE_KEYS: &str =
    "compare_at_price compareAtPrice originalPrice original_price oldPrice listPrice regular_price wasPrice";
const CURRENCY_KEYS: &str = "currency currencyCode currency_code";
const AVAILABILITY_KEYS: &str = "available availableForSale isAvailable inStock in_stock isInStock is_in_stock \
    availability stockStatus stock_status";
const SKU_KEYS: &str = "sku skuCode productCode articleNumber itemNumber displayReference reference";
const GTIN_KEYS: &str = "gtin ean ean13 barcode upc";
const BRAND_KEYS: &str = "brand vendor item_brand";

/// An object's name must be at least this similar to the product's.
const MIN_NAME_SIMILARITY: f64 = 0.85;
/// The number of bytes from which a string is too long to be a name.
const NAME_LENGTH_LIMIT: usize = 400;
const CENTS_PER_UNIT: f64 = 100.0;

/// What a whole number in a price stands for.
#[derive(Clone, Copy, PartialEq)]
enum PriceUnit {
    /// The currency's main unit, such as dollars.
    Major,
    Cents,
}

/// Returns a product for each object with this name in the page's scripts and attributes.
pub fn read(layout: &Layout, name: &str, shown: &ShownPrices) -> Vec<Product> {
    // The word matches both "price" and "Price".
    let values = embedded_json::parse(layout, name, "rice");
    let name_words = title_words(name);
    let objects = find_objects(&values, |object| is_product(object, &name_words));
    objects.into_iter().map(|object| read_product(object, &layout.urls[0], shown)).collect()
}

/// Returns the variants of each object with this name that has several.
pub fn variant_lists(layout: &Layout, name: &str, shown: &ShownPrices) -> Vec<Vec<Variant>> {
    let values = embedded_json::parse(layout, name, "\"variants");
    let name_words = title_words(name);
    let is_wanted = |object: &Value| {
        let variants = as_list(&object["variants"]);
        variants.len() > 1 && (is_product(object, &name_words) || is_variant_of(&variants[0], name))
    };
    find_objects(&values, is_wanted).into_iter().map(|object| read_variants(object, shown)).collect()
}

/// Returns whether an object has the product's name, and also a price, variants or a SKU.
fn is_product(object: &Value, name_words: &[String]) -> bool {
    let is_same_name = |name: &str| {
        name.len() < NAME_LENGTH_LIMIT && similarity(&title_words(name), name_words) >= MIN_NAME_SIMILARITY
    };
    let has_offer = || has_any(object, PRICE_KEYS) || has_any(object, "variants sku");
    has_any(object, NAME_KEYS) && has_offer() && lookup(object, NAME_KEYS).filter_map(Value::as_str).any(is_same_name)
}

/// Returns whether a variant is named as in Shopify's data for analytics, where the product itself has no name.
fn is_variant_of(variant: &Value, product_name: &str) -> bool {
    let (Some(name), Some(title)) = (variant["name"].as_str(), variant["public_title"].as_str()) else { return false };
    name.strip_suffix(title).and_then(|start| start.strip_suffix(" - ")) == Some(product_name)
}

/// Reads the variants that have a SKU or a name.
fn read_variants(object: &Value, shown: &ShownPrices) -> Vec<Variant> {
    let variants = as_list(&object["variants"]);
    let mut unit = price_unit(object);
    // The page may show only one variant's price, and that tells the unit of all.
    let amounts = || variants.iter().filter_map(|variant| first_amount(variant, PRICE_KEYS, PriceUnit::Major));
    if amounts().take(MAX_VARIANTS).any(|amount| is_in_cents(amount, shown)) {
        unit = PriceUnit::Cents;
    }

    let read_variant = |variant: &Value| Variant {
        sku: lookup(variant, SKU_KEYS).find_map(scalar_text),
        name: lookup(variant, VARIANT_NAME_KEYS).find_map(scalar_text),
        price: first_amount(variant, PRICE_KEYS, unit),
        availability: lookup(variant, AVAILABILITY_KEYS).find_map(read_availability),
    };
    let variants = variants.iter().take(MAX_VARIANTS).map(read_variant);
    variants.filter(|variant| variant.sku.is_some() || variant.name.is_some()).collect()
}

fn price_unit(object: &Value) -> PriceUnit {
    // Shopify's products have these keys, and their prices are in cents.
    let is_shopify = object.get("variants").is_some() && has_any(object, "handle vendor");
    if is_shopify { PriceUnit::Cents } else { PriceUnit::Major }
}

/// Reads a product from the variant that the URL selects, then the object itself, and then its first variant.
fn read_product(object: &Value, url: &str, shown: &ShownPrices) -> Product {
    let unit = price_unit(object);
    let variants = as_list(&object["variants"]);
    let selected_variant = match variants.iter().find(|variant| is_selected(variant, url)) {
        Some(variant) => read_offer(variant, unit, shown),
        None => Product::default(),
    };
    let base = read_offer(object, unit, shown);
    let first_variant = read_offer(variants.first().unwrap_or(object), unit, shown);
    selected_variant.or(base).or(first_variant).with_source(Source::State)
}

/// Returns whether the URL has the variant's id in its `variant` parameter.
fn is_selected(variant: &Value, url: &str) -> bool {
    let Some(id) = scalar_text(&variant["id"]) else { return false };
    let parameter = format!("variant={id}");
    url.split(['?', '&']).any(|part| part == parameter)
}

/// Reads the fields of one product or variant.
fn read_offer(object: &Value, unit: PriceUnit, shown: &ShownPrices) -> Product {
    Product {
        sku: lookup(object, SKU_KEYS).find_map(scalar_text),
        gtin: lookup(object, GTIN_KEYS).find_map(scalar_text),
        brand: lookup(object, BRAND_KEYS).find_map(|brand| scalar_text(brand).or_else(|| scalar_text(&brand["name"]))),
        price: read_price(object, PRICE_KEYS, unit, shown),
        old_price: read_price(object, OLD_PRICE_KEYS, unit, shown),
        currency: read_currency(object),
        availability: lookup(object, AVAILABILITY_KEYS).find_map(read_availability),
        ..Product::default()
    }
}

/// Returns the first valid price under the keys.
fn read_price(object: &Value, keys: &str, unit: PriceUnit, shown: &ShownPrices) -> Option<f64> {
    let price = first_amount(object, keys, unit)?;
    Some(if is_in_cents(price, shown) { price / CENTS_PER_UNIT } else { price })
}

/// If the page shows only a hundredth of a number, the number is in cents, whatever the platform.
fn is_in_cents(amount: f64, shown: &ShownPrices) -> bool {
    !shown.contains(amount) && shown.contains(amount / CENTS_PER_UNIT)
}

fn first_amount(object: &Value, keys: &str, unit: PriceUnit) -> Option<f64> {
    lookup(object, keys).find_map(|value| read_amount(value, unit))
}

/// Reads an amount above zero from a number, a string, a list's first item or a nested object.
fn read_amount(value: &Value, unit: PriceUnit) -> Option<f64> {
    let amount = match value {
        Value::Number(number) if unit == PriceUnit::Cents && number.is_u64() => number.as_f64()? / CENTS_PER_UNIT,
        Value::Number(number) => number.as_f64()?,
        Value::String(text) => product::parse_amount(text)?,
        Value::Array(items) => read_amount(items.first()?, unit)?,
        _ => {
            let from_cents = lookup(value, CENTS_KEYS).find_map(|cents| read_amount(cents, PriceUnit::Cents));
            from_cents.or_else(|| nested_prices(value).find_map(|nested| read_amount(nested, unit)))?
        }
    };
    (amount > 0.0).then_some(amount)
}

/// Reads the currency of an object, or else of a price inside it.
fn read_currency(object: &Value) -> Option<String> {
    let currency = lookup(object, CURRENCY_KEYS).filter_map(Value::as_str).find_map(product::parse_currency);
    currency.or_else(|| nested_prices(object).find_map(read_currency))
}

fn read_availability(value: &Value) -> Option<&'static str> {
    match value {
        Value::Bool(true) => Some(IN_STOCK),
        Value::Bool(false) => Some(OUT_OF_STOCK),
        Value::String(text) => product::parse_availability(text),
        _ => None,
    }
}

/// Returns the fields of an object that may hold a price.
fn nested_prices(object: &Value) -> impl Iterator<Item = &Value> {
    lookup(object, PRICE_KEYS).chain(lookup(object, INNER_PRICE_KEYS))
}

/// Returns the values under the keys that are not null, in the order of the keys.
fn lookup<'a>(object: &'a Value, keys: &'a str) -> impl Iterator<Item = &'a Value> {
    keys.split(' ').filter_map(|key| object.get(key)).filter(|value| !value.is_null())
}

fn has_any(object: &Value, keys: &str) -> bool {
    lookup(object, keys).next().is_some()
}
