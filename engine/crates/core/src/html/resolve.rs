//! Resolves links against a base URL, and tells which part of the base a link depends on.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use url::{Position, Url};

use crate::policy::traps::is_route;

/// The part of a base URL that a link's target depends on.
///
/// A link resolves to the same URL on all bases that share this part, so it need not be resolved again on each page.
#[derive(Clone, Copy)]
pub enum BaseScope {
    /// The link is absolute.
    Nothing,
    /// The link starts with `/`, so it depends at most on what comes before the base's path.
    Origin,
    /// The link is a relative path, so it depends on the base up to the last `/` of its path.
    Folder,
}

impl BaseScope {
    /// Every scope, in the order of the discriminants.
    pub const ALL: [Self; 3] = [Self::Nothing, Self::Origin, Self::Folder];

    /// Returns the scope of a link, or `None` if the link may depend on all of the base.
    pub fn from_href(href: &str) -> Option<Self> {
        match href.as_bytes().first()? {
            b'/' => Some(Self::Origin),
            _ if href.starts_with("https://") || href.starts_with("http://") => Some(Self::Nothing),
            first if (first.is_ascii_alphanumeric() || *first == b'.') && !href.contains(':') => Some(Self::Folder),
            _ => None,
        }
    }

    /// Returns the prefix of `base` that this scope covers.
    pub fn part_of(self, base: &Url) -> &str {
        match self {
            Self::Nothing => "",
            Self::Origin => &base[..Position::BeforePath],
            Self::Folder => base[..Position::AfterPath].trim_end_matches(|c| c != '/'),
        }
    }
}

/// Returns the host of a link to a web address, if that is plain to see without parsing the link.
///
/// Such a link is sure to resolve, on any web page, to an HTTP or HTTPS URL with exactly this host.
pub fn plain_host(href: &str) -> Option<&str> {
    let after_scheme = href.strip_prefix("https:").or_else(|| href.strip_prefix("http:")).unwrap_or(href);
    let after_slashes = after_scheme.strip_prefix("//")?;
    let length =
        after_slashes.bytes().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-')).count();
    let (host, rest) = after_slashes.split_at(length);

    let is_whole_authority = rest.is_empty() || rest.starts_with(['/', '?', '#']);
    // A host whose last label is a number is an IP address, which has many spellings.
    let is_name = host.rsplit('.').next().is_some_and(|label| label.starts_with(|c: char| c.is_ascii_lowercase()));
    // A label with the prefix of Punycode may be invalid.
    (is_whole_authority && is_name && !host.contains("xn--")).then_some(host)
}

/// Resolves a link such as `/shop/p-1.html` by joining text, which is several times as fast as [`resolve`].
///
/// It gives `None` unless the link is a path that needs no encoding or normalising, and `base` is a plain web address.
pub fn resolve_plain_path(base: &Url, href: &str) -> Option<String> {
    let is_plain_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'/' | b'-' | b'_' | b'.');
    let is_plain_path = href.starts_with('/') && !href.starts_with("//") && href.bytes().all(is_plain_byte);
    let has_dot_segment = || href.as_bytes().windows(2).any(|pair| pair == b"/.");
    let is_plain_base =
        matches!(base.scheme(), "http" | "https") && base.username().is_empty() && base.password().is_none();

    (is_plain_path && !has_dot_segment() && is_plain_base).then(|| [&base[..Position::BeforePath], href].concat())
}

/// Resolves a link as a browser does on a page in this encoding: its query is sent in that encoding too.
pub fn resolve(base: &Url, href: &str, encoding: &'static Encoding) -> Option<Url> {
    let encode: &dyn Fn(&str) -> Cow<[u8]> = &|text| encoding.encode(text).0;
    let mut options = Url::options().base_url(Some(base));
    if encoding != UTF_8 {
        options = options.encoding_override(Some(encode));
    }
    options.parse(href).ok()
}

/// Removes what follows the `#` of a link, unless it is a route. The `#` stays, since white space before it is part of
/// the URL.
pub fn without_fragment_text(href: &str) -> &str {
    match memchr::memchr(b'#', href.as_bytes()) {
        Some(position) if !is_route(&href[position + 1..]) => &href[..=position],
        _ => href,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(rng: &mut fastrand::Rng, pieces: &[&str]) -> String {
        let count = rng.usize(..5);
        (0..count).map(|_| pieces[rng.usize(..pieces.len())]).collect()
    }

    fn random_base(rng: &mut fastrand::Rng) -> Url {
        let host_suffix = random_text(rng, &["", "", "", "", "b"]);
        let path = random_text(rng, &["/", "x", "?", "#"]);
        Url::parse(&format!("http://a{host_suffix}/{path}")).unwrap()
    }

    #[test]
    fn a_link_resolves_the_same_on_bases_that_share_its_scope() {
        const PIECES: &[&str] =
            &["/", "\\", ".", "..", "a", "?", "#", " ", "\t", "http:", "http://", "https://", "%2e"];
        let mut rng = fastrand::Rng::with_seed(7);
        let mut compared = 0;

        for _ in 0..20_000 {
            let href = random_text(&mut rng, PIECES);
            let one = random_base(&mut rng);
            let other = random_base(&mut rng);
            if BaseScope::from_href(&href).is_some_and(|scope| scope.part_of(&one) == scope.part_of(&other)) {
                assert_eq!(resolve(&one, &href, UTF_8), resolve(&other, &href, UTF_8), "{href:?} on {one} and {other}");
                compared += 1;
            }
        }

        assert!(compared > 2000);
    }

    #[test]
    fn a_plain_path_resolves_as_the_parser_resolves_it() {
        const PIECES: &[&str] = &["/", "/", "a", "B-_1", ".", "..", "\\", "%2e", "?", "#", " ", "é"];
        let mut rng = fastrand::Rng::with_seed(9);
        let mut compared = 0;

        for _ in 0..20_000 {
            let href = format!("/{}", random_text(&mut rng, PIECES));
            let base = random_base(&mut rng);
            if let Some(joined) = resolve_plain_path(&base, &href) {
                assert_eq!(resolve(&base, &href, UTF_8).unwrap().as_str(), joined, "{href:?} on {base}");
                compared += 1;
            }
        }

        assert!(compared > 2000);
        assert_eq!(resolve_plain_path(&Url::parse("http://user@a/").unwrap(), "/b"), None);
    }

    #[test]
    fn a_plain_host_is_the_one_that_the_link_resolves_to() {
        const PIECES: &[&str] =
            &["a", "b.c", ".", "-", "1", "0x1", "xn--", "A", "é", ":", "@", "/", "\\", "?", "#", "\t"];
        let mut rng = fastrand::Rng::with_seed(8);
        let mut compared = 0;

        for _ in 0..20_000 {
            let start = rng.choice(["http://", "https://", "//", "http:", "/", "ftp://"]).unwrap();
            let href = format!("{start}{}", random_text(&mut rng, PIECES));
            if let Some(host) = plain_host(&href) {
                let url = resolve(&random_base(&mut rng), &href, UTF_8).unwrap();
                assert_eq!(url.host_str(), Some(host), "{href:?}");
                assert!(url.scheme().starts_with("http"), "{href:?}");
                compared += 1;
            }
        }

        assert!(compared > 300);
    }
}
