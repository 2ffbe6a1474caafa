//! A rule set, compiled so that a page meets only the few patterns that could match it.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde_json::Value;

use super::dom::{DomRule, DomRules, Probe};
use super::pattern::{Pattern, untag};
use super::sieve::PatternSet;
use scrape_core::html::Selector;
use scrape_core::text::clip;

/// The keys whose patterns are matched against one kind of text.
pub const TEXTS: [&str; 7] = ["url", "html", "text", "css", "scriptSrc", "scripts", "certIssuer"];
/// The keys whose patterns are listed by name.
const NAMED: [&str; 4] = ["headers", "cookies", "meta", "dns"];

pub struct Definition {
    pub rule: Value,
    pub categories: Vec<String>,
    pub required_categories: Vec<String>,
}

pub struct Technology {
    pub name: String,
    pub categories: Vec<String>,
    pub required_categories: Vec<String>,
    /// Others by their place, with the confidence and version that they get from this one.
    pub implies: Vec<(usize, u32, String)>,
    /// None if it needs none.
    pub requires: Option<Vec<usize>>,
    pub excludes: Vec<usize>,
}

pub struct Rules {
    pub(super) technologies: Vec<Technology>,
    pub(super) texts: HashMap<&'static str, PatternSet>,
    /// By key and lower-case name.
    pub(super) named: HashMap<(&'static str, String), Vec<Pattern>>,
    /// Cookies whose names end in `*`.
    pub(super) cookie_prefixes: Vec<String>,
    pub(super) dom: DomRules,
}

/// One value stands for a list of one.
pub fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    each(value).filter_map(Value::as_str)
}

#[derive(Default)]
struct Compiler<'a> {
    place: usize,
    name: &'a str,
    unusable: Vec<String>,
}

impl Compiler<'_> {
    fn refuse<T>(&mut self, text: &str, reason: impl std::fmt::Display) -> Option<T> {
        self.unusable.push(format!("`{}` of {}: {}", clip(text, 100), self.name, clip(&reason.to_string(), 200)));
        None
    }

    fn pattern(&mut self, text: &str) -> Option<Pattern> {
        Pattern::new(self.place, text).map_or_else(|error| self.refuse(text, error), Some)
    }

    fn patterns(&mut self, value: &Value) -> Vec<Pattern> {
        strings(value).filter_map(|text| self.pattern(text)).collect()
    }

    fn dom(&mut self, value: &Value) -> Vec<DomRule> {
        let mut all: Vec<(&str, Probe, String)> = Vec::new();
        for text in strings(value) {
            let css = untag(text).0;
            all.push((css, Probe::Exists, text[css.len()..].to_owned()));
        }
        for (css, tests) in value.as_object().into_iter().flatten() {
            let attributes = tests["attributes"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, test)| (Probe::Attribute(name.to_ascii_lowercase()), test));
            for (probe, test) in
                [(Probe::Exists, &tests["exists"]), (Probe::Text, &tests["text"])].into_iter().chain(attributes)
            {
                all.extend(test.as_str().map(|text| (untag(css).0, probe, text.to_owned())));
            }
        }
        let rule = |(css, probe, text): (&str, Probe, String)| match Selector::parse(css) {
            Ok(_) => Some(DomRule { css: css.to_owned(), probe, pattern: self.pattern(&text)? }),
            Err(reason) => self.refuse(css, reason),
        };
        all.into_iter().filter_map(rule).collect()
    }
}

impl Rules {
    /// Also returns what is wrong with each pattern that is left out.
    pub(super) fn compile(all: BTreeMap<String, Definition>) -> Result<(Self, Vec<String>)> {
        let places: HashMap<&str, usize> = all.keys().map(String::as_str).zip(0..).collect();
        let (mut texts, mut named) = (TEXTS.map(|_| Vec::new()), HashMap::<_, Vec<Pattern>>::new());
        let (mut compiler, mut technologies, mut dom) = (Compiler::default(), Vec::new(), Vec::new());
        for (place, (name, Definition { rule, categories, required_categories })) in all.iter().enumerate() {
            (compiler.place, compiler.name) = (place, name);
            TEXTS.iter().zip(&mut texts).for_each(|(key, patterns)| patterns.extend(compiler.patterns(&rule[key])));
            for key in NAMED {
                for (name, value) in rule[key].as_object().into_iter().flatten() {
                    named.entry((key, name.to_ascii_lowercase())).or_default().extend(compiler.patterns(value));
                }
            }
            dom.extend(compiler.dom(&rule["dom"]));
            let others = |key| {
                strings(&rule[key]).map(untag).filter_map(|(name, confidence, version)| {
                    Some((*places.get(name)?, confidence, version.unwrap_or_default().to_owned()))
                })
            };
            technologies.push(Technology {
                name: name.clone(),
                categories: categories.clone(),
                required_categories: required_categories.clone(),
                implies: others("implies").collect(),
                requires: strings(&rule["requires"])
                    .next()
                    .map(|_| others("requires").map(|(place, ..)| place).collect()),
                excludes: others("excludes").map(|(place, ..)| place).collect(),
            });
        }
        let texts = TEXTS
            .into_iter()
            .zip(texts)
            .map(|(key, patterns)| Ok((key, PatternSet::new(patterns)?)))
            .collect::<Result<_>>()?;
        let cookie_prefixes = named
            .keys()
            .filter(|(key, name)| *key == "cookies" && name.ends_with('*'))
            .map(|(_, name)| name.clone())
            .collect();
        Ok((Self { technologies, texts, named, cookie_prefixes, dom: DomRules::new(dom)? }, compiler.unusable))
    }
}
