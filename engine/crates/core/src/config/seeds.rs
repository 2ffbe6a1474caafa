//! Parses URLs as people type and paste them. An error never repeats the text, which may hold a password.

use url::Url;

use crate::policy::domain::{DEMO_HOST, host_of, is_address, is_localhost};
use crate::policy::traps::MAX_URL_BYTES;

const NOT_A_URL: &str = "it is not a URL or a domain";
/// The pairs of characters that a pasted URL may be enclosed in.
const ENCLOSING_PAIRS: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('<', '>'), ('“', '”'), ('‘', '’')];
/// The ways in which a second URL starts on the same line.
const SECOND_URL_STARTS: [&str; 4] = [" http://", " https://", ",http://", ",https://"];

/// Parses a URL, or a bare domain, which gets `https://`. The fragment is removed. The error says what is wrong.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let mut url = parse_with_fragment(text)?;
    url.set_fragment(None);
    Ok(url)
}

/// Does what [`parse_url`] does, but keeps the fragment, which a page that is rendered may need.
pub fn parse_with_fragment(text: &str) -> Result<Url, &'static str> {
    let text = trim_padding_and_quotes(text);
    if text.len() > MAX_URL_BYTES {
        return Err("it is longer than 8KB");
    }
    if has_second_url(text) {
        return Err("it is more than one URL");
    }

    let has_scheme = has_scheme(text);
    let parsed = if has_scheme {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{}", text.strip_prefix("//").unwrap_or(text)))
    };
    let mut url = parsed.map_err(|_| NOT_A_URL)?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("only http and https URLs can be crawled");
    }
    if !is_valid_host(host_of(&url)) {
        return Err(NOT_A_URL);
    }
    if !has_scheme && !starts_with_domain(text, &url) {
        return Err(NOT_A_URL);
    }

    // The demo site is served without TLS.
    if host_of(&url) == DEMO_HOST && url.port().is_none() {
        url.set_scheme("http").map_err(|()| NOT_A_URL)?;
    }
    Ok(url)
}

fn trim_padding_and_quotes(text: &str) -> &str {
    let mut text = text.trim_matches(is_padding);
    for (opening, closing) in ENCLOSING_PAIRS {
        if let Some(after_opening) = text.strip_prefix(opening)
            && let Some(enclosed) = after_opening.strip_suffix(closing)
        {
            text = enclosed.trim_matches(is_padding);
        }
    }
    text
}

/// Returns whether `c` is white space, a byte order mark, a zero-width or direction mark, or DOS's end-of-file mark.
fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{1a}')
}

/// Returns whether another URL follows the first. One inside the query does not count, since it may be a parameter.
fn has_second_url(text: &str) -> bool {
    let before_query = text.split('?').next().unwrap_or_default();
    SECOND_URL_STARTS.iter().any(|start| before_query.contains(start))
}

fn has_scheme(text: &str) -> bool {
    let Some((scheme, _)) = text.split_once("://") else { return false };
    !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Returns whether `host` is an IPv6 address, or has only characters that real host names have.
fn is_valid_host(host: &str) -> bool {
    host.starts_with('[') || host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

/// Returns whether `text`, which has no scheme and was parsed as `url`, really starts with a domain or an address.
///
/// The URL parser reads `3.50` as an address, `me@shop.example` as a login, and any one word or path as a host.
fn starts_with_domain(text: &str, url: &Url) -> bool {
    let is_path = text.starts_with('/') && !text.starts_with("//");
    if is_path || !url.username().is_empty() {
        return false;
    }

    let host = host_of(url);
    if is_localhost(host) {
        return true;
    }
    if is_address(host) { text.contains(host) } else { host.contains('.') }
}
