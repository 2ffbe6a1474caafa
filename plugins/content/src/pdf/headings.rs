//! Decides which paragraphs are headings, their levels, and which of them is the title.
//!
//! A heading is short, and larger than the body or bold. Its level comes from the PDF's bookmarks if they name it, and
//! otherwise from how its size ranks among those of the other headings.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::labels;
use super::lines::is_same_size;
use super::markers::Marker;
use super::metadata::Bookmark;
use super::paragraphs::{Body, Kind, Paragraph};

/// The most lines in a heading.
const MAX_LINES: usize = 3;
/// The most characters in a heading that is larger than the body.
const MAX_LARGE_CHARS: usize = 200;
/// The most characters in a heading that is only bold.
const MAX_BOLD_CHARS: usize = 100;
/// Text that is more than this many times the size of the body is a heading even if it reads like a label.
const MAX_LABEL_RATIO: f64 = 1.5;
/// A bold heading that has a number may be as small as this share of the size of the body, as in some journals.
const MIN_NUMBERED_RATIO: f64 = 0.85;
/// A document with this many pages may have a cover, whose large text is the names of authors and the like.
const MIN_PAGES_WITH_COVER: usize = 3;

/// How a heading looks. A greater style belongs to a more important heading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Style {
    half_points: i64,
    is_bold: bool,
}

/// A paragraph that looks like a heading.
struct Candidate {
    index: usize,
    page: usize,
    text: String,
    style: Style,
    /// The number of parts in its number, such as 2 for `4.1`.
    number_depth: Option<usize>,
    bookmark_level: Option<usize>,
    /// Whether ordinary text comes directly after it on its page.
    is_above_body: bool,
}

/// What a heading stands over.
#[derive(Clone, Copy)]
pub enum Rank {
    /// The whole document.
    Title,
    /// A section, with its level from 1.
    Section(usize),
}

/// What a PDF says about its own structure.
pub struct Outline<'a> {
    /// The title in its properties.
    pub title: Option<&'a str>,
    /// Its bookmarks.
    pub bookmarks: &'a [Bookmark],
    /// The number of its pages.
    pub page_count: usize,
}

/// Returns the rank of each paragraph that is a heading, and `None` for each other.
pub fn rank(paragraphs: &[Paragraph], body: &Body, outline: &Outline) -> Vec<Option<Rank>> {
    let mut ranks = vec![None; paragraphs.len()];
    let mut candidates = find_candidates(paragraphs, body, outline.bookmarks);
    remove_chapter_numbers(&mut candidates);

    let first_page = paragraphs.first().map_or(0, |paragraph| paragraph.page);
    let may_have_cover = outline.page_count >= MIN_PAGES_WITH_COVER;
    let has_cover = may_have_cover && is_cover(paragraphs, first_page);
    if let Some(title) = find_title(&candidates, first_page, has_cover, outline.title) {
        ranks[title] = Some(Rank::Title);
        candidates.retain(|candidate| candidate.index != title);
        if may_have_cover {
            remove_front_matter(&mut candidates, first_page, has_cover);
        }
    }

    candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.style));
    let mut deepest = 0;
    for same_style in candidates.chunk_by(|candidate, next| candidate.style == next.style) {
        let style_level = commonest_bookmark_level(same_style).unwrap_or(deepest + 1);
        let min_depth = same_style.iter().filter_map(|candidate| candidate.number_depth).min().unwrap_or(0);
        for candidate in same_style {
            let by_number = style_level + candidate.number_depth.map_or(0, |depth| depth - min_depth);
            ranks[candidate.index] = Some(Rank::Section(candidate.bookmark_level.unwrap_or(by_number)));
        }
        deepest = style_level;
    }
    ranks
}

fn find_candidates(paragraphs: &[Paragraph], body: &Body, bookmarks: &[Bookmark]) -> Vec<Candidate> {
    let mut bookmark_levels: HashMap<String, VecDeque<usize>> = HashMap::new();
    for bookmark in bookmarks {
        bookmark_levels.entry(comparable(&bookmark.title)).or_default().push_back(bookmark.level);
    }

    let mut candidates = Vec::new();
    for (index, paragraph) in paragraphs.iter().enumerate() {
        let Some(text) = short_text(paragraph, body) else { continue };
        let first = paragraph.first();
        let is_bold = paragraph.lines.iter().all(|line| line.is_bold);
        let number_depth = number_depth(&text);
        let is_capitals = text.contains(char::is_uppercase) && !text.contains(char::is_lowercase);
        let is_sentence = text.ends_with(['.', ',', ';', ':']) && !(is_capitals && number_depth.is_some());
        let is_large = body.is_larger(first.size) && (is_bold || !is_sentence);
        let is_body_size = is_same_size(first.size, body.size);
        let is_small_section = number_depth.is_some() && first.size >= MIN_NUMBERED_RATIO * body.size;
        let is_bold_title = is_bold
            && !body.is_bold
            && (is_body_size || is_small_section)
            && !is_sentence
            && text.chars().count() <= MAX_BOLD_CHARS;

        let stands_out = is_large || is_bold || is_capitals || (number_depth.is_some() && !is_sentence);
        let named = bookmark_levels.get_mut(&comparable(&text)).filter(|_| stands_out);
        let bookmark_level = named.and_then(VecDeque::pop_front);
        let looks_like_heading = is_large || (is_bold_title && can_be_bold_heading(paragraph));
        let is_label = first.size <= MAX_LABEL_RATIO * body.size && labels::is_label(&text);
        if (looks_like_heading && !is_label) || bookmark_level.is_some() {
            let style = Style { half_points: (first.size * 2.0).round() as i64, is_bold };
            let next = paragraphs.get(index + 1).filter(|next| next.page == paragraph.page);
            let is_above_body = next.is_some_and(|next| is_same_size(next.first().size, body.size));
            candidates.push(Candidate {
                index,
                page: paragraph.page,
                text,
                style,
                number_depth,
                bookmark_level,
                is_above_body,
            });
        }
    }
    candidates
}

/// Returns a paragraph's text if it is short enough for a heading, and is not an entry in a table of contents.
fn short_text(paragraph: &Paragraph, body: &Body) -> Option<String> {
    let is_prose = match paragraph.kind {
        Kind::Prose => true,
        Kind::Code => paragraph.lines.len() == 1 && body.is_larger(paragraph.first().size),
        Kind::Author | Kind::Table(_) => false,
    };
    let ends_in_page_number = paragraph.lines.iter().any(|line| {
        let last_cell = line.cells[1..].last();
        let has_short_leader = line.text.trim_end_matches(char::is_numeric).ends_with(". . ");
        line.has_leader
            || has_short_leader
            || last_cell.is_some_and(|cell| cell.text.bytes().all(|byte| byte.is_ascii_digit()))
    });
    if !is_prose || paragraph.lines.len() > MAX_LINES || ends_in_page_number {
        return None;
    }
    let texts: Vec<&str> = paragraph.lines.iter().map(|line| &*line.text).collect();
    Some(texts.join(" ")).filter(|text| text.chars().count() <= MAX_LARGE_CHARS && text.contains(char::is_alphabetic))
}

/// Returns whether a bold paragraph is neither a bullet's item nor the header of a table.
fn can_be_bold_heading(paragraph: &Paragraph) -> bool {
    let first = paragraph.first();
    let max_cells = if number_depth(&first.text).is_some() { 2 } else { 1 };
    !matches!(paragraph.marker, Some(Marker::Bullet | Marker::Dash)) && first.cells.len() <= max_cells
}

/// Drops each line such as `Chapter 2` that stands directly above the name of its chapter.
fn remove_chapter_numbers(candidates: &mut Vec<Candidate>) {
    let mut numbers = BTreeSet::new();
    for (candidate, next) in candidates.iter().zip(candidates.iter().skip(1)) {
        let is_above_name = next.index == candidate.index + 1 && next.style >= candidate.style;
        if is_above_name && labels::is_chapter_number(&candidate.text) {
            numbers.insert(candidate.index);
        }
    }
    candidates.retain(|candidate| !numbers.contains(&candidate.index));
}

/// Returns whether the first page has no running text.
fn is_cover(paragraphs: &[Paragraph], first_page: usize) -> bool {
    let mut on_page = paragraphs.iter().take_while(|paragraph| paragraph.page == first_page);
    on_page.all(|paragraph| paragraph.lines.len() <= MAX_LINES)
}

/// Returns the index of the title's paragraph. The title is the largest heading on the first page, if the properties
/// name it, if it is the largest in the document, or if it stands on a cover and is not the first of the sections.
fn find_title(candidates: &[Candidate], first_page: usize, has_cover: bool, declared: Option<&str>) -> Option<usize> {
    let on_page = candidates.iter().filter(|candidate| candidate.page == first_page);
    let largest = on_page.rev().max_by_key(|candidate| candidate.style)?;
    let is_declared = declared.is_some_and(|title| comparable(title) == comparable(&largest.text));
    let rival_count = candidates.iter().filter(|candidate| candidate.style >= largest.style).count() - 1;
    let is_on_cover = has_cover && !largest.is_above_body && largest.bookmark_level.is_none();
    let is_numbered = largest.number_depth.is_some() && rival_count > 0;
    let is_title = (is_declared || rival_count == 0 || is_on_cover) && !is_numbered;
    is_title.then_some(largest.index)
}

/// Drops the large text on the first page that starts no section, such as the names of authors and a date.
fn remove_front_matter(candidates: &mut Vec<Candidate>, first_page: usize, has_cover: bool) {
    let later = candidates.iter().filter(|candidate| candidate.page > first_page);
    let later_styles: BTreeSet<Style> = later.map(|candidate| candidate.style).collect();
    if later_styles.is_empty() {
        return;
    }
    candidates.retain(|candidate| {
        let is_numbered = candidate.style.is_bold && candidate.number_depth.is_some();
        let is_like_later = later_styles.contains(&candidate.style);
        let starts_section = (is_numbered || is_like_later) && (candidate.is_above_body || !has_cover);
        candidate.page > first_page || candidate.bookmark_level.is_some() || starts_section
    });
}

fn commonest_bookmark_level(candidates: &[Candidate]) -> Option<usize> {
    let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
    for level in candidates.iter().filter_map(|candidate| candidate.bookmark_level) {
        *counts.entry(level).or_default() += 1;
    }
    let (level, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    // A few chance matches say nothing about a style.
    (count * 4 >= candidates.len()).then_some(level)
}

/// Returns the number of parts in the section number that a text starts with, such as 2 for `4.1` or `B.1`.
fn number_depth(text: &str) -> Option<usize> {
    let (number, _) = text.split_once(' ')?;
    let is_part = |part: &str| {
        let is_digits = (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_capitals = part.len() == 1 || (!part.is_empty() && part.chars().all(|c| "IVX".contains(c)));
        is_digits || (number.contains('.') && is_capitals && part.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    let parts = number.trim_end_matches('.').split('.');
    parts.clone().all(is_part).then(|| parts.count())
}

/// Returns a title's letters and digits in lower case, without the number that a page or a bookmark may put before it.
fn comparable(title: &str) -> String {
    let title = title.trim();
    let title = ["Chapter ", "Appendix "].iter().find_map(|word| title.strip_prefix(word)).unwrap_or(title);
    let name = match title.split_once(' ') {
        Some((first_word, rest)) if first_word.len() == 1 || number_depth(title).is_some() => rest,
        _ => title,
    };
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
