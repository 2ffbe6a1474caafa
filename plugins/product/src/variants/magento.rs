//! Reads the variants of a configurable product from the options that Magento gives its scripts.

use std::collections::HashMap;

use memchr::memmem;
use reading::graph::{as_list, scalar_text};
use serde_json::Value;

use crate::layout::Layout;
use crate::product::{self, MAX_VARIANTS, NAME_SEPARATOR, OPTION_LENGTH_LIMIT, Variant};

/// Returns the variants in the first script outside the asides that has any. The options do not say what is in stock.
pub fn read(layout: &Layout) -> Vec<Variant> {
    for index in layout.tree.elements_by_tag("script") {
        let script = &layout.tree[index];
        if script.attr("type") == Some("text/x-magento-init")
            && !layout.is_aside(index)
            && memmem::find(script.text.as_bytes(), b"\"optionPrices\"").is_some()
            && let Ok(value) = serde_json::from_str(script.text)
            && let Some(options) = find_options(&value)
        {
            return variants(options);
        }
    }
    Vec::new()
}

fn find_options(value: &Value) -> Option<&Value> {
    let fields = value.as_object()?;
    if fields.contains_key("optionPrices") { Some(value) } else { fields.values().find_map(find_options) }
}

fn variants(options: &Value) -> Vec<Variant> {
    let labels = labels_by_id(options);
    let prices = options["optionPrices"].as_object().into_iter().flatten();
    let read_variant = |(id, prices): (&String, &Value)| Variant {
        sku: scalar_text(&options["sku"][id]),
        name: labels.get(id.as_str()).map(|labels| labels.join(NAME_SEPARATOR)),
        price: scalar_text(&prices["finalPrice"]["amount"]).and_then(|amount| product::parse_amount(&amount)),
        availability: None,
    };
    prices.take(MAX_VARIANTS).map(read_variant).collect()
}

/// Returns the labels, such as "Red" and "XL", of each variant. Each option of an attribute lists the ids that have it.
fn labels_by_id(options: &Value) -> HashMap<&str, Vec<&str>> {
    const MAX_LABELS: usize = 20;

    let mut labels: HashMap<&str, Vec<&str>> = HashMap::new();
    let attributes = options["attributes"].as_object().into_iter().flat_map(|attributes| attributes.values());
    for option in attributes.flat_map(|attribute| as_list(&attribute["options"])) {
        let Some(label) = option["label"].as_str().filter(|label| label.len() < OPTION_LENGTH_LIMIT) else { continue };
        for id in as_list(&option["products"]).iter().filter_map(Value::as_str) {
            let known = labels.entry(id).or_default();
            if known.len() < MAX_LABELS {
                known.push(label);
            }
        }
    }
    labels
}
