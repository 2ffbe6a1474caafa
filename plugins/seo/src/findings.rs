//! What is likely to be wrong with a page, as a search engine sees it. The lengths are the usual rules of thumb.

use reading::meta::Meta;
use reading::tree::Tree;
use reading::words::mentions;

use crate::Seo;

/// `en`, `en-GB`, `zh-Hant-TW` or `x-default`.
fn is_language_tag(tag: &str) -> bool {
    let mut parts = tag.split('-');
    let is_letters = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_subtag = |part: &str| matches!(part.len(), 2 | 4) && is_letters(part) && !part.eq_ignore_ascii_case("uk");
    tag == "x-default"
        || (parts.next().is_some_and(|first| first.len() == 2 && is_letters(first)) && parts.all(is_subtag))
}

pub fn of(seo: &Seo, url: &str, tree: &Tree, meta: &Meta) -> Vec<&'static str> {
    let length = |text: &Option<String>| text.as_ref().map(|text| text.chars().count());
    let (title, description) = (length(&seo.title), length(&seo.description));
    let top_headings = seo.headings.iter().filter(|heading| heading.level == 1).count();
    let robots = seo.robots.as_deref().unwrap_or_default().to_lowercase().replace(": ", ":").replace(":none", "");
    let is_insecure = |link: &str| url.starts_with("https:") && link.trim_start().starts_with("http:");
    let styles = meta.links("stylesheet").filter_map(|link| link.attr("href"));
    let own_address = seo.canonical.as_deref().unwrap_or(url);
    [
        ("title_missing", title.is_none()),
        ("title_short", title.is_some_and(|length| length < 10)),
        ("title_long", title.is_some_and(|length| length > 60)),
        ("title_repeated", tree.tagged("title").count() > 1),
        ("description_missing", description.is_none()),
        ("description_short", description.is_some_and(|length| length < 50)),
        ("description_long", description.is_some_and(|length| length > 160)),
        ("h1_missing", top_headings == 0),
        ("h1_repeated", top_headings > 1),
        ("heading_skipped", seo.headings.windows(2).any(|pair| pair[1].level > pair[0].level + 1)),
        ("canonical_missing", seo.canonical.is_none()),
        ("canonical_elsewhere", own_address != url),
        ("canonical_repeated", meta.links("canonical").count() > 1),
        ("noindex", mentions(&robots, "noindex|none")),
        ("nofollow", mentions(&robots, "nofollow|none")),
        ("hreflang_invalid", seo.hreflang.iter().any(|alternate| !is_language_tag(&alternate.lang))),
        (
            "hreflang_without_self",
            !seo.hreflang.is_empty() && seo.hreflang.iter().all(|alternate| alternate.url != own_address),
        ),
        ("language_missing", seo.language.is_none()),
        ("viewport_missing", meta.first(&["viewport"]).is_none()),
        ("alt_missing", !seo.images_without_alt.is_empty()),
        ("thin_content", seo.word_count < 200),
        ("mixed_content", tree.iter().filter_map(|node| node.attr("src")).chain(styles).any(is_insecure)),
        ("json_ld_broken", reading::json_ld::blocks(tree).any(|values| values.is_empty())),
    ]
    .into_iter()
    .filter_map(|(finding, holds)| holds.then_some(finding))
    .collect()
}
