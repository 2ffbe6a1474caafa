//! Chooses the rule for one field, from examples and from other pages or rows of the same kind.

use serde_json::Value;

use crate::candidates::{self, Candidate, Example};
use crate::document::Scope;
use crate::lists;
use crate::names::Topic;
use crate::paths::Guide;
use crate::ranking::{self, Ranked};
use crate::rule::{Query, Reading, Rule};
use crate::template::Template;
use crate::value::{Format, ValueType, amount_of};

/// Only this many of the cheapest rules are tried on the other pages.
const MAX_RANKED: usize = 60;
/// How many of those may read the same place, unless the field is a list.
const MAX_RANKED_PER_PLACE: usize = 14;
/// How many of the best rules are offered, in case the plugin does not confirm the first.
const MAX_CHOICES: usize = 5;
/// A rule whose score is within this of the best is as likely to be the right one.
const DOUBT_MARGIN: f32 = 0.06;

/// A longer text is not taken for an item of a list that the user has not asked for.
const MAX_NAME_BYTES: usize = 40;

/// One way to read a field.
pub struct Choice {
    /// The field's entry in a `fields` table.
    pub config: Value,
    pub rule: Rule,
    /// Whether it counts siblings.
    pub is_positional: bool,
    /// Where another rule, which is about as good, reads something else.
    pub dispute: Option<Dispute>,
}

/// A page or row on which two good rules disagree.
pub struct Dispute {
    /// Its position among the other pages or rows.
    pub scope: usize,
    pub chosen: Vec<Value>,
    pub rival: Vec<Value>,
}

/// Returns the ways to read a field that give every example's values, the best first. The first example has a value.
pub fn choices(name: &str, examples: &[Example], others: &[Scope], format: &Format) -> Vec<Choice> {
    let scopes: Vec<Scope> = examples.iter().map(|example| example.scope).chain(others.iter().copied()).collect();
    let guide = Guide { topic: &Topic::new([name]), template: &Template::new(&scopes) };
    let first = &examples[0];

    let mut pools = Vec::new();
    for example in examples.iter().filter(|example| !example.values.is_empty()) {
        pools.push(propose(example, others, format, &guide));
    }
    let mut pool: Vec<Candidate> = pools.iter().flatten().cloned().collect();
    if examples.len() > 1 {
        pool.retain(|candidate| examples.iter().all(|example| reads_rightly(&candidate.rule, example)));
        for candidate in &mut pool {
            candidate.reading = candidate.rule.read(first.scope);
        }
    }
    if pool.is_empty() {
        return alternatives(pools, examples).into_iter().collect();
    }

    let ranked = ranking::rank(cheapest(pool, MAX_RANKED), first, others, guide.template);
    let choice_of = |entry: &Ranked| Choice {
        config: entry.candidate.rule.to_config(),
        rule: entry.candidate.rule.clone(),
        is_positional: entry.candidate.path.is_positional(),
        dispute: find_dispute(entry, &ranked),
    };
    ranked.iter().take(MAX_CHOICES).map(choice_of).collect()
}

/// Returns the rules that read an example's values.
pub fn propose(example: &Example, others: &[Scope], format: &Format, guide: &Guide) -> Vec<Candidate> {
    let mut proposed = if format.is_list {
        lists::propose(example, others, format, guide)
    } else {
        candidates::propose(example, &example.values[0], format, guide)
    };
    let is_pointed_at = |candidate: &Candidate| candidate.reading.elements.iter().any(|&it| example.is_pointed_at(it));
    if proposed.iter().any(is_pointed_at) {
        proposed.retain(is_pointed_at);
    }
    proposed
}

fn reads_rightly(rule: &Rule, example: &Example) -> bool {
    let found = rule.read(example.scope).values;
    found.is_empty() == example.values.is_empty()
        && rule.format.count_found(&example.values, &found) == example.values.len()
}

/// Keeps about `limit` of the cheapest candidates, and among them some for every place.
pub fn cheapest(mut pool: Vec<Candidate>, limit: usize) -> Vec<Candidate> {
    pool.sort_by(|first, second| first.cost.total_cmp(&second.cost));
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in pool {
        let same_place_count = kept.iter().filter(|other| other.place == candidate.place).count();
        let has_room = kept.len() < limit && (candidate.rule.format.is_list || same_place_count < MAX_RANKED_PER_PLACE);
        if (has_room || same_place_count < 2) && kept.iter().all(|other| other.rule != candidate.rule) {
            kept.push(candidate);
        }
    }
    kept
}

/// Finds a page on which a rule that is about as good as the chosen one reads other values.
fn find_dispute(chosen: &Ranked, ranked: &[Ranked]) -> Option<Dispute> {
    let format = &chosen.candidate.rule.format;
    for rival in ranked.iter().filter(|rival| rival.score > chosen.score - DOUBT_MARGIN) {
        for (scope, (own, other)) in chosen.readings.iter().zip(&rival.readings).enumerate() {
            if !other.values.is_empty() && format.overlap(&own.values, &other.values) < 1.0 {
                return Some(Dispute { scope, chosen: own.values.clone(), rival: other.values.clone() });
            }
        }
    }
    None
}

/// Returns a list of selectors for examples that no one selector suits, as when they have different layouts. The plugin
/// uses the first that finds anything, so each must find nothing in the examples that it does not read rightly.
fn alternatives(pools: Vec<Vec<Candidate>>, examples: &[Example]) -> Option<Choice> {
    let mut unread: Vec<&Example> = examples.iter().collect();
    let mut pool: Vec<Candidate> = pools.into_iter().flatten().collect();
    pool.retain(|candidate| matches!(candidate.rule.query, Query::Css(_)));
    pool.sort_by(|first, second| first.cost.total_cmp(&second.cost));

    let mut chosen: Vec<&Candidate> = Vec::new();
    while unread.iter().any(|example| !example.values.is_empty()) {
        let is_usable = |candidate: &&Candidate| {
            let rule = &candidate.rule;
            let is_harmless =
                |example: &&Example| reads_rightly(rule, example) || rule.read(example.scope).values.is_empty();
            chosen.iter().all(|other| other.rule.attribute == rule.attribute && other.rule.regex == rule.regex)
                && unread.iter().all(is_harmless)
                && unread.iter().any(|example| !example.values.is_empty() && reads_rightly(rule, example))
        };
        let next = pool.iter().find(is_usable)?;
        unread.retain(|example| example.values.is_empty() || !reads_rightly(&next.rule, example));
        chosen.push(next);
    }

    let rule = chosen.first()?.rule.clone();
    let selectors: Value = chosen.iter().map(|candidate| candidate.rule.query.text()).collect();
    let mut config = rule.to_config();
    if config.is_object() {
        config["css"] = selectors;
    } else {
        config = selectors;
    }
    let is_positional = chosen.iter().any(|candidate| candidate.path.is_positional());
    Some(Choice { config, rule, is_positional, dispute: None })
}

/// Makes a field a list if each example has one value only because its page has no more, as when a book has one author
/// and another page shows two side by side.
pub fn as_list_if_repeated(choice: Choice, examples: &[Example], others: &[Scope]) -> Choice {
    let format = &choice.rule.format;
    if format.is_list || format.value_type != ValueType::Text || choice.config != choice.rule.to_config() {
        return choice;
    }
    let rule = Rule { format: Format { is_list: true, ..format.clone() }, ..choice.rule.clone() };
    if rule.regex.is_some() || examples.iter().any(|example| rule.read(example.scope).values.len() > 1) {
        return choice;
    }

    let mut repeated_count = 0;
    for &scope in others {
        let Reading { values, elements, .. } = rule.read(scope);
        let [first, .., last] = elements[..] else { continue };
        let is_name =
            |value: &Value| value.as_str().is_some_and(|it| it.len() <= MAX_NAME_BYTES) && amount_of(value).is_none();
        // Nothing but commas and the like may stand between them.
        let document = scope.document;
        let text_count = document.text_range(last).end.saturating_sub(document.text_range(first).start);
        let is_side_by_side = first != last && text_count < 2 * values.len();
        if !is_side_by_side || !values.iter().all(is_name) || values[0] == values[1] {
            return choice;
        }
        repeated_count += 1;
    }
    if repeated_count == 0 { choice } else { Choice { config: rule.to_config(), rule, ..choice } }
}
