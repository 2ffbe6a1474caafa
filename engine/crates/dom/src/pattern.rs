//! Runs regular expressions on behalf of plugins, which could not afford to compile one on each page. The size of a
//! compiled pattern and the number of matches are both limited.

use std::cell::RefCell;
use std::time::Instant;

use regex::{Captures, Regex, RegexBuilder};

use super::DeadlineExceeded;
use super::cache::CompileCache;

/// A pattern that compiles to more than this is rejected.
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// Matches beyond this number are ignored.
const MAX_MATCHES: usize = 1_000_000;

thread_local!(static CACHE: RefCell<CompileCache<Regex>> = RefCell::default());

/// Finds the matches of `pattern` in `text`. Each result is the first capture group that took part in the match, or
/// the whole match if none did.
///
/// The outer error means that `deadline` passed. The inner error explains why the pattern is invalid.
pub fn find_all(pattern: &str, text: &str, deadline: Instant) -> Result<Result<Vec<String>, String>, DeadlineExceeded> {
    let regex = match CACHE.with_borrow_mut(|cache| cache.get_or_compile(pattern, compile)) {
        Ok(regex) => regex,
        Err(message) => return Ok(Err(message)),
    };

    let mut matches = Vec::new();
    for captures in regex.captures_iter(text).take(MAX_MATCHES) {
        if Instant::now() >= deadline {
            return Err(DeadlineExceeded);
        }
        matches.push(first_group_or_whole_match(&captures).to_owned());
    }
    Ok(Ok(matches))
}

fn compile(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
        // The library's message quotes the pattern over several lines, and gives the reason last.
        let message = error.to_string();
        let reason = message.rsplit("error: ").next().unwrap_or_default();
        format!("`{pattern:.200}` is not a valid regex: {reason}")
    })
}

fn first_group_or_whole_match<'text>(captures: &Captures<'text>) -> &'text str {
    let first_group = captures.iter().skip(1).flatten().next();
    first_group.unwrap_or(captures.get_match()).as_str()
}
