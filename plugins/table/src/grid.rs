//! Lays out a table as a grid, in which a cell with `colspan` or `rowspan` fills each position that it covers. The work
//! for one table is limited, whatever its spans are.

use std::ops::Range;

use reading::tree::{Node, ROOT, Tree};
use scrape_plugin_sdk::prelude::*;

/// The most positions that are filled for one table. Spans let a small table describe a huge grid.
const MAX_CELLS: usize = 1_000_000;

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

/// Returns the rows that have cells, for the table at the root of `tree`. It fails if the grid is too large.
pub fn build(tree: &Tree) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut cell_count = 0;
    for section in tree.children(ROOT) {
        let section_rows = build_section(tree, section, &mut cell_count)?;
        rows.extend(section_rows.into_iter().filter(|row| !row.cells.is_empty()));
    }
    Ok(rows)
}

/// Lays out one `<thead>`, `<tbody>` or `<tfoot>`, and adds the positions that it fills to `cell_count`. A `rowspan`
/// never reaches past its section.
fn build_section(tree: &Tree, section: usize, cell_count: &mut usize) -> Result<Vec<Row>> {
    let in_head = tree[section].tag == "thead";
    let row_elements: Vec<usize> = tree.children(section).filter(|&row| tree[row].tag == "tr").collect();
    let mut rows: Vec<Row> = row_elements.iter().map(|_| Row { in_head, cells: Vec::new() }).collect();

    for (position, &row_element) in row_elements.iter().enumerate() {
        let mut next_column = 0;
        for cell in tree.children(row_element).filter(|&cell| matches!(tree[cell].tag, "td" | "th")) {
            let start = rows[position].first_free_column(next_column);
            let end = start + colspan(&tree[cell]);
            for row in rows[position..].iter_mut().take(rowspan(&tree[cell])) {
                // The empty positions that pad a short row up to the cell count too.
                let added_columns = end.saturating_sub(row.cells.len());
                *cell_count += added_columns.max(end - start);
                if *cell_count > MAX_CELLS {
                    return Err(Error::new("a table's spans pass the limit of 1,000,000 cells"));
                }
                row.fill(start..end, cell);
            }
            next_column = end;
        }
    }
    Ok(rows)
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
