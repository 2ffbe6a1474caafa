//! Puts the text of a page in reading order, by dividing it into columns.
//!
//! A gutter is a vertical line at which many fragments start. The fragments that cross it, such as a title, divide the
//! page into bands. A band is read one side after the other if its sides look like columns, and not like a table.

use std::collections::BTreeMap;
use std::ops::Range;

use super::authors::{self, Part};
use super::fragments::Fragment;
use super::lines::{self, Line};

/// How often a part of a page is divided again.
const MAX_DEPTH: usize = 5;
/// How many gutters are tried for one part of a page.
const MAX_GUTTERS: usize = 4;
/// A column is at least this many ems wide.
const MIN_COLUMN_WIDTH: f64 = 8.0;
/// A gutter is this many points before the text that starts at it.
const GUTTER_OFFSET: f64 = 3.0;
/// Text that was not drawn column by column needs this many full lines on each side to count as columns.
const MIN_PROSE_LINES: usize = 4;

/// Lines that are read from top to bottom.
pub struct Column {
    /// The index of its page.
    pub page: usize,
    /// Its lines. There is at least one.
    pub lines: Vec<Line>,
    /// Whether it is one cell in a grid of authors.
    pub is_author: bool,
}

/// Returns a page's columns in reading order.
pub fn split(fragments: Vec<Fragment>, page: usize) -> Vec<Column> {
    let parts = if page == 0 { authors::split(fragments) } else { vec![Part::Other(fragments)] };
    let mut columns = Vec::new();
    for part in parts {
        match part {
            Part::Author(cell) => columns.push(Column { page, lines: lines::join(cell), is_author: true }),
            Part::Other(fragments) => {
                let mut sides = Vec::new();
                divide(fragments, 0, &mut sides);
                for side in sides {
                    columns.push(Column { page, lines: lines::join(side), is_author: false });
                }
            }
        }
    }
    columns.retain(|column| !column.lines.is_empty());
    columns
}

fn divide(mut fragments: Vec<Fragment>, depth: usize, parts: &mut Vec<Vec<Fragment>>) {
    if depth == MAX_DEPTH {
        return parts.push(fragments);
    }
    let row_lengths = lines::sort_into_rows(&mut fragments);
    let divisions = gutters(&fragments).into_iter().map(|gutter| (gutter, bands(&fragments, &row_lengths, gutter)));
    let best = divisions.rev().max_by_key(|(_, bands)| bands.iter().map(Range::len).sum::<usize>());
    let Some((gutter, bands)) = best.filter(|(_, bands)| !bands.is_empty()) else { return parts.push(fragments) };

    let mut fragments = fragments.into_iter();
    let mut position = 0;
    for band in bands {
        divide(fragments.by_ref().take(band.start - position).collect(), depth + 1, parts);
        let (left, right) = fragments.by_ref().take(band.len()).partition(|fragment| fragment.left < gutter);
        divide(left, depth + 1, parts);
        divide(right, depth + 1, parts);
        position = band.end;
    }
    divide(fragments.collect(), depth + 1, parts);
}

/// Returns the likeliest gutters, the best first.
fn gutters(fragments: &[Fragment]) -> Vec<f64> {
    let left_edge = fragments.iter().map(|fragment| fragment.left).fold(f64::INFINITY, f64::min);
    let mut glyph_counts: BTreeMap<i64, usize> = BTreeMap::new();
    for fragment in fragments {
        if fragment.left - left_edge >= MIN_COLUMN_WIDTH * fragment.size {
            *glyph_counts.entry(fragment.left.round() as i64).or_default() += fragment.glyph_count;
        }
    }
    let mut starts: Vec<(i64, usize)> = glyph_counts.into_iter().collect();
    starts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    starts.iter().take(MAX_GUTTERS).map(|&(start, _)| start as f64 - GUTTER_OFFSET).collect()
}

/// Returns the ranges of `fragments` that are in columns on both sides of a gutter.
fn bands(fragments: &[Fragment], row_lengths: &[usize], gutter: f64) -> Vec<Range<usize>> {
    let mut uncrossed = Vec::new();
    let mut band_start = 0;
    let mut row_start = 0;
    for length in row_lengths {
        let row = &fragments[row_start..row_start + length];
        if row.iter().any(|fragment| fragment.left < gutter && fragment.right > gutter + GUTTER_OFFSET / 2.0) {
            uncrossed.push(band_start..row_start);
            band_start = row_start + length;
        }
        row_start += length;
    }
    uncrossed.push(band_start..row_start);

    let mut bands = Vec::new();
    for mut band in uncrossed {
        band.end -= count_following(&fragments[band.clone()], gutter);
        if has_columns(&fragments[band.clone()], gutter) {
            bands.push(band);
        }
    }
    bands
}

/// Returns how many fragments at the end of a band come after its columns, as the next short heading does. They are on
/// the left, but were drawn after the right side, whereas the rest of the left side was drawn before it.
fn count_following(band: &[Fragment], gutter: f64) -> usize {
    let last_drawn = band.iter().filter(|fragment| fragment.left >= gutter).max_by_key(|fragment| fragment.order);
    let Some(last_drawn) = last_drawn else { return 0 };
    let follows =
        |fragment: &&Fragment| fragment.order > last_drawn.order && fragment.y > last_drawn.y + 1.5 * last_drawn.size;
    let count = band.iter().rev().take_while(follows).count();
    if is_drawn_in_columns(&band[..band.len() - count], gutter) { count } else { 0 }
}

fn has_columns(band: &[Fragment], gutter: f64) -> bool {
    let (left, right): (Vec<&Fragment>, Vec<&Fragment>) = band.iter().partition(|fragment| fragment.left < gutter);
    if is_drawn_in_columns(band, gutter) {
        // The sides must stand next to each other, and one line each is only a row of a table.
        let is_beside = left.last().zip(right.first()).is_some_and(|(left, right)| right.y <= left.y + left.size);
        return is_beside && is_tall(&left) && is_tall(&right) && !is_table_side(&left, &right);
    }
    match prose_width(&left).zip(prose_width(&right)) {
        Some((left_width, right_width)) => left_width.min(right_width) >= 0.6 * left_width.max(right_width),
        None => false,
    }
}

/// Returns whether all of the left side was drawn before all of the right side.
fn is_drawn_in_columns(band: &[Fragment], gutter: f64) -> bool {
    let last_on_left = band.iter().filter(|fragment| fragment.left < gutter).map(|fragment| fragment.order).max();
    let first_on_right = band.iter().filter(|fragment| fragment.left >= gutter).map(|fragment| fragment.order).min();
    last_on_left < first_on_right
}

fn is_tall(side: &[&Fragment]) -> bool {
    side.first().zip(side.last()).is_some_and(|(first, last)| last.y - first.y > first.size / 2.0)
}

/// Returns whether the right side is one short value for each line on the left, as in a list of prices.
fn is_table_side(left: &[&Fragment], right: &[&Fragment]) -> bool {
    let is_value = |fragment: &&Fragment| fragment.width() < MIN_COLUMN_WIDTH / 2.0 * fragment.size;
    left.len().is_multiple_of(right.len()) && right.iter().all(is_value)
}

/// Returns the usual width of a side's lines, if most of them are as long as lines of prose.
fn prose_width(side: &[&Fragment]) -> Option<f64> {
    let is_prose = |fragment: &&&Fragment| {
        fragment.width() >= MIN_COLUMN_WIDTH * fragment.size && fragment.monospace_count < fragment.glyph_count
    };
    let mut widths: Vec<f64> = side.iter().filter(is_prose).map(|fragment| fragment.width()).collect();
    if widths.len() < MIN_PROSE_LINES || widths.len() * 2 < side.len() {
        return None;
    }
    // Sentences run on from one line of prose to the next, whereas a table's cells each start anew.
    let runs_on =
        side.iter().filter(|fragment| !fragment.text.starts_with(|c: char| c.is_uppercase() || c.is_numeric()));
    if runs_on.count() * 4 < side.len() {
        return None;
    }
    widths.sort_by(f64::total_cmp);
    Some(widths[widths.len() / 2])
}
