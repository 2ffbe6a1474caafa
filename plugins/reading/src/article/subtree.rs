//! Computes a value for every node from its ancestors or its descendants. A parent always has a lower index than its
//! children, so one pass over the tree is enough.

use crate::tree::Tree;

use super::blocks::Block;

/// Returns, for each node, the sum of `measure` over the blocks inside it.
pub fn sum_blocks<'a>(
    tree: &Tree,
    blocks: impl IntoIterator<Item = &'a Block>,
    measure: impl Fn(&Block) -> usize,
) -> Vec<f64> {
    let mut sums = vec![0.0; tree.len()];
    for block in blocks {
        sums[block.element] += measure(block) as f64;
    }
    for index in (1..tree.len()).rev() {
        sums[tree[index].parent] += sums[index];
    }
    sums
}

/// Returns, for each node, whether `is_match` accepts it or one of its ancestors. The root is never tested or marked.
pub fn mark_subtrees(tree: &Tree, is_match: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut marked = vec![false; tree.len()];
    for index in 1..tree.len() {
        marked[index] = marked[tree[index].parent] || is_match(index);
    }
    marked
}
