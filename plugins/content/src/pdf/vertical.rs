//! Finds Chinese and Japanese text that runs downwards but is drawn in a font for horizontal text, one upright glyph
//! under another, as browsers draw it.

use super::fragments::Fragment;
use super::hyphens::is_unspaced_script;

/// How many ems of an upright glyph are above its baseline.
const ASCENT: f64 = 0.88;
/// A glyph may be this many ems to the side of the one above it.
const MAX_SIDESTEP: f64 = 0.2;
/// A glyph is at most this many ems below the one above it.
const MAX_STEP: f64 = 1.4;

/// Returns whether most of the glyphs in these horizontal fragments stand directly under the one drawn before them.
pub fn is_stacked(fragments: &[Fragment]) -> bool {
    let glyph_count: usize = fragments.iter().map(|fragment| fragment.glyph_count).sum();
    let stacked_count = fragments.windows(2).filter(|pair| is_under(&pair[0], &pair[1])).count();
    stacked_count * 2 > glyph_count
}

fn is_under(above: &Fragment, below: &Fragment) -> bool {
    let is_one_glyph = below.glyph_count == 1 && below.text.starts_with(is_unspaced_script);
    let sidestep = (below.left - above.left).abs() / below.size;
    let step = (below.y - above.y) / below.size;
    is_one_glyph && sidestep <= MAX_SIDESTEP && (0.0..=MAX_STEP).contains(&step)
}

/// Moves upright glyphs into the coordinates of text that runs down a page of this width, and joins neighbours.
pub fn turn(glyphs: Vec<Fragment>, page_width: f64) -> Vec<Fragment> {
    let mut turned: Vec<Fragment> = Vec::new();
    for mut glyph in glyphs {
        let top = glyph.y - ASCENT * glyph.size;
        glyph.y = page_width - glyph.left;
        glyph.left = top;
        glyph.right = top + glyph.size;
        match turned.last_mut() {
            Some(last) if is_next(last, &glyph) => last.append(&glyph),
            _ => turned.push(glyph),
        }
    }
    turned
}

/// Returns whether a glyph that has been turned comes directly after a fragment.
fn is_next(fragment: &Fragment, glyph: &Fragment) -> bool {
    let gap = (glyph.left - fragment.right).abs() / glyph.size;
    (glyph.y - fragment.y).abs() <= MAX_SIDESTEP * glyph.size && gap <= MAX_STEP - 1.0
}
