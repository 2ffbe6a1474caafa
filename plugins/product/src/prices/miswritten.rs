//! Recognises a price in markup that is the shown price, written in another way.

use crate::product::is_same_amount;

/// The usual rates of value added tax, in percent.
const TAX_RATES: [f64; 22] = [
    5.0, 5.5, 6.0, 7.0, 7.7, 8.0, 8.1, 9.0, 10.0, 15.0, 16.0, 17.0, 18.0, 19.0, 20.0, 21.0, 22.0, 23.0, 24.0, 25.0,
    25.5, 27.0,
];

/// Returns whether `marked_up` is `shown` in cents, or `shown` cut short or misread at the mark between its thousands.
pub fn has_wrong_scale(marked_up: f64, shown: f64) -> bool {
    let is_in_cents = is_same_amount(marked_up / 100.0, shown);
    let is_in_thousands = is_same_amount(marked_up * 1000.0, shown.trunc());
    let is_cut_short = is_same_amount(marked_up, (shown / 1000.0).trunc());
    is_in_cents || is_in_thousands || is_cut_short
}

/// Returns whether `marked_up` is `shown` before it was rounded to cents.
pub fn is_unrounded(marked_up: f64, shown: f64) -> bool {
    is_same_amount(marked_up, shown) && marked_up != shown
}

/// Returns whether `marked_up` is `shown` without tax.
pub fn lacks_tax(marked_up: f64, shown: f64) -> bool {
    /// Each of the two amounts is rounded to cents.
    const TOLERANCE: f64 = 0.012;

    TAX_RATES.iter().any(|rate| (marked_up * (1.0 + rate / 100.0) - shown).abs() < TOLERANCE)
}
