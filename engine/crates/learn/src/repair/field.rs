//! Finds the rule that gives the most of a field's known values back.

use super::amounts::{self, FORMER_WORDS, LIST_WORDS};
use super::old_field::OldField;
use super::tally::{Case, Comparison, Tally};
use crate::candidates::{Candidate, Example};
use crate::document::Scope;
use crate::locate;
use crate::paths::Guide;
use crate::rule::{Reading, Rule};
use crate::template::Template;
use crate::value::amount_of;

/// How many cases are used to propose rules. A value may have changed in some of them.
const MAX_SEEDS: usize = 4;
/// How many of each case's cheapest rules are tried on all the cases.
const MAX_RULES_PER_SEED: usize = 40;
/// A rule that keeps the user's own regex is this much cheaper.
const OWN_REGEX_DISCOUNT: f32 = 1.0;
/// A rule that reads a list price, or counts many siblings, loses this share of the known values that it gives back.
const SUSPECT_PENALTY: f32 = 0.4;

/// Returns every rule that gives some known values back, the best first.
pub fn tallies(field: &OldField, cases: &[Case], keeps_old: bool) -> Vec<Tally> {
    let scopes: Vec<Scope> = cases.iter().map(|case| case.scope).collect();
    let guide = Guide { topic: &field.topic(), template: &Template::new(&scopes) };
    let with_values: Vec<&Case> = cases.iter().filter(|case| !case.known.is_empty()).collect();
    let stride = (with_values.len() / MAX_SEEDS).max(1);

    let mut tallies: Vec<Tally> = Vec::new();
    let is_still_shown = |case: &&&Case| !locate::find(case.scope, &case.known[0], &field.format, 1).is_empty();
    for case in with_values.iter().step_by(stride).filter(is_still_shown).take(MAX_SEEDS) {
        let example = Example { scope: case.scope, values: case.known.clone(), pointed_at: None };
        let mut proposed = crate::field::propose(&example, &[], &field.format, &guide);
        proposed.extend(with_own_regex(&proposed, field));
        proposed.retain(|candidate| !keeps_old || field.is_compatible(&candidate.rule));
        for candidate in crate::field::cheapest(proposed, MAX_RULES_PER_SEED) {
            if tallies.iter().all(|tally| tally.rule != candidate.rule) {
                tallies.push(Tally::new(candidate, cases));
            }
        }
    }

    tallies
        .retain(|tally| tally.count(Comparison::Agreed) > 0 && !reads_marked_amount(tally, field, cases, FORMER_WORDS));
    let mut scored: Vec<(f32, Tally)> = tallies.into_iter().map(|tally| (score(&tally, field, cases), tally)).collect();
    scored.sort_by(|first, second| second.0.total_cmp(&first.0));
    scored.into_iter().map(|(_, tally)| tally).collect()
}

fn with_own_regex(proposed: &[Candidate], field: &OldField) -> Vec<Candidate> {
    let Some(regex) = field.regex() else { return Vec::new() };
    let with_regex = |candidate: &Candidate| Candidate {
        rule: Rule { regex: Some(regex.to_owned()), ..candidate.rule.clone() },
        cost: candidate.cost - OWN_REGEX_DISCOUNT,
        ..candidate.clone()
    };
    proposed.iter().map(with_regex).collect()
}

/// Returns a score in which one more known value outweighs any usual difference in cost.
fn score(tally: &Tally, field: &OldField, cases: &[Case]) -> f32 {
    // A text that is the same but for its case or spaces would show as a change in every record.
    let is_exact = |position: &usize| tally.readings[*position].values == cases[*position].known;
    let exact_count = tally.positions(Comparison::Agreed).filter(is_exact).count();
    let counted = |comparison| tally.count(comparison) as f32;
    let is_suspect = tally.counts_far || reads_marked_amount(tally, field, cases, LIST_WORDS);
    let penalty = if is_suspect { SUSPECT_PENALTY } else { 0.0 };
    (1.0 - penalty) * counted(Comparison::Agreed) + 0.1 * exact_count as f32
        - 0.7 * counted(Comparison::Gained)
        - 0.2 * counted(Comparison::Lost)
        - 0.05 * tally.cost
}

/// Returns whether a rule reads an amount that is marked with one of the words in a list, which the field's own name
/// and old selector do not have.
fn reads_marked_amount(tally: &Tally, field: &OldField, cases: &[Case], list: &str) -> bool {
    let is_marked = |(case, reading): (&Case, &Reading)| {
        let is_amount = reading.values.first().and_then(amount_of).is_some();
        is_amount
            && reading.elements.first().is_some_and(|&element| amounts::is_marked(case.scope.document, element, list))
    };
    !field.wider_topic().has_any(list) && cases.iter().zip(&tally.readings).any(is_marked)
}
