//! Finds the grid of authors on a paper's first page, whose cells are each a name above an affiliation and an address.
//!
//! The cells are too short, and are often too ragged, to be found as columns.

use super::fragments::Fragment;
use super::lines;

/// The most cells that stand side by side.
const MAX_CELLS: usize = 6;
/// The most lines in a cell.
const MAX_CELL_LINES: usize = 8;
/// The baselines within a cell are at most this many ems apart.
const MAX_LINE_DISTANCE: f64 = 1.9;
/// The middles of centred lines may be this many ems apart, since a name may have a footnote's mark after it.
const CENTRE_TOLERANCE: f64 = 1.0;
/// The starts of lines that are aligned on the left may be this many ems apart.
const EDGE_TOLERANCE: f64 = 0.5;
/// Parts of the lines that give an author's address or affiliation.
const AFFILIATION_MARKS: [&str; 7] = ["@", "Universi", "Institut", "Department", "Dept.", "Laborator", "College"];

/// A part of a page.
pub enum Part {
    /// One author's cell.
    Author(Vec<Fragment>),
    /// Text that is not in a grid. It may be empty.
    Other(Vec<Fragment>),
}

/// Divides a page into the cells of its grid, row by row, and the text around them.
pub fn split(mut fragments: Vec<Fragment>) -> Vec<Part> {
    let row_lengths = lines::sort_into_rows(&mut fragments);
    let mut grid_rows = Vec::new();
    let mut start = 0;
    let mut grid_end = 0;
    for length in row_lengths {
        if start >= grid_end
            && let Some(cells) = find_cells(&fragments[start..], length)
        {
            let skipped = start - grid_end;
            grid_end = start + cells.len();
            grid_rows.push((skipped, length, cells));
        }
        start += length;
    }

    let mut parts = Vec::new();
    let mut fragments = fragments.into_iter();
    for (skipped, cell_count, cell_indexes) in grid_rows {
        parts.push(Part::Other(fragments.by_ref().take(skipped).collect()));
        let mut cells: Vec<Vec<Fragment>> = (0..cell_count).map(|_| Vec::new()).collect();
        for (index, fragment) in cell_indexes.into_iter().zip(fragments.by_ref()) {
            cells[index].push(fragment);
        }
        parts.extend(cells.into_iter().map(Part::Author));
    }
    parts.push(Part::Other(fragments.collect()));
    parts
}

/// Looks for a row of the grid whose names are the first `name_count` fragments. It returns, for each fragment in that
/// row, the index of its cell from the left.
fn find_cells(fragments: &[Fragment], name_count: usize) -> Option<Vec<usize>> {
    if !(2..=MAX_CELLS).contains(&name_count) {
        return None;
    }
    let mut names: Vec<&Fragment> = fragments[..name_count].iter().collect();
    names.sort_by(|a, b| a.left.total_cmp(&b.left));
    if !names.iter().all(|name| could_be_name(&name.text)) {
        return None;
    }

    let mut cells: Vec<Vec<&Fragment>> = vec![Vec::new(); name_count];
    let mut cell_indexes = Vec::new();
    for fragment in fragments {
        let Some(index) = names.iter().position(|name| is_aligned(name, fragment)) else { break };
        if cells[index].last().is_some_and(|above| !is_next_line(above, fragment)) {
            break;
        }
        if cells[index].len() == MAX_CELL_LINES {
            return None;
        }
        cells[index].push(fragment);
        cell_indexes.push(index);
    }

    let has_details = cells.iter().all(|cell| cell.len() > 1);
    let affiliation_count = cells.iter().filter(|cell| has_affiliation(cell)).count();
    let is_grid = has_details && (affiliation_count == name_count || is_centred_and_drawn_by_cell(&cells));
    is_grid.then_some(cell_indexes)
}

/// Returns whether a line is neither one word in Latin letters, as a table's header often is, nor part of a sentence.
fn could_be_name(text: &str) -> bool {
    let lower_case_words = text.split(' ').filter(|word| word.starts_with(char::is_lowercase)).count();
    (text.contains(' ') || !text.is_ascii()) && lower_case_words <= 2
}

fn is_aligned(name: &Fragment, line: &Fragment) -> bool {
    is_centred(name, line) || (name.left - line.left).abs() <= EDGE_TOLERANCE * name.size
}

fn is_centred(name: &Fragment, line: &Fragment) -> bool {
    let offset = (name.left + name.right - line.left - line.right) / 2.0;
    offset.abs() <= CENTRE_TOLERANCE * name.size
}

/// Returns whether a line is in the same cell as the one above it. Larger text is the name that starts another cell.
fn is_next_line(above: &Fragment, line: &Fragment) -> bool {
    let is_larger = line.size > above.size && !lines::is_same_size(line.size, above.size);
    let starts_cell = is_larger && !line.text.contains('@');
    line.y - above.y <= MAX_LINE_DISTANCE * above.size.max(line.size) && !starts_cell
}

fn has_affiliation(cell: &[&Fragment]) -> bool {
    cell.iter().skip(1).any(|line| AFFILIATION_MARKS.iter().any(|mark| line.text.contains(mark)))
}

/// Returns whether each cell is centred text that was drawn before the next. A table is drawn row by row.
fn is_centred_and_drawn_by_cell(cells: &[Vec<&Fragment>]) -> bool {
    let is_centred_text = |cell: &Vec<&Fragment>| {
        let name = cell[0];
        let is_ragged = cell.iter().any(|line| (line.left - name.left).abs() > EDGE_TOLERANCE * name.size);
        is_ragged && cell.iter().all(|line| is_centred(name, line))
    };
    cells.iter().all(is_centred_text) && cells.iter().flatten().is_sorted_by_key(|line| line.order)
}
