//! Links to a site's own profiles. Buttons that share the page are not those.

use std::collections::BTreeSet;

use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

const NETWORKS: [(&str, &str); 17] = [
    ("bsky.app", "bluesky"),
    ("discord.gg", "discord"),
    ("facebook.com", "facebook"),
    ("github.com", "github"),
    ("instagram.com", "instagram"),
    ("linkedin.com", "linkedin"),
    ("mastodon.social", "mastodon"),
    ("pinterest.com", "pinterest"),
    ("reddit.com", "reddit"),
    ("t.me", "telegram"),
    ("threads.net", "threads"),
    ("tiktok.com", "tiktok"),
    ("twitch.tv", "twitch"),
    ("twitter.com", "x"),
    ("vimeo.com", "vimeo"),
    ("x.com", "x"),
    ("youtube.com", "youtube"),
];
const NO_PROFILE: [&str; 13] = [
    "",
    "dialog",
    "embed",
    "home",
    "intent",
    "p",
    "pin",
    "share",
    "share.php",
    "sharer",
    "sharer.php",
    "sharing",
    "watch",
];

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Profile {
    network: &'static str,
    url: String,
}

fn network_of(link: &str) -> Option<&'static str> {
    let (host, path) = link.split_once("//")?.1.split_once('/')?;
    let first = path.split(['/', '?', '#']).next()?.to_ascii_lowercase();
    let is_at = |domain: &str| {
        host.to_ascii_lowercase().strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let is_profile = !NO_PROFILE.contains(&&*first) && first != "sharearticle" && first != "submit";
    NETWORKS.iter().find(|(domain, _)| is_profile && is_at(domain)).map(|(_, network)| *network)
}

pub fn profiles(tree: &Tree, page: &Page) -> BTreeSet<Profile> {
    let links = tree.tagged("a").filter_map(|at| tree[at].attr("href"));
    links.filter_map(|link| Some(Profile { network: network_of(link)?, url: page.resolve(link)? })).collect()
}
