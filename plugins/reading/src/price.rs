//! Reads the price in an element. The markup matters as well as the text: it shows which price is struck out, and
//! where the cents start in `$19<sup>99</sup>`.

use scrape_plugin_sdk::{Locale, Price};

use crate::tree::{Node, Tree, collapse_whitespace};

/// This is written between pieces of text that the price parser must not read as one number.
const SEPARATOR: char = '|';

/// Returns the price in the element at `index`. A struck-out or hidden price counts only if there is no other.
pub fn from_element(tree: &Tree, index: usize, locale: Option<Locale>) -> Option<Price> {
    let mut text = String::new();
    write_price_text(tree, index, &mut text);
    Price::parse(&collapse_whitespace(&text), locale).or_else(|| Price::parse(&tree.text(index), locale))
}

/// Appends the element's text, without struck-out parts and with cents joined to their amount.
fn write_price_text(tree: &Tree, index: usize, text: &mut String) {
    for child in tree.children(index) {
        let node = &tree[child];
        if node.is_text() {
            text.push_str(node.text);
        } else if matches!(node.tag, "del" | "s" | "strike" | "script" | "style") || node.is_hidden() {
            text.push(SEPARATOR);
        } else if let Some(cents) = read_cents(tree, child, text) {
            append_cents(text, &cents);
        } else if is_footnote_number(tree, child, text) {
            text.push(SEPARATOR);
        } else if node.is_block() || node.tag == "br" {
            // Numbers in two blocks are not one number with a space in it.
            text.push(SEPARATOR);
            write_price_text(tree, child, text);
            text.push(SEPARATOR);
        } else {
            write_price_text(tree, child, text);
        }
    }
}

/// Returns the element's text if it is two digits that directly follow a whole amount, as in `$19<sup>99</sup>`.
fn read_cents(tree: &Tree, index: usize, preceding_text: &str) -> Option<String> {
    let amount = without_gap(preceding_text);
    let before_last_digits = amount.trim_end_matches(|c: char| c.is_ascii_digit());
    let digit_count = amount.len() - before_last_digits.len();
    // Three digits after a point or a comma are a group of thousands, not decimals.
    let has_decimals = before_last_digits.ends_with(['.', ',']) && digit_count != 3;
    if digit_count == 0 || has_decimals {
        return None;
    }

    // After a gap, two digits could also be a count or a percentage, so the markup must say that they are cents.
    let follows_gap = amount.len() < preceding_text.len();
    if follows_gap && !is_marked_as_cents(&tree[index]) {
        return None;
    }

    let digits = tree.text(index);
    let is_two_digits = digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_two_digits.then_some(digits)
}

/// Returns a text without the white space and the ends of blocks that follow it.
fn without_gap(text: &str) -> &str {
    text.trim_end_matches(|c: char| c.is_whitespace() || c == SEPARATOR)
}

fn is_marked_as_cents(node: &Node) -> bool {
    let class = node.attr("class").unwrap_or_default().to_lowercase();
    node.tag == "sup" || ["cents", "decimal", "fraction"].iter().any(|word| class.contains(word))
}

/// Appends a decimal mark and the cents to the whole amount that `text` ends with.
fn append_cents(text: &mut String, cents: &str) {
    text.truncate(without_gap(text).len());
    // The decimal mark must differ from the mark that groups the thousands.
    let is_grouped_by_points = text.chars().rev().nth(3) == Some('.');
    text.push(if is_grouped_by_points { ',' } else { '.' });
    text.push_str(cents);
}

/// Returns whether the element is a superscript number directly after a digit, which would otherwise extend the price.
fn is_footnote_number(tree: &Tree, index: usize, preceding_text: &str) -> bool {
    tree[index].tag == "sup"
        && preceding_text.ends_with(|c: char| c.is_ascii_digit())
        && tree.text(index).parse::<u32>().is_ok()
}
