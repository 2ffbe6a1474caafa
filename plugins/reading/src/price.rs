//! The price in an element, using its markup as well as its text.

use scrape_plugin_sdk::{Locale, Price};

use crate::tree::{Tree, collapsed};

/// A struck-out price counts only if there is no other.
pub fn of(tree: &Tree, at: usize, locale: Option<Locale>) -> Option<Price> {
    let mut text = String::new();
    write(tree, at, &mut text);
    Price::parse(&collapsed(&text), locale).or_else(|| Price::parse(&tree.text(at), locale))
}

fn write(tree: &Tree, at: usize, text: &mut String) {
    for child in tree.children(at) {
        let node = &tree[child];
        match &*node.tag {
            "" => text.push_str(&node.text),
            "del" | "s" | "strike" | "script" | "style" => text.push('|'),
            _ if let Some(cents) = cents(tree, child, text) => {
                text.truncate(text.trim_end().len());
                // The mark must differ from the one that groups the thousands.
                let is_grouped_by_points = text.chars().rev().nth(3) == Some('.');
                text.push(if is_grouped_by_points { ',' } else { '.' });
                text.push_str(&cents);
            }
            // A footnote's number is no part of the price.
            "sup" if text.ends_with(|c: char| c.is_ascii_digit()) && tree.text(child).parse::<u32>().is_ok() => {
                text.push('|')
            }
            // Numbers in two blocks are not one number with a space in it.
            _ if node.is_block() || node.tag == "br" => {
                text.push('|');
                write(tree, child, text);
                text.push('|');
            }
            _ => write(tree, child, text),
        }
    }
}

/// Two digits in an element of their own, straight after a whole amount, as in `$19<sup>99</sup>`.
fn cents(tree: &Tree, at: usize, before: &str) -> Option<String> {
    let amount = before.trim_end();
    let rest = amount.trim_end_matches(|c: char| c.is_ascii_digit());
    let has_decimals = rest.ends_with(['.', ',']) && amount.len() - rest.len() != 3;
    // After a space, two digits may as well be a count or a percentage.
    let is_marked = || {
        let class = tree[at].attr("class").unwrap_or_default().to_lowercase();
        tree[at].tag == "sup" || ["cents", "decimal", "fraction"].iter().any(|word| class.contains(word))
    };
    let follows_whole_amount =
        rest.len() < amount.len() && !has_decimals && (amount.len() == before.len() || is_marked());
    follows_whole_amount
        .then(|| tree.text(at))
        .filter(|digits| digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit()))
}
