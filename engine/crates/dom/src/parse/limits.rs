//! The limits on a tree's nodes, depth and stored bytes, and on the CPU time of building it.

use crate::LimitExceeded;
use crate::budget::ParseBudget;
use crate::tree::{Dom, Edge, NodeId, StoredAttribute};

/// No page may have more nodes than this, however large it is.
const MAX_NODES: usize = 2_000_000;
/// Depth is limited because matching `:has()` recurses once for each level, on the extraction threads' stacks.
const MAX_DEPTH: usize = 10_000;
/// Reading the clock costs more than checking the other limits, so it is done less often.
const CHECKS_PER_CLOCK_READ: u32 = 128;

/// The limits for one page.
pub struct Limits {
    max_nodes: usize,
    max_content_bytes: usize,
    /// The size of the attributes of the elements that the parser has copied. A copy shares the storage of its
    /// original, but whatever reads the whole tree reads each copy.
    copied_bytes: usize,
    budget: ParseBudget,
    time_checks: u32,
}

impl Limits {
    /// Returns the limits for a page of the given size, and starts its time budget.
    pub fn new(page_bytes: usize) -> Self {
        Self {
            max_nodes: max_nodes(page_bytes),
            max_content_bytes: max_content_bytes(page_bytes),
            copied_bytes: 0,
            budget: ParseBudget::new(page_bytes),
            time_checks: 0,
        }
    }

    /// Counts the attributes of an element that has been copied.
    pub fn count_copy(&mut self, attributes: &[StoredAttribute]) {
        for attribute in attributes {
            self.copied_bytes += size_of::<StoredAttribute>() + attribute.name.len() + attribute.value.len();
        }
    }

    /// Fails if the page has used up its CPU time.
    #[inline]
    pub fn check_time(&mut self) -> Result<(), LimitExceeded> {
        self.time_checks = self.time_checks.wrapping_add(1);
        if self.time_checks.is_multiple_of(CHECKS_PER_CLOCK_READ) { self.budget.check() } else { Ok(()) }
    }

    /// Fails if the tree has too many nodes, or too many bytes of text and attributes.
    #[inline]
    pub fn check_size(&self, dom: &Dom) -> Result<(), LimitExceeded> {
        if dom.nodes.len() > self.max_nodes {
            return Err(LimitExceeded::Nodes(self.max_nodes));
        }
        let content_bytes = dom.strings.len() + size_of_val(dom.attributes.as_slice()) + self.copied_bytes;
        if content_bytes > self.max_content_bytes {
            return Err(LimitExceeded::ContentBytes(self.max_content_bytes));
        }
        Ok(())
    }
}

/// Fails if the elements of a finished tree nest too deeply.
pub fn check_depth(dom: &Dom) -> Result<(), LimitExceeded> {
    // A tree cannot be deeper than its number of nodes, so a small one needs no walk.
    if dom.nodes.len() <= MAX_DEPTH {
        return Ok(());
    }

    let mut depth = 0;
    for edge in dom.walk(NodeId::DOCUMENT) {
        match edge {
            Edge::Open(_) => depth += 1,
            Edge::Close(_) => depth -= 1,
        }
        if depth > MAX_DEPTH {
            return Err(LimitExceeded::Depth(MAX_DEPTH));
        }
    }
    Ok(())
}

/// Returns how many nodes a page of this size may have. Misnested tags make the parser copy elements, so the tree can
/// far outgrow the page.
fn max_nodes(page_bytes: usize) -> usize {
    (1000 + page_bytes / 2).min(MAX_NODES)
}

/// Returns how many bytes of text and attributes a page of this size may store. Copied elements bring their attributes
/// with them, so these too can far outgrow the page.
fn max_content_bytes(page_bytes: usize) -> usize {
    const MEGABYTE: usize = 1 << 20;

    let small_page_limit = page_bytes.saturating_mul(40).saturating_add(MEGABYTE);
    let large_page_limit = page_bytes.saturating_mul(3) + 128 * MEGABYTE;
    // A `Span` holds 32-bit offsets.
    small_page_limit.min(large_page_limit).min(u32::MAX as usize)
}
