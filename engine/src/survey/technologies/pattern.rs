//! One pattern: a JavaScript regex, then tags such as `\;version:\1` and `\;confidence:50`.

use regex::{Regex, RegexBuilder};

/// A longer one is something else that the regex has caught.
const MAX_VERSION: usize = 30;

pub struct Pattern {
    /// The place of its technology.
    pub technology: usize,
    pub confidence: u32,
    version: Option<String>,
    matcher: Matcher,
}

enum Matcher {
    /// The empty regex.
    Present,
    Linear(Regex),
    /// It looks around or refers back, and gives up after a bounded number of steps. So it is tried only where the
    /// second, which is the same without its look-arounds, has matched.
    Backtracking(fancy_regex::Regex, Option<Regex>),
}

/// The text before the tags, its confidence and its version.
pub fn untag(text: &str) -> (&str, u32, Option<&str>) {
    let tag = |name: &str| text.split("\\;").skip(1).find_map(|tag| tag.strip_prefix(name));
    (
        text.split("\\;").next().unwrap_or_default(),
        tag("confidence:").and_then(|number| number.parse().ok()).unwrap_or(100),
        tag("version:"),
    )
}

fn is_count(rest: &str) -> bool {
    rest.split_once('}').is_some_and(|(inside, _)| {
        inside.starts_with(|c: char| c.is_ascii_digit())
            && inside.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
    })
}

/// JavaScript takes much as plain text that Rust refuses, and its classes are ASCII.
fn translate(source: &str) -> String {
    let source = source.replace("[^]", r"[\s\S]");
    let (mut rust, mut in_class, mut rest) = (String::new(), false, source.chars());
    while let Some(c) = rest.next() {
        match c {
            '\\' => match rest.next().unwrap_or('\\') {
                'w' => rust += "[[:word:]]",
                'd' => rust += "[0-9]",
                kept @ ('b' | 'B' | 'D' | 'S' | 'W' | 'f' | 'n' | 'r' | 's' | 't' | 'u' | 'v' | 'x' | '1'..='9') => {
                    rust.extend(['\\', kept])
                }
                plain => rust += &regex::escape(&plain.to_string()),
            },
            '-' if in_class
                && (rust.ends_with(']')
                    || rust.ends_with(r"\s")
                    || rest.as_str().starts_with(['-', ']'])
                    || rust.ends_with('-')) =>
            {
                rust += r"\-"
            }
            '[' | '&' | '~' if in_class => rust.extend(['\\', c]),
            '{' if !in_class && !is_count(rest.as_str()) => rust += r"\{",
            _ => {
                in_class = (in_class || c == '[') && c != ']';
                rust.push(c);
            }
        }
    }
    rust
}

/// The same regex less its look-arounds, which matches wherever that does.
fn without_look_arounds(source: &str) -> String {
    let (mut kept, mut depth, mut in_class, mut rest) = (String::new(), 0, false, source);
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' if rest.starts_with("[[:word:]]") => "[[:word:]]".len(),
            _ => c.len_utf8(),
        };
        let opens = c == '(' && !in_class;
        if opens && (depth > 0 || ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|start| rest.starts_with(start))) {
            depth += 1;
            // A count after it must not fall to what came before.
            kept += if depth == 1 { "(?:)" } else { "" };
        }
        kept += if depth == 0 { &rest[..length] } else { "" };
        depth -= usize::from(c == ')' && !in_class && depth > 0);
        in_class = (in_class || &rest[..length] == "[") && c != ']';
        rest = &rest[length..];
    }
    kept
}

/// A word's edge is ASCII's, as in JavaScript. Unicode's would also be far slower on text that is not ASCII.
fn linear(source: &str) -> Option<Regex> {
    let parts: Vec<String> = source.split(r"\\").map(|part| part.replace(r"\b", r"(?-u:\b)")).collect();
    RegexBuilder::new(&parts.join(r"\\")).case_insensitive(true).build().ok()
}

impl Pattern {
    pub fn new(technology: usize, text: &str) -> Result<Self, fancy_regex::Error> {
        let (source, confidence, version) = untag(text);
        let source = translate(source);
        let matcher = match source.as_str() {
            "" => Matcher::Present,
            _ => match linear(&source) {
                Some(regex) => Matcher::Linear(regex),
                None => Matcher::Backtracking(
                    fancy_regex::Regex::new(&format!("(?i){source}"))?,
                    linear(&without_look_arounds(&source)),
                ),
            },
        };
        Ok(Self { technology, confidence, version: version.map(str::to_owned), matcher })
    }

    /// A regex that matches wherever this does.
    pub fn outline(&self) -> Option<&Regex> {
        match &self.matcher {
            Matcher::Present => None,
            Matcher::Linear(regex) => Some(regex),
            Matcher::Backtracking(_, outline) => outline.as_ref(),
        }
    }

    /// If it matches, the version, which may be empty.
    pub fn test(&self, text: &str) -> Option<String> {
        let groups: Vec<&str> = match (&self.matcher, &self.version) {
            _ if self.outline().is_some_and(|regex| !regex.is_match(text)) => return None,
            (Matcher::Present, _) | (Matcher::Linear(_), None) => Vec::new(),
            (Matcher::Linear(regex), _) => {
                regex.captures(text)?.iter().map(|group| group.map_or("", |group| group.as_str())).collect()
            }
            (Matcher::Backtracking(regex, _), _) => {
                regex.captures(text).ok()??.iter().map(|group| group.map_or("", |group| group.as_str())).collect()
            }
        };
        let mut version = self.version.clone().unwrap_or_default();
        for (number, group) in groups.iter().enumerate().take(10) {
            if let Some((start, choice)) = version.split_once(&format!("\\{number}?")) {
                let (if_set, if_not) = choice.split_once(':').unwrap_or((choice, ""));
                version = [start, if group.is_empty() { if_not } else { if_set }].concat();
            }
            version = version.replace(&format!("\\{number}"), group);
        }
        Some(
            if version.len() > MAX_VERSION || version.contains('\\') {
                ""
            } else {
                version.trim().trim_end_matches('.')
            }
            .to_owned(),
        )
    }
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
            assert_eq!(Pattern::new(0, pattern).unwrap().test(text).as_deref(), version, "{pattern}");
        }
    }
}
