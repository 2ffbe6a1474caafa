//! Splits Markdown into chunks of a limited number of characters. Each chunk lies within one section, and together they
//! hold all of the text, in order.
//!
//! This file packs blocks into chunks. `long_block` cuts up a block that does not fit in one.

mod long_block;
mod outline;
mod prose;

use std::mem;
use std::rc::Rc;

use outline::{Block, Kind};

/// Each chunk repeats its headings, so only this many characters of each are kept in the list.
const MAX_HEADING_CHARS: usize = 300;

/// A part of a document.
pub struct Chunk {
    /// The headings of the sections that the chunk is in, from the outermost.
    pub headings: Rc<[String]>,
    /// The chunk, as Markdown.
    pub text: String,
}

/// Splits `markdown` into chunks of at most `limit` characters. `limit` must not be zero.
pub fn split(markdown: &str, limit: usize) -> Vec<Chunk> {
    let mut packer = Packer { limit, ..Packer::default() };
    for block in outline::blocks(markdown) {
        match &block.kind {
            Kind::Heading { level, text } => packer.start_section(*level, text, &block),
            _ => packer.push_block(&block),
        }
    }
    packer.finish_chunk();
    packer.chunks
}

/// Returns the text of the heading of level 1 that `markdown` starts with, after any front matter.
pub fn opening_heading(markdown: &str) -> Option<String> {
    let first = outline::blocks(markdown).into_iter().find(|block| !matches!(block.kind, Kind::FrontMatter))?;
    match first.kind {
        Kind::Heading { level: 1, text } => Some(text),
        _ => None,
    }
}

/// Returns the number of characters in `text`.
fn length(text: &str) -> usize {
    text.chars().count()
}

/// Fills one chunk after another.
#[derive(Default)]
struct Packer {
    limit: usize,
    chunks: Vec<Chunk>,
    /// The level of each of `headings`.
    levels: Vec<usize>,
    headings: Rc<[String]>,
    /// The chunk that is being filled.
    text: String,
    /// The number of characters in `text`.
    length: usize,
    /// Whether `text` has more than headings.
    has_body: bool,
}

impl Packer {
    /// Adds a heading. It starts a chunk, unless it comes directly after a heading of a higher level.
    fn start_section(&mut self, level: usize, heading: &str, block: &Block) {
        let outer_count = self.levels.partition_point(|&outer| outer < level);
        if self.has_body || outer_count < self.levels.len() || length(block.source) > self.room() {
            self.finish_chunk();
        }

        self.levels.truncate(outer_count);
        self.levels.push(level);
        let mut headings = self.headings[..outer_count].to_vec();
        headings.push(heading.chars().take(MAX_HEADING_CHARS).collect());
        self.headings = headings.into();

        self.push_block(block);
        self.has_body = false;
    }

    fn push_block(&mut self, block: &Block) {
        // A block that has to be cut anyway starts beside its heading, if that leaves it a fair amount of room.
        let shares_chunk = !self.has_body && self.room() >= self.limit / 2;
        let first_limit = if shares_chunk { self.room().max(1) } else { self.limit };
        for piece in long_block::cut(block, first_limit, self.limit) {
            if length(&piece.text) > self.room() {
                self.finish_chunk();
            }
            if !self.text.is_empty() {
                self.text.push_str(piece.separator);
                self.length += piece.separator.len();
            }
            self.text.push_str(&piece.text);
            self.length += length(&piece.text);
            self.has_body = true;
        }
    }

    /// Returns how many characters another block may have, allowing for the blank line before it.
    fn room(&self) -> usize {
        if self.text.is_empty() { self.limit } else { self.limit.saturating_sub(self.length + 2) }
    }

    fn finish_chunk(&mut self) {
        let text = mem::take(&mut self.text);
        if !text.trim().is_empty() {
            self.chunks.push(Chunk { headings: Rc::clone(&self.headings), text });
        }
        self.length = 0;
        self.has_body = false;
    }
}
