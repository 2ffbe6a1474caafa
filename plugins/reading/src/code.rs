//! Reads a block of code as highlighters mark it up: its lines, without their numbers.

use crate::tree::{Node, Tree};
use crate::words::has_part;

/// Class names that highlighters give to a line's number, or to a column of them.
const NUMBER_CLASSES: [&str; 6] = ["ln", "lnt", "lnr", "blob-num", "crayon-nums", "select-none"];
/// Parts of further such names, in lower case and without hyphens.
const NUMBER_CLASS_PARTS: [&str; 5] = ["lineno", "linenum", "linenr", "lnnumbers", "gutter"];
/// Class names of inline elements that a style sheet puts on lines of their own.
const LINE_CLASSES: [&str; 5] = ["line", "code-line", "token-line", "cm-line", "ec-line"];
/// Class names of the elements in which editors show their code.
const EDITOR_CLASSES: [&str; 2] = ["CodeMirror-code", "cm-content"];

/// Returns whether the element is a block of code.
pub fn is_block(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    let descendants = || tree[index + 1..node.end].iter();
    match node.tag {
        "pre" | "xmp" | "listing" => true,
        "code" => {
            let has_line_feed = || descendants().any(|inner| inner.text.trim().contains('\n') || inner.text == "\n");
            let has_lines = || descendants().any(|inner| inner.tag == "br" || starts_line(inner));
            let is_preformatted = keeps_line_feeds(node) || keeps_line_feeds(&tree[node.parent]);
            (is_preformatted && has_line_feed()) || (has_lines() && !is_beside_text(tree, index))
        }
        "div" => node.has_class(&EDITOR_CLASSES) || (node.has_style("monospace") && keeps_line_feeds(node)),
        "table" => has_column_of_numbers(tree, index),
        _ => false,
    }
}

/// Returns whether text comes directly before or after the element, as in a sentence.
fn is_beside_text(tree: &Tree, index: usize) -> bool {
    let neighbours = [index.saturating_sub(1), tree[index].end].into_iter().filter_map(|other| tree.get(other));
    neighbours
        .filter(|other| other.parent == tree[index].parent)
        .any(|other| other.is_text() && !other.text.trim().is_empty())
}

/// Returns whether the element's own style shows the line feeds in its text.
pub fn keeps_line_feeds(node: &Node) -> bool {
    node.has_style("white-space:pre") || node.has_style("white-space:break-spaces")
}

/// Returns whether the element shows only the numbers of lines of code.
pub fn is_line_numbers(tree: &Tree, index: usize) -> bool {
    let is_part_of_number = |c: char| c.is_ascii_digit() || c.is_whitespace() || matches!(c, '.' | ':' | '|');
    let has_only_numbers = tree[tree.span(index)].iter().all(|inner| inner.text.chars().all(is_part_of_number));
    has_only_numbers && is_marked_as_line_numbers(&tree[index])
}

fn is_marked_as_line_numbers(node: &Node) -> bool {
    let mut classes = node.attr("class").unwrap_or_default().to_ascii_lowercase();
    classes.retain(|c| !matches!(c, '-' | '_'));
    node.has_class(&NUMBER_CLASSES)
        || NUMBER_CLASS_PARTS.iter().any(|part| has_part(&classes, part))
        || node.has_style("user-select:none")
        || node.attr("aria-hidden") == Some("true")
}

/// Returns whether a `<pre>` holds only the line numbers for another one beside it.
pub fn is_gutter(tree: &Tree, index: usize) -> bool {
    let is_marked = |element: usize| tree[element].attr("class").is_some() && is_line_numbers(tree, element);
    tree[index].tag == "pre"
        && tree.self_and_ancestors(index).take(2).any(is_marked)
        && tree.text(index).starts_with("1 2")
}

/// Returns whether a table lays out code, with the numbers of its lines in the first of two cells.
fn has_column_of_numbers(tree: &Tree, table: usize) -> bool {
    let Some(row) = tree.span(table).find(|&index| tree[index].tag == "tr") else { return false };
    let cells: Vec<usize> = tree.children(row).filter(|&cell| tree[cell].tag == "td").take(3).collect();
    let [numbers, code] = cells[..] else { return false };

    let has_pre = |cell: usize| tree[tree.span(cell)].iter().any(|node| node.tag == "pre");
    let is_named_as_code = tree[code].classes().any(|class| class.contains("code"));
    let counts_up = || {
        let numbers: Option<Vec<u32>> = tree.text(numbers).split(' ').map(|word| word.parse().ok()).collect();
        numbers.is_some_and(|numbers| numbers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1])))
    };
    (is_line_numbers(tree, numbers) && (is_named_as_code || has_pre(code)))
        || (has_pre(numbers) && has_pre(code) && counts_up())
}

fn starts_line(node: &Node) -> bool {
    // In a diff, Prism gives the classes `token line` to what follows the sign on a line.
    let is_named_as_line = node.has_class(&LINE_CLASSES) && !node.has_class(&["token"]);
    let is_styled_as_line = node.has_style("display:block") || node.has_style("display:flex");
    (node.is_block() && node.tag != "td") || is_named_as_line || is_styled_as_line || node.attr("data-line").is_some()
}

/// Returns the code in a block, with no blank lines at its ends.
pub fn text(tree: &Tree, index: usize) -> String {
    let mut writer = Writer { tree, code: String::new(), has_implied_line_feed: false };
    if tree[index].tag == "table" {
        writer.write_table(index);
    } else {
        writer.write_children(code_below_header(tree, index).unwrap_or(index));
    }

    let code = writer.code.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let blank_start = &code[..code.len() - code.trim_start().len()];
    let first_line = blank_start.rfind('\n').map_or(0, |line_feed| line_feed + 1);
    code[first_line..].trim_end().to_owned()
}

/// Returns the only `<code>` in a block, if a `<div>` such as a bar with the language's name comes before it.
fn code_below_header(tree: &Tree, index: usize) -> Option<usize> {
    let mut codes = tree.span(index).filter(|&inner| tree[inner].tag == "code");
    let (Some(code), None) = (codes.next(), codes.next()) else { return None };
    let has_header = (index + 1..code).any(|before| tree[before].tag == "div" && tree[before].end <= code);
    has_header.then_some(code)
}

struct Writer<'a> {
    tree: &'a Tree<'a>,
    code: String,
    /// Whether the code ends with a line feed that only the end of an element has implied.
    has_implied_line_feed: bool,
}

impl Writer<'_> {
    /// Writes the last cell of each row, since the first holds the numbers.
    fn write_table(&mut self, table: usize) {
        let tree = self.tree;
        let sections = std::iter::once(table).chain(tree.children(table));
        for row in sections.flat_map(|section| tree.children(section)).filter(|&row| tree[row].tag == "tr") {
            if let Some(cell) = tree.children(row).filter(|&cell| tree[cell].tag == "td").last() {
                self.write_line(cell);
            }
        }
    }

    fn write_children(&mut self, index: usize) {
        let tree = self.tree;
        for child in tree.children(index) {
            let node = &tree[child];
            if node.is_text() {
                self.write_text(node.text);
            } else if node.is_non_content()
                || matches!(node.tag, "button" | "select" | "textarea")
                || node.is_hidden()
                || is_line_numbers(tree, child)
            {
                continue;
            } else if node.tag == "br" {
                self.write_text("\n");
            } else if node.tag == "table" && has_column_of_numbers(tree, child) {
                self.write_table(child);
            } else if starts_line(node) {
                self.write_line(child);
            } else {
                self.write_children(child);
            }
        }
    }

    /// Writes an element that has a line to itself. An empty one is a blank line.
    fn write_line(&mut self, index: usize) {
        if !self.code.is_empty() && !self.code.ends_with('\n') {
            self.code.push('\n');
        }
        self.has_implied_line_feed = false;
        let start = self.code.len();
        self.write_children(index);
        if &self.code[start..] == "\n\n" {
            // Some highlighters give a blank line both a line feed and a `<br>`.
            self.code.pop();
        } else if !self.code[start..].ends_with('\n') {
            self.code.push('\n');
            self.has_implied_line_feed = true;
        }
    }

    fn write_text(&mut self, mut text: &str) {
        // Most highlighters write a line feed after each line's element as well.
        if std::mem::take(&mut self.has_implied_line_feed) {
            text = text.strip_prefix('\n').unwrap_or(text);
        }
        self.code.push_str(text);
    }
}
