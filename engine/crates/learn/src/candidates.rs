//! Proposes the rules that read given values from one page or row.

use std::collections::HashSet;

use scrape_dom::NodeId;
use serde_json::Value;

use crate::document::Scope;
use crate::locate::{self, Place, Source};
use crate::names::Topic;
use crate::paths::{self, Axis, Guide, Path, Step, TEXT_NODE};
use crate::patterns::Pattern;
use crate::rule::{Reading, Rule};
use crate::value::Format;

/// How many places of a single value are used, and how many of one of a list's values.
const MAX_PLACES: usize = 8;
const MAX_PLACES_IN_LIST: usize = 3;
/// How many places are searched for the one that the user has clicked.
const MAX_PLACES_IF_POINTED: usize = 200;
/// How many rules that are not ambiguous are kept from each of the groups that [`paths::to`] gives.
const KEPT_PER_GROUP: [usize; 3] = [5, 4, 3];
/// How many paths are tried from each group.
const TRIED_PER_GROUP: usize = 40;
/// How many paths of each group are tried for one that can be narrowed, and how many elements that may match.
const NARROWED_PER_GROUP: usize = 6;
const MAX_NARROWED_MATCHES: usize = 20;
/// How many regexes are tried for a value that is a part of a text.
const MAX_PATTERNS: usize = 4;
/// How many of a row's later siblings may hold its values.
const MAX_SIBLINGS_IN_ROW: usize = 3;
/// What a rule costs if it is right only because the value's element comes first among its matches.
const AMBIGUITY_COST: f32 = 2.2;

/// The values that a field has on one page or in one row.
#[derive(Clone)]
pub struct Example<'a> {
    pub scope: Scope<'a>,
    /// There are none if the field is empty there.
    pub values: Vec<Value>,
    /// The element that the user has clicked, if any.
    pub pointed_at: Option<NodeId>,
}

impl Example<'_> {
    /// Returns whether an element is the one that the user has clicked, or is inside it or around it.
    pub fn is_pointed_at(&self, element: NodeId) -> bool {
        let document = self.scope.document;
        self.pointed_at
            .is_some_and(|clicked| document.contains(clicked, element) || document.contains(element, clicked))
    }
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

/// Returns the rules that read `wanted` from an example's scope. A rule for a list may read any other values too.
pub fn propose(example: &Example, wanted: &Value, format: &Format, guide: &Guide) -> Vec<Candidate> {
    let scope = example.scope;
    let mut proposer =
        Proposer { example, topic: guide.topic, wanted, format, tried: HashSet::new(), candidates: Vec::new() };
    let limit = if format.is_list { MAX_PLACES_IN_LIST } else { MAX_PLACES };
    let mut places =
        locate::find(scope, wanted, format, if example.pointed_at.is_some() { MAX_PLACES_IF_POINTED } else { limit });
    places.sort_by_key(|place| !example.is_pointed_at(place.elements[0]));
    places.truncate(limit);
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
    example: &'a Example<'a>,
    topic: &'a Topic,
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
        let mut unclear = Vec::new();
        for path in paths.into_iter().take(TRIED_PER_GROUP) {
            let is_clear = self.try_path(place, &path, &patterns);
            clear_count += usize::from(is_clear);
            if !is_clear || self.format.is_list {
                unclear.push(path);
            }
            // A list's selector must be tried more widely, since reading one value says little about it.
            if clear_count >= if self.format.is_list { 3 * kept } else { kept } {
                break;
            }
        }

        let mut narrowed = unclear.iter().take(NARROWED_PER_GROUP).map(|path| self.narrow(place, path));
        for path in narrowed.find(|paths| !paths.is_empty()).unwrap_or_default() {
            self.try_path(place, &path, &patterns);
        }
    }

    /// Tries a path with each pattern, and returns whether any reads the value without ambiguity.
    fn try_path(&mut self, place: &Place, path: &Path, patterns: &[Option<&Pattern>]) -> bool {
        let script_text = (place.source == Source::Script).then(|| Step::tag(TEXT_NODE, 0.0).along(Axis::Child));
        let path = path.then(script_text);
        let mut is_clear = false;
        for (index, &pattern) in patterns.iter().enumerate() {
            match self.try_rule(place, &path, pattern) {
                Some(candidate) => is_clear |= !candidate.reading.is_ambiguous,
                None if index == 0 => break,
                None => {}
            }
        }
        is_clear
    }

    /// Returns narrower versions of a path, if it leads to the place and to a few elements with other values.
    fn narrow(&self, place: &Place, path: &Path) -> Vec<Path> {
        let scope = self.example.scope;
        let format = Format { is_list: true, ..self.format.clone() };
        let rule = Rule { query: path.to_query(scope.row.is_some()), attribute: None, regex: None, format };
        let is_whole_text = place.patterns.is_empty() && matches!(place.source, Source::Content | Source::TextNode(_));
        if !is_whole_text || rule.query.elements(scope).len() > MAX_NARROWED_MATCHES {
            return Vec::new();
        }

        let Reading { values, elements, .. } = rule.read(scope);
        let Some(&target) = elements.iter().find(|element| place.elements.contains(element)) else { return Vec::new() };
        let is_given = |value: &Value| self.example.values.iter().any(|given| self.format.is_same(given, value));
        let unwanted: Vec<NodeId> = values.iter().zip(elements).filter(|it| !is_given(it.0)).map(|it| it.1).collect();
        if unwanted.is_empty() { Vec::new() } else { paths::narrowed(scope, path, target, &unwanted, self.topic) }
    }

    fn try_rule(&mut self, place: &Place, path: &Path, pattern: Option<&Pattern>) -> Option<&Candidate> {
        let rule = Rule {
            query: path.to_query(self.example.scope.row.is_some()),
            attribute: if let Source::Attribute(name) = &place.source { Some(name.clone()) } else { None },
            regex: pattern.map(|pattern| pattern.regex.clone()),
            format: self.format.clone(),
        };
        if !self.tried.insert(rule.to_config().to_string()) {
            return None;
        }
        let reading = rule.read(self.example.scope);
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
