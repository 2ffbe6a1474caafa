//! Reads the variations of a product in WooCommerce's markup. Such a page shows a range of prices, and its script then
//! shows the variation that the URL's parameters select.

use std::collections::HashMap;

use reading::graph::scalar_text;
use reading::tree::{Tree, non_blank_text};
use serde_json::Value;

use crate::layout::Layout;
use crate::product::{
    self, IN_STOCK, MAX_VARIANTS, NAME_SEPARATOR, OPTION_LENGTH_LIMIT, OUT_OF_STOCK, Product, Source, Variant,
};

/// How many of a variation's attributes, such as its size and its colour, are read.
const MAX_ATTRIBUTES: usize = 20;

/// The name and value of each parameter in a query, decoded and in lower case.
type Parameters = Vec<(String, String)>;

/// Gives the product the details of the cheapest variation that the page's URL or its form selects. If none is, the
/// variations only supply a missing price, and show whether any is in stock. They are also listed as its variants.
pub fn apply(layout: &Layout, product: &mut Product) {
    let Some((form, variations)) = read(layout) else { return };
    let labels = option_labels(layout.tree, form);
    let variants = variations.iter().take(MAX_VARIANTS).map(|variation| read_variant(variation, &labels));
    super::offer(product, variants.collect());

    let query = layout.urls[0].split('#').next().and_then(|url| url.split_once('?')).map_or("", |(_, query)| query);
    let mut parameters = decode(query);
    let is_known = |name: &str| variations.iter().take(1).flat_map(own_parameters).any(|(known, _)| known == name);
    parameters.retain(|(name, value)| is_known(name) && !value.is_empty());
    if parameters.iter().all(|(name, _)| name != "variation_id") {
        add_defaults(layout.tree, form, &mut parameters);
    }

    let selected: Vec<&Value> = variations.iter().filter(|variation| is_selected(variation, &parameters)).collect();
    let has_selection = !parameters.is_empty() && !selected.is_empty();
    let choices = if has_selection { selected } else { variations.iter().collect() };
    let priced = choices.iter().filter_map(|variation| Some((variation, amount(variation, "display_price")?)));
    let Some((cheapest, price)) = priced.min_by(|(_, a), (_, b)| a.total_cmp(b)) else { return };

    if choices.iter().all(|variation| variation["is_in_stock"] == false) {
        product.availability = Some(OUT_OF_STOCK);
    } else if has_selection || product.availability.is_none() {
        product.availability = Some(IN_STOCK);
    }
    if has_selection || product.price.is_none() {
        product.price = Some(price);
        product.old_price = amount(cheapest, "display_regular_price").filter(|&regular| regular > price);
        product.price_source = Some(Source::State);
    }
    if has_selection && choices.len() == 1 {
        product.sku = scalar_text(&cheapest["sku"]).or(product.sku.take());
        let image = ["full_src", "url", "src"].into_iter().find_map(|key| scalar_text(&cheapest["image"][key]));
        product.image = image.or(product.image.take());
    }
}

/// Returns the main product's form, and the variations in it. A product with very many has `false` there instead.
fn read(layout: &Layout) -> Option<(usize, Vec<Value>)> {
    let mut forms = layout.tree.iter().enumerate().filter(|(_, node)| matches!(node.tag, "form" | "div"));
    let (form, json) = forms.find_map(|(index, node)| {
        let json = node.attr("data-product_variations")?;
        (!layout.is_aside(index)).then_some((index, json))
    })?;
    Some((form, serde_json::from_str(json).ok()?))
}

/// Returns the text of each option in the form, by the name of its list and its value.
fn option_labels(tree: &Tree, form: usize) -> HashMap<(String, String), String> {
    let mut labels = HashMap::new();
    for option in tree.span(form).filter(|&index| tree[index].tag == "option") {
        let name = normalize(tree[tree[option].parent].attr("name").unwrap_or_default());
        let value = normalize(tree[option].attr("value").unwrap_or_default());
        labels.insert((name, value), tree.text(option));
    }
    labels
}

/// Reads a variation, and names it after its options as the form shows them.
fn read_variant(variation: &Value, labels: &HashMap<(String, String), String>) -> Variant {
    let mut options = Vec::new();
    for (name, value) in variation["attributes"].as_object().into_iter().flatten().take(MAX_ATTRIBUTES) {
        let Some(value) = scalar_text(value) else { continue };
        let label = labels.get(&(normalize(name), normalize(&value))).filter(|label| label.len() < OPTION_LENGTH_LIMIT);
        options.push(label.cloned().unwrap_or(value));
    }
    Variant {
        sku: scalar_text(&variation["sku"]),
        name: non_blank_text(&options.join(NAME_SEPARATOR)),
        price: amount(variation, "display_price"),
        availability: variation["is_in_stock"].as_bool().map(|is_in| if is_in { IN_STOCK } else { OUT_OF_STOCK }),
    }
}

/// Adds the options that the form starts with, for the attributes that the URL leaves open.
fn add_defaults(tree: &Tree, form: usize, parameters: &mut Parameters) {
    for option in tree.span(form).filter(|&index| tree[index].tag == "option" && tree[index].attr("selected").is_some())
    {
        let name = normalize(tree[tree[option].parent].attr("name").unwrap_or_default());
        let value = normalize(tree[option].attr("value").unwrap_or_default());
        let is_open = parameters.len() < MAX_ATTRIBUTES && parameters.iter().all(|(known, _)| *known != name);
        if name.starts_with("attribute_") && !value.is_empty() && is_open {
            parameters.push((name, value));
        }
    }
}

/// Returns the parameters that select a variation.
fn own_parameters(variation: &Value) -> Parameters {
    let mut own = vec![("variation_id".to_owned(), variation["variation_id"].to_string())];
    for (name, value) in variation["attributes"].as_object().into_iter().flatten().take(MAX_ATTRIBUTES) {
        own.push((normalize(name), normalize(value.as_str().unwrap_or_default())));
    }
    own
}

fn is_selected(variation: &Value, parameters: &Parameters) -> bool {
    let own = own_parameters(variation);
    // An empty value stands for any.
    parameters.iter().all(|(name, value)| {
        own.iter().any(|(own_name, own_value)| own_name == name && (own_value.is_empty() || own_value == value))
    })
}

fn decode(query: &str) -> Parameters {
    form_urlencoded::parse(query.as_bytes()).map(|(name, value)| (normalize(&name), normalize(&value))).collect()
}

/// WordPress stores a name that is not in ASCII with percent signs, which a URL may or may not encode once more.
fn normalize(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().trim().to_lowercase()
}

fn amount(variation: &Value, key: &str) -> Option<f64> {
    product::parse_amount(&scalar_text(&variation[key])?)
}
