//! Detects endless families of URLs, and decides where each one stops. Only links are checked: a seed, a sitemap or a
//! plugin is trusted to mean what it asks for.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::domain::{host_of, strip_login};
use super::duplicate_content::differ_only_in_numbers;
use crate::model::SkipReason;

/// The longest URL that is requested.
pub const MAX_URL_BYTES: usize = 8 << 10;
/// The longest host name that DNS allows.
const MAX_HOST_BYTES: usize = 254;
/// How deep links are followed when `max_depth` is not set. This ends any trap that the other rules miss.
pub const MAX_LINK_DEPTH: u32 = 10_000;
/// How often one path segment or query pair may occur in a URL.
const MAX_REPEATS: usize = 3;

/// The highest growth score that is followed. Each link that is longer than its page's URL adds to the score, and any
/// other link clears it.
const MAX_GROWTH: u8 = 24;
/// What a longer link adds to the growth score if its path differs from its page's.
const PATH_GROWTH: u8 = 1;
/// What a longer link adds to the growth score if it has its page's path.
const QUERY_GROWTH: u8 = 3;

/// How far into the future a calendar is followed.
const MAX_YEARS_AHEAD: u32 = 10;
/// How far into the past a calendar is followed.
const FIRST_YEAR: u32 = 1970;

/// Why a URL cannot be requested.
pub enum InvalidUrl {
    /// Its scheme is neither `http` nor `https`.
    UnsupportedScheme,
    /// The URL or its host name is too long.
    TooLong(Url),
}

/// Returns whether a fragment names a view of an application, as `/products` and `!products` do, and not a place on a
/// page. The front page's route does not count, since it is the same view as no fragment.
pub fn is_route(fragment: &str) -> bool {
    fragment.starts_with(['/', '!']) && !fragment.trim_start_matches(['/', '!']).is_empty()
}

/// Returns a URL from a site or a plugin as it would be requested, without a fragment or a login.
pub fn requestable(mut url: Url) -> Result<Url, InvalidUrl> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(InvalidUrl::UnsupportedScheme);
    }

    url.set_fragment(None);
    strip_login(&mut url);
    if url.as_str().len() > MAX_URL_BYTES || host_of(&url).len() > MAX_HOST_BYTES {
        return Err(InvalidUrl::TooLong(url));
    }
    Ok(url)
}

/// The page that links are found on.
pub struct Referrer<'a> {
    url: &'a Url,
    growth: u8,
    /// The adjacent year that is not followed, if the page is in the first or last year of a calendar.
    year_out_of_range: Option<u32>,
}

impl<'a> Referrer<'a> {
    /// Describes the page at `url`, whose request has the growth score `growth`.
    pub fn new(url: &'a Url, growth: u8, this_year: u32) -> Self {
        let year_out_of_range = match year_in(url) {
            Some(FIRST_YEAR) => Some(FIRST_YEAR - 1),
            Some(year) if year == this_year + MAX_YEARS_AHEAD => Some(year + 1),
            _ => None,
        };
        Self { url, growth, year_out_of_range }
    }
}

/// Returns the link's growth score, or the rule by which it is dropped.
pub fn check(link: &Url, page: &Referrer) -> Result<u8, SkipReason> {
    if has_repeating_path(link) {
        return Err(SkipReason::RepeatingPath);
    }
    let growth = growth_score(link, page);
    if growth > MAX_GROWTH || has_repeating_query(link) {
        return Err(SkipReason::GrowingUrl);
    }
    if leaves_calendar_range(link, page) {
        return Err(SkipReason::Calendar);
    }
    Ok(growth)
}

fn growth_score(link: &Url, page: &Referrer) -> u8 {
    if link.as_str().len() <= page.url.as_str().len() {
        return 0;
    }
    let increase = if link.path() == page.url.path() { QUERY_GROWTH } else { PATH_GROWTH };
    page.growth.saturating_add(increase)
}

fn has_repeating_path(link: &Url) -> bool {
    repeats_too_often(link.path().split('/').skip(1))
}

fn has_repeating_query(link: &Url) -> bool {
    let Some(query) = link.query() else { return false };
    // Forms send many empty fields of one name, as in `size[]=&size[]=`.
    let pairs_with_values = query.split('&').filter(|pair| !pair.ends_with('='));
    repeats_too_often(pairs_with_values)
}

/// Returns whether any part occurs more than [`MAX_REPEATS`] times.
fn repeats_too_often<'a>(parts: impl Iterator<Item = &'a str> + Clone) -> bool {
    // Most URLs have too few parts, and need no allocation.
    if parts.clone().nth(MAX_REPEATS).is_none() {
        return false;
    }
    let mut parts: Vec<&str> = parts.collect();
    parts.sort_unstable();
    parts.windows(MAX_REPEATS + 1).any(|run| run[0] == run[MAX_REPEATS])
}

/// Returns whether the link steps out of the years that are followed. Only that one step is dropped, so a number that
/// merely looks like a distant date is safe.
fn leaves_calendar_range(link: &Url, page: &Referrer) -> bool {
    let Some(year) = page.year_out_of_range else { return false };
    year_in(link) == Some(year) && differ_only_in_numbers(link.as_str(), page.url.as_str())
}

/// Returns the year of the first date in the path or query, such as `2030-01`, `2030/1` or `year=2030`.
fn year_in(url: &Url) -> Option<u32> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\b([12][0-9]{3})[-/](?:0?[1-9]|1[0-2])\b|\b(?:year|yr|y)=([12][0-9]{3})\b")
            .expect("the pattern is valid")
    });
    let captures = DATE.captures(&url[url::Position::BeforePath..])?;
    let year = captures.get(1).or(captures.get(2))?;
    year.as_str().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows `next` from `start`, and returns the number of links followed and the rule that ended them.
    fn walk(start: &str, next: impl Fn(&Url, u32) -> String) -> (u32, Option<SkipReason>) {
        let mut url = Url::parse("http://a.example").unwrap().join(start).unwrap();
        let mut growth = 0;
        for step in 0..3000 {
            let link = url.join(&next(&url, step)).unwrap();
            match check(&link, &Referrer::new(&url, growth, 2030)) {
                Ok(score) => growth = score,
                Err(rule) => return (step, Some(rule)),
            }
            url = link;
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
    fn a_long_series_that_is_no_trap_is_followed() {
        assert_eq!(walk("/", |_, n| format!("/list?page={n}")).1, None);
        assert_eq!(walk("/", |_, n| format!("/item/{n}")).1, None);
        assert_eq!(walk("/", |_, n| format!("/a/1/b/1/c/1?size[]=&size[]=&size[]=&size[]=&n={n}")).1, None);
    }
}
