//! Finds the rows of a list from the values in one of them, and proposes the selectors for `each`.

use std::collections::{HashSet, VecDeque};

use scrape_dom::NodeId;

use crate::document::Document;
use crate::names::Topic;
use crate::paths::{self, Path, Test};
use crate::rule::Query;
use crate::template::{share_in_common, structure_of};

/// How many ways to group the values are tried. They differ if the page shows the row twice.
const MAX_GROUPS: usize = 3;
/// A row may be this many levels above the smallest element that holds its values.
const MAX_LEVELS: usize = 4;
/// How many selectors are tried for each element that could be the row.
const MAX_PATHS: usize = 40;
/// How many of those are narrowed, if they match other elements too.
const MAX_NARROWED_PATHS: usize = 3;
/// An element at the same depth as a row is a row too if it has this much of the same structure.
const MIN_SHARED_STRUCTURE: f32 = 0.4;
/// What a unit of a selector's cost takes from its score, which is 1 if it matches just the rows.
const COST_WEIGHT: f32 = 0.015;
/// The elements whose children are rows, even if a row's values are spread over several of them.
const LIST_TAGS: [&str; 5] = ["dl", "ol", "ul", "table", "tbody"];

/// A selector for `each`.
pub struct RowChoice {
    pub query: Query,
    /// The row that holds the given values.
    pub row: NodeId,
    pub cost: f32,
    score: f32,
}

/// Returns the selectors for the rows, the best first. `places` has, for each value, the elements that show it.
pub fn choices(document: &Document, places: &[Vec<NodeId>]) -> Vec<RowChoice> {
    let mut choices = Vec::new();
    for (rank, group) in groups(document, places).into_iter().enumerate() {
        for row in possible_rows(document, &group) {
            let peers = peers_of(document, row);
            // The main list is more often long than short, and more often the tightest group than another.
            let bonus = 0.02 * (peers.len() as f32).ln() - 0.02 * rank as f32;
            choices.extend(
                selectors_for(document, row, &peers).into_iter().map(|it| RowChoice { score: it.score + bonus, ..it }),
            );
        }
    }
    choices.sort_by(|first, second| second.score.total_cmp(&first.score));
    choices
}

/// One place of each value, chosen to be near each other.
struct Group {
    /// The smallest element that holds them all.
    holder: NodeId,
    /// The first of them in the page.
    first: NodeId,
}

/// Returns the tightest groups.
fn groups(document: &Document, places: &[Vec<NodeId>]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for &start in places.iter().min_by_key(|elements| elements.len()).into_iter().flatten() {
        let mut group = Group { holder: start, first: start };
        for elements in places {
            let distance = |element: &&NodeId| {
                let size = document.subtree(document.common_ancestor(start, **element)).len();
                (size, document.position(**element).abs_diff(document.position(start)))
            };
            let Some(&nearest) = elements.iter().min_by_key(distance) else { return Vec::new() };
            group.holder = document.common_ancestor(group.holder, nearest);
            group.first = std::cmp::min_by_key(group.first, nearest, |&element| document.position(element));
        }
        if groups.iter().all(|other| other.holder != group.holder) {
            groups.push(group);
        }
    }
    groups.sort_by_key(|group| document.subtree(group.holder).len());
    groups.truncate(MAX_GROUPS);
    groups
}

/// Returns the elements that could be the row of a group, from the inside.
fn possible_rows(document: &Document, group: &Group) -> Vec<NodeId> {
    let dom = document.dom;
    let mut smallest = group.holder;
    // The cells of a table's row all look alike, so a value alone in one stands for the row.
    if document.text_range(smallest).len() <= 1
        && let Some(row) = document.self_and_ancestors(smallest).take(MAX_LEVELS).find(|&outer| dom.tag(outer) == "tr")
    {
        smallest = row;
    }
    let is_whole_list = LIST_TAGS.contains(&dom.tag(smallest)) && dom.children(smallest).count() > 4;
    if is_whole_list || peers_of(document, smallest).len() < 2 {
        let Some(child) = document.child_around(smallest, group.first) else { return Vec::new() };
        return vec![child];
    }

    let peers = peers_of(document, smallest);
    let holds_one = |outer: &NodeId| peers.iter().filter(|&&peer| document.contains(*outer, peer)).count() == 1;
    document.self_and_ancestors(smallest).take(MAX_LEVELS + 1).take_while(holds_one).collect()
}

/// Returns the elements that seem to be rows of the same list, including this one.
fn peers_of(document: &Document, row: NodeId) -> Vec<NodeId> {
    let dom = document.dom;
    let tags_around = |element: NodeId| document.self_and_ancestors(element).map(|outer| dom.tag(outer));
    let structure = structure_of(document, row);
    let classes: HashSet<&str> = document.classes(row).collect();

    let is_peer = |other: &NodeId| {
        if !tags_around(*other).eq(tags_around(row)) {
            return false;
        }
        let shared_classes = share_in_common(&classes, &document.classes(*other).collect());
        let shared_structure = share_in_common(&structure, &structure_of(document, *other));
        // Nothing but its class tells an element with no children from others.
        let is_alike = shared_structure >= MIN_SHARED_STRUCTURE && (shared_classes > 0.0 || !structure.is_empty());
        is_alike || (!classes.is_empty() && shared_classes == 1.0 && shared_structure > 0.0)
    };
    document.whole().elements().iter().copied().filter(is_peer).collect()
}

/// Returns the selectors that match `row`, each scored by how nearly its matches are the `peers`.
pub fn selectors_for(document: &Document, row: NodeId, peers: &[NodeId]) -> Vec<RowChoice> {
    let topic = Topic::new(["card item product result row"]);
    let mut paths = paths::by_names(document.whole(), row, &topic);
    let own_steps = paths::naming(document, row, &topic);
    for &inner in document.subtree(row)[1..].iter().take(8) {
        let Some(mark) = paths::naming(document, inner, &topic).into_iter().next() else { continue };
        let has_mark = Test::Has(Box::new(mark.clone()));
        paths.extend(own_steps.iter().take(2).map(|step| Path(vec![step.and(has_mark.clone(), mark.cost)])));
    }
    paths.sort_by(|first, second| first.cost().total_cmp(&second.cost()));

    let peer_numbers: HashSet<u32> = peers.iter().map(|peer| peer.number()).collect();
    let mut choices: Vec<RowChoice> = Vec::new();
    let mut narrowed_count = 0;
    let mut pending: VecDeque<Path> = paths.into_iter().take(MAX_PATHS).collect();
    while let Some(path) = pending.pop_front() {
        let query = path.to_query(false);
        let rows = query.elements(document.whole());
        let is_nested = rows.windows(2).any(|pair| document.contains(pair[0], pair[1]));
        if rows.len() < 2 || !rows.contains(&row) {
            continue;
        }
        let others: Vec<NodeId> = rows.iter().copied().filter(|it| !peer_numbers.contains(&it.number())).collect();
        if !others.is_empty() && narrowed_count < MAX_NARROWED_PATHS {
            narrowed_count += 1;
            pending.extend(paths::narrowed(document.whole(), &path, row, &others, &topic));
        }
        if !is_nested {
            let share = share_in_common(&peer_numbers, &rows.iter().map(|it| it.number()).collect());
            choices.push(RowChoice { query, row, cost: path.cost(), score: share - COST_WEIGHT * path.cost() });
        }
    }
    choices.sort_by(|first, second| second.score.total_cmp(&first.score));
    choices
}
