//! Detects crawler traps that only content reveals: the same page keeps coming back under new URLs. Only hashes are
//! kept, and their number is bounded.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher, RandomState};

use parking_lot::Mutex;
use url::Url;

/// How many copies of a page may differ only in their tokens.
const MAX_SESSION_COPIES: u8 = 3;
/// How many pages of a numbered series may be alike. A real list may have a few empty pages in it.
const MAX_NUMBERED_COPIES: u8 = 20;
/// All counts are forgotten when this many different pages have been counted.
const MAX_REMEMBERED: usize = 200_000;

/// A shorter word is never taken to be random.
const MIN_HEX_TOKEN_LENGTH: usize = 8;
/// From this length, a word can be taken to be random even if it is all digits or is not hexadecimal.
const MIN_LONG_TOKEN_LENGTH: usize = 12;
/// A word with more hyphens and underscores than one in this many bytes is a readable slug.
const MIN_BYTES_PER_JOINER: usize = 8;

/// Counts how often each page has been seen, ignoring the parts that a trap varies.
#[derive(Default)]
pub struct DuplicateContent {
    hasher: RandomState,
    /// The number of copies, by content hash.
    copies: Mutex<HashMap<u64, u8>>,
}

impl DuplicateContent {
    /// Counts a copy of this page, and returns whether it has come too often with nothing changed but tokens. That
    /// catches session ids in the path, or under names that `ignore_params` does not list.
    pub fn repeats_with_new_tokens(&self, url: &Url, body: &[u8]) -> bool {
        if !has_token(url) {
            return false;
        }

        let mut hasher = self.hasher.build_hasher();
        for word in words(url.as_str().as_bytes()).chain(words(body)) {
            if !word.is_token {
                hasher.write(word.text);
            }
        }
        self.count_copy(hasher.finish()) > MAX_SESSION_COPIES
    }

    /// Counts a copy of this page of a series, and returns whether the series has run past its end: its pages have the
    /// same text, and the same `links` apart from those to each other.
    pub fn repeats_with_new_numbers(&self, url: &Url, body: &[u8], links: impl Iterator<Item = Url>) -> bool {
        let mut hasher = self.hasher.build_hasher();
        let series: Vec<u8> = non_digits(url.as_str()).collect();
        hasher.write(&series);

        // Only the text between tags is hashed, since the tags hold the links to the next page.
        for piece in body.split(|&byte| byte == b'<') {
            let end_of_tag = memchr::memchr(b'>', piece).unwrap_or(0);
            hasher.write(&piece[end_of_tag..]);
        }
        for link in links {
            if !differ_only_in_numbers(link.as_str(), url.as_str()) {
                hasher.write(link.as_str().as_bytes());
            }
        }
        self.count_copy(hasher.finish()) > MAX_NUMBERED_COPIES
    }

    /// Counts one more copy, and returns how many there have been.
    fn count_copy(&self, content_hash: u64) -> u8 {
        let mut copies = self.copies.lock();
        if copies.len() >= MAX_REMEMBERED {
            copies.clear();
        }
        let count = copies.entry(content_hash).or_default();
        *count = count.saturating_add(1);
        *count
    }
}

/// Returns whether two URLs are the same apart from their digits and fragments.
pub fn differ_only_in_numbers(a: &str, b: &str) -> bool {
    non_digits(a).eq(non_digits(b))
}

/// Returns whether the URL holds something that may be a session id.
pub fn has_token(url: &Url) -> bool {
    words(url.as_str().as_bytes()).any(|word| word.is_token)
}

fn non_digits(url: &str) -> impl Iterator<Item = u8> {
    url.bytes().take_while(|&byte| byte != b'#').filter(|byte| !byte.is_ascii_digit())
}

/// A run of letters, digits, hyphens and underscores.
struct Word<'a> {
    text: &'a [u8],
    /// Whether the word looks random, or is the value of a parameter that is named like a session.
    is_token: bool,
}

fn words(text: &[u8]) -> impl Iterator<Item = Word<'_>> {
    let mut follows_session_name = false;
    text.split_inclusive(is_separator).map(move |piece| {
        let text = match piece.split_last() {
            Some((last, text)) if is_separator(last) => text,
            _ => piece,
        };
        let is_token = follows_session_name || looks_random(text);
        follows_session_name = piece.ends_with(b"=") && is_session_name(text);
        Word { text, is_token }
    })
}

fn is_separator(byte: &u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !is_joiner(byte)
}

/// Returns whether the byte joins the parts of one word.
fn is_joiner(byte: &u8) -> bool {
    matches!(byte, b'-' | b'_')
}

fn is_session_name(name: &[u8]) -> bool {
    name.split(is_joiner).any(|part| part.eq_ignore_ascii_case(b"sid"))
        || name.windows(4).any(|part| part.eq_ignore_ascii_case(b"sess"))
}

/// Returns whether the word is hexadecimal, or is long and mixed without the hyphens of a readable slug.
fn looks_random(word: &[u8]) -> bool {
    if word.len() < MIN_HEX_TOKEN_LENGTH {
        return false;
    }

    let is_hexadecimal = word.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    if word.len() < MIN_LONG_TOKEN_LENGTH {
        // A short run of digits is more likely a date or a product number.
        return is_hexadecimal && word.iter().any(u8::is_ascii_alphabetic);
    }
    if is_hexadecimal {
        return true;
    }

    let digits_and_capitals = word.iter().filter(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()).count();
    let joiners = word.iter().filter(|byte| is_joiner(byte)).count();
    word.is_ascii() && digits_and_capitals >= 2 && joiners * MIN_BYTES_PER_JOINER <= word.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("http://a.example/").unwrap().join(path).unwrap()
    }

    #[test]
    fn a_page_that_differs_only_in_its_tokens_is_a_duplicate() {
        let forms: [fn(u64) -> String; 4] = [
            |n| format!("/list?v={n:016x}"),
            |n| format!("/list?SID={}", n % 9999),
            |n| format!("/(S(Zq{n}))/list"),
            |n| format!("//a{:07x}.a.example/list", n >> 36),
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for form in forms {
            let duplicate_content = DuplicateContent::default();
            let mut visit = |text: &str| {
                let body = format!("<p>{text}<a href='{}'>", form(rng.u64(..)));
                duplicate_content.repeats_with_new_tokens(&url(&form(rng.u64(..))), body.as_bytes())
            };
            assert!((0..50).all(|page| !visit(&format!("page {page}"))));
            for is_repeat in [false, false, false, true] {
                assert_eq!(visit("same"), is_repeat);
            }
        }
        assert!(!has_token(&url("/p/blue-kettle-2000-xl?page=12&aside=20240101")));
    }

    /// Returns the first page of a series that is judged a repeat. Page `n` says `text(n)` and links to `item(n)`.
    fn first_repeat(text: fn(u32) -> String, item: fn(u32) -> u32) -> Option<u32> {
        let duplicate_content = DuplicateContent::default();
        for n in 1..200 {
            let page_url = url(&format!("/list?page={n}"));
            let next_link = format!("/list?page={}", n + 1);
            let item_link = format!("/item/{}", item(n));
            let body = format!("<p>{}</p><a href='{next_link}'>Next</a><a href='{item_link}'>Item</a>", text(n));
            let links = [url(&next_link), url(&item_link)];
            if duplicate_content.repeats_with_new_numbers(&page_url, body.as_bytes(), links.into_iter()) {
                return Some(n);
            }
        }
        None
    }

    #[test]
    fn a_series_ends_only_where_its_pages_stop_saying_or_linking_anything_new() {
        assert_eq!(first_repeat(|n| n.to_string(), |_| 0), None);
        assert_eq!(first_repeat(|_| "Results".into(), |n| n), None);
        assert_eq!(first_repeat(|n| n.min(50).to_string(), |n| n.min(50)), Some(70));
    }
}
