//! Decides which look-ups a site needs, and makes them concurrently. A look-up that fails never fails the site.

use std::sync::Arc;

use futures_util::future::join_all;
use http::{HeaderMap, Version};
use scrape_core::model::{Cause, Failure, Request};
use scrape_core::policy::domain::{host_of, without_www};
use url::Url;

use super::Survey;
use super::certificate::Handshake;
use super::dns::DnsAnswers;
use super::registration::RegistrationResult;
use super::tls;
use crate::pipeline::ResponseHead;

/// The most origins whose certificates are read, among those that a site's redirects pass through.
const MAX_CERTIFICATES: usize = 3;

/// The status that is recorded for a hop that got no response, and from which the survey fell back to HTTP.
pub const FALLBACK_STATUS: u16 = 0;

/// What is known about one site besides its page.
#[derive(Default)]
pub struct SiteInfo {
    /// The version of HTTP of the last response, if there was a response.
    pub http_version: Option<Version>,
    /// The headers of the last response.
    pub headers: HeaderMap,
    /// The site's DNS records, if they were looked up.
    pub dns: Option<DnsAnswers>,
    /// The TLS handshakes, in the order of the redirects.
    pub tls_probes: Vec<TlsProbe>,
    /// The registration of the site's domain, if it was looked up.
    pub registration: Option<Arc<RegistrationResult>>,
}

/// The result of a TLS handshake with one server.
pub struct TlsProbe {
    /// The server, as `host:port`.
    pub endpoint: String,
    /// What the handshake showed, or why no certificate was seen.
    pub handshake: Result<Arc<Handshake>, String>,
}

/// One URL in a site's chain of redirects.
struct Hop {
    url: Url,
    /// Whether the survey gave up on this URL and tried it over HTTP.
    fell_back: bool,
}

impl Survey {
    /// Returns the plain HTTP URL to try for a request that got no response, if the site seems to have no HTTPS.
    pub(super) async fn http_fallback(&self, request: &Request, failure: Option<&Failure>) -> Option<Url> {
        if !request.redirects.is_empty() {
            return None;
        }
        let url = Url::parse(&request.url).ok()?;
        if !self.should_fall_back(&url, failure?).await {
            return None;
        }
        Url::parse(&url.as_str().replacen("https", "http", 1)).ok()
    }

    /// Returns whether to try `url` over HTTP, as a browser would.
    ///
    /// The survey never does so with a configured secret, and never because a certificate is bad.
    async fn should_fall_back(&self, url: &Url, failure: &Failure) -> bool {
        if url.scheme() != "https" || self.has_secret_for(host_of(url)) {
            return false;
        }
        match failure.cause {
            Cause::Connect => true,
            // The prober accepts any certificate, so it fails only if the server presents no readable one.
            Cause::Tls | Cause::Timeout => self.tls_prober.may_probe(url) && self.tls_prober.probe(url).await.is_err(),
            _ => false,
        }
    }

    /// Returns whether requests to `host` may carry a login or a secret header.
    fn has_secret_for(&self, host: &str) -> bool {
        let config = &self.config;
        let has_login = config.logins.hosts().any(|login_host| without_www(login_host) == without_www(host));
        if has_login || config.start.logins.contains_key(host) {
            return true;
        }
        config.http.trusted.contains(host)
            && config.sites.for_host(host).headers.keys().any(|name| !name.as_str().starts_with("accept"))
    }

    /// Makes a site's look-ups. `request` is its last hop, and `failure` and `head` are how that hop ended.
    pub(super) async fn look_up_site(
        &self,
        request: &Request,
        failure: Option<&Failure>,
        head: Option<ResponseHead>,
    ) -> SiteInfo {
        let mut info = SiteInfo::default();
        if let Some(head) = head {
            info.http_version = Some(head.version);
            info.headers = head.headers;
        }

        let hops = hops(request);
        let Some(first_hop) = hops.first() else { return info };
        let host = host_of(&first_hop.url);

        // A handshake with a last hop that was never reached would only fail again for the same cause.
        let last_hop_is_unreachable = info.http_version.is_none()
            && failure.is_some_and(|failure| matches!(failure.cause, Cause::Dns | Cause::Connect | Cause::Blocked));
        let reachable_hops = if last_hop_is_unreachable { &hops[..hops.len() - 1] } else { &hops[..] };

        let (tls_probes, dns, registration) =
            tokio::join!(self.probe_hops(reachable_hops), self.look_up_dns(host), self.look_up_registration(host));
        SiteInfo { tls_probes, dns, registration, ..info }
    }

    /// Makes a TLS handshake with the HTTPS origins among `hops`, unless `survey.tls` is off.
    async fn probe_hops(&self, hops: &[Hop]) -> Vec<TlsProbe> {
        if !self.settings().tls {
            return Vec::new();
        }

        let mut urls = Vec::new();
        for hop in hops {
            if !hop.fell_back && hop.url.scheme() == "https" && self.tls_prober.may_probe(&hop.url) {
                urls.push(&hop.url);
            }
        }
        urls.dedup_by_key(|url| url.origin());

        // Keep the first origin and the last few.
        if urls.len() > MAX_CERTIFICATES {
            let excess = urls.len() - MAX_CERTIFICATES;
            urls.drain(1..=excess);
        }

        join_all(urls.into_iter().map(|url| self.probe_url(url))).await
    }

    async fn probe_url(&self, url: &Url) -> TlsProbe {
        TlsProbe { endpoint: tls::endpoint(url), handshake: self.tls_prober.probe(url).await }
    }

    async fn look_up_dns(&self, host: &str) -> Option<DnsAnswers> {
        let client = self.dns_client.as_ref()?;
        Some(client.look_up(host).await)
    }

    async fn look_up_registration(&self, host: &str) -> Option<Arc<RegistrationResult>> {
        if !self.settings().registration {
            return None;
        }
        self.registry_client.look_up(host).await
    }
}

/// Returns the URLs that a request has passed through, from the listed one to its own.
fn hops(request: &Request) -> Vec<Hop> {
    let mut hops = Vec::new();
    for redirect in &request.redirects {
        if let Ok(url) = Url::parse(&redirect.url) {
            hops.push(Hop { url, fell_back: redirect.status == FALLBACK_STATUS });
        }
    }
    if let Ok(url) = Url::parse(&request.url) {
        hops.push(Hop { url, fell_back: false });
    }
    hops
}
