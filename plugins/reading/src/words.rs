//! Word matching for the extraction heuristics: in class names, in titles and in short phrases.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::ops::BitOrAssign;
use std::sync::OnceLock;

use crate::tree::Tree;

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

/// The number of ways to choose a word's first three letters, with 27 choices for each, since a word may be shorter.
const WORD_START_COUNT: usize = 27 * 27 * 27;

/// How many attribute values are remembered while a page is classified.
const RECENT_VALUE_SLOTS: usize = 1024;

type WordMap<T> = HashMap<&'static [u8], T, BuildHasherDefault<WordHasher>>;

/// Classifies elements by the words in their class names, ids and similar attributes. Each category is one bit of a
/// `Bits`, which the caller chooses.
pub struct Lexicon<Bits = u32> {
    /// The categories of each word that must match exactly.
    words: WordMap<Bits>,
    /// The stems, indexed by their first [`STEM_KEY_LENGTH`] letters.
    stems: WordMap<Vec<Stem<Bits>>>,
    /// For each [`word_start`], whether a word or a stem has it. Most words on a page need no look-up beyond this one.
    is_known_start: Vec<bool>,
}

/// A word that also matches the start of a longer word.
struct Stem<Bits> {
    prefix: &'static [u8],
    category: Bits,
}

/// A hash that takes eight bytes at a time, and is faster than the default one for short texts.
#[derive(Default)]
pub(crate) struct WordHasher(u64);

impl WordHasher {
    fn add(&mut self, bits: u64) {
        /// 2⁶⁴ divided by the golden ratio, whose multiples spread evenly.
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let product = (self.0 ^ bits).wrapping_mul(MULTIPLIER);
        // The high half of a product is the better mixed, and `HashMap` uses only the low half on a 32-bit target.
        self.0 = product ^ (product >> 32);
    }
}

impl Hasher for WordHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        let (chunks, rest) = bytes.as_chunks();
        for chunk in chunks {
            self.add(u64::from_le_bytes(*chunk));
        }
        self.add(rest.iter().fold(0, |bits, &byte| bits << u8::BITS | u64::from(byte)));
    }

    fn write_usize(&mut self, length: usize) {
        self.add(length as u64);
    }
}

impl<Bits: Copy + Default + BitOrAssign> Lexicon<Bits> {
    /// Builds a lexicon from pairs of a category and its words, which are in lower case and separated by spaces.
    ///
    /// A word that ends in `*` is a stem. Each two neighbouring words of a name are also looked up joined together, so
    /// `readmore` matches `read-more`.
    pub fn new(word_lists: &[(Bits, &'static str)]) -> Self {
        let mut lexicon = Self {
            words: HashMap::default(),
            stems: HashMap::default(),
            is_known_start: vec![false; WORD_START_COUNT],
        };
        for &(category, list) in word_lists {
            for word in list.split_ascii_whitespace().map(str::as_bytes) {
                lexicon.is_known_start[word_start(word)] = true;
                if let Some(prefix) = word.strip_suffix(b"*") {
                    lexicon.stems.entry(&prefix[..STEM_KEY_LENGTH]).or_default().push(Stem { prefix, category });
                } else {
                    *lexicon.words.entry(word).or_default() |= category;
                }
            }
        }
        lexicon
    }

    /// Returns, for each node of the tree, the categories of all the words in its names.
    pub fn classify_all(&self, tree: &Tree) -> Vec<Bits> {
        // Most values, such as the classes of a menu's items, occur many times on a page.
        // Each value has one slot, which another may take over, so values whose hashes collide cost nothing extra.
        let mut recent_values = [("", Bits::default()); RECENT_VALUE_SLOTS];
        let mut all_categories = Vec::with_capacity(tree.len());
        for node in tree.iter() {
            let mut categories = Bits::default();
            for (attribute, value) in node.attributes() {
                if !is_naming_attribute(attribute) {
                    continue;
                }
                let hash = self.words.hasher().hash_one(value.as_bytes());
                let (known_value, known_categories) = &mut recent_values[hash as usize % RECENT_VALUE_SLOTS];
                if *known_value != value {
                    *known_value = value;
                    *known_categories = self.classify_value(value);
                }
                categories |= *known_categories;
            }
            all_categories.push(categories);
        }
        all_categories
    }

    /// Returns the categories of the names in an attribute's value, which are separated by spaces.
    fn classify_value(&self, value: &str) -> Bits {
        let mut categories = Bits::default();
        for name in value.split_ascii_whitespace() {
            if !describes_something_else(name) {
                categories |= self.classify_name(name);
            }
        }
        categories
    }

    /// Returns the categories of the words in a name such as `product-price` or `productPrice`.
    fn classify_name(&self, name: &str) -> Bits {
        // The name's letters are copied here in lower case and without separators, so two neighbouring words are one
        // slice. This runs for every name on a page, so it does not allocate.
        let mut letters = [0; MAX_NAME_BYTES];
        let mut length = 0;
        let mut word_start = 0;
        let mut previous_word_start = 0;
        let mut follows_lowercase = false;
        let mut categories = Bits::default();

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

    #[inline]
    fn classify_word(&self, word: &[u8]) -> Bits {
        if self.is_known_start[word_start(word)] { self.look_up(word) } else { Bits::default() }
    }

    fn look_up(&self, word: &[u8]) -> Bits {
        let mut categories = self.words.get(word).copied().unwrap_or_default();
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

/// Returns a number below [`WORD_START_COUNT`] that is the same for words whose first three letters are the same.
#[inline]
fn word_start(word: &[u8]) -> usize {
    let letter = |index: usize| word.get(index).map_or(0, |byte| usize::from(byte.wrapping_sub(b'a') % 26) + 1);
    (letter(0) * 27 + letter(1)) * 27 + letter(2)
}

/// Returns whether a name such as `has-sidebar` or `tag-video` says what an element has, lacks or is filed under, and
/// not what the element is.
fn describes_something_else(name: &str) -> bool {
    let Some(length) = name.bytes().position(|byte| byte == b'-') else { return false };
    matches!(
        &name[..length],
        "has" | "with" | "no" | "not" | "tag" | "category" | "product_cat" | "product_tag" | "format"
    )
}

/// Returns whether the attribute's value usually says what its element is for.
fn is_naming_attribute(attribute: &str) -> bool {
    let Some(data_name) = attribute.strip_prefix("data-") else {
        return matches!(attribute, "class" | "id" | "itemprop" | "role");
    };
    // With these, sites name elements for their automated tests.
    let is_for_tests = ["test", "qa", "auto-id", "automation"].iter().any(|prefix| data_name.starts_with(prefix));
    is_for_tests || matches!(data_name, "component" | "role" | "cy")
}

/// Returns whether `text` contains `part`, which must not be empty. In WebAssembly, `str::contains` takes longer to
/// prepare its search than this takes to go through a name or a style.
pub(crate) fn has_part(text: &str, part: &str) -> bool {
    let part = part.as_bytes();
    text.as_bytes().windows(part.len()).any(|window| window[0] == part[0] && window == part)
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

/// A list of phrases to look for in short texts.
pub struct Phrases {
    list: &'static str,
    /// The phrases in byte order, so that those which start alike are together. They are sorted on first use.
    sorted: OnceLock<Vec<&'static str>>,
    /// For each first byte of a phrase, the [`second_byte_bit`]s that can follow. Most words need no other look-up.
    starts: OnceLock<Box<[u32; 256]>>,
}

impl Phrases {
    /// Returns the phrases in `list`, which are in lower case and separated by `|`.
    pub const fn new(list: &'static str) -> Self {
        Self { list, sorted: OnceLock::new(), starts: OnceLock::new() }
    }

    /// Returns whether the lower-case `text` contains one of the phrases as whole words.
    pub fn occur_in(&self, text: &str) -> bool {
        let starts = self.starts();
        let mut follows_letter = false;
        for (start, c) in text.char_indices() {
            let is_letter = is_word_letter(c);
            let is_inside_word = follows_letter && is_letter;
            let rest = &text.as_bytes()[start..];
            let may_start_phrase = || starts[usize::from(rest[0])] & second_byte_bit(rest) != 0;
            if !is_inside_word && may_start_phrase() && self.occur_at_start_of(&text[start..]) {
                return true;
            }
            follows_letter = is_letter;
        }
        false
    }

    /// Returns whether `text`, which must not be empty, starts with one of the phrases as whole words.
    fn occur_at_start_of(&self, text: &str) -> bool {
        let sorted = self.sorted();
        let first_byte = text.as_bytes()[0];
        let first_candidate = sorted.partition_point(|phrase| phrase.as_bytes()[0] < first_byte);
        let mut candidates = sorted[first_candidate..].iter().take_while(|phrase| phrase.as_bytes()[0] == first_byte);
        candidates.any(|&phrase| text.strip_prefix(phrase).is_some_and(|after| is_word_boundary(phrase, after)))
    }

    /// Returns whether `text` is exactly one of the phrases.
    pub fn contains(&self, text: &str) -> bool {
        self.sorted().binary_search(&text).is_ok()
    }

    fn sorted(&self) -> &[&'static str] {
        self.sorted.get_or_init(|| {
            let mut phrases: Vec<&str> = self.list.split_terminator('|').collect();
            phrases.sort_unstable();
            phrases
        })
    }

    fn starts(&self) -> &[u32; 256] {
        self.starts.get_or_init(|| {
            let mut starts = Box::new([0; 256]);
            for phrase in self.sorted().iter().map(|phrase| phrase.as_bytes()) {
                // Anything may follow a phrase of one byte.
                starts[usize::from(phrase[0])] |= if phrase.len() == 1 { u32::MAX } else { second_byte_bit(phrase) };
            }
            starts
        })
    }
}

/// Returns one bit, which is the same for texts whose second bytes are the same.
fn second_byte_bit(text: &[u8]) -> u32 {
    1 << (text.get(1).unwrap_or(&0) % 32)
}

/// Returns whether a word can end between `left` and `right`. In a script without spaces, a word can end anywhere.
fn is_word_boundary(left: &str, right: &str) -> bool {
    !left.ends_with(is_word_letter) || !right.starts_with(is_word_letter)
}

fn is_word_letter(c: char) -> bool {
    c < THAI_START && c.is_alphabetic()
}
