//! Proposes paths to an element. A path may match other elements too, so each must still be tried.

mod labels;
mod path;
mod steps;

use scrape_dom::NodeId;

pub use self::path::{Axis, Path, Step, TEXT_NODE, Test, is_identifier, is_quotable};
pub use self::steps::naming;
use crate::document::{Document, Scope};
use crate::names::Topic;
use crate::template::Template;

/// How many of an element's own names are combined with those of its ancestors.
const MAX_OWN_STEPS: usize = 4;
/// How many names of ancestors are used.
const MAX_ANCHORS: usize = 10;
/// No ancestor further up than this is used.
const MAX_ANCHOR_LEVELS: usize = 12;
/// What each level between an ancestor and the element costs, since a nearer one says more about the element.
const LEVEL_COST: f32 = 0.08;
/// A bare tag is vague on a whole page, but costs this share of that inside an element with a name.
const INNER_TAG_SHARE: f32 = 0.35;

/// How many starts are tried for a path that leads to other elements too, and how many of them are kept.
const MAX_TRIED_STARTS: usize = 60;
const MAX_NARROWED: usize = 3;

/// What steers the choice of names and labels.
pub struct Guide<'a> {
    pub topic: &'a Topic,
    pub template: &'a Template<'a>,
}

/// Returns the paths to an element or to one of its text nodes, in groups that fail in different ways: those that go
/// by names, by labels and by position. Each group has its cheapest path first.
pub fn to(scope: Scope, target: NodeId, text_node: Option<usize>, guide: &Guide) -> [Vec<Path>; 3] {
    let mut named = by_names(scope, target, guide.topic);
    let mut positional = by_position(scope, target, guide.topic);
    if let Some(node) = text_node {
        let own_text = Step::tag(TEXT_NODE, 0.0).along(Axis::Child);
        let counted = own_text.and(Test::IsNotBlank, 0.0).and(Test::Position(text_position(scope, node)), 2.0);
        positional = named.iter().chain(&positional).map(|path| path.then([counted.clone()])).collect();
        named = named.iter().map(|path| path.then([own_text.clone()])).collect();
        if let Some(previous) = scope.document.texts[node].previous_element {
            let next_text = Step::tag(TEXT_NODE, 1.0).along(Axis::Next);
            named.extend(by_names(scope, previous, guide.topic).iter().map(|path| path.then([next_text.clone()])));
        }
    }

    let mut groups = [named, labels::paths(scope, target, text_node, guide), positional];
    for paths in &mut groups {
        paths.sort_by(|first, second| first.cost().total_cmp(&second.cost()));
    }
    groups
}

/// Returns the position, from 1, of a text node among those of its parent.
fn text_position(scope: Scope, node: usize) -> usize {
    let texts = &scope.document.texts;
    let parent = texts[node].parent;
    (scope.document.text_range(parent).start..=node).filter(|&earlier| texts[earlier].parent == parent).count()
}

/// An ancestor that a path can start from.
struct Anchor {
    element: NodeId,
    step: Step,
}

/// Returns the best names of the elements around `target`.
fn anchors(scope: Scope, target: NodeId, topic: &Topic) -> Vec<Anchor> {
    let mut anchors = Vec::new();
    for (level, element) in scope.ancestors(target).take(MAX_ANCHOR_LEVELS).enumerate() {
        let is_vague = |step: &Step| matches!(step.tag.as_deref(), Some("div" | "span" | "body" | "tbody" | "head"));
        for mut step in naming(scope.document, element, topic).into_iter().filter(|step| !is_vague(step)).take(2) {
            step.cost += LEVEL_COST * level as f32;
            anchors.push(Anchor { element, step });
        }
    }
    anchors.sort_by(|first, second| first.step.cost.total_cmp(&second.step.cost));
    anchors.truncate(MAX_ANCHORS);
    anchors
}

/// Returns the best steps to an element from an ancestor that has been named.
fn inner_steps(document: &Document, target: NodeId, topic: &Topic) -> Vec<Step> {
    let mut inner = naming(document, target, topic);
    inner.retain(|step| !step.tests.is_empty());
    inner.truncate(MAX_OWN_STEPS - 1);
    let tag = steps::by_tag(document, target);
    inner.push(Step { cost: tag.cost * INNER_TAG_SHARE, ..tag });
    inner
}

/// Returns the paths that go by the names of an element and of up to two ancestors.
pub fn by_names(scope: Scope, target: NodeId, topic: &Topic) -> Vec<Path> {
    let document = scope.document;
    if target == scope.root() && scope.row.is_some() {
        return vec![Path::default()];
    }

    let own_steps = naming(document, target, topic);
    let mut paths: Vec<Path> = own_steps.iter().map(|step| Path(vec![step.clone()])).collect();
    let names: Vec<&Step> = own_steps.iter().filter(|step| !step.tests.is_empty()).take(MAX_OWN_STEPS).collect();
    for (index, &name) in names.iter().enumerate() {
        let tag = Some(document.dom.tag(target).to_owned());
        paths.push(Path(vec![Step { tag, cost: name.cost + 0.3, ..name.clone() }]));
        let pairs = names[index + 1..].iter().map(|other| name.and(other.tests[0].clone(), other.cost / 2.0));
        paths.extend(pairs.map(|step| Path(vec![step])));
    }

    let inner = inner_steps(document, target, topic);
    let anchors = anchors(scope, target, topic);
    for anchor in &anchors {
        let start = Path(vec![anchor.step.clone()]);
        paths.extend(inner.iter().map(|step| start.then([step.clone()])));
        paths.push(start.then(children_down(document, anchor.element, target, false)));
        for nearer in anchors.iter().filter(|it| it.element != anchor.element) {
            if document.contains(anchor.element, nearer.element) {
                paths.extend(inner.iter().map(|step| start.then([nearer.step.clone(), step.clone()])));
            }
        }
    }
    if let Some(row) = scope.row {
        let mut from_row = children_down(document, row, target, false);
        // A path of bare tags says no more than the last tag alone.
        from_row[0].cost += 1.5;
        paths.push(Path(from_row));
    }
    paths
}

/// Returns the paths that count siblings somewhere.
pub fn by_position(scope: Scope, target: NodeId, topic: &Topic) -> Vec<Path> {
    let document = scope.document;
    if target == scope.root() {
        return Vec::new();
    }
    // This one always matches the target alone.
    let mut from_root = Path(children_down(document, scope.root(), target, true));
    from_root.0[0].cost += 2.0;
    if scope.row.is_none() {
        from_root.0[0].axis = Axis::Descendant;
    }
    let mut paths = vec![from_root];

    let mut starts: Vec<(NodeId, Path)> = Vec::from_iter(scope.row.map(|row| (row, Path::default())));
    starts.extend(anchors(scope, target, topic).into_iter().map(|anchor| (anchor.element, Path(vec![anchor.step]))));
    for (outer, start) in starts {
        paths.push(start.then(children_down(document, outer, target, true)));
        // Counting at one level is often enough.
        for counted in document.self_and_ancestors(target).take_while(|&element| element != outer).take(4) {
            let by_position = Some(steps::by_position(document, counted)).filter(|step| !step.tests.is_empty());
            for step in by_position.into_iter().chain(steps::as_last(document, counted)) {
                let is_child = document.dom.parent(counted) == Some(outer) && !start.0.is_empty();
                let to_counted = start.then([step.along(if is_child { Axis::Child } else { Axis::Descendant })]);
                paths.extend(descend(document, counted, target, topic).into_iter().map(|way| to_counted.then(way.0)));
            }
        }
    }
    paths
}

/// Returns a step for each level from `outer` down to `target`.
fn children_down(document: &Document, outer: NodeId, target: NodeId, counts_siblings: bool) -> Vec<Step> {
    let step_to = |element: NodeId| {
        let bare = Step::tag(document.dom.tag(element), 0.85).along(Axis::Child);
        if counts_siblings { steps::by_position(document, element) } else { bare }
    };
    let mut steps: Vec<Step> = document.self_and_ancestors(target).take_while(|&it| it != outer).map(step_to).collect();
    steps.reverse();
    steps
}

/// Returns the ways from `outer` down to `target`. If they are the same element, the one way has no steps.
pub fn descend(document: &Document, outer: NodeId, target: NodeId, topic: &Topic) -> Vec<Path> {
    if outer == target {
        return vec![Path::default()];
    }
    let mut ways: Vec<Path> = inner_steps(document, target, topic).into_iter().map(|step| Path(vec![step])).collect();
    ways.push(Path(children_down(document, outer, target, true)));
    ways
}

/// Returns the paths from a row to an element in one of the row's later siblings, as from a `dt` to its `dd`.
pub fn beyond_row(document: &Document, row: NodeId, target: NodeId, topic: &Topic) -> Vec<Path> {
    let dom = document.dom;
    let Some(sibling) = dom.parent(row).and_then(|parent| document.child_around(parent, target)) else {
        return Vec::new();
    };
    let later = std::iter::successors(dom.next_sibling(row), |&element| dom.next_sibling(element));
    // Going one sibling at a time ensures that a row which lacks the value does not get that of the next row.
    let step_to = |element| {
        Step::test(Test::Position(1), 1.0).along(Axis::Later).and(Test::HasTag(dom.tag(element).to_owned()), 0.0)
    };
    let start = Path(later.take_while(|&element| element != sibling).chain([sibling]).map(step_to).collect());
    descend(document, sibling, target, topic).into_iter().map(|way| start.then(way.0)).collect()
}

/// Returns versions of a path that start from an element around `target` that holds none of the `unwanted` elements,
/// which the path also leads to. That tells a product from the related ones that have the same markup.
pub fn narrowed(scope: Scope, path: &Path, target: NodeId, unwanted: &[NodeId], topic: &Topic) -> Vec<Path> {
    let document = scope.document;
    let holds_none = |outer: &NodeId| unwanted.iter().all(|&other| !document.contains(*outer, other));
    let outers: Vec<NodeId> = scope.ancestors(target).take_while(holds_none).collect();
    let Some(&outermost) = outers.last() else { return Vec::new() };

    let names = outers.iter().flat_map(|&outer| naming(document, outer, topic).into_iter().take(2));
    let mut starts: Vec<Path> = names.filter(|step| !step.tests.is_empty()).map(|step| Path(vec![step])).collect();
    starts.extend(by_names(scope, outermost, topic));
    starts.extend(by_position(scope, outermost, topic));
    starts.sort_by(|first, second| first.cost().total_cmp(&second.cost()));

    let leads_only_there = |start: &Path| {
        let matches = start.to_query(scope.row.is_some()).elements(scope);
        matches.iter().any(|&it| document.contains(it, target)) && matches.iter().all(holds_none)
    };
    let clear_starts = starts.into_iter().take(MAX_TRIED_STARTS).filter(leads_only_there).take(MAX_NARROWED);
    clear_starts.map(|start| start.then(path.0.clone())).collect()
}
