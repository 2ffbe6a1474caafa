//! Where a crawl starts: URLs as people type them.

use url::Url;

use crate::policy::domain::{DEMO_HOST, host_of, is_address, is_localhost};
use crate::policy::traps::MAX_URL_BYTES;

/// Reads a URL, or a bare domain, which gets `https://`. The error says what is wrong, and never repeats the text.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{1a}');
    let mut text = text.trim_matches(is_padding);
    for (open, close) in [('"', '"'), ('\'', '\''), ('<', '>'), ('“', '”'), ('‘', '’')] {
        text =
            text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).unwrap_or(text).trim_matches(is_padding);
    }
    if text.len() > MAX_URL_BYTES {
        return Err("it is longer than 8KB");
    }
    if text
        .split('?')
        .next()
        .is_some_and(|start| [" http://", " https://", ",http://", ",https://"].iter().any(|next| start.contains(next)))
    {
        return Err("it is more than one URL");
    }
    let has_scheme = has_scheme(text);
    let parsed = if has_scheme {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{}", text.strip_prefix("//").unwrap_or(text)))
    };
    let mut url = parsed.map_err(|_| "it is not a URL or a domain")?;
    let host = host_of(&url);
    if !matches!(url.scheme(), "http" | "https") {
        return Err("only http and https URLs can be crawled");
    }
    // The URL parser reads "3.50" as an address, "me@shop.example" as a login, and any one word as a host.
    let is_domain = is_localhost(host) || if is_address(host) { text.contains(host) } else { host.contains('.') };
    let is_plain =
        host.starts_with('[') || host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if !is_plain
        || (!has_scheme
            && (!is_domain || !url.username().is_empty() || text.starts_with('/') && !text.starts_with("//")))
    {
        return Err("it is not a URL or a domain");
    }
    if host == DEMO_HOST && url.port().is_none() {
        url.set_scheme("http").map_err(|()| "it is not a URL or a domain")?;
    }
    url.set_fragment(None);
    Ok(url)
}

fn has_scheme(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
