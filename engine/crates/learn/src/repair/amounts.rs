//! Tells the price to pay from the other amounts beside it. After a price is cut, the known value stays on the page as
//! the former price, and a selector for that would give every known value back.

use scrape_dom::NodeId;

use crate::document::Document;
use crate::names::{is_listed, words};
use crate::rule::STRUCK_OUT_TAGS;
use crate::value::amount_of;

/// The words with which markup and labels say that a price has been replaced.
pub const FORMER_WORDS: &str =
    "before crossed former lowest old previous previously strike strikethrough struck through was";
/// The words for a price that another may undercut. It is the one to pay if there is no other.
pub const LIST_WORDS: &str = "compare list msrp original regular rrp uvp";
/// The words beside an amount that is not a price of the whole item.
const OTHER_AMOUNT_WORDS: &str = "delivery each month off per save saving savings shipping tax vat";
const MAX_LABEL_BYTES: usize = 40;
/// How many text nodes on each side of a price are searched for a lower one.
const MAX_NEIGHBOURS: usize = 2;
/// Two amounts stand together if the element around both has no more text nodes than this.
const MAX_NODES_IN_PRICE_BOX: usize = 8;
/// An amount below this share of a price is not taken for that price after a cut.
pub const MIN_SHARE_AFTER_CUT: f64 = 0.25;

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

/// Returns a lower price that stands right beside the `amount` in an element.
pub fn lower_neighbour(document: &Document, element: NodeId, amount: f64) -> Option<f64> {
    let node = amount_node(document, element)?;
    let nearby = node.saturating_sub(MAX_NEIGHBOURS)..document.texts.len().min(node + MAX_NEIGHBOURS + 1);
    let is_whole_price = |other: &usize| {
        stand_together(document, element, document.texts[*other].parent)
            && !is_labelled(document, *other, OTHER_AMOUNT_WORDS)
            && !has_word(OTHER_AMOUNT_WORDS, &document.texts[*other].text)
    };
    let mut amounts =
        nearby.filter(is_whole_price).filter_map(|other| amount_of(&document.texts[other].text.as_str().into()));
    amounts.find(|&other| other < amount && other > MIN_SHARE_AFTER_CUT * amount)
}
