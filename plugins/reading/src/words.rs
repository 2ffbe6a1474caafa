//! Word matching for the extraction heuristics: in class names, in titles and in short phrases.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::tree::Node;

/// The first code point of the Chinese, Japanese and Korean blocks. The heuristics treat characters from here on as
/// words or syllables, not as letters.
pub const CJK_START: char = '\u{2e80}';

/// The first code point of Thai. Many scripts from here on are written without spaces between words.
const THAI_START: char = '\u{e00}';

/// Stems are indexed by this many first letters, so no stem may be shorter.
const STEM_KEY_LENGTH: usize = 3;

/// Only this many bytes of a class name or an id are examined.
const MAX_NAME_BYTES: usize = 128;

/// Only this many characters of a title are compared.
const MAX_TITLE_CHARS: usize = 300;

/// A name with one of these prefixes, such as `has-sidebar` or `tag-video`, says what an element has, lacks or is filed
/// under. It does not say what the element is.
const IGNORED_NAME_PREFIXES: [&str; 9] =
    ["has-", "with-", "no-", "not-", "tag-", "category-", "product_cat-", "product_tag-", "format-"];

/// The prefixes of the attributes with which sites name elements for their automated tests.
const TEST_ATTRIBUTE_PREFIXES: [&str; 4] = ["data-test", "data-qa", "data-auto-id", "data-automation"];

type WordMap<T> = HashMap<&'static [u8], T, BuildHasherDefault<FnvHasher>>;

/// Classifies elements by the words in their class names, ids and similar attributes. Each category is one bit of a
/// `u32`, which the caller chooses.
pub struct Lexicon {
    /// The categories of each word that must match exactly.
    words: WordMap<u32>,
    /// The stems, indexed by their first [`STEM_KEY_LENGTH`] letters.
    stems: WordMap<Vec<Stem>>,
}

/// A word that also matches the start of a longer word.
struct Stem {
    prefix: &'static [u8],
    category: u32,
}

/// A 32-bit hash in the style of FNV-1a, which is faster than the default hasher for short words.
#[derive(Default)]
struct FnvHasher(u32);

impl Hasher for FnvHasher {
    fn finish(&self) -> u64 {
        // `HashMap` uses both the high and the low bits.
        u64::from(self.0) << 32 | u64::from(self.0)
    }

    fn write(&mut self, bytes: &[u8]) {
        const FNV_PRIME: u32 = 16_777_619;
        for &byte in bytes {
            self.0 = (self.0 ^ u32::from(byte)).wrapping_mul(FNV_PRIME);
        }
    }

    /// Skips the length that a slice writes before its bytes.
    fn write_usize(&mut self, _length: usize) {}
}

impl Lexicon {
    /// Builds a lexicon from pairs of a category and its words, which are in lower case and separated by spaces.
    ///
    /// A word that ends in `*` is a stem. Each two neighbouring words of a name are also looked up joined together, so
    /// `readmore` matches `read-more`.
    pub fn new(word_lists: &[(u32, &'static str)]) -> Self {
        let mut lexicon = Self { words: HashMap::default(), stems: HashMap::default() };
        for &(category, list) in word_lists {
            for word in list.split_ascii_whitespace().map(str::as_bytes) {
                if let Some(prefix) = word.strip_suffix(b"*") {
                    lexicon.stems.entry(&prefix[..STEM_KEY_LENGTH]).or_default().push(Stem { prefix, category });
                } else {
                    *lexicon.words.entry(word).or_default() |= category;
                }
            }
        }
        lexicon
    }

    /// Returns the categories of all the words in the element's names.
    pub fn classify(&self, node: &Node) -> u32 {
        let mut categories = 0;
        for (attribute, value) in node.attributes() {
            if !is_naming_attribute(attribute) {
                continue;
            }
            for name in value.split_ascii_whitespace() {
                if !IGNORED_NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                    categories |= self.classify_name(name);
                }
            }
        }
        categories
    }

    /// Returns the categories of the words in a name such as `product-price` or `productPrice`.
    fn classify_name(&self, name: &str) -> u32 {
        // The name's letters are copied here in lower case and without separators, so two neighbouring words are one
        // slice. This runs for every name on a page, so it does not allocate.
        let mut letters = [0; MAX_NAME_BYTES];
        let mut length = 0;
        let mut word_start = 0;
        let mut previous_word_start = 0;
        let mut follows_lowercase = false;
        let mut categories = 0;

        // The added space ends the last word.
        for byte in name.bytes().take(MAX_NAME_BYTES).chain([b' ']) {
            let is_boundary = !byte.is_ascii_alphabetic() || (follows_lowercase && byte.is_ascii_uppercase());
            if is_boundary && length > word_start {
                categories |= self.classify_word(&letters[word_start..length]);
                if previous_word_start < word_start {
                    categories |= self.classify_word(&letters[previous_word_start..length]);
                }
                previous_word_start = word_start;
                word_start = length;
            }

            follows_lowercase = byte.is_ascii_lowercase();
            if byte.is_ascii_alphabetic() {
                letters[length] = byte.to_ascii_lowercase();
                length += 1;
            }
        }
        categories
    }

    fn classify_word(&self, word: &[u8]) -> u32 {
        let mut categories = self.words.get(word).copied().unwrap_or(0);
        if let Some(key) = word.get(..STEM_KEY_LENGTH)
            && let Some(stems) = self.stems.get(key)
        {
            for stem in stems {
                if word.starts_with(stem.prefix) {
                    categories |= stem.category;
                }
            }
        }
        categories
    }
}

/// Returns whether the attribute's value usually says what its element is for.
fn is_naming_attribute(attribute: &str) -> bool {
    matches!(attribute, "class" | "id" | "itemprop" | "role" | "data-component" | "data-role" | "data-cy")
        || TEST_ATTRIBUTE_PREFIXES.iter().any(|prefix| attribute.starts_with(prefix))
}

/// Splits a title into lower-case words. CJK text has no spaces, so each of its characters ends a word.
pub fn title_words(title: &str) -> Vec<String> {
    let title = title.chars().take(MAX_TITLE_CHARS).collect::<String>().to_lowercase();
    let runs = title.split(|c: char| !c.is_alphanumeric());
    runs.flat_map(|run| run.split_inclusive(|c| c >= CJK_START)).map(str::to_owned).collect()
}

/// Returns the similarity of two titles, from 0 to 1: the fraction of all their words that the other title also has.
pub fn similarity(first: &[String], second: &[String]) -> f64 {
    let shared_in_first = first.iter().filter(|word| second.contains(word)).count();
    let shared_in_second = second.iter().filter(|word| first.contains(word)).count();
    let total = first.len() + second.len();
    (shared_in_first + shared_in_second) as f64 / total.max(1) as f64
}

/// Returns whether the lower-case `text` contains one of the `|`-separated `phrases` as whole words.
pub fn mentions(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| contains_phrase(text, phrase))
}

fn contains_phrase(text: &str, phrase: &str) -> bool {
    // Most phrases are absent, and these tests are cheaper than listing the matches.
    if phrase.len() > text.len() || !text.contains(phrase) {
        return false;
    }
    text.match_indices(phrase).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + phrase.len()..];
        is_word_boundary(before, phrase) && is_word_boundary(phrase, after)
    })
}

/// Returns whether a word can end between `left` and `right`. In a script without spaces, a word can end anywhere.
fn is_word_boundary(left: &str, right: &str) -> bool {
    let is_word_letter = |c: char| c.is_alphabetic() && c < THAI_START;
    !left.ends_with(is_word_letter) || !right.starts_with(is_word_letter)
}
