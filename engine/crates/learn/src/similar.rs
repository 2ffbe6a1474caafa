//! Tells which URLs and pages are of the same kind as an example, and writes a pattern that matches their URLs.

use std::collections::HashSet;

use scrape_core::page::Page;
use url::Url;

use crate::patterns::literal;
use crate::template::share_in_common;

/// Two pages are of one kind if they have this much of their structure in common.
const MIN_SHARED_STRUCTURE: f32 = 0.7;
/// This much is enough if their URLs differ only at the end, since one kind of page may have several layouts.
const MIN_SHARED_STRUCTURE_OF_SIBLINGS: f32 = 0.4;

/// How likely a URL is to be that of a page like the example. The greater is the likelier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UrlLikeness {
    /// Whether it has the same folder, which is not the site's root, or the same path.
    pub is_sibling: bool,
    points: u32,
}

fn segments(url: &Url) -> Vec<&str> {
    url.path().split('/').filter(|segment| !segment.is_empty()).collect()
}

fn query_keys(url: &Url) -> Vec<String> {
    url.query_pairs().map(|(key, _)| key.into_owned()).collect()
}

fn extension(segment: &str) -> &str {
    segment.rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn is_number(segment: &str) -> bool {
    segment.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns how likely another URL is to be of a page like the example's. It is `None` if it is unlikely.
pub fn url_likeness(example: &Url, other: &Url) -> Option<UrlLikeness> {
    let own = segments(example);
    let others = segments(other);
    let is_same_page = own == others && example.query() == other.query();
    let has_same_form =
        own.len() == others.len() && own.last().map(|it| extension(it)) == others.last().map(|it| extension(it));
    if other.origin() != example.origin() || is_same_page || !has_same_form {
        return None;
    }

    let word_count = |segment: &str| segment.split(['-', '_']).count().min(3);
    let has_same_keys = query_keys(example) == query_keys(other);
    let has_same_folder = own.len() > 1 && own[..own.len() - 1] == others[..own.len() - 1];
    let is_sibling = has_same_keys && (has_same_folder || own == others);
    let mut points = if has_same_keys { 4 } else { 0 };
    for (own, other) in own.into_iter().zip(others) {
        let has_digits = |segment: &str| segment.contains(|c: char| c.is_ascii_digit());
        points += if own == other {
            4
        } else {
            u32::from(is_number(own) == is_number(other))
                + u32::from(has_digits(own) == has_digits(other))
                + u32::from(word_count(own) == word_count(other))
        };
    }
    Some(UrlLikeness { is_sibling, points })
}

/// Returns whether two pages seem to be made from one template.
pub fn is_same_kind(example: &Page, other: &Page, is_sibling: bool) -> bool {
    let needed = if is_sibling { MIN_SHARED_STRUCTURE_OF_SIBLINGS } else { MIN_SHARED_STRUCTURE };
    let structure_of = |page: &Page| {
        let dom = page.dom().ok()?;
        let describe = |element| {
            let class = dom.attribute(element, "class").unwrap_or_default().split_ascii_whitespace().next();
            // Layouts of one kind of page often differ only in their wrappers.
            let parent = dom.parent(element).filter(|_| !is_sibling).map(|parent| dom.tag(parent));
            format!("{parent:?} {} {:?}", dom.tag(element), class.map(literal))
        };
        // A site's header and footer are the same on pages of every kind.
        let is_frame = |element| matches!(dom.tag(element), "head" | "header" | "nav" | "footer");
        let is_own = |element: &_| !std::iter::successors(Some(*element), |&inner| dom.parent(inner)).any(is_frame);
        Some(dom.elements(None).filter(is_own).map(describe).collect::<HashSet<String>>())
    };
    structure_of(example).zip(structure_of(other)).is_some_and(|(own, other)| share_in_common(&own, &other) >= needed)
}

/// Returns the first of the URLs that a pattern matches.
pub fn first_match<'a>(pattern: &str, urls: &'a [Url]) -> Option<&'a Url> {
    let regex = regex::Regex::new(pattern).ok()?;
    urls.iter().find(|url| regex.is_match(url.as_str()))
}

/// Returns a short regex that matches all the `wanted` URLs and few of the `unwanted`, if they have a form in common.
pub fn url_pattern(wanted: &[Url], unwanted: &[Url]) -> Option<String> {
    let paths: Vec<Vec<&str>> = wanted.iter().map(segments).collect();
    let first = paths.first().filter(|_| paths.len() > 1)?;
    let depth = paths.iter().map(Vec::len).min()?;

    // A folder such as a year or a category may be the same in a few URLs by chance, so the shortest pattern is best.
    let mut patterns = Vec::new();
    let mut whole = String::new();
    for (level, &segment) in first.iter().enumerate().take(depth) {
        let is_shared = paths.iter().all(|path| path[level] == segment) && !is_number(segment);
        let is_last = level + 1 == depth;
        if is_shared && !is_last && segment.len() != 2 {
            patterns.push(format!("/{}/", literal(segment)));
        }
        let suffix = Some(extension(segment)).filter(|it| is_last && !it.is_empty()).map(|it| format!(r"\.{it}"));
        whole += &match suffix {
            _ if is_shared => format!("/{}", literal(segment)),
            _ if paths.iter().all(|path| is_number(path[level])) => r"/\d+".to_owned(),
            suffix => format!("/[^/]+{}", suffix.unwrap_or_default()),
        };
    }
    let shared_key =
        query_keys(&wanted[0]).into_iter().find(|key| wanted.iter().all(|url| query_keys(url).contains(key)));
    patterns.push(match shared_key {
        Some(key) => format!(r"{whole}/?\?(.*&)?{}=", literal(&key)),
        None => format!("://[^/]+{whole}/?$"),
    });

    let count_matches = |pattern: &str, urls: &[Url]| {
        regex::Regex::new(pattern).map_or(0, |regex| urls.iter().filter(|url| regex.is_match(url.as_str())).count())
    };
    patterns.retain(|pattern| count_matches(pattern, wanted) == wanted.len());
    patterns.into_iter().min_by_key(|pattern| count_matches(pattern, unwanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(paths: &str) -> Vec<Url> {
        paths.split_whitespace().map(|path| format!("https://shop.example{path}").parse().unwrap()).collect()
    }

    #[test]
    fn a_pattern_is_the_shortest_that_keeps_other_pages_out() {
        for (wanted, unwanted, pattern) in [
            ("/p/1 /p/2", "/ /c/mugs", Some("/p/")),
            ("/en/shop/item/a /en/shop/item/b", "/en/shop/mugs", Some("/item/")),
            ("/2026/03/rain /2026/03/sun", "/about", Some(r"://[^/]+/\d+/\d+/[^/]+/?$")),
            ("/item.php?id=1 /item.php?id=2", "/list.php", Some(r"/item\.php/?\?(.*&)?id=")),
            ("/p/1", "/", None),
        ] {
            assert_eq!(url_pattern(&urls(wanted), &urls(unwanted)).as_deref(), pattern);
        }
    }

    #[test]
    fn a_url_with_the_same_folder_and_form_is_the_likeliest() {
        let [example, sibling, other_folder, list] = &urls("/p/tin-mug-4 /p/oak-board-9 /help/returns /p")[..] else {
            unreachable!()
        };
        assert!(url_likeness(example, sibling) > url_likeness(example, other_folder));
        assert_eq!(url_likeness(example, list), None);
        assert_eq!(url_likeness(example, example), None);
    }
}
