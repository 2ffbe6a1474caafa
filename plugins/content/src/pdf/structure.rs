//! Turns paragraphs into blocks: it joins their lines, nests lists, and restores the indentation of code.

use super::headings::Rank;
use super::hyphens::Vocabulary;
use super::lines::Line;
use super::markers::{self, Marker};
use super::paragraphs::{Kind, MIN_INDENT, Paragraph};
use super::text::Text;
use crate::blocks::{Block, Span};

/// Lines of code that are this many ems apart have a blank line between them.
const MIN_BLANK_LINE_DISTANCE: f64 = 1.9;
/// The most spaces that are written for one gap in a line of code.
const MAX_CODE_GAP: usize = 80;
/// An item that starts this many ems further in than the last is in another column, and not nested.
const MAX_NESTING_INDENT: f64 = 8.0;

/// Returns a block for each paragraph. `ranks` has the rank of each one that is a heading.
pub fn to_blocks(paragraphs: Vec<Paragraph>, ranks: &[Option<Rank>], vocabulary: &Vocabulary) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut list_edges = Vec::new();
    for (paragraph, rank) in paragraphs.into_iter().zip(ranks) {
        let block = match (paragraph.kind, rank) {
            (_, Some(Rank::Title)) => Block::Title(join_lines(&paragraph.lines, vocabulary).to_spans()),
            (_, Some(Rank::Section(level))) => {
                Block::Heading(*level, join_lines(&paragraph.lines, vocabulary).to_spans())
            }
            (Kind::Author, None) => Block::Paragraph(keep_lines(&paragraph.lines).to_spans()),
            (Kind::Code, None) => Block::Code(join_code(&paragraph.lines)),
            (Kind::Table(rows), None) => Block::Table(rows.into_iter().map(to_cells).collect()),
            (Kind::Prose, None) => to_prose(&paragraph.lines, vocabulary, &mut list_edges),
        };
        if !matches!(block, Block::Item { .. }) {
            list_edges.clear();
        }
        blocks.push(block);
    }
    blocks
}

fn to_cells(row: Vec<Text>) -> Vec<Vec<Span>> {
    row.iter().map(Text::to_spans).collect()
}

/// Returns a paragraph or a list's item. `list_edges` has the left edge of each list that is open.
fn to_prose(lines: &[Line], vocabulary: &Vocabulary, list_edges: &mut Vec<f64>) -> Block {
    let text = join_lines(lines, vocabulary);
    let (number, item_text) = match markers::split(&text) {
        Some((Marker::Bullet | Marker::Dash, rest)) => (None, rest),
        Some((Marker::Number(number), rest)) => (Some(number), rest),
        Some((Marker::Label, _)) | None => return Block::Paragraph(text.to_spans()),
    };

    let Line { left, size, .. } = lines[0];
    list_edges.retain(|edge| (MIN_INDENT..MAX_NESTING_INDENT).contains(&((left - edge) / size)));
    let depth = list_edges.len();
    list_edges.push(left);
    let spans = text.slice(text.len() - item_text.len()..text.len()).to_spans();
    Block::Item { depth, number, spans }
}

fn join_lines(lines: &[Line], vocabulary: &Vocabulary) -> Text {
    let mut text = Text::default();
    for line in lines {
        vocabulary.append_line(&mut text, &line.text);
    }
    text
}

fn keep_lines(lines: &[Line]) -> Text {
    let mut text = Text::default();
    for line in lines {
        text.append_after("\n", &line.text);
    }
    text
}

/// Writes lines of code, with as many spaces for each gap as fit in it.
fn join_code(lines: &[Line]) -> String {
    let mut code = String::new();
    // The margin may differ on the next page, so each page's lines are measured by themselves.
    for part in lines.chunk_by(|line, next| next.y > line.y) {
        let margin = part.iter().map(|line| line.left).fold(f64::INFINITY, f64::min);
        let mut previous_y = part[0].y;
        for line in part {
            if line.y - previous_y >= MIN_BLANK_LINE_DISTANCE * line.size {
                code.push('\n');
            }
            push_code_line(line, margin, &mut code);
            previous_y = line.y;
        }
    }
    code.trim_end().to_owned()
}

fn push_code_line(line: &Line, margin: f64, code: &mut String) {
    let first = &line.cells[0];
    let character_width = (first.right - first.left) / first.text.chars().count() as f64;
    let mut position = margin;
    for cell in &line.cells {
        let space_count = ((cell.left - position) / character_width).round() as usize;
        code.push_str(&" ".repeat(space_count.min(MAX_CODE_GAP)));
        code.push_str(&cell.text);
        position = cell.right;
    }
    code.push('\n');
}
