//! Compares what a rule reads today with the values that are known.

use scrape_core::compare::Row;
use serde_json::Value;

use crate::candidates::Candidate;
use crate::document::Scope;
use crate::rule::{Reading, Rule};
use crate::value::Format;

const MAX_SURE_POSITION: usize = 4;

/// A page or row as it is today, with the record that it gave.
#[derive(Clone)]
pub struct Case<'a> {
    pub scope: Scope<'a>,
    pub record: &'a Row,
    /// The values that the field had. There are none if it was empty.
    pub known: Vec<Value>,
}

/// How what is read today compares with what is known.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    /// It is the known value.
    Agreed,
    /// It is another value.
    Changed,
    /// A value is known, and there is none now.
    Lost,
    /// The field was empty, and there is a value now.
    Gained,
    /// The field was empty, and is still.
    StillEmpty,
}

impl Comparison {
    /// Compares the values that are read today with those that are known.
    pub fn new(known: &[Value], found: &[Value], format: &Format) -> Self {
        match (known.is_empty(), found.is_empty()) {
            (true, true) => Self::StillEmpty,
            (true, false) => Self::Gained,
            (false, true) => Self::Lost,
            (false, false) if format.overlap(known, found) == 1.0 && known.len() == found.len() => Self::Agreed,
            (false, false) => Self::Changed,
        }
    }
}

/// What a rule reads in every case.
pub struct Tally {
    pub rule: Rule,
    pub cost: f32,
    /// Whether it counts so many siblings in a page that one more or fewer on some other page is likely.
    pub counts_far: bool,
    pub readings: Vec<Reading>,
    pub comparisons: Vec<Comparison>,
}

impl Tally {
    /// Reads every case.
    pub fn new(Candidate { rule, cost, path, .. }: Candidate, cases: &[Case]) -> Self {
        // The cells of a list's rows are the same in every row.
        let counts_far = path.highest_position() > MAX_SURE_POSITION && cases.iter().all(|it| it.scope.row.is_none());
        let readings: Vec<Reading> = cases.iter().map(|case| rule.read(case.scope)).collect();
        let compare = |(case, reading): (&Case, &Reading)| Comparison::new(&case.known, &reading.values, &rule.format);
        let comparisons = cases.iter().zip(&readings).map(compare).collect();
        Self { rule, cost, counts_far, readings, comparisons }
    }

    /// Returns the positions of the cases that compare in this way.
    pub fn positions(&self, wanted: Comparison) -> impl Iterator<Item = usize> {
        (0..self.comparisons.len()).filter(move |&position| self.comparisons[position] == wanted)
    }

    /// Returns how many cases compare in this way.
    pub fn count(&self, wanted: Comparison) -> usize {
        self.positions(wanted).count()
    }
}
