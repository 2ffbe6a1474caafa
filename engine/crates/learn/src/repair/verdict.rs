//! The reasons to doubt the best rule for a field. Each check stands for a way in which a wrong rule can give many of
//! the known values back.

use std::collections::HashSet;

use scrape_dom::NodeId;
use serde_json::Value;

use super::amounts::{self, FORMER_WORDS, LIST_WORDS, MAX_LABEL_BYTES, MIN_SHARE_AFTER_CUT};
use super::old_field::OldField;
use super::tally::{Case, Comparison, Tally};
use crate::document::{Document, Scope};
use crate::locate;
use crate::names::{is_listed, words};
use crate::rule::Reading;
use crate::template::markup_likeness;
use crate::value::{amount_of, fold, resemblance};

/// Fewer known values than this could be found by chance.
pub const MIN_AGREED: usize = 3;
/// The share of the known values that may be misread, as opposed to changed.
const MAX_MISREAD_SHARE: f32 = 0.05;
/// A new value that looks less like the known ones than this is not of the same field.
const MIN_RESEMBLANCE: f32 = 0.45;
/// An element with this much of the markup of those that a rule reads could be the one that it should have read.
const MIN_LIKENESS: f32 = 0.85;

/// A text that begins with this many of an earlier one's letters, and is much longer, is that one with an addition.
const MIN_SHARED_START: usize = 12;
/// The words with which a page introduces other items, and how many levels above a value they are looked for.
const RELATED_WORDS: &str = "also others recommendations recommended related similar upsell upsells viewed";
const MAX_RELATED_LEVELS: usize = 5;

/// The best rule for a field, and what it is judged by.
pub struct Verdict<'a> {
    pub field: &'a OldField<'a>,
    /// The other fields of the same records.
    pub other_fields: Vec<&'a OldField<'a>>,
    pub cases: &'a [Case<'a>],
    pub best: &'a Tally,
    pub rivals: &'a [Tally],
}

/// Returns whether most of the known values are given back. The others may have changed.
pub fn is_enough(agreed: usize, known: usize) -> bool {
    agreed >= MIN_AGREED && 2 * agreed > known
}

/// Returns whether a text is a shorter, longer or encoded form of the earlier one, and so no real change.
fn is_other_form(was: &str, now: &str) -> bool {
    let letters_of = |text: &str| fold(text).chars().filter(|c| c.is_alphanumeric()).collect::<Vec<char>>();
    let (old, new) = (letters_of(was), letters_of(now));
    let shared_start = old.iter().zip(&new).take_while(|(first, second)| first == second).count();
    let has_grown = shared_start >= MIN_SHARED_START && 2 * new.len() > 3 * old.len();
    now.ends_with('…') || now.ends_with("...") || old.starts_with(&new) || has_grown
}

/// Returns whether the label before an element, or a class or id around it, says that it is about other items.
fn is_among_related(scope: Scope, element: NodeId) -> bool {
    let document = scope.document;
    let before = document.text_range(element).start.checked_sub(1).map(|node| document.texts[node].text.as_str());
    let names_of = |outer| ["class", "id"].into_iter().filter_map(move |name| document.dom.attribute(outer, name));
    let names = scope.ancestors(element).take(MAX_RELATED_LEVELS).flat_map(names_of);
    let label = before.filter(|text| text.len() <= MAX_LABEL_BYTES);
    names.chain(label).flat_map(words).any(|word| is_listed(RELATED_WORDS, &word))
}

impl Verdict<'_> {
    /// Returns a clause that says why the rule is not sure, or `None` if it is.
    pub fn doubt(&self) -> Option<String> {
        self.too_few()
            .or_else(|| self.constant())
            .or_else(|| self.misread())
            .or_else(|| self.other_item())
            .or_else(|| self.fills_gaps())
            .or_else(|| self.other_field())
            .or_else(|| self.rival_amount())
            .or_else(|| self.lower_price_beside())
            .or_else(|| self.counts_far())
    }

    fn known_count(&self) -> usize {
        self.cases.iter().filter(|case| !case.known.is_empty()).count()
    }

    fn url(&self, position: usize) -> &str {
        self.cases[position].scope.document.page.url.as_str()
    }

    /// Returns whether the id, a class or the `itemprop` of the element that a rule reads has a word of the field's
    /// name.
    fn is_named(&self, tally: &Tally) -> bool {
        let Some(position) = tally.positions(Comparison::Agreed).next() else { return false };
        let document = self.cases[position].scope.document;
        let element = tally.readings[position].elements[0];
        let topic = self.field.topic();
        let has_name = |element| {
            ["id", "class", "itemprop"]
                .iter()
                .filter_map(|name| document.dom.attribute(element, name))
                .any(|it| topic.is_in(it))
        };
        let has_same_text = |outer: &_| document.text_range(*outer) == document.text_range(element);
        document.self_and_ancestors(element).take_while(has_same_text).any(has_name)
    }

    fn too_few(&self) -> Option<String> {
        let agreed = self.best.count(Comparison::Agreed);
        let known = self.known_count();
        if known < MIN_AGREED {
            return Some(format!("it takes {MIN_AGREED} known values to be sure, and today's pages have only {known}"));
        }
        (!is_enough(agreed, known))
            .then(|| format!("the best selector gives back only {agreed} of {known} known values"))
    }

    fn counts_far(&self) -> Option<String> {
        self.best
            .counts_far
            .then(|| "the best selector counts many elements, of which other pages may have more".into())
    }

    /// A text that is on every page gives back every value that happens to equal it.
    fn constant(&self) -> Option<String> {
        let count_of = |values: &Vec<Value>| self.cases.iter().filter(|case| case.known == *values).count();
        let all_known = self.cases.iter().map(|case| &case.known).filter(|known| !known.is_empty());
        let commonest = all_known.max_by_key(|known| count_of(known))?;
        let unusual_count = self.known_count() - count_of(commonest);
        let is_unusual = |position: &usize| self.cases[*position].known != *commonest;
        let unusual_agreed = self.best.positions(Comparison::Agreed).filter(is_unusual).count();

        // A field such as "sold out" has one value, and is told by where it is absent.
        let follows_gaps =
            self.best.count(Comparison::StillEmpty) >= MIN_AGREED && self.best.count(Comparison::Gained) == 0;
        let is_shown = if unusual_count == 0 {
            self.is_named(self.best) || follows_gaps
        } else {
            2 * unusual_agreed >= unusual_count
        };
        (!is_shown).then(|| "the values that it gives back are all alike, so it may read a fixed text".to_owned())
    }

    /// A value that differs must look like a real change.
    fn misread(&self) -> Option<String> {
        let differing = self.best.positions(Comparison::Changed).chain(self.best.positions(Comparison::Lost));
        let misread: Vec<usize> = differing.filter(|&position| self.is_misread(position)).collect();
        let is_too_many = misread.len() as f32 > MAX_MISREAD_SHARE * self.known_count() as f32;
        is_too_many.then(|| format!("the best selector seems to misread some pages, such as {}", self.url(misread[0])))
    }

    fn is_misread(&self, position: usize) -> bool {
        let Case { scope, known, .. } = &self.cases[position];
        let format = &self.field.format;
        let found = &self.best.readings[position].values;
        let all_known: Vec<Value> = self.cases.iter().flat_map(|case| case.known.first().cloned()).collect();
        if !format.is_list && found.first().is_some_and(|value| resemblance(&all_known, value) < MIN_RESEMBLANCE) {
            return true;
        }
        if let ([Value::String(was)], [Value::String(now)]) = (&known[..], &found[..])
            && is_other_form(was, now)
            && amount_of(&known[0]).is_none()
        {
            return true;
        }

        // If the known value is still there, in markup like that of the others, the rule has read the wrong element.
        let Some(missed) = known.iter().find(|value| format.count_found(std::slice::from_ref(value), found) == 0)
        else {
            return true;
        };
        let Some(agreed) = self.best.positions(Comparison::Agreed).next() else { return true };
        let model = (self.cases[agreed].scope.document, self.best.readings[agreed].elements[0]);
        let read = self.best.readings[position].elements.first();
        let text_count = |document: &Document, element| document.text_range(element).len();
        locate::find(*scope, missed, format, 4).iter().any(|place| {
            let document = scope.document;
            let element = place.elements[0];
            if let Some(&read) = read.filter(|&&read| document.contains(read, element)) {
                // The value has grown, unless the rule has taken in other elements with it.
                return text_count(document, read) > text_count(model.0, model.1);
            }
            let is_former = amount_of(missed).is_some() && amounts::is_marked(document, element, FORMER_WORDS);
            let is_alike = |&element| markup_likeness(model, (document, element)) >= MIN_LIKENESS;
            !is_former && place.patterns.is_empty() && place.elements.iter().any(is_alike)
        })
    }

    /// A page may show other items beside its own. A rule for those gives a known value back wherever the page's own
    /// item is among them.
    fn other_item(&self) -> Option<String> {
        let distinct: HashSet<String> =
            self.cases.iter().filter_map(|it| Some(it.known.first()?.to_string())).collect();
        let are_all_distinct = distinct.len() == self.known_count();
        let is_suspect = |position: &usize| {
            let Reading { values, elements, .. } = &self.best.readings[*position];
            let is_elsewhere = |other: usize| {
                other != *position
                    && (self.cases[other].known == *values || self.best.readings[other].values == *values)
            };
            // Where no two items have had the same value, one has hardly changed to that of another.
            (are_all_distinct && (0..self.cases.len()).any(is_elsewhere))
                || is_among_related(self.cases[*position].scope, elements[0])
        };
        let position = self.best.positions(Comparison::Changed).find(is_suspect)?;
        Some(format!("the best selector seems to read another item's value on {}", self.url(position)))
    }

    /// A field such as a sale price is known only where it equals another that is on every page.
    fn fills_gaps(&self) -> Option<String> {
        let gained = self.best.count(Comparison::Gained);
        let gaps = gained + self.best.count(Comparison::StillEmpty);
        (gained > 1 && 3 * gained > gaps)
            .then(|| format!("the best selector also finds a value in {gained} of the {gaps} records that had none"))
    }

    /// Two fields may be equal in most records, as a price and a list price are.
    fn other_field(&self) -> Option<String> {
        let format = &self.field.format;
        let follows = |other: &&&OldField| {
            let mut balance = 0;
            for (case, reading) in self.cases.iter().zip(&self.best.readings) {
                let is_read = |values: &[Value]| Comparison::new(values, &reading.values, format) == Comparison::Agreed;
                balance += i32::from(is_read(&other.values_in(case.record))) - i32::from(is_read(&case.known));
            }
            balance > 0
        };
        let other = self.other_fields.iter().find(follows)?;
        Some(format!("the best selector seems to read `{}`", other.name))
    }

    /// Returns the rules that give enough known values back from other elements than the best rule does.
    fn independent_rivals(&self) -> impl Iterator<Item = &Tally> {
        let known = self.known_count();
        self.rivals.iter().filter(move |rival| {
            let reads_elsewhere = |position: usize| {
                let document = self.cases[position].scope.document;
                let elements =
                    self.best.readings[position].elements.first().zip(rival.readings[position].elements.first());
                elements.is_none_or(|(&own, &other)| !document.contains(own, other) && !document.contains(other, own))
            };
            is_enough(rival.count(Comparison::Agreed), known)
                && rival.positions(Comparison::Agreed).all(reads_elsewhere)
        })
    }

    /// If all prices have been cut, no rival gives a known value back, and only a style may mark the former price.
    fn lower_price_beside(&self) -> Option<String> {
        if self.field.wider_topic().has_any(FORMER_WORDS) || self.field.wider_topic().has_any(LIST_WORDS) {
            return None;
        }
        let lower_at = |position: usize| {
            let Case { scope, record, .. } = &self.cases[position];
            let reading = &self.best.readings[position];
            let lower = amounts::lower_neighbour(scope.document, reading.elements[0], amount_of(&reading.values[0])?)?;
            let is_other_field = record.values().any(|value| amount_of(value) == Some(lower));
            (!is_other_field).then_some((position, lower))
        };
        let undercut: Vec<(usize, f64)> = self.best.positions(Comparison::Agreed).filter_map(lower_at).collect();
        let is_usual = 2 * undercut.len() > self.best.count(Comparison::Agreed);
        // An amount that is the same on every page is a fee or an advertisement.
        let varies = undercut.windows(2).any(|pair| pair[0].1 != pair[1].1);
        let &(position, lower) = undercut.first().filter(|_| is_usual && varies)?;
        Some(format!("it may read a former price, since {} shows {lower} beside it", self.url(position)))
    }

    /// A page may show two amounts that are mostly equal. Where they differ, the one to pay is the lower.
    fn rival_amount(&self) -> Option<String> {
        for rival in self.independent_rivals() {
            for (position, (own, other)) in self.best.readings.iter().zip(&rival.readings).enumerate() {
                let amounts = own.values.first().and_then(amount_of).zip(other.values.first().and_then(amount_of));
                // An amount far from a named price is another offer, such as that of another seller.
                let document = self.cases[position].scope.document;
                let is_relevant = || {
                    !self.is_named(self.best)
                        || self.is_named(rival)
                        || amounts::stand_together(document, own.elements[0], other.elements[0])
                };
                if let Some((own, other)) = amounts
                    && other < own
                    && other > MIN_SHARE_AFTER_CUT * own
                    && is_relevant()
                {
                    return Some(format!("{} shows both {own} and {other} in places that fit", self.url(position)));
                }
            }
        }
        None
    }
}
