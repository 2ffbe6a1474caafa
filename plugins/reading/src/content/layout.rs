//! A page's blocks, and the measures of its elements that the features are made from.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault};

use scrape_plugin_sdk::prelude::*;

use super::roles;
use crate::article::blocks::{self, Block};
use crate::article::subtree::mark_subtrees;
use crate::article::{Body, Metadata};
use crate::tree::{ROOT, Tree};
use crate::words::WordHasher;
use crate::{code, formula};

/// A map whose keys are hashes already, or are short.
pub(super) type FastMap<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

/// What the blocks in an element, or in another group of blocks, add up to.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub blocks: f32,
    pub length: f32,
    pub link_length: f32,
    pub prose_length: f32,
}

impl Totals {
    pub fn of_block(block: &Block) -> Self {
        let link_length = block.link_length as f32;
        Self { blocks: 1.0, length: block.length as f32, link_length, prose_length: block.prose_length() as f32 }
    }

    pub fn add(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.length += other.length;
        self.link_length += other.link_length;
        self.prose_length += other.prose_length;
    }

    pub fn link_share(self) -> f32 {
        self.link_length / self.length.max(1.0)
    }

    pub fn prose_share(self) -> f32 {
        self.prose_length / self.length.max(1.0)
    }
}

/// A page, split into blocks.
pub struct Layout<'a> {
    pub(super) tree: &'a Tree<'a>,
    pub(super) url: String,
    /// The page's title, authors, date and language.
    pub metadata: Metadata,
    /// What would be the article, if the page is one.
    pub(super) article: Body<'a>,
    /// Whether each node's text is never read, as that of a script or a drop-down list is.
    pub(super) ignored: Vec<bool>,
    pub(super) blocks: Vec<Block>,
    /// The text of each block.
    pub texts: Vec<String>,
    /// The totals of each node.
    pub(super) totals: Vec<Totals>,
    /// The [`roles`] of each node.
    pub(super) roles: Vec<u64>,
    /// For each element that has text, a hash of the tags and classes of itself and its nearest ancestors.
    pub(super) paths: Vec<u64>,
    /// For each element that has text, its nearest ancestor that has more. The root stands for itself.
    pub(super) wider: Vec<usize>,
}

impl<'a> Layout<'a> {
    /// Splits and measures the page whose copy is `tree`.
    pub fn new(tree: &'a Tree<'a>, page: &Page) -> Self {
        let (labels, named_roles) = roles::read_names(tree);
        let metadata = Metadata::extract(tree, &labels, page);
        let article = Body::extract(tree, &labels, metadata.heading);
        let ignored = mark_ignored(tree);
        let blocks = blocks::split(tree, ROOT, &ignored);
        let texts = blocks.iter().map(|block| block.text(tree, &ignored)).collect();

        let mut totals = vec![Totals::default(); tree.len()];
        for block in &blocks {
            totals[block.element].add(Totals::of_block(block));
        }
        for index in (1..tree.len()).rev() {
            let own = totals[index];
            totals[tree[index].parent].add(own);
        }

        let hasher = BuildHasherDefault::<WordHasher>::default();
        let mut paths = vec![0; tree.len()];
        let mut wider = vec![ROOT; tree.len()];
        for index in (1..tree.len()).filter(|&index| totals[index].blocks > 0.0) {
            let node = &tree[index];
            // Shifting makes far ancestors drop out of the hash.
            paths[index] =
                paths[node.parent] << 13 ^ hasher.hash_one((node.tag.as_bytes(), node.class_stem().as_bytes()));
            wider[index] =
                if totals[node.parent].blocks > totals[index].blocks { node.parent } else { wider[node.parent] };
        }

        let has_content = |index: usize| tree[index].end > index + 1 && !ignored[index];
        let roles = roles::of_nodes(tree, &named_roles, has_content);
        Self { tree, url: page.url(), metadata, article, ignored, blocks, texts, totals, roles, paths, wider }
    }

    /// Returns the elements around a block that each hold more than the last, from the inside. The root repeats.
    pub(super) fn wider_elements(&self, block: &Block) -> impl Iterator<Item = usize> {
        let is_alone = self.totals[block.element].blocks == 1.0;
        let first = if is_alone { self.wider[block.element] } else { block.element };
        std::iter::successors(Some(first), |&index| Some(self.wider[index]))
    }

    /// Returns the totals of the whole page.
    pub(super) fn page_totals(&self) -> Totals {
        self.totals[ROOT]
    }
}

fn mark_ignored(tree: &Tree) -> Vec<bool> {
    let is_in_code = mark_subtrees(tree, |index| code::is_block(tree, index));
    mark_subtrees(tree, |index| {
        let node = &tree[index];
        match node.tag {
            "" => false,
            "select" | "textarea" | "video" | "audio" | "object" | "canvas" => true,
            "span" if node.is_hidden() => true,
            _ => {
                node.is_non_content()
                    || formula::is_repetition(tree, index)
                    || (is_in_code[index] && code::is_line_numbers(tree, index))
            }
        }
    })
}
