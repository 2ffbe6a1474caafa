//! Decides whether a URL or a path at the end of a line goes on in the next line.

use super::text::Text;

/// The most bytes at the end of a line that are searched for the start of its last word.
const MAX_ADDRESS_BYTES: usize = 2048;
/// Words that are likelier to follow a whole address than to be a part of one.
#[rustfmt::skip]
const PROSE_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "can", "contains", "directories", "directory", "folder",
    "for", "from", "has", "have", "if", "in", "instead", "into", "is", "it", "may", "must", "of", "on", "or", "should",
    "so", "that", "the", "then", "to", "using", "was", "when", "where", "which", "will", "with", "without",
];
/// Punctuation that may come before an address.
const OPENERS: [char; 6] = ['(', '[', '<', '"', '“', '‘'];
/// Punctuation that may come after an address.
const CLOSERS: [char; 12] = [')', ']', '>', '"', '”', '’', '.', ',', ';', ':', '!', '?'];

/// Returns whether the hyphen that ends `text` was put into a URL only to break it before `line`.
pub fn has_added_hyphen(text: &Text, line: &Text) -> bool {
    let Some(start) = last_word(text).strip_suffix('-') else { return false };
    let Some((_, path)) = start.rsplit_once("://") else { return false };
    let end = first_word(line);
    let is_in_link = text.last_look().link.is_some_and(|link| link.contains(&format!("{path}{end}")));
    !end.is_empty() && (is_in_link || (path.ends_with('/') && !end.starts_with('/')))
}

/// Returns whether `line` goes on with an address that `text` ends in, so that nothing is added or taken between them.
pub fn is_continued(text: &Text, line: &Text) -> bool {
    let start = last_word(text).trim_start_matches(OPENERS);
    let end = first_word(line);
    // A path may go on with a placeholder, as in `/usr/lib/<package>`.
    let opens_aside = end.starts_with(OPENERS) && !end.starts_with('<');
    if start.is_empty() || end.is_empty() || opens_aside {
        return false;
    }

    let before = text.last_look();
    let after = line.first_look();
    let is_url = start.contains("://") || start.starts_with("www.");
    if let Some(link) = &before.link {
        if after.link == before.link && link.contains(&format!("{start}{end}")) {
            return true;
        }
        if is_url && link.ends_with(start) && after.link != before.link {
            return false;
        }
    }

    if start.ends_with('/') {
        if start == "/" && !before.is_monospace {
            return false;
        }
        // An address that is set in a font of its own ends where that font does.
        if before.is_monospace && !after.is_monospace {
            return has_address_marks(end);
        }
        return follows_slash(start, end);
    }
    if start.ends_with(':') && end.starts_with("//") {
        return true;
    }
    let breaks_at_dot = start.ends_with('.') && end.starts_with(char::is_lowercase) && has_address_marks(end);
    is_url && (start.ends_with(['_', '=', '-', '&', '#', '~']) || end.starts_with(['/', '.']) || breaks_at_dot)
}

/// Returns the characters before the first space, without any punctuation after them.
fn first_word(line: &str) -> &str {
    line.split(' ').next().unwrap_or_default().trim_end_matches(CLOSERS)
}

/// Returns the characters after the last space. It is empty if they are too many for an address.
fn last_word(text: &str) -> &str {
    match text.bytes().rev().take(MAX_ADDRESS_BYTES).position(|byte| byte == b' ') {
        Some(length) => &text[text.len() - length..],
        None if text.len() <= MAX_ADDRESS_BYTES => text,
        None => "",
    }
}

/// Returns whether the word `end` belongs after `start`, which ends in a slash, as far as their spelling shows.
fn follows_slash(start: &str, end: &str) -> bool {
    let starts_another = end.starts_with('/') || end.contains("://");
    if starts_another {
        return start.ends_with(":/");
    }
    if start.ends_with("//") || start == "and/" || has_address_marks(end) {
        return true;
    }
    let starts_sentence = start.contains("://") && end.starts_with(char::is_uppercase);
    end.is_ascii() && !starts_sentence && !PROSE_WORDS.contains(&end.to_ascii_lowercase().as_str())
}

fn has_address_marks(word: &str) -> bool {
    word.is_ascii() && word.contains(['/', '.', '_', '=', '?', '#'])
}
