//! Renders lists.

use super::pieces::Pieces;
use super::{Block, Context, Renderer, prefix_lines};

/// CommonMark allows nine digits in an item's number.
const MAX_START: usize = 900_000_000;

impl Renderer<'_> {
    /// Renders a list that follows `previous`. Empty items are skipped, but the others keep their numbers.
    pub(super) fn render_list(&self, index: usize, context: &Context, previous: Option<&Block>) -> Block {
        let list = &self.tree[index];
        // Two lists in a row would be read as one if they had the same kind of marker.
        let [usual, alternative] = if list.tag == "ol" { ['.', ')'] } else { ['-', '*'] };
        let punctuation = if previous.and_then(|block| block.list_marker) == Some(usual) { alternative } else { usual };
        let start = list.attr("start").and_then(|start| start.parse().ok()).filter(|&start| start <= MAX_START);

        let mut items = Vec::new();
        self.push_items(index, &context.nested(), &mut items);
        let mut lines = Vec::new();
        for (number, blocks) in (start.unwrap_or(1)..).zip(&items).filter(|(_, blocks)| !blocks.is_empty()) {
            let marker = if list.tag == "ol" { format!("{number}{punctuation} ") } else { format!("{punctuation} ") };
            lines.push(prefix_lines(&join_blocks(blocks), &marker, &" ".repeat(marker.len())));
        }
        Block { text: lines.join("\n"), list_marker: Some(punctuation) }
    }

    /// Appends the blocks of each item in a list, or in an element that wraps some of a list's items.
    fn push_items(&self, parent: usize, context: &Context, items: &mut Vec<Vec<Block>>) {
        let tree = self.tree;
        let mut loose_text = Pieces::default();
        for child in tree.children(parent) {
            let node = &tree[child];
            if !self.is_included(child, context) {
                items.extend((node.tag == "li" && !node.is_hidden()).then(Vec::new));
                continue;
            }
            if !self.renders_as_blocks(child) {
                self.push_inline(child, context, &mut loose_text);
                continue;
            }
            push_loose_text(&mut loose_text, items);

            let is_list = matches!(node.tag, "ul" | "ol" | "menu");
            if !is_list && node.tag != "li" && tree.children(child).any(|inner| tree[inner].tag == "li") {
                self.push_items(child, &self.context_inside(node, context), items);
            } else if is_list && let Some(item) = items.last_mut() {
                // A browser indents a list that is directly inside a list, as if it were in the item before it.
                self.push_blocks(child, context, item);
            } else {
                let mut item = Vec::new();
                self.push_blocks(child, context, &mut item);
                items.push(item);
            }
        }
        push_loose_text(&mut loose_text, items);
    }
}

/// Makes an item of any text that is directly inside a list.
fn push_loose_text(text: &mut Pieces, items: &mut Vec<Vec<Block>>) {
    let mut item = Vec::new();
    super::push_paragraphs(text, &mut item);
    if !item.is_empty() {
        items.push(item);
    }
}

fn join_blocks(blocks: &[Block]) -> String {
    let mut text = String::new();
    let mut follows_table = false;
    for block in blocks {
        // A nested list needs no blank line before it, unless it starts with a number other than 1.
        let starts_with_number = block.text.starts_with(|c: char| c.is_ascii_digit());
        let can_interrupt = block.list_marker.is_some() && (!starts_with_number || block.text.starts_with("1. "));
        if !text.is_empty() {
            text.push_str(if can_interrupt && !follows_table { "\n" } else { "\n\n" });
        }
        text.push_str(&block.text);
        follows_table = block.text.starts_with('|');
    }
    text
}
