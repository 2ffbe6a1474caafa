//! Finds the page numbers of a pager, and which of them is that of the page itself.

use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

use crate::links::target_of;
use crate::outline::{CURRENT, Outline};

/// Two numbers of one pager are at most this many nodes apart.
const MAX_GAP: usize = 16;
/// A longer text is no page number with its label.
const MAX_TEXT_BYTES: usize = 40;
/// A greater number is an amount or an id.
const MAX_NUMBER: u32 = 99_999;

/// A text that is a number, such as `2`, `[2]` or `Page 2`.
struct Number {
    /// The index of the text.
    index: usize,
    value: u32,
    /// The index of the link around it, if that leads to another page.
    link: Option<usize>,
}

/// The numbers on a page that follow, or are followed by, their neighbour in counting. They are in document order.
pub struct PageNumbers {
    numbers: Vec<Number>,
    /// The links whose number follows that of the page itself.
    next_links: Vec<usize>,
}

impl PageNumbers {
    /// Finds the numbers on a page.
    pub fn find(outline: &Outline, page: &Page) -> Self {
        let all_numbers = all_numbers(outline);
        let counts_on =
            |pair: &[Number]| pair[1].value == pair[0].value + 1 && pair[1].index - pair[0].index <= MAX_GAP;
        let mut is_in_run = vec![false; all_numbers.len()];
        let mut next_links = Vec::new();
        for (position, pair) in all_numbers.windows(2).enumerate() {
            if counts_on(pair) && (pair[0].link.is_some() || pair[1].link.is_some()) {
                is_in_run[position..=position + 1].fill(true);
                next_links.extend(pair[1].link.filter(|_| is_current(outline, &pair[0], page)));
            }
        }
        let numbers = all_numbers.into_iter().zip(is_in_run).filter_map(|(number, keep)| keep.then_some(number));
        Self { numbers: numbers.collect(), next_links }
    }

    /// Returns whether the link's number is the one after that of the page itself.
    pub fn follows_current(&self, link: usize) -> bool {
        self.next_links.binary_search(&link).is_ok()
    }

    /// Returns whether the link is one of the numbers.
    pub fn is_number(&self, link: usize) -> bool {
        let position = self.numbers.partition_point(|number| number.index < link);
        self.numbers.get(position).is_some_and(|number| number.link == Some(link))
    }

    /// Returns whether the link is one of the numbers, or is close to one.
    pub fn is_beside(&self, link: usize) -> bool {
        let position = self.numbers.partition_point(|number| number.index + MAX_GAP < link);
        self.numbers.get(position).is_some_and(|number| number.index <= link + MAX_GAP)
    }
}

fn all_numbers(outline: &Outline) -> Vec<Number> {
    let tree = outline.tree;
    let mut numbers = Vec::new();
    for (index, node) in tree.iter().enumerate().filter(|(_, node)| node.is_text()) {
        let text = node.text.trim_ascii();
        if text.len() > MAX_TEXT_BYTES || outline.text_length(index) == 0 {
            continue;
        }
        let is_decoration = |c: char| c.is_whitespace() || "[]()|,·-".contains(c);
        let text = text.trim_matches(is_decoration);
        let label = text.trim_end_matches(|c: char| c.is_ascii_digit());
        let Some(value) = text[label.len()..].parse().ok().filter(|&value| value <= MAX_NUMBER) else { continue };

        let link = link_around(tree, index);
        // Text that is no link may run on from what is before it, as in "Pages: 1".
        let is_label =
            if link.is_some() { label.trim().eq_ignore_ascii_case("page") } else { label.ends_with(is_decoration) };
        if label.is_empty() || is_label {
            numbers.push(Number { index, value, link });
        }
    }
    numbers
}

fn link_around(tree: &Tree, index: usize) -> Option<usize> {
    let link = tree.self_and_ancestors(index).take(4).find(|&ancestor| tree[ancestor].tag == "a")?;
    tree[link].attr("href").and_then(target_of).map(|_| link)
}

/// Returns whether a number stands for the page itself: it is no link, is marked as current, or links to the page.
fn is_current(outline: &Outline, number: &Number, page: &Page) -> bool {
    let tree = outline.tree;
    let Some(link) = number.link else { return true };
    let is_marked = |index: usize| {
        let holds_only_number = outline.text_length(index) == outline.text_length(link);
        let is_bold = matches!(tree[index].tag, "b" | "strong");
        holds_only_number && (is_bold || outline.has_role(index, CURRENT) || tree[index].attr("aria-current").is_some())
    };
    let url = || page.resolve(tree[link].attr("href").and_then(target_of)?);
    tree.self_and_ancestors(number.index).take(4).any(is_marked) || url() == Some(page.url())
}
