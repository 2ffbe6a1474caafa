//! Finds the old prices that only a style sheet strikes out, by comparing each amount with its neighbour.

use super::candidate::{Candidate, Role};
use crate::layout::Layout;
use crate::product::is_same_amount;

/// The length from which an element is too long to be the box that shows one product's prices.
const BOX_LENGTH_LIMIT: usize = 100;

/// Marks the higher of two neighbouring prices as old, if the page shows that it was reduced to the lower.
pub fn mark_old_prices(layout: &Layout, candidates: &mut [Candidate]) {
    let prices: Vec<usize> = (0..candidates.len()).filter(|&index| candidates[index].role != Role::Extra).collect();
    for pair in prices.windows(2) {
        let is_rising = candidates[pair[0]].price.amount < candidates[pair[1]].price.amount;
        let (low, high) = if is_rising { (pair[0], pair[1]) } else { (pair[1], pair[0]) };
        if is_reduced(layout, &candidates[high], &candidates[low], candidates) {
            candidates[high].role = Role::Old;
        }
    }
}

fn is_reduced(layout: &Layout, high: &Candidate, low: &Candidate, all: &[Candidate]) -> bool {
    /// A lower share of the higher price is more likely an instalment or the price of an accessory.
    const MIN_SHARE: f64 = 0.25;
    /// A reduced price is marked as a price about as clearly as the old one is.
    const SCORE_MARGIN: f64 = 2.0;

    let tree = layout.tree;
    let holds_both = |&ancestor: &usize| tree.span(ancestor).contains(&low.element);
    let Some(price_box) = tree.self_and_ancestors(high.element).find(holds_both) else { return false };
    if layout.text_length(price_box) >= BOX_LENGTH_LIMIT || is_same_amount(high.price.amount, low.price.amount) {
        return false;
    }
    if is_percentage_shown(&tree.text(price_box), high, low) {
        return true;
    }

    let is_alternative = matches!(low.role, Role::Plain | Role::Regular)
        && low.price.currency == high.price.currency
        && low.price.has_currency == high.price.has_currency
        && low.price.amount >= MIN_SHARE * high.price.amount
        && low.score > high.score - SCORE_MARGIN;
    if !is_alternative {
        return false;
    }
    let saving = high.price.amount - low.price.amount;
    let is_saving = |other: &Candidate| {
        other.role == Role::Extra
            && tree.span(price_box).contains(&other.element)
            && is_same_amount(other.price.amount, saving)
    };
    (high.role == Role::Regular && low.role == Role::Plain)
        || all.iter().any(is_saving)
        || is_bare_pair(layout, price_box, high, low)
}

/// Returns whether a box holds the higher amount, then the lower one, and nothing else.
fn is_bare_pair(layout: &Layout, price_box: usize, high: &Candidate, low: &Candidate) -> bool {
    let text = layout.tree.text(price_box);
    let has_words = text.split(|c: char| !c.is_alphabetic()).any(|word| word.chars().count() > "EUR".len());
    let own_length = layout.text_length(high.element) + layout.text_length(low.element);
    high.element < low.element
        && layout.text_length(price_box) == own_length
        && !has_words
        && !text.contains(['(', '/'])
}

/// Returns whether a text has the percentage that leads from one amount to the other.
fn is_percentage_shown(text: &str, high: &Candidate, low: &Candidate) -> bool {
    /// Shops round a discount to a whole percentage.
    const TOLERANCE: f64 = 1.0;

    let discount = 100.0 * (1.0 - low.price.amount / high.price.amount);
    let mut percentages = text.rmatch_indices('%').filter_map(|(position, _)| number_at_end(&text[..position]));
    low.role != Role::Net
        && discount > TOLERANCE
        && percentages.any(|percentage| (percentage - discount).abs() < TOLERANCE)
}

/// Parses the digits at the end of a text.
fn number_at_end(text: &str) -> Option<f64> {
    let digits = text.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}
