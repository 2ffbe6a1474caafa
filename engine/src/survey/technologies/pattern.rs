//! One pattern of a rule: a JavaScript regex, then tags such as `\;version:\1` and `\;confidence:50`.
//!
//! Matching ignores case, and takes linear time or a bounded number of steps.

use regex::{Regex, RegexBuilder};

use super::js_regex;

/// The confidence of a certain match, and of a pattern that has no `confidence` tag.
pub const MAX_CONFIDENCE: u32 = 100;

/// The longest version, in bytes. A longer one is something else that the regex has captured.
const MAX_VERSION_BYTES: usize = 30;

/// How many capture groups a version template can refer to: `\0` to `\9`.
const MAX_GROUPS: usize = 10;

const TAG_SEPARATOR: &str = r"\;";

/// A string from a rule, split into its value and its tags.
pub struct Tagged<'a> {
    /// The text before the tags: a regex, a selector or a technology's name.
    pub value: &'a str,
    /// The `confidence` tag, as a percentage.
    pub confidence: u32,
    /// The `version` tag.
    pub version: Option<&'a str>,
}

impl<'a> Tagged<'a> {
    /// Splits `text`. Unknown tags are ignored.
    pub fn parse(text: &'a str) -> Self {
        let value = text.split(TAG_SEPARATOR).next().unwrap_or_default();
        let find_tag = |prefix: &str| text.split(TAG_SEPARATOR).skip(1).find_map(|tag| tag.strip_prefix(prefix));
        let confidence = find_tag("confidence:").and_then(|number| number.parse().ok());
        Self { value, confidence: confidence.unwrap_or(MAX_CONFIDENCE), version: find_tag("version:") }
    }
}

/// A compiled pattern.
pub struct Pattern {
    /// The index of the technology that a match is evidence of.
    pub technology: usize,
    /// What a match adds to the confidence in that technology.
    pub confidence: u32,
    /// How the version is made from the regex's capture groups.
    version_template: Option<String>,
    matcher: Matcher,
}

/// How a pattern's regex is run.
enum Matcher {
    /// The regex is empty, so any text matches.
    Always,
    /// The regex runs in linear time.
    Linear(Regex),
    /// The regex has look-arounds or back-references, and gives up after a bounded number of steps.
    Backtracking {
        regex: fancy_regex::Regex,
        /// The same regex without its look-arounds. The slow one is tried only where this one has matched.
        approximation: Option<Regex>,
    },
}

impl Matcher {
    /// Compiles a regex that is in Rust's syntax.
    fn new(source: &str) -> Result<Self, fancy_regex::Error> {
        if source.is_empty() {
            return Ok(Self::Always);
        }
        if let Some(regex) = compile_linear(source) {
            return Ok(Self::Linear(regex));
        }
        let regex = fancy_regex::Regex::new(&format!("(?i){source}"))?;
        let approximation = compile_linear(&js_regex::without_look_arounds(source));
        Ok(Self::Backtracking { regex, approximation })
    }
}

/// Compiles a regex that runs in linear time, or returns `None` if `source` cannot be one.
fn compile_linear(source: &str) -> Option<Regex> {
    RegexBuilder::new(&js_regex::with_ascii_word_boundaries(source)).case_insensitive(true).build().ok()
}

impl Pattern {
    /// Compiles `text` as a pattern of the technology with this index.
    pub fn new(technology: usize, text: &str) -> Result<Self, fancy_regex::Error> {
        let tagged = Tagged::parse(text);
        let matcher = Matcher::new(&js_regex::translate(tagged.value))?;
        let version_template = tagged.version.map(str::to_owned);
        Ok(Self { technology, confidence: tagged.confidence, version_template, matcher })
    }

    /// Returns a linear-time regex that matches wherever this pattern does, and perhaps elsewhere.
    pub fn linear_regex(&self) -> Option<&Regex> {
        match &self.matcher {
            Matcher::Always => None,
            Matcher::Linear(regex) => Some(regex),
            Matcher::Backtracking { approximation, .. } => approximation.as_ref(),
        }
    }

    /// Matches the pattern against `text`. If it matches, returns the version, which is empty if none is known.
    pub fn match_version(&self, text: &str) -> Option<String> {
        // Most texts do not match, and finding that out is much cheaper without capturing.
        if let Some(regex) = self.linear_regex()
            && !regex.is_match(text)
        {
            return None;
        }

        let groups: Vec<&str> = match &self.matcher {
            Matcher::Always => Vec::new(),
            Matcher::Linear(_) if self.version_template.is_none() => Vec::new(),
            Matcher::Linear(regex) => {
                let captures = regex.captures(text)?;
                captures.iter().map(|group| group.map_or("", |group| group.as_str())).collect()
            }
            Matcher::Backtracking { regex, .. } => {
                // A regex that runs out of steps counts as not matching.
                let Ok(Some(captures)) = regex.captures(text) else { return None };
                captures.iter().map(|group| group.map_or("", |group| group.as_str())).collect()
            }
        };

        match &self.version_template {
            Some(template) => Some(expand_version(template, &groups)),
            None => Some(String::new()),
        }
    }
}

/// Fills in a version template. The result is empty if it is too long, or refers to a group that does not exist.
///
/// `\1` stands for the first group. `\1?a:b` stands for `a` if that group captured anything, and for `b` otherwise.
fn expand_version(template: &str, groups: &[&str]) -> String {
    let mut version = template.to_owned();
    for (number, group) in groups.iter().enumerate().take(MAX_GROUPS) {
        if let Some((prefix, branches)) = version.split_once(&format!("\\{number}?")) {
            let (if_captured, if_empty) = branches.split_once(':').unwrap_or((branches, ""));
            let branch = if group.is_empty() { if_empty } else { if_captured };
            version = format!("{prefix}{branch}");
        }
        version = version.replace(&format!("\\{number}"), group);
    }

    if version.len() > MAX_VERSION_BYTES || version.contains('\\') {
        return String::new();
    }
    version.trim().trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_it_would_in_javascript() {
        for (pattern, text, version) in [
            (r"nginx(?:/([\d.]+))?\;version:\1", "NGINX/1.22.1", Some("1.22.1")),
            (r"nginx(?:/([\d.]+))?\;version:\1", "nginx", Some("")),
            (r"(pro)?app\;version:\1?Pro:Free\;confidence:50", "app", Some("Free")),
            (r"^[\w-.]+\/x{a}\<\i[^]$", "a-b.c/x{a}<i\n", Some("")),
            (r"^[[&a-c]{3}$", "[&b", Some("")),
            (r"^\d$", "٣", None),
            (r"leaf\.js(?!.+shop)", "leaf.js?shop", None),
            (r"leaf\.js(?!.+shop)", "leaf.js?v=1", Some("")),
            (r"\b(?<!-)UPS\b", "é by UPS", Some("")),
            (r"\b(?<!-)UPS\b", "start-ups in groups", None),
            (r"a(?![)(]|(x|\)))[(?=]b(?=c)", "a=bc", Some("")),
            (r"(a)\1\\b", r"aa\b", Some("")),
            (r"a\\b|\bx", r"a\b", Some("")),
        ] {
            assert_eq!(Pattern::new(0, pattern).unwrap().match_version(text).as_deref(), version, "{pattern}");
        }
    }
}
