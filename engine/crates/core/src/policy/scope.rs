//! Which URLs belong to the crawl. The same test is made when a request is queued and when it is taken, so an edited
//! config binds what is already in the queue.

use std::sync::Arc;

use regex::Regex;
use url::Url;

use super::domain::{HostSet, host_of};
use crate::model::{SkipReason, Source};
use parking_lot::RwLock;

/// The limits that a `[site]` table can override.
#[derive(Clone, Debug, Default)]
pub struct Filters {
    pub include: Vec<Regex>,
    pub exclude: Vec<Regex>,
    pub max_depth: Option<u32>,
}

#[derive(Debug)]
pub enum Domains {
    Any,
    /// `allowed_domains`.
    Listed(HostSet),
    /// The default: the starting hosts, and those that seeds have redirected to.
    Starting,
}

#[derive(Debug)]
pub struct Scope {
    pub domains: Domains,
    /// The hosts of the seeds and the configured sitemaps.
    pub starting: HostSet,
}

/// A URL that asks to be fetched.
pub struct Candidate<'a> {
    pub url: &'a Url,
    pub source: Source,
    pub depth: u32,
    /// Whether a redirect led here.
    pub redirected: bool,
}

impl Scope {
    pub fn covers(&self, host: &str) -> bool {
        match &self.domains {
            Domains::Any => true,
            Domains::Listed(domains) => domains.covers(host),
            Domains::Starting => self.starting.covers(host),
        }
    }

    /// Whether the crawl can reach `domain` or any host under it.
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

    /// `filters` are those of the candidate's host.
    pub fn check(&self, candidate: &Candidate, filters: &Filters) -> Result<(), SkipReason> {
        let (host, url) = (host_of(candidate.url), candidate.url.as_str());
        match candidate.source {
            // A site may keep its sitemaps on another host; what they list is checked like any link.
            Source::Sitemap | Source::GuessedSitemap => return Ok(()),
            Source::Seed if self.configured.starting.contains(host) || self.covers(host) => return Ok(()),
            Source::Check if filters.exclude.iter().any(|pattern| pattern.is_match(url)) => {
                return Err(SkipReason::Exclude);
            }
            Source::Check | Source::Manual { .. } => return Ok(()),
            _ if !self.covers(host) => return Err(SkipReason::OffSite),
            _ => {}
        }
        // `include` chooses among links. It has no say over where one redirects, or over what a plugin asks for.
        let must_be_included =
            !filters.include.is_empty() && !candidate.redirected && candidate.source != Source::Plugin;
        if filters.exclude.iter().any(|pattern| pattern.is_match(url)) {
            Err(SkipReason::Exclude)
        } else if must_be_included && !filters.include.iter().any(|pattern| pattern.is_match(url)) {
            Err(SkipReason::Include)
        } else if filters.max_depth.is_some_and(|max| candidate.depth > max) {
            Err(SkipReason::Depth)
        } else {
            Ok(())
        }
    }
}
