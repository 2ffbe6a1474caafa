//! Splits a page into blocks: runs of text that a reader sees as separate paragraphs. Blocks are in document order, do
//! not overlap, and are never empty.

use std::ops::Range;

use crate::tree::{Node, Tree, collapse_whitespace};
use crate::words::CJK_START;

/// A block of this length is prose even if it does not end as a sentence does.
const MIN_PROSE_LENGTH: usize = 70;

/// A shorter block is prose if it ends a sentence and has this much text outside links.
const MIN_SENTENCE_LENGTH: usize = 20;

/// A table row with this many cells holds data, and does not merely lay out the page.
const MIN_DATA_CELLS: usize = 3;

/// This many `<br>` elements with no text between them end a block.
const LINE_BREAKS_PER_PARAGRAPH: usize = 2;

/// The quotes and brackets that can follow the punctuation at the end of a sentence.
const CLOSING_MARKS: [char; 7] = ['"', '”', '’', '\'', ')', '»', '」'];

/// The punctuation that ends a sentence in European languages, Chinese, Japanese and Hindi.
const SENTENCE_ENDINGS: [char; 8] = ['.', '!', '?', ':', '。', '！', '？', '।'];

/// One paragraph, heading, list item, table row or other run of text.
pub struct Block {
    /// The index of the nearest element around the text that starts a new line. Several blocks can share one.
    pub element: usize,
    /// The indices from the block's first text node to its last.
    pub nodes: Range<usize>,
    /// The number of characters, without whitespace. A CJK character counts as two, since it says more than a letter.
    pub length: usize,
    /// The part of `length` that is inside links.
    pub link_length: usize,
    /// Whether the text ends with punctuation that ends a sentence.
    pub ends_sentence: bool,
    /// Whether the block is a row of a table of data.
    pub is_data_row: bool,
    /// Whether the text ends with an ellipsis, as the excerpt of another article does.
    pub is_excerpt: bool,
}

impl Block {
    /// Creates an empty block that starts at the text node `first_node`.
    fn new(tree: &Tree, element: usize, first_node: usize) -> Self {
        Self {
            element,
            nodes: first_node..first_node,
            length: 0,
            link_length: 0,
            ends_sentence: false,
            is_data_row: is_data_row(tree, element),
            is_excerpt: false,
        }
    }

    /// Returns whether more than 70% of the text is inside links.
    pub fn is_mostly_links(&self) -> bool {
        self.link_length * 10 > self.length * 7
    }

    /// Returns the length of the text outside links if the block reads like part of an article, and otherwise 0.
    pub fn prose_length(&self) -> usize {
        if self.is_mostly_links() || self.is_excerpt {
            return 0;
        }
        let unlinked_length = self.length - self.link_length;
        let is_sentence = self.ends_sentence && unlinked_length >= MIN_SENTENCE_LENGTH;
        if self.is_data_row || self.length >= MIN_PROSE_LENGTH || is_sentence { unlinked_length } else { 0 }
    }

    /// Returns the block's text without the `excluded` nodes. Code keeps its whitespace; elsewhere it is collapsed, and
    /// only `<br>` breaks a line.
    pub fn text(&self, tree: &Tree, excluded: &[bool]) -> String {
        let is_code = tree[self.element].tag == "pre";
        let mut text = String::new();
        for index in self.nodes.clone().filter(|&index| !excluded[index]) {
            let node = &tree[index];
            match node.tag {
                "" if is_code => text.push_str(node.text),
                "" => {
                    if starts_another_label(tree, index, &text) {
                        text.push(' ');
                    }
                    text.push_str(&node.text.replace('\n', " "));
                }
                "br" => text.push('\n'),
                _ if node.is_block() => text.push(' '),
                _ => {}
            }
        }

        if is_code {
            return text.trim_end().to_owned();
        }
        if !text.contains('\n') {
            return collapse_whitespace(&text);
        }
        let lines: Vec<String> = text.lines().map(collapse_whitespace).collect();
        lines.join("\n")
    }

    /// Records how the block ends, given the `text` of its last node so far.
    fn update_ending(&mut self, tree: &Tree, text: &str) {
        let ending = text.trim_end().trim_end_matches(CLOSING_MARKS);

        // A real paragraph may end with a plain ellipsis, so in a `<p>` only one in brackets marks an excerpt.
        let has_plain_ellipsis = ending.ends_with("...") || ending.ends_with('…');
        let has_bracketed_ellipsis = ending.ends_with("[…]") || ending.ends_with("[...]");
        self.is_excerpt = has_bracketed_ellipsis || (has_plain_ellipsis && tree[self.element].tag != "p");

        // A node with only closing marks does not change whether the sentence before it ended.
        if !ending.is_empty() {
            self.ends_sentence = ending.ends_with(SENTENCE_ENDINGS);
        }
    }
}

/// Returns the blocks inside the element `root`. `excluded` says, for each node, whether to skip its text; if it marks
/// an element, it must also mark all the element's descendants.
pub fn split(tree: &Tree, root: usize, excluded: &[bool]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    // This holds, for each node, the element of the block that its text would belong to.
    let mut block_elements = vec![root; tree.len()];
    let mut is_last_block_open = false;
    let mut line_breaks = 0;
    // Nodes with a lower index than this are inside a link.
    let mut link_end = 0;

    for index in tree.span(root) {
        let node = &tree[index];
        // Nearly half of a page's nodes are the indentation between two tags.
        if node.is_text() && node.text.trim_ascii_start().is_empty() {
            continue;
        }
        let is_block_start = starts_block(node);
        let element = if is_block_start || index == root { index } else { block_elements[node.parent] };
        block_elements[index] = element;

        if node.tag == "br" {
            line_breaks += 1;
        }
        if is_block_start || line_breaks >= LINE_BREAKS_PER_PARAGRAPH {
            is_last_block_open = false;
        }
        if node.tag == "a" && node.attr("href").is_some() {
            link_end = link_end.max(node.end);
        }

        if !node.is_text() || excluded[index] {
            continue;
        }
        let length = text_length(node.text);
        if length == 0 {
            continue;
        }

        let continues_last_block = is_last_block_open && blocks.last().is_some_and(|last| last.element == element);
        if !continues_last_block {
            blocks.push(Block::new(tree, element, index));
        }
        is_last_block_open = true;
        line_breaks = 0;

        let Some(block) = blocks.last_mut() else { continue };
        block.nodes.end = index + 1;
        block.length += length;
        if index < link_end {
            block.link_length += length;
        }
        block.update_ending(tree, node.text);
    }
    blocks
}

/// Returns whether the text node at `index` would run into the `preceding` text, though a style sheet surely sets them
/// apart, as in `<span>Red</span><span>Large</span>`.
fn starts_another_label(tree: &Tree, index: usize, preceding: &str) -> bool {
    let Some((last, next)) = preceding.chars().next_back().zip(tree[index].text.chars().next()) else { return false };
    let is_new_word = (last.is_lowercase() && next.is_ascii_digit())
        || (last.is_alphanumeric() && !last.is_uppercase() && next.is_uppercase());
    let starts_label =
        tree[index].parent + 1 == index && matches!(tree[index - 1].tag, "span" | "a" | "button" | "time" | "label");
    is_new_word && starts_label && !tree.self_and_ancestors(index).take(4).any(|outer| tree[outer].tag == "code")
}

/// Returns whether the element starts a new block. A table's cell does not, because a row reads as one line.
fn starts_block(node: &Node) -> bool {
    node.is_block() && !matches!(node.tag, "td" | "th")
}

fn is_data_row(tree: &Tree, element: usize) -> bool {
    if tree[element].tag != "tr" {
        return false;
    }
    let cells = tree.children(element).filter(|&cell| tree[cell].is_block());
    cells.take(MIN_DATA_CELLS).count() == MIN_DATA_CELLS
}

/// Measures text as [`Block::length`] does.
fn text_length(text: &str) -> usize {
    if text.is_ascii() {
        return text.bytes().filter(|byte| !matches!(byte, b'\t'..=b'\r' | b' ')).count();
    }
    let mut length = 0;
    for c in text.chars() {
        if c >= CJK_START {
            length += 2;
        } else if !c.is_whitespace() {
            length += 1;
        }
    }
    length
}
