//! Turns the choice of blocks into the page's text and Markdown.

use std::borrow::Cow;

use scrape_plugin_sdk::prelude::*;

use super::layout::Layout;
use crate::article::subtree::{mark_subtrees, sum_blocks};
use crate::markdown::Markdown;
use crate::tree::ROOT;

/// An image is kept if this share of the text of the nearest element around it that has any is kept.
const MIN_KEPT_SHARE_AROUND_IMAGE: f32 = 0.8;

/// The parts of a page that are its main content.
pub struct Selection<'a> {
    layout: &'a Layout<'a>,
    /// Whether each block is kept.
    is_kept: Vec<bool>,
    /// Whether each node is never read, or is dropped by the user.
    is_dropped: Vec<bool>,
    /// Whether the user has asked for each node.
    is_wanted: Vec<bool>,
}

impl<'a> Selection<'a> {
    /// Chooses the blocks by their `probabilities`. `is_wanted` and `is_unwanted` overrule those for an element and all
    /// that is in it, and the second overrules the first.
    pub fn new(
        layout: &'a Layout<'a>,
        probabilities: &[f32],
        is_wanted: impl Fn(usize) -> bool,
        is_unwanted: impl Fn(usize) -> bool,
    ) -> Self {
        let tree = layout.tree;
        let is_wanted = mark_subtrees(tree, |index| is_wanted(index) || is_wanted(ROOT));
        let is_dropped = mark_subtrees(tree, |index| layout.ignored[index] || is_unwanted(index) || is_unwanted(ROOT));
        let threshold = best_threshold(layout, probabilities);

        let mut is_kept: Vec<bool> = probabilities.iter().map(|&probability| probability >= threshold).collect();
        fill_gaps(layout, &mut is_kept);
        for (is_kept, block) in is_kept.iter_mut().zip(&layout.blocks) {
            *is_kept |= block.nodes.clone().any(|index| is_wanted[index]);
        }
        Self { layout, is_kept, is_dropped, is_wanted }
    }

    /// Returns the content as plain text, with a blank line between blocks.
    pub fn text(&self) -> String {
        let Layout { tree, blocks, texts, ignored, .. } = self.layout;
        let mut kept_texts = Vec::new();
        for ((block, text), _) in blocks.iter().zip(texts).zip(&self.is_kept).filter(|(_, is_kept)| **is_kept) {
            let is_whole = self.is_dropped[block.nodes.clone()] == ignored[block.nodes.clone()];
            kept_texts.push(if is_whole { Cow::from(text) } else { Cow::from(block.text(tree, &self.is_dropped)) });
        }
        kept_texts.retain(|text| !text.is_empty());
        kept_texts.join("\n\n")
    }

    /// Returns the content as Markdown.
    pub fn markdown(&self, page: &Page) -> String {
        let tree = self.layout.tree;
        let is_excluded = self.excluded_nodes();
        let is_excluded = |index: usize| is_excluded[index];
        Markdown { tree, page, is_excluded: &is_excluded, links: true, images: true }.render(ROOT)
    }

    /// Returns whether each node is left out of the Markdown.
    pub fn excluded_nodes(&self) -> Vec<bool> {
        let Layout { tree, blocks, totals, .. } = self.layout;
        let kept_lengths = kept_lengths(self.layout, &self.is_kept);
        let mut in_block = vec![None; tree.len()];
        for (block, &is_kept) in blocks.iter().zip(&self.is_kept) {
            in_block[block.nodes.clone()].fill(Some(is_kept));
        }
        let mut holds_wanted = self.is_wanted.clone();
        for index in (1..tree.len()).rev() {
            holds_wanted[tree[index].parent] |= holds_wanted[index];
        }

        let mut is_excluded = vec![false; tree.len()];
        // For each element, whether an image directly inside it is kept.
        let mut keeps_images = vec![false; tree.len()];
        for (index, node) in tree.iter().enumerate().skip(1) {
            let length = totals[index].length;
            let has_blocks = length > 0.0;
            let is_mostly_kept = kept_lengths[index] >= MIN_KEPT_SHARE_AROUND_IMAGE * length;
            // A figure's caption is often left out where its picture is not.
            let goes_by_parent = !has_blocks || node.tag == "figure";
            keeps_images[index] = if goes_by_parent { keeps_images[node.parent] } else { is_mostly_kept };

            let is_kept = match (node.tag, in_block[index]) {
                ("img" | "hr", None) => keeps_images[index] && !node.is_hidden(),
                ("img" | "", Some(is_kept)) => is_kept,
                _ if has_blocks => kept_lengths[index] > 0.0 || keeps_images[index],
                _ => true,
            };
            // A formula's script is not read as text, but is written in the Markdown.
            let is_dropped = self.is_dropped[index] && !crate::formula::is_script(node);
            is_excluded[index] = is_dropped || !(is_kept || holds_wanted[index]);
        }
        is_excluded
    }
}

/// Returns, for each node, the length of the kept blocks inside it.
fn kept_lengths(layout: &Layout, is_kept: &[bool]) -> Vec<f32> {
    let kept_blocks = layout.blocks.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(block, _)| block);
    let lengths = sum_blocks(layout.tree, kept_blocks, |block| block.length);
    lengths.into_iter().map(|length| length as f32).collect()
}

/// Returns the least probability to keep. It is the one that gives the best expected F1 score, so a page on which
/// nothing is likely still gives its likeliest blocks.
fn best_threshold(layout: &Layout, probabilities: &[f32]) -> f32 {
    let lengths = layout.blocks.iter().map(|block| block.length as f32);
    let mut blocks: Vec<(f32, f32)> = probabilities.iter().copied().zip(lengths).collect();
    blocks.sort_unstable_by(|first, second| second.0.total_cmp(&first.0));
    let expected_length: f32 = blocks.iter().map(|(probability, length)| probability * length).sum();

    let mut threshold = 1.0;
    let mut best_score = 0.0;
    let mut kept_length = 0.0;
    let mut right_length = 0.0;
    for (probability, length) in blocks {
        kept_length += length;
        right_length += probability * length;
        let score = 2.0 * right_length / (kept_length + expected_length);
        if score >= best_score {
            best_score = score;
            threshold = probability;
        }
    }
    threshold
}

/// Keeps the blocks without which the kept ones would not make sense: code among them, the heading just above one, and
/// the other rows of a table of data or items of a plain list.
fn fill_gaps(layout: &Layout, is_kept: &mut [bool]) {
    let Layout { tree, blocks, totals, .. } = layout;
    let kept_lengths = kept_lengths(layout, is_kept);

    for position in (0..blocks.len()).rev() {
        let block = &blocks[position];
        let node = &tree[block.element];
        let around = layout.wider[block.element];
        let is_needed = if node.tag == "pre" {
            layout.wider_elements(block).take(2).any(|element| kept_lengths[element] > 0.0)
        } else if node.heading_level().is_some() {
            block.link_length == 0 && is_kept.get(position + 1) == Some(&true) && kept_lengths[around] > 0.0
        } else {
            matches!(node.tag, "tr" | "li") && kept_lengths[around] > totals[around].length / 2.0
        };
        let is_shown = || !tree.self_and_ancestors(block.element).take(3).any(|element| tree[element].is_hidden());
        is_kept[position] |= is_needed && is_shown();
    }
}
