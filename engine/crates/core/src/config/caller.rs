//! What a caller of the HTTP API adds to a config. A caller is not the operator, so a config for one names no host.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use regex::Regex;
use url::{Origin, Url};

use super::Config;
use crate::model::{SkipReason, Source};
use crate::policy::domain::{HostSet, host_of, is_address, without_www};
use crate::policy::scope::Candidate;

/// The part of a caller's request that no config key expresses.
#[derive(Debug, Default)]
pub struct Caller {
    /// The headers that the caller wants sent.
    pub headers: Arc<CallerHeaders>,
    /// Which links a crawl follows. A batch has no such rules.
    pub links: Option<LinkRules>,
}

/// A caller's headers, and the sites that they are for. `Debug` does not show them.
#[derive(Default)]
pub struct CallerHeaders {
    headers: HeaderMap,
    origins: HashSet<Origin>,
}

impl CallerHeaders {
    /// Returns headers that go to the origins of these URLs, and to their HTTPS versions.
    pub fn new(headers: HeaderMap, urls: &[Url]) -> Self {
        let mut origins = HashSet::new();
        for url in urls.iter().filter(|_| !headers.is_empty()) {
            origins.insert(url.origin());
            let mut secure = url.clone();
            if secure.set_scheme("https").is_ok() {
                origins.insert(secure.origin());
            }
        }
        Self { headers, origins }
    }

    /// Returns whether there are none.
    pub fn is_empty(&self) -> bool {
        self.headers.is_empty()
    }

    /// Returns the headers, if they are for this URL.
    pub fn for_url(&self, url: &Url) -> Option<&HeaderMap> {
        (!self.is_empty() && self.origins.contains(&url.origin())).then_some(&self.headers)
    }
}

impl fmt::Debug for CallerHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.headers.keys()).finish()
    }
}

/// The rules for the links of a caller's crawl, which apply on top of the crawl's scope.
#[derive(Clone, Debug)]
pub struct LinkRules {
    /// The URL that the crawl starts from.
    pub start: Url,
    /// Where `start` has redirected to, once that is known. A link may belong with either URL.
    pub redirected_start: OnceLock<Url>,
    /// A link must match one of these patterns, if there are any.
    pub include: Vec<Regex>,
    /// A link must match none of these.
    pub exclude: Vec<Regex>,
    /// Whether the patterns are for the whole URL, and not for its path alone.
    pub matches_whole_url: bool,
    /// Whether a link's path need not begin with that of `start`.
    pub allows_any_path: bool,
    /// Whether a link may lead to a subdomain.
    pub allows_subdomains: bool,
    /// The most segments that a link's path may have.
    pub max_segments: Option<usize>,
}

impl LinkRules {
    /// Checks a URL against the patterns.
    pub fn check_patterns(&self, url: &Url) -> Result<(), SkipReason> {
        let text = if self.matches_whole_url { url.as_str() } else { url.path() };
        if self.exclude.iter().any(|pattern| pattern.is_match(text)) {
            return Err(SkipReason::Exclude);
        }
        let is_included = self.include.is_empty() || self.include.iter().any(|pattern| pattern.is_match(text));
        if is_included { Ok(()) } else { Err(SkipReason::Include) }
    }

    /// Checks a link against all the rules. Whether another domain is in scope is not their concern.
    pub fn check(&self, url: &Url) -> Result<(), SkipReason> {
        let checked = self.check_from(&self.start, url);
        self.redirected_start.get().map_or(checked, |start| checked.or_else(|_| self.check_from(start, url)))
    }

    fn check_from(&self, start: &Url, url: &Url) -> Result<(), SkipReason> {
        let host = without_www(host_of(url));
        let start_host = without_www(host_of(start));
        let is_subdomain = host.strip_suffix(start_host).is_some_and(|rest| rest.ends_with('.'));
        if (is_subdomain && !self.allows_subdomains) || (host == start_host && url.port() != start.port()) {
            return Err(SkipReason::OffSite);
        }
        if !self.allows_any_path && !url.path().starts_with(start.path()) {
            return Err(SkipReason::Include);
        }
        let segment_count = url.path().split('/').filter(|segment| !segment.is_empty()).count();
        if self.max_segments.is_some_and(|max| segment_count > max) {
            return Err(SkipReason::Depth);
        }
        self.check_patterns(url)
    }
}

impl Caller {
    /// Returns whether the caller has listed its pages, so that no link is followed.
    pub fn is_batch(&self) -> bool {
        self.links.is_none()
    }

    /// Notes the URL at which a crawl's start page has been found.
    pub fn note_start_page(&self, url: &Url) {
        if let Some(links) = &self.links {
            links.redirected_start.get_or_init(|| url.clone());
        }
    }

    /// Checks a request of a caller's job. No plugin may add one, since the caller has said what is to be fetched.
    pub fn check(&self, candidate: &Candidate) -> Result<(), SkipReason> {
        match (candidate.source, &self.links) {
            (Source::Plugin, _) => Err(SkipReason::Exclude),
            (Source::Link | Source::Listed, Some(links)) if !candidate.redirected => links.check(candidate.url),
            _ => Ok(()),
        }
    }
}

impl Config {
    /// Makes this a caller's config. No host then gets a configured header, and only a proxy may have a private
    /// address.
    pub fn restrict_to(&mut self, caller: Arc<Caller>) {
        self.http.trusted = HostSet::default();
        self.http.guard.configured_hosts = HostSet::default();
        // A proxy that is named by its address is never looked up, and so never meets the guard.
        for proxy in self.sites.all().flat_map(|site| &site.proxies).filter(|proxy| !is_address(host_of(proxy))) {
            self.http.guard.configured_hosts.insert(&host_of(proxy).to_ascii_lowercase());
        }
        self.warnings.clear();
        self.caller = Some(caller);
    }
}
