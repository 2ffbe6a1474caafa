//! Matches paths against the patterns of robots.txt. Both are normalized first, and matching never backtracks.

use memchr::memmem;

/// The reserved characters, which mean something else when they are percent-encoded.
const DELIMITERS: &[u8] = b":/?[]@!&()+,;=";
/// The length of `%XX`.
const ESCAPE_LENGTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum TextKind {
    Pattern,
    Path,
}

/// Normalizes a rule's pattern, in which `*` and a final `$` are wildcards.
pub fn normalize_pattern(pattern: &[u8]) -> Vec<u8> {
    normalize(pattern, TextKind::Pattern)
}

/// Normalizes a URL's path and query.
pub fn normalize_path(path: &[u8]) -> Vec<u8> {
    normalize(path, TextKind::Path)
}

/// Gives text one spelling: unreserved characters plain, delimiters as written, and everything else escaped. A literal
/// `*` or `$` is escaped too, so that a plain one is always a wildcard.
fn normalize(text: &[u8], kind: TextKind) -> Vec<u8> {
    let mut normalized = Vec::with_capacity(text.len());
    let mut remaining = text;
    while let Some(&first) = remaining.first() {
        let decoded = decode_escape(remaining);
        let length = if decoded.is_some() { ESCAPE_LENGTH } else { 1 };
        remaining = &remaining[length..];

        let byte = decoded.unwrap_or(first);
        let is_wildcard = kind == TextKind::Pattern && (byte == b'*' || (byte == b'$' && remaining.is_empty()));
        let is_syntax = decoded.is_none() && (is_wildcard || DELIMITERS.contains(&byte));
        if is_unreserved(byte) || is_syntax {
            normalized.push(byte);
        } else {
            normalized.extend(format!("%{byte:02X}").bytes());
        }
    }
    normalized
}

/// Returns the byte that a `%XX` at the start of `text` stands for.
fn decode_escape(text: &[u8]) -> Option<u8> {
    let &[b'%', high, low, ..] = text else { return None };
    let high = char::from(high).to_digit(16)?;
    let low = char::from(low).to_digit(16)?;
    Some((high * 16 + low) as u8)
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

/// Returns whether a normalized pattern matches a normalized path. Each piece between wildcards is taken at its first
/// occurrence, which leaves the most room for the later pieces.
pub fn matches(pattern: &[u8], path: &[u8]) -> bool {
    let is_anchored = pattern.ends_with(b"$");
    let pattern = pattern.strip_suffix(b"$").unwrap_or(pattern);
    let mut pieces = pattern.split(|&byte| byte == b'*');

    let first_piece = pieces.next().unwrap_or_default();
    let Some(mut remaining) = path.strip_prefix(first_piece) else { return false };
    let Some(last_piece) = pieces.next_back() else { return !is_anchored || remaining.is_empty() };

    for piece in pieces {
        let Some(position) = memmem::find(remaining, piece) else { return false };
        remaining = &remaining[position + piece.len()..];
    }
    if is_anchored { remaining.ends_with(last_piece) } else { memmem::find(remaining, last_piece).is_some() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches_by_backtracking(pattern: &[u8], path: &[u8]) -> bool {
        match pattern {
            [] => true,
            [b'$'] => path.is_empty(),
            [b'*', tail @ ..] => (0..=path.len()).any(|skip| matches_by_backtracking(tail, &path[skip..])),
            [byte, tail @ ..] => path.first() == Some(byte) && matches_by_backtracking(tail, &path[1..]),
        }
    }

    fn random_word(letters: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
        let length = rng.usize(..7);
        (0..length).map(|_| letters[rng.usize(..letters.len())]).collect()
    }

    #[test]
    fn matching_agrees_with_a_backtracking_reference() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..50_000 {
            let mut pattern = random_word(b"ab/**", &mut rng);
            let path = random_word(b"ab/", &mut rng);
            if rng.bool() {
                pattern.push(b'$');
            }
            assert_eq!(matches(&pattern, &path), matches_by_backtracking(&pattern, &path), "{pattern:?} {path:?}");
        }
    }
}
