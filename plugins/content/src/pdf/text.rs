//! Text that remembers which of its parts are links or are in a monospace font, as it is joined and cut.

use std::ops::{Deref, Range};
use std::rc::Rc;

use super::hyphens::SOFT_HYPHEN;
use crate::blocks::Span;

/// What is known about a character, apart from its place.
#[derive(Clone, Default, PartialEq)]
pub struct Look {
    /// The URL that it links to.
    pub link: Option<Rc<str>>,
    /// Whether its font's glyphs all have one width.
    pub is_monospace: bool,
}

/// A string with a [`Look`] for each character.
#[derive(Clone, Default)]
pub struct Text {
    string: String,
    /// The offset at which each change of look happens, in order. Before the first, the look is the default.
    changes: Vec<(usize, Look)>,
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.string
    }
}

impl Text {
    /// Appends characters that have one look.
    pub fn push(&mut self, string: &str, look: &Look) {
        if !string.is_empty() && *look != self.last_look() {
            self.changes.push((self.string.len(), look.clone()));
        }
        self.string.push_str(string);
    }

    /// Appends white space, which is part of a link only if the link goes on in a character that looks like `next`.
    pub fn push_separator(&mut self, separator: &str, next: &Look) {
        let mut look = self.last_look();
        look.link.take_if(|link| next.link.as_ref() != Some(link));
        self.push(separator, &look);
    }

    /// Appends another text.
    pub fn append(&mut self, other: &Text) {
        for (part, look) in other.parts() {
            self.push(part, &look);
        }
    }

    /// Appends another text, after a separator unless this one is empty.
    pub fn append_after(&mut self, separator: &str, other: &Text) {
        if !self.is_empty() {
            self.push_separator(separator, &other.first_look());
        }
        self.append(other);
    }

    /// Removes the last character.
    pub fn pop(&mut self) {
        self.string.pop();
        self.changes.pop_if(|(offset, _)| *offset == self.string.len());
    }

    /// Returns the characters in a range of bytes.
    pub fn slice(&self, range: Range<usize>) -> Text {
        let mut slice = Text::default();
        let mut offset = 0;
        for (part, look) in self.parts() {
            let start = range.start.saturating_sub(offset);
            let end = range.end.saturating_sub(offset).min(part.len());
            slice.push(part.get(start..end).unwrap_or_default(), &look);
            offset += part.len();
        }
        slice
    }

    /// Returns the text without white space at its ends.
    pub fn trimmed(&self) -> Text {
        self.slice(self.len() - self.trim_start().len()..self.trim_end().len())
    }

    /// Returns the look of the character at an offset.
    pub fn look_at(&self, offset: usize) -> Look {
        let count = self.changes.partition_point(|(start, _)| *start <= offset);
        self.changes[..count].last().map(|(_, look)| look.clone()).unwrap_or_default()
    }

    /// Returns the look of the first character.
    pub fn first_look(&self) -> Look {
        self.look_at(0)
    }

    /// Returns the look of the last character.
    pub fn last_look(&self) -> Look {
        self.look_at(self.len())
    }

    /// Returns the text as spans with their links, without soft hyphens.
    pub fn to_spans(&self) -> Vec<Span> {
        let to_span =
            |(part, look): (&str, Look)| Span { link: look.link, ..Span::plain(part.replace(SOFT_HYPHEN, "")) };
        self.parts().map(to_span).collect()
    }

    /// Returns each stretch that has one look. The first may be empty.
    fn parts(&self) -> impl Iterator<Item = (&str, Look)> {
        let starts = std::iter::once((0, Look::default())).chain(self.changes.iter().cloned());
        let ends = self.changes.iter().map(|(offset, _)| *offset).chain([self.len()]);
        starts.zip(ends).map(|((start, look), end)| (&self.string[start..end], look))
    }
}
