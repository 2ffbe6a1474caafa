//! Finds the main content of a page of any type, with two small models that `plugins/training` makes.
//!
//! The page is split into blocks. One model scores each block by its own text and by the elements around it, and the
//! other tells the page's type. After a change to any feature, the models must be trained again.

mod features;
mod layout;
mod page_features;
mod roles;
mod selection;
mod trees;

pub use features::Rows;
pub use layout::Layout;
pub use selection::Selection;
use trees::Forest;

/// The types of page, in the order of the trees that score them.
pub const PAGE_TYPES: [&str; 7] = ["article", "collection", "documentation", "forum", "listing", "product", "service"];

static BLOCK_MODEL: Forest = Forest::new(include_bytes!("models/blocks.bin"));
static TYPE_MODEL: Forest = Forest::new(include_bytes!("models/types.bin"));

/// What the models are given for one page.
pub struct Features {
    /// The features of the whole page.
    pub page: Vec<f32>,
    /// The features of each block. Each row begins with those of the page.
    pub blocks: Rows,
}

impl Features {
    /// Works out the features of a page.
    pub fn new(layout: &Layout) -> Self {
        let page = page_features::of_page(layout);
        Self { blocks: features::of_blocks(layout, &page), page }
    }

    /// Returns the page's type, which is one of [`PAGE_TYPES`].
    pub fn page_type(&self) -> &'static str {
        let score = |position: usize| TYPE_MODEL.class_score(&self.page, position, PAGE_TYPES.len());
        let scores: Vec<f32> = (0..PAGE_TYPES.len()).map(score).collect();
        let best = (0..PAGE_TYPES.len()).max_by(|&first, &second| scores[first].total_cmp(&scores[second]));
        PAGE_TYPES[best.unwrap_or(0)]
    }

    /// Returns, for each block, the probability that it is part of the main content.
    pub fn probabilities(&self) -> Vec<f32> {
        BLOCK_MODEL.probabilities(&self.blocks)
    }
}
