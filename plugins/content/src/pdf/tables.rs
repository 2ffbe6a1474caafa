//! Finds tables: lines in a row whose cells stand under those of the first. Ruled lines are not looked at.

use super::hyphens::Vocabulary;
use super::lines::{Cell, Line, is_same_size};
use super::markers;
use super::text::Text;

/// The baselines of two rows are at most this many ems apart.
const MAX_ROW_DISTANCE: f64 = 3.0;
/// A line with an empty first cell continues the row above if it is at most this many ems below it.
const MAX_WRAP_DISTANCE: f64 = 1.5;
/// A table with two columns has at least this many rows. A wider one needs only two.
const MIN_NARROW_ROWS: usize = 3;
/// A line with more cells is taken for something else, such as the labels of a chart.
const MAX_COLUMNS: usize = 40;

/// The horizontal extent of one of a table's columns.
struct Extent {
    left: f64,
    right: f64,
}

/// What [`find`] has found.
pub struct Search {
    /// The table's rows, if there is a table.
    pub rows: Option<Vec<Vec<Text>>>,
    /// The number of lines that fit the first one's columns. It is at least 1.
    pub line_count: usize,
}

/// Looks for a table that starts at the first of these lines.
pub fn find(lines: &[Line], vocabulary: &Vocabulary) -> Search {
    let Some(header) = lines.first().filter(|line| can_start_table(line)) else {
        return Search { rows: None, line_count: 1 };
    };
    let mut columns: Vec<Extent> =
        header.cells.iter().map(|cell| Extent { left: cell.left, right: cell.right }).collect();
    let mut rows: Vec<Vec<Text>> = Vec::new();
    let mut line_count = 0;
    let mut previous = header;
    for line in lines {
        let distance = (line.y - previous.y) / line.size;
        let is_similar = is_same_size(line.size, previous.size) || line.cells.len() == columns.len();
        if distance > MAX_ROW_DISTANCE || line.has_leader || !is_similar {
            break;
        }
        let Some(positions) = place_cells(&line.cells, &columns) else { break };
        let is_wrapped = distance <= MAX_WRAP_DISTANCE && (positions[0] > 0 || positions.len() == 1);
        if positions.len() == 1 && !is_wrapped {
            break;
        }

        if !is_wrapped || rows.is_empty() {
            rows.push(vec![Text::default(); columns.len()]);
        }
        let last_row = rows.len() - 1;
        for (cell, position) in line.cells.iter().zip(positions) {
            vocabulary.append_line(&mut rows[last_row][position], &cell.text);
            columns[position].left = columns[position].left.min(cell.left);
            columns[position].right = columns[position].right.max(cell.right);
        }
        line_count += 1;
        previous = line;
    }

    let min_rows = if columns.len() == 2 { MIN_NARROW_ROWS } else { 2 };
    Search { rows: Some(rows).filter(|rows| rows.len() >= min_rows), line_count: line_count.max(1) }
}

fn can_start_table(line: &Line) -> bool {
    let is_item = line.cells.len() == 2 && markers::split(&line.text).is_some();
    (2..=MAX_COLUMNS).contains(&line.cells.len()) && !line.is_monospace && !line.has_leader && !is_item
}

/// Returns the column of each cell, if each is in exactly one and no two are in the same.
fn place_cells(cells: &[Cell], columns: &[Extent]) -> Option<Vec<usize>> {
    let mut positions: Vec<usize> = Vec::new();
    for cell in cells {
        let overlaps = |column: &Extent| cell.left < column.right && column.left < cell.right;
        let position = match columns.iter().filter(|column| overlaps(column)).count() {
            1 => columns.iter().position(overlaps)?,
            // A heading and the values under it may be aligned to opposite sides.
            0 if cells.len() == columns.len() => positions.len(),
            _ => return None,
        };
        if positions.last().is_some_and(|&last| last >= position) {
            return None;
        }
        positions.push(position);
    }
    Some(positions)
}
