//! Renders tables of data in GitHub's syntax.

use std::collections::HashSet;

use super::spans::Place;
use super::{Block, Context, Renderer};
use crate::grid::{self, Row};

/// A table may have this many positions for each of its nodes. Past that, its spans are not laid out.
const MAX_CELLS_PER_NODE: usize = 50;

impl Renderer<'_> {
    /// Appends a table of data, with its first row as the header, and returns whether it did. It does not for a table
    /// that only lays out the page: one that holds large blocks, or has fewer than two rows or two columns.
    pub(super) fn push_table(&self, index: usize, context: &Context, blocks: &mut Vec<Block>) -> bool {
        let tree = self.tree;
        let descendants = &tree[index + 1..tree[index].end];
        // A table with headings holds data even if some of that is code.
        let has_headings = descendants.iter().any(|node| node.tag == "th");
        let is_large = |tag| matches!(tag, "table" | "h1" | "h2" | "blockquote") || (tag == "pre" && !has_headings);
        let holds_large_block = descendants.iter().any(|node| is_large(node.tag));
        if holds_large_block || tree[index].attr("role") == Some("presentation") {
            return false;
        }
        let Some(rows) = grid::build(tree, index, MAX_CELLS_PER_NODE * descendants.len(), |node| node.is_hidden())
        else {
            return false;
        };
        let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        if width < 2 || rows.len() < 2 {
            return false;
        }

        for caption in self.included_children(index, context).filter(|&child| tree[child].tag == "caption") {
            self.push_blocks(caption, context, blocks);
        }
        let mut written = HashSet::new();
        let mut rows: Vec<Vec<String>> = rows.iter().map(|row| self.render_row(row, context, &mut written)).collect();
        // The header and the delimiter row set the table's width. Other rows may be shorter.
        rows[0].resize(width, String::new());
        let is_blank = |cells: &Vec<String>| cells.iter().all(String::is_empty);
        let header = rows.remove(0);
        let mut body = rows.into_iter().filter(|cells| !is_blank(cells)).peekable();
        if !is_blank(&header) || body.peek().is_some() {
            let rows = [header, vec!["---".to_owned(); width]].into_iter().chain(body);
            let lines: Vec<String> = rows.map(|cells| format!("| {} |", cells.join(" | "))).collect();
            blocks.push(Block::new(lines.join("\n")));
        }
        true
    }

    /// Renders a row's cells. Markdown has no spans, so a cell is written at its first position and the rest are empty.
    fn render_row(&self, row: &Row, context: &Context, written: &mut HashSet<usize>) -> Vec<String> {
        let is_included =
            |cell: usize| self.tree.self_and_ancestors(cell).take(3).all(|element| self.is_included(element, context));
        let render = |cell: &Option<usize>| match *cell {
            Some(cell) if written.insert(cell) && is_included(cell) => self.render_line(cell, context, Place::Cell),
            _ => String::new(),
        };
        row.cells.iter().map(render).collect()
    }
}
