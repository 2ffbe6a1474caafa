//! Removes running headers, footers and page numbers.
//!
//! They are rows at the top or bottom of a page that stand apart from its body, at a height where most pages have text
//! that repeats or that counts the pages.

use std::collections::HashMap;
use std::ops::Range;

use super::fragments::{Fragment, PageText};
use super::lines::sort_into_rows;
use super::text::Text;

/// The share of a page's height, at its top and at its bottom, in which headers and footers are looked for.
const MARGIN_SHARE: f64 = 0.18;
/// The most rows in a header or a footer.
const MAX_ROWS: usize = 3;
/// The baselines of a header or footer and of the body are at least this many ems apart.
const MIN_DISTANCE: f64 = 1.6;
/// Text that is more than this many times the size of the body is a heading.
const MAX_SIZE_RATIO: f64 = 1.25;
/// Rows whose baselines are closer than this, in points, are at the same height.
const HEIGHT_TOLERANCE: f64 = 1.5;

/// A row that may be part of a header or a footer.
struct Row {
    page: usize,
    /// Its place in the page's fragments.
    fragments: Range<usize>,
    /// Its distance from the top of the page, or from the bottom as a negative number.
    height: f64,
    /// Its text in lower case, with letters only.
    letters: String,
    /// The number at its start or end, less the index of its page. This is the same on all pages for a page number.
    number_offsets: Vec<i64>,
    is_page_number: bool,
}

/// Removes the headers and footers from all pages.
pub fn remove_headers_and_footers(pages: &mut [PageText], body_size: f64) {
    let mut rows = Vec::new();
    for (index, page) in pages.iter_mut().enumerate() {
        rows.extend(margin_rows(page, index, body_size));
    }
    rows.sort_by(|a, b| a.height.total_cmp(&b.height));

    let page_count = pages.len();
    for same_height in rows.chunk_by(|row, next| next.height - row.height < HEIGHT_TOLERANCE) {
        for row in running_rows(same_height, page_count) {
            for fragment in &mut pages[row.page].fragments[row.fragments.clone()] {
                fragment.text = Text::default();
            }
        }
    }
    for page in pages {
        page.fragments.retain(|fragment| !fragment.text.is_empty());
    }
}

/// Returns those of the rows at one height that are headers or footers.
fn running_rows(rows: &[Row], page_count: usize) -> Vec<&Row> {
    let mut text_counts: HashMap<&str, usize> = HashMap::new();
    let mut offset_counts: HashMap<i64, usize> = HashMap::new();
    for row in rows {
        *text_counts.entry(&row.letters).or_default() += 1;
        for &offset in &row.number_offsets {
            *offset_counts.entry(offset).or_default() += 1;
        }
    }

    let min_count = if page_count <= 4 { 2 } else { 3 };
    let is_running = |row: &&Row| {
        let counts_pages = row.number_offsets.iter().any(|offset| offset_counts[offset] >= min_count);
        row.is_page_number || counts_pages || (!row.letters.is_empty() && text_counts[&*row.letters] >= min_count)
    };
    let running: Vec<&Row> = rows.iter().filter(is_running).collect();
    if running.len() * 2 < rows.len() {
        return Vec::new();
    }
    // Where nearly every page has a header, one that names a short section is a header too.
    let is_usual = running.len() >= 3 && running.len() * 4 >= rows.len() * 3;
    if is_usual { rows.iter().collect() } else { running }
}

/// Returns the rows in a page's margins that stand apart from its body.
fn margin_rows(page: &mut PageText, index: usize, body_size: f64) -> Vec<Row> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for length in sort_into_rows(&mut page.fragments) {
        ranges.push(start..start + length);
        start += length;
    }

    let from_top = |fragment: &Fragment| fragment.y;
    let from_bottom = |fragment: &Fragment| fragment.y - page.height;
    let mut rows = Vec::new();
    for height_of in [&from_top as &dyn Fn(&Fragment) -> f64, &from_bottom] {
        let heights: Vec<f64> =
            ranges.iter().take(MAX_ROWS + 1).map(|range| height_of(&page.fragments[range.start])).collect();
        let margin_count = count_margin_rows(&heights, MARGIN_SHARE * page.height, MIN_DISTANCE * body_size);
        for (range, &height) in ranges.iter().zip(&heights).take(margin_count) {
            let fragments = &page.fragments[range.clone()];
            if fragments.iter().all(|fragment| fragment.size <= MAX_SIZE_RATIO * body_size) {
                rows.push(Row::new(fragments, range.clone(), index, height));
            }
        }
        ranges.reverse();
    }
    rows
}

/// Returns how many of the rows at these heights, from the page's edge inwards, come before the first wide gap.
fn count_margin_rows(heights: &[f64], margin: f64, min_distance: f64) -> usize {
    for (index, height) in heights.iter().enumerate().take(MAX_ROWS) {
        if height.abs() > margin {
            break;
        }
        if heights.get(index + 1).is_none_or(|next| (next - height).abs() >= min_distance) {
            return index + 1;
        }
    }
    0
}

impl Row {
    fn new(fragments: &[Fragment], range: Range<usize>, page: usize, height: f64) -> Self {
        let mut ordered: Vec<&Fragment> = fragments.iter().collect();
        ordered.sort_by(|a, b| a.left.total_cmp(&b.left));
        let texts: Vec<&str> = ordered.iter().map(|fragment| &*fragment.text).collect();
        let text = texts.join(" ").to_lowercase();
        let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();

        let numbers = [words.first(), words.last()].into_iter().flatten().filter_map(|word| word.parse::<i32>().ok());
        let mut number_offsets: Vec<i64> = numbers.map(|number| i64::from(number) - page as i64).collect();
        number_offsets.dedup();
        let is_page_number = match words[..] {
            [number] | ["page", number] | ["page", number, "of", _] | ["page", number, _] => is_numeral(number),
            [number, total] | [number, "of", total] => {
                !text.contains(['.', ',']) && [number, total].map(is_numeral) == [true; 2]
            }
            _ => false,
        };
        let letters = text.chars().filter(|c| c.is_alphabetic()).collect();
        Self { page, fragments: range, height, letters, number_offsets, is_page_number }
    }
}

/// Returns whether a word in lower case could be a page's number, in digits or in Roman numerals.
fn is_numeral(word: &str) -> bool {
    word.len() <= 5 && (word.bytes().all(|byte| byte.is_ascii_digit()) || word.chars().all(|c| "ivx".contains(c)))
}
