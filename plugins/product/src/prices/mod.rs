//! Decides which of the amounts that a page shows is the product's price, and which is its old price.

mod candidate;
mod miswritten;
mod reductions;
mod wording;

use scrape_plugin_sdk::Price;

use crate::layout::Layout;
use crate::product::{OUT_OF_STOCK, Product, Source, is_same_amount};
use candidate::Candidate;

/// An amount with a lower score is never taken for the price.
const PLAUSIBLE_SCORE: f64 = -1.0;
/// An amount with at least this score is the price of a product that is out of stock, and overrules a script's price
/// that the page does not confirm.
const LIKELY_SCORE: f64 = 0.5;
/// An amount with at least this score overrules markup that the page does not confirm.
const CONVINCING_SCORE: f64 = 2.0;
/// How many of a page's amounts are scored.
const MAX_CANDIDATES: usize = 300;

/// The scored amounts of a page, other than those in asides.
pub struct ShownPrices {
    candidates: Vec<Candidate>,
}

impl ShownPrices {
    /// Scores the page's amounts. `marked_up` holds the prices that schema.org and Open Graph give.
    pub fn new(layout: &Layout, marked_up: [Option<f64>; 2], buy_button: Option<usize>) -> Self {
        let mut amount_elements: Vec<usize> = layout.amounts.iter().map(|amount| amount.element).collect();
        amount_elements.sort_unstable();

        let amounts = layout.amounts.iter().filter(|amount| !layout.is_aside(amount.element)).take(MAX_CANDIDATES);
        let mut candidates: Vec<_> =
            amounts.map(|amount| Candidate::new(layout, amount, &amount_elements, buy_button)).collect();
        reductions::mark_old_prices(layout, &mut candidates);
        reward_agreement(&mut candidates, marked_up);
        Self { candidates }
    }

    /// Returns the amount that is most likely the current price, if any is plausible.
    pub fn best(&self) -> Option<&Price> {
        self.best_candidate().map(|candidate| &candidate.price)
    }

    /// Returns whether the page leaves little doubt about its price.
    pub fn is_clear(&self) -> bool {
        self.best_candidate().is_some_and(|best| best.score >= CONVINCING_SCORE && best.price.has_currency)
    }

    /// Returns whether the page shows this value.
    pub fn contains(&self, value: f64) -> bool {
        self.with_value(value).next().is_some()
    }

    /// Returns the price to give in place of the product's. There is one if the product has no price, if that price is
    /// miswritten, if the page shows it only as an old one, or if the page does not confirm it and is clear about
    /// another.
    pub fn correction_for(&self, product: &Product) -> Option<&Price> {
        let best = self.best_candidate()?;
        let Some(marked_up) = product.price else {
            // A product that is out of stock often has no price, so stronger evidence is needed.
            let is_accepted = product.availability != Some(OUT_OF_STOCK) || best.score >= LIKELY_SCORE;
            return is_accepted.then_some(&best.price);
        };
        if let Some(intended) = self.intended_by(marked_up, best) {
            return Some(&intended.price);
        }
        if !is_comparable(&best.price, marked_up, product.currency.as_deref()) || self.confirms(marked_up, best) {
            return None;
        }

        let is_outdated = self.with_value(marked_up).any(Candidate::is_old) && best.price.amount < marked_up;
        let is_shown = self.contains(marked_up);
        let lacks_tax = !is_shown && miswritten::lacks_tax(marked_up, best.price.amount);
        let is_from_script = product.price_source == Some(Source::State) && !is_shown;
        let min_score = if is_from_script { LIKELY_SCORE } else { CONVINCING_SCORE };
        (is_outdated || lacks_tax || best.score >= min_score).then_some(&best.price)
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
            .filter(|candidate| candidate.is_old() && candidate.price.amount > price && gap(candidate) < NODE_GAP_LIMIT)
            .min_by_key(|candidate| gap(candidate))?;
        Some(nearest.price.amount)
    }

    /// Returns the first currency that the page shows with this price.
    pub fn currency_of(&self, price: f64) -> Option<&'static str> {
        self.with_value(price).find_map(|candidate| candidate.price.currency)
    }

    fn best_candidate(&self) -> Option<&Candidate> {
        let plausible = self.candidates.iter().filter(|other| !other.is_old() && other.score >= PLAUSIBLE_SCORE);
        // `max_by` returns the last of equals, so the reversal makes the first on the page win.
        let best = plausible.rev().max_by(|a, b| a.score.total_cmp(&b.score));
        // A marketplace that does not sell the product itself shows only where its sellers' offers start.
        best.or_else(|| self.candidates.iter().find(|other| other.is_lowest_offer && !other.is_old()))
    }

    /// Returns the amount that a marked-up price stands for, if the page shows it rounded or on another scale.
    fn intended_by<'a>(&'a self, marked_up: f64, best: &'a Candidate) -> Option<&'a Candidate> {
        if let Some(shown) = self.with_value(marked_up).next() {
            return miswritten::is_unrounded(marked_up, shown.price.amount).then_some(shown);
        }
        if miswritten::has_wrong_scale(marked_up, best.price.amount) {
            return Some(best);
        }
        // With decimals, as in 1.299 for 1299, a match is no accident, so any amount on the page will do.
        let in_thousands = (marked_up * 1000.0).round();
        self.with_value(in_thousands).find(|candidate| !candidate.is_old() && marked_up.fract() != 0.0)
    }

    fn with_value(&self, value: f64) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(move |candidate| is_same_amount(candidate.price.amount, value))
    }

    /// Returns whether the page shows the value as a current price, with a score close to the best.
    fn confirms(&self, value: f64, best: &Candidate) -> bool {
        const SCORE_MARGIN: f64 = 1.5;
        self.with_value(value).any(|candidate| !candidate.is_old() && candidate.score > best.score - SCORE_MARGIN)
    }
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
