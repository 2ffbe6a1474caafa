//! Evaluates gradient-boosted decision trees straight from their stored bytes, since each page gets a fresh instance.
//!
//! A model is a run of trees that all have [`DEPTH`] levels of tests. A tree is its tests in breadth-first order, and
//! then its leaves. A test is the index of a feature and a threshold, and leads to its second child if the feature is
//! greater. An index is a `u32`, a threshold or a leaf is an `f32`, and all are little-endian.

use super::features::{PADDED_ROW_LENGTH, Rows};

const DEPTH: usize = 6;
const LEAF_COUNT: usize = 1 << DEPTH;
const TEST_COUNT: usize = LEAF_COUNT - 1;
const TEST_BYTES: usize = 8;
const LEAF_BYTES: usize = 4;
const TREE_BYTES: usize = TEST_COUNT * TEST_BYTES + LEAF_COUNT * LEAF_BYTES;
/// This many rows go down a tree together, so that the processor need not wait for one test before it starts the next.
const ROWS_PER_BATCH: usize = 8;
/// After each run of this many trees, a row is done if its sum is beyond [`CERTAIN_SUM`].
const TREES_PER_STAGE: usize = 10;
/// Later trees seldom overturn a sum this far from zero, which most of a page's menus and long paragraphs soon have.
const CERTAIN_SUM: f32 = 3.0;
/// The trees that are skipped would make a certain sum about this many times as large. Without this, hundreds of menu
/// items would each keep a small probability, and together make the page's content seem longer than it is.
const CERTAIN_SUM_GROWTH: f32 = 1.5;

/// The trees of one model.
pub struct Forest(&'static [[u8; TREE_BYTES]]);

impl Forest {
    /// Returns the model that is stored in `bytes`.
    pub const fn new(bytes: &'static [u8]) -> Self {
        let (trees, rest) = bytes.as_chunks();
        assert!(rest.is_empty(), "a model must consist of whole trees");
        Self(trees)
    }

    /// Returns, for each row, the probability of a model that has two classes.
    pub fn probabilities(&self, rows: &Rows) -> Vec<f32> {
        let mut sums = vec![0.0_f32; rows.count()];
        let mut undecided: Vec<usize> = (0..rows.count()).collect();
        for trees in self.0.chunks(TREES_PER_STAGE) {
            for batch in undecided.chunks(ROWS_PER_BATCH) {
                let full_batch = std::array::from_fn(|position| rows.padded(batch[position % batch.len()]));
                let stage_sums: [f32; ROWS_PER_BATCH] = sum_leaves(trees.iter(), full_batch);
                for (&row, stage_sum) in batch.iter().zip(stage_sums) {
                    sums[row] += stage_sum;
                }
            }
            undecided.retain(|&row| sums[row].abs() <= CERTAIN_SUM);
        }
        sums.into_iter().map(probability_of).collect()
    }

    /// Returns the score of one class of a model whose classes take turns, tree by tree.
    pub fn class_score(&self, features: &[f32], class: usize, class_count: usize) -> f32 {
        let mut row = [0.0; PADDED_ROW_LENGTH];
        row[..features.len()].copy_from_slice(features);
        let [score] = sum_leaves(self.0.iter().skip(class).step_by(class_count), [&row]);
        score
    }
}

fn probability_of(sum: f32) -> f32 {
    let final_sum = if sum.abs() > CERTAIN_SUM { CERTAIN_SUM_GROWTH * sum } else { sum };
    1.0 / (1.0 + (-final_sum).exp())
}

/// Returns, for each row, the sum of the leaves that it reaches.
fn sum_leaves<'a, const N: usize>(
    trees: impl Iterator<Item = &'a [u8; TREE_BYTES]>,
    rows: [&[f32; PADDED_ROW_LENGTH]; N],
) -> [f32; N] {
    let mut sums = [0.0; N];
    for tree in trees {
        // The tests are followed by enough bytes for a 64th, so an index of six bits needs no check.
        let (tests, _) = tree.as_chunks::<TEST_BYTES>();
        let (leaves, _) = tree[TEST_COUNT * TEST_BYTES..].as_chunks::<LEAF_BYTES>();
        let mut nodes = [0; N];
        for _ in 0..DEPTH {
            for (node, row) in nodes.iter_mut().zip(rows) {
                let [feature, _, _, _, threshold @ ..] = tests[*node % LEAF_COUNT];
                *node = 2 * *node + 1 + usize::from(row[usize::from(feature)] > f32::from_le_bytes(threshold));
            }
        }
        for (sum, node) in sums.iter_mut().zip(nodes) {
            *sum += f32::from_le_bytes(leaves[(node - TEST_COUNT) % LEAF_COUNT]);
        }
    }
    sums
}
