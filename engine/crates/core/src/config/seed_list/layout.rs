//! Detects whether a seed list is a table, and if so finds its delimiter and its column of URLs.
//!
//! A heading such as `url` decides the column. Without one, the column whose cells look most like pages is used.

use std::cmp::Reverse;
use std::collections::HashMap;

use csv::StringRecord;

use super::rows::Rows;
use crate::config::seeds::parse_url;
use crate::policy::domain::host_of;

/// The headings of a column of URLs, in order of preference.
pub const URL_COLUMN_NAMES: &[&str] = &[
    "url", "urls", "seed", "seeds", "website", "websites", "link", "links", "domain", "domains", "site", "sites",
    "homepage", "host", "address",
];
/// The possible delimiters. The last of equals wins, so the comma, which is likeliest to be part of a URL, is first.
const DELIMITERS: [u8; 4] = *b",|;\t";
/// How many rows are examined.
pub const SAMPLE_ROWS: usize = 200;
/// How many rows are searched for a heading.
const MAX_HEADING_ROWS: usize = 20;
/// A column rivals the chosen one if it has at least this percentage of its score.
const RIVAL_SCORE_PERCENT: usize = 90;

const IMAGE_EXTENSIONS: [&str; 7] = [".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".svg"];
const IMAGE_SCORE: usize = 1;
const BARE_DOMAIN_SCORE: usize = 2;
const URL_SCORE: usize = 3;
/// What a heading adds to a layout's score, so that it wins a tie with a layout that has none.
const HEADING_SCORE: usize = 1;

/// The total score of each column that has any URL, by the column's index.
type ColumnScores = HashMap<usize, usize>;

/// Where the URLs are in a table.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The index of the column of URLs.
    pub column: usize,
    /// The index of the first row of data. The rows above it are titles and headings.
    pub first_data_row: usize,
    /// How well the layout fits, for choosing between delimiters.
    score: usize,
    /// Whether another column looks about as good, and no heading decides between them.
    is_ambiguous: bool,
}

/// The position of a cell that names a column of URLs.
struct Heading {
    row: usize,
    column: usize,
}

impl Layout {
    /// Returns the delimiter and the layout that fit `sample` best, or `None` if each line is one URL. `is_table` says
    /// that the file is named like a table, so less evidence is needed.
    pub fn detect(sample: &[u8], is_table: bool) -> Option<(u8, Self)> {
        let with_layout = |delimiter| Some((delimiter, Self::for_delimiter(sample, delimiter, is_table)?));
        DELIMITERS.into_iter().filter_map(with_layout).max_by_key(|(_, layout)| layout.score)
    }

    /// Returns the layout of a sheet that starts with `rows`, or `None` if they hold no URL.
    pub fn for_sheet(rows: &[StringRecord]) -> Option<Self> {
        let scores = score_columns(rows);
        match find_heading(rows, &scores) {
            Some(heading) => Some(Self::below_heading(&heading, &scores)),
            None => Self::for_best_column(rows, &scores),
        }
    }

    /// Returns a warning for the user, if the choice of column was a guess.
    pub fn warning(&self) -> Option<String> {
        if !self.is_ambiguous {
            return None;
        }
        let number = self.column + 1;
        Some(format!("several columns hold URLs, and column {number} was used; to choose another, head it `url`"))
    }

    /// Returns the layout that `sample` has with one delimiter, or `None` if that does not make it a table.
    fn for_delimiter(sample: &[u8], delimiter: u8, is_table: bool) -> Option<Self> {
        // The sample may end in the middle of a character, which is an error.
        let readable_rows = Rows::new(sample, delimiter).without_comments().map_while(Result::ok);
        let rows: Vec<StringRecord> = readable_rows.map(|row| row.cells).take(SAMPLE_ROWS).collect();
        let scores = score_columns(&rows);

        let Some(heading) = find_heading(&rows, &scores) else {
            return Self::without_heading(&rows, &scores, delimiter, is_table);
        };
        // A heading alone on its line says that each line is one URL, even if it has commas.
        if rows[heading.row].len() == 1 {
            return None;
        }
        Some(Self::below_heading(&heading, &scores))
    }

    fn below_heading(heading: &Heading, scores: &ColumnScores) -> Self {
        let score = scores[&heading.column] + HEADING_SCORE;
        Self { column: heading.column, first_data_row: heading.row + 1, score, is_ambiguous: false }
    }

    /// Chooses the column with the highest score, or the leftmost of equals.
    fn for_best_column(rows: &[StringRecord], scores: &ColumnScores) -> Option<Self> {
        let (&column, &score) = scores.iter().max_by_key(|&(&column, &score)| (score, Reverse(column)))?;
        let first_data_row = rows.iter().position(|row| row.get(column).is_some_and(|cell| parse_url(cell).is_ok()))?;
        let top_column_count = scores.values().filter(|&&other| other * 100 >= score * RIVAL_SCORE_PERCENT).count();
        Some(Self { column, first_data_row, score, is_ambiguous: top_column_count > 1 })
    }

    /// Chooses the best column, if the rows are evidently a table.
    fn without_heading(rows: &[StringRecord], scores: &ColumnScores, delimiter: u8, is_table: bool) -> Option<Self> {
        let layout = Self::for_best_column(rows, scores)?;
        let Self { column, first_data_row, .. } = layout;

        let url_rows: Vec<&StringRecord> = rows[first_data_row..].iter().filter(|row| has_url(row)).collect();
        let split_row_count = url_rows.iter().filter(|row| row.len() > 1).count();
        let most_rows_are_split = split_row_count * 2 > url_rows.len();
        if !most_rows_are_split {
            return None;
        }

        // In a plain list, the delimiter may just be part of each URL.
        let is_evidently_table = is_table
            || delimiter == b'\t'
            || column > 0
            || first_data_row > 0
            || url_rows.iter().all(|row| cannot_be_one_url(row));
        is_evidently_table.then_some(layout)
    }
}

fn score_columns(rows: &[StringRecord]) -> ColumnScores {
    let mut scores = ColumnScores::new();
    for row in rows {
        for (column, cell) in row.iter().enumerate() {
            if let Some(score) = score_cell(cell) {
                *scores.entry(column).or_default() += score;
            }
        }
    }
    scores
}

/// Returns how much a cell looks like a page to crawl, or `None` if it is no URL or domain.
fn score_cell(cell: &str) -> Option<usize> {
    let url = parse_url(cell).ok()?;
    // The host is included because a bare file name, such as `shoe.jpg`, is parsed as a host.
    let host_and_path = format!("{}{}", host_of(&url), url.path().trim_end_matches('/')).to_ascii_lowercase();
    if IMAGE_EXTENSIONS.iter().any(|extension| host_and_path.ends_with(extension)) {
        Some(IMAGE_SCORE)
    } else if cell.contains("://") {
        Some(URL_SCORE)
    } else {
        Some(BARE_DOMAIN_SCORE)
    }
}

/// Finds the most preferred heading whose column holds any URL.
fn find_heading(rows: &[StringRecord], scores: &ColumnScores) -> Option<Heading> {
    for name in URL_COLUMN_NAMES {
        for (row, cells) in rows.iter().take(MAX_HEADING_ROWS).enumerate() {
            if let Some(column) = cells.iter().position(|cell| cell.trim().eq_ignore_ascii_case(name))
                && scores.contains_key(&column)
            {
                return Some(Heading { row, column });
            }
        }
    }
    None
}

fn has_url(row: &StringRecord) -> bool {
    row.iter().any(|cell| parse_url(cell).is_ok())
}

/// Returns whether a row's delimiters cannot be part of one URL. That is so if the first cell has no path, or if every
/// other cell is empty or has a space.
fn cannot_be_one_url(row: &StringRecord) -> bool {
    let first_cell_has_path = row[0].trim_start_matches("https://").trim_start_matches("http://").contains('/');
    !first_cell_has_path || row.iter().skip(1).all(|cell| cell.is_empty() || cell.contains(' '))
}
