//! Endless families of URLs, and where each is cut. Only links are judged: seeds, sitemaps and plugins mean what they
//! ask for.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::domain::{host_of, strip_login};
use super::duplicate_content::differ_only_in_numbers;
use crate::model::SkipReason;

pub const MAX_URL_BYTES: usize = 8 << 10;
/// As DNS allows.
const MAX_HOST_BYTES: usize = 254;

pub enum InvalidUrl {
    NotWeb,
    TooLong(Url),
}

/// A URL that a site or a plugin has given, as it would be requested.
pub fn requestable(mut url: Url) -> Result<Url, InvalidUrl> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(InvalidUrl::NotWeb);
    }
    url.set_fragment(None);
    strip_login(&mut url);
    if url.as_str().len() > MAX_URL_BYTES || host_of(&url).len() > MAX_HOST_BYTES {
        Err(InvalidUrl::TooLong(url))
    } else {
        Ok(url)
    }
}

/// How far links lead when `max_depth` is not set. It ends whatever the other rules miss.
pub const MAX_CHAIN: u32 = 10_000;
const MAX_REPEATS: usize = 3;
/// A link that is longer than its page scores 1, or 3 if only its query grew. Any other link clears the score.
const MAX_GROWTH: u8 = 24;
const YEARS_AHEAD: u32 = 10;
const FIRST_YEAR: u32 = 1970;

/// The page that links are found on.
pub struct Referrer<'a> {
    url: &'a Url,
    growth: u8,
    /// Set on the first and last pages of a calendar: the year that lies over the edge.
    year_beyond: Option<u32>,
}

impl<'a> Referrer<'a> {
    pub fn new(url: &'a Url, growth: u8, this_year: u32) -> Self {
        let year_beyond = match year_in(url) {
            Some(FIRST_YEAR) => Some(FIRST_YEAR - 1),
            Some(year) if year == this_year + YEARS_AHEAD => Some(year + 1),
            _ => None,
        };
        Self { url, growth, year_beyond }
    }
}

/// Returns the link's growth score, or the rule that cuts it.
pub fn check(link: &Url, page: &Referrer) -> Result<u8, SkipReason> {
    let growth = if link.as_str().len() <= page.url.as_str().len() {
        0
    } else {
        page.growth.saturating_add(if link.path() == page.url.path() { 3 } else { 1 })
    };
    if repeats(link.path().split('/').skip(1)) {
        Err(SkipReason::RepeatingPath)
    } else if growth > MAX_GROWTH
        || link.query().is_some_and(|query| repeats(query.split('&').filter(|pair| has_value(pair))))
    {
        Err(SkipReason::GrowingUrl)
    } else if leaves_the_calendar(link, page) {
        Err(SkipReason::Calendar)
    } else {
        Ok(growth)
    }
}

/// Forms send many empty fields of one name, as in `size[]=&size[]=`.
fn has_value(pair: &str) -> bool {
    !pair.ends_with('=')
}

fn repeats<'a>(parts: impl Iterator<Item = &'a str> + Clone) -> bool {
    if parts.clone().nth(MAX_REPEATS).is_none() {
        return false;
    }
    let mut parts: Vec<&str> = parts.collect();
    parts.sort_unstable();
    parts.windows(MAX_REPEATS + 1).any(|run| run[0] == run[MAX_REPEATS])
}

/// Only the step over the edge is cut, so a number that merely looks like a far-off date is safe.
fn leaves_the_calendar(link: &Url, page: &Referrer) -> bool {
    page.year_beyond.is_some()
        && year_in(link) == page.year_beyond
        && differ_only_in_numbers(link.as_str(), page.url.as_str())
}

fn year_in(url: &Url) -> Option<u32> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\b([12][0-9]{3})[-/](?:0?[1-9]|1[0-2])\b|\b(?:year|yr|y)=([12][0-9]{3})\b")
            .expect("the pattern is valid")
    });
    let found = DATE.captures(&url[url::Position::BeforePath..])?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows `next` from `start`, and returns the number of links followed and the rule that ended them.
    fn walk(start: &str, next: impl Fn(&Url, u32) -> String) -> (u32, Option<SkipReason>) {
        let (mut url, mut growth) = (Url::parse("http://a.example").unwrap().join(start).unwrap(), 0);
        for step in 0..3000 {
            let link = url.join(&next(&url, step)).unwrap();
            match check(&link, &Referrer::new(&url, growth, 2030)) {
                Ok(score) => (url, growth) = (link, score),
                Err(rule) => return (step, Some(rule)),
            }
        }
        (3000, None)
    }

    #[test]
    fn each_kind_of_trap_ends() {
        assert_eq!(walk("/", |_, _| "a/b/".into()), (3, Some(SkipReason::RepeatingPath)));
        assert_eq!(walk("/?a=1", |url, _| format!("{url}&s=x")), (3, Some(SkipReason::GrowingUrl)));
        assert_eq!(walk("/?a=1", |url, n| format!("{url}&f{n}=x")), (8, Some(SkipReason::GrowingUrl)));
        assert_eq!(walk("/login", |url, _| format!("/login?next={url}")), (8, Some(SkipReason::GrowingUrl)));
        assert_eq!(walk("/", |_, n| format!("{n}/")), (24, Some(SkipReason::GrowingUrl)));
        assert_eq!(
            walk("/", |_, n| format!("/cal/{}-{:02}", 2030 + n / 12, n % 12 + 1)),
            (132, Some(SkipReason::Calendar))
        );
        assert_eq!(walk("/", |_, n| format!("/cal?m=1&year={}", 2030 - n)), (61, Some(SkipReason::Calendar)));
    }

    #[test]
    fn long_honest_series_go_on() {
        assert_eq!(walk("/", |_, n| format!("/list?page={n}")).1, None);
        assert_eq!(walk("/", |_, n| format!("/item/{n}")).1, None);
        assert_eq!(walk("/", |_, n| format!("/a/1/b/1/c/1?size[]=&size[]=&size[]=&size[]=&n={n}")).1, None);
    }
}
