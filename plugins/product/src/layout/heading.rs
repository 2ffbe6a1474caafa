//! Finds the element that holds the product's name, by its tag and by how well its text matches the page's titles.

use reading::words::{similarity, title_words};

use super::{Layout, hints, url_path};

// What a candidate earns for its kind. Its similarity to a title, from 0 to 1, is added to this.
const ONLY_H1_WEIGHT: f64 = 0.6;
const H1_WEIGHT: f64 = 0.35;
const SUBHEADING_WEIGHT: f64 = 0.1;
const TITLE_HINT_WEIGHT: f64 = 0.05;

/// What a candidate loses if it is hidden or is a link.
const HIDDEN_OR_LINK_PENALTY: f64 = 0.3;
/// What a candidate loses if it is a link to the home page, as the name of the shop is.
const HOME_LINK_PENALTY: f64 = 0.6;
/// A candidate must score more than this. A visible `<h1>` that is not a link does, even if it matches no title.
const SCORE_THRESHOLD: f64 = 0.34;
/// Scores are rounded down to steps, so that a slightly better match does not beat an earlier element.
const STEPS_PER_POINT: f64 = 20.0;
/// The length from which a text is too long to be a name.
const LENGTH_LIMIT: usize = 400;

/// Returns the best candidate, or the first of the best. `titles` holds the words of each of the page's titles.
pub(super) fn find(layout: &Layout, titles: &[Vec<String>]) -> Option<usize> {
    let has_one_h1 = layout.tree.elements_by_tag("h1").filter(|&h1| layout.text_length(h1) > 0).count() == 1;

    let mut best = None;
    let mut best_steps = 0;
    for index in 0..layout.tree.len() {
        let Some(score) = score(layout, index, titles, has_one_h1) else { continue };
        let steps = (score * STEPS_PER_POINT) as u32;
        if score > SCORE_THRESHOLD && steps > best_steps {
            best = Some(index);
            best_steps = steps;
        }
    }
    best
}

/// Scores a node as the page's heading. Returns `None` if the node is not a candidate.
fn score(layout: &Layout, index: usize, titles: &[Vec<String>], has_one_h1: bool) -> Option<f64> {
    let tree = layout.tree;
    let node = &tree[index];
    let weight = match node.heading_level() {
        Some(1) if has_one_h1 => ONLY_H1_WEIGHT,
        Some(1) => H1_WEIGHT,
        Some(_) => SUBHEADING_WEIGHT,
        None if layout.has_hint(index, hints::TITLE) => TITLE_HINT_WEIGHT,
        None => return None,
    };
    if !(1..LENGTH_LIMIT).contains(&layout.text_length(index)) {
        return None;
    }

    let words = title_words(&tree.text(index));
    let similarity = titles.iter().map(|title| similarity(&words, title)).fold(0.0, f64::max);
    let is_link = node.tag == "a" || tree[node.parent].tag == "a";
    let penalty = if holds_only_home_link(layout, index) {
        HOME_LINK_PENALTY
    } else if layout.hidden[index] || is_link {
        HIDDEN_OR_LINK_PENALTY
    } else {
        0.0
    };
    Some(similarity + weight - penalty)
}

fn holds_only_home_link(layout: &Layout, index: usize) -> bool {
    let leads_home = |href: &str| href.contains('/') && !href.contains(['?', '#']) && url_path(href).is_empty();
    layout.tree.children(index).any(|child| {
        layout.tree[child].attr("href").is_some_and(leads_home)
            && layout.text_length(child) == layout.text_length(index)
    })
}
