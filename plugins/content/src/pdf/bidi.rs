//! Handles scripts that read from right to left, whose glyphs a PDF stores in the order in which they stand.
//!
//! A page that is mostly in such a script is mirrored, so that every later step can take "left" to mean "first".

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use super::fragments::Fragment;
use super::text::Text;

/// Returns whether a character is a letter of a script such as Arabic or Hebrew.
pub fn is_right_to_left(c: char) -> bool {
    !c.is_ascii() && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

/// Mirrors the positions of a page's fragments, if most of its letters read from right to left.
pub fn mirror_if_right_to_left(fragments: &mut [Fragment]) {
    let lead: isize = fragments.iter().map(|fragment| right_to_left_lead(&fragment.text)).sum();
    if lead > 0 {
        for fragment in fragments {
            fragment.mirror();
        }
    }
}

/// Returns how many more of a text's letters read from right to left than from left to right.
fn right_to_left_lead(text: &str) -> isize {
    text.chars().filter(|c| c.is_alphabetic()).map(|c| if is_right_to_left(c) { 1 } else { -1 }).sum()
}

/// Puts the characters that one glyph stands for, as in a ligature, in the order in which they stand on the page.
pub fn to_page_order(text: String) -> String {
    if !text.contains(is_right_to_left) {
        return text;
    }
    ParagraphBidiInfo::new(&text, Some(Level::rtl())).reorder_line(0..text.len()).into_owned()
}

/// Puts text that is in the order in which it stands on the page in the order in which it is read.
pub fn to_reading_order(text: Text, is_mirrored: bool) -> Text {
    if !text.contains(is_right_to_left) {
        return text;
    }
    // The reordering for display reverses the same runs that it would take to undo it.
    let level = if is_mirrored || right_to_left_lead(&text) > 0 { Level::rtl() } else { Level::ltr() };
    let (levels, runs) = ParagraphBidiInfo::new(&text, Some(level)).visual_runs(0..text.len());
    let mut reordered = Text::default();
    for run in runs {
        let mut characters: Vec<(usize, char)> = text[run.clone()].char_indices().collect();
        if levels[run.start].is_rtl() {
            characters.reverse();
        }
        for (offset, c) in characters {
            reordered.push(c.encode_utf8(&mut [0; 4]), &text.look_at(run.start + offset));
        }
    }
    reordered
}
