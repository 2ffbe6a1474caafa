//! The JSON that shop platforms and frameworks put in a page for their scripts. The product is the object with its name.

use reading::graph::{each, scalar};
use reading::words::{likeness, title_words};
use serde_json::{Deserializer, Value};

use crate::layout::Layout;
use crate::prices::Shown;
use crate::product::{self, Product, Source};

const NAMES: &str = "name title productName product_name item_name displayName";
const PRICES: &str = "salePrice sale_price finalPrice final_price currentPrice current_price specialPrice special_price sellingPrice \
    price_amount display_price price prices pricing priceInfo priceRange price_range";
const INSIDE_A_PRICE: &str = "current now sale final amount value minVariantPrice minimum_price min gross";
const OLD_PRICES: &str =
    "compare_at_price compareAtPrice originalPrice original_price oldPrice listPrice regular_price wasPrice";
const IN_STOCK: &str = "available availableForSale isAvailable inStock in_stock isInStock is_in_stock availability stockStatus stock_status";

/// Tries at parsing one script, since most braces in it begin code.
const MAX_TRIES: usize = 60;

/// The JSON values in a script: all of it, or what it assigns or passes, perhaps as a string to parse.
fn values_in(script: &str) -> Vec<Value> {
    let (mut values, mut at) = (Vec::new(), 0);
    for _ in 0..MAX_TRIES {
        let opens = |(start, _): &(usize, &str)| script[at + start + 1..].trim_start().starts_with(['"', '\\']);
        let Some(start) = script[at..].match_indices('{').find(opens).map(|(start, _)| at + start) else { break };
        let from = start - usize::from(script[start + 1..].starts_with('\\') && script[..start].ends_with('"'));
        let mut stream = Deserializer::from_str(&script[from..]).into_iter();
        match stream.next() {
            Some(Ok(Value::String(inner))) => values.extend(serde_json::from_str(&inner)),
            Some(Ok(value)) => values.push(value),
            _ => {}
        }
        at = (from + stream.byte_offset()).max(start + 1);
    }
    values
}

fn first<'a>(object: &'a Value, keys: &'a str) -> impl Iterator<Item = &'a Value> {
    keys.split(' ').filter_map(|key| object.get(key)).filter(|value| !value.is_null())
}

fn amount(value: &Value, in_cents: bool) -> Option<f64> {
    match value {
        Value::Number(number) => {
            number.as_f64().map(|whole| if in_cents && number.is_u64() { whole / 100.0 } else { whole })
        }
        Value::String(text) => product::price(text),
        Value::Array(values) => amount(values.first()?, in_cents),
        _ => first(value, "centAmount cents").find_map(|cents| amount(cents, true)).or_else(|| {
            first(value, PRICES).chain(first(value, INSIDE_A_PRICE)).find_map(|inner| amount(inner, in_cents))
        }),
    }
    .filter(|&amount| amount > 0.0)
}

fn currency(value: &Value) -> Option<String> {
    let own = first(value, "currency currencyCode currency_code").find_map(|code| product::currency(code.as_str()?));
    own.or_else(|| first(value, PRICES).chain(first(value, INSIDE_A_PRICE)).find_map(currency))
}

fn offer(object: &Value, in_cents: bool, shown: &Shown) -> Product {
    // A whole number that the page shows a hundredth of is in cents, whatever the platform.
    let checked = |price: f64| if !shown.shows(price) && shown.shows(price / 100.0) { price / 100.0 } else { price };
    let availability = |value: &Value| match value {
        Value::Bool(is_there) => Some(if *is_there { "InStock" } else { "OutOfStock" }),
        _ => product::availability(value.as_str()?),
    };
    Product {
        sku: first(object, "sku skuCode productCode articleNumber itemNumber displayReference reference")
            .find_map(scalar),
        gtin: first(object, "gtin ean ean13 barcode upc").find_map(scalar),
        brand: first(object, "brand vendor item_brand")
            .find_map(|brand| scalar(brand).or_else(|| scalar(&brand["name"]))),
        price: first(object, PRICES).find_map(|price| amount(price, in_cents)).map(checked),
        old_price: first(object, OLD_PRICES).find_map(|price| amount(price, in_cents)).map(checked),
        currency: currency(object),
        availability: first(object, IN_STOCK).find_map(availability),
        ..Product::default()
    }
}

fn product_in(object: &Value, url: &str, shown: &Shown) -> Product {
    // Shopify's products have these keys, and prices in cents.
    let in_cents = object.get("variants").is_some() && first(object, "handle vendor").next().is_some();
    let variants = each(&object["variants"]);
    let is_named = |variant: &&Value| {
        scalar(&variant["id"]).is_some_and(|id| url.split(['?', '&']).any(|pair| pair == format!("variant={id}")))
    };
    let [own, first] = [object, variants.first().unwrap_or(object)].map(|object| offer(object, in_cents, shown));
    let named = variants.iter().find(is_named).map(|variant| offer(variant, in_cents, shown));
    named.unwrap_or_default().or(own).or(first).read_in(Source::State)
}

fn gather<'a>(value: &'a Value, name: &[String], found: &mut Vec<&'a Value>) {
    let is_its_name =
        |text: &Value| text.as_str().is_some_and(|text| text.len() < 400 && likeness(&title_words(text), name) >= 0.85);
    let has_offer = || first(value, PRICES).chain(first(value, "variants sku")).next().is_some();
    match value {
        Value::Array(values) => values.iter().for_each(|value| gather(value, name, found)),
        Value::Object(_) if has_offer() && first(value, NAMES).any(is_its_name) => found.push(value),
        Value::Object(fields) => fields.values().for_each(|value| gather(value, name, found)),
        _ => {}
    }
}

pub fn read(layout: &Layout, name: Option<&str>, shown: &Shown) -> Vec<Product> {
    let Some(name) = name else { return Vec::new() };
    let words = title_words(name);
    // Parsing is slow, so a script must first hold the name's longest plain word near a price.
    let plain = name.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|word| word.len()).unwrap_or_default();
    let may_have_it =
        |text: &&str| text.contains("rice") && (text.contains(plain) || text.to_ascii_uppercase().contains(plain));
    let scripts = layout
        .tree
        .iter()
        .filter(|node| node.tag == "script" && !node.attr("type").is_some_and(|kind| kind.contains("ld+")));
    let attributes = layout.tree.iter().flat_map(|node| &node.attributes).filter(|(_, value)| value.starts_with("{\""));
    let texts = scripts.map(|script| &*script.text).chain(attributes.map(|(_, value)| &**value));
    let values: Vec<Value> = texts.filter(may_have_it).flat_map(values_in).collect();
    let mut found = Vec::new();
    values.iter().for_each(|value| gather(value, &words, &mut found));
    found.into_iter().take(20).map(|object| product_in(object, &layout.addresses[0], shown)).collect()
}
