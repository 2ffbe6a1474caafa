//! Tells the price to pay from the other amounts beside it. After a price is cut, the known value stays on the page as
//! the former price, and a selector for that would give every known value back.

use scrape_dom::NodeId;
use scrape_values::Price;

use crate::document::Document;
use crate::names::{is_listed, words};
use crate::rule::{STRUCK_OUT_TAGS, text_for_type};
use crate::value::ValueType;

/// The words with which markup and labels say that a price has been replaced.
pub const FORMER_WORDS: &str = "ancien antes avant before bisher crossed former lowest old previous previously statt \
    streichpreis strike strikethrough struck through vorher was";
/// The words for a price that another may undercut. It is the one to pay if there is no other.
pub const LIST_WORDS: &str = "compare list msrp original regular rrp uvp";
/// The words for a price that undercuts another.
const SALE_WORDS: &str = "angebot current deal discounted final jetzt now oferta promo reduced sale special";
/// The words before an amount that is not a price of the whole item.
const OTHER_AMOUNT_LABELS: &str = "delivery postage save saving savings shipping tax vat versand";
/// The words right after such an amount.
const OTHER_AMOUNT_ENDINGS: &str = "a delivery each off per postage shipping";
/// A longer text is no label.
pub const MAX_LABEL_BYTES: usize = 40;
/// How many text nodes on each side of a price are searched for any lower one.
const MAX_NEIGHBOURS: usize = 3;
/// How many are searched if the markup says that one of the two prices undercuts the other.
const MAX_MARKED_NEIGHBOURS: usize = 12;
/// Two amounts stand together if the element around both has no more text nodes than this.
const MAX_NODES_IN_PRICE_BOX: usize = 8;
/// An amount below this share of a price is not taken for that price after a cut.
pub const MIN_SHARE_AFTER_CUT: f64 = 0.09;

fn has_word(list: &str, text: &str) -> bool {
    words(text).iter().any(|word| is_listed(list, word))
}

/// Returns the position of the text node that has an element's amount.
fn amount_node(document: &Document, element: NodeId) -> Option<usize> {
    let mut with_digits =
        document.text_range(element).filter(|&node| document.texts[node].text.contains(char::is_numeric));
    let first = with_digits.clone().next();
    with_digits.find(|&node| !STRUCK_OUT_TAGS.contains(&document.dom.tag(document.texts[node].parent))).or(first)
}

/// Returns whether one of the words is in a text node before its digits, or in the label just before it.
fn is_labelled(document: &Document, node: usize, list: &str) -> bool {
    let own_start = document.texts[node].text.split(char::is_numeric).next().unwrap_or_default();
    let before = node.checked_sub(1).map(|previous| document.texts[previous].text.as_str());
    let label = before.filter(|text| text.len() <= MAX_LABEL_BYTES && !text.contains(char::is_numeric));
    has_word(list, own_start) || label.is_some_and(|label| has_word(list, label))
}

/// Returns whether the markup or the label of an element's amount has one of the words in a list.
pub fn is_marked(document: &Document, element: NodeId, list: &str) -> bool {
    let dom = document.dom;
    let node = amount_node(document, element);
    let innermost = node.map_or(element, |node| document.texts[node].parent);
    // The markup of an element that holds other numbers too may be about those.
    let holds_no_other = |outer: &NodeId| {
        document.text_range(*outer).filter(|&it| document.texts[it].text.contains(char::is_numeric)).nth(1).is_none()
    };
    let has_mark = |marked: NodeId| {
        let mut names = dom.attributes(marked).filter(|(name, _)| !matches!(*name, "href" | "src" | "title" | "alt"));
        let is_struck_out = list == FORMER_WORDS && STRUCK_OUT_TAGS.contains(&dom.tag(marked));
        is_struck_out || names.any(|(name, value)| has_word(list, name) || has_word(list, value))
    };
    let mut around = document.self_and_ancestors(innermost).take(3).take_while(holds_no_other);
    around.any(has_mark) || node.is_some_and(|node| is_labelled(document, node, list))
}

/// Returns whether two elements are in one small part of the page.
pub fn stand_together(document: &Document, first: NodeId, second: NodeId) -> bool {
    document.text_range(document.common_ancestor(first, second)).len() <= MAX_NODES_IN_PRICE_BOX
}

/// Returns a lower price that stands beside the `amount` in an element, and may have replaced it.
pub fn lower_neighbour(document: &Document, element: NodeId, amount: f64) -> Option<f64> {
    let node = amount_node(document, element)?;
    let is_list_price = is_marked(document, element, LIST_WORDS);
    let nearby = node.saturating_sub(MAX_MARKED_NEIGHBOURS)..document.texts.len().min(node + MAX_MARKED_NEIGHBOURS + 1);
    for other in nearby.filter(|&other| other != node) {
        let Some((holder, lower)) = price_at(document, other, node) else { continue };
        let is_beside = node.abs_diff(other) <= MAX_NEIGHBOURS && stand_together(document, element, holder);
        let may_replace = !is_other_amount(document, other)
            && !is_marked(document, holder, FORMER_WORDS)
            && (is_beside || is_list_price || is_marked(document, holder, SALE_WORDS));
        if may_replace && lower < amount && lower > MIN_SHARE_AFTER_CUT * amount {
            return Some(lower);
        }
    }
    None
}

/// Returns the price whose digits begin in a text node, with its element. Its currency or its cents may be in elements
/// of their own, but it does not take in the node `apart_from`.
fn price_at(document: &Document, node: usize, apart_from: usize) -> Option<(NodeId, f64)> {
    let amount_in = |text: &str| {
        let price = Price::parse(text, None).filter(|price| price.has_currency && text.len() <= MAX_LABEL_BYTES);
        price.map(|price| price.amount)
    };
    let own = &document.texts[node];
    if !own.text.contains(char::is_numeric) {
        return None;
    }
    if let Some(amount) = amount_in(&own.text) {
        return Some((own.parent, amount));
    }
    let is_own = |outer: &NodeId| {
        let range = document.text_range(*outer);
        range.len() <= MAX_NEIGHBOURS + 1 && !range.contains(&apart_from) && amount_node(document, *outer) == Some(node)
    };
    let mut around = document.self_and_ancestors(own.parent).take(3).take_while(is_own);
    around.find_map(|outer| Some((outer, amount_in(&text_for_type(document, outer, ValueType::Price))?)))
}

/// Returns whether the words around a text node's amount say that it is a saving, a fee or the price of a part.
fn is_other_amount(document: &Document, node: usize) -> bool {
    let text = &document.texts[node].text;
    let (start, rest) = text.split_at(text.find(char::is_numeric).unwrap_or_default());
    let end = rest.trim_start_matches(|c: char| !c.is_alphabetic() && !matches!(c, '/' | '(' | '%'));
    let has_ending = end.starts_with('/')
        || (!end.starts_with('(') && words(end).first().is_some_and(|word| is_listed(OTHER_AMOUNT_ENDINGS, word)));

    // A badge such as "Save big" may stand just before a price, without being its label.
    let is_label = |before: &str| {
        let ends_in_word = words(before).last().is_some_and(|word| is_listed(OTHER_AMOUNT_LABELS, word));
        ends_in_word || (before.ends_with(':') && has_word(OTHER_AMOUNT_LABELS, before))
    };
    let mut earlier = document.texts[..node].iter().rev().take(2).map(|before| before.text.as_str());
    let before = earlier.find(|before| before.contains(char::is_alphanumeric));
    has_ending
        || has_word(OTHER_AMOUNT_LABELS, start)
        || before.is_some_and(|before| !before.contains(char::is_numeric) && is_label(before))
}
