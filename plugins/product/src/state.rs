//! Reads the JSON state that shop platforms and frameworks put in a page for their scripts.
//!
//! The state has no fixed schema, so the product is recognised by its name. Each list of keys here is separated by
//! spaces, and has the best key first.

use memchr::{memchr_iter, memmem};
use reading::graph::{as_list, scalar_text};
use reading::words::{similarity, title_words};
use serde_json::{Deserializer, Value};

use crate::layout::Layout;
use crate::prices::ShownPrices;
use crate::product::{self, IN_STOCK, OUT_OF_STOCK, Product, Source};

const NAME_KEYS: &str = "name title productName product_name item_name displayName";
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

/// How many times parsing is tried in one script. Most braces in a script start code rather than JSON.
const MAX_PARSE_ATTEMPTS: usize = 60;
/// How many objects with the product's name are read.
const MAX_PRODUCTS: usize = 20;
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
    // Parsing is slow, so a text must first hold the name's longest ASCII word and "price" or "Price".
    let keyword = name.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|word| word.len()).unwrap_or_default();
    let contains = |text: &str, word: &str| memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    let is_in_capitals = !keyword.bytes().any(|byte| byte.is_ascii_lowercase());
    let may_hold_product = |text: &&str| {
        contains(text, "rice")
            && (contains(text, keyword) || (is_in_capitals && contains(&text.to_ascii_uppercase(), keyword)))
    };
    let values: Vec<Value> = state_texts(layout).filter(may_hold_product).flat_map(json_values).collect();

    let name_words = title_words(name);
    let mut objects = Vec::new();
    for value in &values {
        collect_products(value, &name_words, &mut objects);
    }
    objects.into_iter().take(MAX_PRODUCTS).map(|object| read_product(object, &layout.urls[0], shown)).collect()
}

/// Returns the scripts other than JSON-LD, and then the attribute values that look like JSON objects.
fn state_texts<'a>(layout: &Layout<'a>) -> impl Iterator<Item = &'a str> {
    let tree = layout.tree;
    let scripts = tree
        .iter()
        .filter(|node| node.tag == "script" && !node.attr("type").is_some_and(|media_type| media_type.contains("ld+")))
        .map(|script| script.text);
    let attribute_values = tree.iter().flat_map(|node| node.attributes()).map(|(_, value)| value);
    scripts.chain(attribute_values.filter(|value| value.starts_with("{\"")))
}

/// Returns the JSON objects in a script: the whole script, or what it assigns or passes, perhaps as a string to parse.
fn json_values(script: &str) -> Vec<Value> {
    let mut values = Vec::new();
    let mut position = 0;
    for _ in 0..MAX_PARSE_ATTEMPTS {
        let Some(brace) = next_json_brace(script, position) else { break };
        // In `JSON.parse("{\"a\":1}")`, the string is parsed first, from its opening quote.
        let is_in_string = script[brace + 1..].starts_with('\\') && script[..brace].ends_with('"');
        let start = if is_in_string { brace - 1 } else { brace };

        let mut stream = Deserializer::from_str(&script[start..]).into_iter();
        match stream.next() {
            Some(Ok(Value::String(json))) => {
                if let Ok(value) = serde_json::from_str(&json) {
                    values.push(value);
                }
            }
            Some(Ok(value)) => values.push(value),
            Some(Err(_)) | None => {}
        }
        position = (start + stream.byte_offset()).max(brace + 1);
    }
    values
}

/// Finds the next `{`, from `start` on, that is followed by a quote or a backslash.
fn next_json_brace(script: &str, start: usize) -> Option<usize> {
    let mut braces = memchr_iter(b'{', &script.as_bytes()[start..]).map(|offset| start + offset);
    braces.find(|brace| script[brace + 1..].trim_start().starts_with(['"', '\\']))
}

/// Collects the outermost objects in `value` that describe the product.
fn collect_products<'a>(value: &'a Value, name_words: &[String], objects: &mut Vec<&'a Value>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect_products(item, name_words, objects);
            }
        }
        Value::Object(_) if is_product(value, name_words) => objects.push(value),
        Value::Object(fields) => {
            for field in fields.values() {
                collect_products(field, name_words, objects);
            }
        }
        _ => {}
    }
}

/// Returns whether an object has the product's name, and also a price, variants or a SKU.
fn is_product(object: &Value, name_words: &[String]) -> bool {
    let is_same_name = |name: &str| {
        name.len() < NAME_LENGTH_LIMIT && similarity(&title_words(name), name_words) >= MIN_NAME_SIMILARITY
    };
    let has_offer = || has_any(object, PRICE_KEYS) || has_any(object, "variants sku");
    has_any(object, NAME_KEYS) && has_offer() && lookup(object, NAME_KEYS).filter_map(Value::as_str).any(is_same_name)
}

/// Reads a product from the variant that the URL selects, then the object itself, and then its first variant.
fn read_product(object: &Value, url: &str, shown: &ShownPrices) -> Product {
    // Shopify's products have these keys, and their prices are in cents.
    let is_shopify = object.get("variants").is_some() && has_any(object, "handle vendor");
    let unit = if is_shopify { PriceUnit::Cents } else { PriceUnit::Major };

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
    let price = lookup(object, keys).find_map(|value| read_amount(value, unit))?;
    // If the page shows only a hundredth of the number, the number is in cents, whatever the platform.
    let is_in_cents = !shown.contains(price) && shown.contains(price / CENTS_PER_UNIT);
    Some(if is_in_cents { price / CENTS_PER_UNIT } else { price })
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
