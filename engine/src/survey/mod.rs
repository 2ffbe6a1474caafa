//! What can be learnt of each listed site, as ordinary records.
//!
//! When a site's request has ended, for good or ill, its look-ups are made side by side. Then, off the I/O threads, they
//! and the page become records, which are committed with the page. So each site has its rows exactly once.

mod cache;
mod dns;
mod download;
mod findings;
mod geo;
mod memo;
mod registration;
mod rows;
mod technologies;
mod tls;
mod whois;

use std::sync::Arc;

use anyhow::Result;
use reqwest::header::HeaderMap;
use tokio::runtime::Handle;
use url::Url;

use scrape_core::config::{Config, ConfigError, Problem, Problems, RawConfig, SurveySettings};

use crate::monitor::DiffRules;
use crate::net::fetch::HttpFetcher;
use crate::pipeline::{EnrichedSite, Enricher, Enrichment, ResponseHead};
use crate::store::PluginResult;
use futures_util::future::BoxFuture;
use scrape_core::model::{self, PageEntry};
use scrape_core::model::{Cause, Failure, Request};
use scrape_core::page::Page;
use scrape_core::policy::domain::{host_of, without_www};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_sandbox::{Plugin, Sandbox, Source};

/// What its records have for `_plugin`.
pub const NAME: &str = scrape_core::config::SURVEY_PLUGIN;
/// The kind of record that a part which failed leaves.
pub const FAILURE: &str = "site_failure";
/// Of the origins that a site's redirects pass through.
const MAX_CERTIFICATES: usize = 3;

/// Headers such as `Date` differ on every run, so they are never changes. The ones that matter are in the site's row.
pub const DIFF_RULES: DiffRules = DiffRules { plugin: NAME, volatile_kinds: &["header"], failure_kind: FAILURE };

/// What a survey reads before it starts.
pub struct SurveyResources {
    page: Option<Plugin>,
    rules: Option<technologies::Rules>,
    maps: geo::Maps,
}

pub struct Survey {
    config: Arc<Config>,
    prepared: Arc<SurveyResources>,
    names: Option<dns::Names>,
    prober: tls::Prober,
    registries: registration::Registries,
}

/// What is known of one site besides its page.
#[derive(Default)]
pub struct SiteInfo {
    version: Option<reqwest::Version>,
    headers: HeaderMap,
    dns: Option<dns::Answers>,
    /// By host and port, in the order of the redirects.
    handshakes: Vec<(String, Result<Arc<tls::Handshake>, String>)>,
    registration: Option<Arc<Result<registration::Registration, String>>>,
}

/// A site's look-ups, waiting to be turned into records.
struct SurveyedSite {
    survey: Arc<Survey>,
    info: SiteInfo,
}

impl EnrichedSite for SurveyedSite {
    fn records(&self, entry: &PageEntry, page: Option<&Arc<Page>>, fingerprinter: &Fingerprinter) -> PluginResult {
        self.survey.read(entry, &self.info, page, fingerprinter)
    }
}

impl Enricher for Survey {
    /// The survey covers each listed site, and each that a user asks for by hand, but no page that they link to.
    fn selects(&self, request: &Request) -> bool {
        request.source == model::Source::Seed || (request.source.is_manual() && request.depth == 0)
    }

    fn look_up<'a>(
        self: Arc<Self>,
        request: &'a Request,
        failure: Option<&'a Failure>,
        head: Option<ResponseHead>,
    ) -> BoxFuture<'a, Enrichment> {
        Box::pin(async move {
            let mut info = SiteInfo::default();
            if let Some(head) = head {
                info.version = Some(head.version);
                info.headers = head.headers;
            }
            match self.look_up_site(request, failure, &mut info).await {
                Some(fallback) => Enrichment::Fallback(fallback),
                None => Enrichment::Found(Box::new(SurveyedSite { survey: self, info })),
            }
        })
    }
}

fn refusal(error: anyhow::Error) -> ConfigError {
    Problem::new(format_args!("{error:#}")).help("mend the file, or take it out of [survey]").into()
}

/// Reads what can be read with no request.
pub fn check_files(settings: &SurveySettings) -> Result<(), ConfigError> {
    technologies::load(&settings.rules, |_| Ok(Vec::new()))
        .and(geo::Maps::open(&settings.geoip))
        .map(drop)
        .map_err(refusal)
}

impl SurveyResources {
    pub fn connect(self: Arc<Self>, config: &Arc<Config>, fetcher: &Arc<HttpFetcher>) -> Result<Survey> {
        let settings = config.survey.as_ref().expect("a survey has settings");
        let needs_names = settings.dns || !settings.geoip.is_empty();
        Ok(Survey {
            config: Arc::clone(config),
            prepared: self,
            names: needs_names.then(|| dns::Names::new(settings, &fetcher.resolver)),
            prober: tls::Prober::new(config, settings.timeout, fetcher.resolver.clone())?,
            registries: registration::Registries::new(settings, Arc::clone(fetcher)),
        })
    }
}

impl Survey {
    /// None if the config has no `[survey]`.
    pub fn prepare(
        config: &Arc<Config>,
        sandbox: &Sandbox,
        fetcher: &HttpFetcher,
        runtime: &Handle,
    ) -> Result<Option<SurveyResources>> {
        let Some(settings) = &config.survey else { return Ok(None) };
        let spec = RawConfig::lone_plugin("builtin:page");
        let load_plugin = || Plugin::load(&spec, Source::read(&spec).map_err(|problem| vec![problem])?, sandbox);
        let download =
            |url: &Url| runtime.block_on(technologies::download(fetcher, url, config.sites.default().timeout));
        Ok(Some(SurveyResources {
            page: settings
                .page
                .then(load_plugin)
                .transpose()
                .map_err(|problems| Problems::default().to_error(&problems))?,
            rules: settings
                .technologies
                .then(|| technologies::load(&settings.rules, download))
                .transpose()
                .map_err(refusal)?,
            maps: geo::Maps::open(&settings.geoip).map_err(refusal)?,
        }))
    }

    fn settings(&self) -> &SurveySettings {
        self.config.survey.as_ref().expect("a survey has settings")
    }

    /// `request` is the last hop, and `failure` is how it ended.
    ///
    /// If the site should be tried over plain HTTP first, it returns that URL and looks nothing up.
    async fn look_up_site(&self, request: &Request, failure: Option<&Failure>, notes: &mut SiteInfo) -> Option<Url> {
        let hops = request.redirects.iter().map(|hop| (&hop.url, hop.status != 0)).chain([(&request.url, true)]);
        let hops: Vec<(Url, bool)> =
            hops.filter_map(|(url, was_reached)| Some((Url::parse(url).ok()?, was_reached))).collect();
        let (listed, _) = hops.first()?;
        if request.redirects.is_empty() && notes.version.is_none() && self.lacks_https(listed, failure).await {
            return Url::parse(&listed.as_str().replacen("https", "http", 1)).ok();
        }
        // A last hop that was never reached has already failed for the same cause.
        let is_out_of_reach = notes.version.is_none()
            && failure.is_some_and(|failure| matches!(failure.cause, Cause::Dns | Cause::Connect | Cause::Blocked));
        let reached = hops[..hops.len() - usize::from(is_out_of_reach)].iter().filter(|(_, was_reached)| *was_reached);
        let mut secure: Vec<&Url> = reached
            .map(|(url, _)| url)
            .filter(|url| url.scheme() == "https" && self.settings().tls && self.prober.may_probe(url))
            .collect();
        secure.dedup_by_key(|url| url.origin());
        secure.drain(1.min(secure.len())..1.min(secure.len()) + secure.len().saturating_sub(MAX_CERTIFICATES));
        let host = host_of(listed);
        let handshakes =
            secure.into_iter().map(|url| async move { (tls::endpoint(url), self.prober.probe(url).await) });
        (notes.handshakes, notes.dns, notes.registration) = tokio::join!(
            futures_util::future::join_all(handshakes),
            async { Some(self.names.as_ref()?.about(host).await) },
            async { if self.settings().registration { self.registries.about(host).await } else { None } },
        );
        None
    }

    /// As a browser would, but never with a configured secret, and never because a certificate is bad.
    async fn lacks_https(&self, url: &Url, failure: Option<&Failure>) -> bool {
        let host = host_of(url);
        let has_secret = self.config.logins.hosts().any(|own| without_www(own) == without_www(host))
            || self.config.start.logins.contains_key(host)
            || (self.config.http.trusted.contains(host)
                && self.config.sites.for_host(host).headers.keys().any(|name| !name.as_str().starts_with("accept")));
        let may_lack = url.scheme() == "https" && !has_secret;
        match failure.map(|failure| failure.cause) {
            Some(Cause::Connect) => may_lack,
            Some(Cause::Tls | Cause::Timeout) => {
                may_lack && self.prober.may_probe(url) && self.prober.probe(url).await.is_err()
            }
            _ => false,
        }
    }
}
