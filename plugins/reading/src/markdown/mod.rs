//! Renders part of a page as CommonMark with GitHub's tables. The page's text is escaped, so it never becomes markup.
//!
//! This file renders blocks: paragraphs, headings, quotes, lists, code blocks and tables.

mod escape;
mod inline;

use scrape_plugin_sdk::prelude::*;

use crate::tree::{Node, Tree, collapse_whitespace};
use escape::{code_fence, escape_line_start};

/// Lists and quotes that are nested deeper than this are written flat. Each level indents all its lines, so deep
/// nesting would multiply the size of the output.
const MAX_INDENT_DEPTH: usize = 12;

/// The most columns that one table cell can span.
const MAX_COLSPAN: usize = 100;

/// A code block's `language-*` class is searched for on this many nodes, starting with the `<pre>` itself.
const MAX_NODES_SEARCHED_FOR_LANGUAGE: usize = 3;

/// A Markdown renderer for one page.
pub struct Markdown<'a> {
    /// The nodes to render.
    pub tree: &'a Tree<'a>,
    /// The page, against which links are resolved.
    pub page: &'a Page,
    /// Returns whether to skip the node at an index, together with its content.
    pub is_excluded: &'a dyn Fn(usize) -> bool,
    /// Whether to write links. If not, only their text is written.
    pub links: bool,
    /// Whether to write images.
    pub images: bool,
}

impl Markdown<'_> {
    /// Renders the element at `root` and its descendants.
    pub fn render(&self, root: usize) -> String {
        let mut blocks = Vec::new();
        self.push_blocks(root, 0, &mut blocks);
        blocks.join("\n\n")
    }

    fn included_children(&self, index: usize) -> impl Iterator<Item = usize> {
        self.tree.children(index).filter(|&child| !self.tree[child].is_non_content() && !(self.is_excluded)(child))
    }

    /// Appends the element's Markdown blocks, if it has any. `depth` counts the lists and quotes around the element.
    fn push_blocks(&self, index: usize, depth: usize, blocks: &mut Vec<String>) {
        let node = &self.tree[index];
        let block = match node.tag {
            _ if let Some(level) = node.heading_level() => self.render_heading(index, level),
            "hr" => "---".to_owned(),
            "pre" => self.render_code_block(index),
            "table" if let Some(table) = self.render_table(index) => table,
            "blockquote" if depth < MAX_INDENT_DEPTH => self.render_quote(index, depth + 1),
            "ul" | "ol" if depth < MAX_INDENT_DEPTH => self.render_list(index, depth + 1),
            _ => {
                blocks.extend(self.render_children(index, depth));
                return;
            }
        };
        if !block.is_empty() {
            blocks.push(block);
        }
    }

    /// Renders the element's children as blocks. Each run of inline children becomes a paragraph.
    fn render_children(&self, index: usize, depth: usize) -> Vec<String> {
        let mut blocks = Vec::new();
        let mut inline_text = String::new();
        for child in self.included_children(index) {
            if self.renders_as_blocks(child) {
                push_paragraphs(&inline_text, &mut blocks);
                inline_text.clear();
                self.push_blocks(child, depth, &mut blocks);
            } else {
                self.write_inline(child, &mut inline_text);
            }
        }
        push_paragraphs(&inline_text, &mut blocks);
        blocks
    }

    /// Returns whether the node is a block or contains one. A link around blocks stays inline, to remain a link.
    fn renders_as_blocks(&self, index: usize) -> bool {
        self.tree[index].tag != "a" && self.tree[self.tree.span(index)].iter().any(Node::is_block)
    }

    fn render_heading(&self, index: usize, level: usize) -> String {
        let text = self.render_line(index);
        if text.is_empty() {
            return String::new();
        }
        format!("{} {text}", "#".repeat(level))
    }

    fn render_quote(&self, index: usize, depth: usize) -> String {
        let content = self.render_children(index, depth).join("\n\n");
        prefix_lines(&content, "> ", "> ")
    }

    /// Renders a list. Empty items are skipped, and take no number.
    fn render_list(&self, index: usize, depth: usize) -> String {
        let list = &self.tree[index];
        let start: u16 = list.attr("start").and_then(|start| start.parse().ok()).unwrap_or(1);

        let mut items = Vec::new();
        for child in self.included_children(index) {
            let text = self.render_list_item(child, depth);
            if text.is_empty() {
                continue;
            }
            let number = usize::from(start) + items.len();
            let marker = if list.tag == "ol" { format!("{number}. ") } else { "- ".to_owned() };
            items.push(prefix_lines(&text, &marker, &" ".repeat(marker.len())));
        }
        items.join("\n")
    }

    /// Renders one child of a list, without its marker.
    fn render_list_item(&self, index: usize, depth: usize) -> String {
        if !self.tree[index].is_block() {
            let mut line = String::new();
            self.write_inline(index, &mut line);
            return escape_line_start(&collapse_whitespace(&line));
        }

        let mut blocks = Vec::new();
        self.push_blocks(index, depth, &mut blocks);
        let mut text = String::new();
        for block in &blocks {
            // A nested list needs no blank line before it.
            let is_list = block.starts_with("- ") || block.starts_with("1. ");
            text.push_str(if is_list { "\n" } else { "\n\n" });
            text.push_str(block);
        }
        text.trim_start().to_owned()
    }

    /// Renders a `<pre>` as a fenced code block, with its whitespace kept.
    fn render_code_block(&self, index: usize) -> String {
        let nodes = &self.tree[self.tree.span(index)];
        let mut code = String::new();
        for node in nodes {
            if node.is_text() {
                code.push_str(node.text);
            } else if node.tag == "br" {
                code.push('\n');
            }
        }
        if code.trim().is_empty() {
            return String::new();
        }

        let language = code_language(nodes).unwrap_or_default();
        let fence = code_fence(&code, 3);
        format!("{fence}{language}\n{}\n{fence}", code.trim_end())
    }

    /// Renders a table of data, with its first row as the header. Returns `None` for a table that only lays out the
    /// page: one that holds large blocks, or has fewer than two rows or two columns.
    fn render_table(&self, index: usize) -> Option<String> {
        let tree = self.tree;
        let descendants = &tree[index + 1..tree[index].end];
        if descendants.iter().any(|node| matches!(node.tag, "table" | "pre" | "h1" | "h2" | "blockquote")) {
            return None;
        }

        let mut rows = Vec::new();
        for section in self.included_children(index) {
            for row in self.included_children(section).filter(|&row| tree[row].tag == "tr") {
                rows.push(self.render_cells(row));
            }
        }
        let width = rows.iter().map(Vec::len).max()?;
        if width < 2 || rows.len() < 2 {
            return None;
        }

        // The header and the delimiter row set the table's width. Other rows may be shorter.
        rows[0].resize(width, String::new());
        rows.insert(1, vec!["---".to_owned(); width]);
        let lines: Vec<String> = rows.iter().map(|cells| format!("| {} |", cells.join(" | "))).collect();
        let table = lines.join("\n");

        match self.included_children(index).find(|&child| tree[child].tag == "caption") {
            Some(caption) => Some(format!("{}\n\n{table}", escape_line_start(&self.render_line(caption)))),
            None => Some(table),
        }
    }

    /// Renders a row's cells. Markdown has no spans, so a cell that spans columns is followed by empty cells.
    fn render_cells(&self, row: usize) -> Vec<String> {
        let mut cells = Vec::new();
        for cell in self.included_children(row).filter(|&cell| self.tree[cell].is_block()) {
            let colspan: usize = self.tree[cell].attr("colspan").and_then(|span| span.parse().ok()).unwrap_or(1);
            cells.push(self.render_line(cell));
            cells.extend(std::iter::repeat_n(String::new(), colspan.clamp(1, MAX_COLSPAN) - 1));
        }
        cells
    }
}

/// Appends the paragraphs of some inline text. One line feed is a hard line break, and a blank line ends a paragraph.
fn push_paragraphs(inline_text: &str, blocks: &mut Vec<String>) {
    let lines: Vec<String> =
        inline_text.split('\n').map(|line| escape_line_start(&collapse_whitespace(line))).collect();
    for paragraph in lines.split(String::is_empty) {
        if !paragraph.is_empty() {
            blocks.push(paragraph.join("\\\n"));
        }
    }
}

/// Puts `first_prefix` before the first line and `other_prefix` before each other line, and trims trailing spaces.
fn prefix_lines(text: &str, first_prefix: &str, other_prefix: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        let prefix = if lines.is_empty() { first_prefix } else { other_prefix };
        lines.push(format!("{prefix}{line}").trim_end_matches(' ').to_owned());
    }
    lines.join("\n")
}

/// Returns the language that a class such as `language-rust` gives to the code block made of `nodes`.
fn code_language<'a>(nodes: &[Node<'a>]) -> Option<&'a str> {
    let class_lists = nodes.iter().take(MAX_NODES_SEARCHED_FOR_LANGUAGE).filter_map(|node| node.attr("class"));
    let language = class_lists.flat_map(str::split_whitespace).find_map(|class| class.strip_prefix("language-"))?;
    // A backtick would stop the opening fence from being one.
    if language.contains('`') { None } else { Some(language) }
}
