//! Cuts running text at the places where a reader minds least.

use std::ops::Range;

use pulldown_cmark::{Event, Tag};

use super::outline;

/// How good a place is for a cut, from the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Inside a link or other markup, or before a word that would be markup at the start of a line.
    InMarkup,
    /// Between words in the first half of the room, which would leave a short part.
    Early,
    BetweenWords,
    BetweenLines,
    BetweenSentences,
}

/// Cuts `text` into parts of at most `limit` characters, or `first_limit` for the first. Only white space is dropped.
pub fn cut(text: &str, first_limit: usize, limit: usize) -> Vec<&str> {
    let markup = markup_ranges(text);
    let mut parts = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let room = if parts.is_empty() { first_limit } else { limit };
        let offset = text.trim_end().len() - rest.len();
        let end = match rest.char_indices().nth(room) {
            Some((room_end, _)) => best_cut(rest, room_end, |position| is_inside(&markup, offset + position)),
            None => rest.len(),
        };
        parts.push(rest[..end].trim_end());
        rest = rest[end..].trim_start();
    }
    parts
}

/// Cuts `text` after every `limit` characters. An empty text gives one empty part.
pub fn cut_anywhere(text: &str, limit: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((end, _)) = rest.char_indices().nth(limit) {
        parts.push(&rest[..end]);
        rest = &rest[end..];
    }
    parts.push(rest);
    parts
}

/// Returns the last of the best offsets at which to cut `text`. It is above zero and at most `room_end`.
fn best_cut(text: &str, room_end: usize, is_in_markup: impl Fn(usize) -> bool) -> usize {
    let mut best = None;
    let mut previous = ' ';
    for (position, c) in text.char_indices().take_while(|&(position, _)| position <= room_end) {
        let follows_wide_stop = matches!(previous, '。' | '！' | '？');
        if (c.is_whitespace() && !previous.is_whitespace()) || follows_wide_stop {
            let place = if is_in_markup(position) || could_start_block(&text[position..]) {
                Place::InMarkup
            } else if position < room_end / 2 {
                Place::Early
            } else if follows_wide_stop || matches!(previous, '.' | '!' | '?') {
                Place::BetweenSentences
            } else if matches!(c, '\r' | '\n') {
                Place::BetweenLines
            } else {
                Place::BetweenWords
            };
            best = best.max(Some((place, position)));
        }
        previous = c;
    }
    match best {
        Some((_, position)) => position,
        // A backslash stays with the character that it escapes.
        None if room_end > 1 && text[..room_end].ends_with('\\') => room_end - 1,
        None => room_end,
    }
}

/// Returns whether the next word could be read as a heading, a quote or a list's item at the start of a line.
fn could_start_block(text: &str) -> bool {
    let word = text.trim_start();
    let after_digits = word.trim_start_matches(|c: char| c.is_ascii_digit());
    word.starts_with(['#', '>', '-', '+', '=']) || after_digits.starts_with(". ") || after_digits.starts_with(") ")
}

/// Returns the ranges of the outermost links, images, code spans and emphasis, in order.
fn markup_ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (event, range) in outline::parser(text).into_offset_iter() {
        let is_markup = matches!(
            event,
            Event::Code(_)
                | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis | Tag::Strong | Tag::Strikethrough)
        );
        if is_markup && ranges.last().is_none_or(|last| last.end <= range.start) {
            ranges.push(range);
        }
    }
    ranges
}

fn is_inside(ranges: &[Range<usize>], offset: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= offset);
    ranges.get(next).is_some_and(|range| range.start < offset)
}
