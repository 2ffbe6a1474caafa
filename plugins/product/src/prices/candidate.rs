//! Scores one amount by its surroundings: the sum of the weights of its features, minus its distance from the heading
//! or from the buy button.

use scrape_plugin_sdk::Price;

use super::wording::{Wording, follows_word_for_from};
use crate::layout::{Amount, Layout, hints};

/// An amount that may be the product's price.
pub struct Candidate {
    /// The node that holds the amount.
    pub element: usize,
    /// The value, with its currency.
    pub price: Price,
    /// What the page presents the amount as.
    pub role: Role,
    /// Whether the page presents the amount as the lowest of several offers.
    pub is_lowest_offer: bool,
    /// How likely the amount is to be the price, if it is not an old one.
    pub score: f64,
}

/// What a page presents an amount as.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Nothing in particular.
    Plain,
    /// The usual price, which applies unless a lower one is beside it.
    Regular,
    /// A former price or a list price.
    Old,
    /// The price without tax.
    Net,
    /// Something else, such as shipping, a saving or a unit price.
    Extra,
}

impl Candidate {
    /// Scores an amount. `amount_elements` holds the sorted elements of all the page's amounts.
    pub fn new(layout: &Layout, amount: &Amount, amount_elements: &[usize], buy_button: Option<usize>) -> Self {
        const LONG_TEXT_LENGTH: usize = 20;
        const MAX_LINK_LEVELS: usize = 4;

        let tree = layout.tree;
        let element = amount.element;
        let price = amount.price.clone();
        let wrappers = wrappers(layout, element, amount_elements);
        // A text node has no names or style of its own.
        let owner = if tree[element].is_text() { tree[element].parent } else { element };
        let close_hints = wrappers.iter().fold(layout.hints[owner], |bits, &wrapper| bits | layout.hints[wrapper]);
        let wide_hints = close_hints | ancestor_hints(layout, element);
        let is_link = tree.self_and_ancestors(element).take(MAX_LINK_LEVELS).any(|ancestor| tree[ancestor].tag == "a");

        let wording = Wording::new(layout, wrappers.last().copied().unwrap_or(element), price.amount);
        let has_price_hint = close_hints & hints::PRICE != 0;
        let is_named_as_extra = close_hints & hints::EXTRA != 0 && !wording.is_one_time();
        let is_worded_as_extra = is_worded_as_extra(layout, amount, &wrappers);
        let is_struck_out = wrappers.iter().chain([&owner]).any(|&wrapper| is_struck_out(layout, wrapper));

        let role = if close_hints & hints::OLD != 0 || is_struck_out || wording.is_old() {
            Role::Old
        } else if is_named_as_extra || is_worded_as_extra {
            Role::Extra
        } else if close_hints & hints::NET != 0 || wording.is_net() {
            Role::Net
        } else if close_hints & hints::REGULAR != 0 || wording.is_regular() {
            Role::Regular
        } else {
            Role::Plain
        };

        let weighted_features = [
            (price.has_currency, 1.0),
            // A lone digit is more often a quantity.
            (layout.text_length(element) == 1, -1.0),
            (has_price_hint || wording.is_price(), 1.5),
            (wide_hints & hints::PRICE != 0, 0.7),
            (close_hints & hints::CURRENT != 0, 0.8),
            (tree[owner].attr("itemprop") == Some("price"), 1.0),
            (layout.text_length(element) > LONG_TEXT_LENGTH, -0.7),
            (is_link, -1.0),
            (layout.is_hidden(element), -2.0),
            (is_in_site_header(layout, element), -3.5),
            (is_named_as_extra, -2.5),
            (wide_hints & hints::EXTRA != 0, -1.0),
            (is_worded_as_extra, -3.0),
        ];
        let weights = weighted_features.into_iter().filter(|(is_present, _)| *is_present).map(|(_, weight)| weight);
        let score = weights.sum::<f64>() - distance(layout, element, buy_button);

        let is_lowest_offer =
            has_price_hint && !layout.has_hint(element, hints::EXTRA) && follows_word_for_from(layout, element);
        Self { element, price, role, is_lowest_offer, score }
    }

    /// Returns whether the amount is a former price or a list price.
    pub fn is_old(&self) -> bool {
        self.role == Role::Old
    }
}

/// Returns an amount's distance from the heading, or from the buy button if that follows it and is much nearer.
fn distance(layout: &Layout, element: usize, buy_button: Option<usize>) -> f64 {
    /// How far the button itself counts as being from the heading.
    const BUTTON_DISTANCE: f64 = 0.6;
    /// Amounts that are nearer to the button than this count as equally near, so their order decides nothing.
    const MIN_GAP: f64 = 0.3;

    let from_heading = layout.distance(element);
    let Some(button) = buy_button.filter(|&button| button > element) else { return from_heading };
    let gap = layout.distance_between(element, button).max(MIN_GAP);
    from_heading.min(BUTTON_DISTANCE + gap)
}

fn is_struck_out(layout: &Layout, index: usize) -> bool {
    let node = &layout.tree[index];
    matches!(node.tag, "del" | "s" | "strike") || node.has_style("line-through")
}

/// Returns whether the words close to an amount say that it is not what the product costs.
fn is_worded_as_extra(layout: &Layout, amount: &Amount, wrappers: &[usize]) -> bool {
    const MAX_LEVELS: usize = 3;

    let outermost = wrappers.iter().take(MAX_LEVELS).next_back().copied().unwrap_or(amount.element);
    let wording = Wording::new(layout, outermost, amount.price.amount);
    if wording.is_deduction() || wording.is_rate() || wording.is_conditional() {
        return true;
    }
    // An element that is named as a price is judged by its own text, because a note on delivery is often beside it.
    if layout.has_hint(amount.element, hints::PRICE) {
        return Wording::new(layout, amount.element, amount.price.amount).is_extra();
    }
    wording.is_extra()
}

/// Returns whether a node is in a bar above the heading, which shows the basket's total or advertises an offer.
fn is_in_site_header(layout: &Layout, index: usize) -> bool {
    if layout.heading.is_none_or(|heading| index > heading) {
        return false;
    }
    let is_header = |ancestor: usize| {
        let is_named =
            layout.has_hint(ancestor, hints::HEADER) && !layout.has_hint(ancestor, hints::BUY | hints::PRICE);
        is_named || layout.tree[ancestor].tag == "header"
    };
    layout.tree.self_and_ancestors(index).take_while(|&ancestor| !layout.holds_heading(ancestor)).any(is_header)
}

/// Returns an amount's element, followed by the ancestors that hold no other amount and little more text.
fn wrappers(layout: &Layout, element: usize, amount_elements: &[usize]) -> Vec<usize> {
    const MAX_EXTRA_LENGTH: usize = 40;

    let mut wrappers = vec![element];
    for ancestor in layout.tree.self_and_ancestors(element).skip(1) {
        let amounts_before = amount_elements.partition_point(|&other| other < ancestor);
        let amounts_before_end = amount_elements.partition_point(|&other| other < layout.tree[ancestor].end);
        let holds_other_amounts = amounts_before_end - amounts_before > 1;
        if holds_other_amounts || layout.text_length(ancestor) > layout.text_length(element) + MAX_EXTRA_LENGTH {
            break;
        }
        wrappers.push(ancestor);
    }
    wrappers
}

/// Combines the hints of an element and its nearest short ancestors, even if they hold other amounts.
fn ancestor_hints(layout: &Layout, element: usize) -> u32 {
    const MAX_LEVELS: usize = 5;
    const LENGTH_LIMIT: usize = 150;

    let ancestors = layout.tree.self_and_ancestors(element).take(MAX_LEVELS);
    let short_ancestors = ancestors.filter(|&ancestor| layout.text_length(ancestor) < LENGTH_LIMIT);
    short_ancestors.fold(0, |bits, ancestor| bits | layout.hints[ancestor])
}
