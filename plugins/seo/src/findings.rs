//! Lists what a search engine is likely to find wrong with a page. The limits are the usual rules of thumb.

use reading::json_ld;
use reading::meta::Meta;
use reading::tree::Tree;
use reading::words::Phrases;

use crate::Seo;

const MIN_TITLE_CHARS: usize = 10;
const MAX_TITLE_CHARS: usize = 60;
const MIN_DESCRIPTION_CHARS: usize = 50;
const MAX_DESCRIPTION_CHARS: usize = 160;

/// A page with fewer words than this has thin content.
const MIN_WORDS: usize = 200;

/// Returns the names of the findings that apply to the page at `url`, always in the same order.
pub fn find(seo: &Seo, url: &str, tree: &Tree, meta: &Meta) -> Vec<&'static str> {
    let title_length = seo.title.as_ref().map(|title| title.chars().count());
    let description_length = seo.description.as_ref().map(|description| description.chars().count());
    let h1_count = seo.headings.iter().filter(|heading| heading.level == 1).count();
    let robots = normalize_robots(seo.robots.as_deref().unwrap_or_default());
    let canonical_url = seo.canonical.as_deref().unwrap_or(url);
    let hreflang_lists_self = seo.hreflang.iter().any(|alternate| alternate.url == canonical_url);

    let checks = [
        ("title_missing", title_length.is_none()),
        ("title_short", title_length.is_some_and(|length| length < MIN_TITLE_CHARS)),
        ("title_long", title_length.is_some_and(|length| length > MAX_TITLE_CHARS)),
        ("title_repeated", tree.elements_by_tag("title").count() > 1),
        ("description_missing", description_length.is_none()),
        ("description_short", description_length.is_some_and(|length| length < MIN_DESCRIPTION_CHARS)),
        ("description_long", description_length.is_some_and(|length| length > MAX_DESCRIPTION_CHARS)),
        ("h1_missing", h1_count == 0),
        ("h1_repeated", h1_count > 1),
        ("heading_skipped", seo.headings.windows(2).any(|pair| pair[1].level > pair[0].level + 1)),
        ("canonical_missing", seo.canonical.is_none()),
        ("canonical_elsewhere", canonical_url != url),
        ("canonical_repeated", meta.links("canonical").count() > 1),
        ("noindex", Phrases::new("noindex|none").occur_in(&robots)),
        ("nofollow", Phrases::new("nofollow|none").occur_in(&robots)),
        ("hreflang_invalid", seo.hreflang.iter().any(|alternate| !is_valid_hreflang(&alternate.lang))),
        ("hreflang_without_self", !seo.hreflang.is_empty() && !hreflang_lists_self),
        ("language_missing", seo.language.is_none()),
        ("viewport_missing", meta.first(&["viewport"]).is_none()),
        ("alt_missing", !seo.images_without_alt.is_empty()),
        ("thin_content", seo.word_count < MIN_WORDS),
        ("mixed_content", has_mixed_content(url, tree, meta)),
        ("json_ld_broken", json_ld::blocks(tree).any(|values| values.is_empty())),
    ];
    checks.into_iter().filter(|&(_, applies)| applies).map(|(name, _)| name).collect()
}

/// Puts robots directives in lower case, and removes `none` where it is a value, as in `max-image-preview: none`.
/// Only the directive `none` means "noindex, nofollow".
fn normalize_robots(directives: &str) -> String {
    directives.to_lowercase().replace(": ", ":").replace(":none", "")
}

/// Returns whether `tag` has a form such as `en`, `en-GB`, `zh-Hant-TW` or `x-default`.
fn is_valid_hreflang(tag: &str) -> bool {
    if tag == "x-default" {
        return true;
    }
    let mut subtags = tag.split('-');
    let language = subtags.next().unwrap_or_default();
    language.len() == 2 && is_ascii_letters(language) && subtags.all(is_region_or_script)
}

fn is_region_or_script(subtag: &str) -> bool {
    // `UK` is a common mistake for `GB`.
    matches!(subtag.len(), 2 | 4) && is_ascii_letters(subtag) && !subtag.eq_ignore_ascii_case("uk")
}

fn is_ascii_letters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// Returns whether a page that is served over HTTPS loads a resource or a style sheet over HTTP.
fn has_mixed_content(url: &str, tree: &Tree, meta: &Meta) -> bool {
    if !url.starts_with("https:") {
        return false;
    }
    let sources = tree.iter().filter_map(|node| node.attr("src"));
    let style_sheets = meta.links("stylesheet").filter_map(|link| link.attr("href"));
    sources.chain(style_sheets).any(|link| link.trim_start().starts_with("http:"))
}
