//! Paths that find a value by a label near it, as a reader does.

use scrape_dom::NodeId;

use super::path::{Axis, Path, Step, TEXT_NODE, Test, is_quotable};
use super::steps::{self, TOPIC_DISCOUNT};
use super::{Guide, descend};
use crate::document::{Document, Scope};

/// How many text nodes before a value, and how many after it, may be its label.
const MAX_NODES_BEFORE: usize = 4;
const MAX_NODES_AFTER: usize = 1;
const MAX_LABEL_BYTES: usize = 40;
/// An element with more text nodes than this is too large to be known by a label somewhere in it.
const MAX_CONTAINER_NODES: usize = 12;
/// The elements with one tag may hold the page's text this many times over, and still be tested by their whole text.
const MAX_NESTING: usize = 2;

const LABEL_COST: f32 = 1.0;
/// What each text node between a label and its value costs.
const DISTANCE_COST: f32 = 0.8;
/// What a text costs that is not marked as a label, if there is no other page to show that it is one.
const UNMARKED_COST: f32 = 2.5;

/// A text that stays the same from page to page.
struct Label {
    /// Its position in the page's text nodes.
    node: usize,
    /// Its text, without the punctuation around it.
    words: String,
    cost: f32,
}

/// Returns the paths to `target` from the labels near it. If the value is one of the target's text nodes, `text_node`
/// is that node's position and the paths lead to it.
pub fn paths(scope: Scope, target: NodeId, text_node: Option<usize>, guide: &Guide) -> Vec<Path> {
    let document = scope.document;
    let own_nodes = text_node.map_or_else(|| document.text_range(target), |node| node..node + 1);
    let in_scope = scope.text_range();
    let has_words = |node: &usize| document.texts[*node].text.contains(char::is_alphanumeric);
    let before = (in_scope.start..own_nodes.start).rev().filter(has_words).take(MAX_NODES_BEFORE);
    let after = (own_nodes.end..in_scope.end).filter(has_words).take(MAX_NODES_AFTER);

    let mut paths = Vec::new();
    for (distance, node) in before.enumerate().chain(after.map(|node| (1, node))) {
        let Some(label) = label_at(scope, node, distance, guide) else { continue };
        if text_node.is_none() {
            paths.extend(through_container(scope, &label, target, guide));
        }
        if node >= own_nodes.start {
            continue;
        }
        match text_node {
            Some(_) => paths.extend(to_text_after(scope, &label, target, guide)),
            None => paths.extend(through_siblings(scope, &label, target, guide)),
        }
        if node + 1 == own_nodes.start && own_nodes.len() == 1 {
            let next_text = Step::tag(TEXT_NODE, 2.2).along(Axis::Following).and(Test::IsNotBlank, 0.0);
            paths.extend(text_steps(scope, &label).map(|step| Path(vec![step, next_text.clone()])));
        }
    }
    paths
}

fn label_at(scope: Scope, node: usize, distance: usize, guide: &Guide) -> Option<Label> {
    let document = scope.document;
    let text = &document.texts[node].text;
    let words = text.trim_matches(|c: char| !c.is_alphanumeric() && !matches!(c, '(' | ')'));
    if words.len() > MAX_LABEL_BYTES || !words.contains(char::is_alphabetic) || !is_quotable(words) {
        return None;
    }

    let mut cost = LABEL_COST + DISTANCE_COST * distance as f32;
    let is_marked =
        text.ends_with(':') || matches!(document.dom.tag(document.texts[node].parent), "th" | "dt" | "label");
    if guide.topic.is_in(words) {
        cost -= TOPIC_DISCOUNT;
    } else if !is_marked {
        cost += if guide.template.has_evidence() { DISTANCE_COST } else { UNMARKED_COST };
    }
    let is_label = !guide.template.has_evidence() || guide.template.is_repeated(document.folded_node(node));
    (is_label || is_marked).then(|| Label { node, words: words.to_owned(), cost })
}

/// Returns the paths to `element` that go by the label inside it.
fn to_labelled(scope: Scope, label: &Label, element: NodeId, guide: &Guide) -> Vec<Path> {
    let document = scope.document;
    let says = Test::Says(label.words.clone());
    let tag = Step::tag(document.dom.tag(element), label.cost);
    let best_name = steps::naming(document, element, guide.topic).into_iter().find(|step| !step.tests.is_empty());
    let named = best_name.filter(|step| !is_large(document, element) && !is_nested(scope, step));
    let mut paths: Vec<Path> = named.map(|step| Path(vec![step.and(says.clone(), label.cost)])).into_iter().collect();

    if !is_nested(scope, &tag) {
        paths.push(Path(vec![tag.and(says, 0.0)]));
        let whole_text = document.dom.text_up_to(element, 2 * MAX_LABEL_BYTES);
        if whole_text.len() <= MAX_LABEL_BYTES && is_quotable(&whole_text) {
            paths.push(Path(vec![tag.and(Test::SaysExactly(whole_text), 0.3)]));
        }
        return paths;
    }

    let node = &document.texts[label.node];
    let holder = Step::tag(document.dom.tag(node.parent), label.cost);
    let exact = is_quotable(&node.text).then(|| holder.and(Test::OwnTextIs(node.text.clone()), 0.2));
    let up = (node.parent != element).then(|| Step { cost: 0.3, ..tag.along(Axis::Ancestor) });
    for start in exact.into_iter().chain([holder.and(Test::OwnTextSays(label.words.clone()), 0.4)]) {
        paths.push(Path(vec![start]).then(up.clone()));
    }
    paths
}

fn is_large(document: &Document, element: NodeId) -> bool {
    document.text_range(element).len() > MAX_CONTAINER_NODES
}

/// Returns whether the elements that a step matches hold the same texts several times over, as those of a layout do. A
/// test of their whole text would then be slow, and would match the outer ones too.
fn is_nested(scope: Scope, step: &Step) -> bool {
    let document = scope.document;
    let matches = Path(vec![step.clone()]).to_query(scope.row.is_some()).elements(scope);
    let length: usize = matches.into_iter().map(|element| document.folded_text(element).len()).sum();
    length > MAX_NESTING * document.folded_text(scope.root()).len()
}

/// Returns the steps to the label's own text node.
fn text_steps(scope: Scope, label: &Label) -> impl Iterator<Item = Step> {
    let text = &scope.document.texts[label.node].text;
    let step = Step::tag(TEXT_NODE, label.cost);
    let exact = is_quotable(text).then(|| step.and(Test::SaysExactly(text.clone()), 0.3));
    exact.into_iter().chain([step.and(Test::Says(label.words.clone()), 0.5)])
}

/// Returns paths such as `th:contains('Weight') + td`.
fn through_siblings(scope: Scope, label: &Label, target: NodeId, guide: &Guide) -> Vec<Path> {
    let document = scope.document;
    let label_node = &document.texts[label.node];
    let parent = document.common_ancestor(label_node.parent, target);
    let Some(branch) = document.child_around(parent, target) else { return Vec::new() };
    let (starts, before_branch) = match document.child_around(parent, label_node.parent) {
        Some(element) => (to_labelled(scope, label, element, guide), Some(element)),
        None => (text_steps(scope, label).map(|step| Path(vec![step])).collect(), label_node.previous_element),
    };

    let tag = document.dom.tag(branch);
    let is_next = document.dom.previous_sibling(branch) == before_branch;
    let mut sideways = vec![Step::tag(tag, 1.6).along(Axis::Later)];
    if is_next {
        sideways.push(Step::tag(tag, 0.2).along(Axis::Next));
    }

    let mut paths = Vec::new();
    for way_down in descend(document, branch, target, guide.topic) {
        for start in &starts {
            paths.extend(sideways.iter().map(|step| start.then([step.clone()]).then(way_down.0.clone())));
        }
    }
    paths
}

/// Returns paths such as `li:contains('Weight') span`.
fn through_container(scope: Scope, label: &Label, target: NodeId, guide: &Guide) -> Vec<Path> {
    let document = scope.document;
    let container = document.common_ancestor(document.texts[label.node].parent, target);
    if container == scope.root() || is_large(document, container) {
        return Vec::new();
    }
    let mut paths = Vec::new();
    for mut start in to_labelled(scope, label, container, guide) {
        start.0[0].cost += 0.2;
        paths.extend(descend(document, container, target, guide.topic).into_iter().map(|way| start.then(way.0)));
    }
    paths
}

/// Returns paths such as `//b[contains(., 'Weight')]/following-sibling::text()[1]`.
fn to_text_after(scope: Scope, label: &Label, parent: NodeId, guide: &Guide) -> Vec<Path> {
    let document = scope.document;
    let Some(element) = document.child_around(parent, document.texts[label.node].parent) else { return Vec::new() };
    let starts = to_labelled(scope, label, element, guide);
    let next_text = Step::tag(TEXT_NODE, 0.2).along(Axis::Next);
    let ends = [next_text.and(Test::IsNotBlank, 0.4), next_text];
    starts.iter().flat_map(|start| ends.iter().map(|end| start.then([end.clone()]))).collect()
}
