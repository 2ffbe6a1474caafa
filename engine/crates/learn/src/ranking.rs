//! Ranks the rules that read an example rightly, by what they read from other pages whose values are not known.
//!
//! A value on another page is believable if it has the same markup and label as the example, looks like it, and is also
//! in the other places where the example's page has its value, such as the title or the JSON-LD.

use serde_json::Value;

use crate::candidates::{Candidate, Example};
use crate::document::Scope;
use crate::json_ld;
use crate::rule::Reading;
use crate::template::{Template, markup_likeness};
use crate::value::{Format, fold, resemblance};

/// What a unit of a rule's cost takes from its score. A rule scores 1 on a page where its value is wholly believable.
pub const COST_WEIGHT: f32 = 0.035;
/// The score of reading nothing, which is better than reading a value that is hard to believe.
const EMPTY_SCORE: f32 = 0.25;
/// The part of a score that depends on agreeing with the other places.
const AGREEMENT_SHARE: f32 = 0.35;
/// What is left of the score of a value with another label than the example's.
const OTHER_LABEL_FACTOR: f32 = 0.7;
/// What is left of the score of a text that nearly all the pages have, as those of a menu do.
const FIXED_TEXT_FACTOR: f32 = 0.6;
/// What is left of the score of a value that is only the first of several different ones.
const AMBIGUOUS_FACTOR: f32 = 0.93;
/// The JSON-LD is written to say what a page is about. It outweighs all the places together by this factor, since those
/// are often copies of one another.
const JSON_LD_WEIGHT: f32 = 2.0;
/// No more values of a list are judged.
const MAX_JUDGED_VALUES: usize = 20;

/// A rule and its score.
pub struct Ranked {
    pub candidate: Candidate,
    /// What it reads from each of the other pages.
    pub readings: Vec<Reading>,
    pub score: f32,
}

/// The values that one place gives on each of the other pages.
struct Witness {
    values: Vec<Vec<Value>>,
    weight: f32,
}

/// Scores the candidates, and returns them with the best first.
pub fn rank(candidates: Vec<Candidate>, example: &Example, others: &[Scope], template: &Template) -> Vec<Ranked> {
    let mut ranked = Vec::new();
    let mut beliefs = Vec::new();
    for candidate in candidates {
        let readings: Vec<Reading> = others.iter().map(|&scope| candidate.rule.read(scope)).collect();
        let belief_in = |(reading, &scope)| belief(&candidate, example, reading, scope, template);
        let mut own_beliefs: Vec<f32> = readings.iter().zip(others).map(belief_in).collect();
        // An attribute is not among the page's texts, so it is seen to be fixed only here.
        if candidate.rule.attribute.is_some() && readings.iter().all(|it| it.values == candidate.reading.values) {
            own_beliefs.fill(FIXED_TEXT_FACTOR);
        }
        let score = mean(own_beliefs.iter().copied()) - COST_WEIGHT * candidate.cost;
        ranked.push(Ranked { candidate, readings, score });
        beliefs.push(own_beliefs);
    }

    let Some(format) = ranked.first().map(|first| first.candidate.rule.format.clone()) else { return ranked };
    let mut witnesses = witnesses_of_places(&ranked, example);
    let weight = JSON_LD_WEIGHT * witnesses.iter().map(|witness| witness.weight).sum::<f32>();
    witnesses.extend(values_in_json_ld(example, others, &format).map(|values| Witness { values, weight }));
    for (entry, beliefs) in ranked.iter_mut().zip(beliefs) {
        let page_scores = entry.readings.iter().zip(beliefs).enumerate().map(|(page, (reading, belief))| {
            let agreement = agreement(&witnesses, page, &reading.values, &format);
            belief * (1.0 - AGREEMENT_SHARE + AGREEMENT_SHARE * agreement)
        });
        entry.score = mean(page_scores) - COST_WEIGHT * entry.candidate.cost;
    }
    ranked.sort_by(|first, second| second.score.total_cmp(&first.score));
    ranked
}

/// Returns the mean, or 1 if there are no numbers.
fn mean(numbers: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = numbers.len();
    if count == 0 { 1.0 } else { numbers.sum::<f32>() / count as f32 }
}

/// Returns how believable it is, from its own page alone, that a reading is the field's value.
fn belief(candidate: &Candidate, example: &Example, reading: &Reading, scope: Scope, template: &Template) -> f32 {
    let Some(&first_element) = reading.elements.first() else { return EMPTY_SCORE };
    let model = &candidate.reading;

    let judged = reading.values.iter().zip(&reading.elements).take(MAX_JUDGED_VALUES);
    let mut belief = mean(judged.map(|(value, &element)| {
        let likeness_to = |&own| markup_likeness((example.scope.document, own), (scope.document, element));
        let likeness =
            [model.elements[0], model.elements[model.elements.len() - 1]].iter().map(likeness_to).fold(0.0, f32::max);
        let is_fixed = value.as_str().is_some_and(|text| template.is_fixed(&fold(text)));
        let is_fixed = is_fixed || template.is_fixed(scope.document.folded_text(element));
        let by_text = if is_fixed { FIXED_TEXT_FACTOR } else { 1.0 };
        (0.3 + 0.7 * likeness) * (0.4 + 0.6 * resemblance(&model.values, value)) * by_text
    }));

    let label = template.label_of(example.scope, model.elements[0]);
    if label.is_some() && label != template.label_of(scope, first_element) {
        belief *= OTHER_LABEL_FACTOR;
    }
    if reading.is_ambiguous {
        belief *= AMBIGUOUS_FACTOR;
    }
    belief
}

/// Returns a witness for each place, from the best rule that reads it.
fn witnesses_of_places(ranked: &[Ranked], example: &Example) -> Vec<Witness> {
    let mut best_of_places: Vec<&Ranked> = Vec::new();
    for entry in ranked {
        match best_of_places.iter_mut().find(|best| best.candidate.place == entry.candidate.place) {
            Some(best) if entry.score > best.score => *best = entry,
            Some(_) => {}
            None => best_of_places.push(entry),
        }
    }
    let witness_of = |entry: &Ranked| {
        let values: Vec<Vec<Value>> = entry.readings.iter().map(|reading| reading.values.clone()).collect();
        // A place that never changes may be a menu which happens to list the example.
        let is_constant = values.iter().all(|values| *values == example.values);
        let weight = entry.score.max(0.0).powi(2) * if is_constant { 0.1 } else { 1.0 };
        Witness { values, weight }
    };
    best_of_places.into_iter().map(witness_of).collect()
}

/// Returns what each of the other pages has in its JSON-LD where the example's page has the example's values.
fn values_in_json_ld(example: &Example, others: &[Scope], format: &Format) -> Option<Vec<Vec<Value>>> {
    if example.scope.row.is_some() {
        return None;
    }
    let mut keys: Vec<String> = Vec::new();
    for (key, values) in json_ld::values(example.scope.document, format) {
        if format.overlap(&example.values, &values) > 0.8 {
            keys.push(key);
        }
    }
    // A page, an article and an image may all be named after the thing that the page is about.
    let is_about_page =
        |key: &String| ["Page", "Article", "Posting", "Image", "Video"].iter().any(|it| key.contains(it));
    let key = keys.into_iter().min_by_key(is_about_page)?;
    let values_on = |scope: &Scope| json_ld::values(scope.document, format).remove(&key).unwrap_or_default();
    Some(others.iter().map(values_on).collect())
}

/// Returns the weighted share of the witnesses with a value on a page that give these values.
fn agreement(witnesses: &[Witness], page: usize, values: &[Value], format: &Format) -> f32 {
    let mut agreeing = 0.0;
    let mut total = 0.0;
    for witness in witnesses.iter().filter(|witness| !witness.values[page].is_empty()) {
        // A value that differs only in its case has often been rewritten, as for a file's name.
        let exactness = if format.is_list || witness.values[page] == values { 1.0 } else { 0.8 };
        agreeing += witness.weight * exactness * format.overlap(&witness.values[page], values);
        total += witness.weight;
    }
    if total > 0.0 { agreeing / total } else { 1.0 }
}
