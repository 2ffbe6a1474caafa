//! Traps that only content gives away: the same page keeps coming back under new URLs.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::{Mutex, PoisonError};

use url::Url;

const MAX_SESSION_COPIES: u8 = 3;
/// An honest list may have a few empty pages in it.
const MAX_NUMBERED_COPIES: u8 = 20;
const MAX_REMEMBERED: usize = 200_000;

#[derive(Default)]
pub struct DuplicateContent {
    hasher: RandomState,
    copies: Mutex<HashMap<u64, u8>>,
}

impl DuplicateContent {
    /// Counts a copy of this page, and says whether it has come too often with nothing changed but tokens. That catches
    /// session ids in the path, or under names that `ignore_params` does not list.
    pub fn repeats_with_new_tokens(&self, url: &Url, body: &[u8]) -> bool {
        if !has_token(url) {
            return false;
        }
        let mut likeness = self.hasher.build_hasher();
        let all = words(url.as_str().as_bytes()).chain(words(body));
        all.filter(|(_, is_token)| !is_token).for_each(|(word, _)| likeness.write(word));
        self.count(&likeness) > MAX_SESSION_COPIES
    }

    /// Counts a copy of this page of a series, and says whether the series has run past its end: its pages have the same
    /// text, and the same `links` but for those to each other.
    pub fn repeats_with_new_numbers(&self, url: &Url, body: &[u8], links: impl Iterator<Item = Url>) -> bool {
        let mut likeness = self.hasher.build_hasher();
        likeness.write(&non_digits(url.as_str()).collect::<Vec<_>>());
        for piece in body.split(|&byte| byte == b'<') {
            likeness.write(memchr::memchr(b'>', piece).map_or(piece, |end_of_tag| &piece[end_of_tag..]));
        }
        let others = links.filter(|link| !differ_only_in_numbers(link.as_str(), url.as_str()));
        others.for_each(|link| likeness.write(link.as_str().as_bytes()));
        self.count(&likeness) > MAX_NUMBERED_COPIES
    }

    fn count(&self, likeness: &impl Hasher) -> u8 {
        let mut all = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() >= MAX_REMEMBERED {
            all.clear();
        }
        let copies = all.entry(likeness.finish()).or_default();
        *copies = copies.saturating_add(1);
        *copies
    }
}

fn non_digits(url: &str) -> impl Iterator<Item = u8> {
    url.bytes().take_while(|&byte| byte != b'#').filter(|byte| !byte.is_ascii_digit())
}

pub fn differ_only_in_numbers(a: &str, b: &str) -> bool {
    non_digits(a).eq(non_digits(b))
}

pub fn has_token(url: &Url) -> bool {
    words(url.as_str().as_bytes()).any(|(_, is_token)| is_token)
}

/// Each word, and whether it is a token: random-looking, or the value of something named like a session.
fn words(text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"-_".contains(byte);
    let mut names_a_session = false;
    text.split_inclusive(is_gap).map(move |piece| {
        let word = piece.split_last().filter(|(last, _)| is_gap(last)).map_or(piece, |(_, word)| word);
        let is_token = names_a_session || looks_random(word);
        names_a_session = piece.ends_with(b"=") && is_session_name(word);
        (word, is_token)
    })
}

fn is_session_name(name: &[u8]) -> bool {
    let mut parts = name.split(|byte| b"-_".contains(byte));
    parts.any(|part| part.eq_ignore_ascii_case(b"sid"))
        || name.windows(4).any(|part| part.eq_ignore_ascii_case(b"sess"))
}

/// Hexadecimal, or long and mixed without the hyphens of a readable slug.
fn looks_random(word: &[u8]) -> bool {
    let count = |test: fn(&u8) -> bool| word.iter().filter(|byte| test(byte)).count();
    let is_hexadecimal = || count(|byte| byte.is_ascii_hexdigit() || *byte == b'-') == word.len();
    match word.len() {
        0..8 => false,
        8..12 => is_hexadecimal() && count(u8::is_ascii_alphabetic) > 0,
        length => {
            let is_mixed = count(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()) >= 2;
            is_hexadecimal() || (word.is_ascii() && is_mixed && count(|byte| b"-_".contains(byte)) * 8 <= length)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("http://a.example/").unwrap().join(path).unwrap()
    }

    #[test]
    fn a_page_that_differs_only_in_its_tokens_is_an_echo() {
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
            assert_eq!([(); 4].map(|()| visit("same")), [false, false, false, true]);
        }
        assert!(!has_token(&url("/p/blue-kettle-2000-xl?page=12&aside=20240101")));
    }

    #[test]
    fn a_series_ends_only_where_its_pages_stop_saying_or_linking_anything_new() {
        let first_cut = |text: fn(u32) -> String, item: fn(u32) -> u32| {
            let duplicate_content = DuplicateContent::default();
            (1..200).find(|&n| {
                let links = [format!("/list?page={}", n + 1), format!("/item/{}", item(n))];
                let body = format!("<p>{}</p><a href='{}'>Next</a><a href='{}'>Item</a>", text(n), links[0], links[1]);
                duplicate_content.repeats_with_new_numbers(
                    &url(&format!("/list?page={n}")),
                    body.as_bytes(),
                    links.iter().map(|link| url(link)),
                )
            })
        };
        assert_eq!(first_cut(|n| n.to_string(), |_| 0), None);
        assert_eq!(first_cut(|_| "Results".into(), |n| n), None);
        assert_eq!(first_cut(|n| n.min(50).to_string(), |n| n.min(50)), Some(70));
    }
}
