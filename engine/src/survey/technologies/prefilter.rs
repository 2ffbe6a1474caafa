//! Finding, in one pass over a text, the few patterns whose fixed words it has.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use anyhow::Result;
use regex_filtered::mapper::{Builder, Mapper};
use regex_filtered::model::Model;

use super::pattern::Pattern;

const SHORTEST_WORD: usize = 3;
/// A table is several times faster than the alternative, and takes up to 256 bytes for each byte of its words.
const MOST_BYTES_IN_A_TABLE: usize = 40_000;

pub struct PatternSet {
    patterns: Vec<Pattern>,
    words: AhoCorasick,
    mapper: Mapper,
}

pub fn finder(words: &[String]) -> Result<AhoCorasick> {
    let fits = words.iter().map(String::len).sum::<usize>() <= MOST_BYTES_IN_A_TABLE;
    Ok(AhoCorasick::builder().ascii_case_insensitive(true).kind(fits.then_some(AhoCorasickKind::DFA)).build(words)?)
}

fn needs(pattern: &Pattern) -> Option<Model> {
    let source = pattern.outline()?.as_str();
    // The finder ignores ASCII's case by itself. Spelling out Unicode's would break each word into many short ones.
    let is_ascii = source.is_ascii() && !source.contains(r"\u") && !source.contains(r"\x");
    Model::new(&regex_syntax::ParserBuilder::new().case_insensitive(!is_ascii).build().parse(source).ok()?).ok()
}

impl PatternSet {
    pub fn new(patterns: Vec<Pattern>) -> Result<Self> {
        let mut builder = Builder::new(SHORTEST_WORD);
        patterns.iter().for_each(|pattern| builder.push(needs(pattern).unwrap_or_else(Model::all)));
        let (mapper, words) = builder.build();
        Ok(Self { patterns, words: finder(&words)?, mapper })
    }

    pub fn candidates<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a Pattern> + use<'a> {
        let found = self.words.find_overlapping_iter(text).map(|word| word.pattern().as_usize());
        self.mapper.atom_to_re(found).into_iter().map(|place| &self.patterns[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_patterns_whose_words_are_there_in_some_case_are_candidates() {
        let sources = [r"Kiosk[-.]\d", "küche", r"\bleaf(?!let)", r"\d", "absent"];
        let patterns = sources.iter().enumerate().map(|(place, source)| Pattern::new(place, source).unwrap());
        let set = PatternSet::new(patterns.collect()).unwrap();
        let found = |text| set.candidates(text).map(|pattern| pattern.technology).collect::<Vec<_>>();
        assert_eq!([found("kIOSK-1 KÜCHE Leaf"), found("nothing")], [vec![0, 1, 2, 3], vec![3]]);
    }
}
