//! Regular expressions for plugins, which could not afford to compile one on each page.

use std::cell::RefCell;
use std::time::Instant;

use regex::{Regex, RegexBuilder};

use super::OutOfTime;
use super::compiled::Compiled;

const MAX_COMPILED_BYTES: usize = 2 << 20;
const MAX_MATCHES: usize = 1_000_000;

/// Of each match, the first group that took part in it, or else all of it. The inner error explains a bad pattern.
pub fn find_all(pattern: &str, text: &str, deadline: Instant) -> Result<Result<Vec<String>, String>, OutOfTime> {
    thread_local!(static COMPILED: RefCell<Compiled<Regex>> = RefCell::default());
    let explain = |error: regex::Error| {
        let reason = error.to_string();
        format!("`{pattern:.200}` is not a valid regex: {}", reason.rsplit("error: ").next().unwrap_or_default())
    };
    let compile = || RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(explain);
    let regex = match COMPILED.with_borrow_mut(|compiled| compiled.get(pattern, compile)) {
        Ok(regex) => regex,
        Err(reason) => return Ok(Err(reason)),
    };
    let chosen = |groups: regex::Captures| {
        let part = groups.iter().skip(1).flatten().next().unwrap_or(groups.get_match());
        if Instant::now() < deadline { Ok(part.as_str().to_owned()) } else { Err(OutOfTime) }
    };
    regex.captures_iter(text).take(MAX_MATCHES).map(chosen).collect::<Result<_, _>>().map(Ok)
}
