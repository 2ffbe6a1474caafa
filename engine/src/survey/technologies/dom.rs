//! Rules that are CSS selectors. A selector is tried only if the words that it needs are in the page's source.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use scrape_core::html::{Dom, Selector};

use super::pattern::Pattern;
use super::prefilter::build_word_searcher;

/// The time that all the selectors together may take on one page.
const PAGE_TIMEOUT: Duration = Duration::from_secs(2);

/// The most elements that one rule's pattern is matched against.
const MAX_ELEMENTS: usize = 50;

/// How much of an element's visible text is matched.
const MAX_TEXT_LENGTH: usize = 100_000;

/// The shortest word of a selector that is worth searching for.
const MIN_WORD_LENGTH: usize = 4;

/// Words that nearly every page has, or that the parser may add to a page whose source lacks them.
const IGNORED_WORDS: [&str; 6] = ["html", "head", "body", "tbody", "href", "class"];

/// What a rule tests about the elements that its selector finds.
pub enum DomTest {
    /// An element must exist.
    Exists,
    /// An element's text must match the pattern.
    Text,
    /// An element's attribute of this name must match the pattern.
    Attribute(String),
}

/// One entry under a technology's `dom` key.
pub struct DomRule {
    /// The CSS selector.
    pub selector: String,
    /// What is tested about the selected elements.
    pub test: DomTest,
    /// The pattern for the tested text, which also carries the confidence and the version.
    pub pattern: Pattern,
}

impl DomRule {
    /// Calls `visit` with the rule's pattern and each text that it should be matched against.
    fn visit_texts<'a>(&'a self, dom: &Dom, deadline: Instant, visit: &mut impl FnMut(&'a Pattern, &str)) {
        let Ok(selector) = Selector::parse(&self.selector) else { return };
        let max_elements = if matches!(self.test, DomTest::Exists) { 1 } else { MAX_ELEMENTS };
        // A selector that runs out of time counts as finding nothing.
        let Ok(elements) = dom.select(&selector, None, max_elements, deadline) else { return };

        for element in elements {
            match &self.test {
                DomTest::Exists => visit(&self.pattern, ""),
                DomTest::Text if matches!(dom.tag(element), "script" | "style") => {
                    visit(&self.pattern, &dom.raw_text(element));
                }
                DomTest::Text => visit(&self.pattern, &dom.text_up_to(element, MAX_TEXT_LENGTH)),
                DomTest::Attribute(name) => {
                    if let Some(value) = dom.attribute(element, name) {
                        visit(&self.pattern, value);
                    }
                }
            }
        }
    }
}

/// A rule with the words that its selector needs.
struct FilteredRule {
    rule: DomRule,
    /// For each comma-separated alternative in the selector, the indexes of the words that it needs.
    alternatives: Vec<Vec<usize>>,
}

impl FilteredRule {
    /// Returns whether some alternative has all its words, given whether the page has the word at each index.
    fn could_match(&self, has_word: &[bool]) -> bool {
        self.alternatives.iter().any(|words| words.iter().all(|&word| has_word[word]))
    }
}

/// All the `dom` rules, with their prefilter.
pub struct DomRules {
    rules: Vec<FilteredRule>,
    word_searcher: AhoCorasick,
}

impl DomRules {
    /// Builds the prefilter for `rules`.
    pub fn new(rules: Vec<DomRule>) -> Result<Self> {
        let mut words = WordList::default();
        let mut filtered_rules = Vec::new();
        for rule in rules {
            let mut alternatives = Vec::new();
            for alternative in required_words(&rule.selector) {
                alternatives.push(alternative.into_iter().map(|word| words.intern(word)).collect());
            }
            filtered_rules.push(FilteredRule { rule, alternatives });
        }
        Ok(Self { rules: filtered_rules, word_searcher: build_word_searcher(&words.words)? })
    }

    /// Calls `visit` with each rule's pattern and each text that its selector finds. `source` is the HTML of `dom`.
    pub fn visit_texts<'a>(&'a self, dom: &Dom, source: &str, mut visit: impl FnMut(&'a Pattern, &str)) {
        let deadline = Instant::now() + PAGE_TIMEOUT;

        let mut has_word = vec![false; self.word_searcher.patterns_len()];
        for found in self.word_searcher.find_overlapping_iter(source) {
            has_word[found.pattern()] = true;
        }

        for filtered in &self.rules {
            if filtered.could_match(&has_word) {
                filtered.rule.visit_texts(dom, deadline, &mut visit);
            }
        }
    }
}

/// Distinct words, numbered in the order in which they were added.
#[derive(Default)]
struct WordList {
    words: Vec<String>,
    indexes: HashMap<String, usize>,
}

impl WordList {
    /// Returns the index of `word`, after adding it if it is new.
    fn intern(&mut self, word: &str) -> usize {
        if let Some(&index) = self.indexes.get(word) {
            return index;
        }
        let index = self.words.len();
        self.words.push(word.to_owned());
        self.indexes.insert(word.to_owned(), index);
        index
    }
}

/// Returns, for each alternative in a selector, words that the source of any matching page must contain.
///
/// A pseudo-class or an escape could make that untrue, so a selector that has one needs no words.
fn required_words(selector: &str) -> Vec<Vec<&str>> {
    let mut outside_brackets = selector.split(['[', ']']).step_by(2);
    let has_pseudo_class = outside_brackets.any(|part| part.contains(':'));
    if has_pseudo_class || selector.contains('\\') {
        return vec![Vec::new()];
    }
    selector.split(',').map(distinctive_words).collect()
}

/// Returns the words of one alternative that are worth searching for.
fn distinctive_words(alternative: &str) -> Vec<&str> {
    let words = alternative.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    words.filter(|word| word.len() >= MIN_WORD_LENGTH && !IGNORED_WORDS.contains(word)).collect()
}
