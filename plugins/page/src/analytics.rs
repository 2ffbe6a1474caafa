//! The account ids that tracking snippets carry.

use std::collections::BTreeSet;

use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

/// Ids that are known by how they start, and their least length.
const PREFIXED: [(&str, &str, usize); 5] = [
    ("google_analytics", "G-", 10),
    ("universal_analytics", "UA-", 9),
    ("google_tag_manager", "GTM-", 8),
    ("google_ads", "AW-", 11),
    ("google_adsense", "ca-pub-", 19),
];
/// Ids that are known by what comes before them, once spaces are gone and quotes are single.
const INTRODUCED: [(&str, &str); 7] = [
    ("meta_pixel", "fbq('init','"),
    ("meta_pixel", "facebook.com/tr?id="),
    ("hotjar", "hjid:"),
    ("clarity", "'clarity','script','"),
    ("linkedin_insight", "_linkedin_partner_id='"),
    ("tiktok_pixel", "ttq.load('"),
    ("yandex_metrica", "mc.yandex.ru/watch/"),
];

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Id {
    service: &'static str,
    id: String,
}

fn leading(text: &str, is_part: fn(u8) -> bool) -> &str {
    &text[..text.bytes().take(40).take_while(|&byte| is_part(byte)).count()]
}

pub fn ids(tree: &Tree) -> BTreeSet<Id> {
    let mut code = String::new();
    for at in ["script", "iframe", "img"].into_iter().flat_map(|tag| tree.tagged(tag)) {
        let texts = tree.span(at).map(|inner| &*tree[inner].text).chain(tree[at].attr("src"));
        texts.for_each(|text| code.extend([text, ";"]));
    }
    code.retain(|c| !c.is_ascii_whitespace());
    let (code, mut ids) = (code.replace('"', "'"), BTreeSet::new());
    for (service, prefix, least) in PREFIXED {
        for (at, _) in code.match_indices(prefix).filter(|(at, _)| code[..*at].ends_with(['\'', '='])) {
            let rest = leading(&code[at + prefix.len()..], |byte| {
                byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'-'
            });
            let is_example =
                rest.contains("XXXX") || (prefix != "GTM-" && !rest.contains(|c: char| c.is_ascii_digit()));
            ids.extend(
                (prefix.len() + rest.len() >= least && !is_example)
                    .then(|| Id { service, id: [prefix, rest].concat() }),
            );
        }
    }
    for (service, opening) in INTRODUCED {
        let found = code.split(opening).skip(1).map(|rest| leading(rest, |byte| byte.is_ascii_alphanumeric()));
        ids.extend(found.filter(|id| id.len() >= 5).map(|id| Id { service, id: id.to_owned() }));
    }
    ids
}
