//! Readers for each type of value. Each takes the key, for its message, and the node.

use std::time::Duration;

use http::header::{HeaderMap, HeaderName, HeaderValue};
use regex::Regex;
use url::Url;

use super::problems::{Problem, Problems};
use super::tree::{Node, Value};
use crate::policy::domain::host_of;

type Read<T> = Result<T, Problem>;

/// Far beyond any crawl, and small enough to add to a clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// One request a day.
pub const SLOWEST_RATE: f64 = 1.0 / 86_400.0;

fn expected(key: &str, node: &Node, what: &str, example: &str) -> Problem {
    Problem::at(&node.place, format_args!("`{key}` must be {what}")).help(format_args!("write {key} = {example}"))
}

pub fn table<'a>(key: &str, node: &'a Node) -> Read<&'a Node> {
    let problem = || {
        Problem::at(&node.place, format_args!("`{key}` must be a table"))
            .help(format_args!("write {key} = {{ key = value }}"))
    };
    matches!(node.value, Value::Table(_)).then_some(node).ok_or_else(problem)
}

/// Text, with `${NAME}` read from the environment. `$${` is a plain `${`.
pub fn string(key: &str, node: &Node) -> Read<String> {
    let Value::String(text) = &node.value else { return Err(expected(key, node, "text in quotes", "\"...\"")) };
    let (mut expanded, mut rest) = (String::new(), text.as_str());
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            rest = after;
            continue;
        }
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name)) else {
            let help = "write ${NAME} to read the environment, or $${ for a plain ${";
            return Err(Problem::at(&node.place, "`${` is not followed by a variable's name and `}`").help(help));
        };
        let value = std::env::var(name).map_err(|_| {
            Problem::at(&node.place, format_args!("the environment variable {name} is not set"))
                .help(format_args!("set it before running the engine: export {name}=..."))
        })?;
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}

pub fn nonempty_string(key: &str, node: &Node) -> Read<String> {
    let empty = || Problem::at(&node.place, format_args!("`{key}` is empty")).help("give it a value, or remove it");
    Some(string(key, node)?).filter(|text| !text.trim().is_empty()).ok_or_else(empty)
}

/// A number or a flag may be written as text, which lets it come from the environment.
fn unquoted(key: &str, node: &Node) -> Read<Value> {
    let Value::String(_) = node.value else { return Ok(node.value.clone()) };
    let text = string(key, node)?;
    let word = text.trim().to_ascii_lowercase();
    let number = word.parse().map(Value::Integer).ok().or_else(|| word.parse().map(Value::Float).ok());
    Ok(number.or_else(|| word.parse().map(Value::Boolean).ok()).unwrap_or(Value::String(text)))
}

pub fn flag(key: &str, node: &Node) -> Read<bool> {
    if let Value::Boolean(flag) = unquoted(key, node)? {
        Ok(flag)
    } else {
        Err(expected(key, node, "true or false", "true"))
    }
}

pub fn whole<T: TryFrom<i64>>(least: i64, most: i64) -> impl Fn(&str, &Node) -> Read<T> {
    move |key, node| {
        let problem = |range| expected(key, node, &format!("a whole number {range}"), &least.max(10).to_string());
        match unquoted(key, node)? {
            Value::Integer(number) if number >= least => {
                T::try_from(number).ok().filter(|_| number <= most).ok_or_else(|| problem(format!("up to {most}")))
            }
            _ => Err(problem(format!("of {least} or more"))),
        }
    }
}

/// Requests a second. Zero is unlimited.
pub fn rate(key: &str, node: &Node) -> Read<Option<f64>> {
    let number = match unquoted(key, node)? {
        Value::Integer(number) => number as f64,
        Value::Float(number) => number,
        _ => f64::NAN,
    };
    match number {
        0.0 => Ok(None),
        SLOWEST_RATE..=f64::MAX => Ok(Some(number)),
        _ => Err(expected(key, node, "a number of requests a second, or 0 for no limit", "0.5")),
    }
}

pub fn duration(key: &str, node: &Node) -> Read<Duration> {
    let problem = || expected(key, node, "a length of time with its unit: ms, s, m, h or d", "\"30s\"");
    let Value::String(_) = node.value else { return Err(problem()) };
    Ok(humantime::parse_duration(&string(key, node)?.to_lowercase()).map_err(|_| problem())?.min(LONGEST))
}

pub fn time_limit(key: &str, node: &Node) -> Read<Duration> {
    Some(duration(key, node)?)
        .filter(|limit| !limit.is_zero())
        .ok_or_else(|| expected(key, node, "more than zero", "\"30s\""))
}

/// Bytes. KB, MB and GB are powers of 1,024.
pub fn size(key: &str, node: &Node) -> Read<usize> {
    let problem = || expected(key, node, "a size from 1B to 2GB, with its unit: B, KB, MB or GB", "\"10MB\"");
    let Value::String(_) = node.value else { return Err(problem()) };
    let text = string(key, node)?.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).ok_or_else(problem)?);
    let shift = match unit.trim() {
        "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return Err(problem()),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| problem())? * f64::from(1 << shift);
    (1.0..=f64::from(1_u32 << 31)).contains(&bytes).then_some(bytes as usize).ok_or_else(problem)
}

pub fn regex(key: &str, node: &Node) -> Read<Regex> {
    let pattern = string(key, node)?;
    Regex::new(&pattern).map_err(|error| {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let help = if pattern.starts_with('*') {
            "this is a regex, not a glob, and it is searched anywhere in the URL: leave out the leading *".to_owned()
        } else {
            format!("to match it as plain text, write '{}'", regex::escape(&pattern))
        };
        Problem::at(&node.place, format_args!("`{pattern}` is not a valid regex: {reason}")).help(help)
    })
}

/// A host name or address. A URL or `*.name` is taken to mean its host.
pub fn domain(text: &str) -> Option<String> {
    let text = text.trim().trim_start_matches("*.").trim_start_matches('.');
    let url = match text.parse::<std::net::Ipv6Addr>() {
        Ok(address) => format!("http://[{address}]"),
        Err(_) if text.contains("://") => text.to_owned(),
        Err(_) => format!("http://{text}"),
    };
    let url = Url::parse(&url).ok().filter(|url| url.path() == "/" && url.query().is_none())?;
    Some(host_of(&url).to_owned()).filter(|host| !host.is_empty() && !host.contains(['*', ',']))
}

pub fn proxy(key: &str, node: &Node) -> Read<Url> {
    let text = string(key, node)?;
    let url = Url::parse(&if text.contains("://") { text } else { format!("http://{text}") }).ok();
    // The message never repeats the value, which may hold a password.
    url.filter(|url| url.has_host() && matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h")).ok_or_else(
        || {
            expected(
                key,
                node,
                "http, https or socks5 URLs, with any password percent-encoded",
                "[\"http://proxy.example:3128\"]",
            )
        },
    )
}

pub fn header_value(key: &str, node: &Node) -> Read<HeaderValue> {
    let text = if let Value::Integer(number) = node.value { number.to_string() } else { string(key, node)? };
    let mut value = HeaderValue::from_bytes(text.trim().as_bytes()).map_err(|_| {
        Problem::at(&node.place, format_args!("the value of `{key}` holds a line break or a control character"))
            .help("a header's value is one line of text")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

pub fn headers(node: &Node, problems: &Problems) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for entry in node.entries() {
        let name = HeaderName::try_from(&entry.key).map_err(|_| {
            Problem::at(&entry.key_place, format_args!("`{}` is not a header name", entry.key))
                .help("a name has letters, digits and hyphens, as in X-Api-Key")
        });
        if let (Some(name), Some(value)) = (problems.keep(name), problems.keep(header_value(&entry.key, &entry.node))) {
            headers.insert(name, value);
        }
    }
    headers
}

pub fn json(node: &Node, problems: &Problems) -> serde_json::Value {
    match &node.value {
        Value::String(_) => problems.keep(string("", node)).unwrap_or_default().into(),
        Value::Integer(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Boolean(flag) => (*flag).into(),
        Value::Array(items) => items.iter().map(|item| json(item, problems)).collect(),
        Value::Table(entries) => entries.iter().map(|entry| (entry.key.clone(), json(&entry.node, problems))).collect(),
    }
}

pub fn selector(key: &str, node: &Node) -> Read<String> {
    let css = nonempty_string(key, node)?;
    crate::html::Selector::parse(&css).map(|_| css).map_err(|reason| Problem::at(&node.place, reason))
}
