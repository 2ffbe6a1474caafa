//! Rules that are selectors. One is tried only if the words that it needs are somewhere in the page's source.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use aho_corasick::AhoCorasick;
use anyhow::Result;

use super::pattern::Pattern;
use scrape_core::html::{Dom, Selector};

const TIME_FOR_A_PAGE: Duration = Duration::from_secs(2);
const ELEMENTS_TRIED: usize = 50;
const TEXT_TRIED: usize = 100_000;

pub enum Probe {
    Exists,
    Text,
    Attribute(String),
}

pub struct DomRule {
    pub css: String,
    pub probe: Probe,
    pub pattern: Pattern,
}

pub struct DomRules {
    /// Each with the words of each alternative in its selector.
    rules: Vec<(DomRule, Vec<Vec<usize>>)>,
    words: AhoCorasick,
}

/// Words that any page which matches must hold. A pseudo-class or an escape could make that untrue, so then there are none.
fn needed_words(css: &str) -> Vec<Vec<&str>> {
    let is_plain = !css.contains('\\') && !css.split(['[', ']']).step_by(2).any(|outside| outside.contains(':'));
    let is_telling = |word: &&str| word.len() > 3 && !["html", "head", "body", "tbody", "href", "class"].contains(word);
    let alternatives = css.split(',').map(|part| {
        part.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').filter(is_telling).collect()
    });
    if is_plain { alternatives.collect() } else { vec![Vec::new()] }
}

impl DomRules {
    pub fn new(rules: Vec<DomRule>) -> Result<Self> {
        let (mut words, mut places) = (Vec::new(), HashMap::new());
        let mut place = |word: &str| {
            *places.entry(word.to_owned()).or_insert_with(|| {
                words.push(word.to_owned());
                words.len() - 1
            })
        };
        let mut needs = |rule: &DomRule| {
            needed_words(&rule.css).into_iter().map(|all| all.into_iter().map(&mut place).collect()).collect()
        };
        let needs: Vec<_> = rules.iter().map(&mut needs).collect();
        Ok(Self { rules: rules.into_iter().zip(needs).collect(), words: super::sieve::finder(&words)? })
    }

    /// Gives each pattern the texts that its selector finds.
    pub fn probe<'a>(&'a self, dom: &Dom, source: &str, mut test: impl FnMut(&'a Pattern, &str)) {
        let (mut is_present, deadline) = (vec![false; self.words.patterns_len()], Instant::now() + TIME_FOR_A_PAGE);
        self.words.find_overlapping_iter(source).for_each(|found| is_present[found.pattern()] = true);
        for (rule, _) in
            self.rules.iter().filter(|(_, needs)| needs.iter().any(|words| words.iter().all(|&word| is_present[word])))
        {
            let most = if matches!(rule.probe, Probe::Exists) { 1 } else { ELEMENTS_TRIED };
            let found =
                Selector::parse(&rule.css).ok().and_then(|selector| dom.select(&selector, None, most, deadline).ok());
            for id in found.unwrap_or_default() {
                match &rule.probe {
                    Probe::Exists => test(&rule.pattern, ""),
                    Probe::Text if matches!(dom.tag(id), "script" | "style") => test(&rule.pattern, &dom.raw_text(id)),
                    Probe::Text => test(&rule.pattern, &dom.text_up_to(id, TEXT_TRIED)),
                    Probe::Attribute(name) => {
                        dom.attribute(id, name).into_iter().for_each(|value| test(&rule.pattern, value))
                    }
                }
            }
        }
    }
}
