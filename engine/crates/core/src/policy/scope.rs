//! Decides which URLs belong to the crawl. The same check is made when a request is queued and when it is dequeued, so
//! an edited config also applies to what is already in the queue.

use std::sync::Arc;

use parking_lot::RwLock;
use regex::Regex;
use url::Url;

use super::domain::{HostSet, host_of};
use crate::model::{SkipReason, Source};

/// The limits that a `[site]` table can override.
#[derive(Clone, Debug, Default)]
pub struct Filters {
    /// A link must match one of these patterns, if there are any.
    pub include: Vec<Regex>,
    /// A URL that matches one of these patterns is not fetched.
    pub exclude: Vec<Regex>,
    /// The most links that may lie between a seed and a page.
    pub max_depth: Option<u32>,
}

impl Filters {
    fn excludes(&self, url: &Url) -> bool {
        self.exclude.iter().any(|pattern| pattern.is_match(url.as_str()))
    }

    fn includes(&self, url: &Url) -> bool {
        self.include.is_empty() || self.include.iter().any(|pattern| pattern.is_match(url.as_str()))
    }
}

/// The domains that links may lead to. Each includes its subdomains.
#[derive(Debug)]
pub enum Domains {
    /// Every domain is allowed.
    Any,
    /// Only the domains in `allowed_domains` are allowed.
    Listed(HostSet),
    /// Only the starting hosts, and those that seeds have redirected to, are allowed. This is the default.
    Starting,
}

/// The hosts that a config lets the crawl visit.
#[derive(Debug)]
pub struct Scope {
    /// The domains that links may lead to.
    pub domains: Domains,
    /// The hosts of the seeds and the configured sitemaps.
    pub starting: HostSet,
}

/// A URL to be checked against the scope.
pub struct Candidate<'a> {
    /// The URL that would be requested.
    pub url: &'a Url,
    /// How the URL was found.
    pub source: Source,
    /// The number of links between a seed and the URL.
    pub depth: u32,
    /// Whether a redirect led here.
    pub redirected: bool,
}

impl Scope {
    /// Returns whether the config lets links lead to `host`.
    pub fn covers(&self, host: &str) -> bool {
        match &self.domains {
            Domains::Any => true,
            Domains::Listed(domains) => domains.covers(host),
            Domains::Starting => self.starting.covers(host),
        }
    }

    /// Returns whether the crawl can reach `domain` or any host under it.
    pub fn touches(&self, domain: &str) -> bool {
        let is_listed = matches!(&self.domains, Domains::Listed(domains) if domains.has_any_under(domain));
        self.covers(domain) || is_listed || self.starting.covers(domain) || self.starting.has_any_under(domain)
    }
}

/// The scope of one run: the configured [`Scope`], and the hosts that the run's seeds have redirected to.
pub struct RunScope {
    configured: Arc<Scope>,
    adopted: RwLock<HostSet>,
}

impl RunScope {
    /// Returns the scope of a run that has adopted no host yet.
    pub fn new(configured: Arc<Scope>) -> Self {
        Self { configured, adopted: RwLock::default() }
    }

    /// Returns whether the run may follow links to `host`.
    pub fn covers(&self, host: &str) -> bool {
        self.configured.covers(host) || self.adopted.read().covers(host)
    }

    /// Brings the host that a seed redirects to into the default scope, and returns whether that changed anything.
    /// A config that lists `allowed_domains` adopts nothing.
    pub fn adopt(&self, host: &str) -> bool {
        if !matches!(self.configured.domains, Domains::Starting) || self.covers(host) {
            return false;
        }
        self.adopted.write().insert(host);
        true
    }

    /// Checks that the candidate may be fetched. `filters` are those of the candidate's host.
    pub fn check(&self, candidate: &Candidate, filters: &Filters) -> Result<(), SkipReason> {
        let host = host_of(candidate.url);
        match candidate.source {
            // A site may keep its sitemaps on another host; what they list is checked like any link.
            Source::Sitemap | Source::GuessedSitemap => return Ok(()),
            Source::Seed if self.configured.starting.contains(host) || self.covers(host) => return Ok(()),
            // Nothing is crawled from these, and a site's files are often on another host.
            Source::Check | Source::Download { .. } if filters.excludes(candidate.url) => {
                return Err(SkipReason::Exclude);
            }
            Source::Check | Source::Download { .. } | Source::Manual { .. } => return Ok(()),
            _ if !self.covers(host) => return Err(SkipReason::OffSite),
            _ => {}
        }

        if filters.excludes(candidate.url) {
            return Err(SkipReason::Exclude);
        }
        // `include` chooses among links. It does not apply to a redirect's target, or to what a plugin asks for.
        let must_be_included = !candidate.redirected && !matches!(candidate.source, Source::Plugin | Source::Start);
        if must_be_included && !filters.includes(candidate.url) {
            return Err(SkipReason::Include);
        }
        if filters.max_depth.is_some_and(|max| candidate.depth > max) {
            return Err(SkipReason::Depth);
        }
        Ok(())
    }
}
