//! What a page says about where to go next. It is the same whether it is read from a stream of tags or from a DOM.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use url::{Position, Url};

use super::{Dom, TooComplex};
use crate::text;

pub const MAX_LINKS: usize = 250_000;

/// The links are decoded but not yet resolved.
#[derive(Debug, Default, PartialEq)]
pub struct Links {
    pub hrefs: Vec<String>,
    pub base: Option<String>,
    /// The name and content of each `<meta>` that may tell some crawler to follow no link.
    pub(super) directives: Vec<(String, String)>,
}

impl Links {
    /// The elements that [`Self::note`] reads.
    pub(super) const TAGS: [&str; 7] = ["a", "area", "frame", "iframe", "link", "base", "meta"];

    pub fn from_dom(dom: &Dom) -> Result<Self, TooComplex> {
        let (mut links, mut trees) = (Self::default(), vec![None]);
        while let Some(tree) = trees.pop() {
            for id in dom.elements(tree) {
                links.note(dom.tag(id), |name| dom.attribute(id, name).map(str::to_owned))?;
                // What is in any other template is not on the page, and its links are often placeholders.
                let shadow_root = dom.template_contents(id).filter(|_| dom.attribute(id, "shadowrootmode").is_some());
                trees.extend(shadow_root.map(Some));
            }
        }
        Ok(links)
    }

    pub(super) fn note(&mut self, tag: &str, attribute: impl Fn(&str) -> Option<String>) -> Result<(), TooComplex> {
        let lowered = |name| attribute(name).unwrap_or_default().trim().to_ascii_lowercase();
        match tag {
            "a" | "area" => self.hrefs.extend(attribute("href")),
            "frame" | "iframe" => self.hrefs.extend(attribute("src")),
            "link"
                if lowered("rel").split_ascii_whitespace().any(|word| matches!(word, "next" | "prev" | "previous")) =>
            {
                self.hrefs.extend(attribute("href"))
            }
            "base" if self.base.is_none() => self.base = attribute("href"),
            "meta" if lowered("http-equiv") == "refresh" => {
                self.hrefs.extend(attribute("content").as_deref().and_then(refresh_target).map(str::to_owned))
            }
            "meta" => {
                let content =
                    Some(lowered("content")).filter(|text| text.contains("nofollow") || text.contains("none"));
                self.directives.extend(content.map(|content| (lowered("name"), content)));
            }
            _ => {}
        }
        if self.hrefs.len() > MAX_LINKS {
            return Err(TooComplex(format!("it has more than the limit of {} links", text::grouped(MAX_LINKS as u64))));
        }
        Ok(())
    }

    /// `agent` is the name that `<meta name=...>` may use for this crawler.
    pub fn is_nofollow_for(&self, agent: &str) -> bool {
        let is_for_it = |name: &str| name == "robots" || (!name.is_empty() && name.eq_ignore_ascii_case(agent));
        self.directives.iter().any(|(name, content)| is_for_it(name) && says_nofollow(content, agent))
    }
}

/// Reads a robots `<meta>` or `X-Robots-Tag` value, which may be addressed to one crawler: `somebot: nofollow`.
pub fn says_nofollow(value: &str, agent: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let is_name = |name: &str| !name.contains(',') && !name.starts_with("max-") && name != "unavailable_after";
    let rules = match value.split_once(':').filter(|(name, _)| is_name(name.trim())) {
        Some((name, _)) if !name.trim().eq_ignore_ascii_case(agent) => return false,
        Some((_, rules)) => rules,
        None => &value,
    };
    // `max-image-preview: none` is not the rule `none`.
    rules
        .split([',', ';'])
        .filter(|rule| !rule.contains(':'))
        .flat_map(str::split_whitespace)
        .any(|rule| matches!(rule, "nofollow" | "none"))
}

/// The URL in a refresh instruction such as `5; url='next.html'`.
pub fn refresh_target(content: &str) -> Option<&str> {
    let content = content.trim_ascii_start();
    let rest = content.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if rest.len() == content.len() || !rest.starts_with(|c: char| matches!(c, ';' | ',') || c.is_ascii_whitespace()) {
        return None;
    }
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix([';', ',']).unwrap_or(rest).trim_ascii_start();
    let labelled = rest.split_at_checked(3).filter(|(label, _)| label.eq_ignore_ascii_case("url"));
    let url =
        labelled.and_then(|(_, after)| after.trim_ascii_start().strip_prefix('=')).unwrap_or(rest).trim_ascii_start();
    let url = match url.chars().next()? {
        quote @ ('"' | '\'') => url[1..].split(quote).next()?,
        _ => url,
    };
    Some(url)
}

/// How much of a base a link's meaning depends on.
#[derive(Clone, Copy)]
pub enum BaseScope {
    Nothing,
    Origin,
    Folder,
}

impl BaseScope {
    pub const ALL: [Self; 3] = [Self::Nothing, Self::Origin, Self::Folder];

    /// None if it may depend on all of the base.
    pub fn of(href: &str) -> Option<Self> {
        match href.as_bytes().first()? {
            b'/' => Some(Self::Origin),
            _ if href.starts_with("https://") || href.starts_with("http://") => Some(Self::Nothing),
            first if (first.is_ascii_alphanumeric() || *first == b'.') && !href.contains(':') => Some(Self::Folder),
            _ => None,
        }
    }

    pub fn part_of(self, base: &Url) -> &str {
        match self {
            Self::Nothing => "",
            Self::Origin => &base[..Position::BeforePath],
            Self::Folder => base[..Position::AfterPath].trim_end_matches(|c| c != '/'),
        }
    }
}

/// Resolves a link as a browser does on a page in this encoding: its query is sent in that encoding too.
pub fn resolve(base: &Url, href: &str, encoding: &'static Encoding) -> Option<Url> {
    let encode: &dyn Fn(&str) -> Cow<[u8]> = &|text| encoding.encode(text).0;
    Url::options().base_url(Some(base)).encoding_override((encoding != UTF_8).then_some(encode)).parse(href).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_means_the_same_on_bases_that_share_what_it_reaches() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut text =
            |pieces: &[&str]| (0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let mut compared = 0;
        for _ in 0..20_000 {
            let href = text(&["/", "\\", ".", "..", "a", "?", "#", " ", "\t", "http:", "http://", "https://", "%2e"]);
            let [one, other] = [(); 2].map(|()| {
                let (host, rest) = (text(&["", "", "", "", "b"]), text(&["/", "x", "?", "#"]));
                Url::parse(&format!("http://a{host}/{rest}")).unwrap()
            });
            if BaseScope::of(&href).is_some_and(|reach| reach.part_of(&one) == reach.part_of(&other)) {
                assert_eq!(resolve(&one, &href, UTF_8), resolve(&other, &href, UTF_8), "{href:?} on {one} and {other}");
                compared += 1;
            }
        }
        assert!(compared > 2000);
    }

    #[test]
    fn refresh_instructions_are_read_as_the_standard_says() {
        for (content, url) in [
            ("0;url=/a", Some("/a")),
            (" 1.5 , URL = \"/a b\" junk", Some("/a b")),
            ("3 /a", Some("/a")),
            ("0; urlish.html", Some("urlish.html")),
            ("30", None),
            ("url=/a", None),
        ] {
            assert_eq!(refresh_target(content), url, "{content}");
        }
    }

    #[test]
    fn nofollow_counts_only_when_it_is_meant_for_this_crawler() {
        for value in ["nofollow", "NOINDEX,NOFOLLOW", "none", "bot: nofollow", "max-snippet: 5, nofollow"] {
            assert!(says_nofollow(value, "Bot"), "{value}");
        }
        for value in
            ["noindex, follow", "otherbot: nofollow", "max-image-preview: none", "index, max-image-preview:none"]
        {
            assert!(!says_nofollow(value, "Bot"), "{value}");
        }
    }
}
