//! Writes blocks as CommonMark, with GitHub's tables and footnotes.

use reading::tree::collapse_whitespace;

use super::inline::{self, Place};
use super::{Block, Role, Span, Style, escape};

/// The deepest level of heading that Markdown has.
const MAX_HEADING_LEVEL: usize = 6;
/// CommonMark allows nine digits in an item's number.
const MAX_ITEM_NUMBER: u32 = 999_999_999;
/// Lists that are nested deeper than this are written flat.
const MAX_LIST_DEPTH: usize = 12;

/// A list's item that later items may be inside of.
struct OpenItem {
    depth: usize,
    is_numbered: bool,
    /// The column at which its text starts.
    indent: usize,
}

/// Returns the blocks as Markdown.
pub fn write(blocks: &[Block]) -> String {
    let mut markdown = String::new();
    let mut open_items = Vec::new();
    let level_offset = usize::from(title_shares_level(blocks));
    for block in blocks {
        let text = match block {
            Block::Item { depth, number, spans } => {
                push_item(*depth, *number, spans, &mut open_items, &mut markdown);
                continue;
            }
            Block::Title(spans) => heading(1, spans),
            Block::Heading(level, spans) => heading(level.saturating_add(level_offset), spans),
            Block::Paragraph(spans) => paragraph(spans, ""),
            Block::Quote(spans) => format!("> {}", paragraph(spans, "> ")),
            Block::Note(number, spans) => format!("[^{number}]: {}", paragraph(spans, "    ")),
            Block::Table(rows) => table(rows),
            Block::Code(code) => {
                let fence = escape::fence(code, 3);
                format!("{fence}\n{code}\n{fence}")
            }
        };
        open_items.clear();
        if !markdown.is_empty() {
            markdown += "\n\n";
        }
        markdown += &text;
    }
    markdown
}

/// Returns whether the headings must move down a level to leave the first to the title.
fn title_shares_level(blocks: &[Block]) -> bool {
    let has_title = blocks.iter().any(|block| matches!(block, Block::Title(_)));
    has_title && blocks.iter().any(|block| matches!(block, Block::Heading(1, _)))
}

/// Writes a heading on one line. It keeps its links and its references to footnotes, but not its formatting.
fn heading(level: usize, spans: &[Span]) -> String {
    let mut spans = spans.to_vec();
    for span in &mut spans {
        if span.style.role != Role::NoteNumber {
            span.style = Style::default();
        }
    }
    let lines = inline::lines(&spans, Place::Paragraph);
    let mut text = collapse_whitespace(&lines.join(" "));
    if text.ends_with('#') && !text.ends_with("\\#") {
        text.insert(text.len() - 1, '\\');
    }
    format!("{} {text}", "#".repeat(level.clamp(1, MAX_HEADING_LEVEL)))
}

/// Writes a paragraph, with `prefix` before each line but the first.
fn paragraph(spans: &[Span], prefix: &str) -> String {
    let lines: Vec<String> =
        inline::lines(spans, Place::Paragraph).iter().map(|line| escape::line_start(line)).collect();
    lines.join(&format!("\\\n{prefix}"))
}

fn push_item(depth: usize, number: Option<u32>, spans: &[Span], open_items: &mut Vec<OpenItem>, markdown: &mut String) {
    let depth = depth.min(MAX_LIST_DEPTH);
    let mut sibling = None;
    while let Some(closed) = open_items.pop_if(|item| item.depth >= depth) {
        sibling = Some(closed);
    }
    let continues_list = sibling.is_some_and(|sibling| sibling.is_numbered == number.is_some());
    // A nested list needs a blank line before it if it starts with a number other than 1.
    let starts_nested_list = !open_items.is_empty() && number.is_none_or(|number| number == 1);
    if !markdown.is_empty() {
        markdown.push_str(if continues_list || starts_nested_list { "\n" } else { "\n\n" });
    }

    let outer_indent = open_items.last().map_or(0, |item| item.indent);
    let marker = number.map_or("- ".to_owned(), |number| format!("{}. ", number.min(MAX_ITEM_NUMBER)));
    let indent = outer_indent + marker.len();
    markdown.push_str(&format!("{marker:>indent$}{}", paragraph(spans, &" ".repeat(indent))));
    open_items.push(OpenItem { depth, is_numbered: number.is_some(), indent });
}

fn table(rows: &[Vec<Vec<Span>>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut lines = Vec::new();
    for row in rows {
        let mut cells: Vec<String> = row.iter().map(|cell| inline::lines(cell, Place::Cell).join("<br>")).collect();
        // The header sets the table's width. Other rows may be shorter.
        let is_header = lines.is_empty();
        if is_header {
            cells.resize(width, String::new());
        }
        lines.push(format!("| {} |", cells.join(" | ")));
        if is_header {
            lines.push(format!("|{}", " --- |".repeat(width)));
        }
    }
    lines.join("\n")
}
