//! Finds the rule that gives the most of a field's known values back.

use scrape_dom::NodeId;

use super::old_field::OldField;
use super::tally::{Case, Comparison, Tally};
use crate::candidates::{Candidate, Example};
use crate::document::{Document, Scope};
use crate::names::{is_listed, words};
use crate::paths::Guide;
use crate::rule::{Rule, STRUCK_OUT_TAGS};
use crate::template::Template;

/// How many cases are used to propose rules. A value may have changed in some of them.
const MAX_SEEDS: usize = 4;
/// How many of each case's cheapest rules are tried on all the cases.
const MAX_RULES_PER_SEED: usize = 40;
/// A rule that keeps the user's own regex is this much cheaper.
const OWN_REGEX_DISCOUNT: f32 = 1.0;
/// The words with which markup and labels say that a price is not the one to pay.
const FORMER_PRICE_WORDS: &str = "before compare crossed former lowest msrp old original previous previously rrp strike \
    strikethrough struck through uvp was";

/// Returns every rule that gives some known values back, the best first.
pub fn tallies(field: &OldField, cases: &[Case], keeps_old: bool) -> Vec<Tally> {
    let scopes: Vec<Scope> = cases.iter().map(|case| case.scope).collect();
    let guide = Guide { topic: &field.topic(), template: &Template::new(&scopes) };
    let with_values: Vec<&Case> = cases.iter().filter(|case| !case.known.is_empty()).collect();
    let stride = (with_values.len() / MAX_SEEDS).max(1);

    let mut tallies: Vec<Tally> = Vec::new();
    for case in with_values.iter().step_by(stride).take(MAX_SEEDS) {
        let example = Example { scope: case.scope, values: case.known.clone() };
        let mut proposed = crate::field::propose(&example, &[], &field.format, &guide);
        proposed.extend(with_own_regex(&proposed, field));
        proposed.retain(|candidate| !keeps_old || field.is_compatible(&candidate.rule));
        for Candidate { rule, cost, .. } in crate::field::cheapest(proposed, MAX_RULES_PER_SEED) {
            if tallies.iter().all(|tally| tally.rule != rule) {
                tallies.push(Tally::new(rule, cost, cases));
            }
        }
    }

    // After a price is cut, the known value stays on the page as the former price.
    if !field.wider_topic().has_any(FORMER_PRICE_WORDS) {
        tallies.retain(|tally| !reads_former_price(tally, cases));
    }
    tallies.retain(|tally| tally.count(Comparison::Agreed) > 0);
    tallies.sort_by(|first, second| score(second, cases).total_cmp(&score(first, cases)));
    tallies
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
fn score(tally: &Tally, cases: &[Case]) -> f32 {
    // A text that is the same but for its case or spaces would show as a change in every record.
    let is_exact = |position: &usize| tally.readings[*position].values == cases[*position].known;
    let exact_count = tally.positions(Comparison::Agreed).filter(is_exact).count();
    let counted = |comparison| tally.count(comparison) as f32;
    counted(Comparison::Agreed) + 0.1 * exact_count as f32
        - 0.7 * counted(Comparison::Gained)
        - 0.2 * counted(Comparison::Lost)
        - 0.05 * tally.cost
}

fn reads_former_price(tally: &Tally, cases: &[Case]) -> bool {
    let is_former = |(case, reading): (&Case, &crate::rule::Reading)| {
        let is_amount = reading.values.first().is_some_and(is_amount);
        is_amount && reading.elements.first().is_some_and(|&element| is_marked_as_former(case.scope.document, element))
    };
    cases.iter().zip(&tally.readings).any(is_former)
}

/// Returns whether a value is a number, or a text such as `$4.50`.
pub fn is_amount(value: &serde_json::Value) -> bool {
    amount_of(value).is_some()
}

/// Returns the number that a value is, or the amount of a text that is little more than a price.
pub fn amount_of(value: &serde_json::Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let is_short = text.chars().filter(|c| c.is_alphabetic()).count() <= 4;
    scrape_values::Price::parse(text, None).filter(|price| price.has_currency && is_short).map(|price| price.amount)
}

/// Returns whether the markup of an element, or the label just before it, says that it holds a former price.
pub fn is_marked_as_former(document: &Document, element: NodeId) -> bool {
    let dom = document.dom;
    let says_so = |text: &str| words(text).iter().any(|word| is_listed(FORMER_PRICE_WORDS, word));
    let own_nodes = document.text_range(element);
    // The markup of an element that holds other text too may be about that text.
    let holds_little_else = |outer: &NodeId| document.text_range(*outer).len() <= own_nodes.len().max(1);
    let only_descendants = document.subtree(element).iter().copied().filter(|&it| document.text_range(it) == own_nodes);
    for marked in document.self_and_ancestors(element).take(3).take_while(holds_little_else).chain(only_descendants) {
        let mut attributes =
            dom.attributes(marked).filter(|(name, _)| !matches!(*name, "href" | "src" | "title" | "alt"));
        if STRUCK_OUT_TAGS.contains(&dom.tag(marked)) || attributes.any(|(name, value)| says_so(name) || says_so(value))
        {
            return true;
        }
    }

    let is_label = |text: &str| text.len() <= 40 && says_so(text);
    let before = own_nodes.start.checked_sub(1).map(|node| document.texts[node].text.as_str());
    let is_labelled = before.is_some_and(|text| is_label(text) && !text.ends_with(|c: char| c.is_numeric()));
    let starts_with_label = own_nodes.len() == 1 && is_label(&document.texts[own_nodes.start].text);
    !own_nodes.is_empty() && (is_labelled || starts_with_label)
}
