//! The page as runs of text, each of which a reader sees as a paragraph of its own.

use std::ops::Range;

use reading::tree::Tree;

pub struct Block {
    /// The element that sets it apart.
    pub owner: usize,
    /// Its text nodes are among these.
    pub nodes: Range<usize>,
    /// In characters, less white space. One of a script with no alphabet counts as more.
    pub length: usize,
    pub linked: usize,
    pub ends_a_sentence: bool,
    /// Whether it is a row of a table of data.
    pub is_data: bool,
    /// Whether it ends as the excerpt of another article does.
    trails_off: bool,
}

impl Block {
    pub fn is_mostly_links(&self) -> bool {
        self.linked * 10 > self.length * 7
    }

    /// How much of it reads like an article's text.
    pub fn prose(&self) -> usize {
        match self.length - self.linked {
            _ if self.is_mostly_links() || self.trails_off => 0,
            own if self.is_data || self.length >= 70 || (self.ends_a_sentence && own >= 20) => own,
            _ => 0,
        }
    }
}

/// `is_left_out` must hold for all that is inside an element for which it holds.
pub fn of(tree: &Tree, top: usize, is_left_out: impl Fn(usize) -> bool) -> Vec<Block> {
    let (mut blocks, mut is_open, mut breaks, mut link_end) = (Vec::<Block>::new(), false, 0, 0);
    let mut owners = vec![top; tree.len()];
    for at in tree.span(top) {
        let node = &tree[at];
        // A row of cells reads as one line.
        let sets_apart = node.is_block() && !matches!(&*node.tag, "td" | "th");
        owners[at] = if sets_apart || at == top { at } else { owners[node.parent] };
        breaks += usize::from(node.tag == "br");
        is_open &= !sets_apart && breaks < 2;
        if node.tag == "a" && node.attr("href").is_some() {
            link_end = link_end.max(node.end);
        }
        let weight = |c: char| if c >= '\u{2e80}' { 2 } else { usize::from(!c.is_whitespace()) };
        let length = if node.is_text() && !is_left_out(at) { node.text.chars().map(weight).sum() } else { 0 };
        if length == 0 {
            continue;
        }
        if !(is_open && blocks.last().is_some_and(|last| last.owner == owners[at])) {
            let is_data = tree[owners[at]].tag == "tr"
                && tree.children(owners[at]).filter(|&cell| tree[cell].is_block()).nth(2).is_some();
            blocks.push(Block {
                owner: owners[at],
                nodes: at..at,
                length: 0,
                linked: 0,
                ends_a_sentence: false,
                is_data,
                trails_off: false,
            });
        }
        let Some(block) = blocks.last_mut() else { continue };
        (is_open, breaks, block.nodes.end) = (true, 0, at + 1);
        block.length += length;
        block.linked += if at < link_end { length } else { 0 };
        let ending = node.text.trim_end().trim_end_matches(['"', '”', '’', '\'', ')', '»', '」']);
        block.trails_off = tree[block.owner].tag != "p" && ["...", "…"].iter().any(|dots| ending.ends_with(dots))
            || ["[…]", "[...]"].iter().any(|dots| ending.ends_with(dots));
        block.ends_a_sentence = ending.ends_with(['.', '!', '?', ':', '。', '！', '？', '।'])
            || (ending.is_empty() && block.ends_a_sentence);
    }
    blocks
}
