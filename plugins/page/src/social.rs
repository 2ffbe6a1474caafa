//! Finds links to a site's profiles on social networks. Share buttons and links to single posts are not profiles.

use std::collections::BTreeSet;

use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

/// Each network's domain, and its name in the record.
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

/// A link whose path starts with one of these segments leads to a network's home page, a share dialog or a post.
const NON_PROFILE_SEGMENTS: [&str; 15] = [
    "",
    "dialog",
    "embed",
    "home",
    "intent",
    "p",
    "pin",
    "share",
    "share.php",
    "sharearticle",
    "sharer",
    "sharer.php",
    "sharing",
    "submit",
    "watch",
];

/// A link to a profile on a social network.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Profile {
    network: &'static str,
    url: String,
}

/// Returns the profiles that the page links to, sorted and without duplicates.
pub fn find_profiles(tree: &Tree, page: &Page) -> BTreeSet<Profile> {
    let mut profiles = BTreeSet::new();
    for link in tree.elements_by_tag("a") {
        if let Some(href) = tree[link].attr("href")
            && let Some(network) = profile_network(href)
            && let Some(url) = page.resolve(href)
        {
            profiles.insert(Profile { network, url });
        }
    }
    profiles
}

/// Returns the name of the network if `href` leads to a profile on one.
fn profile_network(href: &str) -> Option<&'static str> {
    let (_scheme, host_and_path) = href.split_once("//")?;
    let (host, path) = host_and_path.split_once('/')?;
    let first_segment = path.split(['/', '?', '#']).next()?.to_ascii_lowercase();
    if NON_PROFILE_SEGMENTS.contains(&first_segment.as_str()) {
        return None;
    }

    let host = host.to_ascii_lowercase();
    let (_, network) = NETWORKS.into_iter().find(|(domain, _)| is_in_domain(&host, domain))?;
    Some(network)
}

/// Returns whether `host` is `domain` or one of its subdomains.
fn is_in_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}
