//! Compares and classifies hosts. A host is a name or an IP address, and never includes a port.

use std::collections::HashSet;

use url::Url;

/// The host name of the demo shop that is inside the engine.
pub const DEMO_HOST: &str = "demo.localhost";

/// Returns the host of a URL, without a trailing dot, which names the same host.
pub fn host_of(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default();
    host.strip_suffix('.').unwrap_or(host)
}

/// Removes the user name and password from a URL.
pub fn strip_login(url: &mut Url) {
    if !url.username().is_empty() || url.password().is_some() {
        // These fail only for a URL that has no host, and so no login.
        _ = url.set_password(None);
        _ = url.set_username("");
    }
}

/// Removes a leading `www.`, unless only a public suffix would be left: `www.shop.example` becomes `shop.example`, but
/// `www.com` stays.
pub fn without_www(host: &str) -> &str {
    match host.strip_prefix("www.") {
        Some(domain) if !is_public_suffix(domain) => domain,
        _ => host,
    }
}

fn is_public_suffix(domain: &str) -> bool {
    psl::suffix(domain.as_bytes()).is_some_and(|suffix| suffix.is_known() && suffix == domain)
}

/// Returns the site that a page belongs to, which is its host without `www.`. The URL is not fully parsed, so it must
/// be one that the engine has written.
pub fn site_of(url: &str) -> &str {
    let after_scheme = match url.split_once("://") {
        Some((_, after_scheme)) => after_scheme,
        None => url,
    };
    let authority = after_scheme.split(['/', '?']).next().unwrap_or_default();
    let host = match authority.rsplit_once(':') {
        // A colon inside brackets is part of an IPv6 address.
        Some((host, port)) if !port.ends_with(']') => host,
        _ => authority,
    };
    without_www(host.strip_suffix('.').unwrap_or(host))
}

/// Returns the host's registered domain, or the host itself if it has none.
pub fn registered_domain(host: &str) -> &str {
    if is_address(host) { host } else { domain_under_public_suffix(host).unwrap_or(host) }
}

// The public suffix list is one very large inline function. The next two functions are never inlined, so that it is
// compiled once, here, and not again in each crate that calls them.

/// Returns the host's public suffix together with the label before it, or `None` if the host has no such label.
#[inline(never)]
pub fn domain_under_public_suffix(host: &str) -> Option<&str> {
    psl::domain_str(host)
}

/// Returns whether `name` is a public suffix, other than one in the private section of the list.
#[inline(never)]
pub fn is_registry_suffix(name: &str) -> bool {
    let Some(suffix) = psl::suffix(name.as_bytes()) else { return false };
    suffix == name && suffix.typ() != Some(psl::Type::Private)
}

/// Returns whether the host is an IP address, as a URL writes one.
pub fn is_address(host: &str) -> bool {
    host.starts_with('[') || host.parse::<std::net::Ipv4Addr>().is_ok()
}

/// Returns whether the host is `localhost` or a subdomain of it.
pub fn is_localhost(host: &str) -> bool {
    host == "localhost" || host.ends_with(".localhost")
}

/// Returns the host and each domain above it, nearest first. An IP address has no parents.
pub fn self_and_parents(host: &str) -> impl Iterator<Item = &str> {
    let has_parents = !is_address(host);
    std::iter::successors(Some(host), move |name| {
        let (_, parent) = name.split_once('.')?;
        has_parents.then_some(parent)
    })
}

/// A set of hosts, in which a name with `www.` and the name without it are the same.
#[derive(Clone, Debug, Default)]
pub struct HostSet(HashSet<Box<str>>);

impl HostSet {
    /// Adds a host, with and without `www.`.
    pub fn insert(&mut self, host: &str) {
        self.0.insert(without_www(host).into());
    }

    /// Adds a host and keeps its `www.`, so that `www.shop.example` does not [cover](Self::covers) the shop's other
    /// subdomains.
    pub fn insert_exactly(&mut self, host: &str) {
        self.0.insert(host.into());
    }

    /// Returns the number of hosts.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns whether the set has no host.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether `host` itself is in the set.
    pub fn contains(&self, host: &str) -> bool {
        self.0.contains(without_www(host))
    }

    /// Returns whether the set holds `domain` or a subdomain of it.
    pub fn has_any_under(&self, domain: &str) -> bool {
        self.0.iter().any(|host| self_and_parents(host).any(|name| name == domain))
    }

    /// Returns whether `host` is in the set, or is a subdomain of a host that is.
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
        for host in ["www.shop.example", "10.0.0.1", "www.co.uk"] {
            hosts.insert(host);
        }

        for host in ["shop.example", "www.shop.example", "a.b.shop.example", "10.0.0.1", "www.co.uk"] {
            assert!(hosts.covers(host), "{host}");
        }
        for host in ["myshop.example", "shop.example.evil.example", "example", "110.0.0.1", "other.co.uk"] {
            assert!(!hosts.covers(host), "{host}");
        }
        assert!(hosts.contains("www.shop.example"));
        assert!(!hosts.contains("a.shop.example"));
    }
}
