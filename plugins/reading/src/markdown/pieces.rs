//! The content of a paragraph as a flat list of pieces, each of which knows all the formatting that applies to it.
//!
//! In that form, `<b>a</b><b>b</b>` is the same as `<b>ab</b>`, and formatting can reach across blocks.

use std::rc::Rc;

/// One kind of formatting.
#[derive(Clone, PartialEq)]
pub enum Mark {
    /// Bold text.
    Strong,
    /// Italic text.
    Emphasis,
    /// Text that is struck out.
    Deleted,
    /// A superscript, inside this many other superscripts and subscripts.
    Superscript(usize),
    /// A subscript, inside this many other superscripts and subscripts.
    Subscript(usize),
    /// A link to this URL, which is escaped already.
    Link(Rc<str>),
    /// Code, which is always the innermost mark.
    Code,
}

/// What a piece is.
#[derive(PartialEq)]
pub enum Content {
    /// Text with no white space at its ends, and only single spaces inside.
    Text(String),
    /// A space between two other pieces.
    Space,
    /// A line break.
    Break,
    /// An image or a formula, as Markdown.
    Markup(String),
    /// A reference to the footnote with this label.
    Footnote(String),
}

/// A part of a paragraph that has the same formatting throughout.
pub struct Piece {
    /// What the piece is.
    pub content: Content,
    /// Its formatting, the outermost first.
    pub marks: Vec<Mark>,
}

impl Piece {
    /// Returns whether the piece is a space or a line break.
    pub fn is_blank(&self) -> bool {
        matches!(self.content, Content::Space | Content::Break)
    }
}

/// The pieces of one or more paragraphs. No space is next to another, or to a line break.
#[derive(Default)]
pub struct Pieces(pub Vec<Piece>);

impl Pieces {
    /// Appends text, with its white space collapsed.
    pub fn push_text(&mut self, text: &str, marks: &[Mark]) {
        if text.starts_with(char::is_whitespace) {
            self.push_space(marks);
        }
        let words = crate::tree::collapse_whitespace(text);
        if words.is_empty() {
            return;
        }

        match self.0.last_mut() {
            Some(Piece { content: Content::Text(earlier), marks: earlier_marks }) if earlier_marks == marks => {
                earlier.push_str(&words);
            }
            _ => self.push(Content::Text(words), marks),
        }
        if text.ends_with(char::is_whitespace) {
            self.push_space(marks);
        }
    }

    /// Appends a space, unless it would not show.
    pub fn push_space(&mut self, marks: &[Mark]) {
        if self.0.last().is_some_and(|last| !last.is_blank()) {
            self.push(Content::Space, marks);
        }
    }

    /// Appends a line break, in the place of any space before it.
    pub fn push_break(&mut self, marks: &[Mark]) {
        self.0.pop_if(|last| last.content == Content::Space);
        // A link stays in one paragraph, so that its URL is written only once.
        let link = marks.iter().find(|mark| matches!(mark, Mark::Link(_)));
        let is_in_same_link = |last: &Piece| link.is_some_and(|link| last.marks.contains(link));
        if self.0.last().is_some_and(|last| last.content == Content::Break && is_in_same_link(last)) {
            return;
        }
        self.push(Content::Break, marks);
    }

    /// Appends a piece. Only text and spaces can be code.
    pub fn push(&mut self, content: Content, marks: &[Mark]) {
        let mut marks = marks.to_vec();
        if !matches!(content, Content::Text(_) | Content::Space) {
            marks.retain(|mark| *mark != Mark::Code);
        }
        self.0.push(Piece { content, marks });
    }

    /// Returns the paragraphs, which two line breaks in a row separate.
    pub fn paragraphs(&self) -> impl Iterator<Item = &[Piece]> {
        let paragraphs = self.0.chunk_by(|a, b| a.content != Content::Break || b.content != Content::Break);
        paragraphs.map(trim).filter(|paragraph| !paragraph.is_empty())
    }
}

/// Removes the spaces and line breaks at both ends.
pub fn trim(pieces: &[Piece]) -> &[Piece] {
    let start = pieces.iter().position(|piece| !piece.is_blank()).unwrap_or(pieces.len());
    let end = pieces.iter().rposition(|piece| !piece.is_blank()).map_or(start, |last| last + 1);
    &pieces[start..end]
}
