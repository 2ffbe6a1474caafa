//! Chooses the element that holds the article: the one whose prose most outweighs everything else in it.
//!
//! An element's rank is the product of its score, its confidence, its proximity to the heading, and a bonus for being
//! named as content. Boilerplate around some prose lowers that prose's rank but never rules it out, because wrappers
//! of the whole article often have such names too.

use crate::tree::{ROOT, Tree};

use super::blocks::{self, Block};
use super::boilerplate::{BOILERPLATE, COMMENTS, CONTENT, EMBED, Labels};
use super::subtree::sum_blocks;

/// Every block costs this much, so that many short fragments lower a score. Scores are in characters of prose.
const PENALTY_PER_BLOCK: f64 = 4.0;
/// Each linked character costs this much in a block that is not prose.
const PENALTY_PER_LINK_CHAR: f64 = 0.7;

/// A boilerplate element's negative score is limited to this, so that one large menu cannot outweigh an article.
const MIN_BOILERPLATE_SCORE: f64 = -300.0;
/// This fraction of a boilerplate element's negative score passes to its parent.
const BOILERPLATE_SCORE_WEIGHT: f64 = 0.3;
/// Each character of a boilerplate element also costs its parent this much.
const PENALTY_PER_BOILERPLATE_CHAR: f64 = 0.03;
/// The limit on that cost for one element.
const MAX_BOILERPLATE_LENGTH_PENALTY: f64 = 30.0;

/// Each comments element at or above a candidate multiplies the candidate's confidence by this.
const COMMENTS_CONFIDENCE: f64 = 0.15;
/// Each boilerplate element at or above a candidate multiplies the candidate's confidence by this.
const BOILERPLATE_CONFIDENCE: f64 = 0.6;

/// The proximity of a candidate that starts before the heading is multiplied by this.
const BEFORE_HEADING_FACTOR: f64 = 0.5;
/// This part of the proximity does not depend on the distance from the heading.
const BASE_PROXIMITY: f64 = 0.3;
/// This part of the proximity falls as more prose lies between the heading and the candidate.
const DECAYING_PROXIMITY: f64 = 0.7;
/// The decaying part is halved when this much prose lies between them.
const HALF_PROXIMITY_DISTANCE: f64 = 1500.0;
/// Only this many blocks are added up to measure that distance, which bounds the work for each candidate.
const MAX_DISTANCE_BLOCKS: usize = 200;

/// The rank of an element that is labelled as content is multiplied by this.
const CONTENT_BONUS: f64 = 1.25;
/// An element is not a candidate if the best weighted score is more than this many times its own.
const MAX_RATIO_TO_BEST: f64 = 10.0;

/// Returns the index of the element that holds the article, or the root if no element has a positive score.
/// `ignored` marks the nodes whose text does not count.
pub fn find(tree: &Tree, labels: &Labels, heading: Option<usize>, ignored: &[bool]) -> usize {
    let ranker = Ranker { tree, labels, heading, blocks: blocks::split(tree, ROOT, ignored) };
    let scores = ranker.scores();
    let confidences = ranker.confidences();
    let weighted_score = |index: usize| scores[index] * confidences[index];
    let best_weighted_score = (0..tree.len()).map(weighted_score).fold(0.0, f64::max);
    let min_weighted_score = best_weighted_score / MAX_RATIO_TO_BEST;

    let mut best_element = ROOT;
    let mut best_rank = f64::NEG_INFINITY;
    for (index, &score) in scores.iter().enumerate() {
        if score <= 0.0 || weighted_score(index) < min_weighted_score {
            continue;
        }
        let mut rank = weighted_score(index) * ranker.proximity(index);
        if labels.has(index, CONTENT) {
            rank *= CONTENT_BONUS;
        }
        // A tie goes to the later element, which is the innermost of several wrappers around the same text.
        if rank >= best_rank {
            best_element = index;
            best_rank = rank;
        }
    }
    best_element
}

/// Computes the factors of each element's rank.
struct Ranker<'a> {
    tree: &'a Tree<'a>,
    labels: &'a Labels,
    /// The index of the article's heading, if one was found.
    heading: Option<usize>,
    /// The blocks of the whole page.
    blocks: Vec<Block>,
}

impl Ranker<'_> {
    /// Returns each node's score: the sum of the scores of its blocks and its children. A child that is boilerplate or
    /// another article can only lower the sum.
    fn scores(&self) -> Vec<f64> {
        let tree = self.tree;
        let lengths = sum_blocks(tree, &self.blocks, |block| block.length);
        let mut scores = vec![0.0; tree.len()];
        for block in &self.blocks {
            scores[block.element] += block_score(block);
        }

        for index in (1..tree.len()).rev() {
            let contribution = if self.is_boilerplate(index) || self.is_other_article(index) {
                boilerplate_contribution(scores[index], lengths[index])
            } else {
                scores[index]
            };
            scores[tree[index].parent] += contribution;
        }
        scores
    }

    /// Returns, for each node, a factor of at most 1 that falls with each comments or boilerplate element at or above
    /// it. The label of an element that contains the heading is disregarded.
    fn confidences(&self) -> Vec<f64> {
        let mut confidences = vec![1.0; self.tree.len()];
        for index in 1..self.tree.len() {
            let factor = if self.contains_heading(index) {
                1.0
            } else if self.labels.has(index, COMMENTS) {
                COMMENTS_CONFIDENCE
            } else if self.labels.has(index, BOILERPLATE) && !self.labels.has(index, CONTENT) {
                BOILERPLATE_CONFIDENCE
            } else {
                1.0
            };
            confidences[index] = confidences[self.tree[index].parent] * factor;
        }
        confidences
    }

    /// Returns a factor of at most 1 that favours elements that start soon after the heading, as an article does.
    fn proximity(&self, index: usize) -> f64 {
        let Some(heading) = self.heading else { return 1.0 };
        if self.contains_heading(index) {
            return 1.0;
        }

        let start = self.count_blocks_before(index.min(heading));
        let end = self.count_blocks_before(index.max(heading));
        let distance: usize = self.blocks[start..end].iter().take(MAX_DISTANCE_BLOCKS).map(Block::prose_length).sum();
        let relative_distance = distance as f64 / HALF_PROXIMITY_DISTANCE;
        let proximity = BASE_PROXIMITY + DECAYING_PROXIMITY / (1.0 + relative_distance.powi(2));
        if index < heading { BEFORE_HEADING_FACTOR * proximity } else { proximity }
    }

    fn count_blocks_before(&self, index: usize) -> usize {
        self.blocks.partition_point(|block| block.nodes.start < index)
    }

    fn contains_heading(&self, index: usize) -> bool {
        self.heading.is_some_and(|heading| self.tree.span(index).contains(&heading))
    }

    fn is_boilerplate(&self, index: usize) -> bool {
        self.labels.has(index, BOILERPLATE | COMMENTS) && !self.labels.has(index, EMBED)
    }

    /// Returns whether the element is an `<article>` that lacks the heading, and so is probably a teaser.
    fn is_other_article(&self, index: usize) -> bool {
        self.tree[index].tag == "article" && self.heading.is_some() && !self.contains_heading(index)
    }
}

/// Returns a block's score, which is positive for prose and negative for links and short fragments.
fn block_score(block: &Block) -> f64 {
    match block.prose_length() {
        0 => -PENALTY_PER_LINK_CHAR * block.link_length as f64 - PENALTY_PER_BLOCK,
        prose_length => prose_length as f64 - PENALTY_PER_BLOCK,
    }
}

/// Returns what a boilerplate element with this score and text length adds to its parent's score. It is never positive.
fn boilerplate_contribution(score: f64, length: f64) -> f64 {
    let length_penalty = (PENALTY_PER_BOILERPLATE_CHAR * length).min(MAX_BOILERPLATE_LENGTH_PENALTY);
    score.clamp(MIN_BOILERPLATE_SCORE, 0.0) * BOILERPLATE_SCORE_WEIGHT - length_penalty
}
