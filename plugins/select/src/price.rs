//! The price in an element, using its markup as well as its text.

use scrape_plugin_sdk::Node;
use scrape_plugin_sdk::prelude::*;

/// Deeper than this, an element is read as plain text.
const MAX_NESTING: usize = 16;

/// A struck-out price counts only if there is no other.
pub fn of(element: &Element) -> Option<f64> {
    let mut text = String::new();
    write(element, 0, &mut text);
    parse_price(&text.split_whitespace().collect::<Vec<_>>().join(" ")).or_else(|| parse_price(&element.text()))
}

fn write(element: &Element, nesting: usize, text: &mut String) {
    for node in element.child_nodes() {
        let child = match node {
            Node::Text(piece) => {
                text.push_str(&piece);
                continue;
            }
            Node::Element(child) => child,
        };
        match child.tag().as_str() {
            "del" | "s" | "strike" | "script" | "style" => text.push('|'),
            _ if let Some(cents) = cents(&child, text) => {
                text.truncate(text.trim_end().len());
                // The mark must differ from the one that groups the thousands.
                let is_grouped_by_points = text.chars().rev().nth(3) == Some('.');
                text.push(if is_grouped_by_points { ',' } else { '.' });
                text.push_str(&cents);
            }
            // A footnote's number is no part of the price.
            "sup" if text.ends_with(|c: char| c.is_ascii_digit()) && child.text().parse::<u32>().is_ok() => {
                text.push('|')
            }
            _ if nesting == MAX_NESTING => text.push_str(&child.text()),
            // Numbers in two blocks are not one number with a space in it.
            "br" | "dd" | "div" | "dt" | "li" | "p" | "td" | "th" => {
                text.push('|');
                write(&child, nesting + 1, text);
                text.push('|');
            }
            _ => write(&child, nesting + 1, text),
        }
    }
}

/// Two digits in an element of their own, straight after a whole amount, as in `$19<sup>99</sup>`.
fn cents(element: &Element, before: &str) -> Option<String> {
    let amount = before.trim_end();
    let rest = amount.trim_end_matches(|c: char| c.is_ascii_digit());
    let has_decimals = rest.ends_with(['.', ',']) && amount.len() - rest.len() != 3;
    // After a space, two digits may as well be a count or a percentage.
    let is_marked = || {
        let class = element.attr("class").unwrap_or_default().to_lowercase();
        element.tag() == "sup" || ["cents", "decimal", "fraction"].iter().any(|word| class.contains(word))
    };
    let follows_whole_amount =
        rest.len() < amount.len() && !has_decimals && (amount.len() == before.len() || is_marked());
    follows_whole_amount
        .then(|| element.text())
        .filter(|digits| digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit()))
}
