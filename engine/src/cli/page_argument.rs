//! An argument that names one page, by its URL or as a file.

use anyhow::Result;
use scrape_core::config::seeds;
use scrape_core::model::Cause;
use scrape_core::policy::domain::strip_login;
use url::Url;

use super::errors::usage_error;
use crate::pipeline::single::NotFetched;

/// Endings which show that an argument such as `saved.html` is meant as a file, and not as a domain.
const FILE_EXTENSIONS: [&str; 11] =
    [".html", ".htm", ".json", ".xml", ".txt", ".js", ".ts", ".toml", ".wasm", ".pdf", ".docx"];

/// Returns the URL of a page that is not a file which exists.
pub fn url_of_page(page: &str) -> Result<Url> {
    if looks_like_file(page) {
        let help = "name a saved page, or write a whole URL with https://";
        return Err(usage_error(format_args!("there is no file {page}"), help));
    }
    parse_with_fragment(page)
}

/// Parses a URL or a domain from the command line, and removes any user name, password and fragment from it.
pub fn parse_url(text: &str) -> Result<Url> {
    let mut url = parse_with_fragment(text)?;
    url.set_fragment(None);
    Ok(url)
}

fn parse_with_fragment(text: &str) -> Result<Url> {
    let help = "write a whole URL, such as https://shop.example/";
    let mut url = seeds::parse_with_fragment(text)
        .map_err(|reason| usage_error(format_args!("`{text}` cannot be used: {reason}"), help))?;
    strip_login(&mut url);
    Ok(url)
}

/// Returns whether an argument is more likely a mistyped path than a URL without its scheme.
fn looks_like_file(text: &str) -> bool {
    if text.contains("://") {
        return false;
    }
    let first_segment = text.split('/').next().unwrap_or_default();
    let has_file_extension = FILE_EXTENSIONS.iter().any(|extension| first_segment.ends_with(extension));
    let could_be_host = first_segment.trim_matches('.').contains(['.', ':']);
    has_file_extension || !could_be_host
}

/// Adds a way round to the error for a page that robots.txt disallows.
pub fn with_robots_hint(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<NotFetched>() {
        Some(NotFetched { cause: Cause::Robots, .. }) => {
            anyhow::anyhow!("{error}; if the site is yours, add --set crawl.robots=false")
        }
        _ => error,
    }
}
