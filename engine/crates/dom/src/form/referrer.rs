//! The headers with which a browser says where a form comes from, under its default referrer policy.

use super::Method;

/// A browser sends only the origin in the place of a longer URL.
const MAX_REFERER_BYTES: usize = 4096;

/// The page that a form is on.
pub struct Referrer<'a> {
    /// The page's origin, such as `https://shop.example`.
    pub origin: &'a str,
    /// The path and the query of the page's URL.
    pub path_and_query: &'a str,
}

impl Referrer<'_> {
    /// Returns the `Origin` and `Referer` headers of a submission to `target_origin`. Another origin does not learn the
    /// page's path, and a plain HTTP one learns nothing of an HTTPS page.
    pub fn headers(&self, method: Method, target_origin: &str) -> Vec<(String, String)> {
        let is_downgrade = self.origin.starts_with("https:") && !target_origin.starts_with("https:");
        let is_hidden = is_downgrade || !self.origin.starts_with("http");

        let mut headers = Vec::new();
        if method == Method::Post {
            let origin = if is_hidden { "null" } else { self.origin };
            headers.push(("origin".to_owned(), origin.to_owned()));
        }
        if !is_hidden {
            let is_short = self.origin.len() + self.path_and_query.len() <= MAX_REFERER_BYTES;
            let path = if is_short && target_origin == self.origin { self.path_and_query } else { "/" };
            headers.push(("referer".to_owned(), format!("{}{path}", self.origin)));
        }
        headers
    }
}
