//! Reads what the words before and after an amount say about it.

use std::ops::Range;

use reading::words::Phrases;
use scrape_plugin_sdk::Price;

use crate::layout::{Layout, is_price_label};

/// Phrases that mark an amount as a former price or a list price.
static OLD_PRICE_PHRASES: Phrases = Phrases::new(
    "was|rrp|msrp|list price|original price|compare at|previously|uvp|statt|vorher|prix conseillé|ancien prix|\
    au lieu de|antes|prezzo consigliato|listino|anziché|adviesprijs|stara cena|cena katalogowa|původní cena|\
    preț vechi|eski fiyat|giá gốc|giá niêm yết|старая цена|стара ціна|стара цена|原价|原價|市场价|市價|定価|정가",
);
/// Phrases that mark an amount as the usual price, which applies unless a lower one is beside it.
static REGULAR_PRICE_PHRASES: Phrases = Phrases::new(
    "regular|reg|retail|normal|normally|mrp|m.r.p|de:|van:|normalpreis|normaler preis|regulärer preis|\
    prix habituel|precio habitual|prezzo regolare|normale prijs|ordinarie|ord. pris|normalpris|cena regularna|\
    běžná cena|обычная цена|通常価格|소비자가",
);
/// Phrases that introduce a saving or an instalment, even if the amount's element is named as a price.
static DEDUCTION_PHRASES: Phrases = Phrases::new(
    "save|saving|savings|sparen|ersparnis|économisez|économie|ahorra|ahorras|ahorro|risparmi|risparmia|economize|\
    bespaar|oszczędzasz|ušetříte|экономия|payments of|instalments of|installments of|cuotas de|rate da|x de",
);
/// Phrases that mark an amount as something else, such as shipping, a voucher or a unit price.
static EXTRA_PHRASES: Phrases = Phrases::new(
    "off|shipping|delivery|postage|returns|orders|over|spend|earn|subtotal|month|mo|monthly|instalments|\
    installments|payments|approx|approximately|used|coupon|voucher|deposit|versand|versandkosten|monat|gebraucht|\
    livraison|mois|d'occasion|éco-participation|envío|cuotas|spedizione|usato|circa|unit price|price per|grundpreis|\
    frete|verzending|dostawa|доставка|kargo|送料|运费|運費|배송비",
);
/// Phrases that mark a price as one that only some buyers pay.
static CONDITION_PHRASES: Phrases = Phrases::new(
    "subscribe|auto-replenish|autoship|auto-ship|with code|with coupon|with trade-in|member price|for members",
);
/// Phrases that mark an amount as the lowest price of the last 30 days, which shops in the EU must show in a sale.
static EARLIER_LOW_PHRASES: Phrases =
    Phrases::new("30 days|30 tage|30 tagen|30 jours|30 derniers|30 días|30 giorni|30 dagen|30 dagar|30 dni|30 dní");
/// Phrases that make the words after an amount a note on its terms, as in "plus shipping" or "free delivery".
static NOTE_PHRASES: Phrases = Phrases::new(
    "free|plus|incl|including|includes|excl|excluding|inkl|zzgl|kostenlos|kostenloser|gratis|grátis|gratuit|gratuite|\
    gratuita|offerte|hors|darmowa|бесплатная|ücretsiz|無料|込|免",
);
/// The words between an amount and the unit of a rate.
const RATE_WORDS: [&str; 6] = ["/", "per ", "pro ", "par ", "je ", "a "];
/// The units of the rates that shops show beside the price of a whole product.
static RATE_UNITS: Phrases =
    Phrases::new("kg|g|l|ml|liter|litre|oz|lb|month|mo|mth|week|monat|mois|mes|mês|mese|maand|mån|mies|мес|кг");
/// Phrases that say that an amount does not include tax.
static NET_PHRASES: Phrases = Phrases::new(
    "ex vat|ex. vat|exc vat|exc. vat|excl vat|excl. vat|excluding vat|+ vat|+vat|ex tax|excl tax|excl. tax|ex gst|\
    excl. gst|netto|zzgl. mwst|exkl. mwst|ohne mwst|ht|sin iva|+ iva|iva esclusa|excl. btw|excl btw|exkl. moms|\
    ekskl. moms|bez dph|bez vat|bez pdv|fără tva|+ kdv|без ндс|税抜|税別",
);
/// Phrases that introduce the lowest of several offers.
static FROM_PHRASES: Phrases = Phrases::new("from|starting at|ab|à partir de|dès|desde|a partire da|da|vanaf|od|от");
/// Phrases that say that offers are for new goods.
static NEW_PHRASES: Phrases = Phrases::new("new|neu|neuf|neufs|nuevo|nuevos|nuovo|nuovi|novo|nieuw");

/// The lower-case text on each side of an amount's number, without the words that belong to another amount.
pub struct Wording {
    before: String,
    after: String,
}

impl Wording {
    /// Reads the text of an element that holds the amount.
    pub fn new(layout: &Layout, element: usize, amount: f64) -> Self {
        let text = layout.tree.text(element);
        let number = find_number(&text, amount).unwrap_or(text.len()..text.len());
        let mut before = &text[..number.start];
        let mut after = &text[number.end..];

        // Words belong to the amount that follows them, as in "Was £30 Now £20".
        if has_amount(before) {
            before = before.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        }
        if has_amount(after) {
            after = "";
        }
        Self { before: before.to_lowercase(), after: after.to_lowercase() }
    }

    /// Returns whether the text starts with a label such as "Price". A longer label, such as "Starting price", names
    /// some other price.
    pub fn is_price(&self) -> bool {
        let label = self.before.split(|c: char| !c.is_alphabetic() && c != ' ').next().unwrap_or_default();
        is_price_label(label)
    }

    /// Returns whether the amount has a word such as "was" beside it.
    pub fn is_old(&self) -> bool {
        self.has(&OLD_PRICE_PHRASES) || EARLIER_LOW_PHRASES.occur_in(&self.before)
    }

    /// Returns whether the amount follows a word such as "regular".
    pub fn is_regular(&self) -> bool {
        REGULAR_PRICE_PHRASES.occur_in(&self.before)
    }

    /// Returns whether the amount is said to be without tax.
    pub fn is_net(&self) -> bool {
        self.has(&NET_PHRASES)
    }

    /// Returns whether the amount is for a single purchase, where a subscription is offered too.
    pub fn is_one_time(&self) -> bool {
        self.before.contains("one-time") || self.before.contains("one time")
    }

    /// Returns whether only some buyers pay the amount, such as subscribers.
    pub fn is_conditional(&self) -> bool {
        self.has(&CONDITION_PHRASES)
    }

    /// Returns whether the amount follows a word such as "save".
    pub fn is_deduction(&self) -> bool {
        // In "Save 20% £8", the saving is the percentage.
        let label = self.before.rsplit('%').next().unwrap_or_default();
        DEDUCTION_PHRASES.occur_in(label)
    }

    /// Returns whether the amount has a sign, or has a word such as "shipping" beside it.
    pub fn is_extra(&self) -> bool {
        let has_sign = self.before.starts_with(['+', '-']) || self.before.contains(" +") || self.before.contains("(+");
        // In "-20% £8" and "20% off £8", the sign and the word belong to the percentage.
        let is_extra_before = (has_sign || EXTRA_PHRASES.occur_in(&self.before)) && !self.before.contains('%');

        let is_note = NOTE_PHRASES.occur_in(&self.after) || self.after.contains(['%', '+', '&']);
        let is_extra_after = EXTRA_PHRASES.occur_in(&self.after) || DEDUCTION_PHRASES.occur_in(&self.after);
        is_extra_before || (is_extra_after && !is_note)
    }

    /// Returns whether the amount is a rate such as "€5 / kg".
    pub fn is_rate(&self) -> bool {
        // The currency may come first.
        let without_currency = self.after.trim_start().trim_start_matches(|c: char| c != ' ' && c != '/');
        let mut starts = [self.after.trim_start(), without_currency.trim_start()].into_iter();
        let Some(rest) = starts.find_map(|text| RATE_WORDS.iter().find_map(|word| text.strip_prefix(word))) else {
            return false;
        };
        let unit = rest.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        unit.is_some_and(|unit| RATE_UNITS.contains(unit))
    }

    fn has(&self, phrases: &Phrases) -> bool {
        phrases.occur_in(&self.before) || phrases.occur_in(&self.after)
    }
}

fn has_amount(text: &str) -> bool {
    Price::parse(text, None).is_some_and(|price| price.has_currency)
}

/// Returns the position of the first number that is written with an amount's digits and is not a percentage.
fn find_number(text: &str, amount: f64) -> Option<Range<usize>> {
    let wanted = format!("{amount:.2}").replace('.', "");
    let is_in_number = |c: char| c.is_ascii_digit() || ".,' ".contains(c);

    let mut start = 0;
    for piece in text.split_inclusive(|c| !is_in_number(c)) {
        let from_first_digit = piece.trim_start_matches(|c: char| !c.is_ascii_digit());
        let number = from_first_digit.trim_end_matches(|c: char| !c.is_ascii_digit());
        let digits: String = number.chars().filter(char::is_ascii_digit).collect();
        // The cents may be left out, and a number of something else may follow.
        let is_whole_part = digits.len() + 2 >= wanted.len() && wanted.starts_with(&digits);
        let is_percentage = piece.ends_with('%') && !number.contains(' ');
        if (is_whole_part || digits.starts_with(&wanted)) && !is_percentage {
            let number_start = start + piece.len() - from_first_digit.len();
            return Some(number_start..number_start + number.len());
        }
        start += piece.len();
    }
    None
}

/// Returns whether a visible amount near the heading directly follows a word such as "from".
pub fn follows_word_for_from(layout: &Layout, element: usize) -> bool {
    const DISTANCE_LIMIT: f64 = 2.5;
    const MAX_EARLIER_NODES: usize = 6;
    const LENGTH_LIMIT: usize = 40;
    const MAX_WORDS: usize = 3;

    if layout.is_hidden(element) || layout.distance(element) >= DISTANCE_LIMIT {
        return false;
    }
    let mut earlier = (0..element).rev().take(MAX_EARLIER_NODES);
    let Some(previous) = earlier.find(|&index| layout.tree[index].is_text() && layout.text_length(index) > 0) else {
        return false;
    };
    if layout.text_length(previous) >= LENGTH_LIMIT {
        return false;
    }

    let text = layout.tree[previous].text.to_lowercase();
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut endings = (words.len().saturating_sub(MAX_WORDS)..words.len()).map(|start| words[start..].join(" "));
    // "Shipping from" and "Used from" give no price, but "New and used from" does.
    let is_about_product = !EXTRA_PHRASES.occur_in(&text) || NEW_PHRASES.occur_in(&text);
    is_about_product && endings.any(|ending| FROM_PHRASES.contains(&ending))
}
