//! Host names. A host is a name or an address, whatever the port.

use std::collections::HashSet;

use url::Url;

/// The host name of the demo shop that is inside the engine.
pub const DEMO_HOST: &str = "demo.localhost";

/// The host of a URL, without the trailing dot that names the same host.
pub fn host_of(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default();
    host.strip_suffix('.').unwrap_or(host)
}

/// Takes the user name and password out of a URL.
pub fn strip_login(url: &mut Url) {
    if !url.username().is_empty() || url.password().is_some() {
        // These fail only for a URL that has no host, and so no login.
        _ = url.set_password(None);
        _ = url.set_username("");
    }
}

/// `www.shop.example` is `shop.example`, but `www.com` is not `com`.
pub fn without_www(host: &str) -> &str {
    let is_public_suffix = |rest: &str| psl::suffix(rest.as_bytes()).is_some_and(|s| s.is_known() && s == rest);
    host.strip_prefix("www.").filter(|rest| !is_public_suffix(rest)).unwrap_or(host)
}

/// The site that a page belongs to: its host less `www.`. The URL is one that the engine has written.
pub fn site_of(url: &str) -> &str {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(authority, |(host, _)| host);
    without_www(host.strip_suffix('.').unwrap_or(host))
}

/// The registered domain, or the host itself if it has none.
pub fn owner_of(host: &str) -> &str {
    if is_address(host) { host } else { psl::domain_str(host).unwrap_or(host) }
}

pub fn is_address(host: &str) -> bool {
    host.starts_with('[') || host.parse::<std::net::Ipv4Addr>().is_ok()
}

pub fn is_localhost(host: &str) -> bool {
    host == "localhost" || host.ends_with(".localhost")
}

/// The host and each domain above it, nearest first.
pub fn self_and_parents(host: &str) -> impl Iterator<Item = &str> {
    let has_parents = !is_address(host);
    std::iter::successors(Some(host), move |name| name.split_once('.').filter(|_| has_parents).map(|(_, rest)| rest))
}

/// Exact hosts, each with or without `www.`.
#[derive(Clone, Debug, Default)]
pub struct HostSet(HashSet<Box<str>>);

impl HostSet {
    pub fn insert(&mut self, host: &str) {
        self.0.insert(without_www(host).into());
    }

    /// For [`Self::covers`]: `www.shop.example` then leaves out the shop's other subdomains.
    pub fn insert_exactly(&mut self, host: &str) {
        self.0.insert(host.into());
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, host: &str) -> bool {
        self.0.contains(without_www(host))
    }

    pub fn has_any_under(&self, domain: &str) -> bool {
        self.0.iter().any(|host| self_and_parents(host).any(|name| name == domain))
    }

    /// Whether `host` is one of these or a subdomain of one.
    pub fn covers(&self, host: &str) -> bool {
        self_and_parents(host).any(|name| self.0.contains(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_covers_its_subdomains_and_no_lookalike() {
        let mut hosts = HostSet::default();
        ["www.shop.example", "10.0.0.1", "www.co.uk"].iter().for_each(|host| hosts.insert(host));
        for host in ["shop.example", "www.shop.example", "a.b.shop.example", "10.0.0.1", "www.co.uk"] {
            assert!(hosts.covers(host), "{host}");
        }
        for host in ["myshop.example", "shop.example.evil.example", "example", "110.0.0.1", "other.co.uk"] {
            assert!(!hosts.covers(host), "{host}");
        }
        assert!(hosts.contains("www.shop.example") && !hosts.contains("a.shop.example"));
    }
}
