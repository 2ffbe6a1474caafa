//! Reads what the words beside an amount say about it.

use reading::words::Phrases;

use crate::layout::{Layout, hints};

/// Phrases that mark an amount as a former price or a list price.
static OLD_PRICE_PHRASES: Phrases = Phrases::new(
    "was|rrp|msrp|list price|regular price|original price|compare at|previously|uvp|statt|\
    vorher|prix conseillé|ancien prix|antes|precio normal|prezzo consigliato|listino|adviesprijs|старая цена|原价|\
    原價|定価|정가",
);
/// Phrases that mark an amount as something else, such as a saving, shipping, an instalment or a unit price.
static EXTRA_PHRASES: Phrases = Phrases::new(
    "save|saving|savings|off|shipping|delivery|postage|orders|over|month|mo|monthly|\
    instalments|installments|payments|approx|approximately|used|coupon|voucher|deposit|versand|versandkosten|sparen|\
    monat|gebraucht|livraison|économisez|mois|d'occasion|envío|ahorra|ahorras|cuotas|spedizione|risparmi|usato|circa|\
    unit price|price per|grundpreis|frete|verzending|dostawa|доставка|kargo|/ kg|/kg|/ l|/100|/ 100|\
    送料|运费|運費|배송비",
);
/// Phrases that label an amount as a price.
static PRICE_PHRASES: Phrases = Phrases::new(
    "price|our price|your price|sale price|current price|preis|unser preis|prix|precio|prezzo|preço|prijs|pris|hinta|\
    cena|cijena|preț|fiyat|harga|giá|цена|ціна|τιμή|מחיר|价格|價格|售价|售價|特价|特價|最低价|最低價|価格|가격|판매가",
);
/// Phrases that introduce the lowest of several offers.
static FROM_PHRASES: Phrases = Phrases::new("from|starting at|ab|à partir de|dès|desde|a partire da|da|vanaf|od|от");
/// Phrases that say that offers are for new goods.
static NEW_PHRASES: Phrases = Phrases::new("new|neu|neuf|neufs|nuevo|nuevos|nuovo|nuovi|novo|nieuw");

/// Returns whether the lower-case text around an amount starts with a label such as "Price". A longer label, such as
/// "Starting price", names some other price.
pub fn is_labelled_as_price(wording: &str) -> bool {
    let label = wording.split(|c: char| !c.is_alphabetic() && c != ' ').next().unwrap_or_default();
    PRICE_PHRASES.contains(label.trim_end())
}

/// Returns whether an amount is struck out, or has a word such as "was" beside it.
pub fn is_shown_as_old(layout: &Layout, wrappers: &[usize], wording: &str) -> bool {
    let tree = layout.tree;
    let is_struck_out = |&wrapper: &usize| {
        matches!(tree[wrapper].tag, "del" | "s" | "strike") || tree[wrapper].has_style("line-through")
    };
    wrappers.iter().any(is_struck_out) || OLD_PRICE_PHRASES.occur_in(wording)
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

/// Returns whether an amount has a sign, or has a word such as "shipping" beside it.
pub fn is_worded_as_extra(layout: &Layout, element: usize, wrappers: &[usize]) -> bool {
    const MAX_LEVELS: usize = 3;

    // An element that is named as a price is judged by its own text, because "£20 & free delivery" is still the price.
    let levels = if layout.has_hint(element, hints::PRICE) { 1 } else { MAX_LEVELS };
    let outermost = wrappers.iter().take(levels).next_back().copied().unwrap_or(element);
    let text = layout.tree.text(outermost).to_lowercase();
    EXTRA_PHRASES.occur_in(&text) || text.starts_with(['+', '-'])
}
