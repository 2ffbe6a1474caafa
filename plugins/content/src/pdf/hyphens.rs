//! Joins the lines of a paragraph. Whether a hyphen at the end of a line belongs to its word is decided by how the
//! document spells that word elsewhere.

use std::collections::HashSet;

use super::addresses;
use super::columns::Column;
use super::text::Text;

/// The characters that may break a word at the end of a line.
const HYPHENS: [char; 2] = ['-', '\u{2010}'];
/// A hyphen that is shown only at the end of a line.
pub const SOFT_HYPHEN: char = '\u{ad}';
/// Each half of a compound has at least this many bytes. Shorter words, such as `in`, are also common syllables.
const MIN_COMPOUND_PART: usize = 4;
/// A word is looked at for at most this many characters on each side of a break.
const MAX_WORD_CHARS: usize = 60;

/// The words that a document has within its lines, in lower case.
pub struct Vocabulary(HashSet<String>);

impl Vocabulary {
    /// Collects the words of a document, but not the halves of those that are broken.
    pub fn new(columns: &[Column]) -> Self {
        let mut words = HashSet::new();
        let mut follows_hyphen = false;
        for line in columns.iter().flat_map(|column| &column.lines) {
            let text = line.text.to_lowercase();
            for word in text.split(|c| !is_in_word(c)).skip(usize::from(follows_hyphen)) {
                if !word.ends_with(HYPHENS) && !words.contains(word) {
                    words.insert(word.to_owned());
                }
            }
            follows_hyphen = ends_in_broken_word(&text);
        }
        Self(words)
    }

    /// Appends the next line of a paragraph to its text.
    pub fn append_line(&self, text: &mut Text, line: &Text) {
        if text.ends_with(SOFT_HYPHEN) || addresses::has_added_hyphen(text, line) {
            text.pop();
        } else if addresses::is_continued(text, line) {
            // The two halves meet as they are.
        } else if ends_in_broken_word(text) {
            // A suspended hyphen, as in "pre- and post-war", keeps its space.
            let is_suspended = ["and ", "or ", "und ", "oder "].iter().any(|word| line.starts_with(word));
            if self.is_break_only(text, line, is_suspended) {
                text.pop();
            } else if is_suspended {
                text.push_separator(" ", &line.first_look());
            }
        } else if needs_space(text, line) {
            text.push_separator(" ", &line.first_look());
        }
        text.append(line);
    }

    /// Returns whether the hyphen that ends `text` is there only because the word goes on in `line`.
    fn is_break_only(&self, text: &str, line: &str, is_suspended: bool) -> bool {
        let reversed: Vec<char> =
            text.chars().rev().skip(1).take_while(|&c| is_in_word(c)).take(MAX_WORD_CHARS).collect();
        let start: String = reversed.into_iter().rev().collect();
        let end: String = line.chars().take_while(|&c| is_in_word(c)).take(MAX_WORD_CHARS).collect();
        let has = |word: &str| self.0.contains(&word.to_lowercase());
        if end.is_empty() || has(&format!("{start}-{end}")) {
            return false;
        }
        if has(&format!("{start}{end}")) {
            return true;
        }
        let is_word = |part: &str| part.len() >= MIN_COMPOUND_PART && has(part);
        let is_compound = start.contains(HYPHENS) || end.contains(HYPHENS) || (is_word(&start) && is_word(&end));
        start.ends_with(char::is_lowercase) && end.starts_with(char::is_lowercase) && !is_compound && !is_suspended
    }
}

/// Returns whether the text ends in a hyphen that is attached to a word.
pub fn ends_in_broken_word(text: &str) -> bool {
    text.ends_with(SOFT_HYPHEN) || text.strip_suffix(HYPHENS).is_some_and(|rest| rest.ends_with(char::is_alphanumeric))
}

fn is_in_word(c: char) -> bool {
    c.is_alphabetic() || HYPHENS.contains(&c)
}

fn needs_space(text: &str, line: &str) -> bool {
    let follows_closed_dash = text.strip_suffix(['—', '–']).is_some_and(|rest| !rest.ends_with(' '));
    let is_unspaced = text.ends_with(is_unspaced_script) && line.starts_with(is_unspaced_script);
    !(text.is_empty() || follows_closed_dash || is_unspaced)
}

/// Returns whether a character is Chinese, Japanese or Thai, which are written without spaces between words.
pub fn is_unspaced_script(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}')
}
