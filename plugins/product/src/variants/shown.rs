//! Reads the variants that a page lists under a label such as "Variants", as links or in a drop-down list.

use reading::tree::non_blank_text;
use reading::words::Phrases;
use scrape_plugin_sdk::Price;

use crate::layout::Layout;
use crate::product::{MAX_VARIANTS, Variant};
use crate::stock;

/// The labels that introduce a list of variants.
static LABELS: Phrases = Phrases::new(
    "variant|variants|variations|product variants|available variants|variante|varianten|variantes|varianti|\
    varianter|warianty|varianty|déclinaisons|ausführungen|варианты",
);

/// Returns the variants after the first such label near the heading, or `None` if there is no label. A shop may
/// list only the variants that are in stock, so the list may be empty.
pub fn read(layout: &Layout) -> Option<Vec<Variant>> {
    let tree = layout.tree;
    let label = (0..tree.len()).find(|&index| is_label(layout, index))?;

    let following = tree[label].end..tree[tree[label].parent].end;
    let section = following.take_while(|&index| tree[index].heading_level().is_none());
    let mut choices = section.filter(|&index| is_choice(layout, index)).peekable();
    // Links after a drop-down list lead elsewhere.
    let tag = choices.peek().map(|&first| tree[first].tag);
    let alike = choices.take_while(|&choice| Some(tree[choice].tag) == tag);
    Some(alike.take(MAX_VARIANTS).filter_map(|choice| read_variant(layout, choice)).collect())
}

fn is_label(layout: &Layout, index: usize) -> bool {
    const LENGTHS: std::ops::Range<usize> = 7..20;
    const DISTANCE_LIMIT: f64 = 2.5;

    let node = &layout.tree[index];
    (node.heading_level().is_some() || matches!(node.tag, "label" | "legend" | "strong" | "b" | "p"))
        && LENGTHS.contains(&layout.text_length(index))
        && !layout.is_aside(index)
        && layout.distance(index) < DISTANCE_LIMIT
        && LABELS.contains(layout.tree.text(index).to_lowercase().trim_end_matches([':', '*', ' ']))
}

/// Returns whether a node is a link, or an option other than the prompt to choose one.
fn is_choice(layout: &Layout, index: usize) -> bool {
    let node = &layout.tree[index];
    match node.tag {
        "a" => node.attr("href").is_some() && !layout.is_aside(index),
        "option" => node.attr("value") != Some(""),
        _ => false,
    }
}

/// Reads a choice. Its price and its availability may be elsewhere in its row.
fn read_variant(layout: &Layout, choice: usize) -> Option<Variant> {
    const MAX_ROW_LEVELS: usize = 3;
    const MAX_ROW_NODES: usize = 50;

    let tree = layout.tree;
    let is_row = |&index: &usize| matches!(tree[index].tag, "li" | "tr") && tree.span(index).len() <= MAX_ROW_NODES;
    let row = tree.self_and_ancestors(choice).take(MAX_ROW_LEVELS).find(is_row).unwrap_or(choice);
    let text = tree.text(row);
    // An amount after a plus sign is a surcharge.
    let price = Price::parse(&text, layout.locale).filter(|price| price.has_currency && !text.contains('+'));
    Some(Variant {
        sku: tree[choice].attr("data-sku").and_then(non_blank_text),
        name: Some(non_blank_text(&tree.text(choice))?),
        price: price.map(|price| price.amount).filter(|&amount| amount > 0.0),
        availability: stock::availability_in_text(&text.to_lowercase()),
    })
}
