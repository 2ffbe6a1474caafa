//! Finds and masks the secrets in a config's text, so that no message shows them.
//!
//! Masking keeps every byte's position, so locations stay valid.

use std::ops::Range;

use super::steps::ACTIONS;
use super::tree::{Node, Value};

/// The keys under which every string is a secret. Each comes with the number of typing errors that it is still
/// recognised with, because a misspelt key is just the line that a message shows.
const SECRET_KEYS: [(&str, usize); 7] =
    [("headers", 2), ("webhook", 2), ("heartbeat", 2), ("smtp", 1), ("password", 2), ("bearer", 2), ("login", 1)];
const QUOTES: [char; 2] = ['"', '\''];
const PASSWORD_PARAMETER: &str = "password=";

/// Returns the spans of `text` that hold secrets: the values of [`SECRET_KEYS`], and passwords in URLs.
/// `root` is the tree that was parsed from `text`.
pub fn find(root: &Node, text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    find_in_node(root, text, &mut spans);
    spans
}

fn find_in_node(node: &Node, text: &str, spans: &mut Vec<Range<usize>>) {
    match &node.value {
        Value::String(_) => find_in_string(&node.location.span, text, spans),
        Value::Array(items) => {
            for item in items {
                find_in_node(item, text, spans);
            }
        }
        Value::Table(entries) => {
            for entry in entries {
                if is_secret_key(&entry.key) {
                    entry.node.find_string_spans(text, spans);
                } else if strsim::damerau_levenshtein(&entry.key, "steps") <= 1 {
                    find_in_steps(&entry.node, text, spans);
                } else {
                    find_in_node(&entry.node, text, spans);
                }
            }
        }
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => {}
    }
}

/// Finds all the text in `steps` but the actions' own values, since `with` may be a password and may be misspelt.
fn find_in_steps(node: &Node, text: &str, spans: &mut Vec<Range<usize>>) {
    match &node.value {
        Value::Array(steps) => {
            for step in steps {
                find_in_steps(step, text, spans);
            }
        }
        Value::Table(entries) => {
            for entry in entries.iter().filter(|entry| !ACTIONS.contains(&entry.key.as_str())) {
                entry.node.find_string_spans(text, spans);
            }
        }
        _ => find_in_node(node, text, spans),
    }
}

/// Finds `user:password@` and `password=...` in the string literal at `span`, which includes its quotes. In a config
/// with a mistake, either quote may be missing.
fn find_in_string(span: &Range<usize>, text: &str, spans: &mut Vec<Range<usize>>) {
    let literal = text.get(span.clone()).unwrap_or_default();

    let login_start = match literal.find("://") {
        Some(index) => index + "://".len(),
        // A proxy may have no scheme. Its login then follows the opening quote.
        None => usize::from(literal.starts_with(QUOTES)),
    };
    if let Some(login_end) = literal.rfind('@')
        && login_end > login_start
        && literal[login_start..login_end].contains(':')
    {
        spans.push(span.start + login_start..span.start + login_end);
    }

    if let Some(index) = literal.find(PASSWORD_PARAMETER) {
        let password_start = span.start + index + PASSWORD_PARAMETER.len();
        let closing_quote = span.end - usize::from(literal.ends_with(QUOTES));
        spans.push(password_start..closing_quote);
    }
}

fn is_secret_key(key: &str) -> bool {
    SECRET_KEYS.iter().any(|&(name, max_typos)| strsim::damerau_levenshtein(key, name) <= max_typos)
}

/// Replaces the bytes in `spans` with asterisks. Line feeds stay, so line numbers do not change.
pub fn mask(text: String, spans: &[Range<usize>]) -> String {
    let mut bytes = text.into_bytes();
    for span in spans {
        let secret = bytes.get_mut(span.clone()).unwrap_or_default();
        for byte in secret {
            if *byte != b'\n' {
                *byte = b'*';
            }
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::RawConfig;

    #[test]
    fn a_login_with_no_opening_quote_is_masked_whatever_its_first_letter() {
        let parsed = RawConfig::parse(Path::new("job.toml"), "proxy = élan:hunter2@a.example\"", &[]);

        let message = parsed.err().unwrap().to_string();
        assert!(message.contains("job.toml:1") && !message.contains("hunter2"), "{message}");
    }
}
