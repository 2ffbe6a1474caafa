//! Readers for each type of value in a config.
//!
//! A reader takes the key, which it uses only in its message, and the node. It returns the value or a problem.

use std::net::Ipv6Addr;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use http::header::{HeaderMap, HeaderName, HeaderValue};
use regex::Regex;
use url::Url;

use super::problems::{Problem, Problems};
use super::tree::{Node, Value};
use crate::html::Selector;
use crate::policy::domain::host_of;

/// Longer durations are shortened to this. It is far beyond any crawl, and small enough to add to a clock.
const MAX_DURATION: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// The largest size that a config may give, which is 2GB.
const MAX_SIZE_BYTES: f64 = (1_u64 << 31) as f64;
/// The largest size that a config may give for a file, which is 1,000GB.
const MAX_FILE_BYTES: f64 = (1000_u64 << 30) as f64;
/// The upper limit for counts that have no natural one, such as retries and requests in flight.
pub const MAX_COUNT: i64 = 1_000_000;
/// The lowest rate that may be set, in requests a second. It is one request a day.
pub const MIN_RATE: f64 = 1.0 / 86_400.0;

/// Returns the problem of a value that does not fit `description`, with an `example` of one that does.
fn expected(key: &str, node: &Node, description: &str, example: &str) -> Problem {
    let problem = Problem::at(&node.location, format_args!("`{key}` must be {description}"));
    problem.help(format_args!("write {key} = {example}"))
}

/// Checks that the node is a table, and returns it.
pub fn table<'a>(key: &str, node: &'a Node) -> Result<&'a Node, Problem> {
    match node.value {
        Value::Table(_) => Ok(node),
        _ => Err(expected(key, node, "a table", "{ key = value }")),
    }
}

/// Reads text, and replaces each `${NAME}` with that environment variable. `$${` stands for a plain `${`.
pub fn string(key: &str, node: &Node) -> Result<String, Problem> {
    expand(key, node, str::to_owned)
}

/// Reads text as [`string`] does, for use as a template. Braces that come from a variable or from `$${` are doubled, so
/// that they stay plain.
pub fn template(key: &str, node: &Node) -> Result<String, Problem> {
    expand(key, node, |text| text.replace('{', "{{").replace('}', "}}"))
}

/// Replaces each `${NAME}` and `$${` in a text, and passes what takes its place through `escape`.
fn expand(key: &str, node: &Node, escape: fn(&str) -> String) -> Result<String, Problem> {
    let Value::String(text) = &node.value else {
        return Err(expected(key, node, "text in quotes", "\"...\""));
    };

    let mut expanded = String::new();
    let mut remaining = text.as_str();
    while let Some((before, after)) = remaining.split_once("${") {
        if let Some(before_escape) = before.strip_suffix('$') {
            expanded.push_str(before_escape);
            expanded.push_str(&escape("${"));
            remaining = after;
        } else if let Some((name, after_variable)) = after.split_once('}')
            && is_variable_name(name)
        {
            expanded.push_str(before);
            expanded.push_str(&escape(&environment_variable(name, node)?));
            remaining = after_variable;
        } else {
            let help = "write ${NAME} to read the environment, or $${ for a plain ${";
            return Err(Problem::at(&node.location, "`${` is not followed by a variable's name and `}`").help(help));
        }
    }
    expanded.push_str(remaining);
    Ok(expanded)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn environment_variable(name: &str, node: &Node) -> Result<String, Problem> {
    std::env::var(name).map_err(|_| Problem::unset_variable(&node.location, name))
}

/// Reads text that holds more than white space.
pub fn nonempty_string(key: &str, node: &Node) -> Result<String, Problem> {
    let text = string(key, node)?;
    if text.trim().is_empty() {
        return Err(Problem::at(&node.location, format_args!("`{key}` is empty")).help("give it a value, or remove it"));
    }
    Ok(text)
}

/// Returns the node's value, with text turned into the number or flag that it spells. Writing those as text lets them
/// come from the environment.
fn unquoted(key: &str, node: &Node) -> Result<Value, Problem> {
    if !matches!(node.value, Value::String(_)) {
        return Ok(node.value.clone());
    }

    let text = string(key, node)?;
    let word = text.trim().to_ascii_lowercase();
    if let Ok(integer) = word.parse() {
        Ok(Value::Integer(integer))
    } else if let Ok(float) = word.parse() {
        Ok(Value::Float(float))
    } else if let Ok(flag) = word.parse() {
        Ok(Value::Boolean(flag))
    } else {
        Ok(Value::String(text))
    }
}

/// Reads `true` or `false`.
pub fn flag(key: &str, node: &Node) -> Result<bool, Problem> {
    match unquoted(key, node)? {
        Value::Boolean(flag) => Ok(flag),
        _ => Err(expected(key, node, "true or false", "true")),
    }
}

/// Returns a reader of whole numbers from `min` to `max`, both included.
pub fn integer<T: TryFrom<i64>>(min: i64, max: i64) -> impl Fn(&str, &Node) -> Result<T, Problem> {
    move |key, node| {
        let example = min.max(10).to_string();
        let number = match unquoted(key, node)? {
            Value::Integer(number) if number >= min => number,
            _ => return Err(expected(key, node, &format!("a whole number of {min} or more"), &example)),
        };
        match T::try_from(number) {
            Ok(converted) if number <= max => Ok(converted),
            _ => Err(expected(key, node, &format!("a whole number up to {max}"), &example)),
        }
    }
}

/// Reads a number of requests a second. Zero means no limit, and gives `None`.
pub fn rate(key: &str, node: &Node) -> Result<Option<f64>, Problem> {
    let invalid = || expected(key, node, "a number of requests a second, or 0 for no limit", "0.5");
    let number = match unquoted(key, node)? {
        Value::Integer(number) => number as f64,
        Value::Float(number) => number,
        _ => return Err(invalid()),
    };
    match number {
        0.0 => Ok(None),
        MIN_RATE..=f64::MAX => Ok(Some(number)),
        _ => Err(invalid()),
    }
}

/// Why a text is not a length of time.
#[derive(Debug, PartialEq)]
pub enum DurationError {
    /// It has the unit `M`, which means minutes to some programs and months to others.
    AmbiguousUnit,
    /// It is not a series of numbers with units.
    Invalid,
}

/// Parses a length of time, such as `1h 30m`. A unit may be in either case, except that `M` is refused.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let duration = humantime::parse_duration(&text.to_lowercase()).map_err(|_| DurationError::Invalid)?;
    let mut units = text.split(|character: char| !character.is_alphabetic());
    if units.any(|unit| unit == "M") {
        return Err(DurationError::AmbiguousUnit);
    }
    Ok(duration)
}

/// Reads a duration with its unit, such as `"30s"`. It may be zero.
pub fn duration(key: &str, node: &Node) -> Result<Duration, Problem> {
    let invalid = || expected(key, node, "a length of time with its unit: ms, s, m, h or d", "\"30s\"");
    if !matches!(node.value, Value::String(_)) {
        return Err(invalid());
    }

    match parse_duration(&string(key, node)?) {
        Ok(duration) => Ok(duration.min(MAX_DURATION)),
        Err(DurationError::Invalid) => Err(invalid()),
        Err(DurationError::AmbiguousUnit) => {
            let message = format!("the unit M in `{key}` is ambiguous, since it could mean minutes or months");
            Err(Problem::at(&node.location, message).help("write m for minutes, or a number of days such as \"30d\""))
        }
    }
}

/// Reads a duration that is more than zero.
pub fn time_limit(key: &str, node: &Node) -> Result<Duration, Problem> {
    let limit = duration(key, node)?;
    if limit.is_zero() {
        return Err(expected(key, node, "more than zero", "\"30s\""));
    }
    Ok(limit)
}

/// Reads a size with its unit, and returns it in bytes. KB, MB and GB are powers of 1,024.
pub fn size(key: &str, node: &Node) -> Result<usize, Problem> {
    Ok(size_up_to(key, node, MAX_SIZE_BYTES, "2GB")? as usize)
}

/// Reads the size of a file, which is never held in memory and so may be larger than a [`size`].
pub fn file_size(key: &str, node: &Node) -> Result<u64, Problem> {
    size_up_to(key, node, MAX_FILE_BYTES, "1000GB")
}

fn size_up_to(key: &str, node: &Node, max_bytes: f64, shown_max: &str) -> Result<u64, Problem> {
    let description = format!("a size from 1B to {shown_max}, with its unit: B, KB, MB or GB");
    let invalid = || expected(key, node, &description, "\"10MB\"");
    if !matches!(node.value, Value::String(_)) {
        return Err(invalid());
    }

    let text = string(key, node)?.to_lowercase();
    let unit_start = text.find(char::is_alphabetic).ok_or_else(invalid)?;
    let (number, unit) = text.split_at(unit_start);
    let number: f64 = number.trim().parse().map_err(|_| invalid())?;
    let bytes_per_unit: u32 = match unit.trim() {
        "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return Err(invalid()),
    };

    let bytes = number * f64::from(bytes_per_unit);
    if !(1.0..=max_bytes).contains(&bytes) {
        return Err(invalid());
    }
    Ok(bytes as u64)
}

/// Reads and compiles a regular expression.
pub fn regex(key: &str, node: &Node) -> Result<Regex, Problem> {
    let pattern = string(key, node)?;
    Regex::new(&pattern).map_err(|error| invalid_regex(&pattern, node, &error))
}

fn invalid_regex(pattern: &str, node: &Node, error: &regex::Error) -> Problem {
    // The error's earlier lines only repeat the pattern.
    let error = error.to_string();
    let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    let help = if pattern.starts_with('*') {
        "this is a regex, not a glob, and it is searched anywhere in the URL: leave out the leading *".to_owned()
    } else {
        format!("to match it as plain text, write '{}'", regex::escape(pattern))
    };
    Problem::at(&node.location, format_args!("`{pattern}` is not a valid regex: {reason}")).help(help)
}

/// Reads a CSS selector, and returns its text once it is known to be valid.
pub fn selector(key: &str, node: &Node) -> Result<String, Problem> {
    let css = nonempty_string(key, node)?;
    match Selector::parse(&css) {
        Ok(_) => Ok(css),
        Err(reason) => Err(Problem::at(&node.location, reason)),
    }
}

/// Parses a host name or an IP address. A URL with no path, or `*.name`, is taken to mean its host.
pub fn parse_domain(text: &str) -> Option<String> {
    let text = text.trim().trim_start_matches("*.").trim_start_matches('.');
    let url_text = match text.parse::<Ipv6Addr>() {
        Ok(address) => format!("http://[{address}]"),
        Err(_) if text.contains("://") => text.to_owned(),
        Err(_) => format!("http://{text}"),
    };
    let url = Url::parse(&url_text).ok()?;
    if url.path() != "/" || url.query().is_some() {
        return None;
    }

    let host = host_of(&url);
    if host.is_empty() || host.contains(['*', ',']) {
        return None;
    }
    Some(host.to_owned())
}

/// Parses a whole `http` or `https` URL.
pub fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Reads the URL of a proxy. The default scheme is `http`.
pub fn proxy(key: &str, node: &Node) -> Result<Url, Problem> {
    let text = string(key, node)?;
    let url_text = if text.contains("://") { text } else { format!("http://{text}") };
    if let Ok(url) = Url::parse(&url_text)
        && url.has_host()
        && matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h")
    {
        return Ok(url);
    }

    // The message never repeats the value, which may hold a password.
    let description = "http, https or socks5 URLs, with any password percent-encoded";
    Err(expected(key, node, description, "[\"http://proxy.example:3128\"]"))
}

/// Reads a header's value from text or a whole number. It is marked as sensitive, so `Debug` does not show it.
pub fn header_value(key: &str, node: &Node) -> Result<HeaderValue, Problem> {
    let text = match node.value {
        Value::Integer(number) => number.to_string(),
        _ => string(key, node)?,
    };
    let mut value = HeaderValue::from_bytes(text.trim().as_bytes()).map_err(|_| {
        Problem::at(&node.location, format_args!("the value of `{key}` holds a line break or a control character"))
            .help("a header's value is one line of text")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// Reads a table of headers. Those with a bad name or value are recorded in `problems` and left out.
pub fn headers(node: &Node, problems: &Problems) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for entry in node.entries() {
        let name = problems.ok_or_record(HeaderName::try_from(&entry.key).map_err(|_| {
            Problem::at(&entry.key_location, format_args!("`{}` is not a header name", entry.key))
                .help("a name has letters, digits and hyphens, as in X-Api-Key")
        }));
        let value = problems.ok_or_record(header_value(&entry.key, &entry.node));
        if let (Some(name), Some(value)) = (name, value) {
            headers.insert(name, value);
        }
    }
    headers
}

/// Converts any value to JSON, with its variables expanded. A string that cannot be expanded is recorded in `problems`
/// and becomes empty.
pub fn json(node: &Node, problems: &Problems) -> serde_json::Value {
    match &node.value {
        Value::String(_) => problems.ok_or_record(string("", node)).unwrap_or_default().into(),
        Value::Integer(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Boolean(flag) => (*flag).into(),
        Value::Array(items) => items.iter().map(|item| json(item, problems)).collect(),
        Value::Table(entries) => entries.iter().map(|entry| (entry.key.clone(), json(&entry.node, problems))).collect(),
    }
}

/// Reads a path. A relative one starts from `folder`, which is the config's.
pub fn path(key: &str, node: &Node, folder: &Path) -> Result<PathBuf, Problem> {
    Ok(node.folder(folder).join(nonempty_string(key, node)?))
}

/// Returns the bytes of the file at `path`, which `node` names.
pub fn read_file(path: &Path, node: &Node) -> Result<Vec<u8>, Problem> {
    std::fs::read(path).map_err(|error| unreadable_file(path, node, &error))
}

/// Returns the problem that the file at `path`, which `node` names, cannot be read.
pub fn unreadable_file(path: &Path, node: &Node, error: &std::io::Error) -> Problem {
    Problem::at(&node.location, format_args!("cannot read {}: {error}", path.display()))
        .help("a path is relative to the config file")
}

/// Joins `path` to `folder`, and leaves out the `.` components, which would only clutter messages.
pub fn join_without_dots(folder: &Path, path: &str) -> PathBuf {
    folder.join(path).components().filter(|component| *component != Component::CurDir).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_of_time_may_be_in_either_case_unless_that_makes_it_ambiguous() {
        for (text, seconds) in
            [("1m", 60), ("2H", 7200), ("1H 30m", 5400), ("5MIN", 300), ("2000MS", 2), ("1 Minute", 60)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        assert_eq!(parse_duration("1Month"), parse_duration("1month"));
        for text in ["1M", "6 M", "1.5M", "1y2M", "1M 2d", "1H30M"] {
            assert_eq!(parse_duration(text), Err(DurationError::AmbiguousUnit), "{text}");
        }
        assert_eq!(parse_duration("M"), Err(DurationError::Invalid));
    }
}
