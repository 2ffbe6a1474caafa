//! Proposes the rules for a field that is a list. One selector may not reach all its values, so several can be joined.

use serde_json::Value;

use crate::candidates::{self, Candidate, Example};
use crate::document::Scope;
use crate::paths::Guide;
use crate::ranking::{self, COST_WEIGHT};
use crate::rule::{Query, Rule};
use crate::template::markup_likeness;
use crate::value::Format;

/// No more selectors than this are joined.
const MAX_PARTS: usize = 4;
/// Only this many of the cheapest rules for a part are ranked.
const MAX_RANKED: usize = 30;
/// What a rule costs if it reads more values than were given. A user may well have given only the first few.
const EXTRA_VALUES_COST: f32 = 2.5;
/// What it costs besides, if those values have other markup than the given ones.
const UNLIKE_VALUES_COST: f32 = 25.0;
/// What a rule costs if it reads a value more often than it was given.
const REPETITION_COST: f32 = 1.5;

/// Returns the rules that read all the example's values.
pub fn propose(example: &Example, others: &[Scope], format: &Format, guide: &Guide) -> Vec<Candidate> {
    let values = &example.values;
    // The first value may be a heading, with other markup than the rest.
    let mut seeds: Vec<&Value> = vec![&values[0], &values[values.len() / 2]];
    seeds.dedup();
    let mut pool: Vec<Candidate> =
        seeds.iter().flat_map(|seed| candidates::propose(example, seed, format, guide)).collect();
    pool.sort_by(|first, second| first.rule.query.text().cmp(second.rule.query.text()));
    pool.dedup_by(|first, second| first.rule == second.rule);

    let is_complete = |candidate: &Candidate| format.count_found(values, &candidate.reading.values) == values.len();
    let (mut complete, partial): (Vec<_>, Vec<_>) = pool.into_iter().partition(is_complete);
    complete.extend(join_parts(partial, example, others, format, guide));
    for candidate in &mut complete {
        candidate.cost += cost_of_extras(candidate, example);
    }
    complete
}

fn cost_of_extras(candidate: &Candidate, example: &Example) -> f32 {
    let reading = &candidate.reading;
    let document = example.scope.document;
    let is_given = |value: &Value| example.values.iter().any(|given| candidate.rule.format.is_same(given, value));
    let (given, extra): (Vec<_>, Vec<_>) = reading.values.iter().zip(&reading.elements).partition(|it| is_given(it.0));

    let repetition_cost = if given.len() > example.values.len() { REPETITION_COST } else { 0.0 };
    let likeness_of = |&(_, &element): &(_, _)| markup_likeness((document, *given[0].1), (document, element));
    let Some(least_likeness) = extra.iter().map(likeness_of).reduce(f32::min) else { return repetition_cost };
    // Nobody types in more than a few values unless they are all.
    let completeness = (example.values.len() as f32 / 3.0).max(1.0);
    repetition_cost + EXTRA_VALUES_COST * completeness + UNLIKE_VALUES_COST * (1.0 - least_likeness)
}

/// Joins rules that each read only given values, until they read them all.
fn join_parts(
    mut pool: Vec<Candidate>,
    example: &Example,
    others: &[Scope],
    format: &Format,
    guide: &Guide,
) -> Option<Candidate> {
    let mut parts: Vec<Candidate> = Vec::new();
    let mut missing = example.values.clone();
    while let Some(next_value) = missing.first() {
        if parts.len() == MAX_PARTS {
            return None;
        }
        if !parts.is_empty() {
            pool = candidates::propose(example, next_value, format, guide);
        }
        let reads_alike = |rule: &Rule| {
            parts.first().is_none_or(|first| first.rule.attribute == rule.attribute && first.rule.regex == rule.regex)
        };
        pool.retain(|it| reads_alike(&it.rule) && format.count_unwanted(&example.values, &it.reading.values) == 0);
        let best = best_part(std::mem::take(&mut pool), &missing, example, others, guide)?;
        missing.retain(|value| !best.reading.values.iter().any(|found| format.is_same(value, found)));
        parts.push(best);
    }
    joined(&parts, example.scope)
}

/// Returns the best of the rules that read the most of the `missing` values.
fn best_part(
    mut pool: Vec<Candidate>,
    missing: &[Value],
    example: &Example,
    others: &[Scope],
    guide: &Guide,
) -> Option<Candidate> {
    for candidate in &mut pool {
        let found_count = candidate.rule.format.count_found(missing, &candidate.reading.values);
        // A rule that is plain to read is not worth leaving values out for.
        candidate.cost += 0.5 / COST_WEIGHT * (1.0 - found_count as f32 / missing.len() as f32);
    }
    pool.sort_by(|first, second| first.cost.total_cmp(&second.cost));
    pool.truncate(MAX_RANKED);
    let part_example = Example { values: pool.first()?.reading.values.clone(), ..*example };
    let best = ranking::rank(pool, &part_example, others, guide.template).into_iter().next()?.candidate;
    Some(Candidate { cost: best.path.cost(), ..best })
}

/// Returns one rule that reads what all the parts do.
fn joined(parts: &[Candidate], scope: Scope) -> Option<Candidate> {
    let is_plain_css = |part: &Candidate| matches!(&part.rule.query, Query::Css(css) if !css.contains("::"));
    let query = if parts.iter().all(is_plain_css) {
        Query::Css(parts.iter().map(|part| part.rule.query.text()).collect::<Vec<_>>().join(", "))
    } else {
        Query::XPath(parts.iter().map(|part| part.path.to_xpath(scope.row.is_some())).collect::<Vec<_>>().join(" | "))
    };
    let first = parts.first()?;
    let rule = Rule { query, ..first.rule.clone() };
    let reading = rule.read(scope);
    let cost = parts.iter().map(|part| part.cost).sum();
    (!reading.values.is_empty()).then(|| Candidate { rule, reading, cost, ..first.clone() })
}
