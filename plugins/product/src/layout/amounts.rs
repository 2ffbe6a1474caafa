//! Finds every amount of money in a page's text, without judging which one is the product's price.
//!
//! A currency sign or the cents may be in a neighbouring element. So the search starts at each text with a digit, and
//! widens to that text's ancestors.

use reading::tree::Tree;
use scrape_plugin_sdk::{Locale, Price};

use super::{Layout, hints};

/// The longest text that is read as one amount.
const MAX_AMOUNT_LENGTH: usize = 48;
/// The longest text that is read as an amount although it has no currency.
const MAX_BARE_AMOUNT_LENGTH: usize = 12;
/// How many ancestors of a text are tried.
const MAX_ANCESTORS: usize = 4;
/// An element with more nodes than this may hold a second amount.
const MAX_NODES_PER_AMOUNT: usize = 8;

/// An amount of money on the page.
#[derive(Clone)]
pub struct Amount {
    /// The smallest element that holds all of the amount.
    pub element: usize,
    /// The value, with its currency.
    pub price: Price,
}

/// Returns the page's amounts that are above zero, in the order of their text.
pub(super) fn find(layout: &Layout, locale: Option<Locale>) -> Vec<Amount> {
    let tree = layout.tree;
    let mut amounts: Vec<Amount> = Vec::new();
    let mut skip_until = 0;
    for (index, node) in tree.iter().enumerate() {
        if !node.is_text() || index < skip_until {
            continue;
        }
        if layout.text_length(index) == 0 || !node.text.contains(char::is_numeric) {
            continue;
        }

        let previous_element = amounts.last().map(|amount| amount.element);
        let candidates = candidates_around(layout, index, previous_element, locale);
        if let Some(amount) = choose(layout, &candidates)
            && amount.price.amount > 0.0
        {
            if !may_hold_another_amount(tree, amount.element) {
                skip_until = tree[amount.element].end;
            }
            amounts.push(amount.clone());
        }
    }
    amounts
}

/// Parses the ancestors of a text node, the nearest first, for as long as they agree on the whole part of the amount.
fn candidates_around(
    layout: &Layout,
    text_node: usize,
    previous_element: Option<usize>,
    locale: Option<Locale>,
) -> Vec<Amount> {
    let tree = layout.tree;
    let mut candidates: Vec<Amount> = Vec::new();
    for element in tree.self_and_ancestors(text_node).skip(1).take(MAX_ANCESTORS) {
        if layout.text_length(element) > MAX_AMOUNT_LENGTH {
            break;
        }
        let Some(price) = reading::price::from_element(tree, element, locale) else { continue };

        // The search does not widen over the previous amount. The text's parent is always tried, though.
        let holds_previous = previous_element.is_some_and(|previous| previous >= element);
        if holds_previous && element != tree[text_node].parent {
            break;
        }
        if candidates.first().is_some_and(|nearest| nearest.price.amount.trunc() != price.amount.trunc()) {
            break;
        }
        candidates.push(Amount { element, price });
    }
    candidates
}

/// Chooses the most complete candidate: one with a currency that also adds the cents, or else the nearest with a
/// currency. A number with no currency counts only if it is short, and its element or the parent is named as a price.
fn choose<'a>(layout: &Layout, candidates: &'a [Amount]) -> Option<&'a Amount> {
    let (nearest, wider) = candidates.split_first()?;

    let adds_cents = |amount: &&Amount| amount.price.has_currency && amount.price.amount != nearest.price.amount;
    if let Some(with_cents) = wider.iter().find(adds_cents) {
        return Some(with_cents);
    }
    if let Some(with_currency) = candidates.iter().find(|amount| amount.price.has_currency) {
        return Some(with_currency);
    }

    let parent = layout.tree[nearest.element].parent;
    let has_price_hint = layout.has_hint(nearest.element, hints::PRICE) || layout.has_hint(parent, hints::PRICE);
    let is_short = layout.text_length(nearest.element) <= MAX_BARE_AMOUNT_LENGTH;
    if has_price_hint && is_short { Some(nearest) } else { None }
}

/// Returns whether an element is large or has a struck-out part, so that its remaining text must be searched too.
fn may_hold_another_amount(tree: &Tree, element: usize) -> bool {
    let is_struck_out = |descendant: usize| matches!(tree[descendant].tag, "del" | "s" | "strike");
    tree.span(element).len() > MAX_NODES_PER_AMOUNT || tree.span(element).skip(1).any(is_struck_out)
}
