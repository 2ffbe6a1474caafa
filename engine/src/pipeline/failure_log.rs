//! Shows the first few failures of each kind as plugins fail, so that nobody has to wait for the summary.

use std::collections::HashMap;

use parking_lot::Mutex;
use scrape_core::text::printable;

use crate::store::PluginResult;

const MAX_SHOWN_PER_KIND: u64 = 3;
/// A plugin that quotes its pages in its messages could otherwise fail in a new way on each of them.
const MAX_KINDS_PER_PLUGIN: usize = 10;

/// What has been shown of each plugin's failures in one run or replay.
#[derive(Default)]
pub struct FailureLog {
    by_plugin: Mutex<HashMap<String, FailureCounts>>,
}

/// The failures of one version of a plugin.
#[derive(Default)]
struct FailureCounts {
    version: String,
    by_kind: HashMap<String, u64>,
    has_too_many_kinds: bool,
}

/// What to show for one failure.
#[derive(Debug, PartialEq)]
enum Notice {
    Failure,
    EnoughOfThisKind,
    EnoughKinds,
    Nothing,
}

impl FailureLog {
    /// Logs the failures among the results of one page of `host`, unless enough like them have been shown.
    pub fn show(&self, host: &str, results: &[PluginResult]) {
        for PluginResult { plugin, label, version, failure, .. } in results {
            let Some(failure) = failure else { continue };
            let kind = kind_of(failure, host);

            // The lock is held while the line is logged, so that no failure follows the line that ends its kind.
            let mut by_plugin = self.by_plugin.lock();
            let counts = by_plugin.entry(plugin.clone()).or_default();
            // Someone who has swapped in a fix needs to see whether it still fails.
            if counts.version != *version {
                *counts = FailureCounts { version: version.clone(), ..FailureCounts::default() };
            }
            let message = match counts.add(kind) {
                Notice::Failure => printable(failure),
                Notice::EnoughOfThisKind => {
                    format!("plugin `{label}` keeps failing in the same way; the rest are counted in the summary")
                }
                Notice::EnoughKinds => {
                    format!("plugin `{label}` fails in many different ways; the rest are counted in the summary")
                }
                Notice::Nothing => continue,
            };
            tracing::warn!(topic = "log", plugin, "{message}");
        }
    }
}

impl FailureCounts {
    fn add(&mut self, kind: String) -> Notice {
        if self.has_too_many_kinds {
            return Notice::Nothing;
        }
        if self.by_kind.len() == MAX_KINDS_PER_PLUGIN && !self.by_kind.contains_key(&kind) {
            self.has_too_many_kinds = true;
            return Notice::EnoughKinds;
        }

        let count = self.by_kind.entry(kind).or_default();
        *count += 1;
        if *count <= MAX_SHOWN_PER_KIND {
            Notice::Failure
        } else if *count == MAX_SHOWN_PER_KIND + 1 {
            Notice::EnoughOfThisKind
        } else {
            Notice::Nothing
        }
    }
}

/// Returns what messages of one kind have in common: their words, without URLs, the page's host, numbers and ids.
fn kind_of(message: &str, host: &str) -> String {
    let mut kind = String::new();
    for piece in message.split(|c: char| c.is_whitespace() || c == '"') {
        let is_url = piece.contains('/') || (piece.contains('?') && piece.contains('='));
        if is_url || piece.trim_matches(|c: char| c.is_ascii_punctuation()) == host {
            continue;
        }
        for word in piece.split(|c: char| !c.is_alphanumeric()) {
            if !word.contains(char::is_numeric) {
                kind.push_str(word);
            }
        }
    }
    kind
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_differ_only_in_a_url_or_a_number_are_of_one_kind() {
        for (one, other) in [
            ("http://a.example/tea: no price", "https://b.example/cups?page=two: no price"),
            ("no image at `/img/tea.png`", "no image at `../cup.jpg`"),
            ("cannot follow ?q=tea", "cannot follow ?sort=name"),
            ("row 7 costs -1,234.50", "row 1200 costs 3"),
            ("no item 9f3ab2", "no item c41d"),
            ("failed on 20 pages of a.example in a row", "failed on 20 pages of b.example in a row"),
        ] {
            assert_eq!(kind_of(one, "a.example"), kind_of(other, "b.example"), "{one}");
        }
        for (one, other) in [
            ("no price in row 1", "no name in row 1"),
            (r#"{"missing":"price","at":"/1"}"#, r#"{"missing":"name","at":"/1"}"#),
        ] {
            assert_ne!(kind_of(one, "a.example"), kind_of(other, "a.example"), "{one}");
        }
    }

    #[test]
    fn the_number_of_kinds_is_bounded() {
        let mut counts = FailureCounts::default();

        let notices: Vec<Notice> = (0..100).map(|length| counts.add("x".repeat(length))).collect();

        assert!(notices[..10].iter().all(|notice| *notice == Notice::Failure));
        assert_eq!(notices[10], Notice::EnoughKinds);
        assert!(notices[11..].iter().all(|notice| *notice == Notice::Nothing));
        assert_eq!(counts.by_kind.len(), 10);
    }
}
