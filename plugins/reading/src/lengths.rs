//! Measures a page's text once, so that the length of any element's text is a subtraction.
//!
//! A length counts the characters of readable text that are not white space. The text of drop-down lists and text areas
//! is not counted.

use crate::tree::Tree;

/// The running length of a tree's text.
pub struct TextLengths<'a> {
    tree: &'a Tree<'a>,
    /// The length of the text before each node. One more entry at the end holds the total.
    offsets: Vec<usize>,
}

impl<'a> TextLengths<'a> {
    /// Measures every node.
    pub fn new(tree: &'a Tree<'a>) -> Self {
        let mut offsets = Vec::with_capacity(tree.len() + 1);
        let mut total = 0;
        let mut skip_until = 0;
        for (index, node) in tree.iter().enumerate() {
            offsets.push(total);
            if index < skip_until {
                continue;
            }
            if node.is_text() {
                total += visible_length(node.text);
            } else if node.is_non_content() || matches!(node.tag, "select" | "textarea") {
                skip_until = node.end;
            }
        }
        offsets.push(total);
        Self { tree, offsets }
    }

    /// Returns the length of all the text before a node.
    pub fn before(&self, index: usize) -> usize {
        self.offsets[index]
    }

    /// Returns the length of the text in a node and its descendants.
    pub fn of(&self, index: usize) -> usize {
        self.offsets[self.tree[index].end] - self.offsets[index]
    }

    /// Returns the length of the text between two nodes, which is zero if one holds the other.
    pub fn between(&self, one: usize, other: usize) -> usize {
        let end_of_first = self.tree[one.min(other)].end;
        self.offsets[one.max(other)].saturating_sub(self.offsets[end_of_first])
    }
}

/// Counts the characters that are not white space.
fn visible_length(text: &str) -> usize {
    // Most texts are only the indentation between two tags.
    let text = text.trim_ascii();
    if text.is_ascii() {
        return text.bytes().filter(|&byte| byte > b' ').count();
    }
    text.chars().filter(|c| !c.is_whitespace()).count()
}
