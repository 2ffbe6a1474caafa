//! Finds the header of a table, which may be below a title or notes, and names its columns.
//!
//! The header is the row that has every column which the templates name. If they name none, it is the first row that
//! is as wide as most.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::config::table::nearest;
use crate::user_file::Row;

/// How many rows at the start of a table are searched for its header.
pub const MAX_HEADER_ROW: usize = 100;

/// A row that may be the header.
#[derive(Debug, Default)]
pub struct Header {
    /// The row's line.
    pub line: u64,
    /// The name of each column. No two are the same, except that a column with no heading has an empty one.
    pub headings: Vec<String>,
    /// How well the row suits the templates.
    pub fit: Fit,
    /// How many cells that are not empty most rows of the table have.
    pub usual_width: usize,
}

/// How likely a row is to be the header. A better fit compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// How many of the wanted columns the row has.
    pub found: usize,
    /// How many of them it has if misspellings count.
    similar: usize,
    /// How many of its cells are not empty. A title or a note has fewer than the header.
    width: usize,
    line: Reverse<u64>,
}

impl Header {
    /// Returns the row that is most likely to be the header. It may lack some of the `wanted` columns.
    pub fn find(rows: &[Row], wanted: &[String]) -> Self {
        let candidates: Vec<Self> = rows.iter().map(|row| Self::from_row(row, wanted)).collect();
        let mut widths: Vec<usize> = candidates.iter().map(|header| header.fit.width).collect();
        widths.retain(|&width| width > 0);
        widths.sort_unstable();
        let usual_width = widths.get(widths.len() / 2).copied().unwrap_or_default();

        // With no heading to go by, it is the first row that is as wide as most, and not the widest.
        let rank = |header: &Self| match header.fit.similar {
            0 => Fit { width: header.fit.width.min(usual_width), ..header.fit },
            _ => header.fit,
        };
        Self { usual_width, ..candidates.into_iter().max_by_key(rank).unwrap_or_default() }
    }

    /// Ranks the headers that several delimiters give, when no column is wanted. An early line counts for more than
    /// width, since a wrong delimiter may well divide the values of a later one.
    pub fn rank_without_names(&self) -> impl Ord + use<> {
        (self.usual_width > 1, self.fit.line, self.fit.width, self.headings.len())
    }

    fn from_row(row: &Row, wanted: &[String]) -> Self {
        let texts: Vec<String> = row.cells.iter().map(on_one_line).collect();
        let headings = numbered_if_repeated(&texts);
        let width = headings.iter().filter(|heading| !heading.is_empty()).count();
        let mut fit = Fit { width, line: Reverse(row.line), ..Fit::default() };
        for name in wanted {
            if position(&headings, name).is_some() {
                fit.found += 1;
                fit.similar += 1;
            } else if similar_name(&headings, name).is_some() {
                fit.similar += 1;
            }
        }
        Self { line: row.line, headings, fit, usual_width: 0 }
    }
}

/// Returns the index of the column `wanted`. If no name is exactly that, case and spacing are ignored.
pub fn position(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(|name| folded(name.as_ref()).eq(folded(wanted))))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase)
}

/// Returns the name that `wanted` is most likely a misspelling of, if any is similar enough.
pub fn similar_name<'a>(names: &'a [String], wanted: &str) -> Option<&'a str> {
    let lower_case: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
    let similar = nearest(wanted, lower_case.iter().map(String::as_str))?;
    let index = lower_case.iter().position(|name| name == similar)?;
    Some(&names[index])
}

fn on_one_line(heading: &str) -> String {
    heading.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Numbers each name that repeats an earlier one, as in `price_2`. Empty names stay empty.
pub fn numbered_if_repeated(names: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    let mut unique_names = Vec::new();
    for name in names {
        if name.is_empty() || seen.insert(name) {
            unique_names.push(name.clone());
            continue;
        }
        let numbered = unused_name(name, |candidate| taken.contains(candidate));
        taken.insert(numbered.clone());
        unique_names.push(numbered);
    }
    unique_names
}

/// Returns `name`, with a number after it if it is taken.
pub fn unused_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while is_taken(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}
