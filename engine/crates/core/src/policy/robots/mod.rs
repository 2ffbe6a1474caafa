//! robots.txt, by RFC 9309, with `Crawl-delay` and `Sitemap`.

use std::time::Duration;

use bincode::{Decode, Encode};
use memchr::memmem;

/// The RFC asks that at least 500 KiB be read. Whole lines up to here count, and the rest is ignored.
pub const MAX_BYTES: usize = 512 << 10;
const MAX_DELAY: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Robots {
    /// Longest first, and `Allow` first among equals, so the first match decides.
    rules: Vec<PathRule>,
    pub crawl_delay: Option<Duration>,
    pub sitemaps: Vec<String>,
}

#[derive(Clone, Debug, Encode, Decode)]
struct PathRule {
    pattern: Vec<u8>,
    allow: bool,
}

/// What the groups for one user agent say.
#[derive(Default)]
struct Group {
    exists: bool,
    /// Whether the lines being read belong to it.
    open: bool,
    /// Whether one of the `User-agent` lines just above names it, with no other line between.
    just_named: bool,
    rules: Vec<PathRule>,
    delay: Option<Duration>,
}

/// The name that robots.txt knows a user agent by: `Bot` in `Bot/1.0` and in `Mozilla/5.0 (compatible; Bot/1.0)`.
pub fn product_token(user_agent: &str) -> &str {
    let name = user_agent.split_once("compatible;").map_or(user_agent, |(_, rest)| rest).trim_start();
    name.split(|c: char| !(c.is_ascii_alphanumeric() || c == '-' || c == '_')).next().unwrap_or_default()
}

impl Robots {
    pub fn parse(file: &[u8], user_agent: &str) -> Self {
        let token = product_token(user_agent);
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let file = match file.get(..=MAX_BYTES) {
            Some(start) => &start[..start.iter().rposition(is_line_end).unwrap_or(0)],
            None => file,
        };
        let (mut own, mut any, mut sitemaps) = (Group::default(), Group::default(), Vec::new());
        let (mut after_rule, mut after_agent) = (false, false);
        for (key, value) in file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file).split(is_line_end).filter_map(directive)
        {
            let text = String::from_utf8_lossy(value);
            match key.as_str() {
                "useragent" => {
                    let is_any = text.split_whitespace().next() == Some("*");
                    let is_own = !token.is_empty() && product_token(&text).eq_ignore_ascii_case(token);
                    for (group, named) in [(&mut own, is_own), (&mut any, is_any)] {
                        group.open = named || (group.open && !after_rule);
                        group.just_named = named || (group.just_named && after_agent);
                        group.exists |= named;
                    }
                    after_rule = false;
                }
                "allow" | "disallow" => {
                    after_rule = true;
                    for group in [&mut own, &mut any].into_iter().filter(|group| group.open && !value.is_empty()) {
                        group.rules.push(PathRule { pattern: normalize(value, Side::Pattern), allow: key == "allow" });
                    }
                }
                // The RFC has no such line, so it ends no group; but it is meant only for the agents right above it.
                "crawldelay" => {
                    for group in [&mut own, &mut any].into_iter().filter(|group| group.just_named) {
                        group.delay = group.delay.max(delay(&text));
                    }
                }
                "sitemap" if !value.is_empty() => sitemaps.push(text.into_owned()),
                _ => {}
            }
            after_agent = key == "useragent";
        }
        let Group { mut rules, delay, .. } = if own.exists { own } else { any };
        rules.sort_by_key(|rule| std::cmp::Reverse((rule.pattern.len(), rule.allow)));
        Self { rules, crawl_delay: delay, sitemaps }
    }

    /// `path` includes the query.
    pub fn allows(&self, path: &str) -> bool {
        if self.rules.is_empty() || path == "/robots.txt" {
            return true;
        }
        let path = normalize(path.as_bytes(), Side::Path);
        self.rules.iter().find(|rule| matches(&rule.pattern, &path)).is_none_or(|rule| rule.allow)
    }
}

/// A line's key, as lower-case letters, and its value. A forgotten colon is forgiven.
fn directive(line: &[u8]) -> Option<(String, &[u8])> {
    let line = line.split(|&byte| byte == b'#').next()?.trim_ascii();
    let gap = line.iter().position(|&byte| byte == b':').or_else(|| line.iter().position(u8::is_ascii_whitespace))?;
    let key =
        line[..gap].iter().filter(|byte| !b"-_ \t".contains(byte)).map(|byte| char::from(byte.to_ascii_lowercase()));
    Some((key.collect(), line[gap + 1..].trim_ascii()))
}

fn delay(text: &str) -> Option<Duration> {
    let seconds: f64 = text.trim_end_matches(['s', ' ']).replace(',', ".").parse().ok()?;
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_DELAY.as_secs_f64())))
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Pattern,
    Path,
}

/// Brings both sides to one spelling: unreserved characters plain, delimiters as written, everything else escaped. A
/// literal `*` or `$` is escaped too, which leaves the plain ones to be wildcards.
fn normalize(text: &[u8], side: Side) -> Vec<u8> {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    let mut normal = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((&first, after)) = rest.split_first() {
        let digit = |at: usize| char::from(*after.get(at)?).to_digit(16);
        let escaped = digit(0).zip(digit(1)).filter(|_| first == b'%').map(|(high, low)| (high * 16 + low) as u8);
        rest = &after[if escaped.is_some() { 2 } else { 0 }..];
        let byte = escaped.unwrap_or(first);
        let is_wildcard = side == Side::Pattern && (byte == b'*' || (byte == b'$' && rest.is_empty()));
        if is_unreserved(byte) || (escaped.is_none() && (is_wildcard || b":/?[]@!&()+,;=".contains(&byte))) {
            normal.push(byte);
        } else {
            normal.extend(format!("%{byte:02X}").bytes());
        }
    }
    normal
}

/// Takes each piece between wildcards at its first place, which never needs to backtrack.
fn matches(pattern: &[u8], path: &[u8]) -> bool {
    let (pattern, anchored) = pattern.strip_suffix(b"$").map_or((pattern, false), |pattern| (pattern, true));
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let Some(mut rest) = path.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return !anchored || rest.is_empty() };
    for piece in pieces {
        let Some(at) = memmem::find(rest, piece) else { return false };
        rest = &rest[at + piece.len()..];
    }
    if anchored { rest.ends_with(last) } else { memmem::find(rest, last).is_some() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(file: &str) -> Robots {
        Robots::parse(file.as_bytes(), "Mozilla/5.0 (compatible; PriceBot/2.1)")
    }

    #[test]
    fn each_file_allows_and_bars_the_right_paths() {
        for (file, allowed, barred) in [
            ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/ /a/b/c /A", "/a /ab /a/c"),
            ("User-agent: *\nDisallow: /x\nAllow: /x", "/x", ""),
            ("User-agent: *\nDisallow: /", "/robots.txt", "/ /x"),
            ("User-agent: *\nDisallow: /*.zip$\nDisallow: /*?*sort=", "/a.zip?x /sort=", "/a/b.zip /c?p=1&sort=up"),
            ("User-agent: *\nDisallow: /\nUser-agent: pricebot/1.0\nDisallow: /b", "/a", "/b"),
            ("User-agent: pricebot\nUser-agent: other\nDisallow: /a\nUser-agent: third\nDisallow: /b", "/b", "/a"),
            ("User-agent: pricebot\nDisallow:\n\nUser-agent: *\nDisallow: /", "/a", ""),
            ("User-agent: pricebot\nSitemap: /s\n\nUser-agent: other\nDisallow: /a", "/b", "/a"),
            ("User-agent: price\nUser-agent: pricebot-news\nDisallow: /", "/a", ""),
            ("Disallow: /a\nUser-agent: *\nDisallow: /b", "/a", "/b"),
            ("\u{feff}user agent : * # all\r\n  DISALLOW /a # old\r", "/b", "/a"),
            ("User-agent: *\nDisallow: /ü\nDisallow: /%7ea\nDisallow: /b%2fc", "/b/c", "/%c3%bc /~a /%7Ea /b%2Fc"),
            ("User-agent: *\nDisallow: /a%2A\nDisallow: /b$c\nDisallow: /d e", "/ax /b", "/a* /b$c /d%20e"),
        ] {
            let robots = parse(file);
            assert!(allowed.split_whitespace().all(|path| robots.allows(path)), "{file:?} allows {allowed}");
            assert!(!barred.split_whitespace().any(|path| robots.allows(path)), "{file:?} bars {barred}");
        }
    }

    #[test]
    fn crawl_delay_belongs_to_the_agents_above_it() {
        let delay = |file| parse(file).crawl_delay.map(|delay| delay.as_secs_f64());
        assert_eq!(delay("User-agent: *\nDisallow: /a\nCrawl-delay: 0.25"), Some(0.25));
        assert_eq!(delay("User-agent: *\nCrawl-delay: 1\n\nUser-agent: slow\nCrawl-delay: 60"), Some(1.0));
        assert_eq!(delay("User-agent: *\nCrawl-delay: 1e99"), Some(3600.0));
        assert_eq!(delay("User-agent: *\nCrawl-delay: NaN\nCrawl-delay: -1"), None);
    }

    #[test]
    fn a_line_cut_by_the_size_limit_is_not_half_obeyed() {
        let start = "User-agent: *\nDisallow: /early\n";
        let robots = parse(&format!("{start}#{}\nDisallow: /late", "x".repeat(MAX_BYTES - start.len() - 13)));
        assert!(!robots.allows("/early") && robots.allows("/other"));
    }

    #[test]
    fn matching_agrees_with_a_backtracking_reference() {
        fn reference(pattern: &[u8], path: &[u8]) -> bool {
            match pattern {
                [] => true,
                [b'$'] => path.is_empty(),
                [b'*', rest @ ..] => (0..=path.len()).any(|skip| reference(rest, &path[skip..])),
                [byte, rest @ ..] => path.first() == Some(byte) && reference(rest, &path[1..]),
            }
        }
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..50_000 {
            let mut word = |letters: &[u8]| (0..rng.usize(..7)).map(|_| letters[rng.usize(..letters.len())]).collect();
            let (mut pattern, path): (Vec<u8>, Vec<u8>) = (word(b"ab/**"), word(b"ab/"));
            pattern.extend(rng.bool().then_some(b'$'));
            assert_eq!(matches(&pattern, &path), reference(&pattern, &path), "{pattern:?} {path:?}");
        }
    }
}
