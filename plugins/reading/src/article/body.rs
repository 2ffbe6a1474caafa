//! Removes from the article's container whatever is not part of the article: first whole elements by their labels, and
//! then single blocks by their text. The plain text and the Markdown both follow from the same excluded nodes.

use std::ops::RangeInclusive;

use crate::code;
use crate::footnotes::{self, Footnotes};
use crate::tree::{ROOT, Tree};
use crate::words::Phrases;

use super::blocks::{self, Block};
use super::boilerplate::{BOILERPLATE, COMMENTS, EMBED, IGNORED, Labels};
use super::container;
use super::subtree::{mark_subtrees, sum_blocks};

/// An element that holds this fraction of the container's prose is kept, even if it is labelled as boilerplate.
const MAX_BOILERPLATE_PROSE_SHARE: f64 = 0.5;

/// More than this fraction of a link list's text is inside links.
const MIN_LINK_LIST_LINK_SHARE: f64 = 0.6;
/// Less than this fraction of a link list's text is prose.
const MAX_LINK_LIST_PROSE_SHARE: f64 = 0.3;

/// A link must be longer than this to be taken for the headline of another article.
const MIN_HEADLINE_LENGTH: usize = 25;

/// What precedes the heading is dropped if it holds less than this fraction of the container's prose.
const MAX_PROSE_SHARE_BEFORE_HEADING: f64 = 0.3;

/// A block of this length or more is never dropped for starting with a boilerplate phrase.
const MAX_BOILERPLATE_LINE_LENGTH: usize = 200;
/// A lead-in, such as "Read more" in "Read more: ...", is shorter than this.
const MAX_LEAD_IN_LENGTH: usize = 30;
/// A boilerplate phrase must lie within this many bytes of the start of its block.
const MAX_PHRASE_END: usize = 24;

/// The phrases that start a line that is not part of the article, such as a promotion, an advertisement or a credit.
static BOILERPLATE_PHRASES: Phrases = Phrases::new(
    "read more|read also|also read|read next|related|see also|more on|more from|\
    don't miss|watch|recommended|advertisement|advertising|sponsored|share this|share on|sign up|subscribe|follow us|\
    click here|story continues|article continues|continue reading|scroll down|image credit|photo|image|getty images|\
    tags|filed under|posted in|like this|loading|\
    lesen sie auch|mehr zum thema|anzeige|lire aussi|à lire aussi|publicité|lee también|te puede interesar|publicidad|\
    leia também|leia mais|veja também|publicidade|leggi anche|baca juga|читайте также|реклама",
);

/// The body of an article.
pub struct Body<'a> {
    tree: &'a Tree<'a>,
    /// The index of the element that holds the article. An ancestor has a lower index, so for a node at or inside the
    /// container, `index > container` means that it is strictly inside.
    pub container: usize,
    /// Whether each node inside the container is left out of the article.
    excluded: Vec<bool>,
    /// Whether each node is in a code block or an embedded post. The rules that judge single blocks keep such text.
    quoted: Vec<bool>,
    /// The blocks that make up the article.
    blocks: Vec<Block>,
}

impl<'a> Body<'a> {
    /// Finds the article in `tree`. `heading` is the index of the article's heading, which is not part of the body.
    pub fn extract(tree: &'a Tree<'a>, labels: &Labels, heading: Option<usize>) -> Self {
        let ignored = mark_subtrees(tree, |index| labels.has(index, IGNORED));
        let container = container::find(tree, labels, heading, &ignored);
        let quoted = mark_subtrees(tree, |index| index > container && is_code_or_embed(tree, labels, index));

        let unfiltered_blocks = blocks::split(tree, container, &ignored);
        let prose_lengths = sum_blocks(tree, &unfiltered_blocks, Block::prose_length);
        let max_boilerplate_prose = MAX_BOILERPLATE_PROSE_SHARE * prose_lengths[container].max(1.0);
        let is_boilerplate = |index: usize| {
            labels.has(index, BOILERPLATE | COMMENTS)
                && prose_lengths[index] < max_boilerplate_prose
                && !is_link_in_paragraph(tree, index)
                && !wraps_quoted_content(tree, labels, &quoted, index)
        };
        let excluded = mark_subtrees(tree, |index| {
            index > container && (ignored[index] || Some(index) == heading || is_boilerplate(index))
        });

        let blocks = blocks::split(tree, container, &excluded);
        let mut body = Self { tree, container, excluded, quoted, blocks };
        body.remove_boilerplate_blocks(heading);
        body
    }

    /// Returns whether the node at `index`, which must be inside the container, is left out of the article.
    pub fn is_excluded(&self, index: usize) -> bool {
        self.excluded[index]
    }

    /// Returns the article as plain text, with a blank line between paragraphs. The footnotes that are not among its
    /// blocks come last. `url` is that of the page.
    pub fn text(&self, url: &str) -> String {
        let tree = self.tree;
        let mut paragraphs: Vec<String> = self.blocks.iter().map(|block| self.block_text(block)).collect();

        let footnotes = Footnotes::find(tree, self.container, url, &|index| self.excluded[index]);
        let section = self.notes_section().filter(|&section| !footnotes.covers(tree, section));
        for element in footnotes.notes.iter().map(|note| note.element).chain(section) {
            let next_block = self.blocks.get(self.blocks.partition_point(|block| block.nodes.start < element));
            if next_block.is_none_or(|block| block.nodes.start >= tree[element].end) {
                paragraphs.push(footnotes.text_outside_notes(tree, element));
            }
        }
        paragraphs.join("\n\n")
    }

    /// Returns the element that holds the article's notes, if that comes after the container.
    pub fn notes_section(&self) -> Option<usize> {
        footnotes::section_after(self.tree, self.container)
    }

    /// Removes the blocks that look like boilerplate, and those before the article starts and after it ends.
    fn remove_boilerplate_blocks(&mut self, heading: Option<usize>) {
        let prose_lengths = sum_blocks(self.tree, &self.blocks, Block::prose_length);
        let in_link_list = self.mark_link_lists(&prose_lengths);
        let is_boilerplate: Vec<bool> =
            self.blocks.iter().map(|block| self.is_boilerplate_block(block, &in_link_list)).collect();
        let start_node = self.start_node(heading, prose_lengths[self.container]);
        let article_range = self.article_range(start_node, &is_boilerplate);

        for (position, block) in std::mem::take(&mut self.blocks).into_iter().enumerate() {
            if article_range.contains(&position) && !is_boilerplate[position] {
                self.blocks.push(block);
            } else {
                self.exclude_text(&block);
            }
        }
    }

    /// Excludes the block's text nodes. Its elements stay, so its images still appear in the Markdown.
    fn exclude_text(&mut self, block: &Block) {
        for index in block.nodes.clone() {
            if self.tree[index].is_text() {
                self.excluded[index] = true;
            }
        }
    }

    /// Returns, for each node, whether it is in an element with many links and little prose, other than a paragraph.
    fn mark_link_lists(&self, prose_lengths: &[f64]) -> Vec<bool> {
        let lengths = sum_blocks(self.tree, &self.blocks, |block| block.length);
        let link_lengths = sum_blocks(self.tree, &self.blocks, |block| block.link_length);
        mark_subtrees(self.tree, |index| {
            index > self.container
                && self.tree[index].tag != "p"
                && link_lengths[index] > MIN_LINK_LIST_LINK_SHARE * lengths[index]
                && prose_lengths[index] < MAX_LINK_LIST_PROSE_SHARE * lengths[index]
        })
    }

    fn is_boilerplate_block(&self, block: &Block, in_link_list: &[bool]) -> bool {
        if self.quoted[block.element] {
            return false;
        }
        in_link_list[block.element]
            || self.is_caption(block)
            || self.is_linked_headline(block)
            || self.starts_with_boilerplate_phrase(block)
    }

    /// Returns whether the block is in a `<figure>`, unless that figure presents a table, a quote or code.
    fn is_caption(&self, block: &Block) -> bool {
        let tree = self.tree;
        let mut ancestors = tree.self_and_ancestors(block.element).take_while(|&ancestor| ancestor > self.container);
        let Some(figure) = ancestors.find(|&ancestor| tree[ancestor].tag == "figure") else { return false };
        !tree.span(figure).any(|index| matches!(tree[index].tag, "table" | "blockquote" | "pre"))
    }

    /// Returns whether the block is a link of several words that stands alone, as another article's headline does.
    fn is_linked_headline(&self, block: &Block) -> bool {
        let is_sentence_with_link = block.ends_sentence && block.link_length != block.length;
        block.is_mostly_links()
            && !block.is_data_row
            && block.length > MIN_HEADLINE_LENGTH
            && !is_sentence_with_link
            && self.tree[block.element].heading_level().is_none()
            && self.block_text(block).contains(' ')
    }

    /// Returns whether the block is a line such as "Advertisement" or "Read more: ...". An ordinary sentence can start
    /// with the same words, so they must be a short lead-in, or else more than half of the block must be links.
    fn starts_with_boilerplate_phrase(&self, block: &Block) -> bool {
        if block.length >= MAX_BOILERPLATE_LINE_LENGTH {
            return false;
        }

        let text = self.block_text(block).to_lowercase();
        let opening = text.split([':', '|', '–', '—']).next().unwrap_or_default();
        let has_separator = opening.len() < text.len();
        let is_lead_in = opening.len() < MAX_LEAD_IN_LENGTH && (has_separator || block.length < MAX_LEAD_IN_LENGTH);
        let is_over_half_links = block.link_length * 2 > block.length;
        if !is_lead_in && !is_over_half_links {
            return false;
        }
        BOILERPLATE_PHRASES.occur_in(&opening[..opening.floor_char_boundary(MAX_PHRASE_END)])
    }

    /// Returns the node after which the article starts. That is the heading if it is in the container and little prose
    /// precedes it, and otherwise the root.
    fn start_node(&self, heading: Option<usize>, total_prose: f64) -> usize {
        let Some(heading) = heading else { return ROOT };
        if !self.tree.span(self.container).contains(&heading) {
            return ROOT;
        }
        let blocks_before = self.blocks.iter().filter(|block| block.element < heading);
        let prose_before: usize = blocks_before.map(Block::prose_length).sum();
        if (prose_before as f64) < MAX_PROSE_SHARE_BEFORE_HEADING * total_prose { heading } else { ROOT }
    }

    /// Returns the positions in `blocks` from the first substantial block after `start_node` to the last substantial
    /// block. The short lines outside this range are things like section names, dates and tags.
    fn article_range(&self, start_node: usize, is_boilerplate: &[bool]) -> RangeInclusive<usize> {
        let is_content = |position: usize| !is_boilerplate[position] && self.is_substantial(&self.blocks[position]);
        let is_after_start = |position: usize| self.blocks[position].nodes.start > start_node;
        let first = (0..self.blocks.len()).find(|&position| is_after_start(position) && is_content(position));
        let last = (0..self.blocks.len()).rfind(|&position| is_content(position));
        first.unwrap_or(0)..=last.unwrap_or(0)
    }

    /// Returns whether the block can be the first or the last of an article.
    fn is_substantial(&self, block: &Block) -> bool {
        let is_paragraph = self.tree[block.element].tag == "p" && !block.is_mostly_links();
        block.prose_length() > 0 || self.quoted[block.element] || is_paragraph || self.is_structured_item(block)
    }

    /// Returns whether the block's element or its parent is a list item, a table row or code. These are often short.
    fn is_structured_item(&self, block: &Block) -> bool {
        let mut element_and_parent = self.tree.self_and_ancestors(block.element).take(2);
        element_and_parent
            .any(|index| index > self.container && matches!(self.tree[index].tag, "li" | "tr" | "pre" | "dd"))
    }

    fn block_text(&self, block: &Block) -> String {
        block.text(self.tree, &self.excluded)
    }
}

fn is_code_or_embed(tree: &Tree, labels: &Labels, index: usize) -> bool {
    let tag = tree[index].tag;
    code::is_block(tree, index) || (tag == "blockquote" && labels.has(index, EMBED))
}

/// Returns whether the element is a link directly inside a paragraph. Removing it would leave a gap in a sentence.
fn is_link_in_paragraph(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    node.tag == "a" && tree[node.parent].tag == "p"
}

/// Returns whether the element holds code or an embedded post that belongs to the article. One that is hidden or is
/// among the comments does not belong to it.
fn wraps_quoted_content(tree: &Tree, labels: &Labels, quoted: &[bool], index: usize) -> bool {
    quoted[tree.span(index)].contains(&true) && !labels.has(index, COMMENTS) && !tree[index].is_hidden()
}
