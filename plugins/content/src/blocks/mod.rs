//! The structure that the readers of files find, and writing it as plain text and as Markdown.

mod escape;
mod inline;
pub mod link;
mod markdown;

use std::rc::Rc;

use reading::tree::collapse_whitespace;

pub use markdown::write as to_markdown;

/// A part of a document that starts on a new line.
pub enum Block {
    /// The document's title, which ranks above all headings.
    Title(Vec<Span>),
    /// A heading, with its level from 1.
    Heading(usize, Vec<Span>),
    /// A paragraph.
    Paragraph(Vec<Span>),
    /// A quoted paragraph.
    Quote(Vec<Span>),
    /// An item of a list.
    Item {
        /// How deeply the list is nested. An item is inside the last one before it that has a lower depth.
        depth: usize,
        /// The item's number, or `None` for a bullet.
        number: Option<u32>,
        /// The item's text.
        spans: Vec<Span>,
    },
    /// Lines of code.
    Code(String),
    /// Rows of cells. The first row is the header.
    Table(Vec<Vec<Vec<Span>>>),
    /// A footnote, with its number.
    Note(usize, Vec<Span>),
}

/// Some text in one style. A line feed in it is a line break.
#[derive(Clone, Default)]
pub struct Span {
    /// The text, with nothing escaped.
    pub text: String,
    /// How it looks.
    pub style: Style,
    /// The URL that it links to.
    pub link: Option<Rc<str>>,
}

/// The formatting of a [`Span`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    /// Whether the text is bold.
    pub is_bold: bool,
    /// Whether the text is italic.
    pub is_italic: bool,
    /// Whether the text is struck out.
    pub is_struck: bool,
    /// What the text is.
    pub role: Role,
}

/// What the text of a [`Span`] is.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// Ordinary text.
    #[default]
    Text,
    /// Code.
    Code,
    /// Raised text.
    Superscript,
    /// Lowered text.
    Subscript,
    /// The number of a footnote that is referred to here.
    NoteNumber,
}

impl Span {
    /// Returns text with no formatting.
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Returns the text of some spans, without references to footnotes.
pub fn text_of(spans: &[Span]) -> String {
    spans.iter().filter(|span| span.style.role != Role::NoteNumber).map(|span| span.text.as_str()).collect()
}

/// Writes blocks as plain text, with a blank line between them. Each row of a table is a line with tabs.
pub fn to_text(blocks: &[Block]) -> String {
    let texts: Vec<String> = blocks.iter().map(block_text).filter(|text| !text.is_empty()).collect();
    texts.join("\n\n")
}

fn block_text(block: &Block) -> String {
    match block {
        Block::Code(text) => text.clone(),
        Block::Title(spans) | Block::Heading(_, spans) => collapse_whitespace(&text_of(spans)),
        Block::Paragraph(spans) | Block::Quote(spans) | Block::Item { spans, .. } | Block::Note(_, spans) => {
            text_of(spans).trim().to_owned()
        }
        Block::Table(rows) => {
            let lines: Vec<String> = rows.iter().map(|row| row_text(row)).collect();
            lines.join("\n")
        }
    }
}

fn row_text(row: &[Vec<Span>]) -> String {
    let cells: Vec<String> = row.iter().map(|cell| collapse_whitespace(&text_of(cell))).collect();
    cells.join("\t")
}

/// Returns the text of the title, or else of the first block if that is a heading.
pub fn title(blocks: &[Block]) -> Option<String> {
    let title = blocks.iter().find(|block| matches!(block, Block::Title(_)));
    let opening_heading = blocks.first().filter(|block| matches!(block, Block::Heading(..)));
    title.or(opening_heading).map(block_text)
}
