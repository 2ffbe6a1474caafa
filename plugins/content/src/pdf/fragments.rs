//! Joins the glyphs of a page into fragments: runs of words on one baseline with no wide gap between them.
//!
//! Coordinates are turned so that the text reads from left to right, and `y` grows downwards.

use std::ops::Range;

use hayro_font::kurbo::{Point, Rect, Vec2};
use unicode_normalization::char::compose;

use super::bidi::is_right_to_left;
use super::hyphens::is_unspaced_script;
use super::text::{Look, Text};
use super::vertical;

/// A gap of more than this many ems separates words.
pub const MIN_SPACE: f64 = 0.14;
/// In a script that has no spaces between words, a gap of up to this many ems only stretches the line.
const MIN_UNSPACED_GAP: f64 = 0.45;
/// A gap of more than this many ems ends a fragment. The gap between two columns is at least about one em.
const MAX_SPACE: f64 = 0.8;
/// A glyph may be this many ems above or below the baseline, as a superscript is.
pub const MAX_RISE: f64 = 0.5;
/// A glyph may start this many ems before the end of the last, as a letter under an accent does.
const MAX_OVERLAP: f64 = 0.9;
/// Text that slopes more than this, as a watermark does, is left out.
const MAX_SLOPE: f64 = 0.2;
/// Accents that are drawn as glyphs of their own, and the combining characters for them.
#[rustfmt::skip]
const ACCENTS: [(char, char); 13] = [
    ('`', '\u{300}'), ('´', '\u{301}'), ('ˆ', '\u{302}'), ('˜', '\u{303}'), ('¯', '\u{304}'), ('˘', '\u{306}'),
    ('˙', '\u{307}'), ('¨', '\u{308}'), ('˚', '\u{30a}'), ('˝', '\u{30b}'), ('ˇ', '\u{30c}'), ('¸', '\u{327}'),
    ('˛', '\u{328}'),
];

/// A glyph, in the coordinates of its page.
pub struct PlacedGlyph<'a> {
    /// The text that it stands for. It may be empty.
    pub text: &'a str,
    /// Where it starts on the baseline.
    pub origin: Point,
    /// One em along the line.
    pub direction: Vec2,
    /// Its width, as a multiple of `direction`.
    pub width: f64,
    /// The size of its font.
    pub size: f64,
    /// Whether its font is bold.
    pub is_bold: bool,
    /// Its link, and whether its font is monospace.
    pub look: Look,
}

/// A run of words on one baseline.
#[derive(Default)]
pub struct Fragment {
    /// Its text, which is not blank.
    pub text: Text,
    /// Where it starts.
    pub left: f64,
    /// Where it ends.
    pub right: f64,
    /// The baseline of most of its glyphs.
    pub y: f64,
    /// The size of most of its glyphs.
    pub size: f64,
    /// The number of its glyphs, without spaces.
    pub glyph_count: usize,
    /// How many of those are bold.
    pub bold_count: usize,
    /// How many of those are in a monospace font.
    pub monospace_count: usize,
    /// How many of the page's fragments were drawn before it.
    pub order: usize,
    /// Whether `left` and `right` are those of its mirror image. Its text is not reversed.
    pub is_mirrored: bool,
    /// By how many glyphs `size` is ahead of other sizes.
    size_lead: usize,
}

/// The text of one page.
pub struct PageText {
    /// Its fragments, in no particular order.
    pub fragments: Vec<Fragment>,
    /// The page's height.
    pub height: f64,
}

/// Collects the glyphs of one page.
#[derive(Default)]
pub struct Collector {
    page: Rect,
    /// The fragments that run to the right, down, to the left and up.
    by_direction: [Vec<Fragment>; 4],
    /// Whether the last glyph was a space.
    follows_space: bool,
    /// Where the last glyph started on its line.
    last_left: f64,
}

impl Collector {
    /// Starts a page of this size.
    pub fn new(width: f64, height: f64) -> Self {
        Self { page: Rect::new(0.0, 0.0, width, height), ..Self::default() }
    }

    /// Adds a glyph, unless it is off the page or at a slant.
    pub fn push(&mut self, glyph: &PlacedGlyph) {
        let PlacedGlyph { origin, direction, size, .. } = *glyph;
        if !self.page.inflate(size, size).contains(origin) || !size.is_normal() || !direction.is_finite() {
            return;
        }
        let (turn, left, y) = if direction.y.abs() <= MAX_SLOPE * direction.x {
            (0, origin.x, origin.y)
        } else if direction.x.abs() <= MAX_SLOPE * direction.y {
            (1, origin.y, self.page.x1 - origin.x)
        } else if direction.y.abs() <= MAX_SLOPE * -direction.x {
            (2, self.page.x1 - origin.x, self.page.y1 - origin.y)
        } else if direction.x.abs() <= MAX_SLOPE * -direction.y {
            (3, self.page.y1 - origin.y, origin.x)
        } else {
            return;
        };
        if glyph.text == " " {
            self.follows_space = true;
            return;
        }

        let right = left + glyph.width * direction.length();
        let fragments = &mut self.by_direction[turn];
        // A fragment's text is in the order of the page, so a letter that is drawn leftwards cannot be appended.
        let steps_back = self.last_left - left > MIN_SPACE * size && glyph.text.starts_with(is_right_to_left);
        if steps_back || !fragments.last().is_some_and(|last| last.is_continued_at(left, y, size)) {
            if glyph.text.trim().is_empty() {
                return;
            }
            fragments.push(Fragment { left, right: left, y, size, order: fragments.len(), ..Fragment::default() });
        }
        let Some(fragment) = fragments.last_mut() else { return };

        // Some programs make text bold by drawing each glyph twice.
        let is_repeat = (left - self.last_left).abs() < 0.1 * (right - left) && fragment.text.ends_with(glyph.text);
        if !is_repeat {
            fragment.push_text(glyph, (left - fragment.right) / size.max(fragment.size), self.follows_space);
            fragment.count(glyph, y);
        }
        fragment.right = fragment.right.max(right);
        self.follows_space = false;
        self.last_left = left;
    }

    /// Returns the text that runs in the page's main direction. The rest is such as a stamp in the margin.
    pub fn finish(mut self) -> PageText {
        let [rightwards, downwards, ..] = &mut self.by_direction;
        if vertical::is_stacked(rightwards) {
            downwards.extend(vertical::turn(std::mem::take(rightwards), self.page.x1));
        }

        let glyph_count = |fragments: &[Fragment]| fragments.iter().map(|fragment| fragment.glyph_count).sum::<usize>();
        let directions = self.by_direction.into_iter().enumerate().rev();
        let (turn, fragments) = directions.max_by_key(|(_, fragments)| glyph_count(fragments)).unwrap_or_default();
        PageText { fragments, height: if turn % 2 == 0 { self.page.y1 } else { self.page.x1 } }
    }
}

impl Fragment {
    /// Returns the distance from its start to its end.
    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    /// Appends a fragment that starts where this one ends.
    pub fn append(&mut self, next: &Fragment) {
        self.text.append(&next.text);
        self.right = next.right;
        self.glyph_count += next.glyph_count;
        self.bold_count += next.bold_count;
        self.monospace_count += next.monospace_count;
    }

    /// Swaps its position for that of its mirror image.
    pub fn mirror(&mut self) {
        let left = -self.right;
        self.right = -self.left;
        self.left = left;
        self.is_mirrored = !self.is_mirrored;
    }

    /// Returns where it starts and ends on the page, even if it is mirrored.
    pub fn extent_on_page(&self) -> Range<f64> {
        if self.is_mirrored { -self.right..-self.left } else { self.left..self.right }
    }

    fn is_continued_at(&self, left: f64, y: f64, size: f64) -> bool {
        let em = size.max(self.size);
        let gap = (left - self.right) / em;
        (y - self.y).abs() <= MAX_RISE * em && (-MAX_OVERLAP..=MAX_SPACE).contains(&gap)
    }

    /// Appends a glyph's text, which starts `gap` ems after the fragment's end.
    fn push_text(&mut self, glyph: &PlacedGlyph, gap: f64, follows_space: bool) {
        let PlacedGlyph { text, look, .. } = glyph;
        if gap < -MIN_SPACE
            && let Some((last, next)) = self.text.chars().next_back().zip(text.chars().next())
            && let Some(accented) = add_accent(next, last).or_else(|| add_accent(last, next))
        {
            self.text.pop();
            self.text.push(&accented.to_string(), look);
            self.text.push(&text[next.len_utf8()..], look);
            return;
        }
        let is_unspaced = self.text.ends_with(is_unspaced_script) && text.starts_with(is_unspaced_script);
        let min_space = if is_unspaced { MIN_UNSPACED_GAP } else { MIN_SPACE };
        let is_spaced = gap > min_space || (follows_space && gap > 0.0);
        if is_spaced && !text.is_empty() && !self.text.is_empty() && !self.text.ends_with(' ') {
            self.text.push_separator(" ", look);
        }
        self.text.push(text, look);
    }

    /// Counts a glyph towards the fragment's style. The size is found by a majority vote.
    fn count(&mut self, glyph: &PlacedGlyph, y: f64) {
        self.glyph_count += 1;
        self.bold_count += usize::from(glyph.is_bold);
        self.monospace_count += usize::from(glyph.look.is_monospace);
        if self.size_lead == 0 && (self.glyph_count > 3 || glyph.size > self.size) {
            self.size = glyph.size;
            self.y = y;
        }
        if (glyph.size - self.size).abs() < 0.01 * self.size {
            self.size_lead += 1;
        } else {
            self.size_lead = self.size_lead.saturating_sub(1);
        }
    }
}

/// Returns the letter with the accent, if `accent` is one and there is such a letter.
fn add_accent(letter: char, accent: char) -> Option<char> {
    let (_, combining) = ACCENTS.iter().find(|(spacing, _)| *spacing == accent)?;
    compose(if letter == 'ı' { 'i' } else { letter }, *combining)
}
