//! Finds the asides: the site's boilerplate, and the cards that show other products.
//!
//! Everything inside an aside is an aside too. An element that holds the heading is never one.

use reading::tree::Node;

use super::{Layout, hints, url_path};

/// The most amounts that one card holds.
const MAX_AMOUNTS_PER_CARD: usize = 6;
/// The length from which a text is too long for a card.
const CARD_LENGTH_LIMIT: usize = 500;
/// How many nodes of a microdata item are searched for its URL.
const MAX_NODES_TO_SEARCH: usize = 200;

/// The parts of a page that are not about its main product.
#[derive(Default)]
pub(super) struct Asides {
    /// Whether each node is an aside.
    pub is_aside: Vec<bool>,
    /// Whether each node is an aside that cannot hold even the main product's pictures or its rating.
    pub is_unrelated: Vec<bool>,
    /// How many pairs of neighbouring cards there are. A row of three cards has two.
    pub card_pairs: usize,
}

/// Marks the asides of a page whose heading and amounts are known.
pub(super) fn find(layout: &Layout) -> Asides {
    let tree = layout.tree;
    let finder = Finder::new(layout);
    let mut is_aside = vec![false; tree.len()];
    let mut is_unrelated = vec![false; tree.len()];
    let mut card_pairs = 0;

    for (index, node) in tree.iter().enumerate() {
        // A card has already been marked, when its parent was visited.
        is_unrelated[index] |=
            is_unrelated[node.parent] || finder.is_boilerplate(index) || finder.is_another_product(index);
        is_aside[index] = is_aside[node.parent] || is_unrelated[index] || finder.is_side_content(index);
        if is_aside[index] || finder.amount_counts[index] <= 1 {
            continue;
        }

        let candidates: Vec<usize> = tree.children(index).filter(|&child| finder.may_be_card(child)).collect();
        for pair in candidates.windows(2) {
            if finder.are_cards(pair[0], pair[1]) {
                is_unrelated[pair[0]] = true;
                is_unrelated[pair[1]] = true;
                card_pairs += 1;
            }
        }
    }
    Asides { is_aside, is_unrelated, card_pairs }
}

/// A summary of each node's subtree, by which asides are recognised.
struct Finder<'a> {
    layout: &'a Layout<'a>,
    /// The number of amounts in each subtree.
    amount_counts: Vec<usize>,
    /// The first link to another page in each subtree.
    first_links: Vec<Option<&'a str>>,
}

impl<'a> Finder<'a> {
    fn new(layout: &'a Layout<'a>) -> Self {
        let tree = layout.tree;
        let mut amount_counts = vec![0; tree.len()];
        for amount in &layout.amounts {
            amount_counts[amount.element] += 1;
        }

        // In reverse order, each subtree is complete before it is added to its parent.
        let mut first_links = vec![None; tree.len()];
        for index in (1..tree.len()).rev() {
            let node = &tree[index];
            first_links[index] = link_to_another_page(node).or(first_links[index]);
            first_links[node.parent] = first_links[index].or(first_links[node.parent]);
            amount_counts[node.parent] += amount_counts[index];
        }
        Self { layout, amount_counts, first_links }
    }

    /// Returns whether an element's tag or names mark it as navigation, recommendations or the like.
    fn is_boilerplate(&self, index: usize) -> bool {
        let layout = self.layout;
        let is_marked = matches!(layout.tree[index].tag, "nav" | "footer") || layout.has_hint(index, hints::ASIDE);
        is_marked && !self.holds_main_content(index)
    }

    /// Returns whether an element's names mark it as slides, reviews or breadcrumbs.
    fn is_side_content(&self, index: usize) -> bool {
        self.layout.has_hint(index, hints::SIDE_CONTENT | hints::BREADCRUMB) && !self.holds_main_content(index)
    }

    fn holds_main_content(&self, index: usize) -> bool {
        let layout = self.layout;
        // Without a heading, only its size shows that an element holds the main content.
        let is_most_of_page = layout.heading.is_none() && layout.text_length(index) * 2 > layout.text_length(0);
        layout.holds_heading(index) || is_most_of_page
    }

    /// Returns whether an element has the contents of a card: a few amounts, a link and little text.
    fn may_be_card(&self, index: usize) -> bool {
        (1..=MAX_AMOUNTS_PER_CARD).contains(&self.amount_counts[index])
            && self.first_links[index].is_some()
            && self.layout.text_length(index) < CARD_LENGTH_LIMIT
            && !self.layout.holds_heading(index)
    }

    /// Returns whether two possible cards look alike and link to different pages.
    fn are_cards(&self, first: usize, second: usize) -> bool {
        let tree = self.layout.tree;
        look_alike(&tree[first], &tree[second]) && self.first_links[first] != self.first_links[second]
    }

    /// Returns whether an element is a single card whose microdata describes a product on another page.
    fn is_another_product(&self, index: usize) -> bool {
        let tree = self.layout.tree;
        self.layout.heading.is_some()
            && self.may_be_card(index)
            && tree[index].attr("itemtype").is_some_and(|item_type| item_type.ends_with("/Product"))
            && tree.span(index).take(MAX_NODES_TO_SEARCH).any(|inner| self.is_url_of_another_page(&tree[inner]))
    }

    /// Returns whether a node is a microdata `url` property that does not point to this page.
    fn is_url_of_another_page(&self, node: &Node) -> bool {
        if node.attr("itemprop") != Some("url") {
            return false;
        }
        let Some(href) = node.attr("href") else { return false };
        !self.layout.urls.iter().any(|url| url_path(url).ends_with(url_path(href)))
    }
}

/// Returns the target of an `<a>`, unless it is a fragment, a query, a script or a single character such as `/`.
fn link_to_another_page<'a>(node: &Node<'a>) -> Option<&'a str> {
    if node.tag != "a" {
        return None;
    }
    node.attr("href").filter(|href| !href.starts_with(['#', '?']) && !href.starts_with("javascript") && href.len() > 1)
}

/// Cards in a row have the same tag and the same first class. Their ids, if they have any, are numbered.
fn look_alike(first: &Node, second: &Node) -> bool {
    first.tag == second.tag
        && first_class(first) == first_class(second)
        && unnumbered_id(first) == unnumbered_id(second)
}

fn first_class<'a>(node: &Node<'a>) -> Option<&'a str> {
    node.attr("class")?.split_whitespace().next()
}

fn unnumbered_id<'a>(node: &Node<'a>) -> Option<&'a str> {
    node.attr("id").filter(|id| !id.contains(char::is_numeric))
}
