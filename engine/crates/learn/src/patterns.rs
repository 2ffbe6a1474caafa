//! Writes regexes that pick a value out of a longer text, by the words around it.

use std::ops::Range;

use crate::rule::regex_matches;

/// A label of up to this many words is kept whole.
const MAX_LABEL_WORDS: usize = 3;

/// A regex, or a part of one, and how likely it is to fail on another page.
#[derive(Clone)]
pub struct Pattern {
    pub regex: String,
    pub cost: f32,
}

impl Pattern {
    fn new(regex: impl Into<String>, cost: f32) -> Self {
        Self { regex: regex.into(), cost }
    }
}

/// Returns the regexes whose first match in `text` is the part at `range`, the best first.
pub fn for_part(text: &str, range: Range<usize>) -> Vec<Pattern> {
    let value = &text[range.clone()];
    let starts = starts(&text[..range.start]);
    let ends = ends(&text[range.end..]);
    let joined = |start: &Pattern, group: &str, end: &Pattern| {
        Pattern::new(format!("{}({group}){}", start.regex, end.regex), start.cost + end.cost)
    };

    let mut patterns = Vec::new();
    let group = group_for(value);
    let open = Pattern::new("", 0.2);
    for start in &starts {
        for end in &ends {
            let is_last = range.end == text.len();
            patterns.push(if is_last {
                joined(start, ".+", &Pattern::new("", 0.0))
            } else {
                joined(start, ".+?", end)
            });
        }
    }
    if let Some(group) = group {
        patterns.extend(starts.iter().map(|start| joined(start, group, &open)));
        patterns.extend(ends.iter().map(|end| joined(&open, group, end)));
    }

    patterns.sort_by(|first, second| first.cost.total_cmp(&second.cost));
    patterns.dedup_by(|first, second| first.regex == second.regex);
    patterns.retain(|pattern| regex_matches(&pattern.regex, text).first().is_some_and(|found| found == value));
    patterns
}

/// Returns a pattern that matches values of this one's form, if it has a form that shows where it ends.
fn group_for(value: &str) -> Option<&'static str> {
    if value.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ',')) {
        Some(r"\d[\d.,]*")
    } else if value.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_')) {
        // The next value of a field whose example is one plain word may have several.
        value.contains(char::is_numeric).then_some(r"[\w-]+")
    } else {
        (!value.contains(' ')).then_some(r"\S+")
    }
}

/// Returns the patterns that could stand for the text before a value.
fn starts(before: &str) -> Vec<Pattern> {
    if before.is_empty() {
        return vec![Pattern::new("^", 0.0)];
    }
    let up_to_last_word = before.trim_end_matches(|c: char| !c.is_alphanumeric());
    let separator = &before[up_to_last_word.len()..];
    let words: Vec<&str> = up_to_last_word.split(' ').collect();
    let last_word = up_to_last_word.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();

    let mut starts = Vec::new();
    if words.len() <= MAX_LABEL_WORDS {
        starts.push(Pattern::new(literal(before), 0.0));
    }
    starts.push(Pattern::new(literal(&format!("{last_word}{separator}")), 0.1));
    if !separator.trim().is_empty() {
        starts.push(Pattern::new(literal(separator), 0.4));
        starts.push(Pattern::new(format!(".*{}", literal(separator)), 0.6));
    }
    starts
}

/// Returns the patterns that could stand for the text after a value.
fn ends(after: &str) -> Vec<Pattern> {
    if after.is_empty() {
        return vec![Pattern::new("$", 0.1)];
    }
    let from_first_word = after.trim_start_matches(|c: char| !c.is_alphanumeric());
    let separator = &after[..after.len() - from_first_word.len()];
    let first_word = from_first_word.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();

    let with_word = literal(&format!("{separator}{first_word}"));
    let mut ends = vec![Pattern::new(&with_word, 0.2), Pattern::new(format!("(?:{with_word}|$)"), 0.7)];
    if !separator.trim().is_empty() {
        let separator = literal(separator.trim_end());
        ends.push(Pattern::new(&separator, 0.3));
        ends.push(Pattern::new(format!("(?:{separator}|$)"), 0.6));
    }
    ends
}

/// Returns a regex that matches a text, with any digits in place of its own. Unlike `regex::escape`, it escapes only
/// what it must, since people read the result.
pub fn literal(text: &str) -> String {
    let mut regex = String::new();
    let mut follows_digit = false;
    for c in text.chars() {
        match c {
            '0'..='9' if follows_digit => {}
            '0'..='9' => regex.push_str(r"\d+"),
            _ if r"\.+*?()|[]{}^$".contains(c) => regex.extend(['\\', c]),
            _ => regex.push(c),
        }
        follows_digit = c.is_ascii_digit();
    }
    regex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_regex_goes_by_the_words_around_the_value() {
        for (text, value, regex) in [
            ("Height: 6-5", "6-5", "Height: (.+)"),
            ("Tin Mug | The Shop", "Tin Mug", r"^(.+?) \| The"),
            ("In stock (22 available)", "22", r"In stock \((.+?) available"),
            ("star-rating Three", "Three", "star-rating (.+)"),
        ] {
            let start = text.find(value).unwrap();
            assert_eq!(for_part(text, start..start + value.len())[0].regex, regex);
        }
    }
}
