//! Parses robots.txt by RFC 9309, with `Crawl-delay` and `Sitemap`. Any bytes are accepted: a line that cannot be
//! understood is ignored.

mod agent;
mod pattern;

use std::cmp::Reverse;
use std::time::Duration;

pub use agent::product_token;
use bincode::{Decode, Encode};
use pattern::{matches, normalize_path, normalize_pattern};

/// How much of a file is read; the RFC asks for at least 500 KiB. Only whole lines within the limit count.
pub const MAX_BYTES: usize = 512 << 10;
/// A longer `Crawl-delay` is shortened to this.
const MAX_DELAY: Duration = Duration::from_secs(3600);
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What one robots.txt says to one user agent. The default allows everything.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Robots {
    /// The rules, longest first and `Allow` first among equals, so that the first match decides.
    rules: Vec<PathRule>,
    /// The least time between two requests.
    pub crawl_delay: Option<Duration>,
    /// The sitemap URLs, as the file writes them.
    pub sitemaps: Vec<String>,
}

/// An `Allow` or `Disallow` line.
#[derive(Clone, Debug, Encode, Decode)]
struct PathRule {
    pattern: Vec<u8>,
    allow: bool,
}

impl Robots {
    /// Reads the groups that name `user_agent`, or the groups for `*` if none does.
    pub fn parse(file: &[u8], user_agent: &str) -> Self {
        let file = truncate_to_limit(file);
        let file = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file);

        let mut parser = Parser { token: product_token(user_agent), ..Parser::default() };
        for directive in file.split(is_line_end).filter_map(Directive::parse) {
            parser.read(&directive);
        }

        let mut group = if parser.specific.exists { parser.specific } else { parser.wildcard };
        group.rules.sort_by_key(|rule| Reverse((rule.pattern.len(), rule.allow)));
        Self { rules: group.rules, crawl_delay: group.delay, sitemaps: parser.sitemaps }
    }

    /// Returns whether `path`, which includes the query, may be requested.
    pub fn allows(&self, path: &str) -> bool {
        if self.rules.is_empty() || path == "/robots.txt" {
            return true;
        }
        let path = normalize_path(path.as_bytes());
        let deciding_rule = self.rules.iter().find(|rule| matches(&rule.pattern, &path));
        deciding_rule.is_none_or(|rule| rule.allow)
    }
}

/// The state of a pass over the file.
#[derive(Default)]
struct Parser<'a> {
    /// The crawler's product token.
    token: &'a str,
    /// The groups that name the crawler.
    specific: Group,
    /// The groups for `*`.
    wildcard: Group,
    sitemaps: Vec<String>,
    /// Whether a rule has come since the last `User-agent` line, so that the next such line starts a new group.
    after_rule: bool,
    /// Whether the previous directive was a `User-agent` line.
    after_agent: bool,
}

/// All the groups for one user agent, merged.
#[derive(Default)]
struct Group {
    /// Whether any `User-agent` line has named the agent.
    exists: bool,
    /// Whether the rules being read apply to the agent.
    is_open: bool,
    /// Whether the latest unbroken run of `User-agent` lines names the agent.
    is_just_named: bool,
    rules: Vec<PathRule>,
    delay: Option<Duration>,
}

impl Parser<'_> {
    fn read(&mut self, directive: &Directive) {
        let text = String::from_utf8_lossy(directive.value);
        match directive.key.as_str() {
            "useragent" => self.read_user_agent(&text),
            "allow" => self.read_rule(directive.value, true),
            "disallow" => self.read_rule(directive.value, false),
            "crawldelay" => self.read_crawl_delay(&text),
            "sitemap" if !text.is_empty() => self.sitemaps.push(text.into_owned()),
            _ => {}
        }
        self.after_agent = directive.key == "useragent";
    }

    fn read_user_agent(&mut self, agent: &str) {
        let is_wildcard = agent.split_whitespace().next() == Some("*");
        let is_crawler = !self.token.is_empty() && product_token(agent).eq_ignore_ascii_case(self.token);
        for (group, is_named) in [(&mut self.specific, is_crawler), (&mut self.wildcard, is_wildcard)] {
            group.is_open = is_named || (group.is_open && !self.after_rule);
            group.is_just_named = is_named || (group.is_just_named && self.after_agent);
            group.exists |= is_named;
        }
        self.after_rule = false;
    }

    fn read_rule(&mut self, pattern: &[u8], allow: bool) {
        self.after_rule = true;
        if pattern.is_empty() {
            return;
        }
        for group in [&mut self.specific, &mut self.wildcard] {
            if group.is_open {
                group.rules.push(PathRule { pattern: normalize_pattern(pattern), allow });
            }
        }
    }

    /// The RFC has no `Crawl-delay`, so the line ends no group. Sites mean it only for the agents right above it.
    fn read_crawl_delay(&mut self, text: &str) {
        let delay = parse_delay(text);
        for group in [&mut self.specific, &mut self.wildcard] {
            if group.is_just_named {
                group.delay = group.delay.max(delay);
            }
        }
    }
}

/// One `key: value` line.
struct Directive<'a> {
    /// The key in lower case, without hyphens, underscores or spaces.
    key: String,
    value: &'a [u8],
}

impl<'a> Directive<'a> {
    /// Splits a line at its colon, or at its first space if the colon was forgotten.
    fn parse(line: &'a [u8]) -> Option<Self> {
        let line = line.split(|&byte| byte == b'#').next()?.trim_ascii();
        let colon = line.iter().position(|&byte| byte == b':');
        let separator = colon.or_else(|| line.iter().position(u8::is_ascii_whitespace))?;

        let key = line[..separator]
            .iter()
            .filter(|byte| !b"-_ \t".contains(byte))
            .map(|byte| char::from(byte.to_ascii_lowercase()))
            .collect();
        Some(Self { key, value: line[separator + 1..].trim_ascii() })
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Returns the whole lines within [`MAX_BYTES`]. Half of a rule would match more paths than the site meant.
fn truncate_to_limit(file: &[u8]) -> &[u8] {
    if file.len() <= MAX_BYTES {
        return file;
    }
    let last_line_end = file[..=MAX_BYTES].iter().rposition(is_line_end).unwrap_or(0);
    &file[..last_line_end]
}

/// Parses a positive number of seconds. A decimal comma and a trailing `s` are accepted.
fn parse_delay(text: &str) -> Option<Duration> {
    let number = text.trim_end_matches(['s', ' ']).replace(',', ".");
    let seconds: f64 = number.parse().ok()?;
    if seconds > 0.0 { Some(Duration::from_secs_f64(seconds.min(MAX_DELAY.as_secs_f64()))) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(file: &str) -> Robots {
        Robots::parse(file.as_bytes(), "Mozilla/5.0 (compatible; PriceBot/2.1)")
    }

    #[test]
    fn each_file_allows_and_disallows_the_right_paths() {
        for (file, allowed, disallowed) in [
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
            assert!(!disallowed.split_whitespace().any(|path| robots.allows(path)), "{file:?} disallows {disallowed}");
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
    fn a_line_that_crosses_the_size_limit_is_ignored() {
        let start = "User-agent: *\nDisallow: /early\n";
        let robots = parse(&format!("{start}#{}\nDisallow: /late", "x".repeat(MAX_BYTES - start.len() - 13)));
        assert!(!robots.allows("/early") && robots.allows("/other"));
    }
}
