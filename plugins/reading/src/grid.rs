//! Lays out a table as a grid, in which a cell with `colspan` or `rowspan` fills each position that it covers. The work
//! for one table is limited, whatever its spans are.

use std::ops::Range;

use crate::tree::{Node, Tree};

/// The HTML standard's limit on one `colspan`.
const MAX_COLSPAN: usize = 1000;

/// One row of the grid.
pub struct Row {
    /// Whether the row is in a `<thead>`.
    pub in_head: bool,
    /// For each column, the index in the tree of the cell that covers it. Rows can differ in length.
    pub cells: Vec<Option<usize>>,
}

impl Row {
    /// Returns the index in the tree of the cell that covers `column`.
    pub fn cell(&self, column: usize) -> Option<usize> {
        *self.cells.get(column)?
    }

    /// Returns the first column from `start` on that no cell covers yet.
    fn first_free_column(&self, start: usize) -> usize {
        let mut column = start;
        while self.cell(column).is_some() {
            column += 1;
        }
        column
    }

    /// Puts `cell` in each of `columns`. Where cells overlap, the earlier one stays.
    fn fill(&mut self, columns: Range<usize>, cell: usize) {
        if self.cells.len() < columns.end {
            self.cells.resize(columns.end, None);
        }
        for slot in &mut self.cells[columns] {
            if slot.is_none() {
                *slot = Some(cell);
            }
        }
    }
}

/// Returns the rows that have cells, for the table at `table`. Rows and cells that `is_left_out` accepts take no place.
///
/// Spans let a small table describe a huge grid, so it returns `None` if more than `max_cells` positions are filled.
pub fn build(tree: &Tree, table: usize, max_cells: usize, is_left_out: impl Fn(&Node) -> bool) -> Option<Vec<Row>> {
    // In XML, a table may hold its rows directly.
    let mut sections: Vec<usize> = std::iter::once(table).chain(tree.children(table)).collect();
    // A browser shows the head first and the foot last, wherever they are written.
    sections.sort_by_key(|&section| (tree[section].tag != "thead", tree[section].tag == "tfoot"));

    let mut rows = Vec::new();
    let mut cells_left = max_cells;
    for section in sections.into_iter().filter(|&section| section == table || !is_left_out(&tree[section])) {
        let section_rows = build_section(tree, section, &mut cells_left, &is_left_out)?;
        rows.extend(section_rows.into_iter().filter(|row| !row.cells.is_empty()));
    }
    Some(rows)
}

/// Lays out one `<thead>`, `<tbody>` or `<tfoot>`, and takes the positions that it fills from `cells_left`. A `rowspan`
/// never reaches past its section.
fn build_section(
    tree: &Tree,
    section: usize,
    cells_left: &mut usize,
    is_left_out: &impl Fn(&Node) -> bool,
) -> Option<Vec<Row>> {
    let in_head = tree[section].tag == "thead";
    let children = |parent| tree.children(parent).filter(|&child| !is_left_out(&tree[child]));
    let row_elements: Vec<usize> = children(section).filter(|&row| tree[row].tag == "tr").collect();
    let mut rows: Vec<Row> = row_elements.iter().map(|_| Row { in_head, cells: Vec::new() }).collect();

    for (position, &row_element) in row_elements.iter().enumerate() {
        let mut next_column = 0;
        for cell in children(row_element).filter(|&cell| matches!(tree[cell].tag, "td" | "th")) {
            let start = rows[position].first_free_column(next_column);
            let end = start + colspan(&tree[cell]);
            for row in rows[position..].iter_mut().take(rowspan(&tree[cell])) {
                // The empty positions that pad a short row up to the cell count too.
                let added_columns = end.saturating_sub(row.cells.len());
                *cells_left = cells_left.checked_sub(added_columns.max(end - start))?;
                row.fill(start..end, cell);
            }
            next_column = end;
        }
    }
    Some(rows)
}

fn colspan(cell: &Node) -> usize {
    parse_span(cell, "colspan").unwrap_or(1).clamp(1, MAX_COLSPAN)
}

fn rowspan(cell: &Node) -> usize {
    match parse_span(cell, "rowspan") {
        // Zero means all the remaining rows of the section.
        Some(0) => usize::MAX,
        Some(rows) => rows,
        None => 1,
    }
}

/// Reads the leading digits of an attribute, as browsers do, so `2px` is 2.
fn parse_span(cell: &Node, attribute: &str) -> Option<usize> {
    let value = cell.attr(attribute)?.trim();
    let digits = value.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}
