//! The page as a shopper sees it: its heading, its amounts of money, and which parts are about other things.
//!
//! A node is identified by its index in the [`Tree`]. Lengths and distances count the characters of readable text,
//! without white space.

mod amounts;
mod asides;
mod heading;
pub mod hints;

pub use amounts::{Amount, is_price_label};
use asides::Asides;
use reading::lengths::TextLengths;
use reading::meta::Meta;
use reading::tree::{Tree, non_blank_text};
use reading::words::title_words;
use scrape_plugin_sdk::Locale;

/// The facts about a page that the readers of prices, codes and stock share.
pub struct Layout<'a> {
    /// The page's nodes.
    pub tree: &'a Tree<'a>,
    /// The page's URL, followed by its canonical URLs.
    pub urls: Vec<String>,
    /// The words of `og:title`, or of `<title>` if `og:title` has none.
    pub title_words: Vec<String>,
    /// The words of the heading.
    pub heading_words: Vec<String>,
    /// The element that most likely holds the product's name.
    pub heading: Option<usize>,
    /// The smallest elements that each hold an amount of money, in the order of their text.
    pub amounts: Vec<Amount>,
    /// The [`hints`] of each node.
    pub hints: Vec<u32>,
    /// The locale that decides how ambiguous amounts are read.
    pub locale: Option<Locale>,
    lengths: TextLengths<'a>,
    /// Whether each node is hidden, or is inside a hidden element.
    hidden: Vec<bool>,
    asides: Asides,
}

/// Returns a URL's path without its outer slashes. Pages are compared by path, because markup often gives a page's URL
/// with another scheme, host or query.
pub fn url_path(url: &str) -> &str {
    let without_query = url.split(['?', '#']).next().unwrap_or_default();
    let path = match without_query.split_once("://") {
        Some((_scheme, host_and_path)) => host_and_path.split_once('/').map_or("", |(_host, path)| path),
        None => without_query,
    };
    path.trim_matches('/')
}

impl<'a> Layout<'a> {
    /// Analyses the page at `url`. The locale decides how ambiguous amounts such as `3.350` are read.
    pub fn new(tree: &'a Tree<'a>, meta: &Meta, url: &str, locale: Option<Locale>) -> Self {
        let mut urls = vec![url.to_owned()];
        urls.extend(meta.links("canonical").filter_map(|link| link.attr("href")).map(str::to_owned));

        let og_title = title_words(&meta.first(&["og:title"]).unwrap_or_default());
        let html_title = title_words(&meta.title().unwrap_or_default());
        let preferred_title = if og_title.is_empty() { &html_title } else { &og_title };

        let hints = hints::lexicon().classify_all(tree);

        let mut layout = Self {
            tree,
            urls,
            title_words: preferred_title.clone(),
            heading_words: Vec::new(),
            heading: None,
            amounts: Vec::new(),
            lengths: TextLengths::new(tree),
            hidden: hidden_nodes(tree, &hints),
            hints,
            locale,
            asides: Asides::default(),
        };
        // The asides come last, because they depend on the heading and the amounts.
        layout.heading = heading::find(&layout, &[og_title, html_title]);
        layout.heading_words = title_words(&layout.heading_text().unwrap_or_default());
        layout.amounts = amounts::find(&layout, locale);
        layout.asides = asides::find(&layout);
        layout
    }

    /// Returns the length of the text in a node and its descendants.
    pub fn text_length(&self, index: usize) -> usize {
        self.lengths.of(index)
    }

    /// Returns the heading's text, unless it is blank.
    pub fn heading_text(&self) -> Option<String> {
        non_blank_text(&self.tree.text(self.heading?))
    }

    /// Returns whether the node itself has one of the [`hints`].
    pub fn has_hint(&self, index: usize, hint: u32) -> bool {
        self.hints[index] & hint != 0
    }

    /// Returns whether a node belongs to the site's boilerplate or to another product.
    pub fn is_aside(&self, index: usize) -> bool {
        self.asides.is_aside[index]
    }

    /// Returns whether a node is an aside other than slides and reviews, which may be the main product's.
    pub fn is_unrelated(&self, index: usize) -> bool {
        self.asides.is_unrelated[index]
    }

    /// Returns whether a node is the heading or one of its ancestors.
    pub fn holds_heading(&self, index: usize) -> bool {
        self.heading.is_some_and(|heading| self.tree.span(index).contains(&heading))
    }

    /// Returns whether a link's target is another page, and not a part of this one or a script.
    pub fn leads_to_another_page(&self, href: &str) -> bool {
        let stays = href.is_empty() || href.starts_with(['#', '?']) || href.starts_with("javascript");
        !stays && self.urls.iter().all(|url| url_path(url) != url_path(href))
    }

    /// Returns whether a node is hidden from the shopper. If the heading itself is hidden, scripts must reveal the
    /// content later, so nothing counts as hidden.
    pub fn is_hidden(&self, index: usize) -> bool {
        self.hidden[index] && !self.heading.is_some_and(|heading| self.hidden[heading])
    }

    /// Returns whether the page lists products: it has a row of cards, the first amounts after the heading are all
    /// asides, and no other amount is near the heading.
    pub fn is_listing(&self) -> bool {
        const MIN_CARD_PAIRS: usize = 2;
        const NEAR_DISTANCE: f64 = 2.0;
        const AMOUNTS_TO_CHECK: usize = 3;

        let elements = || self.amounts.iter().map(|amount| amount.element);
        let is_near = |element| !self.is_aside(element) && self.distance(element) < NEAR_DISTANCE;
        if self.asides.card_pairs < MIN_CARD_PAIRS || elements().any(is_near) {
            return false;
        }

        let follows_heading = |element| self.heading.is_none_or(|heading| element > heading);
        let after_heading = elements().filter(|&element| follows_heading(element) && !self.hidden[element]);
        after_heading.take(AMOUNTS_TO_CHECK).all(|element| self.is_aside(element))
    }

    /// Returns how far a node is from the heading. The distance is zero just after the heading, and grows by about one
    /// each time that the text in between triples. Without a heading, it runs from 1 at the top of the page to 3 at the
    /// bottom.
    pub fn distance(&self, index: usize) -> f64 {
        // A product's details usually follow its heading, so whatever precedes the heading counts as further away.
        const BEFORE_HEADING_FACTOR: usize = 2;
        const BEFORE_HEADING_EXTRA_LENGTH: usize = 60;

        let offset = self.lengths.before(index);
        let Some(heading) = self.heading else {
            return 1.0 + 2.0 * offset as f64 / self.text_length(0).max(1) as f64;
        };

        let heading_offset = self.lengths.before(heading);
        let between = if offset >= heading_offset {
            (offset - heading_offset).saturating_sub(self.text_length(heading))
        } else {
            BEFORE_HEADING_FACTOR * (heading_offset - offset) + BEFORE_HEADING_EXTRA_LENGTH
        };
        distance_of_length(between)
    }

    /// Returns how far apart two nodes are, on the scale of [`Layout::distance`].
    pub fn distance_between(&self, one: usize, other: usize) -> f64 {
        distance_of_length(self.lengths.between(one, other))
    }

    /// Returns the elements that are not asides and that hold some text, but no more than `max_length`.
    pub fn short_elements(&self, max_length: usize) -> impl Iterator<Item = usize> {
        (0..self.tree.len()).filter(move |&index| {
            !self.tree[index].is_text() && !self.is_aside(index) && (1..=max_length).contains(&self.text_length(index))
        })
    }
}

/// Returns the distance that a text of this length puts between two nodes.
fn distance_of_length(length: usize) -> f64 {
    /// The length of text that is the unit of the logarithmic scale.
    const UNIT_LENGTH: f64 = 120.0;

    (1.0 + length as f64 / UNIT_LENGTH).ln() / 3_f64.ln()
}

/// Returns for each node whether it or one of its ancestors is hidden.
fn hidden_nodes(tree: &Tree, node_hints: &[u32]) -> Vec<bool> {
    let mut hidden = vec![false; tree.len()];
    for (index, node) in tree.iter().enumerate() {
        let may_be_hidden = node_hints[index] & hints::MAYBE_HIDDEN != 0;
        hidden[index] = hidden[node.parent] || node.is_hidden() || (may_be_hidden && has_hiding_class(tree, index));
    }
    hidden
}

/// Returns whether one of an element's classes hides it. No class hides the root or the body.
fn has_hiding_class(tree: &Tree, index: usize) -> bool {
    let element = &tree[index];
    if index == 0 || element.tag == "body" {
        return false;
    }
    element.classes().any(is_hiding_class) && !element.classes().any(shows_when_wide)
}

fn is_hiding_class(class: &str) -> bool {
    // A class such as `hidden-xs`, `no-js-hidden` or `overflow-hidden` hides nothing from most readers.
    let is_partial = class.starts_with("hidden-")
        || class.contains(':')
        || ["overflow", "visually", "open", "no-js", "mobile", "small"].iter().any(|word| class.contains(word));
    !is_partial && ["hidden", "modal", "popup", "popover"].iter().any(|word| class.contains(word))
}

/// Returns whether a class such as `md:block` shows an element on a wide screen.
fn shows_when_wide(class: &str) -> bool {
    let is_for_wide = ["sm:", "md:", "lg:", "xl:"].iter().any(|prefix| class.starts_with(prefix));
    is_for_wide && ["block", "flex", "grid", "inline"].iter().any(|display| class.ends_with(display))
}
