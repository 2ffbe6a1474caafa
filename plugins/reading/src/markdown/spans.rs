//! Writes pieces as Markdown, with delimiters around each span that shares some formatting.
//!
//! CommonMark reads `*` as a delimiter only beside certain characters. Where it would not, an HTML tag is written.

use super::escape::{code_fence, push_escaped};
use super::pieces::{Content, Mark, Piece, trim};

/// The kind of block that the pieces are in, which decides how a line break is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// A paragraph, which may have several lines.
    Paragraph,
    /// A heading, in which a line break becomes a space.
    Heading,
    /// A table's cell, in which a line break is `<br>`.
    Cell,
}

/// Returns the Markdown for some pieces.
pub fn write(pieces: &[Piece], place: Place) -> String {
    write_inside(trim(pieces), &mut Vec::new(), place)
}

/// Writes pieces inside the spans of the `open` marks.
fn write_inside<'a>(mut pieces: &'a [Piece], open: &mut Vec<&'a Mark>, place: Place) -> String {
    let mut output = String::new();
    while let Some(first) = pieces.first() {
        let Some((mark, length)) = widest_span(pieces, open) else {
            write_plain(first, place, &mut output);
            pieces = &pieces[1..];
            continue;
        };

        let (span, following) = pieces.split_at(length);
        if *mark == Mark::Code {
            write_code(span, place, &mut output);
        } else {
            let is_in_emphasis = open.iter().any(|outer| matches!(outer, Mark::Strong | Mark::Emphasis));
            open.push(mark);
            let content = write_inside(span, open, place);
            open.pop();
            let next = first_character(following, open);
            write_span(mark, &content, is_in_emphasis, next, &mut output);
        }
        pieces = following;
    }
    output
}

/// Returns the first piece's mark that is not open yet and that the most pieces share, with the number of those.
fn widest_span<'a>(pieces: &'a [Piece], open: &[&Mark]) -> Option<(&'a Mark, usize)> {
    let first = pieces.first().filter(|first| !first.is_blank())?;
    let mut widest: Option<(&Mark, usize)> = None;
    for mark in first.marks.iter().filter(|mark| **mark != Mark::Code && !open.contains(mark)) {
        let length = span_length(pieces, mark, open);
        if widest.is_none_or(|(_, widest_length)| length > widest_length) {
            widest = Some((mark, length));
        }
    }

    if widest.is_none() && first.marks.contains(&Mark::Code) {
        let length = pieces.iter().take_while(|piece| piece.marks == first.marks).count();
        return Some((&Mark::Code, trim(&pieces[..length]).len()));
    }
    widest
}

/// Returns how many of the first pieces a span of `mark` covers. It ends neither in a space nor inside a link.
fn span_length(pieces: &[Piece], mark: &Mark, open: &[&Mark]) -> usize {
    let mut length = pieces.iter().take_while(|piece| piece.marks.contains(mark)).count();
    let next_marks = pieces.get(length).map_or(&[][..], |next| &next.marks);
    if let Some(link) = next_marks.iter().find(|other| matches!(other, Mark::Link(_)) && !open.contains(other)) {
        length -= pieces[..length].iter().rev().take_while(|piece| piece.marks.contains(link)).count();
    }
    trim(&pieces[..length]).len()
}

/// Returns the character that `pieces` will start with, or some punctuation that stands for it.
fn first_character(pieces: &[Piece], open: &[&Mark]) -> char {
    match pieces.first() {
        Some(Piece { content: Content::Text(text), marks }) if marks.iter().all(|mark| open.contains(&mark)) => {
            text.chars().next().unwrap_or(' ')
        }
        _ => '.',
    }
}

fn write_plain(piece: &Piece, place: Place, output: &mut String) {
    // The delimiters of two formulas must not touch.
    if output.ends_with('$') && matches!(&piece.content, Content::Markup(markup) if markup.starts_with('$')) {
        output.push(' ');
    }
    match &piece.content {
        Content::Text(text) => {
            // After a footnote's reference, these would make it a link or a definition.
            if output.ends_with(']') && text.starts_with(['(', ':']) {
                output.push('\\');
            }
            push_escaped(text, output);
        }
        Content::Space => output.push(' '),
        Content::Break => output.push_str(match place {
            Place::Paragraph => "\\\n",
            Place::Heading => " ",
            Place::Cell => "<br>",
        }),
        Content::Markup(markup) if place == Place::Cell => {
            output.push_str(&markup.replace("\\|", "|").replace('|', "\\|"))
        }
        Content::Markup(markup) => output.push_str(markup),
        Content::Footnote(label) => push_bracketed(&format!("^{label}"), output),
    }
}

fn write_code(span: &[Piece], place: Place, output: &mut String) {
    let code: String =
        span.iter().map(|piece| if let Content::Text(text) = &piece.content { text } else { " " }).collect();
    // Parsers disagree about a `|` in a cell's code span, and two spans that touch would be read as one.
    if (place == Place::Cell && code.contains('|')) || output.ends_with('`') {
        output.push_str("<code>");
        push_escaped(&code, output);
        output.push_str("</code>");
        return;
    }
    let fence = code_fence(&code, 1);
    let padding = if code.contains('`') { " " } else { "" };
    output.extend([&fence, padding, &code, padding, &fence]);
}

/// Writes `content` with one mark around it. `next` is the character that will follow.
fn write_span(mark: &Mark, content: &str, is_in_emphasis: bool, next: char, output: &mut String) {
    // Emphasis inside emphasis uses the other character, so that its delimiters cannot pair with the outer ones.
    let (tag, delimiter) = match mark {
        Mark::Link(url) => {
            // Text that starts with `^` would make the link a footnote's reference.
            let escape = if content.starts_with('^') { "\\" } else { "" };
            push_bracketed(&[escape, content].concat(), output);
            return output.extend(["(", url, ")"]);
        }
        Mark::Strong => ("strong", if is_in_emphasis { "__" } else { "**" }),
        Mark::Emphasis => ("em", if is_in_emphasis { "_" } else { "*" }),
        Mark::Deleted => ("del", "~~"),
        Mark::Superscript(_) => ("sup", ""),
        Mark::Subscript(_) => ("sub", ""),
        Mark::Code => ("code", ""),
    };

    let previous = output.chars().next_back().unwrap_or(' ');
    let works = delimiter.chars().next().is_some_and(|character| {
        previous != character
            && is_delimiter_between(character, previous, content.chars().next())
            && is_delimiter_between(character, next, content.chars().next_back())
    });
    if works {
        output.extend([delimiter, content, delimiter]);
    } else {
        output.extend(["<", tag, ">", content, "</", tag, ">"]);
    }
}

/// Returns whether `character` is sure to be read as a delimiter, with `inner` on the side of its span.
fn is_delimiter_between(character: char, outer: char, inner: Option<char>) -> bool {
    let is_word_boundary =
        outer.is_whitespace() || outer.is_ascii_punctuation() || "“”‘’«»–—…。、，：（）".contains(outer);
    is_word_boundary || (character != '_' && inner.is_some_and(char::is_alphanumeric))
}

fn push_bracketed(content: &str, output: &mut String) {
    // After a `!`, the brackets would be an image.
    if output.ends_with('!') {
        output.insert(output.len() - 1, '\\');
    }
    output.extend(["[", content, "]"]);
}
