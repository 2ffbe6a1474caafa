//! Finds the rows again, if `each` no longer matches them.

use std::collections::{HashMap, HashSet};

use scrape_core::compare::Row;
use scrape_dom::NodeId;
use serde_json::Value;

use super::alignment::KnownRecords;
use super::old_field::OldField;
use super::verdict::MIN_AGREED;
use super::{Refusal, Repair, one_or_list, selectors_in};
use crate::document::{Document, Scope};
use crate::names::{is_advertisement, is_generated, is_style};
use crate::paths::is_identifier;
use crate::rule::Query;
use crate::{locate, rows};

/// How many known records are used to propose selectors, and how many selectors each proposes.
const MAX_SEEDS: usize = 4;
const MAX_CHOICES_PER_SEED: usize = 8;
/// How many places of each of a record's values are considered.
const MAX_PLACES: usize = 20;
/// The selector must find this share of the known records that the pages still show.
const MIN_FOUND_SHARE: f32 = 0.85;

/// Returns the rows that a value of `each` matches on each of the pages, in order.
pub fn rows_of<'a>(each: &Value, documents: &'a [Document<'a>]) -> Vec<Scope<'a>> {
    let mut rows = Vec::new();
    for document in documents {
        let mut matches = selectors_in(each).into_iter().map(|text| Query::guess(text).elements(document.whole()));
        let elements = matches.find(|elements| !elements.is_empty()).unwrap_or_default();
        rows.extend(elements.into_iter().map(|row| Scope { document, row: Some(row) }));
    }
    rows
}

/// How well a value of `each` finds the known records.
#[derive(Default)]
struct Fit {
    each: Value,
    /// The rows that show a known record.
    paired: usize,
    /// The other rows that stand among those, and so may be new items.
    unpaired: usize,
    /// The rows that seem to belong to something else, such as a pager or a list of related items.
    strays: usize,
    /// A class that marks some of the rows as advertisements.
    advertisement_class: Option<String>,
    /// The paired rows of the page that has the most, with that page's position.
    fullest: (usize, Vec<NodeId>),
    /// The number of known values that are inside their rows. A row that is too small leaves some out.
    values_inside: usize,
    cost: f32,
}

/// The rows of a group of fields, which may have to be found again.
pub struct Rows<'a> {
    pub documents: &'a [Document<'a>],
    pub known: &'a KnownRecords<'a>,
    pub fields: &'a [OldField<'a>],
}

impl Rows<'_> {
    /// Returns the repair of `each`, or `None` if it still works.
    pub fn examine(&self, old: &Value, keeps_old: bool) -> Option<Result<Repair, Refusal>> {
        let shown: HashSet<usize> =
            self.documents.iter().flat_map(|it| self.known.shown_in(it.whole()).into_keys()).collect();
        let old_fit = self.fit(old.clone(), 0.0);
        if old_fit.paired + old_fit.unpaired + old_fit.strays > 0 && 2 * old_fit.paired >= shown.len() {
            return None;
        }
        if shown.len() < MIN_AGREED {
            return Some(Err(Refusal::new("today's pages show too few of the known records")));
        }

        let old_selectors = if keeps_old || old_fit.paired > 0 { selectors_in(old) } else { Vec::new() };
        let fit_of =
            |(query, cost): (Query, f32)| self.fit(one_or_list(&[&old_selectors[..], &[query.text()]].concat()), cost);
        let score = |fit: &Fit| {
            let per_record = (4 * fit.paired + fit.values_inside) as f32 - fit.unpaired as f32;
            per_record / shown.len() as f32 - 0.05 * fit.cost - if fit.strays > 0 { 0.5 } else { 0.0 }
        };
        let by_score = |first: &Fit, second: &Fit| score(first).total_cmp(&score(second));
        let first_best = self.propose().into_iter().map(fit_of).max_by(by_score);
        let refined = first_best.as_ref().map(|fit| self.refine(fit)).unwrap_or_default();
        let Some(best) = refined.into_iter().map(fit_of).chain(first_best).max_by(by_score) else {
            return Some(Err(Refusal::new("the known records are on the pages, but not in rows that are alike")));
        };

        let known = self.known.records.len();
        let reason = if (best.paired as f32) < MIN_FOUND_SHARE * shown.len() as f32 || best.paired < MIN_AGREED {
            format!("the best selector finds only {} of the {} known records on the pages", best.paired, shown.len())
        } else if best.strays > 0 {
            "the best selector also matches elements that seem not to be rows of the list".to_owned()
        } else if best.paired + best.unpaired > 2 * known {
            format!("the best selector finds {} rows where there were {known}", best.paired + best.unpaired)
        } else {
            return Some(Ok(Repair { new: best.each, known, agreed: best.paired, differences: Vec::new() }));
        };
        Some(Err(Refusal { reason, guess: Some(best.each) }))
    }

    fn fit(&self, each: Value, cost: f32) -> Fit {
        let rows = rows_of(&each, self.documents);
        let pairs = self.known.pair_with(&rows);
        let mut text_counts: HashMap<&str, usize> = HashMap::new();
        for row in &rows {
            *text_counts.entry(row.document.folded_text(row.root())).or_default() += 1;
        }

        // A row with a class that no known row has is not plainly one more of the same.
        let known_rows = rows.iter().zip(&pairs).filter(|(_, record)| record.is_some());
        let known_classes: HashSet<&str> = known_rows.flat_map(|(row, _)| row.document.classes(row.root())).collect();

        let mut fit = Fit { each, cost, ..Fit::default() };
        for (position, document) in self.documents.iter().enumerate() {
            let on_page = || rows.iter().zip(&pairs).filter(|(row, _)| std::ptr::eq(row.document, document));
            let paired: Vec<NodeId> =
                on_page().filter(|(_, record)| record.is_some()).map(|(row, _)| row.root()).collect();
            let list = paired.iter().copied().reduce(|first, second| document.common_ancestor(first, second));
            for (row, record) in on_page() {
                let new_class = document.classes(row.root()).find(|class| !known_classes.contains(class));
                if let Some(class) = new_class.filter(|class| is_advertisement(class) && is_identifier(class)) {
                    fit.advertisement_class = Some(class.to_owned());
                }
                let is_outside = paired.len() > 1 && list.is_some_and(|list| !document.contains(list, row.root()));
                match record {
                    Some(record) => fit.values_inside += self.places_of(self.known.records[*record], *row, 1).len(),
                    None if is_outside
                        || new_class.is_some_and(|class| !is_generated(class) && !is_style(class))
                        || text_counts[document.folded_text(row.root())] > 1 =>
                    {
                        fit.strays += 1
                    }
                    None => fit.unpaired += 1,
                }
            }
            fit.paired += paired.len();
            if paired.len() > fit.fullest.1.len() {
                fit.fullest = (position, paired);
            }
        }
        fit
    }

    /// Returns the selectors for just the rows that a first selector has paired with known records.
    fn refine(&self, fit: &Fit) -> Vec<(Query, f32)> {
        let (position, paired) = &fit.fullest;
        let Some(&row) = paired.last().filter(|_| fit.strays + fit.unpaired > 0) else { return Vec::new() };
        let choices = rows::selectors_for(&self.documents[*position], row, paired);
        let mut refined: Vec<(Query, f32)> =
            choices.into_iter().take(MAX_CHOICES_PER_SEED).map(|choice| (choice.query, choice.cost)).collect();
        if let Some(class) = &fit.advertisement_class
            && let Some(Query::Css(css)) = selectors_in(&fit.each).pop().map(Query::guess)
        {
            refined.push((Query::Css(format!("{css}:not(.{class})")), fit.cost));
        }
        refined
    }

    /// Returns, for each of a record's values that is in a scope, the elements that show it.
    fn places_of(&self, record: &Row, scope: Scope, limit: usize) -> Vec<Vec<NodeId>> {
        let mut places = Vec::new();
        for field in self.fields {
            if let Some(value) = field.values_in(record).first() {
                places.push(locate::find(scope, value, &field.format, limit).iter().map(|it| it.elements[0]).collect());
            }
        }
        places.retain(|elements: &Vec<NodeId>| !elements.is_empty());
        places
    }

    /// Returns the selectors that a few of the known records suggest, each with its cost.
    fn propose(&self) -> Vec<(Query, f32)> {
        let mut seeds = Vec::new();
        for document in self.documents {
            let mut shown: Vec<usize> = self.known.shown_in(document.whole()).into_keys().collect();
            shown.retain(|&record| self.known.is_at_home(record, document.whole()));
            shown.sort_unstable();
            seeds.extend(shown.into_iter().map(|record| (document, self.known.records[record])));
        }

        let mut proposals: Vec<(Query, f32)> = Vec::new();
        let stride = seeds.len().div_ceil(MAX_SEEDS).max(1);
        // The first item of a list is often set apart.
        for &(document, record) in seeds.iter().skip(1).step_by(stride) {
            let places = self.places_of(record, document.whole(), MAX_PLACES);
            for choice in rows::choices(document, &places).into_iter().take(MAX_CHOICES_PER_SEED) {
                if proposals.iter().all(|(query, _)| *query != choice.query) {
                    proposals.push((choice.query, choice.cost));
                }
            }
        }
        proposals
    }
}
