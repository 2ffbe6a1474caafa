//! What the tokenizer hands to the tree builder. A token owns nothing: it refers to parts of the tree's storage.

use crate::tag::Tag;
use crate::tree::Span;

/// A tag, a text, a comment or a doctype.
#[derive(Clone, Copy)]
pub struct Token {
    /// Which of those it is.
    pub kind: Kind,
    /// The name of a start tag or an end tag. Any other token has [`Tag::Other`].
    pub tag: Tag,
    /// A tag's name in lower case, or the contents of any other token.
    pub text: Span,
    /// The attributes of a start tag, in the tree's array of attributes.
    pub attributes: Span,
    /// Whether a start tag ends in `/>`.
    pub is_self_closing: bool,
}

/// The kinds of token.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A start tag.
    Start,
    /// An end tag.
    End,
    /// Text, with its character references decoded. It may contain NULs, since the builder decides what they become.
    Text,
    /// Text that is all white space. The builder separates it from other text in the modes that treat it differently.
    Whitespace,
    Comment,
    Doctype,
    EndOfFile,
}

/// How the tokenizer reads the contents of an element that holds text and no markup.
#[derive(Clone, Copy)]
pub enum ElementText {
    /// Up to the element's end tag, decoding character references, as in `title`.
    Escapable(Tag),
    /// Up to the element's end tag, as in `style`.
    Raw(Tag),
    /// By the special rules for `script`.
    Script,
    /// Up to the end of the page, as in `plaintext`.
    RestOfPage,
}

impl Token {
    /// Returns a token that is not a tag.
    pub fn new(kind: Kind, text: Span) -> Self {
        Self { kind, tag: Tag::Other, text, attributes: Span::default(), is_self_closing: false }
    }

    /// Returns a start tag that the page has left out, such as that of `tbody`.
    pub fn implied(tag: Tag) -> Self {
        Self { tag, ..Self::new(Kind::Start, Span::default()) }
    }
}
