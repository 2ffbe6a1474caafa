//! Groups lines into paragraphs, blocks of code and tables. A paragraph may go on in the next column or page.

use std::collections::{BTreeMap, VecDeque};

use super::columns::Column;
use super::fragments::PageText;
use super::hyphens::{Vocabulary, ends_in_broken_word, is_unspaced_script};
use super::lines::{Line, is_same_size};
use super::markers::{self, Marker};
use super::tables;
use super::text::Text;

/// The usual distance between baselines in ems, for a document that has too few lines to tell.
const DEFAULT_LEADING: f64 = 1.2;
/// Lines that are this many times further apart than usual are in different paragraphs.
const MAX_LEADING_RATIO: f64 = 1.16;
/// Lines of a heading may be this many ems apart, whatever the body's lines are.
const MAX_HEADING_LEADING: f64 = 1.5;
/// Lines of code may be this many ems apart, which allows for a blank line.
const MAX_CODE_DISTANCE: f64 = 3.0;
/// A line that starts this many ems further in than another is indented.
pub const MIN_INDENT: f64 = 0.6;
/// The most footnotes and captions that may stand between the two halves of a paragraph.
const MAX_INTERRUPTIONS: usize = 12;

/// How most of a document's text looks.
pub struct Body {
    /// Its size.
    pub size: f64,
    /// Whether it is bold. If so, bold text is no heading.
    pub is_bold: bool,
    /// Whether it is in a monospace font. If so, that font does not mean code.
    pub is_monospace: bool,
}

impl Body {
    /// Measures a document's text. It returns `None` if there is none.
    pub fn measure(pages: &[PageText]) -> Option<Self> {
        let mut counts_by_size: BTreeMap<i64, usize> = BTreeMap::new();
        let mut total = 0;
        let mut bold = 0;
        let mut monospace = 0;
        for fragment in pages.iter().flat_map(|page| &page.fragments) {
            *counts_by_size.entry((fragment.size * 10.0).round() as i64).or_default() += fragment.glyph_count;
            total += fragment.glyph_count;
            bold += fragment.bold_count;
            monospace += fragment.monospace_count;
        }
        let (tenths, _) = counts_by_size.into_iter().max_by_key(|&(_, count)| count)?;
        Some(Self { size: tenths as f64 / 10.0, is_bold: bold * 2 > total, is_monospace: monospace > total / 10 * 9 })
    }

    /// Returns whether text of this size is clearly larger than the body.
    pub fn is_larger(&self, size: f64) -> bool {
        size > self.size && !is_same_size(size, self.size)
    }
}

/// What a group of lines is.
pub enum Kind {
    /// A paragraph, a heading or a list's item.
    Prose,
    /// An author's name and address, whose lines are kept.
    Author,
    /// Code.
    Code,
    /// A table, with its rows.
    Table(Vec<Vec<Text>>),
}

/// Lines that belong together.
pub struct Paragraph {
    /// What they are.
    pub kind: Kind,
    /// The lines. There is at least one.
    pub lines: Vec<Line>,
    /// The index of the page on which it starts.
    pub page: usize,
    /// The bullet or number that it starts with.
    pub marker: Option<Marker>,
    /// The furthest that its lines reach in the current column.
    right: f64,
    /// The right edge of the column that its last line is in.
    column_right: f64,
}

impl Paragraph {
    /// Returns its first line.
    pub fn first(&self) -> &Line {
        &self.lines[0]
    }

    fn last(&self) -> &Line {
        &self.lines[self.lines.len() - 1]
    }
}

/// Returns the paragraphs of a document in reading order.
pub fn group(columns: Vec<Column>, body: &Body, vocabulary: &Vocabulary) -> Vec<Paragraph> {
    let mut grouper = Grouper { body, leading: usual_leading(&columns, body), paragraphs: Vec::new() };
    for column in columns {
        grouper.push_column(column, vocabulary);
    }
    grouper.paragraphs
}

/// Returns the commonest distance in ems between two lines of the body that a sentence runs across.
fn usual_leading(columns: &[Column], body: &Body) -> f64 {
    let mut counts: BTreeMap<i64, usize> = BTreeMap::new();
    for pair in columns.iter().flat_map(|column| column.lines.windows(2)) {
        let distance = (pair[1].y - pair[0].y) / pair[1].size;
        let is_body = pair.iter().all(|line| is_same_size(line.size, body.size) && line.cells.len() == 1);
        let runs_on = !ends_sentence(&pair[0].text) && !pair[1].text.starts_with(char::is_uppercase);
        if is_body && runs_on && markers::split(&pair[1].text).is_none() && (0.9..2.6).contains(&distance) {
            *counts.entry((distance * 50.0).round() as i64).or_default() += 1;
        }
    }
    let commonest = counts.into_iter().rev().max_by_key(|&(_, count)| count);
    commonest.map_or(DEFAULT_LEADING, |(fiftieths, _)| fiftieths as f64 / 50.0)
}

struct Grouper<'a> {
    body: &'a Body,
    /// The usual distance between baselines, in ems.
    leading: f64,
    paragraphs: Vec<Paragraph>,
}

impl Grouper<'_> {
    fn push_column(&mut self, column: Column, vocabulary: &Vocabulary) {
        let mut rights: Vec<f64> = column.lines.iter().map(|line| line.right).collect();
        rights.sort_by(f64::total_cmp);
        // A few lines may stick out into the margin.
        let column_right = rights[rights.len() * 9 / 10];
        if column.is_author {
            self.start(Kind::Author, column.lines, column.page, column_right);
            return;
        }

        let mut lines = VecDeque::from(column.lines);
        let mut is_first = true;
        let mut lines_without_table = 0;
        while !lines.is_empty() {
            if lines_without_table == 0 {
                let search = tables::find(lines.make_contiguous(), vocabulary);
                if let Some(rows) = search.rows {
                    let table_lines = lines.drain(..search.line_count).collect();
                    self.start(Kind::Table(rows), table_lines, column.page, column_right);
                    is_first = false;
                    continue;
                }
                lines_without_table = search.line_count;
            }
            lines_without_table -= 1;
            let Some(line) = lines.pop_front() else { break };

            let continued = if is_first { self.interrupted_by_column(&line) } else { self.continued_by(&line) };
            if let Some(index) = continued {
                // What interrupted a paragraph comes before it, so that the paragraph can go on.
                let mut paragraph = self.paragraphs.remove(index);
                paragraph.right = if is_first { line.right } else { paragraph.right.max(line.right) };
                paragraph.column_right = column_right;
                paragraph.lines.push(line);
                self.paragraphs.push(paragraph);
            } else {
                let kind = if self.is_code(&line) { Kind::Code } else { Kind::Prose };
                self.start(kind, vec![line], column.page, column_right);
            }
            is_first = false;
        }
    }

    fn start(&mut self, kind: Kind, lines: Vec<Line>, page: usize, column_right: f64) {
        let marker = markers::split(&lines[0].text).map(|(marker, _)| marker);
        self.paragraphs.push(Paragraph { kind, page, marker, right: lines[0].right, column_right, lines });
    }

    fn is_code(&self, line: &Line) -> bool {
        line.is_monospace && !self.body.is_monospace
    }

    /// Returns the index of the last paragraph, if a line in the same column belongs to it.
    fn continued_by(&self, line: &Line) -> Option<usize> {
        let paragraph = self.paragraphs.last()?;
        let distance = (line.y - paragraph.last().y) / line.size.max(paragraph.last().size);
        let continues = match paragraph.kind {
            Kind::Author | Kind::Table(_) => false,
            Kind::Code => self.is_code(line) && distance <= MAX_CODE_DISTANCE,
            Kind::Prose => {
                let usual_distance = self.leading * MAX_LEADING_RATIO;
                let is_heading = self.body.is_larger(line.size);
                let max_distance = if is_heading { usual_distance.max(MAX_HEADING_LEADING) } else { usual_distance };
                distance <= max_distance && self.continues_prose(paragraph, line)
            }
        };
        continues.then(|| self.paragraphs.len() - 1)
    }

    fn continues_prose(&self, paragraph: &Paragraph, line: &Line) -> bool {
        let last = paragraph.last();
        let has_code = self.is_code(line) || self.is_code(last);
        if last.has_leader || !(is_same_size(last.size, line.size) || has_code) || starts_item(paragraph, line) {
            return false;
        }
        if ends_in_broken_word(&last.text) && line.text.starts_with(char::is_lowercase) {
            return true;
        }
        if self.body.is_larger(line.size) && last.is_bold == line.is_bold {
            return !line.text.starts_with(|c: char| c.is_ascii_digit())
                || !is_short(last, line, paragraph.column_right);
        }
        let starts_anew = !line.text.starts_with(char::is_lowercase);
        let is_after_heading = paragraph.first().is_bold && last.is_bold && !line.is_bold;
        let is_heading = line.is_bold && !last.is_bold && ends_sentence(&last.text);
        if (is_after_heading || is_heading) && starts_anew {
            return false;
        }

        let indent = (line.left - last.left) / line.size;
        let is_centred =
            (line.left + line.right - last.left - last.right).abs() < line.size && indent.abs() > MIN_INDENT;
        // The second line of a paragraph may start anywhere, because the first may be indented or may hang.
        let is_second_line = paragraph.lines.len() == 1;
        if !is_centred && !is_second_line && indent.abs() > MIN_INDENT && (starts_anew || has_code) {
            return false;
        }
        if is_second_line
            && indent > MIN_INDENT
            && paragraph.marker.is_none()
            && ends_sentence(&last.text)
            && starts_anew
        {
            return false;
        }

        // A block such as an abstract may be narrower than its column, so within a sentence its own lines set the edge.
        let is_wide = last.right - last.left > 0.5 * (paragraph.column_right - last.left);
        let is_in_sentence = !ends_sentence(&last.text) && (is_wide || !starts_anew) && !self.is_code(line);
        if is_in_sentence && is_wide && !starts_anew {
            return true;
        }
        let own_edge = paragraph.right.max(line.right);
        let has_own_edge = is_in_sentence || (is_wide && paragraph.lines.len() > 1);
        !is_short(last, line, if has_own_edge { own_edge } else { paragraph.column_right })
    }

    /// Returns the index of the paragraph that the first line of a column goes on with, if there is one.
    fn interrupted_by_column(&self, line: &Line) -> Option<usize> {
        let is_smaller = |paragraph: &Paragraph| {
            let size = paragraph.last().size;
            size < line.size && !is_same_size(size, line.size)
        };
        let mut recent = self.paragraphs.iter().enumerate().rev().take(MAX_INTERRUPTIONS);
        let (index, paragraph) = recent.find(|(_, paragraph)| !is_smaller(paragraph))?;
        let last = paragraph.last();
        let continues = match paragraph.kind {
            Kind::Author | Kind::Table(_) => false,
            Kind::Code => self.is_code(line),
            Kind::Prose => {
                let is_alike =
                    is_same_size(last.size, line.size) && last.is_bold == line.is_bold && !self.is_code(line);
                let is_full = !is_short(last, line, paragraph.column_right);
                let is_long = paragraph.lines.len() > 1 && is_full && !self.body.is_larger(line.size);
                let runs_on = !ends_sentence(&last.text) && (is_long || line.text.starts_with(char::is_lowercase));
                is_alike && runs_on && !last.has_leader && !starts_item(paragraph, line)
            }
        };
        continues.then_some(index)
    }
}

/// Returns whether a line starts a list's item, and does not merely have a number or a dash as its first word.
fn starts_item(paragraph: &Paragraph, line: &Line) -> bool {
    let Some((marker, _)) = markers::split(&line.text) else { return false };
    let follows_item = paragraph.marker.is_some() && line.left < paragraph.first().left + MIN_INDENT * line.size;
    marker == Marker::Bullet || follows_item || paragraph.last().text.ends_with(':')
}

/// Returns whether the first word of `next` would have fitted on `line`, so that the line was ended on purpose.
fn is_short(line: &Line, next: &Line, right_edge: f64) -> bool {
    let word_length = next.text.chars().take_while(|&c| c != ' ' && !is_unspaced_script(c)).count();
    let character_width = (next.right - next.left) / next.text.chars().count().max(1) as f64;
    line.right + (word_length + 1) as f64 * character_width + next.size < right_edge
}

/// Returns whether the text ends with the punctuation that ends a sentence or introduces something.
pub fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches([')', '"', '”', '’', '\'']).ends_with(['.', '!', '?', ':', '。', '！', '？'])
}
