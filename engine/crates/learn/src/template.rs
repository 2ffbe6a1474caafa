//! What pages of one kind have in common: their fixed texts, and the markup around each value.

use std::collections::{HashMap, HashSet};

use scrape_dom::NodeId;

use crate::document::{Document, Scope};
use crate::names::is_generated;

/// A label is looked for among this many text nodes before a value.
const MAX_LABEL_DISTANCE: usize = 3;
/// This many levels of markup around two elements are compared.
const COMPARED_LEVELS: usize = 6;

/// The texts of several pages or rows, each with the number of them that have it.
pub struct Template<'a> {
    counts: HashMap<&'a str, usize>,
    scope_count: usize,
}

impl<'a> Template<'a> {
    /// Counts the texts of these pages or rows.
    pub fn new(scopes: &[Scope<'a>]) -> Self {
        let mut counts = HashMap::new();
        for scope in scopes {
            let texts: HashSet<&str> = scope.text_range().map(|node| scope.document.folded_node(node)).collect();
            for text in texts {
                *counts.entry(text).or_default() += 1;
            }
        }
        Self { counts, scope_count: scopes.len() }
    }

    /// Returns whether there are several pages, so that their texts can be compared.
    pub fn has_evidence(&self) -> bool {
        self.scope_count > 1
    }

    /// Returns whether a folded text is on enough of the pages to be a label, which some of them may lack.
    pub fn is_repeated(&self, text: &str) -> bool {
        self.counts.get(text).is_some_and(|&count| count > 1 && 3 * count >= self.scope_count)
    }

    /// Returns whether a folded text is on nearly all the pages.
    pub fn is_fixed(&self, text: &str) -> bool {
        self.counts.get(text).is_some_and(|&count| count > 1 && 5 * count >= 4 * self.scope_count)
    }

    /// Returns the nearest repeated text before an element, folded.
    pub fn label_of<'b>(&self, scope: Scope<'b>, element: NodeId) -> Option<&'b str> {
        let document = scope.document;
        let before = (scope.text_range().start..document.text_range(element).start).rev();
        let texts = before.map(|node| document.folded_node(node)).filter(|text| text.contains(char::is_alphabetic));
        texts.take(MAX_LABEL_DISTANCE).find(|text| self.is_repeated(text))
    }
}

/// Returns how alike two elements and their nearest ancestors are, from 0 to 1. The inner levels count most.
pub fn markup_likeness(first: (&Document, NodeId), second: (&Document, NodeId)) -> f32 {
    let levels = first.0.self_and_ancestors(first.1).zip(second.0.self_and_ancestors(second.1));
    let mut likeness = 0.0;
    let mut total_weight = 0.0;
    let mut weight = 1.0;
    for (one, other) in levels.take(COMPARED_LEVELS) {
        if first.0.dom.tag(one) == second.0.dom.tag(other) {
            likeness += weight * (0.4 + 0.6 * share_in_common(&names_of(first.0, one), &names_of(second.0, other)));
        }
        total_weight += weight;
        weight *= 0.75;
    }
    likeness / total_weight
}

fn names_of<'a>(document: &Document<'a>, element: NodeId) -> HashSet<&'a str> {
    let others = ["id", "itemprop"].into_iter().filter_map(|name| document.dom.attribute(element, name));
    document.classes(element).chain(others.filter(|name| !is_generated(name))).collect()
}

/// Returns the pairs of tag and first class that occur inside an element, or the tag alone where it has no class.
pub fn structure_of<'a>(document: &Document<'a>, element: NodeId) -> HashSet<(&'a str, &'a str)> {
    let describe = |&inner: &NodeId| (document.dom.tag(inner), document.classes(inner).next().unwrap_or_default());
    document.subtree(element)[1..].iter().map(describe).collect()
}

/// Returns the share of their members that two sets have in common. It is 1 if both are empty.
pub fn share_in_common<T: Eq + std::hash::Hash>(first: &HashSet<T>, second: &HashSet<T>) -> f32 {
    let total = first.len() + second.len();
    if total == 0 { 1.0 } else { 2.0 * first.intersection(second).count() as f32 / total as f32 }
}
