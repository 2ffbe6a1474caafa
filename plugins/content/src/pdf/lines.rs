//! Joins fragments that share a baseline into lines.

use super::bidi;
use super::fragments::{Fragment, MAX_RISE, MIN_SPACE};
use super::text::{Look, Text};

/// A gap of at least this many ems may separate the cells of a table.
const MIN_CELL_GAP: f64 = 1.0;
/// Sizes that differ by less than this share are the same.
const SIZE_TOLERANCE: f64 = 0.06;
/// This many dots in a row lead the eye to a page number, as in a table of contents.
const MIN_LEADER_DOTS: usize = 5;

/// A part of a line that is set apart by wide gaps.
pub struct Cell {
    /// Its text.
    pub text: Text,
    /// Where it starts.
    pub left: f64,
    /// Where it ends.
    pub right: f64,
}

/// The text on one baseline of one column.
pub struct Line {
    /// The text of all its cells.
    pub text: Text,
    /// Its cells from left to right. There is at least one.
    pub cells: Vec<Cell>,
    /// Where it starts.
    pub left: f64,
    /// Where it ends.
    pub right: f64,
    /// Its baseline.
    pub y: f64,
    /// The size of most of its text.
    pub size: f64,
    /// Whether it is bold, apart from any code in it.
    pub is_bold: bool,
    /// Whether nearly all of it is in a monospace font.
    pub is_monospace: bool,
    /// Whether it has a row of dots, as an entry in a table of contents does.
    pub has_leader: bool,
}

/// Returns whether two sizes of text look the same.
pub fn is_same_size(size: f64, other: f64) -> bool {
    (size - other).abs() <= SIZE_TOLERANCE * size.max(other)
}

/// Sorts fragments from top to bottom, and returns how many are in each row.
pub fn sort_into_rows(fragments: &mut [Fragment]) -> Vec<usize> {
    fragments.sort_by(|a, b| a.y.total_cmp(&b.y));
    let mut row_lengths = Vec::new();
    let mut rest = &fragments[..];
    while let Some(mut main) = rest.first() {
        let mut length = 1;
        while let Some(next) = rest.get(length)
            && next.y - main.y <= MAX_RISE * next.size.max(main.size).min(1.5 * next.size.min(main.size))
        {
            if next.glyph_count > main.glyph_count {
                main = next;
            }
            length += 1;
        }
        row_lengths.push(length);
        rest = &rest[length..];
    }
    row_lengths
}

/// Returns the lines that some fragments make, from top to bottom.
pub fn join(mut fragments: Vec<Fragment>) -> Vec<Line> {
    let row_lengths = sort_into_rows(&mut fragments);
    let mut fragments = fragments.into_iter();
    row_lengths.into_iter().filter_map(|length| join_row(fragments.by_ref().take(length).collect())).collect()
}

fn join_row(mut row: Vec<Fragment>) -> Option<Line> {
    row.sort_by(|a, b| a.left.total_cmp(&b.left));
    // A shadow or a bold effect draws the same text twice.
    row.dedup_by(|next, last| *next.text == *last.text && next.left - last.left < 0.3 * last.width());
    let &Fragment { y, size, .. } = row.iter().max_by_key(|fragment| fragment.glyph_count)?;
    let glyph_count: usize = row.iter().map(|fragment| fragment.glyph_count).sum();
    let bold_count: usize = row.iter().map(|fragment| fragment.bold_count).sum();
    let monospace_count: usize = row.iter().map(|fragment| fragment.monospace_count).sum();

    let is_monospace = monospace_count * 20 >= glyph_count * 19;
    // Code reads from left to right on any page.
    if is_monospace && row.iter().all(|fragment| fragment.is_mirrored && fragment.text.is_ascii()) {
        row.reverse();
        for fragment in &mut row {
            fragment.mirror();
        }
    }

    let cells = to_cells(&row, size);
    let text = join_text(&row, size);
    let without_leader = if is_monospace { None } else { shorten_leader(&text) };
    Some(Line {
        has_leader: without_leader.is_some(),
        text: without_leader.unwrap_or(text),
        left: cells.first()?.left,
        right: cells.last()?.right,
        cells,
        y,
        size,
        is_bold: bold_count > 0 && (bold_count + monospace_count) * 10 >= glyph_count * 9,
        is_monospace,
    })
}

/// Divides a row at its wide gaps.
fn to_cells(row: &[Fragment], size: f64) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut rest = row;
    while let Some(first) = rest.first() {
        let mut right = first.right;
        let mut length = 1;
        while let Some(next) = rest.get(length)
            && next.left - right < MIN_CELL_GAP * size
        {
            right = right.max(next.right);
            length += 1;
        }
        cells.push(Cell { text: join_text(&rest[..length], size), left: first.left, right });
        rest = &rest[length..];
    }
    cells
}

/// Returns the text of some neighbours in a row, in reading order and with a space for each gap.
fn join_text(fragments: &[Fragment], size: f64) -> Text {
    let is_mirrored = fragments.iter().any(|fragment| fragment.is_mirrored);
    let mut on_page: Vec<&Fragment> = fragments.iter().collect();
    if is_mirrored {
        on_page.reverse();
    }

    let mut text = Text::default();
    let mut end = f64::NEG_INFINITY;
    for fragment in on_page {
        let extent = fragment.extent_on_page();
        let is_spaced = extent.start - end > MIN_SPACE * size && !text.ends_with(' ');
        text.append_after(if is_spaced { " " } else { "" }, &fragment.text);
        end = end.max(extent.end);
    }
    bidi::to_reading_order(text.trimmed(), is_mirrored)
}

/// Replaces the dots between an entry and its page number with an ellipsis, if there are such dots.
fn shorten_leader(text: &Text) -> Option<Text> {
    let start = text.find(". . . .").or_else(|| text.find("....."))?;
    let after = text[start..].trim_start_matches(['.', ' ']);
    let dot_count = text[start..text.len() - after.len()].matches('.').count();
    if dot_count < MIN_LEADER_DOTS {
        return None;
    }
    let mut shortened = text.slice(0..start).trimmed();
    shortened.push(" … ", &Look::default());
    shortened.append(&text.slice(text.len() - after.len()..text.len()));
    Some(shortened.trimmed())
}
