//! The HTTP clients for one route, which is either direct or through one proxy.

use std::sync::{Arc, OnceLock};

use reqwest::{Client, ClientBuilder, Proxy, redirect};
use rustls::ClientConfig;
use scrape_core::config::Config;
use scrape_core::response::MAX_HEADERS;
use url::Url;

use super::resolver::GuardedResolver;
use super::sockets;

const MAX_HTTP2_HEADER_BYTES: u32 = 400 << 10;

/// What a route's clients are built from.
#[derive(Clone)]
pub(super) struct RouteSettings {
    /// The crawl's config.
    pub config: Arc<Config>,
    /// The settings for HTTPS.
    pub tls: ClientConfig,
    /// The resolver, which applies the address guard.
    pub resolver: GuardedResolver,
    /// The proxy, unless the route is direct.
    pub proxy: Option<Url>,
}

/// All the clients of a route.
pub(super) struct Route {
    settings: RouteSettings,
    /// The clients that let the server choose the version of HTTP.
    pub any_version: Clients,
    /// Few crawls need these, so they are built on first use.
    http1_only: OnceLock<Clients>,
}

/// Two clients that differ only in whether they keep their connections.
pub(super) struct Clients {
    /// Keeps its connections open for later requests.
    pub pooled: Client,
    /// Closes each connection after one response.
    pub unpooled: Client,
}

impl Route {
    /// Sets up a route. It makes no connection.
    pub fn new(settings: RouteSettings) -> reqwest::Result<Self> {
        Ok(Self { any_version: Clients::new(&settings)?, settings, http1_only: OnceLock::new() })
    }

    /// Returns the clients that do not offer HTTP/2.
    pub fn http1_only(&self) -> &Clients {
        self.http1_only.get_or_init(|| {
            let mut settings = self.settings.clone();
            settings.tls.alpn_protocols = vec![b"http/1.1".into()];
            Clients::new(&settings).expect("the route's other clients were built from the same settings")
        })
    }
}

impl Clients {
    fn new(settings: &RouteSettings) -> reqwest::Result<Self> {
        let pooled = client_builder(settings)?.build()?;
        let unpooled = client_builder(settings)?.pool_max_idle_per_host(0).build()?;
        Ok(Self { pooled, unpooled })
    }
}

/// Sets up a client that follows no redirects, ignores the environment's proxies and tolerates malformed headers.
fn client_builder(settings: &RouteSettings) -> reqwest::Result<ClientBuilder> {
    let RouteSettings { config, tls, resolver, proxy } = settings;
    let max_connections_per_host = config.sites.all().map(|site| site.host_concurrency as usize).max().unwrap_or(1);
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.clone())
        .dns_resolver(resolver.clone())
        .no_proxy()
        .redirect(redirect::Policy::none())
        .connect_timeout(config.http.connect_timeout)
        .pool_idle_timeout(sockets::IDLE_TIMEOUT)
        .pool_max_idle_per_host(max_connections_per_host)
        .http1_title_case_headers()
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_HEADERS)
        .http2_max_header_list_size(MAX_HTTP2_HEADER_BYTES);
    match proxy {
        Some(url) => Ok(builder.proxy(Proxy::all(url.clone())?)),
        None => Ok(builder),
    }
}
