//! Where a config writes `http://` and where `https://`, which decides where its secrets may be sent without TLS.

use std::collections::HashSet;
use std::hash::BuildHasher;

use url::Url;

use crate::policy::domain::{HostSet, host_of, without_www};

/// The scheme with which the user means a host and port to be reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntendedScheme {
    /// The config has an `http://` URL with this host and port.
    Http,
    /// It has none, and either a URL on this host or some start URL is `https://`.
    Https,
    /// The config does not say.
    Unknown,
}

/// The schemes of the URLs in a config. A host with `www.` and the host without it count as one.
#[derive(Debug, Default)]
pub struct Schemes {
    /// A hash of the host and port of each `http://` URL. A seed file may have millions, so the names are not kept.
    http_origins: HashSet<u64>,
    /// The hosts that have an `https://` URL, apart from those in the seed file.
    https_hosts: HostSet,
    has_https_start_url: bool,
}

impl Schemes {
    /// Returns the scheme that is intended for the host and port of `url`.
    pub fn intended_for(&self, url: &Url) -> IntendedScheme {
        if self.http_origins.contains(&self.origin_hash(url)) {
            IntendedScheme::Http
        } else if self.has_https_start_url || self.https_hosts.contains(host_of(url)) {
            IntendedScheme::Https
        } else {
            IntendedScheme::Unknown
        }
    }

    /// Adds a seed or a sitemap.
    pub(super) fn add_start_url(&mut self, url: &Url) {
        self.has_https_start_url |= url.scheme() == "https";
        self.add_url(url);
    }

    /// Adds a seed from the seed file.
    pub(super) fn add_listed_seed(&mut self, url: &Url) {
        if url.scheme() == "https" {
            self.has_https_start_url = true;
        } else {
            self.add_url(url);
        }
    }

    /// Adds the seeds from the command line. One for a host that the config reaches with TLS does not lift that.
    pub(super) fn add_seed_flags(&mut self, urls: &[Url]) {
        let on_other_hosts: Vec<&Url> = urls.iter().filter(|url| !self.https_hosts.contains(host_of(url))).collect();
        for url in on_other_hosts {
            self.add_start_url(url);
        }
    }

    /// Adds a URL that says something only about its own host, as a login's does.
    pub(super) fn add_url(&mut self, url: &Url) {
        if url.scheme() == "https" {
            self.https_hosts.insert(host_of(url));
        } else {
            self.http_origins.insert(self.origin_hash(url));
        }
    }

    /// Hashes a URL's host and port. The hash has a random key, so a site cannot look for a collision.
    fn origin_hash(&self, url: &Url) -> u64 {
        self.http_origins.hasher().hash_one((without_www(host_of(url)), url.port_or_known_default()))
    }
}
