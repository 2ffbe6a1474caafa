//! Decides which of the amounts that a page shows is the product's price, and which is its old price.
//!
//! Each amount gets a score: the sum of the weights of its features, minus its distance from the heading.

mod wording;

use scrape_plugin_sdk::Price;

use crate::layout::{Amount, Layout, hints};
use crate::product::{OUT_OF_STOCK, Product, is_same_amount};
use wording::{follows_word_for_from, is_labelled_as_price, is_shown_as_old, is_worded_as_extra};

/// An amount with a lower score is never taken for the price.
const PLAUSIBLE_SCORE: f64 = -1.0;
/// An amount with at least this score overrules markup that the page does not confirm.
const CONVINCING_SCORE: f64 = 2.0;
/// How many of a page's amounts are scored.
const MAX_CANDIDATES: usize = 300;

/// An amount that may be the product's price.
struct Candidate {
    element: usize,
    price: Price,
    /// Whether the page presents the amount as a former price or a list price.
    is_old: bool,
    /// Whether the page presents the amount as the lowest of several offers.
    is_lowest_offer: bool,
    score: f64,
}

/// The scored amounts of a page, other than those in asides.
pub struct ShownPrices {
    candidates: Vec<Candidate>,
}

impl ShownPrices {
    /// Scores the page's amounts. `marked_up` holds the prices that schema.org and Open Graph give.
    pub fn new(layout: &Layout, marked_up: [Option<f64>; 2]) -> Self {
        let mut amount_elements: Vec<usize> = layout.amounts.iter().map(|amount| amount.element).collect();
        amount_elements.sort_unstable();

        let amounts = layout.amounts.iter().filter(|amount| !layout.is_aside(amount.element)).take(MAX_CANDIDATES);
        let mut candidates: Vec<_> = amounts.map(|amount| Candidate::new(layout, amount, &amount_elements)).collect();
        mark_discounted(layout, &mut candidates);
        reward_agreement(&mut candidates, marked_up);
        Self { candidates }
    }

    /// Returns the amount that is most likely the current price, if any is plausible.
    pub fn best(&self) -> Option<&Price> {
        self.best_candidate().map(|candidate| &candidate.price)
    }

    /// Returns whether the page shows this value.
    pub fn contains(&self, value: f64) -> bool {
        self.with_value(value).next().is_some()
    }

    /// Returns the price to give in place of the product's. There is one if the product has no price, if the page shows
    /// that price only as an old one, or if the page does not confirm it and is clear about another.
    pub fn correction_for(&self, product: &Product) -> Option<&Price> {
        let best = self.best_candidate()?;
        let Some(marked_up) = product.price else {
            // A product that is out of stock often has no price, so stronger evidence is needed.
            let is_accepted = product.availability != Some(OUT_OF_STOCK) || best.score >= CONVINCING_SCORE;
            return is_accepted.then_some(&best.price);
        };

        // Some shops mark up a price with a point between its thousands, so that 1.299 stands for 1299.
        if !self.contains(marked_up) && marked_up.fract() != 0.0 {
            let in_thousands = (marked_up * 1000.0).round();
            if let Some(candidate) = self.with_value(in_thousands).find(|candidate| !candidate.is_old) {
                return Some(&candidate.price);
            }
        }

        if !is_comparable(&best.price, marked_up, product.currency.as_deref()) || self.confirms(marked_up, best) {
            return None;
        }
        let is_outdated = self.with_value(marked_up).any(|candidate| candidate.is_old) && best.price.amount < marked_up;
        (is_outdated || best.score >= CONVINCING_SCORE).then_some(&best.price)
    }

    /// Returns the nearest old price that is higher than `price` and close to where the page shows `price`.
    pub fn old_price(&self, price: f64) -> Option<f64> {
        /// An old price is fewer than this many nodes from the current one.
        const NODE_GAP_LIMIT: usize = 60;

        let current = self.with_value(price).max_by(|a, b| a.score.total_cmp(&b.score))?;
        let gap = |candidate: &Candidate| candidate.element.abs_diff(current.element);
        let nearest = self
            .candidates
            .iter()
            .filter(|candidate| candidate.is_old && candidate.price.amount > price && gap(candidate) < NODE_GAP_LIMIT)
            .min_by_key(|candidate| gap(candidate))?;
        Some(nearest.price.amount)
    }

    /// Returns the first currency that the page shows with this price.
    pub fn currency_of(&self, price: f64) -> Option<&'static str> {
        self.with_value(price).find_map(|candidate| candidate.price.currency)
    }

    fn best_candidate(&self) -> Option<&Candidate> {
        let plausible = self.candidates.iter().filter(|other| !other.is_old && other.score >= PLAUSIBLE_SCORE);
        // `max_by` returns the last of equals, so the reversal makes the first on the page win.
        let best = plausible.rev().max_by(|a, b| a.score.total_cmp(&b.score));
        // A marketplace that does not sell the product itself shows only where its sellers' offers start.
        best.or_else(|| self.candidates.iter().find(|other| other.is_lowest_offer && !other.is_old))
    }

    fn with_value(&self, value: f64) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(move |candidate| is_same_amount(candidate.price.amount, value))
    }

    /// Returns whether the page shows the value as a current price, with a score close to the best.
    fn confirms(&self, value: f64, best: &Candidate) -> bool {
        const SCORE_MARGIN: f64 = 1.5;
        self.with_value(value).any(|candidate| !candidate.is_old && candidate.score > best.score - SCORE_MARGIN)
    }
}

impl Candidate {
    /// Scores an amount by its surroundings. `amount_elements` holds the sorted elements of all the page's amounts.
    fn new(layout: &Layout, amount: &Amount, amount_elements: &[usize]) -> Self {
        const LONG_TEXT_LENGTH: usize = 20;
        const MAX_LINK_LEVELS: usize = 4;

        let tree = layout.tree;
        let element = amount.element;
        let wrappers = wrappers(layout, element, amount_elements);
        let close_hints = wrappers.iter().fold(0, |bits, &wrapper| bits | layout.hints[wrapper]);
        let wide_hints = close_hints | ancestor_hints(layout, element);
        let is_link = tree.self_and_ancestors(element).take(MAX_LINK_LEVELS).any(|ancestor| tree[ancestor].tag == "a");

        let wording = tree.text(wrappers.last().copied().unwrap_or(element)).to_lowercase();
        let has_price_hint = close_hints & hints::PRICE != 0;

        let weighted_features = [
            (amount.price.has_currency, 1.0),
            (has_price_hint || is_labelled_as_price(&wording), 1.5),
            (wide_hints & hints::PRICE != 0, 0.7),
            (close_hints & hints::CURRENT != 0, 0.8),
            (tree[element].attr("itemprop") == Some("price"), 1.0),
            (layout.text_length(element) > LONG_TEXT_LENGTH, -0.7),
            (is_link, -1.0),
            (layout.is_hidden(element), -2.0),
            (close_hints & hints::EXTRA != 0, -2.5),
            (wide_hints & hints::EXTRA != 0, -1.0),
            (is_worded_as_extra(layout, element, &wrappers), -3.0),
        ];
        let mut score = 0.0;
        for (is_present, weight) in weighted_features {
            if is_present {
                score += weight;
            }
        }
        score -= layout.distance(element);

        let is_old = close_hints & hints::OLD != 0 || is_shown_as_old(layout, &wrappers, &wording);
        let is_lowest_offer =
            has_price_hint && !layout.has_hint(element, hints::EXTRA) && follows_word_for_from(layout, element);
        Self { element, price: amount.price.clone(), is_old, is_lowest_offer, score }
    }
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

/// Marks the higher of two neighbouring amounts as old, if the discount between them is written beside them.
fn mark_discounted(layout: &Layout, candidates: &mut [Candidate]) {
    for index in 1..candidates.len() {
        let [first, second] = &mut candidates[index - 1..=index] else { continue };
        let (low, high) = if first.price.amount < second.price.amount { (first, second) } else { (second, first) };
        if is_discount_shown(layout, high, low) {
            high.is_old = true;
        }
    }
}

/// Returns whether one short element holds both amounts and the percentage that leads from one to the other.
fn is_discount_shown(layout: &Layout, high: &Candidate, low: &Candidate) -> bool {
    const LENGTH_LIMIT: usize = 100;
    /// Shops round a discount to a whole percentage.
    const PERCENT_TOLERANCE: f64 = 1.0;

    let tree = layout.tree;
    let Some(common_ancestor) =
        tree.self_and_ancestors(high.element).find(|&ancestor| tree.span(ancestor).contains(&low.element))
    else {
        return false;
    };
    if layout.text_length(common_ancestor) >= LENGTH_LIMIT {
        return false;
    }

    let discount = 100.0 * (1.0 - low.price.amount / high.price.amount);
    let text = tree.text(common_ancestor);
    let mut percentages = text.rmatch_indices('%').filter_map(|(position, _)| number_at_end(&text[..position]));
    discount > PERCENT_TOLERANCE && percentages.any(|percentage| (percentage - discount).abs() < PERCENT_TOLERANCE)
}

/// Parses the digits at the end of a text.
fn number_at_end(text: &str) -> Option<f64> {
    let digits = text.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

/// Raises the score of each amount that the page repeats or that the markup also gives.
fn reward_agreement(candidates: &mut [Candidate], marked_up: [Option<f64>; 2]) {
    const REPEAT_WEIGHT: f64 = 0.3;
    const MAX_REPEATS: usize = 3;
    const MARKUP_WEIGHT: f64 = 0.8;

    let values: Vec<f64> = candidates.iter().map(|candidate| candidate.price.amount).collect();
    for candidate in candidates {
        let is_same = |value: &&f64| is_same_amount(**value, candidate.price.amount);
        let repeats = values.iter().filter(is_same).count() - 1;
        let markup_matches = marked_up.iter().flatten().filter(is_same).count();
        candidate.score += REPEAT_WEIGHT * repeats.min(MAX_REPEATS) as f64 + MARKUP_WEIGHT * markup_matches as f64;
    }
}

/// Returns whether a shown price and a marked-up one could be prices of the same product: their sizes are similar, and
/// their currencies do not differ.
fn is_comparable(shown: &Price, marked_up: f64, marked_up_currency: Option<&str>) -> bool {
    const RATIOS: std::ops::Range<f64> = 0.2..5.0;

    let currencies_agree = match (shown.currency, marked_up_currency) {
        (Some(shown_currency), Some(marked_up_currency)) => shown_currency == marked_up_currency,
        _ => true,
    };
    RATIOS.contains(&(shown.amount / marked_up)) && currencies_agree
}
