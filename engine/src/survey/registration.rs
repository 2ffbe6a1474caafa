//! Looks up a domain's registrar and dates, by RDAP (RFC 9082, 9083 and 9224) or else by WHOIS.
//!
//! Queries to each registry keep to `survey.registration_rate`, and answers are cached in memory and on disk.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scrape_core::config::SurveySettings;
use scrape_core::policy::domain::{host_of, self_and_parents};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::{Position, Url};

use super::download::{DownloadError, download_json};
use super::rdap::{self, ServersBySuffix};
use super::whois::{self, WhoisServer};
use super::{disk_cache, dns};
use crate::net::fetch::HttpFetcher;
use crate::pipeline::once_cache::OnceCache;
use scrape_core::policy::domain::is_registry_suffix;

/// The longest `Retry-After` that is waited for. After a longer one, the RDAP query fails.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// How long after a failed download of the bootstrap file it is tried again.
const BOOTSTRAP_RETRY_DELAY: Duration = Duration::from_secs(60);

/// What a registry says about a domain. These are fields of the `site` record, and are also cached on disk.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    /// Whether anybody has registered the domain.
    pub registered: bool,
    /// The registrar's name.
    pub registrar: Option<String>,
    /// The date of registration, as `YYYY-MM-DD`.
    pub registered_on: Option<String>,
    /// The date of expiry, as `YYYY-MM-DD`.
    pub expires_on: Option<String>,
    /// The domain's status codes, in the registry's words.
    pub domain_status: Vec<String>,
    /// The protocol that gave the answer: `rdap` or `whois`.
    pub registration_source: String,
}

impl Registration {
    /// Returns the answer for a domain that, according to `source`, nobody has registered.
    pub fn unregistered(source: &str) -> Self {
        Self { registration_source: source.to_owned(), ..Self::default() }
    }
}

/// A registration, or why it could not be looked up.
pub type RegistrationResult = Result<Registration, String>;

/// Queries domain registries.
pub struct RegistryClient {
    fetcher: Arc<HttpFetcher>,
    /// An RDAP server or, if it ends in `.json`, a bootstrap file that lists them. It is `None` if RDAP is off.
    rdap_url: Option<Url>,
    /// The WHOIS server that is asked first. It is `None` if WHOIS is off.
    whois_server: Option<WhoisServer>,
    /// The least time between two queries to one server.
    query_interval: Duration,
    timeout: Duration,
    /// When each server may next be queried.
    turns: Mutex<HashMap<String, Turns>>,
    /// The contents of the bootstrap file, which is downloaded when it is first needed.
    bootstrap: OnceCell<ServersBySuffix>,
    /// When and why that download last failed.
    bootstrap_failure: Mutex<Option<(Instant, String)>>,
    /// The WHOIS servers that the first one has referred to, by top-level domain.
    whois_referrals: Mutex<HashMap<String, WhoisServer>>,
    /// The results by domain.
    cache: OnceCache<Arc<RegistrationResult>>,
}

impl RegistryClient {
    /// Creates a client for the servers that `settings` names.
    pub fn new(settings: &SurveySettings, fetcher: Arc<HttpFetcher>) -> Self {
        Self {
            fetcher,
            rdap_url: settings.rdap.clone(),
            whois_server: settings.whois.clone(),
            query_interval: settings.registration_interval,
            timeout: settings.timeout,
            turns: Mutex::default(),
            bootstrap: OnceCell::new(),
            bootstrap_failure: Mutex::default(),
            whois_referrals: Mutex::default(),
            cache: OnceCache::new(super::MAX_CACHED_LOOKUPS),
        }
    }

    /// Looks up the registration of the domain of `host`. Returns `None` for a host that cannot be registered.
    pub async fn look_up(&self, host: &str) -> Option<Arc<RegistrationResult>> {
        let domain = registry_domain(host)?;
        let lookup = async { Arc::new(self.look_up_domain(domain).await) };
        Some(self.cache.get_or_init(domain, lookup).await)
    }

    /// Tries the disk cache, then RDAP, then WHOIS.
    async fn look_up_domain(&self, domain: &str) -> RegistrationResult {
        // The key names the cache's file, so the `Debug` form of both servers is part of the cache's format.
        let key =
            format!("registration {domain} {:?} {:?}", self.rdap_url.as_ref().map(Url::as_str), self.whois_server);
        if let Some(cached) = disk_cache::get(&key, disk_cache::MAX_AGE) {
            return Ok(cached);
        }

        let mut registration = match self.look_up_by_rdap(domain).await {
            Ok(registration) => registration,
            Err(rdap_error) => match self.look_up_by_whois(domain).await {
                Ok(registration) => registration,
                Err(whois_error) => return Err(format!("RDAP: {rdap_error}; WHOIS: {whois_error}")),
            },
        };
        registration.domain_status.sort();
        disk_cache::put(&key, &registration);
        Ok(registration)
    }

    /// Queries the domain's RDAP server. If the server asks for a short pause, the query is retried once.
    async fn look_up_by_rdap(&self, domain: &str) -> RegistrationResult {
        let server = self.rdap_server_for(domain).await?;
        let base_url = server.as_str().trim_end_matches('/');
        let url = Url::parse(&format!("{base_url}/domain/{domain}")).map_err(|error| error.to_string())?;
        let origin = &url[..Position::BeforePath];

        let mut has_retried = false;
        loop {
            self.wait_for_turn(origin).await;
            match download_json(&self.fetcher, url.clone(), self.timeout).await {
                Ok(text) => return rdap::parse_domain(&text),
                Err(DownloadError::NotFound) => return Ok(Registration::unregistered(rdap::SOURCE)),
                Err(DownloadError::RateLimited { retry_after }) if !has_retried && retry_after <= MAX_RETRY_AFTER => {
                    has_retried = true;
                    self.turns.lock().entry(origin.to_owned()).or_default().pause(Instant::now() + retry_after);
                }
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    /// Returns the configured RDAP server, or the one that the bootstrap file lists for `domain`.
    async fn rdap_server_for(&self, domain: &str) -> Result<&Url, String> {
        let configured_url = self.rdap_url.as_ref().ok_or("it is off")?;
        if !configured_url.path().ends_with(".json") {
            return Ok(configured_url);
        }
        let servers = self.bootstrap.get_or_try_init(|| self.download_bootstrap(configured_url)).await?;
        let server = self_and_parents(domain).find_map(|suffix| servers.get(suffix));
        server.ok_or_else(|| "its registry has no server".to_owned())
    }

    /// Downloads the bootstrap file. After a failure it gives the same error for a while, and then tries again.
    async fn download_bootstrap(&self, url: &Url) -> Result<ServersBySuffix, String> {
        if let Some((failed_at, error)) = &*self.bootstrap_failure.lock()
            && failed_at.elapsed() < BOOTSTRAP_RETRY_DELAY
        {
            return Err(error.clone());
        }
        let servers = match download_json(&self.fetcher, url.clone(), self.timeout).await {
            Ok(text) => rdap::parse_bootstrap(&text),
            Err(error) => Err(format!("{}: {error}", host_of(url))),
        };
        servers.inspect_err(|error| *self.bootstrap_failure.lock() = Some((Instant::now(), error.clone())))
    }

    /// Queries WHOIS. It follows at most one referral, which it remembers for the top-level domain.
    async fn look_up_by_whois(&self, domain: &str) -> RegistrationResult {
        let first_server = self.whois_server.as_ref().ok_or("it is off")?;
        let top_level_domain = domain.rsplit('.').next().unwrap_or_default();

        let known_registry = self.whois_referrals.lock().get(top_level_domain).cloned();
        if let Some(registry) = known_registry {
            let answer = self.query_whois(&registry, domain).await?;
            return whois::parse_answer(&answer, domain);
        }

        let mut answer = self.query_whois(first_server, domain).await?;
        if let Some(registry) = whois::find_referral(&answer) {
            answer = self.query_whois(&registry, domain).await?;
            self.whois_referrals.lock().insert(top_level_domain.to_owned(), registry);
        }
        whois::parse_answer(&answer, domain)
    }

    async fn query_whois(&self, server: &WhoisServer, domain: &str) -> Result<String, String> {
        let (host, port) = server;
        self.wait_for_turn(&format!("{host}:{port}")).await;
        let answer = whois::query(&self.fetcher.resolver, server, domain, self.timeout).await;
        answer.map_err(|reason| format!("{host}: {reason}"))
    }

    /// Waits until `server` may be queried. If it asks for a pause meanwhile, the caller takes a new turn after that.
    async fn wait_for_turn(&self, server: &str) {
        loop {
            let turn =
                self.turns.lock().entry(server.to_owned()).or_default().reserve(self.query_interval, Instant::now());
            tokio::time::sleep_until(turn).await;
            if !self.turns.lock()[server].is_paused_at(turn) {
                return;
            }
        }
    }
}

/// When one server may be queried.
#[derive(Default)]
struct Turns {
    /// The earliest time that no query has reserved.
    next: Option<Instant>,
    paused_until: Option<Instant>,
}

impl Turns {
    /// Returns when the caller may query the server, and makes the next caller wait one interval longer.
    fn reserve(&mut self, interval: Duration, now: Instant) -> Instant {
        let turn = [self.next, self.paused_until].into_iter().flatten().fold(now, Instant::max);
        self.next = Some(turn + interval);
        turn
    }

    fn pause(&mut self, until: Instant) {
        self.paused_until = self.paused_until.max(Some(until));
    }

    fn is_paused_at(&self, time: Instant) -> bool {
        self.paused_until.is_some_and(|until| time < until)
    }
}

/// Returns the domain of `host` that a registry knows. A registry knows `github.io`, but not the names under it.
fn registry_domain(host: &str) -> Option<&str> {
    for name in self_and_parents(dns::registered_domain(host)?) {
        if let Some((_, parent)) = name.split_once('.')
            && is_registry_suffix(parent)
        {
            return Some(name);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_also_holds_back_the_turns_that_were_reserved_before_it() {
        let second = Duration::from_secs(1);
        let start = Instant::now();
        let mut turns = Turns::default();
        let reserved = [(); 4].map(|()| turns.reserve(second, start));

        turns.pause(start + 3 * second);

        assert_eq!(reserved.map(|turn| turns.is_paused_at(turn)), [true, true, true, false]);
        assert_eq!(turns.reserve(second, start + second), start + 4 * second);
    }

    #[test]
    fn a_registry_is_asked_for_the_name_that_it_has_registered() {
        for (host, expected) in [
            ("www.shop.co.uk", Some("shop.co.uk")),
            ("me.github.io", Some("github.io")),
            ("a.b.blogspot.com", Some("blogspot.com")),
            ("shop.test", Some("shop.test")),
            ("x.localhost", None),
            ("192.0.2.1", None),
        ] {
            assert_eq!(registry_domain(host), expected, "{host}");
        }
    }
}
