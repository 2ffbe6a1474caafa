//! The survey: what can be learned about each listed site, as ordinary records.
//!
//! When a site's request has ended, in success or failure, its look-ups are made concurrently (see [`lookup`]). Then,
//! off the I/O threads, their results and the page become records (see [`records`]). The records are committed with the
//! page, so each site has its records exactly once.

mod certificate;
mod disk_cache;
mod dns;
mod download;
mod findings;
mod geoip;
mod lookup;
mod rdap;
mod records;
mod registration;
mod resources;
mod tables;
mod technologies;
mod tls;
mod whois;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use scrape_core::config::{Config, SURVEY_PLUGIN, SurveySettings};
use scrape_core::model::{Failure, PageEntry, Request};
use scrape_core::page::Page;
use scrape_core::policy::fingerprinter::Fingerprinter;

use self::dns::DnsClient;
use self::lookup::SiteInfo;
use self::registration::RegistryClient;
pub use self::resources::{SurveyResources, check_files};
pub use self::tables::declared_tables;
use self::tls::TlsProber;
use crate::monitor::DiffRules;
use crate::pipeline::{EnrichedSite, Enricher, Enrichment, ResponseHead};
use crate::store::PluginResult;

/// How many results each kind of look-up remembers.
const MAX_CACHED_LOOKUPS: usize = 20_000;

/// The kind of record that is written when a part of the survey fails for a site.
const FAILURE_KIND: &str = "site_failure";

/// How the survey's records are compared between runs.
///
/// Headers such as `Date` differ on every run, so `header` records never count as changes. The headers that matter are
/// also in the `site` record.
pub const DIFF_RULES: DiffRules =
    DiffRules { plugin: SURVEY_PLUGIN, volatile_kinds: &["header"], failure_kind: FAILURE_KIND };

/// The [`Enricher`] that surveys the sites of one run.
pub struct Survey {
    config: Arc<Config>,
    resources: Arc<SurveyResources>,
    /// The DNS client, if DNS records or GeoIP locations are wanted.
    dns_client: Option<DnsClient>,
    tls_prober: TlsProber,
    registry_client: RegistryClient,
}

impl Survey {
    /// Returns the config's `[survey]` table.
    fn settings(&self) -> &SurveySettings {
        self.config.survey.as_ref().expect("a survey has settings")
    }
}

impl Enricher for Survey {
    /// The survey covers each listed site, and each that a user asks for by hand, but no page that they link to.
    fn selects(&self, request: &Request) -> bool {
        request.source.is_seed() || (request.source.is_manual() && request.depth == 0)
    }

    fn look_up<'a>(
        self: Arc<Self>,
        request: &'a Request,
        failure: Option<&'a Failure>,
        head: Option<ResponseHead>,
    ) -> BoxFuture<'a, Enrichment> {
        Box::pin(async move {
            if head.is_none()
                && let Some(url) = self.http_fallback(request, failure).await
            {
                return Enrichment::Fallback(url);
            }
            let info = self.look_up_site(request, failure, head).await;
            Enrichment::Found(Box::new(SurveyedSite { survey: self, info }))
        })
    }
}

/// The results of a site's look-ups, waiting to be turned into records.
struct SurveyedSite {
    survey: Arc<Survey>,
    info: SiteInfo,
}

impl EnrichedSite for SurveyedSite {
    fn records(&self, entry: &PageEntry, page: Option<&Arc<Page>>, fingerprinter: &Fingerprinter) -> PluginResult {
        self.survey.build_records(entry, &self.info, page, fingerprinter)
    }
}
