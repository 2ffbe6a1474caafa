//! What a survey loads before it starts. A file that cannot be used is a config error, found before any site is asked.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::{Config, ConfigError, Problem, Problems, RawConfig, SurveySettings};
use scrape_sandbox::{Plugin, Sandbox, Source};
use tokio::runtime::Handle;
use url::Url;

use super::Survey;
use super::dns::DnsClient;
use super::geoip::GeoDatabases;
use super::registration::RegistryClient;
use super::technologies::{self, Rules};
use super::tls::TlsProber;
use crate::net::fetch::HttpFetcher;

/// The plugin, rules and databases that a survey uses.
pub struct SurveyResources {
    /// `builtin:page`, unless `survey.page` is off.
    pub(super) page_plugin: Option<Plugin>,
    /// The technology rules, unless `survey.technologies` is off.
    pub(super) rules: Option<Rules>,
    /// The databases that `survey.geoip` lists.
    pub(super) geo_databases: GeoDatabases,
}

impl SurveyResources {
    /// Creates the survey of one run, which makes its look-ups through `fetcher` and its resolver.
    pub fn create_survey(self: Arc<Self>, config: &Arc<Config>, fetcher: &Arc<HttpFetcher>) -> Result<Survey> {
        let settings = config.survey.as_ref().expect("a survey has settings");
        // GeoIP needs each site's address.
        let needs_dns = settings.dns || !settings.geoip.is_empty();
        Ok(Survey {
            config: Arc::clone(config),
            resources: self,
            dns_client: needs_dns.then(|| DnsClient::new(settings, &fetcher.resolver)),
            tls_prober: TlsProber::new(config, settings.timeout, fetcher.resolver.clone())?,
            registry_client: RegistryClient::new(settings, Arc::clone(fetcher)),
        })
    }

    /// Reads or downloads the survey's resources. Returns `None` if the config has no `[survey]`.
    pub fn load(
        config: &Arc<Config>,
        sandbox: &Sandbox,
        fetcher: &HttpFetcher,
        runtime: &Handle,
    ) -> Result<Option<Self>> {
        let Some(settings) = &config.survey else { return Ok(None) };

        let mut page_plugin = None;
        if settings.page {
            let plugin = load_page_plugin(sandbox).map_err(|problems| Problems::default().to_error(&problems))?;
            page_plugin = Some(plugin);
        }

        let mut rules = None;
        if settings.technologies {
            let timeout = config.sites.default().timeout;
            let download = |url: &Url| runtime.block_on(technologies::download_rules(fetcher, url, timeout));
            rules = Some(technologies::load_rules(&settings.rules, download).map_err(to_config_error)?);
        }

        let geo_databases = GeoDatabases::open(&settings.geoip).map_err(to_config_error)?;
        Ok(Some(Self { page_plugin, rules, geo_databases }))
    }
}

/// Checks that the survey's local rule files and GeoIP databases can be used. It makes no request.
pub fn check_files(settings: &SurveySettings) -> Result<(), ConfigError> {
    let skip_download = |_: &Url| Ok(Vec::new());
    technologies::load_rules(&settings.rules, skip_download).map_err(to_config_error)?;
    GeoDatabases::open(&settings.geoip).map_err(to_config_error)?;
    Ok(())
}

fn load_page_plugin(sandbox: &Sandbox) -> Result<Plugin, Vec<Problem>> {
    let spec = RawConfig::default_plugin_spec("builtin:page");
    let source = Source::read(&spec, sandbox).map_err(|problem| vec![problem])?;
    Plugin::load(&spec, source, sandbox)
}

/// Presents a file that cannot be used as a problem with the config.
fn to_config_error(error: anyhow::Error) -> ConfigError {
    Problem::new(format_args!("{error:#}")).help("fix the file, or take it out of [survey]").into()
}
