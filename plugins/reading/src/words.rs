//! The words in class names and titles.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::tree::Node;

type ByWord<T> = HashMap<&'static [u8], T, BuildHasherDefault<Fnv>>;

/// Sorts the words of class names into classes, each of which is a bit.
pub struct Lexicon {
    whole: ByWord<u32>,
    /// Words that also count at the start of a longer one, by their first three letters.
    stems: ByWord<Vec<(&'static [u8], u32)>>,
}

#[derive(Default)]
struct Fnv(u32);

impl Hasher for Fnv {
    fn finish(&self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619));
    }

    fn write_usize(&mut self, _length: usize) {}
}

impl Lexicon {
    /// Each list is in lower case and parted by spaces. A word that ends in `*` is a stem. Two neighbouring words are also
    /// looked up joined, so `readmore` finds `read-more`.
    pub fn new(lists: &[(u32, &'static str)]) -> Self {
        let mut lexicon = Self { whole: HashMap::default(), stems: HashMap::default() };
        for &(bit, list) in lists {
            for word in list.split_ascii_whitespace().map(str::as_bytes) {
                match word.strip_suffix(b"*") {
                    Some(stem) => lexicon.stems.entry(&stem[..3]).or_default().push((stem, bit)),
                    None => *lexicon.whole.entry(word).or_default() |= bit,
                }
            }
        }
        lexicon
    }

    fn of_word(&self, word: &[u8]) -> u32 {
        let stems = word.get(..3).and_then(|start| self.stems.get(start)).into_iter().flatten();
        let whole = self.whole.get(word).copied().unwrap_or(0);
        stems.filter(|(stem, _)| word.starts_with(stem)).fold(whole, |bits, (_, bit)| bits | bit)
    }

    /// Of a name such as `product-price` or `productPrice`.
    pub fn of_name(&self, name: &str) -> u32 {
        let (mut letters, mut bits) = ([0; 128], 0);
        let (mut previous, mut start, mut end, mut was_lower) = (0, 0, 0, false);
        for byte in name.bytes().take(letters.len()).chain([b' ']) {
            if end > start && (!byte.is_ascii_alphabetic() || (was_lower && byte.is_ascii_uppercase())) {
                bits |= self.of_word(&letters[start..end]);
                bits |= if previous < start { self.of_word(&letters[previous..end]) } else { 0 };
                (previous, start) = (start, end);
            }
            was_lower = byte.is_ascii_lowercase();
            if byte.is_ascii_alphabetic() {
                letters[end] = byte.to_ascii_lowercase();
                end += 1;
            }
        }
        bits
    }

    /// Of all the names that an element has. Those that only say what it has, lacks or is filed under are passed over.
    pub fn of(&self, node: &Node) -> u32 {
        const ASIDES: [&str; 9] =
            ["has-", "with-", "no-", "not-", "tag-", "category-", "product_cat-", "product_tag-", "format-"];
        let is_naming = |name: &str| {
            matches!(name, "class" | "id" | "itemprop" | "role" | "data-component" | "data-role" | "data-cy")
                || ["data-test", "data-qa", "data-auto-id", "data-automation"]
                    .iter()
                    .any(|start| name.starts_with(start))
        };
        let values = node.attributes.iter().filter(|(name, _)| is_naming(name));
        let names = values.flat_map(|(_, value)| value.split_ascii_whitespace());
        let names = names.filter(|name| !ASIDES.iter().any(|start| name.starts_with(start)));
        names.fold(0, |bits, name| bits | self.of_name(name))
    }
}

/// A title's words in lower case. In scripts that have no spaces, each character is one.
pub fn title_words(text: &str) -> Vec<String> {
    let text = text.chars().take(300).collect::<String>().to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric()).flat_map(|word| word.split_inclusive(|c| c >= '\u{2e80}'));
    words.map(str::to_owned).collect()
}

/// From 0 to 1: how many words two titles share.
pub fn likeness(ours: &[String], theirs: &[String]) -> f64 {
    let shared = |a: &[String], b: &[String]| a.iter().filter(|word| b.contains(word)).count();
    (shared(ours, theirs) + shared(theirs, ours)) as f64 / (ours.len() + theirs.len()).max(1) as f64
}

/// Whether the text, which is in lower case, holds one of the phrases between the `|` signs.
pub fn mentions(text: &str, phrases: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphabetic() || c >= '\u{e00}');
    phrases.split('|').filter(|phrase| phrase.len() <= text.len() && text.contains(phrase)).any(|phrase| {
        text.match_indices(phrase).any(|(at, _)| {
            (is_edge(text[..at].chars().next_back()) || is_edge(phrase.chars().next()))
                && (is_edge(text[at + phrase.len()..].chars().next()) || is_edge(phrase.chars().next_back()))
        })
    })
}
