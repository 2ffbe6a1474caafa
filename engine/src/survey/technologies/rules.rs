//! Compiles a rule set, so that a page is matched against only the few patterns that could match it.
//!
//! A pattern that cannot be compiled is left out and reported. It does not make the rest of the set unusable.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use anyhow::Result;
use scrape_core::html::Selector;
use scrape_core::text::clip;
use serde_json::Value;

use super::dom::{DomRule, DomRules, DomTest};
use super::pattern::{Pattern, Tagged};
use super::prefilter::PatternSet;

/// The keys of a rule whose patterns are matched against one kind of text.
const TEXT_KEYS: [&str; 7] = ["url", "html", "text", "css", "scriptSrc", "scripts", "certIssuer"];

/// The keys of a rule whose patterns are listed by name, such as a header's name.
const NAMED_KEYS: [&str; 4] = ["headers", "cookies", "meta", "dns"];

/// How much of an unusable pattern is quoted in the message about it.
const MAX_QUOTE_LENGTH: usize = 100;

/// How much of the reason why a pattern is unusable is given.
const MAX_REASON_LENGTH: usize = 200;

/// A technology as a rule file defines it.
pub struct Definition {
    /// The technology's entry in the file.
    pub rule: Value,
    /// The names of the categories under `cats`.
    pub categories: Vec<String>,
    /// The names of the categories under `requiresCategory`.
    pub required_categories: Vec<String>,
}

/// A technology and its relations to others, which are identified by their index in the rule set.
pub struct Technology {
    /// The name under which it is reported.
    pub name: String,
    /// The names of its categories, with the main one first.
    pub categories: Vec<String>,
    /// The categories of which one must be detected for it to count, unless one of `requires` is detected.
    pub required_categories: Vec<String>,
    /// The technologies that a site which uses it must also use.
    pub implies: Vec<Reference>,
    /// The technologies of which one must be detected for it to count.
    ///
    /// This is `None` if it requires none, and empty if all that it requires are missing from the rule set.
    pub requires: Option<Vec<usize>>,
    /// The technologies that a site which uses it cannot also use.
    pub excludes: Vec<usize>,
}

/// One technology's mention of another.
pub struct Reference {
    /// The index of the other technology.
    pub technology: usize,
    /// The highest confidence that the other gets by being implied.
    pub confidence: u32,
    /// The version that the other gets by being implied, which may be empty.
    pub version: String,
}

/// A compiled rule set.
pub struct Rules {
    /// The technologies, in the order of their names.
    pub(super) technologies: Vec<Technology>,
    /// The patterns for each of the [`TEXT_KEYS`].
    pub(super) text_patterns: HashMap<&'static str, PatternSet>,
    /// The patterns for the [`NAMED_KEYS`], by key and lower-case name.
    pub(super) named_patterns: HashMap<(&'static str, String), Vec<Pattern>>,
    /// The names of cookies that end in `*`, and so stand for any name with that prefix.
    pub(super) cookie_wildcards: Vec<String>,
    /// The rules that are selectors.
    pub(super) dom_rules: DomRules,
}

/// The result of compiling a rule set.
pub struct Compilation {
    /// The rules that can be used.
    pub rules: Rules,
    /// What is wrong with each pattern that was left out.
    pub problems: Vec<String>,
}

/// Compiles the technologies, which are given by name.
pub fn compile(definitions: &BTreeMap<String, Definition>) -> Result<Compilation> {
    let indexes: HashMap<&str, usize> = definitions.keys().map(String::as_str).zip(0..).collect();

    let mut compiler = PatternCompiler::default();
    let mut technologies = Vec::new();
    for (index, (name, definition)) in definitions.iter().enumerate() {
        compiler.add_rule(index, name, &definition.rule);
        technologies.push(Technology::new(name, definition, &indexes));
    }
    compiler.finish(technologies)
}

impl Technology {
    /// Reads a technology's relations. `indexes` has the index of each technology in the rule set, by name.
    fn new(name: &str, definition: &Definition, indexes: &HashMap<&str, usize>) -> Self {
        let rule = &definition.rule;
        let indexes_under =
            |key: &str| references(&rule[key], indexes).into_iter().map(|other| other.technology).collect();
        let has_requirements = strings(&rule["requires"]).next().is_some();
        Self {
            name: name.to_owned(),
            categories: definition.categories.clone(),
            required_categories: definition.required_categories.clone(),
            implies: references(&rule["implies"], indexes),
            requires: has_requirements.then(|| indexes_under("requires")),
            excludes: indexes_under("excludes"),
        }
    }
}

/// Returns the technologies that `names` lists, without those that are missing from the rule set.
fn references(names: &Value, indexes: &HashMap<&str, usize>) -> Vec<Reference> {
    let mut references = Vec::new();
    for text in strings(names) {
        let tagged = Tagged::parse(text);
        let Some(&technology) = indexes.get(tagged.value) else { continue };
        let version = tagged.version.unwrap_or_default().to_owned();
        references.push(Reference { technology, confidence: tagged.confidence, version });
    }
    references
}

/// Compiles the patterns of one technology after another, and groups them by what they are matched against.
#[derive(Default)]
struct PatternCompiler<'a> {
    /// The index of the technology that is being compiled.
    technology_index: usize,
    /// The name of that technology.
    technology_name: &'a str,
    text_patterns: HashMap<&'static str, Vec<Pattern>>,
    named_patterns: HashMap<(&'static str, String), Vec<Pattern>>,
    dom_rules: Vec<DomRule>,
    problems: Vec<String>,
}

impl<'a> PatternCompiler<'a> {
    /// Compiles all the patterns of one technology.
    fn add_rule(&mut self, technology_index: usize, technology_name: &'a str, rule: &Value) {
        self.technology_index = technology_index;
        self.technology_name = technology_name;

        for key in TEXT_KEYS {
            let patterns = self.compile_patterns(&rule[key]);
            self.text_patterns.entry(key).or_default().extend(patterns);
        }
        for key in NAMED_KEYS {
            let Some(patterns_by_name) = rule[key].as_object() else { continue };
            for (name, value) in patterns_by_name {
                let patterns = self.compile_patterns(value);
                self.named_patterns.entry((key, name.to_ascii_lowercase())).or_default().extend(patterns);
            }
        }
        self.add_dom_rules(&rule["dom"]);
    }

    /// Compiles a `dom` key, which holds either selectors that must find something, or tests by selector.
    fn add_dom_rules(&mut self, dom: &Value) {
        for text in strings(dom) {
            let selector = Tagged::parse(text).value;
            // The tags alone make a pattern that always matches.
            let tags = &text[selector.len()..];
            self.add_dom_rule(selector, DomTest::Exists, tags);
        }

        let Some(tests_by_selector) = dom.as_object() else { return };
        for (text, tests) in tests_by_selector {
            let selector = Tagged::parse(text).value;
            if let Some(pattern) = tests["exists"].as_str() {
                self.add_dom_rule(selector, DomTest::Exists, pattern);
            }
            if let Some(pattern) = tests["text"].as_str() {
                self.add_dom_rule(selector, DomTest::Text, pattern);
            }
            let Some(attributes) = tests["attributes"].as_object() else { continue };
            for (name, pattern) in attributes {
                if let Some(pattern) = pattern.as_str() {
                    self.add_dom_rule(selector, DomTest::Attribute(name.to_ascii_lowercase()), pattern);
                }
            }
        }
    }

    fn add_dom_rule(&mut self, selector: &str, test: DomTest, pattern: &str) {
        if let Err(reason) = Selector::parse(selector) {
            self.report_unusable(selector, reason);
            return;
        }
        if let Some(pattern) = self.compile_pattern(pattern) {
            self.dom_rules.push(DomRule { selector: selector.to_owned(), test, pattern });
        }
    }

    fn compile_patterns(&mut self, value: &Value) -> Vec<Pattern> {
        strings(value).filter_map(|text| self.compile_pattern(text)).collect()
    }

    /// Compiles a pattern, or reports why it cannot be used.
    fn compile_pattern(&mut self, text: &str) -> Option<Pattern> {
        match Pattern::new(self.technology_index, text) {
            Ok(pattern) => Some(pattern),
            Err(error) => {
                self.report_unusable(text, error);
                None
            }
        }
    }

    fn report_unusable(&mut self, text: &str, reason: impl Display) {
        let quote = clip(text, MAX_QUOTE_LENGTH);
        let reason = reason.to_string();
        self.problems.push(format!("`{quote}` of {}: {}", self.technology_name, clip(&reason, MAX_REASON_LENGTH)));
    }

    /// Builds the prefilters, and returns the whole rule set.
    fn finish(mut self, technologies: Vec<Technology>) -> Result<Compilation> {
        let mut text_patterns = HashMap::new();
        for key in TEXT_KEYS {
            let patterns = self.text_patterns.remove(key).unwrap_or_default();
            text_patterns.insert(key, PatternSet::new(patterns)?);
        }

        let mut cookie_wildcards = Vec::new();
        for (key, name) in self.named_patterns.keys() {
            if *key == "cookies" && name.ends_with('*') {
                cookie_wildcards.push(name.clone());
            }
        }

        let dom_rules = DomRules::new(self.dom_rules)?;
        let rules =
            Rules { technologies, text_patterns, named_patterns: self.named_patterns, cookie_wildcards, dom_rules };
        Ok(Compilation { rules, problems: self.problems })
    }
}

/// Returns the items of a list, without nulls. In a rule, a single value stands for a list of one.
pub fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    let items = match value {
        Value::Array(items) => items.as_slice(),
        single => std::slice::from_ref(single),
    };
    items.iter().filter(|item| !item.is_null())
}

/// Returns the strings in a list, or the single string that stands for one.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    one_or_many(value).filter_map(Value::as_str)
}
