//! Reduces text to a form in which case, accents and the style of quotes and dashes make no difference.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use percent_encoding::percent_decode_str;

/// Returns the folded form of a text.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    push_folded(&mut folded, text);
    folded
}

/// Appends the folded form of a text that is searched. If it has a URL with percent-encoded characters, they are
/// appended in both forms, since a user types `café` for `caf%C3%A9`.
pub fn push_searchable(folded: &mut String, text: &str) {
    push_folded(folded, text);
    if text.contains('%') && text.contains("://") {
        folded.push('\n');
        push_folded(folded, &percent_decode_str(text).decode_utf8_lossy());
    }
}

/// Appends the folded form of a text.
fn push_folded(folded: &mut String, text: &str) {
    if text.is_ascii() {
        let start = folded.len();
        folded.push_str(text);
        folded[start..].make_ascii_lowercase();
        return;
    }

    // Decomposing would turn the inch mark into two foot marks.
    let characters = text.chars().map(|character| if character == '″' { '"' } else { character });
    let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(characters).flat_map(char::to_lowercase);
    // These are the accents that decomposing has separated from their letters, and the soft hyphen.
    let unaccented = decomposed.filter(|character| !matches!(character, '\u{300}'..='\u{36f}' | '\u{ad}'));
    // Korean and Japanese syllables are put together again, or one would match the start of another.
    for character in ComposingNormalizerBorrowed::new_nfc().normalize_iter(unaccented) {
        match character {
            '“' | '”' | '„' => folded.push('"'),
            '‘' | '’' | '′' => folded.push('\''),
            '‐'..='—' | '−' => folded.push('-'),
            // Unicode does not decompose these letters.
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            other => folded.push(other),
        }
    }
}
