//! Reads and replaces one parameter in a URL's query. The other parameters are left as they are written.

/// Returns the first value of a parameter that is a whole number.
pub fn number(url: &str, name: &str) -> Option<u64> {
    let prefix = format!("{}=", percent_encode(name));
    pairs(url).filter_map(|pair| pair.strip_prefix(&prefix)).find_map(|value| value.parse().ok())
}

/// Returns whether a URL has a parameter.
pub fn has(url: &str, name: &str) -> bool {
    let prefix = format!("{}=", percent_encode(name));
    pairs(url).any(|pair| pair.starts_with(&prefix))
}

/// Returns a relative link, starting with `?`, that has the URL's other parameters and then `name=value`.
pub fn with_parameter(url: &str, name: &str, value: &str) -> String {
    let name = percent_encode(name);
    let mut link = String::from("?");
    for pair in pairs(url) {
        if pair.split('=').next() != Some(&name) {
            link.push_str(pair);
            link.push('&');
        }
    }
    format!("{link}{name}={}", percent_encode(value))
}

/// Returns the `name=value` pairs of a URL's query, still encoded.
fn pairs(url: &str) -> impl Iterator<Item = &str> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    query.split('&').filter(|pair| !pair.is_empty())
}

/// Encodes a name or a value. Brackets are kept, as people write them in names such as `page[number]`.
fn percent_encode(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~[]".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}
