//! JSONPath's functions `match()` and `search()`.
//!
//! The library's own versions would put a regex engine into the plugin, and compile the pattern again for each value.
//! These use the host's engine, which keeps what it has compiled.

use scrape_plugin_sdk::find_all;
use serde_json_path::functions::{LogicalType, ValueType};

/// Tests whether a whole string matches a pattern.
#[serde_json_path::function(name = "match")]
fn matches_whole(text: ValueType, pattern: ValueType) -> LogicalType {
    is_found(&text, &pattern, r"\A", r"\z").into()
}

/// Tests whether some part of a string matches a pattern.
#[serde_json_path::function(name = "search")]
fn matches_part(text: ValueType, pattern: ValueType) -> LogicalType {
    is_found(&text, &pattern, "", "").into()
}

/// By RFC 9535, the result is false if either argument is not a string or the pattern is invalid.
fn is_found(text: &ValueType, pattern: &ValueType, start: &str, end: &str) -> bool {
    let text = text.as_value().and_then(|value| value.as_str());
    let pattern = pattern.as_value().and_then(|value| value.as_str());
    let (Some(text), Some(pattern)) = (text, pattern) else { return false };

    // The pattern is checked alone, since one such as `a)(b` would be valid inside brackets. With the flag `R`, a dot
    // matches no carriage return, as RFC 9485 requires.
    let anchored = format!("(?R){start}(?:{pattern}){end}");
    find_all(pattern, "").is_ok() && find_all(&anchored, text).is_ok_and(|matches| !matches.is_empty())
}
