//! Finds the account ids in a page's tracking snippets. The snippets are searched as text, and are never run.

use std::collections::BTreeSet;

use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

/// An id is cut off this many bytes after its prefix or marker.
const MAX_ID_LENGTH: usize = 40;

/// The shortest id that is accepted after a marker.
const MIN_MARKED_ID_LENGTH: usize = 5;

/// A kind of id that is recognised by how it starts.
struct PrefixRule {
    service: &'static str,
    prefix: &'static str,
    /// The length of the shortest real id, including the prefix.
    min_length: usize,
}

const PREFIX_RULES: [PrefixRule; 5] = [
    PrefixRule { service: "google_analytics", prefix: "G-", min_length: 10 },
    PrefixRule { service: "universal_analytics", prefix: "UA-", min_length: 9 },
    PrefixRule { service: "google_tag_manager", prefix: "GTM-", min_length: 8 },
    PrefixRule { service: "google_ads", prefix: "AW-", min_length: 11 },
    PrefixRule { service: "google_adsense", prefix: "ca-pub-", min_length: 19 },
];

/// A kind of id that is recognised by the code before it.
struct MarkerRule {
    service: &'static str,
    /// The code that precedes the id, without whitespace and with single quotes.
    marker: &'static str,
}

const MARKER_RULES: [MarkerRule; 7] = [
    MarkerRule { service: "meta_pixel", marker: "fbq('init','" },
    MarkerRule { service: "meta_pixel", marker: "facebook.com/tr?id=" },
    MarkerRule { service: "hotjar", marker: "hjid:" },
    MarkerRule { service: "clarity", marker: "'clarity','script','" },
    MarkerRule { service: "linkedin_insight", marker: "_linkedin_partner_id='" },
    MarkerRule { service: "tiktok_pixel", marker: "ttq.load('" },
    MarkerRule { service: "yandex_metrica", marker: "mc.yandex.ru/watch/" },
];

/// An account with an analytics or advertising service.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct AnalyticsId {
    service: &'static str,
    id: String,
}

/// Returns the ids on the page, sorted and without duplicates.
pub fn find_ids(tree: &Tree) -> BTreeSet<AnalyticsId> {
    let code = collect_code(tree);
    let mut ids = BTreeSet::new();
    for rule in PREFIX_RULES {
        for (start, _) in code.match_indices(rule.prefix) {
            if let Some(id) = read_prefixed_id(&code, start, &rule) {
                ids.insert(AnalyticsId { service: rule.service, id });
            }
        }
    }
    for rule in MARKER_RULES {
        for after_marker in code.split(rule.marker).skip(1) {
            let id = take_id(after_marker, |byte| byte.is_ascii_alphanumeric());
            if id.len() >= MIN_MARKED_ID_LENGTH {
                ids.insert(AnalyticsId { service: rule.service, id: id.to_owned() });
            }
        }
    }
    ids
}

/// Joins the text and the URLs of all scripts, frames and images. Whitespace is removed and all quotes become single,
/// so that the rules do not depend on how a snippet is formatted.
fn collect_code(tree: &Tree) -> String {
    let mut code = String::new();
    for tag in ["script", "iframe", "img"] {
        for element in tree.elements_by_tag(tag) {
            for node in &tree[tree.span(element)] {
                code.push_str(node.text);
                code.push(';');
            }
            if let Some(url) = tree[element].attr("src") {
                code.push_str(url);
                code.push(';');
            }
        }
    }
    code.retain(|c| !c.is_ascii_whitespace());
    code.replace('"', "'")
}

/// Returns the id whose prefix is at `start` in `code`, if it looks like a real one.
fn read_prefixed_id(code: &str, start: usize, rule: &PrefixRule) -> Option<String> {
    // An id starts a string or the value of a URL parameter.
    if !code[..start].ends_with(['\'', '=']) {
        return None;
    }

    let after_prefix = &code[start + rule.prefix.len()..];
    let suffix = take_id(after_prefix, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'-');
    // Only a Tag Manager id can consist of letters alone.
    let lacks_digits = rule.prefix != "GTM-" && !suffix.contains(|c: char| c.is_ascii_digit());
    let is_placeholder = suffix.contains("XXXX") || lacks_digits;
    if is_placeholder || rule.prefix.len() + suffix.len() < rule.min_length {
        return None;
    }
    Some(format!("{}{suffix}", rule.prefix))
}

/// Returns the leading bytes of `text` that `is_id_byte` accepts. It must accept only ASCII.
fn take_id(text: &str, is_id_byte: fn(u8) -> bool) -> &str {
    let length = text.bytes().take(MAX_ID_LENGTH).take_while(|&byte| is_id_byte(byte)).count();
    &text[..length]
}
