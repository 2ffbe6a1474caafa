//! Renders part of a page as CommonMark, with GitHub's tables, footnotes and formulas. The page's text is escaped, so
//! it never becomes markup.
//!
//! This file divides the page into blocks, and renders paragraphs, headings, quotes and code.

pub mod escape;
mod inline;
mod list;
mod pieces;
mod spans;
mod table;
#[cfg(test)]
mod tests;

use scrape_plugin_sdk::prelude::*;

use crate::footnotes::{Footnotes, Note};
use crate::tree::{Node, Tree};
use crate::{code, code_language, formula};
use escape::{code_fence, escape_heading_end, escape_line_start};
use pieces::{Mark, Pieces};
use spans::Place;

/// Lists and quotes that are nested deeper than this are written flat. Each level indents all its lines, so deep
/// nesting would multiply the size of the output.
const MAX_INDENT_DEPTH: usize = 12;
/// A link around more nodes than this is taken for one whose end tag is missing, and is not repeated on each block.
const MAX_NODES_IN_LINKED_BLOCKS: usize = 100;

/// A Markdown renderer for one page.
pub struct Markdown<'a> {
    /// The nodes to render.
    pub tree: &'a Tree<'a>,
    /// The page, against which links are resolved.
    pub page: &'a Page,
    /// Returns whether to skip the node at an index, together with its content.
    pub is_excluded: &'a dyn Fn(usize) -> bool,
    /// Whether to write links. If not, only their text is written.
    pub links: bool,
    /// Whether to write images.
    pub images: bool,
}

/// The state of one rendering.
struct Renderer<'a> {
    options: &'a Markdown<'a>,
    tree: &'a Tree<'a>,
    footnotes: Footnotes,
    /// Whether TeX in the text is drawn as formulas.
    has_typesetter: bool,
}

/// What applies to a node because of the elements around it.
#[derive(Clone)]
struct Context {
    /// The number of lists and quotes around the node.
    depth: usize,
    marks: Vec<Mark>,
    /// The link around a heading and other blocks, which is written only on the heading.
    heading_link: Option<Mark>,
    place: Place,
    keeps_line_feeds: bool,
    is_in_note: bool,
}

/// A paragraph, a list or another block, as Markdown.
struct Block {
    text: String,
    /// The punctuation in the markers, if the block is a list.
    list_marker: Option<char>,
}

impl Markdown<'_> {
    /// Renders the element at `root` and its descendants, and then the footnotes that they refer to.
    pub fn render(&self, root: usize) -> String {
        self.render_with_section(root, None)
    }

    /// Does what [`Self::render`] does, and also renders a `section` of notes that is outside `root`. It holds those
    /// to which the text has no link.
    pub fn render_with_section(&self, root: usize, section: Option<usize>) -> String {
        let footnotes = Footnotes::find(self.tree, root, &self.page.url(), self.is_excluded);
        let renderer =
            Renderer { options: self, tree: self.tree, footnotes, has_typesetter: formula::has_typesetter(self.tree) };
        let context = Context {
            depth: 0,
            marks: Vec::new(),
            heading_link: None,
            place: Place::Paragraph,
            keeps_line_feeds: false,
            is_in_note: false,
        };

        let mut blocks = Vec::new();
        renderer.push_blocks(root, &context, &mut blocks);
        let note_context = Context { is_in_note: true, ..context.nested() };
        if let Some(section) = section.filter(|&section| !renderer.footnotes.covers(self.tree, section)) {
            renderer.push_blocks(section, &note_context, &mut blocks);
        }
        blocks.extend(renderer.footnotes.notes.iter().map(|note| renderer.render_note(note, &note_context)));
        join(&blocks)
    }
}

impl Context {
    fn nested(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }
}

impl Block {
    fn new(text: String) -> Self {
        Self { text, list_marker: None }
    }
}

impl Renderer<'_> {
    fn included_children(&self, index: usize, context: &Context) -> impl Iterator<Item = usize> {
        self.tree.children(index).filter(move |&child| self.is_included(child, context))
    }

    fn is_included(&self, index: usize, context: &Context) -> bool {
        let node = &self.tree[index];
        // A note is written whole wherever it is, even in a part of the page that is otherwise left out.
        let is_excluded = if context.is_in_note {
            node.is_hidden() || self.footnotes.is_mark_or_backlink(self.tree, index)
        } else {
            (self.options.is_excluded)(index)
        };
        if is_excluded || node.is_text() {
            return !is_excluded;
        }
        let has_content = !node.is_non_content() || formula::is_script(node);
        has_content && !self.footnotes.is_note(self.tree, index) && !formula::is_repetition(self.tree, index)
    }

    /// Appends the element's Markdown blocks, if it has any.
    fn push_blocks(&self, index: usize, outer: &Context, blocks: &mut Vec<Block>) {
        let node = &self.tree[index];
        let context = &self.context_for_blocks(index, outer);
        let can_indent = context.depth < MAX_INDENT_DEPTH;
        let block = match node.tag {
            _ if let Some(level) = node.heading_level() => Block::new(self.render_heading(index, level, context)),
            _ if code::is_block(self.tree, index) => Block::new(self.render_code_block(index)),
            _ if formula::read(self.tree, index).is_some() => {
                let mut pieces = Pieces::default();
                self.push_inline(index, context, &mut pieces);
                return push_paragraphs(&mut pieces, blocks);
            }
            // At the start of a list's item, hyphens would join the item's marker.
            "hr" => Block::new(if context.depth == 0 { "---" } else { "___" }.to_owned()),
            "table" if self.push_table(index, context, blocks) => return,
            "blockquote" if can_indent => Block::new(self.render_quote(index, context)),
            "ul" | "ol" | "menu" if can_indent => self.render_list(index, context, blocks.last()),
            _ => return self.push_children(index, context, blocks),
        };
        if !block.text.is_empty() {
            blocks.push(block);
        }
    }

    /// Returns the context for the blocks inside an element.
    fn context_for_blocks(&self, index: usize, outer: &Context) -> Context {
        let node = &self.tree[index];
        let mut context = self.context_inside(node, outer);
        if node.tag == "a"
            && let Some(position) = context.marks.iter().position(|mark| matches!(mark, Mark::Link(_)))
        {
            let nodes = &self.tree[self.tree.span(index)];
            if nodes.len() > MAX_NODES_IN_LINKED_BLOCKS {
                context.marks.remove(position);
            } else if nodes.iter().any(|inner| inner.heading_level().is_some()) {
                context.heading_link = Some(context.marks.remove(position));
            }
        }
        context
    }

    /// Appends the element's children as blocks. Each run of inline children becomes a paragraph.
    fn push_children(&self, index: usize, context: &Context, blocks: &mut Vec<Block>) {
        let mut pieces = Pieces::default();
        for child in self.tree.children(index) {
            if !self.is_included(child, context) {
                // A block that is left out still separates the words around it.
                if self.tree[child].is_block() && !self.tree[child].is_hidden() {
                    pieces.push_space(&context.marks);
                }
            } else if self.renders_as_blocks(child) {
                push_paragraphs(&mut pieces, blocks);
                self.push_blocks(child, context, blocks);
            } else {
                self.push_inline(child, context, &mut pieces);
            }
        }
        push_paragraphs(&mut pieces, blocks);
    }

    /// Returns whether the node is a block or contains one. A link around mere paragraphs stays inline, as one link.
    fn renders_as_blocks(&self, index: usize) -> bool {
        let tree = self.tree;
        let has_structure = |node: &Node| {
            node.heading_level().is_some() || matches!(node.tag, "ul" | "ol" | "table" | "pre" | "blockquote")
        };
        if tree[index].tag == "a" {
            return tree[tree.span(index)].iter().any(has_structure);
        }
        tree.span(index).any(|inner| tree[inner].is_block() || code::is_block(tree, inner))
    }

    fn render_heading(&self, index: usize, level: usize, context: &Context) -> String {
        let mut context = context.clone();
        context.marks.splice(..0, context.heading_link.take());
        let text = self.render_line(index, &context, Place::Heading);
        if text.is_empty() {
            return String::new();
        }
        format!("{} {}", "#".repeat(level), escape_heading_end(text))
    }

    fn render_quote(&self, index: usize, context: &Context) -> String {
        let mut blocks = Vec::new();
        self.push_children(index, &context.nested(), &mut blocks);
        prefix_lines(&join(&blocks), "> ", "> ")
    }

    fn render_code_block(&self, index: usize) -> String {
        let code = code::text(self.tree, index);
        if code.is_empty() || code::is_gutter(self.tree, index) {
            return String::new();
        }
        let language = code_language::find(self.tree, index).unwrap_or_default();
        let fence = code_fence(&code, 3);
        format!("{fence}{language}\n{code}\n{fence}")
    }

    fn render_note(&self, note: &Note, context: &Context) -> Block {
        let mut blocks = Vec::new();
        self.push_children(note.element, context, &mut blocks);
        // The space keeps the label of a note that has no text.
        let text = if blocks.is_empty() { " ".to_owned() } else { join(&blocks) };
        Block::new(prefix_lines(&text, &format!("[^{}]: ", note.label), "    "))
    }
}

/// Appends the paragraphs that `pieces` make, and empties it.
fn push_paragraphs(pieces: &mut Pieces, blocks: &mut Vec<Block>) {
    for paragraph in pieces.paragraphs() {
        let text = spans::write(paragraph, Place::Paragraph);
        let lines: Vec<String> = text.split('\n').map(escape_line_start).collect();
        blocks.push(Block::new(lines.join("\n")));
    }
    pieces.0.clear();
}

fn join(blocks: &[Block]) -> String {
    let texts: Vec<&str> = blocks.iter().map(|block| block.text.as_str()).collect();
    texts.join("\n\n")
}

/// Puts `first_prefix` before the first line and `other_prefix` before each other line, and trims trailing spaces.
fn prefix_lines(text: &str, first_prefix: &str, other_prefix: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        let prefix = if lines.is_empty() { first_prefix } else { other_prefix };
        lines.push(format!("{prefix}{line}").trim_end_matches(' ').to_owned());
    }
    lines.join("\n")
}
