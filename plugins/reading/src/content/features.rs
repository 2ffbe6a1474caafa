//! The features of each block: those of its text, of its place and of the elements around it.

use std::hash::{BuildHasher, BuildHasherDefault};

use super::layout::{FastMap, Layout, Totals};
use super::page_features::has_currency;
use super::roles::ROLE_COUNT;
use crate::article::blocks::Block;
use crate::tree::ROOT;
use crate::words::{Phrases, WordHasher, title_words};

/// Each block has this many features, those of the page included.
const FEATURE_COUNT: usize = 132;
/// The trees see a row as this long, so that a feature's index, which is one byte, needs no check.
pub const PADDED_ROW_LENGTH: usize = 256;
/// This many of the elements around a block are described.
const WIDER_ELEMENT_COUNT: usize = 3;
/// Only this many bytes of a block's text are looked at.
const MAX_EXAMINED_BYTES: usize = 120;

/// The tags of blocks, in an order that puts those alike together. A block's feature is the position of its tag.
const BLOCK_TAGS: [&str; 14] =
    ["h1", "h2", "h3", "h4", "h5", "h6", "dt", "p", "pre", "blockquote", "dd", "tr", "li", "div"];

/// Words with which a site speaks to its visitor, and not about its subject.
static SITE_PHRASES: Phrases = Phrases::new(
    "cookie|cookies|privacy policy|terms of|rights reserved|copyright|subscribe|newsletter|sign up|sign in|log in|\
     login|register|share|follow us|read more|learn more|view all|see all|click|add to|your cart|related|you may also|\
     you might also|table of contents|affiliate|commission|advertisement|javascript|browser|comment|comments|reply|\
     posted|updated|min read|about the author|contact us|get started|free shipping|was this|said:|wrote:|edited",
);

/// The features of one block, while they are being added.
struct Row<'a> {
    values: &'a mut [f32],
    length: usize,
}

impl Row<'_> {
    fn add(&mut self, values: impl IntoIterator<Item = f32>) {
        for value in values {
            self.values[self.length] = value;
            self.length += 1;
        }
    }

    fn add_flags<const N: usize>(&mut self, flags: [bool; N]) {
        self.add(flags.map(f32::from));
    }
}

/// The features of each block of a page.
pub struct Rows {
    /// One row after another, and then [`PADDED_ROW_LENGTH`] zeros.
    values: Vec<f32>,
    count: usize,
}

impl Rows {
    /// Returns each block's features.
    pub fn values(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(FEATURE_COUNT).take(self.count)
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Returns the features of the block at `position`, followed by values that mean nothing.
    pub(super) fn padded(&self, position: usize) -> &[f32; PADDED_ROW_LENGTH] {
        self.values[position * FEATURE_COUNT..].first_chunk().expect("padding follows the last row")
    }
}

/// Returns a row for each block, which begins with `page_features`.
pub fn of_blocks(layout: &Layout, page_features: &[f32]) -> Rows {
    let count = layout.blocks.len();
    let mut values = vec![0.0; count * FEATURE_COUNT + PADDED_ROW_LENGTH];
    let mut rows: Vec<Row> =
        values.chunks_mut(FEATURE_COUNT).take(count).map(|values| Row { values, length: 0 }).collect();
    for row in &mut rows {
        row.add(page_features.iter().copied());
    }
    add_text(layout, &mut rows);
    add_copies(layout, &mut rows);
    add_position(layout, &mut rows);
    add_relatives(layout, &mut rows);
    add_roles(layout, &mut rows);
    assert!(rows.iter().all(|row| row.length == FEATURE_COUNT), "FEATURE_COUNT must match the features");
    Rows { values, count }
}

/// Adds what a block's own text and markup show.
fn add_text(layout: &Layout, rows: &mut [Row]) {
    let title = title_words(layout.metadata.title.as_deref().unwrap_or_default());
    for ((row, block), text) in rows.iter_mut().zip(&layout.blocks).zip(&layout.texts) {
        let start = &text[..text.floor_char_boundary(MAX_EXAMINED_BYTES)];
        let share_of = |test: fn(&u8) -> bool| start.bytes().filter(test).count() as f32 / start.len().max(1) as f32;
        let lower_case = start.to_ascii_lowercase();
        let words = lower_case.split_ascii_whitespace();
        let title_word_count = words.filter(|word| word.len() > 3 && title.iter().any(|it| it == word)).count();
        let tag = layout.tree[block.element].tag;
        let first_parent = layout.tree[layout.tree[block.nodes.start].parent].tag;
        let image_count = layout.tree.span(block.element).take(20).filter(|&it| layout.tree[it].tag == "img").count();

        row.add([
            block.length as f32,
            Totals::of_block(block).link_share(),
            BLOCK_TAGS.iter().position(|known| *known == tag).unwrap_or(BLOCK_TAGS.len()) as f32,
            share_of(u8::is_ascii_digit),
            share_of(u8::is_ascii_uppercase),
            share_of(u8::is_ascii_punctuation),
            title_word_count as f32,
            block.length as f32 / block.nodes.len() as f32,
            image_count as f32,
        ]);
        row.add_flags([
            block.ends_sentence,
            block.is_excerpt,
            block.is_data_row,
            text.ends_with('?'),
            has_currency(start),
            SITE_PHRASES.occur_in(&lower_case),
            matches!(first_parent, "b" | "strong"),
            matches!(first_parent, "i" | "em" | "small"),
        ]);
    }
}

/// Adds how often the page has a block's text, and how many of the copies come before it.
fn add_copies(layout: &Layout, rows: &mut [Row]) {
    let hasher = BuildHasherDefault::<WordHasher>::default();
    let hashes: Vec<u64> = layout.texts.iter().map(|text| hasher.hash_one(text.as_bytes())).collect();
    let mut counts = FastMap::<u64, f32>::default();
    for (row, hash) in rows.iter_mut().zip(&hashes) {
        let count = counts.entry(*hash).or_default();
        row.add([*count]);
        *count += 1.0;
    }
    for (row, hash) in rows.iter_mut().zip(&hashes) {
        row.add([counts[hash]]);
    }
}

/// Adds where a block is in the page, in relation to the heading and to the article, and what is next to it.
fn add_position(layout: &Layout, rows: &mut [Row]) {
    let page = layout.page_totals();
    let container = layout.tree.span(layout.article.container);
    let totals_before = |node: usize| {
        let mut totals = Totals::default();
        for block in layout.blocks.iter().take_while(|block| block.nodes.start < node) {
            totals.add(Totals::of_block(block));
        }
        totals
    };
    let before_heading = totals_before(layout.metadata.heading.unwrap_or(ROOT));
    let before_article = totals_before(container.start);
    let up_to_article_end = totals_before(container.end);

    let mut before = Totals::default();
    for (position, (row, block)) in rows.iter_mut().zip(&layout.blocks).enumerate() {
        let is_in_container = container.contains(&block.nodes.start);
        row.add_flags([is_in_container, is_in_container && !layout.article.is_excluded(block.nodes.start)]);
        row.add([
            before.length / page.length,
            before.prose_length / page.prose_length.max(1.0),
            page.prose_length - before.prose_length,
            before.blocks - before_heading.blocks,
            before.prose_length - before_heading.prose_length,
            before.blocks - before_article.blocks,
            before.blocks - up_to_article_end.blocks,
        ]);
        for neighbour in [position.checked_sub(1), Some(position + 1)] {
            let neighbour = neighbour.and_then(|position| layout.blocks.get(position));
            let totals = neighbour.map(Totals::of_block).unwrap_or_default();
            let level = neighbour.and_then(|block| layout.tree[block.element].heading_level());
            row.add([totals.length, totals.link_share(), level.unwrap_or(0) as f32]);
        }
        before.add(Totals::of_block(block));
    }
}

/// Adds the totals of the elements around a block, and of the blocks that have the same markup as it.
fn add_relatives(layout: &Layout, rows: &mut [Row]) {
    let page = layout.page_totals();
    let mut totals_by_path = FastMap::<u64, Totals>::default();
    for block in &layout.blocks {
        totals_by_path.entry(layout.paths[block.element]).or_default().add(Totals::of_block(block));
    }
    let mut element_counts = FastMap::<u64, f32>::default();
    for index in (ROOT..layout.tree.len()).filter(|&index| layout.totals[index].blocks > 1.0) {
        *element_counts.entry(layout.paths[index]).or_default() += 1.0;
    }

    let describe = |totals: Totals| {
        let mean_length = totals.length / totals.blocks;
        [totals.blocks, mean_length, totals.link_share(), totals.prose_length / page.prose_length.max(1.0)]
    };
    for (row, block) in rows.iter_mut().zip(&layout.blocks) {
        row.add(describe(totals_by_path[&layout.paths[block.element]]));
        for element in layout.wider_elements(block).take(WIDER_ELEMENT_COUNT) {
            let totals = layout.totals[element];
            row.add(describe(totals));
            row.add([totals.prose_share(), element_counts.get(&layout.paths[element]).copied().unwrap_or(0.0)]);
        }
        let heading = layout.metadata.heading.unwrap_or(ROOT);
        let has_heading = |element: &usize| *element == ROOT || layout.tree.span(*element).contains(&heading);
        let (levels, shared) =
            layout.wider_elements(block).enumerate().find(|(_, it)| has_heading(it)).unwrap_or((0, ROOT));
        row.add([levels as f32, layout.totals[shared].length / page.length]);
    }
}

/// Adds, for each role, the share of the page's text that is outside the nearest element with that role, or -1 if no
/// element around the block has it. So a small sidebar gives nearly 1, and a wrapper that is only named so nearly 0.
fn add_roles(layout: &Layout, rows: &mut [Row]) {
    let page_length = layout.page_totals().length;
    for (row, block) in rows.iter_mut().zip(&layout.blocks) {
        let mut values = [-1.0; ROLE_COUNT];
        let mut found_roles = 0;
        for element in layout.tree.self_and_ancestors(innermost_element(layout, block)) {
            let mut new_roles = layout.roles[element] & !found_roles;
            found_roles |= new_roles;
            while new_roles != 0 {
                values[new_roles.trailing_zeros() as usize] = 1.0 - layout.totals[element].length / page_length;
                new_roles &= new_roles - 1;
            }
        }
        row.add(values);
    }
}

/// Returns the smallest element that holds all of a block's text, which may be a button or another inline element.
fn innermost_element(layout: &Layout, block: &Block) -> usize {
    let holds_all = |&index: &usize| !layout.tree[index].is_text() && layout.tree[index].end >= block.nodes.end;
    layout.tree.self_and_ancestors(block.nodes.start).find(holds_all).unwrap_or(block.element)
}
