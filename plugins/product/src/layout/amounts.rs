//! Finds every amount of money in a page's text, without judging which one is the product's price.
//!
//! A currency sign or the cents may be in a neighbouring element. So the search starts at each text with a digit, and
//! widens to that text's ancestors.

use reading::tree::Tree;
use reading::words::Phrases;
use scrape_plugin_sdk::{Locale, Price};

use super::{Layout, hints};

/// Phrases that label an amount as a price.
static PRICE_LABELS: Phrases = Phrases::new(
    "price|our price|your price|sale price|current price|preis|unser preis|prix|precio|prezzo|preço|prijs|pris|hinta|\
    cena|cijena|preț|fiyat|harga|giá|цена|ціна|τιμή|מחיר|السعر|قیمت|ราคา|价格|價格|售价|售價|特价|特價|最低价|最低價|\
    価格|販売価格|가격|판매가",
);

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
    /// The smallest element that holds all of the amount, or its text node if that element holds much else.
    pub element: usize,
    /// The value, with its currency.
    pub price: Price,
}

/// Returns whether a lower-case text is a label such as "Price:", and nothing else.
pub fn is_price_label(text: &str) -> bool {
    PRICE_LABELS.contains(text.trim_matches(|c: char| c.is_whitespace() || ":：".contains(c)))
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

        if let Some(price) = price_of_text_alone(layout, index, locale) {
            amounts.push(Amount { element: index, price });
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

/// Returns the amount in a text that must be read apart from its parent: because the parent holds another amount, or
/// because the parent is long and the text is one of its lines or is named as a price.
fn price_of_text_alone(layout: &Layout, text_node: usize, locale: Option<Locale>) -> Option<Price> {
    const LENGTH_LIMIT: usize = 100;

    let tree = layout.tree;
    let parent = tree[text_node].parent;
    let length = layout.text_length(text_node);
    let parse = |index: usize| Price::parse(&tree.text(index), locale).filter(|price| price.has_currency);

    if layout.text_length(parent) > MAX_AMOUNT_LENGTH {
        let is_break = |index: usize| tree.get(index).is_some_and(|node| node.tag == "br");
        let is_line = length <= MAX_AMOUNT_LENGTH && (is_break(text_node - 1) || is_break(text_node + 1));
        let is_named = length < LENGTH_LIMIT && layout.has_hint(parent, hints::PRICE);
        return if is_line || is_named { parse(text_node).filter(|price| price.amount > 0.0) } else { None };
    }
    if length == layout.text_length(parent) {
        return None;
    }

    let price = parse(text_node).filter(|price| price.amount > 0.0)?;
    let mut siblings = tree.children(parent).filter(|&child| child != text_node && layout.text_length(child) > 0);
    siblings.find_map(parse)?;
    // The cents may be in the next element.
    let of_parent = reading::price::from_element(tree, parent, locale);
    Some(of_parent.filter(|whole| whole.amount.trunc() == price.amount).unwrap_or(price))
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
/// currency. A number with no currency counts only if it is short, and something marks it as a price.
fn choose<'a>(layout: &Layout, candidates: &'a [Amount]) -> Option<&'a Amount> {
    let (nearest, wider) = candidates.split_first()?;

    let adds_cents = |amount: &&Amount| amount.price.has_currency && amount.price.amount != nearest.price.amount;
    if let Some(with_cents) = wider.iter().find(adds_cents) {
        return Some(with_cents);
    }
    if let Some(with_currency) = candidates.iter().find(|amount| amount.price.has_currency) {
        return Some(with_currency);
    }

    let is_short = |amount: &&Amount| layout.text_length(amount.element) <= MAX_BARE_AMOUNT_LENGTH;
    let with_cents = wider.iter().filter(is_short).find(|amount| amount.price.amount != nearest.price.amount);
    let bare = with_cents.or(Some(nearest).filter(is_short))?;
    is_marked_as_price(layout, nearest.element).then_some(bare)
}

/// Returns whether an element or its parent is named as a price, whether it follows a label such as "Price:", or
/// whether it has a dash in place of its cents.
fn is_marked_as_price(layout: &Layout, element: usize) -> bool {
    const MAX_EARLIER_NODES: usize = 4;
    const LABEL_LENGTHS: std::ops::Range<usize> = 2..16;

    let tree = layout.tree;
    if layout.has_hint(element, hints::PRICE) || layout.has_hint(tree[element].parent, hints::PRICE) {
        return true;
    }
    let text = tree.text(element);
    if [",-", ".-", ":-", ",–", ".–"].iter().any(|ending| text.ends_with(ending)) {
        return true;
    }
    let mut earlier = (0..element).rev().take(MAX_EARLIER_NODES);
    let previous = earlier.find(|&index| tree[index].is_text() && layout.text_length(index) > 0);
    let label = previous.filter(|&index| LABEL_LENGTHS.contains(&layout.text_length(index)));
    label
        .is_some_and(|label| tree[label].text.contains([':', '：']) && is_price_label(&tree[label].text.to_lowercase()))
}

/// Returns whether an element is large or has a struck-out part, so that its remaining text must be searched too.
fn may_hold_another_amount(tree: &Tree, element: usize) -> bool {
    let is_struck_out = |descendant: usize| matches!(tree[descendant].tag, "del" | "s" | "strike");
    tree.span(element).len() > MAX_NODES_PER_AMOUNT || tree.span(element).skip(1).any(is_struck_out)
}
