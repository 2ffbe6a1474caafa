//! Recognises the bullet or the number at the start of a list's item.

/// Characters that are bullets wherever they start a line.
const BULLETS: [char; 14] = ['•', '◦', '▪', '▫', '■', '□', '●', '○', '‣', '⁃', '∙', '·', '➢', '►'];
/// Characters that start an item, but may also start a line in the middle of a sentence.
const DASHES: [char; 5] = ['-', '–', '−', '*', '∗'];

/// What an item starts with.
#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    /// A bullet.
    Bullet,
    /// A dash or an asterisk.
    Dash,
    /// A number, as in `1.` or `1)`.
    Number(u32),
    /// A label that Markdown has no list for, such as `(a)` or `[12]`. It stays in the text.
    Label,
}

/// Returns the marker that a line starts with, and the item's text.
pub fn split(line: &str) -> Option<(Marker, &str)> {
    if let Some(rest) = line.strip_prefix(BULLETS) {
        return Some((Marker::Bullet, rest.trim_start())).filter(|(_, rest)| !rest.is_empty());
    }
    let (word, rest) = line.split_once(' ')?;
    if word.strip_prefix(DASHES) == Some("") {
        return Some((Marker::Dash, rest));
    }

    let label = word.strip_suffix(['.', ')', ']']).filter(|label| label.len() <= 4)?;
    if !word.ends_with(']')
        && label.len() <= 3
        && label.starts_with(|c: char| c.is_ascii_digit())
        && let Ok(number) = label.parse()
    {
        return Some((Marker::Number(number), rest));
    }
    let label = label.trim_start_matches(['(', '[']);
    let is_letter = label.len() == 1 && label.starts_with(|c: char| c.is_ascii_lowercase());
    let is_number = label.len() <= 3 && label.parse::<u32>().is_ok();
    (is_letter || is_number).then_some((Marker::Label, line))
}
