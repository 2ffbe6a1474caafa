//! Decides which of a file's links are written.

use std::rc::Rc;

use scrape_plugin_sdk::parse_url;

/// A longer URL is not linked to. One URL can be used many times, so its length multiplies.
pub const MAX_URL_BYTES: usize = 2048;

/// Returns a link in the file at `base` as an absolute URL, if it is a web or mail address.
pub fn resolve(link: &str, base: &str) -> Option<Rc<str>> {
    let url = parse_url(link, Some(base)).filter(|url| url.len() <= MAX_URL_BYTES)?;
    ["http:", "https:", "mailto:"].iter().any(|scheme| url.starts_with(scheme)).then(|| url.into())
}
