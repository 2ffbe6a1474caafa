//! Proposes the rules that read given values from one page or row.

use std::collections::HashSet;

use scrape_dom::NodeId;
use serde_json::Value;

use crate::document::Scope;
use crate::locate::{self, Place, Source};
use crate::paths::{self, Axis, Guide, Path, Step, TEXT_NODE};
use crate::patterns::Pattern;
use crate::rule::{Reading, Rule};
use crate::value::Format;

/// How many places of a single value are used, and how many of one of a list's values.
const MAX_PLACES: usize = 8;
const MAX_PLACES_IN_LIST: usize = 3;
/// How many rules that are not ambiguous are kept from each of the groups that [`paths::to`] gives.
const KEPT_PER_GROUP: [usize; 3] = [5, 4, 3];
/// How many paths are tried from each group.
const TRIED_PER_GROUP: usize = 40;
/// How many regexes are tried for a value that is a part of a text.
const MAX_PATTERNS: usize = 4;
/// How many of a row's later siblings may hold its values.
const MAX_SIBLINGS_IN_ROW: usize = 3;
/// What a rule costs if it is right only because the value's element comes first among its matches.
const AMBIGUITY_COST: f32 = 1.6;

/// The values that a field has on one page or in one row.
#[derive(Clone)]
pub struct Example<'a> {
    pub scope: Scope<'a>,
    /// There are none if the field is empty there.
    pub values: Vec<Value>,
}

/// A rule that reads an example's value, or one of its list's values.
#[derive(Clone)]
pub struct Candidate {
    pub rule: Rule,
    pub path: Path,
    /// How likely it is to fail on another page, and how hard it is to read.
    pub cost: f32,
    /// What it reads from the example.
    pub reading: Reading,
    /// The innermost element of the place that it reads. Rules with different places are independent evidence.
    pub place: NodeId,
}

/// Returns the rules that read `wanted` from a scope. A rule for a list may read any other values too.
pub fn propose(scope: Scope, wanted: &Value, format: &Format, guide: &Guide) -> Vec<Candidate> {
    let mut proposer = Proposer { scope, wanted, format, tried: HashSet::new(), candidates: Vec::new() };
    let limit = if format.is_list { MAX_PLACES_IN_LIST } else { MAX_PLACES };
    let places = locate::find(scope, wanted, format, limit);
    for place in &places {
        let text_node = if let Source::TextNode(node) = place.source { Some(node) } else { None };
        for &target in &place.elements {
            for (group, kept) in paths::to(scope, target, text_node, guide).into_iter().zip(KEPT_PER_GROUP) {
                proposer.try_paths(place, group, kept);
            }
        }
    }

    if let Some(row) = scope.row.filter(|_| places.is_empty()) {
        let dom = scope.document.dom;
        let siblings = std::iter::successors(dom.next_sibling(row), |&sibling| dom.next_sibling(sibling));
        for sibling in siblings.take(MAX_SIBLINGS_IN_ROW) {
            for place in locate::find(Scope { row: Some(sibling), ..scope }, wanted, format, limit) {
                proposer.try_paths(&place, paths::beyond_row(scope.document, row, place.elements[0], guide.topic), 2);
            }
        }
    }
    proposer.candidates
}

struct Proposer<'a> {
    scope: Scope<'a>,
    wanted: &'a Value,
    format: &'a Format,
    /// The rules that have been tried, as they are written in a config.
    tried: HashSet<String>,
    candidates: Vec<Candidate>,
}

impl Proposer<'_> {
    /// Tries paths to a place in order, until `kept` of them have read the value without ambiguity.
    fn try_paths(&mut self, place: &Place, paths: Vec<Path>, kept: usize) {
        let mut patterns: Vec<Option<&Pattern>> = place.patterns.iter().take(MAX_PATTERNS).map(Some).collect();
        // Each path is then tried with several regexes, so fewer are kept.
        let kept = if patterns.is_empty() { kept } else { kept.div_ceil(3) };
        if patterns.is_empty() {
            patterns.push(None);
        }

        let mut clear_count = 0;
        for mut path in paths.into_iter().take(TRIED_PER_GROUP) {
            if place.source == Source::Script {
                path = path.then([Step::tag(TEXT_NODE, 0.0).along(Axis::Child)]);
            }
            let mut is_clear = false;
            for (index, &pattern) in patterns.iter().enumerate() {
                match self.try_rule(place, &path, pattern) {
                    Some(candidate) => is_clear |= !candidate.reading.is_ambiguous,
                    None if index == 0 => break,
                    None => {}
                }
            }
            clear_count += usize::from(is_clear);
            // A list's selector must be tried more widely, since reading one value says little about it.
            if clear_count >= if self.format.is_list { 3 * kept } else { kept } {
                return;
            }
        }
    }

    fn try_rule(&mut self, place: &Place, path: &Path, pattern: Option<&Pattern>) -> Option<&Candidate> {
        let rule = Rule {
            query: path.to_query(self.scope.row.is_some()),
            attribute: if let Source::Attribute(name) = &place.source { Some(name.clone()) } else { None },
            regex: pattern.map(|pattern| pattern.regex.clone()),
            format: self.format.clone(),
        };
        if !self.tried.insert(rule.to_config().to_string()) {
            return None;
        }
        let reading = rule.read(self.scope);
        let position = reading.values.iter().position(|value| self.format.is_same(self.wanted, value))?;

        let ambiguity_cost = if reading.is_ambiguous { AMBIGUITY_COST } else { 0.0 };
        let cost = place.cost + path.cost() + pattern.map_or(0.0, |pattern| pattern.cost) + ambiguity_cost;
        // The first match may be another place that has the same value.
        let element = reading.elements[position];
        let place = if place.elements.contains(&element) { place.elements[0] } else { element };
        self.candidates.push(Candidate { rule, path: path.clone(), cost, reading, place });
        self.candidates.last()
    }
}
