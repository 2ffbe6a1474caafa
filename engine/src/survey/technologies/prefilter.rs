//! Finds, in one pass over a text, the few patterns whose literal words it contains.
//!
//! The prefilter may let through a pattern that does not match, but it never drops one that does.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use anyhow::Result;
use regex_filtered::mapper::{Builder, Mapper};
use regex_filtered::model::Model;
use regex_syntax::ParserBuilder;

use super::pattern::Pattern;

/// The shortest literal that is worth searching for.
const MIN_WORD_LENGTH: usize = 3;

/// The most bytes of words for which a DFA is built.
///
/// A DFA is several times faster than the alternative, but takes up to 256 bytes for each byte of its words.
const MAX_DFA_WORD_BYTES: usize = 40_000;

/// Patterns that are all matched against the same texts, with their prefilter.
pub struct PatternSet {
    patterns: Vec<Pattern>,
    /// Finds the literal words of all the patterns.
    word_searcher: AhoCorasick,
    /// Maps the words that were found to the patterns that have all the words they need.
    mapper: Mapper,
}

impl PatternSet {
    /// Builds the prefilter for `patterns`.
    pub fn new(patterns: Vec<Pattern>) -> Result<Self> {
        let mut builder = Builder::new(MIN_WORD_LENGTH);
        for pattern in &patterns {
            // A pattern whose words are unknown is a candidate for every text.
            builder.push(required_words(pattern).unwrap_or_else(Model::all));
        }
        let (mapper, words) = builder.build();
        Ok(Self { patterns, word_searcher: build_word_searcher(&words)?, mapper })
    }

    /// Returns the patterns that could match `text`.
    pub fn candidates<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a Pattern> + use<'a> {
        let found_words = self.word_searcher.find_overlapping_iter(text).map(|word| word.pattern().as_usize());
        self.mapper.atom_to_re(found_words).into_iter().map(|index| &self.patterns[index])
    }
}

/// Builds an automaton that searches for all of `words` at once, ignoring ASCII case.
pub fn build_word_searcher(words: &[String]) -> Result<AhoCorasick> {
    let total_bytes: usize = words.iter().map(String::len).sum();
    let kind = if total_bytes <= MAX_DFA_WORD_BYTES { Some(AhoCorasickKind::DFA) } else { None };
    Ok(AhoCorasick::builder().ascii_case_insensitive(true).kind(kind).build(words)?)
}

/// Returns the words that a text must contain for `pattern` to match, if they can be worked out.
fn required_words(pattern: &Pattern) -> Option<Model> {
    let source = pattern.linear_regex()?.as_str();
    // The searcher ignores ASCII case by itself. Spelling out Unicode's cases would break each word into many short
    // ones, so that is done only for a regex that may need it.
    let is_ascii = source.is_ascii() && !source.contains(r"\u") && !source.contains(r"\x");
    let syntax_tree = ParserBuilder::new().case_insensitive(!is_ascii).build().parse(source).ok()?;
    Model::new(&syntax_tree).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_patterns_whose_words_are_there_in_some_case_are_candidates() {
        let sources = [r"Kiosk[-.]\d", "küche", r"\bleaf(?!let)", r"\d", "absent"];
        let patterns = sources.iter().enumerate().map(|(index, source)| Pattern::new(index, source).unwrap());
        let set = PatternSet::new(patterns.collect()).unwrap();
        let candidates = |text| set.candidates(text).map(|pattern| pattern.technology).collect::<Vec<_>>();

        assert_eq!(candidates("kIOSK-1 KÜCHE Leaf"), [0, 1, 2, 3]);
        assert_eq!(candidates("nothing"), [3]);
    }
}
